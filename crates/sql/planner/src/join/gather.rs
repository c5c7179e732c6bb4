//! Turns FROM and WHERE into a [`Group`], merging in the subqueries that can be joined instead.

use super::graph::{ConditionId, Graph, Group, Item, Origin};
use super::push_down::{push_down, push_into_sides, wraps_set_operation};
use crate::subquery::output_counts;
use crate::{Expr, JoinKind, Node, Planner, StoredTable};
use std::sync::Arc;
use unlatch_binder::{self as bound, ExprKind, Quantified, Select, Source};
use unlatch_catalog::{Rows, Table};
use unlatch_types::{Result, SqlError};

/// Merging a subquery copies a computed column to each of its uses, and nesting multiplies that.
const MAX_COPIES: usize = 256;

/// The part of a query that yields its rows.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub from: Option<&'a Source>,
    pub filter: Option<&'a bound::Expr>,
}

/// What the surroundings of a source imply for it.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    /// A condition on the row of FROM that only some of the source's rows will meet.
    filter: Option<&'a bound::Expr>,
    /// An outer join may make all its columns NULL.
    is_nullable: bool,
    /// How often each use of one of its columns will be repeated, at most.
    copies: usize,
}

impl Place<'_> {
    pub const TOP: Self = Self { filter: None, is_nullable: false, copies: 1 };
}

impl<'a> Input<'a> {
    pub fn of(query: &'a Select) -> Self {
        Self { from: query.from.as_ref(), filter: query.filter.as_ref() }
    }

    /// How often each column of FROM is read, if it has subqueries for which that matters.
    fn uses(self, values: &[&'a bound::Expr]) -> Vec<usize> {
        let (mut own, mut queries) = (Vec::new(), Vec::new());
        self.from.inspect(|source| source.parts(&mut own, &mut queries));
        let Some(source) = self.from.filter(|it| !queries.is_empty() || reads_with(it)) else {
            return Vec::new();
        };
        let mut uses = vec![0; source.width()];
        let mut count = |expr: &bound::Expr, level| match expr.kind {
            ExprKind::Column { depth, index } if depth == level => uses[index] += 1,
            _ => {}
        };
        own.iter().chain(values).chain(&self.filter).for_each(|expr| expr.walk(0, &mut count));
        queries.into_iter().for_each(|query| query.walk(1, &mut count));
        uses
    }
}

impl Planner<'_> {
    /// Adds the input to the group, and returns the values in terms of the graph.
    pub(super) fn gather(
        &mut self,
        input: Input<'_>,
        values: &[&bound::Expr],
        place: Place,
        group: &mut Group,
    ) -> Result<Vec<Expr>> {
        self.in_frame(Vec::new(), |planner| {
            if let Some(source) = input.from {
                planner.source(
                    source,
                    &input.uses(values),
                    Place { filter: input.filter, ..place },
                    group,
                )?;
            }
            let values = planner.lower_all(values.iter().copied())?;
            planner.restrict(input.filter, group)?;
            Ok(values)
        })
    }

    fn graph(&mut self) -> &mut Graph {
        self.graphs.last_mut().expect("`rows` has started a graph")
    }

    /// The row of FROM, as far as it has been gathered.
    fn row(&mut self) -> &mut Vec<Expr> {
        &mut self.frames.last_mut().expect("`gather` has started a frame").values
    }

    fn source(
        &mut self,
        source: &Source,
        uses: &[usize],
        place: Place,
        group: &mut Group,
    ) -> Result<()> {
        SqlError::check_stack()?;
        let subquery = match source {
            Source::Subquery(query) => Some(&**query),
            Source::Shared(shared) => self.slots.inline(shared),
            _ => None,
        };
        let values = match source {
            Source::Join(join) => return self.join(join, uses, place, group),
            _ if let Some(query) = subquery => {
                let uses = &uses[self.row().len()..][..source.width()];
                self.subquery_source(query, uses, place, group)?
            }
            Source::Table(table) if matches!(table.rows, Rows::Stored { .. }) => {
                let origin = Origin::Table(StoredTable::new(table.clone())?);
                self.relation(source.width(), origin, group)
            }
            Source::SetOperation(operation) => {
                let operation = push_into_sides(operation, place.filter, self.row().len());
                self.computed(source.width(), group, |planner| planner.set_operation(&operation))?
            }
            _ => self.computed(source.width(), group, |planner| planner.source_node(source))?,
        };
        self.row().extend(values);
        Ok(())
    }

