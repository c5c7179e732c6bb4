//! All file I/O goes through these traits, so that tests can cut the power (R12).
//!
//! What is assumed of the disk:
//! 1. A write is durable once a later sync of its file returns; a name, once its directory's does.
//! 2. Until then a crash may keep or lose each 512-byte sector of it, whole and independently.
//! 3. A rename replaces its target atomically, and an exchange is atomic too.

mod inode;
mod memory;
mod metered;
mod os;

use crate::{Result, wait};
pub use memory::MemoryFileSystem;
pub use metered::MeteredFile;
pub use os::OsFileSystem;

/// What the address, length and offset of a direct write must be multiples of.
pub const DIRECT_ALIGNMENT: usize = 4096;

/// Memory that a direct write can be made from.
pub struct DirectBuffer(Vec<u8>);

impl DirectBuffer {
    pub fn zeroed(length: usize) -> Self {
        Self(vec![0; length + DIRECT_ALIGNMENT])
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        let (start, length) =
            (self.0.as_ptr().align_offset(DIRECT_ALIGNMENT), self.0.len() - DIRECT_ALIGNMENT);
        &mut self.0[start..start + length]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Open {
    Existing,
    /// An existing file whose writes bypass the OS cache, where the file system allows it.
    Direct,
    /// An empty file, in place of any that had the name.
    Create,
}

/// A directory tree. Names are relative to its root, which is `""`.
pub trait FileSystem: Send + Sync {
    fn open(&self, name: &str, how: Open) -> Result<Box<dyn File>>;
    /// A file with no name, which vanishes when dropped.
    fn temporary(&self) -> Result<Box<dyn File>>;
    /// Succeeds also if the directory exists.
    fn create_directory(&self, name: &str) -> Result<()>;
    fn list(&self, directory: &str) -> Result<Vec<String>>;
    fn rename(&self, from: &str, to: &str) -> Result<()>;
    /// Like a rename, but the file that it replaces takes the name `from`, and so keeps its space,
    /// where the file system allows it.
    fn exchange(&self, from: &str, to: &str) -> Result<()> {
        self.rename(from, to)
    }
    fn remove(&self, name: &str) -> Result<()>;
    fn try_sync_directory(&self, directory: &str) -> Result<()>;

    /// Stops the process on failure, as [`File::sync`] does.
    fn sync_directory(&self, directory: &str) {
        self.try_sync_directory(directory).unwrap_or_else(|error| wait::halt(error));
    }
}

pub trait File: Send + Sync {
    /// Fills the buffer. A file that ends too soon is damaged.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()>;
    /// Fills the buffer if that needs no wait for the disk.
    fn read_cached_at(&self, buffer: &mut [u8], offset: u64) -> bool;
    fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()>;
    fn size(&self) -> Result<u64>;
    /// Reserves disk space, so that writes to the range cannot run out of it. May grow the file.
    fn allocate(&self, offset: u64, length: u64) -> Result<()>;
    /// Gives the range's disk space back. It then reads as zeros.
    fn deallocate(&self, offset: u64, length: u64) -> Result<()>;
    /// Starts to write the OS cache's changes out, so that a later sync has little to do.
    fn start_writeback(&self) {}
    fn try_sync(&self) -> Result<()>;

    /// A failed sync may have dropped the changes, so it is never tried again (R5).
    fn sync(&self) {
        self.try_sync().unwrap_or_else(|error| wait::halt(error));
    }
}

fn ends_too_soon(name: &str, offset: u64) -> crate::Error {
    crate::Error::damaged(name, offset, "the file ends too soon")
}
