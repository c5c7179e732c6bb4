//! Objects as bytes.
//!
//! An object starts with the format's version and its kind, a byte each. Its OID is in its key.
//!
//! | Kind | Fields |
//! |------|--------|
//! | `t`  | schema, name, row tree, overflow tree, list of (name, type, modifier, not null, default) |
//! | `i`  | table, name, kind, tree, list of (column, descending, nulls first) |
//! | `r`  | name, verifier |
//!
//! Every number and flag is a little-endian `u64`. A string or a list follows its length, and a
//! default is a list of at most one string.

use crate::store::damaged;
use crate::{Change, Column, Index, IndexColumn, IndexKind, Role, Rows, Table};
use unlatch_engine::TreeId;
use unlatch_types::{Oid, Result, SortOrder, SqlError, Type, Typmod};

const VERSION: u8 = 1;
const TABLE: u8 = b't';
const INDEX: u8 = b'i';
const ROLE: u8 = b'r';
const INDEX_KINDS: [IndexKind; 4] =
    [IndexKind::Plain, IndexKind::Unique, IndexKind::UniqueConstraint, IndexKind::PrimaryKey];

/// The object's OID and its bytes, of which there are none once it is removed.
pub(crate) fn encode(change: &Change) -> (Oid, Vec<u8>) {
    let start = |kind| Writer(vec![VERSION, kind]);
    match change {
        Change::PutTable(table) => (table.oid, start(TABLE).table(table)),
        Change::PutIndex(index) => (index.oid, start(INDEX).index(index)),
        Change::PutRole(role) => (role.oid, start(ROLE).role(role)),
        Change::Remove(oid) => (*oid, Vec::new()),
    }
}

pub(crate) fn decode(oid: Oid, bytes: &[u8]) -> Result<Change> {
    let [version, kind, fields @ ..] = bytes else { return Err(damaged()) };
    if *version != VERSION {
        return Err(SqlError::corrupted(format!(
            "the catalog has format version {version}, but this release reads version {VERSION}"
        )));
    }
    let mut reader = Reader(fields);
    let change = match *kind {
        TABLE => reader.table(oid).map(Change::PutTable),
        INDEX => reader.index(oid).map(Change::PutIndex),
        ROLE => reader.role(oid).map(Change::PutRole),
        _ => None,
    };
    change.filter(|_| reader.0.is_empty()).ok_or_else(damaged)
}

struct Writer(Vec<u8>);

impl Writer {
    fn number(&mut self, number: impl Into<u64>) -> &mut Self {
        self.0.extend(number.into().to_le_bytes());
        self
    }

    fn count(&mut self, count: usize) -> &mut Self {
        self.number(count as u64)
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.count(text.len()).0.extend(text.as_bytes());
        self
    }

    fn table(mut self, table: &Table) -> Vec<u8> {
        let Rows::Stored { tree, overflow } = table.rows else {
            unreachable!("system views are not stored");
        };
        self.number(table.schema.0).text(&table.name);
        self.number(tree.to_bits()).number(overflow.to_bits()).count(table.columns.len());
        for column in &table.columns {
            self.text(&column.name).number(column.ty.oid().0).number(column.typmod.0 as u32);
            self.number(column.not_null).number(column.default.is_some());
            if let Some(default) = &column.default {
                self.text(default);
            }
        }
        self.0
    }

    fn index(mut self, index: &Index) -> Vec<u8> {
        self.number(index.table.0).text(&index.name).number(index.kind as u8);
        self.number(index.tree.to_bits()).count(index.columns.len());
        for IndexColumn { column, order } in &index.columns {
            self.count(*column).number(order.descending).number(order.nulls_first);
        }
        self.0
    }

    fn role(mut self, role: &Role) -> Vec<u8> {
        self.text(&role.name).text(&role.verifier);
        self.0
    }
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let bytes = self.0.split_off(..size_of::<u64>())?;
        u64::from_le_bytes(bytes.try_into().ok()?).try_into().ok()
    }

    fn flag(&mut self) -> Option<bool> {
        Some(self.number::<u64>()? != 0)
    }

    fn tree(&mut self) -> Option<TreeId> {
        self.number().map(TreeId::from_bits)
    }

    fn text(&mut self) -> Option<String> {
        let length: usize = self.number()?;
        String::from_utf8(self.0.split_off(..length)?.to_vec()).ok()
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number::<usize>()?).map(|_| item(self)).collect()
    }

    fn table(&mut self, oid: Oid) -> Option<Table> {
        let (schema, name) = (Oid(self.number()?), self.text()?);
        let rows = Rows::Stored { tree: self.tree()?, overflow: self.tree()? };
        Some(Table::new(oid, schema, name, self.list(Self::column)?, rows))
    }

    fn column(&mut self) -> Option<Column> {
        Some(Column {
            name: self.text()?,
            ty: Type::from_oid(Oid(self.number()?))?,
            typmod: Typmod(self.number::<u32>()? as i32),
            not_null: self.flag()?,
            default: self.list(Self::text)?.pop(),
        })
    }

    fn index(&mut self, oid: Oid) -> Option<Index> {
        Some(Index {
            oid,
            table: Oid(self.number()?),
            name: self.text()?,
            kind: *INDEX_KINDS.get(self.number::<usize>()?)?,
            tree: self.tree()?,
            columns: self.list(Self::index_column)?,
        })
    }

    fn index_column(&mut self) -> Option<IndexColumn> {
        let column = self.number()?;
        let order = SortOrder { descending: self.flag()?, nulls_first: self.flag()? };
        Some(IndexColumn { column, order })
    }

    fn role(&mut self, oid: Oid) -> Option<Role> {
        Some(Role { oid, name: self.text()?, verifier: self.text()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_index_kind_survives_and_damage_is_reported() {
        for kind in INDEX_KINDS {
            let columns = vec![IndexColumn { column: 3, order: SortOrder::DESCENDING }];
            let (name, tree) = ("é_key".to_owned(), TreeId::from_bits(7));
            let index = Index { oid: Oid(20001), table: Oid(20000), name, kind, columns, tree };
            let (oid, bytes) = encode(&Change::PutIndex(index.clone()));
            assert!(matches!(decode(oid, &bytes), Ok(Change::PutIndex(read)) if read == index));
            assert!((0..bytes.len()).all(|length| decode(oid, &bytes[..length]).is_err()));
        }
    }
}
