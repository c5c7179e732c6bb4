//! How a built-in is written down.
//!
//! ```text
//! declare! {
//!     #[function("abs"), operator("@")]
//!     Immutable fn(value: Numeric) -> Numeric { Ok(value.abs()) }
//!
//!     #[function("pg_backend_pid")]
//!     Stable fn[call]() -> Int4 { Ok(call.context.backend_pid().into()) }
//! }
//! ```
//!
//! The attribute lists the ways in which SQL reaches the function. The types are the markers of
//! `value.rs`, each of which names a SQL type and the Rust type that the body sees. `[call]` binds
//! the [`Call`]. The body does not run for a NULL, unless the parameter is `Nullable`.
//!
//! `named(&["a", "b"])` in the attribute lets a call name the parameters, and `defaults(&["0"])`
//! lets it leave out the last ones. `outputs` lists the fields of a `Record` result.
//! A polymorphic function finds its actual types in the [`Call`];
//! `Array`, `ArrayBuilder`, `Record` and `Shape` read and build its values.

use crate::function::{Origin, StartFn};
use crate::grouped::{Compact, Compaction};
use crate::{
    Accumulator, Aggregate, Body, Call, CastContext, Comparison, Function, Scalar, SetReturning,
    Volatility, WindowFunction,
};
use std::marker::PhantomData;
use unlatch_types::{Array, Datum, Result, Type};

pub enum Declaration {
    Function(&'static [Role], Function),
    /// A cast between types of the same representation.
    Relabel(CastContext, Type, Type),
    /// Declarations that belong to an extension.
    Extension(unlatch_types::Extension, Topic),
}

/// One way in which SQL reaches a function.
#[derive(Clone, Copy)]
pub enum Role {
    Function(&'static str),
    Operator(&'static str),
    Comparison(Comparison),
    Cast(CastContext),
    /// Not a way of its own: it applies to the others.
    Named(&'static [&'static str]),
    /// Likewise.
    Defaults(&'static [&'static str]),
    /// Likewise.
    Outputs(&'static [(&'static str, Type)]),
}

pub const fn function(name: &'static str) -> Role {
    Role::Function(name)
}

pub const fn operator(symbol: &'static str) -> Role {
    Role::Operator(symbol)
}

pub const fn cast(context: CastContext) -> Role {
    Role::Cast(context)
}

pub const fn named(parameters: &'static [&'static str]) -> Role {
    Role::Named(parameters)
}

pub const fn defaults(texts: &'static [&'static str]) -> Role {
    Role::Defaults(texts)
}

pub const fn outputs(fields: &'static [(&'static str, Type)]) -> Role {
    Role::Outputs(fields)
}

/// The declarations of one file, in the groups that its macros produce.
pub type Topic = &'static [&'static [Declaration]];

#[macro_export]
macro_rules! declare {
    ($(
        #[$($role:expr),+]
        $volatility:ident fn $([$call:ident])? ($($name:ident: $ty:ty),*) -> $result:ty $body:block
    )*) => {
        &[$($crate::declare::Declaration::Function(
            const { &[$($role),+] },
            $crate::scalar!($volatility fn $([$call])? ($($name: $ty),*) -> $result $body),
        )),*]
    };
}

/// One scalar [`Function`], not yet named.
#[macro_export]
macro_rules! scalar {
    (
        $volatility:ident fn $([$call:ident])? ($($name:ident: $ty:ty),*) -> $result:ty $body:block
    ) => {{
        use unlatch_types::{Datum, Result, Type};
        use $crate::Call;
        use $crate::value::Value;

        const ARGUMENTS: &[Type] = &[$(<$ty>::TYPE),*];

        struct Declared;

        impl $crate::declare::RowFunction for Declared {
            #[inline]
            fn row<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
                #[inline]
                #[allow(clippy::too_many_arguments, reason = "the SQL signature decides")]
                fn body<'a>(
                    _call: &mut Call<'_, 'a>,
                    $($name: <$ty as Value>::Native<'a>),*
                ) -> Result<<$result as Value>::Native<'a>> {
                    $(let $call = _call;)?
                    $body
                }
                let &[$($name),*] = arguments else { unreachable!("the binder counts arguments") };
                $(let Some($name) = <$ty>::from_datum($name) else { return Ok(Datum::Null) };)*
                body(call, $($name),*).map(|result| <$result>::to_datum(result, call.arena))
            }
        }

        $crate::Function {
            volatility: $crate::Volatility::$volatility,
            strict: true $(&& !<$ty>::IS_NULLABLE)*,
            ..$crate::Function::scalar::<Declared, { ARGUMENTS.len() }>(ARGUMENTS, <$result>::TYPE)
        }
    }};
}

