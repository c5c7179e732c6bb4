//! What the system relations and the functions about them ask of the connection.

use crate::backend::{Backend, Core};
use std::sync::Arc;
use unlatch_catalog::{Catalog, Class, Relation, Rows, Table, predefined};
use unlatch_engine::{Engine, LockMode, Session, TreeId};
use unlatch_functions::Extent;
use unlatch_monitor::{DatabaseFigures, Monitor, ServerFigures, Target};
use unlatch_planner::StoredTable;
use unlatch_sysviews::{Activity, Estimate, Scope, Setting, Statement};
use unlatch_types::{Datum, Oid, OwnedDatum, Privileges, Result};

const PAGE_BYTES: i64 = 8192;
const ROWS_SAMPLED: usize = 128;

impl Core {
    /// The connection's temporary schema, and its current role.
    fn reader(&self) -> (Option<Oid>, Oid) {
        (self.catalog.search_path().temporary_schema(), self.catalog.current_role())
    }

    /// Of any database.
    pub fn latest_catalog(&self, database: Oid) -> Arc<Catalog> {
        match database == self.catalog.database_oid() {
            true => self.catalog.state(),
            false => self.database.catalog.committed().catalog(database).into(),
        }
    }

    /// As `Names::catalog_rows`.
    pub fn rows_by_key(
        &self,
        name: &str,
        key: (&str, Datum<'_>),
        columns: &[&str],
    ) -> Option<Vec<Vec<OwnedDatum>>> {
        let table = self.catalog.relation_in(unlatch_catalog::PG_CATALOG, name)?.table();
        let columns: Vec<_> =
            columns.iter().map(|it| table.column_position(it)).collect::<Option<_>>()?;
        let scope = Scope::new(&self.catalog, self.reader(), None);
        unlatch_sysviews::rows(
            table,
            &columns,
            Some((table.column_position(key.0)?, key.1)),
            &scope,
        )
        .ok()
    }
}

impl Backend<'_> {
    pub fn read_system_view(
        &mut self,
        table: &Table,
        columns: &[usize],
        key: Option<(usize, Datum<'_>)>,
    ) -> Result<Vec<Vec<OwnedDatum>>> {
        if let Some(row) = self.sequence_row(table.oid)? {
            return Ok(vec![columns.iter().map(|&column| row[column].clone()).collect()]);
        }
        let (catalog, reader) = (self.core.catalog.shown_state(), self.core.reader());
        unlatch_sysviews::rows(table, columns, key, &Scope::new(&catalog, reader, Some(self)))
    }

    /// In bytes. `None` if there is no such object.
    pub fn measure(&mut self, extent: Extent) -> Result<Option<i64>> {
        let (Extent::Rows(oid) | Extent::Table(oid) | Extent::Indexes(oid) | Extent::Database(oid)) =
            extent;
        if let Extent::Database(_) = extent {
            return self.measure_database(oid);
        }
        let Some(table) = self.core.catalog.relation(oid).map(|it| it.table().oid) else {
            return Ok(None);
        };
        self.lock(table, LockMode::AccessShare)?;
        let trees = match (self.core.catalog.relation(oid), extent) {
            (None, _) => return Ok(None),
            (Some(Relation::Index(..)), Extent::Indexes(_)) => Vec::new(),
            (Some(Relation::Index(index, _)), _) => vec![index.tree],
            (Some(Relation::Table(table)), Extent::Indexes(_)) => {
                table.indexes.iter().map(|it| it.tree).collect()
            }
            (Some(Relation::Table(table)), Extent::Rows(_)) => own_trees(table).take(1).collect(),
            (Some(Relation::Table(table)), _) => own_trees(table).collect(),
        };
        self.bytes_of(trees).map(Some)
    }

    /// It waits for no table. One that is locked against reading counts as it did the last time.
    fn measure_database(&mut self, database: Oid) -> Result<Option<i64>> {
        if self.core.catalog.database(database).is_none() {
            return Ok(None);
        }
        let rights = self.core.catalog.own_rights();
        if !rights.acts_for(predefined::READ_ALL_STATS) {
            rights.require(Class::Database, database, Privileges::CONNECT)?;
        }
        let (catalog, mut bytes) = (self.core.latest_catalog(database), 0);
        for table in catalog.tables().filter(|it| own_trees(it).next().is_some()) {
            let measured = self.peek_in(database, table.oid, |backend, table| {
                let indexes = table.indexes.iter().map(|it| it.tree);
                backend.bytes_of(own_trees(&table).chain(indexes)).map(Some)
            })?;
            bytes += self.core.database.relation_tally(database, table.oid).bytes(measured);
            self.poll_interrupts()?;
        }
        Ok(Some(bytes))
    }

    fn peek_at<T: Default>(
        &mut self,
        table: Oid,
        look: impl FnOnce(&mut Self, Arc<Table>) -> Result<T>,
    ) -> Result<T> {
        self.peek_in(self.core.catalog.database_oid(), table, look)
    }

    /// Looks at a stored table of any database, unless that would mean waiting, and keeps no lock.
    pub fn peek_in<T: Default>(
        &mut self,
        database: Oid,
        table: Oid,
        look: impl FnOnce(&mut Self, Arc<Table>) -> Result<T>,
    ) -> Result<T> {
        let (id, before) =
            (self.core.latest_catalog(database).lock_id(table), self.core.storage.savepoint());
        let is_own = database == self.core.catalog.database_oid();
        let mut lock = |id| self.core.storage.try_lock_table(id, LockMode::AccessShare);
        // Against DROP DATABASE, and then against whatever drops the table's trees.
        let is_locked = table >= Oid::FIRST_USER && (is_own || lock(database.0.into())) && lock(id);
        let stored = is_locked.then(|| {
            self.core.catalog.refresh();
            self.core.latest_catalog(database).table(table).cloned()
        });
        let stored = stored.flatten().filter(|it| own_trees(it).next().is_some());
        let seen = stored.map_or(Ok(T::default()), |table| look(self, table));
        self.core.storage.release_locks_to(&before);
        seen
    }

    fn bytes_of(&self, trees: impl IntoIterator<Item = TreeId>) -> Result<i64> {
        let leaves =
            trees.into_iter().map(|tree| Ok(self.core.database.engine.leaves(tree)? as i64));
        Ok(leaves.sum::<Result<i64>>()? * PAGE_BYTES)
    }
}

fn own_trees(table: &Table) -> impl Iterator<Item = TreeId> + use<> {
    let trees = if let Rows::Stored { tree, overflow } = table.rows {
        Some([tree, overflow])
    } else {
        None
    };
    trees.into_iter().flatten()
}

impl unlatch_sysviews::Host for Backend<'_> {
    fn engine(&self) -> &Engine {
        &self.core.database.engine
    }

