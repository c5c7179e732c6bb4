//! FOR VALUES: a new partition's bound, and the rows that it concerns.

use super::{invalid, lock_partitions, refuse, touch};
use crate::Host;
use unlatch_binder::{BoundDefinition, Purpose, Select, Statement, Syntax};
use unlatch_binder::{bind_stored, store_expression};
use unlatch_catalog::{Children, Column, Limit, LimitValue, PartitionBound, PartitionKey};
use unlatch_catalog::{Strategy, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, OwnedDatum, Result, SqlError, SqlState};

const BAD_BOUND: SqlState = SqlState::INVALID_OBJECT_DEFINITION;

/// The bound for the partition `name`, which has no key in common with those that there are.
pub(super) fn resolve(
    host: &mut dyn Host,
    parent: &Table,
    name: &str,
    stated: &BoundDefinition,
) -> Result<PartitionBound> {
    let Some(key) = &parent.family.key else {
        return refuse(BAD_BOUND, format!("\"{}\" is not partitioned", parent.name));
    };
    let columns = key_columns(host, parent, key);
    let bound = match (key.strategy, stated) {
        (Strategy::Hash, BoundDefinition::Default) => {
            return invalid("a hash-partitioned table may not have a default partition");
        }
        (_, BoundDefinition::Default) => PartitionBound::Default,
        (Strategy::Hash, &BoundDefinition::Hash { modulus, remainder }) => {
            hash(modulus, remainder)?
        }
        (Strategy::List, BoundDefinition::List(values)) => list(host, &columns[0], values)?,
        (Strategy::Range, BoundDefinition::Range { from, to }) => {
            if let Some((clause, _)) =
                [("FROM", from), ("TO", to)].iter().find(|it| it.1.len() != columns.len())
            {
                return invalid(format!(
                    "{clause} must specify exactly one value per partitioning column"
                ));
            }
            let (from, to) = (limit(host, &columns, from)?, limit(host, &columns, to)?);
            if from.key >= to.key {
                let message = format!("empty range bound specified for partition \"{name}\"");
                return refuse(BAD_BOUND, message);
            }
            PartitionBound::Range { from, to }
        }
        (strategy, _) => {
            return invalid(format!(
                "invalid bound specification for a {} partition",
                strategy.name()
            ));
        }
    };
    if let Some(siblings) = &parent.family.children {
        check_room(host, siblings, name, &bound)?;
    }
    Ok(bound)
}

/// The key's parts, as columns that a bound's values are assigned to.
fn key_columns(host: &dyn Host, parent: &Table, key: &PartitionKey) -> Vec<Column> {
    let columns = key.parts.iter().map(|part| {
        let ty = host.catalog().current_type(part.ty);
        match parent.position_of_number(part.column).map(|at| &parent.columns[at]) {
            Some(column) => Column { typmod: column.typmod, ..Column::new(&column.name, ty) },
            None => Column::new("?column?", ty),
        }
    });
    columns.collect()
}

fn hash(modulus: i32, remainder: i32) -> Result<PartitionBound> {
    match (u32::try_from(modulus), u32::try_from(remainder)) {
        (Ok(modulus), Ok(remainder)) if remainder < modulus => {
            Ok(PartitionBound::Hash { modulus, remainder })
        }
        (Ok(1..), _) => invalid("remainder for hash partition must be less than modulus"),
        _ => invalid("modulus for hash partition must be an integer value greater than zero"),
    }
}

