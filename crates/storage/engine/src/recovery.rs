//! From a checkpoint to the last durable commit.
//!
//! 1. Undo the transactions that were open at the cut.
//! 2. Finish the purge that the checkpoint owed (trap 8). No undo is left.
//! 3. Free the temporary trees, and after a crash empty the unlogged ones.
//! 4. Apply each later commit, whole, in log order.
//!
//! Nothing that the checkpoint refers to is overwritten, so a crash here only means starting again.

use crate::control::{self, Control};
use crate::redo::{self, Chunk, Head, Operation};
use crate::undo::Position;
use crate::versions::Versions;
use crate::{TreeId, TreeKind, Version};
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::fs::FileSystem;
use unlatch_base::{Error, Result, wait};
use unlatch_btree::{Key, Tree};
use unlatch_wal::{Lsn, Reader, Record};

const REPORT_EVERY: Duration = Duration::from_secs(1);

/// Returns where the log ends.
pub fn recover(versions: &Versions, files: &Arc<dyn FileSystem>, control: &Control) -> Result<Lsn> {
    check_pages(versions)?;
    control.open.iter().try_for_each(|&last| roll_back(versions, last))?;
    versions.purge_below(versions.undo.numbers().end)?;
    if control.trees.is_empty() {
        // A new database, which has no log yet.
        return apply(versions, Operation::CreateTree(TreeId::ROOT)).map(|()| control.cut);
    }
    discard_unlogged(versions, control)?;
    replay(versions, files, control)
}

fn discard_unlogged(versions: &Versions, control: &Control) -> Result<()> {
    for tree in versions.forest.trees() {
        match tree.kind() {
            TreeKind::Temporary => apply(versions, Operation::DropTree(tree))?,
            TreeKind::Unlogged if !control.is_final => {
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

fn roll_back(versions: &Versions, mut position: Position) -> Result<()> {
    let mut above = Position::start_of(versions.undo.numbers().end);
    while position != Position(0) {
        if !(Position::start_of(versions.undo.numbers().start)..above).contains(&position) {
            return Err(control::malformed());
        }
        above = position;
        position = match versions.in_background(|supplies| versions.undo_one(supplies, position)) {
            Err(Error::NoSuchTree) => return Err(control::malformed()),
            previous => previous?,
        };
    }
    Ok(())
}

fn replay(versions: &Versions, files: &Arc<dyn FileSystem>, control: &Control) -> Result<Lsn> {
    let mut commits = Reader::new(Arc::clone(files), control.log)?;
    let mut chunks = Reader::new(Arc::clone(files), control.log)?;
    let (mut position, started, mut count) = (control.cut, wait::now(), 0u64);
    let mut next_report = started + REPORT_EVERY;
    let megabytes = |end: Lsn| (end.0 - control.cut.0) >> 20;
    while let Some(record) = commits.next(position)? {
        let head = head_of(&record, position).ok_or_else(|| chunks.damaged(position, MALFORMED))?;
        if head.kind == redo::COMMIT {
            replay_chunks(versions, &mut chunks, head)?;
            if !apply_all(versions, record.body)? {
                return Err(chunks.damaged(position, MALFORMED));
            }
            count += 1;
        }
        position = record.end;
        if wait::now() >= next_report {
            next_report = wait::now() + REPORT_EVERY;
            tracing::info!(
                "recovering: {count} commits and {} MB of log so far",
                megabytes(position)
            );
        }
    }
    if count > 0 {
        let seconds = (wait::now() - started).as_secs_f64();
        tracing::info!(
            "recovered {count} commits from {} MB of log in {seconds:.2} s",
            megabytes(position)
        );
    }
    Ok(position)
}

const MALFORMED: &str = "the record is malformed";

/// A chain leads only backwards, so it ends.
fn head_of(record: &Record, position: Lsn) -> Option<Head> {
    let head: Head = bytemuck::try_pod_read_unaligned(record.head).ok()?;
    head.previous().is_none_or(|previous| previous.start < position).then_some(head)
}

fn replay_chunks(versions: &Versions, reader: &mut Reader, commit: Head) -> Result<()> {
    let (mut chain, mut next) = (Vec::<Chunk>::new(), commit.previous());
    while let Some(chunk) = next {
        let head = head_of(&reader.expect(chunk.start)?, chunk.start)
            .ok_or_else(|| reader.damaged(chunk.start, MALFORMED))?;
        chain.extend((head.kind == redo::CHUNK).then_some(chunk));
        next = head.previous();
    }
    for chunk in chain.into_iter().rev() {
        let body = reader.expect(chunk.start)?.body.get(..chunk.bytes as usize);
        if !body.map_or(Ok(false), |body| apply_all(versions, body))? {
            return Err(reader.damaged(chunk.start, MALFORMED));
        }
    }
    Ok(())
}

/// Returns false if the operations are malformed.
fn apply_all(versions: &Versions, mut body: &[u8]) -> Result<bool> {
    while !body.is_empty() {
        match Operation::decode(&mut body).map(|operation| apply(versions, operation)) {
            None | Some(Err(Error::NoSuchTree)) => return Ok(false),
            Some(outcome) => outcome?,
        }
    }
    Ok(true)
}

fn apply(versions: &Versions, operation: Operation) -> Result<()> {
    match operation {
        Operation::Put(tree, key, value) => {
            let (tree, key) = (versions.tree(tree)?, Key::new(key));
            versions.in_background(|supplies| tree.put(supplies, &key, Version::FROZEN.0, value))
        }
        Operation::Delete(tree, key) => versions.erase(versions.tree(tree)?, key, None),
        Operation::CreateTree(tree) => {
            let root = versions
                .in_background(|supplies| Ok(Tree::create(&versions.pool, supplies).root))?;
            versions.forest.add_as(tree, root).then_some(()).ok_or(Error::NoSuchTree)
        }
        Operation::DropTree(tree) => versions.dismantle(tree).map(drop),
        Operation::Message { .. } => Ok(()),
    }
}
