//! What a connection shows the others through `pg_stat_activity`.
//!
//! Only its connection writes a board (R1). A statement's text is pinned up once, when it is
//! parsed, so running a prepared statement costs a few plain stores. A reader may pair the fields
//! of two successive statements.

use crate::transaction::Block;
use std::sync::Arc;
use unlatch_base::sync::Ordering::Relaxed;
use unlatch_base::sync::{AtomicU64, SpinLock};
use unlatch_base::{Event, Interrupt, Reason, memory};
use unlatch_monitor::{Count, DatabaseFigures, State, Target};
use unlatch_sysviews::{Activity, Login};
use unlatch_types::{Oid, Timestamp};

/// What PostgreSQL keeps by default.
const MAX_TEXT_BYTES: usize = 1023;

const IS_ACTIVE: u64 = 1;
const BLOCK_SHIFT: u32 = 1;
const TIME_SHIFT: u32 = 4;

/// Nothing is ordered by its atomics, so all are relaxed.
#[repr(C, align(128))]
pub struct Board {
    /// The latest statement's start, the transaction's [`Block`], and [`IS_ACTIVE`].
    status: AtomicU64,
    /// A position in [`Texts::statements`].
    statement: AtomicU64,
    /// Zero until the statement has a plan.
    query_id: Count,
    pub commits: Count,
    pub rollbacks: Count,
    /// Of the latest BEGIN.
    block_started: AtomicU64,
    /// Of the latest statement that took long enough to read the clock.
    long_statement_ended: AtomicU64,
    texts: SpinLock<Texts>,
    /// The table, its tree and the row of the latest wait for one.
    awaited_row: [Count; 3],
    /// When the latest wait for a lock began, and how long it may last unlogged. Zero for ever.
    wait_to_log: [Count; 2],
    interrupt: Arc<Interrupt>,
    account: Arc<memory::Account>,
    pub login: Login,
}

/// What can be seen without a lock.
pub struct Glance {
    pub state: State,
    pub event: Option<Event>,
    /// The latest statement's start.
    pub started: Timestamp,
    is_in_block: bool,
}

#[derive(Default)]
struct Texts {
    application: String,
    /// The latest simple query, and then the prepared statements by their slots.
    statements: Vec<String>,
}

/// The slot of a prepared statement, or none for a simple query.
type Slot = Option<usize>;

#[inline]
fn position(slot: Slot) -> usize {
    slot.map_or(0, |slot| slot + 1)
}

impl Board {
    pub fn new(login: Login, interrupt: Arc<Interrupt>) -> Self {
        let [status, statement, block_started, long_statement_ended] = [0; 4].map(AtomicU64::new);
        let (query_id, commits, rollbacks, texts, awaited_row, wait_to_log) = Default::default();
        Self {
            status,
            statement,
            query_id,
            commits,
            rollbacks,
            block_started,
            long_statement_ended,
            texts,
            awaited_row,
            wait_to_log,
            interrupt,
            account: memory::current(),
            login,
        }
    }

    pub fn name_application(&self, name: &str) {
        name.clone_into(&mut self.texts.lock().application);
    }

    pub fn pin(&self, slot: Slot, text: &str) {
        let text = crate::redact(text);
        let statements = &mut self.texts.lock().statements;
        if statements.len() <= position(slot) {
            statements.resize(position(slot) + 1, String::new());
        }
        text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
            .clone_into(&mut statements[position(slot)]);
    }

    /// Shows that the statement whose text is pinned for `slot` is running.
    #[inline]
    pub fn start(&self, slot: Slot, started: Timestamp, block: Block) {
        self.statement.store(position(slot) as u64, Relaxed);
        self.status.store(status(started, block) | IS_ACTIVE, Relaxed);
    }

    /// Shows that the client is awaited, after a statement that started then.
    #[inline]
    pub fn rest(&self, started: Timestamp, block: Block) {
        self.status.store(status(started, block), Relaxed);
    }

    #[cold]
    pub fn end_long_statement(&self) {
        self.long_statement_ended.store(Timestamp::now().0 as u64, Relaxed);
    }

    #[inline]
    pub fn start_block(&self, started: Timestamp) {
        self.block_started.store(started.0 as u64, Relaxed);
    }

