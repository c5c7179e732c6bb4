//! A compiled body. Variables go by their slots, and loops and blocks by their labels' places.

use std::sync::Arc;
use unlatch_binder::Precedence;
use unlatch_catalog::{Routine, TableVersion};
use unlatch_types::{Oid, Severity, Shape, SqlState, Type, Typmod};

pub type Slot = usize;
/// A place in [`Program::sql`].
pub type SqlId = usize;
/// A place in [`Program::names`]. As a scope, it is the last name that is visible.
pub type NameId = usize;

pub struct Program {
    pub routine: Arc<Routine>,
    /// What an error's context calls it.
    pub title: String,
    pub result: Type,
    /// The fields of the result, if it is composite and they are known.
    pub shape: Option<Shape>,
    /// The routine's parameters come first.
    pub variables: Vec<Declared>,
    pub names: Vec<Name>,
    pub sql: Vec<Sql>,
    /// A function in SQL has none: it is its statements, in order.
    pub block: Option<Block>,
    pub precedence: Precedence,
    /// That of FOUND.
    pub found: Slot,
    /// A trigger's variables that the body mentions, each by its place in [`TRIGGER_VARIABLES`].
    pub trigger_variables: Vec<(usize, Slot)>,
    /// The tables and types that declarations rest on.
    pub dependencies: Vec<(Oid, TableVersion)>,
    pub may_end_transaction: bool,
    pub prints_strict_parameters: bool,
    /// Whether `too_many_rows` is among the extra checks.
    pub counts_rows: bool,
}

pub const TRIGGER_VARIABLES: [(&str, Type); 12] = [
    ("new", Type::Record),
    ("old", Type::Record),
    ("tg_name", Type::Name),
    ("tg_when", Type::Text),
    ("tg_level", Type::Text),
    ("tg_op", Type::Text),
    ("tg_relid", Type::Oid),
    ("tg_relname", Type::Name),
    ("tg_table_name", Type::Name),
    ("tg_table_schema", Type::Name),
    ("tg_nargs", Type::Int4),
    ("tg_argv", Type::Text.array_or_self()),
];

pub struct Declared {
    pub name: String,
    /// A `record` takes the fields of what is assigned to it, and `"any"` its type.
    pub ty: Type,
    pub typmod: Typmod,
    pub is_constant: bool,
    pub is_not_null: bool,
    pub initial: Option<Expression>,
    pub line: u32,
    pub cursor: Option<BoundCursor>,
}

pub struct BoundCursor {
    pub parameters: Vec<Slot>,
    pub declaration: SqlId,
}

pub struct Name {
    pub text: String,
    pub outer: Option<NameId>,
    pub meaning: Meaning,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    Variable(Slot),
    /// Every block and loop starts with a label, which may be empty.
    Block,
    Loop,
}

pub struct Sql {
    pub text: String,
    /// Where what the author wrote starts in it, and whether that is an expression.
    pub start: usize,
    pub is_expression: bool,
    pub scope: NameId,
}

#[derive(Clone, Copy)]
pub enum Expression {
    Variable(Slot),
    Sql(SqlId),
}

#[derive(Clone)]
pub struct Target {
    pub slot: Slot,
    pub field: Option<String>,
}

pub struct Block {
    pub label: NameId,
    pub declared: Vec<Slot>,
    pub body: Vec<Statement>,
    pub handlers: Vec<Handler>,
    /// Those of SQLSTATE and SQLERRM.
    pub error_slots: [Slot; 2],
}

pub struct Handler {
    /// `None` is OTHERS.
    pub conditions: Vec<Option<SqlState>>,
    pub body: Vec<Statement>,
}

pub struct Statement {
    pub line: u32,
    /// What an error's context calls it.
    pub title: &'static str,
    pub action: Action,
}

