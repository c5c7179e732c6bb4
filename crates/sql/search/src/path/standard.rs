//! The work of JSON_EXISTS, JSON_QUERY, JSON_VALUE and JSON_TABLE.
//!
//! Each takes a document, an object of variables, and *questions* of five arguments each: the path,
//! the [`clause`]s, the result's modifier, and the values ON EMPTY and ON ERROR.

use super::functions::{Question, wrapped};
use super::{Item, parsed, unless_of_data};
use crate::Rows;
use unlatch_functions::declare::RowFunction;
use unlatch_functions::{Call, Function, Generator, Volatility, populate};
use unlatch_types::json::{Json, Jsonb, Kind, Layout};
use unlatch_types::{Category, Datum, Result, Shape, SqlError, SqlState, Type, Typmod};

/// The bits of one argument.
pub mod clause {
    pub const EXISTS: i32 = 1;
    pub const VALUE: i32 = 2;
    pub const WRAPS_SEVERAL: i32 = 4;
    pub const WRAPS_ALWAYS: i32 = 8;
    pub const OMITS_QUOTES: i32 = 16;
    pub const FAILS_ON_EMPTY: i32 = 32;
    pub const FAILS_ON_ERROR: i32 = 64;
    /// In a table, the questions between these two are asked of each item of the first's path.
    pub const OPENS_ROWS: i32 = 128;
    pub const CLOSES_ROWS: i32 = 256;
    pub const ORDINALITY: i32 = 512;
}

const FUNCTION: Function =
    Function { name: "json_query", ..Function::variadic::<Standard>(&[Type::Any], Type::Any) };
static IMMUTABLE: Function = FUNCTION;
static STABLE: Function = Function { volatility: Volatility::Stable, ..FUNCTION };

/// It takes one question. The type of the result is whatever the call says.
pub fn standard_query(is_immutable: bool) -> &'static Function {
    if is_immutable { &IMMUTABLE } else { &STABLE }
}

/// An instance returns a composite type, with a field for each question that is a column.
pub static STANDARD_TABLE: Function = Function {
    name: "json_table",
    volatility: Volatility::Stable,
    ..Function::set_returning(&[Type::Any], Type::Record, table).nullable()
};

#[derive(Clone, Copy)]
struct Asked<'a>([Datum<'a>; 5]);

impl<'a> Asked<'a> {
    fn has(self, clause: i32) -> bool {
        self.0[1].as_int() as i32 & clause != 0
    }

    fn answer(
        self,
        root: Jsonb<'a>,
        variables: Jsonb<'a>,
        ty: Type,
        call: &mut Call<'_, 'a>,
    ) -> Result<Datum<'a>> {
        let ([path, _, _, on_empty, on_error], fails) = (self.0, self.has(clause::FAILS_ON_ERROR));
        let found = self.find(
            &Question { root, path: &*parsed(path)?, variables, is_silent: false, uses_zone: true },
            call,
        );
        let fallback = match if fails { Some(found?) } else { unless_of_data(found)? } {
            None => on_error,
            Some(None) if !self.has(clause::FAILS_ON_EMPTY) => on_empty,
            Some(None) => {
                return Err(SqlError::new(
                    SqlState::NO_SQL_JSON_ITEM,
                    "no SQL/JSON item found for specified path",
                ));
            }
            Some(Some(value)) => match self.returned(value, ty, call) {
                // The classes of bad data, of broken constraints and of bad syntax.
                Err(error)
                    if !fails && matches!(&error.state.as_str()[..2], "22" | "23" | "42") =>
                {
                    on_error
                }
                outcome => return outcome,
            },
        };
        call.context.check_domains(ty, fallback).map(|()| fallback)
    }

    fn find<'v>(self, question: &Question<'v>, call: &mut Call<'_, 'a>) -> Result<Option<Jsonb<'a>>>
    where
        'a: 'v,
    {
        if self.has(clause::EXISTS) {
            return Ok(question.exists(call)?.map(Jsonb::of_bool));
        }
        match &question.items(call)?[..] {
            [] => Ok(None),
            items if self.has(clause::WRAPS_ALWAYS) => wrapped(items, call.arena).map(Some),
            [Item::Json(only)] if self.has(clause::VALUE) && !only.kind().is_scalar() => {
                Err(SqlError::new(
                    SqlState::SQL_JSON_SCALAR_REQUIRED,
                    "JSON path expression must return single scalar item",
                ))
            }
            [only] => Ok(Some(only.to_json(call.arena))),
            items if self.has(clause::WRAPS_SEVERAL) => wrapped(items, call.arena).map(Some),
            _ => Err(SqlError::new(
                SqlState::MORE_THAN_ONE_SQL_JSON_ITEM,
                "JSON path expression must return single item",
            )),
        }
    }

    /// As a value of the result's type.
    fn returned(
        self,
        value: Jsonb<'a>,
        result_type: Type,
        call: &mut Call<'_, 'a>,
    ) -> Result<Datum<'a>> {
        let ((ty, typmod), arena) =
            (result_type.base_with_typmod(Typmod(self.0[2].as_int() as i32)), call.arena);
        let (is_value, is_json) = (self.has(clause::VALUE), matches!(ty, Type::Json | Type::Jsonb));
        let is_structured = ty.is_composite() || ty.category() == Category::Array;
        let read = |text: &[u8]| {
            let value = ty.parse_text_for(
                typmod,
                Datum::Bytes(text).copy_to(arena).as_str(),
                call.context,
                arena,
            )?;
            ty.apply_typmod(value, typmod, false, arena)
        };
        let result = match value.kind() {
            Kind::Null if is_value || (!is_json && ty.category() != Category::String) => {
                Datum::Null
            }
            Kind::String if (is_value && !is_json) || self.has(clause::OMITS_QUOTES) => {
                read(value.payload())?
            }
            Kind::Boolean if is_value && !is_json && ty == result_type => {
                read(if value.is_true() { b"t" } else { b"f" })?
            }
            Kind::Boolean if self.has(clause::EXISTS) && ty == Type::Int4 => {
                Datum::Int(value.is_true().into())
            }
            _ if ty == Type::Jsonb => value.to_datum(),
            Kind::Array | Kind::Object if is_structured => {
                populate(call, ty, typmod, Json::Binary(value))?
            }
            _ => read(&value.to_text(Layout::SPACED))?,
        };
        call.context.check_domains(result_type, result).map(|()| result)
    }
}

