//! The helpers of one job, and their leader.
//!
//! A helper is a task on a worker that was idle. It takes a *seat*, which has a stand-in for the
//! connection and a share of the result, and claims morsels until none is left or its worker has
//! other work. Then it puts the seat back and ends. The leader calls another when it can.

use super::{Assistant, Morsel, Morsels};
use crate::Host;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};
use unlatch_base::sync::SpinLock;
use unlatch_base::{Interrupt, Reason, Recruiter, wait, with_recruits};
use unlatch_types::{Result, SqlError};

/// How long a helper keeps a request to its worker waiting, besides one batch.
const SLICE: Duration = Duration::from_micros(50);
/// So seldom, a worker that has little time to spare is hardly disturbed.
const BETWEEN_CALLS: Duration = Duration::from_millis(1);
/// A leader that waits looks for cancels and timeouts this often.
const BETWEEN_CHECKS: Duration = Duration::from_millis(1);

pub trait Job: Sync {
    /// What one who takes part has made of its morsels.
    type Share: Send;

    fn work(
        &self,
        share: &mut Self::Share,
        morsel: &Morsel,
        turn: &mut Turn,
        host: &mut dyn Host,
    ) -> Result<()>;

    /// Does what can be done for a share alone, once no morsel is left.
    fn settle(&self, _share: &mut Self::Share) {}
}

/// A helper's use of its worker.
pub struct Turn {
    /// A leader has none: it shares its worker as any statement does.
    slice_end: Option<Instant>,
    has_kept_others_waiting: bool,
}

impl Turn {
    /// The most to work on between two offers to give way.
    pub const BATCH_ROWS: usize = 256;

    pub fn unlimited() -> Self {
        Self { slice_end: None, has_kept_others_waiting: false }
    }

    #[inline]
    pub fn give_way(&mut self) {
        if self.slice_end.is_some_and(|end| wait::now() >= end) {
            self.has_kept_others_waiting |= wait::offer_turn();
            self.slice_end = Some(wait::now() + SLICE);
        }
    }
}

struct Seat<S> {
    assistant: Box<dyn Assistant>,
    share: S,
    has_worked: bool,
}

enum Failure {
    Error(SqlError),
    Panic(Box<dyn std::any::Any + Send>),
}

struct Crew<'j, J: Job> {
    job: &'j J,
    morsels: &'j Morsels,
    free_seats: SpinLock<Vec<Seat<J::Share>>>,
    first_failure: SpinLock<Option<Failure>>,
    /// Raised when the job has failed, to end the helpers' work.
    interrupt: Arc<Interrupt>,
}

impl<J: Job> Crew<'_, J> {
    fn help(&self) {
        let seat = self.free_seats.lock().pop();
        let Some(mut seat) = seat else { return };
        let Seat { assistant, share, has_worked } = &mut seat;
        assistant.act(&mut |host| {
            let outcome = catch_unwind(AssertUnwindSafe(|| self.serve(share, has_worked, host)));
            let failure = outcome
                .map_or_else(|it| Some(Failure::Panic(it)), |it| it.err().map(Failure::Error));
            // After the interrupt, a failure is only its echo.
            if let Some(failure) = failure.filter(|_| self.interrupt.check().is_ok()) {
                self.first_failure.lock().get_or_insert(failure);
                self.interrupt.raise(Reason::Cancel);
            }
        });
        self.free_seats.lock().push(seat);
    }

    fn serve(
        &self,
        share: &mut J::Share,
        has_worked: &mut bool,
        host: &mut dyn Host,
    ) -> Result<()> {
        let mut turn = Turn { slice_end: Some(wait::now()), has_kept_others_waiting: false };
        loop {
            turn.give_way();
            self.interrupt.check()?;
            if turn.has_kept_others_waiting && !self.morsels.allowed.is_forced {
                return Ok(());
            }
            let Some(morsel) = self.morsels.claim(host)? else { break };
            *has_worked = true;
            self.job.work(share, &morsel, &mut turn, host)?;
        }
        self.job.settle(share);
        Ok(())
    }

    /// Makes a helper's failure the caller's.
    fn check(&self) -> Result<()> {
        let failure = self.first_failure.lock().take();
        match failure {
            None => Ok(()),
            Some(Failure::Error(error)) => Err(error),
            Some(Failure::Panic(panic)) => resume_unwind(panic),
        }
    }
}

