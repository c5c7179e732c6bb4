//! Statements on a table together with its descendants.
//!
//! Such a statement is planned for the table that it names, the *root*, and the plan starts with
//! nothing for any descendant. An execution that needs one locks it, and finds it among the plan's
//! [`Members`] or adds it, with a plan that is the root's in the member's columns. So a statement
//! pays only for the partitions that it touches.

mod change;
mod key;
mod members;
mod pruning;
mod scan;
mod statistics;

pub use change::LockedFamily;
pub use key::{Fence, KeyExprs};
pub use members::{Branch, Member, Members};
pub use pruning::{KeySet, Pruning};
pub use scan::{FamilyOrder, FamilyScan, MemberScan};

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// What a plan has if it reaches any table's descendants.
#[derive(Default)]
pub struct Families {
    pub scans: Vec<Arc<FamilyScan>>,
    outdated: Outdated,
}

/// Set once an execution has found that a member's plan no longer holds.
#[derive(Clone, Default)]
struct Outdated(Arc<AtomicBool>);

impl Families {
    #[inline]
    pub fn is_outdated(&self) -> bool {
        // Relaxed: whoever misses it checks each member all the same.
        self.outdated.0.load(Ordering::Relaxed)
    }
}
