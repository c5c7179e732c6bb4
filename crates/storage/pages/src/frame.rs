//! A frame's latch, and the two ways to look at the page in it.
//!
//! The latch is a version, odd while held. A reader notes it, reads, and checks that it has not
//! changed: it writes nothing (R1) and pins nothing. Latches are taken by upgrading such a read,
//! which fails rather than waits, so there is no latch order.

use crate::{Attempt, Page, PageId, Stop};
use unlatch_base::sync::Ordering::{Acquire, Relaxed, Release};
use unlatch_base::sync::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, fence};
use unlatch_base::wait::Backoff;

pub type FrameId = u32;

pub const NO_PAGE: u32 = 0;
pub const CLEAN: u64 = 0;

/// `page` and `dirty_since` change under the latch, which orders them. The sweep's fields are
/// hints.
#[derive(Default)]
#[repr(align(64))]
pub struct Frame {
    version: AtomicU64,
    /// The epoch of the changes that no image holds yet.
    pub dirty_since: AtomicU64,
    pub page: AtomicU32,
    pub referenced: AtomicBool,
    pub usage: AtomicU8,
    /// In a free list or the cleaner's queue.
    pub listed: AtomicBool,
    /// Its image is on the way to the file, so it cannot be evicted yet.
    pub writing: AtomicBool,
}

impl Frame {
    /// The version, once nobody holds the latch.
    #[inline(always)]
    pub fn stable_version(&self) -> u64 {
        // Pairs with the release of the latch.
        let version = self.version.load(Acquire);
        if version.is_multiple_of(2) { version } else { self.await_release() }
    }

    #[cold]
    fn await_release(&self) -> u64 {
        let mut backoff = Backoff::default();
        loop {
            backoff.spin();
            let version = self.version.load(Acquire);
            if version.is_multiple_of(2) {
                return version;
            }
        }
    }

    #[inline]
    #[track_caller]
    fn try_latch_at(&self, version: u64) -> Option<Latch<'_>> {
        self.version.compare_exchange(version, version + 1, Acquire, Relaxed).ok()?;
        // Pairs with `validate`: who reads a change made under the latch also sees the odd version.
        fence(Release);
        Some(Latch { frame: self, next_version: version + 2 })
    }

    pub fn try_latch(&self) -> Option<Latch<'_>> {
        self.try_latch_at(self.version.load(Relaxed) & !1)
    }

    pub fn latch(&self) -> Latch<'_> {
        loop {
            if let Some(latch) = self.try_latch_at(self.stable_version()) {
                return latch;
            }
        }
    }

    #[inline(always)]
    pub fn touch(&self) {
        if !self.referenced.load(Relaxed) {
            std::hint::cold_path();
            self.referenced.store(true, Relaxed);
        }
    }

    pub fn is_dirty(&self) -> bool {
        self.dirty_since.load(Relaxed) != CLEAN
    }
}

pub struct Latch<'a> {
    pub(crate) frame: &'a Frame,
    next_version: u64,
}

impl Latch<'_> {
    /// For a holder that changes nothing that readers see: spares them a restart.
    pub(crate) fn keeping_version(mut self) -> Self {
        self.next_version -= 2;
        self
    }
}

impl Drop for Latch<'_> {
    #[inline]
    fn drop(&mut self) {
        self.frame.version.store(self.next_version, Release);
    }
}

/// A page being read with no latch.
#[derive(Clone, Copy)]
pub struct Optimistic<'a> {
    pub(crate) frame: &'a Frame,
    pub(crate) version: u64,
    pub page: Page<'a>,
}

impl<'a> Optimistic<'a> {
    /// Succeeds if all that was read so far was the page as it still is.
    #[inline(always)]
    pub fn validate(&self) -> Attempt<()> {
        fence(Acquire);
        if self.frame.version.load(Relaxed) == self.version { Ok(()) } else { Err(Stop::Changed) }
    }

    /// Runs `read` and validates it. A reader that keeps losing to writers can `insist`, which
    /// holds the latch meanwhile.
    #[inline(always)]
    pub fn read<T>(&self, insist: bool, read: impl FnOnce() -> T) -> Attempt<T> {
        let latch = if insist { Some(self.upgrade()?.keeping_version()) } else { None };
        let result = read();
        if latch.is_none() {
            self.validate()?;
        }
        Ok(result)
    }

    #[inline]
    #[track_caller]
    pub(crate) fn upgrade(&self) -> Attempt<Latch<'a>> {
        self.frame.try_latch_at(self.version).ok_or(Stop::Changed)
    }
}

/// A page that may be changed. It is dirty already.
pub struct Latched<'a> {
    pub(crate) latch: Latch<'a>,
    pub page: Page<'a>,
}

impl Latched<'_> {
    pub fn id(&self) -> PageId {
        PageId(self.latch.frame.page.load(Relaxed))
    }
}