    fn storage(&mut self) -> &mut Session {
        &mut self.core.storage
    }

    fn settings(&self) -> Vec<Setting> {
        self.core.describe_settings()
    }

    fn file_settings(&self) -> Vec<unlatch_sysviews::FileSetting> {
        self.core.describe_files()
    }

    fn upstream(&self) -> Option<unlatch_sysviews::Upstream> {
        self.core.database.upstream()
    }

    fn activities(&self) -> Vec<Activity> {
        self.core.board.name_application(&self.core.settings.application_name);
        self.core.database.activities()
    }

    fn monitor(&self) -> &Monitor {
        &self.core.database.monitor
    }

    fn database_totals(&self) -> std::collections::BTreeMap<Oid, DatabaseFigures> {
        self.core.database.database_totals()
    }

    fn server_totals(&self) -> ServerFigures {
        self.core.database.server_totals()
    }

    fn catalog_of(&self, database: Oid) -> Arc<Catalog> {
        self.core.latest_catalog(database)
    }

    fn row_key(&mut self, database: Oid, target: Target) -> Result<Option<String>> {
        self.key_of_row(database, target)
    }

    fn estimate(&mut self, table: Oid) -> Result<Option<Estimate>> {
        self.peek_at(table, |backend, table| {
            let Some(tree) = own_trees(&table).next().filter(|_| !table.is_partitioned()) else {
                return Ok(None);
            };
            let engine = &backend.core.database.engine;
            let rows = engine.sample(tree, ROWS_SAMPLED)?.entries.round() as u64;
            Ok(Some(Estimate { rows, pages: engine.leaves(tree)? }))
        })
    }

    fn column_statistics(&mut self, shown: &Table) -> Result<Vec<(f64, usize, f64)>> {
        self.peek_at(shown.oid, |backend, table| match shown.version == table.version {
            true => Ok(backend.sample(&StoredTable::new(table)?)?.summaries().collect()),
            false => Ok(Vec::new()),
        })
    }

    fn prepared_statements(&self) -> Vec<Statement> {
        let describe = |(name, prepared): (&str, &crate::prepared::Prepared)| {
            let declared = self.handles.declarations.get(name);
            Statement {
                name: name.to_owned(),
                text: crate::redact(declared.map_or(&*prepared.text, |it| it)).into_owned(),
                parameters: prepared.parameters.clone(),
                results: prepared.columns.as_ref().map(|all| all.iter().map(|it| it.ty).collect()),
                is_from_sql: declared.is_some(),
                ..Statement::default()
            }
        };
        self.handles.named_statements().map(describe).collect()
    }

    fn configured_file(&self, setting: &str) -> std::path::PathBuf {
        let config = self.core.database.config();
        config.file(&config.show(setting).unwrap_or_default())
    }

    fn prepared_transactions(&self) -> Vec<unlatch_catalog::Pending> {
        self.core.database.prepared.list()
    }

    fn cursors(&self) -> Vec<Statement> {
        self.core.cursors.describe()
    }
}
