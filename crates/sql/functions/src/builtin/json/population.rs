//! From a document to a composite value: `json_populate_record`, `json_to_record` and their like.

use super::Output;
use super::access::unquoted;
use super::expansion::array_of_rows;
use crate::builtin::array::Elements;
use crate::declare::{Declaration, Topic, function};
use crate::value::{self, AnyElement, Bool, Nullable, as_str};
use crate::{Call, Function, Generator, Volatility};
use rustc_hash::FxHashMap;
use unlatch_types::json::{Event, Json, Kind, Layout, Sink};
use unlatch_types::{Array, ArrayBuilder, Bump, Datum, Dimension, Dimensions, Environment, Record};
use unlatch_types::{
    MAX_DIMENSIONS, Result, Shape, SqlError, SqlState, Type, Typmod, too_many_dimensions,
};

macro_rules! populations {
    ($ty:ident $prefix:literal) => {
        declare! {
            #[function(concat!($prefix, "_populate_record"))]
            Stable fn[call](base: Nullable<AnyElement>, object: Nullable<value::$ty>) -> Nullable<AnyElement> {
                record(call, base, object)
            }

            #[function(concat!($prefix, "_to_record"))]
            Stable fn[call](object: value::$ty) -> Nullable<value::Record> { record(call, None, Some(object)) }
        }
    };
}

const fn recordset(arguments: &'static [Type], result: Type) -> Function {
    Function {
        volatility: Volatility::Stable,
        ..Function::set_returning(arguments, result, records).nullable()
    }
}

pub(crate) const TOPIC: Topic = &[
    populations!(Json "json"),
    populations!(Jsonb "jsonb"),
    &[
        Declaration::Function(
            &[function("json_populate_recordset")],
            recordset(&[Type::AnyElement, Type::Json], Type::AnyElement),
        ),
        Declaration::Function(
            &[function("jsonb_populate_recordset")],
            recordset(&[Type::AnyElement, Type::Jsonb], Type::AnyElement),
        ),
        Declaration::Function(
            &[function("json_to_recordset")],
            recordset(&[Type::Json], Type::Record),
        ),
        Declaration::Function(
            &[function("jsonb_to_recordset")],
            recordset(&[Type::Jsonb], Type::Record),
        ),
    ],
    declare! {
            #[function("jsonb_populate_record_valid")]
            Stable fn[call](base: Nullable<AnyElement>, object: Nullable<value::Jsonb>) -> Bool {
                let target = Target::of(call.argument_types[0], base)?;
                let filler = Filler { environment: call.context, arena: call.arena };
                let filled = object.map(|object| filler.record(target, object));
    match filled.map(|value| call.context.check_domains(call.argument_types[0], value?)) {
        Some(Err(error)) if ["22", "23"].contains(&&error.state.as_str()[..2]) => Ok(false),
                    outcome => outcome.transpose().and(Ok(true)),
                }
            }
        },
];

/// What to make, and where the fields that the document lacks come from.
#[derive(Clone, Copy)]
struct Target<'a> {
    shape: Shape,
    base: Option<Record<'a>>,
}

impl<'a> Target<'a> {
    fn of(ty: Type, base: Option<Datum<'a>>) -> Result<Self> {
        if !ty.is_composite() {
            let message = "first argument of a function that populates records must be a row type";
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
        }

        let base = base.map(|base| Record::read(ty, base));
        let shape = Shape::named(ty).or(base.map(Record::shape)).ok_or_else(|| {
            SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, "could not determine row type for result").with_hint(
                "Provide a non-null record argument, or call the function in the FROM clause using a column definition list.",
            )
        })?;
        Ok(Self { shape, base })
    }
}

fn record<'a>(
    call: &mut Call<'_, 'a>,
    base: Option<Datum<'a>>,
    object: Option<Json<'a>>,
) -> Result<Option<Datum<'a>>> {
    let target = Target::of(call.result_type, base)?;
    let filler = Filler { environment: call.context, arena: call.arena };
    let Some(object) = object else { return Ok(base) };
    let value = filler.record(target, object)?;
    call.context.check_domains(call.result_type, value).map(|()| Some(value))
}

