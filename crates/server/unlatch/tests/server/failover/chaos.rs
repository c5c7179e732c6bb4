//! Rounds of kills, pauses and partitions, while clients on all nodes record a history.
//!
//! `FAILOVER_ROUNDS` and `SEED` ask for a long run, which has the default timeout and holds writes to their
//! time limit: see `make failover`.

use super::cluster::{Cluster, ETCD, NODES};
use fastrand::Rng;
use rustix::process::Signal;
use std::thread::sleep;
use std::time::{Duration, Instant};
use unlatch_harness::eventually;
use unlatch_harness::history::{Level, Roaming, check};
use unlatch_harness::relay::Passage::{self, Held, Open, Refused};

const LONGEST_OUTAGE: Duration = Duration::from_secs(10);

/// Nodes go by their numbers. A cut has what becomes of the bytes that leave the node, and of
/// those that come to it.
#[derive(Clone, Debug)]
enum Fault {
    Kill(usize),
    Stop(usize),
    Pause(usize),
    Wipe(usize),
    Cut(usize, Vec<usize>, [Passage; 2]),
    KillEtcd,
    PauseEtcd,
    KillAll,
}

impl Fault {
    /// One that leaves two nodes that reach each other and etcd.
    fn of_one(node: usize, random: &mut Rng) -> Self {
        let peers = Vec::from_iter(NODES.into_iter().filter(|&it| it != node));
        let passages =
            [[Held, Held], [Held, Open], [Open, Held], [Refused, Refused]][random.usize(..4)];
        match random.u8(..12) {
            0..=2 => Self::Kill(node),
            3..=4 => Self::Pause(node),
            5 => Self::Stop(node),
            6 => Self::Cut(node, vec![peers[random.usize(..2)]], passages),
            7..=8 => Self::Cut(node, peers, passages),
            9 => Self::Cut(node, vec![ETCD], passages),
            _ => Self::Cut(node, [peers, vec![ETCD]].concat(), passages),
        }
    }

    fn strike(&self, cluster: &mut Cluster) {
        match self {
            Self::Kill(node) => cluster.nodes[*node].stop(Signal::KILL),
            Self::Stop(node) => cluster.nodes[*node].stop(Signal::TERM),
            Self::Pause(node) => cluster.nodes[*node].signal(Signal::STOP),
            Self::Wipe(node) => cluster.nodes[*node].wipe(),
            Self::Cut(node, others, [out, back]) => others.iter().for_each(|&other| {
                cluster.cut(*node, other, *out);
                cluster.cut(other, *node, *back);
            }),
            Self::KillEtcd => cluster.etcd.kill(),
            Self::PauseEtcd => cluster.etcd.signal(Signal::STOP),
            Self::KillAll => cluster.nodes.iter_mut().for_each(|it| it.stop(Signal::KILL)),
        }
    }
}

struct Chaos {
    clients: Roaming,
    cluster: Cluster,
    timeout: Duration,
    random: Rng,
}

impl Chaos {
    fn start(timeout_seconds: u64, seed: u64) -> Self {
        let mut cluster = Cluster::new(&["--failover-timeout", &timeout_seconds.to_string()]);
        cluster.heal();
        cluster.await_roster(&NODES);
        let (ports, rest) = (cluster.nodes.each_ref().map(|it| it.port), Duration::from_millis(60));
        let clients = Roaming::start(&mut cluster.primary().1, &ports, rest, seed);
        let timeout = Duration::from_secs(timeout_seconds);
        Self { clients, cluster, timeout, random: Rng::with_seed(seed) }
    }

    fn await_write(&self) {
        let now = Instant::now();
        eventually("writes resume", || self.clients.has_written_since(now));
    }

    /// Waits until all three nodes are in step again, and gives the longest outage since `start`.
    fn recover(&mut self, start: Instant) -> Duration {
        self.cluster.heal();
        self.await_write();
        self.cluster.await_roster(&NODES);
        self.await_write();
        self.clients.longest_outage(start)
    }

    /// The cluster must get by while the fault lasts. The outage counts from its beginning.
    fn outlast(&mut self, fault: &Fault) -> Duration {
        let start = Instant::now();
        fault.strike(&mut self.cluster);
        sleep(self.timeout * 11 / 10);
        self.await_write();
        self.recover(start)
    }

    /// The faults come at random times, and end together. The outage counts from then.
    fn survive(&mut self, faults: &[Fault]) -> Duration {
        for fault in faults {
            fault.strike(&mut self.cluster);
            sleep(self.timeout.mul_f64(1.4 * self.random.f64()));
        }
        self.recover(Instant::now())
    }

    fn round(&mut self, number: u64) -> Duration {
        let (primary, _) = self.cluster.primary();
        let random = &mut self.random;
        let node = if random.u8(..4) == 0 { random.usize(..3) } else { primary };
        let (first, second) =
            (Fault::of_one(node, random), Fault::of_one(random.usize(..3), random));
        let total = [Fault::KillEtcd, Fault::PauseEtcd, Fault::KillAll][random.usize(..3)].clone();
        let (is_lasting, faults) = match random.u8(..20) {
            0..=8 => (true, vec![first]),
            9 => (true, vec![Fault::Wipe(node)]),
            10 => (false, vec![Fault::Wipe(node)]),
            11..=12 => (false, vec![first]),
            13..=16 => (false, vec![first, second]),
            17 => (false, vec![first, total]),
            _ => (false, vec![total]),
        };
        let kind = if is_lasting { "lasting" } else { "passing" };
        println!("round {number}: with node {primary} as the primary, {kind} {faults:?}");
        let outage = if is_lasting { self.outlast(&faults[0]) } else { self.survive(&faults) };
        println!("    the longest outage was {outage:.1?}");
        outage
    }

    fn audit(self) {
        let history = self.clients.finish(|| self.cluster.primary().1);
        let anomalies = check(&history, Level::Serializable);
        assert_eq!(anomalies[..anomalies.len().min(10)], []);
        let sql = "SELECT * FROM lists ORDER BY key";
        let rows = self.cluster.primary().1.try_query(sql).unwrap().unwrap().rows;
        self.cluster.await_everywhere(sql, &rows);
        println!("{} of {} transactions committed", history.commits(), history.transactions.len());
    }
}

#[test]
fn no_commit_is_lost_and_one_primary_acknowledges() {
    let number = |name| std::env::var(name).ok().map(|it| it.parse::<u64>().unwrap());
    let Some(rounds) = number("FAILOVER_ROUNDS") else {
        let mut chaos = Chaos::start(3, 0);
        let faults: [fn(usize) -> Fault; 3] = [Fault::Kill, Fault::Pause, |node| {
            Fault::Cut(node, NODES.into_iter().filter(|&it| it != node).collect(), [Held, Held])
        }];
        for fault in faults {
            chaos.outlast(&fault(chaos.cluster.primary().0));
        }
        return chaos.audit();
    };
    let mut chaos = Chaos::start(5, number("SEED").unwrap_or(0));
    let mut outages = Vec::from_iter((1..=rounds).map(|round| chaos.round(round)));
    chaos.audit();
    outages.sort();
    let (median, longest) = (outages[outages.len() / 2], outages[outages.len() - 1]);
    println!("the median outage was {median:.1?}, and the longest {longest:.1?}");
    assert!(longest < LONGEST_OUTAGE);
}
