//! The statements that have no plan.

use crate::backend::Backend;
use crate::notifications::Notifications;
use crate::session::Request;
use crate::settings;
use crate::transaction::{Block, MODE_SETTINGS, mode_texts, only_in_blocks};
use unlatch_binder::{OutputColumn, TransactionModes, Utility};
use unlatch_functions::Context;
use unlatch_types::{Datum, Result, SqlError, SqlState, Type, Typmod};

/// The columns of the rows that a utility statement yields.
pub fn columns(utility: &Utility) -> Option<Vec<OutputColumn>> {
    let names = match utility {
        Utility::Show(name) => vec![settings::find(name).map_or(&name[..], |it| it.name)],
        Utility::ShowAll => vec!["name", "setting", "description"],
        _ => return None,
    };
    let column = |name: &str| OutputColumn {
        name: name.to_owned(),
        ty: Type::Text,
        typmod: Typmod::NONE,
        origin: None,
    };
    Some(names.into_iter().map(column).collect())
}

/// Whether it changes what the connection keeps for itself, other than the settings.
fn outlasts_transaction(utility: &Utility) -> bool {
    use Utility::*;
    matches!(utility, Prepare { .. } | Deallocate(_) | Close(_) | Listen(_) | Unlisten(_))
        || matches!(utility, DiscardAll | DiscardPlans | DiscardTemporary | DiscardSequences)
}

/// Whether the connection may hold more memory afterwards.
fn accumulates(utility: &Utility) -> bool {
    use Utility::*;
    matches!(utility, Prepare { .. } | Savepoint(_) | Set { .. } | Listen(_) | Notify { .. })
}

