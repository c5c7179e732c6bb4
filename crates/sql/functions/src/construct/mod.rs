//! The functions behind syntax for arrays, rows and domains, which SQL cannot call by name.

mod quantified;
mod sample;
mod subscript;

use crate::builtin::{AssignPath, ExtractPath, sql_json, stack_arrays};
use crate::declare::RowFunction;
use crate::{Call, Function, Volatility};
use unlatch_types::{
    Array, ArrayBuilder, Datum, Oid, Record, Result, Shape, SqlError, SqlState, Type, Typmod,
};

macro_rules! constructs {
    ($($(#[$doc:meta])* $variant:ident = $name:literal $function:expr;)*) => {
        /// The type of the result is whatever the call says. Subscripts are `int4`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Construct {
            $($(#[$doc])* $variant,)*
        }

        static FUNCTIONS: &[(Construct, Function)] =
            &[$((Construct::$variant, Function { name: $name, ..$function }),)*];
    };
}

/// A function of any arguments, which sees NULLs.
macro_rules! of {
    ($body:path) => {{
        struct Declared;

        impl RowFunction for Declared {
            fn row<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
                $body(call, arguments)
            }
        }
        Function::variadic::<Declared>(&[Type::Any], Type::Any)
    }};
}

constructs! {
    /// `(element...)`
    Array = "array" of!(array);
    /// `(array...)`: an array of one more dimension.
    Stack = "array" of!(stack);
    /// `(array, subscript...)`
    Element = "subscript" of!(subscript::element);
    /// `(name, subscript)`
    NameByte = "subscript" scalar!(Immutable fn(name: crate::value::Name, at: crate::value::Int4) -> crate::value::Nullable<crate::value::Char> {
        let at = usize::try_from(at).ok().filter(|&at| at <= unlatch_types::MAX_NAME_BYTES);
        Ok(at.map(|at| name.get(at).map_or(0, |&byte| byte.into())))
    });
    /// `(array, lower, upper, ...)`. A bound that is left out is the least or the greatest `int4`.
    Slice = "slice" of!(subscript::slice);
    /// `(array, element, subscript...)`
    SetElement = "subscript" of!(subscript::set_element);
    /// `(array, source, a bit for each bound that is left out, lower, upper, ...)`
    SetSlice = "slice" of!(subscript::set_slice);
    /// `(jsonb, key or index as text...)`
    JsonPart = "subscript" Function::variadic::<ExtractPath>(&[Type::Any], Type::Any);
    /// `(jsonb, part, whether the first subscript is an index, key or index as text...)`
    SetJsonPart = "subscript" Function::variadic::<AssignPath>(&[Type::Any], Type::Any);
    /// `(hstore, key)`
    PairValue = "subscript" of!(subscript::pair_value);
    /// `(hstore, value, key)`
    SetPairValue = "subscript" of!(subscript::set_pair_value);
    /// `(value, array, is ALL, operator's symbol, its position among those of that symbol)`. For an
    /// operator of the catalog, the position is its routine's OID, negated.
    Quantified = "any" quantified::FUNCTION;
    /// The same, for an operator that depends on the session.
    StableQuantified = "any" Function { volatility: Volatility::Stable, ..quantified::FUNCTION };
    /// `(the result's modifier, field...)`
    Row = "row" of!(row);
    /// `(row)`: the same as a `record`.
    Anonymous = "record" of!(anonymous);
    /// `(row, place)`
    Field = "field" of!(field);
    /// `(row, place, value)`
    SetField = "field" of!(set_field);
    /// `(row, whether NULL)`: whether all its fields are NULL, or none is.
    FieldsAreNull = "isnull" of!(fields_are_null);
    /// `(value, condition, constraint's name or NULL for NOT NULL, domain, its schema)`: the value.
    Require = "check" of!(require);
    /// `(value...)`: the greatest that is not NULL.
Greatest = "greatest" of!(extreme::<true>);
Least = "least" of!(extreme::<false>);
/// `(cursor, table, 0 or 1)`: the `ctid` or the `tableoid` of the row that the cursor is on.
CurrentRow = "current of" Function { volatility: Volatility::Stable, ..of!(current_row) };
/// `(whether NULLs are left out, element...)`
JsonArray = "json_array" Function { volatility: Volatility::Stable, ..of!(sql_json::array) };
/// `(whether NULLs are left out, whether keys must be unique, key, value, ...)`
JsonObject = "json_object" Function { volatility: Volatility::Stable, ..of!(sql_json::object) };
/// `(value, "value" or "scalar" or "array" or "object", whether keys must be unique)`
IsJson = "is json" of!(sql_json::is_json);
/// `(json)`: the same, unless an object in it repeats a key.
UniqueJson = "json" of!(sql_json::with_unique_keys);
/// `(whether the old ones)`: the rows of one of the running trigger's transition tables.
    TransitionRows = "transition" Function::set_returning(&[Type::Bool], Type::Any, |call, arguments| {
        call.context.routines().transition_rows(arguments[0].as_bool())
    });
    /// `(percent, seed if one is stated)`: which rows a TABLESAMPLE takes.
    SamplingRule = "tablesample" Function { volatility: Volatility::Volatile, ..of!(sample::rule) };
    /// `(rule, ctid, how many neighbouring rows go together)`
    InSample = "in sample" of!(sample::contains);
    /// `(value, other...)`: the value. The others are evaluated for their errors.
    First = "first" of!(first);
}

impl Construct {
    pub fn function(self) -> &'static Function {
        &FUNCTIONS[self as usize].1
    }

    pub fn of(function: &Function) -> Option<Self> {
        FUNCTIONS.iter().find(|(_, known)| known == function).map(|&(construct, _)| construct)
    }
}

fn element_of(array: Type) -> Type {
    array.element().expect("the binder has checked that it is an array")
}

fn array<'a>(call: &Call<'_, 'a>, elements: &[Datum<'a>]) -> Result<Datum<'a>> {
    ArrayBuilder::collect(element_of(call.result_type), elements.iter().copied(), call.arena)
}

