//! PostgreSQL's own pgbench, unmodified.

use crate::process::Server;
use unlatch_harness::{PASSWORD, postgres};

#[track_caller]
fn pgbench(server: &Server, options: &str) -> String {
    let mut command = postgres::program("pgbench");
    command.env_clear().env("PGPASSWORD", PASSWORD).args(options.split(' '));
    command.args(["-h", "127.0.0.1", "-p", &server.port.to_string(), "-U", "postgres", "postgres"]);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{options}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn run(server: &Server, options: &str, clients: u32, each: u32) {
    let report = pgbench(server, &format!("{options} -c {clients} -j 2 -t {each} --random-seed=1"));
    let total = clients * each;
    assert!(report.contains(&format!("actually processed: {total}/{total}")), "{report}");
    assert!(report.contains("failed transactions: 0 "), "{report}");
}

#[test]
fn every_script_runs_in_every_mode() {
    let server = Server::start(&[]);
    pgbench(&server, "-i -q");
    let (mut client, modes) = (server.connect(), ["simple", "extended", "prepared"]);
    let mut balances = |table: &str| {
        let sum = format!("SELECT sum({}balance) FROM pgbench_{table}", &table[..1]);
        client.run(&format!("SELECT count(*), sum(delta) = ({sum}) FROM pgbench_history"))
    };
    for mode in modes {
        run(&server, &format!("-n -M {mode} -b tpcb-like"), 64, 10);
    }
    assert_eq!(["accounts", "tellers", "branches"].map(&mut balances), ["1920|t"; 3]);
    for mode in modes {
        run(&server, &format!("-n -M {mode} -b simple-update"), 8, 50);
        run(&server, &format!("-n -M {mode} -b select-only"), 8, 200);
    }
    assert_eq!(balances("accounts"), "3120|t");
    // Without -n it first vacuums, and empties the history.
    run(&server, "--connect", 4, 5);
    assert_eq!(client.run("SELECT count(*) FROM pgbench_history"), "20");
}

#[test]
fn tables_can_be_loaded_again_and_on_the_server() {
    let server = Server::start(&[]);
    for steps in ["dtgvp", "dtGvp", "g"] {
        pgbench(&server, &format!("-i -q -I {steps}"));
        let sql = "SELECT count(*), sum(aid), (SELECT bid FROM pgbench_accounts WHERE aid = 99999) FROM pgbench_accounts";
        assert_eq!(server.connect().run(sql), "100000|5000050000|1");
    }
}
