//! Telling statements apart, and the simpler ones.

use super::Compiler;
use crate::lexer::Kind;
use crate::tree::*;
use unlatch_binder::PART_ASSIGNMENT;
use unlatch_types::{Result, SqlError, SqlState, Type};

impl Compiler<'_> {
    pub(super) fn statements(&mut self) -> Result<Vec<Statement>> {
        const ENDS: [&str; 6] = ["end", "else", "elsif", "elseif", "when", "exception"];
        SqlError::check_stack()?;
        let mut all = Vec::new();
        while self.is_assignment() || !ENDS.iter().any(|end| self.peek().is(end)) {
            let label = self.label()?;
            let (line, (title, action)) = (self.peek().line, self.statement(&label)?);
            all.push(Statement { line, title, action });
        }
        Ok(all)
    }

    fn is_assignment(&self) -> bool {
        let after = self.ahead((2 * self.peek_path().len()).max(1) - 1);
        after.is(":=") || after.is("=") || after.is("[")
    }

    fn statement(&mut self, label: &str) -> Result<(&'static str, Action)> {
        let word =
            if self.peek().kind == Kind::Word { self.peek().text.clone() } else { String::new() };
        if matches!(&*word, "declare" | "begin") {
            let block = self.block(label)?;
            return self.expect(";").map(|()| ("statement block", Action::Block(block)));
        }
        if matches!(&*word, "loop" | "while" | "for" | "foreach") {
            return self.any_loop(label);
        }
        if !label.is_empty() || self.peek().name().is_none() {
            return Err(self.unexpected());
        }
        if self.is_assignment() {
            return Ok(("assignment", self.assignment()?));
        }
        self.next += 1;
        let (title, action) = match &*word {
            "if" => ("IF", self.conditional()?),
            "case" => ("CASE", self.case()?),
            "exit" => ("EXIT", self.leave(false)?),
            "continue" => ("CONTINUE", self.leave(true)?),
            "return" if self.take("next") => {
                ("RETURN NEXT", Action::ReturnNext(self.returned("RETURN NEXT")?))
            }
            "return" if self.take("query") => ("RETURN QUERY", self.return_query()?),
            "return" => ("RETURN", Action::Return(self.returned("RETURN")?)),
            "raise" => ("RAISE", self.raise()?),
            "assert" => ("ASSERT", self.assert()?),
            "perform" => ("PERFORM", Action::Perform(self.static_query("SELECT ", ";")?)),
            "call" => ("CALL", self.call()?),
            "do" => ("DO", self.call()?),
            "get" => self.diagnostics()?,
            "open" => ("OPEN", self.open()?),
            "fetch" => ("FETCH", self.fetch(true)?),
            "move" => ("MOVE", self.fetch(false)?),
            "close" => ("CLOSE", Action::Close(self.cursor_variable()?)),
            "commit" => ("COMMIT", self.end_transaction(true)?),
            "rollback" => ("ROLLBACK", self.end_transaction(false)?),
            "null" => ("NULL", Action::Nothing),
            "execute" => return Ok(("EXECUTE", self.dynamic_statement()?)),
            _ => {
                self.next -= 1;
                return Ok(("SQL statement", self.sql_statement()?));
            }
        };
        self.expect(";").map(|()| (title, action))
    }

    fn assignment(&mut self) -> Result<Action> {
        let (first, target) = (self.next, self.target()?);
        let (whole, steps) = (self.text_of(first..self.next)?, self.skip_to(&[":=", "="])?);
        self.next += 1;
        if steps.is_empty() {
            return Ok(Action::Assign(target, self.expression_until(";")?));
        }
        let (steps, value) = (self.text_of(steps)?, self.skip_to(&[";"])?);
        let text = format!("\"{PART_ASSIGNMENT}\"(({whole}){steps}, {})", self.text_of(value)?);
        self.next += 1;
        Ok(Action::Assign(target, self.expression_text(&text)?))
    }

    fn conditional(&mut self) -> Result<Action> {
        let mut branches = Vec::new();
        while branches.is_empty() || self.take("elsif") || self.take("elseif") {
            branches.push((self.expression_until("then")?, self.statements()?));
        }
        let otherwise = Some(if self.take("else") { self.statements()? } else { Vec::new() });
        self.expect("end")?;
        self.expect("if").map(|()| Action::Choose { subject: None, branches, otherwise })
    }

    fn case(&mut self) -> Result<Action> {
        const SUBJECT: &str = "subject of CASE";
        self.labelled("", Meaning::Block, |it, _| {
            let value = if it.peek().is("when") { None } else { Some(it.expression(&["when"])?) };
            let subject = value.map(|value| (it.declare(Declared::new(SUBJECT, Type::Any)), value));
            let mut branches = Vec::new();
            while branches.is_empty() || it.peek().is("when") {
                it.expect("when")?;
                let tokens = it.skip_to(&["then"])?;
                let condition = match subject {
                    Some(_) => {
                        it.expression_text(&format!("\"{SUBJECT}\" IN ({})", it.text_of(tokens)?))?
                    }
                    None => it.expression_of(tokens)?,
                };
                it.next += 1;
                branches.push((condition, it.statements()?));
            }
            let otherwise = if it.take("else") { Some(it.statements()?) } else { None };
            it.expect("end")?;
            it.expect("case").map(|()| Action::Choose { subject, branches, otherwise })
        })
    }

    fn check_returns_set(&self, command: &str) -> Result<()> {
        if !self.program.routine.returns_set {
            let message = format!("cannot use {command} in a non-SETOF function");
            return Err(self.located(SqlState::DATATYPE_MISMATCH, message));
        }
        Ok(())
    }

    /// The value after RETURN or RETURN NEXT, if the routine has a use for one.
    fn returned(&mut self, command: &str) -> Result<Option<Expression>> {
        let (routine, is_next) = (self.program.routine.clone(), command != "RETURN");
        if is_next {
            self.check_returns_set(command)?;
        }
        let (state, place) = match routine.result {
            _ if routine.returns_set && !is_next => {
                (SqlState::DATATYPE_MISMATCH, "function returning set")
            }
            _ if routine.is_procedure => (SqlState::SYNTAX_ERROR, "a procedure"),
            _ if routine.outputs().next().is_some() => {
                (SqlState::DATATYPE_MISMATCH, "function with OUT parameters")
            }
            Type::Void if !is_next => (SqlState::DATATYPE_MISMATCH, "function returning void"),
            _ => return self.expression(&[";"]).map(Some),
        };
        match self.peek().is(";") {
            true => Ok(None),
            false => {
                Err(self.located(state, format!("{command} cannot have a parameter in {place}")))
            }
        }
    }

    fn return_query(&mut self) -> Result<Action> {
        self.check_returns_set("RETURN QUERY")?;
        self.query("", ";").map(Action::ReturnQuery)
    }

    fn call(&mut self) -> Result<Action> {
        self.next -= 1;
        self.program.may_end_transaction = true;
        self.static_query("", ";").map(Action::Call)
    }

    fn end_transaction(&mut self, commits: bool) -> Result<Action> {
        self.program.may_end_transaction = true;
        let mut chain = false;
        if self.take("and") {
            chain = !self.take("no");
            self.expect("chain")?;
        }
        Ok(Action::EndTransaction { commits, chain })
    }
}
