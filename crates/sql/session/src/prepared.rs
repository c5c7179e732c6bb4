//! A statement that is ready to run, and how one is found, made and checked.

use crate::backend::Backend;
use crate::literals::is_template;
use crate::plan_cache::Key;
use crate::redirected::Redirected;
use crate::{Format, utility};
use std::cell::Cell;
use std::sync::{Arc, OnceLock};
use unlatch_base::memory;
use unlatch_binder::{
    Dependency, Destination, OutputColumn, Parameters, Parsed, Statement, StatementKind, Utility,
};
use unlatch_catalog::SearchPath;
use unlatch_monitor::StatementTally;
use unlatch_planner::{Moment, Plan};
use unlatch_types::{Result, SqlError, SqlState, Type};

/// In the plan cache, what a routine's statement has for declared types. No client can name it.
pub const ROUTINE_PARAMETERS: &[Type] = &[Type::Void.array_or_self()];

pub struct Prepared {
    pub text: Box<str>,
    declared: Box<[Type]>,
    search_path: SearchPath,
    /// As declared, or else as inferred.
    pub parameters: Vec<Type>,
    /// For a routine's statement: which variables they are.
    pub variables: Option<Arc<unlatch_binder::VariableUse>>,
    pub columns: Option<Vec<OutputColumn>>,
    /// Of the columns, for the simple protocol. Only a binary cursor has any.
    pub formats: &'static [Format],
    /// The client's encoding of the columns' description, for each format.
    pub descriptions: [OnceLock<Box<[u8]>>; 2],
    pub dependencies: Vec<Dependency>,
    pub command: Command,
    /// Where its runs are counted, if a client sent it.
    pub tally: Arc<StatementTally>,
    /// Planned without the indexes that its transaction's snapshot could not use.
    is_makeshift: bool,
    /// Whether it cannot stand for statements that have literals in place of its parameters.
    pub reads_literals_differently: bool,
    /// What making it has left allocated.
    pub held_bytes: usize,
}

/// A table's growth is noticed within a period of 2^14 microseconds.
const PERIOD_BITS: u32 = 14;

/// The circumstances in which a connection found a statement's plan fit.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Checked {
    edition: u64,
    analyses: u64,
    period: i64,
}

pub enum Command {
    Empty,
    Plan(Plan),
    Redirected(Box<Redirected>),
    Utility(Utility),
    /// Computing its constants fails. Parse accepts it, and the error comes when it is bound.
    Doomed(SqlError),
}

impl Command {
    /// Its own plan, or that of the query which it wraps.
    #[inline]
    pub fn plan(&self) -> Option<&Plan> {
        let command = if let Self::Redirected(it) = self { &it.query.command } else { self };
        if let Self::Plan(plan) = command { Some(plan) } else { None }
    }
}

impl Prepared {
    #[inline(always)]
    pub fn query_id(&self) -> i64 {
        self.tally.key.query_id
    }

    pub fn key(&self) -> Key<'_> {
        Key { text: &self.text, declared: &self.declared, search_path: &self.search_path }
    }

    #[inline]
    pub fn may_run_after_failure(&self) -> bool {
        use Utility::{Commit, PrepareTransaction, Rollback, RollbackTo};
        matches!(
            self.command,
            Command::Empty
                | Command::Utility(
                    Commit { .. } | Rollback { .. } | RollbackTo(_) | PrepareTransaction(_)
                )
        )
    }

    pub fn plan(&self) -> Result<&Plan> {
        self.command.plan().ok_or_else(|| SqlError::internal("the statement has no plan"))
    }

    /// The cursor whose rows it sends, and whose columns it has whenever it is bound.
    pub fn fetched_cursor(&self) -> Option<&str> {
        match &self.command {
            Command::Utility(Utility::Fetch { sends_rows: true, cursor, .. }) => Some(cursor),
            _ => None,
        }
    }

    /// Whether it may name one of the connection's cursors or statements.
    fn depends_on_names(&self) -> bool {
        matches!(self.command, Command::Redirected(_)) || self.fetched_cursor().is_some()
    }

    fn has_result_of(&self, other: &Self) -> bool {
        fn shape(prepared: &Prepared) -> impl Iterator<Item = impl PartialEq> {
            let columns = prepared.columns.iter().flatten();
            columns.map(|column| {
                (column.name.clone(), column.ty.oid(), column.ty.described(column.typmod).1)
            })
        }
        shape(self).eq(shape(other))
    }
}

