//! Wait events, their history, and what is logged of slow statements.

use crate::process::{Server, on_either_server};
use unlatch_harness::{Client, Message, eventually};

#[test]
fn each_wait_has_its_name() {
    on_either_server(|port| {
        let (mut watcher, mut holder) = (Client::connect(port), Client::connect(port));
        holder.run("CREATE TABLE t AS SELECT 1 AS id");
        holder.run("BEGIN; UPDATE t SET id = 2; SELECT pg_advisory_lock(1)");
        let unsynced = [Message::parse("", "TABLE t", &[]), Message::bind("", "", 0, &[])];
        let flood = "SELECT repeat('x', 100000) FROM generate_series(1, 1000)";
        let mut clients = Vec::new();
        for (messages, expected) in [
            (&[Message::query("UPDATE t SET id = 3")][..], "Lock|transactionid"),
            (&[Message::query("UPDATE t SET id = 4")], "Lock|tuple"),
            (&[Message::query("SELECT pg_advisory_lock(1)")], "Lock|advisory"),
            (&[Message::query("SELECT pg_sleep(60)")], "Timeout|PgSleep"),
            (&[Message::query("COPY t FROM STDIN")], "Client|ClientRead"),
            (&unsynced, "Client|ClientRead"),
            (&[Message::query(flood)], "Client|ClientWrite"),
            (&[Message::query("TRUNCATE t")], "Lock|relation"),
        ] {
            let mut client = Client::connect(port);
            client.send(messages);
            let shown = format!(
                "SELECT wait_event_type, wait_event FROM pg_stat_activity \
                 WHERE pid = {} AND state = 'active'",
                client.pid
            );
            eventually(expected, || watcher.run(&shown) == expected);
            clients.push(client);
        }
    });
}

#[test]
fn the_history_names_the_query_the_row_and_the_blocker() {
    let server = Server::start(&["wait_sample_interval=5ms"]);
    let (mut watcher, mut holder) = (server.connect(), server.connect());
    holder.run(
        "CREATE TABLE seats (room text, seat int, taken bool, PRIMARY KEY (room, seat));
         INSERT INTO seats VALUES ('a', 1), ('b', 2), ('c', 3);
         CREATE ROLE guest; CREATE ROLE watcher IN ROLE pg_monitor",
    );
    holder.run("BEGIN; UPDATE seats SET taken = true WHERE seat = 2");
    holder.run("SELECT FROM seats WHERE seat = 3 FOR UPDATE");
    let mut waiters = [(); 3].map(|()| server.connect());
    let cases = [
        ("DELETE FROM seats WHERE seat = 2", "transactionid|seats|(0,2)|room = b, seat = 2"),
        ("DELETE FROM seats WHERE seat = 3", "transactionid|seats|(0,3)|room = c, seat = 3"),
        ("CREATE INDEX ON seats (taken)", "relation|seats|NULL|NULL"),
    ];
    let history = |client: &Client| {
        format!(
            "SELECT DISTINCT wait_event, relname, row_ctid, row_key, blocker_pid, query \
             FROM pg_stat_recent_waits WHERE pid = {} AND blocker_pid IS NOT NULL",
            client.pid
        )
    };
    for (waiter, (sql, expected)) in waiters.iter_mut().zip(cases) {
        waiter.send(&[Message::query(sql)]);
        eventually("the wait is sampled", || !watcher.run(&history(waiter)).is_empty());
        let query = sql.replace(['2', '3'], "$1");
        assert_eq!(watcher.run(&history(waiter)), format!("{expected}|{}|{query}", holder.pid));
    }
    let blocker = format!(
        "SELECT DISTINCT b.state, b.query FROM pg_stat_wait_history w JOIN pg_stat_wait_history b \
         ON (b.sample_time, b.pid) = (w.sample_time, w.blocker_pid) WHERE w.pid = {}",
        waiters[0].pid
    );
    let idle = "idle in transaction|SELECT FROM seats WHERE seat = $1 FOR UPDATE";
    assert_eq!(watcher.run(&blocker), idle);

    watcher.run("SET ROLE guest");
    assert_eq!(watcher.run("SELECT count(*) FROM pg_stat_wait_history"), "0");
    watcher.run("SET ROLE watcher");
    assert!(watcher.run(&history(&waiters[0])).contains("|(0,2)|NULL|"), "it may not read seats");
    watcher.run("RESET ROLE");
    holder.run("COMMIT");
    waiters.iter_mut().for_each(|waiter| drop(waiter.replies_until(b'Z')));
    assert!(watcher.run(&history(&waiters[0])).contains("|(0,2)|NULL|"), "the row is gone");
}

