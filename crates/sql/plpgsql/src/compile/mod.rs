//! From a routine to a [`Program`]: the cursor over its tokens, and its names.

mod block;
mod cursor;
mod loops;
mod raise;
mod sql;
mod statement;

pub use raise::unknown_condition;

use crate::Host;
use crate::lexer::{self, Kind, Token};
use crate::tree::*;
use std::sync::Arc;
use unlatch_binder::{Precedence, output_names, parse, quote_identifier};
use unlatch_catalog::{Routine, RoutineBody};
use unlatch_types::{Field, Result, Shape, SqlError, SqlState, Type, Typmod};

struct Compiler<'c> {
    host: &'c mut dyn Host,
    source: &'c str,
    tokens: Vec<Token>,
    next: usize,
    program: Program,
    scope: NameId,
    /// Whether the syntax of the SQL is checked now, rather than when it is reached.
    checks_sql: bool,
}

/// `types` are those of the routine's parameters. A trigger's `result` is its table's row type.
pub fn compile(
    host: &mut dyn Host,
    routine: &Arc<Routine>,
    types: &[Type],
    result: Type,
    checks_sql: bool,
) -> Result<Program> {
    let mut program = outline(routine, types, result);
    let statement =
        |text: &str| Sql { text: text.to_owned(), start: 0, is_expression: false, scope: 0 };
    match &routine.body {
        RoutineBody::Plpgsql(source) => {
            let tokens = lexer::tokens(source)?;
            let mut compiler =
                Compiler { host, source, tokens, next: 0, program, scope: 0, checks_sql };
            return match compiler.body() {
                Ok(()) => Ok(compiler.program),
                Err(error) if error.position.is_some() || error.internal.is_some() => {
                    Err(error.within(source))
                }
                Err(error) => Err(error.with_context(format_args!(
                    "compilation of PL/pgSQL function \"{}\" near line {}",
                    routine.name,
                    compiler.peek().line
                ))),
            };
        }
        RoutineBody::Sql(source) => {
            let parsed = parse(source).map_err(|error| error.within(source))?;
            program.sql = (0..parsed.len()).map(|index| statement(parsed.text(index))).collect();
        }
        _ => {
            program.sql = routine.stored_statements().iter().map(|it| statement(&it.text)).collect()
        }
    }
    Ok(program)
}

/// A program that has its parameters, and no body yet.
fn outline(routine: &Arc<Routine>, types: &[Type], result: Type) -> Program {
    let parameters = routine.parameters.iter().zip(types);
    let outputs = parameters.clone().filter(|it| it.0.mode.is_output()).map(|it| it.1.uncollated());
    let fields: Vec<_> = output_names(routine)
        .zip(outputs)
        .map(|(name, ty)| Field::new(name, ty, Typmod::NONE))
        .collect();
    let shape = match result {
        Type::Record if fields.len() > 1 || routine.is_procedure => Some(Shape::anonymous(fields)),
        _ => Shape::named(result),
    };
    let inputs: Vec<_> = routine.inputs().map(|it| it.ty.to_string()).collect();
    let title = match (&routine.body, routine.oid.0) {
        (RoutineBody::Plpgsql(_), 0) => format!("PL/pgSQL function {}", routine.name),
        (RoutineBody::Plpgsql(_), _) => {
            format!("PL/pgSQL function {}({})", quote_identifier(&routine.name), inputs.join(","))
        }
        _ => format!("SQL function \"{}\"", routine.name),
    };
    Program {
        routine: routine.clone(),
        title,
        result,
        shape,
        variables: parameters.map(|(it, &ty)| Declared::new(&it.name, ty)).collect(),
        names: vec![Name { text: routine.name.clone(), outer: None, meaning: Meaning::Block }],
        sql: Vec::new(),
        block: None,
        precedence: Precedence::Neither,
        found: 0,
        trigger_variables: Vec::new(),
        dependencies: Vec::new(),
        may_end_transaction: false,
        prints_strict_parameters: false,
        counts_rows: false,
    }
}