pub struct Leader<'c, J: Job> {
    crew: &'c Crew<'c, J>,
    recruiter: &'c Recruiter,
    new_share: &'c dyn Fn() -> J::Share,
    seats: usize,
    next_call: Instant,
}

impl<J: Job> Leader<'_, J> {
    /// Calls helpers, if it is time to and there is work for them.
    pub fn recruit(&mut self, host: &mut dyn Host) {
        let (allowed, now) = (self.crew.morsels.allowed, wait::now());
        if now < self.next_call || !self.crew.morsels.has_claimable() {
            return;
        }
        for called in self.recruiter.recruits()..allowed.helpers {
            if !allowed.is_forced && !wait::has_idle_worker() {
                break;
            }
            if called == self.seats {
                let assistant = host.assistant(self.crew.interrupt.clone());
                let seat = Seat { assistant, share: (self.new_share)(), has_worked: false };
                self.crew.free_seats.lock().push(seat);
                self.seats += 1;
            }
            self.recruiter.recruit(allowed.is_forced);
            self.next_call = now + BETWEEN_CALLS;
        }
        if allowed.is_forced {
            // Or it would be done with a small table before they came.
            wait::sleep(SLICE * 4);
        }
    }

    /// Makes it call nobody until the job has proved long.
    pub fn start_alone(&mut self) {
        if !self.crew.morsels.allowed.is_forced {
            self.next_call = wait::now() + super::PATIENCE;
        }
    }

    pub fn claim(&mut self, host: &mut dyn Host) -> Result<Option<Morsel>> {
        self.crew.check()?;
        self.recruit(host);
        self.crew.morsels.claim(host)
    }

    /// Takes part until all morsels are done.
    pub fn work_off(&mut self, share: &mut J::Share, host: &mut dyn Host) -> Result<()> {
        while let Some(morsel) = self.claim(host)? {
            self.crew.job.work(share, &morsel, &mut Turn::unlimited(), host)?;
        }
        self.crew.job.settle(share);
        while self.crew.free_seats.lock().len() < self.seats {
            self.wait(host)?;
        }
        Ok(())
    }

    /// Waits for a helper to wake it or to end, or for a little while.
    pub fn wait(&mut self, host: &mut dyn Host) -> Result<()> {
        self.crew.check()?;
        let shown = wait::show(unlatch_base::Event::Parallel);
        wait::park(Some(wait::now() + BETWEEN_CHECKS));
        drop(shown);
        host.check_interrupts()
    }
}

/// However the leader ends, no helper goes on for long.
impl<J: Job> Drop for Leader<'_, J> {
    fn drop(&mut self) {
        self.crew.interrupt.raise(Reason::Cancel);
    }
}

/// Runs `lead`, which must see to it that every morsel is done, and returns the helpers' shares.
pub fn share<J: Job>(
    job: &J,
    morsels: &Morsels,
    new_share: &dyn Fn() -> J::Share,
    host: &mut dyn Host,
    lead: impl FnOnce(&mut Leader<'_, J>, &mut dyn Host) -> Result<()>,
) -> Result<Vec<J::Share>> {
    let (free_seats, first_failure, interrupt) = Default::default();
    let crew = &Crew { job, morsels, free_seats, first_failure, interrupt };
    let outcome = with_recruits(&|| crew.help(), |recruiter| {
        lead(&mut Leader { crew, recruiter, new_share, seats: 0, next_call: wait::now() }, host)
    });
    // The leader's error may only be an echo of a helper's.
    crew.check().and(outcome)?;
    let mut seats = std::mem::take(&mut *crew.free_seats.lock());
    seats.iter_mut().flat_map(|seat| seat.assistant.take_notices()).for_each(|it| host.notice(it));
    Ok(seats.into_iter().filter(|seat| seat.has_worked).map(|seat| seat.share).collect())
}
