//! SIGKILL at random moments, under transfers, large transactions, DDL, checkpoints and eviction.
//!
//! `KILLS` sets the number of rounds, and `SEED` the random choices.

use crate::process::Server;
use fastrand::Rng;
use rustix::process::Signal;
use std::collections::BTreeSet;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::sync::Mutex;
use std::time::Duration;
use unlatch_harness::{Client, Outcome, eventually};

const ACCOUNTS: u32 = 20_000;
const BALLAST_ROWS: u32 = 5_000;
const REMADE_ROWS: u32 = 50;
const TELLERS: u64 = 6;

/// What clients know of one kind of transaction. Each has a number, which it writes.
#[derive(Default)]
struct Ledger {
    last: u64,
    acknowledged: BTreeSet<u64>,
    /// COMMIT was sent, and no answer came.
    in_doubt: BTreeSet<u64>,
}

/// Runs a transaction that commits, or now and then rolls back. Fails once the server is gone.
fn transact(
    client: &mut Client,
    ledger: &Mutex<Ledger>,
    commits: bool,
    statements: impl FnOnce(u64) -> Vec<String>,
) -> io::Result<()> {
    let number = {
        let mut ledger = ledger.lock().unwrap();
        ledger.last += 1;
        ledger.last
    };
    must(client, "BEGIN")?;
    statements(number).iter().try_for_each(|sql| must(client, sql).map(drop))?;
    if !commits {
        return must(client, "ROLLBACK").map(drop);
    }
    ledger.lock().unwrap().in_doubt.insert(number);
    assert_eq!(must(client, "COMMIT")?.tag, "COMMIT");
    let mut ledger = ledger.lock().unwrap();
    ledger.in_doubt.remove(&number);
    ledger.acknowledged.insert(number);
    Ok(())
}

/// The connection may fail; the statement may not.
fn must(client: &mut Client, sql: &str) -> io::Result<Outcome> {
    Ok(client.try_query(sql)?.unwrap_or_else(|error| panic!("{sql}: {error:?}")))
}

#[derive(Default)]
struct Bank {
    transfers: Mutex<Ledger>,
    rewrites: Mutex<Ledger>,
    reshapes: Mutex<Ledger>,
}

type Activity = fn(&Bank, &mut Client, &mut Rng) -> io::Result<()>;

impl Bank {
    fn transfer(&self, client: &mut Client, random: &mut Rng) -> io::Result<()> {
        // Low accounts are hot. Locking in the order of their ids avoids deadlocks.
        let spread = if random.bool() { 4 } else { ACCOUNTS - 1 };
        let source = random.u32(1..=spread);
        let (target, amount) = (random.u32(source + 1..=ACCOUNTS), random.i32(1..1000));
        transact(client, &self.transfers, random.u8(..10) != 0, |id| {
            vec![
                format!("UPDATE accounts SET balance = balance - {amount} WHERE id = {source}"),
                format!("INSERT INTO transfers VALUES ({id}, {source}, {target}, {amount})"),
                format!("UPDATE accounts SET balance = balance + {amount} WHERE id = {target}"),
            ]
        })
    }

    /// A transaction as large as the cache, which checkpoints and kills catch half done.
    fn rewrite(&self, client: &mut Client, random: &mut Rng) -> io::Result<()> {
        let (cut, commits) = (random.u32(..BALLAST_ROWS), random.bool());
        transact(client, &self.rewrites, commits, |version| {
            let row = format!("id, {version}, repeat('x', 200)");
            vec![
                format!("UPDATE ballast SET version = {version} WHERE id <= {cut}"),
                format!("DELETE FROM ballast WHERE id > {cut}"),
                format!(
                    "INSERT INTO ballast SELECT {row} FROM generate_series({cut} + 1, {BALLAST_ROWS}) AS id"
                ),
            ]
        })
    }

