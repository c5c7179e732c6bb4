//! Lowering the statements that have no plan.

mod absent;
mod access;
mod alter;
mod auxiliary;
mod constraint;
mod control;
mod create_table;
mod cursor;
mod explain;
mod extension;
mod family;
mod from_query;
mod index;
mod like;
mod namespace;
mod not_null;
mod option;
mod parameters;
mod prepare;
mod program;
mod sequence;
mod tuning;
mod typed_table;
mod types;

pub use create_table::check_new_column;
pub(crate) use from_query::creates_table_from_query;
pub(crate) use index::stated_order;
pub(crate) use option::{boolean_option, text_option};
pub use program::{bind_trigger_condition, store_trigger_condition};
pub use tuning::update_options;

pub use extension::ExtensionChange;

use crate::binder::Binder;
use crate::error::{At, malformed, refuse, required, syntax_error};
use crate::names::identifiers;
use crate::{Location, Lock, Maintenance, ObjectKind, RelationName, SchemaChange, Utility};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{DropStmt, LockStmt, VacuumStmt};
use pg_raw_parse::raw::{DiscardMode, DropBehavior, ObjectType};
use unlatch_engine::LockMode;
use unlatch_types::{Result, SqlError, SqlState};

impl Binder<'_> {
    pub(crate) fn utility(&mut self, node: Node<'_>) -> Result<Utility> {
        let schema = |change| Utility::Schema(Box::new(change));
        Ok(match node {
            _ if let Some(change) = self.access_statement(node)? => schema(change),
            _ if let Some(change) = self.type_change(node)? => schema(SchemaChange::Type(change)),
            _ if let Some(change) = extension::extension_change(node)? => {
                schema(SchemaChange::Extension(change))
            }
            _ if let Some(change) = self.auxiliary_change(node)? => {
                schema(SchemaChange::Auxiliary(change))
            }
            _ if let Some(change) = namespace::alter_database(node)? => schema(change),
            _ if let Some(change) = self.program_change(node)? => {
                schema(SchemaChange::Program(change))
            }
            Node::DoStmt(statement) => program::anonymous_block(statement)?,
            Node::TransactionStmt(statement) => control::transaction(statement)?,
            Node::VariableSetStmt(statement) => control::set(self, statement)?,
            Node::VariableShowStmt(statement) => match required(statement.name())? {
                "all" => Utility::ShowAll,
                name => Utility::Show(name.to_owned()),
            },
            Node::AlterSystemStmt(statement) => {
                Utility::AlterSystem(Box::new(control::set(self, required(statement.setstmt())?)?))
            }
            Node::CheckPointStmt(_) => Utility::Checkpoint,
            Node::DeallocateStmt(statement) => {
                Utility::Deallocate(statement.name().map(Into::into))
            }
            Node::DiscardStmt(statement) if statement.target == DiscardMode::DISCARD_ALL => {
                Utility::DiscardAll
            }
            Node::DiscardStmt(statement) if statement.target == DiscardMode::DISCARD_PLANS => {
                Utility::DiscardPlans
            }
            Node::PrepareStmt(statement) => self.prepare(statement)?,
            Node::FetchStmt(statement) => cursor::fetch(statement)?,
            Node::ClosePortalStmt(statement) => {
                Utility::Close(statement.portalname().map(Into::into))
            }
            Node::ListenStmt(statement) => {
                Utility::Listen(required(statement.conditionname())?.into())
            }
            Node::UnlistenStmt(statement) => {
                Utility::Unlisten(statement.conditionname().map(Into::into))
            }
            Node::NotifyStmt(statement) => Utility::Notify {
                channel: required(statement.conditionname())?.into(),
                payload: statement.payload().unwrap_or_default().into(),
            },
            Node::DiscardStmt(statement) if statement.target == DiscardMode::DISCARD_TEMP => {
                Utility::DiscardTemporary
            }
            Node::DiscardStmt(statement) if statement.target == DiscardMode::DISCARD_SEQUENCES => {
                Utility::DiscardSequences
            }
            Node::LockStmt(statement) => Utility::Lock(self.lock(statement)?),
            Node::VacuumStmt(statement) => Utility::Maintenance(self.maintenance(statement)?),
            Node::CreateStmt(statement) => schema(self.create_table(statement)?),
            Node::IndexStmt(statement) => schema(self.create_index(statement)?),
            Node::AlterTableStmt(statement) => schema(self.alter_table(statement)?),
            Node::DropStmt(it) if let Some(change) = self.drop_absent(it)? => schema(change),
            Node::DropStmt(statement) => schema(self.drop(statement)?),
            Node::TruncateStmt(statement) => schema(SchemaChange::Truncate {
                names: self.table_names(statement.relations())?,
                restarts_identity: statement.restart_seqs,
                cascade: statement.behavior == DropBehavior::DROP_CASCADE,
            }),
            Node::ViewStmt(statement) => schema(self.create_view(statement)?),
            Node::RefreshMatViewStmt(statement) => schema(self.refresh(statement)?),
            Node::ClusterStmt(statement) => schema(self.cluster(statement)?),
            Node::CreateSeqStmt(statement) => schema(self.create_sequence(statement)?),
            Node::AlterSeqStmt(statement) => schema(self.alter_sequence(statement)?),
            Node::CreateSchemaStmt(statement) => schema(self.create_schema(statement)?),
            Node::CreatedbStmt(statement) => schema(self.create_database(statement)?),
            Node::DropdbStmt(statement) => schema(namespace::drop_database(statement)?),
            Node::RenameStmt(statement) => schema(self.rename(statement)?),
            Node::AlterObjectSchemaStmt(statement) => schema(self.set_schema(statement)?),
            Node::CommentStmt(statement) => schema(self.comment(statement)?),
            Node::ReindexStmt(statement) => schema(self.reindex(statement)?),
            Node::ConstraintsSetStmt(statement) => Utility::SetConstraints {
                names: self.relation_names(statement.constraints())?,
                deferred: statement.deferred,
            },
            _ => return Err(SqlError::unsupported(command_name(self.text))),
        })
    }
}

