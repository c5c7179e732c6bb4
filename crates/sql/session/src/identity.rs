//! Who a connection is: logging in, SET ROLE and SET SESSION AUTHORIZATION.
//!
//! The roles are among the settings, so they follow transactions and savepoints as those do.

use crate::backend::Core;
use crate::settings::{self, Source, Values};
use crate::{Client, Database};
use unlatch_binder::Utility;
use unlatch_catalog::{Catalog, Class, Role};
use unlatch_types::{Oid, Privileges, Result, Severity, SqlError, SqlState};

const ROLE: &str = "role";
const SESSION_AUTHORIZATION: &str = "session_authorization";
const NO_ROLE: &str = "none";

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Roles {
    /// The one that authenticated.
    pub login: Oid,
    pub session: Oid,
    /// `current_user`, outside SECURITY DEFINER functions.
    pub outer: Oid,
}

impl Values {
    fn become_user(&mut self, role: &Role) {
        self.roles.session = role.oid;
        self.session_authorization = role.name.clone().into();
        self.become_role(role);
        self.role = NO_ROLE.into();
    }

    fn become_role(&mut self, role: &Role) {
        (self.roles.outer, self.role) = (role.oid, role.name.clone().into());
        self.is_superuser = role.attributes.is_superuser;
    }

    /// RESET ALL leaves these as they are.
    pub fn take_identity_of(&mut self, other: &Self) {
        (self.roles, self.is_superuser) = (other.roles, other.is_superuser);
        self.role.clone_from(&other.role);
        self.session_authorization.clone_from(&other.session_authorization);
    }

    /// Changes a setting of a connection, if the role that it acts as may.
    pub fn set_as(&mut self, name: &str, text: &str, role: Oid, catalog: &Catalog) -> Result<()> {
        check_may_set(name, role, catalog)?;
        let existing = |name| {
            catalog
                .existing_role(name)
                .map_err(|it| SqlError::invalid_parameter(it.message.clone()))
        };
        let Roles { login, session, .. } = self.roles;
        let (setting, is_allowed) = match &*name.to_ascii_lowercase() {
            ROLE if text == NO_ROLE => {
                self.is_superuser = catalog.rights(session).is_superuser();
                (self.roles.outer, self.role) = (session, NO_ROLE.into());
                return Ok(());
            }
            ROLE => ("role", catalog.rights(session).can_become(existing(text)?.oid)),
            SESSION_AUTHORIZATION => {
                let is_own = existing(text)?.oid == login;
                ("session authorization", is_own || catalog.rights(login).is_superuser())
            }
            _ => return self.set(name, text, Source::Session),
        };
        match setting {
            _ if !is_allowed => {
                return Err(SqlError::denied(format!(
                    "permission denied to set {setting} \"{text}\""
                )));
            }
            ROLE => self.become_role(existing(text)?),
            _ => self.become_user(existing(text)?),
        }
        Ok(())
    }
}

pub fn is_identity(setting: &str) -> bool {
    [ROLE, SESSION_AUTHORIZATION].iter().any(|known| known.eq_ignore_ascii_case(setting))
}

fn check_may_set(name: &str, role: Oid, catalog: &Catalog) -> Result<()> {
    if settings::is_privileged(name) && !catalog.rights(role).is_superuser() {
        return Err(SqlError::denied(format!("permission denied to set parameter \"{name}\"")));
    }
    Ok(())
}

impl Core {
    /// SET or SET LOCAL of anything but a transaction's mode; without a value, RESET.
    pub fn change_setting(&mut self, name: &str, text: Option<&str>, is_local: bool) -> Result<()> {
        if is_identity(name) && self.catalog.has_borrowed_role() {
            let message =
                format!("cannot set parameter \"{name}\" within security-definer function");
            return Err(SqlError::denied(message));
        }
        self.catalog.refresh();
        let (catalog, role) = (&self.catalog, self.catalog.current_role());
        let initial = self.settings.initial();
        self.settings.edit(is_local, |values| match text {
            Some(text) => values.set_as(name, text, role, catalog),
            None if name.eq_ignore_ascii_case(SESSION_AUTHORIZATION) => {
                values.take_identity_of(&initial);
                Ok(())
            }
            None => {
                values.set_as(name, &initial.show(name).unwrap_or_default(), role, catalog)?;
                values.credit(name, initial.source(name));
                Ok(())
            }
        })?;
        self.refresh_catalog();
        Ok(())
    }

