//! The aggregates of WITHIN GROUP. They get their values in order.

use crate::declare::{Declaration, Topic, function};
use crate::{Accumulator, Function};
use std::collections::BTreeMap;
use unlatch_types::datetime::Interval;
use unlatch_types::{
    Array, ArrayBuilder, Bump, Datum, DefaultEnvironment, Environment, OwnedDatum,
};
use unlatch_types::{Result, SortOrder, SqlError, SqlState, Type, key};

const FRACTIONS: Type = Type::Float8.array_or_self();

macro_rules! ordered_sets {
    ($($name:literal ($($argument:expr),*) -> $result:expr, $start:expr;)*) => {
        &[$(Declaration::Function(
            &[function($name)],
            Function::ordered_set(&[$($argument),*], $result, $start),
        )),*]
    };
}

macro_rules! rankings {
    ($($name:literal -> $result:ident = $formula:expr;)*) => {
        &[$(Declaration::Function(
            &[function($name)],
            Function {
                variadic: true,
                ..Function::ordered_set(&[Type::Any], Type::$result, |types| Box::new(Ranking::new(types, $formula)))
            },
        )),*]
    };
}

pub(super) const TOPIC: Topic = &[
    rankings! {
        "rank" -> Int8 = |it| Datum::Int(it.before as i64 + 1);
        "dense_rank" -> Int8 = |it| Datum::Int(it.groups_before as i64 + 1);
        "percent_rank" -> Float8 = |it| Datum::Float(it.before as f64 / it.rows.max(1) as f64);
        "cume_dist" -> Float8 = |it| Datum::Float((it.before + it.peers + 1) as f64 / (it.rows + 1) as f64);
    },
    ordered_sets! {
        "percentile_disc"(Type::Float8, Type::AnyElement) -> Type::AnyElement, discrete;
        "percentile_disc"(FRACTIONS, Type::AnyElement) -> Type::AnyArray, discrete;
        "percentile_cont"(Type::Float8, Type::Float8) -> Type::Float8, continuous;
        "percentile_cont"(FRACTIONS, Type::Float8) -> FRACTIONS, continuous;
        "percentile_cont"(Type::Float8, Type::Interval) -> Type::Interval, continuous;
        "percentile_cont"(FRACTIONS, Type::Interval) -> Type::Interval.array_or_self(), continuous;
        "mode"(Type::AnyElement) -> Type::AnyElement, Mode::start;
    },
];

fn discrete(types: &'static [Type]) -> Box<dyn Accumulator> {
    Box::new(Percentiles { types, ..Default::default() })
}

fn continuous(types: &'static [Type]) -> Box<dyn Accumulator> {
    Box::new(Percentiles { types, interpolates: true, ..Default::default() })
}

/// Keeps only the values at the positions that its fractions ask for.
#[derive(Default)]
struct Percentiles {
    types: &'static [Type],
    interpolates: bool,
    rows: u64,
    seen: u64,
    /// One, or an array of them.
    fractions: OwnedDatum,
    kept: BTreeMap<u64, OwnedDatum>,
}

impl Percentiles {
    /// Where among the values a fraction lies, counted from zero.
    fn position(&self, fraction: f64) -> f64 {
        match self.interpolates {
            true => fraction * (self.rows - 1) as f64,
            false => (fraction * self.rows as f64).ceil().max(1.0) - 1.0,
        }
    }

    fn array(&self) -> Option<Array<'_>> {
        let fractions = self.fractions.as_datum();
        matches!(fractions, Datum::Bytes(_)).then(|| Array::read(FRACTIONS, fractions))
    }

    fn choose_positions(&mut self) -> Result<()> {
        let all = self.array().map_or(vec![self.fractions.as_datum()], |it| it.iter().collect());
        let all: Vec<_> = all.into_iter().filter(|it| !it.is_null()).map(Datum::as_float).collect();
        for fraction in all {
            if !(0.0..=1.0).contains(&fraction) {
                let shown = Type::Float8.to_text(Datum::Float(fraction), &DefaultEnvironment);
                let message = format!("percentile value {shown} is not between 0 and 1");
                return Err(SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message));
            }
            let position = self.position(fraction);
            let around = [position.floor(), position.ceil()];
            self.kept.extend(around.map(|position| (position as u64, OwnedDatum::Null)));
        }
        Ok(())
    }

    fn percentile<'a>(&self, fraction: Datum<'_>, arena: &'a Bump) -> Result<Datum<'a>> {
        let Datum::Float(fraction) = fraction else { return Ok(Datum::Null) };
        let position = self.position(fraction);
        let [low, high] =
            [position.floor(), position.ceil()].map(|at| self.kept[&(at as u64)].as_datum());
        Ok(match (low, position.fract()) {
            (_, 0.0) => low.copy_to(arena),
            (Datum::Float(low), part) => Datum::Float(low + part * (high.as_float() - low)),
            (_, part) => {
                let (low, high) = (Interval::from_datum(low), Interval::from_datum(high));
                high.minus(low)?.times(part)?.plus(low)?.to_datum(arena)
            }
        })
    }
}

