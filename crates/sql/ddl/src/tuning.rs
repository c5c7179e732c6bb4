//! What ALTER TABLE and CLUSTER say for PostgreSQL's storage, statistics and replication. It is
//! checked and kept for the catalogs, and changes no result.

use crate::lock::{as_maintainer, lock_with};
use crate::{Host, index};
use unlatch_binder::RelationName;
use unlatch_catalog::{Index, IndexMethod, Table, Timing};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState};

const REFUSED: SqlState = SqlState::FEATURE_NOT_SUPPORTED;
const WRONG: SqlState = SqlState::WRONG_OBJECT_TYPE;

/// Moves a mark that at most one of a table's indexes has.
fn move_mark(
    host: &mut dyn Host,
    table: &Table,
    to: Option<Oid>,
    mark: fn(&mut Index) -> &mut bool,
) -> Result<()> {
    for index in &table.indexes {
        let is_due = to == Some(index.oid);
        if *mark(&mut Index::clone(index)) != is_due {
            host.edit_index(index.oid, |index| *mark(index) = is_due)?;
        }
    }
    Ok(())
}

pub(crate) fn cluster_on(host: &mut dyn Host, table: &Table, name: Option<&str>) -> Result<()> {
    let index = name.map(|name| index::find(host, table, name, WRONG)).transpose()?;
    if let Some(index) = &index {
        let problem = match index.method {
            IndexMethod::Btree | IndexMethod::Gist if index.predicate.is_some() => {
                Some("is partial")
            }
            IndexMethod::Btree | IndexMethod::Gist => (!index.is_valid()).then_some("is not valid"),
            _ => Some("has a method without an order"),
        };
        if let Some(problem) = problem {
            return Err(SqlError::new(
                REFUSED,
                format!("cannot cluster on index \"{}\", which {problem}", index.name),
            ));
        }
    }
    move_mark(host, table, index.map(|it| it.oid), |index| &mut index.is_clustered)
}

/// CLUSTER. The rows stay where they are: moving them would hide them from older snapshots.
pub(crate) fn cluster(
    host: &mut dyn Host,
    table: Option<&RelationName>,
    index: Option<&str>,
) -> Result<()> {
    let Some(name) = table else { return Ok(()) };
    let table = lock_with(host, name, LockMode::AccessExclusive, &as_maintainer)?.with_rows()?;
    if index.is_some() {
        return cluster_on(host, &table, index);
    }
    if !table.indexes.iter().any(|index| index.is_clustered) {
        let message =
            format!("there is no previously clustered index for table \"{}\"", table.name);
        return Err(SqlError::new(SqlState::UNDEFINED_OBJECT, message));
    }
    Ok(())
}

pub(crate) fn set_replica_identity(
    host: &mut dyn Host,
    table: &Table,
    kind: u8,
    name: Option<&str>,
) -> Result<()> {
    let index = name.map(|name| index::find(host, table, name, WRONG)).transpose()?;
    index.iter().try_for_each(|index| check_identifies_rows(table, index))?;
    move_mark(host, table, index.map(|it| it.oid), |index| &mut index.is_replica_identity)?;
    host.edit(table.oid, |table| table.replica_identity = kind)
}

fn check_identifies_rows(table: &Table, index: &Index) -> Result<()> {
    let (state, problem) = match index {
        _ if !index.is_unique() => (WRONG, "is not unique"),
        _ if index.timing != Timing::NotDeferrable => (REFUSED, "is deferrable"),
        _ if !index.is_plain() => (REFUSED, "is partial or has expressions"),
        _ if index.columns.iter().any(|it| !table.columns[it.column].not_null) => {
            (WRONG, "has a nullable column")
        }
        _ => return Ok(()),
    };
    Err(SqlError::new(
        state,
        format!("cannot use index \"{}\" as replica identity, because it {problem}", index.name),
    ))
}

pub(crate) fn set_key_statistics(
    host: &mut dyn Host,
    index: &Index,
    number: i16,
    target: Option<i16>,
) -> Result<()> {
    let (place, name) = ((number as usize).wrapping_sub(1), &index.name);
    match index.columns.get(place) {
        Some(part) if part.expression.is_some() => {
            host.edit_index(index.oid, |it| it.columns[place].statistics = target)
        }
        _ if place < index.columns.len() + index.included.len() => Err(SqlError::new(
            REFUSED,
            format!(
                "cannot alter statistics on column {number} of index \"{name}\", which is no expression"
            ),
        )),
        _ => Err(SqlError::new(
            SqlState::UNDEFINED_COLUMN,
            format!("column number {number} of relation \"{name}\" does not exist"),
        )),
    }
}
