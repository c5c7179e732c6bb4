//! Where a statement waits or lets others run, and notices cancels and timeouts.

use crate::Client;
use crate::backend::{Backend, Core};
use std::time::{Duration, Instant};
use unlatch_base::{Error, wait};
use unlatch_engine::{LockMode, Session, WaitLimits};
use unlatch_types::{Oid, Result, SqlError, SqlState, Timestamp};

/// How long a statement runs before its worker's other connections get a turn.
const TIME_SLICE: Duration = Duration::from_micros(200);
/// A short statement never reads the clock.
const CHECKS_PER_CLOCK_READING: u32 = 8;

#[derive(Default)]
pub struct Timer {
    /// By `statement_timeout`, or by `transaction_timeout`, which ends the connection.
    deadline: Option<Instant>,
    is_fatal: bool,
    checks: u32,
    slice_end: Option<Instant>,
    /// The deadline also holds for the next message: Parse, Bind and Execute share one.
    pub goes_on: bool,
}

/// A setting in microseconds, where zero means none.
#[inline]
pub fn timeout(setting: i64) -> Option<Duration> {
    (setting > 0).then(|| Duration::from_micros(setting as u64))
}

impl Timer {
    #[inline]
    pub fn next(&self, statement_timeout: i64) -> Self {
        let deadline = timeout(statement_timeout).map(|timeout| {
            let running = self.deadline.filter(|_| self.goes_on && !self.is_fatal);
            running.unwrap_or_else(|| wait::now() + timeout)
        });
        Self { deadline, ..Self::default() }
    }

    /// Whether the statement has waited, or has run long enough to read the clock.
    #[inline]
    pub fn has_lasted(&self) -> bool {
        self.slice_end.is_some()
    }

    fn note_wait(&mut self) {
        self.slice_end.get_or_insert_with(wait::now);
    }

    #[inline]
    pub fn check_deadline(&self) -> Result<()> {
        self.deadline.map_or(Ok(()), |deadline| self.check_against(deadline))
    }

    #[inline(never)]
    fn check_against(&self, deadline: Instant) -> Result<()> {
        if wait::now() >= deadline { Err(self.expiry()()) } else { Ok(()) }
    }

    fn expiry(&self) -> fn() -> SqlError {
        if self.is_fatal { transaction_timed_out } else { statement_timed_out }
    }
}

fn statement_timed_out() -> SqlError {
    SqlError::new(SqlState::QUERY_CANCELED, "canceling statement due to statement timeout")
}

pub fn transaction_timed_out() -> SqlError {
    SqlError::fatal(
        SqlState::TRANSACTION_TIMEOUT,
        "terminating connection due to transaction timeout",
    )
}

impl Core {
    /// What `transaction_timeout` leaves of the current transaction.
    pub fn transaction_time_left(&self) -> Option<Duration> {
        let used = (Timestamp::now().0 - self.transaction.started.0).max(0);
        Some(
            timeout(self.settings.transaction_timeout)?
                .saturating_sub(Duration::from_micros(used as u64)),
        )
    }

    #[cold]
    pub fn limit_statement_by_transaction(&mut self) {
        let end = self.transaction_time_left().map(|left| wait::now() + left);
        if self.timer.deadline.is_none_or(|own| end <= Some(own)) {
            (self.timer.deadline, self.timer.is_fatal) = (end, true);
        }
    }
}

impl Backend<'_> {
    #[inline]
    pub fn poll_interrupts(&mut self) -> Result<()> {
        self.core.interrupt.check()?;
        SqlError::check_memory()?;
        self.core.timer.checks = self.core.timer.checks.wrapping_add(1);
        if self.core.timer.checks.is_multiple_of(CHECKS_PER_CLOCK_READING) {
            return self.share_worker();
        }
        Ok(())
    }

    #[inline(never)]
    fn share_worker(&mut self) -> Result<()> {
        let now = wait::now();
        if now >= *self.core.timer.slice_end.get_or_insert(now + TIME_SLICE) {
            self.core.timer.check_deadline()?;
            self.send_due_replies()?;
            self.core.database.sampler.rouse();
            wait::yield_now();
            self.core.timer.slice_end = Some(wait::now() + TIME_SLICE);
        }
        Ok(())
    }

    /// The client may need these replies before it does what this statement waits for (trap 12).
    pub fn send_due_replies(&mut self) -> Result<()> {
        if self.client.has_due() {
            self.core.storage.await_floor();
            self.impatient_client().flush_due()?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.core.storage.await_floor();
        self.impatient_client().flush()
    }

    /// A client that stalls must not keep its statement's locks beyond the timeouts.
    pub fn impatient_client(&mut self) -> &mut dyn Client {
        if let Some(deadline) = self.core.timer.deadline {
            self.client.give_up_at((deadline, self.core.timer.expiry()));
        }
        self.client
    }

    /// Locks a table until the transaction ends.
    pub fn lock(&mut self, table: Oid, mode: LockMode) -> Result<()> {
        let id = self.core.catalog.lock_id(table);
        if !self.core.storage.try_lock_table(id, mode) {
            self.wait_for_lock(|storage, limits| storage.lock_table(id, mode, limits))?;
        }
        self.core.catalog.refresh();
        Ok(())
    }

    pub fn wait_for_lock(
        &mut self,
        wait: impl FnOnce(&mut Session, WaitLimits) -> Result<(), Error>,
    ) -> Result<()> {
        self.send_due_replies()?;
        let core = &mut *self.core;
        core.timer.note_wait();
        let left = core.timer.deadline.map(|it| it.saturating_duration_since(wait::now()));
        let limits = WaitLimits {
            lock_timeout: timeout(core.settings.lock_timeout).into_iter().chain(left).min(),
            deadlock_timeout: timeout(core.settings.deadlock_timeout).unwrap_or_default(),
        };
        core.database.sampler.rouse();
        let began = core.begin_lock_wait();
        let outcome = wait(&mut core.storage, limits);
        core.end_lock_wait(began, &outcome);
        if let Err(Error::LockTimeout) = outcome {
            core.timer.check_deadline()?;
        }
        Ok(outcome?)
    }

    pub fn sleep_for(&mut self, duration: Duration) -> Result<()> {
        self.send_due_replies()?;
        self.core.timer.note_wait();
        self.core.database.sampler.rouse();
        let (end, _shown) = (wait::now() + duration, wait::show(unlatch_base::Event::Sleep));
        while wait::now() < end {
            self.core
                .interrupt
                .park(Some(self.core.timer.deadline.map_or(end, |it| it.min(end))))?;
            self.core.timer.check_deadline()?;
        }
        Ok(())
    }
}