fn stack<'a>(call: &Call<'_, 'a>, arrays: &[Datum<'a>]) -> Result<Datum<'a>> {
    let read = |&value: &Datum<'a>| {
        Array::read(call.result_type, if value.is_null() { Array::EMPTY } else { value })
    };
    let arrays: Vec<_> = arrays.iter().map(read).collect();
    let Some(first) = arrays.first() else { return Ok(Array::EMPTY) };
    if arrays.iter().any(|array| array.dimensions() != first.dimensions()) {
        let message =
            "multidimensional arrays must have array expressions with matching dimensions";
        return Err(SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message));
    }
    let mut built = ArrayBuilder::new(first.element_type());
    built.extend(arrays.iter().flat_map(|array| array.iter()))?;
    stack_arrays(&built, arrays.len(), &first.dimensions(), call.arena)
}

fn result_shape(call: &Call<'_, '_>, typmod: Typmod) -> Shape {
    Shape::of(call.result_type, typmod).expect("the binder knows the fields")
}

fn row<'a>(call: &Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    result_shape(call, Typmod(arguments[0].as_int() as i32)).build(&arguments[1..], call.arena)
}

fn first_record<'a>(call: &Call<'_, 'a>, arguments: &[Datum<'a>]) -> Option<Record<'a>> {
    (!arguments[0].is_null()).then(|| Record::read(call.argument_types[0], arguments[0]))
}

fn anonymous<'a>(call: &Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    let Some(record) = first_record(call, arguments) else { return Ok(Datum::Null) };
    record.shape().into_anonymous().build(&record.values().collect::<Vec<_>>(), call.arena)
}

fn field<'a>(call: &Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    let place = arguments[1].as_int() as usize;
    Ok(first_record(call, arguments).map_or(Datum::Null, |record| record.get(place)))
}

fn set_field<'a>(call: &Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    let (shape, old) = (result_shape(call, Typmod::NONE), first_record(call, arguments));
    let value = |(place, _)| match old {
        _ if place == arguments[1].as_int() as usize => arguments[2],
        Some(record) => record.get(place),
        None => Datum::Null,
    };
    shape.build(&shape.fields().iter().map(value).collect::<Vec<_>>(), call.arena)
}

fn fields_are_null<'a>(call: &Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    let sought = arguments[1].as_bool();
    let all = |record: Record<'_>| record.values().all(|value| value.is_null() == sought);
    Ok(Datum::Bool(first_record(call, arguments).map_or(sought, all)))
}

fn require<'a>(_: &Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    let &[value, Datum::Bool(false), constraint, domain, schema] = arguments else {
        return Ok(arguments[0]);
    };
    let domain = domain.as_str();
    let mut error = if constraint.is_null() && value.is_null() {
        let message = format!("domain {domain} does not allow null values");
        SqlError::new(SqlState::NOT_NULL_VIOLATION, message)
    } else {
        let name = constraint.as_str();
        let message = format!("value for domain {domain} violates check constraint \"{name}\"");
        SqlError::new(SqlState::CHECK_VIOLATION, message).with_constraint(name)
    };
    (error.schema, error.datatype) = (Some(schema.as_str().into()), Some(domain.into()));
    Err(error)
}

fn first<'a>(_: &Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    Ok(arguments[0])
}

fn extreme<'a, const IS_GREATEST: bool>(
    call: &Call<'_, 'a>,
    values: &[Datum<'a>],
) -> Result<Datum<'a>> {
    let wins = if IS_GREATEST { std::cmp::Ordering::Greater } else { std::cmp::Ordering::Less };
    let better =
        |best, value| if call.result_type.compare(value, best) == wins { value } else { best };
    Ok(values.iter().copied().filter(|value| !value.is_null()).reduce(better).unwrap_or_default())
}

fn current_row<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    let identity =
        call.context.current_row(arguments[0].as_str(), Oid(arguments[1].as_int() as u32))?;
    Ok(Datum::Int(identity[arguments[2].as_int() as usize]))
}
