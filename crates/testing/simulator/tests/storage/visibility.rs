//! What others see of a commit that is stamped, while its client has not yet waited for the sync.

use crate::database::{open, options, recover, simulated};
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::fs::MemoryFileSystem;
use unlatch_base::wait;
use unlatch_engine::{Cursor, Durability, LockMode, TreeId};

/// True if a reader finds the row, which must then survive a power loss.
fn is_seen(writer_mode: LockMode, pause: Duration, reader_mode: LockMode) -> bool {
    let files = MemoryFileSystem::default();
    let (engine, mut writer) = open(&files, options());
    assert!(writer.try_lock_table(1, writer_mode));
    writer.put(TreeId::ROOT, b"key", b"value").unwrap();
    writer.commit(Durability::Synchronous, || {}).unwrap();
    wait::sleep(pause);

    let mut reader = engine.session(2, Arc::default());
    assert!(reader.try_lock_table(1, reader_mode));
    let (snapshot, mut cursor) = (reader.snapshot(), Cursor::default());
    let seen = reader.get(TreeId::ROOT, b"key", &snapshot, &mut cursor).unwrap().is_some();
    reader.await_floor();
    let survivors = recover(&files.after_power_loss(0)).unwrap()[&TreeId::ROOT].len();
    assert!(!seen || survivors == 1, "a row that was shown is lost");
    engine.close().unwrap();
    seen
}

#[test]
fn a_table_lock_hands_over_the_commits_made_under_it() {
    use LockMode::{AccessExclusive, AccessShare, RowExclusive, Share};
    simulated(|| {
        assert!(!is_seen(RowExclusive, Duration::ZERO, AccessShare));
        assert!(is_seen(RowExclusive, Duration::ZERO, Share), "a strong locker misses a commit");
        assert!(is_seen(AccessExclusive, Duration::ZERO, AccessShare), "an unlock came too soon");
    });
}

#[test]
fn purge_never_shows_a_commit_before_its_sync() {
    simulated(|| {
        let after = |pause| is_seen(LockMode::RowExclusive, pause, LockMode::AccessShare);
        let seen: Vec<_> = (0..10).map(|step| after(Duration::from_millis(30) * step)).collect();
        assert!(!seen[0] && seen[9]);
    });
}
