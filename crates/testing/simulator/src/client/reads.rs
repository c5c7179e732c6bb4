//! Scans, through fresh snapshots and old ones.

use super::Client;
use crate::model::{self, Rows, View};
use crate::scheduler::{dawdle, draw, one_in};
use unlatch_engine::{Direction, LockMode, Result, Snapshot, TreeId};

/// A snapshot, and what it should see.
#[derive(Clone, Copy)]
pub struct Reading {
    tree: TreeId,
    snapshot: Snapshot,
    view: View,
    own_writes: usize,
}

impl Client {
    pub(super) fn read(&mut self, table: u64, mode: LockMode) -> Result<()> {
        let tree = self.open_table(table, mode)?.unwrap_or(TreeId::ROOT);
        let due = self
            .commits_due(Some(tree).filter(|&it| mode >= LockMode::Share && it != TreeId::ROOT));
        let snapshot = self.session.snapshot();
        let root = self.scan(TreeId::ROOT, &snapshot)?;
        let view = View::of(&root);
        assert!(view.includes(due), "a snapshot misses a commit that came before it");
        let model = self.life.model.borrow();
        model.check_view(view);
        model.check_rows(TreeId::ROOT, view, &self.writes, &root);
        drop(model);
        self.known.merge(view);
        let reading = Reading { tree, snapshot, view, own_writes: self.writes.len() };
        self.old_reading.get_or_insert(reading);
        self.check(reading)
    }

    /// What a new snapshot must have, with the writers of a tree shut out or not.
    fn commits_due(&self, locked: Option<TreeId>) -> View {
        let (model, mut due) = (self.life.model.borrow(), self.known);
        due.merge(model.shown);
        for commit in model.commits.iter().filter(|commit| !commit.in_doubt) {
            if commit.writes.iter().any(|write| Some(write.tree) == locked) {
                due.add(commit.client, commit.number);
            }
        }
        due
    }

    pub(super) fn read_again(&mut self) -> Result<()> {
        let Some(reading) = self.old_reading else { return Ok(()) };
        dawdle(150_000);
        self.check(reading)
    }

    fn check(&mut self, Reading { tree, snapshot, view, own_writes }: Reading) -> Result<()> {
        let rows = self.scan(tree, &snapshot)?;
        self.life.model.borrow().check_rows(tree, view, &self.writes[..own_writes], &rows);
        Ok(())
    }

    fn scan(&mut self, tree: TreeId, snapshot: &Snapshot) -> Result<Rows> {
        let direction = if one_in(3) { Direction::Backward } else { Direction::Forward };
        let rows = model::scan(&mut self.session, tree, snapshot, direction, draw(1..50) as usize);
        assert!(!matches!(rows, Err(unlatch_engine::Error::DiskFull)), "a full disk stops a read");
        rows
    }
}
