//! Expressions as the executor evaluates them.

use crate::Node;
use unlatch_functions::{Comparison, Function, Scalar, Volatility};
use unlatch_types::{OwnedDatum, Type};

#[derive(Clone)]
pub enum Expr {
    Constant(OwnedDatum),
    Parameter(usize),
    /// A column of the node's input.
    Column(usize),
    /// One of the [`Subquery::arguments`] of the subquery that this is in, or a slot that a loop
    /// join fills.
    Outer(usize),
    Call(Box<Call>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Not(Box<Expr>),
    IsNull(Box<Expr>),
    /// Conditions with their results. If none holds, the result is NULL.
    Case(Vec<(Expr, Expr)>),
    Coalesce(Vec<Expr>),
    Apply(Box<Apply>),
    Let(Box<Let>),
    Subquery(Box<Subquery>),
    Quantified(Box<Quantified>),
}

/// `body`, whose input has a column for each of `inputs`.
#[derive(Clone)]
pub struct Let {
    pub inputs: Vec<Expr>,
    pub body: Expr,
}

/// `body`, whose input is one column: `value`, or the elements of that array.
#[derive(Clone)]
pub struct Apply {
    pub value: Expr,
    pub body: Expr,
    /// For an array: its type, and that of `body`.
    pub per_element: Option<(Type, Type)>,
}

#[derive(Clone)]
pub struct Call {
    pub function: &'static Function,
    pub body: Scalar,
    pub arguments: Vec<Expr>,
    pub argument_types: Vec<Type>,
    pub result_type: Type,
}

#[derive(Clone)]
pub struct Subquery {
    pub kind: SubqueryKind,
    pub node: Node,
    /// The values that it takes from the queries around it.
    pub arguments: Vec<Expr>,
    /// Without arguments it runs once, and this is where its result is kept.
    pub cache_slot: Option<usize>,
    pub is_volatile: bool,
}

/// The OR of a test over the rows of a subquery, or if that is scalar, the test of its one row.
#[derive(Clone)]
pub struct Quantified {
    pub values: Vec<Expr>,
    pub subquery: Subquery,
    /// Its input is `values`, followed by as many columns of the subquery.
    pub test: Expr,
    /// Unless there are none, the test is that all these are equal.
    pub keys: Vec<TestKey>,
}

#[derive(Clone)]
pub struct TestKey {
    /// Computed from the values.
    pub value: Expr,
    /// Computed from a row of the subquery.
    pub row: Expr,
    pub ty: Type,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SubqueryKind {
    Scalar,
    Exists,
}

/// Expressions over a stored row, of which only the columns in use are decoded.
#[derive(Clone, Default)]
pub struct RowExprs {
    /// The table's column for each column of the input.
    pub columns: Vec<usize>,
    pub values: Vec<Expr>,
}

impl RowExprs {
    /// Takes expressions that number columns as the table does.
    pub fn new(mut values: Vec<Expr>) -> Self {
        let mut columns = Vec::new();
        for value in &mut values {
            value.replace_columns(|column| Expr::Column(position_or_push(&mut columns, column)));
        }
        Self { columns, values }
    }

    /// With their columns numbered as the table's are.
    pub(crate) fn over_table(&self) -> impl Iterator<Item = Expr> {
        self.values.iter().cloned().map(|mut value| {
            value.replace_columns(|at| Expr::Column(self.columns[at]));
            value
        })
    }
}

pub(crate) fn position_or_push<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|listed| *listed == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

impl Expr {
    pub(crate) const NULL: Self = Self::Constant(OwnedDatum::Null);

    pub(crate) const fn boolean(value: bool) -> Self {
        Self::Constant(OwnedDatum::Bool(value))
    }

    pub(crate) fn operands(&self) -> Vec<&Self> {
        match self {
            Self::Constant(_) | Self::Parameter(_) | Self::Column(_) | Self::Outer(_) => Vec::new(),
            Self::Call(call) => call.arguments.iter().collect(),
            Self::Apply(apply) => vec![&apply.value],
            Self::Let(it) => it.inputs.iter().collect(),
            Self::Subquery(subquery) => subquery.arguments.iter().collect(),
            Self::Quantified(test) => test.values.iter().chain(&test.subquery.arguments).collect(),
            Self::And(all) | Self::Or(all) | Self::Coalesce(all) => all.iter().collect(),
            Self::Not(operand) | Self::IsNull(operand) => vec![operand],
            Self::Case(branches) => branches.iter().flat_map(|(when, then)| [when, then]).collect(),
        }
    }

    pub(crate) fn operands_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Constant(_) | Self::Parameter(_) | Self::Column(_) | Self::Outer(_) => Vec::new(),
            Self::Call(call) => call.arguments.iter_mut().collect(),
            Self::Apply(apply) => vec![&mut apply.value],
            Self::Let(it) => it.inputs.iter_mut().collect(),
            Self::Subquery(subquery) => subquery.arguments.iter_mut().collect(),
            Self::Quantified(test) => {
                test.values.iter_mut().chain(&mut test.subquery.arguments).collect()
            }
            Self::And(all) | Self::Or(all) | Self::Coalesce(all) => all.iter_mut().collect(),
            Self::Not(operand) | Self::IsNull(operand) => vec![operand],
            Self::Case(branches) => {
                branches.iter_mut().flat_map(|(when, then)| [when, then]).collect()
            }
        }
    }

