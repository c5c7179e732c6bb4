//! What scripts cannot show: the data of COPY TO, notifications and idle timeouts.

use crate::process::on_either_server;
use unlatch_harness::{Client, Message};

/// The bodies of the replies with this tag, up to the next ReadyForQuery.
fn bodies(client: &mut Client, sql: &str, tag: u8) -> Vec<u8> {
    client.send(&[Message::query(sql)]);
    let replies = std::iter::from_fn(|| Some(client.receive()).filter(|reply| reply.tag != b'Z'));
    replies.filter(|reply| reply.tag == tag).flat_map(|reply| reply.body).collect()
}

#[test]
fn copy_reads_what_it_wrote_however_it_is_cut() {
    on_either_server(|port| {
        let mut client = Client::connect(port);
        client.run(
            r#"CREATE TABLE t (id int, name text); CREATE TABLE u (id int, name text);
            INSERT INTO t VALUES (1, E'a\t"b",\n\\'), (2, ''), (3, NULL)"#,
        );
        let text = b"1\ta\\t\"b\",\\n\\\\\n2\t\n3\t\\N\n";
        assert_eq!(bodies(&mut client, "COPY t TO STDOUT", b'd'), text);
        let csv = b"id,name\n1,\"a\t\"\"b\"\",\n\\\"\n2,\"\"\n3,\n";
        assert_eq!(bodies(&mut client, "COPY (TABLE t) TO STDOUT CSV HEADER", b'd'), csv);
        for format in ["text", "csv", "binary"] {
            let data = bodies(&mut client, &format!("COPY t TO STDOUT (FORMAT {format})"), b'd');
            client.send(&[Message::query(format!(
                "TRUNCATE u; COPY u FROM STDIN (FORMAT {format})"
            ))]);
            data.chunks(3).for_each(|piece| client.send(&[Message::copy_data(piece)]));
            client.exchange(&[Message::copy_done()]);
            assert_eq!(client.run("TABLE u"), client.run("TABLE t"), "{format}");
        }
    });
}

#[test]
fn an_idle_listener_hears_what_was_committed_once() {
    on_either_server(|port| {
        let (mut listener, mut sender) = (Client::connect(port), Client::connect(port));
        listener.run("LISTEN news");
        sender.run("BEGIN; NOTIFY news, 'undone'; ROLLBACK");
        sender.run(
            "BEGIN; NOTIFY news, 'a'; NOTIFY other; NOTIFY news, 'a'; SAVEPOINT s;
            NOTIFY news, 'undone'; ROLLBACK TO s; SELECT pg_notify('news', 'b'); COMMIT",
        );
        assert_eq!(listener.receive().body[4..], *b"news\0a\0");
        assert_eq!(listener.receive().body[4..], *b"news\0b\0");
        assert_eq!(bodies(&mut listener, "NOTIFY news", b'A')[4..], *b"news\0\0");
        assert_eq!(bodies(&mut listener, "UNLISTEN *; NOTIFY news", b'A'), b"");
    });
}

#[test]
fn an_idle_transaction_is_ended() {
    on_either_server(|port| {
        let mut client = Client::connect(port);
        client
            .run("SET idle_in_transaction_session_timeout = 10; BEGIN; SELECT pg_advisory_lock(1)");
        assert_eq!(client.replies_until(b'Z'), "E(25P03) EOF");
        Client::connect(port).run("SELECT pg_advisory_lock(1)");
    });
}

#[test]
fn a_transaction_that_lasts_too_long_is_ended() {
    on_either_server(|port| {
        for last in ["SELECT pg_sleep(10)", "BEGIN"] {
            let mut client = Client::connect(port);
            client.run("SET transaction_timeout = 200");
            client.send(&[Message::query(last)]);
            let mut replies = client.replies_until(b'Z');
            if !replies.ends_with("EOF") {
                replies = client.replies_until(b'Z');
            }
            assert!(replies.ends_with("E(25P04) EOF"), "{replies}");
        }
    });
}

#[test]
fn copy_converts_what_a_spreadsheet_saved() {
    on_either_server(|port| {
        let mut client = Client::connect(port);
        client.run("CREATE TABLE t (name text, price text)");
        let (options, data) = (
            "(FORMAT csv, HEADER, DELIMITER ';', ENCODING 'WIN1252')",
            b"name;price\nZo\xeb;5 \x80\n",
        );
        client.send(&[
            Message::query(format!("COPY t FROM STDIN {options}")),
            Message::copy_data(data),
        ]);
        client.exchange(&[Message::copy_done()]);
        assert_eq!(client.run("SELECT name || price FROM t"), "Zoë5 €");
        assert_eq!(bodies(&mut client, &format!("COPY t TO STDOUT {options}"), b'd'), data);
    });
}

#[test]
fn a_notice_is_sent_before_a_wait() {
    crate::process::on_either_server(|port| {
        let [mut holder, mut waiter] = [(); 2].map(|()| unlatch_harness::Client::connect(port));
        holder.run("SELECT pg_advisory_lock(1)");
        waiter.send(&[unlatch_harness::Message::query(
            "DO $$ BEGIN RAISE NOTICE 'before'; PERFORM pg_advisory_lock(1); END $$",
        )]);
        assert_eq!(waiter.receive().field(b'M').as_deref(), Some("before"));
        holder.run("SELECT pg_advisory_unlock(1)");
        waiter.outcome().unwrap().unwrap();
    });
}
