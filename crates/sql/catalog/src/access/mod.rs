//! Who may do what: roles, owners, privileges and row security.
//!
//! An object's [`Protection`] is a record beside it, keyed by its OID, so a new kind of object has
//! an owner with no code of its own. An object without a record is the first superuser's.
//!
//! Privileges are checked when a statement is bound. A plan holds for one [`Standing`], which
//! names the role and the state of everything here, so running it checks nothing again.

mod acl;
mod encoding;
mod policy;
mod protection;
mod rights;
mod role;

pub use acl::{Acl, Class};
pub use policy::{Policy, RowSecurity};
pub use protection::{DefaultPrivileges, Protection, RoleUse};
pub use protection::{LANGUAGES, PLPGSQL_LANGUAGE, SQL_LANGUAGE};
pub use rights::{Actor, Held, Rights, Standing};
pub use role::{
    Attributes, Membership, Password, Role, SettingDefaults, predefined, undefined_role,
};

pub(crate) use encoding::ACCESS;
pub(crate) use protection::Protections;
pub(crate) use role::Roles;

use crate::Object;
use unlatch_types::Oid;

/// The slots of the store from here on hold protections.
const FIRST_SLOT: u32 = 1 << 31;

#[derive(Debug, Clone)]
pub enum AccessChange {
    /// The first protection of a new object, which no plan can have relied on.
    Adopt(Oid, Protection),
    /// Of an object or a column.
    Protect(Object, Protection),
    /// Of an object or a column that has been dropped.
    Forget(Object),
    /// [`crate::Change::Remove`] removes these two.
    PutDefaults(DefaultPrivileges),
    PutPolicy(Policy),
    PutRole(Role),
    RemoveRole(Oid),
    PutSettings(SettingDefaults),
}

impl AccessChange {
    pub(crate) fn object(&self) -> Object {
        Object::whole(match self {
            Self::Protect(object, _) | Self::Forget(object) => return *object,
            Self::Adopt(oid, _)
            | Self::PutDefaults(DefaultPrivileges { oid, .. })
            | Self::PutPolicy(Policy { oid, .. })
            | Self::PutRole(Role { oid, .. })
            | Self::RemoveRole(oid)
            | Self::PutSettings(SettingDefaults { role: oid, .. }) => *oid,
        })
    }

    /// Those that it mentions, if it is about an object of a database.
    pub fn roles(&self) -> Vec<Oid> {
        match self {
            Self::Adopt(_, it) | Self::Protect(_, it) => {
                it.uses().into_iter().map(|it| it.0).collect()
            }
            Self::PutDefaults(it) => it.acl.roles().chain([it.role]).collect(),
            Self::PutPolicy(it) => it.roles.clone(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn slot(&self) -> u32 {
        match self {
            Self::Adopt(..) | Self::Protect(..) | Self::Forget(_) => {
                FIRST_SLOT + u32::from(encoding::column_of(self.object()))
            }
            Self::PutSettings(settings) => settings.database.0.saturating_add(2),
            _ => 0,
        }
    }

    /// Whether it belongs to no database.
    pub(crate) fn is_global(&self) -> bool {
        matches!(self, Self::PutRole(_) | Self::RemoveRole(_) | Self::PutSettings(_))
    }
}

impl From<AccessChange> for crate::Change {
    fn from(change: AccessChange) -> Self {
        Self::Access(change)
    }
}
