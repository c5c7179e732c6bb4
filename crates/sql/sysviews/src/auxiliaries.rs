//! The collations and the statistics objects that statements have created.

use crate::namespaces::UTF8;
use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use crate::value::Value;
use unlatch_catalog::{Auxiliary, AuxiliaryKind};
use unlatch_types::{Datum, Oid};

fn named(scope: &Scope<'_>, kind: AuxiliaryKind, name: Datum<'_>) -> Vec<Oid> {
    let found = scope.schemas().filter_map(|it| scope.auxiliary_in(it.oid, kind, name.as_str()));
    found.map(|it| it.oid).collect()
}

const COLLATION_NAME: Finder =
    Finder { find: |scope, name| named(scope, AuxiliaryKind::Collation, name), ..NAME };
const STATISTICS_NAME: Finder =
    Finder { find: |scope, name| named(scope, AuxiliaryKind::Statistics, name), ..NAME };

/// The object with its definition, if it is of the kind that has one.
fn defined<'a, T>(
    scope: &'a Scope<'_>,
    oid: Oid,
    definition: fn(&Auxiliary) -> Option<&T>,
) -> impl Iterator<Item = (&'a Auxiliary, &'a T)>
where
    T: 'a,
{
    scope.auxiliary(oid).and_then(|it| Some((&**it, definition(it)?))).into_iter()
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_collation" of AUXILIARIES by [oid: OBJECT, collname: COLLATION_NAME]
    |scope, oid| for (object, it) in defined(scope, oid, Auxiliary::collation) => {
        oid: oid,
        collname: &object.name,
        collnamespace: object.schema,
        collowner: scope.owner_of(oid),
        collprovider: it.provider,
        collisdeterministic: it.is_deterministic,
        collencoding: if it.provider == b'i' { -1 } else { UTF8 },
        collcollate | collctype: (it.provider == b'c').then_some(&it.locale),
        colllocale: (it.provider != b'c').then_some(&it.locale),
    }

    "pg_statistic_ext" of AUXILIARIES by [oid: OBJECT, stxname: STATISTICS_NAME, stxrelid: NEEDED]
    |scope, oid| for (object, it) in defined(scope, oid, Auxiliary::statistics) => {
        oid: oid,
        stxrelid: it.table,
        stxname: &object.name,
        stxnamespace: object.schema,
        stxowner: scope.owner_of(oid),
        stxkeys: Value::list(it.columns.iter().copied()),
        stxstattarget: it.target,
        stxkind: Value::list(it.kinds.iter().copied()),
    }
};
