use super::assert_admits;
use crate::process::Server;
use rustix::process::Signal;
use std::io::Write;
use unlatch_harness::{Client, Message, PASSWORD, eventually};

fn login(server: &Server, user: &str) -> Result<Client, String> {
    let login = Client::login(server.port, &[("user", user), ("database", "postgres")], PASSWORD);
    login.unwrap().map_err(|error| format!("{} {}", error.code, error.message))
}

/// Connections that start to log in, and never finish.
fn loiterers(server: &Server, count: usize) -> Vec<Client> {
    let open = |_| {
        let client = Client::open(server.port).unwrap();
        client.socket().write_all(&[0]).unwrap();
        client
    };
    (0..count).map(open).collect()
}

#[test]
fn the_last_places_are_reserved() {
    let server = Server::start(&["max_connections=6", "reserved_connections=1"]);
    let mut clients = vec![server.connect()];
    clients[0].run(&format!(
        "CREATE USER ada PASSWORD '{PASSWORD}';
        CREATE USER bob PASSWORD '{PASSWORD}' IN ROLE pg_use_reserved_connections"
    ));
    for (user, places, reason) in [
        ("ada", 1, "pg_use_reserved_connections"),
        ("bob", 1, "SUPERUSER"),
        ("postgres", 3, "too many clients"),
    ] {
        clients.extend((0..places).map(|_| login(&server, user).unwrap()));
        let refusal = login(&server, user).err().unwrap();
        assert!(refusal.starts_with("53300") && refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn loiterers_make_way_for_a_real_client() {
    let server = Server::start(&["max_connections=4", "ssl=on"]);
    let mut crowd = loiterers(&server, 400);
    assert_admits(&server, "sslmode=require");
    assert_eq!(crowd[0].replies_until(b'Z'), "E(53300) EOF");
}

#[test]
fn running_out_of_descriptors_harms_nobody_else() {
    let mut server = Server::start(&["max_wal_size=2MB"]);
    let mut writer = server.connect();
    server.limit_open_files(64);
    let _crowd = loiterers(&server, 200);
    assert_admits(&server, "");
    let mut sessions = Vec::new();
    let refusal = loop {
        match login(&server, "postgres") {
            Ok(session) => sessions.push(session),
            Err(refusal) => break refusal,
        }
    };
    assert!(refusal.starts_with("53300") && sessions.len() > 10, "{refusal}");

    let _crowd = loiterers(&server, 200);
    writer.run("SET work_mem = '64kB'; CREATE TABLE t AS SELECT g, md5(g::text) FROM generate_series(1, 20000) g");
    assert_eq!(writer.run("SELECT count(*) FROM (SELECT * FROM t ORDER BY 2 OFFSET 0) s"), "20000");
    // Each cursor keeps a file of its own, until there is none to be had.
    let hoarder = &mut sessions[0];
    hoarder.run("SET work_mem = '64kB'; BEGIN");
    let hoard = |number| {
        hoarder.run("SAVEPOINT s");
        let sql =
            format!("DECLARE c{number} CURSOR FOR SELECT * FROM t ORDER BY 2; FETCH c{number}");
        hoarder.try_query(&sql).unwrap().err()
    };
    assert_eq!((0..64).find_map(hoard).unwrap().code, "53000");
    let _crowd = loiterers(&server, 50);
    writer.run("CREATE TABLE u (v text)");
    for _ in 0..3 {
        writer.run("INSERT INTO u SELECT repeat('x', 1000) FROM generate_series(1, 7000)");
        writer.run("CHECKPOINT");
    }
    server.restart(Signal::KILL);
    assert_eq!(server.connect().run("SELECT count(*) FROM u"), "21000");
}

#[test]
fn a_statement_ends_when_its_client_has_gone() {
    let server = Server::start(&["client_connection_check_interval=20ms"]);
    let mut observer = server.connect();
    observer.run("SELECT pg_advisory_lock(1)");
    for statement in
        ["SELECT pg_sleep(1000)", "SELECT pg_advisory_lock(1)", "DO 'BEGIN LOOP END LOOP; END'"]
    {
        let mut client = server.connect();
        client.run("SELECT pg_advisory_lock(2)");
        client.send(&[Message::query(statement)]);
        drop(client);
        let is_free = "SELECT pg_try_advisory_xact_lock(2)";
        eventually("its locks are free", || observer.run(is_free) == "t");
    }

    let mut client = server.connect();
    client.run("SET client_connection_check_interval = 0");
    client.send(&[Message::query("SELECT pg_sleep(0.1); CREATE TABLE finished ()")]);
    drop(client);
    eventually("it has finished", || observer.run("SELECT to_regclass('finished')") == "finished");
}

#[test]
fn timeouts_end_the_wait_for_a_slow_client() {
    let server = Server::start(&[]);
    let mut observer = server.connect();
    observer.run("CREATE TABLE t AS SELECT 1 AS a");
    let endless = "SELECT repeat('x', 100000), generate_series(1, 1000000) FROM t";
    for (setting, statement, end) in [
        ("statement_timeout", endless, "E(57014) Z"),
        ("statement_timeout", "COPY t FROM STDIN", "E(57014) Z"),
        ("transaction_timeout", "COPY t FROM STDIN", "E(25P04) EOF"),
    ] {
        let mut client = server.connect();
        client.run(&format!("SET {setting} = 400"));
        client.send(&[Message::query(statement)]);
        eventually("it has started", || client.has_reply());
        observer.run("BEGIN; LOCK t; COMMIT");
        assert!(client.replies_until(b'Z').contains(end));
    }
}

#[test]
fn a_silent_client_is_probed() {
    let server = Server::start(&[]);
    let mut client = server.connect();
    let ends = format!(
        ":{:04X} 0100007F:{:04X}",
        server.port,
        client.socket().local_addr().unwrap().port()
    );
    // The kernel shows the kind of a socket's timer, and what is left of it in hundredths of a second.
    let is_due_within = |seconds: std::ops::Range<u64>| {
        let sockets = std::fs::read_to_string("/proc/net/tcp").unwrap();
        let timer = sockets.split_once(&ends).and_then(|(_, rest)| rest.split_whitespace().nth(2));
        let left = timer.and_then(|it| u64::from_str_radix(it.strip_prefix("02:")?, 16).ok());
        left.is_some_and(|left| seconds.contains(&(left / 100)))
    };
    eventually("the default holds", || is_due_within(0..61));
    client.run("SET tcp_keepalives_idle = '10min'");
    eventually("the setting holds", || is_due_within(300..601));
}
