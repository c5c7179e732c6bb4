//! What a bound column becomes, which depends on where it is used from.
//!
//! A subquery in an expression takes the columns of the queries around it as arguments, and reads
//! them as [`Expr::Outer`]. So does the inner side of a loop join, in further slots of the same
//! list. Within FROM and WHERE, a query's columns are those of a join [`Graph`](crate::join::Graph).

use crate::expression::position_or_push;
use crate::{Expr, Planner};

/// A column of the query at some level, counted from the outermost.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct OuterColumn {
    pub level: usize,
    pub index: usize,
}

/// The outer values of the statement, or of one subquery in an expression.
#[derive(Default)]
pub(crate) struct Captures {
    /// The columns of lower levels come from outside.
    pub level: usize,
    /// `None` where a loop join supplies the value.
    pub columns: Vec<Option<OuterColumn>>,
}

/// What the input row of the query at some level stands for. Without one, it stands for itself.
pub(crate) struct Frame {
    pub level: usize,
    /// A position in [`Planner::graphs`].
    pub graph: usize,
    pub values: Vec<Expr>,
}

impl Captures {
    pub fn new_slot(&mut self) -> usize {
        self.columns.push(None);
        self.columns.len() - 1
    }
}

impl Planner<'_> {
    pub(crate) fn column(&mut self, column: OuterColumn) -> Expr {
        if column.level < self.captures.level {
            return Expr::Outer(position_or_push(&mut self.captures.columns, Some(column)));
        }
        let Some(frame) = self.frames.iter().rfind(|frame| frame.level == column.level) else {
            return Expr::Column(column.index);
        };
        let mut value = frame.values[column.index].clone();
        if column.level < self.node_level {
            self.graphs[frame.graph].pass_sideways(&mut value, &mut self.captures);
        }
        value
    }

    /// Lowers with the current query's input row standing for these values.
    pub(crate) fn in_frame<T>(
        &mut self,
        values: Vec<Expr>,
        lower: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let graph = self.graphs.len().saturating_sub(1);
        self.frames.push(Frame { level: self.level, graph, values });
        let lowered = lower(self);
        self.frames.pop();
        lowered
    }
}
