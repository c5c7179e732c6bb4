//! Weak memory for ordinary atomics.
//!
//! Loom cannot afford a cell for each word of a buffer pool, so a word gets one when a race first
//! touches it. The cell counts the word's writes. Loom decides which count a load sees, and the
//! word's history turns that into a value.
//!
//! Three things make this stricter than the language, so it can miss a fault but not invent one:
//! 1. Writes to one word take effect in the order in which they run.
//! 2. Relaxed accesses are left out for as long as the word stays zero, as most of a page does.
//! 3. Only a few loads in one execution return an overwritten value.

use crate::tasks::may_switch;
use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicUsize;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use unlatch_base::sync::Ordering;
use unlatch_base::sync::observed::{self, Access, MemoryModel, Word};

const MOST_COPIES: usize = 16;

#[derive(Default)]
struct History {
    writes: AtomicUsize,
    /// Stored to before every access. Loom remembers only a cell's latest access, so a writer's
    /// own load would hide the race with another's.
    accessed: AtomicUsize,
    overwritten: RefCell<Vec<u64>>,
}

/// Cells are made beforehand, as loom takes making one for a write that others would race with.
#[derive(Default)]
struct Cells {
    words: FxHashMap<usize, Rc<History>>,
    spare_words: Vec<Rc<History>>,
    /// One for each address at which a copy into plain memory has begun.
    copies: BTreeMap<usize, UnsafeCell<()>>,
    spare_copies: Vec<UnsafeCell<()>>,
}

thread_local! {
    static CELLS: RefCell<Cells> = RefCell::default();
    static STALE_LOADS_LEFT: Cell<usize> = const { Cell::new(0) };
}

pub fn allow_stale_loads(count: usize) {
    STALE_LOADS_LEFT.set(count);
}

/// Until [`end`], memory is weak. At most `words` atomics may be touched.
pub fn begin(words: usize) {
    CELLS.set(Cells {
        spare_words: (0..words).map(|_| Rc::default()).collect(),
        spare_copies: (0..MOST_COPIES).map(|_| UnsafeCell::new(())).collect(),
        ..Cells::default()
    });
    observed::set_model(Some(&Weak));
}

pub fn end() {
    observed::set_model(None);
}

fn history(word: Word, order: Ordering, stored: Option<u64>) -> Option<Rc<History>> {
    let history = CELLS.with_borrow_mut(|cells| {
        if let Some(known) = cells.words.get(&word.address) {
            return Some(Rc::clone(known));
        }
        if order == Ordering::Relaxed && stored == Some(0) && (word.newest)() == 0 {
            return None;
        }
        let new = cells.spare_words.pop().expect("the race touches more words than it declares");
        cells.words.insert(word.address, Rc::clone(&new));
        Some(new)
    })?;
    may_switch(|| history.accessed.store(0, Ordering::Relaxed));
    Some(history)
}

struct Weak;

impl MemoryModel for Weak {
    fn load(&self, word: Word, order: Ordering) -> u64 {
        let older = history(word, order, Some(0)).and_then(|history| {
            let writes = may_switch(|| match (STALE_LOADS_LEFT.get(), order) {
                (0, Ordering::Relaxed) => history.writes.fetch_add(0, order),
                (0, _) => history.writes.fetch_add(0, Ordering::Acquire),
                _ => history.writes.load(order),
            });
            history.overwritten.borrow().get(writes).copied()
        });
        STALE_LOADS_LEFT.set(STALE_LOADS_LEFT.get().saturating_sub(older.is_some().into()));
        older.unwrap_or_else(word.newest)
    }

    fn write(&self, word: Word, order: Ordering, stored: Option<u64>) {
        if let Some(history) = history(word, order, stored) {
            may_switch(|| history.writes.fetch_add(1, order));
            history.overwritten.borrow_mut().push((word.newest)());
        }
    }

    fn fence(&self, order: Ordering) {
        loom::sync::atomic::fence(order);
    }

    fn bytes(&self, access: Access, addresses: Range<usize>) {
        CELLS.with_borrow_mut(|Cells { copies, spare_copies, .. }| {
            if access == Access::Load {
                return copies.range(addresses).for_each(|(_, cell)| cell.with(|_| ()));
            }
            let spare = || spare_copies.pop().expect("a race makes few copies");
            copies.entry(addresses.start).or_insert_with(spare);
            copies.range(addresses).for_each(|(_, cell)| cell.with_mut(|_| ()));
        });
    }
}
