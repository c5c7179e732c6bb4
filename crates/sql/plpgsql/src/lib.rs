//! The bodies of routines: PL/pgSQL, and functions in SQL.
//!
//! A connection compiles a body once for each list of argument types (`compile`), into a tree whose
//! leaves are SQL as text. Each of those is prepared when it is first reached, through the plan
//! cache, with the variables that it uses as its parameters. One that only computes a value is then
//! evaluated in place (`run`).
//!
//! It must not know SQL's own grammar, the protocol or how a transaction ends: see [`Host`].

mod compile;
mod conditions;
mod host;
mod lexer;
mod run;
mod runtime;
mod tree;

pub use host::{Effect, Host, Statement};
pub use runtime::{Runtime, TriggerCall, call, check, fire, rows, run_block};
