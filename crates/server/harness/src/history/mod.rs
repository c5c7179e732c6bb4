//! A black-box test of isolation, after Elle (Kingsbury and Alvaro 2020).
//!
//! Clients append unique numbers to lists, and read lists. A list tells in which order its numbers
//! were appended, and so who depended on whom. `workload` records a history, `check` judges it, and
//! `cycle` searches its dependencies. All of it takes time in proportion to the history's length.
//! `roaming` runs the workload on a cluster whose primary changes.

mod check;
mod cycle;
mod roaming;
mod workload;

pub use check::{Anomaly, check};
pub use roaming::{Roaming, primary_at};
pub use workload::Workload;

use std::collections::HashMap;

pub type Key = u32;
/// Names its append: see [`History::item`].
pub type Item = u32;

const MOST_STATEMENTS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

#[derive(Debug)]
pub enum Operation {
    Append(Key, Item),
    /// With the time at which it was asked for.
    Read(Key, Box<[Item]>, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// With the time at which its client knew.
    Committed(u64),
    Aborted,
    /// The connection was lost.
    Unknown,
}

#[derive(Debug)]
pub struct Transaction {
    /// On a clock that all clients share.
    pub begun: u64,
    pub operations: Vec<Operation>,
    pub fate: Fate,
    pub is_synchronous: bool,
}

#[derive(Default)]
pub struct History {
    pub transactions: Vec<Transaction>,
    /// What the table held afterwards.
    pub lists: HashMap<Key, Box<[Item]>>,
    pub has_crash: bool,
}

impl History {
    /// The one that a transaction appends with one of its first five statements.
    pub fn item(transaction: u32, statement: u32) -> Item {
        transaction * MOST_STATEMENTS + statement
    }

    fn author(item: Item) -> usize {
        (item / MOST_STATEMENTS) as usize
    }

    pub fn commits(&self) -> usize {
        self.transactions.iter().filter(|it| matches!(it.fate, Fate::Committed(_))).count()
    }
}

impl Transaction {
    fn appends(&self) -> impl DoubleEndedIterator<Item = (Key, Item)> {
        self.operations.iter().filter_map(|operation| match *operation {
            Operation::Append(key, item) => Some((key, item)),
            Operation::Read(..) => None,
        })
    }

    /// Each with its place among the operations.
    fn reads(&self) -> impl Iterator<Item = (usize, Key, &[Item], u64)> {
        self.operations.iter().enumerate().filter_map(|(place, operation)| match operation {
            Operation::Read(key, list, asked) => Some((place, *key, &**list, *asked)),
            Operation::Append(..) => None,
        })
    }
}
