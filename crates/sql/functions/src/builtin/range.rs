//! The functions and operators of ranges.

use crate::declare::{Declaration, Topic, function, operator};
use crate::value::*;
use crate::{Accumulator, Call, Function};
use std::cmp::Ordering;
use unlatch_types::{
    Bump, Datum, Environment, OwnedDatum, Range, RangeBound, Result, SqlError, SqlState, Type,
};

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

/// Functions of two ranges, whose bodies see a [`Pair`].
macro_rules! binary {
    ($(#[$($role:expr),+] -> $result:ty = $body:expr;)*) => {
        declare! {$(
            #[$($role),+]
            Immutable fn[call](left: AnyRange, right: AnyRange) -> $result {
                let body: fn(Pair<'_>) -> Result<<$result as Value>::Native<'_>> = $body;
                body(Pair::new(call.argument_types[0], left, right, call.arena))
            }
        )*}
    };
}

/// Properties of one bound, all of which an empty range lacks.
macro_rules! properties {
    ($($name:literal: $side:ident, $test:expr;)*) => {
        declare! {$(
            #[function($name)]
            Immutable fn[call](range: AnyRange) -> Bool { Ok(bound(call, range, $side).is_some_and($test)) }
        )*}
    };
}

const LOWER: usize = 0;
const UPPER: usize = 1;

pub(super) const TOPIC: Topic = &[
    binary! {
        #[operator("@>"), function("range_contains")] -> Bool = |pair| Ok(pair.contains());
        #[operator("<@"), function("range_contained_by")] -> Bool = |pair| Ok(pair.swapped().contains());
        #[operator("&&"), function("range_overlaps")] -> Bool = |pair| Ok(pair.overlaps());
        #[operator("<<"), function("range_before")] -> Bool = |pair| Ok(pair.holds(UPPER, Ordering::is_lt, LOWER));
        #[operator(">>"), function("range_after")] -> Bool = |pair| Ok(pair.holds(LOWER, Ordering::is_gt, UPPER));
        #[operator("&<"), function("range_overleft")] -> Bool = |pair| Ok(pair.holds(UPPER, Ordering::is_le, UPPER));
        #[operator("&>"), function("range_overright")] -> Bool = |pair| Ok(pair.holds(LOWER, Ordering::is_ge, LOWER));
        #[operator("-|-"), function("range_adjacent")] -> Bool = |pair| Ok(pair.is_adjacent());
        #[operator("+"), function("range_union")] -> AnyRange = |pair| pair.union();
        #[operator("*"), function("range_intersect")] -> AnyRange = |pair| pair.intersection();
        #[operator("-"), function("range_minus")] -> AnyRange = |pair| pair.difference();
        #[function("range_merge")] -> AnyRange = |pair| pair.merged();
    },
    properties! {
        "lower_inc": LOWER, |bound| bound.is_inclusive;
        "upper_inc": UPPER, |bound| bound.is_inclusive;
        "lower_inf": LOWER, |bound| bound.value.is_null();
        "upper_inf": UPPER, |bound| bound.value.is_null();
    },
    declare! {
        #[function("lower")]
        Immutable fn[call](range: AnyRange) -> Nullable<AnyElement> {
            Ok(bound(call, range, LOWER).map(|bound| bound.value))
        }

        #[function("upper")]
        Immutable fn[call](range: AnyRange) -> Nullable<AnyElement> {
            Ok(bound(call, range, UPPER).map(|bound| bound.value))
        }

        #[function("isempty")]
        Immutable fn(range: AnyRange) -> Bool { Ok(range == Range::EMPTY) }

        #[operator("@>"), function("range_contains_elem")]
        Immutable fn[call](range: AnyRange, value: AnyElement) -> Bool {
            Ok(holds_value(Range::read(call.argument_types[0], range), value))
        }

        #[operator("<@"), function("elem_contained_by_range")]
        Immutable fn[call](value: AnyElement, range: AnyRange) -> Bool {
            Ok(holds_value(Range::read(call.argument_types[1], range), value))
        }
    },
    &[Declaration::Function(
        &[function("range_intersect_agg")],
        Function::typed_aggregate(&[Type::AnyRange], Type::AnyRange, |types| {
            Box::new(Intersection(types[0], OwnedDatum::Null))
        }),
    )],
];

fn data_error(message: &str) -> SqlError {
    SqlError::new(SqlState::DATA_EXCEPTION, message)
}

fn bound<'a>(call: &Call<'_, 'a>, range: Datum<'a>, side: usize) -> Option<RangeBound<'a>> {
    Range::read(call.argument_types[0], range).bounds.map(|bounds| bounds[side])
}

fn holds_value(range: Range<'_>, value: Datum<'_>) -> bool {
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
    fn new(ty: Type, left: Datum<'a>, right: Datum<'a>, arena: &'a Bump) -> Self {
        Self { left: Range::read(ty, left), right: Range::read(ty, right), arena }
    }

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

struct Intersection(Type, OwnedDatum);

impl Accumulator for Intersection {
    fn update(&mut self, arguments: &[&[Datum<'_>]], _: usize, _: &dyn Environment) -> Result<()> {
        let arena = Bump::new();
        for &value in arguments[0].iter().filter(|value| !value.is_null()) {
            self.1 = match self.1.as_datum() {
                Datum::Null => value.into(),
                so_far => Pair::new(self.0, so_far, value, &arena).intersection()?.into(),
            };
        }
        Ok(())
    }

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        Ok(self.1.as_datum().copy_to(arena))
    }
}
