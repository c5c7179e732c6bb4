//! Types as bytes, in the manner of `encoding.rs`.
//!
//! A reference to a type is its OID and the name of its collation, which is empty if it has none.
//! A definition is its schema, its name, one of the kinds below, its default and its constraints.
//!
//! | Kind | Fields |
//! |------|--------|
//! | `e`  | list of (rank, label) |
//! | `d`  | base type, modifier |
//! | `c`  | list of (name, type, modifier, is dropped) |
//! | `r`  | subtype |

use crate::encoding::{Reader, Writer};
use crate::{DomainConstraint, UserType};
use std::sync::Arc;
use unlatch_types::{
    Collation, DefinedType, Domain, Field, Fields, Kind, Label, Labels, Oid, Type, Typmod,
};

impl Writer {
    pub(crate) fn ty(&mut self, ty: Type) -> &mut Self {
        let own = ty.collation().filter(|_| ty.uncollated() != ty);
        self.number(ty.oid().0).text(own.map_or("", |(collation, _)| collation.name()))
    }

    pub(crate) fn user_type(&mut self, it: &UserType) -> &mut Self {
        self.number(it.definition.schema.0).text(&it.definition.name);
        match &it.definition.kind {
            Kind::Enum(labels) => {
                self.number(b'e').list(labels.all(), |out, it| out.bytes(&it.rank).text(&it.text))
            }
            Kind::Domain(domain) => self.number(b'd').ty(domain.base).signed(domain.typmod.0),
            Kind::Composite(fields) => self.number(b'c').list(fields.all(), |out, it| {
                out.text(&it.name).ty(it.ty).signed(it.typmod.0).number(it.is_dropped)
            }),
            Kind::Range(subtype) => self.number(b'r').ty(*subtype),
            Kind::Multirange(range) => self.number(b'm').ty(*range),
            Kind::Collated { .. } | Kind::Unloaded => unreachable!("these are not objects"),
        };
        self.list(it.default.as_slice(), |out, sql| out.sql(sql));
        self.list(&it.constraints, |out, it| {
            out.signed(it.number).text(&it.name).number(it.is_validated);
            out.list(it.condition.as_slice(), |out, sql| out.sql(sql))
        })
    }
}

impl Reader<'_> {
    /// One that is not built in gets its definition when that is added to the catalog.
    pub(crate) fn ty(&mut self) -> Option<Type> {
        let ty = match Oid(self.number()?) {
            oid if oid < unlatch_types::Extension::END_OF_OIDS => Type::from_oid(oid)?,
            oid => {
                DefinedType { oid, schema: Oid::INVALID, name: String::new(), kind: Kind::Unloaded }
                    .intern()
            }
        };
        Some(match self.text()?.as_str() {
            "" => ty,
            name => ty.collated(Collation::named(name)?, false),
        })
    }

    pub(crate) fn user_type(&mut self, oid: Oid) -> Option<UserType> {
        let (schema, name) = (Oid(self.number()?), self.text()?);
        let label =
            |it: &mut Self| Some(Arc::new(Label { rank: it.bytes()?.into(), text: it.text()? }));
        let field = |it: &mut Self| {
            Some(Field {
                name: it.text()?,
                ty: it.ty()?,
                typmod: Typmod(it.signed()?),
                is_dropped: it.flag()?,
            })
        };
        let kind = match self.number()? {
            b'e' => Kind::Enum(Labels::new(self.list(label)?)),
            b'd' => Kind::Domain(Domain { base: self.ty()?, typmod: Typmod(self.signed()?) }),
            b'c' => Kind::Composite(Fields::new(self.list(field)?)),
            b'r' => Kind::Range(self.ty()?),
            b'm' => Kind::Multirange(self.ty()?),
            _ => return None,
        };
        let constraint = |it: &mut Self| {
            let (number, name, is_validated) = (it.signed()?, it.text()?, it.flag()?);
            Some(DomainConstraint {
                number,
                name,
                is_validated,
                condition: it.list(Self::sql)?.pop(),
            })
        };
        let (default, constraints) = (self.list(Self::sql)?.pop(), self.list(constraint)?);
        Some(UserType {
            default,
            constraints,
            ..UserType::new(DefinedType { oid, schema, name, kind })
        })
    }
}
