//! The time of day, in a third of the instructions that `SystemTime` takes.

/// Since 1970 began.
#[inline]
#[allow(unsafe_code)]
pub fn microseconds() -> i64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes `now`. It cannot fail for this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_REALTIME, &mut now) };
    now.tv_sec * 1_000_000 + i64::from(now.tv_nsec as u32 / 1000)
}
