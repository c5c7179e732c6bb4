//! Which replicas a commit waits for.

use super::Follower;
use crate::Lsn;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quorum {
    /// How many must have the commit. At least one.
    pub count: usize,
    /// Whether they are the first that are there, or any.
    pub is_by_priority: bool,
    /// In any letter case. Each stands for one replica, but `*` for all the others.
    pub names: Vec<String>,
}

/// What a follower's acknowledgement counts for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vote {
    None,
    /// Commits wait for it. With its name's place in the list, from 1.
    Required(usize),
    /// It would take the place of one that is required.
    Spare(usize),
    /// It is one of those of which any will do.
    Quorum,
}

impl Quorum {
    pub fn all_of(names: Vec<String>) -> Option<Self> {
        (!names.is_empty()).then_some(Self { count: names.len(), is_by_priority: false, names })
    }

    /// The indexes of the followers that have a vote, with that vote. They are the newest first, so
    /// that a replica's dead connection does not stand in for it, or count beside it.
    pub(super) fn votes(&self, followers: &[Follower]) -> Vec<(usize, Vote)> {
        let mut votes: Vec<(usize, Vote)> = Vec::new();
        for (priority, name) in (1..).zip(&self.names) {
            for (index, follower) in followers.iter().enumerate() {
                let has_voted = votes.iter().any(|&(it, _)| followers[it].slot == follower.slot);
                let is_named = name == "*" || name.eq_ignore_ascii_case(&follower.name);
                if !is_named || has_voted || !follower.may_vote(self.is_by_priority) {
                    continue;
                }
                let vote = match self.is_by_priority {
                    true if votes.len() < self.count => Vote::Required(priority),
                    true => Vote::Spare(priority),
                    false => Vote::Quorum,
                };
                votes.push((index, vote));
                if name != "*" {
                    break;
                }
            }
        }
        votes
    }

    /// How far enough of the followers have stored the log, and how far applied it.
    pub(super) fn reached(&self, followers: &[Follower]) -> [Lsn; 2] {
        let mut voters = self.votes(followers);
        voters.retain(|(_, vote)| !matches!(vote, Vote::Spare(_)));
        let progress: [fn(&Follower) -> Lsn; 2] =
            [|it| it.stored, |it| it.applied.unwrap_or_default()];
        progress.map(|of| {
            voters.sort_unstable_by_key(|&(index, _)| std::cmp::Reverse(of(&followers[index])));
            let last_needed = voters.get(self.count.saturating_sub(1));
            last_needed.map_or(Lsn(0), |&(index, _)| of(&followers[index]))
        })
    }
}
