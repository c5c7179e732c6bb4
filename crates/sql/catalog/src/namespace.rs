//! Schemas, and the order in which names are sought in them.

use crate::{Actor, Catalog, Class, Standing, TableVersion};
use std::sync::Arc;
use unlatch_types::{INFORMATION_SCHEMA, MAX_NAME_BYTES, Oid, Privileges, Result};

pub const PG_CATALOG: Oid = Oid(11);
pub const PG_TOAST: Oid = Oid(99);
pub const BUILT_IN_SCHEMAS: [(Oid, &str); 3] = [
    (PG_CATALOG, "pg_catalog"),
    (PG_TOAST, "pg_toast"),
    (INFORMATION_SCHEMA, "information_schema"),
];
pub const PUBLIC: Oid = Oid(2200);

/// What every connection calls its own temporary schema.
pub const TEMPORARY_ALIAS: &str = "pg_temp";
const TEMPORARY_PREFIX: &str = "pg_temp_";

#[derive(Debug, Clone, PartialEq)]
pub struct Schema {
    pub oid: Oid,
    pub name: Arc<str>,
}

impl Schema {
    pub fn is_temporary(&self) -> bool {
        Self::is_temporary_name(&self.name)
    }

    pub fn is_temporary_name(name: &str) -> bool {
        name.starts_with(TEMPORARY_PREFIX)
    }

    pub fn is_built_in(oid: Oid) -> bool {
        BUILT_IN_SCHEMAS.iter().any(|it| it.0 == oid)
    }

    pub fn temporary_name(process_id: u32) -> String {
        format!("{TEMPORARY_PREFIX}{process_id}")
    }
}

/// The names that the `search_path` setting lists.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PathSetting(Vec<String>);

impl PathSetting {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// Reads names between commas, folded to lower case unless they are quoted.
    pub fn parse(setting: &str) -> Option<Self> {
        let (mut names, mut rest) = (Vec::new(), setting.trim());
        while !rest.is_empty() {
            let (mut name, after) = first_name(rest)?;
            name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
            names.push(name);
            rest = match after.trim_start() {
                "" => "",
                after => Some(after.strip_prefix(',')?.trim_start()).filter(|it| !it.is_empty())?,
            };
        }
        Some(Self(names))
    }

    /// This path, behind one more schema.
    pub fn preceded_by(&self, schema: &str) -> Self {
        Self([schema.to_owned()].into_iter().chain(self.0.iter().cloned()).collect())
    }
}

fn first_name(text: &str) -> Option<(String, &str)> {
    if !text.starts_with('"') {
        let end = text.find(|c: char| c == ',' || c.is_ascii_whitespace()).unwrap_or(text.len());
        return (end > 0).then(|| (text[..end].to_ascii_lowercase(), &text[end..]));
    }
    let (mut pieces, mut rest) = (Vec::new(), text);
    while let Some(quoted) = rest.strip_prefix('"') {
        let piece;
        (piece, rest) = quoted.split_once('"')?;
        pieces.push(piece);
    }
    Some((pieces.join("\""), rest))
}

/// A path as it stands for one role in one state of one database. While two are equal, what one
/// found and allowed is neither hidden nor forbidden in the other, so a plan holds for both.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SearchPath {
    database: Oid,
    pub(crate) standing: Standing,
    /// Each but the last with the version of its names: a new name there could hide a later one.
    searched: Vec<(Oid, Option<TableVersion>)>,
    /// Of the routines, operators and casts, which a plan does not lock.
    programs: Option<TableVersion>,
    /// How many leading schemas the setting does not list.
    implicit: usize,
    temporary: Option<Oid>,
    /// Whether the setting starts with the temporary schema, which need not exist yet.
    creates_temporary: bool,
}

impl SearchPath {
    pub fn resolve(
        setting: &PathSetting,
        catalog: &Catalog,
        temporary: Option<Oid>,
        actor: Actor,
    ) -> Self {
        let (rights, standing) = (catalog.rights(actor.role), catalog.standing(actor));
        let usable = |name: &str| {
            let schema = catalog.schema_named(name)?.oid;
            rights.has(Class::Schema, schema, Privileges::USAGE).then_some(schema)
        };
        let (mut listed, mut creates_temporary) = (Vec::new(), false);
        for name in &setting.0 {
            creates_temporary |= listed.is_empty() && name == TEMPORARY_ALIAS;
            let schema = match name.as_str() {
                TEMPORARY_ALIAS => temporary,
                "$user" => catalog.role_with_oid(actor.role).and_then(|role| usable(&role.name)),
                name => usable(name),
            };
            listed.extend(schema.filter(|schema| !listed.contains(schema)));
        }
        let implicit = temporary.into_iter().chain([PG_CATALOG]).filter(|it| !listed.contains(it));
        let all = implicit.chain(listed.iter().copied());
        let mut searched: Vec<_> = all.map(|it| (it, catalog.names_version(it))).collect();
        if let Some((_, version)) = searched.last_mut() {
            *version = None;
        }
        let (database, implicit) = (catalog.database_oid(), searched.len() - listed.len());
        Self {
            database,
            standing,
            searched,
            programs: catalog.programs.version,
            implicit,
            temporary,
            creates_temporary,
        }
    }

    #[inline]
    pub fn actor(&self) -> Actor {
        self.standing.actor
    }

    #[inline]
    pub fn standing(&self) -> Standing {
        self.standing
    }

    pub fn is_trusted(&self) -> bool {
        self.standing.is_trusted
    }

    /// Fails unless names may be looked up in the schema.
    pub fn check_usage(&self, catalog: &Catalog, schema: Oid) -> Result<()> {
        let role = self.actor().role;
        if self.is_trusted() || self.temporary == Some(schema) || catalog.is_superuser(role) {
            return Ok(());
        }
        catalog.rights(role).require(Class::Schema, schema, Privileges::USAGE)
    }

    /// Where a new object goes, unless the path [creates temporary](Self::creates_temporary) ones.
    pub fn creation_schema(&self) -> Option<Oid> {
        self.listed().next()
    }

    pub fn creates_temporary(&self) -> bool {
        self.creates_temporary
    }

    /// The connection's own, once it has made a temporary object.
    #[inline]
    pub fn temporary_schema(&self) -> Option<Oid> {
        self.temporary
    }

    /// The temporary schema and `pg_catalog` come first, unless the setting places them.
    pub fn schemas(&self) -> impl Iterator<Item = Oid> {
        self.searched.iter().map(|&(schema, _)| schema)
    }

    pub fn listed(&self) -> impl Iterator<Item = Oid> {
        self.schemas().skip(self.implicit)
    }

    /// The schema that qualifies a name.
    pub fn schema_named(&self, catalog: &Catalog, name: &str) -> Option<Oid> {
        match name {
            TEMPORARY_ALIAS => self.temporary,
            _ => catalog.schema_named(name).map(|schema| schema.oid),
        }
    }
}

impl Default for SearchPath {
    fn default() -> Self {
        let searched = vec![(PG_CATALOG, None), (PUBLIC, None)];
        let database = Oid::INVALID;
        Self {
            database,
            standing: Standing::unversioned(),
            searched,
            programs: None,
            implicit: 1,
            temporary: None,
            creates_temporary: false,
        }
    }
}
