//! CREATE SEQUENCE and ALTER SEQUENCE, also for serial and identity columns.

use crate::lock::{lock, lock_to_alter};
use crate::{Host, naming, table};
use unlatch_binder::{NewRelation, ObjectKind, RelationName, SequenceOptions, column_position};
use unlatch_catalog::{Column, Counter, Object, OnCommit, Persistence, Position};
use unlatch_catalog::{Rows, Sequence, SequenceOwner};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState, Type};

pub(crate) fn create(
    host: &mut dyn Host,
    relation: &NewRelation,
    options: &SequenceOptions,
) -> Result<()> {
    match (add(host, relation, options, None)?, &options.owner) {
        (Some(sequence), Some(owner)) => set_owner(host, sequence, owner.as_ref()),
        _ => Ok(()),
    }
}

pub(crate) fn create_for_column(
    host: &mut dyn Host,
    table: Oid,
    position: usize,
    options: &SequenceOptions,
) -> Result<Oid> {
    let table = host.current(table)?;
    let column = &table.columns[position];
    limits(column.ty.oid()).map_err(|_| {
        SqlError::invalid_parameter("identity column type must be smallint, integer, or bigint")
    })?;
    let mut name = options.name.clone().unwrap_or_else(|| RelationName {
        schema: None,
        name: naming::sequence_name(host, &table, &column.name),
    });
    name.schema.get_or_insert_with(|| table.schema_name.to_string());
    let persistence = match table.persistence {
        Persistence::Temporary(_) => Persistence::Temporary(OnCommit::PreserveRows),
        persistence => options.persistence.unwrap_or(persistence),
    };
    let relation = NewRelation { name, persistence, if_not_exists: false, options: Vec::new() };
    let is_identity = column.identity.is_some();
    let owner = SequenceOwner { table: table.oid, column: column.number, is_identity };
    let options = SequenceOptions { ty: Some(column.ty), ..options.clone() };
    add(host, &relation, &options, Some(owner))?
        .ok_or_else(|| SqlError::internal("no sequence was made"))
}

fn add(
    host: &mut dyn Host,
    relation: &NewRelation,
    options: &SequenceOptions,
    owner: Option<SequenceOwner>,
) -> Result<Option<Oid>> {
    let columns = [("last_value", Type::Int8), ("log_cnt", Type::Int8), ("is_called", Type::Bool)];
    let columns = columns.map(|(name, ty)| Column { not_null: true, ..Column::new(name, ty) });
    table::add_relation(host, relation, columns.into(), |host, _| {
        Ok(Rows::Sequence(Sequence { owner, ..define(host, None, options)? }))
    })
}

pub(crate) fn alter(
    host: &mut dyn Host,
    name: &RelationName,
    if_exists: bool,
    options: &SequenceOptions,
) -> Result<()> {
    let Some(locked) = lock_to_alter(host, name, if_exists, LockMode::ShareRowExclusive)? else {
        return Ok(());
    };
    locked.expect(ObjectKind::Sequence)?;
    change(host, locked.table.oid, options)?;
    options.owner.as_ref().map_or(Ok(()), |it| set_owner(host, locked.table.oid, it.as_ref()))
}

pub(crate) fn restart(host: &mut dyn Host, sequence: Oid) -> Result<()> {
    change(host, sequence, &SequenceOptions { restart: Some(None), ..Default::default() })
}

/// The lock keeps `nextval` out until the transaction ends.
pub(crate) fn change(host: &mut dyn Host, sequence: Oid, options: &SequenceOptions) -> Result<()> {
    host.lock_table(sequence, LockMode::ShareRowExclusive)?;
    let Rows::Sequence(old) = &host.current(sequence)?.rows else { return Ok(()) };
    let new = define(host, Some(old), options)?;
    host.edit(sequence, |table| table.rows = Rows::Sequence(new))
}

/// The sequences that belong to a table, or to one of its columns.
pub(crate) fn owned_by(host: &dyn Host, owner: Object) -> Vec<Oid> {
    let is_sequence = |it: &Oid| host.catalog().table(*it).is_some_and(|it| it.kind() == b'S');
    host.catalog().dependents(owner).map(|(it, _)| it.oid).filter(is_sequence).collect()
}

