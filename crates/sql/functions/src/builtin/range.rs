//! The functions and operators of ranges.

use crate::declare::{Topic, function, operator};
use crate::value::*;
use crate::{Call, Function};
use std::cmp::Ordering;
use unlatch_types::{Bump, Datum, Multirange, Range, RangeBound, Result, SqlError, SqlState};

/// Makes a range of the call's result type from `(lower, upper, bounds such as '[)')`.
pub static RANGE_CONSTRUCTOR: Function = Function {
    name: "range",
    defaults: &["[)"],
    ..scalar!(Immutable fn[call](lower: Nullable<Any>, upper: Nullable<Any>, bounds: Nullable<Text>) -> Any {
        let Some(&[open @ (b'[' | b'('), close @ (b']' | b')')]) = bounds else {
            return Err(match bounds {
                Some(_) => SqlError::new(SqlState::SYNTAX_ERROR, "invalid range bound flags"),
                None => data_error("range constructor flags argument must not be null"),
            });
        };
        let lower = RangeBound::lower(lower.unwrap_or_default(), open == b'[');
        let upper = RangeBound::upper(upper.unwrap_or_default(), close == b']');
        Ok(Range::new(call.result_type, [lower, upper])?.to_datum(call.arena))
    })
};

/// Functions of two ranges, or of the hulls of multiranges, whose bodies see a [`Pair`].
macro_rules! binary {
    ($left:ident $right:ident: $(#[$($role:expr),+] -> $result:ty = $body:expr;)*) => {
        declare! {$(
            #[$($role),+]
            Immutable fn[call](left: $left, right: $right) -> $result {
                let body: fn(Pair<'_>) -> Result<<$result as Value>::Native<'_>> = $body;
                body(Pair { left: hull(call, 0, left), right: hull(call, 1, right), arena: call.arena })
            }
        )*}
    };
}

/// The operators that ask where two values lie, and not what they have in common.
macro_rules! positions {
    ($left:ident $right:ident, $($names:expr)?) => {
        binary! { $left $right:
            #[operator("<<") $(, function($names[0]))?] -> Bool = |pair| Ok(pair.holds(UPPER, Ordering::is_lt, LOWER));
            #[operator(">>") $(, function($names[1]))?] -> Bool = |pair| Ok(pair.holds(LOWER, Ordering::is_gt, UPPER));
            #[operator("&<") $(, function($names[2]))?] -> Bool = |pair| Ok(pair.holds(UPPER, Ordering::is_le, UPPER));
            #[operator("&>") $(, function($names[3]))?] -> Bool = |pair| Ok(pair.holds(LOWER, Ordering::is_ge, LOWER));
            #[operator("-|-") $(, function($names[4]))?] -> Bool = |pair| Ok(pair.is_adjacent());
        }
    };
}

/// Functions of the outermost bounds, which an empty value lacks.
macro_rules! properties {
    ($ty:ident) => {
        declare! {
            #[function("lower")]
            Immutable fn[call](value: $ty) -> Nullable<AnyElement> { Ok(bound(call, value, LOWER).map(|it| it.value)) }

            #[function("upper")]
            Immutable fn[call](value: $ty) -> Nullable<AnyElement> { Ok(bound(call, value, UPPER).map(|it| it.value)) }

            #[function("lower_inc")]
            Immutable fn[call](value: $ty) -> Bool { Ok(bound(call, value, LOWER).is_some_and(|it| it.is_inclusive)) }

            #[function("upper_inc")]
            Immutable fn[call](value: $ty) -> Bool { Ok(bound(call, value, UPPER).is_some_and(|it| it.is_inclusive)) }

            #[function("lower_inf")]
            Immutable fn[call](value: $ty) -> Bool { Ok(bound(call, value, LOWER).is_some_and(|it| it.value.is_null())) }

            #[function("upper_inf")]
            Immutable fn[call](value: $ty) -> Bool { Ok(bound(call, value, UPPER).is_some_and(|it| it.value.is_null())) }

            #[function("isempty")]
            Immutable fn[call](value: $ty) -> Bool { Ok(bound(call, value, LOWER).is_none()) }
        }
    };
}

const LOWER: usize = 0;
const UPPER: usize = 1;

pub(super) const TOPIC: Topic = &[
    binary! { AnyRange AnyRange:
        #[operator("@>"), function("range_contains")] -> Bool = |pair| Ok(pair.contains());
        #[operator("<@"), function("range_contained_by")] -> Bool = |pair| Ok(pair.swapped().contains());
        #[operator("&&"), function("range_overlaps")] -> Bool = |pair| Ok(pair.overlaps());
        #[operator("+"), function("range_union")] -> AnyRange = |pair| pair.union();
        #[operator("*"), function("range_intersect")] -> AnyRange = |pair| pair.intersection();
        #[operator("-"), function("range_minus")] -> AnyRange = |pair| pair.difference();
        #[function("range_merge")] -> AnyRange = |pair| pair.merged();
    },
    positions!(AnyRange AnyRange, ["range_before", "range_after", "range_overleft", "range_overright", "range_adjacent"]),
    positions!(AnyRange AnyMultirange,),
    positions!(AnyMultirange AnyRange,),
    positions!(AnyMultirange AnyMultirange,),
    properties!(AnyRange),
    properties!(AnyMultirange),
    declare! {
        #[function("range_merge")]
        Immutable fn[call](value: AnyMultirange) -> AnyRange { Ok(hull(call, 0, value).to_datum(call.arena)) }

        #[operator("@>"), function("range_contains_elem")]
        Immutable fn[call](range: AnyRange, value: AnyElement) -> Bool {
            Ok(holds_value(Range::read(call.argument_types[0], range), value))
        }

        #[operator("<@"), function("elem_contained_by_range")]
        Immutable fn[call](value: AnyElement, range: AnyRange) -> Bool {
            Ok(holds_value(Range::read(call.argument_types[1], range), value))
        }
    },
];

fn data_error(message: &str) -> SqlError {
    SqlError::new(SqlState::DATA_EXCEPTION, message)
}

fn bound<'a>(call: &Call<'_, 'a>, range: Datum<'a>, side: usize) -> Option<RangeBound<'a>> {
    hull(call, 0, range).bounds.map(|bounds| bounds[side])
}

