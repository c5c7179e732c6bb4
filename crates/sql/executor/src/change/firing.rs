//! Which triggers fire, and with which rows. BEFORE triggers run at once, and AFTER triggers are queued.

use crate::batch::collect;
use crate::events::{Due, Event, Occasion, queue};
use crate::execution::{Inputs, Scope};
use crate::table::{OldRow, Row, Writer};
use crate::{Batch, Host};
use std::sync::Arc;
use unlatch_catalog::{Operation, TriggerMoment};
use unlatch_engine::RowId;
use unlatch_planner::{ArmedTrigger, Change, Triggers};
use unlatch_types::{Bump, Datum, Oid, Record, Result, SqlError, SqlState};

/// A row's values, column by column.
pub type Values<'a> = &'a [Datum<'a>];

/// What happens to a row, or to a table.
#[derive(Clone, Copy)]
pub struct Deed<'a> {
    pub operation: Operation,
    /// The columns that the statement assigns.
    pub assigned: &'a [usize],
    /// Whether it is a part of an update that moves the row to another partition.
    pub is_move: bool,
}

impl<'a> Deed<'a> {
    pub const INSERT: Self = Self::of(Operation::Insert, &[]);
    pub const DELETE: Self = Self::of(Operation::Delete, &[]);

    pub const fn of(operation: Operation, assigned: &'a [usize]) -> Self {
        Self { operation, assigned, is_move: false }
    }

    /// Apart from the trigger's condition.
    fn fires(
        &self,
        armed: &ArmedTrigger,
        (moment, is_of_row): (TriggerMoment, bool),
        is_replica: bool,
    ) -> bool {
        let ArmedTrigger { trigger, columns, .. } = armed;
        (trigger.moment, trigger.is_for_each_row) == (moment, is_of_row)
            && trigger.operations.contains(&self.operation)
            && trigger.firing.applies(is_replica)
            && (self.operation != Operation::Update
                || columns.is_empty()
                || columns.iter().any(|column| self.assigned.contains(column)))
    }
}

/// The old row and the new, each made into one value when a trigger first needs that.
#[derive(Default)]
struct Rows<'a> {
    values: [Option<Values<'a>>; 2],
    records: [Datum<'a>; 2],
}

impl<'a> Rows<'a> {
    /// `None` if the trigger's condition does not hold.
    fn occasion(
        &mut self,
        trigger: &Arc<ArmedTrigger>,
        (triggers, operation): (&Triggers, Operation),
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Occasion<'a>>> {
        if let Some(condition) = &trigger.condition {
            let width = trigger.table.columns.len();
            let input = Batch::from_fn(scope.arena, 1, condition.columns.len(), |_, at| {
                let column = condition.columns[at];
                Ok(self.values[column / width].map_or(Datum::Null, |row| row[column % width]))
            })?;
            if scope.matching(&condition.values, input, host)?.is_empty() {
                return Ok(None);
            }
        }
        for (record, values) in self.records.iter_mut().zip(self.values) {
            if let (Datum::Null, Some(values)) = (*record, values) {
                *record = triggers.shape.build(values, scope.arena)?;
            }
        }
        let [old, new] = self.records;
        Ok(Some(Occasion { trigger: trigger.clone(), operation, old, new }))
    }
}

fn fire_for_statement(
    triggers: &Triggers,
    deed: Deed,
    moment: TriggerMoment,
    scope: &Scope,
    host: &mut dyn Host,
) -> Result<()> {
    let is_replica = host.is_replica();
    for trigger in triggers.all.iter().filter(|it| deed.fires(it, (moment, false), is_replica)) {
        let occasion =
            Rows::default().occasion(trigger, (triggers, deed.operation), scope, host)?;
        match occasion {
            Some(occasion)
                if moment == TriggerMoment::After && deed.operation != Operation::Truncate =>
            {
                defer(occasion, host)?
            }
            Some(occasion) => {
                let result = host.fire(&occasion, deed.assigned, scope.arena)?;
                if moment == TriggerMoment::Before && !result.is_null() {
                    let message = "BEFORE STATEMENT trigger cannot return a value";
                    return Err(SqlError::new(SqlState::TRIGGER_PROTOCOL_VIOLATED, message));
                }
            }
            None => {}
        }
    }
    Ok(())
}

fn defer(occasion: Occasion, host: &mut dyn Host) -> Result<()> {
    let (role, trigger) = (host.acting_role(), &occasion.trigger.trigger);
    let mut statement = 0;
    if !trigger.is_for_each_row || trigger.old_table.is_some() || trigger.new_table.is_some() {
        statement = Due::with(host, |due, _| due.statement(trigger.table, occasion.operation));
    }
    queue(Event::Fired { occasion, role, statement }, host)
}

pub fn fire_on_truncation(
    triggers: &Triggers,
    moment: TriggerMoment,
    host: &mut dyn Host,
) -> Result<()> {
    let scope = Scope { inputs: &Inputs::default(), outer: &[], arena: &Bump::new() };
    fire_for_statement(triggers, Deed::of(Operation::Truncate, &[]), moment, &scope, host)
}

/// They fire once, however many of a statement's parts and cascades change the table.
#[cold]
pub fn before_statement(
    table: Oid,
    triggers: &Triggers,
    scope: &Scope,
    host: &mut dyn Host,
) -> Result<()> {
    for (operation, assigned) in &triggers.operations {
        if !triggers.has(TriggerMoment::Before, false, *operation) {
            continue;
        }
        let has_begun = Due::with(host, |due, _| {
            let statement = due.statement(table, *operation);
            std::mem::replace(&mut due.statements[statement].has_begun, true)
        });
        if !has_begun {
            fire_for_statement(
                triggers,
                Deed::of(*operation, assigned),
                TriggerMoment::Before,
                scope,
                host,
            )?;
        }
    }
    Ok(())
}

#[cold]
pub fn after_statement(
    table: Oid,
    triggers: &Triggers,
    scope: &Scope,
    host: &mut dyn Host,
) -> Result<()> {
    for (operation, assigned) in triggers.operations.iter().rev() {
        if triggers.has(TriggerMoment::After, false, *operation) {
            Due::with(host, |due, _| {
                let statement = due.statement(table, *operation);
                due.statements[statement].last_end = due.events.end();
            });
            fire_for_statement(
                triggers,
                Deed::of(*operation, assigned),
                TriggerMoment::After,
                scope,
                host,
            )?;
        }
    }
    Ok(())
}

/// The row triggers of one of the tables that a statement changes.
#[derive(Clone, Copy)]
pub struct RowTriggers<'p> {
    root: &'p Change,
    change: &'p Change,
    pub triggers: &'p Triggers,
}

