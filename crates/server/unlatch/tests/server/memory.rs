//! A query that needs too much memory fails alone.

use crate::process::Server;
use rustix::process::{Resource, Rlimit, setrlimit};
use std::os::unix::process::CommandExt;
use unlatch_harness::Client;

const MEGABYTE: u64 = 1 << 20;

const RUNAWAYS: &[&str] = &[
    "SELECT length(repeat('x', 900000000))",
    "SELECT length(lpad('x', 200000000, 'é'))",
    "SELECT cardinality(array_fill(1::int8, ARRAY[100000000]))",
    "SELECT length(string_agg(repeat('x', 1000), '')) FROM generate_series(1, 10000000)",
    "SELECT cardinality(array_agg(repeat('x', 1000) || n)) FROM generate_series(1, 10000000) n",
    "SELECT jsonb_agg(repeat('x', 10000) || n) IS NULL FROM generate_series(1, 10000000) n",
    "SELECT length(replace(repeat('x', 30000), 'x', repeat('y', 30000)))",
    "WITH RECURSIVE r(s) AS (SELECT 'x' UNION ALL SELECT s || s FROM r) SELECT count(*) FROM r",
    "DO $$ DECLARE s text = 'x'; BEGIN LOOP s = s || s; END LOOP; END $$",
    "DO $$ DECLARE a int[] = '{1}'; BEGIN LOOP a = a || a; END LOOP; END $$",
    "DO $$ DECLARE r record = ROW('\"'); BEGIN
         FOR n IN 1..40 LOOP r = ROW(r); END LOOP; PERFORM r::text; END $$",
    "DO $$ BEGIN FOR n IN 1..100000 LOOP
         PERFORM pg_notify('c', repeat('x', 7000) || n); END LOOP; END $$",
];

#[track_caller]
fn failure(client: &mut Client, sql: &str) -> String {
    let error =
        client.try_query(sql).unwrap().err().unwrap_or_else(|| panic!("{sql:.80} succeeds"));
    format!("{} {}", error.code, error.message)
}

fn used_bytes(client: &mut Client) -> u64 {
    client.run("SELECT used_bytes FROM pg_stat_memory").parse().unwrap()
}

/// Where an allocation that fails would end the process.
#[test]
#[allow(unsafe_code)]
fn runaways_fail_alone_under_a_limit_of_the_system() {
    let limit = Rlimit { current: Some(384 * MEGABYTE), maximum: Some(384 * MEGABYTE) };
    let server = Server::start_with(|command| {
        // SAFETY: the child makes one system call before it executes the program.
        unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Data, limit)?)) };
    });
    let (mut client, mut other) = (server.connect(), server.connect());
    assert_eq!(client.run("SELECT limit_bytes >> 20 FROM pg_stat_memory"), "106");
    let before = used_bytes(&mut other);
    let long_list = format!("SELECT 1 IN (0{})", ",1".repeat(1_000_000));
    for sql in RUNAWAYS.iter().copied().chain([&*long_list]) {
        assert_eq!(
            failure(&mut client, sql),
            "53200 out of memory: the query needs more than \"max_query_memory\" (53MB)",
            "{sql:.80}"
        );
        assert!(used_bytes(&mut other) < before + 8 * MEGABYTE, "{sql:.80}");
    }
    assert_eq!(client.run("SELECT length(repeat('x', 10000000))"), "10000000");
}

#[test]
fn the_large_are_refused_when_the_total_runs_out() {
    let server = Server::start(&["max_total_memory=96MB", "wal_buffers=1MB"]);
    let hold = "SELECT length(set_config('my.value', repeat('x', 6000000), false))";
    let mut holders = Vec::new();
    let error = loop {
        let mut client = server.connect();
        match client.try_query(hold).unwrap() {
            Ok(_) => holders.push(client),
            Err(error) => break error,
        }
        assert!(holders.len() < 16);
    };
    assert_eq!(
        (&*error.code, &*error.message),
        (
            "53200",
            "out of memory: this connection's share of \"max_total_memory\" is used up (96MB)"
        )
    );
    assert!(holders.len() > 8);
    let mut small = server.connect();
    assert_eq!(small.run("SELECT sum(n) FROM generate_series(1, 1000) n"), "500500");
    assert!(used_bytes(&mut small) < 96 * MEGABYTE);
    holders.iter_mut().for_each(|holder| _ = holder.run("DISCARD ALL"));
    assert_eq!(small.run(hold), "6000000");
}

