//! CREATE TRIGGER, and a trigger's WHEN.

use crate::binder::Binder;
use crate::error::{malformed, required};
use crate::expression::callee_of;
use crate::names::identifiers;
use crate::query::{Clause, Range, own_columns};
use crate::stored::Pins;
use crate::{Environment, Expr, Parameters, ProgramVerb, Syntax, TriggerDefinition, parse};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{CreateTrigStmt, TriggerTransition};
use std::sync::Arc;
use unlatch_catalog::{
    Callee, Firing, Operation, StoredSql, Table, Timing, Trigger, TriggerMoment,
};
use unlatch_types::{Oid, Result, SqlError, SqlState, Type};

const BUILT_IN_FUNCTIONS: [&str; 3] = [
    "suppress_redundant_updates_trigger",
    "tsvector_update_trigger",
    "tsvector_update_trigger_column",
];

fn invalid(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_OBJECT_DEFINITION, message)
}

fn not_supported(message: &str) -> SqlError {
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
}

impl Binder<'_> {
    pub(super) fn create_trigger(&mut self, statement: &CreateTrigStmt) -> Result<ProgramVerb> {
        let moment = TriggerMoment::ALL.into_iter().find(|&it| it as i16 == statement.timing);
        let mut trigger = Trigger {
            oid: Oid::INVALID,
            table: Oid::INVALID,
            name: required(statement.trigname())?.to_owned(),
            function: self.trigger_function(&identifiers(statement.funcname())?)?,
            arguments: statement
                .args()
                .iter()
                .map(|it| it.sval().unwrap_or_default().to_owned())
                .collect(),
            moment: required(moment)?,
            is_for_each_row: statement.row,
            operations: Operation::ALL
                .into_iter()
                .filter(|&it| statement.events & it as i16 != 0)
                .collect(),
            columns: Vec::new(),
            condition: None,
            old_table: None,
            new_table: None,
            timing: statement.isconstraint.then_some(
                match (statement.deferrable, statement.initdeferred) {
                    (_, true) => Timing::InitiallyDeferred,
                    (true, _) => Timing::InitiallyImmediate,
                    _ => Timing::NotDeferrable,
                },
            ),
            referenced_table: None,
            firing: Firing::Origin,
            parent: None,
        };
        for node in statement.transition_rels() {
            let Node::TriggerTransition(transition) = node else { return Err(malformed()) };
            name_transition(&mut trigger, transition, !statement.columns().is_empty())?;
        }
        let condition = Some(statement.when_clause()).filter(|it| !matches!(it, Node::None));
        Ok(ProgramVerb::CreateTrigger(Box::new(TriggerDefinition {
            trigger,
            table: self.relation_name(required(statement.relation())?)?,
            referenced_table: statement.constrrel().map(|it| self.relation_name(it)).transpose()?,
            columns: identifiers(statement.columns())?.into_iter().map(str::to_owned).collect(),
            condition: condition.map(Syntax::of_expression).transpose()?,
            replace: statement.replace,
        })))
    }

    fn trigger_function(&self, name: &[&str]) -> Result<Callee> {
        if let Some(built_in) =
            self.builtin_name(name)?.filter(|it| BUILT_IN_FUNCTIONS.contains(it))
        {
            return Ok(Callee::BuiltIn(built_in.to_owned(), Vec::new()));
        }
        match self.exact_function(name, &[])? {
            function if function.result == Type::Trigger => {
                self.check_execute(function).map(|()| callee_of(function))
            }
            _ => Err(invalid(format!("function {} must return type trigger", name.join(".")))),
        }
    }

    /// Its input is the old row, followed by the new. `name` tells what each column is called.
    fn trigger_condition(
        &mut self,
        table: &Arc<Table>,
        name: impl Fn(usize) -> String,
    ) -> Result<Expr> {
        let parsed = parse(self.text)?;
        self.in_scope(None, Clause::TriggerWhen, |binder| {
            for row in ["old", "new"] {
                let mut range = Range::of_table(table);
                range.name = Some(row.to_owned());
                range
                    .columns
                    .iter_mut()
                    .enumerate()
                    .for_each(|(at, column)| column.name = name(at));
                binder.scope().add(range);
            }
            binder.condition(parsed.target()?.val(), "WHEN")
        })
    }
}