impl Backend<'_> {
    /// Gives the command's tag.
    pub fn run_utility(&mut self, utility: &Utility) -> Result<&'static str> {
        if self.core.nesting.is_restricted && outlasts_transaction(utility) {
            self.core.forbid_if_restricted(format_args!("execute {}", utility.tag()))?;
        }
        if accumulates(utility) {
            SqlError::check_memory()?;
        }
        if self.core.is_on_standby() {
            self.core.admit_on_standby(utility)?;
        }
        match utility {
            Utility::Begin { modes, .. } => self.begin(*modes)?,
            Utility::Commit { chain } => return self.end_block(true, *chain),
            Utility::Rollback { chain } => return self.end_block(false, *chain),
            Utility::PrepareTransaction(name) => {
                self.warn_unless_begun();
                if let Block::Single | Block::Failed = self.core.transaction.block {
                    return self.end_open_transaction(false).map(|()| "ROLLBACK");
                }
                self.core
                    .prepare_transaction(name, self.client)
                    .inspect_err(|_| self.core.rollback())?;
            }
            Utility::FinishPrepared { name, commits } => {
                self.core.transaction.forbid_block(utility.tag())?;
                self.core.finish_prepared(name, *commits)?;
            }
            Utility::Savepoint(name) => self.core.define_savepoint(name)?,
            Utility::Release(name) => self.core.release_savepoint(name)?,
            Utility::RollbackTo(name) => self.core.rollback_to_savepoint(name)?,
            Utility::SetTransaction(modes) => {
                self.warn_unless_in_block("SET TRANSACTION");
                self.core.set_modes(*modes)?;
            }
            Utility::SetSnapshot(name) => {
                self.warn_unless_in_block("SET TRANSACTION");
                self.core.import_snapshot(name)?;
            }
            Utility::SetTransactionDefaults(modes) => self.set_default_modes(*modes)?,
            Utility::Set { name, values, local } => self.set(name, values, *local)?,
            Utility::Keep(name) => {
                let text = self.core.show(name).ok_or_else(|| settings::unrecognized(name))?;
                self.core.set(name, Some(&text), false)?;
            }
            Utility::Reset(name) => self.core.set(name, None, false)?,
            Utility::ResetAll => self.core.settings.reset_all(),
            Utility::AlterSystem(change) => self.alter_system(change)?,
            Utility::Show(name) => {
                self.core.check_may_examine(name)?;
                let text = self.core.show(name).ok_or_else(|| settings::unrecognized(name))?;
                self.send_row(|_| Datum::text(&text))?;
            }
            Utility::ShowAll => self.show_all()?,
            Utility::SetConstraints { names, deferred } => {
                self.warn_unless_in_block(utility.tag());
                self.set_constraints(names, *deferred)?;
            }
            Utility::Checkpoint => {
                self.core.refresh_catalog();
                self.core.catalog.own_rights().require_role(
                    unlatch_catalog::predefined::CHECKPOINT,
                    "execute CHECKPOINT command",
                )?;
                self.send_due_replies()?;
                self.core.database.engine.checkpoint()?;
            }
            Utility::Prepare { name, types, text, declaration } => {
                let prepared = self.prepare(text, types).map_err(|mut error| {
                    // It would count from the wrong start.
                    error.position = None;
                    error
                })?;
                self.handles.check_statement_name(name)?;
                self.request(Request::Add(name.clone(), prepared, declaration.clone()));
            }
            Utility::Deallocate(Some(name)) => {
                self.handles.slot(name)?;
                self.request(Request::Deallocate(name.clone()));
            }
            Utility::Deallocate(None) => self.request(Request::DeallocateAll),
            Utility::Fetch { .. } => return Err(SqlError::internal("FETCH has a count of rows")),
            Utility::Close(Some(name)) => self.close_cursor(name)?,
            Utility::Close(None) => self.core.cursors.close_all(),
            Utility::Listen(channel) => self.notifications().listen(channel),
            Utility::Unlisten(channel) => self.notifications().unlisten(channel.as_deref()),
            Utility::Notify { channel, payload } => self.notify(channel, payload)?,
            Utility::DiscardAll => self.discard_all()?,
            // Any other plan is checked at each use, and holds no value of a parameter.
            Utility::DiscardPlans => self.core.nesting.runtime.discard(),
            Utility::Do(source) => self.run_block(source)?,
            Utility::DiscardTemporary => unlatch_ddl::discard_temporary(self)?,
            Utility::DiscardSequences => self.core.sequences = Default::default(),
            Utility::Lock(_) if !self.core.transaction.is_in_block() => {
                return Err(only_in_blocks(utility.tag()));
            }
            Utility::Lock(lock) => {
                self.core.refresh_catalog();
                unlatch_ddl::lock_tables(lock, self)?;
            }
            Utility::Maintenance(vacuum) if vacuum.vacuum => {
                self.core.transaction.forbid_block(utility.tag())?;
                self.core.refresh_catalog();
                unlatch_ddl::maintain(vacuum, self)?;
                self.count_upkeep(vacuum);
                self.core.database.statistics.expire();
                self.core.commit(self.client)?;
            }
            Utility::Maintenance(analyze) => {
                self.core.refresh_catalog();
                unlatch_ddl::maintain(analyze, self)?;
                self.count_upkeep(analyze);
                self.core.database.statistics.expire();
            }
            Utility::Schema(change) => {
                _ = self.change_schema(change, 0, &mut Default::default())?
            }
        }
        Ok(utility.tag())
    }

    fn begin(&mut self, modes: TransactionModes) -> Result<()> {
        if self.core.transaction.block == Block::Explicit {
            let message = "there is already a transaction in progress";
            self.notice(SqlError::warning(SqlState::ACTIVE_SQL_TRANSACTION, message));
        }
        self.core.set_modes(modes)?;
        self.core.transaction.block = Block::Explicit;
        self.core.board.start_block(self.core.transaction.started);
        Ok(())
    }

    /// COMMIT or ROLLBACK. Gives the tag of the one that it did.
    fn end_block(&mut self, wants_commit: bool, chain: bool) -> Result<&'static str> {
        if chain {
            let command = if wants_commit { "COMMIT AND CHAIN" } else { "ROLLBACK AND CHAIN" };
            self.core.transaction.require_begin(command)?;
            self.request(Request::ClosePortalsSince(0));
        }
        self.warn_unless_begun();
        let commits = wants_commit && self.core.transaction.block != Block::Failed;
        self.end_open_transaction(commits)?;
        if chain {
            self.core.transaction = self.core.transaction.successor(self.core.statement_started);
            self.core.board.start_block(self.core.statement_started);
        }
        Ok(if commits { "COMMIT" } else { "ROLLBACK" })
    }

    pub fn end_open_transaction(&mut self, commits: bool) -> Result<()> {
        if !commits {
            self.core.rollback();
            return Ok(());
        }
        if self.core.transaction.has_loose_ends {
            self.materialize_held_cursors().inspect_err(|_| self.core.rollback())?;
        }
        self.core.commit(self.client)
    }

    fn discard_all(&mut self) -> Result<()> {
        self.core.transaction.forbid_block(Utility::DiscardAll.tag())?;
        self.core.reset_identity()?;
        self.core.cursors.close_all();
        self.core.nesting.runtime.discard();
        self.core.settings.reset_all();
        self.core.sequences = Default::default();
        unlatch_ddl::discard_temporary(self)?;
        self.notifications().unlisten(None);
        self.release_advisory_locks();
        self.request(Request::DeallocateAll);
        self.core.commit(self.client)
    }

    fn request(&mut self, request: Request) {
        self.core.request = Some(Box::new(request));
    }

    /// For a change that the transaction's end must see to.
    pub fn notifications(&mut self) -> &mut Notifications {
        self.core.transaction.has_loose_ends = true;
        &mut self.core.notifications
    }

    fn warn_unless_begun(&mut self) {
        if !matches!(self.core.transaction.block, Block::Explicit | Block::Failed) {
            let message = "there is no transaction in progress";
            self.notice(SqlError::warning(SqlState::NO_ACTIVE_SQL_TRANSACTION, message));
        }
    }

    fn warn_unless_in_block(&mut self, command: &str) {
        if !self.core.transaction.is_in_block() {
            self.notice(only_in_blocks(command).with_severity(unlatch_types::Severity::Warning));
        }
    }

    fn set_default_modes(&mut self, modes: TransactionModes) -> Result<()> {
        for (name, text) in MODE_SETTINGS.into_iter().zip(mode_texts(modes)) {
            if let Some(text) = text {
                self.core.set(&format!("default_{name}"), Some(&text), false)?;
            }
        }
        Ok(())
    }

    fn set(&mut self, name: &str, values: &[String], is_local: bool) -> Result<()> {
        if is_local {
            self.warn_unless_in_block("SET LOCAL");
        }
        self.core.set(name, settings::text_of(name, values)?.as_deref(), is_local)
    }

    fn show_all(&mut self) -> Result<()> {
        for unlatch_sysviews::Setting { name, description, .. } in self.core.describe_settings() {
            let text = self.core.show(name).unwrap_or_default();
            self.send_row(|column| Datum::text([name, &text, description][column]))?;
        }
        Ok(())
    }
}
