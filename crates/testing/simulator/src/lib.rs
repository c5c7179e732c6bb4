//! A deterministic simulator for the storage engine: a seed decides everything, and replays it.
//!
//! It must not know the engine's insides: it judges by what clients are told.
//!
//! | Module | Job |
//! |---|---|
//! | `scheduler` | runs every task on one thread, with a virtual clock |
//! | `disk` | crashes and faults at file operations |
//! | `model` | what the database should hold |
//! | `client` | random transactions, checked against the model |
//! | `life` | one process: recovery, its check, the clients and the close |

mod client;
mod disk;
mod life;
mod model;
pub mod scheduler;

pub use model::{Rows, scan};

use life::{Remains, Work};
use std::rc::Rc;

/// The lives that serve clients, one after another on the same database.
const GENERATIONS: usize = 6;

/// What happened, to show that the simulation reaches what it is meant to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Each was recovered from, and checked.
    pub crashes: u64,
    pub kills: u64,
    pub crashes_in_recovery: u64,
    pub failed_operations: u64,
    pub halts: u64,
    pub refused_for_space: u64,
    pub commits: u64,
    pub row_waits: u64,
    pub deadlocks: u64,
    /// A hash of every choice that the scheduler made.
    pub fingerprint: u64,
}

/// Follows one database from its creation through some dozens of crashes. Panics at a fault.
pub fn simulate(seed: u64, tally: &mut Tally) {
    let random = &mut fastrand::Rng::with_seed(seed);
    let mut remains = Remains::nothing();
    for generation in 1..=GENERATIONS {
        let mut crashes = life::live(remains, Work::Serve, random, tally);
        let heir = crashes.swap_remove(random.usize(..crashes.len()));
        if generation == GENERATIONS {
            crashes.push(Remains { files: heir.files.after_kill(), past: Rc::clone(&heir.past) });
        }
        while let Some(crash) = crashes.pop() {
            crashes.extend(life::live(crash, Work::OnlyRecover, random, tally));
        }
        remains = heir;
    }
}

/// Simulates seeds from `first` until there have been so many crashes. Returns the next seed.
pub fn simulate_from(first: u64, crashes: u64, tally: &mut Tally) -> u64 {
    let mut seed = first;
    while tally.crashes < crashes {
        let run = std::panic::AssertUnwindSafe(|| simulate(seed, tally));
        assert!(std::panic::catch_unwind(run).is_ok(), "seed {seed} fails: `simulate {seed} 1`");
        seed += 1;
    }
    seed
}
