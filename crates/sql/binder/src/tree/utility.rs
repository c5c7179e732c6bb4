//! Statements that have no plan. Their names are resolved when they run, not when they are bound.

use super::{Movement, RelationName, SchemaChange};
use unlatch_engine::LockMode;
use unlatch_types::Type;

#[derive(Debug, Clone, PartialEq)]
pub enum Utility {
    /// `start` is for START TRANSACTION, which differs in its command tag alone.
    Begin {
        modes: TransactionModes,
        start: bool,
    },
    /// `chain` is for AND CHAIN.
    Commit {
        chain: bool,
    },
    Rollback {
        chain: bool,
    },
    PrepareTransaction(String),
    /// COMMIT PREPARED, or else ROLLBACK PREPARED.
    FinishPrepared {
        name: String,
        commits: bool,
    },
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    SetTransaction(TransactionModes),
    /// SET TRANSACTION SNAPSHOT.
    SetSnapshot(String),
    /// SET SESSION CHARACTERISTICS AS TRANSACTION.
    SetTransactionDefaults(TransactionModes),
    /// `values` has the text of each item of the list, and is empty for `TO DEFAULT`.
    Set {
        name: String,
        values: Vec<String>,
        local: bool,
    },
    /// SET FROM CURRENT.
    Keep(String),
    Reset(String),
    ResetAll,
    Show(String),
    ShowAll,
    /// With the SET or RESET that it makes lasting.
    AlterSystem(Box<Utility>),
    Checkpoint,
    /// A block of PL/pgSQL.
    Do(String),
    /// Without names, all.
    SetConstraints {
        names: Vec<RelationName>,
        deferred: bool,
    },
    /// One prepared statement, or all of them.
    Deallocate(Option<String>),
    /// `text` is the statement after AS.
    Prepare {
        /// The whole query string, which [`crate::Parsed::bind`] fills in.
        declaration: String,
        name: String,
        types: Vec<Type>,
        text: String,
    },
    /// FETCH, or else MOVE.
    Fetch {
        cursor: String,
        movement: Movement,
        sends_rows: bool,
    },
    /// One cursor, or all of them.
    Close(Option<String>),
    Listen(String),
    /// One channel, or all of them.
    Unlisten(Option<String>),
    Notify {
        channel: String,
        payload: String,
    },
    DiscardAll,
    DiscardPlans,
    DiscardTemporary,
    DiscardSequences,
    /// Run by `unlatch_ddl::lock_tables`. It needs a transaction block.
    Lock(Lock),
    /// Run by `unlatch_ddl::maintain`. VACUUM must not be in a transaction block.
    Maintenance(Maintenance),
    /// Run by `unlatch_ddl::execute`. It needs a read-write transaction.
    Schema(Box<SchemaChange>),
}

/// Each is `None` where the statement does not say.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TransactionModes {
    pub isolation: Option<Isolation>,
    pub read_only: Option<bool>,
    pub deferrable: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    ReadUncommitted,
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Lock {
    pub tables: Vec<crate::TableName>,
    pub mode: LockMode,
    pub nowait: bool,
}

/// VACUUM, or else ANALYZE.
#[derive(Debug, Clone, PartialEq)]
pub struct Maintenance {
    pub vacuum: bool,
    /// Each with the columns to analyze, if any are named. Empty for all tables.
    pub tables: Vec<(RelationName, Vec<String>)>,
}

impl Utility {
    /// The tag of the CommandComplete message.
    pub fn tag(&self) -> &'static str {
        match self {
            Self::Begin { start: false, .. } => "BEGIN",
            Self::Begin { start: true, .. } => "START TRANSACTION",
            Self::Commit { .. } => "COMMIT",
            Self::Rollback { .. } | Self::RollbackTo(_) => "ROLLBACK",
            Self::PrepareTransaction(_) => "PREPARE TRANSACTION",
            Self::FinishPrepared { commits: true, .. } => "COMMIT PREPARED",
            Self::FinishPrepared { .. } => "ROLLBACK PREPARED",
            Self::Savepoint(_) => "SAVEPOINT",
            Self::Release(_) => "RELEASE",
            Self::SetTransaction(_)
            | Self::SetSnapshot(_)
            | Self::SetTransactionDefaults(_)
            | Self::Set { .. }
            | Self::Keep(_) => "SET",
            Self::Reset(_) | Self::ResetAll => "RESET",
            Self::Show(_) | Self::ShowAll => "SHOW",
            Self::SetConstraints { .. } => "SET CONSTRAINTS",
            Self::AlterSystem(_) => "ALTER SYSTEM",
            Self::Checkpoint => "CHECKPOINT",
            Self::Do(_) => "DO",
            Self::Deallocate(Some(_)) => "DEALLOCATE",
            Self::Deallocate(None) => "DEALLOCATE ALL",
            Self::Prepare { .. } => "PREPARE",
            Self::Fetch { sends_rows: true, .. } => "FETCH",
            Self::Fetch { .. } => "MOVE",
            Self::Close(Some(_)) => "CLOSE CURSOR",
            Self::Close(None) => "CLOSE CURSOR ALL",
            Self::Listen(_) => "LISTEN",
            Self::Unlisten(_) => "UNLISTEN",
            Self::Notify { .. } => "NOTIFY",
            Self::DiscardPlans => "DISCARD PLANS",
            Self::DiscardAll => "DISCARD ALL",
            Self::DiscardTemporary => "DISCARD TEMP",
            Self::DiscardSequences => "DISCARD SEQUENCES",
            Self::Lock(_) => "LOCK TABLE",
            Self::Maintenance(Maintenance { vacuum: true, .. }) => "VACUUM",
            Self::Maintenance(_) => "ANALYZE",
            Self::Schema(change) => change.tag(),
        }
    }
}
