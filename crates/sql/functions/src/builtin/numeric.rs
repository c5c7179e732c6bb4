//! Arithmetic on `numeric`.

use crate::declare::{Topic, function, operator};
use crate::value::*;

pub(super) const TOPIC: Topic = &[declare! {
    #[operator("+")]
    Immutable fn(a: Numeric, b: Numeric) -> Numeric { a.plus(&b) }

    #[operator("-")]
    Immutable fn(a: Numeric, b: Numeric) -> Numeric { a.minus(&b) }

    #[operator("*")]
    Immutable fn(a: Numeric, b: Numeric) -> Numeric { a.times(&b) }

    #[operator("/")]
    Immutable fn(a: Numeric, b: Numeric) -> Numeric { a.divided_by(&b) }

    #[function("div")]
    Immutable fn(a: Numeric, b: Numeric) -> Numeric { a.whole_quotient(&b) }

    #[operator("%"), function("mod")]
    Immutable fn(a: Numeric, b: Numeric) -> Numeric { a.remainder(&b) }

    #[operator("+")]
    Immutable fn(a: Numeric) -> Numeric { Ok(a) }

    #[operator("-")]
    Immutable fn(a: Numeric) -> Numeric { Ok(a.negated()) }

    #[operator("@"), function("abs")]
    Immutable fn(a: Numeric) -> Numeric { Ok(a.abs()) }

    #[function("sign")]
    Immutable fn(a: Numeric) -> Numeric { Ok(a.sign()) }

    #[function("round")]
    Immutable fn(a: Numeric) -> Numeric { a.round(0) }

    #[function("round")]
    Immutable fn(a: Numeric, scale: Int4) -> Numeric { a.round(scale as i32) }

    #[function("trunc")]
    Immutable fn(a: Numeric) -> Numeric { a.truncate(0) }

    #[function("trunc")]
    Immutable fn(a: Numeric, scale: Int4) -> Numeric { a.truncate(scale as i32) }

    #[function("ceil"), function("ceiling")]
    Immutable fn(a: Numeric) -> Numeric { a.ceiling() }

    #[function("floor")]
    Immutable fn(a: Numeric) -> Numeric { a.floor() }

    #[function("scale")]
    Immutable fn(a: Numeric) -> Nullable<Int4> { Ok(a.scale().map(i64::from)) }
}];
