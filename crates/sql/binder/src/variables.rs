//! The variables of a routine, as its statements see them. Each one that is used is a parameter.

use crate::binder::Binder;
use crate::error::{At, malformed, required};
use crate::expression::Substitution;
use crate::query::{Range, position_or_push, reference_parts};
use crate::{
    Environment, Expr, ExprKind, FunctionRows, Location, OutputColumn, Parameters, Source,
};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{ColumnRef, FuncCall, RangeVar};
use std::sync::Arc;
use unlatch_catalog::{Column, Routine, StoredSql};
use unlatch_functions::{CastContext, Construct, cast_through_text};
use unlatch_types::{Result, Shape, SqlError, SqlState, Type, Typmod};

/// `"…"((variable)[1].field, value)` is the variable with that part replaced.
pub const PART_ASSIGNMENT: &str = ":=";

#[derive(Debug, Clone, PartialEq)]
pub enum VariableName {
    /// It may go on to a field, or to `*`, which is an empty name.
    Path(Vec<String>),
    /// `$1` is 1.
    Number(usize),
    /// A trigger's transition table. Its slot is 0 for the old rows, and 1 for the new.
    Table(String),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Variable {
    pub slot: usize,
    pub ty: Type,
    pub typmod: Typmod,
}

/// A variable, and whether the last name of the path is a field of it.
pub type Found = (Variable, bool);

/// What a name means if both a column and a variable have it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Precedence {
    #[default]
    Neither,
    Column,
    Variable,
}

pub trait Variables {
    fn find(&self, name: &VariableName) -> Option<Found>;

    fn precedence(&self) -> Precedence;

    /// What the statement's other names meant when it was written, if that is kept.
    fn stored(&self) -> Option<&Arc<StoredSql>> {
        None
    }
}

/// What a statement asked of its variables. It holds for any that give the same answers.
#[derive(Debug, Clone, Default)]
pub struct VariableUse {
    pub parameters: Vec<Variable>,
    answers: Vec<(VariableName, Option<Found>)>,
    precedence: Precedence,
}

impl VariableUse {
    pub fn holds_for(&self, variables: &dyn Variables) -> bool {
        self.precedence == variables.precedence()
            && self.answers.iter().all(|(name, answer)| variables.find(name) == *answer)
    }
}

/// The variables of a function in SQL. A slot is a position among all its parameters.
pub struct Arguments<'r> {
    pub routine: &'r Routine,
    pub types: &'r [Type],
    pub stored: Option<&'r Arc<StoredSql>>,
}

impl Variables for Arguments<'_> {
    fn find(&self, name: &VariableName) -> Option<Found> {
        let inputs = self.routine.parameters.iter().enumerate().filter(|it| it.1.mode.is_input());
        let variable = |(slot, _)| Variable { slot, ty: self.types[slot], typmod: Typmod::NONE };
        let named = |name: &str| inputs.clone().find(|it| it.1.name == name).map(variable);
        let field_of = |name| named(name).filter(|it| it.ty.is_composite()).map(|it| (it, true));
        let is_own = |name: &String| *name == self.routine.name;
        match name {
            VariableName::Number(number) => {
                Some((variable(inputs.clone().nth(number.checked_sub(1)?)?), false))
            }
            VariableName::Path(path) => match &path[..] {
                [name] => Some((named(name)?, false)),
                [own, name]
                    if is_own(own)
                        && !name.is_empty()
                        && let Some(it) = named(name) =>
                {
                    Some((it, false))
                }
                [name, _] => field_of(name),
                [own, name, _] if is_own(own) => field_of(name),
                _ => None,
            },
            VariableName::Table(_) => None,
        }
    }

    fn precedence(&self) -> Precedence {
        Precedence::Column
    }

    fn stored(&self) -> Option<&Arc<StoredSql>> {
        self.stored
    }
}

/// The type of each parameter of a routine, in a call whose arguments have these.
pub fn actual_types(routine: &Routine, arguments: &[Type]) -> Result<Vec<Type>> {
    let declared: Vec<_> = routine.passed().map(|it| it.ty).collect();
    let plain: Vec<_> = arguments.iter().map(|ty| ty.uncollated()).collect();
    let (substitution, mut given) = (Substitution::infer(&declared, &plain), arguments.iter());
    let actual = |it: &unlatch_catalog::Parameter| match &substitution {
        _ if it.mode.is_input() || routine.is_procedure => required(given.next().copied()),
        Some(substitution) => substitution.apply(it.ty),
        None => Ok(it.ty),
    };
    routine.parameters.iter().map(actual).collect()
}

/// Converts `$1` as PL/pgSQL does: by a cast that an assignment allows, or else through its text.
pub fn conversion(
    environment: &mut dyn Environment,
    (from, from_typmod): (Type, Typmod),
    (to, typmod): (Type, Typmod),
) -> Result<Expr> {
    let mut binder = Binder::new(environment, Parameters::None, "");
    let mut value = Expr { typmod: from_typmod, ..Expr::new(ExprKind::Parameter(0), from) };
    if !binder.can_convert(from, to, CastContext::Assignment) {
        let read = Expr::call(cast_through_text(from, to.base()), vec![value], to.base());
        value = binder.constrained(read)?;
    }
    binder.assign(value, &Column { typmod, ..Column::new("", to) })
}

