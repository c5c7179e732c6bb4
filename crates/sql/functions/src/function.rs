//! What the binder and the executor see of a function.

use crate::routine::Invocation;
use crate::{Accumulation, Context, Folding, RoutineId, Volatility};
use std::cmp::Ordering;
use std::fmt;
use unlatch_types::{Bump, Datum, Environment, Field, Oid, Result, Shape, SortOrder, Type, Typmod};

/// A function, an operator (whose name is its symbol) or the work of a cast. The registry holds
/// each once, so two are equal if they are at the same address.
#[derive(Clone, Copy)]
pub struct Function {
    pub name: &'static str,
    /// A prefix operator has one. `count(*)` has none. The binder calls an
    /// [instance](Self::instance) of a function that has polymorphic ones.
    pub arguments: &'static [Type],
    /// What a call may name the parameters. Empty if it may not.
    pub parameter_names: &'static [&'static str],
    /// The values of the last parameters, in text form, for a call that leaves them out.
    pub defaults: &'static [&'static str],
    /// Whether the last parameter takes one or more arguments.
    pub variadic: bool,
    /// For a variadic function: what `VARIADIC array` calls, with that array as the last argument.
    pub spread: Option<Scalar>,
    /// `"any"` for the functions behind casts and other syntax, whose caller knows the type.
    pub result: Type,
    /// Its OUT parameters. One names the result in FROM; several are the fields of a `record`.
    pub columns: &'static [(&'static str, Type)],
    pub volatility: Volatility,
    /// Whether a NULL argument makes the result NULL, or empty. The body sees to that itself.
    pub strict: bool,
    /// Set for the six comparison operators. An index can answer one if the argument types
    /// [share keys](Type::shares_keys_with).
    pub comparison: Option<Comparison>,
    pub body: Body,
    /// What an instance was made from.
    pub template: Option<&'static Function>,
    /// Set if the catalog defines it.
    pub routine: Option<RoutineId>,
    /// The extension without which a database lacks it.
    pub extension: Option<unlatch_types::Extension>,
}

impl Function {
    /// The modifier of the result, which for a `record` says what its fields are.
    pub fn result_typmod(&self) -> Typmod {
        if self.columns.len() > 1 { Self::shape_of(self.columns).typmod() } else { Typmod::NONE }
    }

    /// What the privileges on an extension's function are kept under. Its operators have none.
    pub fn member_oid(&self) -> Option<unlatch_types::Oid> {
        let Self { name, arguments, extension, .. } = *self.declared();
        let is_operator = name.starts_with(|it: char| it != '_' && it.is_ascii_punctuation());
        Some(extension.filter(|_| !is_operator)?.function_oid(name, arguments))
    }

    pub fn shape_of(columns: &[(&str, Type)]) -> Shape {
        Shape::anonymous(
            columns.iter().map(|&(name, ty)| Field::new(name, ty, Typmod::NONE)).collect(),
        )
    }

    /// Whether it is an aggregate that ranks its first arguments among the rows of its last ones,
    /// NULLs included.
    pub fn is_hypothetical(&self) -> bool {
        matches!(self.body, Body::Aggregate(body) if body.is_ordered_set)
            && self.declared().variadic
    }

