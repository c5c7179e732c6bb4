//! Who holds one resource, and who waits for it.
//!
//! A request waits if it conflicts with a holder or with a request ahead of it.

use crate::mode::Modes;
use crate::{LockMode, Owner};
use smallvec::SmallVec;
use std::collections::VecDeque;
use unlatch_base::wait::Waker;

#[derive(Default)]
pub struct Queue {
    pub holders: SmallVec<[(Owner, Modes); 2]>,
    pub waiters: VecDeque<Waiter>,
}

pub struct Waiter {
    pub owner: Owner,
    pub mode: LockMode,
    pub waker: Waker,
}

/// To be woken once no lock is held.
pub type Granted = SmallVec<[Waker; 2]>;

impl Queue {
    pub fn is_unused(&self) -> bool {
        self.holders.is_empty() && self.waiters.is_empty()
    }

    pub fn held_by(&self, owner: Owner) -> Modes {
        self.holders.iter().find(|holder| holder.0 == owner).map_or(0, |holder| holder.1)
    }

    fn held_by_others(&self, owner: Owner) -> Modes {
        self.holders.iter().filter(|holder| holder.0 != owner).fold(0, |all, holder| all | holder.1)
    }

    pub fn grant(&mut self, owner: Owner, mode: LockMode) {
        match self.holders.iter_mut().find(|holder| holder.0 == owner) {
            Some(holder) => holder.1 |= mode.bit(),
            None => self.holders.push((owner, mode.bit())),
        }
    }

    /// Grants the request, or says where in the queue it belongs: last, but ahead of anyone who
    /// waits for what the owner already holds.
    pub fn request(&mut self, owner: Owner, mode: LockMode) -> Result<(), usize> {
        let held = self.held_by(owner);
        let blocked_by_owner = |waiter: &Waiter| waiter.mode.conflicts_with(held);
        let place = if held == 0 { None } else { self.waiters.iter().position(blocked_by_owner) };
        let place = place.unwrap_or(self.waiters.len());
        if mode.conflicts_with(self.held_by_others(owner))
            || self.waiters.range(..place).any(|ahead| mode.conflicts_with(ahead.mode.bit()))
        {
            return Err(place);
        }
        self.grant(owner, mode);
        Ok(())
    }

    /// The one at this place in the queue, if it and a request that belongs there would each wait
    /// for what the other holds.
    pub fn rival(&self, place: usize, mode: LockMode) -> Option<Owner> {
        let waiter = self.waiters.get(place)?.owner;
        mode.conflicts_with(self.held_by(waiter)).then_some(waiter)
    }

    pub fn release(&mut self, owner: Owner, mode: LockMode) -> Granted {
        self.holders.retain(|holder| {
            holder.1 &= if holder.0 == owner { !mode.bit() } else { !0 };
            holder.1 != 0
        });
        self.grant_waiters()
    }

    pub fn grant_waiters(&mut self) -> Granted {
        let (mut granted, mut ahead, mut index) = (Granted::new(), 0, 0);
        while let Some(&Waiter { owner, mode, .. }) = self.waiters.get(index) {
            if ahead & LockMode::AccessExclusive.bit() != 0 {
                break;
            }
            if mode.conflicts_with(ahead | self.held_by_others(owner)) {
                ahead |= mode.bit();
                index += 1;
            } else {
                self.grant(owner, mode);
                granted.extend(self.waiters.remove(index).map(|waiter| waiter.waker));
            }
        }
        granted
    }
}
