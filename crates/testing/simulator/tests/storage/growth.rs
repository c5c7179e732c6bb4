//! Files stay small with no maintenance, and no counter wraps (R9).

use crate::database::{commit, open, options, recover, simulated};
use std::time::Duration;
use unlatch_base::fs::MemoryFileSystem;
use unlatch_base::wait;
use unlatch_engine::{Error, Options, RowId, Session, TreeId};

/// Checks that the last half of the rounds needs hardly more space than the first half did, and
/// far less than was written.
fn reaches_a_steady_size(round: impl Fn(&mut Session, TreeId, u64) + 'static) {
    simulated(move || {
        let files = MemoryFileSystem::default();
        let (engine, mut session) = open(&files, options());
        let (tree, mut peaks) = (session.create_tree().unwrap(), [0; 2]);
        for number in 0..400 {
            round(&mut session, tree, number);
            commit(&mut session);
            wait::sleep(Duration::from_millis(30));
            peaks[number as usize / 200] = files.used_bytes().max(peaks[number as usize / 200]);
        }
        assert!(engine.log_inserted().0 > 18 << 20);
        assert!(peaks[1] <= peaks[0] * 5 / 4 && peaks[1] < 4 << 20, "{peaks:?}");
        engine.close().unwrap();
        recover(&files).unwrap();
    });
}

#[test]
fn updates_reach_a_steady_size() {
    reaches_a_steady_size(|session, tree, round| {
        for key in (round * 50..).take(50).map(|key| key * 7 % 500) {
            session.put(tree, &key.to_be_bytes(), &[round as u8; 1000]).unwrap();
        }
    });
}

#[test]
fn a_queue_reaches_a_steady_size() {
    reaches_a_steady_size(|session, tree, _| {
        for _ in 0..50 {
            if let Some(old) = session.append(tree, &[1; 1000]).unwrap().0.checked_sub(500) {
                session.remove(tree, &RowId(old).to_key()).unwrap();
            }
        }
    });
}

#[test]
fn dropped_and_rolled_back_trees_leave_their_space_to_the_next() {
    reaches_a_steady_size(|session, _, _| {
        let savepoint = session.savepoint();
        for attempt in 0..2 {
            let tree = session.create_tree().unwrap();
            (0..50).for_each(|_| _ = session.load_row(tree, &[1; 1000]).unwrap());
            if attempt == 0 {
                session.rollback_to(&savepoint)
            } else {
                session.drop_tree(tree).unwrap()
            }
        }
    });
}

#[test]
fn a_large_drop_returns_its_space_unasked() {
    simulated(|| {
        let files = MemoryFileSystem::default();
        let (engine, mut session) = open(&files, Options { segment_bytes: 1 << 20, ..options() });
        let tree = session.create_tree().unwrap();
        (0..9000).for_each(|_| _ = session.load_row(tree, &[1; 4200]).unwrap());
        commit(&mut session);
        engine.checkpoint().unwrap();
        assert!(files.used_bytes() > 70 << 20);
        session.drop_tree(tree).unwrap();
        commit(&mut session);
        wait::sleep(Duration::from_secs(5));
        assert!(files.used_bytes() < 8 << 20, "{}", files.used_bytes());
        engine.close().unwrap();
    });
}

#[test]
fn a_full_disk_can_be_left_by_a_large_rollback_and_a_drop() {
    simulated(|| {
        let files = MemoryFileSystem::default();
        let (engine, mut session) = open(&files, options());
        let tree = session.create_tree().unwrap();
        (0..600).for_each(|_| _ = session.load_row(tree, &[1; 4200]).unwrap());
        commit(&mut session);
        (1..=500).for_each(|row| session.put(tree, &RowId(row).to_key(), &[2; 4200]).unwrap());
        engine.checkpoint().unwrap();
        files.set_capacity(Some(files.used_bytes()));
        let refusal =
            std::iter::repeat_with(|| session.append(tree, &[3; 4200])).find(Result::is_err);
        assert!(matches!(refusal, Some(Err(Error::DiskFull))));
        session.rollback();
        let rows = recover(&files.after_kill()).unwrap().remove(&tree).unwrap();
        assert!(rows.len() == 600 && rows.values().all(|value| **value == [1; 4200]));

        session.drop_tree(tree).unwrap();
        commit(&mut session);
        wait::sleep(Duration::from_secs(1));
        (0..100).for_each(|_| _ = session.append(TreeId::ROOT, &[4; 4200]).unwrap());
        commit(&mut session);
        engine.close().unwrap();
    });
}

#[test]
fn checkpoints_go_on_when_others_take_all_space_that_is_freed() {
    simulated(|| {
        let files = MemoryFileSystem::default();
        let (engine, mut session) = open(&files, options());
        session.put(TreeId::ROOT, b"key", b"value").unwrap();
        commit(&mut session);
        files.set_capacity(Some(0));
        (0..3).for_each(|_| engine.checkpoint().unwrap());
        engine.close().unwrap();
    });
}

#[test]
fn counters_pass_32_bits_unnoticed() {
    simulated(|| {
        let mut files = MemoryFileSystem::default();
        for life in 0..5 {
            let (engine, mut session) =
                open(&files, Options { first_count: (1 << 32) - 3, ..options() });
            assert_eq!(engine.log_inserted().0 > 1 << 32, life > 1);
            (0..50).for_each(|key| session.put(TreeId::ROOT, &[key], &[life; 1000]).unwrap());
            commit(&mut session);
            files = files.after_power_loss(life.into());
            engine.close().unwrap();
            let rows = recover(&files.after_kill()).unwrap().remove(&TreeId::ROOT).unwrap();
            assert_eq!(rows.values().filter(|&value| **value == [life; 1000]).count(), 50);
        }
    });
}
