//! The sources of a query's rows.

use super::range::Range;
use super::scope::Clause;
use crate::binder::Binder;
use crate::error::{At, malformed, required, syntax_error};
use crate::{Expr, Join, JoinKind, Location, OutputColumn, Source};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use unlatch_types::{Result, SqlError, SqlState};

/// Each item makes the tree of joins one level higher.
const MAX_FROM_ITEMS: usize = 1000;

impl Binder<'_> {
    /// Binds FROM, whose columns then become visible, after any that the scope has already.
    pub(super) fn sources(&mut self, items: &NodeList) -> Result<Option<Source>> {
        let mut all = None;
        for item in items {
            let first = self.scope().ranges.len();
            let right = self.source(item)?;
            self.scope().check_names(0, first)?;
            all = Some(match all {
                None => right,
                Some(left) => Source::Join(
                    Join { kind: JoinKind::Inner, left, right, condition: None }.into(),
                ),
            });
        }
        Ok(all)
    }

    /// Binds one item. The scope's last range is then the one that has all its columns.
    pub(super) fn source(&mut self, item: Node<'_>) -> Result<Source> {
        if self.scope().ranges.len() > MAX_FROM_ITEMS {
            return Err(SqlError::new(SqlState::STATEMENT_TOO_COMPLEX, "too many items in FROM"));
        }
        let (source, range, alias) = match item {
            Node::RangeVar(name) if let Some((source, range)) = self.named_source(name)? => {
                (source, range, name.alias())
            }
            Node::RangeVar(name) if let Some((source, range)) = self.transition_table(name) => {
                (source, range, name.alias())
            }
            Node::RangeVar(name) => {
                let table = self.table_in_from(name)?;
                let range = Range::of_table(&table);
                let is_locked_view = table.kind() == b'v' && self.is_locked(name)?;
                match is_locked_view.then(|| self.locked_view(&table)).transpose()?.flatten() {
                    Some(it) => {
                        let source = self.locked_rows(it.row.clone())?;
                        (source, Range { derivation: Some(it.into()), ..range }, name.alias())
                    }
                    None => {
                        let range = range.watched(self.watch(&table, false));
                        (self.rows_of(table)?, range, name.alias())
                    }
                }
            }
            Node::RangeSubselect(item) => {
                let Node::SelectStmt(query) = item.subquery() else { return Err(malformed()) };
                self.scope().clause = Clause::FromSubquery;
                let first = if item.lateral { 0 } else { usize::MAX };
                let query = self.seeing_from(first, |binder| binder.select(query))?;
                let range = Range::new(None, query.output.columns.clone());
                (Source::Subquery(query), range, item.alias())
            }
            Node::RangeFunction(item) => {
                let (source, range) = self.function_source(item)?;
                (source, range, item.alias())
            }
            Node::JsonTable(item) => {
                let (source, range) = self.json_table(item)?;
                (source, range, item.alias())
            }
            Node::JoinExpr(join) => {
                let source = self.nested(|binder| binder.join(join))?;
                self.note_source(item);
                return self.marked_if_needed(source);
            }
            Node::RangeTableSample(sample) => self.sampled_table(sample)?,
            _ => return Err(SqlError::unsupported("XMLTABLE")),
        };
        self.scope().add(range.aliased(alias)?);
        self.note_source(if let Node::RangeTableSample(it) = item { it.relation() } else { item });
        self.marked_if_needed(source)
    }

    /// Binds VALUES as a query, in which each column takes the type that suits all rows.
    pub(super) fn values_source(&mut self, lists: &NodeList) -> Result<Source> {
        self.scope().clause = Clause::Values;
        let rows = value_lists(lists)?.into_iter().map(|list| self.expanded_list(list));
        let mut rows = rows.collect::<Result<Vec<Vec<Expr>>>>()?;
        if rows.iter().any(|row| row.len() != rows[0].len()) {
            return Err(syntax_error("VALUES lists must all be the same length"));
        }
        let mut columns = Vec::new();
        for index in 0..required(rows.first())?.len() {
            let values = rows.iter_mut().map(|row| &mut row[index]).collect();
            let (ty, typmod) = self.unify(values, "VALUES")?;
            let name = format!("column{}", index + 1);
            columns.push(OutputColumn { name, ty, typmod, origin: None });
        }
        self.scope().add(Range::new(None, columns));
        Ok(Source::Values(rows))
    }
}

/// The rows of VALUES, which are all of one length.
pub(super) fn value_lists(lists: &NodeList) -> Result<Vec<&NodeList>> {
    let rows = lists.iter().map(|row| required(row.as_node_list())).collect::<Result<Vec<_>>>()?;
    match rows.iter().find(|row| row.len() != rows[0].len()) {
        Some(row) => Err(syntax_error("VALUES lists must all be the same length")
            .at(row.first().map_or(Location::NONE, simple_location))),
        None => Ok(rows),
    }
}

/// Where a value starts that has not been bound, if it is a single token.
pub(super) fn simple_location(node: Node<'_>) -> Location {
    match node {
        Node::A_Const(constant) => Location(constant.location),
        Node::ColumnRef(column) => Location(column.location),
        Node::ParamRef(parameter) => Location(parameter.location),
        Node::SetToDefault(default) => Location(default.location),
        _ => Location::NONE,
    }
}
