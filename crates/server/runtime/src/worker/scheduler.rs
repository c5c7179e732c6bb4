//! Waiting, as a task on a worker does it.

use super::Worker;
use crate::fiber::{self, Pause};
use crate::mailbox::Letter;
use crate::task::{Errand, Task};
use crate::timers::Timer;
use std::time::Instant;
use unlatch_base::Event;
use unlatch_base::wait::{self, Scheduler, Waker};

/// A worker whose polls bring fewer keeps hardly anyone waiting.
const FEW_EVENTS: usize = 3;

impl Worker {
    fn running(&self) -> &'static Task {
        self.running.get().expect("only tasks wait on a worker")
    }
}

impl Scheduler for Worker {
    fn waker(&self) -> Waker {
        self.running().address.waker()
    }

    fn park(&self, deadline: Option<Instant>) {
        let task = self.running();
        if task.is_notified.take() {
            return;
        }
        let timer = Timer::Wake { task: task.index() };
        if let Some(deadline) = deadline {
            self.timers.borrow_mut().add(deadline, timer);
        }
        fiber::pause(Pause::Park);
        // The caller is about to look at what it waits for, which serves later wakes too.
        task.is_notified.set(false);
        if let Some(deadline) = deadline {
            self.timers.borrow_mut().cancel(deadline, timer);
        }
    }

    /// A request's first yield goes behind what is ready now. Later ones also wait for a poll.
    fn yield_now(&self) {
        fiber::pause(Pause::Yield);
    }

    fn offer_turn(&self) -> bool {
        self.yield_now();
        self.activity.has_switched()
    }

    fn has_idle_worker(&self) -> bool {
        self.shared.workers.iter().any(|peer| peer.load.is_idle())
    }

    fn lend_worker(&self, errand: Errand, insists: bool) {
        let workers = &self.shared.workers;
        let idle = workers.iter().find(|peer| peer.load.claim_idleness());
        let next = insists.then(|| &workers[(wait::worker() + 1) % workers.len()]);
        if let Some(peer) = idle.or(next) {
            peer.post(Letter::Run(errand));
        }
    }

    fn offload(&self, job: &mut (dyn FnMut() + Send)) {
        let mut client = self.running().interrupt.borrow().clone();
        self.shared.offload.run(&mut || unlatch_base::wait::on_behalf_of(client.take(), &mut *job));
    }

    fn show(&self, event: Option<Event>) -> Option<Event> {
        self.running.get()?.interrupt.borrow().as_ref()?.sign.show(event)
    }

    fn is_slack(&self) -> bool {
        self.recent_events.get() < FEW_EVENTS * 16
            && !self.has_ready_tasks()
            && !self.peer.mailbox.has_mail()
    }

    fn is_alone(&self) -> bool {
        self.parked.get() == 0
            && !self.has_ready_tasks()
            && (self.activity.has_lone_task() || self.connections() == 1)
    }
}
