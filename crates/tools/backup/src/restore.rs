//! From a store back to a database's files.

use crate::background::Transfers;
use crate::contents::{Backup, Contents};
use crate::moment::Moment;
use crate::records::{self, Tip};
use crate::store::{Location, Store};
use anyhow::{Context, Result, bail};
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use unlatch_base::fs::FileSystem;
use unlatch_client::{Progress, Unit, interrupt};
use unlatch_engine::replication::Assembly;
use unlatch_engine::{Engine, Options, Target};

/// A commit has its time a little before it is durable, and so may be in a later segment.
const LATE_COMMIT_MICROSECONDS: i64 = 1_000_000;

#[derive(clap::Args)]
pub struct RestoreOptions {
    /// Where the backups are: a directory, or s3://BUCKET/PREFIX
    #[arg(value_name = "STORE")]
    store: String,

    /// Leave out the commits after this time, such as '2027-01-31 14:05:00+01' [default: none]
    #[arg(long, value_name = "TIME", value_parser = Moment::parse)]
    to: Option<Moment>,

    /// The backup to start from, as `unlatch backup --list` names it [default: the newest that fits]
    #[arg(long, value_name = "ID")]
    backup: Option<String>,
}

/// A restore that the store has what it takes for, as far as a listing can tell.
pub struct Restore {
    store: Store,
    backup: Backup,
    to: Option<Moment>,
}

impl Restore {
    pub fn plan(options: &RestoreOptions) -> Result<Self> {
        let store = Store::open(Location::parse(&options.store)?)?;
        let mut contents = Contents::read(&store)?;
        if let Some(id) = &options.backup {
            contents.backups.retain(|backup| backup.manifest.id == *id);
            contents.damaged.retain(|(damaged, _)| damaged == id);
        }
        let chosen = match (contents.latest(), contents.damaged.last(), options.to) {
            (None, Some((id, damage)), _) => bail!("the backup {id} is damaged: {damage}"),
            (None, None, _) => match &options.backup {
                Some(id) => bail!("\"{store}\" has no backup {id}"),
                None => bail!("\"{store}\" has no finished backup"),
            },
            (Some(latest), _, None) => to_the_end(&contents, latest)?,
            (Some(_), _, Some(moment)) => to_a_moment(&contents, moment)?,
        };
        let id = chosen.manifest.id.clone();
        let backup = contents.backups.into_iter().find(|backup| backup.manifest.id == id);
        Ok(Self { store, backup: backup.context("the backup has gone")?, to: options.to })
    }

    /// Fills an empty directory and recovers it. Says what it then holds.
    pub fn run(&self, files: Arc<dyn FileSystem>) -> Result<String> {
        let manifest = &self.backup.manifest;
        let mut assembly = Assembly::new(files.clone(), manifest.copy.clone())?;
        self.fetch_backup(&mut assembly)
            .with_context(|| format!("could not restore the backup {}", manifest.id))?;
        self.fetch_archive(&mut assembly)?;
        assembly.finish()?;
        let target = self.to.map(|Moment(time)| Target::Time(time));
        let options = Options { target, ..Options::default() };
        let commits = Engine::restore(files, options).context("could not replay the log")?.commits;
        let moment = self.to.unwrap_or(self.backup.reach());
        let plural = if commits == 1 { "" } else { "s" };
        Ok(format!(
            "the database as of {moment}: the backup {} and {commits} later commit{plural}",
            manifest.id
        ))
    }

    fn fetch_backup(&self, assembly: &mut Assembly) -> Result<()> {
        let (store, manifest) = (&self.store, &self.backup.manifest);
        let folder = records::parts_folder(&manifest.id);
        let progress = Progress::start("Reading the backup", Unit::Bytes, Some(manifest.bytes));
        let read = |number| Ok((number, store.read(&records::numbered(&folder, number))?));
        in_order(0..manifest.parts, read, |part| {
            let (number, bytes) = part?;
            if number >= manifest.log_parts {
                assembly.put_pages(&bytes)?;
            } else {
                records::visit_pieces(&bytes, |piece| Ok(assembly.put_log(piece)?))?;
            }
            progress.advance(bytes.len() as u64);
            Ok(ControlFlow::Continue(()))
        })?;
        progress.finish();
        Ok(())
    }

    fn fetch_archive(&self, assembly: &mut Assembly) -> Result<()> {
        let (store, manifest) = (&self.store, &self.backup.manifest);
        let numbers = match self.backup.archive() {
            Some(last) if last.number > manifest.first_segment => {
                manifest.first_segment + 1..last.number + 1
            }
            _ => return Ok(()),
        };
        let progress = Progress::start(
            "Reading the log",
            Unit::Count("segments"),
            Some(numbers.end - numbers.start),
        );
        let mut reached = manifest.moment();
        in_order(
            numbers,
            |number| Tip::read(store, manifest.line, number),
            |segment| {
                if segment.is_err() && self.to.is_some_and(|to| to <= reached) {
                    return Ok(ControlFlow::Break(()));
                }
                let (tip, pieces) = segment.with_context(|| {
                    format!("the log can be restored only with --to '{reached}' or earlier")
                })?;
                records::visit_pieces(&pieces, |piece| Ok(assembly.put_log(piece)?))
                    .with_context(|| tip.name())?;
                reached = reached.max(tip.complete_to);
                progress.advance(1);
                let is_enough =
                    self.to.is_some_and(|to| to.0 + LATE_COMMIT_MICROSECONDS <= reached.0);
                Ok(if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            },
        )?;
        progress.finish();
        Ok(())
    }
}

/// Nothing older is passed off as the end.
fn to_the_end<'a>(contents: &Contents, latest: &'a Backup) -> Result<&'a Backup> {
    // Ids begin with their time, to the second.
    let second = latest.manifest.id.split('-').next().unwrap_or_default();
    if let Some((id, damage)) = contents.damaged.last().filter(|(id, _)| id.as_str() > second) {
        bail!(
            "the backup {id} is damaged: {damage}\nName another with --backup. Those restore:{}",
            contents.windows()
        );
    }
    if let Some(gap) = &latest.gap {
        bail!(
            "the archive has a gap: {gap}\nName a time with --to. These can be restored:{}",
            contents.windows()
        );
    }
    Ok(latest)
}

fn to_a_moment(contents: &Contents, moment: Moment) -> Result<&Backup> {
    let covers = |backup: &&Backup| (backup.manifest.moment()..=backup.reach()).contains(&moment);
    let mut fitting = contents.backups.iter().rev().filter(covers);
    let Some(newest) = fitting.next() else {
        bail!("{moment} cannot be restored. These can:{}", contents.windows());
    };
    if let Some(other) = fitting.find(|other| other.manifest.line != newest.manifest.line) {
        let (one, other) = (&other.manifest.id, &newest.manifest.id);
        bail!(
            "two servers wrote to this store at {moment}: choose with --backup {one} or --backup {other}"
        );
    }
    Ok(newest)
}

/// Reads several objects at a time, and uses them one by one.
fn in_order<T: Send>(
    numbers: Range<u64>,
    read: impl Fn(u64) -> Result<T> + Sync,
    mut consume: impl FnMut(Result<T>) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let read = &read;
    std::thread::scope(|scope| {
        let (mut transfers, mut numbers) = (Transfers::new(scope), numbers);
        while let Some(object) = numbers
            .find_map(|number| transfers.start(move || read(number)))
            .or_else(|| transfers.next())
        {
            interrupt::check()?;
            if consume(object)?.is_break() {
                break;
            }
        }
        Ok(())
    })
}
