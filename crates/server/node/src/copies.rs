//! Putting a new base copy in the place of a directory's data, whatever crashes meanwhile.
//!
//! A copy is made in a folder of the data directory, so the old data stays usable until the new is
//! whole. The folder is then renamed [`READY`], and the next start moves its files up.

use crate::{Role, following};
use anyhow::{Context, Result};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use unlatch_base::fs::{FileSystem, OsFileSystem};
use unlatch_client::{Endpoint, Progress, Unit};
use unlatch_engine::FILES;
use unlatch_engine::replication::{inspect, random_id};
use unlatch_session::Config;
use unlatch_stream::Source;

const UNFINISHED: &str = "copying-";
const READY: &str = "new-copy";
/// In a copy's folder: names the folder that the old data goes to. Without it, that is removed.
const SET_ASIDE: &str = "set-aside";
/// Makes the data that is set aside a data directory of its own.
const MARKER: &str = "UNLATCH";

const PAGE_BYTES: u64 = 8192;

/// Dropping it removes it, unless it has been made ready.
pub struct NewCopy {
    directory: PathBuf,
    folder: PathBuf,
    id: u64,
}

fn sync(directory: &Path) -> io::Result<()> {
    File::open(directory)?.sync_all()
}

fn create_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

impl NewCopy {
    /// It ends early if `is_wanted` fails.
    pub fn take(
        directory: &Path,
        source: &mut Source,
        is_wanted: &dyn Fn() -> Result<()>,
    ) -> Result<Self> {
        let id = random_id();
        let folder = directory.join(format!("{UNFINISHED}{id:016x}"));
        create_folder(&folder)?;
        let copy = Self { directory: directory.to_owned(), folder, id };
        let (files, mut bar, mut shown) = (Arc::new(OsFileSystem::open(&copy.folder)?), None, 0);
        let assembly = source.copy_into(files, id, &mut |done, total| {
            let start = || Progress::start("Copying", Unit::Bytes, Some(total * PAGE_BYTES));
            bar.get_or_insert_with(start).advance((done - shown) * PAGE_BYTES);
            shown = done;
            is_wanted()
        })?;
        assembly.finish_as_replica(id)?;
        drop(bar);
        tracing::info!("copied {} MB from {}", (shown * PAGE_BYTES) >> 20, source.server());
        Ok(copy)
    }

    /// From now on a start puts it in place.
    pub fn make_ready(self, keeps_old_data: bool) -> Result<()> {
        if keeps_old_data {
            let seconds = unlatch_base::clock::microseconds() / 1_000_000;
            let mut note = File::create(self.folder.join(SET_ASIDE))?;
            write!(note, "diverged-{seconds}-{:04x}", self.id as u16)?;
            note.sync_all()?;
            sync(&self.folder)?;
        }
        fs::rename(&self.folder, self.directory.join(READY))?;
        Ok(sync(&self.directory)?)
    }
}

impl Drop for NewCopy {
    fn drop(&mut self) {
        // What is left is removed at the next start.
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// Puts a copy that is ready in place, and removes unfinished ones. Returns the cluster's id and
/// the role of the data that the directory then has, if it has any. `files` keeps it locked.
pub fn settle(directory: &Path, files: &dyn FileSystem) -> Result<Option<(u64, Role)>> {
    for name in files.list("")? {
        if name.starts_with(UNFINISHED) {
            fs::remove_dir_all(directory.join(name))?;
        } else if name == READY {
            install(directory).context("could not put the new copy in place")?;
        }
    }
    Ok(inspect(files)?)
}

/// Each step may be repeated: a name is the old data's for as long as the copy still has its own.
fn install(directory: &Path) -> io::Result<()> {
    let ready = directory.join(READY);
    let kept = match fs::read_to_string(ready.join(SET_ASIDE)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        name => Some(directory.join(name?)),
    };
    let old = kept.clone().unwrap_or_else(|| ready.join("old"));
    create_folder(&old)?;
    for name in FILES {
        if ready.join(name).try_exists()? {
            if directory.join(name).try_exists()? {
                fs::rename(directory.join(name), old.join(name))?;
                [&old, directory].into_iter().try_for_each(sync)?;
            }
            fs::rename(ready.join(name), directory.join(name))?;
            [directory, &ready].into_iter().try_for_each(sync)?;
        }
    }
    if let Some(kept) = kept {
        fs::copy(directory.join(MARKER), kept.join(MARKER))?;
        tracing::warn!(
            "this server had log that its primary lacks. Its old data is now in \"{}\": \
             serve that directory to look for lost commits, and then remove it",
            std::path::absolute(&kept)?.display()
        );
    }
    fs::remove_dir_all(ready)?;
    sync(directory)
}

/// Fills a directory that has no data with a replica's. It tries once.
pub fn take_first_copy(directory: &Path, primary: &Endpoint, config: &Config) -> Result<()> {
    let mut source = Source::connect(&following::complete(primary, config))?;
    tracing::info!("copying {}", source.server());
    NewCopy::take(directory, &mut source, &|| Ok(()))?.make_ready(false)?;
    install(directory).context("could not put the copy in place")
}
