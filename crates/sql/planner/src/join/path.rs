//! One way to produce the rows of some relations, and what it would cost.

use super::graph::ConditionId;
use super::set::Set;
use crate::{JoinKind, cost};
use std::rc::Rc;
use unlatch_types::Type;

pub(super) struct Path {
    pub step: Step,
    pub relations: Set,
    pub rows: f64,
    pub cost: f64,
    /// The part of the cost that precedes the first row.
    pub startup: f64,
    /// Whether the rows come in the order that the query asks for.
    pub is_ordered: bool,
}

pub(super) enum Step {
    /// `is_first` says that the query's needs bear on the choice of an index.
    Scan {
        relation: usize,
        conditions: Vec<ConditionId>,
        is_first: bool,
    },
    Computed(usize),
    Lookup {
        relation: usize,
        conditions: Vec<ConditionId>,
        view: Box<crate::SystemView>,
    },
    Filter(Rc<Path>, Vec<ConditionId>),
    /// One row for each value of these columns.
    Distinct(Rc<Path>, Vec<(usize, Type)>),
    Hash {
        kind: JoinKind,
        sides: [Rc<Path>; 2],
        on: Vec<ConditionId>,
        builds_left: bool,
    },
    /// A scan in the order of a column, which is one of the table's.
    Sorted {
        relation: usize,
        conditions: Vec<ConditionId>,
        column: (usize, Type),
    },
    /// Its sides are sorted by the operands of the first condition.
    Merge {
        kind: JoinKind,
        sides: [Rc<Path>; 2],
        on: Vec<ConditionId>,
    },
    /// The conditions are the inner side's own.
    Loop {
        kind: JoinKind,
        outer: Rc<Path>,
        inner: Rc<Path>,
    },
}

impl Path {
    pub fn filtered(self: Rc<Self>, conditions: Vec<ConditionId>, selectivity: f64) -> Rc<Self> {
        if conditions.is_empty() {
            return self;
        }
        Rc::new(Self {
            relations: self.relations.clone(),
            rows: (self.rows * selectivity).max(1.0),
            cost: self.cost + self.rows * cost::CONDITION * conditions.len() as f64,
            startup: self.startup,
            is_ordered: self.is_ordered,
            step: Step::Filter(self, conditions),
        })
    }

    pub fn distinct(self: Rc<Self>, columns: Vec<(usize, Type)>, rows: f64) -> Rc<Self> {
        let cost = self.cost + self.rows * cost::HASH_BUILD;
        let relations = self.relations.clone();
        let step = Step::Distinct(self, columns);
        Rc::new(Self { step, relations, rows, cost, startup: cost, is_ordered: false })
    }

    /// Builds on the smaller side. `pairs` is how many pairs of rows have equal keys.
    pub fn hash(
        kind: JoinKind,
        sides: [Rc<Self>; 2],
        on: Vec<ConditionId>,
        pairs: f64,
        rows: f64,
    ) -> Self {
        let builds_left = sides[0].rows * 2.0 < sides[1].rows;
        let (build, probe) = (&sides[usize::from(!builds_left)], &sides[usize::from(builds_left)]);
        let spilled = if build.rows > cost::HASH_ROWS { build.rows + probe.rows } else { 0.0 };
        let building =
            build.cost + build.rows * cost::HASH_BUILD + cost::HASH_TABLE + spilled * cost::SPILL;
        Self {
            relations: build.relations.union(&probe.relations),
            rows,
            cost: building + probe.cost + probe.rows * cost::HASH_PROBE + pairs * cost::JOINED_ROW,
            startup: building + probe.startup,
            // One that spills returns its rows in the order of their keys.
            is_ordered: false,
            step: Step::Hash { kind, sides, on, builds_left },
        }
    }

    pub fn looped(kind: JoinKind, outer: Rc<Self>, inner: Rc<Self>, rows: f64) -> Self {
        let each = match kind {
            JoinKind::Semi | JoinKind::Anti => {
                cost::of_first(1.0, inner.rows, inner.startup, inner.cost)
            }
            _ => inner.cost,
        };
        Self {
            relations: outer.relations.union(&inner.relations),
            rows,
            cost: outer.cost + outer.rows * (cost::LOOP + each) + rows * cost::JOINED_ROW,
            startup: outer.startup + inner.startup,
            is_ordered: outer.is_ordered,
            step: Step::Loop { kind, outer, inner },
        }
    }
}
