//! The directory of `unlatch serve --temp`, which must not outlive its server.
//!
//! A server that stops removes it. For one that is killed, a second process, the janitor, waits for
//! the directory's lock and then does so. If both are killed, the next server's janitor finds it.

use anyhow::{Context, Result};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

/// They suit many small servers side by side, whose data nobody needs after a crash.
pub const SETTINGS: [(&str, &str); 8] = [
    ("fsync", "off"),
    ("listen_addresses", "127.0.0.1"),
    ("max_wal_size", "256MB"),
    ("port", "0"),
    ("shared_buffers", "128MB"),
    ("unix_socket_directories", ""),
    ("wal_buffers", "2MB"),
    ("worker_threads", "2"),
];

/// The name that a janitor runs under.
const JANITOR: &str = "unlatch-janitor";
const PREFIX: &str = "unlatch-temp-";
/// Written once the server has the lock. No janitor removes a directory without it.
const MARKER_FILE: &str = "TEMPORARY";

pub struct Temporary {
    directory: TempDir,
    janitor: Option<Child>,
}

impl Temporary {
    pub fn create() -> Result<Self> {
        let private = Permissions::from_mode(0o700);
        let directory = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir();
        let directory =
            directory.context("could not make a directory; choose its place with TMPDIR")?;
        Ok(Self { directory, janitor: None })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// The server must have the directory's lock.
    pub fn start_janitor(&mut self) -> io::Result<()> {
        File::create(self.path().join(MARKER_FILE))?;
        let mut janitor = Command::new(std::env::current_exe()?);
        janitor.arg0(JANITOR).arg(self.path());
        // It must survive a signal to the server's group, and keep none of its pipes open.
        janitor.process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        self.janitor = Some(janitor.spawn()?);
        Ok(())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if let Some(mut janitor) = self.janitor.take() {
            // Should this fail, the janitor tries again once the server has gone.
            if remove(self.path()).is_ok() {
                _ = janitor.kill();
                _ = janitor.wait();
            }
        }
    }
}

/// Does a janitor's work, if this process was started as one.
pub fn act_as_janitor() -> Option<io::Result<()>> {
    let mut arguments = std::env::args_os();
    arguments.next().filter(|name| name == JANITOR)?;
    Some(clean_up_after(Path::new(&arguments.next()?)))
}

fn clean_up_after(own: &Path) -> io::Result<()> {
    let (lock, owner) = (File::open(own)?, rustix::process::geteuid().as_raw());
    let neighbours = own.parent().and_then(|it| it.read_dir().ok());
    for path in neighbours.into_iter().flatten().flatten().map(|entry| entry.path()) {
        if is_temporary(&path, owner)
            && let Ok(directory) = File::open(&path)
            && directory.try_lock().is_ok()
        {
            _ = remove(&path);
        }
    }
    lock.lock()?;
    if is_temporary(own, owner) { remove(own) } else { Ok(()) }
}

fn is_temporary(path: &Path, owner: u32) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
        && path.symlink_metadata().is_ok_and(|it| it.is_dir() && it.uid() == owner)
        && path.join(MARKER_FILE).exists()
}

/// The marker goes last, so that a removal which is cut short is taken up again.
fn remove(directory: &Path) -> io::Result<()> {
    for entry in directory.read_dir()? {
        let entry = entry?;
        match entry.file_type()?.is_dir() {
            true => fs::remove_dir_all(entry.path())?,
            false if entry.file_name() != MARKER_FILE => fs::remove_file(entry.path())?,
            false => {}
        }
    }
    fs::remove_dir_all(directory)
}
