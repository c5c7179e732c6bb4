//! Serves sockets on one worker thread per core, each request on a coroutine.
//!
//! Code on a coroutine is plain synchronous Rust. When it waits, through [`unlatch_base::wait`],
//! only the coroutine parks. A connection that has nothing to do holds no coroutine.
//!
//! A request that does not park costs one `recv`, one `send` and a share of one `epoll_wait`, and
//! no clock read, allocation or locked instruction. System calls go through `rustix`, because the
//! C library's wrappers spend two locked instructions each on thread cancellation.
//!
//! It must not know SQL or the protocol.

mod balance;
mod cores;
mod fiber;
mod listener;
mod liveness;
pub mod machine;
mod mailbox;
mod offload;
mod poller;
mod socket;
mod task;
mod timers;
mod worker;

#[cfg(test)]
mod tests;

pub use listener::Listener;
pub use liveness::Liveness;
pub use socket::Socket;

use mailbox::Letter;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::io;
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::JoinHandle;
use unlatch_base::sync::CachePadded;
use worker::{Peer, Worker};

/// What is said over one socket. It is dropped on a coroutine, so dropping may park.
pub trait Connection: Send {
    /// Runs on a coroutine: once at the start, then whenever the idle socket has something to
    /// read, and when the runtime stops.
    fn serve(&mut self, socket: &Socket) -> Next;

    /// Whose sign shows what the connection waits for.
    fn interrupt(&self) -> Option<std::sync::Arc<unlatch_base::Interrupt>> {
        None
    }
}

/// What becomes of a connection that gives up its coroutine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Wait for input, on this worker.
    Stay,
    /// Wait for input, on any worker.
    Roam,
    Close,
}

/// True on a worker that waits for its connections to close.
#[inline]
pub fn is_stopping() -> bool {
    Worker::current().is_some_and(|worker| worker.is_stopping.get())
}

type Accept = Box<dyn Fn(Option<SocketAddr>) -> Box<dyn Connection> + Send + Sync>;

/// What all workers see. It lives as long as the process, so that nothing counts references to it.
struct Shared {
    workers: Vec<CachePadded<Peer>>,
    listeners: Vec<Listener>,
    accept: Accept,
    offload: offload::Pool,
    cores: cores::Cores,
}

pub struct Runtime {
    shared: &'static Shared,
    threads: Vec<JoinHandle<()>>,
}

impl Runtime {
    /// Starts the workers, which call `accept` for each new client, with its IP address if it has one.
    pub fn start(
        workers: usize,
        listeners: Vec<Listener>,
        accept: impl Fn(Option<SocketAddr>) -> Box<dyn Connection> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        raise_file_limit();
        let cores = cores::Cores::default();
        let peers = cores
            .assign(workers.max(1))
            .map(|core| Peer::new(&listeners, core).map(CachePadded::new));
        let shared: &'static Shared = Box::leak(Box::new(Shared {
            workers: peers.collect::<io::Result<_>>()?,
            listeners,
            accept: Box::new(accept),
            offload: offload::Pool::default(),
            cores: cores::Cores::default(),
        }));
        for (index, listener) in shared.listeners.iter().enumerate() {
            shared.workers[0].poller.await_client(listener, index)?;
        }
        let threads = (0..shared.workers.len()).map(|index| spawn_worker(shared, index));
        Ok(Self { shared, threads: threads.collect::<io::Result<_>>()? })
    }

    /// Accepts no more clients, rouses every connection, and returns when all have closed.
    ///
    /// A connection must not wait for its client once [`is_stopping`]. One that goes idle is dropped.
    pub fn stop(self) {
        self.shared.listeners.iter().for_each(Listener::shut_down);
        for peer in &self.shared.workers {
            peer.post(Letter::Stop);
        }
        for thread in self.threads {
            thread.join().expect("a worker's panic aborts the process");
        }
    }
}

fn spawn_worker(shared: &'static Shared, index: usize) -> io::Result<JoinHandle<()>> {
    std::thread::Builder::new().name(format!("worker-{index}")).spawn(move || {
        let result = catch_unwind(AssertUnwindSafe(|| Worker::install(shared, index).run()));
        if !matches!(result, Ok(Ok(()))) {
            // Its connections would hang, with their locks held.
            tracing::error!("worker {index} failed: {result:?}");
            std::process::abort();
        }
    })
}

/// Each connection takes a descriptor, and the usual soft limit is 1,024.
fn raise_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("could not raise the limit on open files: {error}");
    }
}
