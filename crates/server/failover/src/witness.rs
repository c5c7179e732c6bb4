//! The highest position that this node has seen on a roster, in a file of the data directory. It
//! shows that a cluster has existed, and how far it had come, whatever etcd says later.

use anyhow::{Context, Result, ensure};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

const FILE: &str = "failover";

pub struct Witness {
    directory: PathBuf,
    position: u64,
}

/// A node that was started without its cluster would be a second primary.
pub fn refuse_member(directory: &Path) -> Result<()> {
    ensure!(
        Witness::read(directory)?.position == 0,
        "\"{}\" belongs to a cluster: start it with --etcd, or remove its file \"{FILE}\" to take it out for good",
        directory.display()
    );
    Ok(())
}

impl Witness {
    pub fn read(directory: &Path) -> Result<Self> {
        let file = directory.join(FILE);
        let position = match fs::read_to_string(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(0),
            text => text.map_err(anyhow::Error::from).and_then(|it| Ok(it.trim().parse()?)),
        };
        let position =
            position.with_context(|| format!("could not read \"{}\"", file.display()))?;
        Ok(Self { directory: directory.to_owned(), position })
    }

    /// Zero if it has never been in a cluster.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn note(&mut self, position: u64) {
        // A full disk must not bring down a node, and nothing but a mishap to etcd needs the file.
        if std::mem::replace(&mut self.position, position) != position
            && let Err(error) = self.write()
        {
            tracing::warn!("could not write \"{}\": {error}", self.directory.join(FILE).display());
        }
    }

    fn write(&self) -> io::Result<()> {
        let draft = self.directory.join(FILE).with_extension("new");
        let mut file = File::create(&draft)?;
        writeln!(file, "{}", self.position)?;
        file.sync_all()?;
        fs::rename(draft, self.directory.join(FILE))?;
        File::open(&self.directory)?.sync_all()
    }
}
