//! SERIALIZABLE and explicit row locks, for several connections under many schedules.

use crate::database::{commit, open, options};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::fs::MemoryFileSystem;
use unlatch_base::sync::Progress;
use unlatch_base::wait;
use unlatch_engine::{
    Cursor, Direction, Durability, Error, Newest, Options, Result, RowId, RowLock, Session,
    Snapshot, TreeId, Unique, WaitLimits,
};
use unlatch_harness::history::{Fate, History, Item, Key, Level, Operation, Transaction, check};
use unlatch_simulator::scheduler::{self, dawdle, draw, one_in};
use unlatch_simulator::{Rows, scan};

const CLIENTS: u32 = 4;
const TRANSACTIONS_PER_CLIENT: u32 = 12;
const KEYS: u64 = 8;
const LIMITS: WaitLimits =
    WaitLimits { lock_timeout: None, deadlock_timeout: Duration::from_millis(5) };

struct Client {
    id: u32,
    session: Session,
    tree: TreeId,
    cursor: Cursor,
}

/// Gives the rows that are left. The tree starts with half of its keys, all with empty values.
fn simulate(seed: u64, transact: impl Fn(&mut Client) + 'static) -> Rows {
    let (rows, transact) = (Rc::new(Cell::new(Rows::new())), Rc::new(transact));
    let left = Rc::clone(&rows);
    let outcome = scheduler::run(seed, [100, 600, 5000][seed as usize % 3], move || {
        let (engine, mut session) =
            open(&MemoryFileSystem::default(), Options { workers: 3, ..options() });
        let (tree, finished) = (session.create_tree().unwrap(), Rc::new(Progress::default()));
        (0..KEYS / 2).for_each(|key| session.put(tree, &RowId(key).to_key(), &[]).unwrap());
        // The first row lock makes a tree, while others block their threads. Here all share one.
        let (first, snapshot) = (RowId(0).to_key(), session.snapshot());
        session.lock_row(tree, &first, RowLock::Update, &snapshot, &mut Cursor::default()).unwrap();
        commit(&mut session);
        let count = Rc::new(Cell::new(0));
        for id in 10..10 + CLIENTS {
            let session = engine.session(id, Arc::default());
            let mut client = Client { id, session, tree, cursor: Cursor::default() };
            let (transact, finished, count) = (transact.clone(), finished.clone(), count.clone());
            scheduler::spawn("client", move || {
                wait::set_worker(id as usize % 3);
                (0..TRANSACTIONS_PER_CLIENT).for_each(|_| transact(&mut client));
                client.session.await_floor();
                count.set(count.get() + 1);
                finished.advance(count.get());
            });
        }
        finished.wait_for(CLIENTS.into());
        assert_eq!(engine.locks(), [], "a lock outlives its transaction");
        let snapshot = session.snapshot();
        left.set(scan(&mut session, tree, &snapshot, Direction::Forward, 100).unwrap());
        engine.close().unwrap();
    });
    assert_eq!(outcome.halt, None);
    rows.take()
}

fn list(value: &[u8]) -> Box<[Item]> {
    value.as_chunks().0.iter().map(|&bytes| Item::from_le_bytes(bytes)).collect()
}

fn key_of(key: &[u8]) -> Key {
    RowId::from_key(key).0 as Key
}

impl Client {
    /// In one phase or two. `let_go` is called just before its locks are.
    fn commit(&mut self, let_go: impl FnOnce()) -> Result<()> {
        if !one_in(4) {
            let_go();
            let durability =
                [Durability::Synchronous, Durability::Asynchronous][draw(..2) as usize];
            return self.session.commit(durability, || {});
        }
        let mut prepared = self.session.prepare(100 + self.id, Vec::new(), &[])?;
        dawdle(20_000);
        let_go();
        prepared.commit(|| {})
    }

    fn begin_serializable(&mut self, is_reader: bool) -> Result<Snapshot> {
        while is_reader && one_in(2) {
            if let Some(safe) = self.session.try_safe_snapshot(LIMITS)? {
                return Ok(safe);
            }
        }
        Ok(self.session.begin_serializable(is_reader))
    }

    /// False if another transaction is in the way.
    fn append(&mut self, key: u64, item: Item, snapshot: &Snapshot) -> Result<bool> {
        let (key, item) = (RowId(key).to_key(), &item.to_le_bytes()[..]);
        match self.session.get(self.tree, &key, snapshot, &mut self.cursor)? {
            Some(old) => self.session.replace(
                self.tree,
                &key,
                old.version,
                Some(&[old.value, item].concat()),
            ),
            None => (self.session.put_unique(self.tree, &key, key.len(), item, snapshot))
                .map(|outcome| matches!(outcome, Unique::Inserted)),
        }
    }

    fn read(&mut self, first: u64, snapshot: &Snapshot) -> Result<Vec<Operation>> {
        let [from, below] = [first, first + 2].map(|key| RowId(key).to_key());
        let (mut lists, mut count) = ([Box::default(), Box::default()], 2);
        if one_in(2) {
            let entry = self.session.get(self.tree, &from, snapshot, &mut self.cursor)?;
            (lists[0], count) = (entry.map(|it| list(it.value)).unwrap_or_default(), 1);
        } else {
            let direction = if one_in(2) { Direction::Backward } else { Direction::Forward };
            self.cursor.seek(self.tree, &from, Some(&below), direction);
            while self.session.fetch(&mut self.cursor, snapshot, 1)? {
                for entry in self.cursor.entries() {
                    lists[key_of(entry.key) as usize - first as usize] = list(entry.value);
                }
            }
        }
        let reads = (first as Key..).zip(lists).take(count);
        Ok(reads.map(|(key, list)| Operation::Read(key, list, 0)).collect())
    }

