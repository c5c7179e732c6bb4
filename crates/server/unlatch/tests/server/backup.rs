//! `unlatch backup` and `unlatch restore`.

use crate::bucket::Bucket;
use crate::process::{Server, serve};
use crate::tool::{self, Outcome};
use rustix::process::{Pid, Signal, kill_process};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;
use unlatch_harness::{Client, eventually, postgres};

const NOW: &str = "SELECT clock_timestamp()";

/// A process that ends with the test, however that ends.
struct Running(Option<Child>);

impl Running {
    fn stop(mut self, signal: Signal) -> Outcome {
        let child = self.0.take().unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        Outcome::of(child)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.as_mut().map(|child| child.kill().and_then(|()| child.wait()));
    }
}

struct Store {
    folder: TempDir,
    bucket: Option<Bucket>,
}

impl Store {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), bucket: None }
    }

    fn command(&self, subcommand: &str, home: &Path) -> Command {
        let mut command = tool::command(home, subcommand);
        match &self.bucket {
            Some(bucket) => command.envs(bucket.variables()).arg("s3://bucket/a/prefix"),
            None => command.arg(self.folder.path()),
        };
        command
    }

    fn back_up(&self, server: &Server, options: &[&str]) -> String {
        tool::succeed(self.command("backup", server.home()).args(options))
    }

    fn listing(&self) -> String {
        let output = self.command("backup", self.folder.path()).arg("--list").output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    }

    fn archive(&self, server: &Server) -> Running {
        let mut command = self.command("backup", server.home());
        let archiver = Running(Some(tool::spawn(command.args(["-D", "data", "--continuous"]))));
        self.await_archive(server);
        archiver
    }

    /// Waits until the present can be restored.
    fn await_archive(&self, server: &Server) {
        let now = server.connect().run(NOW);
        eventually("the archive has caught up", || {
            self.listing().rsplit_once(" to 2").is_some_and(|(_, end)| end > &now[1..])
        });
    }

    fn restore(&self, options: &[&str]) -> Server {
        let home = TempDir::new().unwrap();
        tool::succeed(self.command("restore", home.path()).args(options));
        let command = serve(home.path());
        Server::start_in(home, command)
    }

    /// The complaint of a restore that must fail, and leave nothing.
    fn refusal(&self, options: &[&str]) -> String {
        let home = TempDir::new().unwrap();
        let complaint = tool::fail(self.command("restore", home.path()).args(options));
        assert!(!home.path().join("data").exists());
        complaint
    }

    fn files(&self, folder: &str) -> Vec<PathBuf> {
        fn walk(path: PathBuf) -> Vec<PathBuf> {
            match path.read_dir() {
                Ok(entries) => entries.flat_map(|entry| walk(entry.unwrap().path())).collect(),
                Err(_) => Vec::from_iter(path.is_file().then_some(path)),
            }
        }
        let mut files = walk(self.folder.path().join(folder));
        files.sort();
        files
    }
}

fn with_table() -> (Server, Client) {
    let server = Server::start(&[]);
    let mut client = server.connect();
    client.run("CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1)");
    (server, client)
}

fn numbers(server: &Server) -> String {
    server.connect().run("SELECT string_agg(n::text, ',' ORDER BY n) FROM t")
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no \"{part}\" in:\n{text}");
}

