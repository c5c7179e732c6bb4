//! Statistical and bitwise aggregates.

use super::float::checked;
use crate::declare::{Declaration, Topic, function};
use crate::value::Float8;
use crate::{Accumulator, Function};
use unlatch_types::{Bump, Datum, Environment, Numeric, Result, Type};

macro_rules! spreads {
    ($($($name:literal)+ = $is_sample:literal $is_root:literal;)*) => {
        &[$(&[$(
            spreads!($name Float4 Float8 Moments::start(|it| it.spread($is_sample, $is_root))),
            spreads!($name Float8 Float8 Moments::start(|it| it.spread($is_sample, $is_root))),
            spreads!($name Int2 Numeric ExactSpread::start($is_sample, $is_root)),
            spreads!($name Int4 Numeric ExactSpread::start($is_sample, $is_root)),
            spreads!($name Int8 Numeric ExactSpread::start($is_sample, $is_root)),
            spreads!($name Numeric Numeric ExactSpread::start($is_sample, $is_root)),
        )+]),*]
    };
    ($name:literal $argument:ident $result:ident $start:expr) => {
        Declaration::Function(&[function($name)], Function::typed_aggregate(&[Type::$argument], Type::$result, |_| $start))
    };
}

macro_rules! of_pairs {
    ($($name:literal -> $result:ident = $formula:expr;)*) => {
        &[$(Declaration::Function(
            &[function($name)],
            Function::typed_aggregate(&[Type::Float8, Type::Float8], Type::$result, |_| Moments::start($formula)),
        )),*]
    };
}

macro_rules! bitwise {
    ($($ty:ident)*) => {
        &[$(
            spreads!("bit_and" $ty $ty Box::new(Bits(None, |a, b| a & b))),
            spreads!("bit_or" $ty $ty Box::new(Bits(None, |a, b| a | b))),
            spreads!("bit_xor" $ty $ty Box::new(Bits(None, |a, b| a ^ b))),
        )*]
    };
}

pub(super) const SPREADS: Topic = spreads! {
    "variance" "var_samp" = true false;
    "var_pop" = false false;
    "stddev" "stddev_samp" = true true;
    "stddev_pop" = false true;
};

pub(super) const TOPIC: Topic = &[
    bitwise!(Int2 Int4 Int8),
    of_pairs! {
        "regr_count" -> Int8 = |it| Datum::Int(it.count as i64);
        "regr_sxx" -> Float8 = |it| it.given(true, it.xx);
        "regr_syy" -> Float8 = |it| it.given(true, it.yy);
        "regr_sxy" -> Float8 = |it| it.given(true, it.xy);
        "regr_avgx" -> Float8 = |it| it.given(true, it.x / it.count);
        "regr_avgy" -> Float8 = |it| it.given(true, it.y / it.count);
        "covar_pop" -> Float8 = |it| it.given(true, it.xy / it.count);
        "covar_samp" -> Float8 = |it| it.given(it.count > 1.0, it.xy / (it.count - 1.0));
        "corr" -> Float8 = |it| it.given(it.xx != 0.0 && it.yy != 0.0, it.xy / (it.xx * it.yy).sqrt());
        "regr_slope" -> Float8 = |it| it.given(it.xx != 0.0, it.xy / it.xx);
        "regr_intercept" -> Float8 = |it| it.given(it.xx != 0.0, (it.y - it.x * it.xy / it.xx) / it.count);
        "regr_r2" -> Float8 = |it| it.given(it.xx != 0.0, if it.yy == 0.0 { 1.0 } else { it.xy * it.xy / (it.xx * it.yy) });
    },
];

/// Sums, and sums of products of deviations from the means, by the method of Youngs and Cramer.
/// With one argument, `x` and `y` are the same.
#[derive(Default)]
struct Sums {
    count: f64,
    x: f64,
    y: f64,
    xx: f64,
    yy: f64,
    xy: f64,
}

