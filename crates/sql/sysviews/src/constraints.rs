//! The constraints of tables and domains, which the catalog keeps in three places.

use crate::classes::key_number;
use crate::facts;
use crate::families::Ancestry;
use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use crate::value::Value;
use unlatch_catalog::{ForeignKey, Index, IndexKind, IndexMethod, Member, Reaction, Rule, Table};
use unlatch_catalog::{Timing, TreeOf, Validity};
use unlatch_types::{Oid, Type};

#[derive(Clone)]
pub(crate) struct Constraint<'a> {
    pub oid: Oid,
    pub name: &'a str,
    pub schema: Oid,
    /// Its `contype`.
    pub kind: u8,
    /// Unless it is a domain's.
    pub table: Option<&'a Table>,
    pub columns: Vec<i16>,
    pub index: Option<&'a Index>,
    pub reference: Option<&'a ForeignKey>,
    pub timing: Timing,
    pub validity: Validity,
    pub is_inherited_by_none: bool,
    pub ancestry: Ancestry,
    /// The `pg_node_tree` of a check.
    pub condition: Option<String>,
}

impl<'a> Constraint<'a> {
    fn new(oid: Oid, name: &'a str, schema: Oid, kind: u8) -> Self {
        Self {
            oid,
            name,
            schema,
            kind,
            table: None,
            columns: Vec::new(),
            index: None,
            reference: None,
            timing: Timing::NotDeferrable,
            validity: Validity::Valid,
            is_inherited_by_none: false,
            ancestry: Ancestry::default(),
            condition: None,
        }
    }

    fn of_index(scope: &Scope<'_>, table: &'a Table, index: &'a Index) -> Option<Self> {
        let kind = match index.kind {
            IndexKind::PrimaryKey => b'p',
            IndexKind::UniqueConstraint => b'u',
            IndexKind::Exclusion => b'x',
            IndexKind::Plain | IndexKind::Unique => return None,
        };
        Some(Self {
            table: Some(table),
            columns: index.columns.iter().map(|key| key_number(table, key)).collect(),
            index: Some(index),
            timing: index.timing,
            is_inherited_by_none: index.parent.is_none(),
            ancestry: Ancestry::of_index(scope, index),
            ..Self::new(index.constraint_oid(), &index.name, table.schema, kind)
        })
    }

    fn of_rule(scope: &Scope<'_>, table: &'a Table, it: &'a unlatch_catalog::Constraint) -> Self {
        let check = Self {
            table: Some(table),
            validity: it.validity,
            is_inherited_by_none: it.no_inherit,
            ancestry: Ancestry::of_rule(scope, table, it),
            ..Self::new(
                table.members.oid(&Member::Constraint(it.number)),
                &it.name,
                table.schema,
                b'c',
            )
        };
        match &it.rule {
            Rule::Check(sql) => Self {
                columns: sql.columns.iter().map(|column| column.0).collect(),
                condition: Some(TreeOf::Check.tree(table.oid, it.number)),
                ..check
            },
            Rule::NotNull(column) => Self { kind: b'n', columns: vec![*column], ..check },
            Rule::ForeignKey(key) => Self {
                kind: b'f',
                columns: key.columns.clone(),
                reference: Some(key),
                timing: key.behavior.timing,
                is_inherited_by_none: !table.has_family(),
                ..check
            },
        }
    }

    pub fn all(scope: &'a Scope<'_>, owner: Oid) -> Vec<Self> {
        let mut all = Vec::new();
        if let Some(table) = scope.table(owner) {
            all.extend(table.constraints.iter().map(|it| Self::of_rule(scope, table, it)));
            all.extend(table.indexes.iter().filter_map(|it| Self::of_index(scope, table, it)));
            all.extend(scope.triggers_of(owner).filter_map(|it| {
                Some(Self {
                    table: Some(table),
                    timing: it.timing?,
                    is_inherited_by_none: true,
                    ..Self::new(it.constraint_oid(), &it.name, table.schema, b't')
                })
            }));
        }
        if let Some(domain) = scope.user_type(owner) {
            all.extend(domain.constraints.iter().map(|it| {
                let oid = domain.members.oid(&Member::Constraint(it.number));
                let kind = if it.condition.is_some() { b'c' } else { b'n' };
                Self {
                    validity: if it.is_validated { Validity::Valid } else { Validity::NotValid },
                    condition: it.condition.as_ref().map(|_| TreeOf::Check.tree(owner, it.number)),
                    ..Self::new(oid, &it.name, domain.definition.schema, kind)
                }
            }));
        }
        all.sort_by_key(|it| it.oid);
        all
    }