fn name_transition(
    trigger: &mut Trigger,
    transition: &TriggerTransition,
    has_columns: bool,
) -> Result<()> {
    let (side, other, place) = match transition.is_new {
        true => ("NEW", Operation::Insert, &mut trigger.new_table),
        false => ("OLD", Operation::Delete, &mut trigger.old_table),
    };
    if !transition.is_table {
        return Err(not_supported(
            "ROW variable naming in the REFERENCING clause is not supported",
        ));
    }
    if trigger.moment != TriggerMoment::After {
        return Err(invalid("transition table name can only be specified for an AFTER trigger"));
    }
    match trigger.operations[..] {
        [Operation::Truncate] | [_, _, ..] => {
            return Err(not_supported(
                "transition tables need a trigger for one of INSERT, UPDATE and DELETE",
            ));
        }
        _ if has_columns => {
            return Err(not_supported(
                "transition tables cannot be specified for triggers with column lists",
            ));
        }
        [only] if only == other || only == Operation::Update => {}
        _ => {
            return Err(invalid(format!(
                "{side} TABLE can only be specified for {} or UPDATE triggers",
                other.keyword()
            )));
        }
    }
    if place.replace(required(transition.name())?.to_owned()).is_some() {
        return Err(invalid(format!("{side} TABLE cannot be specified multiple times")));
    }
    if trigger.old_table == trigger.new_table {
        return Err(invalid("OLD TABLE name and NEW TABLE name cannot be the same"));
    }
    Ok(())
}

/// Checks a trigger's WHEN, and locks what it names against being dropped.
pub fn store_trigger_condition(
    environment: &mut dyn Environment,
    syntax: &Syntax,
    table: &Arc<Table>,
    trigger: &Trigger,
) -> Result<Arc<StoredSql>> {
    let mut binder = Binder::new(environment, Parameters::None, "");
    let (condition, mut sql) = binder
        .record(syntax, |it| it.trigger_condition(table, |at| table.columns[at].name.clone()))?;
    for (position, _) in own_columns(&condition) {
        let (is_new, column) =
            (position >= table.columns.len(), &table.columns[position % table.columns.len()]);
        let (row, absent_in) =
            if is_new { ("NEW", Operation::Delete) } else { ("OLD", Operation::Insert) };
        let (whose, what) = match trigger.moment {
            _ if !trigger.is_for_each_row => ("statement", "column values".to_owned()),
            _ if trigger.operations.contains(&absent_in) => {
                (absent_in.keyword(), format!("{row} values"))
            }
            TriggerMoment::Before if is_new && column.is_generated => {
                ("BEFORE", "NEW generated columns".to_owned())
            }
            _ => continue,
        };
        return Err(invalid(format!("{whose} trigger's WHEN condition cannot reference {what}")));
    }
    // A whole row needs none of its columns in particular.
    let mut named = Vec::new();
    pg_raw_parse::walk::walk(parse(syntax.text())?.node(0)?, |node| {
        if let Node::ColumnRef(it) = node {
            named.extend(it.fields().iter().filter_map(Node::as_str).map(str::to_owned))
        }
    });
    let used = table.columns.iter().filter(|column| named.contains(&column.name));
    sql.columns = used.map(|column| (column.number, column.name.clone())).collect();
    Ok(Arc::new(sql))
}

/// Its input is the old row, followed by the new.
pub fn bind_trigger_condition(
    environment: &mut dyn Environment,
    sql: &Arc<StoredSql>,
    table: &Arc<Table>,
) -> Result<Expr> {
    let name = |at: usize| {
        let pinned = sql.columns.iter().find(|(number, _)| *number == table.columns[at].number);
        pinned.map(|(_, name)| name.clone()).unwrap_or_default()
    };
    let (mut binder, pins) =
        (Binder::new(environment, Parameters::None, ""), Pins::Replaying(sql.clone()));
    Ok(binder.within(&sql.text, pins, |it| it.trigger_condition(table, name))?.0)
}
