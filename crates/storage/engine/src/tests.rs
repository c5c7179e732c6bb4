//! Seeded histories of several transactions, against a model, with power cuts.

use crate::*;
use fastrand::Rng;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::fs::MemoryFileSystem;

type Map = BTreeMap<Vec<u8>, Vec<u8>>;
/// A transaction's changes, in order.
type Writes = Vec<(Vec<u8>, Option<Vec<u8>>)>;

const TREE: TreeId = TreeId::ROOT;
const LIMITS: WaitLimits =
    WaitLimits { lock_timeout: None, deadlock_timeout: Duration::from_millis(20) };

/// Everything is as small as it can be, so that everything spills and wraps.
fn open(files: &MemoryFileSystem) -> Engine {
    let options = Options {
        workers: 2,
        cache_bytes: 0,
        log_buffer_bytes: 0,
        max_log_bytes: 256 << 10,
        segment_bytes: 64 << 10,
        first_count: (1 << 32) - 3,
        ..Options::default()
    };
    let engine = Engine::open(Arc::new(files.clone()), options).unwrap();
    engine.verify(|_, _| {}).unwrap();
    engine
}

fn read(session: &mut Session, tree: TreeId, snapshot: &Snapshot) -> Map {
    let (mut cursor, mut found) = (Cursor::default(), Map::new());
    cursor.seek(tree, &[], None, Direction::Forward);
    while session.fetch(&mut cursor, snapshot, 20).unwrap() {
        found.extend(cursor.entries().map(|entry| (entry.key.to_vec(), entry.value.to_vec())));
    }
    found
}

fn read_committed(engine: &Engine, tree: TreeId) -> Map {
    let mut session = engine.session(99, Arc::default());
    let snapshot = session.snapshot();
    read(&mut session, tree, &snapshot)
}

fn commit(session: &mut Session) {
    session.commit(Durability::Synchronous, || {}).unwrap();
    session.await_floor();
}

fn overlay(mut map: Map, writes: &Writes) -> Map {
    for (key, value) in writes.iter().cloned() {
        match value {
            Some(value) => map.insert(key, value),
            None => map.remove(&key),
        };
    }
    map
}

struct Client {
    session: Session,
    writes: Writes,
    savepoints: Vec<(Savepoint, usize)>,
    held: Option<(Snapshot, Map)>,
}

impl Client {
    fn new(engine: &Engine, id: u32) -> Self {
        Self {
            session: engine.session(id, Arc::default()),
            writes: vec![],
            savepoints: vec![],
            held: None,
        }
    }

    fn write(&mut self, random: &mut Rng, committed: &Map, locked: impl Fn(&[u8]) -> bool) {
        let key = random.u16(..300).to_be_bytes().to_vec();
        let value = (random.u8(..3) > 0).then(|| vec![random.u8(..); random.usize(..2500)]);
        let (snapshot, mut cursor) = (self.session.snapshot(), Cursor::default());
        let own = self.writes.iter().rfind(|write| write.0 == key).map(|write| write.1.as_ref());
        let expected = own.unwrap_or(committed.get(&key)).map(Vec::as_slice);
        match self.session.newest(TREE, &key, &snapshot, &mut cursor).unwrap() {
            Newest::Blocked(_) => return assert!(locked(&key)),
            Newest::Committed(entry) | Newest::Own(entry) => {
                assert_eq!(Some(entry.value), expected);
                assert!(self.session.replace(TREE, &key, entry.version, value.as_deref()).unwrap());
            }
            Newest::Deleted { .. } => {
                assert_eq!(None, expected);
                let Some(value) = &value else { return };
                let outcome = self.session.put_unique(TREE, &key, 2, value, &snapshot);
                assert!(matches!(outcome, Ok(Unique::Inserted)));
            }
        }
        assert!(!locked(&key));
        self.writes.push((key, value));
    }