#[test]
fn a_backup_under_tpcb_restores_to_a_chosen_moment() {
    const BOOKS: &str = "SELECT count(*), sum(delta), (SELECT sum(abalance) FROM pgbench_accounts),
        (SELECT sum(tbalance) FROM pgbench_tellers), (SELECT sum(bbalance) FROM pgbench_branches)
        FROM pgbench_history";
    let (server, store) = (Server::start(&[]), Store::new());
    let pgbench = |options: &str| {
        let mut command = postgres::client("pgbench", server.port);
        command.args(options.split(' ')).stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    assert!(pgbench("-i -I dtGp").status().unwrap().success());
    let load = Running(Some(pgbench("-n -c 4 -R 300 -T 100 --random-seed=1").spawn().unwrap()));
    let mut client = server.connect();
    let await_commits = |client: &mut Client| {
        let mut count =
            || client.run("SELECT count(*) FROM pgbench_history").parse::<u32>().unwrap();
        let before = count();
        eventually("pgbench commits", || count() > before + 20);
    };
    await_commits(&mut client);
    let archiver = store.archive(&server);
    await_commits(&mut client);

    // Each transaction ends by writing its history, so none commits while this lock is held.
    client.run("BEGIN; LOCK pgbench_history IN SHARE MODE");
    let (moment, books) = (client.run(NOW), client.run(BOOKS));
    client.run("COMMIT");
    await_commits(&mut client);
    drop(load);
    let others = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'";
    eventually("pgbench has left", || client.run(others) == "0");
    archiver.stop(Signal::TERM).success();

    let sums: Vec<_> = books.split('|').skip(1).collect();
    assert_eq!(sums, [sums[0]; 4]);
    assert_eq!(store.restore(&["--to", &moment]).connect().run(BOOKS), books);
    assert_eq!(store.restore(&[]).connect().run(BOOKS), client.run(BOOKS));
}

#[test]
fn the_archive_outlasts_restarts_of_both_sides() {
    let ((mut server, mut client), store) = (with_table(), Store::new());
    let before = client.run(NOW);
    let archiver = store.archive(&server);
    client.run("INSERT INTO t VALUES (2)");
    server.restart(Signal::KILL);
    let mut client = server.connect();
    client.run("INSERT INTO t VALUES (3)");
    store.await_archive(&server);
    archiver.stop(Signal::KILL);

    // The server keeps its log for the archive through checkpoints.
    let between = client.run(NOW);
    client.run("INSERT INTO t VALUES (4); SELECT pg_switch_wal()");
    client.run("CHECKPOINT");
    store.archive(&server).stop(Signal::INT).success();
    assert_eq!(store.files("backups").len(), 1);
    assert_eq!(numbers(&store.restore(&["--to", &between])), "1,2,3");
    assert_eq!(numbers(&store.restore(&[])), "1,2,3,4");
    for moment in [before.as_str(), "2999-01-01T00:00Z"] {
        assert_has(&store.refusal(&["--to", moment]), "cannot be restored. These can:\n  from 2");
    }
}

#[test]
fn the_archive_follows_a_failover() {
    let ((mut primary, mut client), store) = (with_table(), Store::new());
    let replica = Server::start_with(|command| {
        command.args(["--follow", &tool::url(primary.port)]);
    });
    let both = format!("{},127.0.0.1:{}", tool::url(replica.port), primary.port);
    let mut command = store.command("backup", primary.home());
    let archiver = Running(Some(tool::spawn(command.args([&both, "--continuous"]))));
    store.await_archive(&primary);
    client.run("INSERT INTO t VALUES (2)");
    let before = client.run(NOW);
    store.await_archive(&primary);
    primary.stop(Signal::TERM);

    let mut client = replica.connect();
    client.run("SELECT pg_promote()");
    client.run("INSERT INTO t VALUES (3)");
    store.await_archive(&replica);
    archiver.stop(Signal::TERM).success();
    assert_eq!(store.files("backups").len(), 1);
    assert_eq!(numbers(&store.restore(&["--to", &before])), "1,2");
    assert_eq!(numbers(&store.restore(&[])), "1,2,3");
}

#[test]
fn a_replicas_backup_claims_no_more_than_it_has() {
    let ((mut primary, mut client), store) = (with_table(), Store::new());
    let replica = Server::start_with(|command| {
        command.args(["--follow", &tool::url(primary.port)]);
    });
    client.run("INSERT INTO t VALUES (2)");
    eventually("the replica has caught up", || numbers(&replica) == "1,2");
    primary.stop(Signal::KILL);
    let mut client = replica.connect();
    let last_commit = client.run("SELECT pg_last_xact_replay_timestamp()");
    assert_has(&store.back_up(&replica, &[]), last_commit.trim_end_matches("+00"));
    assert_eq!(numbers(&store.restore(&["--to", &last_commit])), "1,2");
}

#[test]
fn a_server_is_reached_over_tls_or_through_its_socket() {
    let (server, store) = (Server::start(&["ssl=on", "unix_socket_directories=."]), Store::new());
    let command = || store.command("backup", server.home());
    let url = |options: &str| format!("{}?{options}", tool::url(server.port));
    let verified = "sslmode=verify-full&channel_binding=require&sslrootcert";
    tool::succeed(command().arg(url(&format!("{verified}=data/server.crt"))));
    let stranger = Server::start(&["ssl=on"]);
    let other_root = format!("{verified}={}", stranger.data().join("server.crt").display());
    assert_has(&tool::fail(command().arg(url(&other_root))), "invalid peer certificate");
    let other_name = format!("{verified}=data/server.crt&hostaddr=127.0.0.1&host=other.invalid");
    assert_has(&tool::fail(command().arg(url(&other_name))), "not valid for name");
    assert_has(&tool::fail(command().arg(url("sslmode=verify-ca"))), "needs sslrootcert");
    tool::succeed(command().env_remove("UNLATCH_PASSWORD"));
}

#[test]
fn a_gap_in_the_log_brings_a_new_backup() {
    let ((server, mut client), store) = (with_table(), Store::new());
    store.back_up(&server, &[]);
    let lost = client.run(NOW);
    client.run("INSERT INTO t VALUES (2)");
    client.run("SELECT pg_switch_wal()");
    client.run("CHECKPOINT");
    let report = store.archive(&server).stop(Signal::TERM).success();
    assert_has(&report, "The archive has a gap after");
    assert_has(&store.refusal(&["--to", &lost]), "cannot be restored");
    assert_eq!(numbers(&store.restore(&[])), "1,2");
}

#[test]
fn histories_and_clusters_are_never_mixed() {
    let ((server, mut client), store) = (with_table(), Store::new());
    let archiver = store.archive(&server);
    let fork = client.run(NOW);
    client.run("INSERT INTO t VALUES (2)");
    let abandoned = client.run(NOW);
    archiver.stop(Signal::TERM).success();

    let restored = store.restore(&["--to", &fork]);
    let archiver = store.archive(&restored);
    restored.connect().run("INSERT INTO t VALUES (3)");
    assert_has(&archiver.stop(Signal::TERM).success(), "has gone another way");
    assert_eq!(numbers(&store.restore(&[])), "1,3");
    assert_eq!(numbers(&store.restore(&["--to", &abandoned])), "1,2");

    let stranger = Server::start(&[]);
    assert_has(&tool::fail(&mut store.command("backup", stranger.home())), "another server");
}

#[test]
fn damage_to_any_object_fails_the_restore() {
    let ((server, mut client), store) = (with_table(), Store::new());
    let archiver = store.archive(&server);
    client.run("INSERT INTO t VALUES (2)");
    archiver.stop(Signal::TERM).success();
    let last_segment = store.files("log").pop().unwrap();
    for file in store.files("") {
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode(&file), 0o600);
        assert!(file.ends_with("UNLATCH_BACKUPS") || mode(file.parent().unwrap()) == 0o700);
        let (whole, name) = (fs::read(&file).unwrap(), file.file_name().unwrap().to_str().unwrap());
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 4;
        // A line's first segment holds no log.
        if file.starts_with(store.folder.path().join("log")) && name == "000000000000" {
            continue;
        }
        for damaged in [&flipped[..], &whole[..whole.len() - 1], &[]] {
            fs::write(&file, damaged).unwrap();
            assert_has(&store.refusal(&[]), &format!("{name} fails its checksum"));
        }
        fs::remove_file(&file).unwrap();
        // Without its last segment an archive is merely one that ends earlier.
        if file != last_segment {
            store.refusal(&[]);
        }
        fs::write(&file, whole).unwrap();
    }
    assert_eq!(numbers(&store.restore(&[])), "1,2");
    fs::write(store.folder.path().join("UNLATCH_BACKUPS"), "Unlatch backups, format 99\n").unwrap();
    assert_has(&store.refusal(&[]), "has backups of format 99");
}

