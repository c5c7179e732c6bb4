//! Inheritance and partitioning.

use crate::classes::indexes;
use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use crate::types::collation_of;
use crate::value::Value;
use unlatch_catalog::{Constraint, Index, KeyPart, Member, PartitionKey, Relation};
use unlatch_catalog::{KeyClass, Strategy, Table, TreeOf};
use unlatch_types::Oid;

/// From the OID of a table or of one of its indexes: that table's children.
const PARENT: Finder = Finder {
    find: |scope, value| {
        scope.relation(oid(value)).map(|it| it.table().children()).unwrap_or_default()
    },
    rows: 10.0,
};

/// A constraint's place in its table's family.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ancestry {
    pub is_only_inherited: bool,
    pub inheritances: usize,
    /// The constraint of a partitioned table that it is a part of.
    pub parent: Oid,
}

impl Ancestry {
    pub fn of_index(scope: &Scope<'_>, index: &Index) -> Self {
        match index.parent.and_then(|parent| scope.relation(parent)) {
            Some(Relation::Index(parent, _)) if parent.kind.is_constraint() => {
                Self { is_only_inherited: true, inheritances: 1, parent: parent.constraint_oid() }
            }
            _ => Self::default(),
        }
    }

    pub fn of_rule(scope: &Scope<'_>, table: &Table, constraint: &Constraint) -> Self {
        let origin = constraint.descent.origin.zip(scope.parents(table).next());
        let parent = origin.map(|(number, parent)| parent.members.oid(&Member::Constraint(number)));
        Self {
            is_only_inherited: constraint.descent.is_only_inherited,
            inheritances: scope.constraint_inheritances(table, constraint),
            parent: parent.unwrap_or_default(),
        }
    }
}

/// Each child, a table or one of its indexes, with a parent and that parent's place.
fn links(scope: &Scope<'_>, table: Oid) -> Vec<(Oid, Oid, i32)> {
    let parents = scope.table(table).into_iter().flat_map(|it| &it.family.parents);
    let of_indexes = indexes(scope, table).filter_map(|(_, it)| Some((it.oid, it.parent?, 1)));
    parents.zip(1..).map(|(&parent, place)| (table, parent, place)).chain(of_indexes).collect()
}

fn class_of(scope: &Scope<'_>, key: &PartitionKey, part: &KeyPart) -> Oid {
    let method = key.strategy.method();
    let stated = part.class.as_deref().and_then(|name| method.class_named(name));
    let built_in = stated.or(method.default_class(scope.current_type(part.ty)));
    part.key_class.or(built_in.map(|it| it.oid)).unwrap_or_default()
}

/// The OID of a class's row for the operator of this strategy, or for its function.
fn item_oid(class: Oid, strategy: i32) -> Oid {
    Oid(class.0 << 3 | strategy as u32)
}

/// Each operator of a class, after its strategy.
fn operators(class: &KeyClass) -> impl Iterator<Item = (i32, &'static str)> + use<> {
    (1..).zip(KeyClass::items(class.method).0.iter().copied())
}

pub(crate) fn class_items(class: &KeyClass) -> impl Iterator<Item = (&'static str, Oid)> {
    let operators =
        operators(class).map(|(strategy, _)| ("pg_amop", item_oid(class.oid, strategy)));
    operators.chain([("pg_amproc", item_oid(class.oid, 0))])
}

/// For the keys that the built-in rows have.
const ANY_CLASS: Finder = Finder { find: |scope, _| PROGRAMS(scope), rows: 1.0 };

pub(crate) const SOURCES: Sources = rows! {
    "pg_inherits" of TABLES by [inhrelid: OBJECT, inhparent: PARENT]
    |scope, owner| for (child, parent, place) in links(scope, owner) => {
        inhrelid: child,
        inhparent: parent,
        inhseqno: place,
    }

    "pg_partitioned_table" of TABLES by [partrelid: OBJECT]
    |scope, oid| for (family, key) in
        scope.table(oid).and_then(|it| Some((&it.family, it.family.key.as_ref()?))).into_iter()
    => {
        partrelid: oid,
        partstrat: match key.strategy {
            Strategy::Range => b'r',
            Strategy::List => b'l',
            Strategy::Hash => b'h',
        },
        partnatts: key.parts.len(),
        partdefid: family.children.as_ref().and_then(|it| it.default_partition())
            .unwrap_or_default(),
        partattrs: Value::list(key.parts.iter().map(|part| part.column)),
        partclass: Value::list(key.parts.iter().map(|part| class_of(scope, key, part))),
        partcollation: Value::list(key.parts.iter()
            .map(|it| collation_of(scope.current_type(it.ty)))),
        partexprs: key.parts.iter().any(|part| part.expression.is_some())
            .then(|| TreeOf::PartitionKeys.tree(oid, 0)),
    }

    "pg_opclass" of PROGRAMS by [oid: OBJECT, opcname: ANY_CLASS]
    |scope, oid| for it in scope.key_class(oid).into_iter() => {
        oid: oid,
        opcmethod: it.method.oid(),
        opcname: &it.name,
        opcnamespace: it.schema,
        opcowner: scope.owner_of(oid),
        opcintype: it.input,
    }

    "pg_amop" of PROGRAMS by [amopfamily | amopopr: ANY_CLASS]
    |scope, oid| for (it, (strategy, symbol)) in scope.key_class(oid).into_iter()
        .flat_map(|it| operators(it).map(move |operator| (it, operator))) => {
        oid: item_oid(oid, strategy),
        amoplefttype | amoprighttype: it.input,
        amopstrategy: strategy,
        amoppurpose: b's',
        amopopr: crate::constraints::operator(symbol, it.input, it.input),
        amopmethod: it.method.oid(),
    }

    "pg_amproc" of PROGRAMS by []
    |scope, oid| for it in scope.key_class(oid).into_iter() => {
        oid: item_oid(oid, 0),
        amproclefttype | amprocrighttype: it.input,
        amprocnum: KeyClass::items(it.method).1,
        amproc: crate::programs::function(Some(&it.function)),
    }
};
