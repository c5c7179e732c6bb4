//! Cuts spans of keys into morsels of a few leaves each, as they are claimed.

use super::Parallelism;
use crate::Host;
use unlatch_base::sync::SpinLock;
use unlatch_engine::KeySpan;
use unlatch_types::Result;

/// Either takes about a tenth of a millisecond, or more. An index's entries lead to further pages.
const TABLE_LEAVES: usize = 64;
const INDEX_LEAVES: usize = 8;

#[derive(Clone)]
pub struct Morsel {
    /// Its place in the order of the rows, from one.
    pub number: usize,
    /// What the span that it is a part of was added with.
    pub source: usize,
    pub span: KeySpan,
    leaves: usize,
}

pub struct Morsels {
    pub allowed: Parallelism,
    queue: SpinLock<Queue>,
}

struct Queue {
    /// What is left of each span.
    uncut: std::collections::VecDeque<Morsel>,
    next_number: usize,
    /// None may be claimed from this number on.
    limit: usize,
}

impl Morsels {
    pub fn new(allowed: Parallelism) -> Self {
        let queue = Queue { uncut: Default::default(), next_number: 1, limit: usize::MAX };
        Self { allowed, queue: SpinLock::new(queue) }
    }

    pub fn add(&mut self, source: usize, span: KeySpan, is_index: bool) {
        let usual = if is_index { INDEX_LEAVES } else { TABLE_LEAVES };
        let leaves = if self.allowed.is_forced { 1 } else { usual };
        self.queue.lock().uncut.push_back(Morsel { number: 0, source, span, leaves });
    }

    pub fn next_number(&self) -> usize {
        self.queue.lock().next_number
    }

    pub fn are_all_claimed(&self) -> bool {
        self.queue.lock().uncut.is_empty()
    }

    pub fn has_claimable(&self) -> bool {
        self.queue.lock().first().is_some()
    }

    pub fn limit_to(&self, limit: usize) {
        self.queue.lock().limit = limit;
    }

    pub fn claim(&self, host: &mut dyn Host) -> Result<Option<Morsel>> {
        loop {
            let first = self.queue.lock().first();
            let Some(mut morsel) = first else { return Ok(None) };
            // It may wait for a page, so the lock is not held, and another may be quicker.
            let cut = host.storage().engine().cut_of(&morsel.span, morsel.leaves)?;
            let mut queue = self.queue.lock();
            if queue.next_number != morsel.number {
                continue;
            }
            queue.next_number += 1;
            match cut {
                Some(cut) => {
                    (queue.uncut[0].span.from, morsel.span.below) = (cut.clone(), Some(cut))
                }
                None => drop(queue.uncut.pop_front()),
            }
            return Ok(Some(morsel));
        }
    }
}

impl Queue {
    fn first(&self) -> Option<Morsel> {
        let first = self.uncut.front().filter(|_| self.next_number < self.limit)?;
        Some(Morsel { number: self.next_number, ..first.clone() })
    }
}
