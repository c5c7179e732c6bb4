//! LIKE in CREATE TABLE.

use super::constraint::Declared;
use crate::binder::Binder;
use crate::error::required;
use crate::{ColumnDefinition, ConstraintDefinition, IndexDefinition, KeyColumn, Location};
use crate::{Environment, Model, deparse::restated};
use crate::{NotNullDefinition, SequenceOptions};
use pg_raw_parse::nodes::TableLikeClause;
use unlatch_catalog::{Column, Constraint, Index, IndexColumn, Object, Rows, Rule, Table, Tuning};
use unlatch_engine::LockMode;
use unlatch_types::{OwnedDatum, Result, SqlError, SqlState};

/// The parser's bits for what INCLUDING names.
const COMMENTS: u32 = 1;
const COMPRESSION: u32 = 1 << 1;
const CONSTRAINTS: u32 = 1 << 2;
const DEFAULTS: u32 = 1 << 3;
const GENERATED: u32 = 1 << 4;
const IDENTITY: u32 = 1 << 5;
const INDEXES: u32 = 1 << 6;
const STATISTICS: u32 = 1 << 7;
const STORAGE: u32 = 1 << 8;

impl Binder<'_> {
    pub(super) fn like(
        &mut self,
        like: &TableLikeClause,
        columns: &mut Vec<ColumnDefinition>,
        keys: &mut Declared,
    ) -> Result<Model> {
        let source = self.open_table(required(like.relation())?, LockMode::AccessShare)?;
        if let Rows::Sequence(_) = source.rows {
            let message = format!("relation \"{}\" is invalid in LIKE clause", source.name);
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        let first = columns.len();
        for column in &source.columns {
            columns.push(self.copy_column(&source, column, like.options, first));
        }
        for index in source.indexes.iter().filter(|_| like.options & INDEXES != 0) {
            keys.push((
                ConstraintDefinition::Key(copy_index(self.environment, &source, index)?),
                Location::NONE,
            ));
        }
        for constraint in &source.constraints {
            let Constraint { validity, no_inherit, .. } = *constraint;
            let name = Some(constraint.name.clone());
            let copy = match constraint.rule {
                Rule::Check(ref sql) if like.options & CONSTRAINTS != 0 => {
                    let condition = restated(self.environment, &source, sql)?;
                    ConstraintDefinition::Check { name, condition, validity, no_inherit }
                }
                Rule::NotNull(number) => {
                    let column = required(source.position_of_number(number))?;
                    let column = source.columns[column].name.clone();
                    let definition = NotNullDefinition { name, column, validity, no_inherit };
                    ConstraintDefinition::NotNull(definition)
                }
                _ => continue,
            };
            keys.push((copy, Location::NONE));
        }
        let [with_comments, with_statistics] =
            [COMMENTS, STATISTICS].map(|it| like.options & it != 0);
        Ok(Model { table: source.oid, with_comments, with_statistics })
    }

    /// `first` is where the source's columns start in the new table.
    fn copy_column(
        &self,
        source: &Table,
        column: &Column,
        including: u32,
        first: usize,
    ) -> ColumnDefinition {
        let catalog = self.environment.catalog();
        let mut copy = ColumnDefinition::from(Column {
            missing: OwnedDatum::Null,
            is_only_inherited: false,
            ..column.clone()
        });
        copy.column.tuning = Tuning {
            storage: column.tuning.storage.filter(|_| including & STORAGE != 0),
            compression: column.tuning.compression.filter(|_| including & COMPRESSION != 0),
            ..Tuning::default()
        };
        let comment = catalog.comment(Object::column(source.oid, column.number));
        copy.comment = comment.filter(|_| including & COMMENTS != 0).cloned();
        let needed = match column {
            Column { identity: Some(_), .. } => IDENTITY,
            Column { is_generated: true, .. } => GENERATED,
            _ => DEFAULTS,
        };
        let Some(sql) = copy.column.default.as_mut().filter(|_| including & needed != 0) else {
            (copy.column.default, copy.column.identity, copy.column.is_generated) =
                (None, None, false);
            copy.column.is_virtual = false;
            return copy;
        };
        for (number, _) in &mut std::sync::Arc::make_mut(sql).columns {
            *number = (first + source.position_of_number(*number).unwrap_or_default() + 1) as i16;
        }
        let drawn_from = sql.objects().find_map(|oid| catalog.table(oid)).map(|it| &it.rows);
        if let (IDENTITY, Some(Rows::Sequence(sequence))) = (needed, drawn_from) {
            copy.sequence = Some(SequenceOptions {
                increment: Some(sequence.increment),
                min: Some(Some(sequence.min)),
                max: Some(Some(sequence.max)),
                start: Some(sequence.start),
                cache: Some(sequence.cache),
                cycles: Some(sequence.cycles),
                ..Default::default()
            });
        }
        copy
    }
}

fn copy_index(
    environment: &mut dyn Environment,
    source: &Table,
    index: &Index,
) -> Result<IndexDefinition> {
    let name = |position: usize| source.columns[position].name.clone();
    let key = |part: &IndexColumn| {
        let expression =
            part.expression.as_ref().map(|sql| restated(environment, source, sql)).transpose()?;
        let name = expression.as_ref().map_or_else(|| name(part.column), |_| part.name.clone());
        let IndexColumn { order, collation, .. } = *part;
        let (class, operator) = (part.class.map(|it| it.name.to_owned()), part.operator.clone());
        Ok(KeyColumn { name, expression, order, class, collation, operator })
    };
    Ok(IndexDefinition {
        name: None,
        kind: index.kind,
        method: index.method,
        columns: index.columns.iter().map(key).collect::<Result<_>>()?,
        included: source.positions_of(&index.included).into_iter().map(name).collect(),
        predicate: index
            .predicate
            .as_ref()
            .map(|sql| restated(environment, source, sql))
            .transpose()?,
        nulls_are_equal: index.nulls_are_equal,
        timing: index.timing,
        options: index.options.clone(),
    })
}
