//! `unlatch restore`.
//!
//! The database is built and checked in a folder of the data directory, which may be a mount point.
//! Its files then move up, and only after that is the directory marked as one that may be served.

use crate::check;
use crate::directory::DataDirectory;
use anyhow::{Context, Result, ensure};
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use unlatch_backup::{Restore, RestoreOptions};
use unlatch_base::fs::OsFileSystem;
use unlatch_client::interrupt;

const WORKSHOP: &str = "unfinished-restore";

const EXAMPLES: &str = "\
Examples:
  unlatch restore /mnt/backups -D restored                  As far as the store goes
  unlatch restore s3://bucket/shop -D restored --to '2027-01-31 14:05:00+01'
  unlatch backup /mnt/backups --list                        Show what can be restored";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    what: RestoreOptions,

    /// The data directory to make, which must be missing or empty
    #[arg(short = 'D', long = "data", value_name = "DIR", default_value = "data")]
    directory: PathBuf,
}

pub fn run(Options { what, directory: path }: &Options) -> Result<()> {
    let restore = Restore::plan(what)?;
    let (name, workshop, existed) = (path.display(), path.join(WORKSHOP), path.exists());
    let (directory, _lock) = DataDirectory::lock(path, false)?;
    if workshop.exists() {
        fs::remove_dir_all(&workshop).context("could not remove an unfinished restore")?;
    }
    ensure!(
        directory.is_unused()?,
        "\"{name}\" is not empty, and a restore never replaces data; choose another with -D"
    );
    interrupt::catch()?;
    let summary = build(&restore, &workshop).inspect_err(|_| {
        let _ = fs::remove_dir_all(&workshop);
        let _ = (!existed).then(|| fs::remove_dir(path));
    })?;
    move_up(&workshop, path)
        .and_then(|()| directory.claim())
        .with_context(|| format!("could not finish \"{name}\""))?;
    println!("Restored and checked {summary}.\nStart it with: unlatch serve -D {name}");
    Ok(())
}

fn build(restore: &Restore, workshop: &Path) -> Result<String> {
    let unusable = || format!("could not use \"{}\"", workshop.display());
    DirBuilder::new().mode(0o700).create(workshop).with_context(unusable)?;
    let files = Arc::new(OsFileSystem::open(workshop).with_context(unusable)?);
    let summary = restore.run(files.clone())?;
    interrupt::check()?;
    check::verify(files).context("the restored database is not sound")?;
    interrupt::check()?;
    Ok(summary)
}

fn move_up(workshop: &Path, directory: &Path) -> std::io::Result<()> {
    for entry in workshop.read_dir()?.collect::<Result<Vec<_>, _>>()? {
        fs::rename(entry.path(), directory.join(entry.file_name()))?;
    }
    fs::remove_dir(workshop)?;
    File::open(directory)?.sync_all()
}
