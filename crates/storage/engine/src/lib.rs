//! Transactions over ordered trees from bytes to bytes.
//!
//! It must not know SQL: what a key or a value means, or which tree indexes which.
//!
//! | Module | Job |
//! |---|---|
//! | `session`, `read`, `gather`, `write`, `append`, `conflict`, `row_lock`, `commit` | what one connection does |
//! | `lane` | what one worker owns, under the lock that a checkpoint's cut takes |
//! | `undo`, `snapshot`, `purge`, `side_tree` | old versions: keeping, judging and freeing them |
//! | `serializable` | failing the transactions that could not have run one after another |
//! | `prepared` | two-phase commit |
//! | `sample` | estimates of what a tree holds |
//! | `traffic` | counts of the work done for the disk |
//! | `redo`, `logging`, `control`, `checkpoint`, `recovery`, `replay` | surviving a crash |
//! | [`replication`] | base copies, the stream of the log, and replicas |

mod append;
mod bulk;
mod checkpoint;
mod commit;
mod conflict;
mod control;
mod engine;
mod forest;
mod gather;
mod lane;
mod logging;
mod prepared;
mod purge;
mod read;
mod recovery;
mod redo;
mod replay;
pub mod replication;
mod row_id;
mod row_lock;
mod sample;
mod serializable;
mod session;
mod side_tree;
mod snapshot;
mod traffic;
mod undo;
mod versions;
mod write;

pub use bulk::KeySpan;
pub use commit::{Durability, Savepoint};
pub use conflict::{Blocker, Newest, Occupant, Unique};
pub use control::{FILES, Role};
pub use engine::{Engine, Options};
pub use forest::{TreeId, TreeKind};
pub use gather::GROUP as ANTICIPATED_KEYS;
pub use prepared::PreparedTransaction;
pub use read::{Cursor, Entry, Glance};
pub use recovery::{Recovered, Target};
pub use row_id::RowId;
pub use row_lock::RowLock;
pub use sample::Sample;
pub use session::Session;
pub use snapshot::{SharedSnapshot, Snapshot, Vintage};
pub use traffic::Traffic;
pub use undo::Version;
pub use unlatch_base::{Error, Result};
pub use unlatch_btree::{Direction, MAX_ENTRY_BYTES, MAX_KEY_BYTES};
pub use unlatch_locks::{LockInfo, LockMode, Resource, WaitLimits};
pub use unlatch_pages::Statistics as PoolStatistics;
pub use unlatch_wal::{Era, History, Lease, Lsn, Piece, Point};

#[cfg(test)]
mod tests;
