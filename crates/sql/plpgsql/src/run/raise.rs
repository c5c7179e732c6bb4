//! RAISE, ASSERT and GET DIAGNOSTICS.

use super::Run;
use super::value::{Typed, null_value};
use crate::Host;
use crate::compile::unknown_condition;
use crate::conditions::states_named;
use crate::tree::*;
use unlatch_types::{Bump, Datum, Result, Severity, SqlError, SqlState, Type, parse_bool};

/// What `plpgsql.extra_errors` and `plpgsql.extra_warnings` make of one of their checks.
pub fn severity_of_check(host: &dyn Host, check: &str) -> Option<Severity> {
    let lists = |setting| {
        let listed = host.setting(setting).unwrap_or_default().to_ascii_lowercase();
        listed.split(',').any(|it| [check, "all"].contains(&it.trim()))
    };
    let levels =
        [("plpgsql.extra_errors", Severity::Error), ("plpgsql.extra_warnings", Severity::Warning)];
    levels.into_iter().find(|level| lists(level.0)).map(|level| level.1)
}

/// Reports what such a check has found, if it is switched on.
pub fn extra_check(
    host: &mut dyn Host,
    check: &str,
    problem: impl FnOnce() -> SqlError,
) -> Result<()> {
    match severity_of_check(host, check) {
        Some(severity) => report(host, problem().with_severity(severity)),
        None => Ok(()),
    }
}

fn report(host: &mut dyn Host, message: SqlError) -> Result<()> {
    if message.severity == Severity::Error {
        return Err(message);
    }
    host.notice(message);
    Ok(())
}

/// Where an error keeps an item that it may lack.
fn optional_part(error: &mut SqlError, item: Diagnostic) -> Option<&mut Option<String>> {
    Some(match item {
        Diagnostic::Detail => &mut error.detail,
        Diagnostic::Hint => &mut error.hint,
        Diagnostic::Context => &mut error.context,
        Diagnostic::Column => &mut error.column,
        Diagnostic::Constraint => &mut error.constraint,
        Diagnostic::Datatype => &mut error.datatype,
        Diagnostic::Table => &mut error.table,
        Diagnostic::Schema => &mut error.schema,
        _ => return None,
    })
}

impl Run<'_, '_> {
    fn handled(&self, command: &str) -> Result<SqlError> {
        self.handled.clone().ok_or_else(|| {
            let message = format!("{command} cannot be used outside an exception handler");
            SqlError::new(SqlState::STACKED_DIAGNOSTICS_WITHOUT_HANDLER, message)
        })
    }

    pub(super) fn raise(&mut self, raise: &Raise) -> Result<()> {
        if raise.condition.is_none() && raise.format.is_empty() && raise.options.is_empty() {
            let error = self.handled("RAISE without parameters")?;
            self.is_located = true;
            return Err(error);
        }
        let (mut condition, mut message) = (raise.condition.clone(), raise.format.first().cloned());
        for (&value, piece) in raise.values.iter().zip(raise.format.iter().skip(1)) {
            let value = self.text(value)?;
            message.get_or_insert_default().extend([value.as_deref().unwrap_or("<NULL>"), piece]);
        }
        let mut error = SqlError::new(SqlState::RAISE_EXCEPTION, "").with_severity(raise.severity);
        for &(option, value) in &raise.options {
            let text = self
                .text(value)?
                .ok_or_else(|| null_value("RAISE statement option cannot be null"))?;
            let is_repeated = match optional_part(&mut error, option) {
                Some(part) => part.replace(text).is_some(),
                None if option == Diagnostic::Message => message.replace(text).is_some(),
                None => {
                    let state = SqlState::parse(&text).or_else(|| states_named(&text).next());
                    condition
                        .replace((state.ok_or_else(|| unknown_condition(&text))?, text))
                        .is_some()
                }
            };
            if is_repeated {
                return Err(SqlError::new(
                    SqlState::SYNTAX_ERROR,
                    "RAISE option already specified",
                ));
            }
        }
        let (state, name) = condition.filter(|it| it.0 != SqlState::SUCCESSFUL_COMPLETION).unzip();
        error.state = state.unwrap_or(match raise.severity {
            Severity::Error => SqlState::RAISE_EXCEPTION,
            Severity::Warning => SqlState::WARNING,
            _ => SqlState::SUCCESSFUL_COMPLETION,
        });
        error.message = message.or(name).unwrap_or_else(|| error.state.to_string());
        if raise.severity != Severity::Error {
            error.context = Some(self.call_stack());
        }
        report(self.host, error.with_routine("exec_stmt_raise"))
    }

    pub(super) fn assert(
        &mut self,
        condition: Expression,
        message: Option<Expression>,
    ) -> Result<()> {
        let is_off = self.host.setting("plpgsql.check_asserts").and_then(|it| parse_bool(&it))
            == Some(false);
        if is_off || self.holds(condition)? {
            return Ok(());
        }
        let message = message.map(|it| self.text(it)).transpose()?.flatten();
        Err(SqlError::new(
            SqlState::ASSERT_FAILURE,
            message.as_deref().unwrap_or("assertion failed"),
        ))
    }

    /// The context that an error would have here.
    fn call_stack(&mut self) -> String {
        let mut lines = Vec::new();
        for place in self.host.runtime().stack.iter().rev() {
            let program = &place.program;
            lines.extend(place.sql.filter(|_| program.block.is_some()).map(|id| program.quote(id)));
            lines.push(match program.block {
                Some(_) => format!("{} line {} at {}", program.title, place.line, place.title),
                None => format!("{} statement {}", program.title, place.line),
            });
        }
        lines.join("\n")
    }

    pub(super) fn diagnostics(
        &mut self,
        is_stacked: bool,
        items: &[(Target, Diagnostic)],
    ) -> Result<()> {
        let mut error = is_stacked.then(|| self.handled("GET STACKED DIAGNOSTICS")).transpose()?;
        let arena = Bump::new();
        let text = |text: &str| Typed::new(Datum::text(text).copy_to(&arena), Type::Text);
        for (target, item) in items {
            let value = match (item, &mut error) {
                (Diagnostic::RowCount, _) => {
                    Typed::new(Datum::Int(self.row_count as i64), Type::Int8)
                }
                (Diagnostic::RoutineOid, _) => {
                    Typed::new(self.program.routine.oid.into(), Type::Oid)
                }
                (Diagnostic::CallStack, _) | (_, None) => text(&self.call_stack()),
                (Diagnostic::State, Some(error)) => text(error.state.as_str()),
                (Diagnostic::Message, Some(error)) => text(&error.message),
                (_, Some(error)) => text(
                    optional_part(error, *item).and_then(|it| it.as_deref()).unwrap_or_default(),
                ),
            };
            self.assign(target, value, &arena)?;
        }
        Ok(())
    }
}
