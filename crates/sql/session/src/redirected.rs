//! The statements that wrap a query: COPY TO, DECLARE, EXECUTE and CALL.

use crate::Format;
use crate::backend::{Backend, Outcome};
use crate::prepared::Prepared;
use crate::results::Shape;
use crate::session::Request;
use std::sync::Arc;
use unlatch_binder::Destination;
use unlatch_executor::{Execution, Pooled};
use unlatch_types::Result;

pub struct Redirected {
    pub query: Arc<Prepared>,
    pub destination: Destination,
}

impl Backend<'_> {
    /// `execution` is the query's, and has been opened.
    #[inline(never)]
    pub fn run_redirected(
        &mut self,
        redirected: &Redirected,
        execution: &mut Execution,
        formats: &[Format],
    ) -> Result<Outcome> {
        let Redirected { query, destination } = redirected;
        let (plan, columns) = (query.plan()?, query.columns.as_deref().unwrap_or_default());
        match destination {
            Destination::Copy(options) => {
                self.admit_change(plan, execution)?;
                let rows = unlatch_executor::copy_out(execution, plan, columns, options, self);
                let rows = self.keep_constraints(rows)?;
                Ok(Outcome::Complete { tag: "COPY", rows: Some(rows) })
            }
            Destination::Cursor(options) => {
                self.declare(options, query, std::mem::take(execution))?;
                Ok(Outcome::Complete { tag: "DECLARE CURSOR", rows: None })
            }
            Destination::Call(call) => self.call_procedure(call, (plan, columns), execution),
            Destination::Execute(name) => {
                let mut named = Pooled::<Execution>::default();
                execution.divert(plan, 1, self, &mut |row, _| {
                    (0..columns.len())
                        .for_each(|column| named.push_parameter(row.value(0, column)));
                    Ok(())
                })?;
                self.execute_named(name, &mut named, formats)
            }
        }
    }

    fn execute_named(
        &mut self,
        name: &str,
        execution: &mut Execution,
        formats: &[Format],
    ) -> Result<Outcome> {
        let slot = self.handles.slot(name)?;
        let known = self.handles.statement(slot);
        let fresh = if self.acquire(known)? { None } else { Some(self.replan(known)?) };
        let prepared = fresh.as_deref().unwrap_or(known);
        Shape::check_same(self.shape, prepared)?;
        let Self { core, client, handles, .. } = self;
        let mut backend = Backend { core, client: *client, handles, shape: Shape::default() };
        backend.open(prepared, execution)?;
        let outcome = backend.run(prepared, execution, formats, u64::MAX)?;
        if let Some(fresh) = fresh {
            self.core.request = Some(Box::new(Request::Replace(slot, fresh)));
        }
        Ok(outcome)
    }
}
