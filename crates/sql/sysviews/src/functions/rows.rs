//! The functions that return rows, and the helpers of `information_schema`.

use super::{find, id};
use crate::standard::data_type::{characters, number, second_digits};
use crate::{Columns, facts};
use unlatch_functions::declare::{Declaration, Topic, function, outputs};
use unlatch_functions::value::{Int4, Int8, Nullable, Oid, Record, Regclass};
use unlatch_functions::{Call, Function, Generator, Named, Question, Subject, declare};
use unlatch_types::{Array, Bump, Datum, OwnedDatum, Result, SqlError, Type, Typmod};

const KEYWORD: Columns = &[
    ("word", Type::Text),
    ("catcode", Type::Char),
    ("barelabel", Type::Bool),
    ("catdesc", Type::Text),
    ("baredesc", Type::Text),
];
const EXTENSION: Columns =
    &[("name", Type::Name), ("default_version", Type::Text), ("comment", Type::Text)];
const OPTION: Columns = &[("option_name", Type::Text), ("option_value", Type::Text)];
const POSITION: Columns = &[("last_value", Type::Int8), ("is_called", Type::Bool)];
const PARAMETERS: Columns = &[
    ("start_value", Type::Int8),
    ("minimum_value", Type::Int8),
    ("maximum_value", Type::Int8),
    ("increment", Type::Int8),
    ("cycle_option", Type::Bool),
    ("cache_size", Type::Int8),
    ("data_type", Type::Oid),
];

macro_rules! measures {
    ($($name:literal $measure:expr;)*) => {
        declare! {$(
            #[function($name)]
            Immutable fn(ty: Oid, typmod: Int4) -> Nullable<Int4> {
                let measure: fn(Type, Typmod) -> Option<i32> = $measure;
                Ok(Type::from_oid(id(ty)).and_then(|ty| measure(ty, Typmod(typmod as i32)))
                    .map(i64::from))
            }
        )*}
    };
}

pub(super) const TOPIC: Topic = &[
    &[
        Declaration::Function(
            &[function("pg_get_keywords"), outputs(KEYWORD)],
            Function::set_returning(&[], Type::Record, keywords),
        ),
        Declaration::Function(
            &[function("pg_available_extensions"), outputs(EXTENSION)],
            Function::set_returning(&[], Type::Record, extensions),
        ),
        Declaration::Function(
            &[function("pg_options_to_table"), outputs(OPTION)],
            Function::set_returning(&[Type::Text.array_or_self()], Type::Record, options),
        ),
        Declaration::Function(
            &[function("_pg_expandarray"), outputs(&[("x", Type::AnyElement), ("n", Type::Int4)])],
            Function::set_returning(&[Type::AnyArray], Type::Record, numbered_elements),
        ),
    ],
    declare! {
        #[function("pg_get_sequence_data"), outputs(POSITION)]
        Volatile fn[call](sequence: Regclass) -> Record {
            let position = call.context.sequence_position(id(sequence))?;
            let values = position.map_or([Datum::Null; 2],
                |it| [Datum::Int(it.0), Datum::Bool(it.1)]);
            Function::shape_of(POSITION).build(&values, call.arena)
        }

        #[function("pg_sequence_parameters"), outputs(PARAMETERS)]
        Stable fn[call](sequence: Oid) -> Nullable<Record> {
            check_may_inspect(call, sequence)?;
            let columns = ["seqstart", "seqmin", "seqmax", "seqincrement", "seqcycle", "seqcache", "seqtypid"];
            let row = find(call, ("pg_sequence", "seqrelid"), sequence, columns).next();
            let shape = Function::shape_of(PARAMETERS);
            row.map(|row| shape.build(&row.each_ref().map(OwnedDatum::as_datum), call.arena))
                .transpose()
        }

        #[function("pg_sequence_last_value")]
        Volatile fn[call](sequence: Regclass) -> Nullable<Int8> {
            Ok(call.context.sequence_position(id(sequence))?.filter(|it| it.1).map(|it| it.0))
        }
    },
    measures! {
        "_pg_char_max_length" characters;
        "_pg_numeric_precision" |ty, typmod| number(ty, typmod).0;
        "_pg_numeric_precision_radix" |ty, typmod| number(ty, typmod).1;
        "_pg_numeric_scale" |ty, typmod| number(ty, typmod).2;
        "_pg_datetime_precision" second_digits;
    },
];

