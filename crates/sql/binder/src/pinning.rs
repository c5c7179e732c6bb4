//! Noting what each name in a stored text means, and reading those notes in place of a search.

use crate::Location;
use crate::binder::Binder;
use crate::error::{malformed, required};
use crate::expression::{collation_named, type_named};
use crate::stored::Pins;
use pg_raw_parse::nodes::{CollateClause, RangeVar};
use std::sync::Arc;
use unlatch_catalog::{Pin, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Collation, Oid, OwnedDatum, Result, SqlError, SqlState, Type};

impl Binder<'_> {
    pub(crate) fn pin_relation(&mut self, range: &RangeVar, table: &Table) {
        if let Pins::Recording(pins) = &mut self.pins {
            let columns = table.columns.iter().map(|it| (it.number, it.name.clone())).collect();
            pins.push((range.location as u32, Pin::Relation { oid: table.oid, columns }));
        }
    }

    /// Notes that the text uses these columns, if it is being recorded.
    pub(crate) fn pin_columns(&mut self, origins: impl IntoIterator<Item = Option<(Oid, i16)>>) {
        if let Pins::Recording(pins) = &mut self.pins {
            let used = origins.into_iter().flatten();
            pins.extend(used.map(|(relation, number)| (u32::MAX, Pin::Column(relation, number))));
        }
    }

    /// Notes that a stored text needs an object which it does not name.
    pub(crate) fn pin_unnamed(&mut self, object: Oid) {
        if let Pins::Recording(pins) = &mut self.pins {
            pins.push((u32::MAX, Pin::Object(object)));
        }
    }

    /// The relation that a stored text means here.
    pub(crate) fn pinned_oid(&self, range: &RangeVar) -> Result<Oid> {
        let Pins::Replaying(sql) = &self.pins else { return Err(malformed()) };
        match sql.pins_at(range.location as u32).next() {
            Some(Pin::Relation { oid, .. }) => Ok(*oid),
            _ => Err(malformed()),
        }
    }

    /// The relation that a stored text means here, locked, and named as it was then.
    pub(crate) fn pinned_relation(
        &mut self,
        range: &RangeVar,
        lock: LockMode,
    ) -> Result<Option<Arc<Table>>> {
        let Pins::Replaying(sql) = &self.pins else { return Ok(None) };
        let Some(Pin::Relation { oid, columns }) = sql.pins_at(range.location as u32).next() else {
            return Err(malformed());
        };
        self.environment.lock_table(*oid, lock)?;
        let table = self.environment.catalog().table(*oid).ok_or_else(|| {
            let message = format!("relation with OID {oid} does not exist");
            SqlError::new(SqlState::UNDEFINED_TABLE, message)
        })?;
        if lock == LockMode::RowExclusive {
            return as_pinned_target(table, range, columns).map(Some);
        }
        Ok(Some(Arc::new(as_pinned(table, range, columns)?)))
    }

    /// Looks up a type's name, unless a stored text has it already. Built-in types need no pin.
    pub(crate) fn pinned_type(&mut self, parts: &[&str], location: Location) -> Result<Type> {
        let (catalog, offset) = (self.environment.catalog(), location.0 as u32);
        if let Pins::Replaying(sql) = &self.pins {
            let pinned = sql.pins_at(offset).find_map(|pin| match pin {
                Pin::Object(oid) => catalog.type_with_oid(*oid),
                _ => None,
            });
            if let Some(ty) = pinned.or_else(|| Type::from_name(parts.last()?)) {
                return Ok(ty);
            }
        }
        let ty = type_named(self.names(), parts)?;
        if let Pins::Recording(pins) = &mut self.pins {
            let is_in_table = Type::from_name(ty.name()) == Some(ty);
            pins.extend((!is_in_table).then_some((offset, Pin::Object(ty.oid()))));
        }
        Ok(ty)
    }

    /// Looks up a collation's name, unless a stored text has it already.
    pub(crate) fn pinned_collation(&mut self, clause: &CollateClause) -> Result<Collation> {
        let offset = clause.location as u32;
        if let Pins::Replaying(sql) = &self.pins {
            let mut pins = sql.pins_at(offset);
            if let Some(&Pin::Object(oid)) = pins.find(|pin| matches!(pin, Pin::Object(_))) {
                return required(self.environment.catalog().collation(oid));
            }
        }
        let collation = collation_named(self.names(), clause.collname())?;
        if let Pins::Recording(pins) = &mut self.pins {
            pins.extend(collation.oid().map(|oid| (offset, Pin::Object(oid))));
        }
        Ok(collation)
    }

    /// Reads a literal, unless a stored text has it already.
    pub(crate) fn pinned_literal(
        &mut self,
        ty: Type,
        location: Location,
        read: impl FnOnce(&mut Self) -> Result<OwnedDatum>,
    ) -> Result<OwnedDatum> {
        let Ok(offset) = u32::try_from(location.0) else { return read(self) };
        if let Pins::Replaying(sql) = &self.pins {
            for pin in sql.pins_at(offset) {
                match pin {
                    Pin::Object(oid) if ty == Type::Regclass => {
                        return Ok(OwnedDatum::Int(oid.0.into()));
                    }
                    Pin::Literal(of, value) if *of == ty.oid() => return Ok(value.clone()),
                    _ => {}
                }
            }
        }
        let value = read(self)?;
        match (&mut self.pins, &value) {
            (Pins::Recording(pins), &OwnedDatum::Int(oid)) if ty == Type::Regclass => {
                pins.push((offset, Pin::Object(Oid(oid as u32))));
            }
            (Pins::Recording(pins), _)
                if !ty.has_immutable_input() || ty.oid() >= Oid::FIRST_USER =>
            {
                pins.push((offset, Pin::Literal(ty.oid(), value.clone())));
            }
            _ => {}
        }
        Ok(value)
    }
}

fn copy_named(table: &Arc<Table>, range: &RangeVar) -> Result<Table> {
    let (name, original) = (required(range.relname())?.to_owned(), Some(table.clone()));
    Ok(Table { name, original, ..Table::clone(table) })
}

/// A table to write to must have all its columns and indexes, so only its names are the old ones.
fn as_pinned_target(
    table: &Arc<Table>,
    range: &RangeVar,
    pinned: &[(i16, String)],
) -> Result<Arc<Table>> {
    let mut table = copy_named(table, range)?;
    for column in &mut table.columns {
        let old = pinned.iter().find(|(number, _)| *number == column.number);
        old.into_iter().for_each(|(_, name)| name.clone_into(&mut column.name));
    }
    Ok(Arc::new(table))
}

/// The table under its old names. The columns that it has gained have none.
fn as_pinned(table: &Arc<Table>, range: &RangeVar, pinned: &[(i16, String)]) -> Result<Table> {
    let mut table = copy_named(table, range)?;
    if let Some(schema) = range.schemaname() {
        table.schema_name = schema.into();
    }
    let last = pinned.last().map_or(0, |&(number, _)| number);
    let known = table.columns.partition_point(|column| column.number <= last);
    table.gained_columns = table.columns.len() - known;
    let (old, gained) = table.columns.split_at_mut(known);
    gained.iter_mut().for_each(|column| column.name.clear());
    for column in old {
        let at = pinned.binary_search_by_key(&column.number, |&(number, _)| number);
        column.name = pinned[at.map_err(|_| malformed())?].1.clone();
    }
    Ok(table)
}
