//! INSERT, UPDATE, DELETE and COPY FROM.

use crate::access::Need;
use crate::{Action, Assignments, Body, Change, CopyIn, Planner, Returning, RowExprs};
use crate::{StoredTable, Target};
use unlatch_binder::{self as bound, CopyFrom, Delete, Insert, Output, Update};
use unlatch_types::{Result, RowLayout};

impl Planner<'_> {
    pub(crate) fn insert(&mut self, insert: &Insert) -> Result<Body> {
        let table = StoredTable::new(insert.table.clone())?;
        let rows = self.select(&insert.rows)?;
        self.change(table, Action::Insert(rows), insert.returning.as_ref())
    }

    pub(crate) fn update(&mut self, update: &Update) -> Result<Body> {
        let table = StoredTable::new(update.table.clone())?;
        let columns: Vec<usize> = update.assignments.iter().map(|&(column, _)| column).collect();
        let values = self.lower_all(update.assignments.iter().map(|(_, value)| value))?;
        let mut indexes = update.table.indexes.clone();
        indexes.retain(|index| index.columns.iter().any(|key| columns.contains(&key.column)));
        let assignments = Assignments { columns, values: RowExprs::new(values), indexes };
        let target = self.target(&table, update.filter.as_ref())?;
        self.change(table, Action::Update(target, assignments), update.returning.as_ref())
    }

    pub(crate) fn delete(&mut self, delete: &Delete) -> Result<Body> {
        let table = StoredTable::new(delete.table.clone())?;
        let target = self.target(&table, delete.filter.as_ref())?;
        self.change(table, Action::Delete(target), delete.returning.as_ref())
    }

    pub(crate) fn copy(&mut self, copy: &CopyFrom) -> Result<Body> {
        let mut lower = |all: &[(usize, bound::Expr)]| -> Result<Vec<_>> {
            all.iter().map(|(column, value)| Ok((*column, self.lower(value)?))).collect()
        };
        let (defaults, checks) = (lower(&copy.defaults)?, lower(&copy.checks)?);
        let conditions = self.conditions(copy.filter.as_ref())?;
        let action = CopyIn {
            columns: copy.columns.clone(),
            defaults,
            checks,
            conditions,
            options: copy.options.clone(),
        };
        self.change(StoredTable::new(copy.table.clone())?, Action::Copy(action), None)
    }

    fn target(&mut self, table: &StoredTable, filter: Option<&bound::Expr>) -> Result<Target> {
        let conditions = self.conditions(filter)?;
        let recheck = RowExprs::new(conditions.clone());
        Ok(Target { scan: self.scan(table.clone(), conditions, &Need::ROWS)?.0, recheck })
    }

    fn change(
        &mut self,
        table: StoredTable,
        action: Action,
        output: Option<&Output>,
    ) -> Result<Body> {
        let returning = output.map(|output| self.returning(output)).transpose()?;
        Ok(Body::Change(Box::new(Change { table, action, returning })))
    }

    fn returning(&mut self, output: &Output) -> Result<Returning> {
        let layout = RowLayout::new(output.columns.iter().map(|column| column.ty));
        Ok(Returning { values: RowExprs::new(self.lower_all(&output.values)?), layout })
    }
}