    /// The rows of a source that has no relations within it, and is no stored table.
    fn source_node(&mut self, source: &Source) -> Result<Node> {
        Ok(match source {
            Source::Table(view) => {
                let keys = self.host.system_keys(view);
                Node::SystemView(Box::new(crate::SystemView::new(view.clone(), keys)))
            }
            Source::Values(rows) => Node::Values(
                rows.iter().map(|row| self.lower_sideways(row)).collect::<Result<_>>()?,
            ),
            Source::Functions(rows) => self.function_rows(rows)?,

            Source::Shared(shared) => self.shared(shared)?,
            Source::WorkingTable(table) => self.working_table(table)?,
            Source::Subquery(_) | Source::Join(_) | Source::SetOperation(_) => {
                return Err(SqlError::internal("a source is planned apart from its graph"));
            }
        })
    }

    /// Lowers expressions of a source, which gets any columns in them from a loop join.
    pub(crate) fn lower_sideways(&mut self, exprs: &[bound::Expr]) -> Result<Vec<Expr>> {
        let around = std::mem::replace(&mut self.node_level, self.level + 1);
        let lowered = self.lower_all(exprs);
        self.node_level = around;
        lowered
    }

    fn relation(&mut self, width: usize, origin: Origin, group: &mut Group) -> Vec<Expr> {
        let graph = self.graph();
        let relation = graph.add_relation(width, origin);
        group.items.push(Item::Relation(relation));
        graph.relations[relation].columns.clone().map(Expr::Column).collect()
    }

    fn computed(
        &mut self,
        width: usize,
        group: &mut Group,
        plan: impl FnOnce(&mut Self) -> Result<Node>,
    ) -> Result<Vec<Expr>> {
        let node = plan(self)?;
        let lateral = std::mem::take(&mut self.graph().passed);
        Ok(self.relation(width, Origin::Computed { node, lateral }, group))
    }

    fn subquery_source(
        &mut self,
        query: &Select,
        uses: &[usize],
        place: Place,
        group: &mut Group,
    ) -> Result<Vec<Expr>> {
        let used = query.output.values.iter().zip(uses).filter(|&(_, &uses)| uses > 0);
        let used: Vec<_> = used.map(|(value, _)| value).collect();
        let is_computed = used.iter().any(|it| !matches!(it.kind, ExprKind::Column { .. }));
        let most = uses.iter().copied().max().unwrap_or(1).max(1 + usize::from(is_computed));
        let copies = place.copies.saturating_mul(most);
        let merges = (is_plain(query) || guarded_table(query).is_some())
            && query.order.is_empty()
            && !(is_computed && copies > MAX_COPIES)
            && (!place.is_nullable || used.iter().all(|value| follows_nulls(value)));
        let filter = place.filter.filter(|_| !merges || wraps_set_operation(query));
        let query = push_down(query, filter, self.row().len());
        if !merges {
            return self.computed(uses.len(), group, |planner| planner.nested(&query));
        }
        let mut values = self.merge(&query, &used, Place { copies, ..place }, group)?.into_iter();
        let value = |&uses: &usize| if uses > 0 { values.next() } else { None };
        Ok(uses.iter().map(value).map(|value| value.unwrap_or(Expr::NULL)).collect())
    }

    fn merge(
        &mut self,
        query: &Select,
        values: &[&bound::Expr],
        place: Place,
        group: &mut Group,
    ) -> Result<Vec<Expr>> {
        self.level += 1;
        let values = match guarded_table(query) {
            Some(table) => self.gather_guarded(table, query.filter.as_ref(), values, group),
            None => self.gather(Input::of(query), values, place, group),
        };
        self.level -= 1;
        values
    }

    /// Adds a table whose scan tests this filter before any other condition.
    fn gather_guarded(
        &mut self,
        table: &Arc<Table>,
        filter: Option<&bound::Expr>,
        values: &[&bound::Expr],
        group: &mut Group,
    ) -> Result<Vec<Expr>> {
        let (relation, origin) =
            (self.graph().relations.len(), Origin::Table(StoredTable::new(table.clone())?));
        let row = self.relation(table.columns.len(), origin, group);
        self.in_frame(row, |planner| {
            planner.graph().relations[relation].guards = planner.add_conditions(filter)?;
            planner.lower_all(values.iter().copied())
        })
    }

