//! The one way that Unlatch's tools reach a server, be it Unlatch or PostgreSQL.
//!
//! An [`Endpoint`] is what libpq calls a connection string, and means the same. It must not know
//! what a tool does with the connection.

mod arguments;
mod connect;
mod endpoint;
mod errors;
pub mod interrupt;
mod local;
mod passfile;
mod progress;
mod syntax;
#[cfg(test)]
mod tests;
mod tls;

pub use arguments::{ServerArguments, private_arguments};
pub use endpoint::Endpoint;
pub use errors::{Explain, ServerError, explain, sqlstate};
pub use local::Advertisement;
pub use postgres;
pub use progress::{Progress, Unit};
pub use tls::crypto_provider;
