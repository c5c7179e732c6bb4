//! `pg_depend` and `pg_description`, which name an object by its catalog, its OID and a column.

use crate::constraints::Constraint;
use crate::facts;
use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use crate::types::{composite, relation_of, types_of};
use unlatch_catalog::{Bond, Member, Object, Part, Rows, Table};
use unlatch_types::Oid;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Address {
    pub catalog: &'static str,
    pub oid: Oid,
    pub column: i16,
}

/// What needs, what is needed, and the `deptype`.
type Dependency = (Address, Address, u8);

impl Address {
    pub fn new(catalog: &'static str, oid: Oid) -> Self {
        Self { catalog, oid, column: 0 }
    }

    fn column(relation: Oid, column: i16) -> Self {
        Self { column, ..Self::new("pg_class", relation) }
    }

    fn of(scope: &Scope<'_>, Object { oid, part }: Object) -> Option<Self> {
        let constraint = |number| Member::Constraint(number);
        Some(match (part, scope.table(oid), scope.user_type(oid)) {
            (Part::Whole, _, Some(_)) => Self::new("pg_type", oid),
            (Part::Whole, ..) if scope.relation(oid).is_some() => Self::new("pg_class", oid),
            (Part::Whole, ..) => Self::new("pg_namespace", scope.schema(oid)?.oid),
            (Part::Column(number), _, Some(_)) => Self::column(relation_of(oid), number),
            (Part::Column(number), ..) => Self::column(oid, number),
            (Part::Default(number), Some(table), _) => {
                Self::new("pg_attrdef", table.members.oid(&Member::Default(number)))
            }
            (Part::Constraint(number), Some(table), _) => {
                Self::new("pg_constraint", table.members.oid(&constraint(number)))
            }
            (Part::Default(number) | Part::Constraint(number), _, ty) => {
                Self::new("pg_constraint", ty?.members.oid(&constraint(number)))
            }
        })
    }

    pub fn class(self) -> Oid {
        facts::RELATIONS.oid_named("relname", self.catalog)
    }
}

/// Those that the catalog keeps, in PostgreSQL's terms.
fn kept(scope: &Scope<'_>, object: Oid) -> impl Iterator<Item = Dependency> {
    scope.needs_of(object).into_iter().filter_map(|(needed, dependent, bond)| {
        let (from, to) = (Address::of(scope, dependent)?, Address::of(scope, needed)?);
        let table = scope.table(dependent.oid);
        let column = |number| Some(&table?.columns[table?.position_of_number(number)?]);
        let kind = if bond == Bond::Normal { b'n' } else { b'a' };
        match (dependent.part, table) {
            (Part::Default(number), _)
                if column(number).is_some_and(|it| it.identity.is_some()) =>
            {
                None
            }
            (Part::Whole, Some(view)) if view.query().is_some() && needed.oid != view.schema => {
                Some((Address::new("pg_rewrite", view.oid), to, kind))
            }
            (_, Some(table)) if needed.oid != table.schema && is_identity_sequence(table) => {
                Some((from, to, b'i'))
            }
            // What a column's type needs, or what generates it.
            (Part::Column(number), Some(table)) if needed.part == Part::Whole => {
                let ty = column(number)?.ty.oid();
                let default =
                    Address::new("pg_attrdef", table.members.oid(&Member::Default(number)));
                let is_type = unlatch_catalog::owner(ty) == needed.oid;
                Some(if is_type {
                    (from, Address::new("pg_type", ty), kind)
                } else {
                    (default, to, kind)
                })
            }
            (Part::Column(number), Some(table)) => Some((
                Address::new("pg_attrdef", table.members.oid(&Member::Default(number))),
                to,
                kind,
            )),
            // `implied` has these, by the column.
            (Part::Constraint(_), _)
                if to.catalog == "pg_class"
                    && scope.table(needed.oid).is_some()
                    && needed.part == Part::Whole =>
            {
                None
            }
            _ => Some((from, to, kind)),
        }
    })
}

