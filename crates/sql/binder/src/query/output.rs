//! Select lists and RETURNING lists: their values, and the names of their columns.

use super::scope::reference_parts;
use crate::binder::Binder;
use crate::error::{At, syntax_error};
use crate::expression::json_column_name;
use crate::{Expr, ExprKind, Location, Output, OutputColumn};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{ColumnRef, ResTarget, SubLink};
use pg_raw_parse::raw::{A_Expr_Kind, MinMaxOp, SQLValueFunctionOp::*, SubLinkType};
use unlatch_types::{Result, SqlError, SqlState};

const MAX_OUTPUT_COLUMNS: usize = 1664;
const NO_NAME: &str = "?column?";

impl OutputColumn {
    pub(crate) fn computed(name: &str, value: &Expr) -> Self {
        Self { name: name.to_owned(), ty: value.ty, typmod: value.typmod, origin: None }
    }
}

impl Binder<'_> {
    /// Untyped literals and parameters stay so: see [`Self::resolve_output`].
    pub(super) fn output<'n>(
        &mut self,
        targets: impl Iterator<Item = &'n ResTarget>,
    ) -> Result<Output> {
        let mut output = Output { values: Vec::new(), columns: Vec::new() };
        for target in targets {
            let part = self.target(target)?;
            output.values.extend(part.values);
            output.columns.extend(part.columns);
            if output.columns.len() > MAX_OUTPUT_COLUMNS {
                let message = format!("target lists can have at most {MAX_OUTPUT_COLUMNS} entries");
                return Err(SqlError::new(SqlState::TOO_MANY_COLUMNS, message));
            }
        }
        Ok(output)
    }

    fn target(&mut self, target: &ResTarget) -> Result<Output> {
        let (value, origin) = match target.val() {
            Node::ColumnRef(reference) if self.variable(reference)?.is_none() => {
                if reference_parts(reference)?.1.is_none() {
                    return self.expanded_star(reference);
                }
                self.described_column(reference)
                    .map(|(value, column)| (value, column.and_then(|it| it.origin)))?
            }
            node if let Some(fields) = self.expanded_row(node)? => {
                let columns = fields
                    .iter()
                    .map(|(name, value)| OutputColumn::computed(name, value))
                    .collect();
                return Ok(Output {
                    values: fields.into_iter().map(|(_, value)| value).collect(),
                    columns,
                });
            }
            node => (self.expression(node)?, None),
        };
        let name = target.name().unwrap_or_else(|| column_name(target.val()));
        let column = OutputColumn { origin, ..OutputColumn::computed(name, &value) };
        let column = name_after_subquery(column, target, &value);
        Ok(Output { values: vec![value], columns: vec![column] })
    }

    pub(crate) fn expanded_star(&mut self, reference: &ColumnRef) -> Result<Output> {
        let location = Location(reference.location);
        self.note_reference(reference);
        self.star(&reference_parts(reference)?.0, location).at(location)
    }

    pub(super) fn star(&mut self, qualifiers: &[&str], location: Location) -> Result<Output> {
        let all = self.starred(qualifiers, location)?;
        self.pin_columns(all.columns.iter().map(|column| column.origin));
        Ok(all)
    }

    fn starred(&mut self, qualifiers: &[&str], location: Location) -> Result<Output> {
        if !qualifiers.is_empty() {
            let (depth, range) = self.find_range(qualifiers)?;
            return Ok(range.star(depth, location));
        }
        let ranges = self.scope().visible().iter().filter(|range| range.shows_columns);
        let all = ranges.map(|range| range.star(0, location)).reduce(|mut all, more| {
            all.values.extend(more.values);
            all.columns.extend(more.columns);
            all
        });
        all.ok_or_else(|| syntax_error("SELECT * with no tables specified is not valid"))
    }

    /// Makes text of the values that are still untyped.
    pub(super) fn resolve_output(&mut self, output: &mut Output) -> Result<()> {
        for (value, column) in output.values.iter_mut().zip(&mut output.columns) {
            self.resolve_unknown(value)?;
            column.ty = value.ty;
        }
        Ok(())
    }
}

