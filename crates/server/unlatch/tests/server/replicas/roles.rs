//! Promotion, and what becomes of the others.

use super::*;
use rustix::process::Signal;
use unlatch_harness::Message;

fn follow_instead(server: &mut Server, arguments: &[&str]) {
    server.add_arguments(arguments);
    server.respawn();
    server.await_ready();
}

#[test]
fn a_promoted_replica_goes_on_where_its_primary_stopped() {
    let mut old = primary(&["max_prepared_transactions=1"]);
    let mut new = replica(&old, "new", &["max_prepared_transactions=1"]);
    let mut other = replica(&old, "other", &[]);
    let mut writer = old.connect();
    writer.run("CREATE TABLE t (id serial PRIMARY KEY, n int); INSERT INTO t (n) VALUES (1), (2)");
    writer.run("BEGIN; UPDATE t SET n = 20 WHERE n = 2; CREATE TABLE p AS SELECT 5 AS n; PREPARE TRANSACTION 'x'");
    assert_eq!(code(&mut writer, "SELECT pg_promote()"), "55000");
    // A clean stop first hands everything over.
    assert!(old.stop(Signal::TERM).success());

    let (mut client, mut reader) = (new.connect(), new.connect());
    assert_eq!(client.run("SELECT pg_promote()"), "t");
    reader.send(&[Message::query("SELECT 1")]);
    let replies: Vec<_> =
        std::iter::repeat_with(|| reader.receive()).take_while(|it| it.tag != b'Z').collect();
    assert!(replies.iter().any(|it| it.tag == b'S' && it.body == b"in_hot_standby\0off\0"));
    assert_eq!(client.run("INSERT INTO t (n) VALUES (3) RETURNING id, pg_is_in_recovery()"), "3|f");
    assert_eq!(code(&mut client, "SELECT * FROM t WHERE id = 2 FOR UPDATE NOWAIT"), "55P03");
    client.run("CREATE TABLE later AS SELECT 6 AS n");
    client.run("COMMIT PREPARED 'x'");
    new.restart(Signal::KILL);
    assert_eq!(new.connect().run("SELECT pg_is_in_recovery()"), "f");

    other.stop(Signal::TERM);
    follow_instead(&mut other, &["--follow", &url(&new, "other")]);
    follow_instead(&mut old, &["--follow", &url(&new, "old")]);
    for follower in [&other, &old] {
        catch_up(follower, &new);
        let sql = "SELECT string_agg(n::text, ' ' ORDER BY id), (TABLE p), (TABLE later) FROM t";
        assert_eq!(follower.connect().run(sql), "1 20 3|5|6");
        assert!(!follower.log().contains("new copy"));
    }

    new.stop(Signal::TERM);
    old.connect().run("SELECT pg_promote()");
    follow_instead(&mut new, &["--rejoin"]);
    old.connect().run("DELETE FROM t WHERE n > 1");
    catch_up(&new, &old);
    assert_eq!(new.connect().run("SELECT n FROM t"), "1");
}

#[test]
fn an_old_primary_sets_aside_what_diverged() {
    let mut old = primary(&[]);
    old.connect().run("CREATE TABLE t (word text); INSERT INTO t VALUES ('both')");
    let new = replica(&old, "new", &[]);
    new.connect().run("SELECT pg_promote()");
    new.connect().run("INSERT INTO t VALUES ('new')");
    old.connect().run("INSERT INTO t VALUES ('old')");
    old.stop(Signal::KILL);
    old.add_arguments(&["--follow", &url(&new, "old")]);
    old.respawn();
    await_own_restart(&mut old);
    assert_eq!(old.connect().run("TABLE t"), "both\nnew");

    let mut names = old.data().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let folder = names.find(|it| it.to_str().unwrap().contains("/diverged-")).unwrap();
    assert!(old.log().contains(folder.to_str().unwrap()));
    let aside = Server::start_with(|command| _ = command.arg("-D").arg(&folder));
    assert_eq!(aside.connect().run("TABLE t"), "both\nold");
}

#[test]
fn another_cluster_is_never_followed() {
    let (mut own, stranger) = (primary(&[]), primary(&[]));
    own.connect().run("CREATE TABLE t AS SELECT 1");
    let mut copy = replica(&own, "one", &[]);
    for server in [&mut own, &mut copy] {
        server.stop(Signal::TERM);
        server.add_arguments(&["--follow", &url(&stranger, "one")]);
        server.respawn();
        eventually("it refuses", || server.log().contains("belongs to a different cluster"));
    }
    assert!(!own.await_exit().success());
    copy.await_ready();
    assert_eq!(copy.connect().run("TABLE t"), "1");
}