    /// False if it gave up.
    fn run_serializable(&mut self, number: u32, done: &mut Vec<Operation>) -> Result<bool> {
        let is_reader = one_in(4);
        let first = self.begin_serializable(is_reader)?;
        for place in 0..draw(1..5) as u32 {
            let (key, snapshot) = (draw(..KEYS), self.session.renew(&first));
            if is_reader || one_in(2) {
                done.extend(self.read(key, &snapshot)?);
                continue;
            }
            let (item, savepoint) = (History::item(number, place), self.session.savepoint());
            if !self.append(key, item, &snapshot)? {
                return Ok(false);
            }
            match one_in(6) {
                true => self.session.rollback_to(&savepoint),
                false => done.push(Operation::Append(key as Key, item)),
            }
        }
        self.commit(|| {}).map(|()| true)
    }

    /// Locks a row, or changes it, which amounts to `NoKeyUpdate`.
    fn take(&mut self, row: u64, mode: RowLock) -> Result<()> {
        let (key, snapshot) = (RowId(row).to_key(), self.session.snapshot());
        let (session, changes) = (&mut self.session, mode == RowLock::NoKeyUpdate && one_in(2));
        loop {
            let newest = match changes {
                true => session.newest(self.tree, &key, &snapshot, &mut self.cursor)?,
                false => session.lock_row(self.tree, &key, mode, &snapshot, &mut self.cursor)?,
            };
            let blocker = match newest {
                Newest::Blocked(blocker) => Some(blocker),
                Newest::Committed(old) | Newest::Own(old)
                    if changes && !session.replace(self.tree, &key, old.version, Some(&[]))? =>
                {
                    session.locker_of(self.tree, &key, mode, &snapshot)?
                }
                _ => {
                    session.leave_row_queue();
                    return Ok(());
                }
            };
            blocker.map_or(Ok(()), |blocker| session.wait_for(blocker, LIMITS))?;
        }
    }
}

#[test]
fn serializable_transactions_form_no_cycle() {
    let (mut commits, failures) = (0, Rc::new(Cell::new(0)));
    for seed in 0..crate::rounds(150) {
        let all = Rc::new(RefCell::new(Vec::new()));
        let (shared, failures) = (Rc::clone(&all), Rc::clone(&failures));
        let rows = simulate(seed, move |client| {
            let transaction =
                |operations, fate| Transaction { begun: 0, operations, fate, is_synchronous: true };
            let (number, mut operations) = (shared.borrow().len(), Vec::new());
            shared.borrow_mut().push(transaction(Vec::new(), Fate::Unknown));
            let fate = match client.run_serializable(number as u32, &mut operations) {
                Ok(true) => Fate::Committed(0),
                Ok(false) => Fate::Aborted,
                Err(Error::NotSerializable) => {
                    failures.set(failures.get() + 1);
                    Fate::Aborted
                }
                Err(error) => panic!("{error}"),
            };
            client.session.rollback();
            shared.borrow_mut()[number] = transaction(operations, fate);
        });
        let lists = rows.iter().map(|(key, value)| (key_of(key), list(value))).collect();
        let history = History { transactions: all.take(), lists, has_crash: false };
        assert_eq!(check(&history, Level::Serializable), [], "seed {seed}");
        commits += history.commits();
    }
    assert!((1..commits).contains(&failures.get()), "{failures:?} failures, {commits} commits");
}

#[test]
fn no_two_hold_a_row_in_modes_that_conflict() {
    use RowLock::{KeyShare, NoKeyUpdate, Share, Update};
    for seed in 0..crate::rounds(60) {
        // The client, the step of its transaction, the row and the mode.
        let held = RefCell::new(Vec::<(u32, u64, u64, RowLock)>::new());
        simulate(seed, move |client| {
            let id = client.id;
            let let_go = |since| held.borrow_mut().retain(|it| it.0 != id || it.1 < since);
            for step in 0..draw(1..4) {
                let (row, savepoint) = (draw(..2), client.session.savepoint());
                let mode = [KeyShare, Share, NoKeyUpdate, Update][draw(..4) as usize];
                match client.take(row, mode) {
                    Err(Error::Deadlock(_)) => {
                        let_go(0);
                        return client.session.rollback();
                    }
                    outcome => outcome.unwrap(),
                }
                for &(_, _, _, other) in held.borrow().iter().filter(|it| it.0 != id && it.2 == row)
                {
                    let pair = (mode.min(other), mode.max(other));
                    assert!(
                        matches!(pair, (KeyShare, KeyShare | Share | NoKeyUpdate) | (Share, Share)),
                        "{pair:?}"
                    );
                }
                held.borrow_mut().push((id, step, row, mode));
                dawdle(3000);
                if one_in(5) {
                    let_go(step);
                    client.session.rollback_to(&savepoint);
                }
            }
            client.commit(|| let_go(0)).unwrap();
        });
    }
}
