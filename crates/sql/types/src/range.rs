//! Ranges.
//!
//! A value is one byte of flags, which are those of the binary wire form, and then each finite
//! bound: at its fixed width, or after its length in four little-endian bytes.

use crate::datetime::Date;
use crate::key::{self, SortOrder};
use crate::ty::Storage;
use crate::{Bump, Datum, Kind, Result, SqlError, SqlState, Type};
use std::cmp::Ordering;

pub(crate) const EMPTY: u8 = 1;
/// For the lower bound, and for the upper.
const INCLUSIVE: [u8; 2] = [2, 4];
const INFINITE: [u8; 2] = [8, 16];

#[derive(Clone, Copy, Debug)]
pub struct RangeBound<'a> {
    /// NULL if there is no bound on this side.
    pub value: Datum<'a>,
    pub is_inclusive: bool,
    pub is_upper: bool,
}

impl<'a> RangeBound<'a> {
    pub fn lower(value: Datum<'a>, is_inclusive: bool) -> Self {
        Self { value, is_inclusive: is_inclusive && !value.is_null(), is_upper: false }
    }

    pub fn upper(value: Datum<'a>, is_inclusive: bool) -> Self {
        Self { is_upper: true, ..Self::lower(value, is_inclusive) }
    }

    /// The bound of what lies beyond this one.
    pub fn flipped(self) -> Self {
        Self { value: self.value, is_inclusive: !self.is_inclusive, is_upper: !self.is_upper }
    }

    /// Whether it lies just below its value, at it or just above it.
    fn offset(self) -> i8 {
        match (self.is_inclusive, self.is_upper) {
            (true, _) => 0,
            (false, true) => -1,
            (false, false) => 1,
        }
    }

    /// Orders bounds of either side by where they lie.
    pub fn compare(self, other: RangeBound<'_>, subtype: Type) -> Ordering {
        let infinity =
            |bound: RangeBound<'_>| if bound.value.is_null() { -bound.offset() } else { 0 };
        if self.value.is_null() || other.value.is_null() {
            return infinity(self).cmp(&infinity(other));
        }
        subtype.compare(self.value, other.value).then(self.offset().cmp(&other.offset()))
    }
}

#[derive(Clone, Copy)]
pub struct Range<'a> {
    pub ty: Type,
    /// The lower and the upper; none if it is empty.
    pub bounds: Option<[RangeBound<'a>; 2]>,
}

impl Type {
    /// What a range type is a range of.
    pub fn subtype(self) -> Option<Type> {
        Some(match self.base() {
            Self::Int4Range => Self::Int4,
            Self::Int8Range => Self::Int8,
            Self::DateRange => Self::Date,
            Self::NumRange => Self::Numeric,
            Self::TsRange => Self::Timestamp,
            Self::TsTzRange => Self::TimestampTz,
            other => match other.kind()? {
                Kind::Range(subtype) => *subtype,
                _ => return None,
            },
        })
    }
}

impl<'a> Range<'a> {
    pub const EMPTY: Datum<'static> = Datum::Bytes(&[EMPTY]);

    /// Takes a value that is not NULL, and its type: a range type, or a domain over one.
    pub fn read(ty: Type, value: Datum<'a>) -> Self {
        let (flags, mut rest) = (value.as_bytes()[0], &value.as_bytes()[1..]);
        let range = Self { ty: ty.base(), bounds: None };
        let storage = range.subtype().storage();
        let bounds = bounds_from_flags(flags, || {
            let (value, size) = match storage.read(rest, 0) {
                Some(value) => (value, storage.width()),
                None => {
                    let end = 4 + u32::from_le_bytes(rest.as_chunks().0[0]) as usize;
                    (Datum::Bytes(&rest[4..end]), end)
                }
            };
            rest = &rest[size..];
            Ok(value)
        });
        Self { bounds: bounds.expect("reading a bound cannot fail"), ..range }
    }

    pub fn subtype(self) -> Type {
        self.ty.subtype().expect("the binder has checked that it is a range")
    }

