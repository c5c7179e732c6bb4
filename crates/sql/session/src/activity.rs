//! What a connection shows the others through `pg_stat_activity`.
//!
//! Only its connection writes a board (R1). A statement's text is pinned up once, when it is
//! parsed, so running a prepared statement costs three plain stores. A reader may pair the fields
//! of two successive statements.

use crate::transaction::Block;
use unlatch_base::sync::Ordering::Relaxed;
use unlatch_base::sync::{AtomicU64, SpinLock};
use unlatch_sysviews::{Activity, Login};
use unlatch_types::Timestamp;

/// What PostgreSQL keeps by default.
const MAX_TEXT_BYTES: usize = 1023;

const IS_ACTIVE: u64 = 1;
const BLOCK_SHIFT: u32 = 1;
const TIME_SHIFT: u32 = 4;

/// Nothing is ordered by its atomics, so all are relaxed.
#[repr(align(128))]
pub struct Board {
    /// The latest statement's start, the transaction's [`Block`], and [`IS_ACTIVE`].
    status: AtomicU64,
    /// A position in [`Texts::statements`].
    statement: AtomicU64,
    /// Of the latest BEGIN.
    block_started: AtomicU64,
    /// Of the latest statement that took long enough to read the clock.
    long_statement_ended: AtomicU64,
    texts: SpinLock<Texts>,
    login: Login,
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
    pub fn new(login: Login) -> Self {
        let [status, statement, block_started, long_statement_ended] = [0; 4].map(AtomicU64::new);
        let texts = SpinLock::default();
        Self { status, statement, block_started, long_statement_ended, texts, login }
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

    pub fn read(&self) -> Activity {
        let status = self.status.load(Relaxed);
        let is_in = |block| (status % (1 << TIME_SHIFT)) >> BLOCK_SHIFT == block as u64;
        let (is_active, is_failed) = (status & IS_ACTIVE != 0, is_in(Block::Failed));
        let is_in_block = is_failed || is_in(Block::Explicit);
        let time = |word: &AtomicU64| Timestamp(word.load(Relaxed) as i64);
        let started = Timestamp((status >> TIME_SHIFT) as i64);
        let texts = self.texts.lock();
        let query = texts.statements.get(self.statement.load(Relaxed) as usize);
        Activity {
            login: self.login.clone(),
            application: texts.application.clone(),
            query: query.cloned().unwrap_or_default(),
            query_started: query.map(|_| started),
            is_active,
            is_failed,
            transaction_started: match is_in_block {
                true => Some(time(&self.block_started)),
                false => is_active.then_some(started),
            },
            changed: started.max(time(&self.long_statement_ended)),
        }
    }
}

#[inline]
fn status(started: Timestamp, block: Block) -> u64 {
    (started.0 as u64) << TIME_SHIFT | (block as u64) << BLOCK_SHIFT
}
