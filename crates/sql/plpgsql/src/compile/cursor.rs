//! Cursors. Each one's query is made into a DECLARE, which gets its name when it is run.

use super::Compiler;
use crate::tree::*;
use unlatch_types::{Result, SqlState, Type};

impl Compiler<'_> {
    /// What goes before the query, for the SCROLL or NO SCROLL that is next.
    fn declaring_prefix(&mut self) -> Result<&'static str> {
        if self.take("no") {
            return self.expect("scroll").map(|()| "DECLARE c NO SCROLL CURSOR FOR ");
        }
        Ok(if self.take("scroll") {
            "DECLARE c SCROLL CURSOR FOR "
        } else {
            "DECLARE c CURSOR FOR "
        })
    }

    pub(super) fn bound_cursor(&mut self, name: &str) -> Result<BoundCursor> {
        let prefix = self.declaring_prefix()?;
        self.expect("cursor")?;
        self.labelled(name, Meaning::Block, |it, _| {
            let mut parameters = Vec::new();
            while it.take(if parameters.is_empty() { "(" } else { "," }) {
                let (name, (ty, typmod)) = (it.new_name()?, it.declared_type()?);
                parameters.push(it.declare(Declared { typmod, ..Declared::new(&name, ty) }));
            }
            if !parameters.is_empty() {
                it.expect(")")?;
            }
            if !it.take("is") {
                it.expect("for")?;
            }
            Ok(BoundCursor { parameters, declaration: it.static_query(prefix, ";")? })
        })
    }

    pub(super) fn cursor_variable(&mut self) -> Result<Slot> {
        let Target { slot, field } = self.variable()?;
        let Declared { name, ty, .. } = &self.program.variables[slot];
        if field.is_some() || *ty != Type::Refcursor {
            let message = format!("variable \"{name}\" must be of type cursor or refcursor");
            return Err(self.located(SqlState::DATATYPE_MISMATCH, message));
        }
        Ok(slot)
    }

    pub(super) fn open(&mut self) -> Result<Action> {
        let cursor = self.cursor_variable()?;
        if self.program.variables[cursor].cursor.is_some() {
            return Ok(Action::Open(cursor, self.bound_opening(cursor)?));
        }
        let prefix = self.declaring_prefix()?;
        self.expect("for")?;
        Ok(Action::Open(cursor, Opening { arguments: Vec::new(), query: self.query(prefix, ";")? }))
    }

    /// The arguments, if any, for a cursor that was declared with its query.
    pub(super) fn bound_opening(&mut self, cursor: Slot) -> Result<Opening> {
        let Declared { name, cursor: Some(bound), .. } = &self.program.variables[cursor] else {
            return Err(self.error("cursor FOR loop must use a bound cursor variable"));
        };
        let (cursor, parameters, query) =
            (name.clone(), bound.parameters.clone(), Query::Static(bound.declaration));
        let mut arguments: Vec<(Slot, Expression)> = Vec::new();
        while self.take(if arguments.is_empty() { "(" } else { "," }) {
            let mut slot = parameters.get(arguments.len()).copied();
            if self.ahead(1).is(":=") || self.ahead(1).is("=>") {
                let name = self.name()?;
                slot = parameters
                    .iter()
                    .copied()
                    .find(|&slot| self.program.variables[slot].name == name);
                self.next += 1;
            }
            let slot = slot
                .ok_or_else(|| self.error(format!("cursor \"{cursor}\" has no such argument")))?;
            if arguments.iter().any(|given| given.0 == slot) {
                let name = &self.program.variables[slot].name;
                return Err(self.error(format!(
                    "value for parameter \"{name}\" of cursor \"{cursor}\" specified more than once"
                )));
            }
            arguments.push((slot, self.expression(&[")", ","])?));
        }
        if arguments.len() < parameters.len() {
            return Err(self.error(format!("not enough arguments for cursor \"{cursor}\"")));
        }
        if !arguments.is_empty() {
            self.expect(")")?;
        }
        Ok(Opening { arguments, query })
    }

    /// FETCH, or else MOVE.
    pub(super) fn fetch(&mut self, keeps_row: bool) -> Result<Action> {
        const SINGLE: [(&str, Direction); 4] = [
            ("next", Direction::Forward),
            ("prior", Direction::Backward),
            ("first", Direction::Absolute),
            ("last", Direction::Last),
        ];
        const COUNTED: [(&str, Direction); 4] = [
            ("absolute", Direction::Absolute),
            ("relative", Direction::Relative),
            ("forward", Direction::Forward),
            ("backward", Direction::Backward),
        ];
        let (start, single) = (self.next, self.take_one(&SINGLE));
        let mut direction =
            single.or_else(|| self.take_one(&COUNTED)).unwrap_or(Direction::Forward);
        let (mut count, is_stepping) =
            (None, matches!(direction, Direction::Forward | Direction::Backward));
        let is_at_cursor = self.peek().is("from")
            || self.peek().is("in")
            || self.peek_target().is_some_and(|it| {
                self.next == start || self.program.variables[it.0.slot].ty == Type::Refcursor
            });
        if self.take("all") {
            direction = Direction::All(if direction == Direction::Backward { -1 } else { 1 });
        } else if single.is_none() && !is_at_cursor {
            count = Some(self.expression(&["from", "in"])?);
        }
        let _ = self.take("from") || self.take("in");
        let cursor = self.cursor_variable()?;
        let into =
            if keeps_row { self.expect("into").and_then(|()| self.targets())? } else { Vec::new() };
        if keeps_row && (matches!(direction, Direction::All(_)) || is_stepping && count.is_some()) {
            return Err(self.located(
                SqlState::FEATURE_NOT_SUPPORTED,
                "FETCH statement cannot return multiple rows",
            ));
        }
        Ok(Action::Fetch { cursor, direction, count, into })
    }
}
