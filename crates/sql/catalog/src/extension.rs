//! The extensions that a database has switched on. Their members are no objects of the catalog:
//! whatever uses one depends on its extension.

use crate::dependency::Edge;
use crate::{Bond, Catalog, Object, PG_CATALOG, TableVersion};
use unlatch_types::{Extension, Oid, Type};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Installed {
    pub extension: Extension,
    /// Where its members are.
    pub schema: Oid,
    pub version: TableVersion,
}

impl Installed {
    pub fn new(extension: Extension, schema: Oid) -> Self {
        Self { extension, schema, version: TableVersion::fresh() }
    }

    pub(crate) fn edge(self) -> Edge {
        (Object::whole(self.schema), Object::whole(self.extension.oid()), Bond::Normal)
    }
}

impl Catalog {
    /// By its OID. `plpgsql` is not among these.
    pub fn installed(&self, oid: Oid) -> Option<Installed> {
        self.extensions.get(&oid.0).copied()
    }

    /// `None` if the database lacks the extension.
    pub fn extension_schema(&self, extension: Extension) -> Option<Oid> {
        let schema = self.installed(extension.oid()).map(|it| it.schema);
        schema.or((extension == Extension::Plpgsql).then_some(PG_CATALOG))
    }

    /// A type that an extension has put in this schema, or its array type.
    pub(crate) fn extension_type(&self, schema: Oid, name: &str) -> Option<Type> {
        let own = self
            .extensions
            .values()
            .filter(|it| it.schema == schema)
            .filter_map(|it| it.extension.ty());
        own.flat_map(|ty| [ty, ty.array_or_self()]).find(|ty| ty.name() == name)
    }

    /// The views of `pg_stat_statements` are in `pg_catalog`, and answer to its schema too.
    pub(crate) fn extension_view(&self, schema: Oid, name: &str) -> Option<crate::Relation<'_>> {
        let is_member = matches!(name, "pg_stat_statements" | "pg_stat_statements_info")
            && self.extension_schema(Extension::Statements) == Some(schema);
        (is_member && schema != PG_CATALOG).then(|| self.relation_in(PG_CATALOG, name))?
    }

    pub(crate) fn set_extension(&mut self, oid: Oid, new: Option<Installed>) {
        let edges = |it: Option<Installed>| it.map(Installed::edge).into_iter().collect();
        self.dependents.replace(edges(self.installed(oid)), edges(new));
        self.extensions.remove_mut(&oid.0);
        if let Some(new) = new {
            self.extensions.insert_mut(oid.0, Installed::new(new.extension, new.schema));
            self.names_versions.insert_mut(new.schema.0, TableVersion::fresh());
        }
    }
}
