//! Arithmetic on `numeric`.

use crate::declare::{Binary, Declaration, Topic, function, operator};
use crate::value::*;
use crate::{Call, Function};
use unlatch_types::{self as types, Datum, Result, ShortNumeric, Type};

/// An operator that both kinds of numeric have a method for. It tries the short kind first.
macro_rules! short_or_long {
    ($symbol:literal, $method:ident) => {{
        struct Operator;

        impl Binary for Operator {
            #[inline(always)]
            fn apply<'a>(call: &Call<'_, 'a>, a: Datum<'a>, b: Datum<'a>) -> Result<Datum<'a>> {
                if let Some(a) = ShortNumeric::unpack(a.as_bytes())
                    && let Some(result) =
                        ShortNumeric::unpack(b.as_bytes()).and_then(|b| a.$method(b))
                {
                    return Ok(result.to_datum(call.arena));
                }
                let [a, b] = [a, b].map(types::Numeric::from_datum);
                Ok(a.$method(&b)?.to_datum(call.arena))
            }
        }
        let function = Function::binary::<Operator>(&[Type::Numeric; 2], Type::Numeric);
        Declaration::Function(const { &[operator($symbol)] }, function)
    }};
}

const COMMONEST: &[Declaration] =
    &[short_or_long!("+", plus), short_or_long!("-", minus), short_or_long!("*", times)];

pub(super) const TOPIC: Topic = &[
    COMMONEST,
    declare! {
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
    },
];
