//! Records that can be read again in any order. They move to a file once they outgrow a budget.

use unlatch_base::Result;
use unlatch_base::fs::File;
use unlatch_engine::Engine;

/// The file is read in aligned parts of this size, so that a scan in either direction is cheap.
const WINDOW_BYTES: u64 = 64 << 10;

#[derive(Default)]
pub struct Spool {
    /// Where each record ends, counting through the file and then the tail.
    ends: Vec<u64>,
    file: Option<Box<dyn File>>,
    file_bytes: u64,
    tail: Vec<u8>,
    window_start: u64,
    window: Vec<u8>,
}

impl Spool {
    pub fn push(&mut self, record: &[u8], budget_bytes: usize, engine: &Engine) -> Result<()> {
        self.tail.extend_from_slice(record);
        self.ends.push(self.file_bytes + self.tail.len() as u64);
        if self.tail.len() > budget_bytes {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(engine.temporary_file()?),
            };
            file.write_at(&self.tail, self.file_bytes)?;
            self.file_bytes += self.tail.len() as u64;
            self.tail.clear();
        }
        Ok(())
    }

    pub fn get(&mut self, index: usize) -> Result<&[u8]> {
        let (start, end) = (index.checked_sub(1).map_or(0, |it| self.ends[it]), self.ends[index]);
        let (bytes, base) = match &self.file {
            Some(file) if start < self.file_bytes => {
                if start < self.window_start || end > self.window_start + self.window.len() as u64 {
                    self.window_start = start - start % WINDOW_BYTES;
                    let window_end = end.next_multiple_of(WINDOW_BYTES).min(self.file_bytes);
                    self.window.resize((window_end - self.window_start) as usize, 0);
                    file.read_at(&mut self.window, self.window_start)?;
                }
                (&self.window, self.window_start)
            }
            _ => (&self.tail, self.file_bytes),
        };
        Ok(&bytes[(start - base) as usize..(end - base) as usize])
    }
}
