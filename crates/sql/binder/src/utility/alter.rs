//! ALTER in its forms, and COMMENT.
#![allow(non_upper_case_globals, reason = "the parser names the actions so")]

use super::constraint::{Declared, arrange};
use super::create_table::{check_placement, identity};
use super::option::{distinct_options, options, text_option};
use super::parameters::{TABLE_PARAMETERS, VIEW_PARAMETERS, index_parameters, parameters};
use super::tuning;
use crate::binder::Binder;
use crate::error::{malformed, required};
use crate::names::{find_relation, identifiers};
use crate::{
    Alter, Alteration, ColumnChange, Comment, ConstraintChange, FamilyChange, ObjectKind,
    RelationName, SchemaChange, Syntax,
};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{AlterObjectSchemaStmt, AlterTableCmd, AlterTableStmt};
use pg_raw_parse::nodes::{CommentStmt, RenameStmt};
use pg_raw_parse::raw::{AlterTableType::*, DropBehavior, ObjectType};
use unlatch_catalog::Firing;
use unlatch_catalog::{Persistence, Relation};
use unlatch_types::{Result, SqlError};

fn alter(
    kind: ObjectKind,
    name: RelationName,
    if_exists: bool,
    actions: Vec<Alteration>,
) -> SchemaChange {
    SchemaChange::Alter(Alter { kind, name, if_exists, is_only: false, actions })
}