struct Standard;

impl RowFunction for Standard {
    fn row<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
        let (root, asked) = (arguments[0], Asked(arguments[2..].as_chunks().0[0]));
        if root.is_null() || asked.0[0].is_null() {
            return call.context.check_domains(call.result_type, Datum::Null).map(|()| Datum::Null);
        }
        asked.answer(
            Jsonb::from_datum(root),
            Jsonb::from_datum(arguments[1]),
            call.result_type,
            call,
        )
    }
}

/// A path whose items are rows.
struct Level<'a> {
    path: Asked<'a>,
    /// Each with its place in the row.
    columns: Vec<(usize, Asked<'a>)>,
    nested: Vec<Level<'a>>,
}

impl<'a> Level<'a> {
    fn read(
        path: Asked<'a>,
        rest: &mut dyn Iterator<Item = Asked<'a>>,
        width: &mut usize,
    ) -> Result<Self> {
        SqlError::check_stack()?;
        let mut level = Self { path, columns: Vec::new(), nested: Vec::new() };
        while let Some(next) = rest.next().filter(|it| !it.has(clause::CLOSES_ROWS)) {
            if next.has(clause::OPENS_ROWS) {
                level.nested.push(Self::read(next, rest, width)?);
            } else {
                level.columns.push((*width, next));
                *width += 1;
            }
        }
        Ok(level)
    }
}

struct Table<'a> {
    shape: Shape,
    variables: Jsonb<'a>,
    row: Vec<Datum<'a>>,
    rows: Rows<'a>,
}

impl<'a> Table<'a> {
    /// Adds a row for each item, or else the rows of the levels nested in it. False if it has none.
    fn expand(
        &mut self,
        level: &Level<'a>,
        root: Jsonb<'a>,
        call: &mut Call<'_, 'a>,
    ) -> Result<bool> {
        SqlError::check_stack()?;
        let (path, variables, is_silent) =
            (&*parsed(level.path.0[0])?, self.variables, !level.path.has(clause::FAILS_ON_ERROR));
        let items = Question { root, path, variables, is_silent, uses_zone: true }.items(call)?;
        for (item, number) in items.iter().zip(1..) {
            let (item, mut has_nested) = (item.to_json(call.arena), false);
            for &(place, asked) in &level.columns {
                self.row[place] = match asked.has(clause::ORDINALITY) {
                    true => Datum::Int(number),
                    false => {
                        asked.answer(item, variables, self.shape.fields().all()[place].ty, call)?
                    }
                };
            }
            for nested in &level.nested {
                has_nested |= self.expand(nested, item, call)?;
            }
            if !has_nested {
                self.rows.push(&[self.shape.build(&self.row, call.arena)?])?;
            }
            call.context.check_interrupts()?;
        }
        level.columns.iter().for_each(|&(place, _)| self.row[place] = Datum::Null);
        Ok(!items.is_empty())
    }
}

fn table<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Box<dyn Generator>> {
    let (mut questions, mut width) = (arguments[2..].as_chunks().0.iter().copied().map(Asked), 0);
    let (Some(first), Some(shape)) = (questions.next(), Shape::named(call.result_type)) else {
        unreachable!("the binder describes the table")
    };
    let level = Level::read(first, &mut questions, &mut width)?;
    let (variables, row) = (Jsonb::from_datum(arguments[1]), vec![Datum::Null; width]);
    let mut table = Table { shape, variables, row, rows: Rows::new(call, &[]) };
    if !arguments[0].is_null() {
        table.expand(&level, Jsonb::from_datum(arguments[0]), call)?;
    }
    table.rows.finish()
}
