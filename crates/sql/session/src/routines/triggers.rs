//! Running a trigger's function.

use crate::backend::Backend;
use crate::constraints::Deferred;
use unlatch_catalog::{Callee, Object, Operation, Table, TriggerMoment};
use unlatch_executor::Occasion;
use unlatch_functions::Call;
use unlatch_planner::ArmedTrigger;
use unlatch_plpgsql::TriggerCall;
use unlatch_types::search::Configuration;
use unlatch_types::{Bump, Datum, Oid, Record, Result, SqlError, SqlState, Type};

impl Backend<'_> {
    pub fn fire_trigger<'a>(
        &mut self,
        occasion: &Occasion<'_>,
        assigned: &[usize],
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let &Occasion { operation, old, new, .. } = occasion;
        let ArmedTrigger { trigger, table, row_type, .. } = &*occasion.trigger;
        let routine = match &trigger.function {
            Callee::Routine(oid) => self.routine(*oid)?,
            Callee::BuiltIn(name, _) => return self.fire_built_in(name, occasion, assigned, arena),
        };
        let call = TriggerCall { trigger, table, row_type: *row_type, operation, old, new };
        self.core.nesting.trigger_depth += 1;
        // At a commit or in a cascade, no statement names the table.
        self.core.nesting.tables_in_use.push(table.oid);
        let outcome = self.within_routine(&routine, |backend| {
            unlatch_plpgsql::fire(backend, &routine, &call, arena)
        });
        self.core.nesting.tables_in_use.pop();
        self.core.nesting.trigger_depth -= 1;
        outcome
    }

    /// Runs an AFTER trigger as the role that caused it, or gives its constraint if that is deferred.
    pub fn fire_after(
        &mut self,
        occasion: &Occasion<'_>,
        (role, statement): (Oid, usize),
        arena: &Bump,
    ) -> Result<Option<Deferred>> {
        let (core, trigger) = (&mut *self.core, &occasion.trigger.trigger);
        if let Some(timing) = trigger.timing {
            let deferred = core.constraints.deferred(Object::whole(trigger.oid), timing);
            if deferred.is_some() || core.catalog.trigger(trigger.oid).is_none() {
                return Ok(deferred);
            }
        }
        let mut outer = None;
        if let Some(due) = core
            .constraints
            .due
            .as_mut()
            .filter(|_| trigger.old_table.is_some() || trigger.new_table.is_some())
        {
            let statement = &mut due.statements[statement];
            statement.is_closed = true;
            outer = Some(std::mem::replace(
                &mut core.nesting.transitions,
                statement.transitions.clone().map(Some),
            ));
        }
        let caller =
            (role != core.catalog.current_role()).then(|| core.catalog.borrow_role(Some(role)));
        let outcome = self.fire_trigger(occasion, &[], arena);
        caller.into_iter().for_each(|caller| _ = self.core.catalog.borrow_role(caller));
        outer.into_iter().for_each(|outer| self.core.nesting.transitions = outer);
        outcome.map(|_| None)
    }

    fn fire_built_in<'a>(
        &mut self,
        name: &str,
        occasion: &Occasion<'_>,
        assigned: &[usize],
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let (trigger, suppresses) =
            (&occasion.trigger.trigger, name == "suppress_redundant_updates_trigger");
        let is_suited = match occasion.operation {
            Operation::Update => true,
            operation => operation == Operation::Insert && !suppresses,
        };
        if !is_suited || trigger.moment != TriggerMoment::Before || !trigger.is_for_each_row {
            let operations = if suppresses { "UPDATE" } else { "INSERT or UPDATE" };
            let message = format!("{name}: must be fired BEFORE {operations} FOR EACH ROW");
            return Err(SqlError::new(SqlState::TRIGGER_PROTOCOL_VIOLATED, message));
        }
        match suppresses {
            true if occasion.old == occasion.new => Ok(Datum::Null),
            true => Ok(occasion.new.copy_to(arena)),
            false => self.update_vector(name.ends_with("_column"), occasion, assigned, arena),
        }
    }

    /// The arguments name the vector's column, the configuration or its column, and the texts' columns.
    fn update_vector<'a>(
        &mut self,
        is_by_column: bool,
        occasion: &Occasion<'_>,
        assigned: &[usize],
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let ArmedTrigger { trigger, table, row_type, .. } = &*occasion.trigger;
        let invalid = |message: String| SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message);
        let [vector, configuration, sources @ ..] = &trigger.arguments[..] else {
            return Err(invalid(
                "arguments must be tsvector_field, ts_config, text_field1, ...".into(),
            ));
        };
        let record = Record::read(*row_type, occasion.new);
        let (mut row, vector) =
            (Vec::from_iter(record.values()), column_of(table, vector, &[Type::TsVector])?);
        let configuration = match is_by_column {
            true => row[column_of(table, configuration, &[Type::Regconfig])?],
            false if !configuration.contains('.') => {
                return Err(invalid(format!(
                    "text search configuration name \"{configuration}\" must be schema-qualified"
                )));
            }
            false => Type::Regconfig.parse_text(configuration, self, arena)?,
        };
        let configuration = match configuration {
            Datum::Int(oid) => Configuration::with_oid(Oid(oid as u32)),
            _ => None,
        };
        let configuration = configuration.ok_or_else(|| {
            SqlError::new(
                SqlState::NULL_VALUE_NOT_ALLOWED,
                "configuration column must name a configuration",
            )
        })?;
        let sources =
            sources.iter().map(|name| column_of(table, name, &[Type::Text, Type::Varchar]));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        if occasion.operation == Operation::Insert || sources.iter().any(|it| assigned.contains(it))
        {
            let texts = sources.iter().map(|&at| row[at]).filter(|it| !it.is_null());
            let texts = Vec::from_iter(texts.map(|it| it.as_bytes()));
            let mut call =
                Call { context: self, arena, argument_types: &[], result_type: Type::TsVector };
            row[vector] =
                unlatch_search::vector_of_texts(&mut call, configuration, &texts)?.to_datum(arena);
        }
        record.shape().build(&row, arena)
    }
}

/// The position of a column that must have one of these types.
fn column_of(table: &Table, name: &str, types: &[Type]) -> Result<usize> {
    match table.columns.iter().position(|it| it.name == name) {
        Some(at) if types.contains(&table.columns[at].ty.base()) => Ok(at),
        Some(_) => Err(SqlError::new(
            SqlState::DATATYPE_MISMATCH,
            format!("column \"{name}\" is not of type {}", types[0]),
        )),
        None => Err(SqlError::new(
            SqlState::UNDEFINED_COLUMN,
            format!("column \"{name}\" does not exist"),
        )),
    }
}
