use crate::{Appender, Draft, Identity, Log, Lsn, Options, Reader, Urgency};
use std::sync::Arc;
use unlatch_base::fs::{FileSystem, MemoryFileSystem, Open};
use unlatch_base::{Error, Result};

const IDENTITY: Identity = Identity { incarnation: 7, segment_bytes: 64 << 10 };

fn start(files: &MemoryFileSystem, appenders: usize) -> (Arc<Log>, Vec<Appender>) {
    let options = Options { identity: IDENTITY, ring_bytes: 0, appenders, sync: true };
    Log::start(Arc::new(files.clone()), options, Lsn(0)).unwrap()
}

fn append(log: &Log, appender: &mut Appender, head: &[u8], body: &[u8], urgency: Urgency) -> Lsn {
    let draft = Draft::new(head, body);
    while !log.has_room(appender, &draft) {
        log.wait_for_room().unwrap();
    }
    let place = log.reserve(appender, &draft, urgency);
    let end = place.end();
    place.fill();
    end
}

fn read_all(files: MemoryFileSystem, identity: Identity, mut at: Lsn) -> Result<Vec<Vec<u8>>> {
    let (mut reader, mut records) = (Reader::new(Arc::new(files), identity)?, Vec::new());
    while let Some(record) = reader.next(at)? {
        records.push([record.head, record.body].concat());
        at = record.end;
    }
    Ok(records)
}

/// A log of `count` records of about a kilobyte, each synced before the next.
fn synced_log(count: u8) -> MemoryFileSystem {
    let files = MemoryFileSystem::default();
    let (log, mut appenders) = start(&files, 1);
    for number in 0..count {
        log.wait_visible(append(&log, &mut appenders[0], &[number], &[9; 999], Urgency::Durable));
    }
    log.stop();
    files
}

#[test]
fn records_of_many_writers_survive_whole_and_in_order() {
    let files = MemoryFileSystem::default();
    let (log, appenders) = start(&files, 4);
    let body = |number: u8| vec![number; usize::from(number) * 61];
    std::thread::scope(|scope| {
        for (writer, mut appender) in (0..).zip(appenders) {
            let log = &log;
            scope.spawn(move || {
                let mut end = Lsn(0);
                for number in 0..=255 {
                    end = append(log, &mut appender, &[writer], &body(number), Urgency::Durable);
                }
                log.wait_visible(end);
            });
        }
    });
    let records = read_all(files.after_power_loss(1), IDENTITY, Lsn(0)).unwrap();
    log.stop();
    for writer in 0..4 {
        let own = records.iter().filter(|record| record[0] == writer).map(|it| it[1..].to_vec());
        assert!(own.eq((0..=255).map(body)));
    }
}

#[test]
fn a_buffered_record_is_not_visible_before_an_earlier_durable_one() {
    let files = MemoryFileSystem::default();
    let (log, mut appenders) = start(&files, 2);
    let first = append(&log, &mut appenders[1], b"sync", b"", Urgency::Durable);
    log.wait_visible(append(&log, &mut appenders[0], b"async", b"", Urgency::Buffered));
    assert!(log.durable() >= first);
    log.stop();
}

#[test]
fn another_incarnation_or_a_recycled_segment_replays_nothing() {
    let other = Identity { incarnation: 8, ..IDENTITY };
    assert!(read_all(synced_log(5), other, Lsn(0)).unwrap().is_empty());

    let files = synced_log(5);
    files.rename("log/0000000000000000", "log/0000000000000001").unwrap();
    assert!(read_all(files, IDENTITY, Lsn(64 << 10)).unwrap().is_empty());
}

#[test]
fn only_the_last_record_may_be_torn() {
    let spoil = |offset| {
        let files = synced_log(10);
        let segment = files.open("log/0000000000000000", Open::Existing).unwrap();
        segment.write_at(&[0xff], offset).unwrap();
        read_all(files, IDENTITY, Lsn(0))
    };
    assert_eq!(spoil(9 * 1024 + 100).unwrap().len(), 9);
    for offset in [3 * 1024, 3 * 1024 + 100] {
        assert!(matches!(spoil(offset), Err(Error::Damaged(damage)) if damage.offset == 3 * 1024));
    }
}

#[test]
fn a_missing_segment_is_damage() {
    let files = synced_log(200);
    files.remove("log/0000000000000001").unwrap();
    assert!(matches!(read_all(files, IDENTITY, Lsn(0)), Err(Error::Damaged(_))));
}
