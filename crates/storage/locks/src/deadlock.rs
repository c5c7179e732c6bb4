//! Finds cycles of waits.
//!
//! Waiting for a holder cannot be helped. Waiting behind another waiter can: a cycle with such a
//! step is broken by letting that one request pass.

use crate::manager::{Shard, shard_of};
use crate::queue::{Granted, Queue};
use crate::{Owner, Resource};
use rustc_hash::{FxHashMap, FxHashSet};
use unlatch_base::Cycle;
use unlatch_base::sync::SpinGuard;

/// Each pass may close a new cycle. One that is left is found by a later check.
const MOST_PASSES: usize = 16;

#[derive(Clone, Copy)]
struct Step {
    waiter: Owner,
    resource: Resource,
    /// The places in the queue of the waiter and of the one it is behind, if that is the reason.
    behind: Option<(usize, usize)>,
}

/// If `owner` must fail, takes it out of its queue and returns the cycle.
pub fn resolve(
    shards: &mut [SpinGuard<Shard>],
    owner: Owner,
    may_fail: bool,
) -> (Option<Cycle>, Granted) {
    let mut granted = Granted::new();
    if let Some(cycle) = find_cycle(shards, owner, false).filter(|_| may_fail) {
        // At once, or another member of the cycle could find it and fail too.
        queue_mut(shards, cycle[0].resource).waiters.retain(|waiter| waiter.owner != owner);
        return (Some(Cycle(cycle.iter().map(|step| step.waiter).collect())), granted);
    }
    for _ in 0..MOST_PASSES {
        // The last such step, which is the one that PostgreSQL picks.
        let mut cycle = find_cycle(shards, owner, true).into_iter().flatten().rev();
        let Some((resource, (from, to))) =
            cycle.find_map(|step| Some((step.resource, step.behind?)))
        else {
            break;
        };
        let queue = queue_mut(shards, resource);
        queue.waiters.make_contiguous()[to..=from].rotate_right(1);
        granted.extend(queue.grant_waiters());
    }
    (None, granted)
}

fn queue_mut<'a>(shards: &'a mut [SpinGuard<Shard>], resource: Resource) -> &'a mut Queue {
    shards[shard_of(resource)].get_mut(&resource).expect("somebody waits there")
}

/// A shortest cycle that starts at `start`.
fn find_cycle(
    shards: &[SpinGuard<Shard>],
    start: Owner,
    through_queues: bool,
) -> Option<Vec<Step>> {
    let mut waits = FxHashMap::default();
    for (&resource, queue) in shards.iter().flat_map(|shard| shard.iter()) {
        waits.extend(
            (queue.waiters.iter().enumerate())
                .map(|(place, it)| (it.owner, (resource, queue, place))),
        );
    }
    // Each owner reached, with the index of the one it was reached from and the step between.
    let mut reached: Vec<(Owner, Option<(usize, Step)>)> = vec![(start, None)];
    let (mut seen, mut next) = (FxHashSet::default(), 0);
    while let Some(&(waiter, _)) = reached.get(next) {
        if let Some(&(resource, queue, place)) = waits.get(&waiter) {
            // Elsewhere all ask for one mode, so those ahead wait for the same holders.
            let through_queue = through_queues && matches!(resource, Resource::Table(_));
            for (blocker, behind) in blockers(queue, place, through_queue) {
                let step = Step { waiter, resource, behind };
                if blocker == start {
                    let steps =
                        std::iter::successors(Some((next, step)), |&(from, _)| reached[from].1);
                    let mut cycle: Vec<_> = steps.map(|(_, step)| step).collect();
                    cycle.reverse();
                    return Some(cycle);
                }
                if seen.insert(blocker) {
                    reached.push((blocker, Some((next, step))));
                }
            }
        }
        next += 1;
    }
    None
}

pub fn blockers(
    queue: &Queue,
    place: usize,
    through_queue: bool,
) -> impl Iterator<Item = (Owner, Option<(usize, usize)>)> {
    let (owner, mode) = (queue.waiters[place].owner, queue.waiters[place].mode);
    let holders = queue.holders.iter().filter(move |it| it.0 != owner && mode.conflicts_with(it.1));
    let ahead = queue.waiters.iter().take(if through_queue { place } else { 0 }).enumerate();
    let ahead = ahead.filter(move |(_, other)| mode.conflicts_with(other.mode.bit()));
    (holders.map(|holder| (holder.0, None)))
        .chain(ahead.map(move |(to, other)| (other.owner, Some((place, to)))))
}
