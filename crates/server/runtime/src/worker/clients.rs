//! How connections come to a worker, and leave it.
//!
//! Each listener is armed in one worker's epoll set at a time: that of the worker which should
//! get the next client. So a client wakes only the worker that keeps it.

use super::Worker;
use crate::mailbox::Letter;
use crate::task::{Client, Errand, State, Task};
use crate::timers::Timer;
use crate::{Next, Socket};
use rustix::event::epoll::EventFlags;
use std::io;
use std::time::Instant;

impl Worker {
    pub(super) fn connections(&self) -> usize {
        self.tasks.borrow().len() - self.vacant.borrow().len()
    }

    #[inline(never)]
    pub(super) fn accept(&self, listener: usize) -> io::Result<()> {
        if self.is_stopping.get() {
            return Ok(());
        }
        // One client at a time spreads them best, but a busy worker's turns are too far apart.
        let busy_tasks = self.ready.borrow().len() + self.deferred.borrow().len();
        for _ in 0..=busy_tasks.min(16) {
            match self.shared.listeners[listener].accept() {
                Ok(None) => break,
                Ok(Some((socket, peer))) => {
                    let connection = (self.shared.accept)(peer);
                    self.admit(Client { socket: Socket::new(socket), connection });
                }
                Err(error) => {
                    tracing::warn!("could not accept a connection: {error}");
                    self.resting_listeners.borrow_mut().push(listener);
                    self.schedule_housekeeping();
                    return Ok(());
                }
            }
        }
        self.pass_listener(listener)
    }

    pub(super) fn pass_listener(&self, index: usize) -> io::Result<()> {
        let peers = std::iter::once(self.peer).chain(self.shared.workers.iter().map(|it| &**it));
        let emptiest = peers.min_by_key(|peer| peer.load.connections()).unwrap_or(self.peer);
        emptiest.poller.await_client(&self.shared.listeners[index], index)
    }

    fn vacant_task(&self) -> &'static Task {
        let vacant = self.vacant.borrow_mut().pop();
        vacant.unwrap_or_else(|| {
            let mut tasks = self.tasks.borrow_mut();
            let task = Task::new(self.peer, tasks.len());
            tasks.push(task);
            task
        })
    }

    pub(super) fn start_errand(&self, errand: Errand) {
        let task = self.vacant_task();
        task.errand.set(Some(errand));
        task.state.set(State::Idle);
        // Even its first yield lets in whatever has arrived.
        task.has_yielded.set(true);
        self.rouse(task);
    }

    pub(super) fn admit(&self, Client { socket, connection }: Client) {
        let task = self.vacant_task();
        if let Err(error) = self.peer.poller.watch(&socket, task.index()) {
            tracing::warn!("could not watch a connection: {error}");
            // The connection then reads the end of its input, and closes in the usual way.
            socket.input_ender().wake();
            socket.notice(EventFlags::HUP);
        }
        task.socket.replace(Some(socket));
        task.interrupt.replace(connection.interrupt());
        task.connection.set(Some(connection));
        task.state.set(State::Idle);
        self.peer.load.set_connections(self.connections());
        self.rouse(task);
    }

    /// Sees to a task that has given up its fiber.
    #[inline]
    pub(super) fn finish(&self, task: &'static Task, next: Next) {
        task.state.set(State::Idle);
        task.is_notified.set(false);
        task.has_yielded.set(false);
        if next == Next::Close {
            drop(self.vacate(task));
        } else if next == Next::Roam
            && let Some(recipient) = self.activity.recipient().or_else(|| self.way_home(task))
        {
            self.hand_over(task, recipient);
        } else {
            self.await_input(task);
        }
    }

    #[inline(never)]
    pub(super) fn find_home(&self, task: &Task) {
        let socket = task.socket.borrow();
        let arrival =
            socket.as_ref().filter(|_| self.is_pinned.get()).and_then(Socket::arrival_core);
        let elsewhere = arrival.filter(|&core| Some(core) != self.peer.core);
        let worker_on = |core| self.shared.workers.iter().position(|peer| peer.core == Some(core));
        task.home.set(elsewhere.and_then(worker_on));
    }

    #[inline]
    fn way_home(&self, task: &Task) -> Option<usize> {
        let home = task.home.get()?;
        self.peer.load.can_spare_for(&self.shared.workers[home].load).then_some(home)
    }

    #[inline(always)]
    fn await_input(&self, task: &'static Task) {
        if task.socket.borrow().as_ref().is_some_and(Socket::await_input) {
            self.rouse(task);
        }
    }

    #[cold]
    fn hand_over(&self, task: &'static Task, recipient: usize) {
        let forget = |socket| self.peer.poller.forget(socket).is_ok();
        let socket = task.socket.borrow();
        let is_forgotten = socket.as_ref().is_some_and(forget);
        drop(socket);
        if !is_forgotten {
            return self.await_input(task);
        }
        if let (Some(connection), Some(socket)) = (task.connection.take(), self.vacate(task)) {
            self.shared.workers[recipient].post(Letter::Adopt(Client { socket, connection }));
        }
    }

    /// A connection that reads notices by itself. One that computes or waits for a lock does not.
    #[cold]
    pub(super) fn note_hangup(&self, task: &Task) {
        let grace = task.socket.borrow().as_ref().and_then(Socket::grace);
        if let (Some(grace), None) = (grace, task.hangup_due.get()) {
            let due = Instant::now() + grace;
            task.hangup_due.set(Some(due));
            self.timers.borrow_mut().add(due, Timer::Hangup { task: task.index() });
        }
    }

    #[inline(never)]
    fn vacate(&self, task: &'static Task) -> Option<Socket> {
        task.state.set(State::Vacant);
        task.home.set(None);
        if let Some(due) = task.hangup_due.take() {
            self.timers.borrow_mut().cancel(due, Timer::Hangup { task: task.index() });
        }
        task.interrupt.take();
        self.activity.forget(task);
        self.vacant.borrow_mut().push(task);
        self.peer.load.set_connections(self.connections());
        task.socket.take()
    }
}
