//! Who wrote which part of a log.
//!
//! Every start of a primary, promotion and restore begins an *incarnation* with a random id, just
//! where the log ends. Only one process ever writes under an id. So two logs that have the same
//! incarnation at some position are the same up to there, byte for byte.

use crate::Lsn;
use bytemuck::{Pod, Zeroable};

/// So many eras are remembered, beyond those whose log is still kept.
const REMEMBERED: usize = 1024;

/// The part of a log that one incarnation wrote. It ends where the next begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Era {
    pub start: Lsn,
    pub incarnation: u64,
}

/// Names a whole log up to a position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Point {
    pub position: Lsn,
    /// Of the byte before the position. Zero if there is none.
    pub incarnation: u64,
}

/// At least one era, the oldest first. Only the last may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct History(Vec<Era>);

impl History {
    pub fn new(first: Era) -> Self {
        Self(vec![first])
    }

    /// None unless the eras are in order.
    pub fn from_eras(eras: Vec<Era>) -> Option<Self> {
        let is_in_order = eras.is_sorted_by(|earlier, later| earlier.start < later.start);
        (is_in_order && eras.last()?.start < Lsn::LIMIT).then_some(Self(eras))
    }

    pub fn eras(&self) -> &[Era] {
        &self.0
    }

    pub fn latest(&self) -> Era {
        self.0[self.0.len() - 1]
    }

    /// Who wrote the byte at `position`, and where that era ends.
    #[inline]
    pub fn at(&self, position: Lsn) -> (u64, Lsn) {
        let next = self.0.partition_point(|era| era.start <= position);
        let incarnation = next.checked_sub(1).map_or(0, |own| self.0[own].incarnation);
        (incarnation, self.0.get(next).map_or(Lsn::LIMIT, |era| era.start))
    }

    pub fn point(&self, position: Lsn) -> Point {
        let incarnation = position.0.checked_sub(1).map_or(0, |last| self.at(Lsn(last)).0);
        Point { position, incarnation }
    }

    /// Whether this log, if it is long enough, begins with the one that ends at `point`.
    pub fn passes(&self, point: Point) -> bool {
        self.point(point.position) == point
    }

    /// Has the log go on from `position` under `incarnation`, whatever followed there before.
    pub fn continue_at(&mut self, position: Lsn, incarnation: u64) {
        self.0.retain(|era| era.start < position);
        if self.0.last().is_none_or(|era| era.incarnation != incarnation) {
            self.0.push(Era { start: position, incarnation });
        }
    }

    /// Forgets the oldest eras if there are very many, but none that reaches up to `kept`.
    pub fn forget_before(&mut self, kept: Lsn) {
        let ended = self.0.partition_point(|era| era.start < kept).saturating_sub(1);
        self.0.drain(..ended.saturating_sub(REMEMBERED));
    }
}
