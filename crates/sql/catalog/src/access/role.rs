//! Roles, which all databases share.

use super::AccessChange;
use crate::{Catalog, SUPERUSER, SUPERUSER_NAME, TableVersion};
use rpds::{HashTrieMapSync, RedBlackTreeMapSync};
use std::fmt;
use std::sync::Arc;
use unlatch_types::{Oid, Result, SqlError, SqlState, Timestamp};

/// The roles that every server has, under PostgreSQL's OIDs.
pub mod predefined {
    use unlatch_types::Oid;

    macro_rules! roles {
        ($($constant:ident = $oid:literal $name:literal;)*) => {
            $(pub const $constant: Oid = Oid($oid);)*
            pub(super) const ALL: &[(Oid, &str)] = &[$(($constant, $name)),*];
        };
    }

    roles! {
        MONITOR = 3373 "pg_monitor";
        READ_ALL_SETTINGS = 3374 "pg_read_all_settings";
        READ_ALL_STATS = 3375 "pg_read_all_stats";
        STAT_SCAN_TABLES = 3377 "pg_stat_scan_tables";
        SIGNAL_BACKEND = 4200 "pg_signal_backend";
        CHECKPOINT = 4544 "pg_checkpoint";
        USE_RESERVED_CONNECTIONS = 4550 "pg_use_reserved_connections";
        READ_SERVER_FILES = 4569 "pg_read_server_files";
        WRITE_SERVER_FILES = 4570 "pg_write_server_files";
        EXECUTE_SERVER_PROGRAM = 4571 "pg_execute_server_program";
        DATABASE_OWNER = 6171 "pg_database_owner";
        READ_ALL_DATA = 6181 "pg_read_all_data";
        WRITE_ALL_DATA = 6182 "pg_write_all_data";
        CREATE_SUBSCRIPTION = 6304 "pg_create_subscription";
        MAINTAIN = 6337 "pg_maintain";
        SIGNAL_AUTOVACUUM_WORKER = 6392 "pg_signal_autovacuum_worker";
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Role {
    pub oid: Oid,
    pub name: String,
    pub attributes: Attributes,
    /// Negative for none.
    pub connection_limit: i32,
    pub password: Option<Password>,
    /// When the password expires.
    pub valid_until: Option<Timestamp>,
    /// In the roles that have been granted to this one.
    pub memberships: Vec<Membership>,
    pub comment: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Attributes {
    pub is_superuser: bool,
    /// What a new membership's `inherits` is, unless its GRANT says.
    pub inherits: bool,
    pub creates_roles: bool,
    pub creates_databases: bool,
    pub can_log_in: bool,
    pub replicates: bool,
    pub bypasses_row_security: bool,
}

/// A password or its verifier, which `Debug` does not show.
#[derive(Clone, PartialEq)]
pub struct Password(pub String);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Membership {
    pub oid: Oid,
    pub role: Oid,
    pub grantor: Oid,
    pub is_admin: bool,
    pub inherits: bool,
    /// Whether it allows SET ROLE.
    pub can_set: bool,
}

/// What connections start with. An invalid OID stands for every database, or for every role.
#[derive(Debug, Clone, PartialEq)]
pub struct SettingDefaults {
    pub database: Oid,
    pub role: Oid,
    pub values: Vec<(String, String)>,
}

#[derive(Clone)]
pub(crate) struct Roles {
    by_oid: RedBlackTreeMapSync<Oid, Arc<Role>>,
    by_name: HashTrieMapSync<String, Oid>,
    settings: RedBlackTreeMapSync<(Oid, Oid), SettingDefaults>,
    /// Changes whenever someone's rights may have.
    pub version: TableVersion,
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password")
    }
}

impl Role {
    pub fn new(oid: Oid, name: &str) -> Self {
        Self {
            oid,
            name: name.to_owned(),
            attributes: Attributes { inherits: true, ..Attributes::default() },
            connection_limit: -1,
            password: None,
            valid_until: None,
            memberships: Vec::new(),
            comment: None,
        }
    }

    /// Those of a new data directory.
    pub(crate) fn initial(verifier: String) -> impl Iterator<Item = Self> {
        use predefined::*;
        let attributes = Attributes::from_flags([true; 7]);
        let password = Some(Password(verifier));
        let superuser = Self { attributes, password, ..Self::new(SUPERUSER, SUPERUSER_NAME) };
        let membership = |(role, oid)| Membership {
            oid: Oid(oid),
            role,
            grantor: SUPERUSER,
            is_admin: false,
            inherits: true,
            can_set: true,
        };
        let others = ALL.iter().map(move |&(oid, name)| {
            let monitored = [READ_ALL_SETTINGS, READ_ALL_STATS, STAT_SCAN_TABLES].into_iter();
            let memberships = monitored.zip(10308..).filter(|_| oid == MONITOR).map(membership);
            Self { memberships: memberships.collect(), ..Self::new(oid, name) }
        });
        others.chain([superuser])
    }
}

impl Attributes {
    /// The keywords, in the order of [`Self::flags`].
    pub const NAMES: [&str; 7] =
        ["SUPERUSER", "INHERIT", "CREATEROLE", "CREATEDB", "LOGIN", "REPLICATION", "BYPASSRLS"];

    pub fn flags(mut self) -> [bool; 7] {
        self.flags_mut().map(|flag| *flag)
    }

    pub fn flags_mut(&mut self) -> [&mut bool; 7] {
        [
            &mut self.is_superuser,
            &mut self.inherits,
            &mut self.creates_roles,
            &mut self.creates_databases,
            &mut self.can_log_in,
            &mut self.replicates,
            &mut self.bypasses_row_security,
        ]
    }

    pub(crate) fn from_flags(flags: [bool; 7]) -> Self {
        let mut attributes = Self::default();
        attributes.flags_mut().into_iter().zip(flags).for_each(|(own, flag)| *own = flag);
        attributes
    }
}

impl Default for Roles {
    fn default() -> Self {
        let (by_oid, by_name, settings) = Default::default();
        Self { by_oid, by_name, settings, version: TableVersion::fresh() }
    }
}

impl Roles {
    pub fn named(&self, name: &str) -> Option<&Role> {
        self.get(*self.by_name.get(name)?)
    }

    pub fn get(&self, oid: Oid) -> Option<&Role> {
        self.by_oid.get(&oid).map(|role| &**role)
    }

    pub fn apply(&mut self, change: &AccessChange) {
        if let AccessChange::PutSettings(it) = change {
            match it.values.is_empty() {
                true => _ = self.settings.remove_mut(&(it.role, it.database)),
                false => self.settings.insert_mut((it.role, it.database), it.clone()),
            }
            return;
        }
        let oid = change.object().oid;
        if let Some(old) = self.by_oid.get(&oid) {
            self.by_name.remove_mut(&old.name);
            self.by_oid.remove_mut(&oid);
            self.version = TableVersion::fresh();
        }
        if let AccessChange::PutRole(role) = change {
            self.by_name.insert_mut(role.name.clone(), oid);
            self.by_oid.insert_mut(oid, Arc::new(role.clone()));
        }
    }
}

impl Catalog {
    pub fn role(&self, name: &str) -> Option<&Role> {
        self.globals.roles.named(name)
    }

    pub fn role_with_oid(&self, oid: Oid) -> Option<&Role> {
        self.globals.roles.get(oid)
    }

    /// Fails with 42704 if there is none.
    pub fn existing_role(&self, name: &str) -> Result<&Role> {
        self.role(name).ok_or_else(|| undefined_role(name))
    }

    /// For messages. A role may have been dropped while a connection still acts as it.
    pub fn role_name(&self, oid: Oid) -> String {
        self.role_with_oid(oid).map_or_else(|| format!("unknown (OID={oid})"), |it| it.name.clone())
    }

    /// In the order of their OIDs.
    pub fn roles(&self) -> impl Iterator<Item = &Role> {
        self.globals.roles.by_oid.values().map(|role| &**role)
    }

    pub fn setting_defaults(&self, database: Oid, role: Oid) -> &[(String, String)] {
        self.globals.roles.settings.get(&(role, database)).map_or(&[], |it| &it.values)
    }

    pub fn all_setting_defaults(&self) -> impl Iterator<Item = &SettingDefaults> {
        self.globals.roles.settings.values()
    }
}

pub fn undefined_role(name: &str) -> SqlError {
    SqlError::new(SqlState::UNDEFINED_OBJECT, format!("role \"{name}\" does not exist"))
}
