//! Helpers and spilling change no answer.

use crate::process::Server;
use unlatch_harness::{Client, eventually};

const SERIAL: &str = "SET max_parallel_workers_per_gather = 0; RESET work_mem";
const SHARED: &str = "RESET max_parallel_workers_per_gather; RESET work_mem";
const SERIAL_SPILLING: &str = "SET max_parallel_workers_per_gather = 0; SET work_mem = '64kB'";
const SHARED_SPILLING: &str = "RESET max_parallel_workers_per_gather; SET work_mem = '64kB'";

/// Even the order of their rows is the same with helpers.
const QUERIES: &[&str] = &[
    "SELECT id, note FROM sale WHERE note LIKE '%7%'",
    "SELECT id, shop * 2 FROM sale WHERE id BETWEEN 100 AND 5000 AND amount > 3",
    "SELECT count(*), count(shop), sum(amount), avg(id), min(note), max(at) FROM sale",
    "SELECT sum(amount::float8 / 3), string_agg(note, '') FROM sale WHERE id % 3 = 0",
    "SELECT shop, count(*) FILTER (WHERE amount > 50), sum(amount) FROM sale GROUP BY 1",
    "SELECT note, amount, count(*), max(id) FROM sale GROUP BY 1, 2",
    "SELECT id / 2, array_agg(note) FROM sale GROUP BY 1",
    "SELECT date_trunc('day', at)::text, count(DISTINCT shop) FROM sale GROUP BY 1",
    "SELECT id, note FROM sale ORDER BY shop DESC",
    "SELECT id FROM sale ORDER BY shop, amount DESC LIMIT 40 OFFSET 300",
    "SELECT s.id, h.name FROM sale s LEFT JOIN shop h ON h.id = s.shop AND h.id < s.amount",
    "SELECT s.id, h.id FROM sale s FULL JOIN shop h ON h.id = s.shop",
    "SELECT id FROM shop h WHERE EXISTS (SELECT FROM sale WHERE shop = h.id AND amount > 98)",
    "SELECT id FROM shop h WHERE NOT EXISTS (SELECT FROM sale WHERE shop = h.id)",
    "SELECT a.id, b.id FROM sale a FULL JOIN sale b ON a.amount = b.amount AND a.shop = b.shop",
    "SELECT count(*), sum(a.id - b.id) FROM sale a JOIN sale b ON a.id / 5990 = b.id / 11 * 2 + 1",
    "SELECT count(*), min(b.note) FROM sale a JOIN sale b ON a.id / 2 = b.id / 5000",
    "SELECT id, (SELECT name FROM shop WHERE shop.id = sale.shop) FROM sale",
    "SELECT count(*) FROM sale WHERE amount > (SELECT avg(amount) FROM sale)",
    "SELECT id, tableoid::regclass FROM spread WHERE amount < 9",
    "SELECT shop, sum(amount) FROM spread GROUP BY 1",
];

fn start() -> (Server, Client) {
    let server = Server::start(&["worker_threads=3", "debug_parallel_query=on"]);
    let mut client = server.connect();
    client.run(
        "SET TimeZone = 'Asia/Kathmandu';
         CREATE TABLE shop (id int PRIMARY KEY, name text);
         INSERT INTO shop SELECT n, 'shop ' || n FROM generate_series(10, 120) n;
         CREATE TABLE sale (id int PRIMARY KEY, shop int, amount numeric(9, 2), note text, at timestamptz);
         INSERT INTO sale SELECT n, nullif(n * 31 % 97, 5), n * 7919 % 3001 / 30.0, md5((n % 2500)::text),
             timestamptz '2024-01-01' + n * interval '7 minutes' FROM generate_series(1, 6000) n;
         CREATE TABLE spread (LIKE sale) PARTITION BY HASH (id);
         CREATE TABLE spread_0 PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 0);
         CREATE TABLE spread_1 PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 1);
         INSERT INTO spread TABLE sale",
    );
    (server, client)
}

fn has_helpers(client: &mut Client, query: &str) -> bool {
    client.run(&format!("EXPLAIN ANALYZE {query}")).contains("Workers Launched")
}

fn sorted(rows: &str) -> Vec<&str> {
    let mut rows: Vec<_> = rows.lines().collect();
    rows.sort_unstable();
    rows
}

