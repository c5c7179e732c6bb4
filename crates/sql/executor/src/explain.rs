//! EXPLAIN, and the measurements of EXPLAIN ANALYZE.

use crate::{Batch, Host, Progress};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::time::{Duration, Instant};
use unlatch_binder::ExplainOptions;
use unlatch_planner::{Measure, Node, Plan, Profile};
use unlatch_types::{Datum, Result};

/// What each node has done, by its address.
#[derive(Default)]
pub struct Measures(RefCell<FxHashMap<usize, Measure>>);

fn address(node: &Node) -> usize {
    std::ptr::from_ref(node).addr()
}

impl Measures {
    /// Times one request for a node's rows.
    #[cold]
    pub fn take<'a>(
        &self,
        node: &Node,
        is_first: bool,
        next: impl FnOnce() -> Result<Option<Batch<'a>>>,
    ) -> Result<Option<Batch<'a>>> {
        let (started, batch) = (Instant::now(), next()?);
        let mut measures = self.0.borrow_mut();
        let measure = measures.entry(address(node)).or_default();
        measure.loops += u64::from(is_first);
        measure.rows += batch.map_or(0, |batch| batch.rows as u64);
        measure.time += started.elapsed();
        Ok(batch)
    }

    /// Adds what a helper has measured. The time of the nodes that it only shared is the leader's.
    pub fn absorb(&self, helper: Self) {
        let mut measures = self.0.borrow_mut();
        for (node, theirs) in helper.0.into_inner() {
            let measure = measures.entry(node).or_default();
            measure.rows += theirs.rows;
            measure.loops += theirs.loops;
            measure.time += if theirs.loops > 0 { theirs.time } else { Duration::ZERO };
        }
    }

    pub fn note_helpers(&self, node: &Node, helpers: usize) {
        let mut measures = self.0.borrow_mut();
        let measure = measures.entry(address(node)).or_default();
        measure.helpers = measure.helpers.max(helpers);
    }
}

/// The rows of an EXPLAIN that are yet to be sent.
pub struct Explanation(std::vec::IntoIter<String>);

impl Explanation {
    pub fn new(
        plan: &Plan,
        options: ExplainOptions,
        inputs: &crate::execution::Inputs,
        time: Duration,
        host: &mut dyn Host,
    ) -> Result<Self> {
        for scan in plan.families.iter().flat_map(|families| &families.scans) {
            inputs.survey.leaves(scan).try_for_each(|member| scan.plan(member, host).map(drop))?;
        }
        let (measures, members) = (inputs.measures.as_deref(), &|scan: &_| {
            inputs.survey.leaves(scan).map(|it| it.id).collect()
        });
        let measure = &|node: &Node| {
            let measure = *measures?.0.borrow().get(&address(node))?;
            Some(Measure { loops: measure.loops.max(1), ..measure })
        };
        Ok(Self(
            unlatch_planner::explain(plan, options, &Profile { measure, members, time }, host)?
                .into_iter(),
        ))
    }

    pub fn send(&mut self, max_rows: u64, host: &mut dyn Host) -> Result<Progress> {
        let mut rows = 0;
        for line in self.0.by_ref().take(max_rows as usize) {
            host.send(Batch { columns: &[&[Datum::text(&line)]], rows: 1 })?;
            rows += 1;
        }
        Ok(Progress { rows, is_finished: rows < max_rows })
    }
}
