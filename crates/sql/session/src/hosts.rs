//! What the crates below ask of the connection.

use crate::backend::{Backend, Core};
use std::time::Duration;
use unlatch_base::Reason;
use unlatch_binder::quote_identifier;
use unlatch_catalog::{Catalog, Class, Index, Object, Position, Relation, Rows, SearchPath};
use unlatch_engine::{Blocker, LockMode, Session, TreeId};
use unlatch_executor::{Batch, Execution, Pooled};
use unlatch_functions::{AdvisoryAction, AdvisoryLock, Context, LogPosition, Signal};
use unlatch_functions::{Definition, Style};
use unlatch_planner::{Statistics, StoredTable};
use unlatch_types::{
    ByteaOutput, Encoding, Environment, Oid, OwnedDatum, Privileges, Result, SqlError, SqlState,
};
use unlatch_types::{DateStyle, Datum, IntervalStyle, Names, TimeZone, Timestamp, Type};

impl Environment for Core {
    fn time_zone(&self) -> &TimeZone {
        self.was_asked_about_time.set(true);
        &self.settings.time_zone
    }

    fn date_style(&self) -> DateStyle {
        self.was_asked_about_time.set(true);
        self.settings.date_style
    }

    fn interval_style(&self) -> IntervalStyle {
        self.was_asked_about_time.set(true);
        self.settings.interval_style
    }

    fn transaction_timestamp(&self) -> Timestamp {
        self.was_asked_about_time.set(true);
        self.transaction.started
    }

    fn relation_oid(&self, qualifiers: &[String], name: &str) -> Result<Oid> {
        let found = match qualifiers {
            [] => self.catalog.search(self.catalog.search_path(), name),
            [database, schema] if database != self.catalog.database_name() => {
                let name = format!("\"{database}.{schema}.{name}\"");
                let message = format!("cross-database references are not implemented: {name}");
                return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
            }
            [.., schema] => {
                let schema = self.catalog.search_path().schema_named(&self.catalog, schema);
                schema.map_or(Ok(()), |it| {
                    self.catalog.search_path().check_usage(&self.catalog, it)
                })?;
                schema.and_then(|schema| self.catalog.relation_in(schema, name))
            }
        };
        found.map(Relation::oid).or_else(|| self.composite_relation(qualifiers, name)).ok_or_else(
            || {
                let prefix: String = qualifiers.iter().map(|part| format!("{part}.")).collect();
                let message = format!("relation \"{prefix}{name}\" does not exist");
                SqlError::new(SqlState::UNDEFINED_TABLE, message)
            },
        )
    }

    fn relation_name(&self, oid: Oid) -> Option<String> {
        let Some(relation) = self.catalog.relation(oid) else {
            return self.catalog.composite_of(oid).map(|ty| self.format_type(ty, None));
        };
        let name = quote_identifier(relation.name());
        let visible = self.catalog.search(self.catalog.search_path(), relation.name());
        if visible.is_some_and(|visible| visible.oid() == oid) {
            return Some(name);
        }
        Some(format!("{}.{name}", quote_identifier(&relation.table().schema_name)))
    }

    fn names(&self) -> &dyn Names {
        self
    }

    fn bytea_output(&self) -> ByteaOutput {
        if self.settings.bytea_output == "hex" { ByteaOutput::Hex } else { ByteaOutput::Escape }
    }

    fn extra_float_digits(&self) -> i32 {
        self.settings.extra_float_digits as i32
    }
}

impl Environment for Backend<'_> {
    fn client_encoding(&self) -> Encoding {
        self.core.settings.client_encoding
    }

    fn time_zone(&self) -> &TimeZone {
        self.core.time_zone()
    }

    fn date_style(&self) -> DateStyle {
        self.core.date_style()
    }

    fn interval_style(&self) -> IntervalStyle {
        self.core.interval_style()
    }

    fn transaction_timestamp(&self) -> Timestamp {
        self.core.transaction_timestamp()
    }

    fn relation_oid(&self, qualifiers: &[String], name: &str) -> Result<Oid> {
        self.core.relation_oid(qualifiers, name)
    }

    fn relation_name(&self, oid: Oid) -> Option<String> {
        self.core.relation_name(oid)
    }

    fn names(&self) -> &dyn Names {
        &*self.core
    }

    fn bytea_output(&self) -> ByteaOutput {
        self.core.bytea_output()
    }

    fn extra_float_digits(&self) -> i32 {
        self.core.extra_float_digits()
    }
}