/// The keywords that a statement starts with, up to the kind of object that it is about.
fn command_name(text: &str) -> String {
    const CONTINUING: &str = "ALTER CREATE DEFAULT DISCARD DROP EVENT FOREIGN MATERIALIZED OR \
        RECURSIVE REFRESH REPLACE SET TEMP TEMPORARY UNLOGGED";
    let mut name = Vec::new();
    for word in text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()) {
        let word = word.to_ascii_uppercase();
        let continues = CONTINUING.split(' ').any(|known| known == word);
        name.push(word);
        if !continues {
            break;
        }
    }
    name.join(" ")
}

impl Binder<'_> {
    fn relation_names(&self, list: &NodeList) -> Result<Vec<RelationName>> {
        let name = |node| match node {
            Node::RangeVar(range) => self.relation_name(range),
            _ => Err(malformed()),
        };
        list.iter().map(name).collect()
    }

    fn lock(&self, statement: &LockStmt) -> Result<Lock> {
        let mode = match statement.mode {
            1 => LockMode::AccessShare,
            2 => LockMode::RowShare,
            3 => LockMode::RowExclusive,
            4 => LockMode::ShareUpdateExclusive,
            5 => LockMode::Share,
            6 => LockMode::ShareRowExclusive,
            7 => LockMode::Exclusive,
            _ => LockMode::AccessExclusive,
        };
        Ok(Lock {
            tables: self.table_names(statement.relations())?,
            mode,
            nowait: statement.nowait,
        })
    }

    fn maintenance(&self, statement: &VacuumStmt) -> Result<Maintenance> {
        let vacuum = statement.is_vacuumcmd;
        let command = if vacuum { "VACUUM" } else { "ANALYZE" };
        let mut analyze = !vacuum;
        for option in statement.options() {
            match (required(option.defname())?, vacuum) {
                ("analyze", true) => analyze = boolean_option(option)?,
                ("verbose", _) | ("full", true) => _ = boolean_option(option)?,
                (name @ "skip_locked", _) => {
                    refuse([(
                        boolean_option(option)?,
                        &format!("{command} {}", name.to_uppercase()),
                    )])?;
                }
                // These tune work that never has to be done here (R9).
                ("buffer_usage_limit", _)
                | ("freeze" | "disable_page_skipping" | "index_cleanup" | "truncate", true)
                | ("parallel" | "process_main" | "process_toast", true)
                | ("skip_database_stats" | "only_database_stats", true) => {}
                (name, _) => {
                    let error = syntax_error(format!("unrecognized {command} option \"{name}\""));
                    return Err(error.at(Location(option.location)));
                }
            }
        }
        let mut tables = Vec::new();
        for table in statement.rels() {
            let columns: Vec<_> =
                identifiers(table.va_cols())?.into_iter().map(Into::into).collect();
            if !analyze && !columns.is_empty() {
                let message = "ANALYZE option must be specified when a column list is provided";
                return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
            }
            tables.push((self.relation_name(required(table.relation())?)?, columns));
        }
        Ok(Maintenance { vacuum, tables })
    }

    fn drop(&self, statement: &DropStmt) -> Result<SchemaChange> {
        let kind = self.object_kind(statement.remove_type)?;
        let names = statement.objects().iter().map(|name| self.object_name(name));
        let cascade = statement.behavior == DropBehavior::DROP_CASCADE;
        let (names, if_exists) = (names.collect::<Result<Vec<_>>>()?, statement.missing_ok);
        if statement.concurrent && (cascade || names.len() > 1) {
            let feature = if cascade { "CASCADE" } else { "dropping multiple objects" };
            let message = format!("DROP INDEX CONCURRENTLY does not support {feature}");
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        Ok(index::concurrently_if(
            statement.concurrent,
            SchemaChange::Drop { kind, names, if_exists, cascade },
        ))
    }

    fn object_kind(&self, kind: ObjectType::Type) -> Result<ObjectKind> {
        Ok(match kind {
            ObjectType::OBJECT_TABLE => ObjectKind::Table,
            ObjectType::OBJECT_VIEW => ObjectKind::View,
            ObjectType::OBJECT_MATVIEW => ObjectKind::MaterializedView,
            ObjectType::OBJECT_SEQUENCE => ObjectKind::Sequence,
            ObjectType::OBJECT_INDEX => ObjectKind::Index,
            ObjectType::OBJECT_SCHEMA => ObjectKind::Schema,
            _ => return Err(SqlError::unsupported(command_name(self.text))),
        })
    }

    fn object_name(&self, node: Node<'_>) -> Result<RelationName> {
        match node.as_str() {
            Some(name) => self.qualified_name(&[name]),
            None => self.qualified_name(&identifiers(required(node.as_node_list())?)?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::command_name;

    #[test]
    fn a_command_is_named_by_its_keywords() {
        assert_eq!(command_name("create or replace\nview v as select 1"), "CREATE OR REPLACE VIEW");
        assert_eq!(command_name("listen events"), "LISTEN");
    }
}