fn records<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Box<dyn Generator>> {
    let last = arguments.len() - 1;
    let target = Target::of(
        call.result_type,
        arguments[..last].first().copied().filter(|base| !base.is_null()),
    )?;
    if arguments[last].is_null() {
        return Ok(Elements::of(call.result_type.array_or_self(), Array::EMPTY));
    }
    let array = Json::read(call.argument_types[last], arguments[last]);
    let records = array_of_rows(call, array, Kind::Array, |(_, object), arena| {
        Filler { environment: call.context, arena }.record(target, object)
    })?;
    let ty = call.result_type.array_or_self();
    call.context.check_domains(ty, records)?;
    Ok(Elements::of(ty, records))
}

/// A value of a type, as `json_populate_record` fills a field with it.
pub fn populate<'a>(
    call: &Call<'_, 'a>,
    ty: Type,
    typmod: Typmod,
    value: Json<'a>,
) -> Result<Datum<'a>> {
    Filler { environment: call.context, arena: call.arena }.value(ty, typmod, value, Datum::Null)
}

struct Filler<'e, 'a> {
    environment: &'e dyn Environment,
    arena: &'a Bump,
}

impl<'a> Filler<'_, 'a> {
    fn record(&self, target: Target<'_>, object: Json<'a>) -> Result<Datum<'a>> {
        SqlError::check_stack()?;
        if object.kind() != Kind::Object {
            let found = if object.kind() == Kind::Array { "an array" } else { "a scalar" };
            return Err(SqlError::invalid_parameter(format!(
                "cannot call populate_composite on {found}"
            )));
        }
        let given = object.members().collect::<Result<FxHashMap<_, _>>>()?;
        let values = target.shape.fields().iter().map(|(place, field)| {
            let old = target.base.map_or(Datum::Null, |base| base.get(place));
            given
                .get(field.name.as_bytes())
                .map_or(Ok(old), |&new| self.value(field.ty, field.typmod, new, old))
        });
        target.shape.build(&values.collect::<Result<Vec<_>>>()?, self.arena)
    }

    /// A string is read as the type's text form, whatever the type.
    fn value(&self, ty: Type, typmod: Typmod, new: Json<'a>, old: Datum<'_>) -> Result<Datum<'a>> {
        let (ty, typmod) = ty.base_with_typmod(typmod);
        let is_string = new.kind() == Kind::String;
        match ty.element() {
            _ if new.kind() == Kind::Null => Ok(Datum::Null),
            None if matches!(ty, Type::Json | Type::Jsonb) => {
                let mut output = Output::new(ty, Layout::COMPACT);
                output.push(Event::Value(new))?;
                Ok(output.finish(self.arena))
            }
            Some(element) if !is_string => self.array(element, typmod, new),
            None if ty.is_composite() && !is_string => {
                self.record(Target::of(ty, (!old.is_null()).then_some(old))?, new)
            }
            _ => {
                let text = as_str(unquoted(Some(new), self.arena)?.unwrap_or_default());
                let value = ty.parse_text_for(typmod, text, self.environment, self.arena)?;
                ty.apply_typmod(value, typmod, false, self.arena)
            }
        }
    }

    /// The first elements say how many dimensions there are, and how long each is.
    fn array(&self, element: Type, typmod: Typmod, array: Json<'a>) -> Result<Datum<'a>> {
        let (mut dimensions, mut first) = (Dimensions::new(), Some(array));
        while let Some(slice) = first.filter(|it| it.kind() == Kind::Array || dimensions.is_empty())
        {
            if dimensions.len() == MAX_DIMENSIONS {
                return Err(too_many_dimensions());
            }
            dimensions.push(Dimension::of_length(slice.count()));
            first = slice.element(0);
        }
        let mut level = vec![array];
        for dimension in &dimensions {
            let mut next = Vec::new();
            for slice in level {
                let malformed =
                    |message| SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message);
                if slice.kind() != Kind::Array {
                    return Err(malformed("expected JSON array"));
                }
                if slice.count() != dimension.length as usize {
                    return Err(malformed("malformed JSON array").with_detail(
                        "Multidimensional arrays must have sub-arrays with matching dimensions.",
                    ));
                }
                next.extend(slice.members().flatten().map(|(_, value)| value));
            }
            level = next;
        }
        let mut built = ArrayBuilder::new(element);
        for value in level {
            built.push(self.value(element, typmod, value, Datum::Null)?)?;
        }
        if built.is_empty() { Ok(Array::EMPTY) } else { built.finish_as(&dimensions, self.arena) }
    }
}
