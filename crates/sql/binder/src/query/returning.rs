//! RETURNING, with the old and the new row.

use super::modify::result_targets;
use super::range::Range;
use super::scope::Clause;
use crate::binder::Binder;
use crate::error::{At, required, syntax_error};
use crate::{Field, Location, Output};
use pg_raw_parse::nodes::ReturningClause;
use unlatch_types::{Result, SqlError, SqlState, Type};

type FieldOfRow = fn(usize) -> Field;

const ROWS: [(&str, FieldOfRow); 2] = [("old", Field::Old), ("new", Field::New)];

impl Binder<'_> {
    /// Also tells what each column of the scope's row stands for. `target` is the changed table's
    /// place among the ranges.
    pub(super) fn returning(
        &mut self,
        clause: Option<&ReturningClause>,
        target: usize,
    ) -> Result<(Vec<Field>, Option<Output>)> {
        let scope = self.scope();
        let (start, width) =
            (required(scope.ranges[target].start())?, scope.ranges[target].row().len());
        let mut fields: Vec<_> = (0..scope.columns().len() - width).map(Field::Joined).collect();
        fields.splice(start..start, (0..width).map(Field::Target));
        if let Some(action) = scope.merge_action {
            fields[action] = Field::Action;
        }
        let Some(clause) = clause else { return Ok((fields, None)) };

        let first = scope.ranges.len();
        for (name, (_, field)) in self.row_names(clause)?.into_iter().zip(ROWS) {
            let scope = self.scope();
            let range = scope.ranges[target].clone();
            let own = range.changed_table()?.own_columns().len();
            let marker = (own < width).then_some((scope.columns().len() + own, Type::Tid));
            let range = Range { name, shows_columns: false, marker, ..range };
            scope.add(range);
            fields.extend((0..width).map(field));
        }
        self.scope().clause = Clause::Returning;
        let mut output = self.output(result_targets(clause.exprs())?.into_iter())?;
        if output.columns.is_empty() {
            return Err(syntax_error("RETURNING must have at least one column"));
        }
        self.resolve_output(&mut output)?;
        self.note_output(clause, &output.columns);
        self.scope().ranges.truncate(first);
        Ok((fields, Some(output)))
    }

    /// What the old and the new row are called, unless something else has that name.
    fn row_names(&mut self, clause: &ReturningClause) -> Result<[Option<String>; 2]> {
        let (ranges, mut names) = (&self.scope().ranges, [None, None]);
        let is_taken = |name: &str, names: &[Option<String>; 2]| {
            ranges.iter().any(|range| range.is_called(None, name))
                || names.iter().flatten().any(|other| other == name)
        };
        for option in clause.options() {
            let (row, name) = (option.option as usize, required(option.value())?);
            let error = if names[row].is_some() {
                let keyword = ROWS[row].0.to_uppercase();
                syntax_error(format!("{keyword} cannot be specified multiple times"))
            } else if is_taken(name, &names) {
                let message = format!("table name \"{name}\" specified more than once");
                SqlError::new(SqlState::DUPLICATE_ALIAS, message)
            } else {
                names[row] = Some(name.to_owned());
                continue;
            };
            return Err(error.at(Location(option.location)));
        }
        for (row, (name, _)) in ROWS.into_iter().enumerate() {
            if names[row].is_none() && !is_taken(name, &names) {
                names[row] = Some(name.to_owned());
            }
        }
        Ok(names)
    }
}