impl Context for Backend<'_> {
    fn statement_timestamp(&self) -> Timestamp {
        self.core.statement_started
    }

    fn routines(&mut self) -> &mut dyn unlatch_functions::Routines {
        self
    }

    fn server_started(&self) -> Timestamp {
        self.core.database.started
    }

    fn addresses(&self) -> Option<[std::net::SocketAddr; 2]> {
        self.client.addresses()
    }

    fn backend_pid(&self) -> u32 {
        self.core.process_id
    }

    fn transaction_number(&mut self, assign: bool) -> Result<Option<u64>> {
        if assign {
            self.core.forbid_on_standby("pg_current_xact_id()")?;
        }
        let storage = &mut self.core.storage;
        Ok((assign || storage.has_written()).then(|| storage.transaction_number()).transpose()?)
    }

    fn export_snapshot(&mut self) -> Result<String> {
        self.core.export_snapshot()
    }

    fn blockers_of(&self, pid: u32) -> (Vec<i64>, bool) {
        let (resource, owners) = self.core.database.engine.blockers_of(pid).unzip();
        let pids = owners.into_iter().flatten().map(|it| i32::try_from(it).unwrap_or(0).into());
        (pids.collect(), matches!(resource, Some(unlatch_engine::Resource::Serializable(_))))
    }

    fn database_name(&self) -> &str {
        self.core.catalog.database_name()
    }

    fn user_name(&self) -> String {
        self.core.catalog.role_name(self.core.catalog.current_role())
    }

    fn session_user_name(&self) -> String {
        self.core.catalog.role_name(self.core.settings.roles.session)
    }

    fn has_privilege(&self, question: &unlatch_functions::Question<'_>) -> Result<Option<bool>> {
        self.core.has_privilege(question)
    }

    fn is_under_policies(&self, table: Oid) -> bool {
        self.core.catalog.own_rights().is_under_policies(table)
    }

    fn current_schema(&self) -> Option<String> {
        let schema =
            self.core.catalog.schema(self.core.catalog.search_path().creation_schema()?)?;
        Some(schema.name.to_string())
    }

    fn setting(&self, name: &str) -> Option<String> {
        self.core.show(name)
    }

    fn check_may_examine(&self, setting: &str) -> Result<()> {
        self.core.check_may_examine(setting)
    }

    fn settings_loaded(&self) -> Timestamp {
        self.core.settings.provenance.loaded.unwrap_or(self.core.database.started)
    }

    fn reload_settings(&mut self) -> Result<bool> {
        self.reload_for_client()
    }

    fn set_setting(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        self.core.set(name, value, local)
    }

    fn notice(&mut self, notice: SqlError) {
        if let Some(kept) = &mut self.core.assistance {
            return kept.push(notice);
        }
        self.core.log_report(&notice, None);
        if self.core.settings.admits(notice.severity) {
            self.client.notice(&notice, self.core.settings.client_encoding);
        }
    }

    fn check_interrupts(&mut self) -> Result<()> {
        self.poll_interrupts()
    }

    fn sleep(&mut self, duration: Duration) -> Result<()> {
        self.sleep_for(duration)
    }

    fn signal_backend(&mut self, pid: u32, signal: Signal) -> Result<bool> {
        let (reason, action) = match signal {
            Signal::Cancel => (Reason::Cancel, "cancel query"),
            Signal::Terminate => (Reason::Terminate, "terminate process"),
        };
        self.core.check_may_signal(pid, action)?;
        Ok(self.core.database.interrupt_if(pid, reason, |_| true))
    }

    fn advisory_lock(&mut self, lock: AdvisoryLock, action: AdvisoryAction) -> Result<bool> {
        self.act_on_advisory_lock(self.core.catalog.database_oid(), lock, action)
    }

    fn release_advisory_locks(&mut self) {
        self.core.advisory_locks.release_lasting(&mut self.core.storage);
    }

    fn quote_identifier(&self, name: &str) -> String {
        unlatch_binder::quote_identifier(name)
    }

    fn current_row(&mut self, cursor: &str, table: Oid) -> Result<[i64; 2]> {
        self.row_of_cursor(cursor, table)
    }

    fn check_domains(&mut self, ty: Type, value: Datum<'_>) -> Result<()> {
        if !ty.contains(|part| part.domain().is_some()) {
            return Ok(());
        }
        // The binder checks every parameter against its type.
        let check = self.prepare("SELECT $1", &[ty])?;
        let mut execution = Pooled::<Execution>::default();
        execution.push_parameter(value);
        execution.prepare(check.plan()?, self)?;
        execution.divert(check.plan()?, 1, self, &mut |_, _| Ok(())).map(drop)
    }

    fn random(&mut self) -> &mut unlatch_functions::Random {
        &mut self.core.random
    }

    fn notify(&mut self, channel: &str, payload: &str) -> Result<()> {
        self.core.forbid_on_standby("NOTIFY")?;
        self.notifications().notify(channel, payload)
    }

    fn notification_backlog(&self) -> f64 {
        self.core.database.listeners.backlog()
    }

    fn listening_channels(&self) -> Vec<String> {
        self.core.notifications.channels()
    }

    fn log_position(&self, which: LogPosition) -> u64 {
        let engine = &self.core.database.engine;
        match which {
            LogPosition::Inserted => engine.log_inserted().0,
            LogPosition::Written | LogPosition::Flushed => engine.log_flushed().0,
        }
    }

    fn log_message(
        &mut self,
        transactional: bool,
        flush: bool,
        prefix: &[u8],
        content: &[u8],
    ) -> Result<u64> {
        Ok(self.core.storage.log_message(transactional, flush, prefix, content)?.0)
    }

    fn replication(&mut self) -> &mut dyn unlatch_functions::Replication {
        self
    }

    fn log_segments(&self) -> Result<Vec<(u64, u64)>> {
        let rights = self.core.catalog.own_rights();
        rights.require_role(unlatch_catalog::predefined::MONITOR, "list the log's files")?;
        Ok(self.core.database.engine.log_segments()?)
    }

    fn switch_log(&mut self) -> Result<u64> {
        self.replication().require_primary()?;
        self.core.catalog.own_rights().require_superuser("switch the log")?;
        Ok(self.core.database.engine.switch_log()?.0)
    }

    fn size(&mut self, extent: unlatch_functions::Extent) -> Result<Option<i64>> {
        self.measure(extent)
    }

    fn reset_statistics(&mut self, what: unlatch_functions::Reset<'_>) -> Result<Timestamp> {
        self.reset_counts(what)
    }

    fn view_rows(
        &mut self,
        view: &str,
        key: Option<(&str, Datum<'_>)>,
        columns: &[&str],
    ) -> Result<Vec<Vec<OwnedDatum>>> {
        let missing = || SqlError::internal(format!("\"{view}\" or a column of it is missing"));
        let found = self.core.catalog.relation_in(unlatch_catalog::PG_CATALOG, view);
        let table = found.ok_or_else(missing)?.table().clone();
        let position = |name: &str| table.column_position(name).ok_or_else(missing);
        let columns: Vec<_> = columns.iter().map(|it| position(it)).collect::<Result<_>>()?;
        let key = key.map(|(name, value)| position(name).map(|at| (at, value))).transpose()?;
        self.read_system_view(&table, &columns, key)
    }

    fn sequence_position(&mut self, sequence: Oid) -> Result<Option<(i64, bool)>> {
        self.lock(sequence, LockMode::AccessShare)?;
        let may_read = self.core.catalog.own_rights().has(
            Class::Sequence,
            sequence,
            Privileges::SELECT | Privileges::USAGE,
        );
        let row = self.sequence_row(sequence)?.filter(|_| may_read);
        Ok(row.map(|row| (row[0].as_datum().as_int(), row[2].as_datum().as_bool())))
    }

    fn definition(&mut self, of: Definition<'_>, style: Style) -> Result<Option<String>> {
        match of {
            Definition::Routine(oid, part)
                if let Some(it) = unlatch_sysviews::built_in_routine(oid) =>
            {
                unlatch_binder::routine_definition(self, &it, part)
            }
            _ => unlatch_binder::definition(self, of, style),
        }
    }

    fn updatable_columns(
        &mut self,
        relation: Oid,
        command: Option<i64>,
    ) -> Result<Option<Vec<i16>>> {
        use unlatch_catalog::Operation::{Delete, Insert, Update};
        let operation = command.map(|bit| match bit {
            4 => Update,
            8 => Insert,
            _ => Delete,
        });
        match self.core.catalog.table(relation).cloned() {
            Some(table)
                if matches!(table.kind(), b'r' | b'p' | b'v') && relation >= Oid::FIRST_USER =>
            {
                unlatch_binder::updatable_columns(self, &table, operation.as_slice())
            }
            _ => Ok(None),
        }
    }

    fn serial_sequence(&self, table: Oid, column: &str) -> Result<Option<String>> {
        let catalog = &self.core.catalog;
        let Some(table) = catalog.table(table) else { return Ok(None) };
        let number = table.columns[unlatch_binder::column_position(table, column)?].number;
        let owned = catalog.dependents(Object::column(table.oid, number));
        let sequence =
            owned.filter_map(|(it, _)| catalog.table(it.oid)).find(|it| it.kind() == b'S');
        Ok(sequence.map(|it| [&*it.schema_name, &it.name].map(quote_identifier).join(".")))
    }

    fn next_value(&mut self, sequence: Oid, is_identity: bool) -> Result<i64> {
        self.take_from_sequence(sequence, is_identity)
    }

    fn last_value(&mut self, sequence: Option<Oid>) -> Result<i64> {
        self.recall_from_sequence(sequence)
    }

    fn set_value(&mut self, sequence: Oid, value: i64, is_called: bool) -> Result<()> {
        self.move_sequence(sequence, Position { value, is_called })
    }

    fn prewarm(&mut self, relation: Oid) -> Result<u64> {
        let missing = || SqlError::internal(format!("could not open relation with OID {relation}"));
        let table = self.core.catalog.relation(relation).ok_or_else(missing)?.table().oid;
        self.core.catalog.own_rights().require(Class::Table, table, Privileges::SELECT)?;
        self.lock(table, LockMode::AccessShare)?;
        let tree = match self.core.catalog.relation(relation).ok_or_else(missing)? {
            Relation::Index(index, _) => index.tree,
            Relation::Table(table) => match table.rows {
                Rows::Stored { tree, .. } => tree,
                _ => {
                    let message = format!("relation \"{}\" does not have storage", table.name);
                    return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
                }
            },
        };
        Ok(self.core.database.engine.prewarm(tree)?)
    }
}