    fn step(&mut self, random: &mut Rng, committed: &mut Map, locked: impl Fn(&[u8]) -> bool) {
        match random.u8(..100) {
            0..6 => {
                if random.u8(..4) == 0 {
                    self.session.rollback();
                } else {
                    commit(&mut self.session);
                    *committed = overlay(std::mem::take(committed), &self.writes);
                }
                (self.writes, self.savepoints, self.held) = Default::default();
            }
            6..10 => self.savepoints.push((self.session.savepoint(), self.writes.len())),
            10..13 if !self.savepoints.is_empty() => {
                self.savepoints.truncate(random.usize(1..=self.savepoints.len()));
                let (savepoint, writes) = self.savepoints[self.savepoints.len() - 1];
                self.session.rollback_to(&savepoint);
                self.writes.truncate(writes);
                self.held = None;
            }
            13..18 => {
                let fresh = || (self.session.snapshot(), overlay(committed.clone(), &self.writes));
                let (snapshot, expected) = self.held.take().unwrap_or_else(fresh);
                assert!(read(&mut self.session, TREE, &snapshot) == expected);
                self.held = random.bool().then_some((snapshot, expected));
            }
            _ => self.write(random, committed, locked),
        }
    }
}

#[test]
fn random_histories_match_the_model_through_power_cuts() {
    for seed in 0..6 {
        let (random, mut committed) = (&mut Rng::with_seed(seed), Map::new());
        let mut files = MemoryFileSystem::default();
        for _life in 0..4 {
            let engine = open(&files);
            assert!(read_committed(&engine, TREE) == committed, "seed {seed}");
            let mut clients: Vec<_> = (0..4).map(|id| Client::new(&engine, id)).collect();
            for _ in 0..random.usize(..1500) {
                unlatch_base::wait::set_worker(random.usize(..2));
                let mut client = clients.swap_remove(random.usize(..clients.len()));
                let locked =
                    |key: &[u8]| clients.iter().flat_map(|it| &it.writes).any(|it| it.0 == key);
                client.step(random, &mut committed, locked);
                clients.push(client);
                if random.u8(..200) == 0 {
                    engine.checkpoint().unwrap();
                }
            }
            files = files.after_power_loss(random.u64(..));
            drop(clients);
            engine.close().unwrap();
        }
    }
}

#[test]
fn trees_come_and_go_with_their_transactions() {
    let files = MemoryFileSystem::default();
    let engine = open(&files);
    let mut session = engine.session(1, Arc::default());
    let filled = |session: &mut Session| {
        let tree = session.create_tree().unwrap();
        (0..200).for_each(|_| _ = session.load_row(tree, &[7; 3000]).unwrap());
        tree
    };
    let (kept, dropped) = (filled(&mut session), filled(&mut session));
    commit(&mut session);

    let savepoint = session.savepoint();
    filled(&mut session);
    session.drop_tree(kept).unwrap();
    session.rollback_to(&savepoint);
    session.drop_tree(dropped).unwrap();
    engine.checkpoint().unwrap();
    commit(&mut session);
    filled(&mut session);

    let recovered = open(&files.after_power_loss(1));
    assert_eq!(recovered.verify(|_, _| {}).unwrap(), [TREE, kept]);
    assert_eq!(read_committed(&recovered, kept).len(), 200);
    assert_eq!(recovered.session(1, Arc::default()).append(kept, b"").unwrap(), RowId(201));
    drop(session);
    [engine, recovered].iter().for_each(|engine| engine.close().unwrap());
}

/// Adds to a counter as READ COMMITTED would.
fn add(session: &mut Session, key: &[u8], amount: i64) -> Result<()> {
    let (snapshot, mut cursor) = (session.snapshot(), Cursor::default());
    loop {
        match session.newest(TREE, key, &snapshot, &mut cursor)? {
            Newest::Blocked(blocker) => session.wait_for(blocker, LIMITS)?,
            Newest::Committed(entry) | Newest::Own(entry) => {
                let sum = i64::from_le_bytes(entry.value.try_into().unwrap()) + amount;
                if session.replace(TREE, key, entry.version, Some(&sum.to_le_bytes()))? {
                    session.leave_row_queue();
                    return Ok(());
                }
            }
            Newest::Deleted { .. } => panic!("counters are never deleted"),
        }
    }
}

