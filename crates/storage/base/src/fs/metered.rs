//! A temporary file whose size counts against its connection's `temp_file_limit`.

use super::File;
use crate::memory::{self, Account};
use crate::{Event, Result, wait};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub struct MeteredFile {
    file: Box<dyn File>,
    account: Arc<Account>,
    charged: AtomicU64,
}

impl MeteredFile {
    /// At the expense of the running task.
    pub fn new(file: Box<dyn File>) -> Self {
        Self { file, account: memory::current(), charged: 0.into() }
    }

    fn extend_to(&self, end: u64) -> Result<()> {
        let growth = end.saturating_sub(self.charged.load(Relaxed));
        if growth > 0 {
            self.account.take_disk(growth)?;
            // Another writer may have paid for some of it meanwhile.
            let before = self.charged.fetch_max(end, Relaxed);
            self.account.release_disk(growth - end.saturating_sub(before));
        }
        Ok(())
    }
}

impl Drop for MeteredFile {
    fn drop(&mut self) {
        self.account.release_disk(*self.charged.get_mut());
        self.account.count_spill(*self.charged.get_mut());
    }
}

impl File for MeteredFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        let _shown = wait::show(Event::SpillRead);
        self.file.read_at(buffer, offset)
    }

    fn read_cached_at(&self, buffer: &mut [u8], offset: u64) -> bool {
        self.file.read_cached_at(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        self.extend_to(offset + bytes.len() as u64)?;
        let _shown = wait::show(Event::SpillWrite);
        self.file.write_at(bytes, offset)
    }

    fn size(&self) -> Result<u64> {
        self.file.size()
    }

    fn allocate(&self, offset: u64, length: u64) -> Result<()> {
        self.extend_to(offset + length)?;
        self.file.allocate(offset, length)
    }

    fn deallocate(&self, offset: u64, length: u64) -> Result<()> {
        self.file.deallocate(offset, length)
    }

    fn try_sync(&self) -> Result<()> {
        self.file.try_sync()
    }
}
