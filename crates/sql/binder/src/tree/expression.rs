//! Typed expressions.
//!
//! There are few kinds on purpose. Operators and casts are calls; BETWEEN, IN, NULLIF, IS TRUE,
//! IS DISTINCT FROM and the simple CASE are rewritten with AND, OR, CASE and COALESCE. A cast
//! that changes no bytes only changes [`Expr::ty`].

use super::{Select, WindowCall};
use unlatch_functions::{Body, Function, Volatility};
use unlatch_types::{OwnedDatum, Type, Typmod};

#[derive(Debug, Clone, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    pub typmod: Typmod,
    pub location: Location,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ExprKind {
    Constant(OwnedDatum),
    /// Counted from zero: `$1` is `Parameter(0)`.
    Parameter(usize),
    /// A column of the input row of this query (depth 0), or of the one `depth` levels out.
    /// [`Select`] says what its input row is. Every nested [`Select`] is one level.
    Column {
        depth: usize,
        index: usize,
    },
    /// Of a scalar function, or in a select list or a key of GROUP BY, a set-returning one.
    Call {
        function: &'static Function,
        arguments: Vec<Expr>,
    },
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Not(Box<Expr>),
    IsNull(Box<Expr>),
    /// The result of the first branch whose condition is true. No other result is evaluated.
    Case {
        branches: Vec<(Expr, Expr)>,
        otherwise: Box<Expr>,
    },
    /// The first value that is not null. Later ones are not evaluated.
    Coalesce(Vec<Expr>),
    /// `body`, in which [`Subject`](Self::Subject) is `value`, evaluated once. With `per_element`,
    /// `value` is an array, and the result is the array of `body` for each of its elements.
    /// `body` refers to nothing else of the statement, so it is not among the operands.
    Apply {
        value: Box<Expr>,
        body: Box<Expr>,
        per_element: bool,
    },
    /// The value of the nearest [`Apply`](Self::Apply).
    Subject,
    /// `body`, in which each [`Local`](Self::Local) is one of `values`, evaluated once.
    Let {
        values: Vec<Expr>,
        body: Box<Expr>,
    },
    Local(usize),
    /// Only in a select list. It sees the rows that WHERE and HAVING keep.
    Window(Box<WindowCall>),
    /// The only column of the only row, or null if there is no row.
    Subquery(Box<Select>),
    Exists(Box<Select>),
    Quantified(Box<Quantified>),
}

/// The OR of a test over the rows of a subquery, as in `x IN (SELECT ...)`.
#[derive(Debug, Clone, PartialEq)]
pub struct Quantified {
    pub values: Vec<Expr>,
    pub query: Box<Select>,
    /// Belongs to no query: its input row is `values`, followed by a row of the subquery.
    pub test: Expr,
    /// The subquery may have one row at most, and without one the result is null.
    pub is_single: bool,
}

/// Where in the statement's text something starts, in bytes. It is no part of an expression's
/// meaning, so all locations are equal.
#[derive(Debug, Clone, Copy)]
pub struct Location(pub(crate) i32);

impl Location {
    pub const NONE: Self = Self(-1);

    pub fn offset(self) -> Option<usize> {
        self.0.try_into().ok()
    }
}

impl PartialEq for Location {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Expr {
    pub fn new(kind: ExprKind, ty: Type) -> Self {
        Self { kind, ty, typmod: Typmod::NONE, location: Location::NONE }
    }

    /// The direct operands. A subquery has none: its expressions are a level further in.
    pub fn operands(&self) -> Vec<&Expr> {
        use ExprKind::*;
        match &self.kind {
            Constant(_) | Parameter(_) | Column { .. } | Subquery(_) | Exists(_) => Vec::new(),
            Call { arguments: all, .. } | And(all) | Or(all) | Coalesce(all) => {
                all.iter().collect()
            }
            Subject | Local(_) => Vec::new(),
            Let { values, body } => values.iter().chain([&**body]).collect(),
            Window(call) => call.operands(),
            Apply { value, .. } => vec![value],
            Not(operand) | IsNull(operand) => vec![operand],
            Quantified(test) => test.values.iter().collect(),
            Case { branches, otherwise } => {
                let branches = branches.iter().flat_map(|(when, then)| [when, then]);
                branches.chain([&**otherwise]).collect()
            }
        }
    }

    pub fn operands_mut(&mut self) -> Vec<&mut Expr> {
        use ExprKind::*;
        match &mut self.kind {
            Constant(_) | Parameter(_) | Column { .. } | Subquery(_) | Exists(_) => Vec::new(),
            Call { arguments: all, .. } | And(all) | Or(all) | Coalesce(all) => {
                all.iter_mut().collect()
            }
            Subject | Local(_) => Vec::new(),
            Let { values, body } => values.iter_mut().chain([&mut **body]).collect(),
            Window(call) => call.operands_mut(),
            Apply { value, .. } => vec![value],
            Not(operand) | IsNull(operand) => vec![operand],
            Quantified(test) => test.values.iter_mut().collect(),
            Case { branches, otherwise } => {
                let branches = branches.iter_mut().flat_map(|(when, then)| [when, then]);
                branches.chain([&mut **otherwise]).collect()
            }
        }
    }

    /// Visits this expression and all within it, subqueries included. The second argument is
    /// `level` plus the number of queries entered, so a column of that depth belongs to the query
    /// `level` levels out of this one. The binder bounds a tree's height, so this cannot overflow.
    pub fn walk<'a>(&'a self, level: usize, visit: &mut impl FnMut(&'a Expr, usize)) {
        visit(self, level);
        self.operands().into_iter().for_each(|operand| operand.walk(level, visit));
        if let Some(query) = self.subquery() {
            query.walk(level + 1, visit);
        }
    }

    pub fn walk_mut(&mut self, level: usize, visit: &mut impl FnMut(&mut Expr, usize)) {
        visit(self, level);
        self.operands_mut().into_iter().for_each(|operand| operand.walk_mut(level, visit));
        if let Some(query) = self.subquery_mut() {
            query.walk_mut(level + 1, visit);
        }
    }

    /// The first such expression within this one, and outside its subqueries.
    pub fn find(&self, wanted: fn(&Expr) -> bool) -> Option<&Expr> {
        if wanted(self) {
            return Some(self);
        }
        self.operands().into_iter().find_map(|operand| operand.find(wanted))
    }

    pub fn is_window_call(&self) -> bool {
        matches!(self.kind, ExprKind::Window(_))
    }

    pub fn is_set_call(&self) -> bool {
        matches!(self.kind, ExprKind::Call { function, .. } if matches!(function.body, Body::SetReturning(_)))
    }

    pub fn is_volatile_call(&self) -> bool {
        matches!(self.kind, ExprKind::Call { function, .. } if function.volatility == Volatility::Volatile)
    }

    pub fn is_volatile(&self) -> bool {
        let mut found = false;
        self.walk(0, &mut |expr, _| found |= expr.is_volatile_call());
        found
    }

    /// The query that this expression itself runs.
    pub fn subquery(&self) -> Option<&Select> {
        match &self.kind {
            ExprKind::Subquery(query) | ExprKind::Exists(query) => Some(query),
            ExprKind::Quantified(test) => Some(&test.query),
            _ => None,
        }
    }

    pub fn subquery_mut(&mut self) -> Option<&mut Select> {
        match &mut self.kind {
            ExprKind::Subquery(query) | ExprKind::Exists(query) => Some(query),
            ExprKind::Quantified(test) => Some(&mut test.query),
            _ => None,
        }
    }
}