impl Binder<'_> {
    pub(super) fn alter_table(&mut self, statement: &AlterTableStmt) -> Result<SchemaChange> {
        let kind = self.object_kind(statement.objtype)?;
        let name = self.relation_name(required(statement.relation())?)?;
        let mut actions = Vec::new();
        for node in statement.cmds() {
            let Node::AlterTableCmd(command) = node else { return Err(malformed()) };
            actions.extend(self.alteration(command, &name)?);
        }
        // What is dropped makes room for what is added, and keys may name new columns.
        actions.sort_by_key(|action| match action {
            Alteration::DropColumn { .. }
            | Alteration::Constraint(ConstraintChange::Drop { .. }) => 0,
            Alteration::Column(
                _,
                ColumnChange::Default(None)
                | ColumnChange::NotNull(false)
                | ColumnChange::DropIdentity { .. }
                | ColumnChange::DropExpression { .. },
            ) => 0,
            Alteration::Column(_, ColumnChange::Type { .. }) => 1,
            Alteration::AddColumn { .. } => 2,
            _ => 3,
        });
        let is_only = statement.relation().is_some_and(|it| !it.inh);
        let runs_alone = matches!(
            actions[..],
            [Alteration::Family(FamilyChange::Detach { is_concurrent: true, .. })]
        );
        let change = SchemaChange::Alter(Alter {
            kind,
            name,
            if_exists: statement.missing_ok,
            is_only,
            actions,
        });
        Ok(super::index::concurrently_if(runs_alone, change))
    }

    fn alteration(
        &mut self,
        command: &AlterTableCmd,
        table: &RelationName,
    ) -> Result<Option<Alteration>> {
        if let Some(change) = self.family_change(command)? {
            return Ok(Some(Alteration::Family(change)));
        }
        if let Some(change) = self.constraint_change(command)? {
            return Ok(Some(Alteration::Constraint(change)));
        }
        let name = || required(command.name()).map(str::to_owned);
        Ok(Some(match (command.subtype, command.def()) {
            (AT_AddColumn, Node::ColumnDef(column)) => {
                let mut keys = Declared::new();
                let definition =
                    Box::new(self.column_definition(column, &table.name, &mut keys)?);
                let constraints =
                    arrange(keys, &table.name, std::slice::from_ref(&definition.column))?;
                Alteration::AddColumn { definition, constraints, if_not_exists: command.missing_ok }
            }
            (AT_DropColumn, _) => {
                let cascade = command.behavior == DropBehavior::DROP_CASCADE;
                Alteration::DropColumn { name: name()?, if_exists: command.missing_ok, cascade }
            }
            (kind @ AT_EnableTrig..=AT_DisableTrigUser, _) => Alteration::Triggers {
                name: command.name().map(str::to_owned),
                firing: match kind {
                    AT_EnableAlwaysTrig => Firing::Always,
                    AT_EnableReplicaTrig => Firing::Replica,
                    AT_DisableTrig | AT_DisableTrigAll | AT_DisableTrigUser => Firing::Disabled,
                    _ => Firing::Origin,
                },
                includes_keys: matches!(kind, AT_EnableTrigAll | AT_DisableTrigAll),
            },
            (AT_SetLogged, _) => Alteration::SetPersistence(Persistence::Permanent),
            (AT_SetUnLogged, _) => Alteration::SetPersistence(Persistence::Unlogged),
            (AT_SetRelOptions | AT_ResetRelOptions, _) => self.option_change(command, table)?,
            _ if let Some(it) = self.protection_change(command)? => Alteration::Protection(it),
            (AT_DropOids, _) => return Ok(None),
            (AT_ClusterOn | AT_DropCluster, _) => Alteration::ClusterOn(name().ok()),
            (AT_ReplicaIdentity, Node::ReplicaIdentityStmt(it)) => {
                Alteration::ReplicaIdentity(it.identity_type as u8, it.name().map(Into::into))
            }
            (AT_AddOf, Node::TypeName(name)) => Alteration::Of(Some(self.table_type(name)?)),
            (AT_DropOf, _) => Alteration::Of(None),
            (AT_SetTableSpace, _) => {
                check_placement(command.name(), None).map(|()| Alteration::Placement)?
            }
            (AT_SetAccessMethod, _) => {
                check_placement(None, command.name()).map(|()| Alteration::Placement)?
            }
            (AT_SetStatistics, target) if command.name().is_none() => {
                Alteration::KeyStatistics(command.num, tuning::statistics(target)?)
            }
            _ => {
                let change = self.column_change(command)?;
                Alteration::Column(command.name().unwrap_or_default().to_owned(), change)
            }
        }))
    }

    fn column_change(&mut self, command: &AlterTableCmd) -> Result<ColumnChange> {
        let expression = |node| match node {
            Node::None => Ok(None),
            node => Syntax::of_expression(node).map(Some),
        };
        Ok(match (command.subtype, command.def()) {
            (AT_ColumnDefault, default) => ColumnChange::Default(expression(default)?),
            (AT_SetNotNull | AT_DropNotNull, _) => {
                ColumnChange::NotNull(command.subtype == AT_SetNotNull)
            }
            (AT_AlterColumnType, Node::ColumnDef(column)) => {
                let (ty, typmod) = self.column_type(column)?;
                ColumnChange::Type { ty, typmod, using: expression(column.raw_default())? }
            }
            (AT_AddIdentity, Node::Constraint(clause)) => {
                let options = self.identity_options(clause.options())?.into();
                ColumnChange::AddIdentity(identity(clause.generated_when as u8), options)
            }
            (AT_SetIdentity, list) => {
                let mut stated = distinct_options(options(required(list.as_node_list())?)?)?;
                let when = stated.extract_if(.., |it| it.defname() == Some("generated")).next();
                let when = when.map(text_option).transpose()?.and_then(|code| code.parse().ok());
                ColumnChange::SetIdentity(
                    when.map(identity),
                    self.sequence_options(&stated)?.into(),
                )
            }
            (AT_DropIdentity, _) => ColumnChange::DropIdentity { if_exists: command.missing_ok },
            (AT_SetExpression, value) => ColumnChange::SetExpression(Syntax::of_expression(value)?),
            (AT_DropExpression, _) => {
                ColumnChange::DropExpression { if_exists: command.missing_ok }
            }
            (AT_SetStatistics..=AT_SetCompression, _) => {
                ColumnChange::Tuning(tuning::change(command)?)
            }
            (other, _) => {
                return Err(SqlError::unsupported(format!("ALTER TABLE with {}", unbuilt(other))));
            }
        })
    }

    fn option_change(&self, command: &AlterTableCmd, name: &RelationName) -> Result<Alteration> {
        let relation = find_relation(self.environment, name);
        let kind = relation.map_or(ObjectKind::Table, ObjectKind::of);
        let stated = options(required(command.def().as_node_list())?)?;
        let own = stated.iter().filter(|option| option.defnamespace().is_none());
        let reset = own.filter_map(|option| option.defname()).map(str::to_owned).collect();
        let set = match kind {
            _ if command.subtype == AT_ResetRelOptions => Vec::new(),
            ObjectKind::View => parameters(stated, VIEW_PARAMETERS)?,
            _ if let Some(Relation::Index(index, _)) = relation => {
                parameters(stated, index_parameters(index.method))?
            }
            _ => parameters(stated, TABLE_PARAMETERS)?,
        };
        Ok(Alteration::Options { kind, reset, set })
    }

    pub(super) fn rename(&self, statement: &RenameStmt) -> Result<SchemaChange> {
        let new = required(statement.newname())?.to_owned();
        let (kind, action) = match statement.rename_type {
            ObjectType::OBJECT_COLUMN => {
                let column = required(statement.subname())?.to_owned();
                (statement.relation_type, Alteration::Column(column, ColumnChange::Rename(new)))
            }
            ObjectType::OBJECT_TABCONSTRAINT => {
                let name = required(statement.subname())?.to_owned();
                (
                    ObjectType::OBJECT_TABLE,
                    Alteration::Constraint(ConstraintChange::Rename { name, to: new }),
                )
            }
            kind => (kind, Alteration::Rename(new)),
        };
        let kind = self.object_kind(kind)?;
        let name = match (kind, statement.relation()) {
            (ObjectKind::Schema, _) => self.qualified_name(&[required(statement.subname())?])?,
            (_, Some(range)) => self.relation_name(range)?,
            _ => return Err(SqlError::unsupported("RENAME of such an object")),
        };
        let (if_exists, is_only) =
            (statement.missing_ok, statement.relation().is_some_and(|it| !it.inh));
        Ok(SchemaChange::Alter(Alter { kind, name, if_exists, is_only, actions: vec![action] }))
    }

    pub(super) fn set_schema(&self, statement: &AlterObjectSchemaStmt) -> Result<SchemaChange> {
        let kind = self.object_kind(statement.object_type)?;
        let range = statement
            .relation()
            .ok_or_else(|| SqlError::unsupported("SET SCHEMA of such an object"))?;
        let action = Alteration::SetSchema(required(statement.newschema())?.to_owned());
        Ok(alter(kind, self.relation_name(range)?, statement.missing_ok, vec![action]))
    }

    pub(super) fn comment(&self, statement: &CommentStmt) -> Result<SchemaChange> {
        let text = statement.comment().unwrap_or_default().to_owned();
        let (kind, name, column) = match statement.objtype {
            ObjectType::OBJECT_TABCONSTRAINT | ObjectType::OBJECT_DOMCONSTRAINT => {
                let mut parts = Vec::from_iter(required(statement.object().as_node_list())?);
                let name = required(parts.pop().and_then(|it| it.as_str()))?.to_owned();
                let is_domain = statement.objtype == ObjectType::OBJECT_DOMCONSTRAINT;
                let owner = match parts[..] {
                    [domain] if is_domain => self.written_type(domain)?,
                    _ => self.qualified_name(&Vec::from_iter(
                        parts.iter().filter_map(|it| it.as_str()),
                    ))?,
                };
                return Ok(SchemaChange::CommentOnConstraint { owner, is_domain, name, text });
            }
            kind @ (ObjectType::OBJECT_TYPE | ObjectType::OBJECT_DOMAIN) => {
                let (name, is_domain) =
                    (self.written_type(statement.object())?, kind == ObjectType::OBJECT_DOMAIN);
                return Ok(SchemaChange::CommentOnType { name, is_domain, text });
            }
            ObjectType::OBJECT_COLUMN => {
                let mut parts = identifiers(required(statement.object().as_node_list())?)?;
                let column = parts.pop().map(str::to_owned);
                (ObjectKind::Table, self.qualified_name(&parts)?, column)
            }
            kind => (self.object_kind(kind)?, self.object_name(statement.object())?, None),
        };
        Ok(SchemaChange::Comment(Comment { kind, name, column, text }))
    }
}

fn unbuilt(action: Type) -> &'static str {
    match action {
        AT_EnableRule..=AT_DisableRule => "ENABLE or DISABLE RULE",
        _ => "OPTIONS",
    }
}