impl Binder<'_> {
    fn look_up(&mut self, name: VariableName) -> Option<Found> {
        let variables = self.variables.filter(|_| self.takes_parameters())?;
        let (answer, usage) = (variables.find(&name), &mut self.variable_use);
        position_or_push(&mut usage.answers, (name, answer));
        answer
    }

    pub(crate) fn take_variable_use(&mut self) -> Option<Arc<VariableUse>> {
        let precedence = self.variables?.precedence();
        Some(Arc::new(VariableUse { precedence, ..std::mem::take(&mut self.variable_use) }))
    }

    fn value_of(&mut self, variable: Variable, location: Location) -> Expr {
        let number = position_or_push(&mut self.variable_use.parameters, variable);
        let (kind, Variable { ty, typmod, .. }) = (ExprKind::Parameter(number), variable);
        Expr { kind, ty, typmod, location }
    }

    pub(crate) fn numbered_variable(&mut self, number: i32, location: Location) -> Option<Expr> {
        let (variable, _) = self.look_up(VariableName::Number(number.try_into().ok()?))?;
        Some(self.value_of(variable, location))
    }

    /// The variable, or the field of one, that a reference means. For `name.*` it is the whole.
    pub(crate) fn variable(&mut self, reference: &ColumnRef) -> Result<Option<Expr>> {
        let Some(variables) = self.variables else { return Ok(None) };
        let (location, (mut path, last)) =
            (Location(reference.location), reference_parts(reference)?);
        if path.is_empty() && last.is_none() {
            // A bare `*` is not the name of a parameter that has none.
            return Ok(None);
        }
        path.push(last.unwrap_or_default());
        let name = VariableName::Path(path.iter().map(|&part| part.to_owned()).collect());
        let Some((variable, is_field)) = self.look_up(name) else { return Ok(None) };
        let shape = Shape::of(variable.ty, variable.typmod);
        let field = shape.zip(last).and_then(|(shape, name)| shape.fields().find(name));
        let lacks_field = is_field && last.is_some() && field.is_none();
        match variables.precedence() {
            Precedence::Variable if !lacks_field => {}
            _ if !self.names_column(reference) => {}
            Precedence::Neither if !lacks_field => return Err(ambiguous(&path).at(location)),
            _ => return Ok(None),
        }
        let value = self.value_of(variable, location);
        if !is_field {
            return Ok(Some(value));
        }
        let record = path[path.len() - 2];
        match (shape, last, field) {
            (None, ..) => Err(unassigned_record(record)),
            (_, None, _) => Ok(Some(value)),
            (.., Some((place, field))) => Ok(Some(value.field(place, field))),
            (_, Some(name), None) => Err(no_such_field(record, name).at(location)),
        }
    }

    /// The name of a cursor, or the variable that holds it.
    pub(crate) fn cursor_name(&mut self, written: &str) -> Expr {
        match self.look_up(VariableName::Path(vec![written.to_owned()])) {
            Some((variable, _)) if variable.ty == Type::Refcursor => {
                self.value_of(variable, Location::NONE)
            }
            _ => Expr::text(written),
        }
    }

    pub(crate) fn is_part_assignment(&self, call: &FuncCall) -> bool {
        let name = call.funcname().first().and_then(Node::as_str);
        self.variables.is_some() && name == Some(PART_ASSIGNMENT) && call.args().len() == 2
    }

    pub(crate) fn part_assignment(&mut self, call: &FuncCall) -> Result<Expr> {
        let (Some(Node::A_Indirection(target)), Some(value)) =
            (call.args().first(), call.args().get(1))
        else {
            return Err(malformed());
        };
        let (old, new) = (self.expression(target.arg())?, self.expression(value)?);
        let column = Column::new(crate::query::column_name(target.arg()), old.ty);
        self.assign_part(old, &column, target.indirection(), new)
    }

    /// The rows of a trigger's transition table, if a name in FROM means one.
    pub(crate) fn transition_table(&mut self, name: &RangeVar) -> Option<(Source, Range)> {
        let called = name.relname().filter(|_| name.schemaname().is_none())?;
        let (Variable { slot, ty, .. }, _) =
            self.look_up(VariableName::Table(called.to_owned()))?;
        let function = Construct::TransitionRows.function().instance(&[Type::Bool], ty);
        let calls = vec![Expr::call(function, vec![Expr::boolean(slot == 0)], ty)];
        let (mut values, mut columns) = (Vec::new(), Vec::new());
        for (place, field) in ty.fields()?.iter() {
            let value = Expr::column(0, 0, ty, Typmod::NONE).field(place, field);
            columns.push(OutputColumn::computed(&field.name, &value));
            values.push(value);
        }
        let rows = FunctionRows { calls, values };
        Some((Source::Functions(rows.into()), Range::new(Some(called), columns)))
    }
}

fn ambiguous(path: &[&str]) -> SqlError {
    let message = format!("column reference \"{}\" is ambiguous", path.join("."));
    SqlError::new(SqlState::AMBIGUOUS_COLUMN, message)
        .with_detail("It could refer to either a PL/pgSQL variable or a table column.")
}

pub fn unassigned_record(name: &str) -> SqlError {
    let message = format!("record \"{name}\" is not assigned yet");
    SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
        .with_detail("The tuple structure of a not-yet-assigned record is indeterminate.")
}

pub fn no_such_field(record: &str, field: &str) -> SqlError {
    let message = format!("record \"{record}\" has no field \"{field}\"");
    SqlError::new(SqlState::UNDEFINED_COLUMN, message)
}
