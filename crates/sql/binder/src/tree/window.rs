//! Window calls.

use super::Expr;
use unlatch_functions::Function;
use unlatch_types::SortOrder;

#[derive(Debug, Clone, PartialEq)]
pub struct WindowCall {
    /// A window function or an aggregate.
    pub function: &'static Function,
    pub arguments: Vec<Expr>,
    pub filter: Option<Expr>,
    pub window: Window,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Window {
    pub partition: Vec<Expr>,
    pub order: Vec<(Expr, SortOrder)>,
    pub frame: Frame<Expr>,
}

/// The rows of its partition that a row sees. `E` is the kind of expression.
#[derive(Debug, Clone, PartialEq)]
pub struct Frame<E> {
    pub unit: FrameUnit,
    /// The start and the end.
    pub bounds: [FrameBound<E>; 2],
    pub exclusion: Exclusion,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FrameUnit {
    Rows,
    Range,
    Groups,
}

#[derive(Debug, Clone, PartialEq)]
pub enum FrameBound<E> {
    Unbounded,
    CurrentRow,
    Offset {
        /// It uses no column of its query.
        distance: E,
        /// PRECEDING, rather than FOLLOWING.
        is_back: bool,
        /// For RANGE: tells on which side of the bound a value lies.
        in_range: Option<&'static Function>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exclusion {
    None,
    CurrentRow,
    Group,
    Ties,
}

impl WindowCall {
    pub fn operands(&self) -> Vec<&Expr> {
        let mut all: Vec<_> = self.arguments.iter().chain(&self.filter).collect();
        all.extend(self.window.partition.iter().chain(self.window.order.iter().map(|key| &key.0)));
        all.extend(self.window.frame.bounds.iter().filter_map(|bound| match bound {
            FrameBound::Offset { distance, .. } => Some(distance),
            _ => None,
        }));
        all
    }

    pub fn operands_mut(&mut self) -> Vec<&mut Expr> {
        let Window { partition, order, frame } = &mut self.window;
        let mut all: Vec<_> = self.arguments.iter_mut().chain(&mut self.filter).collect();
        all.extend(partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.0)));
        all.extend(frame.bounds.iter_mut().filter_map(|bound| match bound {
            FrameBound::Offset { distance, .. } => Some(distance),
            _ => None,
        }));
        all
    }
}