impl Sums {
    fn add(&mut self, y: f64, x: f64) -> Result<()> {
        let earlier = self.count;
        let sum = |total: f64, value: f64| checked::<Float8>(total + value, [total, value], true);
        (self.count, self.x, self.y) = (earlier + 1.0, sum(self.x, x)?, sum(self.y, y)?);
        let (dx, dy) = (x * self.count - self.x, y * self.count - self.y);
        let weight = if earlier > 0.0 { (self.count * earlier).recip() } else { 0.0 };
        let grow =
            |total: f64, a: f64, b: f64| checked::<Float8>(total + a * b * weight, [a, b], true);
        (self.xx, self.yy, self.xy) =
            (grow(self.xx, dx, dx)?, grow(self.yy, dy, dy)?, grow(self.xy, dx, dy)?);
        Ok(())
    }

    fn given(&self, is_defined: bool, value: f64) -> Datum<'static> {
        if is_defined && self.count > 0.0 { Datum::Float(value) } else { Datum::Null }
    }

    fn spread(&self, is_sample: bool, is_root: bool) -> Datum<'static> {
        let freedom = self.count - f64::from(is_sample);
        let variance = self.xx / freedom;
        self.given(freedom > 0.0, if is_root { variance.sqrt() } else { variance })
    }
}

struct Moments(Sums, fn(&Sums) -> Datum<'static>);

impl Moments {
    fn start(formula: fn(&Sums) -> Datum<'static>) -> Box<dyn Accumulator> {
        Box::new(Self(Sums::default(), formula))
    }
}

impl Accumulator for Moments {
    fn update(&mut self, arguments: &[&[Datum<'_>]], _: usize, _: &dyn Environment) -> Result<()> {
        for pair in arguments[0].iter().zip(arguments[arguments.len() - 1]) {
            if let (&Datum::Float(y), &Datum::Float(x)) = pair {
                self.0.add(y, x)?;
            }
        }
        Ok(())
    }

    fn finish<'a>(&self, _: &'a Bump) -> Result<Datum<'a>> {
        Ok(self.1(&self.0))
    }
}

struct ExactSpread {
    is_sample: bool,
    is_root: bool,
    count: i128,
    sum: Numeric,
    squares: Numeric,
}

impl ExactSpread {
    fn start(is_sample: bool, is_root: bool) -> Box<dyn Accumulator> {
        Box::new(Self { is_sample, is_root, count: 0, sum: Numeric::ZERO, squares: Numeric::ZERO })
    }
}

impl Accumulator for ExactSpread {
    fn update(&mut self, arguments: &[&[Datum<'_>]], _: usize, _: &dyn Environment) -> Result<()> {
        for &value in arguments[0] {
            let value = match value {
                Datum::Null => continue,
                Datum::Int(value) => i128::from(value).into(),
                packed => Numeric::from_datum(packed),
            };
            self.count += 1;
            (self.sum, self.squares) =
                (self.sum.plus(&value)?, self.squares.plus(&value.times(&value)?)?);
        }
        Ok(())
    }

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        let freedom = self.count - i128::from(self.is_sample);
        if freedom <= 0 {
            return Ok(Datum::Null);
        }
        let excess = self.squares.times(&self.count.into())?.minus(&self.sum.times(&self.sum)?)?;
        if excess <= Numeric::ZERO {
            return Ok(Numeric::ZERO.to_datum(arena));
        }
        let variance = excess.divided_by(&(self.count * freedom).into())?;
        let result =
            if self.is_root { variance.sqrt_at(variance.scale().unwrap_or(0))? } else { variance };
        Ok(result.to_datum(arena))
    }
}

struct Bits(Option<i64>, fn(i64, i64) -> i64);

impl Accumulator for Bits {
    fn update(&mut self, arguments: &[&[Datum<'_>]], _: usize, _: &dyn Environment) -> Result<()> {
        let values =
            arguments[0].iter().filter(|value| !value.is_null()).map(|value| value.as_int());
        self.0 = values.chain(self.0).reduce(self.1);
        Ok(())
    }

    fn finish<'a>(&self, _: &'a Bump) -> Result<Datum<'a>> {
        Ok(self.0.map_or(Datum::Null, Datum::Int))
    }
}
