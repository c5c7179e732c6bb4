//! Pages: a cache of them in memory, and consistent images of them on disk.
//!
//! It must not know what a page holds.
//!
//! Code that uses pages is written as an *attempt*, which never waits. When it cannot go on it
//! returns a [`Stop`], dropping all that it holds; [`Pool::retry`] removes the obstacle and runs
//! it again (R7). An attempt that changes pages needs a [`Supplies`]. The caller keeps each of
//! those under a lock, and takes all the locks to make a [cut](Pool::cut).

mod checkpoint;
mod cleaner;
mod copy;
mod frame;
mod image;
mod page;
mod pool;
mod slots;
mod store;
mod supplies;
mod sweep;
mod table;

pub use checkpoint::{Cut, Manifest};
pub use copy::{Pin, visit_copied};
pub use frame::{Latched, Optimistic};
pub use image::{FILE, Location};
pub use page::{Page, Scratch};
pub use pool::{Attempt, Options, Pool, Statistics, Stop};
pub use supplies::{Purpose, Supplies};
pub use sweep::ScanRing;

pub const PAGE_WORDS: usize = 1024;
pub const PAGE_BYTES: usize = PAGE_WORDS * 8;

/// The words before this one belong to the [`image`].
pub const FIRST_WORD: usize = 2;

/// Dense, and used again once freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PageId(pub u32);
