//! The types that are not built in.

use crate::facts;
use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use unlatch_catalog::{IndexMethod, Member, TreeOf, UserType, relation_of};
use unlatch_types::{Collation, DefinedType, Fields, Kind, Label, Oid, Type};

pub(crate) const DEFAULT_COLLATION: Oid = Oid(100);
const C_COLLATION: Oid = Oid(950);

/// How PostgreSQL would store a type's values.
pub(crate) struct Physical {
    pub is_by_value: bool,
    pub alignment: u8,
    pub storage: u8,
}

impl Physical {
    pub fn of(ty: Type) -> Self {
        let ty = ty.base();
        if let Some(fact) = facts::TYPES.with_oid(ty.oid()) {
            let letter = |column| fact.text(column).as_bytes()[0];
            let (alignment, storage) = (letter("typalign"), letter("typstorage"));
            return Self { is_by_value: letter("typbyval") == b't', alignment, storage };
        }
        if ty.labels().is_some() {
            return Self { is_by_value: true, alignment: b'i', storage: b'p' };
        }
        let is_wide = ty.extension().is_none()
            && ty.element().or(ty.subtype()).is_none_or(|it| Self::of(it).alignment == b'd');
        Self { is_by_value: false, alignment: if is_wide { b'd' } else { b'i' }, storage: b'x' }
    }
}

pub(crate) fn collation_of(ty: Type) -> Oid {
    match ty.collation() {
        Some((collation, _)) => collation_oid(collation),
        None if ty.element().unwrap_or(ty).base() == Type::Name => C_COLLATION,
        None if ty.is_collatable() => DEFAULT_COLLATION,
        None => Oid::INVALID,
    }
}

fn collation_oid(collation: Collation) -> Oid {
    collation.oid().unwrap_or_else(|| facts::COLLATIONS.oid_named("collname", collation.name()))
}

pub(crate) fn composite<'a>(
    scope: &'a Scope<'_>,
    oid: Oid,
) -> impl Iterator<Item = (&'a DefinedType, &'a Fields)> {
    scope.user_type(oid).into_iter().filter_map(|it| match &it.definition.kind {
        Kind::Composite(fields) => Some((&it.definition, fields)),
        _ => None,
    })
}

/// The type that an object is or has, and that of its arrays, each with its schema.
pub(crate) fn types_of(scope: &Scope<'_>, owner: Oid) -> Vec<(Type, Oid)> {
    if let Some((extension, schema)) = crate::extensions::installed(scope, owner) {
        return extension
            .ty()
            .into_iter()
            .flat_map(|ty| [(ty, schema), (ty.array_or_self(), schema)])
            .collect();
    }
    let row_type = || scope.table(owner).filter(|it| it.has_row_type()).map(|it| it.row_type());
    let own = scope.user_type(owner).map(|it| it.ty()).or_else(row_type);
    let both = own.and_then(|ty| Some(([ty, ty.array_or_self()], ty.defined()?.schema)));
    both.into_iter().flat_map(|(types, schema)| types.map(|ty| (ty, schema))).collect()
}

/// Its `typtype`, and how the names of its input and output functions start.
fn family(ty: Type) -> (u8, &'static str) {
    match ty.kind() {
        Some(Kind::Enum(_)) => (b'e', "enum"),
        Some(Kind::Domain(_)) => (b'd', "domain"),
        Some(Kind::Range(_)) => (b'r', "range"),
        Some(Kind::Multirange(_)) => (b'm', "multirange"),
        Some(Kind::Composite(_)) => (b'c', "record"),
        _ => (b'b', if ty.element().is_some() { "array" } else { ty.name() }),
    }
}

fn function(ty: Type, suffix: &str) -> Oid {
    facts::FUNCTIONS.oid_named("proname", &format!("{}_{suffix}", family(ty).1))
}

/// A domain has that of its base type.
fn output_function(ty: Type, column: &str, suffix: &str) -> Oid {
    let built_in = facts::TYPES.with_oid(ty.base().oid());
    built_in.map_or_else(|| function(ty.base(), suffix), |fact| fact.oid(column))
}

