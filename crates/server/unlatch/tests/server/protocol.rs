//! The protocol after login, message by message. Replies are written as `Message::summary` does.

use crate::process::{Server, on_either_server};
use std::io::Write;
use unlatch_harness::{Client, Message, PASSWORD, eventually};

fn with_client(test: impl FnOnce(&mut Client)) {
    on_either_server(|port| {
        let mut client = Client::connect(port);
        client.run("CREATE TABLE t (id int PRIMARY KEY, name text)");
        test(&mut client);
    });
}

/// Parse, Bind and Execute, through the unnamed statement and portal.
pub fn extended(sql: &str) -> Vec<Message> {
    vec![Message::parse("", sql, &[]), Message::bind("", "", 0, &[]), Message::execute("", 0)]
}

/// The statements, then one Sync.
pub fn batch(statements: &[&str]) -> Vec<Message> {
    statements.iter().flat_map(|sql| extended(sql)).chain([Message::sync()]).collect()
}

fn simple(client: &mut Client, sql: impl AsRef<[u8]>) -> String {
    client.exchange(&[Message::query(sql)])
}

fn cancel(client: &Client, secret: &[u8]) {
    let mut canceller = Client::open(client.socket().peer_addr().unwrap().port()).unwrap();
    let request = Message::new(0).int16(1234).int16(5678).int32(client.pid).bytes(secret);
    assert_eq!(canceller.exchange(&[request]), "EOF");
}

#[test]
fn a_simple_query_is_one_transaction() {
    with_client(|client| {
        let replies = simple(client, "INSERT INTO t VALUES (1); SELECT * FROM t");
        assert_eq!(replies, "C(INSERT 0 1) T(id:23,name:25) D(1,NULL) C(SELECT 1) Z(I)");
        let replies = simple(client, "DELETE FROM t; INSERT INTO t VALUES (NULL); SELECT 1");
        assert_eq!(replies, "C(DELETE 1) E(23502) Z(I)");
        assert_eq!(client.run("SELECT id FROM t"), "1");
        assert_eq!(simple(client, " ; -- nothing"), "I Z(I)");
    });
}

#[test]
fn ready_for_query_tells_the_transactions_state() {
    with_client(|client| {
        assert_eq!(simple(client, "BEGIN"), "C(BEGIN) Z(T)");
        assert_eq!(simple(client, "SET application_name = a"), "C(SET) S(application_name=a) Z(T)");
        assert_eq!(simple(client, "SELEC"), "E(42601) S(application_name=) Z(E)");
        assert_eq!(simple(client, "SELECT 1"), "E(25P02) Z(E)");
        assert_eq!(simple(client, "COMMIT"), "C(ROLLBACK) Z(I)");
        assert_eq!(simple(client, "COMMIT"), "N(25P01) C(COMMIT) Z(I)");
    });
}

#[test]
fn an_error_carries_its_fields() {
    with_client(|client| {
        let mut fields = |sql, codes: &str| {
            client.send(&[Message::query(sql)]);
            let error = client.receive();
            client.replies_until(b'Z');
            codes.bytes().map(|code| error.field(code).unwrap_or_default()).collect::<Vec<_>>()
        };
        assert_eq!(fields("SELECT 'é', absent FROM t", "SCP"), ["ERROR", "42703", "13"]);
        assert_eq!(
            fields("INSERT INTO t VALUES (1), (1)", "CDstn"),
            ["23505", "Key (id)=(1) already exists.", "public", "t", "t_pkey"]
        );
    });
}

#[test]
fn named_statements_take_text_and_binary() {
    with_client(|client| {
        let replies = client.exchange(&[
            Message::parse(
                "add",
                "INSERT INTO t VALUES ($1, $2) RETURNING id + 1 AS next, name",
                &[],
            ),
            Message::describe(b'S', "add"),
            Message::bind("", "add", 0, &[Some(b"1"), None]),
            Message::execute("", 0),
            Message::bind("", "add", 1, &[Some(&2i32.to_be_bytes()), Some(b"two")]),
            Message::execute("", 0),
            Message::sync(),
        ]);
        let expected = "1 t(23,25) T(next:23,name:25) 2 D(2,NULL) C(INSERT 0 1) \
            2 D(\\x00\\x00\\x00\\x03,two) C(INSERT 0 1) Z(I)";
        assert_eq!(replies, expected);

        for (message, code) in [
            (Message::parse("add", "SELECT 1", &[]), "42P05"),
            (Message::parse("", "SELECT 1; SELECT 2", &[]), "42601"),
            (Message::bind("", "absent", 0, &[]), "26000"),
            (Message::bind("", "add", 0, &[None]), "08P01"),
            (Message::bind("", "add", 0, &[Some(b"x"), None]), "22P02"),
            (Message::bind("", "add", 1, &[Some(b"12345"), None]), "22P03"),
            (Message::bind("", "add", 0, &[Some(b"3"), Some(b"\xff")]), "22021"),
            (Message::bind("", "add", 1, &[Some(b"1234"), Some(b"a\0b")]), "22021"),
            (Message::execute("absent", 0), "34000"),
        ] {
            assert_eq!(client.exchange(&[message, Message::sync()]), format!("E({code}) Z(I)"));
        }
        let replies = client.exchange(&[
            Message::close(b'S', "add"),
            Message::close(b'P', "absent"),
            Message::describe(b'S', "add"),
            Message::sync(),
        ]);
        assert_eq!(replies, "3 3 E(26000) Z(I)");
        assert_eq!(client.exchange(&batch(&[""])), "1 2 I Z(I)");
    });
}