#[test]
fn concurrent_transfers_balance_in_every_snapshot_and_keys_stay_unique() {
    let engine = open(&MemoryFileSystem::default());
    let mut session = engine.session(0, Arc::default());
    (0..8).for_each(|key| session.put(TREE, &[key], &[0; 8]).unwrap());
    let index = session.create_tree().unwrap();
    commit(&mut session);
    let client = |id: u8| {
        unlatch_base::wait::set_worker(id.into());
        let (mut session, mut random) =
            (engine.session(id.into(), Arc::default()), Rng::with_seed(id.into()));
        for round in 0..200 {
            let snapshot = session.snapshot();
            let balances = read(&mut session, TREE, &snapshot).into_values();
            assert_eq!(
                balances.map(|it| i64::from_le_bytes(it.try_into().unwrap())).sum::<i64>(),
                0
            );
            while let Unique::Blocked(blocker) =
                session.put_unique(index, &[round, id], 1, &[], &snapshot).unwrap()
            {
                session.wait_for(blocker, LIMITS).unwrap();
            }
            commit(&mut session);
            match [5, -5]
                .into_iter()
                .try_for_each(|amount| add(&mut session, &[random.u8(..8)], amount))
            {
                Ok(()) => commit(&mut session),
                Err(Error::Deadlock(_)) => session.rollback(),
                Err(error) => panic!("{error}"),
            }
        }
    };
    std::thread::scope(|scope| (1..5).for_each(|id| _ = scope.spawn(move || client(id))));
    assert!(read_committed(&engine, index).keys().map(|key| key[0]).eq(0..200));
    assert!(engine.locks().is_empty());
    engine.close().unwrap();
}

/// Whether the lock is granted at once.
fn try_lock(session: &mut Session, row: RowId, mode: RowLock) -> bool {
    let (snapshot, mut cursor) = (session.snapshot(), Cursor::default());
    let newest = session.lock_row(TREE, &row.to_key(), mode, &snapshot, &mut cursor).unwrap();
    matches!(newest, Newest::Committed(_) | Newest::Own(_))
}

#[test]
fn rows_that_share_undo_are_seen_and_taken_back_as_if_they_did_not() {
    let files = MemoryFileSystem::default();
    let engine = open(&files);
    let [mut one, mut other] = [1, 2].map(|id| engine.session(id, Arc::default()));
    let add = |session: &mut Session, rows| {
        (0..rows).for_each(|_| _ = session.append(TREE, &[7; 300]).unwrap())
    };
    add(&mut one, 100);
    let (snapshot, undo) = (one.snapshot(), one.changes_so_far());
    add(&mut one, 10);
    assert!(one.changes_so_far() - undo < 20, "ten rows took more than two records");
    add(&mut one, 10);
    let savepoint = one.savepoint();
    for _ in 0..70 {
        add(&mut one, 3);
        add(&mut other, 1);
    }
    commit(&mut other);
    assert_eq!(read(&mut one, TREE, &snapshot).len(), 100);
    one.rollback_to(&savepoint);
    commit(&mut one);
    assert_eq!(read_committed(&engine, TREE).len(), 190);

    add(&mut one, 100);
    engine.checkpoint().unwrap();
    let recovered = open(&files.after_power_loss(1));
    assert_eq!(read_committed(&recovered, TREE).len(), 190);
    drop(one);
    assert_eq!(read_committed(&engine, TREE).len(), 190);
    [engine, recovered].iter().for_each(|engine| engine.close().unwrap());
}

fn try_write(session: &mut Session, row: RowId, value: Option<&[u8]>) -> bool {
    let (snapshot, mut cursor) = (session.snapshot(), Cursor::default());
    let seen = session.get(TREE, &row.to_key(), &snapshot, &mut cursor).unwrap().unwrap().version;
    session.replace(TREE, &row.to_key(), seen, value).unwrap()
}

#[test]
fn row_locks_conflict_by_mode_and_end_with_their_transaction() {
    use RowLock::*;
    let engine = open(&MemoryFileSystem::default());
    let [mut one, mut other] = [1, 2].map(|id| engine.session(id, Arc::default()));
    let row = one.append(TREE, b"old").unwrap();
    commit(&mut one);
    let modes = [KeyShare, Share, NoKeyUpdate, Update];
    for (held, passing) in modes.into_iter().zip([3, 2, 1, 0]) {
        assert!(try_lock(&mut one, row, held));
        for (rank, wanted) in modes.into_iter().enumerate() {
            assert_eq!(try_lock(&mut other, row, wanted), rank < passing, "{held:?} {wanted:?}");
            other.rollback();
        }
        assert_eq!(try_write(&mut other, row, Some(b"new")), held == KeyShare);
        assert!(!try_write(&mut other, row, None));
        other.rollback();
        commit(&mut one);
    }

    // A lock that passed an open change outlasts that change's rollback.
    assert!(try_write(&mut other, row, Some(b"unflagged")));
    commit(&mut other);
    assert!(try_write(&mut other, row, Some(b"undone")));
    let savepoint = one.savepoint();
    assert!(try_lock(&mut one, row, KeyShare));
    other.rollback();
    assert!(!try_write(&mut other, row, None));
    one.rollback_to(&savepoint);
    assert!(try_write(&mut other, row, None));
    drop((one, other));
    engine.close().unwrap();
}

