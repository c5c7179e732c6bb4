//! Statements, transaction blocks, portals, settings and the plan cache.
//!
//! A [`Database`] is what all connections share, and a [`Session`] is one of them. Every statement
//! takes the same steps, whichever protocol brought it: find or make its plan, lock its tables,
//! check that the plan still holds, take a snapshot, run (trap 6).
//!
//! It must not know sockets or the bytes of a message: it answers through [`Client`].

mod activity;
mod admission;
mod advisory;
mod assistant;
mod backend;
mod check;
mod client;
mod constraints;
mod cursors;
mod database;
mod extended;
mod foreign_keys;
mod handles;
mod hosts;
mod identity;
mod kept_rows;
mod literals;
mod logging;
mod monitoring;
mod names;
mod notifications;
mod plan_cache;
mod prepared;
mod privileges;
mod redaction;
mod redirected;
mod replication;
mod results;
mod routines;
mod savepoints;
mod schema;
mod sequences;
mod session;
mod settings;
mod simple;
mod snapshots;
mod statistics;
mod system_views;
mod transaction;
mod two_phase;
mod utility;
mod waiting;

pub use admission::asks_for_stream;
pub use check::{Step, check};
pub use client::{Client, Deadline, Field, Fields, Format, TransactionStatus};
pub use database::Database;
pub use redaction::{holds_password, redact, redact_error};
pub use replication::Feeder;
pub use session::Session;
pub use settings::{Config, Values, replace_file};
pub use unlatch_ddl::{SALT_BYTES, SCRAM_ITERATIONS, derive_keys, verifier_for};
pub use unlatch_sysviews::{Encryption, ShownCertificate, Upstream};
