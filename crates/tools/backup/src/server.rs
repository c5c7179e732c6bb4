//! The server that is backed up.

use crate::moment::Moment;
use anyhow::Result;
use std::time::Duration;
use unlatch_client::ServerArguments;
use unlatch_stream::{Delivery, Description, Lsn, Point, Poll, Source};

pub struct Server {
    pub source: Source,
    /// As of the connection's start.
    pub description: Description,
}

impl Server {
    /// Of several hosts it takes the primary, unless told otherwise.
    pub fn connect(address: &ServerArguments) -> Result<Self> {
        let mut endpoint = address.endpoint()?.or("application_name", "unlatch backup");
        if endpoint.each_host().len() > 1 {
            endpoint = endpoint.or("target_session_attrs", "primary");
        }
        let mut source = Source::connect(&endpoint)?;
        Ok(Self { description: source.describe()?, source })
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