    pub(crate) fn replace_columns(&mut self, mut replace: impl FnMut(usize) -> Self) {
        let mut unvisited = vec![self];
        while let Some(expr) = unvisited.pop() {
            match expr {
                Self::Column(column) => *expr = replace(*column),
                _ => unvisited.extend(expr.operands_mut().into_iter().rev()),
            }
        }
    }

    /// The columns that it reads, some perhaps twice.
    pub(crate) fn columns(&self) -> Vec<usize> {
        let mut columns = Vec::new();
        self.contains(|expr| {
            if let Self::Column(column) = expr {
                columns.push(*column);
            }
            false
        });
        columns
    }

    /// Reads `a < b` and the like, if keys of the returned type compare as the operator does.
    pub(crate) fn as_comparison(&self) -> Option<(Comparison, [&Self; 2], Type)> {
        let Self::Call(call) = self else { return None };
        let ([left, right], &[ty, other]) = (&call.arguments[..], &call.argument_types[..]) else {
            return None;
        };
        Some((call.function.comparison.filter(|_| ty.shares_keys_with(other))?, [left, right], ty))
    }

    /// Reads `value = ANY (array)`, if keys of the returned type, the elements', compare alike.
    pub(crate) fn as_membership(&self) -> Option<(&Self, &Self, Type)> {
        let Self::Call(call) = self else { return None };
        let [value, array, Self::Constant(is_all), Self::Constant(operator), _] =
            &call.arguments[..]
        else {
            return None;
        };
        let element = call.argument_types[1].element()?;
        let is_equality = call.function.built_in_name() == "any"
            && *is_all == OwnedDatum::Bool(false)
            && *operator == OwnedDatum::text("=");
        (is_equality && element.shares_keys_with(call.argument_types[0]))
            .then_some((value, array, element))
    }

    /// Reads `column = value` and the like, where the value is at hand and compares as the type's do.
    #[inline]
    pub fn as_plain_test(&self, wanted: Comparison) -> Option<(usize, &Self, Type)> {
        match self.as_comparison()? {
            (
                comparison,
                [&Self::Column(column), value @ (Self::Constant(_) | Self::Parameter(_))],
                ty,
            ) if comparison == wanted && !ty.contains(|part| part == Type::Record) => {
                Some((column, value, ty))
            }
            _ => None,
        }
    }

    /// The conditions that it is the AND of.
    pub(crate) fn conjuncts(&self) -> &[Self] {
        if let Self::And(all) = self { all } else { std::slice::from_ref(self) }
    }

    /// Whether the two are sure to have the same value.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let is_alike = match (self, other) {
            (Self::Constant(OwnedDatum::Float(one)), Self::Constant(OwnedDatum::Float(other))) => {
                return one.to_bits() == other.to_bits();
            }
            (Self::Constant(one), Self::Constant(other)) => return one == other,
            (Self::Parameter(one), Self::Parameter(other))
            | (Self::Column(one), Self::Column(other))
            | (Self::Outer(one), Self::Outer(other)) => return one == other,
            (Self::Call(one), Self::Call(other)) => {
                one.function.declared() == other.function.declared()
                    && one.function.volatility != Volatility::Volatile
                    && (&one.argument_types, one.result_type)
                        == (&other.argument_types, other.result_type)
            }
            (Self::And(_), Self::And(_))
            | (Self::Or(_), Self::Or(_))
            | (Self::Not(_), Self::Not(_))
            | (Self::IsNull(_), Self::IsNull(_))
            | (Self::Case(_), Self::Case(_))
            | (Self::Coalesce(_), Self::Coalesce(_)) => true,
            _ => false,
        };
        is_alike && {
            let (one, other) = (self.operands(), other.operands());
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| one.is_same(other))
        }
    }

    pub(crate) fn as_equality(&self) -> Option<([&Self; 2], Type)> {
        let (comparison, operands, ty) = self.as_comparison()?;
        (comparison == Comparison::Equal).then_some((operands, ty))
    }

    pub(crate) fn contains(&self, mut wanted: impl FnMut(&Self) -> bool) -> bool {
        let mut unvisited = vec![self];
        while let Some(expr) = unvisited.pop() {
            if wanted(expr) {
                return true;
            }
            unvisited.extend(expr.operands());
        }
        false
    }

    pub(crate) fn is_volatile(&self) -> bool {
        self.contains(|expr| match expr {
            Self::Call(call) => call.function.volatility == Volatility::Volatile,
            // One of its inputs is, or it would not be needed.
            Self::Let(_) => true,
            Self::Subquery(subquery) => subquery.is_volatile && subquery.cache_slot.is_none(),
            Self::Quantified(test) => {
                test.subquery.is_volatile && test.subquery.cache_slot.is_none()
            }
            _ => false,
        })
    }

    pub(crate) fn reads_input(&self) -> bool {
        self.contains(|expr| matches!(expr, Self::Column(_)))
    }

    pub(crate) fn reads_outer(&self) -> bool {
        self.contains(|expr| matches!(expr, Self::Outer(_)))
    }

    /// Whether it has one value for a whole scan.
    pub(crate) fn is_invariant(&self) -> bool {
        !self.reads_input() && !self.is_volatile()
    }
}
