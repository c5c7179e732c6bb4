//! Multiranges. A value is held, and ordered, as the array of its ranges: in ascending order, none
//! empty and no two touching.

use crate::{Array, ArrayBuilder, Bump, Datum, Kind, Range, RangeBound, Result, Type};
use std::sync::PoisonError;

/// Each built-in range type, with its multirange type.
const PAIRS: [(Type, Type); 6] = [
    (Type::Int4Range, Type::Int4Multirange),
    (Type::Int8Range, Type::Int8Multirange),
    (Type::NumRange, Type::NumMultirange),
    (Type::DateRange, Type::DateMultirange),
    (Type::TsRange, Type::TsMultirange),
    (Type::TsTzRange, Type::TsTzMultirange),
];

impl Type {
    /// The multirange type of a range type.
    pub fn multirange(self) -> Option<Type> {
        if let Self::Defined(range) = self.base() {
            return *range.get().multirange.lock().unwrap_or_else(PoisonError::into_inner);
        }
        PAIRS.iter().find(|pair| pair.0 == self.base()).map(|pair| pair.1)
    }

    /// The range type of a multirange type.
    pub fn range(self) -> Option<Type> {
        if let Some(&Kind::Multirange(range)) = self.base().kind() {
            return Some(range);
        }
        PAIRS.iter().find(|pair| pair.1 == self.base()).map(|pair| pair.0)
    }

    /// If this is a multirange of the catalog, makes it the one that its range type leads to.
    pub fn link_to_range(self) {
        if let Some(&Kind::Multirange(Self::Defined(range))) = self.kind() {
            *range.get().multirange.lock().unwrap_or_else(PoisonError::into_inner) = Some(self);
        }
    }
}

#[derive(Clone)]
pub struct Multirange<'a> {
    /// The type of its ranges.
    pub range: Type,
    /// The lower and the upper bound of each.
    pub spans: Vec<[RangeBound<'a>; 2]>,
}

impl<'a> Multirange<'a> {
    /// Takes a multirange or a range that is not NULL.
    pub fn read(ty: Type, value: Datum<'a>) -> Self {
        let Some(range) = ty.range() else {
            return Self { range: ty.base(), spans: Vec::from_iter(Range::read(ty, value).bounds) };
        };
        let ranges = Array::read(range.array_or_self(), value).iter();
        Self { range, spans: ranges.filter_map(|it| Range::read(range, it).bounds).collect() }
    }

    /// The union of any spans.
    pub fn new(range: Type, mut spans: Vec<[RangeBound<'a>; 2]>) -> Self {
        let subtype = Range { ty: range, bounds: None }.subtype();
        spans.sort_by(|one, other| one[0].compare(other[0], subtype));
        spans.dedup_by(|[lower, upper], [_, end]| {
            let touches = end.value.is_null() || lower.compare(end.flipped(), subtype).is_le();
            if touches && upper.compare(*end, subtype).is_ge() {
                *end = *upper;
            }
            touches
        });
        Self { range, spans }
    }

    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<'a>> {
        self.spans.iter().map(|&bounds| Range { ty: self.range, bounds: Some(bounds) })
    }

    /// The least range that contains it.
    pub fn hull(&self) -> Range<'a> {
        let ends = self.spans.first().zip(self.spans.last());
        Range { ty: self.range, bounds: ends.map(|(first, last)| [first[0], last[1]]) }
    }

    pub fn union(mut self, other: Self) -> Self {
        self.spans.extend(other.spans);
        Self::new(self.range, self.spans)
    }

    pub fn intersection(self, other: Self) -> Self {
        let (subtype, mut spans) = (self.hull().subtype(), Vec::new());
        let (mut left, mut right) = (&self.spans[..], &other.spans[..]);
        while let ([one, ..], [two, ..]) = (left, right) {
            let lower = if one[0].compare(two[0], subtype).is_ge() { one[0] } else { two[0] };
            let ends_first =
                if one[1].compare(two[1], subtype).is_le() { &mut left } else { &mut right };
            let upper = ends_first[0][1];
            spans.extend(lower.compare(upper, subtype).is_le().then_some([lower, upper]));
            *ends_first = &ends_first[1..];
        }
        Self { range: self.range, spans }
    }

    pub fn difference(self, other: Self) -> Self {
        let (mut gaps, mut lower) = (Vec::new(), Some(RangeBound::lower(Datum::Null, false)));
        let beyond = |bound: RangeBound<'a>| (!bound.value.is_null()).then(|| bound.flipped());
        for [start, end] in other.spans {
            gaps.extend(lower.zip(beyond(start)).map(<[_; 2]>::from));
            lower = beyond(end);
        }
        gaps.extend(lower.map(|lower| [lower, RangeBound::upper(Datum::Null, false)]));
        self.intersection(Self { range: other.range, spans: gaps })
    }

    pub fn to_datum<'b>(&self, arena: &'b Bump) -> Result<Datum<'b>> {
        ArrayBuilder::collect(self.range, self.ranges().map(|range| range.to_datum(arena)), arena)
    }
}
