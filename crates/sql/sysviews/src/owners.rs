//! Listing and finding the objects that rows describe.
//!
//! A table is the owner of its indexes, row type, constraints and defaults, and a type likewise.

use crate::scope::Scope;
use unlatch_catalog::{Catalog, Object, owner};
use unlatch_types::{Datum, Oid};

type Lister = fn(&Scope<'_>) -> Vec<Oid>;

/// For rows that belong to no object.
pub(crate) const SERVER: Lister = |_| vec![Oid::INVALID];
pub(crate) const SCHEMAS: Lister = |scope| scope.schemas().map(|it| it.oid).collect();
pub(crate) const TABLES: Lister = |scope| scope.tables().map(|it| it.oid).collect();
pub(crate) const TYPES: Lister = |scope| scope.user_types().map(|it| it.definition.oid).collect();
/// Triggers go with their tables.
pub(crate) const PROGRAMS: Lister =
    |scope| scope.programs().map(|it| it.oid()).filter(|&it| scope.trigger(it).is_none()).collect();
pub(crate) const EXTENSIONS: Lister = |scope| {
    let all = unlatch_types::Extension::ALL.iter();
    all.filter(|&&it| scope.extension_schema(it).is_some()).map(|it| it.oid()).collect()
};
pub(crate) const AUXILIARIES: Lister = |scope| scope.auxiliaries().map(|it| it.oid).collect();
pub(crate) const OBJECTS: Lister = |scope| {
    let mut all = [AUXILIARIES, SCHEMAS, TABLES, TYPES, PROGRAMS, EXTENSIONS]
        .map(|list| list(scope))
        .concat();
    all.sort_unstable();
    all
};

#[derive(Clone, Copy)]
pub(crate) struct Finder {
    pub find: fn(&Scope<'_>, Datum<'_>) -> Vec<Oid>,
    /// About how many rows have one value, for the planner.
    pub rows: f64,
}

/// All the casts that users have made, which are few.
pub(crate) const ANY_CAST: Finder =
    Finder { find: |scope, _| scope.user_casts().collect(), rows: 1.0 };

/// From the OID of an object, or of anything that it owns.
pub(crate) const OBJECT: Finder =
    Finder { find: |scope, value| vec![owner_of(scope, oid(value))], rows: 1.0 };

/// From the name of a relation or a type.
pub(crate) const NAME: Finder = Finder {
    find: |scope, value| {
        let name = value.as_str();
        // The name of an array type may have lost its last character.
        if name.starts_with('_') && name.len() + 4 > unlatch_types::MAX_NAME_BYTES {
            return OBJECTS(scope);
        }
        let found = scope.schemas().flat_map(|schema| {
            let table = scope.relation_in(schema.oid, name).map(|it| it.table().oid);
            table.into_iter().chain(scope.type_in(schema.oid, name).map(|it| owner(it.oid())))
        });
        found.collect()
    },
    rows: 1.5,
};

/// From an object's OID: it, and those that need it or a part of it.
pub(crate) const NEEDED: Finder = Finder {
    find: |scope, value| {
        let own = owner_of(scope, oid(value));
        let users = scope.dependents(Object::whole(own)).map(|(it, _)| owner_of(scope, it.oid));
        users
            .chain([own])
            .chain(scope.table(own).into_iter().flat_map(|it| it.children()))
            .collect()
    },
    rows: 2.0,
};

/// From the OID or the name of a schema: what it holds.
pub(crate) const IN_SCHEMA: Finder = Finder { rows: 1000.0, ..NEEDED };
pub(crate) const IN_SCHEMA_NAMED: Finder = Finder {
    find: |scope, value| {
        let schemas = (SCHEMA_NAME.find)(scope, value).into_iter();
        schemas.flat_map(|schema| (IN_SCHEMA.find)(scope, schema.into())).collect()
    },
    ..IN_SCHEMA
};

pub(crate) const SCHEMA_NAME: Finder = Finder {
    find: |scope, value| scope.schema_named(value.as_str()).map(|it| it.oid).into_iter().collect(),
    rows: 1.0,
};

/// From the name of a routine or an operator.
pub(crate) const PROGRAM_NAME: Finder = Finder {
    find: |scope, name| {
        let found = scope.schemas().flat_map(|it| scope.programs_named(it.oid, name.as_str()));
        found.map(|it| it.oid()).collect()
    },
    ..NAME
};

impl Finder {
    /// For a key that some rows of one owner share.
    pub const fn several(self) -> Self {
        Self { rows: self.rows * 5.0, ..self }
    }
}

pub(crate) fn oid(value: Datum<'_>) -> Oid {
    Oid(value.as_int() as u32)
}

pub(crate) fn owner_of(catalog: &Catalog, oid: Oid) -> Oid {
    if let Some(extension) = unlatch_catalog::extension_of_class(oid) {
        return extension.oid();
    }
    match (catalog.member(oid), catalog.relation(owner(oid))) {
        (Some(&(owner, _)), _) => owner,
        (_, Some(relation)) => relation.table().oid,
        _ if let Some(policy) = catalog.policy(oid) => policy.table,
        _ => catalog.trigger(owner(oid)).map_or(owner(oid), |it| it.table),
    }
}

pub(crate) const CONSTRAINT_NAME: Finder = Finder {
    find: |scope, value| {
        scope.owners_of_constraints(value.as_str()).chain((NAME.find)(scope, value)).collect()
    },
    ..NAME
};
