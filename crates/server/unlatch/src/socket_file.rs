//! The Unix socket, and the lock file beside it, which both have PostgreSQL's names and form.
//!
//! The directory may be shared with other users and with PostgreSQL. A socket is replaced only if
//! nobody holds its lock, the process that the lock names is gone, and nobody answers on it.

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::process::{Pid, geteuid, test_kill_process};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use unlatch_runtime::Listener;
use unlatch_session::Config;

const MAX_PATH_BYTES: usize = 107;
const IN_USE: &str = "another server is using it";

/// Dropping it removes both files.
pub struct SocketFile {
    pub path: PathBuf,
    _lock: Lock,
}

struct Lock {
    path: PathBuf,
    file: File,
}

impl SocketFile {
    /// The caller holds the data directory.
    pub fn bind(directory: &Path, config: &Config) -> Result<(Self, Listener)> {
        let path = directory.join(format!(".s.PGSQL.{}", config.port()));
        let bound = Self::bind_at(&path, directory, config);
        bound.with_context(|| format!("could not create the Unix socket \"{}\"", path.display()))
    }

    fn bind_at(path: &Path, directory: &Path, config: &Config) -> Result<(Self, Listener)> {
        let is_short = path.as_os_str().len() <= MAX_PATH_BYTES;
        ensure!(is_short, "its path is longer than {MAX_PATH_BYTES} bytes");
        let lock = Lock::take(path, directory, config)?;
        if let Err(error) = fs::remove_file(path)
            && error.kind() != ErrorKind::NotFound
        {
            return Err(error.into());
        }
        let listener = Listener::bind_file(path, config.unix_socket_permissions as u32)?;
        Ok((Self { path: path.to_owned(), _lock: lock }, listener))
    }

    /// For a server that has no other address.
    pub fn announce(&self, port: u16) {
        let (version, path) = (env!("CARGO_PKG_VERSION"), self.path.display());
        let directory = self.path.parent().unwrap_or(&self.path).display();
        let connect_with = format!("psql -h '{directory}' -p {port} -U postgres");
        tracing::info!(connect_with, "Unlatch {version} is ready on {path}");
    }
}

impl Lock {
    /// Succeeds only if whatever is at `socket` may be removed.
    fn take(socket: &Path, directory: &Path, config: &Config) -> Result<Self> {
        let path = socket.with_added_extension("lock");
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .custom_flags(OFlags::NOFOLLOW.bits() as i32)
            .open(&path)?;
        ensure!(file.try_lock().is_ok(), IN_USE);
        // It may be another user's, a link to some other file, or removed in the meantime.
        let facts = file.metadata()?;
        ensure!(facts.is_file() && facts.nlink() == 1 && facts.uid() == geteuid().as_raw(), IN_USE);
        let before = io::read_to_string(&file)?;
        let mut lines = before.lines();
        let (holder, data) = (lines.next(), lines.next());
        // Our own data directory's last server is gone, whoever has its number now.
        ensure!(data == Some(&config.data_directory) || !holder.is_some_and(is_running), IN_USE);
        if let Err(error) = check_abandoned(socket) {
            if before.is_empty() {
                fs::remove_file(&path)?;
            }
            return Err(error);
        }
        let (process, started) = (std::process::id(), UNIX_EPOCH.elapsed()?.as_secs());
        let (data, port, directory) = (&config.data_directory, config.port(), directory.display());
        let text = format!("{process}\n{data}\n{started}\n{port}\n{directory}\n");
        let lock = Self { path, file };
        lock.file.set_len(0)?;
        lock.file.write_all_at(text.as_bytes(), 0)?;
        Ok(lock)
    }
}

fn is_running(process: &str) -> bool {
    let other = process.parse().ok().filter(|&it: &i32| it > 0 && it as u32 != std::process::id());
    other.and_then(Pid::from_raw).is_some_and(|it| test_kill_process(it) != Err(Errno::SRCH))
}

fn check_abandoned(socket: &Path) -> Result<()> {
    match socket.symlink_metadata() {
        Ok(facts) if !facts.file_type().is_socket() => bail!("a file of that name is in the way"),
        Ok(_) if !Listener::is_abandoned(socket)? => bail!(IN_USE),
        _ => Ok(()),
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
