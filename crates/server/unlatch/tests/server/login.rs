//! From the first packet to the first ReadyForQuery.

use crate::process::{Server, on_either_server};
use rustix::process::Signal;
use std::io::{Read, Write};
use unlatch_harness::{Client, Message, PASSWORD, ServerError, eventually};

const USER: (&str, &str) = ("user", "postgres");

fn refusal(port: u16, parameters: &[(&str, &str)], password: &str) -> Option<ServerError> {
    Client::login(port, parameters, password).unwrap().err()
}

#[test]
fn an_unknown_role_looks_like_a_wrong_password() {
    on_either_server(|port| {
        for (user, password) in [("postgres", "wrong"), ("postgres", ""), ("nobody", PASSWORD)] {
            let message = format!("password authentication failed for user \"{user}\"");
            let expected = ServerError { code: "28P01".to_owned(), message };
            assert_eq!(refusal(port, &[("user", user)], password), Some(expected));
        }
    });
}

#[test]
fn an_unknown_roles_salt_depends_on_the_cluster_alone() {
    let salt = |server: &Server| {
        let (mut client, first) = (Client::open(server.port).unwrap(), "n,,n=,r=nonce");
        let sasl = Message::new(b'p').text("SCRAM-SHA-256").int32(first.len() as i32).bytes(first);
        client.send(&[Message::startup(3 << 16, &[("user", "nobody")]), sasl]);
        client.receive();
        let challenge = client.receive().encode();
        String::from_utf8_lossy(&challenge).split_once(",s=").unwrap().1.to_owned()
    };
    let mut server = Server::start(&[]);
    let before = salt(&server);
    server.connect().run(&format!("ALTER ROLE postgres PASSWORD '{PASSWORD}'"));
    server.restart(Signal::KILL);
    assert_eq!(salt(&server), before);
    assert_ne!(salt(&Server::start(&[])), before);
}

#[test]
fn long_names_are_cut() {
    on_either_server(|port| {
        let name = "n".repeat(70);
        Client::connect(port).run(&format!("CREATE USER {name} PASSWORD '{PASSWORD}'"));
        Client::connect(port).run(&format!("CREATE DATABASE {name}"));
        let mut client = Client::login(port, &[("user", &name)], PASSWORD).unwrap().unwrap();
        assert_eq!(client.run("SELECT length(user), length(current_database())"), "63|63");
    });
}

#[test]
fn refusals_take_little_of_the_log() {
    let server = Server::start(&[]);
    let (before, long) = (server.log().len(), "x".repeat(4000));
    refusal(server.port, &[("user", &long)], "wrong").unwrap();
    refusal(server.port, &[USER, (&long, "1")], PASSWORD).unwrap();
    assert!(server.log().len() < before + 1600, "{}", server.log());

    let (before, start) = (server.log().lines().count(), std::time::Instant::now());
    for _ in 0..20 {
        let mut client = Client::open(server.port).unwrap();
        client.socket().write_all(b"\0\0\0\x04").unwrap();
        assert_eq!(client.replies_until(b'Z'), "E(08P01) EOF");
    }
    let lines = (server.log().lines().count() - before) as u64;
    assert!((1..=start.elapsed().as_secs() + 2).contains(&lines), "{}", server.log());
}

#[test]
fn a_password_is_normalized_as_libpq_does_it() {
    on_either_server(|port| {
        for password in ["A\u{30a}\u{a0}", "\u{ad}", "pass\u{2c7c}", &"long".repeat(20)] {
            let sql = format!("DROP USER IF EXISTS ada; CREATE USER ada PASSWORD '{password}'");
            Client::connect(port).run(&sql);
            let mut psql = unlatch_harness::postgres::client("psql", port);
            psql.env("PGPASSWORD", password).args(["-Xw", "-c", "", "postgres", "ada"]);
            assert!(psql.status().unwrap().success(), "{password:?}");
        }
    });
}