    /// Its name, unless the catalog defines it: only a built-in's name says what it does.
    pub fn built_in_name(&self) -> &'static str {
        if self.routine.is_some() { "" } else { self.name }
    }

    /// The function as the registry has it.
    pub fn declared(&self) -> &Function {
        self.template.unwrap_or(self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub const fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::NotEqual => "<>",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        }
    }

    /// The comparison that says the same with its operands exchanged.
    pub const fn commuted(self) -> Self {
        match self {
            Self::Equal | Self::NotEqual => self,
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
        }
    }

    #[inline]
    pub const fn holds(self, ordering: Ordering) -> bool {
        match self {
            Self::Equal => ordering.is_eq(),
            Self::NotEqual => ordering.is_ne(),
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::GreaterOrEqual => ordering.is_ge(),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Body {
    Scalar(Scalar),
    Aggregate(Aggregate),
    SetReturning(SetReturning),
    Window(WindowFunction),
}

/// These look at other rows, so the executor computes them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumulativeDistribution,
    Tile,
    Lag,
    Lead,
    /// The first, if it has no second argument.
    NthValue,
    LastValue,
}

/// What a function gets besides its arguments.
pub struct Call<'c, 'a> {
    pub context: &'c mut dyn Context,
    /// Where variable-length results go.
    pub arena: &'a Bump,
    /// The actual types at this call. Only polymorphic functions read them.
    pub argument_types: &'c [Type],
    pub result_type: Type,
}

type RowFn = for<'a> fn(&mut Call<'_, 'a>, &[Datum<'a>]) -> Result<Datum<'a>>;
type BatchFn = for<'a> fn(&mut Call<'_, 'a>, &[&[Datum<'a>]], &mut [Datum<'a>]) -> Result<()>;

#[derive(Clone, Copy)]
pub enum Scalar {
    Native { row: RowFn, batch: BatchFn },
    Routine(Oid),
}

impl Scalar {
    /// The result for one row.
    #[inline]
    pub fn call<'a>(&self, call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
        match *self {
            Self::Native { row, .. } => row(call, arguments),
            Self::Routine(oid) => crate::routine::call(oid, call, arguments),
        }
    }

    /// The results for `out.len()` rows. Each argument is a column of that length, or a single
    /// value that stands for every row.
    #[inline]
    pub fn call_batch<'a>(
        &self,
        call: &mut Call<'_, 'a>,
        arguments: &[&[Datum<'a>]],
        out: &mut [Datum<'a>],
    ) -> Result<()> {
        match *self {
            Self::Native { batch, .. } => batch(call, arguments, out),
            Self::Routine(oid) => crate::routine::call_batch(oid, call, arguments, out),
        }
    }
}

/// What does the work of a function: code of ours, or what the catalog defines.
#[derive(Clone, Copy)]
pub(crate) enum Origin<N, D> {
    Native(N),
    Defined(D),
}

#[derive(Clone, Copy)]
pub struct Aggregate {
    pub(crate) start: Origin<StartAccumulator, &'static Folding>,
    pub(crate) argument_types: &'static [Type],
    /// Its last argument is written in WITHIN GROUP, and comes in that order, without NULLs.
    pub is_ordered_set: bool,
    pub(crate) compaction: Option<crate::grouped::Compaction>,
}

impl Aggregate {
    pub fn is_built_in(&self) -> bool {
        matches!(self.start, Origin::Native(_))
    }

    /// The state of a group without rows.
    pub fn start(&self) -> Accumulation {
        match self.start {
            Origin::Native(start) => Accumulation::Native(start(self.argument_types)),
            Origin::Defined(folding) => folding.start(),
        }
    }

    /// The form to use over a window whose start moves.
    pub fn sliding(self) -> Self {
        match self.start {
            Origin::Defined(&Folding { sliding: Some(folding), .. }) => {
                Self { start: Origin::Defined(folding), ..self }
            }
            _ => self,
        }
    }
}

/// The state of one aggregate for one group. It borrows nothing from its input.
pub trait Accumulator: Send {
    /// Takes in `rows` rows. Each argument is a column of exactly that length, NULLs included.
    fn update(
        &mut self,
        arguments: &[&[Datum<'_>]],
        rows: usize,
        environment: &dyn Environment,
    ) -> Result<()>;

    /// Gives up rows that it has taken in. False if it cannot do so exactly, and then it is of no
    /// further use. One that depends on the order of its rows says so even when given none.
    fn retract(&mut self, _arguments: &[&[Datum<'_>]], _rows: usize) -> Result<bool> {
        Ok(false)
    }

    /// Tells an ordered-set aggregate how many rows it is about to take in, and in which order.
    fn expect(&mut self, _rows: u64, _order: &mut dyn Iterator<Item = SortOrder>) {}

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>>;
}

pub(crate) type StartFn = for<'a> fn(&mut Call<'_, 'a>, &[Datum<'a>]) -> Result<Box<dyn Generator>>;

#[derive(Clone, Copy)]
pub struct SetReturning {
    pub(crate) start: Origin<StartFn, Oid>,
    pub(crate) argument_types: &'static [Type],
    pub(crate) result_type: Type,
    pub(crate) strict: bool,
}

impl SetReturning {
    pub fn start<'a>(
        &self,
        context: &mut dyn Context,
        arena: &'a Bump,
        arguments: &[Datum<'a>],
    ) -> Result<Box<dyn Generator>> {
        if self.strict && arguments.iter().any(|argument| argument.is_null()) {
            return Ok(Box::new(NoRows));
        }
        let &Self { argument_types, result_type, .. } = self;
        match self.start {
            Origin::Native(start) => {
                start(&mut Call { context, arena, argument_types, result_type }, arguments)
            }
            Origin::Defined(routine) => context
                .routines()
                .start(Invocation { routine, argument_types, result_type }, arguments),
        }
    }
}

/// The rows that one call of a set-returning function has left. It borrows nothing.
pub trait Generator: Send {
    /// Writes the next values to the start of `out` and counts them. Fewer than `out.len()` means
    /// that they were the last.
    fn fill<'a>(&mut self, arena: &'a Bump, out: &mut [Datum<'a>]) -> Result<usize>;
}

struct NoRows;

impl Generator for NoRows {
    fn fill<'a>(&mut self, _arena: &'a Bump, _out: &mut [Datum<'a>]) -> Result<usize> {
        Ok(0)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl std::hash::Hash for Function {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl Eq for Function {}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments: Vec<_> = self.arguments.iter().map(|ty| ty.name()).collect();
        write!(f, "{}({})", self.name, arguments.join(", "))
    }
}

type StartAccumulator = fn(&'static [Type]) -> Box<dyn Accumulator>;
