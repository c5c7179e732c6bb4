//! The names of types, schemas and roles, for the types that show an id as a name.

use crate::backend::Core;
use unlatch_binder::quote_identifier;
use unlatch_types::{Datum, DefaultEnvironment, Names, Oid, OwnedDatum, Result, Type, Typmod};

impl Core {
    /// The `regclass` of a composite type.
    pub fn composite_relation(&self, qualifiers: &[String], name: &str) -> Option<Oid> {
        let ty = match qualifiers.last() {
            Some(schema) => self.catalog.type_in(self.schema_oid(schema)?, name),
            None => self.catalog.search_type(self.catalog.search_path(), name),
        };
        let relation = unlatch_catalog::relation_of(ty?.oid());
        self.catalog.composite_of(relation).map(|_| relation)
    }
}

impl Names for Core {
    fn parse_type(&self, text: &str) -> Result<(Type, Typmod)> {
        unlatch_binder::parse_type(
            unlatch_binder::Names { catalog: &self.catalog, path: self.catalog.search_path() },
            text,
        )
    }

    fn type_with_oid(&self, oid: Oid) -> Option<Type> {
        self.catalog.type_with_oid(oid)
    }

    fn format_type(&self, ty: Type, typmod: Option<Typmod>) -> String {
        let (named, brackets) =
            if let Type::Array(element) = ty { (element.get(), "[]") } else { (ty, "") };
        let of_extension = named.extension().and_then(|it| self.catalog.extension_schema(it));
        let Some(schema) = named.defined().map(|it| it.schema).or(of_extension) else {
            return DefaultEnvironment.format_type(ty, typmod);
        };
        let (oid, name) = (named.oid(), named.name());
        let visible = self.catalog.search_type(self.catalog.search_path(), name);
        let schema = self.schema_name(schema).filter(|_| visible.is_none_or(|it| it.oid() != oid));
        let prefix = schema.map_or(String::new(), |schema| format!("{}.", self.quote(&schema)));
        format!("{prefix}{}{brackets}", self.quote(name))
    }

    fn quote(&self, name: &str) -> String {
        quote_identifier(name)
    }

    fn is_committed_label(&self, ty: Type, rank: &[u8]) -> bool {
        let committed =
            self.catalog.has_changes().then(|| self.catalog.committed().type_with_oid(ty.oid()));
        let labels = committed.flatten().and_then(Type::labels);
        labels.is_none_or(|labels| {
            labels.all().binary_search_by(|label| (*label.rank).cmp(rank)).is_ok()
        })
    }

    fn catalog_rows(
        &self,
        catalog: &str,
        key: (&str, Datum<'_>),
        columns: &[&str],
    ) -> Vec<Vec<OwnedDatum>> {
        self.rows_by_key(catalog, key, columns).unwrap_or_default()
    }

    fn searched_schemas(&self) -> Vec<Oid> {
        self.catalog.search_path().schemas().collect()
    }

    fn listed_schemas(&self) -> Vec<Oid> {
        self.catalog.search_path().listed().collect()
    }

    fn is_relation_visible(&self, oid: Oid) -> Option<bool> {
        let Some(relation) = self.catalog.relation(oid) else {
            return self.is_type_visible(self.catalog.composite_of(oid)?.oid());
        };
        let found = self.catalog.search(self.catalog.search_path(), relation.name());
        Some(found.is_some_and(|it| it.oid() == oid))
    }

    fn is_type_visible(&self, oid: Oid) -> Option<bool> {
        let name = self.catalog.type_with_oid(oid)?.name();
        Some(
            self.catalog
                .search_type(self.catalog.search_path(), name)
                .is_some_and(|it| it.oid() == oid),
        )
    }

    fn schema_oid(&self, name: &str) -> Option<Oid> {
        self.catalog.search_path().schema_named(&self.catalog, name)
    }

    fn schema_name(&self, oid: Oid) -> Option<String> {
        self.catalog.schema(oid).map(|schema| schema.name.to_string())
    }

    fn role_oid(&self, name: &str) -> Option<Oid> {
        self.catalog.role(name).map(|role| role.oid)
    }

    fn role_name(&self, oid: Oid) -> Option<String> {
        self.catalog.role_with_oid(oid).map(|role| role.name.clone())
    }
}
