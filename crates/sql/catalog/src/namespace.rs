//! The database, its schemas, and the order in which names are sought in them.

use unlatch_types::Oid;

/// The only database.
pub const DATABASE_NAME: &str = "postgres";
pub const DATABASE: Oid = Oid(5);

pub const PG_CATALOG: Oid = Oid(11);
pub const PUBLIC: Oid = Oid(2200);

/// The role that a new data directory has, and that owns every object.
pub const SUPERUSER_NAME: &str = "postgres";
pub const SUPERUSER: Oid = Oid(10);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Schema {
    pub oid: Oid,
    pub name: &'static str,
}

pub const SCHEMAS: [Schema; 2] =
    [Schema { oid: PG_CATALOG, name: "pg_catalog" }, Schema { oid: PUBLIC, name: "public" }];

impl Schema {
    pub fn named(name: &str) -> Option<Self> {
        SCHEMAS.into_iter().find(|schema| schema.name == name)
    }

    pub fn with_oid(oid: Oid) -> Option<Self> {
        SCHEMAS.into_iter().find(|schema| schema.oid == oid)
    }
}

/// The schemas that exist among those that the `search_path` setting lists.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SearchPath(Vec<Oid>);

impl SearchPath {
    /// Reads the setting: names between commas, folded to lower case unless they are quoted.
    pub fn parse(setting: &str) -> Self {
        let schemas = setting.split(',').map(str::trim).filter_map(|item| {
            match item.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
                Some(quoted) => Schema::named(quoted),
                None => Schema::named(&item.to_ascii_lowercase()),
            }
        });
        Self(schemas.map(|schema| schema.oid).collect())
    }

    /// Where a new object goes.
    pub fn creation_schema(&self) -> Option<Oid> {
        self.0.first().copied()
    }

    /// `pg_catalog` comes first unless the path places it.
    pub fn schemas(&self) -> impl Iterator<Item = Oid> {
        let implicit = (!self.0.contains(&PG_CATALOG)).then_some(PG_CATALOG);
        implicit.into_iter().chain(self.0.iter().copied())
    }
}

impl Default for SearchPath {
    fn default() -> Self {
        Self(vec![PUBLIC])
    }
}
