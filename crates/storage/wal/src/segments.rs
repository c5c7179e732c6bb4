//! The log's files: `log/` holds one for each segment, named by its number in hexadecimal.
//!
//! Every file has its full size before it has its name, so writing the log never needs new disk
//! space. A segment that is no longer needed is renamed to a future number; checksums cover
//! positions, so its old records are noise there.

use std::sync::Arc;
use unlatch_base::Result;
use unlatch_base::fs::{DirectBuffer, File, FileSystem, Open};

pub const DIRECTORY: &str = "log";
const UNFINISHED: &str = "log/new";

pub fn name(number: u64) -> String {
    format!("{DIRECTORY}/{number:016X}")
}

/// The numbers of the segments that exist, in order.
pub fn list(files: &dyn FileSystem) -> Result<Vec<u64>> {
    let names = files.list(DIRECTORY)?;
    let mut numbers: Vec<_> = names
        .iter()
        .filter(|name| name.len() == 16)
        .filter_map(|name| u64::from_str_radix(name, 16).ok())
        .collect();
    numbers.sort_unstable();
    Ok(numbers)
}

pub struct Segments {
    files: Arc<dyn FileSystem>,
    segment_bytes: u64,
    sync: bool,
    /// The first number that has no file.
    next: u64,
}

impl Segments {
    pub fn open(
        files: Arc<dyn FileSystem>,
        segment_bytes: u64,
        first: u64,
        sync: bool,
    ) -> Result<Self> {
        files.create_directory(DIRECTORY)?;
        // A killed process may have left names in the OS cache only.
        if sync {
            files.sync_directory("");
            files.sync_directory(DIRECTORY);
        }
        let existing = list(&*files)?;
        let mut end = first;
        while existing.binary_search(&end).is_ok() {
            let size = files.open(&name(end), Open::Existing)?.size()?;
            if size != segment_bytes {
                break;
            }
            end += 1;
        }
        for &stray in existing.iter().filter(|&&number| number >= end) {
            files.remove(&name(stray))?;
        }
        Ok(Self { files, segment_bytes, sync, next: end })
    }

    /// The position at which the files end.
    pub fn end(&self) -> u64 {
        self.next * self.segment_bytes
    }

    /// Adds a file. On one of `zeroed` blocks a sync is quicker, for it changes no metadata.
    pub fn add(&mut self, zeroed: bool) -> Result<()> {
        let file = self.files.open(UNFINISHED, Open::Create)?;
        if let Err(error) = self.fill(&*file, zeroed) {
            self.files.remove(UNFINISHED)?;
            return Err(error);
        }
        self.append_file(UNFINISHED)
    }

    fn fill(&self, file: &dyn File, zeroed: bool) -> Result<()> {
        file.allocate(0, self.segment_bytes)?;
        if zeroed {
            let direct = self.files.open(UNFINISHED, Open::Direct)?;
            let mut zeros = DirectBuffer::zeroed(self.segment_bytes.min(1 << 20) as usize);
            for offset in (0..self.segment_bytes).step_by(zeros.bytes().len()) {
                direct.write_at(zeros.bytes(), offset)?;
            }
        }
        if self.sync {
            file.sync();
        }
        Ok(())
    }

    /// Reuses the segments wholly below `needed` while the files end before `wanted`, and
    /// removes the rest of them.
    pub fn recycle(&mut self, needed: u64, wanted: u64) -> Result<()> {
        let first_needed = needed / self.segment_bytes;
        for old in list(&*self.files)?.into_iter().filter(|&old| old < first_needed) {
            let whole = self.files.open(&name(old), Open::Existing)?.size()? == self.segment_bytes;
            if whole && self.end() < wanted {
                self.append_file(&name(old))?;
            } else {
                self.files.remove(&name(old))?;
            }
        }
        Ok(())
    }

    /// Syncs each name by itself, so that no crash leaves a gap in the numbers.
    fn append_file(&mut self, file: &str) -> Result<()> {
        self.files.rename(file, &name(self.next))?;
        if self.sync {
            self.files.sync_directory(DIRECTORY);
        }
        self.next += 1;
        Ok(())
    }
}