impl unlatch_binder::Environment for Backend<'_> {
    fn catalog(&self) -> &Catalog {
        &self.core.catalog
    }

    fn search_path(&self) -> &SearchPath {
        self.core.catalog.search_path()
    }

    fn session_role(&self) -> Oid {
        self.core.settings.roles.session
    }

    fn lock_table(&mut self, table: Oid, mode: LockMode) -> Result<()> {
        self.lock(table, mode)
    }

    fn parameters_of(&self, statement: &str) -> Result<Vec<Type>> {
        Ok(self.handles.statement(self.handles.slot(statement)?).parameters.clone())
    }

    fn context(&self) -> &dyn Environment {
        self
    }
}

impl unlatch_planner::Host for Backend<'_> {
    fn can_read(&self, index: &Index) -> bool {
        self.core.catalog.can_read(index)
    }

    fn environment(&mut self) -> &mut dyn unlatch_binder::Environment {
        self
    }

    fn statistics(&mut self, table: &StoredTable) -> Result<std::sync::Arc<Statistics>> {
        self.core.forbid_unlogged_on_standby(&table.definition)?;
        self.sample(table)
    }

    fn tally(&self, relation: Oid) -> std::sync::Arc<unlatch_monitor::RelationTally> {
        self.core.relation_tally(relation)
    }

    fn system_keys(&self, view: &unlatch_catalog::Table) -> Vec<(usize, f64)> {
        unlatch_sysviews::keys(view)
    }
}