    /// Replaces a table, its sequence and its index.
    fn reshape(&self, client: &mut Client, random: &mut Rng) -> io::Result<()> {
        transact(client, &self.reshapes, random.bool(), |version| {
            vec!["DROP TABLE remade".to_owned(), remake(version)]
        })
    }

    /// Whichever step a kill interrupts, it leaves an index that is complete or marked invalid.
    fn reindex(&self, client: &mut Client, random: &mut Rng) -> io::Result<()> {
        for leftover in ["by_target", "by_target_ccnew", "by_target_ccold"] {
            must(client, &format!("DROP INDEX CONCURRENTLY IF EXISTS {leftover}"))?;
        }
        let unique = if random.bool() { "UNIQUE" } else { "" };
        must(
            client,
            &format!("CREATE {unique} INDEX CONCURRENTLY by_target ON transfers (target, id)"),
        )?;
        must(client, "REINDEX INDEX CONCURRENTLY by_target").map(drop)
    }

    fn checkpoint(&self, client: &mut Client, random: &mut Rng) -> io::Result<()> {
        std::thread::sleep(Duration::from_millis(random.u64(..300)));
        must(client, "CHECKPOINT").map(drop)
    }

    /// What a reader has seen counts as acknowledged too (R3).
    fn inspect(&self, client: &mut Client, _: &mut Rng) -> io::Result<()> {
        let sql = "SELECT sum(balance), (SELECT max(id) FROM transfers) FROM accounts";
        let row = &must(client, sql)?.rows[0];
        assert_eq!(row[0].as_deref(), Some("0"), "a snapshot saw part of a transfer");
        let seen = row[1].as_ref().map(|id| id.parse().unwrap());
        let mut ledger = self.transfers.lock().unwrap();
        if let Some(id) = seen.filter(|id| !ledger.acknowledged.contains(id)) {
            assert!(ledger.in_doubt.remove(&id), "a snapshot saw the uncommitted transfer {id}");
            ledger.acknowledged.insert(id);
        }
        Ok(())
    }

    fn work_until_killed(&self, server: &Server, random: &mut Rng) {
        let others: [Activity; 5] =
            [Self::rewrite, Self::reshape, Self::reindex, Self::checkpoint, Self::inspect];
        let activities = (0..TELLERS).map(|_| Self::transfer as Activity).chain(others);
        let committed = || self.transfers.lock().unwrap().acknowledged.len();
        let goal = committed() + random.usize(1..300);
        std::thread::scope(|scope| {
            // However this ends, the clients must.
            let _kill = KillOnDrop(server);
            let mut threads = Vec::new();
            for activity in activities {
                let (mut client, mut random) = (server.connect(), random.fork());
                threads.push(
                    scope.spawn(move || while activity(self, &mut client, &mut random).is_ok() {}),
                );
            }
            eventually("transfers commit", || {
                assert!(!threads.iter().any(|thread| thread.is_finished()), "a client failed");
                committed() >= goal
            });
            std::thread::sleep(Duration::from_micros(random.u64(..400_000)));
        });
    }

    /// Compares the recovered data with what clients were told, and settles what was in doubt.
    fn audit(&self, client: &mut Client) {
        let transfers = numbers(client, "SELECT id, source, target, amount FROM transfers");
        let found: BTreeSet<_> = transfers.iter().map(|row| row[0] as u64).collect();
        assert_eq!(found.len(), transfers.len(), "a transfer is there twice");
        let mut ledger = self.transfers.lock().unwrap();
        let lost: Vec<_> = ledger.acknowledged.difference(&found).collect();
        assert!(lost.is_empty(), "acknowledged, but lost: {lost:?}");
        let mut unasked = found.difference(&ledger.acknowledged);
        assert_eq!(unasked.find(|id| !ledger.in_doubt.contains(id)), None, "never committed");
        client.run("SET enable_seqscan = off");
        for key in ["id", "target"] {
            let indexed = numbers(
                client,
                &format!("SELECT id FROM transfers WHERE {key} > 0 ORDER BY id + 0"),
            );
            assert!(indexed.iter().map(|row| row[0] as u64).eq(found.iter().copied()), "by {key}");
        }
        client.run("RESET enable_seqscan");
        (ledger.acknowledged, ledger.in_doubt) = (found, BTreeSet::new());

        let mut books: Vec<_> = (1..=ACCOUNTS).map(|id| vec![i64::from(id), 0]).collect();
        for row in &transfers {
            books[row[1] as usize - 1][1] -= row[3];
            books[row[2] as usize - 1][1] += row[3];
        }
        assert!(numbers(client, "SELECT id, balance FROM accounts ORDER BY id") == books);
        audit_version(client, "ballast", BALLAST_ROWS, &self.rewrites);
        audit_version(client, "remade", REMADE_ROWS, &self.reshapes);
    }
}