fn is_identity_sequence(table: &Table) -> bool {
    matches!(&table.rows, Rows::Sequence(it) if it.owner.is_some_and(|owner| owner.is_identity))
}

/// Those of the parts that the catalog keeps within their owner.
fn implied(scope: &Scope<'_>, owner: Oid) -> Vec<Dependency> {
    let (mut all, relation) = (Vec::new(), Address::new("pg_class", owner));
    let ty = |oid| Address::new("pg_type", oid);
    if let [(own, _), (array, _)] = types_of(scope, owner)[..] {
        all.push((ty(array.oid()), ty(own.oid()), b'i'));
        all.extend(scope.table(owner).map(|_| (ty(own.oid()), relation, b'i')));
    }
    all.extend(
        composite(scope, owner)
            .map(|_| (Address::new("pg_class", relation_of(owner)), ty(owner), b'i')),
    );
    for it in Constraint::all(scope, owner) {
        let own = Address::new("pg_constraint", it.oid);
        all.extend(it.columns.iter().map(|&number| (own, Address::column(owner, number), b'a')));
        all.extend(
            it.columns.is_empty().then(|| (own, it.table.map_or(ty(owner), |_| relation), b'a')),
        );
        all.extend(it.index.map(|index| (Address::new("pg_class", index.oid), own, b'i')));
        if let Some(key) = it.reference {
            all.extend(
                key.parent_columns.iter().map(|&it| (own, Address::column(key.parent, it), b'n')),
            );
        }
    }
    let Some(table) = scope.table(owner) else { return all };
    all.extend(table.query().map(|_| (Address::new("pg_rewrite", owner), relation, b'i')));
    for column in table.columns.iter().filter(|it| crate::attributes::has_default(it)) {
        let default =
            Address::new("pg_attrdef", table.members.oid(&Member::Default(column.number)));
        let kind = if column.is_generated { b'i' } else { b'a' };
        all.push((default, Address::column(owner, column.number), kind));
    }
    for index in table.indexes.iter().filter(|it| !it.kind.is_constraint()) {
        let own = Address::new("pg_class", index.oid);
        let keys = index.columns.iter().map(|key| crate::classes::key_number(table, key));
        all.extend(keys.map(|number| (own, Address::column(owner, number), b'a')));
        all.extend(kept(scope, index.oid).filter(|it| it.1 != relation));
    }
    all
}

fn dependencies(scope: &Scope<'_>, owner: Oid) -> Vec<Dependency> {
    let mut all = implied(scope, owner);
    // As in PostgreSQL, nothing is said of what cannot be dropped.
    all.extend(kept(scope, owner).filter(|_| owner >= Oid::FIRST_USER));
    all.sort();
    all.dedup();
    all
}

fn comments<'a>(scope: &'a Scope<'_>, owner: Oid) -> impl Iterator<Item = (Address, &'a str)> {
    let indexes = crate::classes::indexes(scope, owner).map(|(_, index)| index.oid);
    let objects =
        [owner].into_iter().chain(indexes).flat_map(|it| scope.commented(Object::whole(it)));
    objects.filter_map(|object| {
        let address = match (object.part, scope.relation(object.oid)) {
            (Part::Constraint(_), Some(unlatch_catalog::Relation::Index(index, _))) => {
                Address::new("pg_constraint", index.constraint_oid())
            }
            _ => Address::of(scope, object)?,
        };
        Some((address, &**scope.comment(object)?))
    })
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_depend" of OBJECTS by [objid: OBJECT.several(), refobjid: NEEDED.several()]
    |scope, owner| for (dependent, needed, kind) in dependencies(scope, owner) => {
        classid: dependent.class(),
        objid: dependent.oid,
        objsubid: dependent.column,
        refclassid: needed.class(),
        refobjid: needed.oid,
        refobjsubid: needed.column,
        deptype: kind,
    }

    "pg_description" of OBJECTS by [objoid: OBJECT]
    |scope, owner| for (address, text) in comments(scope, owner) => {
        objoid: address.oid,
        classoid: address.class(),
        objsubid: address.column,
        description: text,
    }
};
