//! What large jobs need: loading sorted keys, and sharing a scan among several tasks.

use crate::redo::Operation;
use crate::write::check_size;
use crate::{Cursor, Direction, Engine, Session, TreeId, Version};
use std::sync::Arc;
use unlatch_base::{Interrupt, Result};
use unlatch_pages::Purpose;

/// The keys of a tree from one on, and below another if there is one.
#[derive(Clone)]
pub struct KeySpan {
    pub tree: TreeId,
    pub from: Vec<u8>,
    pub below: Option<Vec<u8>>,
}

impl Cursor {
    /// What a scan has yet to fetch. It must go forward, and not be finished.
    pub fn remainder(&self) -> KeySpan {
        let (from, below) = self.scan.remainder();
        KeySpan { tree: self.tree, from: from.to_vec(), below: below.map(<[u8]>::to_vec) }
    }

    pub fn seek_span(&mut self, span: &KeySpan) {
        self.seek(span.tree, &span.from, span.below.as_deref(), Direction::Forward);
    }
}

impl Engine {
    /// Where to cut a span so that its first part has at most so many leaves, if it needs cutting.
    pub fn cut_of(&self, span: &KeySpan, leaves: usize) -> Result<Option<Vec<u8>>> {
        let tree = self.0.versions.tree(span.tree)?;
        let cut = tree.pool.retry(|_| tree.key_after(&span.from, leaves))?;
        Ok(cut.filter(|cut| span.below.as_ref().is_none_or(|below| cut < below)))
    }
}

impl Session {
    /// Like [`load`](Self::load) with empty values, a leaf at a time. The keys must ascend, and be
    /// above all that the tree has.
    pub fn load_ascending(&mut self, tree: TreeId, mut keys: &[&[u8]]) -> Result<()> {
        keys.iter().try_for_each(|key| check_size(key, &[]))?;
        while !keys.is_empty() {
            let (writing, shared) = (self.begin_writing()?, self.shared());
            let added = shared.in_lane(writing.lane, Purpose::NewWork, |lane| {
                shared.versions.tree(tree)?.append(&mut lane.supplies, keys, Version::FROZEN.0)
            })?;
            for key in &keys[..added] {
                // It sends a full buffer ahead, so that no chunk is larger than usual (trap 3).
                self.begin_writing()?;
                self.note(None, Operation::Load(tree, key, &[]));
            }
            keys = &keys[added..];
        }
        Ok(())
    }

    pub fn is_serializable(&self) -> bool {
        self.serial.is_some()
    }

    /// A session that only reads, and sees through this one's snapshots what this one sees. It
    /// holds nothing, so this one must keep those snapshots and its locks meanwhile. It marks
    /// nothing that it reads, so this one must not be serializable.
    pub fn delegate(&self, interrupt: Arc<Interrupt>) -> Session {
        let mut delegate = self.engine.session(self.id, interrupt);
        delegate.reads_for = self.writing.map(|writing| writing.id);
        delegate
    }
}