/// A scalar subquery is named after its column, which syntax alone may not tell: `(SELECT * ...)`.
fn name_after_subquery(column: OutputColumn, target: &ResTarget, value: &Expr) -> OutputColumn {
    match (target.name(), target.val(), &value.kind) {
        (None, Node::SubLink(_), ExprKind::Subquery(query)) => {
            OutputColumn { name: query.output.columns[0].name.clone(), ..column }
        }
        _ => column,
    }
}

/// The name of a column without an alias. A cast or a CASE lends its own only if what it wraps
/// has none.
pub(crate) fn column_name(mut node: Node<'_>) -> &str {
    let mut outermost = None;
    loop {
        let (fallback, inner) = match node {
            Node::TypeCast(cast) => {
                let type_name = cast.type_name().and_then(|name| name.names().iter().next_back());
                (type_name.and_then(|name| name.sval()), cast.arg())
            }
            Node::CollateClause(clause) => (None, clause.arg()),
            Node::A_Indirection(path) if own_name(node).is_none() => (None, path.arg()),
            Node::CaseExpr(case) => (Some("case"), case.defresult()),
            _ => return own_name(node).or(outermost).unwrap_or(NO_NAME),
        };
        outermost = outermost.or(fallback);
        node = inner;
    }
}

fn own_name(node: Node<'_>) -> Option<&str> {
    match node {
        Node::ColumnRef(column) => column.fields().iter().rev().find_map(Node::as_str),
        Node::FuncCall(call) => call.funcname().iter().rev().find_map(Node::as_str),
        Node::A_Expr(operation) if operation.kind == A_Expr_Kind::AEXPR_NULLIF => Some("nullif"),
        Node::A_ArrayExpr(_) => Some("array"),
        Node::RowExpr(_) => Some("row"),
        Node::MergeSupportFunc(_) => Some("merge_action"),
        Node::A_Indirection(path) => path.indirection().iter().rev().find_map(Node::as_str),
        Node::GroupingFunc(_) => Some("grouping"),
        Node::CoalesceExpr(_) => Some("coalesce"),
        Node::MinMaxExpr(it) if it.op == MinMaxOp::IS_GREATEST => Some("greatest"),
        Node::MinMaxExpr(_) => Some("least"),
        Node::SubLink(link) => subquery_name(link),
        _ if let Some(name) = json_column_name(node) => Some(name),
        Node::SQLValueFunction(keyword) => Some(match keyword.op {
            SVFOP_CURRENT_TIMESTAMP | SVFOP_CURRENT_TIMESTAMP_N => "current_timestamp",
            SVFOP_LOCALTIMESTAMP | SVFOP_LOCALTIMESTAMP_N => "localtimestamp",
            SVFOP_CURRENT_DATE => "current_date",
            SVFOP_CURRENT_TIME | SVFOP_CURRENT_TIME_N => "current_time",
            SVFOP_LOCALTIME | SVFOP_LOCALTIME_N => "localtime",
            SVFOP_CURRENT_ROLE => "current_role",
            SVFOP_CURRENT_USER => "current_user",
            SVFOP_USER => "user",
            SVFOP_SESSION_USER => "session_user",
            SVFOP_CURRENT_CATALOG => "current_catalog",
            SVFOP_CURRENT_SCHEMA => "current_schema",
            _ => return None,
        }),
        _ => None,
    }
}

fn subquery_name(link: &SubLink) -> Option<&str> {
    match (link.sub_link_type, link.subselect()) {
        (SubLinkType::EXISTS_SUBLINK, _) => Some("exists"),
        (SubLinkType::ARRAY_SUBLINK, _) => Some("array"),
        (SubLinkType::EXPR_SUBLINK, Node::SelectStmt(query)) => {
            let target = query.target_list().first()?;
            Some(target.name().unwrap_or_else(|| column_name(target.val())))
        }
        _ => None,
    }
}
