//! JSON_TABLE, as a call of one set-returning function.

use super::range::Range;
use super::scope::Clause;
use crate::binder::Binder;
use crate::error::{At, malformed, required, syntax_error};
use crate::expression::{JsonQuestion, resolve_type};
use crate::{Expr, FunctionRows, Location, OutputColumn, Source};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{JsonTable, JsonTableColumn, JsonTablePathSpec};
use pg_raw_parse::raw::JsonBehaviorType::{
    JSON_BEHAVIOR_EMPTY, JSON_BEHAVIOR_EMPTY_ARRAY, JSON_BEHAVIOR_ERROR,
};
use pg_raw_parse::raw::JsonExprOp::{JSON_EXISTS_OP, JSON_QUERY_OP, JSON_VALUE_OP};
use pg_raw_parse::raw::JsonTableColumnType::{
    JTC_EXISTS, JTC_FOR_ORDINALITY, JTC_NESTED, JTC_REGULAR,
};
use pg_raw_parse::raw::{JsonQuotes, JsonWrapper};
use std::collections::HashSet;
use unlatch_search::{STANDARD_TABLE, clause};
use unlatch_types::json::{Jsonb, Layout};
use unlatch_types::{Bump, Datum, Field, Result, Shape, SqlError, SqlState, Type, Typmod};

const MAX_COLUMNS: usize = 1600;

#[derive(Default)]
struct Description<'n> {
    arguments: Vec<Expr>,
    fields: Vec<Field>,
    /// Columns and paths share them.
    names: HashSet<&'n str>,
    /// For an error in a path that yields rows.
    clauses: i32,
}

impl<'n> Description<'n> {
    fn claim(&mut self, name: &'n str) -> Result<()> {
        if !self.names.insert(name) {
            let message = format!("duplicate JSON_TABLE column or path name: {name}");
            return Err(SqlError::new(SqlState::DUPLICATE_ALIAS, message));
        }
        if self.names.len() > MAX_COLUMNS {
            return Err(SqlError::new(
                SqlState::TOO_MANY_COLUMNS,
                format!("JSON_TABLE can have at most {MAX_COLUMNS} columns"),
            ));
        }
        Ok(())
    }

    /// A question that has only a path and clauses.
    fn mark(&mut self, path: Expr, clauses: i32) {
        let [on_empty, on_error] = [(); 2].map(|()| Expr::null(Type::Int4));
        self.arguments.extend([
            path,
            Expr::integer(clauses),
            Expr::integer(-1),
            on_empty,
            on_error,
        ]);
    }
}

impl Binder<'_> {
    pub(super) fn json_table(&mut self, table: &JsonTable) -> Result<(Source, Range)> {
        self.scope().clause = Clause::FromFunction;
        let clauses = match table.on_error().map(|it| it.btype) {
            None | Some(JSON_BEHAVIOR_EMPTY | JSON_BEHAVIOR_EMPTY_ARRAY) => 0,
            Some(JSON_BEHAVIOR_ERROR) => clause::FAILS_ON_ERROR,
            Some(_) => {
                return Err(syntax_error("invalid ON ERROR behavior").at(Location(table.location)));
            }
        };
        let arguments = self.json_subject(required(table.context_item())?, table.passing())?;
        let mut all = Description { arguments, clauses, ..Description::default() };
        self.json_rows(required(table.pathspec())?, table.columns().iter().collect(), &mut all)?;
        if all.arguments.iter().any(|it| it.find(Expr::is_set_call).is_some()) {
            return Err(SqlError::unsupported("a set-returning function in JSON_TABLE"));
        }
        let shape = Shape::anonymous(all.fields);
        let (ty, types) =
            (shape.composite_type(), Vec::from_iter(all.arguments.iter().map(|it| it.ty)));
        let (mut rows, mut columns) = (FunctionRows::default(), Vec::new());
        rows.calls.push(Expr::call(STANDARD_TABLE.instance(&types, ty), all.arguments, ty));
        for (place, field) in shape.fields().iter() {
            let value = Expr::column(0, 0, ty, Typmod::NONE).field(place, field);
            columns.push(OutputColumn::computed(&field.name, &value));
            rows.values.push(value);
        }
        Ok((Source::Functions(rows.into()), Range::new(Some("json_table"), columns)))
    }

    /// A path's own columns come before those of the paths nested in it.
    fn json_rows<'n>(
        &mut self,
        path: &'n JsonTablePathSpec,
        columns: Vec<&'n JsonTableColumn>,
        all: &mut Description<'n>,
    ) -> Result<()> {
        SqlError::check_stack()?;
        path.name().map_or(Ok(()), |name| all.claim(name))?;
        all.mark(self.path_operand(path.string())?, clause::OPENS_ROWS | all.clauses);
        if columns.iter().filter(|it| it.coltype == JTC_FOR_ORDINALITY).count() > 1 {
            return Err(syntax_error("only one FOR ORDINALITY column is allowed"));
        }
        for column in columns.iter().filter(|it| it.coltype != JTC_NESTED) {
            self.json_column(column, all).at(Location(column.location))?;
        }
        for nested in columns.iter().filter(|it| it.coltype == JTC_NESTED) {
            let column = |node| {
                if let Node::JsonTableColumn(column) = node { Ok(column) } else { Err(malformed()) }
            };
            self.json_rows(
                required(nested.pathspec())?,
                nested.columns().iter().map(column).collect::<Result<_>>()?,
                all,
            )?;
        }
        all.mark(Expr::null(Type::Jsonpath), clause::CLOSES_ROWS);
        Ok(())
    }

    fn json_column<'n>(
        &mut self,
        column: &'n JsonTableColumn,
        all: &mut Description<'n>,
    ) -> Result<()> {
        let (name, &JsonTableColumn { coltype, wrapper, quotes, .. }) =
            (required(column.name())?, column);
        all.claim(name)?;
        if coltype == JTC_FOR_ORDINALITY {
            all.mark(Expr::null(Type::Jsonpath), clause::ORDINALITY);
            all.fields.push(Field::new(name, Type::Int4, Typmod::NONE));
            return Ok(());
        }
        let (ty, typmod) = resolve_type(self, required(column.type_name())?)?;
        let is_scalar =
            !matches!(ty.base(), Type::Json | Type::Jsonb | Type::Array(_)) && !ty.is_composite();
        let is_plain = quotes == JsonQuotes::JS_QUOTES_UNSPEC && wrapper == JsonWrapper::JSW_UNSPEC;
        let op = match coltype {
            JTC_EXISTS => JSON_EXISTS_OP,
            JTC_REGULAR if is_scalar && is_plain => JSON_VALUE_OP,
            _ => JSON_QUERY_OP,
        };
        let path = match column.pathspec() {
            Some(path) => self.path_operand(path.string())?,
            None => {
                let arena = Bump::new();
                let text = [
                    &b"$."[..],
                    &Jsonb::of_string(name.as_bytes(), &arena).to_text(Layout::SPACED),
                ]
                .concat();
                let path = Type::Jsonpath.parse_text(
                    Datum::Bytes(&text).as_str(),
                    self.environment.context(),
                    &arena,
                )?;
                Expr::constant(path.into(), Type::Jsonpath)
            }
        };
        let (on_empty, on_error) = (column.on_empty(), column.on_error());
        all.arguments.extend(self.json_question(
            path,
            &JsonQuestion { op, wrapper, quotes, on_empty, on_error, ty, typmod },
        )?);
        all.fields.push(Field::new(name, ty, typmod));
        Ok(())
    }
}
