//! What end-to-end tests need of a client: raw messages, queries and recorded scripts.
//!
//! It must not depend on the server's crates. It shares no bug with them that way, and can record
//! expected output from PostgreSQL while the server does not compile.

mod client;
pub mod differential;
pub mod history;
mod message;
pub mod postgres;
pub mod script;

pub use client::{Client, Outcome, PASSWORD, ServerError};
pub use message::Message;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long anything may take before a test counts as hung.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn repository() -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(3);
    root.expect("crates lie three levels deep").to_owned()
}

/// Polls until `is_done`, and panics if that never happens.
#[track_caller]
pub fn eventually(what: &str, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}
