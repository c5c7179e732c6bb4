//! Statements about roles, owners, privileges and policies.
//!
//! Roles and objects go by the OIDs that they had when the statement was bound. Nothing is locked
//! by then, so whoever runs it finds out whether they still exist.

use crate::{RelationName, Syntax, Utility};
use unlatch_catalog::{Class, Password};
use unlatch_types::{Oid, Privileges, Timestamp};

#[derive(Debug, Clone, PartialEq)]
pub enum AccessStatement {
    CreateRole(String, RoleOptions),
    AlterRole(Oid, RoleOptions),
    RenameRole(Oid, String),
    CommentOnRole(Oid, Option<String>),
    DropRoles {
        names: Vec<String>,
        if_exists: bool,
    },
    Membership(MembershipChange),
    /// ALTER ROLE or ALTER DATABASE with SET or RESET. An invalid OID stands for all.
    SetDefault {
        role: Oid,
        database: Oid,
        setting: Utility,
    },
    SetOwner {
        object: Oid,
        owner: Oid,
    },
    ReassignOwned {
        roles: Vec<Oid>,
        owner: Oid,
    },
    DropOwned {
        roles: Vec<Oid>,
        cascade: bool,
    },
    Grant(Vec<Oid>, Grant),
    /// Without schemas, for the whole database.
    DefaultPrivileges {
        roles: Vec<Oid>,
        schemas: Vec<Oid>,
        grant: Grant,
    },
    Policy {
        table: RelationName,
        name: String,
        verb: PolicyVerb,
    },
}

/// Each is `None` or empty where the statement does not say.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RoleOptions {
    /// In the order of [`unlatch_catalog::Attributes::NAMES`].
    pub flags: [Option<bool>; 7],
    pub connection_limit: Option<i32>,
    pub password: Option<Option<Password>>,
    pub valid_until: Option<Timestamp>,
    pub member_of: Vec<Oid>,
    pub members: Vec<Oid>,
    pub admins: Vec<Oid>,
}

/// GRANT or REVOKE of roles.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct MembershipChange {
    pub is_revoke: bool,
    pub roles: Vec<Oid>,
    pub members: Vec<Oid>,
    /// A REVOKE that states one of these three takes only that option away.
    pub is_admin: Option<bool>,
    pub inherits: Option<bool>,
    pub can_set: Option<bool>,
    pub grantor: Option<Oid>,
    pub cascade: bool,
}

/// GRANT or REVOKE of privileges.
#[derive(Debug, Clone, PartialEq)]
pub struct Grant {
    pub is_revoke: bool,
    /// [`Class::Table`] takes sequences too.
    pub class: Class,
    /// On whole objects. `None` for ALL.
    pub privileges: Option<Privileges>,
    pub on_columns: Vec<(String, Privileges)>,
    pub grantees: Vec<Oid>,
    /// WITH GRANT OPTION, or GRANT OPTION FOR.
    pub has_option: bool,
    pub cascade: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum PolicyVerb {
    Create { command: Option<Privileges>, is_permissive: bool, clauses: PolicyClauses },
    Alter(PolicyClauses),
    Rename(String),
    Comment(String),
    Drop { if_exists: bool },
}

/// Each is empty where the statement does not say.
#[derive(Debug, Clone, PartialEq)]
pub struct PolicyClauses {
    pub roles: Vec<Oid>,
    pub using: Option<Syntax>,
    pub check: Option<Syntax>,
}

/// The parts of ALTER TABLE that change its [`unlatch_catalog::Protection`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ProtectionChange {
    Owner(Oid),
    EnableRowSecurity(bool),
    ForceRowSecurity(bool),
}
