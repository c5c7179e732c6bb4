//! The states of one aggregate for many groups, which take in a batch of rows at a time.

use crate::{Accumulation, Accumulator, Aggregate, Context};
use smallvec::SmallVec;
use std::any::Any;
use unlatch_types::{Bump, Datum, Result, SqlError};

/// Stands for the group of a row that is to be passed over.
pub const NO_GROUP: u32 = u32::MAX;

/// An estimate, for a state that has an allocation of its own.
const BOXED_BYTES: usize = 80;

/// Groups are numbered from zero. Each argument is a column with a value for every row.
pub trait Accumulators: Send + Any {
    /// Adds groups without rows, until there are so many.
    fn grow(&mut self, groups: usize);

    fn held_bytes(&self) -> usize;

    /// Gives each row to its group.
    fn scatter(
        &mut self,
        groups: &[u32],
        arguments: &[&[Datum<'_>]],
        context: &mut dyn Context,
    ) -> Result<()>;

    /// Gives all rows to the first group.
    fn update(
        &mut self,
        arguments: &[&[Datum<'_>]],
        rows: usize,
        context: &mut dyn Context,
    ) -> Result<()>;

    /// For each pair, gives the first group what the second has in `other`, which loses it. Only if
    /// the aggregate [is combinable](Aggregate::is_combinable).
    fn absorb(&mut self, _pairs: &[[u32; 2]], _other: &mut dyn Accumulators) -> Result<()> {
        Err(not_combinable())
    }

    fn finish<'a>(
        &self,
        group: usize,
        arena: &'a Bump,
        context: &mut dyn Context,
    ) -> Result<Datum<'a>>;
}

pub(crate) fn not_combinable() -> SqlError {
    SqlError::internal("the parts of an aggregate cannot be combined")
}

/// An accumulator of at most one argument, and so common that it is worth a loop of its own.
pub(crate) trait Compact: Accumulator + Default + 'static {
    /// Whether the order of its rows makes no difference, but for which of equal values it gives.
    const IS_COMBINABLE: bool = true;

    fn absorb(&mut self, other: Self) -> Result<()>;
}

#[derive(Clone, Copy)]
pub(crate) struct Compaction {
    start: fn() -> Box<dyn Accumulators>,
    is_combinable: bool,
}

impl Compaction {
    pub const fn of<A: Compact>() -> Self {
        Self { start: || Box::new(Vec::<A>::new()), is_combinable: A::IS_COMBINABLE }
    }
}

impl Aggregate {
    /// The states of no groups.
    pub fn start_groups(&self) -> Box<dyn Accumulators> {
        match self.compaction {
            Some(compaction) => (compaction.start)(),
            None => Box::new(Boxed { function: *self, states: Vec::new(), taken_bytes: 0 }),
        }
    }

    /// Whether a state stays small, however many rows it takes in.
    pub fn is_compact(&self) -> bool {
        self.compaction.is_some()
    }

    /// Whether its rows may be taken in any order, and in parts.
    pub fn is_combinable(&self) -> bool {
        self.compaction.is_some_and(|it| it.is_combinable)
    }
}

impl<A: Compact> Accumulators for Vec<A> {
    fn grow(&mut self, groups: usize) {
        self.resize_with(groups, A::default);
    }

    fn held_bytes(&self) -> usize {
        size_of_val(&self[..])
    }

    fn scatter(
        &mut self,
        groups: &[u32],
        arguments: &[&[Datum<'_>]],
        context: &mut dyn Context,
    ) -> Result<()> {
        let Some(column) = arguments.first() else {
            return groups.iter().try_for_each(|&group| {
                self.get_mut(group as usize).map_or(Ok(()), |state| state.update(&[], 1, context))
            });
        };
        for (&group, value) in groups.iter().zip(*column) {
            if let Some(state) = self.get_mut(group as usize) {
                state.update(&[std::slice::from_ref(value)], 1, context)?;
            }
        }
        Ok(())
    }

    fn update(
        &mut self,
        arguments: &[&[Datum<'_>]],
        rows: usize,
        context: &mut dyn Context,
    ) -> Result<()> {
        self[0].update(arguments, rows, context)
    }

    fn absorb(&mut self, pairs: &[[u32; 2]], other: &mut dyn Accumulators) -> Result<()> {
        let other = (other as &mut dyn Any).downcast_mut::<Self>().ok_or_else(not_combinable)?;
        pairs.iter().try_for_each(|&[own, theirs]| {
            self[own as usize].absorb(std::mem::take(&mut other[theirs as usize]))
        })
    }

    fn finish<'a>(&self, group: usize, arena: &'a Bump, _: &mut dyn Context) -> Result<Datum<'a>> {
        self[group].finish(arena)
    }
}

struct Boxed {
    function: Aggregate,
    states: Vec<Accumulation>,
    /// Of the strings, documents and arrays that it was given. Most that take those keep them.
    taken_bytes: usize,
}

impl Accumulators for Boxed {
    fn grow(&mut self, groups: usize) {
        self.states.resize_with(groups, || self.function.start());
    }

    fn held_bytes(&self) -> usize {
        self.states.len() * BOXED_BYTES + self.taken_bytes
    }

    fn scatter(
        &mut self,
        groups: &[u32],
        arguments: &[&[Datum<'_>]],
        context: &mut dyn Context,
    ) -> Result<()> {
        let (mut run, mut start) = (SmallVec::<[_; 4]>::from_slice(arguments), 0);
        for same in groups.chunk_by(u32::eq) {
            if let Some(state) = self.states.get_mut(same[0] as usize) {
                for (part, column) in run.iter_mut().zip(arguments) {
                    *part = &column[start..start + same.len()];
                }
                let length =
                    |it: &Datum| if let Datum::Bytes(bytes) = it { bytes.len() } else { 0 };
                self.taken_bytes += run.iter().copied().flatten().map(length).sum::<usize>();
                state.update(&run, same.len(), context)?;
            }
            start += same.len();
        }
        Ok(())
    }

    fn update(
        &mut self,
        arguments: &[&[Datum<'_>]],
        rows: usize,
        context: &mut dyn Context,
    ) -> Result<()> {
        self.states[0].update(arguments, rows, context)
    }

    fn finish<'a>(
        &self,
        group: usize,
        arena: &'a Bump,
        context: &mut dyn Context,
    ) -> Result<Datum<'a>> {
        self.states[group].finish(arena, context)
    }
}
