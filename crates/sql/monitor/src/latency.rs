//! How long statements take, in the processor's ticks until somebody asks.

use crate::tally::Count;
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use unlatch_base::clock;

const BUCKETS: usize = 256;
/// A duration's bucket is eight bits of its float: six of the exponent, and two of the mantissa.
const BUCKET_SHIFT: u32 = f64::MANTISSA_DIGITS - 3;

/// After this long the tick is known well enough, and figures no longer shift.
const CALIBRATION: Duration = Duration::from_secs(10);

/// Learns the length of a tick by comparing two clocks.
pub struct TickRate {
    since: Instant,
    ticks: u64,
    settled: OnceLock<f64>,
}

impl Default for TickRate {
    fn default() -> Self {
        Self { since: Instant::now(), ticks: clock::ticks(), settled: OnceLock::new() }
    }
}

impl TickRate {
    pub fn seconds_per_tick(&self) -> f64 {
        let (elapsed, ticks) = (self.since.elapsed(), clock::ticks().saturating_sub(self.ticks));
        let measured = elapsed.as_secs_f64() / ticks.max(1) as f64;
        if elapsed < CALIBRATION { measured } else { *self.settled.get_or_init(|| measured) }
    }
}

/// One worker's statements in one database.
#[repr(align(128))]
pub struct Latencies {
    pub ticks: Count,
    buckets: [Count; BUCKETS],
}

/// The statements that took from `least` to `most` seconds.
#[derive(Clone, Copy, Debug)]
pub struct Bucket {
    /// It names the bucket: the bounds move a little as the tick is measured better.
    pub number: u32,
    pub least: f64,
    pub most: f64,
    pub count: u64,
}

impl Default for Latencies {
    fn default() -> Self {
        Self { ticks: Count::default(), buckets: std::array::from_fn(|_| Count::default()) }
    }
}

impl Latencies {
    #[inline(always)]
    pub fn count(&self, ticks: u64, as_float: f64) {
        self.ticks.add(ticks);
        self.buckets[(as_float.to_bits() >> BUCKET_SHIFT) as usize % BUCKETS].add(1);
    }

    /// Those that are not empty, from the shortest.
    pub fn buckets(all: &[&Self], seconds_per_tick: f64) -> Vec<Bucket> {
        // The exponent of 2.0 ends in six zeros, so the first bucket starts there.
        let bound = |number: usize| {
            f64::from_bits(2f64.to_bits() + ((number as u64) << BUCKET_SHIFT)) * seconds_per_tick
        };
        let bucket = |number: usize| Bucket {
            number: number as u32,
            least: bound(number),
            most: bound(number + 1),
            count: all.iter().map(|it| it.buckets[number].get()).sum(),
        };
        (0..BUCKETS).map(bucket).filter(|it| it.count > 0).collect()
    }
}
