//! Every script under `tests/slt`, each on a fresh server.
//!
//! `SLT=text` runs only those whose path contains the text.

use crate::process::Server;
use std::panic::catch_unwind;
use unlatch_harness::script;

#[test]
fn answers_are_postgresqls() {
    let filter = std::env::var("SLT").unwrap_or_default();
    let mut paths = script::all();
    paths.retain(|path| path.to_string_lossy().contains(&filter));
    assert!(!paths.is_empty(), "no script's path contains {filter:?}");

    let mut failures = Vec::new();
    for path in &paths {
        let differences = catch_unwind(|| script::check(path, Server::start(&["fsync=off"]).port));
        let differences = differences.unwrap_or_else(|_| vec![format!("{path:?} panicked")]);
        differences.iter().for_each(|difference| eprintln!("{difference}\n"));
        if !differences.is_empty() {
            failures.push((path, differences.len()));
        }
    }
    assert!(failures.is_empty(), "scripts, and how many of their answers differ: {failures:?}");
}
