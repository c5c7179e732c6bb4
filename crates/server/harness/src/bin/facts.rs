//! Rewrites the tables of facts behind `pg_catalog`, from a throw-away PostgreSQL 18.

use unlatch_harness::postgres::{Postgres, client};

fn main() {
    let postgres = Postgres::start();
    let directory = unlatch_harness::repository().join("crates/sql/sysviews/facts");
    let mut command = client("psql", postgres.port);
    command.current_dir(directory).args(["-X", "-v", "ON_ERROR_STOP=1", "-f", "export.sql"]);
    assert!(command.status().unwrap().success());
}
