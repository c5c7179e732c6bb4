//! `value operator ANY (array)` and `ALL (array)`.

use crate::declare::value_at;
use crate::{Body, Call, Comparison, Function, Scalar, all_operators};
use smallvec::SmallVec;
use unlatch_types::{Array, Datum, Result, Type, key};

pub(super) const FUNCTION: Function = Function {
    strict: false,
    ..Function::new(&[Type::Any; 5], Type::Bool, Body::Scalar(Scalar::Native { row, batch }))
};

/// From this many elements on, and as many rows, sorting the elements pays.
const WORTH_SORTING: usize = 16;

fn row<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    let (columns, mut out) = (arguments.chunks(1).collect::<Vec<_>>(), [Datum::Null]);
    batch(call, &columns, &mut out).map(|()| out[0])
}

fn batch<'a>(
    call: &mut Call<'_, 'a>,
    columns: &[&[Datum<'a>]],
    out: &mut [Datum<'a>],
) -> Result<()> {
    let &[values, arrays, is_all, symbol, position] = columns else {
        unreachable!("the binder counts arguments")
    };
    let position = position[0].as_int();
    let operator =
        usize::try_from(position).ok().and_then(|at| all_operators(symbol[0].as_str()).nth(at));
    let (body, comparison) = match operator.map(|it| (it.body, it.comparison)) {
        Some((Body::Scalar(body), comparison)) => (body, comparison),
        _ => (Scalar::Routine(unlatch_types::Oid(-position as u32)), None),
    };
    let array_type = call.argument_types[1];
    let types = [call.argument_types[0], super::element_of(array_type)];
    // The result of one element that settles the whole.
    let decisive = !is_all[0].as_bool();
    let seeks_equal =
        comparison == Some(if decisive { Comparison::Equal } else { Comparison::NotEqual });
    let read = |array: Datum<'a>| (!array.is_null()).then(|| Array::read(array_type, array));
    if let [array] = *arrays
        && let Some(array) = read(array)
        && !array.is_empty()
        && seeks_equal
        && types[0].shares_keys_with(types[1])
        && types[0] != Type::Record
    {
        let ty = array.element_type();
        if array.len().min(out.len()) >= WORTH_SORTING {
            let mut sorted: Vec<_> = array.iter().filter(|element| !element.is_null()).collect();
            sorted.sort_unstable_by(|&left, &right| ty.compare(left, right));
            let has = |value| sorted.binary_search_by(|&each| ty.compare(each, value)).is_ok();
            return search(array, has, values, decisive, out);
        } else if key::is_reversible(ty) && key::is_reversible(types[0]) {
            let elements: SmallVec<[_; WORTH_SORTING]> = array.iter().collect();
            return search(array, |value| elements.contains(&value), values, decisive, out);
        }
    }
    let (mut elements, mut results) = (Vec::new(), Vec::new());
    for (row, result) in out.iter_mut().enumerate() {
        let Some(array) = read(value_at(arrays, row)) else {
            *result = Datum::Null;
            continue;
        };
        if arrays.len() > 1 || elements.is_empty() {
            elements.clear();
            elements.extend(array.iter());
            results.resize(elements.len(), Datum::Null);
        }
        let site = &mut Call { argument_types: &types, context: call.context, ..*call };
        body.call_batch(site, &[&[value_at(values, row)], &elements], &mut results)?;
        let found =
            [Datum::Bool(decisive), Datum::Null].into_iter().find(|it| results.contains(it));
        *result = found.unwrap_or(Datum::Bool(!decisive));
    }
    Ok(())
}

fn search<'a>(
    array: Array<'a>,
    has: impl Fn(Datum<'a>) -> bool,
    values: &[Datum<'a>],
    if_found: bool,
    out: &mut [Datum<'a>],
) -> Result<()> {
    let if_missing = if array.has_nulls() { Datum::Null } else { Datum::Bool(!if_found) };
    for (row, result) in out.iter_mut().enumerate() {
        *result = match value_at(values, row) {
            Datum::Null => Datum::Null,
            value if has(value) => Datum::Bool(if_found),
            _ => if_missing,
        };
    }
    Ok(())
}
