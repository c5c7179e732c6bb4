//! What the primary does: whom it requires, how it amends the roster, and when it gives up.
//!
//! A write to etcd that seems to fail may take effect later. So a node is released only once a
//! roster without it is known to be written, which makes every earlier attempt fail (F2).

use crate::election::Data;
use crate::options::Policy;
use crate::records::{NodeId, Roster, State, View};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// So often the roster's position is brought up to date.
const REFRESH: Duration = Duration::from_secs(60);

pub struct Upkeep {
    own: NodeId,
    database: String,
    policy: Policy,
    /// Where the log ended at the promotion.
    start: u64,
    followers: BTreeMap<NodeId, Follower>,
    may_serve: bool,
    /// The highest on any roster.
    position: u64,
    since_written: Duration,
    /// How long it has had too few sound replicas.
    shortage: Duration,
}

/// Taken after the last call of [`Upkeep::required`] has had its effect.
pub struct Progress {
    /// Where the primary's log ends, and how far it is durable.
    pub end: u64,
    pub durable: u64,
    /// How far each replica that is connected has it durably, unless it is taking a new copy.
    pub replicas: BTreeMap<NodeId, Option<u64>>,
}

#[derive(Debug, PartialEq)]
pub enum Duty {
    None,
    Write(Roster),
    Resign(&'static str),
}

#[derive(Default)]
struct Follower {
    requirement: Requirement,
    /// None while it is not connected.
    position: Option<u64>,
    /// Where the log ended when it last reached its goal, and how long ago that was.
    goal: u64,
    lag: Duration,
    /// How long it has claimed to follow, and has not come nearer to its goal.
    stuck: Duration,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Requirement {
    #[default]
    None,
    Asked,
    /// Every commit that was acknowledged without it lies before this position.
    Since(u64),
}

impl Upkeep {
    /// `roster` is the one that came with the leader key.
    pub fn new(own: NodeId, data: Data, roster: &Roster, policy: Policy) -> Self {
        let Data { database, end: start } = data;
        let member = |node: &NodeId| {
            let requirement = Requirement::Since(start);
            (node.clone(), Follower { requirement, goal: start, ..Follower::default() })
        };
        // A founder's first roster has only the id that it had while it was empty.
        let others = roster.members.iter().filter(|node| **node != own && roster.position > 0);
        let followers = others.map(member).collect();
        let (may_serve, position, since_written, shortage) = Default::default();
        Self {
            own,
            database,
            policy,
            start,
            followers,
            may_serve,
            position,
            since_written,
            shortage,
        }
    }

    /// F1.
    pub fn required(&self) -> Vec<NodeId> {
        let required = self.followers.iter().filter(|it| it.1.requirement != Requirement::None);
        required.map(|(node, _)| node.clone()).collect()
    }

    /// F4.
    pub fn may_serve(&self) -> bool {
        self.may_serve
    }

    pub fn is_short_of_replicas(&self) -> bool {
        self.shortage >= self.policy.timeout
    }

    /// How long a replica may hold up the commits, if they can do without it.
    fn patience(&self) -> Duration {
        self.policy.timeout * 2 / 5
    }

    pub fn step(
        &mut self,
        view: &View,
        roster: &Roster,
        progress: &Progress,
        elapsed: Duration,
    ) -> Duty {
        // A long time between steps is the primary's own pause, and not the replicas' fault.
        self.observe(view, progress, elapsed.min(self.patience() / 4));
        self.since_written += elapsed;
        self.shortage = if self.has_enough() { Duration::ZERO } else { self.shortage + elapsed };
        self.settle(roster);
        let members = self.members_wanted(view, roster);
        if view.appointed.is_some() && !self.may_serve {
            return Duty::Resign("an operator has appointed one");
        }
        if self.is_cut_off(roster) {
            return Duty::Resign("its replicas reach etcd, but not this node");
        }
        let is_kept =
            |node, follower| members.contains(node) || !self.has_failed(view, node, follower);
        let (kept, released): (Vec<_>, Vec<_>) = (self.followers.iter())
            .filter(|(_, follower)| follower.requirement != Requirement::None)
            .partition(|&(node, follower)| is_kept(node, follower));
        let positions = kept.iter().map(|(_, follower)| follower.position.unwrap_or(0));
        let position = positions.fold(progress.durable, u64::min).max(self.position);
        let is_stale = roster.position < self.position.max(1) || self.since_written >= REFRESH;
        let is_due = members != roster.members
            || !released.is_empty()
            || view.appointed.is_some()
            || (is_stale && position > roster.position);
        match is_due {
            true => Duty::Write(Roster { database: self.database.clone(), members, position }),
            false => Duty::None,
        }
    }

