//! Named objects with checksums, which belong to one cluster.
//!
//! An object ends in the CRC-64 of its name and its content, so one that was renamed fails too.

mod bucket;
mod directory;

use anyhow::{Context, Result, bail, ensure};
use crc_fast::{CrcAlgorithm, Digest};
use std::fmt;
use std::time::SystemTime;
use unlatch_engine::replication::random_id;

const LABEL: &str = "UNLATCH_BACKUPS";
const LABEL_START: &str = "Unlatch backups, format ";
const FORMAT_VERSION: &str = "1";

pub struct Listed {
    /// From the store's root.
    pub name: String,
    pub modified: SystemTime,
}

trait Objects: Sync {
    /// Durably, and whole or not at all. False if the name is taken.
    fn create(&self, name: &str, bytes: Vec<u8>) -> Result<bool>;
    fn read(&self, name: &str) -> Result<Option<Vec<u8>>>;
    /// Everything below a folder, in no order.
    fn list(&self, folder: &str, visit: &mut dyn FnMut(Listed)) -> Result<()>;
    fn remove(&self, names: &[String]) -> Result<()>;
    fn is_empty(&self) -> Result<bool>;
}

pub struct Location {
    name: String,
    objects: Box<dyn Objects>,
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        let objects: Box<dyn Objects> = match text.split_once("://") {
            Some(("s3", rest)) => Box::new(bucket::Bucket::new(rest)?),
            Some(("file", path)) => Box::new(directory::Directory(path.into())),
            Some(_) => bail!("the first argument is the store: a directory, or s3://BUCKET/PREFIX"),
            None if text.is_empty() => bail!("the store's name is empty"),
            None => Box::new(directory::Directory(text.into())),
        };
        Ok(Self { name: text.to_owned(), objects })
    }

    fn label(&self) -> Result<Option<Vec<u8>>> {
        self.objects.read(LABEL).with_context(|| format!("could not read \"{}\"", self.name))
    }
}

pub struct Store {
    location: Location,
    pub cluster: u64,
    /// The slot under which a server keeps its log for this store's archive.
    pub slot: u64,
}

/// An object is missing or wrong, as opposed to the store being out of reach.
#[derive(Debug)]
pub struct Damage(pub String);

impl fmt::Display for Damage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Damage {}

fn checksum(name: &str, content: &[u8]) -> [u8; 8] {
    let mut digest = Digest::new(CrcAlgorithm::Crc64Nvme);
    digest.update(name.as_bytes());
    digest.update(content);
    digest.finalize().to_le_bytes()
}

fn seal(name: &str, mut content: Vec<u8>) -> Vec<u8> {
    content.extend(checksum(name, &content));
    content
}

fn unseal(name: &str, mut bytes: Vec<u8>) -> Result<Vec<u8>> {
    let stored = bytes.split_off(bytes.len().saturating_sub(8));
    ensure!(stored == checksum(name, &bytes), Damage(format!("{name} fails its checksum")));
    Ok(bytes)
}

impl Store {
    pub fn open(location: Location) -> Result<Self> {
        let name = &location.name;
        let label = location
            .label()?
            .with_context(|| format!("\"{name}\" holds no backups: it has no {LABEL}"))?;
        // The first line comes before the checksum, which another format may compute otherwise.
        if let Some(rest) = String::from_utf8_lossy(&label).strip_prefix(LABEL_START)
            && let Some((version, _)) = rest.split_once('\n')
            && version != FORMAT_VERSION
        {
            bail!(
                "\"{name}\" has backups of format {version}, and this Unlatch reads format {FORMAT_VERSION}"
            );
        }
        let label = String::from_utf8(unseal(LABEL, label)?)?;
        let field = |key| {
            let value = label.lines().find_map(|line| line.strip_prefix(key));
            value
                .and_then(|it| u64::from_str_radix(it, 16).ok())
                .context("the store's label is malformed")
        };
        Ok(Self { cluster: field("cluster ")?, slot: field("slot ")?, location })
    }

    /// Makes the store if nothing is there yet.
    pub fn open_for(location: Location, cluster: u64) -> Result<Self> {
        if location.label()?.is_none() {
            let name = &location.name;
            let unusable = || format!("could not make a store in \"{name}\"");
            ensure!(
                location.objects.is_empty().with_context(unusable)? || location.label()?.is_some(),
                "\"{name}\" is not empty, and holds no Unlatch backups; choose another place"
            );
            let slot = random_id();
            let label = format!(
                "{LABEL_START}{FORMAT_VERSION}\ncluster {cluster:016x}\nslot {slot:016x}\n"
            );
            location.objects.create(LABEL, seal(LABEL, label.into())).with_context(unusable)?;
        }
        let store = Self::open(location)?;
        store.require_cluster(cluster)?;
        Ok(store)
    }

    pub fn require_cluster(&self, cluster: u64) -> Result<()> {
        ensure!(
            self.cluster == cluster,
            "\"{self}\" holds the backups of another server; give each server a store of its own"
        );
        Ok(())
    }

    /// False if the name is taken.
    pub fn create(&self, name: &str, content: Vec<u8>) -> Result<bool> {
        let created = self.location.objects.create(name, seal(name, content));
        created.with_context(|| format!("could not write {name} in \"{self}\""))
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        let bytes = self.location.objects.read(name);
        let bytes = bytes.with_context(|| format!("could not read {name} in \"{self}\""))?;
        unseal(name, bytes.ok_or_else(|| Damage(format!("{name} is missing")))?)
    }

    pub fn list(&self, folder: &str, mut visit: impl FnMut(Listed)) -> Result<()> {
        let listed = self.location.objects.list(folder, &mut visit);
        listed.with_context(|| format!("could not list {folder} in \"{self}\""))
    }

    /// Those of the objects in a folder whose name is a number, in order.
    pub fn numbers(&self, folder: &str) -> Result<Vec<u64>> {
        let mut numbers = Vec::new();
        self.list(folder, |it| {
            numbers.extend(it.name.rsplit('/').next().and_then(|it| it.parse::<u64>().ok()))
        })?;
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub fn remove(&self, names: &[String]) -> Result<()> {
        self.location
            .objects
            .remove(names)
            .with_context(|| format!("could not remove from \"{self}\""))
    }

    pub fn remove_folder(&self, folder: &str) -> Result<()> {
        let mut names = Vec::new();
        self.list(folder, |it| names.push(it.name))?;
        self.remove(&names)
    }
}

impl fmt::Display for Store {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.location.name)
    }
}
