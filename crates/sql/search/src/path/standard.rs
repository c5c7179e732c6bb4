//! The work of JSON_EXISTS, JSON_QUERY and JSON_VALUE.

use super::functions::{Question, wrapped};
use super::{Item, parsed, unless_of_data};
use unlatch_functions::declare::RowFunction;
use unlatch_functions::{Call, Function, Volatility, populate};
use unlatch_types::json::{Json, Jsonb, Kind, Layout};
use unlatch_types::{Category, Datum, Result, SqlError, SqlState, Type, Typmod};

/// The clauses of a call, as the bits of one argument.
pub mod clause {
    pub const EXISTS: i64 = 1;
    pub const VALUE: i64 = 2;
    pub const WRAPS_SEVERAL: i64 = 4;
    pub const WRAPS_ALWAYS: i64 = 8;
    pub const OMITS_QUOTES: i64 = 16;
    pub const FAILS_ON_EMPTY: i64 = 32;
    pub const FAILS_ON_ERROR: i64 = 64;
}

const FUNCTION: Function =
    Function { name: "json_query", ..Function::variadic::<Standard>(&[Type::Any], Type::Any) };
static IMMUTABLE: Function = FUNCTION;
static STABLE: Function = Function { volatility: Volatility::Stable, ..FUNCTION };

/// It takes the document, the path, an object of variables, the [`clause`]s, the result's modifier,
/// and the values ON EMPTY and ON ERROR. The type of the result is whatever the call says.
pub fn standard_query(is_immutable: bool) -> &'static Function {
    if is_immutable { &IMMUTABLE } else { &STABLE }
}

struct Standard;

impl RowFunction for Standard {
    fn row<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
        let &[root, path, variables, clauses, typmod, on_empty, on_error] = arguments else {
            unreachable!("the binder counts arguments")
        };
        if root.is_null() || path.is_null() {
            return call.context.check_domains(call.result_type, Datum::Null).map(|()| Datum::Null);
        }
        let ([root, variables], path) = ([root, variables].map(Jsonb::from_datum), &*parsed(path)?);
        let question = Question { root, path, variables, is_silent: false, uses_zone: true };
        let (clauses, typmod) = (clauses.as_int(), Typmod(typmod.as_int() as i32));
        let fails = clauses & clause::FAILS_ON_ERROR != 0;
        let found = answer(&question, clauses, call);
        match if fails { Some(found?) } else { unless_of_data(found)? } {
            None => Ok(on_error),
            Some(None) if clauses & clause::FAILS_ON_EMPTY == 0 => Ok(on_empty),
            Some(None) => Err(SqlError::new(
                SqlState::NO_SQL_JSON_ITEM,
                "no SQL/JSON item found for specified path",
            )),
            Some(Some(value)) => match returned(value, clauses, typmod, call) {
                // The classes of bad data and of broken constraints.
                Err(error) if !fails && matches!(&error.state.as_str()[..2], "22" | "23") => {
                    Ok(on_error)
                }
                outcome => outcome,
            },
        }
    }
}

fn answer<'a: 'v, 'v>(
    question: &Question<'v>,
    clauses: i64,
    call: &mut Call<'_, 'a>,
) -> Result<Option<Jsonb<'a>>> {
    if clauses & clause::EXISTS != 0 {
        return Ok(question.exists(call)?.map(Jsonb::of_bool));
    }
    match &question.items(call)?[..] {
        [] => Ok(None),
        items if clauses & clause::WRAPS_ALWAYS != 0 => wrapped(items, call.arena).map(Some),
        [Item::Json(only)] if clauses & clause::VALUE != 0 && !only.kind().is_scalar() => {
            Err(SqlError::new(
                SqlState::SQL_JSON_SCALAR_REQUIRED,
                "JSON path expression must return single scalar item",
            ))
        }
        [only] => Ok(Some(only.to_json(call.arena))),
        items if clauses & clause::WRAPS_SEVERAL != 0 => wrapped(items, call.arena).map(Some),
        _ => Err(SqlError::new(
            SqlState::MORE_THAN_ONE_SQL_JSON_ITEM,
            "JSON path expression must return single item",
        )),
    }
}

/// As a value of the result's type.
fn returned<'a>(
    value: Jsonb<'a>,
    clauses: i64,
    typmod: Typmod,
    call: &mut Call<'_, 'a>,
) -> Result<Datum<'a>> {
    let ((ty, typmod), arena) = (call.result_type.base_with_typmod(typmod), call.arena);
    let (is_value, is_json) =
        (clauses & clause::VALUE != 0, matches!(ty, Type::Json | Type::Jsonb));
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
        Kind::Null if is_value || !is_json => Datum::Null,
        Kind::String if (is_value && !is_json) || clauses & clause::OMITS_QUOTES != 0 => {
            read(value.payload())?
        }
        Kind::Boolean if is_value && !is_json => read(if value.is_true() { b"t" } else { b"f" })?,
        _ if ty == Type::Jsonb => value.to_datum(),
        _ if is_structured && !is_value => populate(call, ty, typmod, Json::Binary(value))?,
        _ => read(&value.to_text(Layout::SPACED))?,
    };
    call.context.check_domains(call.result_type, result).map(|()| result)
}
