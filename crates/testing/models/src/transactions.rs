//! Commit and rollback against snapshots, purge and the checkpoint's cut.

use crate::tasks::{Bounds, explore, race, run_rounds, spawn};
use std::sync::Arc;
use unlatch_base::fs::MemoryFileSystem;
use unlatch_engine::{Cursor, Durability, Engine, LockMode, Options, Session, Snapshot, TreeId};

const OLD: u8 = 1;
const NEW: u8 = 2;

fn open(files: &MemoryFileSystem) -> Engine {
    let options = Options {
        workers: 2,
        cache_bytes: 0,
        log_buffer_bytes: 0,
        segment_bytes: 64 << 10,
        fsync: false,
        ..Options::default()
    };
    Engine::open(Arc::new(files.clone()), options).unwrap()
}

/// An engine whose one row is [`OLD`], a session that has made it [`NEW`], and another session.
fn start(files: &MemoryFileSystem) -> (Engine, Session, Session) {
    let engine = open(files);
    run_rounds("log allocator", 1);
    let [mut writer, other] = [1, 2].map(|id| engine.session(id, Arc::default()));
    writer.load(TreeId::ROOT, b"row", &[OLD]).unwrap();
    commit(&mut writer);
    writer.put(TreeId::ROOT, b"row", &[NEW]).unwrap();
    (engine, writer, other)
}

fn commit(session: &mut Session) {
    session.commit(Durability::Synchronous, || {}).unwrap();
    session.await_floor();
}

fn read(session: &mut Session, snapshot: &Snapshot) -> Option<u8> {
    let cursor = &mut Cursor::default();
    session.get(TreeId::ROOT, b"row", snapshot, cursor).unwrap().map(|entry| entry.value[0])
}

fn read_newly(session: &mut Session) -> Option<u8> {
    let snapshot = session.snapshot();
    read(session, &snapshot)
}

/// The first round finds the lane's page of undo still fresh; the second frees it.
fn purge() {
    run_rounds("purge", 2);
}

#[test]
fn a_snapshot_ahead_of_the_flush_never_changes_its_mind() {
    explore(Bounds { preemptions: 3, stale_loads: 2 }, || {
        let (engine, mut writer, mut reader) = start(&MemoryFileSystem::default());
        let (mut reader, snapshot, seen) = race(64, || {
            let reader = spawn(1, move || {
                // Raises the floor to the last reservation, stamped or not (trap 4).
                assert!(reader.try_lock_table(1, LockMode::Share));
                let snapshot = reader.snapshot();
                let seen = read(&mut reader, &snapshot);
                (reader, snapshot, seen)
            });
            writer.commit(Durability::Synchronous, || {}).unwrap();
            reader.join()
        });
        assert_eq!(read(&mut engine.session(3, Arc::default()), &snapshot), seen);
        assert_eq!(read(&mut reader, &snapshot), seen);
    });
}

#[test]
fn purge_spares_what_a_snapshot_needs_and_shows_nothing_before_its_sync() {
    explore(Bounds { preemptions: 3, stale_loads: 2 }, || {
        let (engine, mut writer, mut reader) = start(&MemoryFileSystem::default());
        writer.commit(Durability::Synchronous, || {}).unwrap();
        let end = engine.log_inserted();
        race(96, || {
            let reader = spawn(1, move || {
                let seen = read_newly(&mut reader);
                assert!(seen == Some(OLD) || (seen == Some(NEW) && engine.log_flushed() >= end));
                reader.release_snapshots();
                reader
            });
            purge();
            reader.join()
        });
    });
}

#[test]
fn a_reader_never_sees_what_is_rolled_back_and_purged() {
    explore(Bounds { preemptions: 2, stale_loads: 2 }, || {
        let (_engine, mut writer, mut reader) = start(&MemoryFileSystem::default());
        race(96, || {
            let reader = spawn(1, move || (read_newly(&mut reader), reader));
            writer.rollback();
            purge();
            assert_eq!(reader.join().0, Some(OLD));
        });
    });
}

#[test]
fn a_cut_falls_before_a_commit_or_after_it() {
    explore(Bounds { preemptions: 3, stale_loads: 2 }, || {
        let files = MemoryFileSystem::default();
        let (engine, mut writer, _) = start(&files);
        race(192, || {
            let checkpointer = spawn(1, move || engine.checkpoint().unwrap());
            commit(&mut writer);
            checkpointer.join();
        });
        assert_eq!(read_newly(&mut open(&files).session(1, Arc::default())), Some(NEW));
    });
}
