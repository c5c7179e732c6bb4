//! Variables, and the conversion of what is assigned to them.

use super::Run;
use super::raise::extra_check;
use crate::tree::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::hash_map::Entry;
use unlatch_binder::{
    OutputColumn, Select, Variable, conversion, no_such_field, unassigned_record,
};
use unlatch_executor::{Formula, Pooled, Word, from_word, to_word};
use unlatch_types::{Bump, Datum, Field, Record, Result, Shape, SqlError, SqlState, Type, Typmod};

/// A variable that one call grew beyond this gives its memory back.
const MAX_KEPT_BYTES: usize = 4096;

/// A value with its type.
#[derive(Clone, Copy)]
pub struct Typed<'a> {
    pub datum: Datum<'a>,
    pub ty: Type,
    pub typmod: Typmod,
}

/// What a variable holds.
pub struct Value {
    pub ty: Type,
    pub typmod: Typmod,
    /// `None` if it is in `bytes`.
    fixed: Option<Datum<'static>>,
    bytes: Vec<u8>,
}

/// From one type with its modifier to another.
#[derive(Default)]
pub struct Conversions {
    edition: u64,
    known: FxHashMap<[(Type, Typmod); 2], Formula>,
}

pub type Row<'a> = SmallVec<[Typed<'a>; 8]>;

impl<'a> Typed<'a> {
    pub const NULL: Self = Self::new(Datum::Null, Type::Text);

    pub const fn new(datum: Datum<'a>, ty: Type) -> Self {
        Self { datum, ty, typmod: Typmod::NONE }
    }

    pub fn row(columns: &[OutputColumn], values: &[Datum<'a>]) -> Row<'a> {
        let datum = |at: usize| values.get(at).copied().unwrap_or_default();
        columns
            .iter()
            .enumerate()
            .map(|(at, it)| Self { datum: datum(at), ty: it.ty, typmod: it.typmod })
            .collect()
    }

    /// Of a composite value that is not NULL.
    pub fn fields(self) -> Row<'a> {
        let fields = Record::read(self.ty, self.datum).iter();
        fields.map(|(field, datum)| Self { datum, ty: field.ty, typmod: field.typmod }).collect()
    }
}

impl Value {
    pub fn of(declared: &Declared) -> Self {
        Self {
            ty: declared.ty,
            typmod: declared.typmod,
            fixed: Some(Datum::Null),
            bytes: Vec::new(),
        }
    }

    #[inline]
    pub fn reset(&mut self, declared: &Declared) {
        (self.ty, self.typmod, self.fixed) = (declared.ty, declared.typmod, Some(Datum::Null));
        if self.bytes.capacity() > MAX_KEPT_BYTES {
            self.bytes = Vec::new();
        }
    }

    #[inline]
    pub fn get(&self) -> Datum<'_> {
        self.fixed.unwrap_or(Datum::Bytes(&self.bytes))
    }

    #[inline(always)]
    pub fn word(&self) -> Word {
        self.fixed.as_ref().and_then(to_word)
    }

    pub fn copy_to<'a>(&self, arena: &'a Bump) -> Typed<'a> {
        Typed { datum: self.get().copy_to(arena), ty: self.ty, typmod: self.typmod }
    }

    /// The value must be of the variable's type.
    #[inline]
    pub fn set(&mut self, datum: Datum<'_>) {
        self.fixed = fixed(datum);
        if self.fixed.is_none() {
            bytes_of(datum).clone_into(&mut self.bytes);
        }
    }

    /// Likewise.
    #[inline(always)]
    pub fn take(&mut self, value: Detached) {
        match value {
            Detached::Fixed(datum) => self.fixed = Some(datum),
            Detached::Bytes(mut bytes) => {
                std::mem::swap(&mut self.bytes, &mut bytes);
                self.fixed = None;
            }
        }
    }

    /// Whether it has the type that a statement was planned for.
    #[inline(always)]
    pub fn is_as(&self, planned: &Variable) -> bool {
        (self.ty, self.typmod) == (planned.ty, planned.typmod)
    }
}

/// A value on its way to a variable that it may have been borrowed from.
pub enum Detached {
    Fixed(Datum<'static>),
    Bytes(Pooled<Vec<u8>>),
}

impl From<Datum<'_>> for Detached {
    #[inline(always)]
    fn from(datum: Datum<'_>) -> Self {
        fixed(datum).map(Self::Fixed).unwrap_or_else(|| {
            let mut bytes = Pooled::<Vec<u8>>::default();
            bytes.extend_from_slice(bytes_of(datum));
            Self::Bytes(bytes)
        })
    }
}