impl unlatch_executor::Host for Backend<'_> {
    fn storage(&mut self) -> &mut Session {
        &mut self.core.storage
    }

    fn wait_for(&mut self, blocker: Blocker) -> Result<()> {
        self.core.show_awaited_row(&blocker);
        self.wait_for_lock(|storage, limits| storage.wait_for(blocker, limits))
    }

    fn is_current(&self, statistics: &Statistics) -> bool {
        self.core.is_current(statistics)
    }

    fn calling_snapshot(&mut self) -> &mut Option<unlatch_engine::Snapshot> {
        &mut self.core.nesting.calling_snapshot
    }

    fn keeps_snapshot(&self) -> bool {
        self.core.transaction.keeps_snapshot()
    }

    fn check_writable(&self, command: &dyn std::fmt::Display) -> Result<()> {
        self.core.transaction.check_writable(command)
    }

    fn due(&mut self) -> &mut Option<unlatch_executor::Pooled<unlatch_executor::Due>> {
        &mut self.core.constraints.due
    }

    fn acting_role(&self) -> Oid {
        self.core.catalog.current_role()
    }

    fn is_replica(&self) -> bool {
        self.core.settings.session_replication_role == "replica"
    }

    fn fire<'a>(
        &mut self,
        occasion: &unlatch_executor::Occasion<'_>,
        assigned: &[usize],
        arena: &'a unlatch_types::Bump,
    ) -> Result<Datum<'a>> {
        self.fire_trigger(occasion, assigned, arena)
    }

    fn may_see(&self, table: Oid, numbers: &[i16]) -> bool {
        self.core.catalog.own_rights().may_see(table, numbers)
    }

    fn work_bytes(&self) -> usize {
        self.core.settings.work_mem as usize
    }

    fn hash_bytes(&self) -> usize {
        (self.work_bytes() as f64 * self.core.settings.hash_mem_multiplier) as usize
    }

    fn parallelism(&self, purpose: unlatch_executor::Purpose) -> unlatch_executor::Parallelism {
        self.core.parallelism(purpose)
    }

    fn assistant(
        &self,
        interrupt: std::sync::Arc<unlatch_base::Interrupt>,
    ) -> Box<dyn unlatch_executor::Assistant> {
        self.core.assistant(interrupt)
    }

    fn system_view(
        &mut self,
        view: &unlatch_catalog::Table,
        columns: &[usize],
        key: Option<(usize, unlatch_types::Datum<'_>)>,
    ) -> Result<Vec<Vec<OwnedDatum>>> {
        self.read_system_view(view, columns, key)
    }

    fn send(&mut self, rows: Batch<'_>) -> Result<()> {
        for row in 0..rows.rows() {
            self.send_row(|column| rows.value(row, column))?;
        }
        Ok(())
    }

    fn start_copy(&mut self, columns: usize, is_binary: bool) -> Result<()> {
        self.client.copy_in(columns as u16, is_binary);
        self.flush()
    }

    fn start_copy_out(&mut self, columns: usize, is_binary: bool) {
        self.client.copy_out(columns as u16, is_binary);
    }

    fn send_copy_data(&mut self, data: Option<&[u8]>) -> Result<()> {
        self.client.send_copy_data(data)?;
        if self.client.is_full() { self.flush() } else { Ok(()) }
    }

    fn copy_data(&mut self) -> Result<Option<&[u8]>> {
        self.impatient_client().copy_data()
    }

    fn check_freeze(&self, tree: TreeId) -> Result<()> {
        let (state, reason) = if self.unfinished().next().is_some() {
            (SqlState::INVALID_TRANSACTION_STATE, "of prior transaction activity")
        } else if !self.core.catalog.created_tree(tree, self.core.savepoints.safe_catalog_changes())
        {
            let reason = "the table was not created or truncated in the current subtransaction";
            (SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, reason)
        } else {
            return Ok(());
        };
        Err(SqlError::new(state, format!("cannot perform COPY FREEZE because {reason}")))
    }
}
