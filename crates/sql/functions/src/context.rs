//! The one trait through which functions call back into their session.

use std::time::Duration;
use unlatch_types::{Datum, Environment, Oid, Result, SqlError, Timestamp, Type};

/// How far the log has come, by one of three measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogPosition {
    Inserted,
    Written,
    Flushed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Cancel,
    Terminate,
}

#[derive(Clone, Copy, Debug)]
pub struct AdvisoryLock {
    pub key: i64,
    /// Whether the key was given as two halves.
    pub is_pair: bool,
    pub is_shared: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum AdvisoryAction {
    Lock { waits: bool, for_transaction: bool },
    Unlock,
}

/// Something that takes space on the disk.
#[derive(Clone, Copy, Debug)]
pub enum Extent {
    /// Of a table or an index, without the values that are stored out of line.
    Rows(Oid),
    Table(Oid),
    Indexes(Oid),
    Database(Oid),
}

/// Statistics that can be set back to zero.
#[derive(Clone, Copy, Debug)]
pub enum Reset<'a> {
    /// The current one's, with those of its tables and indexes.
    Database,
    Relation(Oid),
    /// One part of the server's, or all.
    Shared(Option<&'a str>),
    /// Zero matches all.
    Statements {
        role: Oid,
        database: Oid,
        query_id: i64,
        only_extremes: bool,
    },
}

/// What can be printed as SQL.
#[derive(Clone, Copy, Debug)]
pub enum Definition<'a> {
    /// A value of type `pg_node_tree`.
    Expression(&'a str),
    Constraint(Oid),
    /// All of it, or its column with this number from 1.
    Index(Oid, i32),
    PartitionKey(Oid),
    /// What the rows of a partition meet.
    PartitionConstraint(Oid),
    Routine(Oid, RoutinePart),
    Rule(Oid),
    Statistics(Oid),
    StatisticsColumns(Oid),
    Trigger(Oid),
    View(Oid),
}

#[derive(Clone, Copy, Debug)]
pub enum RoutinePart {
    Whole,
    Arguments,
    /// The arguments without their defaults.
    Identity,
    Result,
    /// That of BEGIN ATOMIC or RETURN.
    Body,
    /// Of the parameter with this number from 1.
    Default(i32),
}

#[derive(Clone, Copy, Debug)]
pub struct Style {
    /// Whether parentheses are left out where it is plain that none are needed.
    pub is_pretty: bool,
    pub has_lines: bool,
    /// The length beyond which the next item of a list starts a line.
    pub width: Option<usize>,
}

impl Style {
    pub const PLAIN: Self = Self::pretty_if(false);
    pub const PRETTY: Self = Self::pretty_if(true);

    pub const fn pretty_if(is_pretty: bool) -> Self {
        Self { is_pretty, has_lines: true, width: Some(0) }
    }
}

/// What `has_table_privilege` and its kin are about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Table,
    Sequence,
    AnyColumn,
    Column,
    Database,
    Schema,
    Function,
    Type,
    Language,
    Tablespace,
    Role,
}

impl Subject {
    #[rustfmt::skip]
    pub(crate) const ALL: [Self; 11] = [
        Self::Table, Self::Sequence, Self::AnyColumn, Self::Column, Self::Database, Self::Schema,
        Self::Function, Self::Type, Self::Language, Self::Tablespace, Self::Role,
    ];
}

/// A name, or else an OID or a column's number.
#[derive(Clone, Copy, Debug)]
pub enum Named<'a> {
    Text(&'a str),
    Number(i64),
}

pub struct Question<'a> {
    pub subject: Subject,
    /// Without one, the current role.
    pub role: Option<Named<'a>>,
    pub object: Named<'a>,
    pub column: Option<Named<'a>>,
    /// Between commas. Any one will do.
    pub privileges: &'a str,
}

pub trait Context: Environment {
    fn statement_timestamp(&self) -> Timestamp;

    fn server_started(&self) -> Timestamp;

    fn routines(&mut self) -> &mut dyn crate::Routines;

    fn backend_pid(&self) -> u32;

    /// The client's end of the connection, and the server's.
    fn addresses(&self) -> Option<[std::net::SocketAddr; 2]>;

    /// The transaction's number. It has none until it writes, or is asked to `assign` one.
    fn transaction_number(&mut self, assign: bool) -> Result<Option<u64>>;

    /// Returns the name under which other transactions can take it up.
    fn export_snapshot(&mut self) -> Result<String>;

    /// The connections that one is waiting for, and whether that is for a safe snapshot rather than
    /// a lock. A prepared transaction is 0.
    fn blockers_of(&self, pid: u32) -> (Vec<i64>, bool);

    fn database_name(&self) -> &str;

    /// `current_user`.
    fn user_name(&self) -> String;

    fn session_user_name(&self) -> String;

