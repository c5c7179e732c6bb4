//! A file system in memory that keeps only the promises of [the module above](super).

use super::inode::{BLOCK_BYTES, Inode};
use super::{File, FileSystem, Open, ends_too_soon};
use crate::{Error, Result, wait};
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

#[derive(Clone, Default)]
pub struct MemoryFileSystem(Arc<Mutex<Disk>>);

type Names = BTreeMap<String, usize>;

#[derive(Clone, Default)]
struct Disk {
    inodes: Vec<Inode>,
    names: Names,
    durable_names: Names,
    unsynced_names: Vec<NameChange>,
    sync_time: Duration,
    capacity_bytes: Option<u64>,
}

/// A creation, a removal, a rename or an exchange.
#[derive(Clone)]
struct NameChange {
    inode: usize,
    from: Option<String>,
    to: Option<String>,
    /// The inode that takes the name `from`.
    successor: Option<usize>,
}

impl NameChange {
    fn apply(&self, names: &mut Names) {
        if let Some(from) = self.from.as_ref().filter(|from| names.get(*from) == Some(&self.inode))
        {
            names.remove(from);
        }
        if let Some(to) = &self.to {
            names.insert(to.clone(), self.inode);
        }
        names.extend(self.from.clone().zip(self.successor));
    }

    fn is_in(&self, directory: &str) -> bool {
        self.from.iter().chain(&self.to).any(|name| split(name).0 == directory)
    }
}

fn split(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}

impl Disk {
    fn find(&self, name: &str) -> Result<usize> {
        self.names.get(name).copied().ok_or_else(|| Error::io(name, ErrorKind::NotFound.into()))
    }

    fn used_bytes(&self) -> u64 {
        let blocks: usize = self.names.values().map(|&inode| self.inodes[inode].blocks()).sum();
        (blocks * BLOCK_BYTES) as u64
    }

    fn add_inode(&mut self) -> usize {
        self.inodes.push(Inode::default());
        self.inodes.len() - 1
    }

    fn change_name(&mut self, inode: usize, from: Option<&str>, to: Option<&str>) {
        let (from, to) = (from.map(Into::into), to.map(Into::into));
        self.record(NameChange { inode, from, to, successor: None });
    }

    fn record(&mut self, change: NameChange) {
        change.apply(&mut self.names);
        self.unsynced_names.push(change);
    }
}

impl MemoryFileSystem {
    /// One on which the sync of a file parks for so long.
    pub fn with_sync_time(sync_time: Duration) -> Self {
        Self(Arc::new(Mutex::new(Disk { sync_time, ..Disk::default() })))
    }

    /// What a machine might find after losing power now. This file system carries on unharmed.
    pub fn after_power_loss(&self, seed: u64) -> Self {
        let (disk, mut random) = (self.disk(), fastrand::Rng::with_seed(seed));
        let mut names = disk.durable_names.clone();
        for change in disk.unsynced_names.iter().filter(|_| random.bool()) {
            change.apply(&mut names);
        }
        let mut inodes = Vec::new();
        for inode in names.values_mut() {
            inodes.push(disk.inodes[*inode].after_power_loss(&mut random));
            *inode = inodes.len() - 1;
        }
        let disk = Disk { inodes, durable_names: names.clone(), names, ..Disk::default() };
        Self(Arc::new(Mutex::new(disk)))
    }

    /// What the next process finds if this one is killed now: what is unsynced is still at risk.
    pub fn after_kill(&self) -> Self {
        Self(Arc::new(Mutex::new(Disk { capacity_bytes: None, ..self.disk().clone() })))
    }

    /// The space that named files take. Holes take none.
    pub fn used_bytes(&self) -> u64 {
        self.disk().used_bytes()
    }

    pub fn set_capacity(&self, bytes: Option<u64>) {
        self.disk().capacity_bytes = bytes;
    }

    fn disk(&self) -> MutexGuard<'_, Disk> {
        self.0.lock().expect("no operation on the disk panics")
    }

    fn file(&self, name: &str, inode: usize) -> Box<dyn File> {
        Box::new(MemoryFile { system: self.clone(), name: name.to_owned(), inode })
    }
}

impl FileSystem for MemoryFileSystem {
    fn open(&self, name: &str, how: Open) -> Result<Box<dyn File>> {
        let mut disk = self.disk();
        if how == Open::Create {
            let inode = disk.add_inode();
            disk.change_name(inode, None, Some(name));
        }
        Ok(self.file(name, disk.find(name)?))
    }

