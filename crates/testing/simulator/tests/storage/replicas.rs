//! Base copies, restores and replicas, with the power cut at awkward moments.

use crate::database::{Content, commit, open, options, recover, simulated};
use crate::rounds;
use fastrand::Rng;
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::fs::MemoryFileSystem;
use unlatch_base::{Error, Interrupt};
use unlatch_engine::replication::{Assembly, Poll, Quorum, Reply, Request, Sender};
use unlatch_engine::{
    Durability, Engine, Lease, Lsn, Options, Piece, Point, Session, Target, TreeId,
};

const SLOT: u64 = 7;

fn ask(sender: &mut Sender, request: Request) -> Reply {
    Reply::decode(&sender.answer(&request.encode(), &Interrupt::default()).unwrap()).unwrap()
}

fn poll(after: Point) -> Request {
    let (stored, wait) = (after.position, Duration::ZERO);
    Request::Log(Poll { after, stored, applied: Some(stored), slot: SLOT, wait })
}

/// All the log that there is after a point.
fn read_log(sender: &mut Sender, mut after: Point) -> Vec<Piece> {
    let next = || {
        let Reply::Log(delivery) = ask(sender, poll(after)) else { panic!("the log is refused") };
        after = delivery.piece.end();
        Some(delivery.piece).filter(|piece| !piece.is_empty())
    };
    std::iter::from_fn(next).collect()
}

/// Has the pages, but none of the log. `meanwhile` runs while they are pinned.
fn copy_pages(sender: &mut Sender, files: &MemoryFileSystem, meanwhile: impl FnOnce()) -> Assembly {
    let Reply::Copy(copy) = ask(sender, Request::BeginCopy { slot: SLOT }) else { panic!() };
    let mut assembly = Assembly::new(Arc::new(files.clone()), copy).unwrap();
    meanwhile();
    while let Reply::Pages(pages) = ask(sender, Request::Pages)
        && !pages.is_empty()
    {
        assembly.put_pages(&pages).unwrap();
    }
    assembly
}

fn rewrite_all(session: &mut Session, value: u8) {
    (0..40).for_each(|key| session.put(TreeId::ROOT, &[key], &[value; 1000]).unwrap());
    commit(session);
}

fn value_in(content: &Content) -> u8 {
    let values: Vec<_> = content[&TreeId::ROOT].values().map(|value| value[0]).collect();
    assert_eq!(values, [values[0]; 40]);
    values[0]
}

#[test]
fn a_copy_outlives_checkpoints_and_restarts_and_restores_to_any_commit() {
    for stop_after in 0..6 {
        simulated(move || {
            let (mut files, copy) = (MemoryFileSystem::default(), MemoryFileSystem::default());
            let (mut engine, mut session) = open(&files, options());
            rewrite_all(&mut session, 0);
            let mut ends = vec![engine.log_inserted()];
            let mut assembly = copy_pages(&mut engine.sender(9, ""), &copy, || {
                for value in 1..4 {
                    rewrite_all(&mut session, value);
                    ends.push(engine.log_inserted());
                    engine.checkpoint().unwrap();
                }
            });
            for value in 4..6 {
                files = files.after_power_loss(value.into());
                engine.close().unwrap();
                (engine, session) = open(&files, options());
                rewrite_all(&mut session, value);
                ends.push(engine.log_inserted());
            }
            let pieces = read_log(&mut engine.sender(9, ""), assembly.end());
            assert!(matches!(assembly.put_log(&pieces[1]), Err(Error::Refused(_))));
            pieces.iter().for_each(|piece| assembly.put_log(piece).unwrap());
            assembly.finish().unwrap();

            let restore = |target| {
                let options = Options { target: Some(target), ..options() };
                Engine::restore(Arc::new(copy.clone()), options)
            };
            assert!(matches!(restore(Target::Time(0)), Err(Error::Refused(_))));
            let recovered = restore(Target::Position(ends[stop_after])).unwrap();
            assert!(recovered.has_met_target && recovered.commits == stop_after as u64);
            assert_eq!(value_in(&recover(&copy).unwrap()), stop_after as u8);

            // The same commit again has the same length, but is another history's.
            let (restored, mut session) = open(&copy, options());
            rewrite_all(&mut session, 9);
            let reply = ask(&mut engine.sender(9, ""), poll(restored.describe().end));
            assert!(matches!(reply, Reply::Diverged));
            [engine, restored].iter().for_each(|it| it.close().unwrap());
        });
    }
}

