//! Random histories of each level show no anomaly that it forbids.
//!
//! `TRANSACTIONS`, `KILLS` and `SEED` choose the runs: see `make histories`.

use crate::process::{Server, on_either_server};
use rustix::process::Signal;
use unlatch_harness::eventually;
use unlatch_harness::history::{
    Anomaly, Fate, History, Level, Operation, Transaction, Workload, check,
};

const LEVELS: [Level; 3] = [Level::ReadCommitted, Level::RepeatableRead, Level::Serializable];

fn number(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |it| it.parse().unwrap())
}

fn assert_sound(history: &History, level: Level) {
    let anomalies = check(history, level);
    if let Some(Anomaly::Cycle(members)) = anomalies.last() {
        members.iter().for_each(|&id| println!("{id}: {:?}", history.transactions[id]));
    }
    assert_eq!(anomalies[..anomalies.len().min(10)], [], "at {level:?}");
    println!("{level:?}: {} of {} committed", history.commits(), history.transactions.len());
}

#[test]
fn each_level_forbids_what_it_must_and_no_more() {
    on_either_server(|port| {
        for (level, stricter) in LEVELS.into_iter().zip([Some(LEVELS[1]), Some(LEVELS[2]), None]) {
            let workload = Workload::new(level, number("TRANSACTIONS", 3000));
            let history = workload.run(port, number("SEED", 0).into(), || None);
            assert_sound(&history, level);
            assert!(history.commits() > history.transactions.len() / 4);
            // Read skew at the first, and write skew at the second.
            if let Some(stricter) = stricter {
                assert!(
                    matches!(check(&history, stricter)[..], [.., Anomaly::Cycle(_)]),
                    "{level:?}"
                );
            }
        }
    });
}

#[test]
fn kills_lose_no_commit_that_was_promised() {
    let mut server = Server::start(&["max_prepared_transactions=8"]);
    for (round, level) in (0..number("KILLS", 3)).zip(LEVELS.into_iter().rev().cycle()) {
        let (workload, seed) = (Workload::new(level, u32::MAX / 8), number("SEED", 0) + round);
        let history = workload.run(server.port, seed.into(), || {
            eventually("the clients have done some work", || workload.started() > 1000);
            server.restart(Signal::KILL);
            Some(server.port)
        });
        assert_sound(&history, level);
    }
}

/// Each transaction commits before the next begins. The first's items are below 5, and so on.
fn one_after_another(transactions: Vec<Vec<Operation>>, last: &[u32]) -> History {
    let transaction = |(operations, begun)| Transaction {
        begun,
        operations,
        fate: Fate::Committed(begun + 1),
        is_synchronous: true,
    };
    History {
        transactions: transactions.into_iter().zip((0..).step_by(2)).map(transaction).collect(),
        lists: [(0, last.into())].into(),
        has_crash: false,
    }
}

#[test]
fn the_checker_finds_each_kind_of_anomaly() {
    let (append, read) =
        (|item| Operation::Append(0, item), |list: &[u32]| Operation::Read(0, list.into(), 2));
    let first = |transactions, last| {
        check(&one_after_another(transactions, last), Level::ReadCommitted).into_iter().next()
    };
    assert_eq!(first(vec![vec![append(0)], vec![read(&[0]), append(5)]], &[0, 5]), None);
    let lost_update = first(vec![vec![append(0)], vec![append(5)], vec![read(&[0])]], &[5]);
    assert_eq!(lost_update, Some(Anomaly::LostUpdate(0)));
    assert_eq!(first(vec![vec![append(0)]], &[0, 1]), Some(Anomaly::DirtyItem(0, 1)));
    let intermediate = first(vec![vec![append(0), append(1)], vec![read(&[0])]], &[0, 1]);
    assert_eq!(intermediate, Some(Anomaly::IntermediateRead(1)));
    assert_eq!(first(vec![vec![append(0), read(&[])]], &[0]), Some(Anomaly::OwnWriteMissed(0)));
    assert_eq!(first(vec![vec![append(0)], vec![read(&[])]], &[0]), Some(Anomaly::StaleRead(1)));
    assert_eq!(first(vec![vec![append(0)], vec![append(5)]], &[0]), Some(Anomaly::LostCommit(1)));
    let interleaved = first(vec![vec![append(0), append(1)], vec![append(5)]], &[0, 5, 1]);
    assert!(matches!(interleaved, Some(Anomaly::Cycle(members)) if members.len() == 2));
}
