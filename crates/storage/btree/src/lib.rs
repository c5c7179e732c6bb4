//! An ordered map from keys to a tag and a value, as a B+tree with optimistic lock coupling.
//!
//! It must not know what a tag means, or that there is a log.
//!
//! Where it departs from the textbook:
//! 1. The root never moves, so a tree is named by one page id.
//! 2. Leaves have no links. A scan descends again for each leaf, from the last one's fence.
//! 3. An attempt makes one split or merge, then starts over. The tree is whole after each, so a
//!    checkpoint may cut in anywhere between attempts.

mod batch;
mod bulk;
mod gather;
mod key;
mod node;
mod reshape;
mod sample;
mod scan;
mod tree;
mod verify;

pub use batch::{Batch, Item};
pub use key::Key;
pub use scan::{Direction, Scan};
pub use tree::{First, LatchedSpot, Spot, Tree};

/// Three such keys fit in an inner node.
pub const MAX_KEY_BYTES: usize = 2696;

/// For a key and its value together. One such entry fits in a leaf.
pub const MAX_ENTRY_BYTES: usize = 8000;

#[inline(always)]
pub fn words_for(bytes: usize) -> usize {
    // `div_ceil` takes twice the instructions, to allow for lengths that cannot be.
    (bytes + 7) >> 3
}

#[cfg(test)]
mod tests;
