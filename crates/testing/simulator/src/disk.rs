//! A file system that takes time, and asks a hook before each operation whether it fails.

use crate::scheduler::{dawdle, one_in};
use std::cell::RefCell;
use std::rc::Rc;
use unlatch_base::fs::{File, FileSystem, MemoryFileSystem, Open};
use unlatch_base::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Read,
    Change,
    Sync,
}

/// Returns true to make the operation fail.
pub type Hook = Rc<dyn Fn(Operation) -> bool>;

// The traits want `Send`, which the model is not.
thread_local!(static HOOK: RefCell<Option<Hook>> = const { RefCell::new(None) });

pub fn set_hook(hook: Option<Hook>) {
    HOOK.set(hook);
}

fn begin(operation: Operation, name: &str) -> Result<()> {
    dawdle(if operation == Operation::Sync { 4000 } else { 200 });
    if HOOK.with_borrow(|hook| hook.as_ref().is_some_and(|hook| hook(operation))) {
        return Err(Error::io(name, std::io::Error::other("injected failure")));
    }
    Ok(())
}

pub struct Disk(pub MemoryFileSystem);

impl FileSystem for Disk {
    fn open(&self, name: &str, how: Open) -> Result<Box<dyn File>> {
        begin(if how == Open::Create { Operation::Change } else { Operation::Read }, name)?;
        Ok(Box::new(DiskFile { name: name.to_owned(), file: self.0.open(name, how)? }))
    }

    fn temporary(&self) -> Result<Box<dyn File>> {
        self.0.temporary()
    }

    fn create_directory(&self, name: &str) -> Result<()> {
        self.0.create_directory(name)
    }

    fn list(&self, directory: &str) -> Result<Vec<String>> {
        begin(Operation::Read, directory)?;
        self.0.list(directory)
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        begin(Operation::Change, from)?;
        self.0.rename(from, to)
    }

    fn exchange(&self, from: &str, to: &str) -> Result<()> {
        begin(Operation::Change, from)?;
        self.0.exchange(from, to)
    }

    fn remove(&self, name: &str) -> Result<()> {
        begin(Operation::Change, name)?;
        self.0.remove(name)
    }

    fn try_sync_directory(&self, directory: &str) -> Result<()> {
        begin(Operation::Sync, directory)?;
        self.0.try_sync_directory(directory)
    }
}

struct DiskFile {
    name: String,
    file: Box<dyn File>,
}

impl File for DiskFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        begin(Operation::Read, &self.name)?;
        self.file.read_at(buffer, offset)?;
        // What was read may be out of date by the time it is used.
        dawdle(200);
        Ok(())
    }

    fn read_cached_at(&self, buffer: &mut [u8], offset: u64) -> bool {
        one_in(2) && self.file.read_at(buffer, offset).is_ok()
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        if let Err(error) = begin(Operation::Change, &self.name) {
            return self.file.write_at(&bytes[..bytes.len() / 1024 * 512], offset).and(Err(error));
        }
        self.file.write_at(bytes, offset)
    }

    fn size(&self) -> Result<u64> {
        self.file.size()
    }

    fn allocate(&self, offset: u64, length: u64) -> Result<()> {
        begin(Operation::Change, &self.name)?;
        self.file.allocate(offset, length)
    }

    fn deallocate(&self, offset: u64, length: u64) -> Result<()> {
        begin(Operation::Change, &self.name)?;
        self.file.deallocate(offset, length)
    }

    fn try_sync(&self) -> Result<()> {
        begin(Operation::Sync, &self.name)?;
        self.file.try_sync()
    }
}
