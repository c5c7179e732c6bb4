//! Running the statements that change the schema, and what they ask of the connection.

use crate::backend::{Backend, Core, Outcome};
use crate::transaction::{Block, Transaction};
use std::sync::Arc;
use std::time::Duration;
use unlatch_binder::{Insert, Parameters, SchemaChange, Select, Statement, Syntax, Utility};
use unlatch_catalog::{CatalogView, Index, Table, TriggerMoment};
use unlatch_engine::{Blocker, LockMode, Resource, Session};
use unlatch_executor::{Batch, Differences, Execution, Refresh};
use unlatch_functions::Context;
use unlatch_planner::Plan;
use unlatch_types::{Oid, OwnedDatum, Result, SqlError, SqlState};

/// How long, in all, connections get to leave a database that is needed without them.
const DEPARTURE_WAITS: u32 = 1000;
const DEPARTURE_WAIT: Duration = Duration::from_millis(5);

/// Keeps out those who would change a table's definition, but no reader or writer.
const RESERVATION: LockMode = LockMode::ShareUpdateExclusive;

impl Core {
    #[inline]
    pub fn release_reserved_table(&mut self) {
        if let Some(table) = self.reserved_table.take() {
            self.storage.unlock_resource(Resource::Table(table), RESERVATION);
        }
    }

    /// For the work on temporary tables that no statement asks for.
    #[cold]
    pub fn unattended(&mut self, work: fn(&mut dyn unlatch_ddl::Host) -> Result<()>) -> Result<()> {
        self.without_client(|backend| work(backend))
    }
}

impl Backend<'_> {
    /// `execution` holds the values of so many `parameters`, which only a query can use.
    pub fn change_schema(
        &mut self,
        change: &SchemaChange,
        parameters: usize,
        execution: &mut Execution,
    ) -> Result<Outcome> {
        let tag = change.tag();
        self.core.transaction.check_writable(tag)?;
        if change.runs_alone() {
            let suffix =
                if let SchemaChange::Concurrently(_) = change { " CONCURRENTLY" } else { "" };
            self.core.transaction.forbid_block(&format!("{tag}{suffix}"))?;
        }
        // It counts as the transaction's first query.
        self.core.refresh_catalog();
        unlatch_ddl::admit(self, change)?;
        self.core.snapshot();
        if let SchemaChange::CreateTableAs { table, rows: Some(rows) } = change {
            let Some(table) = unlatch_ddl::create_table(self, table)? else {
                return Ok(Outcome::Complete { tag, rows: None });
            };
            let (oid, is_view) = (table.oid, table.materialized.is_some());
            let insert = Statement::Insert(Insert::of(table, Select::clone(rows)).into());
            let mut fill = |backend: &mut Self| {
                let plan = unlatch_planner::plan(&insert, parameters, backend)?;
                execution.prepare(&plan, backend)?;
                execution.ensure_snapshot(|| backend.core.snapshot());
                Ok(execution.run(&plan, u64::MAX, backend)?.rows)
            };
            // A view gets the rows that a refresh would give it.
            let rows = if is_view { self.restricted_to_owner(oid, fill) } else { fill(self) }?;
            return Ok(Outcome::Complete { tag: "SELECT", rows: Some(rows) });
        }
        unlatch_ddl::execute(change, self)?;
        if change.runs_alone() {
            self.core.commit(self.client)?;
            self.core.release_reserved_table();
        }
        Ok(Outcome::Complete { tag, rows: None })
    }

    /// Runs a query with the statement's snapshot.
    fn for_rows(
        &mut self,
        query: Box<Select>,
        take: &mut dyn FnMut(Batch<'_>, &mut dyn unlatch_executor::Host) -> Result<()>,
    ) -> Result<()> {
        let (plan, mut execution) =
            (unlatch_planner::plan(&Statement::Select(query), 0, self)?, Execution::default());
        execution.prepare(&plan, self)?;
        execution.ensure_snapshot(|| self.core.snapshot());
        execution.divert(&plan, u64::MAX, self, take).map(drop)
    }

    fn start_on_latest_rows(&mut self, statement: &Statement) -> Result<(Plan, Execution)> {
        let (plan, mut execution) =
            (unlatch_planner::plan(statement, 0, self)?, Execution::default());
        execution.prepare(&plan, self)?;
        execution.ensure_snapshot(|| self.core.storage.snapshot());
        Ok((plan, execution))
    }
}