#[test]
fn start_up_parameters_are_checked() {
    on_either_server(|port| {
        for (parameters, code) in [
            (&[USER, ("database", "absent")][..], "3D000"),
            (&[USER, ("no_such_setting", "1")], "42704"),
            (&[("database", "postgres")], "28000"),
        ] {
            assert_eq!(refusal(port, parameters, PASSWORD).unwrap().code, code);
        }
        let parameters = [USER, ("application_name", "probe"), ("options", "-c lock_timeout=3s")];
        let mut client = Client::login(port, &parameters, PASSWORD).unwrap().unwrap();
        assert_eq!(client.run("SHOW application_name"), "probe");
        assert_eq!(client.run("SHOW lock_timeout"), "3s");
        assert_eq!(client.run("SELECT pg_backend_pid()"), client.pid.to_string());
    });
}

#[test]
fn encryption_is_declined() {
    on_either_server(|port| {
        let mut client = Client::open(port).unwrap();
        client.send(&[Message::new(0).int16(1234).int16(5679)]);
        let mut answer = [0];
        client.socket().read_exact(&mut answer).unwrap();
        assert_eq!(&answer, b"N");
        client.send(&[Message::startup(3 << 16, &[USER])]);
        assert_eq!(client.authenticate(PASSWORD).unwrap(), Ok(()));
        assert_eq!(client.secret.len(), 4);
    });
}

#[test]
fn the_version_is_negotiated() {
    on_either_server(|port| {
        let mut client = Client::open(port).unwrap();
        client.send(&[Message::startup(3 << 16 | 99, &[USER, ("_pq_.magic", "on")])]);
        let expected = Message::new(b'v').int32(3 << 16 | 2).int32(1).text("_pq_.magic");
        assert_eq!(client.receive(), expected);
        assert_eq!(client.authenticate(PASSWORD).unwrap(), Ok(()));
        assert_eq!(client.secret.len(), 32);

        let mut client = Client::open(port).unwrap();
        assert_eq!(client.exchange(&[Message::startup(4 << 16, &[USER])]), "E(0A000) EOF");
    });
}

#[test]
fn nothing_runs_before_login() {
    let server = Server::start(&[]);
    let startup = Message::startup(3 << 16, &[USER]).encode();
    let after_startup = |bytes: &[u8]| [&startup, bytes].concat();
    let sasl = |mechanism, data: &str| {
        after_startup(
            &Message::new(b'p').text(mechanism).int32(data.len() as i32).bytes(data).encode(),
        )
    };
    for bytes in [
        b"GET / HTTP/1.1\r\n\r\n".to_vec(),
        b"\0\0\0\x04".to_vec(),
        Message::new(0).int32(3 << 16).bytes("user").encode(),
        after_startup(&Message::query("CREATE TABLE t ()").encode()),
        after_startup(b"p\x10\0\0\0"),
        sasl("PLAIN", "n,,n=,r=nonce"),
        sasl("SCRAM-SHA-256", "n,,nonsense"),
    ] {
        let mut client = Client::open(server.port).unwrap();
        client.socket().write_all(&bytes).unwrap();
        assert_eq!(
            client.replies_until(b'Z').trim_start_matches("R "),
            "E(08P01) EOF",
            "{bytes:?}"
        );
    }
    server.connect().run("CREATE TABLE t ()");
}

#[test]
fn a_login_that_stalls_is_ended() {
    let server = Server::start(&["authentication_timeout=1s"]);
    let mut client = Client::open(server.port).unwrap();
    assert_eq!(client.exchange(&[Message::startup(3 << 16, &[USER])]), "R E(57014) EOF");
}

#[test]
fn connections_are_limited() {
    let server = Server::start(&["max_connections=3"]);
    let mut clients: Vec<_> = (0..3).map(|_| server.connect()).collect();
    assert_eq!(refusal(server.port, &[USER], PASSWORD).unwrap().code, "53300");
    clients.pop();
    eventually("the place is free again", || refusal(server.port, &[USER], PASSWORD).is_none());
    assert_eq!(Server::start(&[]).connect().run("SHOW max_connections"), "1000");
}