fn list(host: &mut dyn Host, column: &Column, stated: &[Syntax]) -> Result<PartitionBound> {
    let (mut values, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for syntax in stated {
        let value =
            Limit::new(&[column.ty], vec![LimitValue::Value(evaluate(host, column, syntax)?)]);
        values.extend(seen.insert(value.key.clone()).then_some(value));
    }
    Ok(PartitionBound::List(values))
}

fn limit(host: &mut dyn Host, columns: &[Column], stated: &[LimitValue<Syntax>]) -> Result<Limit> {
    let mut values = Vec::new();
    for (column, stated) in columns.iter().zip(stated) {
        values.push(match stated {
            LimitValue::Least => LimitValue::Least,
            LimitValue::Greatest => LimitValue::Greatest,
            LimitValue::Value(syntax) => match evaluate(host, column, syntax)? {
                OwnedDatum::Null => return refuse(BAD_BOUND, "cannot specify NULL in range bound"),
                value => LimitValue::Value(value),
            },
        });
    }
    for (infinite, word) in [(LimitValue::Least, "MINVALUE"), (LimitValue::Greatest, "MAXVALUE")] {
        if values.iter().skip_while(|it| **it != infinite).any(|it| *it != infinite) {
            let message = format!("every bound following {word} must also be {word}");
            return refuse(SqlState::DATATYPE_MISMATCH, message);
        }
    }
    Ok(Limit::new(&Vec::from_iter(columns.iter().map(|column| column.ty)), values))
}

fn evaluate(host: &mut dyn Host, column: &Column, syntax: &Syntax) -> Result<OwnedDatum> {
    let sql = store_expression(host, syntax, Purpose::PartitionBound(column))?;
    let value = bind_stored(host, &sql, Purpose::PartitionBound(column))?;
    let row = host.first_row(&Statement::Select(Select::of(None, None, vec![value]).into()))?;
    Ok(row.and_then(|row| row.into_iter().next()).unwrap_or_default())
}

fn check_room(
    host: &dyn Host,
    siblings: &Children,
    name: &str,
    bound: &PartitionBound,
) -> Result<()> {
    if let PartitionBound::Hash { modulus, .. } = *bound
        && let Some((other, sibling)) =
            siblings.moduli().find(|it| it.0.max(modulus) % it.0.min(modulus) != 0)
    {
        let relation = if other < modulus { "divisible by" } else { "a factor of" };
        let message = "every hash partition modulus must be a factor of the next larger modulus";
        return Err(SqlError::new(BAD_BOUND, message).with_detail(format!(
            "The new modulus {modulus} is not {relation} {other}, the modulus of existing partition \"{}\".",
            host.current(sibling)?.name
        )));
    }
    let Some(rival) = siblings.rival(bound) else { return Ok(()) };
    let problem = match bound {
        PartitionBound::Default => "conflicts with existing default",
        _ => "would overlap",
    };
    let rival = &host.current(rival)?.name;
    refuse(BAD_BOUND, format!("partition \"{name}\" {problem} partition \"{rival}\""))
}

/// The first table, of this one and its partitions, that has a row outside its bound.
pub(super) fn find_misfit(
    host: &mut dyn Host,
    table: Oid,
) -> Result<Option<std::sync::Arc<Table>>> {
    for oid in [table].into_iter().chain(lock_partitions(host, table, LockMode::AccessExclusive)?) {
        let table = host.current(oid)?;
        if !host.fits_bounds(&table)? {
            return Ok(Some(table));
        }
    }
    Ok(None)
}

/// A default partition's bound changes with its siblings. Gives the one that a table has.
pub(super) fn touch_default(host: &mut dyn Host, parent: Oid) -> Result<Option<Oid>> {
    let default =
        host.current(parent)?.family.children.as_ref().and_then(|it| it.default_partition());
    default.map(|oid| touch(host, oid, LockMode::AccessExclusive).map(|()| oid)).transpose()
}

/// Follows the arrival of a partition, which takes its keys from the default one.
pub(super) fn narrow_default(host: &mut dyn Host, parent: Oid, arrived: Oid) -> Result<()> {
    let Some(default) = touch_default(host, parent)?.filter(|&it| it != arrived) else {
        return Ok(());
    };
    let Some(misfit) = find_misfit(host, default)? else { return Ok(()) };
    let message = format!(
        "updated partition constraint for default partition \"{}\" would be violated by some row",
        misfit.name
    );
    Err(SqlError::new(SqlState::CHECK_VIOLATION, message)
        .with_table(&*misfit.schema_name, &misfit.name))
}
