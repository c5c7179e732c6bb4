//! A copy of a connection's state, in which a helper does part of a statement's reading.

use crate::backend::Core;
use std::sync::Arc;
use unlatch_base::Interrupt;
use unlatch_executor::{Assistant, Host, Parallelism, Purpose};
use unlatch_types::SqlError;

impl Core {
    pub fn parallelism(&self, purpose: Purpose) -> Parallelism {
        let helpers = match purpose {
            _ if self.assistance.is_some() || self.storage.is_serializable() => 0,
            Purpose::Query => self.settings.max_parallel_workers_per_gather,
            Purpose::Maintenance => self.settings.max_parallel_maintenance_workers,
        };
        Parallelism {
            helpers: helpers as usize,
            is_forced: self.settings.debug_parallel_query != "off",
        }
    }

    pub fn assistant(&self, interrupt: Arc<Interrupt>) -> Box<dyn Assistant> {
        let mut core = Self::new(
            (self.database.clone(), self.process_id, self.board.clone()),
            self.storage.delegate(interrupt.clone()),
            interrupt,
            self.catalog.copy_for_reading(),
            self.settings.copy_for_reading(),
            self.statement_started,
        );
        (core.transaction.started, core.transaction.is_read_only) =
            (self.transaction.started, true);
        core.assistance = Some(Vec::new());
        Box::new(core)
    }
}

impl Assistant for Core {
    fn act(&mut self, work: &mut dyn FnMut(&mut dyn Host)) {
        self.without_client(|backend| work(backend));
    }

    fn take_notices(&mut self) -> Vec<SqlError> {
        self.assistance.as_mut().map(std::mem::take).unwrap_or_default()
    }
}
