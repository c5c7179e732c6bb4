//! pgbench's tables and scripts, run as prepared statements through SQL sessions.

use crate::machine::{self, Nanoseconds};
use std::io::Write;
use std::sync::Arc;
use unlatch_base::fs::MemoryFileSystem;
use unlatch_base::wait;
use unlatch_session::{Client, Config, Database, Fields, Format, Session};
use unlatch_types::{Encoding, SqlError};

/// The computing and system calls of one statement. Seven make a core's worth of TPC-B 20,000
/// transactions a second.
const STATEMENT_TIME: Nanoseconds = 7_143;

/// A hundredth of pgbench's number, which only makes workers meet more often.
const ACCOUNTS_PER_BRANCH: i32 = 1_000;
const TELLERS_PER_BRANCH: i32 = 10;

#[derive(Clone, Copy)]
enum Parameter {
    Account,
    Teller,
    Branch,
    Delta,
}
use Parameter::{Account, Branch, Delta, Teller};

pub struct Statement {
    name: &'static str,
    text: &'static str,
    parameters: &'static [Parameter],
}

pub type Script = &'static [Statement];

const SELECT_ACCOUNT: Statement = Statement {
    name: "select account",
    text: "SELECT abalance FROM accounts WHERE aid = $1",
    parameters: &[Account],
};

pub const SELECT: Script = &[SELECT_ACCOUNT];

pub const TPC_B: Script = &[
    Statement { name: "begin", text: "BEGIN", parameters: &[] },
    Statement {
        name: "update account",
        text: "UPDATE accounts SET abalance = abalance + $1 WHERE aid = $2",
        parameters: &[Delta, Account],
    },
    SELECT_ACCOUNT,
    Statement {
        name: "update teller",
        text: "UPDATE tellers SET tbalance = tbalance + $1 WHERE tid = $2",
        parameters: &[Delta, Teller],
    },
    Statement {
        name: "update branch",
        text: "UPDATE branches SET bbalance = bbalance + $1 WHERE bid = $2",
        parameters: &[Delta, Branch],
    },
    Statement {
        name: "insert history",
        text: "INSERT INTO history (tid, bid, aid, delta, mtime) \
               VALUES ($1, $2, $3, $4, CURRENT_TIMESTAMP)",
        parameters: &[Teller, Branch, Account, Delta],
    },
    Statement { name: "commit", text: "END", parameters: &[] },
];

pub struct Bank {
    database: Arc<Database>,
    branches: i32,
}

impl Bank {
    /// With a branch for each worker.
    pub fn open(files: MemoryFileSystem, workers: usize, clients: usize) -> Result<Self, SqlError> {
        let mut config = Config::default();
        config.set("worker_threads", &workers.to_string())?;
        config.set("max_connections", &(clients + 1).to_string())?;
        config.set("shared_buffers", "512MB")?;
        let database = Database::open(Arc::new(files), config, || Ok(String::new()))?;
        let (bank, branches) = (Self { database, branches: workers as i32 }, workers as i32);
        let (tellers, accounts) = (branches * TELLERS_PER_BRANCH, branches * ACCOUNTS_PER_BRANCH);
        let load = format!(
            "CREATE TABLE branches (bid int PRIMARY KEY, bbalance int, filler char(88));
             CREATE TABLE tellers (tid int PRIMARY KEY, bid int, tbalance int, filler char(84));
             CREATE TABLE accounts (aid int PRIMARY KEY, bid int, abalance int, filler char(84));
             CREATE TABLE history (tid int, bid int, aid int, delta int, mtime timestamp,
                 filler char(22));
             INSERT INTO branches SELECT n, 0 FROM generate_series(1, {branches}) n;
             INSERT INTO tellers SELECT n, (n - 1) / {TELLERS_PER_BRANCH} + 1, 0
                 FROM generate_series(1, {tellers}) n;
             INSERT INTO accounts SELECT n, (n - 1) / {ACCOUNTS_PER_BRANCH} + 1, 0, ''
                 FROM generate_series(1, {accounts}) n"
        );
        let (mut session, replies) = (bank.session()?, &mut Replies::default());
        for text in [&load, "CHECKPOINT"] {
            session.simple_query(text, replies)?;
        }
        Ok(bank)
    }

