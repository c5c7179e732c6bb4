//! What the whole process has allocated, to within a step for each thread.
//!
//! Nothing is ordered by these atomics.

use super::STEP_BYTES;
use crossbeam_utils::CachePadded;
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

/// Beyond any machine, and far from an overflow of the arithmetic.
pub(super) const UNLIMITED: isize = 1 << 56;
const MAX_SURPLUS_BYTES: isize = 64 << 20;

struct Total {
    used: AtomicIsize,
    /// The part of `used` that is backed by files.
    overflowed: AtomicIsize,
    /// The most that was used since memory last went back to the system.
    peak: AtomicIsize,
    limit: AtomicIsize,
}

static TOTAL: CachePadded<Total> = CachePadded::new(Total {
    used: AtomicIsize::new(0),
    overflowed: AtomicIsize::new(0),
    peak: AtomicIsize::new(0),
    limit: AtomicIsize::new(UNLIMITED),
});
static RELEASE: OnceLock<fn()> = OnceLock::new();

thread_local!(static UNPUBLISHED: Cell<isize> = const { Cell::new(0) });

pub fn limit_total(bytes: usize) {
    TOTAL.limit.store(bytes.min(UNLIMITED as usize) as isize, Relaxed);
}

pub fn total_limit() -> usize {
    TOTAL.limit.load(Relaxed) as usize
}

/// In bytes. The page cache is not part of it.
pub fn in_use() -> usize {
    used(false).max(0) as usize
}

/// Says how to give free memory back to the system, which is done when much has been freed.
pub fn on_surplus(release: fn()) {
    RELEASE.get_or_init(|| release);
}

/// Notes that so many of the counted bytes are backed by a file, or no longer are. The system can
/// take those back, so they stand in the way of no query but the one that has them.
pub fn note_overflow(bytes: isize) {
    TOTAL.overflowed.fetch_add(bytes, Relaxed);
    if bytes > 0 {
        super::with_current(|account| account.note_overflow());
    }
}

pub(super) fn used(with_overflow: bool) -> isize {
    TOTAL.used.load(Relaxed) - if with_overflow { 0 } else { TOTAL.overflowed.load(Relaxed) }
}

/// The most that one account can hold.
pub(super) fn ceiling() -> isize {
    TOTAL.used.load(Relaxed).max(0) + STEP_BYTES
}

pub(super) fn add(bytes: isize) {
    UNPUBLISHED.set(UNPUBLISHED.get() + bytes);
    if UNPUBLISHED.get().abs() >= STEP_BYTES {
        publish();
    }
}

pub(super) fn publish() {
    let bytes = UNPUBLISHED.replace(0);
    let used = TOTAL.used.fetch_add(bytes, Relaxed) + bytes;
    let surplus = TOTAL.peak.fetch_max(used, Relaxed) - used;
    if surplus > (TOTAL.limit.load(Relaxed) / 16).min(MAX_SURPLUS_BYTES) {
        TOTAL.peak.store(used, Relaxed);
        RELEASE.get().inspect(|release| release());
    }
}
