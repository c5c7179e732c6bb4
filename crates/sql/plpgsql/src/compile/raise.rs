//! RAISE, ASSERT and GET DIAGNOSTICS.

use super::Compiler;
use crate::lexer::Kind;
use crate::tree::{Action, Diagnostic, Diagnostic::*, Raise};
use unlatch_types::{Result, Severity, SqlError, SqlState};

const LEVELS: [(&str, Severity); 6] = [
    ("exception", Severity::Error),
    ("warning", Severity::Warning),
    ("notice", Severity::Notice),
    ("info", Severity::Info),
    ("log", Severity::Log),
    ("debug", Severity::Debug),
];
const OPTIONS: [(&str, Diagnostic); 9] = [
    ("errcode", State),
    ("message", Message),
    ("detail", Detail),
    ("hint", Hint),
    ("column", Column),
    ("constraint", Constraint),
    ("datatype", Datatype),
    ("table", Table),
    ("schema", Schema),
];
const CURRENT_ITEMS: [(&str, Diagnostic); 3] =
    [("row_count", RowCount), ("pg_routine_oid", RoutineOid), ("pg_context", CallStack)];
const STACKED_ITEMS: [(&str, Diagnostic); 11] = [
    ("returned_sqlstate", State),
    ("message_text", Message),
    ("pg_exception_detail", Detail),
    ("pg_exception_hint", Hint),
    ("pg_exception_context", Context),
    ("column_name", Column),
    ("constraint_name", Constraint),
    ("pg_datatype_name", Datatype),
    ("table_name", Table),
    ("schema_name", Schema),
    ("pg_context", CallStack),
];

pub fn unknown_condition(name: &str) -> SqlError {
    SqlError::new(
        SqlState::UNDEFINED_OBJECT,
        format!("unrecognized exception condition \"{name}\""),
    )
}

/// The text between the places for values, in which `%%` is one sign.
fn pieces(format: &str) -> Vec<String> {
    let (mut pieces, mut piece, mut letters) =
        (Vec::new(), String::new(), format.chars().peekable());
    while let Some(letter) = letters.next() {
        match letter {
            '%' if letters.next_if_eq(&'%').is_none() => pieces.push(std::mem::take(&mut piece)),
            _ => piece.push(letter),
        }
    }
    pieces.push(piece);
    pieces
}

impl Compiler<'_> {
    pub(super) fn raise(&mut self) -> Result<Action> {
        let (condition, format, values, options) = Default::default();
        let mut raise = Raise { severity: Severity::Error, condition, format, values, options };
        if self.peek().is(";") {
            return Ok(Action::Raise(raise.into()));
        }
        raise.severity = self.take_one(&LEVELS).unwrap_or(Severity::Error);
        if self.peek().kind == Kind::String {
            raise.format = pieces(&self.string()?);
            while self.take(",") {
                raise.values.push(self.expression(&[";", ",", "using"])?);
            }
            if raise.values.len() + 1 != raise.format.len() {
                let amount = if raise.values.len() < raise.format.len() { "few" } else { "many" };
                return Err(SqlError::new(
                    SqlState::SYNTAX_ERROR,
                    format!("too {amount} parameters specified for RAISE"),
                ));
            }
        } else if !self.peek().is("using") {
            raise.condition = Some(self.condition().map(|(states, name)| (states[0], name))?);
        }
        while self.take(if raise.options.is_empty() { "using" } else { "," }) {
            let option = self
                .take_one(&OPTIONS)
                .ok_or_else(|| self.complaint("unrecognized RAISE statement option"))?;
            if !self.take_assignment() {
                return Err(self.unexpected());
            }
            raise.options.push((option, self.expression(&[";", ","])?));
        }
        Ok(Action::Raise(raise.into()))
    }

    pub(super) fn assert(&mut self) -> Result<Action> {
        let condition = self.expression(&[";", ","])?;
        Ok(Action::Assert(
            condition,
            if self.take(",") { Some(self.expression(&[";"])?) } else { None },
        ))
    }

    pub(super) fn diagnostics(&mut self) -> Result<(&'static str, Action)> {
        let is_stacked = self.take_one(&[("stacked", true), ("current", false)]).unwrap_or(false);
        self.expect("diagnostics")?;
        let mut items = Vec::new();
        while items.is_empty() || self.take(",") {
            let target = self.target()?;
            if self.program.is_row(&target) || !self.take_assignment() {
                return Err(self.unexpected());
            }
            let item = self.take_one(if is_stacked { &STACKED_ITEMS[..] } else { &CURRENT_ITEMS });
            items.push((
                target,
                item.ok_or_else(|| self.complaint("unrecognized item for this GET DIAGNOSTICS"))?,
            ));
        }
        Ok((
            if is_stacked { "GET STACKED DIAGNOSTICS" } else { "GET DIAGNOSTICS" },
            Action::Diagnostics { is_stacked, items },
        ))
    }
}
