//! Merges sorted runs, in memory or in files, through a tree of losers.

use super::records::{Record, Records, head_at};
use crate::partitions::read_back;
use std::ops::Range;
use std::sync::Arc;
use unlatch_base::Result;
use unlatch_base::fs::File;

const HEAD_BYTES: usize = 15;
/// Above the head of every key.
const ENDED: u128 = u128::MAX;

pub(super) enum Run {
    Memory { records: Records, place: usize },
    Stored(StoredRun),
}

/// Its current record is whole in `buffer` at `start`.
pub(super) struct StoredRun {
    file: Arc<dyn File>,
    unread: Range<u64>,
    read_bytes: usize,
    buffer: Vec<u8>,
    start: usize,
}

impl StoredRun {
    pub fn new(file: Arc<dyn File>, unread: Range<u64>, read_bytes: usize) -> Self {
        Self { file, unread, read_bytes, buffer: Vec::new(), start: 0 }
    }

    /// Reads until the current record is whole, or the run ends.
    #[inline]
    fn load(&mut self) -> Result<()> {
        while self.buffer.len() - self.start < Record::size_at(&self.buffer[self.start..])
            && !self.unread.is_empty()
        {
            self.read_on()?;
        }
        Ok(())
    }

    #[cold]
    fn read_on(&mut self) -> Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        let held = self.buffer.len();
        let wanted = self.read_bytes.max(Record::size_at(&self.buffer) - held) as u64;
        let length = wanted.min(self.unread.end - self.unread.start);
        self.buffer.resize(held + length as usize, 0);
        read_back(&*self.file, &mut self.buffer[held..], self.unread.start)?;
        self.unread.start += length;
        Ok(())
    }
}

impl Run {
    /// The bytes from the start of the current record.
    #[inline(always)]
    fn current(&self) -> Option<&[u8]> {
        match self {
            Self::Memory { records, place } => records.at_place(*place),
            Self::Stored(run) => Some(&run.buffer[run.start..]).filter(|rest| !rest.is_empty()),
        }
    }

    #[inline(always)]
    fn advance(&mut self) -> Result<()> {
        match self {
            Self::Memory { place, .. } => *place += 1,
            Self::Stored(run) => {
                run.start += Record::size_at(&run.buffer[run.start..]);
                run.load()?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn head(&self) -> u128 {
        self.current().map_or(ENDED, |record| head_at::<HEAD_BYTES>(record, 0))
    }
}

/// A run's number, with the head of its current key.
#[derive(Clone, Copy)]
struct Contender {
    head: u128,
    run: usize,
}

pub(super) struct Merge {
    runs: Vec<Run>,
    /// The winner, and then the loser at each inner node. Those of node `n` are `2n` and `2n + 1`,
    /// and the runs are the leaves.
    tree: Vec<Contender>,
    has_started: bool,
}

impl Merge {
    /// Of equal keys, those of the earlier run come first.
    pub fn new(mut runs: Vec<Run>) -> Result<Self> {
        for run in &mut runs {
            if let Run::Stored(run) = run {
                run.load()?;
            }
        }
        let leaves = runs.iter().enumerate().map(|(run, it)| Contender { head: it.head(), run });
        let tree: Vec<_> = leaves.collect();
        let mut winners = tree.repeat(2);
        let mut merge = Self { runs, tree, has_started: false };
        for node in (1..merge.runs.len()).rev() {
            let (left, right) = (winners[2 * node], winners[2 * node + 1]);
            (winners[node], merge.tree[node]) =
                if precedes(&merge.runs, left, right) { (left, right) } else { (right, left) };
        }
        merge.tree[0] = winners[1];
        Ok(merge)
    }

    /// The bytes from the start of the next record.
    #[inline]
    pub fn next_bytes(&mut self) -> Result<Option<&[u8]>> {
        let Self { runs, tree, has_started } = self;
        if std::mem::replace(has_started, true) && tree[0].head != ENDED {
            let run = tree[0].run;
            runs[run].advance()?;
            let (mut winner, mut node) =
                (Contender { head: runs[run].head(), run }, (runs.len() + run) / 2);
            while node > 0 {
                let (other, wins) = (tree[node], precedes(runs, tree[node], winner));
                (winner, tree[node]) =
                    std::hint::select_unpredictable(wins, (other, winner), (winner, other));
                node /= 2;
            }
            tree[0] = winner;
        }
        Ok(runs[tree[0].run].current())
    }
}

#[inline(always)]
fn precedes(runs: &[Run], one: Contender, other: Contender) -> bool {
    if one.head != other.head {
        return one.head < other.head;
    }
    let rest =
        |it: Contender| runs[it.run].current().and_then(|it| Record::at(it).key.get(HEAD_BYTES..));
    (rest(one), one.run) < (rest(other), other.run)
}
