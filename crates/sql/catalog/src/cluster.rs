//! The databases of a server, and what they have in common.

use crate::{Catalog, Change, Class, PUBLIC, Protection, Role, Roles, Schema, TableVersion};
use rpds::RedBlackTreeMapSync;
use unlatch_types::{AclItem, Oid, Privileges};

/// The role that a new data directory has. It can be renamed, but stays a superuser.
pub const SUPERUSER_NAME: &str = "postgres";
pub const SUPERUSER: Oid = Oid::SUPERUSER;

/// Where the store keeps what belongs to no database.
pub(crate) const NO_DATABASE: Oid = Oid::INVALID;

#[derive(Debug, Clone, PartialEq)]
pub struct Database {
    pub oid: Oid,
    pub name: String,
    pub is_template: bool,
    pub allows_connections: bool,
    /// Negative for none.
    pub connection_limit: i32,
    pub comment: Option<String>,
    pub protection: Protection,
}

#[derive(Clone, Default)]
pub(crate) struct Globals {
    pub roles: Roles,
    pub databases: RedBlackTreeMapSync<u32, Database>,
}

/// One state of everything.
#[derive(Clone, Default)]
pub struct Cluster {
    globals: Globals,
    catalogs: RedBlackTreeMapSync<u32, Catalog>,
    /// What every database has without storing it.
    pub(crate) built_in: Catalog,
    /// The commit that made this state. On a primary, it may be a later position.
    pub(crate) since: unlatch_engine::Lsn,
}

impl Database {
    pub fn new(oid: Oid, name: &str) -> Self {
        Self {
            oid,
            name: name.to_owned(),
            is_template: false,
            allows_connections: true,
            connection_limit: -1,
            comment: None,
            protection: Protection::new(SUPERUSER),
        }
    }

    /// Those of a new data directory, each with its schema `public`.
    pub(crate) fn initial() -> impl Iterator<Item = (Oid, Change)> {
        let given =
            [(AclItem::PUBLIC, Privileges::CONNECT), (SUPERUSER, Class::Database.privileges())];
        let acl = given.map(|(grantee, privileges)| AclItem::new(grantee, SUPERUSER, privileges));
        let protection =
            Protection { acl: Some(acl.into_iter().collect()), ..Protection::new(SUPERUSER) };
        let template = |oid, name| Self {
            is_template: true,
            protection: protection.clone(),
            ..Self::new(Oid(oid), name)
        };
        let pristine = Self { allows_connections: false, ..template(4, "template0") };
        [template(1, "template1"), pristine, Self::new(Oid(5), "postgres")].into_iter().flat_map(
            |database| {
                let public = Change::PutSchema(Schema { oid: PUBLIC, name: "public".into() });
                let comment =
                    Change::Comment(crate::Object::whole(PUBLIC), "standard public schema".into());
                let oid = database.oid;
                [(NO_DATABASE, Change::PutDatabase(database)), (oid, public), (oid, comment)]
            },
        )
    }
}

impl Globals {
    /// False if the change is about one database's content.
    pub fn apply(&mut self, change: &Change) -> bool {
        match change {
            Change::Access(change) if change.is_global() => self.roles.apply(change),
            Change::PutDatabase(it) => {
                if self.databases.contains_key(&it.oid.0) {
                    self.roles.version = TableVersion::fresh();
                }
                self.databases.insert_mut(it.oid.0, it.clone());
            }
            Change::RemoveDatabase(oid) => _ = self.databases.remove_mut(&oid.0),
            _ => return false,
        }
        true
    }

    pub fn database_named(&self, name: &str) -> Option<&Database> {
        self.databases.values().find(|database| database.name == name)
    }
}

impl Cluster {
    pub fn role(&self, name: &str) -> Option<&Role> {
        self.globals.roles.named(name)
    }

    pub fn database_named(&self, name: &str) -> Option<&Database> {
        self.globals.database_named(name)
    }

    pub fn catalog(&self, database: Oid) -> Catalog {
        let content = self.catalogs.get(&database.0).unwrap_or(&self.built_in);
        content.clone().placed(database, self.globals.clone())
    }

    pub(crate) fn catalogs(&self) -> impl Iterator<Item = (Oid, &Catalog)> {
        self.catalogs.iter().map(|(&oid, catalog)| (Oid(oid), catalog))
    }

    pub(crate) fn apply(&mut self, database: Oid, change: &Change) {
        if let Change::RemoveDatabase(oid) = change {
            self.catalogs.remove_mut(&oid.0);
        }
        if self.globals.apply(change) {
            return;
        }
        if !self.catalogs.contains_key(&database.0) {
            self.catalogs.insert_mut(database.0, self.built_in.clone());
        }
        if let Some(catalog) = self.catalogs.get_mut(&database.0) {
            catalog.apply(change);
        }
    }
}