/// A function of one row, as a type, so that its batch loop is compiled with it inside.
pub trait RowFunction {
    /// Whether `VARIADIC NULL` stands for no arguments, rather than making the result NULL.
    const SPREADS_NULL: bool = false;

    fn row<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>>;
}

#[inline(always)]
pub fn value_at<'a>(column: &[Datum<'a>], row: usize) -> Datum<'a> {
    column[if column.len() == 1 { 0 } else { row }]
}

fn batch<'a, F: RowFunction, const ARITY: usize>(
    call: &mut Call<'_, 'a>,
    columns: &[&[Datum<'a>]],
    out: &mut [Datum<'a>],
) -> Result<()> {
    let columns: [_; ARITY] = columns.try_into().expect("the binder counts arguments");
    let masks = columns.map(|column| if column.len() == 1 { 0 } else { usize::MAX });
    let mut arguments = [Datum::Null; ARITY];
    for (row, result) in out.iter_mut().enumerate() {
        for at in 0..ARITY {
            arguments[at] = columns[at][row & masks[at]];
        }
        *result = F::row(call, &arguments)?;
    }
    Ok(())
}

/// A strict function of two arguments, which is so cheap that its loop should be made around it.
pub(crate) trait Binary {
    fn apply<'a>(call: &Call<'_, 'a>, left: Datum<'a>, right: Datum<'a>) -> Result<Datum<'a>>;
}

fn binary_row<'a, F: Binary>(
    call: &mut Call<'_, 'a>,
    arguments: &[Datum<'a>],
) -> Result<Datum<'a>> {
    match *arguments {
        [left, right] if !left.is_null() && !right.is_null() => F::apply(call, left, right),
        _ => Ok(Datum::Null),
    }
}

fn binary_batch<'a, F: Binary>(
    call: &mut Call<'_, 'a>,
    columns: &[&[Datum<'a>]],
    out: &mut [Datum<'a>],
) -> Result<()> {
    let [left, right] = columns.try_into().expect("the binder counts arguments");
    let [left_mask, right_mask] =
        [left, right].map(|it| if it.len() == 1 { 0 } else { usize::MAX });
    for (row, result) in out.iter_mut().enumerate() {
        match (&left[row & left_mask], &right[row & right_mask]) {
            (Datum::Null, _) | (_, Datum::Null) => *result = Datum::Null,
            (&left, &right) => *result = F::apply(call, left, right)?,
        }
    }
    Ok(())
}

fn variadic_batch<'a, F: RowFunction>(
    call: &mut Call<'_, 'a>,
    columns: &[&[Datum<'a>]],
    out: &mut [Datum<'a>],
) -> Result<()> {
    let mut arguments = smallvec::SmallVec::<[Datum<'a>; 8]>::new();
    for (row, result) in out.iter_mut().enumerate() {
        arguments.clear();
        arguments.extend(columns.iter().map(|column| value_at(column, row)));
        *result = F::row(call, &arguments)?;
    }
    Ok(())
}

/// A variadic function whose last arguments come as one array.
struct Spread<F>(PhantomData<F>);

impl<F: RowFunction> RowFunction for Spread<F> {
    fn row<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
        let last = arguments.len() - 1;
        let array = match arguments[last] {
            Datum::Null if F::SPREADS_NULL => Array::EMPTY,
            Datum::Null => return Ok(Datum::Null),
            array => array,
        };
        let array = Array::read(call.argument_types[last], array);
        let values: Vec<_> = arguments[..last].iter().copied().chain(array.iter()).collect();
        let mut types = call.argument_types[..last].to_vec();
        types.resize(values.len(), array.element_type().base());
        F::row(&mut Call { argument_types: &types, context: call.context, ..*call }, &values)
    }
}

impl Function {
    pub const fn new(arguments: &'static [Type], result: Type, body: Body) -> Self {
        Self {
            name: "",
            arguments,
            parameter_names: &[],
            defaults: &[],
            columns: &[],
            variadic: false,
            spread: None,
            template: None,
            routine: None,
            extension: None,
            result,
            volatility: Volatility::Immutable,
            strict: true,
            comparison: None,
            body,
        }
    }

    pub const fn scalar<F: RowFunction, const ARITY: usize>(
        arguments: &'static [Type],
        result: Type,
    ) -> Self {
        Self::new(
            arguments,
            result,
            Body::Scalar(Scalar::Native { row: F::row, batch: batch::<F, ARITY> }),
        )
    }

    pub(crate) const fn binary<F: Binary>(arguments: &'static [Type], result: Type) -> Self {
        let body = Scalar::Native { row: binary_row::<F>, batch: binary_batch::<F> };
        Self::new(arguments, result, Body::Scalar(body))
    }

    /// Its body sees NULLs.
    pub const fn variadic<F: RowFunction>(arguments: &'static [Type], result: Type) -> Self {
        let body = Body::Scalar(Scalar::Native { row: F::row, batch: variadic_batch::<F> });
        let spread =
            Some(Scalar::Native { row: Spread::<F>::row, batch: variadic_batch::<Spread<F>> });
        Self { variadic: true, spread, strict: false, ..Self::new(arguments, result, body) }
    }

    pub const fn aggregate<A: Accumulator + Default + 'static>(
        arguments: &'static [Type],
        result: Type,
    ) -> Self {
        Self::typed_aggregate(arguments, result, |_| Box::new(A::default()))
    }

    pub(crate) const fn compact_aggregate<A: Compact>(
        arguments: &'static [Type],
        result: Type,
    ) -> Self {
        let mut function = Self::aggregate::<A>(arguments, result);
        if let Body::Aggregate(body) = &mut function.body {
            body.compaction = Some(Compaction::of::<A>());
        }
        function
    }

    /// `start` is told the actual types of the arguments.
    pub const fn typed_aggregate(
        arguments: &'static [Type],
        result: Type,
        start: fn(&'static [Type]) -> Box<dyn Accumulator>,
    ) -> Self {
        let body = Body::Aggregate(Aggregate {
            start: Origin::Native(start),
            argument_types: arguments,
            is_ordered_set: false,
            compaction: None,
        });
        Self { strict: false, ..Self::new(arguments, result, body) }
    }

    /// Makes a set-returning function see NULLs.
    pub const fn nullable(self) -> Self {
        let Body::SetReturning(body) = self.body else { return self };
        Self {
            strict: false,
            body: Body::SetReturning(SetReturning { strict: false, ..body }),
            ..self
        }
    }

    pub const fn ordered_set(
        arguments: &'static [Type],
        result: Type,
        start: fn(&'static [Type]) -> Box<dyn Accumulator>,
    ) -> Self {
        let body = Body::Aggregate(Aggregate {
            start: Origin::Native(start),
            argument_types: arguments,
            is_ordered_set: true,
            compaction: None,
        });
        Self { body, ..Self::typed_aggregate(arguments, result, start) }
    }

    pub const fn window(arguments: &'static [Type], result: Type, which: WindowFunction) -> Self {
        Self { strict: false, ..Self::new(arguments, result, Body::Window(which)) }
    }

    pub const fn set_returning(arguments: &'static [Type], result: Type, start: StartFn) -> Self {
        Self::new(
            arguments,
            result,
            Body::SetReturning(SetReturning {
                start: Origin::Native(start),
                argument_types: arguments,
                result_type: result,
                strict: true,
            }),
        )
    }
}
