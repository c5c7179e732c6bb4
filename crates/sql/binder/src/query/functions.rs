//! Functions in FROM.

use super::output::column_name;
use super::range::Range;
use super::scope::Clause;
use crate::binder::Binder;
use crate::error::{At, malformed, required, syntax_error};
use crate::expression::resolve_type;
use crate::names::{identifiers, repeated_column};
use crate::{Expr, ExprKind, FunctionRows, Location, OutputColumn, Source};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{Alias, ColumnDef, RangeFunction};
use unlatch_functions::Function;
use unlatch_types::{Field, OwnedDatum, Result, Shape, SqlError, SqlState, Type, Typmod};

impl Binder<'_> {
    pub(super) fn function_source(&mut self, item: &RangeFunction) -> Result<(Source, Range)> {
        self.scope().clause = Clause::FromFunction;
        let mut calls = self.table_calls(item)?;
        let outer: Vec<_> = item.coldeflist().iter().collect();
        if let Some(first) = outer.first() {
            check_outer_definitions(item, &calls).at(Location(first.location))?;
            calls[0].definitions = outer;
        }
        let alias = item.alias().and_then(Alias::aliasname);
        let (name, is_alone) = (alias.unwrap_or(calls[0].name), calls.len() == 1);
        let (mut rows, mut columns) = (FunctionRows::default(), Vec::new());
        for (index, call) in calls.into_iter().enumerate() {
            let value = with_definitions(self, call.value, &call.definitions)?;
            let result = Expr::column(0, index, value.ty, value.typmod);
            let mut add = |name: &str, value: Expr, origin| {
                columns.push(OutputColumn { origin, ..OutputColumn::computed(name, &value) });
                rows.values.push(value);
            };
            match Shape::of(value.ty, value.typmod) {
                None => add(
                    own_column(&value).unwrap_or(if is_alone { name } else { call.name }),
                    result,
                    None,
                ),
                Some(shape) => {
                    for (number, it) in self.known_fields(shape).into_iter().enumerate() {
                        let (stated, mut value) = (
                            call.definitions.get(number),
                            result.clone().field(it.place, it.field),
                        );
                        if stated.is_some() {
                            value = self.constrained(value)?;
                        }
                        add(
                            stated.and_then(|it| it.colname()).unwrap_or(&it.name),
                            value,
                            it.origin,
                        );
                    }
                }
            }
            rows.calls.push(value);
        }
        if item.ordinality {
            let number = Expr::column(0, rows.calls.len(), Type::Int8, Typmod::NONE);
            columns.push(OutputColumn::computed("ordinality", &number));
            rows.values.push(number);
        }
        // Names in an alias go by position.
        let renamed = item.alias().map_or(0, |alias| alias.colnames().len());
        self.pin_columns(columns.iter().take(renamed).map(|it| it.origin));
        let is_scalar = rows.values.len() == 1 && !rows.calls[0].ty.is_composite();
        Ok((Source::Functions(rows.into()), Range { is_scalar, ..Range::new(Some(name), columns) }))
    }

    fn table_calls<'n>(&mut self, item: &'n RangeFunction) -> Result<Vec<TableCall<'n>>> {
        let mut calls = Vec::new();
        for entry in item.functions() {
            let entry = required(entry.as_node_list())?;
            let definitions = listed_definitions(entry)?;
            let (node, mut values) = (required(entry.first())?, Vec::new());
            match node {
                // `unnest(a, b)` stands for `unnest(a), unnest(b)`.
                Node::FuncCall(call)
                    if call.args().len() > 1
                        && definitions.is_empty()
                        && identifiers(call.funcname())? == ["unnest"] =>
                {
                    for array in self.expressions(call.args())? {
                        values.push(self.builtin_call("unnest", vec![array])?);
                    }
                }
                _ => values.push(self.expression(node)?),
            }
            for value in values {
                let mut operands = value.operands().into_iter();
                if let Some(inner) = operands.find_map(|operand| operand.find(Expr::is_set_call)) {
                    let message = "set-returning functions must appear at top level of FROM";
                    return Err(
                        SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).at(inner.location)
                    );
                }
                calls.push(TableCall {
                    name: column_name(node),
                    value,
                    definitions: definitions.clone(),
                });
            }
        }
        Ok(calls)
    }
}

