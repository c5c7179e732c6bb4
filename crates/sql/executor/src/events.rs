//! What is left to check or to do when a statement has changed its rows. It spills as rows do.

use crate::{Host, RowSpool, SharedValues, reusable};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;
use unlatch_catalog::Operation;
use unlatch_engine::RowId;
use unlatch_planner::ArmedTrigger;
use unlatch_types::{Bump, Datum, Oid, OwnedDatum, Result};

/// A foreign key is named by its table and its number there.
pub enum Event<'a> {
    /// The row, as it is by then, must refer to a row.
    Refers { constraint: (Oid, i16), row: RowId },
    /// A key that may be referred to was changed or, if `new` is empty, deleted.
    Released { constraint: (Oid, i16), parent: Oid, old: Box<[OwnedDatum]>, new: Box<[OwnedDatum]> },
    /// An entry was put in a deferrable index although another had its values, or may conflict.
    Duplicated { table: Oid, index: Oid, key: &'a [u8] },
    /// An AFTER trigger is to run as this role. `statement` is a place in [`Due::statements`].
    Fired { occasion: Occasion<'a>, role: Oid, statement: usize },
}

/// Why a trigger fires. The rows are of its table's type, or NULL.
#[derive(Clone)]
pub struct Occasion<'a> {
    pub trigger: Arc<ArmedTrigger>,
    pub operation: Operation,
    pub old: Datum<'a>,
    pub new: Datum<'a>,
}

/// Events in their order, each with a number that is its keeper's to choose.
#[derive(Default)]
pub struct Events {
    /// An event takes a row, and a released key one more for each column.
    rows: RowSpool,
    /// By their addresses.
    triggers: FxHashMap<i64, Arc<ArmedTrigger>>,
}

const WIDTH: usize = 5;

fn pair(high: u32, low: u32) -> i64 {
    (u64::from(high) << 32 | u64::from(low)) as i64
}

fn halves(value: Datum) -> (u32, u32) {
    ((value.as_int() >> 32) as u32, value.as_int() as u32)
}

impl Events {
    /// The position of the next event to be added.
    pub fn end(&self) -> usize {
        self.rows.len()
    }

    pub fn push(&mut self, event: &Event, tag: u32, host: &mut dyn Host) -> Result<()> {
        let key = |(table, number): (Oid, i16)| pair(table.0, number as u32);
        let (kind, first, second, values) = match event {
            Event::Refers { constraint, row } => {
                (0, key(*constraint), row.0 as i64, [Datum::Null; 2])
            }
            Event::Released { constraint, parent, old, new } => {
                let lengths = [old, new].map(|it| Datum::Int(it.len() as i64));
                (1, key(*constraint), parent.0.into(), lengths)
            }
            Event::Duplicated { table, index, key } => {
                (2, pair(table.0, index.0), 0, [Datum::Bytes(key), Datum::Null])
            }
            Event::Fired {
                occasion: Occasion { trigger, operation, old, new },
                role,
                statement,
            } => {
                let address = Arc::as_ptr(trigger).addr() as i64;
                self.triggers.entry(address).or_insert_with(|| trigger.clone());
                (*operation as u32, address, pair(role.0, *statement as u32), [*old, *new])
            }
        };
        let row = [
            Datum::Int(pair(tag, kind)),
            Datum::Int(first),
            Datum::Int(second),
            values[0],
            values[1],
        ];
        self.rows.push(WIDTH, |column| row[column], host)?;
        if let Event::Released { old, new, .. } = event {
            for at in 0..old.len() {
                let pair = [old.get(at), new.get(at)]
                    .map(|it| it.map_or(Datum::Null, OwnedDatum::as_datum));
                let value = |column: usize| pair.get(column).copied().unwrap_or_default();
                self.rows.push(WIDTH, value, host)?;
            }
        }
        Ok(())
    }

