//! Records PostgreSQL 18's answers into the scripts named, or into all of them.

use std::path::PathBuf;
use unlatch_harness::{postgres::Postgres, script};

fn main() {
    let named: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let postgres = Postgres::start();
    for path in if named.is_empty() { script::all() } else { named } {
        postgres.reset();
        script::record(&path, postgres.port);
        println!("recorded {}", path.display());
    }
}