    /// Checks the bounds, and brings a range of a discrete type to the form `[lower, upper)`.
    pub fn new(ty: Type, mut bounds: [RangeBound<'a>; 2]) -> Result<Self> {
        let empty = Self { ty: ty.base(), bounds: None };
        let (subtype, [lower, upper]) = (empty.subtype(), bounds);
        let is_finite = !lower.value.is_null() && !upper.value.is_null();
        if is_finite && subtype.compare(lower.value, upper.value).is_gt() {
            let message = "range lower bound must be less than or equal to range upper bound";
            return Err(SqlError::new(SqlState::DATA_EXCEPTION, message));
        }
        if lower.compare(upper, subtype).is_gt() {
            return Ok(empty);
        }
        for bound in &mut bounds {
            if let Datum::Int(value) = bound.value
                && bound.is_inclusive == bound.is_upper
                && let Some(next) = successor(empty.ty, value)?
            {
                (bound.value, bound.is_inclusive) = (Datum::Int(next), !bound.is_upper);
            }
        }
        Ok(Self {
            bounds: bounds[0].compare(bounds[1], subtype).is_le().then_some(bounds),
            ..empty
        })
    }

    pub(crate) fn flags(self) -> u8 {
        let flag = |bound: RangeBound<'_>| match (bound.value.is_null(), bound.is_inclusive) {
            (true, _) => INFINITE[usize::from(bound.is_upper)],
            (false, true) => INCLUSIVE[usize::from(bound.is_upper)],
            (false, false) => 0,
        };
        self.bounds.map_or(EMPTY, |[lower, upper]| flag(lower) | flag(upper))
    }

    pub(crate) fn finite_values(self) -> impl Iterator<Item = Datum<'a>> {
        self.bounds.into_iter().flatten().map(|bound| bound.value).filter(|value| !value.is_null())
    }

    pub fn to_datum(self, arena: &Bump) -> Datum<'_> {
        let (mut bytes, storage) = (vec![self.flags()], self.subtype().storage());
        for value in self.finite_values() {
            if storage == Storage::Variable {
                bytes.extend((value.as_bytes().len() as u32).to_le_bytes());
                bytes.extend_from_slice(value.as_bytes());
            } else {
                storage.append(value, &mut bytes);
            }
        }
        Datum::Bytes(arena.alloc_slice_copy(&bytes))
    }

    pub(crate) fn compare(self, other: Range<'_>) -> Ordering {
        let (Some(left), Some(right)) = (self.bounds, other.bounds) else {
            return self.bounds.is_some().cmp(&other.bounds.is_some());
        };
        let order = |side: usize| left[side].compare(right[side], self.subtype());
        order(0).then_with(|| order(1))
    }

    pub(crate) fn encode_key(self, out: &mut Vec<u8>) {
        out.push(self.bounds.is_some().into());
        for bound in self.bounds.into_iter().flatten() {
            let order = SortOrder { descending: false, nulls_first: !bound.is_upper };
            key::encode(self.subtype(), bound.value, order, out);
            out.push((bound.offset() + 1) as u8);
        }
    }
}

/// `value` reads each finite bound in turn.
pub(crate) fn bounds_from_flags<'a>(
    flags: u8,
    mut value: impl FnMut() -> Result<Datum<'a>>,
) -> Result<Option<[RangeBound<'a>; 2]>> {
    if flags & EMPTY != 0 {
        return Ok(None);
    }
    let mut read =
        |side: usize| if flags & INFINITE[side] == 0 { value() } else { Ok(Datum::Null) };
    let lower = RangeBound::lower(read(0)?, flags & INCLUSIVE[0] != 0);
    Ok(Some([lower, RangeBound::upper(read(1)?, flags & INCLUSIVE[1] != 0)]))
}

/// The next value, in a range type that is discrete.
fn successor(ty: Type, value: i64) -> Result<Option<i64>> {
    let (last, subtype) = match ty {
        Type::Int4Range => (i32::MAX.into(), Type::Int4),
        Type::Int8Range => (i64::MAX, Type::Int8),
        Type::DateRange if Date(value as i32).is_finite() => {
            return Date(value as i32).plus_days(1).map(|next| Some(next.0.into()));
        }
        _ => return Ok(None),
    };
    if value == last { Err(SqlError::out_of_range(subtype)) } else { Ok(Some(value + 1)) }
}
