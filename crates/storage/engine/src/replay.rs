//! Reading a commit's operations back from the log, for recovery and for replicas.

use crate::redo::{self, Chunk, Head, Operation};
use unlatch_base::{Error, Result};
use unlatch_wal::{Lsn, Reader, Record};

/// Where the chunks that a commit sent ahead are found.
pub trait Records {
    fn at(&mut self, position: Lsn) -> Result<Record<'_>>;
    fn malformed(&self, position: Lsn) -> Error;
}

impl Records for Reader {
    fn at(&mut self, position: Lsn) -> Result<Record<'_>> {
        self.expect(position)
    }

    fn malformed(&self, position: Lsn) -> Error {
        self.damaged(position, "the record is malformed")
    }
}

/// A chain leads only backwards, so it ends.
pub fn head_of(record: &Record, position: Lsn) -> Option<Head> {
    let head: Head = bytemuck::try_pod_read_unaligned(record.head).ok()?;
    head.previous().is_none_or(|previous| previous.start < position).then_some(head)
}

/// Applies the operations of the commit that has this position, head and body, in order.
pub fn replay(
    records: &mut impl Records,
    (position, commit, body): (Lsn, Head, &[u8]),
    apply: &mut impl FnMut(Operation) -> Result<()>,
) -> Result<()> {
    let (mut chain, mut next) = (Vec::<Chunk>::new(), commit.previous());
    while let Some(chunk) = next {
        let head = head_of(&records.at(chunk.start)?, chunk.start)
            .ok_or_else(|| records.malformed(chunk.start))?;
        chain.extend((head.kind == redo::CHUNK).then_some(chunk));
        next = head.previous();
    }
    for chunk in chain.into_iter().rev() {
        let body = records.at(chunk.start)?.body.get(..chunk.bytes as usize);
        if !body.map_or(Ok(false), |body| apply_all(body, apply))? {
            return Err(records.malformed(chunk.start));
        }
    }
    apply_all(body, apply)?.then_some(()).ok_or_else(|| records.malformed(position))
}

/// Returns false if the operations are malformed.
fn apply_all(mut body: &[u8], apply: &mut impl FnMut(Operation) -> Result<()>) -> Result<bool> {
    while !body.is_empty() {
        match Operation::decode(&mut body).map(&mut *apply) {
            None | Some(Err(Error::NoSuchTree)) => return Ok(false),
            Some(outcome) => outcome?,
        }
    }
    Ok(true)
}
