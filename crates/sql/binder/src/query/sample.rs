//! TABLESAMPLE, as a subquery that keeps some of the table's rows.

use super::range::Range;
use super::scope::Clause;
use crate::binder::Binder;
use crate::error::{At, malformed, refuse, required};
use crate::names::identifiers;
use crate::{Expr, ExprKind, Location, Select, Source};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{Alias, RangeTableSample};
use unlatch_catalog::{Rows, SystemColumn};
use unlatch_functions::Construct;
use unlatch_types::{Result, SqlError, SqlState, Type};

/// SYSTEM takes or leaves so many neighbouring rows together, as PostgreSQL does a page.
const SYSTEM_RUN: i32 = 32;

impl Binder<'_> {
    pub(super) fn sampled_table<'n>(
        &mut self,
        sample: &'n RangeTableSample,
    ) -> Result<(Source, Range, Option<&'n Alias>)> {
        let Node::RangeVar(name) = sample.relation() else { return Err(malformed()) };
        let is_query = self.named_source(name)?.is_some() || self.transition_table(name).is_some();
        let table = (!is_query).then(|| self.table_in_from(name)).transpose()?;
        let Some(table) = table.filter(|it| matches!(it.rows, Rows::Stored { .. })) else {
            let message = "TABLESAMPLE clause can only be applied to tables and materialized views";
            return Err(
                SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).at(Location(name.location))
            );
        };
        refuse([(self.is_locked(name)?, "locking the rows of a TABLESAMPLE")])?;
        let own = table.own_columns().len();
        let table = if own < table.columns.len() { table } else { table.with_system_columns() };
        let (run, rule) = (run_of(sample)?, self.sampling_rule(sample)?);
        // Bad arguments are an error even if there are no rows.
        let check = Expr::new(ExprKind::Not(rule.clone().null_test().into()), Type::Bool);
        let id = Expr::of_column(&table, own + SystemColumn::Ctid as usize);
        let test = Expr::construct(Construct::InSample, vec![rule, id, run], Type::Bool);
        let range = Range::of_table(&table).watched(self.watch(&table, false));
        let rows = Select::all_of(self.rows_of(table.clone())?, &table);
        let rows = Select { filter: Some(Expr::and(vec![check, test])), ..rows };
        Ok((Source::Subquery(rows.into()), range, name.alias()))
    }

    /// A subquery within the sample's own, so that it is computed once.
    fn sampling_rule(&mut self, sample: &RangeTableSample) -> Result<Expr> {
        let stated =
            [(required(sample.args().first())?, Type::Float4), (sample.repeatable(), Type::Float8)];
        let arguments = |binder: &mut Self| {
            let stated = stated.into_iter().filter(|(node, _)| !matches!(node, Node::None));
            let bind = |(node, ty)| {
                let value = binder.expression(node)?;
                binder.coerce_argument(value, ty, Clause::Sample.name())
            };
            stated.map(bind).collect()
        };
        let arguments = self.seeing_from(usize::MAX, |binder| {
            binder.in_scope(None, Clause::FromSubquery, |binder| {
                binder.in_scope(None, Clause::Sample, arguments)
            })
        })?;
        let rule = Expr::construct(Construct::SamplingRule, arguments, Type::Int8);
        Ok(Expr::new(ExprKind::Subquery(Select::of(None, None, vec![rule]).into()), Type::Int8))
    }
}

/// How many neighbouring rows the method takes together.
fn run_of(sample: &RangeTableSample) -> Result<Expr> {
    let (method, location) = (identifiers(sample.method())?.join("."), Location(sample.location));
    let run = match method.strip_prefix("pg_catalog.").unwrap_or(&method) {
        "bernoulli" => 1,
        "system" => SYSTEM_RUN,
        _ => {
            let message = format!("tablesample method {method} does not exist");
            return Err(SqlError::new(SqlState::UNDEFINED_OBJECT, message).at(location));
        }
    };
    if let count @ 2.. = sample.args().len() {
        let message = format!("tablesample method {method} requires 1 argument, not {count}");
        return Err(SqlError::new(SqlState::INVALID_TABLESAMPLE_ARGUMENT, message).at(location));
    }
    Ok(Expr::integer(run))
}
