//! Claiming the data directory, and the password that a new one gets.

use anyhow::{Context, Result, bail, ensure};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use unlatch_base::fs::OsFileSystem;

pub const PASSWORD_VARIABLE: &str = "UNLATCH_PASSWORD";
/// Written before anything else, so that even a half-made directory is known to be ours.
const MARKER_FILE: &str = "UNLATCH";
const PASSWORD_FILE: &str = "password";
/// A user may put these into a directory before the first start, with the files that they name.
const CONFIGURATION_FILES: [&str; 4] =
    ["postgresql.conf", "postgresql.auto.conf", "pg_hba.conf", "server.crt"];
const CONFIGURATION_ENDINGS: [&str; 5] = ["conf", "crt", "key", "pem", "crl"];

pub struct DataDirectory {
    path: PathBuf,
    /// Then nothing is synced, and the password is always a generated one.
    pub is_temporary: bool,
}

impl DataDirectory {
    /// Creates the directory if it is missing. It stays locked while the file system lives.
    pub fn open(path: &Path, is_temporary: bool) -> Result<(Self, Arc<OsFileSystem>)> {
        let name = path.display();
        let unusable = || format!("could not use \"{name}\" as the data directory");
        let (directory, files) = Self::lock(path, is_temporary)?;
        if !path.join(MARKER_FILE).try_exists().with_context(unusable)? {
            ensure!(
                !path.join("PG_VERSION").exists(),
                "\"{name}\" is PostgreSQL's data directory, whose files Unlatch cannot read; \
                choose another with -D, and copy the data with `unlatch import`"
            );
            ensure!(
                directory.is_unused().with_context(unusable)?,
                "\"{name}\" is not empty, and is not an Unlatch data directory; choose another with -D"
            );
            directory.claim().with_context(unusable)?;
        }
        Ok((directory, files))
    }

    /// The same, whatever the directory holds, and without claiming it.
    pub fn lock(path: &Path, is_temporary: bool) -> Result<(Self, Arc<OsFileSystem>)> {
        let name = path.display();
        let unusable = || format!("could not use \"{name}\" as the data directory");
        DirBuilder::new().recursive(true).mode(0o700).create(path).with_context(unusable)?;
        let files = match OsFileSystem::open(path) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                bail!("the data directory \"{name}\" is in use by another server")
            }
            files => files.with_context(unusable)?,
        };
        let directory = Self { path: path.canonicalize().with_context(unusable)?, is_temporary };
        Ok((directory, Arc::new(files)))
    }

    pub fn open_existing(path: &Path) -> Result<(Self, Arc<OsFileSystem>)> {
        ensure!(
            path.join(MARKER_FILE).exists(),
            "\"{}\" is not an Unlatch data directory",
            path.display()
        );
        Self::open(path, false)
    }

    /// Whether it is empty but for configuration. The root of a new file system counts as empty.
    pub fn is_unused(&self) -> io::Result<bool> {
        let entries = self.path.read_dir()?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| !path.ends_with("lost+found"));
        let is_prepared = CONFIGURATION_FILES.iter().any(|name| self.path.join(name).exists());
        Ok(paths.iter().all(|path| is_prepared && is_configuration(path)))
    }

    pub fn claim(&self) -> io::Result<()> {
        // A mounted volume may belong to someone else. The files inside are private all the same.
        let _ = fs::set_permissions(&self.path, Permissions::from_mode(0o700));
        self.write_durably(MARKER_FILE, "This is an Unlatch data directory.\n")?;
        // The directory's own name must survive a crash too.
        self.path
            .parent()
            .and_then(|parent| File::open(parent).ok())
            .map_or(Ok(()), |it| self.sync(&it))
    }

    /// The superuser's password in a new directory: the one given, or else one generated and stored.
    pub fn first_password(&self) -> Result<Vec<u8>> {
        if let Some(given) = std::env::var_os(PASSWORD_VARIABLE).filter(|_| !self.is_temporary) {
            ensure!(
                !given.is_empty(),
                "{PASSWORD_VARIABLE} is empty; unset it to have one generated"
            );
            // An earlier start may have generated one, and failed before it took effect.
            self.password_file().map(fs::remove_file).transpose()?;
            return Ok(given.into_vec());
        }
        let password = unlatch_connection::generate_password()?;
        let line = format!("{password}\n");
        self.write_durably(PASSWORD_FILE, &line).context("could not store the password")?;
        Ok(password.into_bytes())
    }

    /// Where the generated password is, if there is one.
    pub fn password_file(&self) -> Option<PathBuf> {
        Some(self.path.join(PASSWORD_FILE)).filter(|file| file.exists())
    }

    fn write_durably(&self, name: &str, text: &str) -> io::Result<()> {
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(0o600);
        let mut file = options.open(self.path.join(name))?;
        file.write_all(text.as_bytes())?;
        self.sync(&file)?;
        self.sync(&File::open(&self.path)?)
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        if self.is_temporary { Ok(()) } else { file.sync_all() }
    }
}

/// Whether it is a file of settings, a certificate or a key, or a directory of such files.
fn is_configuration(path: &Path) -> bool {
    let is_such_file = |path: &Path| {
        path.extension().is_some_and(|it| CONFIGURATION_ENDINGS.iter().any(|known| it == *known))
    };
    match path.read_dir() {
        Ok(mut entries) => entries.all(|entry| entry.is_ok_and(|it| is_such_file(&it.path()))),
        Err(_) => is_such_file(path),
    }
}