/// An argument that is a range, or the least range around one that is a multirange.
fn hull<'a>(call: &Call<'_, 'a>, argument: usize, value: Datum<'a>) -> Range<'a> {
    match call.argument_types[argument] {
        ty if ty.range().is_some() => Multirange::read(ty, value).hull(),
        ty => Range::read(ty, value),
    }
}

pub(super) fn holds_value(range: Range<'_>, value: Datum<'_>) -> bool {
    let order =
        |bound: RangeBound<'_>| bound.compare(RangeBound::lower(value, true), range.subtype());
    range.bounds.is_some_and(|[lower, upper]| order(lower).is_le() && order(upper).is_ge())
}

#[derive(Clone, Copy)]
struct Pair<'a> {
    left: Range<'a>,
    right: Range<'a>,
    arena: &'a Bump,
}

impl<'a> Pair<'a> {
    fn swapped(self) -> Self {
        Self { left: self.right, right: self.left, ..self }
    }

    /// Whether neither is empty, and a bound of the left compares so with one of the right.
    fn holds(self, left_side: usize, test: fn(Ordering) -> bool, right_side: usize) -> bool {
        self.left.bounds.zip(self.right.bounds).is_some_and(|(left, right)| {
            test(left[left_side].compare(right[right_side], self.left.subtype()))
        })
    }

    fn contains(self) -> bool {
        self.right.bounds.is_none()
            || self.holds(LOWER, Ordering::is_le, LOWER)
                && self.holds(UPPER, Ordering::is_ge, UPPER)
    }

    fn overlaps(self) -> bool {
        self.holds(LOWER, Ordering::is_le, UPPER) && self.holds(UPPER, Ordering::is_ge, LOWER)
    }

    /// Discrete ranges are in the form `[lower, upper)`, so no gap between two is empty.
    fn is_adjacent(self) -> bool {
        let meets = |upper: RangeBound<'_>, lower: RangeBound<'_>| {
            !upper.value.is_null() && upper.flipped().compare(lower, self.left.subtype()).is_eq()
        };
        let bounds = self.left.bounds.zip(self.right.bounds);
        bounds.is_some_and(|(left, right)| {
            meets(left[UPPER], right[LOWER]) || meets(right[UPPER], left[LOWER])
        })
    }

    /// The range with each bound from the left where the test of that side holds, else the right.
    fn combined(self, tests: [fn(Ordering) -> bool; 2]) -> Result<Datum<'a>> {
        let Some((left, right)) = self.left.bounds.zip(self.right.bounds) else {
            let bounds = self.left.bounds.or(self.right.bounds);
            return Ok(Range { bounds, ..self.left }.to_datum(self.arena));
        };
        self.between(
            [LOWER, UPPER].map(|side| {
                if self.holds(side, tests[side], side) { left[side] } else { right[side] }
            }),
        )
    }

    fn between(self, bounds: [RangeBound<'a>; 2]) -> Result<Datum<'a>> {
        Ok(Range::new(self.left.ty, bounds)?.to_datum(self.arena))
    }

    fn merged(self) -> Result<Datum<'a>> {
        self.combined([Ordering::is_lt, Ordering::is_gt])
    }

    fn union(self) -> Result<Datum<'a>> {
        if self.left.bounds.and(self.right.bounds).is_some()
            && !self.overlaps()
            && !self.is_adjacent()
        {
            return Err(data_error("result of range union would not be contiguous"));
        }
        self.merged()
    }

    fn intersection(self) -> Result<Datum<'a>> {
        if self.overlaps() {
            self.combined([Ordering::is_ge, Ordering::is_le])
        } else {
            Ok(Range::EMPTY)
        }
    }

    fn difference(self) -> Result<Datum<'a>> {
        let Some((left, right)) =
            self.left.bounds.zip(self.right.bounds).filter(|_| self.overlaps())
        else {
            return Ok(self.left.to_datum(self.arena));
        };
        match (self.holds(LOWER, Ordering::is_lt, LOWER), self.holds(UPPER, Ordering::is_gt, UPPER))
        {
            (true, true) => Err(data_error("result of range difference would not be contiguous")),
            (true, false) => self.between([left[LOWER], right[LOWER].flipped()]),
            (false, true) => self.between([right[UPPER].flipped(), left[UPPER]]),
            (false, false) => Ok(Range::EMPTY),
        }
    }
}
