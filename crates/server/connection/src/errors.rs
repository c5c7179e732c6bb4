//! Errors as the client and the log get them.

use std::io;
use std::net::SocketAddr;
use std::time::UNIX_EPOCH;
use unlatch_base::sync::{AtomicU64, Ordering};
use unlatch_session::redact_error;
use unlatch_types::{Encoding, Severity, SqlError, SqlState};
use unlatch_wire::reply::{self, Report};
use unlatch_wire::{self as wire};

#[cold]
pub fn from_wire(error: wire::Error) -> SqlError {
    let message = error.to_string();
    match error {
        wire::Error::Length | wire::Error::UnknownType(_) => violation(message),
        wire::Error::Version(_) => SqlError::fatal(SqlState::FEATURE_NOT_SUPPORTED, message),
        wire::Error::Encoding(_) => SqlError::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, message),
        wire::Error::UnknownFormat(_) => SqlError::invalid_parameter(message),
        _ => SqlError::new(SqlState::PROTOCOL_VIOLATION, message),
    }
}

/// A breach of the protocol after which the connection cannot go on.
pub fn violation(message: impl Into<String>) -> SqlError {
    SqlError::fatal(SqlState::PROTOCOL_VIOLATION, message)
}

#[cold]
pub fn lost(cause: io::Error) -> SqlError {
    SqlError::fatal(SqlState::CONNECTION_FAILURE, format!("connection to client lost: {cause}"))
}

pub fn slow_login() -> SqlError {
    SqlError::fatal(SqlState::QUERY_CANCELED, "canceling authentication due to timeout")
}

pub fn too_many_clients() -> SqlError {
    SqlError::fatal(SqlState::TOO_MANY_CONNECTIONS, "sorry, too many clients already")
}

/// How logs and messages name a client of the Unix socket.
pub const LOCAL: &str = "[local]";

/// A message may quote whatever the client has sent.
const MOST_LOGGED_BYTES: usize = 1024;

pub fn log_end(error: &SqlError, peer: Option<SocketAddr>, is_logging_in: bool) {
    let (error, peer) = (redact_error(error, ""), peer.map_or(LOCAL.into(), |it| it.to_string()));
    // Health checks, and clients that ask their user for a password, hang up all the time.
    if [SqlState::CONNECTION_FAILURE, SqlState::ADMIN_SHUTDOWN].contains(&error.state) {
        tracing::debug!("{peer}: {error}");
    } else if is_throttled(error.state, is_logging_in) {
        // A flood must not fill the disk with its lines.
    } else {
        // The message may quote the client, who must not be able to forge a line of the log.
        let parts = [Some(&error.message), error.context.as_ref()];
        let line = parts.into_iter().flatten().map(|it| it.replace(char::is_control, "?"));
        let line = line.collect::<Vec<_>>().join("; ");
        tracing::warn!("{peer}: {}", &line[..line.floor_char_boundary(MOST_LOGGED_BYTES)]);
    }
}

/// Whether another of its kind has been logged this second. An audit needs every failed proof.
fn is_throttled(state: SqlState, is_logging_in: bool) -> bool {
    static CROWDED: AtomicU64 = AtomicU64::new(0);
    static MALFORMED: AtomicU64 = AtomicU64::new(0);
    let malformed = [
        SqlState::PROTOCOL_VIOLATION,
        SqlState::FEATURE_NOT_SUPPORTED,
        SqlState::CHARACTER_NOT_IN_REPERTOIRE,
    ];
    let latest = match state {
        _ if state == SqlState::TOO_MANY_CONNECTIONS => &CROWDED,
        _ if is_logging_in && malformed.contains(&state) => &MALFORMED,
        _ => return false,
    };
    let second = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    latest.swap(second, Ordering::SeqCst) == second
}

/// Appends an ErrorResponse or a NoticeResponse, as the severity says.
#[cold]
pub fn report(output: &mut Vec<u8>, error: &SqlError, encoding: Encoding) {
    let kind = if error.severity < Severity::Error { Report::Notice } else { Report::Error };
    let position = error.position.map(|position| position.to_string());
    let (query, within) = error.internal.as_ref().map(|it| (&*it.0, it.1.to_string())).unzip();
    let fields = [
        (b'S', Some(error.severity.as_str())),
        (b'V', Some(error.severity.as_str())),
        (b'C', Some(error.state.as_str())),
        (b'M', Some(error.message.as_str())),
        (b'D', error.detail.as_deref()),
        (b'H', error.hint.as_deref()),
        (b'P', position.as_deref()),
        (b'p', within.as_deref()),
        (b'q', query),
        (b'W', error.context.as_deref()),
        (b's', error.schema.as_deref()),
        (b't', error.table.as_deref()),
        (b'c', error.column.as_deref()),
        (b'd', error.datatype.as_deref()),
        (b'n', error.constraint.as_deref()),
        (b'R', error.routine),
    ];
    let encode = |(code, text): (_, Option<_>)| Some((code, encoding.encode_loosely(text?)));
    reply::report(output, kind, fields.into_iter().filter_map(encode));
}
