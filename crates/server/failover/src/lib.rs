//! Failover: which node of a cluster is the primary, and whose copies its commits wait for.
//!
//! There is no consensus here. etcd holds a *leader* key under a lease, and the *roster*: the nodes
//! that have every acknowledged commit, the primary among them. These rules keep that true:
//!
//! - F1. The primary acknowledges a commit only once every node that it *requires* has it durably.
//!   It requires at least all who are, or may yet turn out to be, on the roster.
//! - F2. A node is required first, and put on the roster once it has caught up. It is taken off the
//!   roster first, and then released. Only the holder of the leader key does either.
//! - F3. Only a member of the roster takes the leader key, in a transaction that checks the roster,
//!   and only after it has stopped following. By F1 the old primary can then acknowledge nothing.
//! - F4. A new primary serves no client until the other members have all of its log, some of which
//!   may not have been acknowledged.
//! - F5. A node's id names one copy of the data. A new copy is another node.
//! - F6. The primary serves only until a deadline that comes before its lease can run out.
//!
//! So commits are safe whatever the clocks do. Only the freshness of reads rests on F6.
//!
//! `election` and `upkeep` decide, without I/O, for the other nodes and for the primary; `agent`
//! acts, through [`unlatch_node`]. The crate must not know how the log is shipped or applied.

mod agent;
mod contact;
mod election;
mod etcd;
mod joining;
mod lease;
mod options;
mod records;
mod store;
#[cfg(test)]
mod tests;
mod upkeep;
mod witness;

pub use agent::{Agent, Farewell, Recruit};
pub use options::Options;
pub use witness::refuse_member;