#[test]
fn row_locks_spill_and_do_not_survive_a_restart() {
    let files = MemoryFileSystem::default();
    let engine = open(&files);
    let [mut one, mut other] = [1, 2].map(|id| engine.session(id, Arc::default()));
    let rows: Vec<_> = (0..20_000).map(|_| one.append(TREE, b"row").unwrap()).collect();
    commit(&mut one);
    assert!(rows.iter().all(|&row| try_lock(&mut one, row, RowLock::Share)));
    assert!(rows.iter().step_by(99).all(|&row| !try_write(&mut other, row, None)));
    engine.close().unwrap();
    drop((one, other));

    let engine = open(&files);
    let mut session = engine.session(2, Arc::default());
    assert!(rows.iter().step_by(99).all(|&row| try_write(&mut session, row, None)));
    drop(session);
    engine.close().unwrap();
}

/// What a scan in this direction finds, a few entries at a time.
fn keys(
    session: &mut Session,
    snapshot: &Snapshot,
    direction: Direction,
    limit: usize,
) -> Vec<Vec<u8>> {
    let (mut cursor, mut found) = (Cursor::default(), Vec::new());
    cursor.seek(TREE, &[], None, direction);
    while session.fetch(&mut cursor, snapshot, limit).unwrap() {
        assert!(cursor.len() <= limit);
        found.extend(cursor.entries().map(|entry| entry.key.to_vec()));
    }
    found
}

#[test]
fn deletions_leave_their_tree_while_old_snapshots_still_see_what_was_deleted() {
    let (engine, random) = (open(&MemoryFileSystem::default()), &mut Rng::with_seed(1));
    let (mut writer, mut model, mut readers) =
        (engine.session(1, Arc::default()), Map::new(), Vec::new());
    let entries_in_tree = || {
        let (mut cursor, mut count) = (Cursor::default(), 0);
        cursor.seek(TREE, &[], None, Direction::Forward);
        while !cursor.is_finished() {
            cursor.step(&engine.0.versions, usize::MAX).unwrap();
            count += cursor.len();
        }
        count
    };
    for round in 0..4u8 {
        for _ in 0..1500 {
            let key = random.u32(..3000).to_be_bytes().repeat(4);
            if round > 0 && random.u8(..3) > 0 {
                model.remove(&key).inspect(|_| writer.remove(TREE, &key).unwrap());
            } else {
                writer.put(TREE, &key, &[round; 9]).unwrap();
                model.insert(key, vec![round; 9]);
            }
        }
        commit(&mut writer);
        let mut reader = engine.session(2 + u32::from(round), Arc::default());
        readers.push((reader.snapshot(), reader, model.clone()));
        // Reads race with the moves, which the first round of deletions must complete.
        for turn in 0.. {
            assert!(turn < 10_000, "the deleted entries stayed");
            for (snapshot, reader, due) in &mut readers {
                assert!(read(reader, TREE, snapshot) == *due);
                let backward = keys(reader, snapshot, Direction::Backward, random.usize(1..400));
                assert!(backward.iter().eq(due.keys().rev()));
                let (key, cursor) =
                    (random.u32(..3000).to_be_bytes().repeat(4), &mut Cursor::default());
                let found = reader.get(TREE, &key, snapshot, cursor).unwrap();
                assert_eq!(
                    found.map(|it| (it.key, it.value)),
                    due.get(&key).map(|it| (&key[..], &it[..]))
                );
            }
            let (snapshot, first, due) = &readers[0];
            if let Some(gone) = due.keys().find(|&key| !model.contains_key(key)) {
                assert!(first.was_lately_removed(TREE, gone, snapshot).unwrap());
            }
            if round == 1 && entries_in_tree() == model.len() || round != 1 && turn == 15 {
                break;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
    drop((readers, writer));
    engine.close().unwrap();
}