    /// `None` if there is no such object.
    fn has_privilege(&self, question: &Question<'_>) -> Result<Option<bool>>;

    fn is_under_policies(&self, table: Oid) -> bool;

    /// The first schema of the search path that exists.
    fn current_schema(&self) -> Option<String>;

    /// What SHOW would print, or `None` if there is no such setting.
    fn setting(&self, name: &str) -> Option<String>;

    /// Fails if the current role may not see this setting.
    fn check_may_examine(&self, setting: &str) -> Result<()>;

    /// When the server last read its configuration files.
    fn settings_loaded(&self) -> Timestamp;

    /// Has it read them again. False if they were refused.
    fn reload_settings(&mut self) -> Result<bool>;

    /// Like SET or SET LOCAL; without a value, like RESET.
    fn set_setting(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<()>;

    /// Sends a notice or a warning to the client.
    fn notice(&mut self, notice: SqlError);

    /// Lets other work run if it is time, and fails on a cancel or a timeout. Long loops call it.
    fn check_interrupts(&mut self) -> Result<()>;

    /// Parks until the time is up, or fails on a cancel or a timeout. `duration` is at most a day.
    fn sleep(&mut self, duration: Duration) -> Result<()>;

    /// False if no connection has this id.
    fn signal_backend(&mut self, pid: u32, signal: Signal) -> Result<bool>;

    /// False if the lock was not free, or was not held.
    fn advisory_lock(&mut self, lock: AdvisoryLock, action: AdvisoryAction) -> Result<bool>;

    fn release_advisory_locks(&mut self);

    /// A name as SQL must spell it.
    fn quote_identifier(&self, name: &str) -> String;

    /// The `ctid` and the `tableoid` of the row of this table that a cursor is on.
    fn current_row(&mut self, cursor: &str, table: Oid) -> Result<[i64; 2]>;

    /// Fails if a value breaks a constraint of any domain within its type.
    fn check_domains(&mut self, ty: Type, value: Datum<'_>) -> Result<()>;

    fn random(&mut self) -> &mut crate::Random;

    /// Like NOTIFY.
    fn notify(&mut self, channel: &str, payload: &str) -> Result<()>;

    fn listening_channels(&self) -> Vec<String>;

    /// From 0 to 1: how near NOTIFY is to failing, on account of the slowest listener.
    fn notification_backlog(&self) -> f64;

    fn log_position(&self, which: LogPosition) -> u64;

    /// Returns the position of the message's end.
    fn log_message(
        &mut self,
        transactional: bool,
        flush: bool,
        prefix: &[u8],
        content: &[u8],
    ) -> Result<u64>;

    fn replication(&mut self) -> &mut dyn crate::Replication;

    /// The number and the size of each of the log's files.
    fn log_segments(&self) -> Result<Vec<(u64, u64)>>;

    fn switch_log(&mut self) -> Result<u64>;

    /// In bytes, after taking a reader's locks. `None` if there is no such object.
    fn size(&mut self, extent: Extent) -> Result<Option<i64>>;

    /// Returns the time.
    fn reset_statistics(&mut self, what: Reset<'_>) -> Result<Timestamp>;

    /// Some columns of a system view's rows: of all, or of those with a value in a column.
    fn view_rows(
        &mut self,
        view: &str,
        key: Option<(&str, Datum<'_>)>,
        columns: &[&str],
    ) -> Result<Vec<Vec<unlatch_types::OwnedDatum>>>;

    /// A sequence's value, and whether that has been given out. `None` if it is no sequence.
    fn sequence_position(&mut self, sequence: Oid) -> Result<Option<(i64, bool)>>;

    /// `None` if there is no such object.
    fn definition(&mut self, of: Definition<'_>, style: Style) -> Result<Option<String>>;

    /// The numbers of a relation's columns that can be assigned to, unless its rows cannot be changed.
    /// INSTEAD OF triggers count for a command, which is given as its bit in `pg_relation_is_updatable`.
    fn updatable_columns(
        &mut self,
        relation: Oid,
        command: Option<i64>,
    ) -> Result<Option<Vec<i16>>>;

    /// The qualified name of the sequence that belongs to a column.
    fn serial_sequence(&self, table: Oid, column: &str) -> Result<Option<String>>;

    /// `nextval`. The value for an identity column takes no privilege.
    fn next_value(&mut self, sequence: Oid, is_identity: bool) -> Result<i64>;

    /// `currval`, or without a sequence `lastval`.
    fn last_value(&mut self, sequence: Option<Oid>) -> Result<i64>;

    /// `setval`.
    fn set_value(&mut self, sequence: Oid, value: i64, is_called: bool) -> Result<()>;

    /// Locks a table or an index as a reader would, reads it into the cache and counts its pages.
    fn prewarm(&mut self, relation: Oid) -> Result<u64>;
}