#[test]
fn several_portals_can_be_suspended() {
    with_client(|client| {
        client.run("INSERT INTO t SELECT generate_series(1, 3); BEGIN");
        let replies = client.exchange(&[
            Message::parse("from", "SELECT id FROM t WHERE id >= $1 ORDER BY id", &[23]),
            Message::bind("a", "from", 0, &[Some(b"1")]),
            Message::bind("b", "from", 0, &[Some(b"2")]),
            Message::describe(b'P', "a"),
            Message::execute("a", 2),
            Message::execute("b", 1),
            Message::sync(),
        ]);
        assert_eq!(replies, "1 2 2 T(id:23) D(1) D(2) s D(2) s Z(T)");
        client.run("DELETE FROM t");
        let replies =
            client.exchange(&[Message::execute("b", 0), Message::execute("a", 2), Message::sync()]);
        assert_eq!(replies, "D(3) C(SELECT 1) D(3) C(SELECT 1) Z(T)");
        client.run("COMMIT");
        assert_eq!(client.exchange(&[Message::execute("a", 0), Message::sync()]), "E(34000) Z(I)");
    });
}

#[test]
fn portals_and_cursors_stand_in_for_each_other() {
    with_client(|client| {
        client.run("BEGIN; DECLARE c CURSOR FOR VALUES (7), (8)");
        let execute = |name, rows| [Message::execute(name, rows), Message::sync()];
        assert_eq!(client.exchange(&execute("c", 1)), "D(7) s Z(T)");
        assert_eq!(client.exchange(&execute("c", 0)), "D(8) C(SELECT 1) Z(T)");
        let numbers = Message::parse("", "SELECT generate_series(1, 9)", &[]);
        client.send(&[numbers, Message::bind("p", "", 0, &[])]);
        assert_eq!(client.exchange(&execute("p", 2)), "1 2 D(1) D(2) s Z(T)");
        assert_eq!(client.run("FETCH ABSOLUTE 4 FROM p"), "4");
        client.run("MOVE 2 p");
        assert_eq!(client.exchange(&execute("p", 1)), "D(7) s Z(T)");
        client.run("CLOSE p");
        assert_eq!(client.exchange(&execute("p", 1)), "E(34000) Z(E)");
    });
}

#[test]
fn a_suspended_change_is_made_in_full_and_outlives_its_statement() {
    with_client(|client| {
        client.run("BEGIN");
        let replies = client.exchange(&[
            Message::parse("", "INSERT INTO t VALUES (1), (2), (3) RETURNING id", &[]),
            Message::bind("a", "", 0, &[]),
            Message::execute("a", 1),
            Message::sync(),
        ]);
        assert_eq!(replies, "1 2 D(1) s Z(T)");
        assert_eq!(client.run("SELECT count(*) FROM t"), "3");
        let replies = client.exchange(&[Message::execute("a", 0), Message::sync()]);
        assert_eq!(replies, "D(2) D(3) C(INSERT 0 2) Z(T)");
    });
}

#[test]
fn a_prepared_statement_follows_the_schema() {
    with_client(|client| {
        client.exchange(&[Message::parse("all", "SELECT * FROM t", &[]), Message::sync()]);
        let run = [Message::bind("", "all", 0, &[]), Message::execute("", 0), Message::sync()];
        client.run("DROP TABLE t; CREATE TABLE t (id int, name text); INSERT INTO t VALUES (7)");
        assert_eq!(client.exchange(&run), "2 D(7,NULL) C(SELECT 1) Z(I)");

        client.run("BEGIN");
        client.exchange(&[Message::bind("open", "all", 0, &[]), Message::sync()]);
        assert_eq!(simple(client, "TRUNCATE t"), "E(55006) Z(E)");
        client.run("ROLLBACK; DROP TABLE t");
        assert_eq!(client.exchange(&run), "E(42P01) Z(I)");
        client.run("CREATE TABLE t (id bigint, name text)");
        assert_eq!(client.exchange(&run), "E(0A000) Z(I)");
    });
}