impl Declared {
    fn new(name: &str, ty: Type) -> Self {
        let (name, typmod) = (name.to_owned(), Typmod::NONE);
        Self {
            name,
            ty,
            typmod,
            is_constant: false,
            is_not_null: false,
            initial: None,
            line: 0,
            cursor: None,
        }
    }
}

impl Compiler<'_> {
    fn body(&mut self) -> Result<()> {
        let routine = self.program.routine.clone();
        for (slot, parameter) in routine.parameters.iter().enumerate() {
            self.add_name(&format!("${}", slot + 1), Meaning::Variable(slot));
            if !parameter.name.is_empty() {
                self.check_new_name(&parameter.name).map_err(|_| {
                    let message =
                        format!("parameter name \"{}\" used more than once", parameter.name);
                    SqlError::new(SqlState::INVALID_FUNCTION_DEFINITION, message)
                })?;
                self.add_name(&parameter.name, Meaning::Variable(slot));
            }
        }
        if routine.result.is_polymorphic() {
            self.declare(Declared::new("$0", self.program.result));
        }
        for (place, &(name, ty)) in TRIGGER_VARIABLES.iter().enumerate() {
            if routine.result == Type::Trigger
                && self.tokens.iter().any(|it| it.name() == Some(name))
            {
                let slot = self.declare(Declared::new(name, ty));
                self.program.trigger_variables.push((place, slot));
            }
        }
        self.program.found = self.declare(Declared::new("found", Type::Bool));
        self.options()?;
        let label = self.label()?;
        self.program.block = Some(self.block(&label)?);
        self.take(";");
        if self.peek().kind == Kind::End { Ok(()) } else { Err(self.unexpected()) }
    }

    fn options(&mut self) -> Result<()> {
        for name in ["variable_conflict", "print_strict_params"] {
            let value = self.host.setting(&format!("plpgsql.{name}")).unwrap_or_default();
            self.set_option(name, &value.to_ascii_lowercase());
        }
        self.program.counts_rows =
            crate::run::severity_of_check(self.host, "too_many_rows").is_some();
        while self.take("#") {
            let (name, value) = (self.name()?, self.name()?);
            if !self.set_option(&name, &value) {
                return Err(self.error(format!("unrecognized option {name} {value}")));
            }
        }
        Ok(())
    }

    /// False if there is no such option.
    fn set_option(&mut self, name: &str, value: &str) -> bool {
        match (name, value) {
            ("variable_conflict", "error") => self.program.precedence = Precedence::Neither,
            ("variable_conflict", "use_variable") => self.program.precedence = Precedence::Variable,
            ("variable_conflict", "use_column") => self.program.precedence = Precedence::Column,
            ("print_strict_params", _) if let Some(prints) = unlatch_types::parse_bool(value) => {
                self.program.prints_strict_parameters = prints;
            }
            // It prints to PostgreSQL's log.
            ("option", "dump") => {}
            _ => return false,
        }
        true
    }

    fn ahead(&self, distance: usize) -> &Token {
        &self.tokens[(self.next + distance).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> &Token {
        self.ahead(0)
    }

    /// Passes over the next token, if it is this keyword or symbol.
    fn take(&mut self, text: &str) -> bool {
        let is_next = self.peek().is(text);
        self.next += usize::from(is_next);
        is_next
    }

    /// What goes with the keyword that is next, which is passed over.
    fn take_one<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|choice| self.take(choice.0)).map(|choice| choice.1)
    }

    fn take_assignment(&mut self) -> bool {
        self.take(":=") || self.take("=")
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.take(text) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn name(&mut self) -> Result<String> {
        let name = self.peek().name().ok_or_else(|| self.unexpected())?.to_owned();
        self.next += 1;
        Ok(name)
    }

    fn string(&mut self) -> Result<String> {
        if self.peek().kind != Kind::String {
            return Err(self.unexpected());
        }
        self.next += 1;
        unlatch_binder::string_literal(&self.source[self.tokens[self.next - 1].span.clone()])
    }

    /// The names, with dots between them, that are next.
    fn peek_path(&self) -> Vec<String> {
        let part = |count: usize| {
            self.ahead(2 * count).name().filter(|_| count == 0 || self.ahead(2 * count - 1).is("."))
        };
        (0..).map_while(part).map(str::to_owned).collect()
    }

    /// Points at the next token.
    fn located(&self, state: SqlState, message: impl Into<String>) -> SqlError {
        let position = self.source[..self.peek().span.start].chars().count() as u32 + 1;
        SqlError::new(state, message).with_position(position)
    }

    fn error(&self, message: impl Into<String>) -> SqlError {
        self.located(SqlState::SYNTAX_ERROR, message)
    }

    fn complaint(&self, problem: &str) -> SqlError {
        self.error(match self.peek().kind {
            Kind::End => format!("{problem} at end of input"),
            _ => format!("{problem} at or near \"{}\"", &self.source[self.peek().span.clone()]),
        })
    }

    fn unexpected(&self) -> SqlError {
        self.complaint("syntax error")
    }

    fn add_name(&mut self, text: &str, meaning: Meaning) -> NameId {
        self.program.names.push(Name { text: text.to_owned(), outer: Some(self.scope), meaning });
        self.scope = self.program.names.len() - 1;
        self.scope
    }

    fn declare(&mut self, variable: Declared) -> Slot {
        let slot = self.program.variables.len();
        self.add_name(&variable.name, Meaning::Variable(slot));
        self.program.variables.push(variable);
        slot
    }

    /// Compiles what follows a new label, whose names end with it.
    fn labelled<T>(
        &mut self,
        label: &str,
        meaning: Meaning,
        compile: impl FnOnce(&mut Self, NameId) -> Result<T>,
    ) -> Result<T> {
        let (outer, id) = (self.scope, self.add_name(label, meaning));
        let compiled = compile(self, id);
        self.scope = outer;
        compiled
    }

    fn check_new_name(&self, name: &str) -> Result<()> {
        let mut own = self
            .program
            .visible(self.scope)
            .take_while(|it| matches!(it.1.meaning, Meaning::Variable(_)));
        if own.any(|it| it.1.text == name) {
            Err(self.complaint("duplicate declaration"))
        } else {
            Ok(())
        }
    }

    /// The variable or the field that is next, and the names that are left of its path.
    fn peek_target(&self) -> Option<(Target, usize)> {
        let path = self.peek_path();
        let (slot, used) = self.program.resolve(self.scope, &path)?;
        Some((Target { slot, field: path.get(used).cloned() }, 2 * path.len().min(used + 1) - 1))
    }

    fn variable(&mut self) -> Result<Target> {
        let unknown = || match self.peek().name() {
            Some(_) => {
                self.error(format!("\"{}\" is not a known variable", self.peek_path().join(".")))
            }
            None => self.unexpected(),
        };
        let (target, tokens) = self.peek_target().ok_or_else(unknown)?;
        self.next += tokens;
        Ok(target)
    }

    /// A variable that may be assigned to.
    fn target(&mut self) -> Result<Target> {
        let target = self.variable()?;
        self.program.variables[target.slot].check_assignable().map(|()| target)
    }

    /// One composite variable, or any number of others.
    fn targets(&mut self) -> Result<Vec<Target>> {
        let mut targets = vec![self.target()?];
        while self.take(",") {
            targets.push(self.target()?);
        }
        if targets.len() > 1 && targets.iter().any(|it| self.program.is_row(it)) {
            return Err(self.error("record variable cannot be part of multiple-item INTO list"));
        }
        Ok(targets)
    }
}

impl Declared {
    pub fn check_assignable(&self) -> Result<()> {
        if self.is_constant {
            let message = format!("variable \"{}\" is declared CONSTANT", self.name);
            return Err(SqlError::new(SqlState::ERROR_IN_ASSIGNMENT, message));
        }
        Ok(())
    }
}

impl Program {
    /// Whether a target takes a whole row.
    pub fn is_row(&self, target: &Target) -> bool {
        target.field.is_none() && self.variables[target.slot].ty.is_composite()
    }
}
