//! Extensions. Of their members, only types have rows in the catalogs.

use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use unlatch_types::{Extension, Oid};

/// With the schema that it is in.
pub(crate) fn installed(scope: &Scope<'_>, oid: Oid) -> Option<(Extension, Oid)> {
    Extension::with_oid(oid).and_then(|it| Some((it, scope.extension_schema(it)?)))
}

fn is_installed(scope: &Scope<'_>, extension: Extension) -> bool {
    scope.extension_schema(extension).is_some()
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_extension" of EXTENSIONS by [oid: OBJECT]
    |scope, oid| for (extension, schema) in installed(scope, oid).into_iter() => {
        oid: oid,
        extname: extension.name(),
        extowner: scope.owner_of(oid),
        extnamespace: schema,
        extrelocatable: extension != Extension::Plpgsql,
        extversion: extension.version(),
    }

    "pg_available_extensions" | "pg_available_extension_versions" of SERVER by []
    |scope, _| for &extension in Extension::ALL => {
        name: extension.name(),
        default_version | version: extension.version(),
        installed_version: is_installed(scope, extension).then(|| extension.version()),
        installed: is_installed(scope, extension),
        superuser: true,
        trusted: extension != Extension::Prewarm,
        relocatable: extension != Extension::Plpgsql,
        schema: (extension == Extension::Plpgsql).then_some("pg_catalog"),
        comment: extension.comment(),
    }
};