    /// Takes in the server's settings, which have changed since the last transaction.
    #[cold]
    pub fn follow_reload(&mut self) {
        self.settings.follow(&self.database.config());
        self.refresh_catalog();
    }

    /// What DISCARD ALL does, besides resetting the settings.
    pub fn reset_identity(&mut self) -> Result<()> {
        self.change_setting(SESSION_AUTHORIZATION, None, false)
    }

    /// Applies a SET or RESET to the list of what a role's or a database's connections start with.
    pub fn edit_defaults(&self, list: &mut Vec<(String, String)>, change: &Utility) -> Result<()> {
        let may_set = |name: &str| check_may_set(name, self.catalog.current_role(), &self.catalog);
        let (name, text) = match change {
            Utility::Set { name, values, .. } => (name, settings::text_of(name, values)?),
            Utility::Keep(name) => {
                (name, Some(self.show(name).ok_or_else(|| settings::unrecognized(name))?))
            }
            Utility::Reset(name) => (name, None),
            Utility::ResetAll => {
                list.retain(|(name, _)| may_set(name).is_err());
                return Ok(());
            }
            _ => return Err(SqlError::unsupported("a default for such a setting")),
        };
        may_set(name)?;
        let name = settings::find(name).map_or(&name[..], |it| it.name);
        let known = list.iter().position(|(known, _)| known.eq_ignore_ascii_case(name));
        let Some(text) = text else {
            known.map(|at| list.remove(at));
            return Ok(());
        };
        Values::clone(&self.settings).set(name, &text, Source::Session)?;
        match known {
            Some(at) => list[at].1 = text,
            None => list.push((name.to_owned(), text)),
        }
        Ok(())
    }
}

impl Database {
    /// The role of a client that has authenticated, if it may log in.
    pub(crate) fn role_for_login(&self, name: &str) -> Result<Role> {
        let cluster = self.catalog.committed();
        cluster.role(name).filter(|it| it.attributes.can_log_in).cloned().ok_or_else(|| {
            let message = format!("role \"{name}\" is not permitted to log in");
            SqlError::new(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, message)
        })
    }

    /// For a connection that counts as one of the role's and the database's already.
    pub(crate) fn check_admission(&self, role: &Role, catalog: &Catalog) -> Result<()> {
        let Some(database) = catalog.database(catalog.database_oid()) else { return Ok(()) };
        if role.attributes.is_superuser {
            return Ok(());
        }
        if !catalog.rights(role.oid).has(Class::Database, database.oid, Privileges::CONNECT) {
            let message = format!("permission denied for database \"{}\"", database.name);
            return Err(
                SqlError::denied(message).with_detail("User does not have CONNECT privilege.")
            );
        }
        let limits = [
            ("role", &role.name, role.oid, role.connection_limit),
            ("database", &database.name, database.oid, database.connection_limit),
        ];
        for (noun, name, oid, limit) in limits {
            if usize::try_from(limit).is_ok_and(|limit| self.connections_of(oid) > limit) {
                let message = format!("too many connections for {noun} \"{name}\"");
                return Err(SqlError::new(SqlState::TOO_MANY_CONNECTIONS, message));
            }
        }
        Ok(())
    }
}

/// Gives a new connection its role, then the stored defaults from the most general on, and then
/// what its client `stated`. A default that no longer fits draws a warning.
pub fn start_as(
    role: &Role,
    values: &mut Values,
    stated: &[(String, String)],
    catalog: &Catalog,
    client: &mut dyn Client,
) -> Result<()> {
    values.roles.login = role.oid;
    values.become_user(role);
    let (database, any) = (catalog.database_oid(), Oid::INVALID);
    for (database, owner, source) in [
        (any, any, Source::AllRoles),
        (database, any, Source::Database),
        (any, role.oid, Source::Role),
        (database, role.oid, Source::RoleInDatabase),
    ] {
        for (name, text) in catalog.setting_defaults(database, owner) {
            // Whoever stored it was allowed to. A role is checked against the session's.
            match values.set_as(name, text, Oid::SUPERUSER, catalog) {
                Ok(()) => values.credit(name, source),
                Err(error) => {
                    client.notice(&error.with_severity(Severity::Warning), values.client_encoding)
                }
            }
        }
    }
    for (name, text) in stated {
        values.set_as(name, text, role.oid, catalog)?;
        values.credit(name, Source::Client);
    }
    Ok(())
}
