//! A store in a directory, which only its owner may read.

use super::{Listed, Objects};
use anyhow::Result;
use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use unlatch_engine::replication::random_id;

const DRAFT: &str = "draft";

pub struct Directory(pub PathBuf);

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn create_durably(directory: &Path) -> io::Result<()> {
    if directory.is_dir() {
        return Ok(());
    }
    create_durably(parent(directory))?;
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    File::open(parent(directory))?.sync_all()
}

fn publish(draft: &Path, path: &Path, bytes: &[u8]) -> io::Result<bool> {
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(draft)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    match fs::hard_link(draft, path) {
        Ok(()) => Ok(true),
        Err(_) if path.exists() => Ok(false),
        // Not every file system has links.
        Err(_) => fs::rename(draft, path).map(|()| true),
    }
}

impl Objects for Directory {
    fn create(&self, name: &str, bytes: Vec<u8>) -> Result<bool> {
        let path = self.0.join(name);
        create_durably(parent(&path))?;
        let draft = path.with_added_extension(format!("{:x}.{DRAFT}", random_id()));
        let created = publish(&draft, &path, &bytes);
        unless_missing(fs::remove_file(draft))?;
        File::open(parent(&path))?.sync_all()?;
        Ok(created?)
    }

    fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(unless_missing(fs::read(self.0.join(name)))?)
    }

    fn list(&self, folder: &str, visit: &mut dyn FnMut(Listed)) -> Result<()> {
        for entry in unless_missing(self.0.join(folder).read_dir())?.into_iter().flatten() {
            let entry = entry?;
            let name = format!("{folder}/{}", entry.file_name().display());
            match unless_missing(entry.metadata())? {
                Some(facts) if facts.is_dir() => self.list(&name, visit)?,
                Some(facts) => visit(Listed { name, modified: facts.modified()? }),
                None => {}
            }
        }
        Ok(())
    }

    fn remove(&self, names: &[String]) -> Result<()> {
        let mut folders = BTreeSet::new();
        for name in names {
            unless_missing(fs::remove_file(self.0.join(name)))?;
            folders.insert(parent(Path::new(name)));
        }
        for folder in folders {
            // A manifest must be gone for good before its parts go.
            unless_missing(File::open(self.0.join(folder)).and_then(|it| it.sync_all()))?;
            // It stays if it holds anything else.
            let _ = fs::remove_dir(self.0.join(folder));
        }
        Ok(())
    }

    /// The root of a new file system counts as empty, and so does a label that was never finished.
    fn is_empty(&self) -> Result<bool> {
        for entry in unless_missing(self.0.read_dir())?.into_iter().flatten() {
            let path = entry?.path();
            if !path.ends_with("lost+found") && path.extension().is_none_or(|it| it != DRAFT) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
