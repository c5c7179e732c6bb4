//! The statements about roles, owners, privileges and policies.

mod grant;
mod policy;
mod role;

use super::control;
use crate::binder::Binder;
use crate::error::{malformed, required};
use crate::names::identifiers;
use crate::{AccessStatement, ProtectionChange, SchemaChange};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{AlterOwnerStmt, AlterTableCmd, VariableSetStmt};
use pg_raw_parse::raw::ObjectType::{self, *};
use pg_raw_parse::raw::{AlterTableType, DropBehavior};
use unlatch_types::{Oid, Result, SqlError, SqlState};

/// The kinds of object that ALTER gives an owner by a statement of its own, with its tag.
const OWNED: [(ObjectType::Type, &str); 11] = [
    (OBJECT_COLLATION, "ALTER COLLATION"),
    (OBJECT_STATISTIC_EXT, "ALTER STATISTICS"),
    (OBJECT_DATABASE, "ALTER DATABASE"),
    (OBJECT_SCHEMA, "ALTER SCHEMA"),
    (OBJECT_TYPE, "ALTER TYPE"),
    (OBJECT_DOMAIN, "ALTER DOMAIN"),
    (OBJECT_FUNCTION, "ALTER FUNCTION"),
    (OBJECT_PROCEDURE, "ALTER PROCEDURE"),
    (OBJECT_ROUTINE, "ALTER ROUTINE"),
    (OBJECT_AGGREGATE, "ALTER AGGREGATE"),
    (OBJECT_OPERATOR, "ALTER OPERATOR"),
];

fn cascades(behavior: DropBehavior::Type) -> bool {
    behavior == DropBehavior::DROP_CASCADE
}

fn on_built_in_function() -> SqlError {
    SqlError::unsupported("changing the owner or the privileges of a built-in function")
}

fn trusted_language(name: &str) -> Result<Oid> {
    let (state, problem) = match name {
        "c" | "internal" => (SqlState::WRONG_OBJECT_TYPE, "is not trusted"),
        _ => (SqlState::UNDEFINED_OBJECT, "does not exist"),
    };
    let known = unlatch_catalog::LANGUAGES.into_iter().find(|it| it.1 == name).map(|it| it.0);
    known.ok_or_else(|| SqlError::new(state, format!("language \"{name}\" {problem}")))
}

