//! The columns that a child has from its parents.

use super::key::check_not_in_key;
use super::{invalid, notice, refuse};
use crate::{Host, column};
use std::sync::Arc;
use unlatch_binder::{ColumnDefinition, CreateTable, check_new_column};
use unlatch_catalog::{Column, Table, Tuning};
use unlatch_types::{Oid, OwnedDatum, Result, SqlError, SqlState};

const BAD_COLUMN: SqlState = SqlState::INVALID_COLUMN_DEFINITION;

/// A parent's column as a child gets it. Only a partition shares an identity.
fn inherited(column: &Column, is_partition: bool) -> Column {
    let mut copy = Column {
        is_only_inherited: true,
        not_null: false,
        missing: OwnedDatum::Null,
        tuning: Tuning { statistics: None, options: Vec::new(), ..column.tuning.clone() },
        ..column.clone()
    };
    if copy.identity.is_some() && !is_partition {
        (copy.identity, copy.default) = (None, None);
    }
    copy
}

/// `subject` starts the message, which goes on to say what differs.
fn check_same_type(one: &Column, other: &Column, subject: impl Fn(&str) -> String) -> Result<()> {
    if (one.ty.oid(), one.typmod) != (other.ty.oid(), other.typmod) {
        let detail =
            format!("{} versus {}", one.ty.format(one.typmod), other.ty.format(other.typmod));
        return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, subject("type")).with_detail(detail));
    }
    let collation = |column: &Column| column.ty.collation().map(|(collation, _)| collation);
    match collation(one) == collation(other) {
        true => Ok(()),
        false => refuse(SqlState::COLLATION_MISMATCH, subject("collation")),
    }
}

fn check_child_type(child: &Table, own: &Column, parents: &Column) -> Result<()> {
    check_same_type(own, parents, |what| {
        format!("child table \"{}\" has different {what} for column \"{}\"", child.name, own.name)
    })
}

/// Two definitions of a column may not state different storage. Gives what either states.
fn merged_tuning(one: &Column, other: &Column) -> Result<Tuning> {
    let either = |own: Option<u8>, its: Option<u8>, what| match own.zip(its) {
        Some((own, its)) if own != its => refuse(
            SqlState::DATATYPE_MISMATCH,
            format!("column \"{}\" has a {what} conflict", one.name),
        ),
        _ => Ok(own.or(its)),
    };
    Ok(Tuning {
        storage: either(one.tuning.storage, other.tuning.storage, "storage parameter")?,
        compression: either(
            one.tuning.compression,
            other.tuning.compression,
            "compression method",
        )?,
        ..Tuning::default()
    })
}

/// A new table's columns: its parents', and then its own, merged by name.
pub(crate) fn with_inherited(
    host: &mut dyn Host,
    table: &CreateTable,
) -> Result<Vec<ColumnDefinition>> {
    let mut merger = Merger { is_partition: table.lineage.bound.is_some(), ..Merger::default() };
    for &parent in &table.lineage.parents {
        let parent = host.current(parent)?;
        merger.add_parent(host, &parent)?;
    }
    let inherited = merger.columns.len();
    for own in &table.columns {
        match merger.columns[..inherited].iter().position(|it| it.column.name == own.column.name) {
            Some(at) => merger.redeclare(host, at, own)?,
            None => merger.columns.push(own.clone()),
        }
    }
    if let Some(&at) = merger.undecided.first() {
        let Column { name, is_generated, .. } = &merger.columns[at].column;
        let what = if *is_generated { "generation expressions" } else { "default values" };
        return refuse(BAD_COLUMN, format!("column \"{name}\" inherits conflicting {what}"));
    }
    if let Some((last, earlier)) = merger.columns.split_last() {
        check_new_column(&last.column, &[], earlier.len())?;
    }
    Ok(merger.columns)
}

#[derive(Default)]
struct Merger {
    columns: Vec<ColumnDefinition>,
    /// The positions of those whose parents disagree about the default.
    undecided: Vec<usize>,
    is_partition: bool,
}