impl Accumulator for Percentiles {
    fn expect(&mut self, rows: u64, _: &mut dyn Iterator<Item = SortOrder>) {
        self.rows = rows;
    }

    fn update(
        &mut self,
        arguments: &[&[Datum<'_>]],
        rows: usize,
        _: &dyn Environment,
    ) -> Result<()> {
        let first = self.seen;
        if first == 0 && rows > 0 {
            self.fractions = arguments[0][0].into();
            self.choose_positions()?;
        }
        self.seen += rows as u64;
        for (position, value) in self.kept.range_mut(first..self.seen) {
            *value = arguments[1][(position - first) as usize].into();
        }
        Ok(())
    }

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        let Some(fractions) = self.array() else {
            return self.percentile(self.fractions.as_datum(), arena);
        };
        let mut results = ArrayBuilder::new(self.types[1]);
        for fraction in fractions.iter() {
            results.push(self.percentile(fraction, arena)?)?;
        }
        results.finish_as(&fractions.dimensions(), arena)
    }
}

/// A value, and how often it has come in a row.
#[derive(Default)]
struct Run(OwnedDatum, u64);

struct Mode {
    ty: Type,
    longest: Run,
    current: Run,
}

impl Mode {
    fn start(types: &'static [Type]) -> Box<dyn Accumulator> {
        Box::new(Self { ty: types[0], longest: Run::default(), current: Run::default() })
    }
}

impl Accumulator for Mode {
    fn update(&mut self, arguments: &[&[Datum<'_>]], _: usize, _: &dyn Environment) -> Result<()> {
        for &value in arguments[0] {
            if self.current.1 == 0 || self.ty.compare(self.current.0.as_datum(), value).is_ne() {
                let ended = std::mem::replace(&mut self.current, Run(value.into(), 0));
                if ended.1 > self.longest.1 {
                    self.longest = ended;
                }
            }
            self.current.1 += 1;
        }
        Ok(())
    }

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        let longest = if self.current.1 > self.longest.1 { &self.current } else { &self.longest };
        Ok(longest.0.as_datum().copy_to(arena))
    }
}

/// Where a further row, given by the first half of the arguments, would stand among the rows.
struct Ranking {
    types: &'static [Type],
    order: Vec<SortOrder>,
    formula: fn(&Self) -> Datum<'static>,
    rows: u64,
    before: u64,
    groups_before: u64,
    peers: u64,
    last_key: Vec<u8>,
}

impl Ranking {
    fn new(types: &'static [Type], formula: fn(&Self) -> Datum<'static>) -> Self {
        let (order, rows, before, groups_before, peers, last_key) = Default::default();
        Self { types, order, formula, rows, before, groups_before, peers, last_key }
    }

    fn encode(&self, columns: &[&[Datum<'_>]], row: usize, out: &mut Vec<u8>) {
        out.clear();
        for ((column, &ty), &order) in columns.iter().zip(self.types).zip(&self.order) {
            key::encode(ty, column[row], order, out);
        }
    }
}

impl Accumulator for Ranking {
    fn expect(&mut self, rows: u64, order: &mut dyn Iterator<Item = SortOrder>) {
        (self.rows, self.order) = (rows, order.collect());
    }

    fn update(
        &mut self,
        arguments: &[&[Datum<'_>]],
        rows: usize,
        _: &dyn Environment,
    ) -> Result<()> {
        let ((sought, columns), mut own, mut key) =
            (arguments.split_at(self.order.len()), Vec::new(), Vec::new());
        for row in 0..rows {
            self.encode(sought, row, &mut own);
            self.encode(columns, row, &mut key);
            self.peers += u64::from(key == own);
            if key < own {
                self.before += 1;
                self.groups_before += u64::from(key != self.last_key);
                std::mem::swap(&mut key, &mut self.last_key);
            }
        }
        Ok(())
    }

    fn finish<'a>(&self, _: &'a Bump) -> Result<Datum<'a>> {
        Ok((self.formula)(self))
    }
}
