//! Reading and assigning the elements and the slices of arrays, and the values of an `hstore`.

use crate::Call;
use unlatch_types::json::Jsonb;
use unlatch_types::{
    self as types, Array, ArrayBuilder, Datum, Dimension, Dimensions, Result, SqlError, SqlState,
    too_many_elements,
};

fn subscript_error(message: &str) -> SqlError {
    SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message)
}

/// The position of the element with these subscripts, if there is one.
fn position(dimensions: &[Dimension], subscripts: impl Iterator<Item = i64>) -> Option<usize> {
    dimensions.iter().zip(subscripts).try_fold(0, |position, (dimension, subscript)| {
        let (offset, length) = (subscript - i64::from(dimension.lower), dimension.length.into());
        (0..length).contains(&offset).then(|| position * length as usize + offset as usize)
    })
}

/// The subscripts of the element at a position: the inverse of [`position`].
fn subscripts(dimensions: &[Dimension], position: usize) -> impl Iterator<Item = i64> {
    (0..dimensions.len()).map(move |index| {
        let stride: usize =
            dimensions[index + 1..].iter().map(|inner| inner.length as usize).product();
        let Dimension { length, lower } = dimensions[index];
        i64::from(lower) + (position / stride % length as usize) as i64
    })
}

fn between(lower: i64, upper: i64) -> Result<Dimension> {
    let length = (upper - lower + 1).try_into().map_err(|_| too_many_elements())?;
    Ok(Dimension { length, lower: lower as i32 })
}

pub(super) fn element<'a>(call: &Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    if arguments.contains(&Datum::Null) {
        return Ok(Datum::Null);
    }
    let (array, given) = (Array::read(call.argument_types[0], arguments[0]), &arguments[1..]);
    let dimensions = array.dimensions();
    let found = position(&dimensions, given.iter().map(|subscript| subscript.as_int()));
    Ok(found.filter(|_| given.len() == dimensions.len()).map_or(Datum::Null, |at| array.get(at)))
}

pub(super) fn slice<'a>(call: &Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    if arguments.contains(&Datum::Null) {
        return Ok(Datum::Null);
    }
    let (array, bounds) = (Array::read(call.argument_types[0], arguments[0]), &arguments[1..]);
    let whole = array.dimensions();
    let mut part = whole.clone();
    if bounds.len() > 2 * whole.len() {
        return Ok(Array::EMPTY);
    }
    for (dimension, bounds) in part.iter_mut().zip(bounds.chunks(2)) {
        let lower = bounds[0].as_int().max(dimension.lower.into());
        let upper = bounds[1].as_int().min(dimension.upper().into());
        *dimension = between(lower.min(upper + 1), upper).unwrap_or(Dimension::of_length(0));
    }
    let positions =
        (0..Dimension::count(&part)?).filter_map(|at| position(&whole, subscripts(&part, at)));
    let mut built = ArrayBuilder::new(array.element_type());
    built.extend(positions.map(|at| array.get(at)))?;
    part.iter_mut().for_each(|dimension| dimension.lower = 1);
    built.finish_as(&part, call.arena)
}

/// The array that is assigned to, of which NULL is taken for an empty one.
fn target<'a>(call: &Call<'_, 'a>, array: Datum<'a>, given: &[Datum<'_>]) -> Result<Array<'a>> {
    if given.contains(&Datum::Null) {
        let message = "array subscript in assignment must not be null";
        return Err(SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, message));
    }
    Ok(Array::read(call.result_type, if array.is_null() { Array::EMPTY } else { array }))
}

pub(super) fn set_element<'a>(call: &Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    let (array, value, given) =
        (target(call, arguments[0], &arguments[2..])?, arguments[1], &arguments[2..]);
    let part =
        given.iter().map(|subscript| Dimension { length: 1, lower: subscript.as_int() as i32 });
    overwrite(call, array, &part.collect::<Dimensions>(), &|_| value)
}

pub(super) fn set_slice<'a>(call: &Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    let (omitted, bounds) = (arguments[2].as_int(), &arguments[3..]);
    let array = target(call, arguments[0], bounds)?;
    if arguments[1].is_null() {
        return Ok(arguments[0]);
    }
    let (source, whole) = (Array::read(call.result_type, arguments[1]), array.dimensions());
    if array.is_empty() && omitted != 0 {
        return Err(subscript_error("array slice subscript must provide both boundaries"));
    }
    let mut part = Dimensions::new();
    for (index, bounds) in bounds.chunks(2).enumerate() {
        let bound = |side: usize| match whole.get(index) {
            Some(own) if omitted >> (2 * index + side) & 1 != 0 => {
                [own.lower, own.upper()][side].into()
            }
            _ => bounds[side].as_int(),
        };
        if bound(0) > bound(1) && !array.is_empty() {
            return Err(subscript_error("upper bound cannot be less than lower bound"));
        }
        part.push(between(bound(0), bound(1))?);
    }
    part.extend(whole.iter().skip(part.len()).copied());
    if source.len() < Dimension::count(&part)? {
        return Err(subscript_error("source array too small"));
    }
    overwrite(call, array, &part, &|at| source.get(at))
}

/// Replaces a block of elements. An array of one dimension grows to hold it, with NULLs between.
fn overwrite<'a>(
    call: &Call<'_, 'a>,
    array: Array<'a>,
    part: &[Dimension],
    value: &dyn Fn(usize) -> Datum<'a>,
) -> Result<Datum<'a>> {
    let old = array.dimensions();
    let holds = |(whole, part): (&Dimension, &Dimension)| {
        whole.lower <= part.lower && part.upper() <= whole.upper()
    };
    let new: Dimensions = match (&old[..], part) {
        ([], _) => part.into(),
        ([old], [part]) => {
            let (lower, upper) = (old.lower.min(part.lower), old.upper().max(part.upper()));
            [between(lower.into(), upper.into())?][..].into()
        }
        _ if old.len() != part.len() => {
            return Err(subscript_error("wrong number of array subscripts"));
        }
        _ if old.iter().zip(part).all(holds) => old.clone(),
        _ => return Err(subscript_error("array subscript out of range")),
    };
    let mut built = ArrayBuilder::new(array.element_type());
    for at in 0..Dimension::count(&new)? {
        let kept = || position(&old, subscripts(&new, at)).map_or(Datum::Null, |at| array.get(at));
        built.push(position(part, subscripts(&new, at)).map_or_else(kept, value))?;
    }
    built.finish_as(&new, call.arena)
}

pub(super) fn pair_value<'a>(_: &Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    let &[map @ Datum::Bytes(_), Datum::Bytes(key)] = arguments else { return Ok(Datum::Null) };
    Ok(Jsonb::from_datum(map).field(key).map_or(Datum::Null, types::pair_value))
}

pub(super) fn set_pair_value<'a>(
    call: &Call<'_, 'a>,
    arguments: &[Datum<'a>],
) -> Result<Datum<'a>> {
    let (map, value, key) = (arguments[0], arguments[1], arguments[2]);
    if key.is_null() {
        let message = "hstore subscript in assignment must not be null";
        return Err(SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, message));
    }
    let mut pairs = vec![(key, value)];
    if !map.is_null() {
        let old = Jsonb::from_datum(map).members();
        pairs.extend(old.map(|(key, value)| (Datum::Bytes(key), types::pair_value(value))));
    }
    Ok(types::pack_pairs(pairs.into_iter(), call.arena)?.to_datum())
}
