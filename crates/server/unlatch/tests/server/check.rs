//! `unlatch check`, and how a server reports damage (R6).

use crate::process::Server;
use rustix::process::Signal;
use std::sync::Arc;
use unlatch_base::fs::OsFileSystem;
use unlatch_engine::{Cursor, Direction, Durability, Engine, Options, TreeId};

fn stopped_server(signal: Signal) -> Server {
    let mut server = Server::start(&[]);
    server.connect().run(
        "CREATE TABLE t (id int PRIMARY KEY, word text);
         CREATE INDEX by_word ON t (word DESC);
         CREATE EXTENSION pg_trgm;
         CREATE INDEX by_trigrams ON t USING gin (word gin_trgm_ops) WHERE id % 10 = 0;
         INSERT INTO t SELECT id, 'needle' || id FROM generate_series(1, 3000) AS id;
         UPDATE t SET word = NULL WHERE id % 7 = 0;
         DELETE FROM t WHERE id > 2000",
    );
    assert!(server.check().unwrap_err().contains("is in use"));
    server.stop(signal);
    server
}

#[test]
fn a_directory_is_sound_after_a_kill() {
    assert_eq!(stopped_server(Signal::KILL).check(), Ok(()));
}

#[test]
fn a_flipped_bit_is_reported_with_its_place_and_never_served() {
    let mut server = stopped_server(Signal::TERM);
    // With recovery's work done, only reading the table meets the damage.
    server.check().unwrap();
    let path = server.data().join("pages");
    let mut bytes = std::fs::read(&path).unwrap();
    for at in 0..bytes.len() {
        bytes[at] ^= u8::from(bytes[at..].starts_with(b"needle1000"));
    }
    std::fs::write(path, bytes).unwrap();
    assert!(server.check().unwrap_err().contains("file \"pages\" is damaged at byte"));

    server.respawn();
    server.await_ready();
    let error = server.connect().try_query("SELECT sum(id) FROM t").unwrap().err().unwrap();
    assert_eq!(error.code, "XX001");
}

#[test]
fn an_index_that_disagrees_with_its_table_is_named() {
    let server = stopped_server(Signal::TERM);
    let files = Arc::new(OsFileSystem::open(&server.data()).unwrap());
    let engine = Engine::open(files, Options::default()).unwrap();
    let (mut session, mut cursor) = (engine.session(1, Arc::default()), Cursor::default());
    let (trees, snapshot) = (engine.verify(|_, _| {}).unwrap(), session.snapshot());
    for tree in trees.into_iter().filter(|&tree| tree != TreeId::ROOT) {
        cursor.seek(tree, &[], None, Direction::Forward);
        session.fetch(&mut cursor, &snapshot, 1).unwrap();
        if let Some(row) = cursor.entries().find(|entry| entry.value.ends_with(b"needle1")) {
            session.remove(tree, row.key).unwrap();
        }
    }
    session.commit(Durability::Synchronous, || {}).unwrap();
    drop(session);
    engine.close().unwrap();
    drop(engine);
    let complaint = server.check().unwrap_err();
    assert!(
        complaint.contains("index \"t_pkey\" and table \"t\" disagree about row 1\n"),
        "{complaint}"
    );
}
