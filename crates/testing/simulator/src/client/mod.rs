//! A connection that runs random transactions, and checks all that it is told.

mod reads;
mod writes;

use crate::life::Life;
use crate::model::{self, Commit, TABLES, View, Write};
use crate::scheduler::{dawdle, draw, one_in};
use reads::Reading;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::wait;
use unlatch_engine::{
    Cursor, Durability, Engine, Error, LockMode, Result, Savepoint, Session, TreeId, WaitLimits,
};

pub struct Client {
    life: Rc<Life>,
    id: usize,
    session: Session,
    cursor: Cursor,
    /// The commits that it has made or seen.
    known: View,
    writes: Vec<Write>,
    savepoints: Vec<(Savepoint, usize)>,
    old_reading: Option<Reading>,
}

fn limits() -> WaitLimits {
    WaitLimits {
        lock_timeout: one_in(10).then_some(Duration::from_millis(5)),
        deadlock_timeout: Duration::from_millis(30),
    }
}

impl Client {
    pub fn new(life: Rc<Life>, engine: &Engine, id: usize) -> Self {
        let session = engine.session(id as u32, Arc::default());
        let (cursor, known, writes, savepoints, old_reading) = Default::default();
        Self { life, id, session, cursor, known, writes, savepoints, old_reading }
    }

    pub fn transact(&mut self) {
        wait::set_worker(draw(..3) as usize);
        let steps = if one_in(2) { 1 } else { draw(1..12) };
        let mut outcome = (0..steps).try_for_each(|_| self.step_or_retreat());
        if outcome.is_ok() && !one_in(8) {
            outcome = self.commit();
        }
        outcome.unwrap_or_else(|error| self.excuse(&error));
        self.session.rollback();
        (self.writes, self.savepoints, self.old_reading) = Default::default();
        // Otherwise the next transaction is in the same pipeline.
        if !one_in(3) {
            self.answer();
        }
    }

    /// As a server does before it sends anything.
    fn answer(&mut self) {
        self.session.await_floor();
        self.life.model.borrow_mut().show(self.known);
    }

    fn excuse(&self, error: &Error) {
        match error {
            Error::Deadlock(_) => self.life.tally.borrow_mut().deadlocks += 1,
            Error::LockTimeout => {}
            error => self.life.excuse(error),
        }
    }

    fn step_or_retreat(&mut self) -> Result<()> {
        match self.step() {
            Err(error) if !self.savepoints.is_empty() => {
                self.excuse(&error);
                self.roll_back_some();
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn step(&mut self) -> Result<()> {
        let table = if one_in(2) { 0 } else { draw(..TABLES) };
        match draw(..100) {
            0..38 => self.change_rows(table, 1)?,
            38..42 => self.change_rows(table, draw(5..40))?,
            42..54 => self.insert_unique()?,
            54..62 => self.read(table, LockMode::AccessShare)?,
            62..65 => self.read(table, LockMode::Share)?,
            65..70 => self.read_again()?,
            70..78 => self.savepoints.push((self.session.savepoint(), self.writes.len())),
            78..85 => self.roll_back_some(),
            85..87 => self.replace_table(table)?,
            87..89 => self.life.excuse_only_failure(self.session.engine().checkpoint()),
            89 if one_in(4) => _ = self.session.engine().switch_log()?,
            89 => {
                let content = vec![1; draw(..20_000) as usize];
                self.session.log_message(one_in(2), one_in(2), b"prefix", &content)?;
            }
            90..93 => dawdle(150_000),
            _ => self.answer(),
        }
        if self.old_reading.is_none() {
            self.session.release_snapshots();
        }
        Ok(())
    }

    fn roll_back_some(&mut self) {
        self.savepoints.truncate(draw(1..4) as usize);
        if let Some((savepoint, writes)) = self.savepoints.last() {
            self.session.rollback_to(savepoint);
            self.writes.truncate(*writes);
            self.old_reading = None;
        }
    }

    fn commit(&mut self) -> Result<()> {
        let durability = if one_in(4) { Durability::Asynchronous } else { Durability::Synchronous };
        if self.writes.is_empty() {
            return self.session.commit(durability, || {});
        }
        let (client, life) = (self.id, Rc::clone(&self.life));
        self.known.add(client, life.model.borrow().shown.0[client]);
        let last = life.model.borrow().commits.iter().rfind(|it| it.client == client).cloned();
        // Gaps make a failed commit's number unlikely to recur.
        let number = last.map_or(self.known.0[client], |last| last.number) + draw(1..1000);
        let (key, value) = (model::marker_key(client), number.to_le_bytes());
        self.session.put(TreeId::ROOT, &key, &value)?;
        self.note(TreeId::ROOT, &key, Some(&value));
        let (depends_on, in_doubt) = (self.known, life.is_unreliable.get());
        let writes = std::mem::take(&mut self.writes);
        let commit = Rc::new(Commit { client, number, durability, depends_on, writes, in_doubt });
        life.model.borrow_mut().commits.push(Rc::clone(&commit));

        let outcome = self.session.commit(durability, || {});
        let commits = &mut life.model.borrow_mut().commits;
        let index = commits.iter().position(|it| Rc::ptr_eq(it, &commit)).expect("listed above");
        drop(commit);
        if outcome.is_ok() {
            Rc::make_mut(&mut commits[index]).in_doubt = false;
            self.known.add(client, number);
            life.tally.borrow_mut().commits += 1;
        } else {
            commits.remove(index);
        }
        outcome
    }

    fn note(&mut self, tree: TreeId, key: &[u8], value: Option<&[u8]>) {
        self.writes.push(Write { tree, key: key.into(), value: value.map(Into::into) });
    }

    /// Locks a table, and finds its tree.
    fn open_table(&mut self, table: u64, mode: LockMode) -> Result<Option<TreeId>> {
        self.session.lock_table(table, mode, limits())?;
        let (key, snapshot) = (model::table_key(table), self.session.snapshot());
        let entry = self.session.get(TreeId::ROOT, &key, &snapshot, &mut self.cursor)?;
        let value = entry.map(|entry| entry.value.to_vec());
        self.check_newest(TreeId::ROOT, &key, value.as_deref());
        Ok(value.map(|value| TreeId::from_bits(model::number(&value))))
    }

    /// For a key that nobody else can be changing. The client then depends on its author.
    fn check_newest(&mut self, tree: TreeId, key: &[u8], found: Option<&[u8]>) {
        if let Some(own) = model::last_write(&self.writes, tree, key) {
            return assert!(own == found, "a transaction does not find its own write");
        }
        let model = self.life.model.borrow();
        for (author, value) in model.versions(tree, key) {
            let in_doubt = author.is_some_and(|author| author.in_doubt);
            if value == found {
                if let Some(author) = author.filter(|_| !in_doubt) {
                    self.known.add(author.client, author.number);
                }
                return;
            }
            assert!(in_doubt, "the newest version is not the last one committed");
        }
    }
}
