//! GRANT and REVOKE of privileges, and ALTER DEFAULT PRIVILEGES.

use super::{cascades, on_built_in_function};
use crate::binder::Binder;
use crate::error::{required, syntax_error};
use crate::names::identifiers;
use crate::utility::option::distinct_options;
use crate::{AccessStatement, Grant};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{AlterDefaultPrivilegesStmt, GrantStmt};
use pg_raw_parse::raw::GrantTargetType;
use pg_raw_parse::raw::ObjectType::{self, *};
use unlatch_catalog::{Class, Object, Schema};
use unlatch_types::{Oid, Privileges, Result, SqlError, SqlState};

fn invalid(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_GRANT_OPERATION, message)
}

fn class_of(kind: ObjectType::Type) -> Result<Class> {
    Ok(match kind {
        OBJECT_TABLE => Class::Table,
        OBJECT_SEQUENCE => Class::Sequence,
        OBJECT_SCHEMA => Class::Schema,
        OBJECT_DATABASE => Class::Database,
        OBJECT_TYPE | OBJECT_DOMAIN => Class::Type,
        OBJECT_LANGUAGE => Class::Language,
        OBJECT_FUNCTION | OBJECT_PROCEDURE | OBJECT_ROUTINE => Class::Function,
        _ => return Err(SqlError::unsupported("a privilege on such an object")),
    })
}

fn privilege(name: &str, class: Class) -> Result<Privileges> {
    let unknown = || syntax_error(format!("unrecognized privilege type \"{name}\""));
    let privilege = Privileges::named(name).ok_or_else(unknown)?;
    let of_sequences = if class == Class::Table { Privileges::USAGE } else { Privileges::NONE };
    if !(class.privileges() | of_sequences).contains(privilege) {
        let (name, noun) = (name.to_ascii_uppercase(), class.noun());
        return Err(invalid(format!("invalid privilege type {name} for {noun}")));
    }
    Ok(privilege)
}

impl Binder<'_> {
    pub(super) fn grant(&mut self, statement: &GrantStmt) -> Result<AccessStatement> {
        let grantor = statement.grantor().map(|spec| self.role(spec)).transpose()?;
        if grantor.is_some_and(|it| it != self.environment.search_path().actor().role) {
            let message = "grantor must be current user";
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        let (class, mut objects) = (class_of(statement.objtype)?, Vec::new());
        for name in crate::parser::untyped(statement.objects()) {
            match statement.targtype {
                GrantTargetType::ACL_TARGET_ALL_IN_SCHEMA => {
                    let all = self.all_in_schema(class, required(name.as_str())?)?;
                    let is_meant = |&oid: &Oid| match self.environment.catalog().routine(oid) {
                        Some(it) if statement.objtype != OBJECT_ROUTINE => {
                            it.is_procedure == (statement.objtype == OBJECT_PROCEDURE)
                        }
                        _ => true,
                    };
                    objects.extend(all.into_iter().filter(is_meant));
                    if matches!(statement.objtype, OBJECT_FUNCTION | OBJECT_ROUTINE) {
                        let schema = self.names().schema(required(name.as_str())?)?;
                        objects.extend(self.members_in(schema)?);
                    }
                }
                _ if let Some(member) = self.member_named(statement.objtype, name)? => {
                    objects.push(member)
                }
                _ => objects.push(self.protected_object(statement.objtype, name)?),
            }
        }
        Ok(AccessStatement::Grant(objects, self.what_is_granted(statement)?))
    }

    /// `None` unless it is a function of an extension.
    fn member_named(&mut self, kind: ObjectType::Type, name: Node<'_>) -> Result<Option<Oid>> {
        let (Some(kind), Node::ObjectWithArgs(name)) =
            (crate::utility::program::program_kind(kind), name)
        else {
            return Ok(None);
        };
        let function = self.function_named(kind, name)?;
        self.depend_on_member(function).map(|()| function.member_oid())
    }

    fn all_in_schema(&self, class: Class, schema: &str) -> Result<Vec<Oid>> {
        let (catalog, schema) = (self.environment.catalog(), self.names().schema(schema)?);
        if class == Class::Function && Schema::is_built_in(schema) {
            return Err(on_built_in_function());
        }
        let members = catalog.dependents(Object::whole(schema)).map(|(it, _)| it.oid);
        Ok(members.filter(|&it| catalog.class_of(it) == class).collect())
    }

    fn what_is_granted(&self, statement: &GrantStmt) -> Result<Grant> {
        let class = class_of(statement.objtype)?;
        let grantees = statement.grantees().iter().map(|spec| self.grantee(spec));
        let mut grant = Grant {
            is_revoke: !statement.is_grant,
            class,
            privileges: None,
            on_columns: Vec::new(),
            grantees: grantees.collect::<Result<_>>()?,
            has_option: statement.grant_option,
            cascade: cascades(statement.behavior),
        };
        for stated in statement.privileges() {
            let whole = grant.privileges.get_or_insert_default();
            if stated.cols().is_empty() {
                *whole |= privilege(required(stated.priv_name())?, class)?;
                continue;
            }
            if class != Class::Table {
                return Err(invalid("column privileges are only valid for relations"));
            }
            let all = Ok(Class::Column.privileges());
            let given = stated.priv_name().map_or(all, |name| privilege(name, Class::Column))?;
            let columns = stated.cols().iter().filter_map(|name| name.sval());
            grant.on_columns.extend(columns.map(|name| (name.to_owned(), given)));
        }
        Ok(grant)
    }

    pub(super) fn default_privileges(
        &self,
        statement: &AlterDefaultPrivilegesStmt,
    ) -> Result<AccessStatement> {
        let mut roles = vec![self.environment.search_path().actor().role];
        let mut schemas = Vec::new();
        for option in distinct_options(statement.options().iter().collect())? {
            let list = required(option.arg().as_node_list())?;
            match option.defname() {
                Some("roles") => roles = self.roles(list)?,
                _ => {
                    let names = identifiers(list)?.into_iter();
                    schemas = names.map(|it| self.names().any_schema(it)).collect::<Result<_>>()?;
                }
            }
        }
        let grant = self.what_is_granted(required(statement.action())?)?;
        if !grant.on_columns.is_empty() {
            return Err(invalid("default privileges cannot be set for columns"));
        }
        if grant.class == Class::Schema && !schemas.is_empty() {
            return Err(invalid("cannot use IN SCHEMA clause when using GRANT/REVOKE ON SCHEMAS"));
        }
        Ok(AccessStatement::DefaultPrivileges { roles, schemas, grant })
    }
}