impl<'p> RowTriggers<'p> {
    #[inline]
    pub fn of(root: &'p Change, change: &'p Change) -> Option<Self> {
        change.triggers.as_deref().map(|triggers| Self { root, change, triggers })
    }

    /// The moment of those that run before a row is changed, or in place of that.
    fn first_moment(&self) -> TriggerMoment {
        if self.change.table.is_view() { TriggerMoment::InsteadOf } else { TriggerMoment::Before }
    }

    pub fn has_before(&self, operation: Operation) -> bool {
        self.triggers.has(self.first_moment(), true, operation)
    }

    fn values<'a>(&self, row: Row<'a>, host: &mut dyn Host) -> Result<Values<'a>> {
        collect(row.arena, row.table.layout.column_count(), |column| row.value(column, host))
    }

    /// Gives the new row as the triggers leave it, or `None` if one of them cancels the change.
    pub fn before<'a>(
        &self,
        deed: Deed,
        old: Option<OldRow<'a>>,
        new: Option<Values<'a>>,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Values<'a>>>
    where
        'p: 'a,
    {
        if !self.has_before(deed.operation) {
            return Ok(Some(new.unwrap_or_default()));
        }
        let (table, arena, is_replica) = (&self.change.table, scope.arena, host.is_replica());
        let old = old.map(|old| self.values(Row::of(table, old, arena), host)).transpose()?;
        let mut rows =
            Rows { values: [old, new.map(|new| self.ungenerated(new, arena))], ..Rows::default() };
        let kind = (self.first_moment(), true);
        for trigger in self.triggers.all.iter().filter(|it| deed.fires(it, kind, is_replica)) {
            let Some(occasion) =
                rows.occasion(trigger, (self.triggers, deed.operation), scope, host)?
            else {
                continue;
            };
            let result = host.fire(&occasion, deed.assigned, arena)?;
            if result.is_null() {
                return Ok(None);
            }
            if new.is_some() && result != occasion.new {
                let mut values = Record::read(trigger.row_type, result).values();
                let values = arena.alloc_slice_fill_with(table.layout.column_count(), |_| {
                    values.next().unwrap_or_default()
                });
                (rows.values[1], rows.records[1]) =
                    (Some(self.ungenerated(values, arena)), Datum::Null);
                if deed.operation == Operation::Insert
                    && trigger.trigger.parent.is_some()
                    && super::routing::leaves(self.change, values, scope, host)?
                {
                    let message = "moving row to another partition during a BEFORE FOR EACH ROW trigger is not supported";
                    let (name, table) = (&trigger.trigger.name, &trigger.table);
                    let detail = format!(
                        "Before executing trigger \"{name}\", the row was to be in partition \"{}.{}\".",
                        table.schema_name, table.name
                    );
                    return Err(
                        SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).with_detail(detail)
                    );
                }
            }
        }
        Ok(Some(rows.values[1].unwrap_or_default()))
    }

    /// Generated columns have no values until the triggers are done.
    fn ungenerated<'a>(&self, row: Values<'a>, arena: &'a Bump) -> Values<'a> {
        let Some(rules) = self.change.table.rules.as_ref().filter(|it| !it.generated.is_empty())
        else {
            return row;
        };
        let row = arena.alloc_slice_copy(row);
        rules.generated.iter().for_each(|(column, _)| row[*column] = Datum::Null);
        row
    }

    /// Follows a change that the writer has made quietly. `new` is the row that it has just written.
    pub fn after(
        &self,
        deed: Deed,
        (old, new): (Option<OldRow>, Option<RowId>),
        writer: &mut Writer,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        writer.is_quiet = false;
        let (table, arena, is_replica) = (&self.change.table, scope.arena, host.is_replica());
        let captured_as = if deed.is_move { Operation::Update } else { deed.operation };
        let captures =
            self.root.triggers.as_ref().map_or([false; 2], |it| it.captures(captured_as));
        let (kind, mut rows) = ((TriggerMoment::After, true), Rows::default());
        let snapshot =
            &host.storage().renew(old.map_or(scope.inputs.snapshot()?, |old| old.snapshot));
        if captures.contains(&true) || self.triggers.has(kind.0, true, deed.operation) {
            let new = new.map(|id| Row { table, id, bytes: writer.written(), snapshot, arena });
            for (values, row) in
                rows.values.iter_mut().zip([old.map(|old| Row::of(table, old, arena)), new])
            {
                *values = row.map(|row| self.values(row, host)).transpose()?;
            }
        }
        for side in (0..2).filter(|&side| captures[side]) {
            rows.values[side]
                .map_or(Ok(()), |row| self.capture((captured_as, side), row, arena, host))?;
        }
        let mut queue_all = |triggers: &[Arc<ArmedTrigger>], host: &mut dyn Host| {
            triggers.iter().filter(|it| deed.fires(it, kind, is_replica)).try_for_each(|trigger| {
                let occasion =
                    rows.occasion(trigger, (self.triggers, deed.operation), scope, host)?;
                occasion.map_or(Ok(()), |occasion| defer(occasion, host))
            })
        };
        let (early, late) = self.triggers.all.split_at(self.triggers.early);
        queue_all(early, host)?;
        // The writer has told the foreign keys of a row that moved out.
        if !(deed.is_move && new.is_none()) {
            writer.announce(old, new, arena, host)?;
        }
        queue_all(late, host)
    }

    /// Adds a row to one of the root's transition tables.
    fn capture(
        &self,
        (operation, side): (Operation, usize),
        row: Values,
        arena: &Bump,
        host: &mut dyn Host,
    ) -> Result<()> {
        let Some(roots) = &self.root.triggers else { return Ok(()) };
        let width = self.root.table.layout.column_count();
        let place = |column: usize| self.triggers.places.as_ref().map_or(column, |it| it[column]);
        let row =
            roots.shape.build(arena.alloc_slice_fill_with(width, |at| row[place(at)]), arena)?;
        Due::with(host, |due, host| {
            let statement = due.statement(self.root.table.definition.oid, operation);
            due.statements[statement].transitions[side].push(row, host)
        })
    }

    /// Inserts a row, unless a trigger cancels that.
    #[inline(never)]
    pub fn insert<'a>(
        &self,
        values: Values<'a>,
        writer: &mut Writer,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<RowId>>
    where
        'p: 'a,
    {
        let deed = Deed { is_move: writer.is_moving, ..Deed::INSERT };
        let Some(values) = self.before(deed, None, Some(values), scope, host)? else {
            return Ok(None);
        };
        if self.change.table.is_view() {
            return writer.pretend(values).map(|()| Some(RowId(0)));
        }
        writer.is_quiet = true;
        let id = writer.insert(values, scope, host)?;
        self.after(deed, (None, Some(id)), writer, scope, host).map(|()| Some(id))
    }
}
