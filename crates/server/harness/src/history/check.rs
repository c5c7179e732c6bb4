//! Finds what a level forbids. Transactions are named by their places in the history.

use super::{Fate, History, Item, Key, Level, Operation, Transaction, cycle};
use std::collections::{HashMap, HashSet};

#[derive(Debug, PartialEq, Eq)]
pub enum Anomaly {
    /// Two versions of a list, of which neither starts with the other.
    LostUpdate(Key),
    /// An item that nobody committed to this list, or that is there twice.
    DirtyItem(Key, Item),
    /// It saw some of another's appends to a list, but not the last.
    IntermediateRead(usize),
    /// It did not see exactly its own earlier appends.
    OwnWriteMissed(usize),
    /// It missed a commit that was acknowledged before it asked.
    StaleRead(usize),
    /// Some of its appends are gone, though it had to outlast the crash, or others did.
    LostCommit(usize),
    /// Each must come before the next, and the last before the first.
    Cycle(Vec<usize>),
}

/// The longest version of a list.
#[derive(Default)]
struct Order<'h> {
    items: &'h [Item],
    /// For each place, the first time at which an append there or later was acknowledged.
    known_since: Vec<u64>,
}

struct Judge<'h> {
    history: &'h History,
    level: Level,
    orders: HashMap<Key, Order<'h>>,
    /// Whether each was acknowledged, or seen to have committed.
    is_committed: Vec<bool>,
    found: Vec<Anomaly>,
}

/// The level need not be the one at which the history was made.
pub fn check(history: &History, level: Level) -> Vec<Anomaly> {
    let acknowledged = history.transactions.iter().map(|it| matches!(it.fate, Fate::Committed(_)));
    let (orders, is_committed) = (HashMap::new(), acknowledged.collect());
    let mut judge = Judge { history, level, orders, is_committed, found: Vec::new() };
    judge.find_orders();
    if judge.found.is_empty() {
        history.transactions.iter().enumerate().for_each(|(id, it)| judge.check_reads(id, it));
        judge.check_survivors();
        judge.check_cycles();
    }
    judge.found
}

impl<'h> Judge<'h> {
    fn find_orders(&mut self) {
        let History { transactions, lists, .. } = self.history;
        // A reader's own items have no place yet.
        let reads = transactions.iter().enumerate().flat_map(|(id, reader)| {
            reader.reads().map(move |(_, key, list, _)| (key, &list[..by_others(id, list)]))
        });
        for (key, list) in reads.chain(lists.iter().map(|(&key, list)| (key, &**list))) {
            let order = self.orders.entry(key).or_default();
            if list.starts_with(order.items) {
                order.items = list;
            } else if !order.items.starts_with(list) {
                self.found.push(Anomaly::LostUpdate(key));
            }
        }
        for (&key, order) in &mut self.orders {
            let (mut seen, mut earliest) = (HashSet::new(), u64::MAX);
            for &item in order.items.iter().rev() {
                let author = transactions.get(History::author(item));
                match author.filter(|it| it.appends().any(|append| append == (key, item))) {
                    Some(author) if author.fate != Fate::Aborted && seen.insert(item) => {
                        self.is_committed[History::author(item)] = true;
                        if let Fate::Committed(time) = author.fate {
                            earliest = earliest.min(time);
                        }
                    }
                    _ => self.found.push(Anomaly::DirtyItem(key, item)),
                }
                order.known_since.push(earliest);
            }
            order.known_since.reverse();
        }
    }

    fn check_reads(&mut self, id: usize, reader: &Transaction) {
        for (place, key, list, asked) in reader.reads() {
            let (others, own) = list.split_at(by_others(id, list));
            let earlier = reader.operations[..place].iter().filter_map(|it| match it {
                Operation::Append(to, item) if *to == key => Some(item),
                _ => None,
            });
            if !own.iter().eq(earlier) {
                self.found.push(Anomaly::OwnWriteMissed(id));
            }
            if let Some(&last) = others.last() {
                let mut appends = self.history.transactions[History::author(last)].appends();
                if appends.rfind(|append| append.0 == key) != Some((key, last)) {
                    self.found.push(Anomaly::IntermediateRead(id));
                }
            }
            let asked = if self.level == Level::ReadCommitted { asked } else { reader.begun };
            if self.orders[&key].known_since.get(others.len()).is_some_and(|&time| time < asked) {
                self.found.push(Anomaly::StaleRead(id));
            }
        }
    }

    /// A commit outlasts a crash whole or not at all. It must if it was synchronous, and so must
    /// all that a survivor has read.
    fn check_survivors(&mut self) {
        let History { transactions, lists, has_crash } = self.history;
        let last = |key: Key| lists.get(&key).map_or(&[][..], |list| list);
        for (id, it) in transactions.iter().enumerate().filter(|it| self.is_committed[it.0]) {
            let is_there = |(key, item): (Key, Item)| last(key).contains(&item);
            let survives = !has_crash || it.is_synchronous || it.appends().any(is_there);
            let has_basis = it.appends().next().is_none()
                || it.reads().all(|(_, key, list, _)| last(key).starts_with(list));
            if survives && !(has_basis && it.appends().all(is_there)) {
                self.found.push(Anomaly::LostCommit(id));
            }
        }
    }

    /// READ COMMITTED forbids the cycles in which each saw or overwrote the one before. REPEATABLE
    /// READ allows only those with two *misses* in a row, where one did not see the next.
    ///
    /// So each transaction is two nodes, of which the odd one is reached by a miss.
    fn check_cycles(&mut self) {
        let mut edges = Vec::new();
        let mut add = |from: usize, to: usize, is_miss: bool| match (is_miss, self.level) {
            _ if from == to => {}
            (true, Level::ReadCommitted) => {}
            (true, Level::RepeatableRead) => edges.push((2 * from, 2 * to + 1)),
            _ => edges.extend([(2 * from, 2 * to), (2 * from + 1, 2 * to)]),
        };
        for pair in self.orders.values().flat_map(|order| order.items.windows(2)) {
            add(History::author(pair[0]), History::author(pair[1]), false);
        }
        let all = self.history.transactions.iter().enumerate();
        for (id, reader) in all.filter(|it| self.is_committed[it.0]) {
            for (_, key, list, _) in reader.reads() {
                let (seen, unseen) = self.orders[&key].items.split_at(by_others(id, list));
                seen.last().inspect(|&&item| add(History::author(item), id, false));
                unseen.first().inspect(|&&item| add(id, History::author(item), true));
            }
        }
        let cycle = cycle::find(2 * self.history.transactions.len(), &edges);
        self.found.extend(cycle.map(|it| Anomaly::Cycle(it.iter().map(|node| node / 2).collect())));
    }
}

/// How long the list was before the reader's own appends.
fn by_others(reader: usize, list: &[Item]) -> usize {
    list.iter().rposition(|&item| History::author(item) != reader).map_or(0, |last| last + 1)
}
