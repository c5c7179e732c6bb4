//! Errors that say what the server said, where the driver's own say "db error".

use postgres::error::{DbError, SqlState};
use std::error::Error;
use std::fmt;

/// A refusal by the server, which prints as its message, detail and hint.
#[derive(Debug)]
pub struct ServerError(pub DbError);

impl fmt::Display for ServerError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let lines = [Some(self.0.message()), self.0.detail(), self.0.hint()];
        out.write_str(&lines.into_iter().flatten().collect::<Vec<_>>().join("\n"))
    }
}

impl Error for ServerError {}

/// Rewords an error of the driver, or the `io::Error` that COPY wraps one in.
pub fn explain(error: impl Into<anyhow::Error>) -> anyhow::Error {
    let error = error.into();
    let refusal = error.chain().find_map(|cause| cause.downcast_ref::<DbError>()).cloned();
    refusal.map_or(error, |refusal| ServerError(refusal).into())
}

/// The code of the server's refusal, if that is what caused the error.
pub fn sqlstate(error: &anyhow::Error) -> Option<&SqlState> {
    error.chain().find_map(|cause| {
        let explained = || cause.downcast_ref::<ServerError>().map(|it| &it.0);
        cause.downcast_ref::<DbError>().or_else(explained).map(DbError::code)
    })
}

/// `client.query(..).explained()?`
pub trait Explain<T> {
    fn explained(self) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> Explain<T> for Result<T, E> {
    fn explained(self) -> anyhow::Result<T> {
        self.map_err(explain)
    }
}
