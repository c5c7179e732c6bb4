//! Removing old backups, and what only they needed.

use crate::contents::Contents;
use crate::records::{self, PARTS};
use crate::store::Store;
use anyhow::Result;
use std::collections::{BTreeSet, HashMap};
use std::num::NonZeroUsize;
use std::time::{Duration, SystemTime};

/// Parts without a manifest that have not grown for this long are not those of a running backup.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

pub fn prune(store: &Store, keep: NonZeroUsize) -> Result<()> {
    let contents = Contents::read(store)?;
    let latest = contents.latest().map(|backup| &backup.manifest.id);
    let manifests = contents.backups.iter().rev().map(|backup| &backup.manifest).enumerate();
    let (kept, old): (Vec<_>, Vec<_>) = manifests
        .partition(|(newer, manifest)| *newer < keep.get() || Some(&manifest.id) == latest);
    for (_, manifest) in old.iter().rev() {
        store.remove(&[manifest.name()])?;
        store.remove_folder(&records::parts_folder(&manifest.id))?;
        println!("Removed the backup {}.", manifest.id);
    }
    // A damaged backup may yet be repaired from a copy, and does not tell which log it needs.
    if let Some((id, damage)) = contents.damaged.first() {
        eprintln!(
            "warning: all the log is kept until the damaged backup {id} is removed: {damage}"
        );
        return Ok(());
    }
    for line in contents.backups.iter().map(|it| it.manifest.line).collect::<BTreeSet<_>>() {
        let needs = kept.iter().filter(|(_, it)| it.line == line).map(|(_, it)| it.first_segment);
        let (first, folder) = (needs.min().unwrap_or(u64::MAX), records::line_folder(line));
        let unneeded = store.numbers(&folder)?.into_iter().filter(|number| *number < first);
        store.remove(
            &unneeded.map(|number| records::numbered(&folder, number)).collect::<Vec<_>>(),
        )?;
    }
    remove_abandoned(store, &contents)
}

fn remove_abandoned(store: &Store, contents: &Contents) -> Result<()> {
    let mut last_written = HashMap::<String, SystemTime>::new();
    store.list(PARTS, |part| {
        if let Some(id) = part.name.split('/').nth(1) {
            let time = last_written.entry(id.to_owned()).or_insert(part.modified);
            *time = part.modified.max(*time);
        }
    })?;
    for backup in &contents.backups {
        last_written.remove(&backup.manifest.id);
    }
    for (id, time) in last_written {
        if time.elapsed().is_ok_and(|idle| idle > ABANDONED_AFTER) {
            store.remove_folder(&records::parts_folder(&id))?;
            println!("Removed the unfinished backup {id}.");
        }
    }
    Ok(())
}
