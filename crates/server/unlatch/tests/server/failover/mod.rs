//! Clusters of three nodes on a real etcd.

mod chaos;
mod cluster;

use crate::process::{Server, serve};
use cluster::{Cluster, NODES, at_last};
use rustix::process::Signal;
use unlatch_harness::history::primary_at;
use unlatch_harness::{Client, Message, PASSWORD};

fn rows(client: &mut Client) -> String {
    client.run("SELECT string_agg(n::text, ' ' ORDER BY n) FROM t")
}

#[test]
fn only_a_node_with_every_commit_is_promoted() {
    let mut cluster =
        Cluster::new(&["--failover-timeout", "4", "-c", "max_prepared_transactions=1"]);
    cluster.start(0);
    let refusal = at_last("the founder answers", || {
        Client::login(cluster.nodes[0].port, &[("user", "postgres")], PASSWORD).ok()?.err()
    });
    assert_eq!(refusal.code, "57P03", "it cannot commit alone");
    cluster.heal();
    cluster.await_roster(&NODES);
    cluster.primary().1.run("CREATE TABLE t AS SELECT 1 AS n");
    let everything = cluster.etcd.control(&["get", "--prefix", "/"]).unwrap();
    assert!(!everything.contains(PASSWORD));
    let promotion = Client::connect(cluster.nodes[2].port).try_query("SELECT pg_promote()");
    assert_eq!(promotion.unwrap().unwrap_err().code, "55000");

    // Node 2 misses a commit. It and an empty node must then wait for one that has it.
    cluster.nodes[2].stop(Signal::TERM);
    cluster.await_roster(&[0, 1]);
    cluster.primary().1.run("SET synchronous_commit = local; INSERT INTO t VALUES (2)");
    let prepare = "BEGIN; INSERT INTO t VALUES (3); PREPARE TRANSACTION 'third'";
    let drawn = cluster.primary().1.run("CREATE SEQUENCE s; SELECT nextval('s')");
    cluster.primary().1.run(prepare);
    cluster.nodes[1].stop(Signal::KILL);
    cluster.nodes[0].wipe();
    cluster.start(0);
    cluster.start(2);
    at_last("the lease ends", || cluster.key("leader").is_empty().then_some(()));
    std::thread::sleep(std::time::Duration::from_millis(2500));
    assert_eq!(cluster.key("leader"), "");
    cluster.heal();
    let (primary, mut client) = cluster.primary();
    assert_eq!((primary, rows(&mut client).as_str()), (1, "1 2"));
    client.run("COMMIT PREPARED 'third'");
    assert_eq!(rows(&mut client), "1 2 3");
    assert_eq!(client.run(&format!("SELECT nextval('s') > {drawn}")), "t");

    // A primary that wakes up has questions waiting, which it must not answer.
    cluster.await_roster(&NODES);
    let mut readers = [(); 8].map(|()| Client::connect(cluster.nodes[1].port));
    cluster.nodes[1].signal(Signal::STOP);
    let successor = || [0, 2].into_iter().find_map(|it| primary_at(cluster.nodes[it].port));
    at_last("another takes over", successor).run("INSERT INTO t VALUES (4)");
    readers.iter_mut().for_each(|it| it.send(&[Message::query("TABLE t")]));
    cluster.nodes[1].signal(Signal::CONT);
    assert!(readers.iter_mut().all(|it| !matches!(it.outcome(), Ok(Ok(_)))));
}

#[test]
fn an_etcd_that_has_lost_its_data_waits_for_an_operator() {
    let mut cluster = Cluster::new(&["--failover-timeout", "4"]);
    cluster.heal();
    cluster.await_roster(&NODES);
    let (last, mut client) = cluster.primary();
    client.run("CREATE TABLE t AS SELECT 1 AS n");
    cluster.etcd.wipe();
    // The primary cannot renew its lease, so even reads end.
    at_last("the session ends", || {
        client.try_query("TABLE t").ok().and_then(Result::ok).is_none().then_some(())
    });
    cluster.nodes[(last + 1) % 3].wipe();
    cluster.heal();
    cluster.nodes.iter().for_each(|node| node.await_log("etcd has forgotten"));
    assert!(cluster.nodes.iter().all(|node| primary_at(node.port).is_none()));
    cluster.etcd.control(&["put", "/unlatch/test/appointed", &format!("node{last}")]).unwrap();
    cluster.await_roster(&NODES);
    assert_eq!(rows(&mut cluster.primary().1), "1");
    assert_eq!(cluster.key("appointed"), "");

    // A clean stop gives up the lease, and leaves a log that has not diverged.
    cluster.nodes[last].stop(Signal::TERM);
    assert!(!cluster.key("leader").contains(&format!("node{last}")));
    let alone = serve(cluster.nodes[last].data().parent().unwrap()).output().unwrap();
    assert!(String::from_utf8_lossy(&alone.stderr).contains("belongs to a cluster"), "{alone:?}");
    cluster.primary().1.run("INSERT INTO t VALUES (2)");
    cluster.heal();
    cluster.await_everywhere("SELECT sum(n) FROM t", &[vec![Some("3".to_owned())]]);
    assert!(!cluster.nodes[last].log().contains("new copy"));
}

#[test]
fn an_existing_database_founds_the_cluster_and_no_reader_holds_up_a_failover() {
    let mut alone = Server::start(&[]);
    alone.connect().run("CREATE TABLE t AS SELECT 1 AS n");
    alone.stop(Signal::TERM);
    let mut cluster =
        Cluster::new(&["--failover-timeout", "4", "-c", "max_prepared_transactions=1"]);
    std::fs::rename(alone.data(), cluster.nodes[0].data()).unwrap();
    cluster.start(0);
    // It stands before its recovery has told it its id, or where its log ends.
    let first_write = at_last("the node shows itself", || {
        cluster.etcd.control(&["get", "--rev=2", "--prefix", "/unlatch/test/nodes/"])
    });
    assert!(first_write.contains("node0/empty") && first_write.contains(r#"{"standing":0}"#));
    cluster.heal();
    cluster.await_roster(&NODES);

    let mut readers = [1, 2].map(|it| Client::connect(cluster.nodes[it].port));
    readers.iter_mut().for_each(|it| assert_eq!(it.run("BEGIN; TABLE t"), "1"));
    cluster.primary().1.run("BEGIN; LOCK t; INSERT INTO t VALUES (2); PREPARE TRANSACTION 'x'");
    cluster.nodes[0].stop(Signal::TERM);
    let (successor, mut client) = cluster.primary();
    client.run("COMMIT PREPARED 'x'");
    assert_eq!(rows(&mut client), "1 2");
    assert!(!matches!(readers[successor - 1].try_query("TABLE t"), Ok(Ok(_))));
}
