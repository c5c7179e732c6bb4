//! Random transactions on a few hot lists, from several connections at once.

use super::{Fate, History, Item, Key, Level, MOST_STATEMENTS, Operation, Transaction};
use crate::{Client, Message, Outcome, ServerError};
use fastrand::Rng;
use std::collections::HashMap;
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

const CLIENTS: u64 = 8;
/// So many lists are in use at a time. Each is left for a new one after so many appends, which
/// keeps reads short, and brings reads of absent keys.
const HOT_LISTS: u32 = 12;
const APPENDS_PER_LIST: u32 = 12;
/// A serialization failure, a deadlock, and what follows either in a pipeline.
const EXPECTED_ERRORS: [&str; 3] = ["40001", "40P01", "25P02"];

pub struct Workload {
    level: Level,
    transactions: u32,
    started: AtomicU32,
    clock: AtomicU64,
    appends: [AtomicU32; HOT_LISTS as usize],
}

#[derive(Clone, Copy)]
enum Statement {
    Append(Key, Item),
    /// So many neighbouring keys.
    Read(Key, u32),
}

impl Statement {
    fn sql(self) -> String {
        match self {
            Self::Append(key, item) => format!(
                "INSERT INTO lists VALUES ({key}, '{item}') ON CONFLICT (key) \
                 DO UPDATE SET items = lists.items || ' ' || excluded.items"
            ),
            Self::Read(key, 1) => format!("SELECT key, items FROM lists WHERE key = {key}"),
            Self::Read(key, count) => {
                format!("SELECT key, items FROM lists WHERE key >= {key} AND key < {}", key + count)
            }
        }
    }
}

pub(super) const CREATE_TABLE: &str = "CREATE TABLE lists (key int PRIMARY KEY, items text)";

fn lists(outcome: &Outcome) -> impl Iterator<Item = (Key, Box<[Item]>)> {
    outcome.rows.iter().map(|row| {
        let [key, items] = [0, 1].map(|column| row[column].as_deref().unwrap());
        (key.parse().unwrap(), items.split(' ').map(|item| item.parse().unwrap()).collect())
    })
}

/// What the table holds.
pub(super) fn all_lists(client: &mut Client) -> HashMap<Key, Box<[Item]>> {
    lists(&client.try_query("SELECT key, items FROM lists").unwrap().unwrap()).collect()
}

/// A server that stops serving leaves the transaction's fate open, as a lost connection does.
fn succeeded(reply: Result<Outcome, ServerError>) -> io::Result<Option<Outcome>> {
    match reply {
        Ok(outcome) => Ok(Some(outcome)),
        Err(error) if error.code.starts_with("57P") => Err(io::Error::other(error.message)),
        Err(error) if EXPECTED_ERRORS.contains(&&*error.code) => Ok(None),
        Err(error) => panic!("{error:?}"),
    }
}

impl Workload {
    pub fn new(level: Level, transactions: u32) -> Self {
        let (started, clock, appends) = Default::default();
        Self { level, transactions, started, clock, appends }
    }

    pub fn started(&self) -> u32 {
        self.started.load(SeqCst)
    }

    /// Runs on a new table until all have run, or `meanwhile` has killed the server. That gives the
    /// server's port afterwards, if it did.
    pub fn run(&self, port: u16, seed: u64, meanwhile: impl FnOnce() -> Option<u16>) -> History {
        let mut setup = Client::connect(port);
        setup.run(&format!("DROP TABLE IF EXISTS lists; {CREATE_TABLE}"));
        let prepares =
            setup.run("SHOW max_prepared_transactions").parse::<u64>().unwrap() >= CLIENTS;
        let (mut all, restarted) = std::thread::scope(|scope| {
            let spawn = |number| {
                let (mut client, random) =
                    (Client::connect(port), Rng::with_seed(seed * CLIENTS + number));
                // A small table is otherwise read whole, and all conflict with all.
                client.run(&format!("SET enable_seqscan = {}", number == 0));
                move || self.keep_busy(client, random, prepares)
            };
            let clients: Vec<_> = (0..CLIENTS).map(spawn).collect();
            let threads: Vec<_> = clients.into_iter().map(|client| scope.spawn(client)).collect();
            let restarted = meanwhile();
            (Vec::from_iter(threads.into_iter().flat_map(|it| it.join().unwrap())), restarted)
        });
        all.sort_unstable_by_key(|(number, _)| *number);
        let mut client = Client::connect(restarted.unwrap_or(port));
        for name in client.run("SELECT gid FROM pg_prepared_xacts").lines() {
            client.run(&format!("COMMIT PREPARED '{name}'"));
        }
        History {
            transactions: all.into_iter().map(|(_, transaction)| transaction).collect(),
            lists: all_lists(&mut client),
            has_crash: restarted.is_some(),
        }
    }

    pub(super) fn now(&self) -> u64 {
        self.clock.fetch_add(1, SeqCst)
    }