impl unlatch_ddl::Host for Backend<'_> {
    fn transaction(&mut self) -> (&mut CatalogView, &mut Session) {
        (&mut self.core.catalog, &mut self.core.storage)
    }

    fn wait_for(&mut self, blocker: Blocker) -> Result<()> {
        unlatch_executor::Host::wait_for(self, blocker)
    }

    fn build_index(&mut self, table: &Table, index: &Index) -> Result<()> {
        let budget_bytes = self.core.settings.maintenance_work_mem as usize;
        self.restricted_to_owner(table.oid, |backend| {
            let table = unlatch_planner::writable(&table.clone().into(), backend)?;
            unlatch_executor::build_index(&table, index, budget_bytes, backend)
        })
    }

    fn fits_bounds(&mut self, table: &std::sync::Arc<Table>) -> Result<bool> {
        unlatch_executor::fits_bounds(&unlatch_planner::writable(table, self)?, self)
    }

    fn reconcile_index(&mut self, table: &Table, index: &Index) -> Result<()> {
        let budget_bytes = self.core.settings.maintenance_work_mem as usize;
        let oid = table.oid;
        let table = self
            .restricted_to_owner(oid, |it| unlatch_planner::writable(&table.clone().into(), it))?;
        let mut differences =
            self.restricted_to_owner(oid, |it| Differences::find(&table, index, budget_bytes, it))?;
        while let Some(key) = differences.next_key()? {
            self.restricted_to_owner(oid, |it| {
                unlatch_executor::settle_entry(&table, index, key, it)
            })?;
            self.restart_transaction()?;
            self.poll_interrupts()?;
        }
        Ok(())
    }

    fn check_uniqueness(&mut self, table: &Table, index: &Index) -> Result<()> {
        self.restricted_to_owner(table.oid, |backend| {
            let table = unlatch_planner::writable(&table.clone().into(), backend)?;
            unlatch_executor::check_uniqueness(&table, index, backend)
        })
    }

    fn load_rows(&mut self, table: &Table, query: Box<Select>) -> Result<()> {
        self.restricted_to_owner(table.oid, |backend| {
            let table = unlatch_planner::StoredTable::new(table.clone().into())?;
            backend
                .for_rows(query, &mut |rows, host| unlatch_executor::load_rows(&table, rows, host))
        })
    }

    fn replace_rows(&mut self, table: &Table, query: Box<Select>) -> Result<()> {
        self.restricted_to_owner(table.oid, |backend| {
            let table = unlatch_planner::writable(&table.clone().into(), backend)?;
            let mut refresh = Refresh::new(&table, backend);
            backend.for_rows(query, &mut |rows, host| refresh.push(rows, host))?;
            refresh.apply(backend)
        })
    }

    fn forbid_if_restricted(&self, action: &str) -> Result<()> {
        self.core.forbid_if_restricted(action)
    }

    fn forbid_block(&self, command: &str) -> Result<()> {
        self.core.transaction.forbid_block(command)
    }

    fn restart_transaction(&mut self) -> Result<()> {
        let core = &mut *self.core;
        core.commit(self.client)?;
        core.transaction = Transaction::new(Block::Single, core.statement_started, &core.settings);
        core.refresh_catalog();
        Ok(())
    }

    fn reserve_table(&mut self, table: Oid) -> Result<()> {
        let id = self.core.catalog.lock_id(table);
        if self.core.reserved_table != Some(id) {
            self.core.release_reserved_table();
            self.wait_for_lock(|storage, limits| {
                storage.lock_resource(Resource::Table(id), RESERVATION, limits)
            })?;
            self.core.reserved_table = Some(id);
        }
        self.core.catalog.refresh();
        Ok(())
    }

    fn lock_table_within(
        &mut self,
        table: Oid,
        mode: LockMode,
        patience: std::time::Duration,
    ) -> Result<bool> {
        let (id, mut is_locked) = (self.core.catalog.lock_id(table), true);
        self.wait_for_lock(|storage, mut limits| {
            let is_own_limit = limits.lock_timeout.is_none_or(|stated| patience < stated);
            limits.lock_timeout = if is_own_limit { Some(patience) } else { limits.lock_timeout };
            match storage.lock_table(id, mode, limits) {
                Err(unlatch_base::Error::LockTimeout) if is_own_limit => is_locked = false,
                outcome => outcome?,
            }
            Ok(())
        })?;
        self.core.catalog.refresh();
        Ok(is_locked)
    }

    fn await_lockers(&mut self, table: Oid, mode: LockMode) -> Result<()> {
        let id = self.core.catalog.lock_id(table);
        self.core.storage.await_floor();
        self.wait_for_lock(|storage, limits| storage.await_lockers(id, mode, limits))
    }

    fn fire_on_truncation(&mut self, table: &Arc<Table>, moment: TriggerMoment) -> Result<()> {
        let Some(triggers) = unlatch_planner::truncation_triggers(table, self)? else {
            return Ok(());
        };
        unlatch_executor::fire_on_truncation(&triggers, moment, self)
    }

    fn check_routine(&mut self, routine: Oid) -> Result<()> {
        self.check_body(routine)
    }

    fn routine_setting(&self, name: &str, values: &[String]) -> Result<(String, String)> {
        self.declared_setting(name, values)
    }

    fn check_not_in_use(&self, table: &Table, command: &str) -> Result<()> {
        if self
            .core
            .catalog
            .partition_path(table)
            .any(|it| self.core.constraints.is_waiting_on(it.oid))
        {
            let message = format!(
                "cannot {command} \"{}\" because it has pending trigger events",
                table.name
            );
            return Err(SqlError::new(SqlState::OBJECT_IN_USE, message));
        }
        let used = self.unfinished().flat_map(|prepared| &prepared.dependencies);
        let mut used = used.map(|it| &it.table).chain(&self.core.nesting.tables_in_use);
        let above = self.core.catalog.ancestors(table.oid);
        if used.any(|used| *used == table.oid || above.contains(used)) {
            let name = &table.name;
            let reason = "it is being used by active queries in this session";
            let message = format!("cannot {command} \"{name}\" because {reason}");
            return Err(SqlError::new(SqlState::OBJECT_IN_USE, message));
        }
        Ok(())
    }

    fn notice(&mut self, notice: SqlError) {
        Context::notice(self, notice);
    }

    fn check_interrupts(&mut self) -> Result<()> {
        self.poll_interrupts()
    }

    fn first_row(&mut self, query: &Statement) -> Result<Option<Vec<OwnedDatum>>> {
        let (plan, mut execution) = self.start_on_latest_rows(query)?;
        let mut first = None;
        // As a rule there is none, so it asks for all rows, which lets helpers share the search.
        let outcome = execution.divert(&plan, u64::MAX, self, &mut |row, _| {
            first = Some((0..row.width()).map(|column| row.value(0, column).into()).collect());
            Err(SqlError::internal("one row is enough"))
        });
        if first.is_some() { Ok(first) } else { outcome.map(|_| None) }
    }

    fn run(&mut self, change: &Statement) -> Result<()> {
        let (plan, mut execution) = self.start_on_latest_rows(change)?;
        let outcome = execution.run(&plan, u64::MAX, self);
        self.keep_constraints(outcome).map(drop)
    }

    fn execute(&mut self, statement: &Syntax) -> Result<()> {
        let bound = unlatch_binder::parse(statement.text())?.bind(0, Parameters::None, self);
        let bound = bound.map_err(|mut error| {
            // It would point into the wrong text.
            error.position = None;
            error
        });
        match bound?.statement {
            Statement::Utility(Utility::Schema(change)) => {
                unlatch_ddl::admit(self, &change)?;
                unlatch_ddl::execute(&change, self)
            }
            _ => Err(SqlError::internal("a schema's element is not DDL")),
        }
    }

    fn outer_role(&self) -> Oid {
        self.core.settings.roles.outer
    }

    fn edit_settings(&self, list: &mut Vec<(String, String)>, change: &Utility) -> Result<()> {
        self.core.edit_defaults(list, change)
    }

    fn lock_database(&mut self, database: Oid, mode: LockMode) -> Result<()> {
        self.wait_for_lock(|storage, limits| storage.lock_table(database.0.into(), mode, limits))?;
        self.core.catalog.refresh();
        Ok(())
    }

    fn await_departures(&mut self, database: Oid, terminate: bool) -> Result<usize> {
        self.core.database.prepared.check_none_in(database, &self.core.catalog)?;
        for process_id in self
            .core
            .database
            .activities()
            .iter()
            .filter(|it| terminate && it.login.database == database)
            .map(|it| it.login.process_id)
        {
            self.core.check_may_signal(process_id, "terminate process")?;
        }
        let others = |core: &Core| core.database.others_in(database, core.process_id, terminate);
        for _ in 0..DEPARTURE_WAITS {
            if others(self.core) == 0 {
                break;
            }
            self.sleep_for(DEPARTURE_WAIT)?;
        }
        let count = others(self.core);
        // One that left may have prepared a transaction first.
        self.core.database.prepared.check_none_in(database, &self.core.catalog).map(|()| count)
    }
}
