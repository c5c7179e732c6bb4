//! A small database, and its files as bytes.

use std::collections::BTreeMap;
use std::sync::Arc;
use unlatch_base::fs::{FileSystem, MemoryFileSystem, Open};
use unlatch_engine::{Direction, Durability, Engine, Options, Result, Session, TreeId};
use unlatch_simulator::{Rows, scan, scheduler};

pub const SEGMENT_BYTES: u64 = 64 << 10;

pub type Content = BTreeMap<TreeId, Rows>;

/// Runs a test on the simulator's scheduler, which makes it repeatable and notices a hang.
pub fn simulated(test: impl FnOnce() + 'static) {
    assert_eq!(scheduler::run(0, 100_000, test).halt, None);
}

pub fn options() -> Options {
    Options {
        cache_bytes: 0,
        log_buffer_bytes: 0,
        max_log_bytes: 512 << 10,
        segment_bytes: SEGMENT_BYTES,
        ..Options::default()
    }
}

pub fn open(files: &MemoryFileSystem, options: Options) -> (Engine, Session) {
    let engine = Engine::open(Arc::new(files.clone()), options).unwrap();
    let session = engine.session(1, Arc::default());
    (engine, session)
}

pub fn commit(session: &mut Session) {
    session.commit(Durability::Synchronous, || {}).unwrap();
    session.await_floor();
}

/// Recovers, verifies and reads everything.
pub fn recover(files: &MemoryFileSystem) -> Result<Content> {
    let (engine, mut content) = (Engine::open(Arc::new(files.clone()), options())?, Content::new());
    let mut session = engine.session(1, Arc::default());
    let outcome = engine.verify(|_, _| {}).and_then(|trees| {
        trees.into_iter().try_for_each(|tree| {
            let snapshot = session.snapshot();
            content.insert(tree, scan(&mut session, tree, &snapshot, Direction::Forward, 100)?);
            Ok(())
        })
    });
    engine.close()?;
    outcome.map(|()| content)
}

/// A killed process's files. They hold a checkpoint with an open transaction, and then 80 commits
/// in three segments of log.
pub struct Sample {
    files: MemoryFileSystem,
    pub content: Content,
    /// The same, at an earlier checkpoint.
    pub earlier: MemoryFileSystem,
    /// Where each of those commits begins in the log, and where the last ends.
    pub commits: Vec<u64>,
}

impl Sample {
    pub fn new() -> Self {
        let files = MemoryFileSystem::default();
        let (engine, mut session) = open(&files, Options { max_log_bytes: 1 << 30, ..options() });
        let tree = session.create_tree().unwrap();
        let mut earlier = files.after_kill();
        for round in 0..4 {
            (0..40).for_each(|key| session.put(tree, &[key], &[round; 1000]).unwrap());
            commit(&mut session);
            engine.checkpoint().unwrap();
            if round == 1 {
                earlier = files.after_kill();
            }
        }
        let mut unfinished = engine.session(2, Arc::default());
        unfinished.put(tree, b"never committed", &[9; 100]).unwrap();
        engine.checkpoint().unwrap();
        let mut commits = vec![engine.log_inserted().0];
        for key in 0..80 {
            session.put(TreeId::ROOT, &[key], &[key; 2000]).unwrap();
            commit(&mut session);
            commits.push(engine.log_inserted().0);
        }
        let files = files.after_kill();
        drop(unfinished);
        engine.close().unwrap();
        let content = recover(&files.after_kill()).unwrap();
        assert!(content.values().map(Rows::len).eq([80, 40]));
        Self { files, content, earlier, commits }
    }

    pub fn files(&self) -> MemoryFileSystem {
        self.files.after_kill()
    }
}

/// The file and the offset of a position in the log.
pub fn in_log(position: u64) -> (String, usize) {
    (format!("log/{:016X}", position / SEGMENT_BYTES), (position % SEGMENT_BYTES) as usize)
}

pub fn read(files: &MemoryFileSystem, name: &str) -> Vec<u8> {
    let file = files.open(name, Open::Existing).unwrap();
    let mut bytes = vec![0; file.size().unwrap() as usize];
    file.read_at(&mut bytes, 0).unwrap();
    bytes
}

pub fn edit(files: &MemoryFileSystem, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = read(files, name);
    change(&mut bytes);
    files.open(name, Open::Create).unwrap().write_at(&bytes, 0).unwrap();
}
