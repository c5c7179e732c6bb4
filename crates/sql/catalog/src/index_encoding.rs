//! Indexes as bytes, in the manner of `encoding.rs`.
//!
//! | Part   | Fields |
//! |--------|--------|
//! | index  | parent, table, name, kind, method, tree, columns, predicate, included, nulls are equal, timing, options, state, is clustered, is the replica identity |
//! | column | position, expression, name, type, descending, nulls first, class, collation, operator, statistics |

use crate::encoding::{Reader, TIMINGS, Writer};
use crate::{Index, IndexColumn, IndexKind, IndexMethod, IndexState};
use unlatch_types::{Collation, Oid, SortOrder};

const KINDS: [IndexKind; 5] = [
    IndexKind::Plain,
    IndexKind::Exclusion,
    IndexKind::Unique,
    IndexKind::UniqueConstraint,
    IndexKind::PrimaryKey,
];
const STATES: [IndexState; 4] =
    [IndexState::Unready, IndexState::Maintained, IndexState::Enforced, IndexState::Valid];

impl Writer {
    pub(crate) fn index(&mut self, index: &Index) -> &mut Self {
        self.list(index.parent.as_slice(), |out, parent| out.number(parent.0));
        self.number(index.table.0).text(&index.name).number(index.kind as u8);
        self.number(index.method as u8).number(index.tree.to_bits());
        self.list(&index.columns, Self::index_column);
        self.list(index.predicate.as_slice(), |out, sql| out.sql(sql)).numbers(&index.included);
        self.number(index.nulls_are_equal).number(index.timing as u8).pairs(&index.options);
        self.number(index.state as u8).number(index.is_clustered).number(index.is_replica_identity)
    }

    fn index_column(&mut self, part: &IndexColumn) -> &mut Self {
        self.count(part.column).list(part.expression.as_slice(), |out, sql| out.sql(sql));
        self.text(&part.name).number(part.ty.0);
        self.number(part.order.descending).number(part.order.nulls_first);
        self.list(part.class.as_slice(), |out, class| out.text(class.name));
        self.list(part.collation.as_slice(), |out, collation| out.text(collation.name()));
        self.list(part.operator.as_slice(), |out, operator| out.text(operator));
        self.numbers(part.statistics.as_slice())
    }
}

impl Reader<'_> {
    pub(crate) fn index(&mut self, oid: Oid) -> Option<Index> {
        let parent = self.list(Self::number)?.pop().map(Oid);
        let (table, name, kind) = (Oid(self.number()?), self.text()?, self.one_of(&KINDS)?);
        let method = self.one_of(&IndexMethod::ALL)?;
        Some(Index {
            oid,
            parent,
            table,
            name,
            kind,
            method,
            tree: self.tree()?,
            columns: self.list(|it| it.index_column(method))?,
            predicate: self.list(Self::sql)?.pop(),
            included: self.list(Self::signed)?,
            nulls_are_equal: self.flag()?,
            timing: self.one_of(&TIMINGS)?,
            options: self.pairs()?,
            state: self.one_of(&STATES)?,
            is_clustered: self.flag()?,
            is_replica_identity: self.flag()?,
            built: Default::default(),
        })
    }

    fn index_column(&mut self, method: IndexMethod) -> Option<IndexColumn> {
        Some(IndexColumn {
            column: self.number()?,
            expression: self.list(Self::sql)?.pop(),
            name: self.text()?,
            ty: Oid(self.number()?),
            order: SortOrder { descending: self.flag()?, nulls_first: self.flag()? },
            class: self.list(|it| method.class_named(&it.text()?))?.pop(),
            collation: self.list(|it| Collation::named(&it.text()?))?.pop(),
            operator: self.list(Self::text)?.pop(),
            statistics: self.list(Self::signed)?.pop(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encoding::{decode, encode};
    use crate::{Change, Object, Timing};
    use unlatch_engine::TreeId;
    use unlatch_types::Type;

    #[test]
    fn every_index_kind_survives_and_damage_is_reported() {
        for kind in KINDS {
            let column = IndexColumn {
                order: SortOrder::DESCENDING,
                class: IndexMethod::Hash.class_named("text_pattern_ops"),
                collation: Collation::named("C"),
                operator: Some("=".into()),
                ..IndexColumn::new(3, "d", Type::Text)
            };
            let index = Index {
                kind,
                method: IndexMethod::Hash,
                included: vec![2],
                nulls_are_equal: true,
                timing: Timing::InitiallyDeferred,
                state: IndexState::Maintained,
                ..Index::new(Oid(20001), Oid(20000), "é_key", vec![column], TreeId::from_bits(7))
            };
            let (oid, bytes) = encode(&Change::PutIndex(index.clone()));
            let read = |bytes| decode(Object::whole(oid), bytes);
            assert!(matches!(read(&bytes), Ok(Change::PutIndex(read)) if read == index));
            assert!((0..bytes.len()).all(|length| read(&bytes[..length]).is_err()));
        }
    }
}
