//! Clocks that are quick to read.

/// Since 1970 began, in a third of the instructions that `SystemTime` takes.
#[inline]
#[allow(unsafe_code)]
pub fn microseconds() -> i64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes `now`. It cannot fail for this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_REALTIME, &mut now) };
    now.tv_sec * 1_000_000 + i64::from(now.tv_nsec as u32 / 1000)
}

/// The processor's counter. Its rate is steady, but unknown.
#[inline(always)]
#[allow(unsafe_code)]
#[cfg(target_arch = "x86_64")]
pub fn ticks() -> u64 {
    // SAFETY: every such processor has the instruction, which only reads its counter.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// A counter whose rate is steady, but unknown.
#[inline]
#[cfg(not(target_arch = "x86_64"))]
pub fn ticks() -> u64 {
    static ORIGIN: std::sync::LazyLock<std::time::Instant> =
        std::sync::LazyLock::new(std::time::Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

/// The time that all of the process's threads have spent on a core.
#[allow(unsafe_code)]
pub fn processor_time() -> std::time::Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes `time`. It cannot fail for this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