/// Records that are all made at the start.
pub(super) struct Records(pub std::vec::IntoIter<OwnedDatum>);

impl Records {
    pub fn of<'v, const N: usize>(
        columns: &[(&str, Type)],
        rows: impl Iterator<Item = [Datum<'v>; N]>,
    ) -> Result<Box<dyn Generator>> {
        let (shape, arena) = (Function::shape_of(columns), Bump::new());
        let records = rows.map(|row| shape.build(&row, &arena).map(OwnedDatum::from));
        Ok(Box::new(Self(records.collect::<Result<Vec<_>>>()?.into_iter())))
    }
}

impl Generator for Records {
    fn fill<'a>(&mut self, arena: &'a Bump, out: &mut [Datum<'a>]) -> Result<usize> {
        let count = out.len().min(self.0.len());
        out.iter_mut()
            .zip(&mut self.0)
            .for_each(|(place, it)| *place = it.as_datum().copy_to(arena));
        Ok(count)
    }
}

fn keywords(_: &mut Call<'_, '_>, _: &[Datum<'_>]) -> Result<Box<dyn Generator>> {
    let rows = facts::KEYWORDS.all().map(|it| {
        let (code, is_bare) = (it.text("catcode").as_bytes()[0], it.text("barelabel") == "t");
        let category = match code {
            b'U' => "unreserved",
            b'C' => "unreserved (cannot be function or type name)",
            b'T' => "reserved (can be function or type name)",
            _ => "reserved",
        };
        let label = if is_bare { "can be bare label" } else { "requires AS" };
        let [word, category, label] = [it.text("word"), category, label].map(Datum::text);
        [word, Datum::Int(code.into()), Datum::Bool(is_bare), category, label]
    });
    Records::of(KEYWORD, rows)
}

fn extensions(_: &mut Call<'_, '_>, _: &[Datum<'_>]) -> Result<Box<dyn Generator>> {
    let all = unlatch_types::Extension::ALL.iter();
    Records::of(EXTENSION, all.map(|it| [it.name(), it.version(), it.comment()].map(Datum::text)))
}

fn options(call: &mut Call<'_, '_>, arguments: &[Datum<'_>]) -> Result<Box<dyn Generator>> {
    let options =
        Array::read(call.argument_types[0], arguments[0]).iter().filter(|it| !it.is_null());
    let rows = options.map(|option| match option.as_str().split_once('=') {
        Some((name, value)) => [name, value].map(Datum::text),
        None => [option, Datum::Null],
    });
    Records::of(OPTION, rows)
}

fn numbered_elements(
    call: &mut Call<'_, '_>,
    arguments: &[Datum<'_>],
) -> Result<Box<dyn Generator>> {
    let array = Array::read(call.argument_types[0], arguments[0]);
    let rows = array.iter().zip(1..).map(|(value, place)| [value, Datum::Int(place)]);
    Records::of(&[("x", array.element_type()), ("n", Type::Int4)], rows)
}

fn check_may_inspect(call: &Call<'_, '_>, sequence: i64) -> Result<()> {
    let (subject, object) = (Subject::Sequence, Named::Number(sequence));
    let question =
        Question { subject, role: None, object, column: None, privileges: "SELECT, UPDATE, USAGE" };
    if call.context.has_privilege(&question)? == Some(false) {
        let name = call.context.relation_name(id(sequence)).unwrap_or_default();
        return Err(SqlError::denied(format!("permission denied for sequence {name}")));
    }
    Ok(())
}
