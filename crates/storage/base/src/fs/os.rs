//! The operating system's files.

use super::{File, FileSystem, Open, ends_too_soon};
use crate::{Error, Result, descriptors};
use rustix::fs::{CWD, FallocateFlags, OFlags, RenameFlags};
use rustix::io::{Errno, ReadWriteFlags};
use std::fs::{DirBuilder, OpenOptions};
use std::io::{self, ErrorKind, IoSliceMut};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Others hold a descriptor of the reserve only for a moment, so it pays to wait for one.
const DESCRIPTOR_PAUSE: Duration = Duration::from_millis(5);
const DESCRIPTOR_ATTEMPTS: usize = 2000;

pub struct OsFileSystem {
    root: PathBuf,
    _lock: std::fs::File,
}

impl OsFileSystem {
    /// Fails with [`ErrorKind::WouldBlock`] while another process has the directory open.
    pub fn open(root: &Path) -> io::Result<Self> {
        let lock = std::fs::File::open(root)?;
        lock.try_lock()?;
        Ok(Self { root: root.to_owned(), _lock: lock })
    }

    fn at<T>(&self, name: &str, action: impl Fn(&Path) -> io::Result<T>) -> Result<T> {
        let path = self.root.join(name);
        let mut outcome = action(&path);
        for _ in 1..DESCRIPTOR_ATTEMPTS {
            if !outcome.as_ref().is_err_and(descriptors::are_exhausted) {
                break;
            }
            std::thread::sleep(DESCRIPTOR_PAUSE);
            outcome = action(&path);
        }
        outcome.map_err(|error| Error::io(name, error))
    }
}

impl FileSystem for OsFileSystem {
    fn open(&self, name: &str, how: Open) -> Result<Box<dyn File>> {
        let create = how == Open::Create;
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(create).truncate(create).mode(0o600);
        let file = self.at(name, |path| options.open(path))?;
        if how == Open::Direct {
            // Refused where there is no direct I/O. The OS cache is as safe, only slower.
            let _ = rustix::fs::fcntl_setfl(&file, OFlags::DIRECT);
        }
        Ok(Box::new(OsFile { name: name.to_owned(), file }))
    }

    fn temporary(&self) -> Result<Box<dyn File>> {
        let name = "(temporary)".to_owned();
        let file = tempfile::tempfile_in(&self.root).and_then(descriptors::outside_reserve);
        Ok(Box::new(OsFile { file: file.map_err(|error| Error::io(&name, error))?, name }))
    }

    fn create_directory(&self, name: &str) -> Result<()> {
        self.at(name, |path| DirBuilder::new().recursive(true).mode(0o700).create(path))
    }

    fn list(&self, directory: &str) -> Result<Vec<String>> {
        self.at(directory, |path| {
            path.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
        })
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.at(from, |path| std::fs::rename(path, self.root.join(to)))
    }

    fn exchange(&self, from: &str, to: &str) -> Result<()> {
        let (first, second) = (self.root.join(from), self.root.join(to));
        match rustix::fs::renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE) {
            Err(Errno::NOENT | Errno::INVAL | Errno::NOSYS) => self.rename(from, to),
            result => result.map_err(|error| Error::io(from, error.into())),
        }
    }

    fn remove(&self, name: &str) -> Result<()> {
        self.at(name, |path| std::fs::remove_file(path))
    }

    fn try_sync_directory(&self, directory: &str) -> Result<()> {
        self.at(directory, |path| std::fs::File::open(path)?.sync_all())
    }
}

struct OsFile {
    name: String,
    file: std::fs::File,
}

impl OsFile {
    fn named<T>(&self, result: io::Result<T>) -> Result<T> {
        result.map_err(|error| Error::io(&self.name, error))
    }

    fn fallocate(&self, flags: FallocateFlags, offset: u64, length: u64) -> Result<(), Errno> {
        rustix::io::retry_on_intr(|| rustix::fs::fallocate(&self.file, flags, offset, length))
    }
}

impl File for OsFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        match self.file.read_exact_at(buffer, offset) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                Err(ends_too_soon(&self.name, offset))
            }
            result => self.named(result),
        }
    }

    fn read_cached_at(&self, buffer: &mut [u8], offset: u64) -> bool {
        let (length, slices) = (buffer.len(), &mut [IoSliceMut::new(buffer)]);
        rustix::io::preadv2(&self.file, slices, offset, ReadWriteFlags::NOWAIT) == Ok(length)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        self.named(self.file.write_all_at(bytes, offset))
    }

    fn size(&self) -> Result<u64> {
        Ok(self.named(self.file.metadata())?.len())
    }

    fn allocate(&self, offset: u64, length: u64) -> Result<()> {
        match self.fallocate(FallocateFlags::empty(), offset, length) {
            // Such a file system cannot promise space; its writes report the lack.
            Err(Errno::OPNOTSUPP) => {
                self.named(self.file.set_len(self.size()?.max(offset + length)))
            }
            result => self.named(result.map_err(Into::into)),
        }
    }

    fn deallocate(&self, offset: u64, length: u64) -> Result<()> {
        let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        self.named(self.fallocate(flags, offset, length).map_err(Into::into))
    }

    #[allow(unsafe_code)]
    fn start_writeback(&self) {
        use std::os::fd::AsRawFd;
        // SAFETY: the call takes no pointer. Without a wait flag it consumes no write error, so
        // the sync that follows still reports one.
        unsafe { libc::sync_file_range(self.file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
    }

    fn try_sync(&self) -> Result<()> {
        self.named(self.file.sync_data())
    }
}
