//! A statement that is ready to run, and how one is found, made and checked.

use crate::backend::Backend;
use crate::plan_cache::Key;
use crate::utility;
use std::sync::Arc;
use unlatch_binder::{
    Dependency, OutputColumn, Parameters, Parsed, Statement, StatementKind, Utility,
};
use unlatch_catalog::SearchPath;
use unlatch_planner::Plan;
use unlatch_types::{Oid, Result, SqlError, SqlState, Type};

pub struct Prepared {
    pub text: Box<str>,
    declared: Box<[Type]>,
    search_path: SearchPath,
    /// As declared, or else as inferred.
    pub parameters: Vec<Type>,
    pub columns: Option<Vec<OutputColumn>>,
    pub dependencies: Vec<Dependency>,
    pub command: Command,
    /// Planned without the indexes that its transaction's snapshot could not use.
    is_makeshift: bool,
    /// Whether it cannot stand for statements that have literals in place of its parameters.
    pub reads_literals_differently: bool,
}

pub enum Command {
    Empty,
    Plan(Plan),
    Utility(Utility),
}

impl Prepared {
    pub fn key(&self) -> Key<'_> {
        Key { text: &self.text, declared: &self.declared, search_path: &self.search_path }
    }

    #[inline]
    pub fn may_run_after_failure(&self) -> bool {
        matches!(
            self.command,
            Command::Empty | Command::Utility(Utility::Commit | Utility::Rollback)
        )
    }

    fn has_result_of(&self, other: &Self) -> bool {
        fn shape(prepared: &Prepared) -> impl Iterator<Item = impl PartialEq> {
            let columns = prepared.columns.iter().flatten();
            columns.map(|column| (column.name.clone(), column.ty, column.typmod))
        }
        shape(self).eq(shape(other))
    }
}

/// The statement's tables stay locked, so what these methods return holds until the transaction
/// ends or changes the schema itself.
impl Backend<'_> {
    /// The one statement in `text`.
    pub fn prepare(&mut self, text: &str, declared: &[Type]) -> Result<Arc<Prepared>> {
        if let Some(cached) = self.recall(text, declared)? {
            return Ok(cached);
        }
        let parsed = unlatch_binder::parse(text)?;
        if parsed.len() > 1 {
            let message = "cannot insert multiple commands into a prepared statement";
            return Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
        }
        self.compile(text, &parsed, 0, Parameters::Declared(declared))
    }

    /// The cached statement with this text, if there is one that still holds.
    pub fn recall(&mut self, text: &str, declared: &[Type]) -> Result<Option<Arc<Prepared>>> {
        let key = Key { text, declared, search_path: &self.core.settings.search_path.0 };
        let Some(cached) = self.core.database.plans.get(key) else { return Ok(None) };
        Ok(self.acquire(&cached)?.then_some(cached))
    }

    /// Binds and plans a statement of `parsed`, which is all of `text`.
    pub fn compile(
        &mut self,
        text: &str,
        parsed: &Parsed,
        index: usize,
        parameters: Parameters,
    ) -> Result<Arc<Prepared>> {
        let is_alone = parsed.len() <= 1;
        let mut prepared = Prepared {
            text: if is_alone { text.into() } else { parsed.text(index).into() },
            declared: match parameters {
                Parameters::None => Box::default(),
                Parameters::Declared(types) => types.into(),
            },
            search_path: self.core.settings.search_path.0.clone(),
            parameters: Vec::new(),
            columns: None,
            dependencies: Vec::new(),
            command: Command::Empty,
            is_makeshift: false,
            reads_literals_differently: false,
        };
        if parsed.is_empty() {
            prepared.parameters = prepared.declared.to_vec();
            return Ok(Arc::new(prepared));
        }
        self.core.transaction.admit(parsed.kind(index) == StatementKind::EndsTransaction)?;
        self.core.catalog.refresh();
        self.core.was_asked_about_time.set(false);
        let bound = parsed.bind(index, parameters, self)?;
        (prepared.columns, prepared.command) = match bound.statement {
            Statement::Utility(it) => (utility::columns(&it), Command::Utility(it)),
            statement => {
                let plan = unlatch_planner::plan(&statement, bound.parameters.len(), self)?;
                prepared.is_makeshift = self.core.catalog.may_hide_indexes();
                (statement.columns().map(<[_]>::to_vec), Command::Plan(plan))
            }
        };
        (prepared.parameters, prepared.dependencies) = (bound.parameters, bound.dependencies);
        prepared.reads_literals_differently = bound.reads_literals_differently;
        let prepared = Arc::new(prepared);
        let is_private = bound.depends_on_connection || self.core.was_asked_about_time.get();
        if is_alone && !is_private && self.can_share(&prepared) {
            self.core.database.plans.insert(&prepared);
        }
        Ok(prepared)
    }

    fn can_share(&self, prepared: &Prepared) -> bool {
        // A new table could hide a system view's name, which no version would show.
        let is_system = |dependency: &Dependency| dependency.table < Oid::FIRST_USER;
        match &prepared.command {
            Command::Plan(_) => {
                !(prepared.is_makeshift
                    || self.core.catalog.has_changes()
                    || prepared.dependencies.iter().any(is_system))
            }
            Command::Utility(utility) => !matches!(utility, Utility::Schema(_)),
            Command::Empty => false,
        }
    }

    /// Locks a statement's tables, and tells whether its plan still holds.
    #[inline]
    pub fn acquire(&mut self, prepared: &Prepared) -> Result<bool> {
        self.core.transaction.admit(prepared.may_run_after_failure())?;
        for &Dependency { table, lock, .. } in &prepared.dependencies {
            if !self.core.storage.try_lock_table(table.0.into(), lock) {
                // The statement may no longer mean this table, and then must not wait for it.
                if !self.still_holds(prepared) {
                    return Ok(false);
                }
                self.lock(table, lock)?;
            }
        }
        Ok(self.still_holds(prepared))
    }

    #[inline]
    fn still_holds(&mut self, prepared: &Prepared) -> bool {
        let Command::Plan(plan) = &prepared.command else { return true };
        self.core.catalog.refresh();
        let catalog = &self.core.catalog;
        let has_usable_indexes = match catalog.may_hide_indexes() {
            true => plan.indexes.iter().all(|index| catalog.can_read(index)),
            false => !prepared.is_makeshift,
        };
        has_usable_indexes
            && prepared.search_path == self.core.settings.search_path.0
            && prepared.dependencies.iter().all(|it| catalog.is_current(it.table, it.version))
    }

    /// Prepares anew a statement that no longer holds. Its client still expects the same columns.
    #[cold]
    pub fn replan(&mut self, stale: &Prepared) -> Result<Arc<Prepared>> {
        let fresh = self.prepare(&stale.text, &stale.parameters)?;
        if !fresh.has_result_of(stale) {
            let message = "cached plan must not change result type";
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
                .with_routine("RevalidateCachedQuery"));
        }
        Ok(fresh)
    }
}