impl Binder<'_> {
    /// `None` if the statement is about something else.
    pub(super) fn access_statement(&mut self, node: Node<'_>) -> Result<Option<SchemaChange>> {
        use AccessStatement::*;
        let (tag, statement) = match node {
            Node::CreateRoleStmt(it) => ("CREATE ROLE", self.create_role(it)?),
            Node::AlterRoleStmt(it) => ("ALTER ROLE", self.alter_role(it)?),
            Node::DropRoleStmt(it) => ("DROP ROLE", role::drop(it)?),
            Node::GrantRoleStmt(it) if it.is_grant => ("GRANT ROLE", self.membership(it)?),
            Node::GrantRoleStmt(it) => ("REVOKE ROLE", self.membership(it)?),
            Node::RenameStmt(it) if it.rename_type == OBJECT_ROLE => {
                let role = self.role_named(required(it.subname())?)?;
                ("ALTER ROLE", RenameRole(role, required(it.newname())?.into()))
            }
            Node::CommentStmt(it) if it.objtype == OBJECT_ROLE => {
                let role = self.role_named(required(it.object().as_str())?)?;
                ("COMMENT", CommentOnRole(role, it.comment().map(Into::into)))
            }
            Node::AlterRoleSetStmt(it) => {
                let role = it.role().map(|role| self.role(role)).transpose()?;
                ("ALTER ROLE", self.set_default(role, it.database(), it.setstmt())?)
            }
            Node::AlterDatabaseSetStmt(it) => {
                ("ALTER DATABASE", self.set_default(None, it.dbname(), it.setstmt())?)
            }
            Node::AlterOwnerStmt(it) => self.set_owner(it)?,
            Node::ReassignOwnedStmt(it) => {
                let (roles, owner) = (self.roles(it.roles())?, self.role(required(it.newrole())?)?);
                ("REASSIGN OWNED", ReassignOwned { roles, owner })
            }
            Node::DropOwnedStmt(it) => {
                let (roles, cascade) = (self.roles(it.roles())?, cascades(it.behavior));
                ("DROP OWNED", DropOwned { roles, cascade })
            }
            Node::GrantStmt(it) => (if it.is_grant { "GRANT" } else { "REVOKE" }, self.grant(it)?),
            Node::AlterDefaultPrivilegesStmt(it) => {
                ("ALTER DEFAULT PRIVILEGES", self.default_privileges(it)?)
            }
            _ if let Some(policy) = self.policy_statement(node)? => policy,
            _ => return Ok(None),
        };
        Ok(Some(SchemaChange::Access(tag, Box::new(statement))))
    }

    fn set_default(
        &mut self,
        role: Option<Oid>,
        database: Option<&str>,
        setting: Option<&VariableSetStmt>,
    ) -> Result<AccessStatement> {
        let database = database.map(|name| self.database_named(name)).transpose()?;
        let (role, database) = (role.unwrap_or_default(), database.unwrap_or_default());
        let setting = control::set(self, required(setting)?)?;
        Ok(AccessStatement::SetDefault { role, database, setting })
    }

    fn set_owner(&mut self, statement: &AlterOwnerStmt) -> Result<(&'static str, AccessStatement)> {
        let owner = self.role(required(statement.newowner())?)?;
        let known = OWNED.into_iter().find(|&(kind, _)| kind == statement.object_type);
        let (kind, tag) =
            known.ok_or_else(|| SqlError::unsupported("OWNER TO for such an object"))?;
        let object = self.protected_object(kind, statement.object())?;
        Ok((tag, AccessStatement::SetOwner { object, owner }))
    }

    #[allow(non_upper_case_globals, reason = "the parser names the actions so")]
    pub(super) fn protection_change(
        &self,
        command: &AlterTableCmd,
    ) -> Result<Option<ProtectionChange>> {
        use AlterTableType::*;
        Ok(Some(match command.subtype {
            AT_ChangeOwner => ProtectionChange::Owner(self.role(required(command.newowner())?)?),
            AT_EnableRowSecurity => ProtectionChange::EnableRowSecurity(true),
            AT_DisableRowSecurity => ProtectionChange::EnableRowSecurity(false),
            AT_ForceRowSecurity => ProtectionChange::ForceRowSecurity(true),
            AT_NoForceRowSecurity => ProtectionChange::ForceRowSecurity(false),
            _ => return Ok(None),
        }))
    }

    /// The object of this kind that a GRANT or an OWNER TO names.
    fn protected_object(&mut self, kind: ObjectType::Type, name: Node<'_>) -> Result<Oid> {
        match (kind, name) {
            (OBJECT_TABLE | OBJECT_SEQUENCE, Node::RangeVar(range)) => {
                let name = self.relation_name(range)?;
                name.stated_schema(self.environment)?;
                let found = crate::find_relation(self.environment, &name);
                found.map(|it| it.oid()).ok_or_else(|| name.undefined())
            }
            _ if let Some(kind) = super::auxiliary::auxiliary_kind(kind) => {
                Ok(crate::find_auxiliary(self.environment, kind, &self.object_name(name)?)?.oid)
            }
            _ if let Some(kind) = super::program::program_kind(kind) => {
                self.find_program(kind, name).map_err(|error| match error.state {
                    SqlState::DEPENDENT_OBJECTS_STILL_EXIST => on_built_in_function(),
                    _ => error,
                })
            }
            (OBJECT_LANGUAGE, _) => trusted_language(required(name.as_str())?),
            (OBJECT_DATABASE, _) => self.database_named(required(name.as_str())?),
            (OBJECT_SCHEMA, _) => self.names().any_schema(required(name.as_str())?),
            (OBJECT_TYPE | OBJECT_DOMAIN, _) => {
                let parts = identifiers(required(name.as_node_list())?)?;
                let ty = crate::expression::type_named(self.names(), &parts)?;
                if kind == OBJECT_DOMAIN && ty.domain().is_none() {
                    let message = format!("\"{ty}\" is not a domain");
                    return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
                }
                Ok(ty.oid())
            }
            _ => Err(malformed()),
        }
    }

    fn database_named(&self, name: &str) -> Result<Oid> {
        self.environment.catalog().database_named(name).map(|it| it.oid).ok_or_else(|| {
            let message = format!("database \"{name}\" does not exist");
            SqlError::new(SqlState::INVALID_CATALOG_NAME, message)
        })
    }
}
