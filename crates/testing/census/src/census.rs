//! One run: load, warm up, and count for a while.

use crate::caches::{self, Site, Traffic};
use crate::heap;
use crate::machine::{self, Nanoseconds};
use crate::pgbench::{Bank, Script};
use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;
use unlatch_base::fs::MemoryFileSystem;
use unlatch_base::wait;

/// Enough to keep a core busy while some of them wait for a sync.
const CLIENTS_PER_WORKER: usize = 32;
const SYNC: Duration = Duration::from_micros(100);

/// Long enough for purge to finish with the load.
const SETTLING: Duration = Duration::from_secs(1);

/// In modelled time.
#[derive(Clone, Copy)]
pub struct Plan {
    pub script: Script,
    pub warm_up: Duration,
    pub window: Duration,
}

pub struct Census {
    pub window: Duration,
    pub transactions: u64,
    pub caches: caches::Tally,
    pub heap: heap::Tally,
    pub background_time: Vec<(String, Nanoseconds)>,
}

#[derive(Default)]
struct Clients {
    transactions: Cell<u64>,
    stopping: Cell<bool>,
}

impl Census {
    pub fn take(plan: Plan, workers: usize) -> Self {
        caches::clear();
        machine::run(workers, move || {
            let count = workers * CLIENTS_PER_WORKER;
            let files = MemoryFileSystem::with_sync_time(SYNC);
            let bank = Rc::new(Bank::open(files, workers, count).expect("the tables load"));
            let (clients, start) = (Rc::<Clients>::default(), wait::now() + SETTLING);
            for number in 0..count {
                let (bank, clients) = (Rc::clone(&bank), Rc::clone(&clients));
                // Not all in the same nanosecond.
                let start = start + SYNC * number as u32 / count as u32;
                machine::spawn_on(number % workers, move || {
                    let mut connection =
                        bank.connect(plan.script, number as u64).expect("it connects");
                    wait::sleep(start - wait::now());
                    while !clients.stopping.get() {
                        connection.transact().expect("no transaction fails");
                        clients.transactions.update(|count| count + 1);
                    }
                    drop((connection, clients));
                });
            }
            wait::sleep(SETTLING);
            machine::begin_observing();
            Self::count(&clients, plan.warm_up);
            let census = Self::count(&clients, plan.window);
            clients.stopping.set(true);
            while Rc::strong_count(&clients) > 1 {
                wait::sleep(SYNC);
            }
            bank.close().expect("the last checkpoint is written");
            census
        })
    }

    fn count(clients: &Clients, window: Duration) -> Self {
        let before = machine::background_time();
        heap::take_tally();
        wait::sleep(window);
        let (transactions, heap) = (clients.transactions.take(), heap::take_tally());
        let mut background_time = machine::background_time();
        background_time.iter_mut().zip(before).for_each(|(now, before)| now.1 -= before.1);
        Self { window, transactions, caches: caches::take_tally(), heap, background_time }
    }

    pub fn per_transaction(&self, count: u64) -> f64 {
        count as f64 / self.transactions as f64
    }

    pub fn per_second(&self) -> f64 {
        self.transactions as f64 / self.window.as_secs_f64()
    }

    pub fn transfers(&self) -> u64 {
        self.caches.sites.values().map(|traffic| traffic.transfers).sum()
    }

    /// The hottest first, each named for where it is written.
    pub fn lines(&self) -> Vec<(Traffic, Site)> {
        let written =
            self.caches.lines.values().filter_map(|&(traffic, site)| Some((traffic, site?)));
        let mut lines: Vec<_> = written.collect();
        lines.sort_by_key(|(traffic, _)| std::cmp::Reverse(traffic.transfers));
        lines
    }
}