    /// For a foreign key: the operators that compare the columns of two of its sides.
    fn equalities(&self, scope: &Scope<'_>, sides: [Side; 2]) -> Option<Value> {
        let (key, child) = (self.reference?, self.table?);
        let parent = scope.table(key.parent)?;
        let [left, right] = sides.map(|side| match side {
            Side::Parent => column_types(parent, &key.parent_columns),
            Side::Child => column_types(child, &key.columns),
        });
        Some(Value::list(
            left.into_iter().zip(right).map(|(left, right)| operator("=", left, right)),
        ))
    }

    fn exclusions(&self, scope: &Scope<'_>) -> Option<Value> {
        let (table, index) = self.table.zip(self.index)?;
        Some(Value::nonempty(index.columns.iter().filter_map(|key| {
            let ty = crate::classes::key_type(scope, table, key);
            Some(operator(key.operator.as_ref()?, ty, ty))
        })))
    }
}

#[derive(Clone, Copy)]
enum Side {
    Parent,
    Child,
}

fn column_types(table: &Table, numbers: &[i16]) -> Vec<Type> {
    table.positions_of(numbers).into_iter().map(|at| table.columns[at].ty).collect()
}

/// The one for both types if there is one, or else that for the left one.
pub(crate) fn operator(symbol: &str, left: Type, right: Type) -> Oid {
    let input = |ty: Type| IndexMethod::Btree.default_class(ty).map_or(ty.oid(), |it| it.input);
    let find = |other| facts::operator(symbol, [input(left), input(other)]);
    find(right).or_else(|| find(left)).unwrap_or_default()
}

fn letter(reaction: Reaction) -> u8 {
    match reaction {
        Reaction::NoAction => b'a',
        Reaction::Restrict => b'r',
        Reaction::Cascade => b'c',
        Reaction::SetNull => b'n',
        Reaction::SetDefault => b'd',
    }
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_constraint" of OBJECTS by [
        oid: OBJECT, conrelid | contypid: OBJECT.several(), confrelid | conindid: NEEDED,
        conname: CONSTRAINT_NAME, connamespace: IN_SCHEMA
    ]
    |scope, owner| for it in Constraint::all(scope, owner) => {
        oid: it.oid,
        conname: it.name,
        connamespace: it.schema,
        contype: it.kind,
        condeferrable: it.timing != Timing::NotDeferrable,
        condeferred: it.timing == Timing::InitiallyDeferred,
        conenforced: it.validity != Validity::NotEnforced,
        convalidated: it.validity == Validity::Valid,
        conrelid: it.table.map_or(Oid::INVALID, |_| owner),
        contypid: it.table.map_or(owner, |_| Oid::INVALID),
        conindid: it.index.map(|it| it.oid).or(it.reference.map(|key| key.parent_index))
            .unwrap_or_default(),
        confrelid: it.reference.map_or(Oid::INVALID, |key| key.parent),
        confupdtype: it.reference.map_or(b' ', |key| letter(key.behavior.on_update)),
        confdeltype: it.reference.map_or(b' ', |key| letter(key.behavior.on_delete)),
        confmatchtype: it.reference.map_or(b' ', |key|
            if key.behavior.is_full { b'f' } else { b's' }),
        conislocal: !it.ancestry.is_only_inherited,
        coninhcount: it.ancestry.inheritances,
        conparentid: it.ancestry.parent,
        connoinherit: it.is_inherited_by_none,
        conkey: Value::nonempty(it.columns.clone()),
        confkey: it.reference.map(|key| Value::list(key.parent_columns.clone())),
        conpfeqop: it.equalities(scope, [Side::Parent, Side::Child]),
        conppeqop: it.equalities(scope, [Side::Parent, Side::Parent]),
        conffeqop: it.equalities(scope, [Side::Child, Side::Child]),
        confdelsetcols: it.reference.filter(|key| key.cleared != key.columns)
            .map(|key| Value::nonempty(key.cleared.clone())),
        conexclop: it.exclusions(scope),
        conbin: it.condition.as_ref(),
    }
};