fn domain<'a>(scope: &'a Scope<'_>, ty: Type) -> Option<&'a UserType> {
    scope.user_type(ty.oid()).map(|it| &**it).filter(|_| ty.domain().is_some())
}

pub(crate) fn default_tree(scope: &Scope<'_>, ty: Type) -> Option<String> {
    domain(scope, ty)?.default.as_ref().map(|_| TreeOf::Default.tree(ty.oid(), 0))
}

pub(crate) fn rejects_null(scope: &Scope<'_>, ty: Type) -> bool {
    domain(scope, ty).is_some_and(|it| it.constraints.iter().any(|it| it.condition.is_none()))
}

fn labels<'a>(scope: &'a Scope<'_>, oid: Oid) -> impl Iterator<Item = (&'a UserType, &'a Label)> {
    scope.user_type(oid).into_iter().flat_map(|ty| {
        let all = if let Kind::Enum(labels) = &ty.definition.kind { labels.all() } else { &[] };
        all.iter().map(move |label| (&**ty, &**label))
    })
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_type" of OBJECTS
        by [oid | typrelid | typarray: OBJECT, typname: NAME, typnamespace: IN_SCHEMA]
    |scope, owner| for (ty, schema) in types_of(scope, owner) => {
        oid: ty,
        typname: ty.name(),
        typnamespace: schema,
        typowner: scope.owner_of(owner),
        typlen: ty.length(),
        typbyval: Physical::of(ty).is_by_value,
        typtype: family(ty).0,
        typcategory: ty.category() as u8,
        typisdefined: true,
        typdelim: b',',
        typrelid: match ty.kind() {
            Some(Kind::Composite(_)) if ty.oid() == owner => relation_of(owner),
            Some(Kind::Composite(_)) => owner,
            _ => Oid::INVALID,
        },
        typsubscript: if let Type::Array(_) =
            ty { function(ty, "subscript_handler") } else { Oid::INVALID },
        typelem: if let Type::Array(element) = ty { element.get().oid() } else { Oid::INVALID },
        typarray: if let Type::Array(_) = ty { Oid::INVALID } else { ty.array_or_self().oid() },
        typinput: function(ty, "in"),
        typoutput: output_function(ty, "typoutput", "out"),
        typreceive: function(ty, "recv"),
        typsend: output_function(ty, "typsend", "send"),
        typalign: Physical::of(ty).alignment,
        typstorage: Physical::of(ty).storage,
        typnotnull: rejects_null(scope, ty),
        typbasetype: ty.domain().map_or(Oid::INVALID, |it| it.base.oid()),
        typtypmod: ty.domain().map_or(-1, |it| it.typmod.0),
        typndims: i32::from(ty.domain().is_some_and(|it| matches!(it.base, Type::Array(_)))),
        typcollation: collation_of(ty),
        typacl: (ty.oid() == owner).then(|| scope.acl(owner)),
        typdefaultbin: default_tree(scope, ty),
        typdefault: default_tree(scope, ty).map(|it| scope.expression(&it, Oid::INVALID))
            .transpose()?,
    }

    "pg_enum" of TYPES by [oid: OBJECT, enumtypid: OBJECT.several()]
    |scope, owner| for ((ty, label), place) in labels(scope, owner).zip(1..) => {
        oid: ty.members.oid(&Member::Label(label.rank.clone())),
        enumtypid: owner,
        enumsortorder: f64::from(place),
        enumlabel: &label.text,
    }

    "pg_range" of TYPES by [rngtypid: OBJECT]
    |scope, oid| for subtype in
        scope.user_type(oid).into_iter().filter_map(|it| match it.definition.kind {
        Kind::Range(subtype) => Some(subtype),
        _ => None,
    }) => {
        rngtypid: oid,
        rngsubtype: subtype,
        rngmultitypid: scope.type_with_oid(oid).and_then(Type::multirange).map_or(Oid::INVALID, Type::oid),
        rngcollation: collation_of(subtype),
        rngsubopc: IndexMethod::Btree.default_class(subtype).map_or(Oid::INVALID, |it| it.oid),
    }
};