#[test]
fn the_history_shows_each_role_its_own_text() {
    let server = Server::start(&["wait_sample_interval=5ms"]);
    let mut watcher = server.connect();
    watcher.run("CREATE USER guest PASSWORD 'x'");
    let guest = Client::login(server.port, &[("user", "guest"), ("database", "postgres")], "x");
    let mut disguised = server.connect();
    disguised.run("SET ROLE pg_monitor");
    for (mut client, sql, text) in [
        (server.connect(), "SELECT /* private */ 1", "SELECT /* private */ $1"),
        (guest.unwrap().unwrap(), "SELECT /* mine */ 2", "SELECT /* mine */ $1"),
        (disguised, "SELECT 3, 4", "SELECT $1, $2"),
    ] {
        client.run("BEGIN");
        client.run(sql);
        let pid = client.pid;
        let shown = format!("SELECT query FROM pg_stat_wait_history WHERE pid = {pid}");
        eventually(text, || watcher.run(&shown).lines().any(|line| line == text));
    }
}

#[test]
fn the_history_is_bounded() {
    let server = Server::start(&["wait_sample_interval=1ms", "wait_history_size=5"]);
    let mut client = server.connect();
    client.run("BEGIN");
    let (first, count) = ("min(sample_time)", "count(*)");
    let mut read = |figure| client.run(&format!("SELECT {figure} FROM pg_stat_wait_history"));
    eventually("it is full", || read(count) == "5");
    let oldest = read(first);
    eventually("the oldest sample goes", || read(first) != oldest);
    assert_eq!(read(count), "5");
}

#[test]
fn slow_statements_and_long_waits_are_logged() {
    let server = Server::start(&["log_lock_waits=on", "deadlock_timeout=10ms"]);
    let (mut client, mut holder) = (server.connect(), server.connect());
    client.run("SET log_min_duration_statement = '1 h'; CREATE TABLE quick (id int)");
    client.run("SET log_min_duration_statement = 0");
    client.run("CREATE ROLE logged PASSWORD 'hush'");
    let prepared = [Message::parse("", "SELECT\n7", &[]), Message::bind("", "", 0, &[])];
    client.send(&prepared);
    client.exchange(&[Message::execute("", 0), Message::sync()]);

    holder.run("BEGIN; LOCK quick");
    client.send(&[Message::query("TABLE quick")]);
    let waiting = format!(
        r#"pid={} lock=relation relation=quick blocker_pid={} dbname=postgres statement="TABLE quick""#,
        client.pid, holder.pid
    );
    eventually("the wait is logged", || server.log().contains(&waiting));
    holder.run("COMMIT");
    client.replies_until(b'Z');

    let log = server.log();
    assert_eq!(log.matches("still waiting for a lock").count(), 1);
    assert_eq!(log.matches("acquired the lock").count(), 1);
    assert!(log.contains(r#"statement="SELECT\n7""#) && log.contains("CREATE ROLE logged"));
    assert!(!log.contains("hush") && !log.contains("CREATE TABLE"));
}

#[test]
fn the_documented_queries_run() {
    let page =
        std::fs::read_to_string(unlatch_harness::repository().join("docs/monitoring.md")).unwrap();
    let (_, rest) = page.split_once("```sql").unwrap();
    Server::start(&[]).connect().run(rest.split_once("```").unwrap().0);
}

#[test]
fn a_spill_is_a_wait() {
    let server = Server::start(&["wait_sample_interval=1ms", "work_mem=64kB"]);
    let mut client = server.connect();
    eventually("a spill is sampled", || {
        client.run("SELECT repeat('x', 1000), n FROM generate_series(1, 2000) n ORDER BY 1, -n OFFSET 2000");
        client.run("SELECT count(*) FROM pg_stat_wait_history WHERE wait_event ~ '^Buffile'") != "0"
    });
}
