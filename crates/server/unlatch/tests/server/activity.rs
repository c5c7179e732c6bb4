//! What one connection sees of another in `pg_stat_activity`.

use crate::process::on_either_server;
use unlatch_harness::{Client, Message, eventually};

fn shown(watcher: &mut Client, watched: &Client, columns: &str) -> String {
    watcher.run(&format!("SELECT {columns} FROM pg_stat_activity WHERE pid = {}", watched.pid))
}

#[test]
fn the_state_follows_the_transaction() {
    on_either_server(|port| {
        let (mut watcher, mut client) = (Client::connect(port), Client::connect(port));
        let columns = "state, query, xact_start < query_start, application_name";
        for (sql, expected) in [
            ("SET application_name = shop", "idle|SET application_name = shop|NULL|shop"),
            ("BEGIN", "idle in transaction|BEGIN|f|shop"),
            ("SELECT 7", "idle in transaction|SELECT 7|t|shop"),
            ("COMMIT AND CHAIN", "idle in transaction|COMMIT AND CHAIN|f|shop"),
        ] {
            client.run(sql);
            assert_eq!(shown(&mut watcher, &client, columns), expected);
        }
        client.exchange(&[Message::query("SELEC")]);
        assert_eq!(shown(&mut watcher, &client, "state"), "idle in transaction (aborted)");

        client.run("ROLLBACK");
        let columns =
            "octet_length(query), state_change >= query_start + '20 ms', client_addr, client_port";
        let port = client.run("SELECT inet_client_port()");
        client.run(&format!("SELECT pg_sleep(0.02), '{}'", "é".repeat(2000)));
        assert_eq!(shown(&mut watcher, &client, columns), format!("1022|t|127.0.0.1|{port}"));

        watcher.run("CREATE ROLE guest; SET SESSION AUTHORIZATION guest");
        let hidden = shown(&mut watcher, &client, "usename, state, query, client_addr");
        assert_eq!(hidden, "postgres|NULL|<insufficient privilege>|NULL");
    });
}

#[test]
fn a_prepared_statement_shows_what_it_waits_for() {
    on_either_server(|port| {
        let (mut watcher, mut client) = (Client::connect(port), Client::connect(port));
        let mut holder = Client::connect(port);
        holder.run("CREATE TABLE t (id int)");
        let (read, other) = (Message::parse("a", "TABLE t", &[]), Message::parse("b", "END", &[]));
        client.exchange(&[read, other, Message::sync()]);
        holder.run("BEGIN; LOCK t");
        client.send(&[Message::bind("", "a", 0, &[]), Message::execute("", 0), Message::sync()]);
        let columns = "state, query, wait_event_type, wait_event";
        eventually("it is seen waiting", || {
            shown(&mut watcher, &client, columns) == "active|TABLE t|Lock|relation"
        });
        holder.run("COMMIT");
        client.replies_until(b'Z');
        assert_eq!(shown(&mut watcher, &client, "state, query"), "idle|TABLE t");
    });
}