/// The value, if it borrows nothing.
#[inline(always)]
fn fixed(datum: Datum<'_>) -> Option<Datum<'static>> {
    match datum {
        Datum::Null => Some(Datum::Null),
        Datum::Bool(value) => Some(Datum::Bool(value)),
        Datum::Int(value) => Some(Datum::Int(value)),
        Datum::Float(value) => Some(Datum::Float(value)),
        Datum::Bytes(_) | Datum::OutOfLine(_) => None,
    }
}

#[inline(always)]
fn bytes_of(datum: Datum<'_>) -> &[u8] {
    if let Datum::Bytes(bytes) | Datum::OutOfLine(bytes) = datum { bytes } else { &[] }
}

/// That of the `record` values that hold rows of these columns.
pub fn shape_of(columns: &[OutputColumn]) -> Shape {
    Shape::anonymous(columns.iter().map(|it| Field::new(&*it.name, it.ty, it.typmod)).collect())
}

impl Run<'_, '_> {
    /// Makes a variable hold a value as it is, type and all.
    pub fn store(&mut self, slot: Slot, Typed { datum, ty, mut typmod }: Typed<'_>) {
        if ty == Type::Record && !datum.is_null() {
            typmod = Record::read(ty, datum).shape().typmod();
        }
        let value = &mut self.values[slot];
        (value.ty, value.typmod) = (ty, typmod);
        value.set(datum);
    }

    #[inline]
    pub(super) fn convert<'v>(
        &mut self,
        value: Typed<'v>,
        ty: Type,
        typmod: Typmod,
        arena: &'v Bump,
    ) -> Result<Datum<'v>> {
        if value.ty == ty && (typmod.is_none() || typmod == value.typmod) {
            return Ok(value.datum);
        }
        self.convert_otherwise(value, ty, typmod, arena)
    }

    fn convert_otherwise<'v>(
        &mut self,
        mut value: Typed<'v>,
        ty: Type,
        typmod: Typmod,
        arena: &'v Bump,
    ) -> Result<Datum<'v>> {
        if let Some(shape) =
            Shape::named(ty).filter(|_| value.ty.is_composite() && value.ty.base() != ty.base())
        {
            let datum = if value.datum.is_null() {
                Datum::Null
            } else {
                self.build(shape, &value.fields(), arena)?
            };
            return self.convert(Typed::new(datum, ty.base()), ty, typmod, arena);
        }
        if value.datum.is_null() {
            value = Typed::new(Datum::Null, ty.base());
        }
        let (edition, ends) = (self.host.edition(), [(value.ty, value.typmod), (ty, typmod)]);
        if std::mem::replace(&mut self.conversions.edition, edition) != edition {
            self.conversions.known.clear();
        }
        let formula = match self.conversions.known.entry(ends) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let expr = conversion(self.host.environment(), ends[0], ends[1])?;
                let query =
                    unlatch_binder::Statement::Select(Select::of(None, None, vec![expr]).into());
                let formula = Formula::of(&unlatch_planner::plan(&query, 1, self.host)?, 1);
                place.insert(
                    formula.ok_or_else(|| SqlError::internal("a conversion needs a query"))?,
                )
            }
        };
        Ok(formula.evaluate(&[value.datum], arena, self.host)?.copy_to(arena))
    }

    /// A composite value of as many of these as it has fields for, and of NULL for any others.
    pub(super) fn build<'v>(
        &mut self,
        shape: Shape,
        row: &[Typed<'v>],
        arena: &'v Bump,
    ) -> Result<Datum<'v>> {
        self.check_width(shape.fields().count(), row.len())?;
        let mut values = SmallVec::<[Datum<'v>; 16]>::new();
        for (at, (_, field)) in shape.fields().iter().enumerate() {
            values.push(self.convert(
                row.get(at).copied().unwrap_or(Typed::NULL),
                field.ty,
                field.typmod,
                arena,
            )?);
        }
        shape.build(&values, arena)
    }

    fn check_width(&mut self, targets: usize, values: usize) -> Result<()> {
        if targets == values {
            return Ok(());
        }
        let message = "number of source and target fields in assignment does not match";
        extra_check(self.host, "strict_multi_assignment", || {
            SqlError::new(SqlState::DATATYPE_MISMATCH, message)
        })
    }

    pub(super) fn assign_expression(
        &mut self,
        target: &Target,
        expression: Expression,
    ) -> Result<()> {
        let arena = Pooled::<Bump>::default();
        let Declared { ty, is_not_null, .. } = self.program.variables[target.slot];
        if target.field.is_none() && !is_not_null {
            if let Some(word) = self.evaluate_word(expression, ty, &arena)? {
                self.values[target.slot].fixed = Some(from_word(word, ty));
                return Ok(());
            }
            if self.assign_directly(target.slot, expression, &arena)? {
                return Ok(());
            }
        }
        let value = self.evaluate(expression, &arena)?;
        self.assign(target, value, &arena)
    }

    #[inline]
    pub(super) fn assign<'v>(
        &mut self,
        target: &Target,
        value: Typed<'v>,
        arena: &'v Bump,
    ) -> Result<()> {
        let (slot, declared) = (target.slot, &self.program.variables[target.slot]);
        match &target.field {
            Some(name) => return self.assign_field(slot, name, value, arena),
            None if declared.is_not_null && value.datum.is_null() => {
                let message = format!(
                    "null value cannot be assigned to variable \"{}\" declared NOT NULL",
                    declared.name
                );
                return Err(SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, message));
            }
            None if declared.ty != Type::Record => {
                let datum = self.convert(value, declared.ty, declared.typmod, arena)?;
                self.values[slot].set(datum);
            }
            None if value.ty.is_composite() => self.store(slot, value),
            None if value.datum.is_null() => self.values[slot].reset(declared),
            None => {
                let message = "cannot assign non-composite value to a record variable";
                return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
            }
        }
        Ok(())
    }

    fn assign_field<'v>(
        &mut self,
        slot: Slot,
        name: &str,
        value: Typed<'v>,
        arena: &'v Bump,
    ) -> Result<()> {
        let (record, Value { ty, typmod, .. }) =
            (&self.program.variables[slot].name, &self.values[slot]);
        let (ty, shape) = (*ty, Shape::of(*ty, *typmod).ok_or_else(|| unassigned_record(record))?);
        let (place, field) =
            shape.fields().find(name).ok_or_else(|| no_such_field(record, name))?;
        let new = self.convert(value, field.ty, field.typmod, arena)?;
        let old =
            Some(self.values[slot].get()).filter(|it| !it.is_null()).map(|it| Record::read(ty, it));
        let each =
            |(at, _)| if at == place { new } else { old.map_or(Datum::Null, |old| old.get(at)) };
        let row =
            shape.build(&shape.fields().iter().map(each).collect::<SmallVec<[_; 16]>>(), arena)?;
        let row = self.convert(Typed::new(row, ty.base()), ty, Typmod::NONE, arena)?;
        self.values[slot].set(row);
        Ok(())
    }

    /// Assigns a row to one composite variable, or its values to several others. `shape` gives
    /// the fields that a `record` gets.
    pub(super) fn assign_row<'v>(
        &mut self,
        targets: &[Target],
        row: &[Typed<'v>],
        shape: impl FnOnce() -> Shape,
        arena: &'v Bump,
    ) -> Result<()> {
        if let [only] = targets
            && self.program.is_row(only)
        {
            let ty = self.program.variables[only.slot].ty;
            let datum = self.build(Shape::named(ty).unwrap_or_else(shape), row, arena)?;
            return self.assign(only, Typed::new(datum, ty.base()), arena);
        }
        self.check_width(targets.len(), row.len())?;
        let mut pairs = targets.iter().enumerate();
        pairs.try_for_each(|(at, target)| {
            self.assign(target, row.get(at).copied().unwrap_or(Typed::NULL), arena)
        })
    }

    pub(super) fn evaluate_as<'v>(
        &mut self,
        expression: Expression,
        ty: Type,
        arena: &'v Bump,
    ) -> Result<Datum<'v>> {
        let value = self.evaluate(expression, arena)?;
        self.convert(value, ty, Typmod::NONE, arena)
    }

    pub(super) fn holds(&mut self, condition: Expression) -> Result<bool> {
        let arena = Pooled::<Bump>::default();
        match self.evaluate_word(condition, Type::Bool, &arena)? {
            Some(word) => Ok(word == Some(1)),
            None => Ok(self.evaluate_as(condition, Type::Bool, &arena)?.is_true()),
        }
    }

    /// `what` is its name in the error for NULL.
    pub(super) fn integer(&mut self, expression: Expression, what: &str) -> Result<i64> {
        match self.evaluate_as(expression, Type::Int4, &Pooled::<Bump>::default())? {
            Datum::Int(value) => Ok(value),
            _ => Err(null_value(format!("{what} cannot be null"))),
        }
    }

    /// `None` for NULL.
    pub(super) fn text(&mut self, expression: Expression) -> Result<Option<String>> {
        let arena = Pooled::<Bump>::default();
        let Typed { datum, ty, .. } = self.evaluate(expression, &arena)?;
        Ok((!datum.is_null()).then(|| ty.to_text(datum, self.host)))
    }
}

pub fn null_value(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, message)
}
