//! Values that each connection keeps in its own cache line, for others to look through rarely.

use super::{CachePadded, SpinLock};
use std::sync::Arc;

pub struct Registry<T>(Arc<SpinLock<Slots<T>>>);

struct Slots<T> {
    members: Vec<Option<Arc<CachePadded<T>>>>,
    vacant: Vec<usize>,
}

/// A value that stays in its registry until this is dropped.
pub struct Member<T> {
    value: Arc<CachePadded<T>>,
    slots: Arc<SpinLock<Slots<T>>>,
    index: usize,
}

impl<T> Default for Registry<T> {
    fn default() -> Self {
        Self(Arc::new(SpinLock::new(Slots { members: Vec::new(), vacant: Vec::new() })))
    }
}

impl<T> Registry<T> {
    pub fn join(&self, value: T) -> Member<T> {
        let value = Arc::new(CachePadded::new(value));
        let mut slots = self.0.lock();
        let index = slots.vacant.pop().unwrap_or_else(|| {
            slots.members.push(None);
            slots.members.len() - 1
        });
        slots.members[index] = Some(Arc::clone(&value));
        Member { value, slots: Arc::clone(&self.0), index }
    }

    /// Nobody joins or leaves meanwhile, so `visit` must not park.
    pub fn for_each(&self, mut visit: impl FnMut(&T)) {
        self.0.lock().members.iter().flatten().for_each(|member| visit(member));
    }
}

impl<T> std::ops::Deref for Member<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Drop for Member<T> {
    fn drop(&mut self) {
        let mut slots = self.slots.lock();
        slots.members[self.index] = None;
        slots.vacant.push(self.index);
    }
}
