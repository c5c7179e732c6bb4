//! `nextval` and its kin, and what a connection remembers of the sequences that it has used.

use crate::backend::Backend;
use rustc_hash::FxHashMap;
use unlatch_catalog::{Catalog, CatalogView, Class, Position, Rows, Sequence, Standing, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, OwnedDatum, Privileges, Result, SqlError, SqlState};

#[derive(Default)]
pub struct Sequences {
    used: FxHashMap<Oid, Used>,
    /// The one that `nextval` was last called for.
    latest: Option<Oid>,
}

#[derive(Clone, Copy)]
struct Used {
    value: i64,
    /// How many further values the connection has taken, and from which counter.
    cached: u64,
    counter: Oid,
    /// For whom `nextval` was last found to be allowed.
    allowed: Option<Standing>,
}

fn find(catalog: &Catalog, oid: Oid) -> Result<(&Table, &Sequence)> {
    if let Some(table) = catalog.table(oid)
        && let Rows::Sequence(sequence) = &table.rows
    {
        return Ok((table, sequence));
    }
    Err(match catalog.relation(oid) {
        Some(other) => {
            let message = format!("cannot open relation \"{}\"", other.name());
            SqlError::new(SqlState::WRONG_OBJECT_TYPE, message)
        }
        None => SqlError::new(
            SqlState::UNDEFINED_TABLE,
            format!("could not open relation with OID {oid}"),
        ),
    })
}

/// Any of the privileges with these letters will do.
#[cold]
fn require(catalog: &CatalogView, sequence: Oid, letters: &str) -> Result<()> {
    catalog.own_rights().require(Class::Sequence, sequence, Privileges::lettered(letters))
}

fn undefined_yet(what: &str) -> SqlError {
    let message = format!("{what} is not yet defined in this session");
    SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
}

impl Backend<'_> {
    pub fn take_from_sequence(&mut self, oid: Oid, is_identity: bool) -> Result<i64> {
        self.lock(oid, LockMode::RowExclusive)?;
        let core = &mut *self.core;
        let (table, sequence) = find(&core.catalog, oid)?;
        let (known, allowed) = (
            core.sequences.used.get(&oid),
            (!is_identity).then(|| core.catalog.search_path().standing()),
        );
        if !is_identity && known.is_none_or(|it| it.allowed != allowed) {
            require(&core.catalog, oid, "Uw")?;
        }
        if !table.is_temporary() {
            core.transaction.check_writable("nextval()")?;
        }
        let counter = sequence.counter.id;
        let used = match known {
            Some(used) if used.cached > 0 && used.counter == counter => Used {
                value: used.value + sequence.increment,
                cached: used.cached - 1,
                counter,
                allowed,
            },
            _ => {
                let taken = sequence.take(core.catalog.shared(), &mut core.storage)?;
                let (value, count) = taken.ok_or_else(|| exhausted(table, sequence))?;
                Used { value, cached: count - 1, counter, allowed }
            }
        };
        core.sequences.used.insert(oid, used);
        core.sequences.latest = Some(oid);
        Ok(used.value)
    }

    /// `currval`, or without a sequence `lastval`.
    pub fn recall_from_sequence(&mut self, oid: Option<Oid>) -> Result<i64> {
        let latest = self.core.sequences.latest.filter(|&it| self.core.catalog.table(it).is_some());
        let oid = oid.or(latest).ok_or_else(|| undefined_yet("lastval"))?;
        self.lock(oid, LockMode::RowExclusive)?;
        let (table, _) = find(&self.core.catalog, oid)?;
        require(&self.core.catalog, oid, "Ur")?;
        let used = self.core.sequences.used.get(&oid).map(|used| used.value);
        used.ok_or_else(|| undefined_yet(&format!("currval of sequence \"{}\"", table.name)))
    }

    pub fn move_sequence(&mut self, oid: Oid, to: Position) -> Result<()> {
        self.lock(oid, LockMode::RowExclusive)?;
        let core = &mut *self.core;
        let (table, sequence) = find(&core.catalog, oid)?;
        require(&core.catalog, oid, "w")?;
        if !table.is_temporary() {
            core.transaction.check_writable("setval()")?;
        }
        let (Sequence { min, max, .. }, value, name) = (sequence, to.value, &table.name);
        if !(*min..=*max).contains(&value) {
            let message = format!(
                "setval: value {value} is out of bounds for sequence \"{name}\" ({min}..{max})"
            );
            return Err(SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message));
        }
        sequence.set(to, core.catalog.shared(), &mut core.storage)?;
        if to.is_called {
            core.sequences.used.insert(
                oid,
                Used { value, cached: 0, counter: sequence.counter.id, allowed: None },
            );
        } else if let Some(used) = core.sequences.used.get_mut(&oid) {
            used.cached = 0;
        }
        Ok(())
    }

    /// The one row that a sequence has, if the relation is one.
    pub fn sequence_row(&mut self, oid: Oid) -> Result<Option<Vec<OwnedDatum>>> {
        let (is_on_standby, core) = (self.core.is_on_standby(), &mut *self.core);
        let Ok((_, sequence)) = find(&core.catalog, oid) else { return Ok(None) };
        let (Position { value, is_called }, covered) = match is_on_standby {
            true => (sequence.counter.read_logged(&mut core.storage)?, 0),
            false => sequence.counter.read(&mut core.storage),
        };
        let covered = OwnedDatum::Int(covered as i64);
        Ok(Some(vec![OwnedDatum::Int(value), covered, OwnedDatum::Bool(is_called)]))
    }
}

#[cold]
fn exhausted(table: &Table, sequence: &Sequence) -> SqlError {
    let (end, limit) =
        if sequence.increment > 0 { ("maximum", sequence.max) } else { ("minimum", sequence.min) };
    let message = format!("nextval: reached {end} value of sequence \"{}\" ({limit})", table.name);
    SqlError::new(SqlState::SEQUENCE_GENERATOR_LIMIT_EXCEEDED, message)
}
