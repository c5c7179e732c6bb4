//! Roles, and memberships in them.

use super::cascades;
use crate::binder::Binder;
use crate::error::{At, malformed, required, syntax_error};
use crate::utility::namespace::connection_limit;
use crate::utility::option::{distinct_options, options, text_option};
use crate::{AccessStatement, Location, MembershipChange, RoleOptions};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{
    AlterRoleStmt, CreateRoleStmt, DefElem, DropRoleStmt, GrantRoleStmt, RoleSpec,
};
use pg_raw_parse::raw::{RoleSpecType::*, RoleStmtType};
use unlatch_catalog::{Password, undefined_role};
use unlatch_types::{AclItem, Bump, Oid, Result, SqlError, SqlState, Timestamp, Type, parse_bool};

/// What the parser calls each of [`unlatch_catalog::Attributes::NAMES`].
const FLAGS: [&str; 7] =
    ["superuser", "inherit", "createrole", "createdb", "canlogin", "isreplication", "bypassrls"];
const LOGIN: usize = 4;

pub(super) fn specs(list: &NodeList) -> Result<Vec<&RoleSpec>> {
    list.iter().map(|node| node.try_into().map_err(|_| malformed())).collect()
}

impl Binder<'_> {
    pub(crate) fn role_named(&self, name: &str) -> Result<Oid> {
        Ok(self.environment.catalog().existing_role(name)?.oid)
    }

    pub(crate) fn role(&self, spec: &RoleSpec) -> Result<Oid> {
        match spec.roletype {
            ROLESPEC_CSTRING => self.role_named(required(spec.rolename())?),
            ROLESPEC_PUBLIC => Err(undefined_role("public")),
            ROLESPEC_SESSION_USER => Ok(self.environment.session_role()),
            _ => Ok(self.environment.search_path().actor().role),
        }
    }

    pub(super) fn roles(&self, list: &NodeList) -> Result<Vec<Oid>> {
        specs(list)?.into_iter().map(|spec| self.role(spec)).collect()
    }

    /// A role, or PUBLIC.
    pub(super) fn grantee(&self, spec: &RoleSpec) -> Result<Oid> {
        if spec.roletype == ROLESPEC_PUBLIC { Ok(AclItem::PUBLIC) } else { self.role(spec) }
    }

    pub(super) fn create_role(&self, statement: &CreateRoleStmt) -> Result<AccessStatement> {
        let mut options = self.role_options(statement.options().iter().collect())?;
        options.flags[LOGIN].get_or_insert(statement.stmt_type == RoleStmtType::ROLESTMT_USER);
        Ok(AccessStatement::CreateRole(required(statement.role())?.into(), options))
    }

    pub(super) fn alter_role(&self, statement: &AlterRoleStmt) -> Result<AccessStatement> {
        let options = self.role_options(statement.options().iter().collect())?;
        let role = self.role(required(statement.role())?)?;
        if statement.action > 0 {
            return Ok(AccessStatement::AlterRole(role, options));
        }
        // ALTER GROUP with DROP USER.
        let (roles, members) = (vec![role], options.members);
        let change = MembershipChange { is_revoke: true, roles, members, ..Default::default() };
        Ok(AccessStatement::Membership(change))
    }

    fn role_options(&self, stated: Vec<&DefElem>) -> Result<RoleOptions> {
        let mut options = RoleOptions::default();
        for option in distinct_options(stated)? {
            let roles = || self.roles(required(option.arg().as_node_list())?);
            match (required(option.defname())?, option.arg()) {
                (name, Node::Boolean(value)) => {
                    let at = required(FLAGS.iter().position(|&known| known == name))?;
                    options.flags[at] = Some(value.boolval);
                }
                ("password", text) => {
                    options.password = Some(text.as_str().map(|text| Password(text.into())));
                }
                ("connectionlimit", _) => {
                    options.connection_limit = Some(connection_limit(option)?)
                }
                ("validUntil", _) => {
                    let (text, arena) = (text_option(option)?, Bump::new());
                    let time =
                        Type::TimestampTz.parse_text(&text, self.environment.context(), &arena);
                    options.valid_until = Some(Timestamp(time?.as_int()));
                }
                ("addroleto", _) => options.member_of = roles()?,
                ("rolemembers", _) => options.members = roles()?,
                ("adminmembers", _) => options.admins = roles()?,
                // PostgreSQL has ignored it since roles replaced users.
                ("sysid", _) => {}
                _ => return Err(malformed()),
            }
        }
        Ok(options)
    }

    pub(super) fn membership(&self, statement: &GrantRoleStmt) -> Result<AccessStatement> {
        let mut change = MembershipChange {
            is_revoke: !statement.is_grant,
            cascade: cascades(statement.behavior),
            ..Default::default()
        };
        for option in options(statement.opt())? {
            let (name, text) = (required(option.defname())?, text_option(option)?);
            let place = match name {
                "admin" => &mut change.is_admin,
                "inherit" => &mut change.inherits,
                "set" => &mut change.can_set,
                _ => {
                    let error = syntax_error(format!("unrecognized role option \"{name}\""));
                    return Err(error.at(Location(option.location)));
                }
            };
            *place = Some(parse_bool(&text).ok_or_else(malformed)?);
        }
        change.grantor = statement.grantor().map(|spec| self.role(spec)).transpose()?;
        change.members = self.roles(statement.grantee_roles())?;
        for granted in statement.granted_roles() {
            let Node::AccessPriv(granted) = granted else { return Err(malformed()) };
            let Some(name) = granted.priv_name().filter(|_| granted.cols().is_empty()) else {
                let message = "column names cannot be included in GRANT/REVOKE ROLE";
                return Err(SqlError::new(SqlState::INVALID_GRANT_OPERATION, message));
            };
            change.roles.push(self.role_named(name)?);
        }
        Ok(AccessStatement::Membership(change))
    }
}

pub(super) fn drop(statement: &DropRoleStmt) -> Result<AccessStatement> {
    let special = || SqlError::invalid_parameter("cannot use special role specifier in DROP ROLE");
    let name = |spec: &RoleSpec| spec.rolename().map(str::to_owned).ok_or_else(special);
    let names = specs(statement.roles())?.into_iter().map(name).collect::<Result<_>>()?;
    Ok(AccessStatement::DropRoles { names, if_exists: statement.missing_ok })
}
