//! Indexes and constraints under writers that never pause.

use crate::process::Server;
use fastrand::Rng;
use rustix::process::Signal;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use unlatch_harness::Client;

const WRITERS: u64 = 4;

/// Runs `work` while each writer repeats what `statement` gives it, which may fail with `excused`.
fn under_writers(
    server: &Server,
    excused: &[&str],
    statement: fn(&mut Rng) -> String,
    work: impl FnOnce(&mut Client),
) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _stop = Stop(&is_done);
        for seed in 0..WRITERS {
            let (mut client, mut random, is_done) =
                (server.connect(), Rng::with_seed(seed), &is_done);
            scope.spawn(move || {
                client.run("SET deadlock_timeout = '5ms'");
                while !is_done.load(Relaxed) {
                    let sql = statement(&mut random);
                    client.run("BEGIN");
                    if let Err(error) = client.try_query(&sql).unwrap() {
                        assert!(excused.contains(&error.code.as_str()), "{sql}: {error:?}");
                    }
                    client.run(if random.u8(..5) == 0 { "ROLLBACK" } else { "COMMIT" });
                }
            });
        }
        work(&mut server.connect());
    });
}

fn change_a_row(random: &mut Rng) -> String {
    let (id, value) = (random.u32(..300), random.u32(..1000));
    match random.u8(..3) {
        0 => format!("INSERT INTO t VALUES ({id}, {value}) ON CONFLICT (id) DO NOTHING"),
        1 => format!("UPDATE t SET v = {value} WHERE id = {id}"),
        _ => format!("DELETE FROM t WHERE id = {id}"),
    }
}

#[test]
fn an_index_built_concurrently_misses_no_change() {
    let mut server = Server::start(&[]);
    server.connect().run(
        "CREATE TABLE t (id int PRIMARY KEY, v int);
         INSERT INTO t SELECT id, id % 1000 FROM generate_series(1, 3000) AS id",
    );
    under_writers(&server, &[], change_a_row, |client| {
        client.run("SET enable_seqscan = off");
        let totals = "SELECT (count(*), sum(id), sum(v)) FROM t WHERE";
        let agree = format!("SELECT ({totals} v >= 500) = ({totals} v + 0 >= 500)");
        for round in 0..9 {
            client.run("DROP INDEX CONCURRENTLY IF EXISTS i");
            let definition = ["(v)", "(v DESC, id)", "(v) WHERE v >= 500"][round % 3];
            client.run(&format!("CREATE INDEX CONCURRENTLY i ON t {definition}"));
            assert_eq!(client.run(&agree), "t", "{definition}");
            client.run("REINDEX TABLE CONCURRENTLY t");
            assert_eq!(client.run(&agree), "t", "{definition}, rebuilt");
        }
    });
    server.stop(Signal::KILL);
    assert_eq!(server.check(), Ok(()));
}

#[test]
fn a_unique_index_built_concurrently_is_valid_only_without_duplicates() {
    let server = Server::start(&[]);
    server.connect().run("CREATE TABLE t (id int PRIMARY KEY, v int)");
    under_writers(&server, &["23505", "40P01"], change_a_row, |client| {
        let duplicates = "SELECT count(v) - count(DISTINCT v) FROM t";
        for _ in 0..30 {
            client.run("DROP INDEX CONCURRENTLY IF EXISTS i");
            client.run("TRUNCATE t");
            let outcome = client.try_query("CREATE UNIQUE INDEX CONCURRENTLY i ON t (v)").unwrap();
            let is_valid = "SELECT indisvalid FROM pg_index WHERE indexrelid = 'i'::regclass";
            assert_eq!(client.run(is_valid) == "t", outcome.is_ok());
            match outcome {
                Ok(_) => assert_eq!(client.run(duplicates), "0"),
                Err(error) => assert_eq!(error.code, "23505"),
            }
        }
    });
}

#[test]
fn no_two_bookings_ever_overlap() {
    let server = Server::start(&[]);
    server.connect().run("CREATE TABLE b (during int4range, EXCLUDE USING gist (during WITH &&))");
    let book = |random: &mut Rng| {
        let (start, other) = (random.u32(..20), random.u32(..20));
        let during = format!("int4range({start}, {start} + 4)");
        match random.u8(..3) {
            0 => format!("INSERT INTO b VALUES ({during})"),
            1 => format!("UPDATE b SET during = {during} WHERE during @> {other}"),
            _ => format!("DELETE FROM b WHERE during @> {other}"),
        }
    };
    under_writers(&server, &["23P01", "40P01"], book, |client| {
        let overlaps =
            "SELECT count(*) FROM b x, b y WHERE x.ctid <> y.ctid AND x.during && y.during";
        (0..1000).for_each(|_| assert_eq!(client.run(overlaps), "0"));
    });
}
