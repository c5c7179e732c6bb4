//! The catalog's functions, in the form of the built-in ones, so that one resolver chooses among
//! both and one executor calls both.

use crate::declare::value_at;
use crate::function::Origin;
use crate::{
    Aggregate, Body, Call, Folding, Function, Generator, Scalar, SetReturning, Volatility,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::{LazyLock, Mutex, PoisonError};
use unlatch_types::{Bump, Datum, Oid, Result, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RoutineId {
    pub oid: Oid,
    pub schema: Oid,
}

/// A call of a routine, with the types that it has there.
#[derive(Clone, Copy)]
pub struct Invocation<'c> {
    pub routine: Oid,
    pub argument_types: &'c [Type],
    pub result_type: Type,
}

/// Runs the catalog's functions, as they are defined at the time of the call.
pub trait Routines {
    fn call<'a>(
        &mut self,
        invocation: Invocation<'_>,
        arguments: &[Datum<'_>],
        arena: &'a Bump,
    ) -> Result<Datum<'a>>;

    /// Runs a set-returning one to its end.
    fn start(
        &mut self,
        invocation: Invocation<'_>,
        arguments: &[Datum<'_>],
    ) -> Result<Box<dyn Generator>>;

    /// The rows that the running trigger's statement has removed, or else those that it has added.
    fn transition_rows(&mut self, is_old: bool) -> Result<Box<dyn Generator>>;

    /// How many triggers are running.
    fn trigger_depth(&self) -> u32;
}

/// All that a caller must know of a routine. The fields are those of [`Function`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Signature {
    pub id: RoutineId,
    pub name: String,
    pub arguments: Vec<Type>,
    pub parameter_names: Vec<String>,
    /// How many there are. The binder finds their expressions in the catalog.
    pub defaults: usize,
    pub variadic: bool,
    pub result: Type,
    pub columns: Vec<(String, Type)>,
    pub volatility: Volatility,
    pub strict: bool,
    pub mode: Mode,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
    Scalar,
    SetReturning,
    Aggregate(&'static Folding),
}

static FUNCTIONS: LazyLock<Mutex<FxHashMap<&'static Signature, &'static Function>>> =
    LazyLock::new(Mutex::default);

impl Signature {
    /// Equal signatures give the same function, which is made once, and kept.
    pub fn intern(self) -> &'static Function {
        let mut functions = FUNCTIONS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(function) = functions.get(&self) {
            return function;
        }
        let signature = &*Box::leak(Box::new(self));
        functions.entry(signature).or_insert(Box::leak(Box::new(signature.function())))
    }

    fn function(&'static self) -> Function {
        let (argument_types, result_type, strict) = (&self.arguments[..], self.result, self.strict);
        let body = match self.mode {
            Mode::Scalar => Body::Scalar(Scalar::Routine(self.id.oid)),
            Mode::SetReturning => {
                let start = Origin::Defined(self.id.oid);
                Body::SetReturning(SetReturning { start, argument_types, result_type, strict })
            }
            Mode::Aggregate(folding) => {
                let start = Origin::Defined(folding);
                Body::Aggregate(Aggregate {
                    start,
                    argument_types,
                    is_ordered_set: false,
                    compaction: None,
                })
            }
        };
        Function {
            name: &self.name,
            parameter_names: Vec::from_iter(self.parameter_names.iter().map(|it| &**it)).leak(),
            defaults: vec![""; self.defaults].leak(),
            variadic: self.variadic,
            columns: Vec::from_iter(self.columns.iter().map(|it| (&*it.0, it.1))).leak(),
            volatility: self.volatility,
            strict,
            routine: Some(self.id),
            ..Function::new(argument_types, result_type, body)
        }
    }
}

#[inline(never)]
pub(crate) fn call<'a>(
    routine: Oid,
    call: &mut Call<'_, 'a>,
    arguments: &[Datum<'a>],
) -> Result<Datum<'a>> {
    let Call { argument_types, result_type, arena, .. } = *call;
    let invocation = Invocation { routine, argument_types, result_type };
    call.context.routines().call(invocation, arguments, arena)
}

#[inline(never)]
pub(crate) fn call_batch<'a>(
    routine: Oid,
    site: &mut Call<'_, 'a>,
    columns: &[&[Datum<'a>]],
    out: &mut [Datum<'a>],
) -> Result<()> {
    for (row, result) in out.iter_mut().enumerate() {
        let arguments: SmallVec<[_; 8]> = columns.iter().map(|it| value_at(it, row)).collect();
        *result = call(routine, site, &arguments)?;
    }
    Ok(())
}
