//! What a store holds, and which moments that can restore.

use crate::moment::Moment;
use crate::records::{MANIFESTS, Manifest, Tip, line_folder, numbered, parts_folder};
use crate::store::{Damage, Store};
use anyhow::{Context, Result};
use indicatif::HumanBytes;
use std::collections::hash_map::{Entry, HashMap};
use std::fmt;
use unlatch_engine::replication::Description;

pub struct Backup {
    pub manifest: Manifest,
    /// The last segment that can be reached from its line's first useful one.
    tip: Option<Tip>,
    /// Why the segments after that cannot be reached, if there are any.
    pub gap: Option<String>,
}

impl Backup {
    /// The archive, if it has caught up with this backup and not gone another way before it.
    pub fn archive(&self) -> Option<&Tip> {
        self.tip.as_ref().filter(|tip| tip.passes(self.manifest.end))
    }

    /// The latest moment that it restores.
    pub fn reach(&self) -> Moment {
        let own = self.manifest.moment();
        self.archive().map_or(own, |tip| tip.complete_to.max(own))
    }
}

pub struct Contents {
    /// The whole ones, the oldest first.
    pub backups: Vec<Backup>,
    /// The other backups' ids, and what is wrong with each.
    pub damaged: Vec<(String, String)>,
}

/// Tells damage, which is a fact about the store, from a failure to reach it.
fn or_damage<T>(outcome: Result<T>) -> Result<Result<T, String>> {
    match outcome {
        Err(error) if error.is::<Damage>() => Ok(Err(error.to_string())),
        outcome => outcome.map(Ok),
    }
}

pub fn require_parts(store: &Store, manifest: &Manifest) -> Result<()> {
    let folder = parts_folder(&manifest.id);
    let present = store.numbers(&folder)?;
    match (0..manifest.parts).find(|number| present.binary_search(number).is_err()) {
        Some(number) => Err(Damage(format!("{} is missing", numbered(&folder, number))).into()),
        None => Ok(()),
    }
}

/// Of the manifests, whole or not, in order.
pub fn backup_ids(store: &Store) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    store.list(MANIFESTS, |it| ids.extend(it.name.rsplit('/').next().map(str::to_owned)))?;
    ids.retain(|id| !id.contains('.'));
    ids.sort();
    Ok(ids)
}

/// Follows a line, which has these segments, as far as it is unbroken.
fn follow(store: &Store, manifest: Manifest, numbers: &[u64]) -> Result<Backup> {
    let (line, first) = (manifest.line, manifest.first_segment);
    let last = numbers.last().map_or(first, |last| first.max(*last));
    let (mut end, mut gap) = (last + 1, None);
    // A listing may miss a segment that was written meanwhile, and still have the next.
    for unlisted in (first..=last).filter(|number| numbers.binary_search(number).is_err()) {
        if let Err(damage) = or_damage(Tip::read(store, line, unlisted))? {
            (end, gap) = (unlisted, Some(damage));
            break;
        }
    }
    for number in (first..end).rev() {
        match or_damage(Tip::read(store, line, number))? {
            Ok((tip, _)) => return Ok(Backup { manifest, tip: Some(tip), gap }),
            Err(damage) => gap = Some(damage),
        }
    }
    Ok(Backup { manifest, tip: None, gap })
}

impl Contents {
    /// Reads the manifests and the end of each line. Only a restore reads everything.
    pub fn read(store: &Store) -> Result<Self> {
        let mut contents = Self { backups: Vec::new(), damaged: Vec::new() };
        let mut lines = HashMap::new();
        for id in backup_ids(store)? {
            let whole =
                Manifest::read(store, &id).and_then(|it| require_parts(store, &it).map(|()| it));
            match or_damage(whole).with_context(|| format!("could not read the backup {id}"))? {
                Ok(manifest) => {
                    let numbers = match lines.entry(manifest.line) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(new) => {
                            new.insert(store.numbers(&line_folder(manifest.line))?)
                        }
                    };
                    contents.backups.push(follow(store, manifest, numbers)?);
                }
                Err(damage) => contents.damaged.push((id, damage)),
            }
        }
        contents.backups.sort_by_key(|backup| backup.manifest.moment());
        contents.damaged.sort();
        Ok(contents)
    }

    pub fn is_sound(&self) -> bool {
        self.damaged.is_empty() && self.backups.iter().all(|backup| backup.gap.is_none())
    }

    /// The newest of those that reach furthest.
    pub fn latest(&self) -> Option<&Backup> {
        self.backups.iter().max_by_key(|backup| backup.reach())
    }

    /// The end of the line that this server's log continues, if there is one. An archiver may be at
    /// work, so the description must be younger than these contents.
    pub fn line_of(&self, server: &Description) -> Option<Tip> {
        let tips =
            self.backups.iter().filter(|it| it.gap.is_none()).filter_map(|it| it.tip.as_ref());
        let tip = tips.max_by_key(|tip| tip.complete_to)?;
        let end = tip.end();
        (end.position <= server.end.position && server.history.passes(end)).then(|| tip.clone())
    }

    /// The moments that can be restored, with the windows of one line joined where they touch.
    pub fn windows(&self) -> String {
        let mut windows: Vec<(u64, Moment, Moment)> = Vec::new();
        for backup @ Backup { manifest, .. } in &self.backups {
            match windows.last_mut() {
                Some((line, _, to)) if *line == manifest.line && manifest.moment() <= *to => {
                    *to = backup.reach().max(*to);
                }
                _ => windows.push((manifest.line, manifest.moment(), backup.reach())),
            }
        }
        let line = |(_, from, to)| {
            if from == to { format!("\n  at {from}") } else { format!("\n  from {from} to {to}") }
        };
        windows.into_iter().map(line).collect()
    }
}

impl fmt::Display for Contents {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.backups.is_empty() && self.damaged.is_empty() {
            return writeln!(out, "There is no finished backup.");
        }
        writeln!(out, "{:21}  {:>10}  {:29}  With the log, to", "Backup", "Size", "Taken")?;
        for backup @ Backup { manifest, gap, .. } in &self.backups {
            let (size, taken) = (HumanBytes(manifest.bytes).to_string(), manifest.moment());
            let reach = Some(backup.reach()).filter(|reach| *reach > taken);
            let reach = reach.map_or("-".to_owned(), |reach| reach.to_string());
            let gap = gap.as_ref().map_or(String::new(), |gap| format!(", and then {gap}"));
            writeln!(out, "{}  {size:>10}  {taken}  {reach}{gap}", manifest.id)?;
        }
        for (id, damage) in &self.damaged {
            writeln!(out, "{id}  is damaged: {damage}")?;
        }
        if self.backups.is_empty() {
            Ok(())
        } else {
            writeln!(out, "\nRestorable:{}", self.windows())
        }
    }
}