    fn session(&self) -> Result<Session, SqlError> {
        let (parameters, replies) = ([("user", "postgres")], &mut Replies::default());
        Session::connect(&self.database, parameters, Arc::default(), b"none", replies)
    }

    pub fn connect(&self, script: Script, seed: u64) -> Result<Connection, SqlError> {
        let (mut session, mut replies) = (self.session()?, Replies::default());
        for statement in script {
            session.parse(statement.name, statement.text, std::iter::empty(), &mut replies)?;
        }
        session.sync(&mut replies)?;
        let (random, values) = (fastrand::Rng::with_seed(seed), Default::default());
        Ok(Connection { session, replies, script, branches: self.branches, random, values })
    }

    pub fn close(&self) -> Result<(), SqlError> {
        self.database.close()
    }
}

pub struct Connection {
    session: Session,
    replies: Replies,
    script: Script,
    branches: i32,
    random: fastrand::Rng,
    /// As text, by [`Parameter`].
    values: [Vec<u8>; 4],
}

impl Connection {
    /// Runs the script as one pipeline, and lets the worker's other clients have their turn.
    pub fn transact(&mut self) -> Result<(), SqlError> {
        let Self { session, replies, random, values, .. } = self;
        let rows = [ACCOUNTS_PER_BRANCH, TELLERS_PER_BRANCH, 1].map(|each| each * self.branches);
        let ranges = rows.map(|rows| 1..=rows).into_iter().chain([-5000..=5000]);
        for (value, range) in values.iter_mut().zip(ranges) {
            value.clear();
            write!(value, "{}", random.i32(range)).expect("a vector takes all that is written");
        }
        for statement in self.script {
            machine::set_activity(statement.name);
            machine::work(STATEMENT_TIME);
            let values = statement.parameters.iter().map(|&it| Some(&values[it as usize][..]));
            let text = || std::iter::empty::<Format>();
            session.bind("", statement.name, text(), values, text(), replies)?;
            session.describe_portal("", replies)?;
            session.execute("", 0, replies)?;
        }
        session.sync(replies)?;
        session.ready(replies);
        session.await_floor();
        wait::yield_now();
        Ok(())
    }
}

/// Drops what a client would be sent.
#[derive(Default)]
struct Replies(Vec<u8>);

impl Client for Replies {
    fn start_row(&mut self, _: u16) -> &mut Vec<u8> {
        self.0.clear();
        &mut self.0
    }

    fn end_row(&mut self, written: Result<(), SqlError>) -> Result<(), SqlError> {
        written
    }

    fn command_complete(&mut self, command: &str, rows: Option<u64>) {
        assert_ne!(rows, Some(0), "{command} found no row");
    }

    fn parameter_description(&mut self, _: &mut dyn ExactSizeIterator<Item = u32>) {}
    fn row_description(&mut self, _: Fields<'_, '_>, _: &std::sync::OnceLock<Box<[u8]>>) {}
    fn no_data(&mut self) {}
    fn empty_query(&mut self) {}
    fn portal_suspended(&mut self) {}
    fn notice(&mut self, _: &SqlError, _: Encoding) {}
    fn parameter_status(&mut self, _: &str, _: &[u8]) {}
    fn notification(&mut self, _: u32, _: &[u8], _: &[u8]) {}
    fn copy_in(&mut self, _: u16, _: bool) {}
    fn copy_out(&mut self, _: u16, _: bool) {}

    fn send_copy_data(&mut self, _: Option<&[u8]>) -> Result<(), SqlError> {
        Ok(())
    }

    fn copy_data(&mut self) -> Result<Option<&[u8]>, SqlError> {
        Ok(None)
    }

    fn is_full(&self) -> bool {
        false
    }

    fn flush(&mut self) -> Result<(), SqlError> {
        Ok(())
    }

    fn has_due(&self) -> bool {
        false
    }

    fn flush_due(&mut self) -> Result<(), SqlError> {
        Ok(())
    }
}
