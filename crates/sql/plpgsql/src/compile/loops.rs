//! Loops, EXIT and CONTINUE.

use super::Compiler;
use crate::tree::*;
use unlatch_types::{Result, Type};

impl Compiler<'_> {
    pub(super) fn any_loop(&mut self, text: &str) -> Result<(&'static str, Action)> {
        self.labelled(text, Meaning::Loop, |it, label| {
            let (title, iteration) = match () {
                () if it.take("while") => ("WHILE", Iteration::While(it.expression(&["loop"])?)),
                () if it.take("foreach") => ("FOREACH over array", it.over_elements()?),
                () if it.take("for") => it.for_loop()?,
                () => ("LOOP", Iteration::Forever),
            };
            it.expect("loop")?;
            let body = it.statements()?;
            it.expect("end")?;
            it.expect("loop")?;
            it.end_label(text)?;
            it.expect(";").map(|()| (title, Action::Loop(label, iteration, body)))
        })
    }

    fn over_elements(&mut self) -> Result<Iteration> {
        let (targets, mut slice) = (self.targets()?, 0);
        if self.take("slice") {
            slice = self.peek().text.parse().map_err(|_| self.unexpected())?;
            self.next += 1;
        }
        self.expect("in")?;
        self.expect("array")?;
        Ok(Iteration::Elements { targets, slice, array: self.expression(&["loop"])? })
    }

    /// Only what follows IN tells whether the loop declares its variable.
    fn for_loop(&mut self) -> Result<(&'static str, Iteration)> {
        let variables = self.skip_to(&["in"])?;
        self.next += 1;
        let own_name = |it: &Self| match &it.tokens[variables.clone()] {
            [only] if let Some(name) = only.name() => Ok(name.to_owned()),
            _ => Err(it.error("this FOR loop must have only one target variable")),
        };
        if self
            .peek_target()
            .is_some_and(|it| self.program.variables[it.0.slot].ty == Type::Refcursor)
        {
            let cursor = self.cursor_variable()?;
            let (opening, name) = (self.bound_opening(cursor)?, own_name(self)?);
            let row = self.declare(Declared::new(&name, Type::Record));
            return Ok(("FOR over cursor", Iteration::Cursor { row, cursor, opening }));
        }
        let (start, is_reversed) = (self.next, self.take("reverse"));
        let first = self.skip_to(&["loop", ".."])?;
        if self.take("..") {
            let (first, last) = (self.expression_of(first)?, self.expression(&["loop", "by"])?);
            let step = if self.take("by") { Some(self.expression(&["loop"])?) } else { None };
            let slot = self.declare(Declared::new(&own_name(self)?, Type::Int4));
            return Ok((
                "FOR with integer loop variable",
                Iteration::Range { slot, first, last, step, is_reversed },
            ));
        }
        if is_reversed {
            return Err(self.error("cannot specify REVERSE in query FOR loop"));
        }
        self.next = variables.start;
        if self.peek_target().is_none() {
            let message = "loop variable of loop over rows must be a record variable or list of scalar variables";
            return Err(self.error(message));
        }
        let targets = self.targets()?;
        self.expect("in")?;
        let title = if self.tokens[start].is("execute") {
            "FOR over EXECUTE statement"
        } else {
            "FOR over SELECT rows"
        };
        Ok((title, Iteration::Rows(targets, self.query("", "loop")?)))
    }

    pub(super) fn leave(&mut self, continues: bool) -> Result<Action> {
        let wanted = self.peek().name().filter(|_| !self.peek().is("when"));
        let mut labels = self
            .program
            .visible(self.scope)
            .filter(|it| !matches!(it.1.meaning, Meaning::Variable(_)));
        let found = labels
            .find(|it| wanted.map_or(it.1.meaning == Meaning::Loop, |text| it.1.text == text));
        let label = match (found, wanted) {
            (Some((_, name)), Some(text)) if continues && name.meaning != Meaning::Loop => {
                return Err(
                    self.error(format!("block label \"{text}\" cannot be used in CONTINUE"))
                );
            }
            (Some((label, _)), _) => label,
            (None, Some(text)) => {
                return Err(self.error(format!(
                    "there is no label \"{text}\" attached to any block or loop enclosing this statement"
                )));
            }
            (None, None) if continues => {
                return Err(self.error("CONTINUE cannot be used outside a loop"));
            }
            (None, None) => {
                return Err(self.error("EXIT cannot be used outside a loop, unless it has a label"));
            }
        };
        drop(labels);
        self.next += usize::from(wanted.is_some());
        let condition = if self.take("when") { Some(self.expression(&[";"])?) } else { None };
        Ok(Action::Leave { label, continues, condition })
    }
}