#[test]
fn nothing_is_written_over_other_data() {
    let ((mut server, _), store) = (with_table(), Store::new());
    store.back_up(&server, &[]);
    assert_has(&tool::fail(&mut store.command("restore", server.home())), "in use");
    let into_data = tool::fail(tool::command(server.home(), "backup").arg("data"));
    assert_has(&into_data, "is not empty, and holds no Unlatch backups");
    server.stop(Signal::TERM);
    assert_has(&tool::fail(&mut store.command("restore", server.home())), "never replaces data");
    server.check().unwrap();

    // What a killed restore leaves is not served, and does not hinder the next.
    let home = TempDir::new().unwrap();
    fs::create_dir_all(home.path().join("data/unfinished-restore/log")).unwrap();
    assert!(!serve(home.path()).output().unwrap().status.success());
    tool::succeed(&mut store.command("restore", home.path()));
}

#[test]
fn a_killed_backup_is_none_and_pruning_keeps_what_is_needed() {
    let (server, mut client) = with_table();
    let store = Store { bucket: Some(Bucket::start()), ..Store::new() };
    let bucket = store.bucket.as_ref().unwrap();
    bucket.stall_at(Some("/backups/"));
    let backup = Running(Some(tool::spawn(&mut store.command("backup", server.home()))));
    eventually("all but the manifest is stored", || bucket.count("/log/") == 1);
    backup.stop(Signal::KILL);
    assert_has(&store.refusal(&[]), "has no finished backup");
    bucket.stall_at(None);

    let archiver = store.archive(&server);
    let early = client.run(NOW);
    client.run("INSERT INTO t VALUES (2)");
    store.await_archive(&server);
    let report = store.back_up(&server, &["--keep", "1"]);
    assert_has(&report, "Removed the backup");
    assert_has(&report, "Removed the unfinished backup");
    client.run("INSERT INTO t VALUES (3)");
    archiver.stop(Signal::TERM).success();
    assert_eq!(bucket.count("/backups/"), 1);
    assert_eq!(numbers(&store.restore(&[])), "1,2,3");
    assert_has(&store.refusal(&["--to", &early]), "cannot be restored");

    let mut keyless = store.command("backup", server.home());
    keyless.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
    assert_has(&tool::fail(&mut keyless), "needs AWS_ACCESS_KEY_ID");
}

#[test]
fn a_backup_of_a_lagging_replica_displaces_no_better_one() {
    let ((mut primary, mut client), store) = (with_table(), Store::new());
    let mut replica = Server::start_with(|command| {
        command.args(["--follow", &tool::url(primary.port)]);
    });
    replica.stop(Signal::TERM);
    client.run("INSERT INTO t VALUES (2)");
    store.back_up(&primary, &[]);
    primary.stop(Signal::TERM);
    replica.respawn();
    replica.await_ready();
    store.back_up(&replica, &["--keep", "1"]);
    assert_eq!(numbers(&store.restore(&[])), "1,2");
}

#[test]
fn an_archiver_notices_that_no_backup_leads_to_its_log() {
    let ((server, mut client), store) = (with_table(), Store::new());
    let archiver = store.archive(&server);
    fs::remove_file(&store.files("log")[0]).unwrap();
    store.back_up(&server, &["--keep", "1"]);
    client.run("INSERT INTO t VALUES (2)");
    assert_has(&archiver.stop(Signal::TERM).failure(), "no backup in the store leads to the end");
    store.archive(&server).stop(Signal::TERM).success();
    assert_eq!(numbers(&store.restore(&[])), "1,2");
}
