//! Who waits for whom, as trees whose roots wait for nobody.

use crate::reading::Reading;
use std::collections::{BTreeMap, BTreeSet};

pub struct Node {
    /// Zero for a prepared transaction.
    pub pid: i32,
    /// The lines that lead to it from its root.
    pub branch: String,
    /// How many wait for it, directly or not.
    pub waiters: usize,
}

/// Deeper branches are drawn no further in.
const DEEPEST: usize = 6;

/// Each tree from its root down, the largest first.
pub fn trees(reading: &Reading) -> Vec<Vec<Node>> {
    let mut waiters = BTreeMap::<i32, Vec<i32>>::new();
    let blocker_of = |pid: i32| reading.latest.get(&pid)?.blocker;
    for &pid in reading.latest.keys() {
        blocker_of(pid).into_iter().for_each(|it| waiters.entry(it).or_default().push(pid));
    }
    // What is left after the true roots are deadlocks, which start at any of their members.
    let (roots, others): (Vec<i32>, Vec<i32>) =
        waiters.keys().partition(|&&pid| blocker_of(pid).is_none());
    let mut seen = BTreeSet::new();
    let mut trees: Vec<_> =
        roots.into_iter().chain(others).map(|root| grow(root, &waiters, &mut seen)).collect();
    trees.retain(|tree| tree.len() > 1);
    trees.sort_by_key(|tree| std::cmp::Reverse(tree.len()));
    trees
}

fn grow(root: i32, waiters: &BTreeMap<i32, Vec<i32>>, seen: &mut BTreeSet<i32>) -> Vec<Node> {
    let (mut tree, mut parents) = (Vec::new(), Vec::new());
    let mut pending = vec![(root, None, String::new(), "")];
    while let Some((pid, parent, indent, twig)) = pending.pop() {
        if !seen.insert(pid) {
            continue;
        }
        let below = match twig {
            _ if indent.chars().count() >= 2 * DEEPEST => indent.clone(),
            "" => String::new(),
            "└ " => format!("{indent}  "),
            _ => format!("{indent}│ "),
        };
        for (from_last, &waiter) in waiters.get(&pid).into_iter().flatten().rev().enumerate() {
            let twig = if from_last == 0 { "└ " } else { "├ " };
            pending.push((waiter, Some(tree.len()), below.clone(), twig));
        }
        parents.push(parent);
        tree.push(Node { pid, branch: indent + twig, waiters: 0 });
    }
    for (at, parent) in parents.into_iter().enumerate().rev() {
        if let Some(parent) = parent {
            tree[parent].waiters += 1 + tree[at].waiters;
        }
    }
    tree
}
