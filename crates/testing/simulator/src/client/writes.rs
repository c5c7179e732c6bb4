//! Changes to rows and to tables, as the SQL layer makes them.

use super::{Client, limits};
use crate::model;
use crate::scheduler::{draw, one_in};
use unlatch_engine::{Blocker, LockMode, Newest, Result, RowId, TreeId, Unique};

/// Each unique value can be in so many different keys.
const SUFFIXES: u8 = 3;

/// Some keys share a long prefix, so that small trees are deep.
fn chosen_key(number: u64) -> Vec<u8> {
    let mut key = vec![b'k'; if number % 3 == 2 { 1500 } else { 1 }];
    key.extend(number.to_be_bytes());
    key
}

impl Client {
    /// No two are alike.
    fn new_value(&self) -> Vec<u8> {
        let limit = if one_in(50) { 6400 } else { self.life.value_bytes };
        let length = draw(8..limit) as usize;
        let mut value = draw(..).to_le_bytes().repeat(length.div_ceil(8));
        value.truncate(length);
        value
    }

    pub(super) fn change_rows(&mut self, table: u64, count: u64) -> Result<()> {
        let Some(tree) = self.open_table(table, LockMode::RowExclusive)? else {
            return self.replace_table(table);
        };
        let (first, deletes) = (draw(..self.life.keys), one_in(3));
        for number in first..first + count {
            let value = (!deletes).then(|| self.new_value());
            match (table % 2, &value) {
                (0, _) => self.change(tree, &chosen_key(number), value.as_deref(), true)?,
                (_, Some(value)) if one_in(2) => {
                    let key = self.session.append(tree, value)?.to_key();
                    self.check_newest(tree, &key, None);
                    self.note(tree, &key, Some(value));
                }
                _ => self.change(tree, &RowId(number).to_key(), value.as_deref(), false)?,
            }
        }
        Ok(())
    }

    /// Updates or deletes a row as READ COMMITTED does, or inserts it if it `may_insert`.
    fn change(
        &mut self,
        tree: TreeId,
        key: &[u8],
        value: Option<&[u8]>,
        may_insert: bool,
    ) -> Result<()> {
        let snapshot = self.session.snapshot();
        let replaced = loop {
            match self.session.newest(tree, key, &snapshot, &mut self.cursor)? {
                Newest::Blocked(blocker) => self.wait_for(blocker)?,
                Newest::Committed(entry) | Newest::Own(entry) => {
                    let (version, old) = (entry.version, entry.value.to_vec());
                    if self.session.replace(tree, key, version, value)? {
                        break Some(old);
                    }
                }
                Newest::Deleted { .. } => {
                    let Some(value) = value.filter(|_| may_insert) else {
                        self.session.leave_row_queue();
                        return Ok(());
                    };
                    match self.session.put_unique(tree, key, key.len(), value, &snapshot)? {
                        Unique::Inserted => break None,
                        Unique::Blocked(blocker) => self.wait_for(blocker)?,
                        Unique::Duplicate => {}
                    }
                }
            }
        };
        self.session.leave_row_queue();
        self.check_newest(tree, key, replaced.as_deref());
        self.note(tree, key, value);
        Ok(())
    }

    fn wait_for(&mut self, blocker: Blocker) -> Result<()> {
        self.life.tally.borrow_mut().row_waits += 1;
        self.session.wait_for(blocker, limits())
    }

    /// Claims a value as a unique index does, or frees it if it is taken.
    pub(super) fn insert_unique(&mut self) -> Result<()> {
        let Some(tree) = self.open_table(0, LockMode::RowExclusive)? else { return Ok(()) };
        let (unique, value) = (draw(..2) as u8, self.new_value());
        let (keys, snapshot) =
            ((0..SUFFIXES).map(|it| [b'u', unique, it]), self.session.snapshot());
        let key = [b'u', unique, draw(..u64::from(SUFFIXES)) as u8];
        loop {
            match self.session.put_unique(tree, &key, 2, &value, &snapshot)? {
                Unique::Blocked(blocker) => self.wait_for(blocker)?,
                Unique::Duplicate => {
                    return keys
                        .into_iter()
                        .try_for_each(|key| self.change(tree, &key, None, false));
                }
                Unique::Inserted => break,
            }
        }
        keys.for_each(|key| self.check_newest(tree, &key, None));
        self.note(tree, &key, Some(&value));
        Ok(())
    }

    /// Drops a table's tree, and mostly makes and loads a new one.
    pub(super) fn replace_table(&mut self, table: u64) -> Result<()> {
        let (old, key) =
            (self.open_table(table, LockMode::AccessExclusive)?, model::table_key(table));
        if let Some(old) = old {
            self.session.drop_tree(old)?;
            self.session.remove(TreeId::ROOT, &key)?;
            self.note(TreeId::ROOT, &key, None);
            if one_in(4) {
                return Ok(());
            }
        }
        let tree = self.session.create_tree()?;
        for number in 0..draw(..20) {
            let (mut key, value) = (chosen_key(number), self.new_value());
            if table.is_multiple_of(2) {
                self.session.load(tree, &key, &value)?;
            } else {
                key = self.session.load_row(tree, &value)?.to_key().to_vec();
            }
            self.note(tree, &key, Some(&value));
        }
        let name = tree.to_bits().to_le_bytes();
        self.session.put(TreeId::ROOT, &key, &name)?;
        self.note(TreeId::ROOT, &key, Some(&name));
        Ok(())
    }
}
