//! What the functions about replication ask of the connection.

use super::STREAM_SETTING;
use crate::backend::Backend;
use std::sync::mpsc::{self, TryRecvError};
use std::time::Duration;
use unlatch_base::wait;
use unlatch_functions::{Replay, Replication};
use unlatch_types::{Result, SqlError, SqlState, Timestamp};

const LOOK_EVERY: Duration = Duration::from_millis(5);

fn out_of_place(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message.into())
}

impl Replication for Backend<'_> {
    fn answer_follower(&mut self, request: &[u8]) -> Result<Vec<u8>> {
        let core = &mut *self.core;
        let sender = core.sender.as_mut().ok_or_else(|| {
            out_of_place(format!("only a connection that logs in with {STREAM_SETTING} can follow"))
        })?;
        Ok(sender.answer(request, &core.interrupt)?)
    }

    fn replay(&self) -> Option<Replay> {
        let engine = &self.core.database.engine;
        engine.is_replica().then(|| Replay {
            applied: engine.log_visible().0,
            received: engine.log_flushed().0,
            last_commit: engine
                .last_applied_time()
                .map(|it| Timestamp(Timestamp::UNIX_EPOCH.0 + it)),
        })
    }

    fn promote(&mut self, patience: Option<Duration>) -> Result<bool> {
        if !self.core.catalog.own_rights().is_superuser() {
            return Err(SqlError::denied("permission denied for function pg_promote"));
        }
        self.require_replica()?;
        let feeder = self.core.database.feeder.get().cloned();
        let feeder = feeder.ok_or_else(|| out_of_place("the server is still starting"))?;
        // It goes on whatever becomes of this statement.
        let (done, outcome) = mpsc::channel();
        wait::spawn("promotion", move || drop(done.send(feeder.promote()))).map_err(|error| {
            SqlError::internal(format!("could not start the promotion: {error}"))
        })?;
        let Some(deadline) = patience.map(|it| wait::now() + it) else { return Ok(true) };
        while wait::now() < deadline {
            match outcome.try_recv() {
                Ok(outcome) => return outcome.map(|()| true),
                Err(TryRecvError::Empty) => self.sleep_for(LOOK_EVERY)?,
                Err(TryRecvError::Disconnected) => break,
            }
        }
        Ok(false)
    }

    fn drop_slot(&mut self, name: &str) -> Result<()> {
        let (catalog, engine) = (&self.core.catalog, &self.core.database.engine);
        let role = catalog.role_with_oid(catalog.current_role());
        if !role.is_some_and(|it| it.attributes.is_superuser || it.attributes.replicates) {
            return Err(SqlError::denied("permission denied to use replication slots")
                .with_detail(
                    "Only roles with the REPLICATION attribute may use replication slots.",
                ));
        }
        let mut ids = engine.slots().into_iter().map(|slot| slot.id);
        let id = ids.find(|&id| unlatch_sysviews::slot_name(id) == name).ok_or_else(|| {
            let message = format!("replication slot \"{name}\" does not exist");
            SqlError::new(SqlState::UNDEFINED_OBJECT, message)
        })?;
        if let Some(user) = engine.followers().iter().find(|it| it.slot == id) {
            let message =
                format!("replication slot \"{name}\" is active for PID {}", user.connection);
            return Err(SqlError::new(SqlState::OBJECT_IN_USE, message));
        }
        Ok(engine.drop_slot(id)?)
    }

    fn require_primary(&self) -> Result<()> {
        if self.core.database.engine.is_replica() {
            return Err(out_of_place("recovery is in progress")
                .with_hint("WAL control functions cannot be executed during recovery."));
        }
        Ok(())
    }

    fn require_replica(&self) -> Result<()> {
        if !self.core.database.engine.is_replica() {
            return Err(out_of_place("recovery is not in progress")
                .with_hint("Recovery control functions can only be executed during recovery."));
        }
        Ok(())
    }
}