/// Changes, with transactions that stay open over several steps, and trees that come and go.
fn work(writers: &mut [(Session, TreeId)], random: &mut Rng) {
    let (session, tree) = &mut writers[random.usize(..writers.len())];
    for _ in 0..random.u8(1..30) {
        match random.u8(..4) {
            0 => session.remove(*tree, &[random.u8(..50)]).unwrap(),
            _ => session
                .put(*tree, &[random.u8(..50)], &vec![random.u8(..); random.usize(..2000)])
                .unwrap(),
        }
    }
    match random.u8(..8) {
        0 => session.rollback(),
        1 => {
            session.drop_tree(*tree).unwrap();
            *tree = session.create_tree().unwrap();
            commit(session);
        }
        2..5 => commit(session),
        _ => {}
    }
}

#[test]
fn a_replica_that_loses_power_again_and_again_ends_as_its_primary() {
    for seed in 0..rounds(8) {
        simulated(move || {
            let (files, mut copy) = (MemoryFileSystem::default(), MemoryFileSystem::default());
            let (primary, mut random) = (open(&files, options()).0, Rng::with_seed(seed));
            let mut writers = [2, 3, 4].map(|id| {
                let mut session = primary.session(id, Arc::default());
                let tree = session.create_tree().unwrap();
                commit(&mut session);
                (session, tree)
            });
            (0..10).for_each(|_| work(&mut writers, &mut random));
            let mut sender = primary.sender(9, "");
            let mut assembly = copy_pages(&mut sender, &copy, || {});
            read_log(&mut sender, assembly.end())
                .iter()
                .for_each(|it| assembly.put_log(it).unwrap());
            assembly.finish_as_replica(SLOT).unwrap();

            for life in 0..6 {
                let (replica, mut reader) = open(&copy, options());
                assert!(matches!(reader.put(TreeId::ROOT, b"k", b"v"), Err(Error::ReadOnly)));
                // It keeps every dropped tree in the way of the new ones.
                reader.snapshot();
                let (mut receiver, mut applier) = (replica.receiver(), replica.applier());
                for _ in 0..12 {
                    work(&mut writers, &mut random);
                    let end = primary.flush_log();
                    while replica.log_flushed() < end {
                        let request = Request::Log(receiver.poll(Duration::ZERO));
                        let Reply::Log(delivery) = ask(&mut sender, request) else { panic!() };
                        receiver.receive(&delivery).unwrap();
                    }
                    match random.u8(..6) {
                        0 => primary.checkpoint().unwrap(),
                        1 => replica.checkpoint().unwrap(),
                        _ => while applier.step(Lsn::LIMIT, &mut |_, _| {}).unwrap() {},
                    }
                }
                copy = copy.after_power_loss(seed + life);
                replica.close().unwrap();
            }
            let files = files.after_kill();
            drop((writers, sender));
            primary.close().unwrap();
            assert!(recover(&copy).unwrap() == recover(&files).unwrap(), "seed {seed}");
        });
    }
}

#[test]
fn a_commit_is_visible_only_with_the_lease_and_every_required_replica() {
    simulated(|| {
        let (engine, mut session) = open(&MemoryFileSystem::default(), options());
        engine.impose_quorum(Quorum::all_of(vec!["a".into(), "b".into()]));
        engine.set_lease(Lease::Expired);
        session.put(TreeId::ROOT, b"key", b"value").unwrap();
        session.commit(Durability::Synchronous, || {}).unwrap();
        let (end, mut senders) = (engine.flush_log(), Vec::new());
        let mut acknowledge = |connection, name, slot| {
            let (after, wait) = (engine.describe().end, Duration::ZERO);
            senders.push(engine.sender(connection, name));
            let poll = Poll { after, stored: end, applied: Some(Lsn(0)), slot, wait };
            ask(senders.last_mut().unwrap(), Request::Log(poll));
        };
        let is_visible_with = |lease| {
            engine.set_lease(lease);
            engine.log_visible() >= end
        };
        [(2, "a", 1), (3, "a", 2), (4, "c", 3)]
            .into_iter()
            .for_each(|(a, b, c)| acknowledge(a, b, c));
        assert!(!is_visible_with(Lease::Unlimited) && !is_visible_with(Lease::Expired));
        acknowledge(5, "b", 4);
        let now = unlatch_base::wait::now();
        assert!(!is_visible_with(Lease::Until(now)));
        assert!(is_visible_with(Lease::Until(now + Duration::from_secs(9))));
        engine.close().unwrap();
    });
}