#[test]
fn an_error_in_a_pipeline_skips_to_the_next_sync() {
    with_client(|client| {
        let failing = batch(&["INSERT INTO t VALUES (1)", "SELEC", "INSERT INTO t VALUES (2)"]);
        client.send(&[failing, batch(&["INSERT INTO t VALUES (3)"])].concat());
        assert_eq!(client.replies_until(b'Z'), "1 2 C(INSERT 0 1) E(42601) Z(I)");
        assert_eq!(client.replies_until(b'Z'), "1 2 C(INSERT 0 1) Z(I)");

        let skipped_query =
            [Message::parse("", "SELEC", &[]), Message::query("DELETE FROM t"), Message::sync()];
        assert_eq!(client.exchange(&skipped_query), "E(42601) Z(I)");
        assert_eq!(client.run("SELECT id FROM t"), "3");
    });
}

#[test]
fn flush_gets_replies_without_ending_the_transaction() {
    with_client(|client| {
        client.send(&[extended("INSERT INTO t VALUES (1)"), vec![Message::flush()]].concat());
        assert_eq!(client.replies_until(b'C'), "1 2 C(INSERT 0 1)");
        assert_eq!(client.exchange(&batch(&["SELEC"])), "E(42601) Z(I)");
        assert_eq!(client.run("SELECT count(*) FROM t"), "0");
    });
}

#[test]
fn messages_may_be_cut_anywhere_and_be_large() {
    with_client(|client| {
        for byte in batch(&["SELECT 7"]).iter().flat_map(Message::encode) {
            client.socket().write_all(&[byte]).unwrap();
            std::thread::yield_now();
        }
        assert_eq!(client.replies_until(b'Z'), "1 2 D(7) C(SELECT 1) Z(I)");
        let long = "x".repeat(3 << 20);
        assert!(client.run(&format!("SELECT '{long}'")) == long);

        let (mut socket, count) = (client.socket().try_clone().unwrap(), 5000);
        let pipeline = (0..count).flat_map(|n| batch(&[&format!("SELECT {n}")]));
        let bytes: Vec<_> = pipeline.flat_map(|message| message.encode()).collect();
        let writer = std::thread::spawn(move || socket.write_all(&bytes).unwrap());
        for n in 0..count {
            assert_eq!(client.replies_until(b'Z'), format!("1 2 D({n}) C(SELECT 1) Z(I)"));
        }
        writer.join().unwrap();
    });
}

#[test]
fn a_malformed_body_fails_one_statement() {
    with_client(|client| {
        assert_eq!(simple(client, b"SELECT '\xc3\x28'"), "E(22021) Z(I)");
        assert_eq!(client.exchange(&[Message::new(b'Q').bytes("SELECT 1")]), "E(08P01) Z(I)");
        for message in [
            Message::new(b'P').text("").text("SELECT 1").int16(3),
            Message::describe(b'X', ""),
            Message::execute("", 0).bytes("more"),
            Message::new(b'E'),
        ] {
            client.run("BEGIN");
            assert_eq!(client.exchange(&[message, Message::sync()]), "E(08P01) Z(E)");
            client.run("ROLLBACK");
        }
    });
}

#[test]
fn a_malformed_header_ends_only_its_connection() {
    on_either_server(|port| {
        let mut bystander = Client::connect(port);
        bystander.run("CREATE TABLE t (id int PRIMARY KEY)");
        for bytes in [b"?\0\0\0\x04", b"Q\0\0\0\x03", b"Q\x7f\xff\xff\xff", b"S\0\x10\0\0"] {
            let mut client = Client::connect(port);
            client.run("BEGIN; INSERT INTO t VALUES (1)");
            client.socket().write_all(bytes).unwrap();
            assert_eq!(client.replies_until(b'Z').trim_start_matches("E(08P01) "), "EOF");
        }
        assert_eq!(bystander.run("INSERT INTO t VALUES (1) RETURNING id"), "1");
    });
}