pub enum Action {
    Block(Block),
    Assign(Target, Expression),
    /// IF or CASE. The value of a CASE's subject is put in a slot, for its conditions to use.
    Choose {
        subject: Option<(Slot, Expression)>,
        branches: Vec<(Expression, Vec<Statement>)>,
        otherwise: Option<Vec<Statement>>,
    },
    Loop(NameId, Iteration, Vec<Statement>),
    /// EXIT or CONTINUE.
    Leave {
        label: NameId,
        continues: bool,
        condition: Option<Expression>,
    },
    Return(Option<Expression>),
    ReturnNext(Option<Expression>),
    ReturnQuery(Query),
    Raise(Box<Raise>),
    Assert(Expression, Option<Expression>),
    Run {
        query: Query,
        into: Vec<Target>,
        is_strict: bool,
    },
    Perform(SqlId),
    /// CALL or DO.
    Call(SqlId),
    Diagnostics {
        is_stacked: bool,
        items: Vec<(Target, Diagnostic)>,
    },
    Open(Slot, Opening),
    /// MOVE has no targets.
    Fetch {
        cursor: Slot,
        direction: Direction,
        count: Option<Expression>,
        into: Vec<Target>,
    },
    Close(Slot),
    EndTransaction {
        commits: bool,
        chain: bool,
    },
    Nothing,
}

pub enum Iteration {
    Forever,
    While(Expression),
    Range {
        slot: Slot,
        first: Expression,
        last: Expression,
        step: Option<Expression>,
        is_reversed: bool,
    },
    Rows(Vec<Target>, Query),
    Cursor {
        row: Slot,
        cursor: Slot,
        opening: Opening,
    },
    Elements {
        targets: Vec<Target>,
        slice: usize,
        array: Expression,
    },
}

pub enum Query {
    Static(SqlId),
    /// `prefix` goes before the text.
    Dynamic {
        prefix: &'static str,
        text: Expression,
        using: Vec<Expression>,
    },
}

pub struct Opening {
    pub arguments: Vec<(Slot, Expression)>,
    /// A DECLARE.
    pub query: Query,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Forward,
    Backward,
    Absolute,
    Relative,
    /// All rows, or with a negative sign all before.
    All(i64),
    Last,
}

pub struct Raise {
    pub severity: Severity,
    /// With its name as it was written.
    pub condition: Option<(SqlState, String)>,
    /// The pieces of text between which the values go.
    pub format: Vec<String>,
    pub values: Vec<Expression>,
    pub options: Vec<(Diagnostic, Expression)>,
}

/// What GET DIAGNOSTICS reads. RAISE sets most of them.
#[derive(Clone, Copy, PartialEq)]
pub enum Diagnostic {
    RowCount,
    RoutineOid,
    CallStack,
    State,
    Message,
    Detail,
    Hint,
    Context,
    Column,
    Constraint,
    Datatype,
    Table,
    Schema,
}

impl Program {
    /// The names that a scope sees, the innermost first.
    pub fn visible(&self, scope: NameId) -> impl Iterator<Item = (NameId, &Name)> + Clone {
        std::iter::successors(Some(scope), |&id| self.names[id].outer)
            .map(|id| (id, &self.names[id]))
    }

    /// The variable that the first names of a path mean, and how many of them do. Only a composite
    /// variable may be followed by more.
    pub fn resolve(&self, scope: NameId, path: &[impl AsRef<str>]) -> Option<(Slot, usize)> {
        let mut qualified = None;
        for (_, name) in self.visible(scope) {
            let is_called = |at: usize| path.get(at).is_some_and(|it| it.as_ref() == name.text);
            let Meaning::Variable(slot) = name.meaning else {
                match qualified.take().filter(|_| is_called(0)) {
                    Some(slot) => return Some((slot, 2)),
                    None => continue,
                }
            };
            let may_end = |count| path.len() == count || self.variables[slot].ty.is_composite();
            if is_called(0) && may_end(1) {
                return Some((slot, 1));
            }
            qualified = qualified.or((is_called(1) && may_end(2)).then_some(slot));
        }
        None
    }
}
