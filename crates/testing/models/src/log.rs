//! Reserve, fill and flush.

use crate::tasks::{Bounds, explore, pretend_busy, race, run_rounds, spawn, with_background};
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::fs::MemoryFileSystem;
use unlatch_base::sync::{AtomicU64, Daemon, Ordering::Relaxed, Progress};
use unlatch_wal::{Appender, Draft, Identity, Log, Lsn, Options, Reader, Urgency};

const IDENTITY: Identity = Identity { incarnation: 1, segment_bytes: 16 << 10 };

fn start(files: &MemoryFileSystem) -> (Arc<Log>, [Appender; 2]) {
    let options = Options { identity: IDENTITY, ring_bytes: 0, appenders: 2, sync: true };
    let (log, mut appenders) = Log::start(Arc::new(files.clone()), options, Lsn(0)).unwrap();
    run_rounds("log allocator", 1);
    assert!(appenders.iter_mut().all(|it| log.has_room(it, &Draft::new(b"any", b""))));
    (log, appenders.try_into().ok().unwrap())
}

fn append(log: &Log, appender: &mut Appender, urgency: Urgency) -> Lsn {
    let draft = Draft::new(b"head", b"body");
    let place = log.reserve(appender, &draft, urgency);
    let end = place.end();
    place.fill();
    end
}

/// Where the whole records in the files end.
fn stored(files: &MemoryFileSystem) -> Lsn {
    let (mut reader, mut end) = (Reader::new(Arc::new(files.clone()), IDENTITY).unwrap(), Lsn(0));
    while let Some(record) = reader.next(end).unwrap() {
        end = record.end;
    }
    end
}

#[test]
fn a_flush_passes_only_whole_records() {
    explore(Bounds { preemptions: 3, stale_loads: 2 }, || {
        let files = MemoryFileSystem::default();
        let (log, [mut first, mut second]) = start(&files);
        race(32, || {
            let other = Arc::clone(&log);
            let other = spawn(1, move || append(&other, &mut second, Urgency::Durable));
            append(&log, &mut first, Urgency::Durable);
            run_rounds("log flusher", 1);
            other.join();
        });
        assert_eq!(stored(&files), log.durable());
    });
}

#[test]
fn a_commit_always_wakes_the_flusher_and_is_woken_by_it() {
    explore(Bounds { preemptions: 2, stale_loads: 2 }, || {
        let files = MemoryFileSystem::default();
        let (log, [mut appender, _]) = start(&files);
        pretend_busy();
        race(32, || {
            with_background("log flusher", || {
                let end = append(&log, &mut appender, Urgency::Durable);
                log.wait_visible(end);
                assert_eq!(stored(&files), end);
            });
        });
    });
}

#[test]
fn nothing_becomes_visible_past_a_commit_that_awaits_its_sync() {
    explore(Bounds { preemptions: 1, stale_loads: 2 }, || {
        let (log, [mut first, mut second]) = start(&MemoryFileSystem::default());
        race(32, || {
            with_background("log flusher", || {
                let other = Arc::clone(&log);
                let other = spawn(1, move || append(&other, &mut second, Urgency::Durable));
                let end = append(&log, &mut first, Urgency::Buffered);
                log.wait_visible(end);
                let durable = log.durable();
                let synchronous = other.join();
                assert!(synchronous > end || durable >= synchronous);
            });
        });
    });
}

#[test]
fn a_wake_that_finds_another_pending_is_not_lost() {
    explore(Bounds { preemptions: 2, stale_loads: 2 }, || {
        let (daemon, shared) =
            (Daemon::default(), Arc::new((AtomicU64::new(1), Progress::new(1, 1))));
        let ((wanted, done), own) = (&*shared, Arc::clone(&shared));
        let round = move || {
            own.1.advance(own.0.load(Relaxed));
            Duration::from_secs(1)
        };
        daemon.start("follower", round).unwrap();
        race(16, || {
            with_background("follower", || {
                for value in [2, 3] {
                    wanted.store(value, Relaxed);
                    daemon.wake();
                }
                done.wait_for(3);
            });
        });
    });
}