    #[inline(always)]
    pub fn identify(&self, query_id: i64) {
        self.query_id.set(query_id as u64);
    }

    pub fn query_id(&self) -> Option<i64> {
        Some(self.query_id.get() as i64).filter(|&id| id != 0)
    }

    /// Whether a statement has begun since the client was last told that it is awaited.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.status.load(Relaxed) & IS_ACTIVE != 0
    }

    pub fn await_row(&self, target: Option<Target>) {
        let (tree, row) = target.and_then(|it| it.row).unwrap_or_default();
        let parts = [target.map_or(0, |it| it.relation.0.into()), tree, row];
        self.awaited_row.iter().zip(parts).for_each(|(word, part)| word.set(part));
    }

    pub fn awaited_row(&self) -> Option<Target> {
        let [table, tree, row] = self.awaited_row.each_ref().map(Count::get);
        (table != 0).then_some(Target { relation: Oid(table as u32), row: Some((tree, row)) })
    }

    /// Asks for the wait that began then to be logged, once it has lasted so many microseconds.
    pub fn log_wait(&self, wait: Option<(Timestamp, i64)>) {
        let (began, patience) = wait.unwrap_or_default();
        self.wait_to_log[0].set(began.0 as u64);
        self.wait_to_log[1].set(patience as u64);
    }

    pub fn wait_to_log(&self) -> Option<(Timestamp, i64)> {
        let [began, patience] = self.wait_to_log.each_ref().map(|it| it.get() as i64);
        (patience != 0).then_some((Timestamp(began), patience))
    }

    /// Its part of its database's statistics.
    pub fn figures(&self, now: Timestamp) -> DatabaseFigures {
        let interrupt = self.interrupt.check();
        let is_killed =
            matches!(interrupt, Err(unlatch_base::Error::Interrupted(Reason::Terminate)));
        let [temporary_files, temporary_bytes] = self.account.spilled();
        DatabaseFigures {
            temporary_files,
            temporary_bytes,
            commits: self.commits.get(),
            rollbacks: self.rollbacks.get(),
            page_reads: self.interrupt.sign.page_reads(),
            sessions: 1,
            sessions_killed: is_killed.into(),
            session_microseconds: (now.0 - self.login.time.0).max(0) as u64,
            ..DatabaseFigures::default()
        }
    }

    pub fn glance(&self) -> Glance {
        let (status, event) = (self.status.load(Relaxed), self.interrupt.sign.event());
        let is_in = |block| (status % (1 << TIME_SHIFT)) >> BLOCK_SHIFT == block as u64;
        // A reply still waits for the log, or for room in the socket, after the statement has ended.
        let is_active = status & IS_ACTIVE != 0 || event.is_some_and(|it| it != Event::ClientRead);
        let state = match () {
            _ if is_active => State::Active,
            _ if is_in(Block::Failed) => State::Failed,
            _ if is_in(Block::Explicit) => State::InTransaction,
            _ => State::Idle,
        };
        Glance {
            state,
            event: if is_active { event } else { Some(Event::ClientRead) },
            started: Timestamp((status >> TIME_SHIFT) as i64),
            is_in_block: is_in(Block::Failed) || is_in(Block::Explicit),
        }
    }

    pub fn read(&self) -> Activity {
        let Glance { state, event, started, is_in_block } = self.glance();
        let time = |word: &AtomicU64| Timestamp(word.load(Relaxed) as i64);
        let texts = self.texts.lock();
        let query = texts.statements.get(self.statement.load(Relaxed) as usize);
        Activity {
            login: self.login.clone(),
            application: texts.application.clone(),
            query: query.cloned().unwrap_or_default(),
            query_started: query.map(|_| started),
            query_id: self.query_id(),
            state,
            event,
            transaction_started: match is_in_block {
                true => Some(time(&self.block_started)),
                false => (state == State::Active).then_some(started),
            },
            changed: started.max(time(&self.long_statement_ended)),
        }
    }
}

#[inline]
fn status(started: Timestamp, block: Block) -> u64 {
    (started.0 as u64) << TIME_SHIFT | (block as u64) << BLOCK_SHIFT
}
