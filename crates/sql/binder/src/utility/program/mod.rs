//! The statements about routines, operators, casts and triggers.

mod aggregate;
mod call;
mod key_class;
mod lookup;
mod operator;
mod routine;
mod trigger;

pub(crate) use call::anonymous_block;
pub use trigger::{bind_trigger_condition, store_trigger_condition};

use crate::binder::Binder;
use crate::error::required;
use crate::{ProgramChange, ProgramEdit, ProgramKind, ProgramVerb};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{DropStmt, RenameStmt};
use pg_raw_parse::raw::DropBehavior;
use pg_raw_parse::raw::ObjectType::{self, *};
use unlatch_types::{Result, SqlError, SqlState};

pub(crate) fn program_kind(kind: ObjectType::Type) -> Option<ProgramKind> {
    Some(match kind {
        OBJECT_FUNCTION => ProgramKind::Function,
        OBJECT_PROCEDURE => ProgramKind::Procedure,
        OBJECT_ROUTINE => ProgramKind::Routine,
        OBJECT_AGGREGATE => ProgramKind::Aggregate,
        OBJECT_OPERATOR => ProgramKind::Operator,
        OBJECT_OPCLASS => ProgramKind::OperatorClass,
        OBJECT_CAST => ProgramKind::Cast,
        OBJECT_TRIGGER => ProgramKind::Trigger,
        _ => return None,
    })
}

fn invalid_definition(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_FUNCTION_DEFINITION, message)
}

impl Binder<'_> {
    /// `None` if the statement is about something else.
    pub(super) fn program_change(&mut self, node: Node<'_>) -> Result<Option<ProgramChange>> {
        let owned = |text: Option<&str>| text.unwrap_or_default().to_owned();
        let (kind, verb) = match node {
            Node::CreateFunctionStmt(it) => {
                let kind =
                    if it.is_procedure { ProgramKind::Procedure } else { ProgramKind::Function };
                (kind, self.create_routine(it)?)
            }
            Node::DefineStmt(it) if it.kind == OBJECT_AGGREGATE => {
                (ProgramKind::Aggregate, self.create_aggregate(it)?)
            }
            Node::DefineStmt(it) if it.kind == OBJECT_OPERATOR => {
                (ProgramKind::Operator, self.create_operator(it)?)
            }
            Node::CreateOpClassStmt(it) => (ProgramKind::OperatorClass, self.create_class(it)?),
            Node::CreateCastStmt(it) => (ProgramKind::Cast, self.create_cast(it)?),
            Node::CreateTrigStmt(it) => (ProgramKind::Trigger, self.create_trigger(it)?),
            Node::DropStmt(it) if let Some(kind) = program_kind(it.remove_type) => {
                (kind, self.drop_programs(kind, it)?)
            }
            Node::AlterFunctionStmt(it) if let Some(kind) = program_kind(it.objtype) => {
                let oid = self.find_program(kind, Node::ObjectWithArgs(required(it.func())?))?;
                let is_procedure =
                    self.environment.catalog().routine(oid).is_some_and(|it| it.is_procedure);
                let options = self.routine_options(it.actions().iter().collect(), is_procedure)?;
                (kind, ProgramVerb::Alter(oid, ProgramEdit::Options(options)))
            }
            Node::AlterOperatorStmt(it) => {
                let kind = ProgramKind::Operator;
                let oid =
                    self.find_program(kind, Node::ObjectWithArgs(required(it.opername())?))?;
                (kind, ProgramVerb::Alter(oid, operator::hint_changes(it.options().iter())?))
            }
            Node::RenameStmt(it) if let Some(kind) = program_kind(it.rename_type) => {
                let edit = ProgramEdit::Rename(owned(it.newname()));
                (kind, ProgramVerb::Alter(self.renamed_program(kind, it)?, edit))
            }
            Node::AlterObjectSchemaStmt(it) if let Some(kind) = program_kind(it.object_type) => {
                let edit = ProgramEdit::SetSchema(owned(it.newschema()));
                (kind, ProgramVerb::Alter(self.find_program(kind, it.object())?, edit))
            }
            Node::CommentStmt(it) if let Some(kind) = program_kind(it.objtype) => {
                let edit = ProgramEdit::Comment(owned(it.comment()));
                (kind, ProgramVerb::Alter(self.find_program(kind, it.object())?, edit))
            }
            _ => return Ok(None),
        };
        Ok(Some(ProgramChange { kind, verb }))
    }

    fn renamed_program(
        &mut self,
        kind: ProgramKind,
        statement: &RenameStmt,
    ) -> Result<unlatch_types::Oid> {
        match statement.relation() {
            Some(table) => {
                self.find_trigger(&self.relation_name(table)?, required(statement.subname())?)
            }
            None => self.find_program(kind, statement.object()),
        }
    }

    fn drop_programs(&mut self, kind: ProgramKind, statement: &DropStmt) -> Result<ProgramVerb> {
        const ABSENCES: [SqlState; 4] = [
            SqlState::UNDEFINED_FUNCTION,
            SqlState::UNDEFINED_OBJECT,
            SqlState::UNDEFINED_TABLE,
            SqlState::INVALID_SCHEMA_NAME,
        ];
        let (mut targets, mut missing) = (Vec::new(), Vec::new());
        for object in statement.objects() {
            // IF EXISTS does not excuse a class's method.
            if kind == ProgramKind::OperatorClass {
                let method = object.as_node_list().and_then(|parts| parts.first()?.as_str());
                key_class::method_named(required(method)?)?;
            }
            match self.find_program(kind, object) {
                Err(error) if statement.missing_ok && ABSENCES.contains(&error.state) => {
                    missing.push(error)
                }
                found => targets.push(found?),
            }
        }
        Ok(ProgramVerb::Drop {
            targets,
            missing,
            cascade: statement.behavior == DropBehavior::DROP_CASCADE,
        })
    }
}
