//! A place for one connection on one worker, and the waker that points to it.
//!
//! Places are reused and never freed, so a waker is a plain pointer, and copying it counts no
//! references. One that outlives its connection causes an early return from a park, at worst.

#![allow(unsafe_code)]

use crate::fiber::Fiber;
use crate::mailbox::Letter;
use crate::worker::{Peer, Worker};
use crate::{Connection, Next, Socket};
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{RawWaker, RawWakerVTable, Waker};
use std::time::Instant;
use unlatch_base::Interrupt;

/// What moves when a connection changes workers.
pub struct Client {
    pub socket: Socket,
    pub connection: Box<dyn Connection>,
}

/// What a task without a connection runs, once.
pub type Errand = Box<dyn FnOnce() + Send>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Vacant,
    /// Waits for input, without a fiber.
    Idle,
    /// Running, or queued to run.
    Ready,
    Parked,
}

pub struct Task {
    pub address: Address,
    pub state: Cell<State>,
    pub socket: RefCell<Option<Socket>>,
    pub connection: Cell<Option<Box<dyn Connection>>>,
    pub interrupt: RefCell<Option<Arc<Interrupt>>>,
    pub errand: Cell<Option<Errand>>,
    /// Held from the start of a request to its end, except while it runs.
    pub fiber: Cell<Option<Fiber>>,
    /// A wake came while the task was not parked, and ends its next park.
    pub is_notified: Cell<bool>,
    pub has_yielded: Cell<bool>,
    /// The last period in which the task counted towards its worker's load.
    pub active_in: Cell<u64>,
    /// The other worker on whose core its packets arrive.
    pub home: Cell<Option<usize>>,
    /// When its connection is to be told that the client has gone.
    pub hangup_due: Cell<Option<Instant>>,
}

impl Task {
    pub fn new(worker: &'static Peer, index: usize) -> &'static Self {
        Box::leak(Box::new(Self {
            address: Address { worker, index },
            state: Cell::default(),
            socket: RefCell::default(),
            connection: Cell::default(),
            interrupt: RefCell::default(),
            errand: Cell::default(),
            fiber: Cell::default(),
            is_notified: Cell::default(),
            has_yielded: Cell::default(),
            active_in: Cell::default(),
            home: Cell::default(),
            hangup_due: Cell::default(),
        }))
    }

    pub fn index(&self) -> usize {
        self.address.index
    }

    /// Runs on a fiber. A panic ends this connection and no other.
    #[inline]
    pub fn serve(&self) -> Next {
        let socket = self.socket.borrow();
        let (Some(socket), Some(mut connection)) = (&*socket, self.connection.take()) else {
            return self.run_errand();
        };
        let next = catch_unwind(AssertUnwindSafe(|| connection.serve(socket)));
        match next {
            Ok(next @ (Next::Stay | Next::Roam)) if !crate::is_stopping() => {
                self.connection.set(Some(connection));
                next
            }
            _ => Next::Close,
        }
    }

    #[cold]
    fn run_errand(&self) -> Next {
        // The panic hook has reported any panic.
        let _ = self.errand.take().map(|errand| catch_unwind(AssertUnwindSafe(errand)));
        Next::Close
    }
}

/// The part of a task that other threads may see.
pub struct Address {
    worker: &'static Peer,
    index: usize,
}

static VTABLE: RawWakerVTable =
    RawWakerVTable::new(|address| RawWaker::new(address, &VTABLE), wake, wake, |_| {});

impl Address {
    pub fn waker(&'static self) -> Waker {
        // SAFETY: the address is immutable, is never freed, and refers only to what is `Sync`.
        unsafe { Waker::new(std::ptr::from_ref(self).cast(), &VTABLE) }
    }
}

fn wake(address: *const ()) {
    // SAFETY: only `Address::waker` uses the table, with an address that lives for ever.
    let &Address { worker, index } = unsafe { &*address.cast() };
    match Worker::current() {
        Some(current) if std::ptr::eq(current.peer, worker) => current.wake(index),
        _ => worker.post(Letter::Wake { task: index }),
    }
}
