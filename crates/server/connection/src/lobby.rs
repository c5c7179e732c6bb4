//! The clients that have not logged in yet.
//!
//! Each holds a stack and a descriptor, so there is room for only so many. Were the newcomer turned
//! away, whoever filled the room would lock everyone out. Instead another has to leave: of those
//! from the most crowded address, one that came without a word, and then the one that came first.

use crate::channel::Channel;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::Arc;
use unlatch_base::sync::{PerWorker, SpinLock, TaskLock};
use unlatch_base::{Interrupt, Reason, wait};
use unlatch_types::Result;

pub struct Lobby {
    guests: SpinLock<Guests>,
    turns: PerWorker<TaskLock<()>>,
}

#[derive(Default)]
struct Guests {
    by_address: HashMap<Option<IpAddr>, BTreeMap<Rank, Arc<Interrupt>>>,
    count: usize,
    arrivals: u64,
}

/// The least leaves first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    has_spoken: bool,
    arrival: u64,
}

/// Dropping it leaves the lobby.
pub struct Place<'a> {
    lobby: &'a Lobby,
    address: Option<IpAddr>,
    rank: Rank,
}

impl Lobby {
    pub fn new(workers: usize) -> Self {
        Self { guests: SpinLock::default(), turns: PerWorker::new(workers, |_| TaskLock::new(())) }
    }

    /// If it is crowded, ends another's connection.
    pub fn enter(
        &self,
        address: Option<IpAddr>,
        has_spoken: bool,
        interrupt: Arc<Interrupt>,
        capacity: usize,
    ) -> Place<'_> {
        let mut guests = self.guests.lock();
        let evicted = (guests.count >= capacity).then(|| guests.evict()).flatten();
        let rank = Rank { has_spoken, arrival: guests.arrivals };
        guests.by_address.entry(address).or_default().insert(rank, interrupt);
        (guests.count, guests.arrivals) = (guests.count + 1, guests.arrivals + 1);
        drop(guests);
        evicted.inspect(|interrupt| interrupt.raise(Reason::Terminate));
        Place { lobby: self, address, rank }
    }

    /// Runs a long computation for a guest, away from the worker. Each worker has one going at a
    /// time, so a flood of them leaves threads for the disk, and time for those who have logged in.
    pub fn compute<T: Send>(
        &self,
        channel: &Channel<'_>,
        work: impl FnOnce() -> T + Send,
    ) -> Result<T> {
        let _turn = self.turns.own().lock();
        channel.check_patience()?;
        Ok(wait::offload(work))
    }
}

impl Guests {
    fn evict(&mut self) -> Option<Arc<Interrupt>> {
        let firsts = self.by_address.iter().filter_map(|(&address, guests)| {
            Some((guests.len(), Reverse(*guests.first_key_value()?.0), address))
        });
        let (_, Reverse(rank), address) = firsts.max()?;
        self.remove(address, rank)
    }

    fn remove(&mut self, address: Option<IpAddr>, rank: Rank) -> Option<Arc<Interrupt>> {
        let guests = self.by_address.get_mut(&address)?;
        let interrupt = guests.remove(&rank)?;
        if guests.is_empty() {
            self.by_address.remove(&address);
        }
        self.count -= 1;
        Some(interrupt)
    }
}

impl Place<'_> {
    /// False if it had been given to another.
    pub fn leave(&self) -> bool {
        self.lobby.guests.lock().remove(self.address, self.rank).is_some()
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.leave();
    }
}