#[test]
fn what_a_connection_keeps_is_limited_too() {
    let server = Server::start(&["max_total_memory=16MB", "wal_buffers=1MB"]);
    let mut client = server.connect();
    let prepare = |n| format!("PREPARE p{n} AS SELECT '{}'", "x".repeat(10_000));
    let error = (0..2000).find_map(|n| client.try_query(&prepare(n)).unwrap().err());
    assert_eq!(error.unwrap().code, "53200");
    assert_eq!(server.connect().run("SELECT 1"), "1");
    client.run("DEALLOCATE ALL");
    client.run(&prepare(0));
}

#[test]
fn a_message_that_does_not_fit_ends_its_connection_with_the_reason() {
    let server = Server::start(&["max_query_memory=4MB"]);
    let mut client = server.connect();
    client.send(&[unlatch_harness::Message::query(" ".repeat(20 << 20))]);
    assert_eq!(client.receive().field(b'C').as_deref(), Some("53200"));
    assert_eq!(server.connect().run("SELECT 1"), "1");
}

#[test]
fn a_refusal_is_never_taken_for_an_answer() {
    let server = Server::start(&[]);
    let mut client = server.connect();
    client.run("CREATE TABLE t AS SELECT '{1' || repeat(',1', 1000000) || '}' AS list");
    client.run("SET max_query_memory = '8MB'");
    let error = failure(&mut client, "SELECT pg_input_is_valid(list, 'int8[]') FROM t");
    assert!(error.starts_with("53200"), "{error}");
}

#[test]
fn a_row_whose_text_does_not_fit_is_taken_back_whole() {
    let server = Server::start(&["max_query_memory=4MB"]);
    let mut client = server.connect();
    // Each level doubles the quotes.
    let nested = format!("{}'a b'{}", "ROW(".repeat(28), ")".repeat(28));
    for sql in [format!("SELECT 1, {nested}"), format!("COPY (SELECT 1, {nested}) TO STDOUT")] {
        let error = failure(&mut client, &sql);
        assert!(error.starts_with("53200"), "{error}");
        assert_eq!(client.run("SELECT 1"), "1");
    }
}

#[test]
fn temporary_files_keep_to_their_limit() {
    let server = Server::start(&[]);
    let mut client = server.connect();
    client.run("SET work_mem = '64kB'; SET temp_file_limit = '1MB'");
    let sort = |rows| {
        format!(
            "SELECT n FROM generate_series(1, {rows}) n ORDER BY -n, repeat('x', 99) || n OFFSET {rows} - 1"
        )
    };
    assert_eq!(
        failure(&mut client, &sort(100_000)),
        "53400 temporary file size exceeds \"temp_file_limit\" (1024kB)"
    );
    assert_eq!(client.run(&sort(2000)), "1");
    assert_eq!(client.run("SELECT temp_file_bytes FROM pg_stat_memory"), "0");
}

#[test]
fn shared_tables_give_their_memory_back() {
    let server = Server::start(&["max_query_memory=16MB"]);
    let mut client = server.connect();
    let before = used_bytes(&mut client);
    let error = failure(
        &mut client,
        "SELECT count(pg_advisory_lock(n)) FROM generate_series(1, 9000000) n",
    );
    assert!(error.starts_with("53200"), "{error}");
    client.run("SELECT pg_advisory_unlock_all()");
    assert!(used_bytes(&mut client) < before + 4 * MEGABYTE);
    for n in 0..100 {
        client.run(&format!("SELECT repeat(chr(120), 1 << 20) = version() AS c{n}"));
    }
    assert!(used_bytes(&mut client) < before + 40 * MEGABYTE);
}