/// The columns that an entry of ROWS FROM lists after its call.
pub(crate) fn listed_definitions(entry: &NodeList) -> Result<Vec<&ColumnDef>> {
    let listed = entry.get(1).and_then(|it| it.as_node_list()).into_iter().flatten();
    listed.map(|node| node.try_into().map_err(|_| malformed())).collect()
}

struct TableCall<'n> {
    name: &'n str,
    value: Expr,
    definitions: Vec<&'n ColumnDef>,
}

/// The name of a function's only OUT parameter.
fn own_column(call: &Expr) -> Option<&'static str> {
    let ExprKind::Call { function, .. } = &call.kind else { return None };
    function.columns.first().map(|column| column.0)
}

/// A list after the alias is that of the only function.
fn check_outer_definitions(item: &RangeFunction, calls: &[TableCall<'_>]) -> Result<()> {
    let (message, hint) = match calls {
        [only] if !only.definitions.is_empty() => {
            return Err(syntax_error(
                "multiple column definition lists are not allowed for the same function",
            ));
        }
        [_] if item.ordinality => (
            "WITH ORDINALITY cannot be used with a column definition list",
            "Put the column definition list inside ROWS FROM().",
        ),
        [_] => return Ok(()),
        _ if item.is_rowsfrom => (
            "ROWS FROM() with multiple functions cannot have a column definition list",
            "Put a separate column definition list for each function inside ROWS FROM().",
        ),
        _ => (
            "UNNEST() with multiple arguments cannot have a column definition list",
            "Use separate UNNEST() calls inside ROWS FROM(), and attach a column definition list to each one.",
        ),
    };
    Err(syntax_error(message).with_hint(hint))
}

/// Makes a call that returns `record` return the columns that are listed for it.
fn with_definitions(
    binder: &mut Binder<'_>,
    call: Expr,
    definitions: &[&ColumnDef],
) -> Result<Expr> {
    let declared = match &call.kind {
        ExprKind::Call { function, .. } => Some(function.declared().result),
        _ => None,
    };
    let own_shape = Shape::of(call.ty, call.typmod);
    let has_parameters = declared == Some(Type::Record) && own_shape.is_some();
    let problem = match (definitions.is_empty(), call.ty) {
        (true, Type::Record) if !has_parameters => "is required for functions returning \"record\"",
        (true, _) => return Ok(call),
        (false, Type::Record) if has_parameters => {
            "is redundant for a function with OUT parameters"
        }
        (false, Type::Record) => return with_shape(binder, call, own_shape, definitions),
        (false, ty) if ty.is_composite() => {
            "is redundant for a function returning a named composite type"
        }
        (false, _) => "is only allowed for functions returning \"record\"",
    };
    let location = definitions.first().map_or(call.location, |first| Location(first.location));
    Err(syntax_error(format!("a column definition list {problem}")).at(location))
}

/// Whether a call fills in a record that it is given, and is given none.
fn is_populated(function: &Function, arguments: &[Expr]) -> bool {
    function.built_in_name().contains("_populate_record")
        && arguments[0].kind == ExprKind::Constant(OwnedDatum::Null)
}

fn with_shape(
    binder: &mut Binder<'_>,
    call: Expr,
    own: Option<Shape>,
    definitions: &[&ColumnDef],
) -> Result<Expr> {
    let mut fields: Vec<Field> = Vec::with_capacity(definitions.len());
    for definition in definitions {
        let name = required(definition.colname())?;
        if fields.iter().any(|field| field.name == name) {
            return Err(repeated_column(name));
        }
        let (ty, typmod) = resolve_type(binder, required(definition.type_name())?)?;
        fields.push(Field::new(name, ty, typmod));
    }
    match (own, &call.kind) {
        (Some(own), _)
            if own.fields().iter().map(|it| it.1.ty).eq(fields.iter().map(|it| it.ty)) =>
        {
            Ok(call)
        }
        (Some(_), _) => {
            let message = "function return row and query-specified return row do not match";
            Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message))
        }
        // The function builds whichever composite type it is told to return.
        (None, ExprKind::Call { function, arguments })
            if function.declared().result == Type::Record || is_populated(function, arguments) =>
        {
            let ty = Shape::anonymous(fields).composite_type();
            Ok(Expr::call(function.instance(function.arguments, ty), arguments.clone(), ty))
        }
        _ => Err(SqlError::unsupported("a column definition list for records of unknown fields")),
    }
}