    fn temporary(&self) -> Result<Box<dyn File>> {
        Ok(self.file("(temporary)", self.disk().add_inode()))
    }

    fn create_directory(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn list(&self, directory: &str) -> Result<Vec<String>> {
        let disk = self.disk();
        let inside = disk.names.keys().map(|name| split(name)).filter(|name| name.0 == directory);
        Ok(inside.map(|name| name.1.to_owned()).collect())
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let mut disk = self.disk();
        let inode = disk.find(from)?;
        disk.change_name(inode, Some(from), Some(to));
        Ok(())
    }

    fn exchange(&self, from: &str, to: &str) -> Result<()> {
        let mut disk = self.disk();
        let (inode, successor) = (disk.find(from)?, disk.find(to).ok());
        disk.record(NameChange { inode, from: Some(from.into()), to: Some(to.into()), successor });
        Ok(())
    }

    fn remove(&self, name: &str) -> Result<()> {
        let mut disk = self.disk();
        let inode = disk.find(name)?;
        disk.change_name(inode, Some(name), None);
        Ok(())
    }

    fn try_sync_directory(&self, directory: &str) -> Result<()> {
        let disk = &mut *self.disk();
        for change in disk.unsynced_names.extract_if(.., |change| change.is_in(directory)) {
            change.apply(&mut disk.durable_names);
        }
        Ok(())
    }
}

struct MemoryFile {
    system: MemoryFileSystem,
    name: String,
    inode: usize,
}

impl MemoryFile {
    fn with_inode<T>(&self, action: impl FnOnce(&mut Inode) -> T) -> T {
        action(&mut self.system.disk().inodes[self.inode])
    }

    /// Runs an action that fills a range's holes, if the disk has room for them.
    fn with_space(&self, offset: u64, length: u64, action: impl FnOnce(&mut Inode)) -> Result<()> {
        let mut disk = self.system.disk();
        if let Some(capacity) = disk.capacity_bytes {
            let holes = disk.inodes[self.inode].holes(offset as usize, length as usize);
            if (holes * BLOCK_BYTES) as u64 > capacity.saturating_sub(disk.used_bytes()) {
                return Err(Error::DiskFull);
            }
        }
        action(&mut disk.inodes[self.inode]);
        Ok(())
    }
}

impl File for MemoryFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        self.with_inode(|inode| inode.read(buffer, offset as usize))
            .ok_or_else(|| ends_too_soon(&self.name, offset))
    }

    fn read_cached_at(&self, _: &mut [u8], _: u64) -> bool {
        false
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        self.with_space(offset, bytes.len() as u64, |inode| inode.write(bytes, offset as usize))
    }

    fn size(&self) -> Result<u64> {
        Ok(self.with_inode(|inode| inode.size() as u64))
    }

    fn allocate(&self, offset: u64, length: u64) -> Result<()> {
        self.with_space(offset, length, |inode| inode.allocate(offset as usize, length as usize))
    }

    fn deallocate(&self, offset: u64, length: u64) -> Result<()> {
        self.with_inode(|inode| inode.deallocate(offset as usize, length as usize));
        Ok(())
    }

    fn try_sync(&self) -> Result<()> {
        let sync_time = self.system.disk().sync_time;
        wait::sleep(sync_time);
        self.with_inode(Inode::sync);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn content(system: &MemoryFileSystem) -> Option<Vec<u8>> {
        let file = system.open("a", Open::Existing).ok()?;
        let mut bytes = vec![0; file.size().unwrap() as usize];
        file.read_at(&mut bytes, 0).unwrap();
        Some(bytes)
    }

    #[test]
    fn power_loss_keeps_what_was_synced_and_tears_the_rest() {
        let system = MemoryFileSystem::default();
        let outcomes = || (0..64).map(|seed| content(&system.after_power_loss(seed)));
        let file = system.open("a", Open::Create).unwrap();
        file.write_at(&[1; 1024], 0).unwrap();
        file.sync();
        assert!(outcomes().any(|found| found.is_none()));

        system.sync_directory("");
        assert!(outcomes().all(|found| found == Some(vec![1; 1024])));

        file.write_at(&[2; 1024], 0).unwrap();
        let mut sectors: Vec<_> = outcomes().flatten().map(|all| (all[0], all[512])).collect();
        sectors.sort();
        sectors.dedup();
        assert_eq!(sectors, [(1, 1), (1, 2), (2, 1), (2, 2)]);
    }
}
