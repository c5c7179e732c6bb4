//! The SQL layer's one error type, which also carries notices.

use crate::SqlState;
use std::fmt;
use std::ops::{Deref, DerefMut};
use unlatch_base::{Cycle, Error, Reason};

pub type Result<T, E = SqlError> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Debug,
    Log,
    Info,
    Notice,
    Warning,
    Error,
    /// Ends the connection.
    Fatal,
}

impl Severity {
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Debug => "DEBUG",
            Self::Log => "LOG",
            Self::Info => "INFO",
            Self::Notice => "NOTICE",
            Self::Warning => "WARNING",
            Self::Error => "ERROR",
            Self::Fatal => "FATAL",
        }
    }
}

/// Boxed, so that a `Result` stays small. It dereferences to its [`ErrorFields`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SqlError(Box<ErrorFields>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ErrorFields {
    pub severity: Severity,
    pub state: SqlState,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    /// As the client gets it: in characters of the query's text, counted from 1.
    pub position: Option<u32>,
    /// What was going on, innermost first, one line each.
    pub context: Option<String>,
    pub schema: Option<String>,
    pub table: Option<String>,
    pub column: Option<String>,
    pub constraint: Option<String>,
    pub datatype: Option<String>,
    /// A statement of a routine's, and the position within it.
    pub internal: Option<(String, u32)>,
    /// PostgreSQL's name for the reporting routine, where drivers act on it.
    pub routine: Option<&'static str>,
}

impl SqlError {
    #[cold]
    pub fn new(state: SqlState, message: impl Into<String>) -> Self {
        Self(Box::new(ErrorFields {
            severity: Severity::Error,
            state,
            message: message.into(),
            detail: None,
            hint: None,
            position: None,
            context: None,
            schema: None,
            table: None,
            column: None,
            constraint: None,
            datatype: None,
            internal: None,
            routine: None,
        }))
    }

    pub fn notice(state: SqlState, message: impl Into<String>) -> Self {
        Self::new(state, message).with_severity(Severity::Notice)
    }

    pub fn warning(state: SqlState, message: impl Into<String>) -> Self {
        Self::new(state, message).with_severity(Severity::Warning)
    }

    pub fn fatal(state: SqlState, message: impl Into<String>) -> Self {
        Self::new(state, message).with_severity(Severity::Fatal)
    }

    /// 0A000: "`feature` is not supported yet" (R10).
    pub fn unsupported(feature: impl fmt::Display) -> Self {
        Self::new(SqlState::FEATURE_NOT_SUPPORTED, format!("{feature} is not supported yet"))
    }

    pub fn denied(message: impl Into<String>) -> Self {
        Self::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(SqlState::INTERNAL_ERROR, message)
    }

    pub fn corrupted(message: impl Into<String>) -> Self {
        Self::new(SqlState::DATA_CORRUPTED, message)
    }

    pub fn invalid_parameter(message: impl Into<String>) -> Self {
        Self::new(SqlState::INVALID_PARAMETER_VALUE, message)
    }

    /// 22003: "`what` out of range".
    #[cold]
    pub fn out_of_range(what: impl fmt::Display) -> Self {
        Self::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, format!("{what} out of range"))
    }

    #[cold]
    pub fn division_by_zero() -> Self {
        Self::new(SqlState::DIVISION_BY_ZERO, "division by zero")
    }

    pub fn with_severity(mut self, severity: Severity) -> Self {
        self.severity = severity;
        self
    }

    pub fn with_detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = Some(detail.into());
        self
    }

    pub fn with_any_detail(self, detail: Option<String>) -> Self {
        detail.into_iter().fold(self, Self::with_detail)
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Keeps a position that is already there: the innermost is the most exact.
    pub fn with_position(mut self, position: u32) -> Self {
        self.position.get_or_insert(position);
        self
    }

    /// Makes its position one in this text, which the client did not send.
    pub fn within(mut self, text: &str) -> Self {
        if let Some(position) = self.position.take() {
            self.internal = Some((text.to_owned(), position));
        }
        self
    }

    /// Adds an outer line of context.
    pub fn with_context(mut self, line: impl fmt::Display) -> Self {
        self.context = Some(match self.context.take() {
            Some(inner) => format!("{inner}\n{line}"),
            None => line.to_string(),
        });
        self
    }

    pub fn with_table(mut self, schema: impl Into<String>, table: impl Into<String>) -> Self {
        self.schema = Some(schema.into());
        self.table = Some(table.into());
        self
    }

    pub fn with_column(mut self, column: impl Into<String>) -> Self {
        self.column = Some(column.into());
        self
    }

    pub fn with_constraint(mut self, constraint: impl Into<String>) -> Self {
        self.constraint = Some(constraint.into());
        self
    }

    pub fn with_routine(mut self, routine: &'static str) -> Self {
        self.routine = Some(routine);
        self
    }
}

impl Deref for SqlError {
    type Target = ErrorFields;

    fn deref(&self) -> &ErrorFields {
        &self.0
    }
}

impl DerefMut for SqlError {
    fn deref_mut(&mut self) -> &mut ErrorFields {
        &mut self.0
    }
}

impl fmt::Display for SqlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for SqlError {}

impl From<Error> for SqlError {
    #[cold]
    fn from(error: Error) -> Self {
        let plain = |state| Self::new(state, error.to_string());
        match &error {
            Error::Damaged(_) | Error::UnknownFormat { .. } => plain(SqlState::DATA_CORRUPTED),
            Error::Io(it) if unlatch_base::descriptors::are_exhausted(&it.source) => {
                plain(SqlState::INSUFFICIENT_RESOURCES)
            }
            Error::Io(_) => plain(SqlState::IO_ERROR),
            Error::DiskFull => plain(SqlState::DISK_FULL),
            Error::TemporaryFileLimit { .. } => plain(SqlState::CONFIGURATION_LIMIT_EXCEEDED),
            Error::TooLarge { .. } => plain(SqlState::PROGRAM_LIMIT_EXCEEDED),
            Error::ReadOnly => plain(SqlState::READ_ONLY_SQL_TRANSACTION),
            Error::Refused(_) => plain(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE),
            Error::NoSuchTree => plain(SqlState::INTERNAL_ERROR),
            Error::Deadlock(cycle) => {
                plain(SqlState::DEADLOCK_DETECTED).with_detail(describe_cycle(cycle))
            }
            Error::NotSerializable => plain(SqlState::SERIALIZATION_FAILURE)
                .with_hint("The transaction might succeed if retried."),
            Error::LockTimeout => {
                Self::new(SqlState::LOCK_NOT_AVAILABLE, "canceling statement due to lock timeout")
            }
            Error::Interrupted(Reason::Cancel) => {
                Self::new(SqlState::QUERY_CANCELED, "canceling statement due to user request")
            }
            Error::Interrupted(Reason::Terminate) => Self::fatal(
                SqlState::ADMIN_SHUTDOWN,
                "terminating connection due to administrator command",
            ),
        }
    }
}

fn describe_cycle(Cycle(ids): &Cycle) -> String {
    let waits = ids.iter().zip(ids.iter().cycle().skip(1));
    let lines =
        waits.map(|(waiter, holder)| format!("Process {waiter} waits for process {holder}."));
    lines.collect::<Vec<_>>().join("\n")
}