fn set_owner(
    host: &mut dyn Host,
    sequence: Oid,
    owner: Option<&(RelationName, String)>,
) -> Result<()> {
    let current = host.current(sequence)?;
    let Rows::Sequence(old) = &current.rows else { return Ok(()) };
    let owner = owner.map(|(table, column)| {
        let locked = lock(host, table, LockMode::AccessShare)?;
        if !matches!(ObjectKind::of(locked.relation()), ObjectKind::Table | ObjectKind::View) {
            let message = format!("sequence cannot be owned by relation \"{}\"", table.name);
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        if host.catalog().owner_of(locked.table.oid) != host.catalog().owner_of(sequence) {
            let message = "sequence must have same owner as table it is linked to";
            return Err(SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message));
        }
        if locked.table.schema != current.schema {
            let message = "sequence must be in same schema as table it is linked to";
            return Err(SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message));
        }
        let column = locked.table.columns[column_position(&locked.table, column)?].number;
        Ok(SequenceOwner { table: locked.table.oid, column, is_identity: false })
    });
    let owner = owner.transpose()?;
    if old.owner.is_some_and(|owner| owner.is_identity) {
        let message = "cannot change ownership of identity sequence";
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    host.edit(sequence, |table| table.rows = Rows::Sequence(Sequence { owner, ..old.clone() }))
}

fn limits(ty: Oid) -> Result<(i64, i64)> {
    match Type::from_oid(ty) {
        Some(Type::Int2) => Ok((i16::MIN.into(), i16::MAX.into())),
        Some(Type::Int4) => Ok((i32::MIN.into(), i32::MAX.into())),
        Some(Type::Int8) => Ok((i64::MIN, i64::MAX)),
        _ => Err(SqlError::invalid_parameter("sequence type must be smallint, integer, or bigint")),
    }
}

/// Applies the options to a sequence, or to the defaults. The result has a counter of its own.
fn define(
    host: &mut dyn Host,
    old: Option<&Sequence>,
    options: &SequenceOptions,
) -> Result<Sequence> {
    let ty = options.ty.map(Type::oid).or(old.map(|old| old.ty)).unwrap_or(Type::Int8.oid());
    let increment = options.increment.or(old.map(|old| old.increment)).unwrap_or(1);
    let (least, most) = limits(ty)?;
    // A limit that was the old type's becomes the new type's.
    let (old_least, old_most) = limits(old.map_or(ty, |old| old.ty))?;
    let old_min = old.map(|old| if old.min == old_least { least } else { old.min });
    let old_max = old.map(|old| if old.max == old_most { most } else { old.max });
    let min = options.min.unwrap_or(old_min).unwrap_or(if increment > 0 { 1 } else { least });
    let max = options.max.unwrap_or(old_max).unwrap_or(if increment > 0 { most } else { -1 });
    let start = options.start.or(old.map(|old| old.start));
    let start = start.unwrap_or(if increment > 0 { min } else { max });
    let position = match (options.restart, old) {
        (None, Some(old)) => old.counter.read(host.storage()).0,
        (restart, _) => Position { value: restart.flatten().unwrap_or(start), is_called: false },
    };
    let sequence = Sequence {
        ty,
        start,
        increment,
        min,
        max,
        cache: options.cache.or(old.map(|old| old.cache)).unwrap_or(1),
        cycles: options.cycles.or(old.map(|old| old.cycles)).unwrap_or(false),
        owner: old.and_then(|old| old.owner),
        counter: Counter::new(host.transaction().0.allocate_oid()?, position),
    };
    match problem(&sequence, position.value, (least, most)) {
        Some(problem) => Err(SqlError::invalid_parameter(problem)),
        None => Ok(sequence),
    }
}

fn problem(sequence: &Sequence, value: i64, (least, most): (i64, i64)) -> Option<String> {
    let Sequence { start, increment, min, max, cache, .. } = *sequence;
    let ty = Type::from_oid(sequence.ty)?;
    let out_of_type = [("MAXVALUE", max), ("MINVALUE", min)]
        .into_iter()
        .find(|it| !(least..=most).contains(&it.1));
    let out_of_limits =
        [("START", start), ("RESTART", value)].into_iter().find(|it| !(min..=max).contains(&it.1));
    Some(match (out_of_type, out_of_limits) {
        _ if increment == 0 => "INCREMENT must not be zero".to_owned(),
        (Some((name, limit)), _) => {
            format!("{name} ({limit}) is out of range for sequence data type {ty}")
        }
        _ if min >= max => format!("MINVALUE ({min}) must be less than MAXVALUE ({max})"),
        (_, Some((name, value))) if value < min => {
            format!("{name} value ({value}) cannot be less than MINVALUE ({min})")
        }
        (_, Some((name, value))) => {
            format!("{name} value ({value}) cannot be greater than MAXVALUE ({max})")
        }
        _ if cache <= 0 => format!("CACHE ({cache}) must be greater than zero"),
        _ => return None,
    })
}
