//! Reading many rows by their ids.

use crate::{Cursor, Entry, RowId, Session, Snapshot, TreeId};
use unlatch_base::Result;
use unlatch_btree::Key;

/// About as many leaves as a processor can wait for at once.
pub const GROUP: usize = 8;
/// A row whose id is this close to another's is likely to be in the same leaf.
const NEAR: u64 = 8;

impl Session {
    /// Shows `visit`, in order, those of the rows that the snapshot sees, cut to `value_limit`.
    #[inline]
    pub fn get_rows(
        &mut self,
        (tree, value_limit): (TreeId, usize),
        ids: &[RowId],
        snapshot: &Snapshot,
        cursor: &mut Cursor,
        mut visit: impl FnMut(Entry),
    ) -> Result<()> {
        for group in ids.chunks(GROUP) {
            let keys: [_; GROUP] =
                std::array::from_fn(|at| group[at.min(group.len() - 1)].to_key());
            if group[0].0.abs_diff(group[group.len() - 1].0) > NEAR {
                self.anticipate(tree, keys[..group.len()].iter().map(|key| &key[..]));
            }
            let mut left = &keys[..group.len()];
            while let Some((first, others)) = left.split_first() {
                if others.is_empty()
                    || !self.gather(tree, &mut left, value_limit, snapshot, cursor)?
                {
                    self.get_truncated(tree, first, value_limit, snapshot, cursor)?;
                    left = others;
                }
                cursor.entries().for_each(&mut visit);
            }
        }
        Ok(())
    }

    /// Says that these keys are about to be sought.
    #[inline]
    pub fn anticipate<'k>(&self, tree: TreeId, keys: impl Iterator<Item = &'k [u8]>) {
        if let Ok(tree) = self.shared().versions.tree(tree) {
            tree.anticipate(keys.map(Key::new));
        }
    }

    /// Reads the first few of `keys`. False if this transaction must read them one by one.
    #[inline]
    fn gather(
        &mut self,
        tree: TreeId,
        keys: &mut &[[u8; 6]],
        value_limit: usize,
        snapshot: &Snapshot,
        cursor: &mut Cursor,
    ) -> Result<bool> {
        let versions = &self.shared().versions;
        if self.serial.is_some() || versions.side.concerns(snapshot.horizon) {
            return Ok(false);
        }
        let (tree, batch) = (versions.tree(tree)?, &mut cursor.batch);
        batch.clear();
        versions.pool.retry(|insist| tree.gather(keys, value_limit, batch, insist))?;
        // Asked again, as an entry may have moved aside meanwhile (trap 14).
        if versions.side.concerns(snapshot.horizon) {
            return Ok(false);
        }
        self.keep_visible(batch, snapshot, value_limit).map(|()| true)
    }
}
