//! Windows too narrow for random transactions to meet often, each under many schedules.

use crate::database::{commit, open, options};
use std::rc::Rc;
use std::sync::Arc;
use unlatch_base::fs::MemoryFileSystem;
use unlatch_base::sync::Progress;
use unlatch_base::wait;
use unlatch_engine::{Direction, Options, Session, TreeId, Unique};
use unlatch_simulator::{Rows, scan, scheduler};

const TREE: TreeId = TreeId::ROOT;

/// Runs two connections on two workers, and checks what they leave.
fn race(first: fn(&mut Session), second: fn(&mut Session), check: fn(Rows)) {
    for seed in 0..crate::rounds(40) {
        let outcome = scheduler::run(seed, 600, move || {
            let files = MemoryFileSystem::default();
            let (engine, mut session) = open(&files, Options { workers: 2, ..options() });
            let mut rival = engine.session(2, Arc::default());
            let finished = Rc::new(Progress::default());
            let finishing = Rc::clone(&finished);
            scheduler::spawn("rival", move || {
                wait::set_worker(1);
                second(&mut rival);
                finishing.advance(1);
            });
            first(&mut session);
            finished.wait_for(1);
            let snapshot = session.snapshot();
            check(scan(&mut session, TREE, &snapshot, Direction::Forward, 100).unwrap());
            engine.close().unwrap();
        });
        assert_eq!(outcome.halt, None);
    }
}

/// Inserts a key whose first byte is unique, as soon as no open transaction is in the way.
fn insert(session: &mut Session, key: [u8; 2], value: &[u8]) {
    let snapshot = session.snapshot();
    while let Unique::Blocked(_) = session.put_unique(TREE, &key, 1, value, &snapshot).unwrap() {
        wait::yield_now();
    }
}

/// A step of a rollback that merges leaves is run again, and the key may have a new owner by then.
#[test]
fn a_repeated_undo_spares_the_next_writer() {
    race(
        |session| {
            for key in (0..20).step_by(2) {
                (key..key + 2).for_each(|key| insert(session, [key, 0], &[1; 5000]));
                scheduler::dawdle(5000);
                session.rollback();
            }
        },
        |session| {
            for key in (1..20).step_by(2) {
                scheduler::dawdle(20_000);
                insert(session, [key, 0], &[2]);
                commit(session);
            }
        },
        |rows| assert_eq!(rows.len(), 10, "a committed row is gone"),
    );
}

#[test]
fn two_inserts_of_one_unique_value_never_both_succeed() {
    fn insert_all<const SUFFIX: u8>(session: &mut Session) {
        for value in 0..20 {
            insert(session, [value, SUFFIX], &[]);
            commit(session);
        }
    }
    race(insert_all::<1>, insert_all::<2>, |rows| {
        assert_eq!(rows.len(), 20, "a value is there twice")
    });
}