impl Merger {
    fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|it| it.column.name == name)
    }

    fn add_parent(&mut self, host: &mut dyn Host, parent: &Table) -> Result<()> {
        let (earlier, mut places) = (self.columns.len(), Vec::new());
        for column in &parent.columns {
            let known = (earlier > 0).then(|| self.position(&column.name)).flatten();
            places.push(known.unwrap_or(self.columns.len()));
            self.columns.extend(known.is_none().then(|| column.clone().into()));
        }
        for (column, &at) in parent.columns.iter().zip(&places) {
            let mut column = inherited(column, self.is_partition);
            for (number, _) in
                column.default.iter_mut().flat_map(|it| &mut Arc::make_mut(it).columns)
            {
                *number = parent.position_of_number(*number).map_or(0, |it| places[it] as i16 + 1);
            }
            match at < earlier {
                true => self.inherit_again(host, at, column)?,
                false => self.columns[at].column = column,
            }
        }
        Ok(())
    }

    fn inherit_again(&mut self, host: &mut dyn Host, at: usize, again: Column) -> Result<()> {
        let (known, name) = (&mut self.columns[at].column, &again.name);
        notice(host, format!("merging multiple inherited definitions of column \"{name}\""));
        let conflict = |what: &str| format!("inherited column \"{name}\" has a {what} conflict");
        check_same_type(known, &again, conflict)?;
        known.tuning = merged_tuning(known, &again)?;
        if (known.is_generated, known.is_virtual) != (again.is_generated, again.is_virtual) {
            return refuse(SqlState::DATATYPE_MISMATCH, conflict("generation"));
        }
        match (&known.default, again.default) {
            (Some(one), Some(other)) if (&one.text, &one.pins) != (&other.text, &other.pins) => {
                self.undecided.push(at);
            }
            (Some(_), _) => {}
            (None, default) => known.default = default,
        }
        Ok(())
    }

    /// Takes in what the child itself says of a column that it inherits.
    fn redeclare(&mut self, host: &mut dyn Host, at: usize, own: &ColumnDefinition) -> Result<()> {
        let (inherited, name) = (self.columns[at].column.clone(), &own.column.name);
        if !self.is_partition {
            notice(host, format!("merging column \"{name}\" with inherited definition"));
        } else if own.column.identity.is_some() {
            let message = "identity columns are not supported on partitions";
            return refuse(SqlState::FEATURE_NOT_SUPPORTED, message);
        }
        check_same_type(&inherited, &own.column, |it| {
            format!("column \"{name}\" has a {it} conflict")
        })?;
        let has_value =
            own.expression.is_some() || own.sequence.is_some() || own.column.default.is_some();
        let problem = match (inherited.is_generated, own.column.is_generated) {
            (false, true) => Some("specifies generation expression"),
            (true, false) if has_value => {
                Some("inherits from generated column but specifies default")
            }
            (true, true) if inherited.is_virtual != own.column.is_virtual => {
                Some("inherits from generated column of different kind")
            }
            _ => None,
        };
        if let Some(problem) = problem {
            return refuse(BAD_COLUMN, format!("child column \"{name}\" {problem}"));
        }
        let tuning = merged_tuning(&inherited, &own.column)?;
        let kept = if has_value { own.column.clone() } else { inherited };
        let (is_only_inherited, not_null) = (self.is_partition, own.column.not_null);
        self.columns[at] = ColumnDefinition {
            column: Column { is_only_inherited, not_null, tuning, ..kept },
            ..own.clone()
        };
        self.undecided.retain(|&it| it != at || !has_value);
        Ok(())
    }
}

/// Checks that a table which becomes a child has its parent's columns.
pub(super) fn check_compatible(parent: &Table, child: &Table) -> Result<()> {
    let mismatch = |message: String| refuse(SqlState::DATATYPE_MISMATCH, message);
    for column in &parent.columns {
        let name = &column.name;
        let Some(own) = child.column_named(name) else {
            return mismatch(format!("child table is missing column \"{name}\""));
        };
        check_child_type(child, own, column)?;
        let problem = match (column.is_generated, own.is_generated) {
            (true, false) => "must be a generated column",
            (false, true) => "must not be a generated column",
            _ if column.is_virtual != own.is_virtual => "is a generated column of different kind",
            _ => continue,
        };
        return mismatch(format!("column \"{name}\" in child table {problem}"));
    }
    Ok(())
}

/// Gives the children a column that their parent has gained.
pub(super) fn hand_down(host: &mut dyn Host, parent: Oid, name: &str) -> Result<()> {
    SqlError::check_stack()?;
    let parent = host.current(parent)?;
    let Some(column) = parent.column_named(name) else { return Ok(()) };
    for child in parent.children() {
        let child = host.current(child)?;
        if let Some(own) = child.column_named(name) {
            check_child_type(&child, own, column)?;
            notice(
                host,
                format!("merging definition of column \"{name}\" for child \"{}\"", child.name),
            );
            continue;
        }
        let mut copy = inherited(column, parent.is_partitioned());
        copy.default = copy.default.map(|sql| child.transplant(&parent, &sql));
        column::add(host, &child, &copy.into(), false)?;
        hand_down(host, child.oid, name)?;
    }
    Ok(())
}

/// Follows the drop of a parent's column. With ONLY, the children keep it as their own.
pub(super) fn withdraw(
    host: &mut dyn Host,
    parent: Oid,
    name: &str,
    is_only: bool,
    cascade: bool,
) -> Result<()> {
    SqlError::check_stack()?;
    for child in host.current(parent)?.children() {
        let child = host.current(child)?;
        let Some(at) = child.column_position(name) else { continue };
        if is_only {
            host.edit(child.oid, |child| child.columns[at].is_only_inherited = false)?;
        } else if child.columns[at].is_only_inherited
            && host.catalog().column_inheritances(&child, name) == 0
        {
            check_not_in_key(&child, name, "drop")?;
            column::drop(host, &child, name, false, cascade)?;
            withdraw(host, child.oid, name, false, cascade)?;
        }
    }
    Ok(())
}

/// Fails if one of these tables has the column from a parent that is not among them.
pub(super) fn check_not_inherited(
    host: &dyn Host,
    tables: &[Oid],
    name: &str,
    verb: &str,
) -> Result<()> {
    let among: std::collections::HashSet<_> = tables.iter().collect();
    for &table in tables {
        let table = host.current(table)?;
        let mut others = host.catalog().parents(&table).filter(|it| !among.contains(&it.oid));
        if others.any(|parent| parent.column_position(name).is_some()) {
            return invalid(format!("cannot {verb} inherited column \"{name}\""));
        }
    }
    Ok(())
}

/// Makes a partition's column draw from the sequence of a table above it, or from none.
pub(super) fn share_identity(
    host: &mut dyn Host,
    table: Oid,
    name: &str,
    with: Option<&Column>,
) -> Result<()> {
    host.edit(table, |table| {
        for column in table.columns.iter_mut().filter(|column| column.name == name) {
            column.identity = with.and_then(|it| it.identity);
            column.default = with.and_then(|it| it.default.clone());
        }
    })
}