    fn join(
        &mut self,
        join: &bound::Join,
        uses: &[usize],
        place: Place,
        group: &mut Group,
    ) -> Result<()> {
        use bound::JoinKind::{Full, Inner, Left, Right};
        let (mut left, mut right) = (Group::default(), Group::default());
        let place = |is_nullable| Place { is_nullable: place.is_nullable || is_nullable, ..place };
        self.source(&join.left, uses, place(matches!(join.kind, Right | Full)), &mut left)?;
        self.source(&join.right, uses, place(matches!(join.kind, Left | Full)), &mut right)?;
        let condition = join.condition.as_ref();
        match (join.kind, left, right) {
            (Inner, left, right) => {
                group.absorb(left);
                group.absorb(right);
                self.restrict(condition, group)?;
            }
            (Left, kept, optional) | (Right, optional, kept) => {
                let on = self.add_conditions(condition)?;
                group.absorb(kept);
                group.items.push(Item::Attached { kind: JoinKind::Left, group: optional, on });
            }
            (Full, left, right) => {
                let on = self.add_conditions(condition)?;
                group.items.push(Item::Full { sides: [left, right], on });
            }
        }
        Ok(())
    }

    fn add_conditions(&mut self, filter: Option<&bound::Expr>) -> Result<Vec<ConditionId>> {
        let conditions = self.conditions(filter)?;
        Ok(conditions.into_iter().map(|expr| self.graph().add_condition(expr)).collect())
    }

    /// Adds a filter's conditions to the group: as semi and anti joins, where they can be.
    fn restrict(&mut self, filter: Option<&bound::Expr>, group: &mut Group) -> Result<()> {
        let mut joins = Vec::new();
        let rest = filter.into_iter().flat_map(bound::Expr::conjuncts).filter(|&condition| {
            let join = as_join(condition);
            joins.extend(join);
            join.is_none()
        });
        for expr in self.conjunction(rest)? {
            group.conditions.push(self.graph().add_condition(expr));
        }
        for (kind, query, test) in joins {
            let mut inner = Group::default();
            let on = match test {
                Some(test) => self.test_conditions(test, &mut inner)?,
                None => self.merge(query, &[], Place::TOP, &mut inner).map(|_| Vec::new())?,
            };
            group.items.push(Item::Attached { kind, group: inner, on });
        }
        Ok(())
    }

    fn test_conditions(
        &mut self,
        test: &Quantified,
        inner: &mut Group,
    ) -> Result<Vec<ConditionId>> {
        let mut row = self.lower_all(&test.values)?;
        row.extend(self.subquery_source(&test.query, &vec![1; row.len()], Place::TOP, inner)?);
        self.in_frame(row, |planner| planner.add_conditions(Some(&test.test)))
    }
}

fn reads_with(source: &Source) -> bool {
    match source {
        Source::Join(join) => reads_with(&join.left) || reads_with(&join.right),
        _ => matches!(source, Source::Shared(_)),
    }
}

/// The table of a barrier that does nothing but leave out some of that table's rows.
pub(crate) fn guarded_table(query: &Select) -> Option<&Arc<Table>> {
    let Some(Source::Table(table)) = &query.from else { return None };
    let is_stored = matches!(table.rows, Rows::Stored { .. });
    (query.is_barrier && is_stored && keeps_rows(query)).then_some(table)
}

fn is_plain(query: &Select) -> bool {
    !query.is_barrier && keeps_rows(query)
}

/// Whether, order aside, its rows are those of its FROM and WHERE, one for one.
fn keeps_rows(query: &Select) -> bool {
    let Select { grouping, offset, limit, .. } = query;
    grouping.is_none()
        && query.locks.is_empty()
        && offset.is_none()
        && limit.is_none()
        && !output_counts(query)
        && !query.is_volatile()
}

/// Whether a value is NULL when all its query's columns are, and so may be computed after an
/// outer join as well as before.
fn follows_nulls(value: &bound::Expr) -> bool {
    match &value.kind {
        ExprKind::Column { depth, .. } => *depth == 0,
        ExprKind::Call { function, arguments } => {
            function.strict && arguments.iter().any(follows_nulls)
        }
        _ => false,
    }
}

/// Reads IN, EXISTS or NOT EXISTS, if it depends on the row and may be tested in any order.
pub(crate) fn as_join(condition: &bound::Expr) -> Option<(JoinKind, &Select, Option<&Quantified>)> {
    let join = match &condition.kind {
        ExprKind::Exists(query) if is_plain(query) => (JoinKind::Semi, &**query, None),
        ExprKind::Not(operand) => match &operand.kind {
            ExprKind::Exists(query) if is_plain(query) => (JoinKind::Anti, &**query, None),
            _ => return None,
        },
        ExprKind::Quantified(test) if !test.is_single => {
            (JoinKind::Semi, &*test.query, Some(&**test))
        }
        _ => return None,
    };
    let (mut reads_row, mut is_volatile) = (false, false);
    condition.walk(0, &mut |expr, level| {
        reads_row |= matches!(expr.kind, ExprKind::Column { depth, .. } if depth == level);
        is_volatile |= expr.is_volatile_call();
    });
    (reads_row && !is_volatile).then_some(join)
}
