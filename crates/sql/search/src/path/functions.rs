//! `@?`, `@@` and the `jsonb_path_*` functions.

use super::walk::{Items, Place, Walk};
use super::{Item, parsed, unless_of_data};
use crate::Rows;
use unlatch_functions::declare::{Declaration, Topic, defaults, function, named, operator};
use unlatch_functions::value::*;
use unlatch_functions::{Call, Function, Generator, Volatility};
use unlatch_types::json::{self, Builder, Event, Kind, Sink};
use unlatch_types::jsonpath::Path;
use unlatch_types::{Bump, Datum, Result, SqlError, SqlState, Type};

const NAMES: &[&str] = &["target", "path", "vars", "silent"];
const DEFAULTS: &[&str] = &["{}", "false"];

macro_rules! path_functions {
    ($suffix:literal $volatility:ident $uses_zone:literal) => {
        path_functions!($suffix $volatility $uses_zone:
            "exists" -> Nullable<Bool>, exists;
            "match" -> Nullable<Bool>, verdict;
            "query_array" -> Parsed, array;
            "query_first" -> Nullable<Parsed>, first;
        )
    };
    ($suffix:literal $volatility:ident $uses_zone:literal: $($name:literal -> $result:ty, $method:ident;)*) => {
        declare! {$(
            #[function(concat!("jsonb_path_", $name, $suffix)), named(NAMES), defaults(DEFAULTS)]
            $volatility fn[call](root: Parsed, path: Jsonpath, variables: Parsed, is_silent: Bool) -> $result {
                Question { root, path: &*parsed(path)?, variables, is_silent, uses_zone: $uses_zone }.$method(call)
            }
        )*}
    };
}

const QUERY: &[Type] = &[Type::Jsonb, Type::Jsonpath, Type::Jsonb, Type::Bool];

pub(crate) const TOPIC: Topic = &[
    path_functions!("" Immutable false),
    path_functions!("_tz" Stable true),
    &[
        Declaration::Function(
            &[function("jsonb_path_query"), named(NAMES), defaults(DEFAULTS)],
            Function::set_returning(QUERY, Type::Jsonb, rows::<false>),
        ),
        Declaration::Function(
            &[function("jsonb_path_query_tz"), named(NAMES), defaults(DEFAULTS)],
            Function {
                volatility: Volatility::Stable,
                ..Function::set_returning(QUERY, Type::Jsonb, rows::<true>)
            },
        ),
    ],
    declare! {
        #[operator("@?"), function("jsonb_path_exists_opr")]
        Immutable fn[call](root: Parsed, path: Jsonpath) -> Nullable<Bool> { Question::plain(root, &*parsed(path)?).exists(call) }

        #[operator("@@"), function("jsonb_path_match_opr")]
        Immutable fn[call](root: Parsed, path: Jsonpath) -> Nullable<Bool> { Question::plain(root, &*parsed(path)?).verdict(call) }
    },
];

pub(super) struct Question<'v> {
    pub root: json::Jsonb<'v>,
    pub path: &'v Path,
    pub variables: json::Jsonb<'v>,
    /// An error in the data ends the search, and is not reported.
    pub is_silent: bool,
    pub uses_zone: bool,
}

impl<'v> Question<'v> {
    fn plain(root: json::Jsonb<'v>, path: &'v Path) -> Self {
        Self { root, path, variables: json::Jsonb::EMPTY_OBJECT, is_silent: true, uses_zone: false }
    }

    fn start<'w, 'c, 'a>(
        &self,
        call: &'w mut Call<'c, 'a>,
    ) -> Result<(Walk<'w, 'c, 'a, 'v>, Place<'v>)> {
        let &Self { root, variables, uses_zone, .. } = self;
        if variables.kind() != Kind::Object {
            return Err(SqlError::invalid_parameter("\"vars\" argument is not an object"));
        }
        let is_lax = !self.path.is_strict;
        let place = Place { current: Item::Json(root), last_index: 0, is_lenient: is_lax };
        Ok((Walk { call, root, variables, is_lax, uses_zone, steps: 0, made_objects: 0 }, place))
    }

    fn reported<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        if self.is_silent { unless_of_data(outcome) } else { outcome.map(Some) }
    }

    pub fn items<'a: 'v>(&self, call: &mut Call<'_, 'a>) -> Result<Items<'v>> {
        let ((mut walk, place), mut items) = (self.start(call)?, Items::new());
        self.reported(walk.evaluate(&self.path.body, &[], place, &mut items)).map(|_| items)
    }

    pub fn exists<'a: 'v>(&self, call: &mut Call<'_, 'a>) -> Result<Option<bool>> {
        let (mut walk, place) = self.start(call)?;
        self.reported(walk.exists(&self.path.body, place))
    }

    fn verdict<'a: 'v>(&self, call: &mut Call<'_, 'a>) -> Result<Option<bool>> {
        match self.items(call)?[..] {
            [Item::Json(only)] if only.kind() == Kind::Boolean => Ok(Some(only.is_true())),
            [Item::Json(only)] if only.kind() == Kind::Null => Ok(None),
            _ => self.reported(Err(SqlError::new(
                SqlState::SINGLETON_SQL_JSON_ITEM_REQUIRED,
                "single boolean result is expected",
            ))),
        }
    }

    fn array<'a: 'v>(&self, call: &mut Call<'_, 'a>) -> Result<json::Jsonb<'a>> {
        wrapped(&self.items(call)?, call.arena)
    }

    fn first<'a: 'v>(&self, call: &mut Call<'_, 'a>) -> Result<Option<json::Jsonb<'a>>> {
        Ok(self.items(call)?.first().map(|item| item.to_json(call.arena)))
    }
}

pub(super) fn wrapped<'a>(items: &[Item<'_>], arena: &'a Bump) -> Result<json::Jsonb<'a>> {
    let mut builder = Builder::default();
    builder.push(Event::OpenArray)?;
    for item in items {
        builder.push(Event::Value(json::Json::Binary(item.to_json(arena))))?;
    }
    builder.push(Event::Close).map(|()| builder.finish(arena))
}

fn rows<'a, const USES_ZONE: bool>(
    call: &mut Call<'_, 'a>,
    arguments: &[Datum<'a>],
) -> Result<Box<dyn Generator>> {
    let ([root, variables], path) =
        ([0, 2].map(|at| json::Jsonb::from_datum(arguments[at])), &*parsed(arguments[1])?);
    let mut rows = Rows::new(call, &[]);
    for item in (Question {
        root,
        path,
        variables,
        is_silent: arguments[3].is_true(),
        uses_zone: USES_ZONE,
    })
    .items(call)?
    {
        rows.push(&[item.to_json(call.arena).to_datum()])?;
    }
    rows.finish()
}
