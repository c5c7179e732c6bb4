//! Finding one's way in a tree of partitions, or of their indexes.

use super::rows::Records;
use super::{find, number};
use crate::Columns;
use unlatch_functions::declare::{Declaration, Topic, function, outputs};
use unlatch_functions::value::{Nullable, Regclass};
use unlatch_functions::{Call, Function, Generator, declare};
use unlatch_types::{Datum, OwnedDatum, Result, Type};

const NODE: Columns = &[
    ("relid", Type::Regclass),
    ("parentrelid", Type::Regclass),
    ("isleaf", Type::Bool),
    ("level", Type::Int4),
];

pub(super) const TOPIC: Topic = &[
    &[
        Declaration::Function(
            &[function("pg_partition_tree"), outputs(NODE)],
            Function::set_returning(&[Type::Regclass], Type::Record, tree),
        ),
        Declaration::Function(
            &[function("pg_partition_ancestors"), outputs(&[("relid", Type::Regclass)])],
            Function::set_returning(&[Type::Regclass], Type::Regclass, ancestors),
        ),
    ],
    declare! {
        #[function("pg_partition_root")]
        Stable fn[call](relation: Regclass) -> Nullable<Regclass> { Ok(path(call, relation).pop()) }
    },
];

/// Whether a relation is partitioned, and whether it is a partition.
fn roles(call: &Call<'_, '_>, relation: i64) -> (bool, bool) {
    let mut found = find(call, ("pg_class", "oid"), relation, ["relkind", "relispartition"]);
    found.next().map_or((false, false), |[kind, is_partition]| {
        (matches!(number(&kind) as u8, b'p' | b'I'), is_partition.as_datum().is_true())
    })
}

/// The relation and those above it. None, unless it is in such a tree.
fn path(call: &Call<'_, '_>, relation: i64) -> Vec<i64> {
    let parent = |&child: &i64| {
        find(call, ("pg_inherits", "inhrelid"), child, ["inhparent"]).next().map(|[it]| number(&it))
    };
    let first = (roles(call, relation) != (false, false)).then_some(relation);
    std::iter::successors(first, parent).collect()
}

fn ancestors(call: &mut Call<'_, '_>, arguments: &[Datum<'_>]) -> Result<Box<dyn Generator>> {
    let all: Vec<_> = path(call, arguments[0].as_int()).into_iter().map(OwnedDatum::Int).collect();
    Ok(Box::new(Records(all.into_iter())))
}

fn tree(call: &mut Call<'_, '_>, arguments: &[Datum<'_>]) -> Result<Box<dyn Generator>> {
    let path = path(call, arguments[0].as_int());
    let above = path.get(1).map_or(Datum::Null, |&parent| Datum::Int(parent));
    let mut nodes = Vec::from_iter(path.first().map(|&root| (root, above, 0)));
    let mut rows = Vec::new();
    while let Some(&(relation, parent, level)) = nodes.get(rows.len()) {
        let is_leaf = !roles(call, relation).0;
        rows.push([Datum::Int(relation), parent, Datum::Bool(is_leaf), Datum::Int(level)]);
        let children = find(call, ("pg_inherits", "inhparent"), relation, ["inhrelid"]);
        let mut children: Vec<_> = children.map(|[child]| number(&child)).collect();
        children.sort_unstable();
        nodes.extend(children.into_iter().map(|child| (child, Datum::Int(relation), level + 1)));
    }
    Records::of(NODE, rows.into_iter())
}
