//! Keeps a lease alive, on a thread of its own, so that a slow promotion does not lose it.

use crate::Options;
use crate::etcd::{Etcd, LeaseId};
use anyhow::Result;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Lease {
    pub id: LeaseId,
    /// etcd does not end it sooner by itself (F6).
    pub deadline: Instant,
}

/// The thread ends once this is dropped.
pub struct Keeper(Arc<Mutex<Option<Lease>>>);

impl Keeper {
    pub fn start(options: &Options) -> Result<Self> {
        let (mut etcd, length) = (Etcd::new(options)?, options.policy().timeout);
        let keeper = Self(Arc::default());
        let shared = Arc::downgrade(&keeper.0);
        std::thread::Builder::new().name("lease".to_owned()).spawn(move || {
            while let Some(keeper) = shared.upgrade().map(Self) {
                // The agent meets the same failures, and reports them.
                let is_held = keeper.renew(&mut etcd, length).unwrap_or(false);
                for _ in 0..if is_held { 10 } else { 2 } {
                    std::thread::sleep(length / 50);
                    if is_held && keeper.lease().is_none() {
                        break;
                    }
                }
            }
        })?;
        Ok(keeper)
    }

    fn slot(&self) -> MutexGuard<'_, Option<Lease>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn lease(&self) -> Option<Lease> {
        *self.slot()
    }

    /// The lease is renewed no more, and another is taken.
    pub fn abandon(&self) {
        *self.slot() = None;
    }

    /// Says whether there is a lease now.
    fn renew(&self, etcd: &mut Etcd, length: Duration) -> Result<bool> {
        // If requests arrive and replies do not, renewing would keep its keys alive to no use.
        self.slot().take_if(|lease| lease.deadline <= Instant::now());
        let held = self.lease().map(|lease| lease.id);
        // etcd counts from when the request arrives, and its clock may run a little faster.
        let sent = Instant::now();
        let granted = match held {
            Some(id) => etcd.renew(id)?.map(|length| (id, length)),
            None => Some(etcd.grant(length)?),
        };
        let mut slot = self.slot();
        if slot.map(|lease| lease.id) == held {
            *slot = granted.map(|(id, length)| Lease { id, deadline: sent + length * 9 / 10 });
        }
        Ok(slot.is_some())
    }
}