/// The statement's tables stay locked, so what these methods return holds until the transaction
/// ends or changes the schema itself.
impl Backend<'_> {
    /// The one statement in `text`.
    pub fn prepare(&mut self, text: &str, declared: &[Type]) -> Result<Arc<Prepared>> {
        self.prepare_for_later(text, declared).and_then(unless_doomed)
    }

    /// Likewise, but it may be [doomed](Command::Doomed).
    pub fn prepare_for_later(&mut self, text: &str, declared: &[Type]) -> Result<Arc<Prepared>> {
        if let Some(cached) = self.recall(text, declared)? {
            return Ok(cached);
        }
        let parsed = unlatch_binder::parse(text)?;
        if parsed.len() > 1 {
            let message = "cannot insert multiple commands into a prepared statement";
            return Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
        }
        let parameters =
            if is_template(text) { Parameters::Literals } else { Parameters::Declared };
        self.compile_for_later(text, &parsed, 0, parameters(declared))
    }

    /// The cached statement with this text, if there is one that still holds.
    pub fn recall(&mut self, text: &str, declared: &[Type]) -> Result<Option<Arc<Prepared>>> {
        let Some(cached) = self.cached(text, declared) else { return Ok(None) };
        Ok(self.acquire(&cached)?.then_some(cached))
    }

    /// Likewise, whether or not it holds.
    #[inline]
    pub fn cached(&mut self, text: &str, declared: &[Type]) -> Option<Arc<Prepared>> {
        self.core.refresh_catalog();
        self.core.database.plans.get(Key {
            text,
            declared,
            search_path: self.core.catalog.search_path(),
        })
    }

    /// Binds and plans a statement of `parsed`, which is all of `text`.
    pub fn compile(
        &mut self,
        text: &str,
        parsed: &Parsed,
        index: usize,
        parameters: Parameters,
    ) -> Result<Arc<Prepared>> {
        self.compile_for_later(text, parsed, index, parameters).and_then(unless_doomed)
    }

    fn compile_for_later(
        &mut self,
        text: &str,
        parsed: &Parsed,
        index: usize,
        parameters: Parameters,
    ) -> Result<Arc<Prepared>> {
        self.core.refresh_catalog();
        let is_alone = parsed.len() <= 1;
        let mut prepared = Prepared {
            text: if is_alone { text.into() } else { parsed.text(index).into() },
            declared: match parameters {
                Parameters::None => Box::default(),
                Parameters::Declared(types) | Parameters::Literals(types) => types.into(),
                Parameters::Variables(_) => ROUTINE_PARAMETERS.into(),
            },
            search_path: self.core.catalog.search_path().clone(),
            parameters: Vec::new(),
            variables: None,
            columns: None,
            formats: &[],
            descriptions: Default::default(),
            dependencies: Vec::new(),
            command: Command::Empty,
            tally: StatementTally::unlisted(),
            is_makeshift: false,
            reads_literals_differently: false,
            held_bytes: 0,
        };
        if parsed.is_empty() {
            prepared.parameters = prepared.declared.to_vec();
            return Ok(Arc::new(prepared));
        }
        self.core.transaction.admit(parsed.kind(index) == StatementKind::EndsTransaction)?;
        self.core.was_asked_about_time.set(false);
        let is_from_client = !matches!(parameters, Parameters::Variables(_));
        let held_before = memory::query_bytes();
        let bound = parsed.bind(index, parameters, self)?;
        (prepared.columns, prepared.command) = match bound.statement {
            Statement::Utility(it)
                if let Utility::Fetch { sends_rows: true, cursor, .. } = &it
                    && let Some((query, formats)) = self.query_of_cursor(cursor) =>
            {
                prepared.formats = formats;
                (query.columns.clone(), Command::Utility(it))
            }
            Statement::Utility(it) => (utility::columns(&it), Command::Utility(it)),
            statement => {
                let mut used =
                    bound.dependencies.iter().filter_map(|it| self.core.catalog.table(it.table));
                used.try_for_each(|table| self.core.forbid_unlogged_on_standby(table))?;
                let command = match unlatch_planner::plan(&statement, bound.parameters.len(), self)
                {
                    Err(error)
                        if error.state.as_str().starts_with("22")
                            && bound.destination.is_none() =>
                    {
                        Command::Doomed(error)
                    }
                    plan => Command::Plan(plan?),
                };
                prepared.is_makeshift = self.core.catalog.may_hide_indexes();
                (statement.columns().map(<[_]>::to_vec), command)
            }
        };
        (prepared.parameters, prepared.dependencies) = (bound.parameters, bound.dependencies);
        prepared.variables = bound.variables;
        if is_from_client {
            prepared.tally = self.core.statement_tally(&prepared.text, prepared.parameters.len());
        }
        prepared.reads_literals_differently = bound.reads_literals_differently;
        if let Some(destination) = bound.destination {
            prepared = self.redirect(prepared, destination)?;
        }
        prepared.held_bytes = (memory::query_bytes() - held_before).max(0) as usize;
        let prepared = Arc::new(prepared);
        let is_private = bound.depends_on_connection || self.core.was_asked_about_time.get();
        if is_alone && !is_private && self.can_share(&prepared) {
            self.core.database.plans.insert(&prepared);
        }
        Ok(prepared)
    }

    /// The statement that sends the rows of `query` elsewhere.
    fn redirect(&self, mut query: Prepared, destination: Destination) -> Result<Prepared> {
        if let (Destination::Cursor(cursor), Some(columns)) = (&destination, &mut query.columns) {
            columns
                .truncate(columns.len() - cursor.tables.len() * unlatch_binder::ROW_IDENTITY.len());
        }
        let columns = match &destination {
            Destination::Call(call) => call.columns.clone(),
            Destination::Execute(name) => {
                let named = self.handles.statement(self.handles.slot(name)?);
                query.tally = named.tally.clone();
                named.columns.clone()
            }
            _ => None,
        };
        let query = Arc::new(query);
        Ok(Prepared {
            text: query.text.clone(),
            declared: query.declared.clone(),
            search_path: query.search_path.clone(),
            parameters: query.parameters.clone(),
            variables: query.variables.clone(),
            columns,
            descriptions: Default::default(),
            dependencies: query.dependencies.clone(),
            tally: query.tally.clone(),
            command: Command::Redirected(Box::new(Redirected {
                query: query.clone(),
                destination,
            })),
            ..*query
        })
    }

    fn can_share(&self, prepared: &Prepared) -> bool {
        match &prepared.command {
            Command::Plan(_) => !(prepared.is_makeshift || self.core.catalog.has_changes()),
            Command::Utility(utility) => !matches!(
                utility,
                Utility::Schema(_)
                    | Utility::Do(_)
                    | Utility::Fetch { .. }
                    | Utility::Prepare { .. }
            ),
            Command::Empty | Command::Redirected(_) | Command::Doomed(_) => false,
        }
    }

    /// Locks a statement's tables, and tells whether its plan still holds.
    #[inline]
    pub fn acquire(&mut self, prepared: &Prepared) -> Result<bool> {
        Ok(self.lock_tables(prepared)? && self.is_fit(prepared))
    }

    /// Like [`acquire`](Self::acquire), but checks a plan only if something has changed.
    #[inline(always)]
    pub fn acquire_again(&mut self, prepared: &Prepared, last: &Cell<Checked>) -> Result<bool> {
        if !self.lock_tables(prepared)? {
            return Ok(false);
        }
        self.core.refresh_catalog();
        let (Moment { time, analyses }, catalog) = (self.core.moment(), &self.core.catalog);
        let now = Checked { edition: catalog.edition(), analyses, period: time.0 >> PERIOD_BITS };
        let is_ordinary = !catalog.may_hide_indexes();
        if is_ordinary && last.get() == now {
            return Ok(true);
        }
        let is_fit = self.is_fit(prepared);
        if is_fit && is_ordinary && !prepared.depends_on_names() {
            last.set(now);
        }
        Ok(is_fit)
    }

    /// False if it gave up, because the plan no longer holds.
    #[inline(always)]
    fn lock_tables(&mut self, prepared: &Prepared) -> Result<bool> {
        self.core.transaction.admit(prepared.may_run_after_failure())?;
        for &Dependency { table, lock, .. } in &prepared.dependencies {
            if !self.core.storage.try_lock_table(self.core.catalog.lock_id(table), lock) {
                // The statement may no longer mean this table, and then must not wait for it.
                if !self.still_holds(prepared) {
                    return Ok(false);
                }
                self.lock(table, lock)?;
            }
        }
        Ok(true)
    }

    fn is_fit(&mut self, prepared: &Prepared) -> bool {
        self.still_holds(prepared)
            && !matches!(&prepared.command, Command::Plan(plan) if !self.core.is_well_founded(plan))
    }

    #[inline]
    fn still_holds(&mut self, prepared: &Prepared) -> bool {
        let plan = match &prepared.command {
            Command::Plan(plan) => plan,
            Command::Redirected(redirected) => return self.redirection_holds(redirected),
            // What it has read of the catalog is not tracked.
            Command::Utility(Utility::Schema(_)) | Command::Doomed(_) => return false,
            _ if let Some(cursor) = prepared.fetched_cursor() => {
                let query = self.query_of_cursor(cursor);
                return query.and_then(|(query, _)| query.columns.as_ref())
                    == prepared.columns.as_ref();
            }
            _ => return true,
        };
        self.core.refresh_catalog();
        let catalog = &self.core.catalog;
        let has_usable_indexes = match catalog.may_hide_indexes() {
            true => plan.indexes.iter().all(|index| catalog.can_read(index)),
            false => !prepared.is_makeshift,
        };
        has_usable_indexes
            && prepared.search_path == *catalog.search_path()
            && prepared.dependencies.iter().all(|it| catalog.is_current(it.table, it.version))
    }

    #[cold]
    fn redirection_holds(&mut self, Redirected { query, destination }: &Redirected) -> bool {
        // The name may stand for another statement by now.
        !matches!(destination, Destination::Execute(_)) && self.still_holds(query)
    }

    /// Prepares anew a statement that no longer holds. Its client still expects the same columns,
    /// except from a FETCH.
    #[cold]
    pub fn replan(&mut self, stale: &Prepared) -> Result<Arc<Prepared>> {
        let fresh = self.prepare(&stale.text, &stale.parameters)?;
        if !fresh.has_result_of(stale) && stale.fetched_cursor().is_none() {
            return Err(result_changed());
        }
        Ok(fresh)
    }
}

fn unless_doomed(prepared: Arc<Prepared>) -> Result<Arc<Prepared>> {
    match &prepared.command {
        Command::Doomed(error) => Err(error.clone()),
        _ => Ok(prepared),
    }
}

#[cold]
pub fn result_changed() -> SqlError {
    let message = "cached plan must not change result type";
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).with_routine("RevalidateCachedQuery")
}
