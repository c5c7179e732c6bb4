//! Circular and hyperbolic functions, and the error and gamma functions.

use super::float::checked;
use crate::declare::{Topic, function};
use crate::value::*;
use unlatch_types::{SqlError, SqlState};

/// The C library's, whose last digits are the ones that PostgreSQL gives.
#[allow(unsafe_code)]
mod c {
    // SAFETY: these are the signatures of `math.h`. Each is defined for every argument, and writes
    // only `errno` and what it is passed.
    unsafe extern "C" {
        pub safe fn asinh(x: f64) -> f64;
        pub safe fn acosh(x: f64) -> f64;
        pub safe fn atanh(x: f64) -> f64;
        pub safe fn erf(x: f64) -> f64;
        pub safe fn erfc(x: f64) -> f64;
        pub safe fn tgamma(x: f64) -> f64;
        pub safe fn lgamma_r(x: f64, sign: &mut std::ffi::c_int) -> f64;
    }
}

const RADIANS_PER_DEGREE: f64 = std::f64::consts::PI / 180.0;

/// Functions of one float, each with the range in which it is defined.
macro_rules! curves {
    ($($name:literal $domain:expr => $formula:expr;)*) => {
        declare! {$(
            #[function($name)]
            Immutable fn(x: Float8) -> Float8 {
                if ($domain).contains(&x) || x.is_nan() { Ok(($formula)(x)) } else { Err(outside_domain()) }
            }
        )*}
    };
}

const FINITE: std::ops::RangeInclusive<f64> = f64::MIN..=f64::MAX;
const ALL: std::ops::RangeInclusive<f64> = f64::NEG_INFINITY..=f64::INFINITY;

pub(super) const TOPIC: Topic = &[
    curves! {
        "sin" FINITE => f64::sin;
        "cos" FINITE => f64::cos;
        "tan" FINITE => f64::tan;
        "cot" FINITE => |x: f64| x.tan().recip();
        "asin" -1.0..=1.0 => f64::asin;
        "acos" -1.0..=1.0 => f64::acos;
        "atan" ALL => f64::atan;
        "sind" FINITE => |x| Angle::of(x).sine();
        "cosd" FINITE => |x| Angle::of(x).cosine();
        "tand" FINITE => |x| Angle::of(x).ratio(sine, cosine);
        "cotd" FINITE => |x| Angle::of(x).ratio(cosine, sine);
        "asind" -1.0..=1.0 => |x: f64| arcsine(x.abs()).copysign(x);
        "acosd" -1.0..=1.0 => |x: f64| if x >= 0.0 { arccosine(x) } else { 90.0 + arcsine(-x) };
        "atand" ALL => |x: f64| x.atan() / 1f64.atan() * 45.0;
        "sinh" ALL => f64::sinh;
        "cosh" ALL => f64::cosh;
        "tanh" ALL => f64::tanh;
        "asinh" ALL => c::asinh;
        "acosh" 1.0..=f64::INFINITY => c::acosh;
        "atanh" -1.0..=1.0 => c::atanh;
        "erf" ALL => c::erf;
        "erfc" ALL => c::erfc;
    },
    declare! {
        #[function("atan2")]
        Immutable fn(y: Float8, x: Float8) -> Float8 { Ok(y.atan2(x)) }

        #[function("atan2d")]
        Immutable fn(y: Float8, x: Float8) -> Float8 { Ok(y.atan2(x) / 1f64.atan() * 45.0) }

        #[function("degrees")]
        Immutable fn(x: Float8) -> Float8 { checked::<Float8>(x / RADIANS_PER_DEGREE, [x, x], x == 0.0) }

        #[function("radians")]
        Immutable fn(x: Float8) -> Float8 { checked::<Float8>(x * RADIANS_PER_DEGREE, [x, x], x == 0.0) }

        #[function("gamma")]
        Immutable fn(x: Float8) -> Float8 {
            let y = c::tgamma(x);
            if y.is_nan() && !x.is_nan() { Err(outside_domain()) } else { checked::<Float8>(y, [x, x], false) }
        }

        #[function("lgamma")]
        Immutable fn(x: Float8) -> Float8 { checked::<Float8>(c::lgamma_r(x, &mut 0), [x, x], true) }
    },
];

fn outside_domain() -> SqlError {
    SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "input is out of range")
}

/// An angle in degrees, mirrored into the first quadrant. There the functions are scaled so that
/// those of 30, 45 and 60 degrees are exact.
struct Angle {
    acute: f64,
    sine_sign: f64,
    cosine_sign: f64,
}

impl Angle {
    fn of(degrees: f64) -> Self {
        let turn = degrees % 360.0;
        let half = if turn.abs() > 180.0 { 360.0 - turn.abs() } else { turn.abs() };
        let sign = |is_negative| if is_negative { -1.0 } else { 1.0 };
        Self {
            acute: if half > 90.0 { 180.0 - half } else { half },
            sine_sign: sign((turn < 0.0) != (turn.abs() > 180.0)),
            cosine_sign: sign(half > 90.0),
        }
    }

    fn sine(&self) -> f64 {
        self.sine_sign * sine(self.acute)
    }

    fn cosine(&self) -> f64 {
        self.cosine_sign * cosine(self.acute)
    }

    fn ratio(&self, above: fn(f64) -> f64, below: fn(f64) -> f64) -> f64 {
        let ratio = above(self.acute) / below(self.acute) / (above(45.0) / below(45.0));
        // Adding zero drops the sign of a zero.
        self.sine_sign * self.cosine_sign * ratio + 0.0
    }
}

fn sine(acute: f64) -> f64 {
    let unscaled = |degrees: f64| (degrees * RADIANS_PER_DEGREE).sin();
    if acute > 30.0 { cosine(90.0 - acute) } else { unscaled(acute) / unscaled(30.0) / 2.0 }
}

fn cosine(acute: f64) -> f64 {
    let drop = |degrees: f64| 1.0 - (degrees * RADIANS_PER_DEGREE).cos();
    if acute > 60.0 { sine(90.0 - acute) } else { 1.0 - drop(acute) / drop(60.0) / 2.0 }
}

fn arcsine(x: f64) -> f64 {
    if x > 0.5 { 90.0 - arccosine(x) } else { x.asin() / 0.5f64.asin() * 30.0 }
}

fn arccosine(x: f64) -> f64 {
    if x > 0.5 { x.acos() / 0.5f64.acos() * 60.0 } else { 90.0 - arcsine(x) }
}
