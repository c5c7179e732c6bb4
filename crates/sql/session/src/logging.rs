//! What a connection writes to the server's log: its start and end, its statements and its errors.

use crate::backend::Core;
use crate::prepared::{Command, Prepared};
use crate::settings::{LOG_LEVELS, Values};
use crate::{Session, redact, redact_error};
use unlatch_binder::{Destination, SchemaChange, Utility};
use unlatch_planner::Body;
use unlatch_types::{Severity, SqlError, Timestamp};

/// What a message of the client's is about.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Text(&'a str),
    Statement(&'a str),
    Portal(&'a str),
    Nothing,
}

/// The values of `log_statement`. Each takes in those before it.
enum Class {
    None,
    Ddl,
    Mod,
    All,
}

fn reaches(severity: Severity, threshold: u8) -> bool {
    let word = if severity == Severity::Debug { "debug1" } else { severity.as_str() };
    LOG_LEVELS.0[usize::from(threshold)..].iter().any(|it| it.eq_ignore_ascii_case(word))
}

impl Values {
    /// Whether messages of this severity go to the log.
    pub fn logs(&self, severity: Severity) -> bool {
        reaches(severity, self.log_min_messages)
    }
}

/// An event that says whose it is. A connection has its own threshold, so the level is always one.
macro_rules! log {
    ($core:expr, $($rest:tt)*) => {
        tracing::info!(
            pid = $core.process_id,
            user = $core.catalog.role_name($core.settings.roles.login).to_string(),
            dbname = $core.catalog.database($core.catalog.database_oid()).map(|it| it.name.as_str()),
            $($rest)*
        )
    };
}
pub(crate) use log;

impl Core {
    pub fn log_connection(&self) {
        if self.settings.log_connections.iter().any(|&it| it != "off") {
            let client = self.board.read().login.client;
            log!(
                self,
                remote_host = client.map(|it| it.ip().to_string()),
                remote_port = client.map(|it| it.port()),
                application_name = &*self.settings.application_name,
                "connection authorized"
            );
        }
    }

    pub fn log_disconnection(&self) {
        if self.settings.log_disconnections {
            let millis = (Timestamp::now().0 - self.board.read().login.time.0).max(0) / 1000;
            let (hours, minutes, seconds) =
                (millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60);
            let millis = millis % 1000;
            log!(
                self,
                "disconnection: session time: {hours}:{minutes:02}:{seconds:02}.{millis:03}"
            );
        }
    }

    /// An error or a notice, with the text of the statement if that is known.
    #[cold]
    pub fn log_report(&self, report: &SqlError, statement: Option<&str>) {
        if !self.settings.logs(report.severity) {
            return;
        }
        let report = redact_error(report, statement.unwrap_or_default());
        let is_shown = reaches(report.severity, self.settings.log_min_error_statement);
        let statement = statement.filter(|_| is_shown).map(redact);
        log!(
            self,
            error_severity = report.severity.as_str(),
            state_code = report.state.as_str(),
            detail = report.detail.as_deref(),
            hint = report.hint.as_deref(),
            context = report.context.as_deref(),
            statement = statement.as_deref(),
            "{}",
            report.message
        );
    }
}

impl Session {
    #[inline(always)]
    pub(crate) fn logs_statements(&self) -> bool {
        self.core.settings.log_statement != Class::None as u8
    }

    /// Logs the whole text if `log_statement` covers this statement of it, and says whether it did.
    #[cold]
    pub(crate) fn log_statement(&self, label: &str, text: &str, prepared: &Prepared) -> bool {
        let is_covered = self.class_of(prepared) as u8 <= self.core.settings.log_statement;
        if is_covered {
            log!(self.core, "{label}: {}", redact(text));
        }
        is_covered
    }

    #[cold]
    pub(crate) fn log_execution(&self, portal: &str) {
        if let Some(prepared) = self.statement_named(Subject::Portal(portal)) {
            self.log_statement("execute", &prepared.text, prepared);
        }
    }

    /// One that ends the connection is logged by whoever ends it.
    #[cold]
    pub(crate) fn log_failure(&self, error: &SqlError, subject: Subject<'_>) {
        let text = match subject {
            Subject::Text(text) => Some(text),
            _ => self.statement_named(subject).map(|it| &*it.text),
        };
        if error.severity != Severity::Fatal {
            self.core.log_report(error, text);
        }
    }

    fn statement_named(&self, subject: Subject<'_>) -> Option<&Prepared> {
        let handles = &self.handles;
        match subject {
            Subject::Statement(name) => Some(handles.statement(handles.slot(name).ok()?)),
            Subject::Portal(name) => {
                Some(handles.statement_of(&handles[handles.find_portal(name).ok()?].source))
            }
            Subject::Text(_) | Subject::Nothing => None,
        }
    }

    fn class_of(&self, prepared: &Prepared) -> Class {
        let executed = match &prepared.command {
            Command::Redirected(it) if let Destination::Execute(name) = &it.destination => {
                self.statement_named(Subject::Statement(name))
            }
            _ => None,
        };
        match &executed.unwrap_or(prepared).command {
            Command::Utility(Utility::Schema(change)) => match **change {
                SchemaChange::Truncate { .. } => Class::Mod,
                _ => Class::Ddl,
            },
            Command::Utility(Utility::AlterSystem(_)) => Class::Ddl,
            command => match command.plan().filter(|it| it.explain.is_none_or(|it| it.analyze)) {
                Some(plan) if !matches!(plan.body, Body::Query(_)) => Class::Mod,
                _ => Class::All,
            },
        }
    }
}
