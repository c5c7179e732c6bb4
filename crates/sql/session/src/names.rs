//! The names of types, schemas and roles, for the types that show an id as a name.

use crate::backend::Core;
use unlatch_binder::quote_identifier;
use unlatch_catalog::{SUPERUSER, SUPERUSER_NAME};
use unlatch_types::{Names, Oid, Result, Type, Typmod};

impl Names for Core {
    fn parse_type(&self, text: &str) -> Result<(Type, Typmod)> {
        let (catalog, path) = (&*self.catalog, self.catalog.search_path());
        unlatch_binder::parse_type(unlatch_binder::Names { catalog, path }, text)
    }

    fn quote(&self, name: &str) -> String {
        quote_identifier(name)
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
        (oid == SUPERUSER).then(|| SUPERUSER_NAME.to_owned())
    }
}
