//! From a checkpoint to the last durable commit.
//!
//! 1. Undo the transactions that were open at the cut.
//! 2. Finish the purge that the checkpoint owed (trap 8). No undo is left.
//! 3. Free the temporary trees, and after a crash empty the unlogged ones.
//! 4. Apply each later commit, whole, in log order, up to the target if there is one.
//!
//! Nothing that the checkpoint refers to is overwritten, so a crash here only means starting again.

use crate::control::{self, Control, Lineage, Role};
use crate::redo::Operation;
use crate::replay::{self, Records};
use crate::undo::Position;
use crate::versions::{Progress, Versions};
use crate::{Options, TreeId, TreeKind, Version};
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::fs::FileSystem;
use unlatch_base::{Error, Result, wait};
use unlatch_btree::{Key, Tree};
use unlatch_wal::{Lsn, Reader};

const REPORT_EVERY: Duration = Duration::from_secs(1);

/// Where a restore stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Before the first commit that is later, in microseconds since 1970.
    Time(i64),
    /// After the last commit that ends there or before.
    Position(Lsn),
}

#[derive(Clone, Copy, Debug)]
pub struct Recovered {
    /// Of the log that was applied.
    pub end: Lsn,
    pub commits: u64,
    /// In microseconds since 1970.
    pub last_commit_time: Option<i64>,
    /// False if the log ended first, so that commits before the target may be missing.
    pub has_met_target: bool,
}

impl Recovered {
    fn nothing(control: &Control) -> Self {
        Self { end: control.cut, commits: 0, last_commit_time: None, has_met_target: false }
    }
}

pub fn recover(
    versions: &Versions,
    files: &Arc<dyn FileSystem>,
    control: &Control,
    options: &Options,
) -> Result<Recovered> {
    check_pages(versions)?;
    control.open.iter().try_for_each(|&last| roll_back(versions, last))?;
    versions.purge_below(versions.undo.numbers().end)?;
    if control.trees.is_empty() {
        // A new database, which has no log yet.
        apply(versions, Operation::CreateTree(TreeId::ROOT))?;
        return Ok(Recovered::nothing(control));
    }
    discard_unlogged(versions, control.is_final && !versions.forest.is_replica())?;
    replay(versions, files, control, options)
}

fn discard_unlogged(versions: &Versions, is_whole: bool) -> Result<()> {
    for tree in versions.forest.trees() {
        match tree.kind() {
            TreeKind::Temporary => apply(versions, Operation::DropTree(tree))?,
            TreeKind::Unlogged if !is_whole => {
                apply(versions, Operation::DropTree(tree))?;
                apply(versions, Operation::CreateTree(tree))?;
            }
            TreeKind::Logged | TreeKind::Unlogged => {}
        }
    }
    Ok(())
}

/// The pages that the checkpoint names must exist, and differ.
fn check_pages(Versions { pool, forest, undo, .. }: &Versions) -> Result<()> {
    let mut named = undo.pages();
    named.extend(forest.trees().into_iter().filter_map(|tree| forest.root(tree)));
    named.sort_unstable();
    let mut allocated = pool.allocated_pages();
    let sound = named.iter().all(|&page| allocated.any(|it| it == page));
    sound.then_some(()).ok_or_else(control::malformed)
}

fn roll_back(versions: &Versions, last: Position) -> Result<()> {
    let (mut progress, numbers) = (Progress::from(last), versions.undo.numbers());
    let mut left = Position::start_of(numbers.start)..Position::start_of(numbers.end);
    while progress.position != Position(0) {
        if progress.rows_done == 0 && !left.contains(&progress.position) {
            return Err(control::malformed());
        }
        left.end = progress.position;
        progress = match versions.in_background(|supplies| versions.undo_one(supplies, progress)) {
            Err(Error::NoSuchTree) => return Err(control::malformed()),
            next => next?,
        };
    }
    Ok(())
}

fn replay(
    versions: &Versions,
    files: &Arc<dyn FileSystem>,
    control: &Control,
    options: &Options,
) -> Result<Recovered> {
    let Lineage { ref history, role, .. } = control.lineage;
    let (size, is_received) = (control.segment_bytes, role == Role::Replica);
    let reader = || Reader::spanning(Arc::clone(files), size, history.clone(), is_received);
    let (mut commits, mut chunks) = (reader()?, reader()?);
    let (mut done, started) = (Recovered::nothing(control), wait::now());
    let mut next_report = started + REPORT_EVERY;
    let megabytes = |end: Lsn| (end.0 - control.cut.0) >> 20;
    while let Some(record) = commits.next(done.end)? {
        let head = replay::head_of(&record, done.end).ok_or_else(|| chunks.malformed(done.end))?;
        done.has_met_target = match options.target {
            Some(Target::Time(time)) => head.is_commit() && head.time > time,
            Some(Target::Position(position)) => record.end > position,
            None => false,
        };
        if done.has_met_target {
            break;
        }
        if head.is_commit() {
            let mut apply = |operation: Operation| apply(versions, operation);
            replay::replay(&mut chunks, (done.end, head, record.body), &mut apply)?;
            (done.commits, done.last_commit_time) = (done.commits + 1, Some(head.time));
        }
        done.end = record.end;
        if wait::now() >= next_report {
            next_report = wait::now() + REPORT_EVERY;
            let (count, megabytes) = (done.commits, megabytes(done.end));
            tracing::info!("recovering: {count} commits and {megabytes} MB of log so far");
        }
    }
    done.has_met_target |= options.target == Some(Target::Position(done.end));
    if let count @ 1.. = done.commits {
        let (seconds, megabytes) = ((wait::now() - started).as_secs_f64(), megabytes(done.end));
        tracing::info!("recovered {count} commits from {megabytes} MB of log in {seconds:.2} s");
    }
    // Followers will read it, and take it for durable (trap 8).
    if options.fsync {
        commits.secure(control.cut..done.end)?;
    }
    Ok(done)
}

fn apply(versions: &Versions, operation: Operation) -> Result<()> {
    match operation {
        Operation::Put(tree, key, value) | Operation::Load(tree, key, value) => {
            let (tree, key) = (versions.tree(tree)?, Key::new(key));
            versions.in_background(|supplies| tree.put(supplies, &key, Version::FROZEN.0, value))
        }
        Operation::Delete(tree, key) => versions.erase(versions.tree(tree)?, key, None),
        Operation::CreateTree(tree) if !versions.forest.admits(tree) => Err(Error::NoSuchTree),
        Operation::CreateTree(tree) => {
            let root = versions
                .in_background(|supplies| Ok(Tree::create(&versions.pool, supplies).root))?;
            versions.forest.add_as(tree, root);
            Ok(())
        }
        Operation::DropTree(tree) => versions.dismantle(tree).map(drop),
        Operation::Message { .. } | Operation::Note(_) => Ok(()),
    }
}
