//! What a node does while it is not the primary.
//!
//! Any member may lead (F3). The one with the longest log is preferred only because the others can
//! then follow it without a new copy.

use crate::etcd::LeaseId;
use crate::options::Policy;
use crate::records::{Leader, NodeId, Presence, Roster, State, View, name_of};
use std::time::Duration;

/// What a node has in its directory.
pub struct Data {
    /// As in the roster.
    pub database: String,
    /// Where its durable log ends.
    pub end: u64,
}

pub struct Situation<'a, 'n> {
    pub view: &'a View,
    pub own: &'n str,
    pub address: &'n str,
    /// While there is no leader it has stopped following, so this stands still.
    pub data: Option<&'n Data>,
    /// See [`Witness`](crate::witness::Witness).
    pub witnessed: u64,
    /// How long it has seen no leader.
    pub vacancy: Duration,
    pub policy: Policy,
}

#[derive(Debug, PartialEq)]
pub enum Step<'a> {
    Follow(&'a Leader),
    Wait(Obstacle),
    /// The leader key is that of its own earlier process, which cannot be running any more.
    Release(LeaseId),
    /// It would lead, but lets the others have their say.
    Stand,
    Succeed(&'a Roster),
    /// It is to be the only member of a new roster.
    Found,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    NoLeader,
    NoRoster,
    NoPartner,
    OwnAddress,
    OtherDatabase,
    OlderRoster,
    OlderData,
}

impl Obstacle {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::NoLeader => "waiting for a primary",
            Self::NoPartner => "waiting for more nodes, since a primary cannot commit alone",
            Self::OwnAddress => {
                "waiting for the lease of an earlier primary at this address to end"
            }
            Self::NoRoster => {
                "etcd has forgotten which nodes hold every commit; put the name of the last \
                 primary in the cluster's key \"appointed\""
            }
            Self::OtherDatabase => {
                "the data directory holds another database than the cluster's; to join, start with an empty one"
            }
            Self::OlderRoster => {
                "etcd is behind this node, as after a restore; put the name of the last primary in \
                 the cluster's key \"appointed\", or start this node with an empty directory"
            }
            Self::OlderData => "waiting for a primary, since the data directory has lost commits",
        }
    }
}

impl<'a> Situation<'a, '_> {
    pub fn step(&self) -> Step<'a> {
        if self.view.leader.is_none() && self.data.is_some() && self.is_appointed(self.own) {
            return self.found_when_settled();
        }
        let Some(roster) = self.view.founded() else { return self.without_roster() };
        let is_foreign = self.data.is_some_and(|data| data.database != roster.database);
        match &self.view.leader {
            _ if is_foreign => Step::Wait(Obstacle::OtherDatabase),
            _ if roster.position < self.witnessed => Step::Wait(Obstacle::OlderRoster),
            Some(leader) if leader.address != self.address => Step::Follow(leader),
            Some(leader) if leader.node == self.own => Step::Release(leader.lease),
            Some(_) => Step::Wait(Obstacle::OwnAddress),
            None => self.elect(roster),
        }
    }

    fn is_appointed(&self, node: &str) -> bool {
        self.view.appointed.as_deref() == Some(name_of(node))
    }

    fn others(&self) -> impl Iterator<Item = (&NodeId, &Presence)> {
        self.view.nodes.iter().filter(|(node, _)| *node != self.own)
    }

    fn is_outdone_by(&self, node: &str, state: State) -> bool {
        let own = (self.data.map(|data| data.end), self.own);
        matches!(state, State::Standing(end) if (Some(end), node) > own)
    }

    /// By then, every node that runs has shown itself, and any earlier primary has stopped serving.
    fn found_when_settled(&self) -> Step<'a> {
        if self.vacancy < self.policy.timeout { Step::Stand } else { Step::Found }
    }

    /// An empty etcd means a new cluster only if no node knows better.
    fn without_roster(&self) -> Step<'a> {
        if self.view.leader.is_some() {
            Step::Wait(Obstacle::NoLeader)
        } else if self.witnessed > 0 || self.others().any(|(_, it)| it.is_veteran) {
            Step::Wait(Obstacle::NoRoster)
        } else if self.view.appointed.is_some() {
            Step::Wait(Obstacle::NoLeader)
        } else if self.others().any(|(node, it)| self.is_outdone_by(node, it.state)) {
            Step::Stand
        } else {
            self.found_when_settled()
        }
    }

    fn elect(&self, roster: &'a Roster) -> Step<'a> {
        let yields =
            self.others().any(|(node, it)| self.is_appointed(node) && it.state != State::Empty);
        let Some(data) = self.data.filter(|_| roster.members.contains(self.own) && !yields) else {
            return Step::Wait(Obstacle::NoLeader);
        };
        if data.end < roster.position {
            return Step::Wait(Obstacle::OlderData);
        }
        if self.others().count() < self.policy.min_replicas {
            return Step::Wait(Obstacle::NoPartner);
        }
        // A rival may have died a moment ago, so none is waited for without limit.
        let rivals = self.others().filter(|(node, _)| roster.members.contains(*node));
        let patience = rivals.map(|(node, it)| match it.state {
            state if self.is_outdone_by(node, state) => self.policy.timeout / 2,
            State::Following => self.policy.timeout / 5,
            _ => Duration::ZERO,
        });
        match self.vacancy < patience.max().unwrap_or_default() {
            true => Step::Stand,
            false => Step::Succeed(roster),
        }
    }
}