#[test]
fn damaged_messages_never_harm_the_server() {
    let mut random = fastrand::Rng::with_seed(18);
    with_client(|client| {
        for _ in 0..3000 {
            let mut messages = [
                Message::parse("", "SELECT $1 + id, $2 FROM t", &[23, 25]),
                Message::describe(b'S', ""),
                Message::bind("", "", random.i16(0..2), &[Some(b"1234"), None]),
                Message::describe(b'P', ""),
                Message::execute("", 1),
                Message::sync(),
            ];
            let body = &mut messages[random.usize(..5)].body;
            let at = random.usize(..body.len());
            match random.u8(..3) {
                0 => body.truncate(at),
                1 => body.insert(at, random.u8(..)),
                _ => body[at] = random.u8(..),
            }
            let replies = client.exchange(&messages);
            assert!(replies.ends_with("Z(I)"), "{messages:?}: {replies}");
        }
    });
}

#[test]
fn a_function_call_is_refused_like_a_statement() {
    let server = Server::start(&[]);
    let mut client = server.connect();
    client.run("BEGIN");
    let backend_pid = Message::new(b'F').int32(2026).int16(0).int16(0).int16(0);
    assert_eq!(client.exchange(&[backend_pid]), "E(0A000) Z(E)");
    assert_eq!(simple(&mut client, "ROLLBACK"), "C(ROLLBACK) Z(I)");
}

#[test]
fn version_3_2_cancels_only_with_its_whole_key() {
    on_either_server(|port| {
        let (mut client, mut holder) = (Client::open(port).unwrap(), Client::connect(port));
        client.send(&[Message::startup(3 << 16 | 2, &[("user", "postgres")])]);
        client.authenticate(PASSWORD).unwrap().unwrap();
        holder.run("CREATE TABLE t (n int)");
        holder.run("BEGIN; LOCK t");
        client.send(&[Message::query("DELETE FROM t")]);
        assert!(client.waits(&mut holder));
        cancel(&client, &client.secret[..4]);
        assert!(client.waits(&mut holder));
        cancel(&client, &client.secret);
        assert!(client.replies_until(b'Z').ends_with("E(57014) Z(I)"));
    });
}

#[test]
fn copy_takes_data_in_any_pieces() {
    with_client(|client| {
        let copy = "COPY t FROM STDIN";
        let data = ["1\to", "ne\n2", "", "\t\\N\n"].map(Message::copy_data);
        let messages = [
            &[Message::query(copy)][..],
            &data,
            &[Message::copy_done(), Message::query("TABLE t")],
        ];
        assert_eq!(client.exchange(&messages.concat()), "G C(COPY 2) Z(I)");
        assert_eq!(
            client.replies_until(b'Z'),
            "T(id:23,name:25) D(1,one) D(2,NULL) C(SELECT 2) Z(I)"
        );

        client.send(&batch(&[copy]));
        assert_eq!(client.replies_until(b'G'), "1 2 G");
        let rest = [Message::copy_data("3\tthree\n"), Message::copy_done(), Message::sync()];
        assert_eq!(client.exchange(&rest), "C(COPY 1) Z(I)");
    });
}

#[test]
fn a_copy_that_fails_loads_nothing() {
    with_client(|client| {
        let start = [Message::query("COPY t FROM STDIN"), Message::copy_data("1\tone\n")];
        for (rest, code) in [
            (vec![Message::new(b'f').text("changed my mind")], "57014"),
            (
                vec![
                    Message::copy_data("x\ty\n"),
                    Message::copy_data("2\tz\n"),
                    Message::copy_done(),
                ],
                "22P02",
            ),
            (vec![Message::copy_data(b"2\t\xff\n"), Message::copy_done()], "22021"),
        ] {
            assert_eq!(client.exchange(&[&start[..], &rest].concat()), format!("G E({code}) Z(I)"));
            assert_eq!(client.run("SELECT count(*) FROM t"), "0");
        }
    });
}

#[test]
fn cancel_ends_waits_and_work() {
    on_either_server(|port| {
        let [mut client, mut holder] = [port; 2].map(Client::connect);
        holder.run("CREATE TABLE t (n int)");
        holder.run("BEGIN; LOCK t");
        client.send(&[Message::query("DELETE FROM t")]);
        assert!(client.waits(&mut holder));
        cancel(&client, &client.secret.iter().map(|byte| !byte).collect::<Vec<_>>());
        assert!(client.waits(&mut holder));
        cancel(&client, &client.secret);
        assert_eq!(client.replies_until(b'Z'), "E(57014) Z(I)");

        for sql in [
            "SELECT pg_sleep(1000)",
            "SELECT count(*) FROM (SELECT generate_series(1, 1000000000000)) AS s",
        ] {
            client.send(&[Message::query(sql)]);
            // A request that comes before the statement has started finds nothing to cancel.
            eventually("the statement is cancelled", || {
                cancel(&client, &client.secret);
                client.has_reply()
            });
            assert!(client.replies_until(b'Z').ends_with("E(57014) Z(I)"));
        }
    });
}
