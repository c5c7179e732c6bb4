//! The settings that divide the machine's memory.

use super::Values;
use unlatch_base::memory::{self, Limits, machine};

const MEGABYTE: i64 = 1 << 20;

fn usable_bytes() -> i64 {
    machine::usable_bytes().and_then(|bytes| bytes.try_into().ok()).unwrap_or(1024 * MEGABYTE)
}

fn in_whole_megabytes(bytes: i64) -> i64 {
    (bytes / MEGABYTE).max(16) * MEGABYTE
}

pub(super) fn usual_cache_bytes() -> i64 {
    in_whole_megabytes(usable_bytes() / 4)
}

impl Values {
    /// Sets the limit of the whole process. By default a third of what the page cache leaves stays
    /// free: for the system's own cache, and for what queries take before their next check.
    pub(crate) fn limit_total_memory(&self) {
        let automatic = || {
            let usable = usable_bytes();
            ((usable - self.shared_buffers) * 2 / 3).max(usable / 8)
        };
        let stated = Some(self.max_total_memory).filter(|&bytes| bytes > 0);
        memory::limit_total(in_whole_megabytes(stated.unwrap_or_else(automatic)) as usize);
    }

    /// Sets the limits of the running connection.
    pub(super) fn limit_memory(&self) {
        let stated = usize::try_from(self.max_query_memory).ok().filter(|&bytes| bytes > 0);
        memory::set_limits(Limits {
            // With less, not even the statement that raises it might run.
            query_bytes: stated.unwrap_or(memory::total_limit() / 2).max(MEGABYTE as usize),
            temporary_file_bytes: self.temp_file_limit.try_into().unwrap_or(u64::MAX),
        });
    }
}
