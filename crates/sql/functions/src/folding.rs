//! The aggregates that CREATE AGGREGATE makes of scalar functions.

use crate::{Accumulator, Body, Call, Context, Function};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::sync::{LazyLock, Mutex, PoisonError};
use unlatch_types::{Bump, Datum, OwnedDatum, Result, SortOrder, SqlError, Type};

/// Its functions are instances for the types of one call. The first argument of each is the state.
#[derive(PartialEq, Eq, Hash)]
pub struct Folding {
    pub state: Type,
    /// The text of the state before any row.
    pub initial: Option<String>,
    pub step: &'static Function,
    /// Takes a row out again. It gives NULL if it cannot.
    pub inverse: Option<&'static Function>,
    /// Any further arguments of it are NULL.
    pub finish: Option<&'static Function>,
    /// Another way to the same result, which has an inverse.
    pub sliding: Option<&'static Folding>,
}

static FOLDINGS: LazyLock<Mutex<FxHashSet<&'static Folding>>> = LazyLock::new(Mutex::default);

impl Folding {
    pub fn intern(self) -> &'static Self {
        let mut all = FOLDINGS.lock().unwrap_or_else(PoisonError::into_inner);
        all.get(&self).copied().unwrap_or_else(|| {
            let kept = &*Box::leak(Box::new(self));
            all.insert(kept);
            kept
        })
    }

    pub(crate) fn start(&'static self) -> Accumulation {
        Accumulation::Defined(Box::new(Fold { folding: self, state: None, rows: 0 }))
    }
}

/// The state of any aggregate for one group. Its methods are those of an [`Accumulator`].
pub enum Accumulation {
    Native(Box<dyn Accumulator>),
    Defined(Box<Fold>),
}

pub struct Fold {
    folding: &'static Folding,
    /// `None` before the first row.
    state: Option<OwnedDatum>,
    /// How many the state holds.
    rows: u64,
}

impl Accumulation {
    #[inline]
    pub fn update(
        &mut self,
        arguments: &[&[Datum<'_>]],
        rows: usize,
        context: &mut dyn Context,
    ) -> Result<()> {
        match self {
            Self::Native(it) => it.update(arguments, rows, context),
            Self::Defined(fold) => (0..rows).try_for_each(|row| fold.add(arguments, row, context)),
        }
    }

    pub fn retract(
        &mut self,
        arguments: &[&[Datum<'_>]],
        rows: usize,
        context: &mut dyn Context,
    ) -> Result<bool> {
        let fold = match self {
            Self::Native(it) => return it.retract(arguments, rows),
            Self::Defined(fold) => fold,
        };
        // It may depend on the order of its rows.
        let Some(inverse) = fold.folding.inverse.filter(|_| rows > 0) else { return Ok(false) };
        (0..rows).try_fold(true, |could, row| {
            Ok(could && fold.remove(inverse, arguments, row, context)?)
        })
    }

    pub fn expect(&mut self, rows: u64, orders: &mut dyn Iterator<Item = SortOrder>) {
        if let Self::Native(it) = self {
            it.expect(rows, orders);
        }
    }

    pub fn finish<'a>(&self, arena: &'a Bump, context: &mut dyn Context) -> Result<Datum<'a>> {
        let fold = match self {
            Self::Native(it) => return it.finish(arena),
            Self::Defined(fold) => fold,
        };
        let state = fold.state(arena, context)?.copy_to(arena);
        let Some(finish) = fold.folding.finish else { return Ok(state) };
        let mut arguments = vec![Datum::Null; finish.arguments.len()];
        arguments[0] = state;
        apply(finish, &arguments, arena, context)
    }
}

impl Fold {
    fn state<'a>(&'a self, arena: &'a Bump, context: &dyn Context) -> Result<Datum<'a>> {
        match (&self.state, &self.folding.initial) {
            (Some(state), _) => Ok(state.as_datum()),
            (None, Some(text)) => self.folding.state.parse_text(text, context, arena),
            (None, None) => Ok(Datum::Null),
        }
    }

    fn is_skipped(&self, columns: &[&[Datum<'_>]], row: usize) -> bool {
        self.folding.step.strict && columns.iter().any(|column| column[row].is_null())
    }

    fn advance(
        &mut self,
        function: &Function,
        (columns, row): (&[&[Datum<'_>]], usize),
        context: &mut dyn Context,
    ) -> Result<()> {
        let arena = Bump::new();
        let state = [self.state(&arena, context)?].into_iter();
        let arguments: SmallVec<[_; 4]> = state.chain(columns.iter().map(|it| it[row])).collect();
        let next = apply(function, &arguments, &arena, context)?.into();
        drop(arguments);
        self.state = Some(next);
        Ok(())
    }

    fn add(
        &mut self,
        columns: &[&[Datum<'_>]],
        row: usize,
        context: &mut dyn Context,
    ) -> Result<()> {
        if self.is_skipped(columns, row) {
            return Ok(());
        }
        let Folding { step, initial, inverse, .. } = self.folding;
        self.rows += 1;
        if let (1, true, None, Some(first)) = (self.rows, step.strict, initial, columns.first()) {
            self.state = Some(first[row].into());
            return Ok(());
        }
        self.advance(step, (columns, row), context)?;
        if inverse.is_some() && self.state == Some(OwnedDatum::Null) {
            let message = "moving-aggregate transition function must not return null";
            return Err(SqlError::new(unlatch_types::SqlState::NULL_VALUE_NOT_ALLOWED, message));
        }
        Ok(())
    }

    fn remove(
        &mut self,
        inverse: &Function,
        columns: &[&[Datum<'_>]],
        row: usize,
        context: &mut dyn Context,
    ) -> Result<bool> {
        if self.is_skipped(columns, row) {
            return Ok(true);
        }
        self.rows -= 1;
        match self.rows {
            0 => self.state = None,
            _ => self.advance(inverse, (columns, row), context)?,
        }
        Ok(self.state != Some(OwnedDatum::Null))
    }
}

fn apply<'a>(
    function: &Function,
    arguments: &[Datum<'a>],
    arena: &'a Bump,
    context: &mut dyn Context,
) -> Result<Datum<'a>> {
    let Body::Scalar(body) = function.body else {
        return Err(SqlError::internal("a part of an aggregate is not a scalar function"));
    };
    let (argument_types, result_type) = (function.arguments, function.result);
    body.call(&mut Call { context, arena, argument_types, result_type }, arguments)
}
