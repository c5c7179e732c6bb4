//! What a cluster keeps in etcd, as JSON under `/unlatch/CLUSTER/`.
//!
//! | Key | Value | Lasts |
//! |---|---|---|
//! | `leader` | [`Leader`] | As long as its node's lease |
//! | `roster` | [`Roster`] | For ever |
//! | `nodes/ID` | [`Presence`] | As long as its node's lease |
//! | `appointed` | A node's name as plain text, from an operator | Until the roster is next written |

use crate::etcd::LeaseId;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// A node's name, a slash, and the id of its copy of the data (F5).
pub type NodeId = String;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leader {
    pub node: NodeId,
    pub address: String,
    /// The key's own.
    #[serde(skip)]
    pub lease: LeaseId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    /// The id that all copies of the data share.
    pub database: String,
    pub members: BTreeSet<NodeId>,
    /// Every member has the log at least this far. It never falls, which shows up an etcd or a data
    /// directory that was restored from a snapshot. It is 0 until the founder has a database.
    pub position: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Presence {
    /// Whether it remembers having been in a cluster.
    pub is_veteran: bool,
    pub state: State,
    #[serde(skip)]
    pub lease: LeaseId,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// It has no data, though it may be copying some.
    Empty,
    Following,
    /// It would lead, with a log that ends here.
    Standing(u64),
    /// It neither follows nor would lead.
    Waiting,
    Leading,
}

/// All of it, at one instant.
#[derive(Clone, Debug, Default)]
pub struct View {
    pub leader: Option<Leader>,
    pub roster: Option<Roster>,
    /// When the roster was last written, or 0.
    pub revision: i64,
    pub nodes: BTreeMap<NodeId, Presence>,
    pub appointed: Option<String>,
}

impl View {
    /// The roster, unless its founder has yet to make a database.
    pub fn founded(&self) -> Option<&Roster> {
        self.roster.as_ref().filter(|roster| roster.position > 0)
    }
}

pub fn name_of(id: &str) -> &str {
    id.rsplit_once('/').map_or(id, |(name, _)| name)
}
