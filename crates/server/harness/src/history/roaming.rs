//! The workload on a cluster: every node has its own clients, which work whenever it says that it
//! is the primary. So a deposed primary is tried for as long as it believes in itself.

use super::workload::{CREATE_TABLE, all_lists};
use super::{Fate, History, Level, Transaction, Workload};
use crate::{Client, PASSWORD};
use fastrand::Rng;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{JoinHandle, sleep};
use std::time::{Duration, Instant};

const CLIENTS_PER_NODE: usize = 3;
const RETRY: Duration = Duration::from_millis(200);

pub struct Roaming {
    shared: Arc<Shared>,
    clients: Vec<JoinHandle<Vec<Session>>>,
}

struct Shared {
    workload: Workload,
    /// A client rests for up to so long between two transactions.
    rest: Duration,
    is_over: AtomicBool,
    /// When each transaction that wrote was acknowledged.
    writes: Mutex<Vec<Instant>>,
}

/// One connection.
struct Session {
    port: u16,
    /// When the node had said that it was the primary.
    opened: u64,
    transactions: Vec<(u32, Transaction)>,
}

/// A connection to this node if it is a primary, which is what libpq's `target_session_attrs` asks.
pub fn primary_at(port: u16) -> Option<Client> {
    let mut client = Client::login(port, &[("user", "postgres")], PASSWORD).ok()?.ok()?;
    let answer = client.try_query("SELECT pg_is_in_recovery()").ok()?.ok()?;
    (answer.rows[0][0].as_deref() == Some("f")).then_some(client)
}

impl Roaming {
    pub fn start(primary: &mut Client, ports: &[u16], rest: Duration, seed: u64) -> Self {
        primary.run(CREATE_TABLE);
        let (workload, (is_over, writes)) =
            (Workload::new(Level::Serializable, 0), Default::default());
        let shared = Arc::new(Shared { workload, rest, is_over, writes });
        let mut seeds = Rng::with_seed(seed);
        let spawn = |&port: &u16| {
            let (shared, random) = (shared.clone(), seeds.fork());
            std::thread::spawn(move || shared.frequent(port, random))
        };
        let clients = ports.repeat(CLIENTS_PER_NODE).iter().map(spawn).collect();
        Self { shared, clients }
    }

    pub fn has_written_since(&self, time: Instant) -> bool {
        self.shared.writes.lock().unwrap().last().is_some_and(|&last| last > time)
    }

    /// The longest time without an acknowledged write, between `start` and now.
    pub fn longest_outage(&self, start: Instant) -> Duration {
        let writes = self.shared.writes.lock().unwrap();
        let times =
            [&[start], &writes[writes.partition_point(|&it| it < start)..], &[Instant::now()]];
        times.concat().windows(2).map(|pair| pair[1] - pair[0]).max().unwrap()
    }

    /// Stops the clients, and panics if two primaries have acknowledged. The history's lists are
    /// then read from `primary`.
    pub fn finish(mut self, primary: impl FnOnce() -> Client) -> History {
        self.shared.is_over.store(true, SeqCst);
        let sessions = Vec::from_iter(self.clients.drain(..).flat_map(|it| it.join().unwrap()));
        assert_one_primary(&sessions);
        let mut all = Vec::from_iter(sessions.into_iter().flat_map(|it| it.transactions));
        all.sort_unstable_by_key(|(number, _)| *number);
        let transactions = all.into_iter().map(|(_, transaction)| transaction).collect();
        History { transactions, lists: all_lists(&mut primary()), has_crash: false }
    }
}

impl Drop for Roaming {
    fn drop(&mut self) {
        self.shared.is_over.store(true, SeqCst);
    }
}

impl Shared {
    fn frequent(&self, port: u16, mut random: Rng) -> Vec<Session> {
        let mut sessions = Vec::new();
        while !self.is_over.load(SeqCst) {
            sessions.extend(primary_at(port).map(|client| self.work(client, port, &mut random)));
            sleep(RETRY);
        }
        sessions
    }

    fn work(&self, mut client: Client, port: u16, random: &mut Rng) -> Session {
        let mut session = Session { port, opened: self.workload.now(), transactions: Vec::new() };
        let mut outcome = client.try_query("SET enable_seqscan = off").map(drop);
        while outcome.is_ok() && !self.is_over.load(SeqCst) {
            let (number, transaction);
            number = self.workload.next_number();
            (transaction, outcome) =
                self.workload.attempt(&mut client, number, true, false, random);
            if acknowledged(&transaction).is_some() && transaction.appends().next().is_some() {
                let mut writes = self.writes.lock().unwrap();
                writes.push(Instant::now());
            }
            session.transactions.push((number, transaction));
            sleep(self.rest.mul_f64(random.f64()));
        }
        session
    }
}

/// When it began, and when its client knew that it had committed.
fn acknowledged(transaction: &Transaction) -> Option<(u64, u64)> {
    if let Fate::Committed(time) = transaction.fate {
        Some((transaction.begun, time))
    } else {
        None
    }
}

/// A session does not outlive its primary's term. So between its opening and the beginning of its
/// last acknowledged transaction, no other node may have begun and acknowledged one.
fn assert_one_primary(sessions: &[Session]) {
    let spans = |session: &Session| {
        Vec::from_iter(session.transactions.iter().filter_map(|(_, it)| acknowledged(it)))
    };
    let all = Vec::from_iter(sessions.iter().map(|session| (session, spans(session))));
    for (one, own) in &all {
        let Some(&(last_begun, _)) = own.last() else { continue };
        for (other, theirs) in all.iter().filter(|(other, _)| other.port != one.port) {
            let first = theirs.get(theirs.partition_point(|&(begun, _)| begun < one.opened));
            assert!(
                first.is_none_or(|&(_, known)| known > last_begun),
                "the nodes on ports {} and {} both acknowledged commits",
                one.port,
                other.port
            );
        }
    }
}
