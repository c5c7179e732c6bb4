//! One state of the whole schema.

use crate::{Index, Role, SearchPath, Table, TableVersion};
use rpds::{HashTrieMapSync, RedBlackTreeMapSync};
use std::sync::Arc;
use unlatch_types::Oid;

/// The maps are persistent: a clone shares everything, and a change copies one path.
#[derive(Clone, Default)]
pub struct Catalog {
    tables: RedBlackTreeMapSync<u32, Arc<Table>>,
    indexes: RedBlackTreeMapSync<u32, Arc<Index>>,
    /// Tables and indexes share their schema's names.
    names: HashTrieMapSync<(Oid, String), Oid>,
    roles: HashTrieMapSync<String, Role>,
}

#[derive(Debug, Clone, Copy)]
pub enum Relation<'a> {
    Table(&'a Arc<Table>),
    /// An index, and its table.
    Index(&'a Arc<Index>, &'a Arc<Table>),
}

/// One step from a state to the next. Steps are this fine so that two transactions which add
/// indexes to one table, as their locks allow, both take effect.
#[derive(Debug, Clone)]
pub enum Change {
    /// Adds or redefines a table. The indexes that it has are kept.
    PutTable(Table),
    PutIndex(Index),
    /// Removes an index, or a table that has none left.
    Remove(Oid),
    PutRole(Role),
}

impl Catalog {
    #[inline]
    pub fn table(&self, oid: Oid) -> Option<&Arc<Table>> {
        self.tables.get(&oid.0)
    }

    /// Whether a plan that was made for this version of the table still holds.
    #[inline]
    pub fn is_current(&self, table: Oid, version: TableVersion) -> bool {
        self.table(table).is_some_and(|table| table.version == version)
    }

    /// In the order of their OIDs.
    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.tables.values()
    }

    pub fn relation(&self, oid: Oid) -> Option<Relation<'_>> {
        match self.indexes.get(&oid.0) {
            Some(index) => Some(Relation::Index(index, self.table(index.table)?)),
            None => self.table(oid).map(Relation::Table),
        }
    }

    pub fn relation_in(&self, schema: Oid, name: &str) -> Option<Relation<'_>> {
        self.relation(*self.names.get(&(schema, name.to_owned()))?)
    }

    pub fn search(&self, path: &SearchPath, name: &str) -> Option<Relation<'_>> {
        path.schemas().find_map(|schema| self.relation_in(schema, name))
    }

    pub fn role(&self, name: &str) -> Option<&Role> {
        self.roles.get(name)
    }

    /// Changes this value alone. [`crate::CatalogView::change`] also stores the change.
    pub fn apply(&mut self, change: &Change) {
        match change {
            Change::PutTable(table) => {
                let indexes = self.table(table.oid).map(|old| old.indexes.clone());
                self.names.insert_mut((table.schema, table.name.clone()), table.oid);
                self.install(Table { indexes: indexes.unwrap_or_default(), ..table.clone() });
            }
            Change::PutIndex(index) => self.set_index(index.table, index.oid, Some(index)),
            Change::Remove(oid) => match self.relation(*oid) {
                Some(Relation::Index(index, _)) => self.set_index(index.table, *oid, None),
                Some(Relation::Table(table)) => {
                    let name = (table.schema, table.name.clone());
                    self.names.remove_mut(&name);
                    self.tables.remove_mut(&oid.0);
                }
                None => {}
            },
            Change::PutRole(role) => self.roles.insert_mut(role.name.clone(), role.clone()),
        }
    }

    fn set_index(&mut self, table: Oid, oid: Oid, index: Option<&Index>) {
        let Some(mut table) = self.table(table).map(|table| Table::clone(table)) else { return };
        let position = table.indexes.partition_point(|other| other.oid.0 < oid.0);
        if self.indexes.remove_mut(&oid.0) {
            let old = table.indexes.remove(position);
            self.names.remove_mut(&(table.schema, old.name.clone()));
        }
        if let Some(index) = index.cloned().map(Arc::new) {
            self.names.insert_mut((table.schema, index.name.clone()), oid);
            self.indexes.insert_mut(oid.0, index.clone());
            table.indexes.insert(position, index);
        }
        self.install(table);
    }

    fn install(&mut self, table: Table) {
        let table = Table { version: TableVersion::fresh(), ..table };
        self.tables.insert_mut(table.oid.0, Arc::new(table));
    }
}

impl<'a> Relation<'a> {
    pub fn oid(self) -> Oid {
        match self {
            Self::Table(table) => table.oid,
            Self::Index(index, _) => index.oid,
        }
    }

    pub fn name(self) -> &'a str {
        match self {
            Self::Table(table) => &table.name,
            Self::Index(index, _) => &index.name,
        }
    }

    /// The table itself, or the index's.
    pub fn table(self) -> &'a Arc<Table> {
        match self {
            Self::Table(table) | Self::Index(_, table) => table,
        }
    }
}
