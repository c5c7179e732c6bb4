//! Adding up what has been counted, resetting it, and telling which row a sample means.

use crate::Database;
use crate::backend::Backend;
use std::collections::BTreeMap;
use std::sync::Arc;
use unlatch_base::clock;
use unlatch_catalog::{Catalog, Class, Rows};
use unlatch_engine::RowId;
use unlatch_functions::Reset;
use unlatch_monitor::{
    DatabaseFigures, Monitor, Part, RelationTally, ServerFigures, StatementKey, Target,
};
use unlatch_planner::StoredTable;
use unlatch_types::{Oid, Privileges, Result, SqlError, Timestamp};

const MAX_KEY_BYTES: usize = 200;

impl Database {
    pub fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    /// Each database's name, by its OID.
    pub fn database_names(&self) -> BTreeMap<Oid, String> {
        let catalog = self.catalog.committed().catalog(Oid::INVALID);
        catalog.databases().map(|it| (it.oid, it.name.to_string())).collect()
    }

    /// Since the server started.
    pub fn database_totals(&self) -> BTreeMap<Oid, DatabaseFigures> {
        let now = Timestamp::now();
        // No connection can leave, and settle its counts, between the two.
        let mut totals: BTreeMap<_, _> = self.with_boards(|boards| {
            let mut totals: BTreeMap<_, _> = self.monitor.databases.totals().into_iter().collect();
            for board in boards {
                *totals.entry(board.login.database).or_default() += board.figures(now);
            }
            totals
        });
        for (database, figures) in self.monitor.relations.totals() {
            *totals.entry(database).or_default() += figures.into();
        }
        totals
    }

    /// Since the server started.
    pub fn server_totals(&self) -> ServerFigures {
        let traffic = self.engine.traffic();
        let (log, checkpoints) = (traffic.log, traffic.checkpoints);
        ServerFigures {
            log_bytes: log.bytes,
            log_commits: traffic.log_commits,
            log_syncs: log.syncs,
            log_sync_microseconds: log.sync_time.as_micros() as u64,
            log_buffer_waits: log.waits_for_room,
            timed_checkpoints: checkpoints.timed,
            requested_checkpoints: checkpoints.requested,
            checkpoint_microseconds: checkpoints.time.as_micros() as u64,
            checkpoint_writes: traffic.checkpoint_writes,
            cleaner_writes: traffic.page_writes.saturating_sub(traffic.checkpoint_writes),
            frames_taken: traffic.frames_taken,
            page_reads: traffic.page_reads,
            processor_microseconds: clock::processor_time().as_micros() as u64,
        }
    }

    pub(crate) fn relation_tally(&self, database: Oid, relation: Oid) -> Arc<RelationTally> {
        let (tally, is_crowded) = self.monitor.relations.tally((database, relation));
        if is_crowded {
            self.forget_dropped();
        }
        tally
    }

    /// Frees the counts of the relations and databases that are gone.
    #[cold]
    fn forget_dropped(&self) {
        let cluster = self.catalog.committed();
        let mut catalog: Catalog = cluster.catalog(Oid::INVALID);
        self.monitor.databases.retain(|oid| catalog.database(oid).is_some());
        self.monitor.relations.prune(|(database, relation)| {
            if catalog.database_oid() != database {
                catalog = cluster.catalog(database);
            }
            catalog.relation(relation).is_some()
        });
    }
}

impl Backend<'_> {
    pub fn reset_counts(&mut self, what: Reset<'_>) -> Result<Timestamp> {
        self.core.catalog.own_rights().require_superuser("reset statistics")?;
        let (server, own) = (&self.core.database, self.core.catalog.database_oid());
        let monitor = &server.monitor;
        match what {
            Reset::Database => {
                monitor.relations.reset(own, None);
                let totals = server.database_totals().remove(&own).unwrap_or_default();
                monitor.databases.reset(own, totals);
            }
            Reset::Relation(oid) => monitor.relations.reset(own, Some(oid)),
            Reset::Shared(name) => {
                let totals = server.server_totals();
                parts_named(name)?.for_each(|part| monitor.server.reset(part, totals));
            }
            Reset::Statements { role, database, query_id, only_extremes } => {
                let wanted = StatementKey { query_id, database, role };
                return Ok(monitor.statements.reset(wanted, only_extremes));
            }
        }
        Ok(Timestamp::now())
    }

    /// A row's primary key as text, if the row still exists and the current role may see that.
    pub fn key_of_row(&mut self, database: Oid, target: Target) -> Result<Option<String>> {
        let Some((tree_bits, row)) = target.row else { return Ok(None) };
        self.peek_in(database, target.relation, |backend, table| {
            let is_same =
                matches!(table.rows, Rows::Stored { tree, .. } if tree.to_bits() == tree_bits);
            let Some(index) = table.primary_key().filter(|_| is_same) else { return Ok(None) };
            let positions: Vec<_> = index.columns.iter().map(|it| it.column).collect();
            let columns = || positions.iter().map(|&at| &table.columns[at]);
            let numbers: Vec<_> = columns().map(|it| it.number).collect();
            let catalog = backend.core.latest_catalog(database);
            let rights = catalog.rights(backend.core.catalog.current_role());
            let may_enter = database == backend.core.catalog.database_oid()
                || rights.has(Class::Database, database, Privileges::CONNECT);
            if !(may_enter
                && rights.has(Class::Schema, table.schema, Privileges::USAGE)
                && rights.may_see(table.oid, &numbers))
            {
                return Ok(None);
            }
            let stored = StoredTable::new(table.clone())?;
            let values =
                unlatch_executor::current_values(&stored, RowId(row), &positions, backend)?;
            Ok(values.map(|values| {
                let parts = columns().zip(&values).map(|(column, value)| {
                    format!("{} = {}", column.name, column.ty.to_text(value.as_datum(), backend))
                });
                let mut text = parts.collect::<Vec<_>>().join(", ");
                text.truncate(text.floor_char_boundary(MAX_KEY_BYTES));
                text
            }))
        })
    }
}

/// Without a name, all.
fn parts_named(name: Option<&str>) -> Result<impl Iterator<Item = Part>> {
    // PostgreSQL also knows two parts that have no counterpart here.
    let known = || Part::ALL.map(Part::name).into_iter().chain(["recovery_prefetch", "slru"]);
    if let Some(name) = name.filter(|&name| known().all(|it| it != name)) {
        let hint = format!("The targets are {}.", known().collect::<Vec<_>>().join(", "));
        let message = format!("unrecognized reset target: \"{name}\"");
        return Err(SqlError::invalid_parameter(message).with_hint(hint));
    }
    Ok(Part::ALL.into_iter().filter(move |part| name.is_none_or(|name| name == part.name())))
}