    /// The roster that the last step asked for is in etcd.
    pub fn written(&mut self, view: &View, roster: &Roster) {
        let failed = self.followers.iter().filter(|(node, it)| self.has_failed(view, node, it));
        let failed = BTreeSet::from_iter(failed.map(|(node, _)| node.clone()));
        for (node, follower) in &mut self.followers {
            if failed.contains(node) && !roster.members.contains(node) {
                follower.requirement = Requirement::None;
            }
        }
        self.since_written = Duration::ZERO;
        self.settle(roster);
    }

    fn observe(&mut self, view: &View, progress: &Progress, elapsed: Duration) {
        let is_known = |node: &NodeId| view.nodes.contains_key(node);
        let is_new = |node: &&NodeId| **node != self.own && !self.followers.contains_key(*node);
        for node in Vec::from_iter(view.nodes.keys().filter(is_new)) {
            self.followers
                .insert(node.clone(), Follower { goal: progress.end, ..Follower::default() });
        }
        self.followers.retain(|node, it| it.requirement != Requirement::None || is_known(node));
        let prompt = self.patience() / 2;
        for (node, follower) in &mut self.followers {
            let connection = progress.replicas.get(node).copied();
            let (position, is_copying) = (connection.flatten(), connection == Some(None));
            let has_arrived = position >= Some(follower.goal);
            let is_following = view.nodes.get(node).is_some_and(|it| it.state == State::Following);
            let is_stuck =
                is_following && !is_copying && !has_arrived && position <= follower.position;
            follower.stuck = if is_stuck { follower.stuck + elapsed } else { Duration::ZERO };
            let is_near = has_arrived && (follower.lag < prompt || position >= Some(progress.end));
            follower.requirement = match follower.requirement {
                Requirement::None if is_near => Requirement::Asked,
                Requirement::Asked => Requirement::Since(progress.end),
                unchanged => unchanged,
            };
            follower.position = position;
            (follower.goal, follower.lag) = match has_arrived {
                true => (progress.end, Duration::ZERO),
                false => (follower.goal, follower.lag + elapsed),
            };
        }
    }

    /// Notes whether clients may be served, given a roster that is in etcd.
    fn settle(&mut self, roster: &Roster) {
        let mut others = roster.members.iter().filter(|node| **node != self.own);
        let has_all =
            |node| self.followers.get(node).is_some_and(|it| it.position >= Some(self.start));
        self.may_serve = roster.position > 0
            && others.clone().count() >= self.policy.min_replicas
            && (self.may_serve || others.all(has_all));
        self.position = self.position.max(roster.position);
    }

    /// The replicas that have every acknowledged commit, and keep up.
    fn sound(&self) -> impl Iterator<Item = &NodeId> {
        let is_sound = |follower: &Follower| match follower.requirement {
            Requirement::Since(mark) => {
                follower.position >= Some(mark) && follower.lag < self.patience() / 2
            }
            _ => false,
        };
        self.followers.iter().filter(move |it| is_sound(it.1)).map(|(node, _)| node)
    }

    fn has_enough(&self) -> bool {
        self.sound().count() >= self.policy.min_replicas
    }

    fn has_failed(&self, view: &View, node: &NodeId, follower: &Follower) -> bool {
        let is_gone = follower.position.is_none() && !view.nodes.contains_key(node);
        is_gone || follower.lag >= self.patience()
    }

    fn members_wanted(&self, view: &View, roster: &Roster) -> BTreeSet<NodeId> {
        let has_enough = self.has_enough();
        let stays = |node: &&NodeId| {
            // Only an etcd that was restored from a snapshot lists one that is not required.
            let follower = self.followers.get(*node);
            let follower = follower.filter(|it| matches!(it.requirement, Requirement::Since(_)));
            follower.is_some_and(|it| !has_enough || !self.has_failed(view, node, it))
        };
        roster
            .members
            .iter()
            .filter(stays)
            .chain(self.sound())
            .chain([&self.own])
            .cloned()
            .collect()
    }

    /// Whether enough nodes to do without it reach etcd but not the primary, which cannot commit.
    fn is_cut_off(&self, roster: &Roster) -> bool {
        let mut able = self.followers.iter().filter(|it| it.1.stuck >= self.patience() * 3 / 2);
        !self.has_enough()
            && able.clone().count() > self.policy.min_replicas
            && able.any(|(node, _)| roster.members.contains(node))
    }
}
