//! A table's family as bytes, in the manner of `encoding.rs`: its parents, its key and its bound.
//!
//! A key is its strategy and a list of (column, expression, type, built-in class, hash class). A limit is its
//! bytes and a list of values, each `-`, `+`, or `=` and a datum.
//!
//! | Bound | Fields |
//! |-------|--------|
//! | `d`   | |
//! | `l`   | list of limits |
//! | `r`   | limit, limit |
//! | `h`   | modulus, remainder |

use crate::encoding::{Reader, Writer};
use crate::{Descent, Family, KeyPart, Limit, LimitValue, PartitionBound, PartitionKey, Strategy};
use std::sync::Arc;
use unlatch_types::Oid;

const STRATEGIES: [Strategy; 3] = [Strategy::Range, Strategy::List, Strategy::Hash];

impl Writer {
    pub(crate) fn family(&mut self, family: &Family) -> &mut Self {
        self.list(&family.parents, |out, parent| out.number(parent.0));
        self.list(family.key.as_slice(), |out, key| {
            out.number(key.strategy as u8).list(&key.parts, |out, part| {
                out.signed(part.column).list(part.expression.as_slice(), |out, sql| out.sql(sql));
                out.ty(part.ty)
                    .list(part.class.as_slice(), |out, class| out.text(class))
                    .oids(part.key_class.as_slice())
            })
        });
        self.list(family.bound.as_slice(), |out, bound| match &**bound {
            PartitionBound::Default => out.number(b'd'),
            PartitionBound::List(values) => out.number(b'l').list(values, Self::limit),
            PartitionBound::Range { from, to } => out.number(b'r').limit(from).limit(to),
            &PartitionBound::Hash { modulus, remainder } => {
                out.number(b'h').number(modulus).number(remainder)
            }
        })
    }

    fn limit(&mut self, limit: &Limit) -> &mut Self {
        self.bytes(&limit.key).list(&limit.values, |out, value| match value {
            LimitValue::Least => out.number(b'-'),
            LimitValue::Value(value) => out.number(b'=').datum(value),
            LimitValue::Greatest => out.number(b'+'),
        })
    }

    pub(crate) fn descent(&mut self, descent: Descent) -> &mut Self {
        self.number(descent.is_only_inherited);
        self.list(descent.origin.as_slice(), |out, &origin| out.signed(origin))
    }
}

impl Reader<'_> {
    pub(crate) fn family(&mut self) -> Option<Family> {
        Some(Family {
            parents: self.list(|it| it.number().map(Oid))?,
            key: self.list(Self::partition_key)?.pop().map(Arc::new),
            bound: self.list(Self::bound)?.pop().map(Arc::new),
            ..Family::default()
        })
    }

    fn partition_key(&mut self) -> Option<PartitionKey> {
        let part = |it: &mut Self| {
            let (column, expression) = (it.signed()?, it.list(Self::sql)?.pop());
            let (ty, class) = (it.ty()?, it.list(Self::text)?.pop());
            Some(KeyPart {
                column,
                expression,
                ty,
                class,
                key_class: it.list(Self::number)?.pop().map(Oid),
            })
        };
        Some(PartitionKey { strategy: self.one_of(&STRATEGIES)?, parts: self.list(part)? })
    }

    fn bound(&mut self) -> Option<PartitionBound> {
        Some(match self.number()? {
            b'd' => PartitionBound::Default,
            b'l' => PartitionBound::List(self.list(Self::limit)?),
            b'r' => PartitionBound::Range { from: self.limit()?, to: self.limit()? },
            b'h' => PartitionBound::Hash {
                modulus: self.number().filter(|&modulus| modulus > 0)?,
                remainder: self.number()?,
            },
            _ => return None,
        })
    }

    fn limit(&mut self) -> Option<Limit> {
        let value = |it: &mut Self| match it.number()? {
            b'-' => Some(LimitValue::Least),
            b'=' => it.datum().map(LimitValue::Value),
            b'+' => Some(LimitValue::Greatest),
            _ => None,
        };
        Some(Limit { key: self.bytes()?, values: self.list(value)? })
    }

    pub(crate) fn descent(&mut self) -> Option<Descent> {
        Some(Descent { is_only_inherited: self.flag()?, origin: self.list(Self::signed)?.pop() })
    }
}
