//! The queries of WITH.

use crate::{Body, Node, Planner, SharedChange, SharedRows, WithChanges};
use std::sync::Arc;
use unlatch_binder::{self as bound, Select, SharedQuery, Sharing, Statement, WorkingTable};
use unlatch_types::{Result, SqlError};

/// Queries that each read the one before twice would double the plan at every step.
const MAX_INLINED: usize = 1000;
/// How many rows a change or one round of a recursion is taken to yield.
const FEW_ROWS: f64 = 10.0;

#[derive(Default)]
pub(crate) struct Slots {
    pub count: usize,
    /// Those that have been planned, by their addresses.
    shared: Vec<(usize, SharedRows)>,
    inlined: usize,
    /// The recursions whose steps are being planned.
    pub working: Vec<Working>,
}

pub(crate) struct Working {
    pub recursion: usize,
    pub slot: usize,
    pub reads: usize,
}

impl Slots {
    pub fn add(&mut self) -> usize {
        self.count += 1;
        self.count - 1
    }

    /// Grows when something is planned that changes from one round of a recursion to the next.
    pub fn working_reads(&self) -> usize {
        self.working.iter().map(|working| working.reads).sum()
    }

    /// The query, if its reader should plan it as a subquery of its own.
    pub fn inline<'q>(&mut self, shared: &'q SharedQuery) -> Option<&'q Select> {
        let Statement::Select(query) = &shared.statement else { return None };
        let inlines = match shared.sharing {
            Sharing::Required => false,
            Sharing::Preferred => shared.readers() == 1,
            Sharing::Unwanted => true,
        };
        self.inlined += usize::from(inlines);
        (inlines && self.inlined <= MAX_INLINED).then_some(query)
    }

    fn share(&mut self, shared: &SharedQuery, query: Option<Arc<Node>>) -> SharedRows {
        let width = shared.statement.columns().map_or(0, <[_]>::len);
        let estimate = query.as_deref().map_or(FEW_ROWS, Node::estimated_rows);
        let rows = SharedRows { slot: self.add(), width, query, estimate };
        self.shared.push((std::ptr::from_ref(shared).addr(), rows.clone()));
        rows
    }
}

impl Planner<'_> {
    pub(crate) fn shared(&mut self, shared: &SharedQuery) -> Result<Node> {
        let address = std::ptr::from_ref(shared).addr();
        if let Some((_, rows)) = self.slots.shared.iter().find(|known| known.0 == address) {
            return Ok(Node::Shared(rows.clone()));
        }
        let Statement::Select(query) = &shared.statement else {
            return Err(SqlError::internal("a change is read before it is planned"));
        };
        // It takes nothing from the place of its first reader.
        let around = std::mem::take(&mut self.captures);
        let node = self.nested(query);
        self.captures = around;
        Ok(Node::Shared(self.slots.share(shared, Some(Arc::new(node?)))))
    }

    pub(crate) fn working_table(&mut self, table: &WorkingTable) -> Result<Node> {
        let working = self.slots.working.iter_mut().rfind(|it| it.recursion == table.recursion);
        let working =
            working.ok_or_else(|| SqlError::internal("a working table has no recursion"))?;
        working.reads += 1;
        Ok(Node::Shared(SharedRows {
            slot: working.slot,
            width: table.width,
            query: None,
            estimate: FEW_ROWS,
        }))
    }

    /// As in PostgreSQL, the changes that nothing reads come last, in reverse. They come before
    /// a query, though, which cannot tell, and which its client might not read to the end.
    pub(crate) fn with_changes(&mut self, statement: &bound::WithChanges) -> Result<Body> {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for shared in &statement.changes {
            let Body::Change(change) = self.body(&shared.statement)? else {
                return Err(SqlError::internal("a query is planned as a change"));
            };
            let change =
                SharedChange { slot: self.slots.share(shared, None).slot, change: *change };
            if shared.readers() > 0 { before.push(change) } else { after.insert(0, change) }
        }
        let main = self.body(&statement.main)?;
        if let Body::Query(_) = main {
            before.append(&mut after);
        }
        Ok(Body::WithChanges(Box::new(WithChanges { before, main, after })))
    }
}
