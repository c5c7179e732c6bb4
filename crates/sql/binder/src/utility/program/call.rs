//! CALL and DO.

use super::routine::is_procedural;
use crate::binder::Binder;
use crate::error::{At, required, syntax_error};
use crate::expression::Notation;
use crate::names::identifiers;
use crate::query::Clause;
use crate::utility::option::{distinct_options, text_option};
use crate::{
    Destination, Expr, ExprKind, Location, OutputColumn, ProcedureCall, Select, Statement, Utility,
};
use pg_raw_parse::nodes::{CallStmt, DoStmt, FuncCall};
use unlatch_types::{Result, SqlError, SqlState};

pub(crate) fn anonymous_block(statement: &DoStmt) -> Result<Utility> {
    let options = distinct_options(statement.args().iter().collect())?;
    let stated =
        |name| options.iter().find(|it| it.defname() == Some(name)).map(|it| text_option(it));
    if !stated("language").transpose()?.map_or(Ok(true), |it| is_procedural(&it))? {
        let message = "language \"sql\" does not support inline code execution";
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    stated("as").unwrap_or_else(|| Err(syntax_error("no inline code specified"))).map(Utility::Do)
}

impl Binder<'_> {
    /// A query whose one row holds the arguments.
    pub(crate) fn call_statement(&mut self, statement: &CallStmt) -> Result<Statement> {
        let call = required(statement.funccall())?;
        let arguments = self.in_scope(None, Clause::Call, |binder| binder.procedure_call(call));
        Ok(Statement::Select(Select::of(None, None, arguments.at(Location(call.location))?).into()))
    }

    fn procedure_call(&mut self, call: &FuncCall) -> Result<Vec<Expr>> {
        let (name, location) = (identifiers(call.funcname())?, Location(call.location));
        let (arguments, names) = self.named_arguments(call.args())?;
        let notation =
            Notation { names: &names, is_spread: call.func_variadic, ..Notation::default() };
        let template =
            self.choose_called(&name, location, &arguments, notation).map_err(|mut error| {
                error.message = error.message.replacen("function", "procedure", 1);
                error.hint =
                    error.hint.take().map(|hint| hint.replacen("function", "procedure", 1));
                error
            })?;
        let Some(routine) = self.routine_of(template).ok().filter(|it| it.is_procedure) else {
            return Err(SqlError::new(
                SqlState::WRONG_OBJECT_TYPE,
                format!("{template:?} is not a procedure"),
            )
            .with_hint("To call a function, use SELECT."));
        };
        self.check_execute(template)?;
        let mut passed = vec![None; routine.parameters.len().max(arguments.len())];
        for (position, argument) in
            required(notation.positions(template, arguments.len()))?.into_iter().zip(&arguments)
        {
            passed[position] =
                if let ExprKind::Parameter(number) = argument.kind { Some(number) } else { None };
        }
        let (function, mut arguments) =
            self.routine_call(template, arguments, notation, location)?;
        let mut receivers = Vec::new();
        for ((parameter, argument), passed) in
            routine.parameters.iter().zip(&mut arguments).zip(passed)
        {
            receivers.extend(parameter.mode.is_output().then_some(passed));
            if !parameter.mode.is_input() {
                *argument = Expr::null(argument.ty);
            }
        }
        let column = |&(name, ty): &(&str, _)| OutputColumn::computed(name, &Expr::null(ty));
        let columns =
            Some(Vec::from_iter(function.columns.iter().map(column))).filter(|it| !it.is_empty());
        self.destination =
            Some(Destination::Call(ProcedureCall { procedure: routine.oid, columns, receivers }));
        Ok(arguments)
    }
}
