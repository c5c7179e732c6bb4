//! What end-to-end tests need of a client: raw messages, queries and recorded scripts.
//!
//! It must not depend on the server's crates. It shares no bug with them that way, and can record
//! expected output from PostgreSQL while the server does not compile.

mod client;
pub mod differential;
pub mod etcd;
pub mod history;
mod message;
pub mod postgres;
pub mod relay;
pub mod script;

pub use client::{Client, Outcome, PASSWORD, ServerError};
pub use message::Message;

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// How long anything may take before a test counts as hung.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn repository() -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(3);
    root.expect("crates lie three levels deep").to_owned()
}

/// A free port on loopback, for a server that must come back on the same one. It is below those
/// that the kernel hands out, so nothing else takes it meanwhile.
pub fn lasting_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next = || 10_000 + (std::process::id() * 100 + TRIED.fetch_add(1, SeqCst)) % 20_000;
    let is_free = |&port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
    std::iter::repeat_with(|| next() as u16).take(20_000).find(is_free).expect("a port is free")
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