fn remake(version: u64) -> String {
    format!(
        "CREATE TABLE remade (id serial PRIMARY KEY, version bigint NOT NULL);
         INSERT INTO remade (version) SELECT {version} FROM generate_series(1, {REMADE_ROWS});
         CREATE INDEX ON remade (version)"
    )
}

/// For a table of which each transaction rewrites every row.
fn audit_version(client: &mut Client, table: &str, rows: u32, ledger: &Mutex<Ledger>) {
    let sql = format!("SELECT count(*), min(version), max(version) FROM {table}");
    let totals = numbers(client, &sql).concat();
    assert_eq!(totals, [rows.into(), totals[1], totals[1]], "half a transaction");
    assert_eq!(numbers(client, &format!("{sql} WHERE id > 0")).concat(), totals);
    let (version, mut ledger) = (totals[1] as u64, ledger.lock().unwrap());
    if !std::mem::take(&mut ledger.in_doubt).contains(&version) {
        assert_eq!(version, ledger.acknowledged.last().copied().unwrap_or(0));
    }
    ledger.acknowledged.insert(version);
}

struct KillOnDrop<'a>(&'a Server);

impl Drop for KillOnDrop<'_> {
    fn drop(&mut self) {
        self.0.signal(Signal::KILL);
    }
}

fn numbers(client: &mut Client, sql: &str) -> Vec<Vec<i64>> {
    let parse = |line: &str| line.split('|').map(|value| value.parse().unwrap()).collect();
    client.run(sql).lines().map(parse).collect()
}

fn from_environment(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn exactly_what_was_committed_survives() {
    let mut random = Rng::with_seed(from_environment("SEED", 1));
    let mut server = Server::start(&["shared_buffers=1MB", "wal_buffers=1MB"]);
    server.connect().run(&format!(
        "CREATE TABLE accounts (id int PRIMARY KEY, balance bigint, filler char(150));
         CREATE TABLE transfers (id bigint PRIMARY KEY, source int, target int, amount int);
         CREATE TABLE ballast (id int PRIMARY KEY, version bigint, filler text);
         CREATE INDEX ON accounts (balance);
         CREATE UNIQUE INDEX ON transfers (source, id DESC);
         INSERT INTO accounts SELECT id, 0, '' FROM generate_series(1, {ACCOUNTS}) AS id;
         INSERT INTO ballast SELECT id, 0, '' FROM generate_series(1, {BALLAST_ROWS}) AS id"
    ));
    server.connect().run(&remake(0));
    let bank = Bank::default();
    for _ in 0..from_environment("KILLS", 20) {
        bank.work_until_killed(&server, &mut random);
        assert_eq!(server.await_exit().signal(), Some(Signal::KILL.as_raw()), "it died by itself");
        server.respawn();
        // Recovery, too, must survive a kill.
        if random.u8(..3) == 0 {
            std::thread::sleep(Duration::from_micros(random.u64(..50_000)));
            server.stop(Signal::KILL);
            server.respawn();
        }
        server.await_ready();
        bank.audit(&mut server.connect());
    }
    server.stop(Signal::KILL);
    assert_eq!(server.check(), Ok(()));
}
