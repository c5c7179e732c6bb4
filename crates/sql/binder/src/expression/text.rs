//! Column defaults: from a bound expression to the SQL text that the catalog keeps, and back.
//!
//! The text states every type, and its constants read the same under any settings. So it binds to
//! the same expression for whoever inserts, and `DEFAULT 'now'` keeps the time of its creation.

use crate::binder::Binder;
use crate::error::{malformed, required};
use crate::query::Clause;
use crate::{Expr, ExprKind, parse};
use pg_raw_parse::Node;
use unlatch_catalog::Column;
use unlatch_functions::{Function, functions_named, operators_named, typmod_function};
use unlatch_types::{DefaultEnvironment, OwnedDatum, Result, SqlError, Type, Typmod};

impl Binder<'_> {
    /// Checks a DEFAULT clause, and returns the text to keep.
    pub(crate) fn default_text(&mut self, node: Node<'_>, column: &Column) -> Result<String> {
        let expr = self.in_scope(None, Clause::Default, |binder| binder.expression(node))?;
        let mut text = String::new();
        write(&self.assign_type(expr, column, "default expression")?, &mut text)?;
        // The text nests deeper than what was written. If it cannot be read, no INSERT could work.
        self.default_value(&Column { default: Some(text.clone()), ..column.clone() })?;
        Ok(text)
    }

    /// What a column holds when a statement gives it no value.
    pub(crate) fn default_value(&mut self, column: &Column) -> Result<Expr> {
        let Some(text) = &column.default else {
            return Ok(Expr { typmod: column.typmod, ..Expr::null(column.ty) });
        };
        let depended = self.depends_on_connection;
        let expr = self.read_default(text).and_then(|expr| self.assign(expr, column));
        self.depends_on_connection = depended;
        expr.map_err(|mut error| {
            // It would point into the wrong text.
            error.position = None;
            error
        })
    }

    fn read_default(&mut self, text: &str) -> Result<Expr> {
        let query = format!("SELECT {text}");
        let parsed = parse(&query)?;
        let Node::SelectStmt(select) = parsed.node(0)? else { return Err(malformed()) };
        let node = required(select.target_list().first())?.val();
        self.in_scope(None, Clause::Default, |binder| binder.expression(node))
    }
}

fn write(expr: &Expr, out: &mut String) -> Result<()> {
    SqlError::check_stack()?;
    match &expr.kind {
        ExprKind::Constant(OwnedDatum::Null) => out.push_str("NULL"),
        ExprKind::Constant(value) => {
            let text = expr.ty.to_text(value.as_datum(), &DefaultEnvironment);
            out.extend(["'", &text.replace('\'', "''"), "'"]);
        }
        ExprKind::Call { function, arguments } => write_call(function, arguments, expr, out)?,
        ExprKind::And(operands) => write_list("(", operands, " AND ", ")", out)?,
        ExprKind::Or(operands) => write_list("(", operands, " OR ", ")", out)?,
        ExprKind::Not(operand) => write_list("(NOT ", [&**operand], "", ")", out)?,
        ExprKind::IsNull(operand) => write_list("(", [&**operand], "", " IS NULL)", out)?,
        ExprKind::Coalesce(values) => write_list("COALESCE(", values, ", ", ")", out)?,
        ExprKind::Case { branches, otherwise } => {
            out.push_str("CASE");
            for (when, then) in branches {
                write_list(" WHEN ", [when, then], " THEN ", "", out)?;
            }
            write_list(" ELSE ", [&**otherwise], "", " END", out)?;
        }
        _ => return Err(SqlError::internal("a default refers to something outside itself")),
    }
    if expr.ty != Type::Unknown {
        out.extend(["::\"", expr.ty.name(), "\""]);
    }
    Ok(())
}

fn write_call(
    function: &Function,
    arguments: &[Expr],
    call: &Expr,
    out: &mut String,
) -> Result<()> {
    let (name, is_spread, function) = (function.name, function.is_spread(), function.declared());
    if let Some((array, others)) = arguments.split_last().filter(|_| is_spread) {
        let comma = if others.is_empty() { "" } else { ", " };
        write_list(&format!("pg_catalog.\"{name}\"("), others, ", ", comma, out)?;
        write_list("VARIADIC ", [array], "", ")", out)
    } else if functions_named(name).contains(&function) {
        write_list(&format!("pg_catalog.\"{name}\"("), arguments, ", ", ")", out)
    } else if operators_named(name).contains(&function) {
        let prefix = if arguments.len() == 1 { name } else { "" };
        write_list(&format!("({prefix} "), arguments, &format!(" {name} "), ")", out)
    } else if let [value, Expr { kind: ExprKind::Constant(typmod), .. }, _] = arguments
        && function == typmod_function()
    {
        let typmod = Typmod(typmod.as_datum().as_int() as i32);
        write_list("", [value], "", &format!("::{}", call.ty.format(typmod)), out)
    } else {
        // What is left is a cast.
        write_list("", arguments, "", &format!("::\"{}\"", cast_target(function, call).name()), out)
    }
}

/// The call's own type may be a later relabelling.
fn cast_target(function: &Function, call: &Expr) -> Type {
    if function.result.is_polymorphic() { call.ty } else { function.result }
}

fn write_list<'a>(
    before: &str,
    items: impl IntoIterator<Item = &'a Expr>,
    between: &str,
    after: &str,
    out: &mut String,
) -> Result<()> {
    out.push_str(before);
    for (position, item) in items.into_iter().enumerate() {
        out.push_str(if position == 0 { "" } else { between });
        write(item, out)?;
    }
    out.push_str(after);
    Ok(())
}
