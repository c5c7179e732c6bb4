//! Extensions. Of their members, only types and operator classes have rows in the catalogs.

use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use unlatch_catalog::{IndexMethod, OperatorClass};
use unlatch_types::{Extension, Oid, Type};

/// With the schema that it is in.
pub(crate) fn installed(scope: &Scope<'_>, oid: Oid) -> Option<(Extension, Oid)> {
    Extension::with_oid(oid).and_then(|it| Some((it, scope.extension_schema(it)?)))
}

/// Those of an extension, for the types that there are.
pub(crate) fn classes(oid: Oid) -> impl Iterator<Item = (IndexMethod, &'static OperatorClass)> {
    let all = IndexMethod::ALL
        .into_iter()
        .flat_map(|method| method.classes().map(move |class| (method, class)));
    all.filter(move |(_, it)| {
        it.extension().is_some_and(|it| it.oid() == oid) && Type::from_oid(it.input).is_some()
    })
}

fn is_installed(scope: &Scope<'_>, extension: Extension) -> bool {
    scope.extension_schema(extension).is_some()
}

/// They are too few to be worth finding by key.
const ANY_EXTENSION: Finder = Finder { find: |scope, _| EXTENSIONS(scope), rows: 1.0 };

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

    "pg_opclass" of EXTENSIONS by [oid: OBJECT, opcname: ANY_EXTENSION]
    |scope, oid| for (method, class) in classes(oid) => {
        oid: class.oid,
        opcmethod: method.oid(),
        opcname: class.name,
        opcnamespace: scope.schema_of(oid).map(|it| it.oid),
        opcowner: scope.owner_of(oid),
        opcfamily: class.family,
        opcintype: class.input,
        opcdefault: class.is_default,
    }

    "pg_available_extensions" | "pg_available_extension_versions" of SERVER by []
    |scope, _| for &extension in Extension::ALL => {
        name: extension.name(),
        default_version | version: extension.version(),
        installed_version: is_installed(scope, extension).then(|| extension.version()),
        installed: is_installed(scope, extension),
        superuser: true,
        trusted: extension.is_trusted(),
        relocatable: extension != Extension::Plpgsql,
        schema: (extension == Extension::Plpgsql).then_some("pg_catalog"),
        comment: extension.comment(),
    }
};
