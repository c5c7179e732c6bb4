//! The server that is backed up.

use crate::moment::Moment;
use anyhow::Result;
use std::time::Duration;
use unlatch_client::ServerArguments;
use unlatch_stream::{Delivery, Lsn, Point, Poll, Source};

pub struct Server {
    pub source: Source,
    pub cluster: u64,
}

impl Server {
    /// Of several hosts it takes the primary, unless told otherwise.
    pub fn connect(address: &ServerArguments) -> Result<Self> {
        let endpoint = address.endpoint()?.or("application_name", "unlatch backup");
        // Keepalives do not notice a server that vanishes with a request on its way.
        let mut endpoint = endpoint.or("tcp_user_timeout", 30_000);
        // A socket and an address are two ways to one local server.
        if endpoint.each_host().len() > 1 && !endpoint.host().starts_with('/') {
            endpoint = endpoint.or("target_session_attrs", "primary");
        }
        let mut source = Source::connect(&endpoint)?;
        Ok(Self { cluster: source.describe()?.cluster, source })
    }

    /// The log after a point, without waiting for more. The server may forget what is `stored`.
    pub fn log_after(&mut self, after: Point, stored: Lsn, slot: u64) -> Result<Delivery> {
        self.source.poll(Poll { after, stored, applied: None, slot, wait: Duration::ZERO })
    }

    /// The server's durable log has every commit that was acknowledged before this.
    pub fn complete_to(&mut self) -> Result<Option<Moment>> {
        Ok(self.source.complete_to()?.map(Moment))
    }
}