    /// The event at a position, which is moved past it, and its tag.
    pub fn read<'a>(&mut self, position: &mut usize, arena: &'a Bump) -> Result<(Event<'a>, u32)> {
        let mut next = |rows: &mut RowSpool| {
            *position += 1;
            rows.get(*position - 1, arena)
        };
        let row = next(&mut self.rows)?;
        let ((tag, kind), (high, low)) = (halves(row[0]), halves(row[1]));
        let constraint = (Oid(high), low as i16);
        let event = match Operation::ALL.into_iter().find(|&it| it as u32 == kind) {
            Some(operation) => {
                let (trigger, (role, statement)) =
                    (self.triggers[&row[1].as_int()].clone(), halves(row[2]));
                let occasion = Occasion { trigger, operation, old: row[3], new: row[4] };
                Event::Fired { occasion, role: Oid(role), statement: statement as usize }
            }
            None if kind == 0 => Event::Refers { constraint, row: RowId(row[2].as_int() as u64) },
            None if kind == 1 => {
                let parts = (0..row[3].as_int())
                    .map(|_| next(&mut self.rows))
                    .collect::<Result<Vec<_>>>()?;
                let key = |side: usize| {
                    parts[..row[3 + side].as_int() as usize]
                        .iter()
                        .map(|it| it[side].into())
                        .collect()
                };
                Event::Released {
                    constraint,
                    parent: Oid(row[2].as_int() as u32),
                    old: key(0),
                    new: key(1),
                }
            }
            None => Event::Duplicated { table: Oid(high), index: Oid(low), key: row[3].as_bytes() },
        };
        Ok((event, tag))
    }
}

/// The running statement's, with those of the changes that its foreign keys make.
#[derive(Default)]
pub struct Due {
    pub events: Events,
    pub statements: Vec<Statement>,
    /// Which of the transaction's changes were made by routines that the statement called: the
    /// latest run of them, and the start and the end of each earlier one.
    nested: Range<u64>,
    earlier_nested: RowSpool,
}

reusable!(Due, |due| {
    due.events.rows.clear();
    due.events.triggers.clear();
    due.statements.clear();
    due.nested = 0..0;
    due.earlier_nested.clear();
});

/// All of one operation on one table, which statement triggers see as one.
pub struct Statement {
    table: Oid,
    operation: Operation,
    pub has_begun: bool,
    /// Once a trigger has seen its transition tables, further changes make another statement.
    pub is_closed: bool,
    /// Its AFTER STATEMENT events before this position have been replaced by later ones.
    pub last_end: usize,
    /// The old rows and the new.
    pub transitions: [SharedValues; 2],
}

impl Due {
    /// Lends the host's to `work`.
    pub fn with<T>(host: &mut dyn Host, work: impl FnOnce(&mut Self, &mut dyn Host) -> T) -> T {
        let mut due = host.due().take().unwrap_or_default();
        let outcome = work(&mut due, host);
        *host.due() = Some(due);
        outcome
    }

    /// The place of the open one.
    pub(crate) fn statement(&mut self, table: Oid, operation: Operation) -> usize {
        let is_wanted =
            |it: &Statement| (it.table, it.operation, it.is_closed) == (table, operation, false);
        self.statements.iter().rposition(is_wanted).unwrap_or_else(|| {
            let transitions = Default::default();
            self.statements.push(Statement {
                table,
                operation,
                has_begun: false,
                is_closed: false,
                last_end: 0,
                transitions,
            });
            self.statements.len() - 1
        })
    }

    /// Takes the transaction's counts of changes before and after a routine's statement.
    pub fn note_nested(&mut self, changes: Range<u64>, host: &mut dyn Host) -> Result<()> {
        if self.nested.end != changes.start {
            let Range { start, end } = std::mem::replace(&mut self.nested, changes.clone());
            self.earlier_nested.push(2, |column| Datum::Int([start, end][column] as i64), host)?;
        }
        self.nested.end = changes.end;
        Ok(())
    }

    /// Whether the change that brought the count to this was a routine's.
    pub(crate) fn is_nested(&mut self, change: u64) -> Result<bool> {
        let (arena, mut run) = (Bump::new(), self.nested.clone());
        let mut candidates = 0..self.earlier_nested.len();
        while !(run.start < change && change <= run.end) {
            if candidates.is_empty() {
                return Ok(false);
            }
            let middle = candidates.start.midpoint(candidates.end);
            let row = self.earlier_nested.get(middle, &arena)?;
            run = row[0].as_int() as u64..row[1].as_int() as u64;
            candidates = if change <= run.start {
                candidates.start..middle
            } else {
                middle + 1..candidates.end
            };
        }
        Ok(true)
    }
}

/// Keeps an event until the statement has changed all its rows.
pub(crate) fn queue(event: Event, host: &mut dyn Host) -> Result<()> {
    if matches!(event, Event::Refers { .. } | Event::Released { .. }) && host.is_replica() {
        return Ok(());
    }
    Due::with(host, |due, host| due.events.push(&event, 0, host))
}