#[test]
fn answers_are_those_of_one_worker_with_room() {
    let (_server, mut client) = start();
    for query in QUERIES {
        let [expected, shared, spilled, both] = [SERIAL, SHARED, SERIAL_SPILLING, SHARED_SPILLING]
            .map(|settings| client.run(&format!("{settings}; {query}")));
        assert!(!expected.is_empty() && shared == expected, "{query}");
        assert!(sorted(&spilled) == sorted(&expected), "spilled: {query}");
        assert!(sorted(&both) == sorted(&expected), "shared and spilled: {query}");
        assert!(!query.contains("ORDER BY") || spilled == expected && both == expected, "{query}");
        client.run(SHARED);
        eventually(query, || has_helpers(&mut client, query));
    }
}

#[test]
fn helpers_see_what_the_statement_sees() {
    const TOTALS: &str = "SELECT count(*), sum(shop) FROM sale WHERE id > 0 OR shop > 0";
    let (server, mut client) = start();
    client.run("UPDATE sale SET shop = 1");
    client.run(
        "BEGIN ISOLATION LEVEL REPEATABLE READ;
         UPDATE sale SET shop = 2 WHERE id % 3 = 0; DELETE FROM sale WHERE id % 6 = 0",
    );
    server.connect().run("DELETE FROM sale WHERE id % 3 = 1");
    assert_eq!(client.run(TOTALS), "5000|6000");
    client.run("INSERT INTO sale SELECT -id, shop FROM sale WHERE shop > 0");
    assert_eq!(client.run(TOTALS), "10000|12000");
    eventually("helpers in a transaction that has written", || has_helpers(&mut client, TOTALS));
}

#[test]
fn what_needs_the_session_stays_with_it() {
    let (_server, mut client) = start();
    client.run("CREATE FUNCTION twice(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 2 * n; END'");
    for value in ["random()", "twice(id)", "length(current_setting('TimeZone' || left(note, 0)))"] {
        assert!(!has_helpers(&mut client, &format!("SELECT max({value}) FROM sale")), "{value}");
    }
    for setting in ["transaction_isolation = serializable", "max_parallel_workers_per_gather = 0"] {
        client.run(&format!("BEGIN; SET LOCAL {setting}"));
        assert!(!has_helpers(&mut client, "SELECT count(*) FROM sale"), "{setting}");
        client.run("COMMIT");
    }
}

#[test]
fn errors_and_timeouts_end_the_statement() {
    let (_server, mut client) = start();
    let mut code_of = |sql: &str| client.try_query(sql).unwrap().unwrap_err().code;
    for id in (500..6000).step_by(900) {
        assert_eq!(code_of(&format!("SELECT sum(1 / (id - {id})) FROM sale")), "22012");
        assert_eq!(code_of(&format!("CREATE INDEX ON sale ((1 / (id - {id})))")), "22012");
        // The first row to fail is the one that is reported.
        let query = format!("SELECT 1 / (id - {id}), (id / ({id} + 200) * 99999)::int2 FROM sale");
        assert_eq!(code_of(&query), "22012");
    }
    let endless = "SELECT max(length(md5(repeat(note, id / 300 * 9999)))) FROM sale";
    assert_eq!(code_of(&format!("SET statement_timeout = 100; {endless}")), "57014");
    assert_eq!(client.run("SELECT count(*) FROM sale"), "6000");
}

#[test]
fn indexes_that_helpers_sorted_are_whole() {
    let (mut server, mut client) = start();
    client.run(
        "CREATE INDEX ON sale (note, amount DESC); SET maintenance_work_mem = '64kB';
         CREATE UNIQUE INDEX ON sale (at); CREATE INDEX ON sale (repeat(note, 9)) WHERE shop > 9;
         CREATE INDEX ON sale USING gin (to_tsvector('simple', note || ' ' || shop::text))",
    );
    let duplicate = client.try_query("CREATE UNIQUE INDEX ON sale ((id % 5999))").unwrap();
    assert_eq!(duplicate.unwrap_err().code, "23505");
    server.restart(rustix::process::Signal::KILL);
    assert_eq!(server.connect().run("SELECT count(*) FROM sale WHERE note = md5('7')"), "3");
    server.stop(rustix::process::Signal::TERM);
    assert_eq!(server.check(), Ok(()));
}