    fn keep_busy(
        &self,
        mut client: Client,
        mut random: Rng,
        prepares: bool,
    ) -> Vec<(u32, Transaction)> {
        let mut done = Vec::new();
        while let number = self.next_number()
            && number < self.transactions
        {
            let is_synchronous = random.u8(..4) == 0;
            let prepares = prepares && random.u8(..16) == 0;
            let (transaction, outcome) =
                self.attempt(&mut client, number, is_synchronous, prepares, &mut random);
            done.push((number, transaction));
            if outcome.is_err() {
                break;
            }
        }
        done
    }

    pub(super) fn next_number(&self) -> u32 {
        self.started.fetch_add(1, SeqCst)
    }

    /// Runs one random transaction. An error means that the connection is lost.
    pub(super) fn attempt(
        &self,
        client: &mut Client,
        number: u32,
        is_synchronous: bool,
        prepares: bool,
        random: &mut Rng,
    ) -> (Transaction, io::Result<()>) {
        let (begun, operations) = (self.now(), Vec::new());
        let mut it = Transaction { begun, operations, fate: Fate::Unknown, is_synchronous };
        let statements = self.choose(number, random);
        let outcome =
            self.transact(client, &mut it, &statements, prepares.then_some(number), random);
        (it, outcome)
    }

    /// Appends are in the order of their keys, so that deadlocks do not slow the run.
    fn choose(&self, number: u32, random: &mut Rng) -> Vec<Statement> {
        let mut last_appended = 0;
        let mut choose = |place| {
            let (slot, wants_append) = (random.u32(..HOT_LISTS), random.u8(..5) < 2);
            let appends = &self.appends[slot as usize];
            let key = appends.load(SeqCst) / APPENDS_PER_LIST * HOT_LISTS + slot;
            if wants_append && key >= last_appended {
                last_appended = key;
                appends.fetch_add(1, SeqCst);
                return Statement::Append(key, History::item(number, place));
            }
            Statement::Read(key, if random.u8(..4) == 0 { 3 } else { 1 })
        };
        (0..=number % MOST_STATEMENTS).map(&mut choose).collect()
    }

    /// With a `name` it commits in two phases.
    fn transact(
        &self,
        client: &mut Client,
        transaction: &mut Transaction,
        statements: &[Statement],
        name: Option<u32>,
        random: &mut Rng,
    ) -> io::Result<()> {
        let is_reader = statements.iter().all(|it| matches!(it, Statement::Read(..)));
        let modes = ["", "READ ONLY", "READ ONLY DEFERRABLE"]
            [if is_reader { random.usize(..3) } else { 0 }];
        let level = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"][self.level as usize];
        let begin = format!(
            "BEGIN ISOLATION LEVEL {level} {modes}; SET LOCAL synchronous_commit = {}",
            transaction.is_synchronous
        );
        let end = match name {
            _ if random.u8(..20) == 0 => "ROLLBACK".to_owned(),
            Some(name) => format!("PREPARE TRANSACTION '{name}'"),
            None => "COMMIT".to_owned(),
        };
        let texts = [begin].into_iter().chain(statements.iter().map(|it| it.sql())).chain([end]);
        let messages: Vec<_> = texts.map(Message::query).collect();
        let burst = if random.u8(..3) == 0 { messages.len() } else { 1 };
        let mut replies = Vec::new();
        let outcome = messages.chunks(burst).try_for_each(|burst| {
            let asked = self.now();
            client.try_send(burst)?;
            for _ in burst {
                replies.push((asked, succeeded(client.outcome()?)?));
            }
            io::Result::Ok(())
        });
        for (place, &statement) in statements.iter().enumerate() {
            note(transaction, statement, replies.get(place + 1));
        }
        outcome?;
        match replies.pop().and_then(|(_, reply)| reply).map(|it| it.tag).as_deref() {
            Some("COMMIT") => {}
            Some("PREPARE TRANSACTION") => {
                // If the server is killed now, it is committed after the restart.
                (transaction.fate, transaction.is_synchronous) = (Fate::Committed(u64::MAX), true);
                client.try_query(&format!("COMMIT PREPARED '{}'", name.unwrap()))?.unwrap();
            }
            _ => {
                transaction.fate = Fate::Aborted;
                return Ok(());
            }
        }
        transaction.fate = Fate::Committed(self.now());
        Ok(())
    }
}

/// An append counts even if no reply came: it may have been made.
fn note(
    transaction: &mut Transaction,
    statement: Statement,
    reply: Option<&(u64, Option<Outcome>)>,
) {
    match (statement, reply) {
        (Statement::Append(key, item), _) => {
            transaction.operations.push(Operation::Append(key, item))
        }
        (Statement::Read(first, count), Some((asked, Some(outcome)))) => {
            for key in first..first + count {
                let list = lists(outcome).find(|it| it.0 == key).map(|it| it.1).unwrap_or_default();
                transaction.operations.push(Operation::Read(key, list, *asked));
            }
        }
        (Statement::Read(..), _) => {}
    }
}
