//! One connection's table locks. Weak ones touch no memory that another connection writes.
//!
//! A weak locker locks its own list, then reads the table's strong count. A strong locker raises
//! the count, then locks every list. Whichever comes second to the list sees what the other did.
//!
//! Invariants:
//! 1. Once a strong locker has been through the lists, and while the count stays above zero,
//!    every holder is in the shared queue.
//! 2. Only its owner adds to or removes from a list; a strong locker only marks entries as shared.

use crate::{LockInfo, LockManager, LockMode, Owner, Resource, WaitLimits};
use rustc_hash::FxHashSet;
use std::sync::Arc;
use unlatch_base::sync::Ordering::{Acquire, SeqCst};
use unlatch_base::sync::{Member, SpinLock};
use unlatch_base::{Interrupt, Result};

/// Locks beyond this many are found through a hash set.
const SEARCHED_IN_ORDER: usize = 16;

pub(crate) struct LocalList {
    owner: Owner,
    entries: SpinLock<Vec<Entry>>,
}

#[derive(Clone, Copy)]
struct Entry {
    table: u64,
    mode: LockMode,
    shared: bool,
}

impl LocalList {
    pub fn describe(&self, out: &mut Vec<LockInfo>) {
        out.extend(self.entries.lock().iter().filter(|entry| !entry.shared).map(|entry| {
            LockInfo {
                resource: Resource::Table(entry.table),
                mode: entry.mode,
                session: self.owner,
                granted: true,
                local: true,
            }
        }));
    }
}

/// How many locks were held at some moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark(usize);

pub struct Locker {
    manager: Arc<LockManager>,
    list: Member<LocalList>,
    /// The list again, for its owner to read without the lock.
    held: Vec<(u64, LockMode)>,
    held_beyond: FxHashSet<(u64, LockMode)>,
}

impl Locker {
    pub fn new(manager: Arc<LockManager>, owner: Owner) -> Self {
        let list = manager.local_lists.join(LocalList { owner, entries: SpinLock::default() });
        Self { manager, list, held: Vec::new(), held_beyond: FxHashSet::default() }
    }

    #[inline]
    pub fn try_lock(&mut self, table: u64, mode: LockMode) -> bool {
        self.lock_locally(table, mode)
            || (self.lock_shared(table, mode, |manager, owner| {
                manager.try_acquire(Resource::Table(table), owner, mode).then_some(()).ok_or(())
            }))
            .is_ok()
    }

    pub fn lock(
        &mut self,
        table: u64,
        mode: LockMode,
        limits: WaitLimits,
        interrupt: &Interrupt,
    ) -> Result<()> {
        if self.lock_locally(table, mode) {
            return Ok(());
        }
        self.lock_shared(table, mode, |manager, owner| {
            manager.acquire(Resource::Table(table), owner, mode, limits, interrupt)
        })
    }

    /// True also if the lock is held already.
    #[inline]
    fn lock_locally(&mut self, table: u64, mode: LockMode) -> bool {
        if self.held.iter().take(SEARCHED_IN_ORDER).any(|&held| held == (table, mode))
            || (self.held.len() > SEARCHED_IN_ORDER && self.held_beyond.contains(&(table, mode)))
        {
            return true;
        }
        if !mode.is_weak() {
            return false;
        }
        let mut entries = self.list.entries.lock();
        // Acquire pairs with the count's fall: what the strong holder did is then seen.
        if self.manager.strong_count(table).load(Acquire) > 0 {
            return false;
        }
        entries.push(Entry { table, mode, shared: false });
        drop(entries);
        self.remember(table, mode);
        true
    }

    #[cold]
    fn lock_shared<E>(
        &mut self,
        table: u64,
        mode: LockMode,
        acquire: impl FnOnce(&LockManager, Owner) -> Result<(), E>,
    ) -> Result<(), E> {
        if mode.is_strong() {
            self.manager.strong_count(table).fetch_add(1, SeqCst);
            self.collect_weak_holders(table);
        }
        acquire(&self.manager, self.list.owner).inspect_err(|_| self.uncount(table, mode))?;
        self.list.entries.lock().push(Entry { table, mode, shared: true });
        self.remember(table, mode);
        Ok(())
    }

    /// Waits for those who hold the table against this mode now. The strong count stays as it is,
    /// so later weak lockers neither wait nor are waited for.
    pub fn await_holders(
        &mut self,
        table: u64,
        mode: LockMode,
        limits: WaitLimits,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let (resource, owner) = (Resource::Table(table), self.list.owner);
        self.collect_weak_holders(table);
        self.manager.acquire(resource, owner, mode, limits, interrupt)?;
        self.manager.release(resource, owner, mode);
        Ok(())
    }

    fn collect_weak_holders(&self, table: u64) {
        self.manager.local_lists.for_each(|list| {
            let mut entries = list.entries.lock();
            for entry in entries.iter_mut().filter(|entry| entry.table == table && !entry.shared) {
                self.manager.record(Resource::Table(table), list.owner, entry.mode);
                entry.shared = true;
            }
        });
    }

    fn uncount(&self, table: u64, mode: LockMode) {
        if mode.is_strong() {
            self.manager.strong_count(table).fetch_sub(1, SeqCst);
        }
    }

    #[inline]
    fn remember(&mut self, table: u64, mode: LockMode) {
        if self.held.len() >= SEARCHED_IN_ORDER {
            self.held_beyond.insert((table, mode));
        }
        self.held.push((table, mode));
    }

    /// True if anything more than a weak lock is held.
    #[inline]
    pub fn excludes_others(&self) -> bool {
        self.held.iter().any(|(_, mode)| !mode.is_weak())
    }

    pub fn held(&self) -> &[(u64, LockMode)] {
        &self.held
    }

    /// Gives all locks to one that has none, with no gap in between.
    pub fn hand_over(&mut self, heir: &mut Self) {
        for &(table, mode) in &self.held {
            let Ok(()) = heir.lock_shared(table, mode, |manager, owner| {
                manager.record(Resource::Table(table), owner, mode);
                Ok::<_, std::convert::Infallible>(())
            });
        }
        self.release_to(Mark::default());
    }

    pub fn mark(&self) -> Mark {
        Mark(self.held.len())
    }

    /// Releases the locks taken since `mark`; with the default mark, all.
    #[inline(always)]
    pub fn release_to(&mut self, Mark(kept): Mark) {
        if self.held.len() <= kept {
            return;
        }
        let mut entries = self.list.entries.lock();
        if self.held.len() <= SEARCHED_IN_ORDER && !entries.iter().any(|entry| entry.shared) {
            entries.truncate(kept);
            return self.held.truncate(kept);
        }
        let released = entries.split_off(kept);
        drop(entries);
        self.held.truncate(kept);
        self.release_entries(released);
    }

    #[cold]
    fn release_entries(&mut self, released: Vec<Entry>) {
        for Entry { table, mode, shared } in released {
            self.held_beyond.remove(&(table, mode));
            if shared {
                self.manager.release(Resource::Table(table), self.list.owner, mode);
                self.uncount(table, mode);
            }
        }
    }
}

impl Drop for Locker {
    fn drop(&mut self) {
        self.release_to(Mark::default());
    }
}
