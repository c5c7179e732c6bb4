//! The follower's side of the stream, for replicas and for backups. See
//! [`unlatch_engine::replication`] for the server's.
//!
//! ```text
//! let mut source = Source::connect(&endpoint)?;
//! let copy = source.begin_copy(slot)?;                 // store `copy.encode()`
//! while let Some(pages) = source.next_pages()? { }     // store them, split or joined as they come
//! let mut after = copy.start();                        // the copy is whole from `copy.cut()` on
//! loop {
//!     let piece = source.poll(Poll { after, stored, applied: None, slot, wait })?.piece;
//!     after = piece.end();                             // `Piece::extend` joins, `encode` stores
//! }
//!
//! let mut assembly = Assembly::new(files, BaseCopy::decode(..)?)?;
//! assembly.put_pages(..)?;                             // each of them
//! assembly.put_log(&Piece::decode(..)?)?;              // in order, from `assembly.end()` on
//! assembly.finish()?;
//! let recovered = Engine::restore(files, Options { target, ..Options::default() })?;
//! ```
//!
//! Every checksum is verified on arrival, and again by each `decode` and `put_pages`. After any
//! error but a [`Break`], connect again and go on from the same [`Point`]; only a copy's pages must
//! come over one connection. A `slot` other than zero has the log from `stored` on kept meanwhile.
//!
//! It must not know where a copy is stored.

pub use unlatch_engine::replication::{Assembly, BaseCopy, Delivery, Description, Poll};
pub use unlatch_engine::{Engine, History, Lsn, Options, Piece, Point, Recovered, Target};

use anyhow::{Result, anyhow};
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::fs::FileSystem;
use unlatch_client::postgres::{Client, Statement};
use unlatch_client::{Endpoint, Explain};
use unlatch_engine::replication::{Reply, Request};

/// Whatever the role's own settings are. The server ends a connection that has been silent so long,
/// and with it any pin.
const OPTIONS: &str = "-c unlatch.stream=on -c idle_session_timeout=15min -c statement_timeout=0 \
    -c transaction_timeout=0 -c default_transaction_isolation=read\\ committed";

/// Why the log cannot be read on from a point, however often one tries. It takes a new base copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Break {
    #[error("the server no longer has the log that follows; see max_slot_wal_keep_size")]
    Gone,
    #[error("the server's history has gone another way")]
    Diverged,
}

/// A connection to the server that is followed.
pub struct Source {
    client: Client,
    request: Statement,
    server: Endpoint,
}

impl Source {
    /// The role must be a superuser, or have REPLICATION.
    pub fn connect(endpoint: &Endpoint) -> Result<Self> {
        let options = format!("{} {OPTIONS}", endpoint.get("options").unwrap_or_default());
        let asking = endpoint.clone().or("dbname", "postgres").with("options", options);
        let (mut client, server) = asking.connect_to_one()?;
        let request = client.prepare("SELECT pg_catalog.unlatch_stream($1)").explained();
        let request =
            request.map_err(|error| error.context(format!("{server} cannot be followed")))?;
        let server = server.with("options", endpoint.get("options").unwrap_or_default());
        Ok(Self { client, request, server })
    }

    /// The one of the endpoint's hosts that answered.
    pub fn server(&self) -> &Endpoint {
        &self.server
    }

    fn ask(&mut self, request: Request) -> Result<Reply> {
        let row = self.client.query_one(&self.request, &[&request.encode()]).explained()?;
        Ok(Reply::decode(row.try_get(0)?)?)
    }

    pub fn describe(&mut self) -> Result<Description> {
        match self.ask(Request::Describe)? {
            Reply::Description(description) => Ok(description),
            other => Err(refusal(&other)),
        }
    }

    /// A time, in microseconds since 1970, such that the server's durable log has every commit that
    /// was acknowledged before it. A replica may know of none.
    pub fn complete_to(&mut self) -> Result<Option<i64>> {
        let sql = "SELECT (1000000 * extract(epoch FROM CASE WHEN pg_is_in_recovery()
            THEN pg_last_xact_replay_timestamp() ELSE clock_timestamp() END))::int8";
        Ok(self.client.query_one(sql, &[]).explained()?.try_get(0)?)
    }

    /// It waits for the server to write a checkpoint.
    pub fn begin_copy(&mut self, slot: u64) -> Result<BaseCopy> {
        match self.ask(Request::BeginCopy { slot })? {
            Reply::Copy(copy) => Ok(copy),
            other => Err(refusal(&other)),
        }
    }

    /// About a megabyte, of which each page has 8,200 bytes. None after the last.
    pub fn next_pages(&mut self) -> Result<Option<Vec<u8>>> {
        match self.ask(Request::Pages)? {
            Reply::Pages(pages) => Ok(Some(pages).filter(|it| !it.is_empty())),
            other => Err(refusal(&other)),
        }
    }

    /// The error may be a [`Break`].
    pub fn poll(&mut self, poll: Poll) -> Result<Delivery> {
        match self.ask(Request::Log(poll))? {
            Reply::Log(delivery) if delivery.piece.start() == poll.after => Ok(delivery),
            other => Err(refusal(&other)),
        }
    }

    /// Takes a whole base copy into a directory, where it only remains to be finished. `progress`
    /// hears how many pages have come, of how many, and ends the copy if it fails.
    pub fn copy_into(
        &mut self,
        files: Arc<dyn FileSystem>,
        slot: u64,
        progress: &mut dyn FnMut(u64, u64) -> Result<()>,
    ) -> Result<Assembly> {
        let copy = self.begin_copy(slot)?;
        let (total, cut) = (copy.pages(), copy.cut().position);
        let mut assembly = Assembly::new(files, copy)?;
        while let Some(pages) = self.next_pages()? {
            assembly.put_pages(&pages)?;
            progress(assembly.pages_put(), total)?;
        }
        while assembly.end().position < cut {
            let (after, wait) = (assembly.end(), Duration::from_secs(1));
            let poll = Poll { after, stored: after.position, applied: None, slot, wait };
            assembly.put_log(&self.poll(poll)?.piece)?;
            progress(total, total)?;
        }
        Ok(assembly)
    }
}

fn refusal(reply: &Reply) -> anyhow::Error {
    match reply {
        Reply::Gone => Break::Gone.into(),
        Reply::Diverged => Break::Diverged.into(),
        _ => anyhow!("the server's reply does not fit the request"),
    }
}
