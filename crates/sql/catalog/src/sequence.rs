//! Sequences: a definition that is transactional, and a counter that is not.
//!
//! A counter lives in memory. Before it gives out a batch of values it logs the batch's end, in a
//! transaction of its own, and whoever takes a value depends on that commit (trap 7). So a crash
//! skips values but never repeats one. ALTER SEQUENCE makes a new counter, and so can roll back.

use crate::{SharedCatalog, store};
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};
use unlatch_base::sync::SpinLock;
use unlatch_base::wait;
use unlatch_engine::{Lsn, Session};
use unlatch_types::{Oid, Result};

/// How many values one log record covers. The batch doubles while they are used up quickly.
const LEAST_BATCH: u64 = 32;
const MOST_BATCH: u64 = 4096;
const QUICKLY: Duration = Duration::from_millis(10);

#[derive(Debug, Clone, PartialEq)]
pub struct Sequence {
    /// `smallint`, `integer` or `bigint`.
    pub ty: Oid,
    pub start: i64,
    pub increment: i64,
    pub min: i64,
    pub max: i64,
    /// How many values a connection takes at once.
    pub cache: i64,
    pub cycles: bool,
    pub owner: Option<SequenceOwner>,
    pub counter: Arc<Counter>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SequenceOwner {
    pub table: Oid,
    pub column: i16,
    pub is_identity: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Position {
    pub value: i64,
    /// Whether `value` has been given out, or else comes next.
    pub is_called: bool,
}

pub struct Counter {
    /// Unique among all databases.
    pub id: Oid,
    /// Where it stands until the store says otherwise.
    pub(crate) initial: Position,
    state: SpinLock<State>,
}

#[derive(Clone, Copy)]
struct State {
    position: Position,
    /// How many more values the log covers.
    covered: u64,
    /// The commit that covers them.
    floor: Lsn,
    batch: u64,
    logged_at: Option<Instant>,
}

impl Counter {
    pub fn new(id: Oid, initial: Position) -> Arc<Self> {
        let (floor, batch) = (Lsn(0), LEAST_BATCH);
        let state = State { position: initial, covered: 0, floor, batch, logged_at: None };
        Arc::new(Self { id, initial, state: SpinLock::new(state) })
    }

    /// Where it stands, and how many more values the log covers.
    pub fn read(&self, storage: &mut Session) -> (Position, u64) {
        let state = *self.state.lock();
        storage.depend_on(state.floor);
        (state.position, state.covered)
    }

    /// Where a replica knows it to stand: at the end of what the log covers.
    pub fn read_logged(&self, storage: &mut Session) -> Result<Position> {
        Ok(store::logged_position(storage, self.id)?.unwrap_or(self.initial))
    }

    pub(crate) fn restore(&self, position: Position) {
        self.state.lock().position = position;
    }

    /// The position, if the store holds a later one. No value is then given out until the next
    /// record is logged.
    pub(crate) fn settle(&self) -> Option<Position> {
        let state = &mut *self.state.lock();
        (std::mem::take(&mut state.covered) > 0).then_some(state.position)
    }
}

impl PartialEq for Counter {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "counter {}", self.id)
    }
}

impl Sequence {
    /// The first of the next values and their count: at most `wanted`, and none beyond the limit.
    #[inline]
    fn run_after(
        &self,
        Position { value, is_called }: Position,
        wanted: u64,
    ) -> Option<(i64, u64)> {
        let (restart, limit) =
            if self.increment > 0 { (self.min, self.max) } else { (self.max, self.min) };
        let next = if is_called { value.checked_add(self.increment) } else { Some(value) };
        let first = next.filter(|next| (self.min..=self.max).contains(next));
        let first = first.or(self.cycles.then_some(restart))?;
        let further = limit.abs_diff(first) / self.increment.unsigned_abs();
        Some((first, further.min(wanted - 1) + 1))
    }

    #[inline]
    fn end_of(&self, (first, count): (i64, u64)) -> Position {
        let value = first.wrapping_add(self.increment.wrapping_mul((count - 1) as i64));
        Position { value, is_called: true }
    }

    /// Takes up to [`cache`](Self::cache) values: the first, and their count. `None` at the limit.
    #[inline]
    pub fn take(
        &self,
        shared: &SharedCatalog,
        storage: &mut Session,
    ) -> Result<Option<(i64, u64)>> {
        loop {
            let mut state = self.counter.state.lock();
            storage.depend_on(state.floor);
            let Some(run) = self.run_after(state.position, self.cache as u64) else {
                return Ok(None);
            };
            if run.1 <= state.covered {
                (state.position, state.covered) = (self.end_of(run), state.covered - run.1);
                return Ok(Some(run));
            }
            drop(state);
            self.cover_more(shared)?;
        }
    }

    #[cold]
    fn cover_more(&self, shared: &SharedCatalog) -> Result<()> {
        let mut writer = shared.counter_writer();
        let (now, mut state) = (wait::now(), self.counter.state.lock());
        let is_short = |run: (i64, u64)| run.1 > state.covered;
        if !self.run_after(state.position, self.cache as u64).is_some_and(is_short) {
            return Ok(());
        }
        let is_busy = state.logged_at.is_some_and(|then| now - then < QUICKLY);
        state.batch = if is_busy { MOST_BATCH.min(2 * state.batch) } else { LEAST_BATCH };
        // With nothing covered, the position stays where it is until the record is logged.
        (state.covered, state.logged_at) = (0, Some(now));
        let run = self.run_after(state.position, self.cache as u64 + state.batch);
        drop(state);
        let Some(run) = run else { return Ok(()) };
        let floor = store::log_counter(&mut writer, self.counter.id, self.end_of(run))?;
        let mut state = self.counter.state.lock();
        (state.covered, state.floor) = (run.1, floor);
        Ok(())
    }

    /// `setval`.
    pub fn set(&self, to: Position, shared: &SharedCatalog, storage: &mut Session) -> Result<()> {
        let mut writer = shared.counter_writer();
        self.counter.settle();
        let floor = store::log_counter(&mut writer, self.counter.id, to)?;
        let mut state = self.counter.state.lock();
        (state.position, state.floor) = (to, floor);
        storage.depend_on(floor);
        Ok(())
    }
}
