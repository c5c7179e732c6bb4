//! Functions, procedures and triggers.

use super::constant::quoted;
use super::definition::{CONDITION, Over, Writer};
use super::query::Names;
use super::table::table_name;
use super::{Printer, name_list, quoted_name};
use crate::error::required;
use crate::{Arguments, Parsed, quote_identifier};
use std::sync::Arc;
use unlatch_catalog::{
    Callee, Operation, Parameter, ParameterMode, PathSetting, Routine, RoutineBody, StoredSql,
    TEMPORARY_ALIAS, Timing, Trigger,
};
use unlatch_functions::RoutinePart;
use unlatch_types::{Oid, Result, SqlError, SqlState, Type, Typmod, Volatility};

pub(super) fn routine(
    writer: &mut Writer<'_>,
    routine: &Routine,
    part: RoutinePart,
) -> Result<Option<String>> {
    match part {
        RoutinePart::Whole => whole(writer, routine).map(Some),
        RoutinePart::Arguments => arguments(writer, routine, true).map(Some),
        RoutinePart::Identity => arguments(writer, routine, false).map(Some),
        RoutinePart::Result => Ok((!routine.is_procedure).then(|| result(writer, routine))),
        RoutinePart::Body => bound_body(writer, routine),
        RoutinePart::Default(number) => {
            let at = usize::try_from(number - 1).unwrap_or(usize::MAX);
            routine.parameters.get(at).map_or(Ok(None), |parameter| default(writer, parameter))
        }
    }
}

fn type_name(writer: &Writer<'_>, ty: Type) -> String {
    writer.binder.environment.context().names().format_type(ty, None)
}

fn declared(writer: &Writer<'_>, Parameter { name, ty, .. }: &Parameter) -> String {
    let name = if name.is_empty() { String::new() } else { quote_identifier(name) + " " };
    name + &type_name(writer, *ty)
}

pub(super) fn default(writer: &mut Writer<'_>, parameter: &Parameter) -> Result<Option<String>> {
    let Some(sql) = &parameter.default else { return Ok(None) };
    let wanted = Some((parameter.ty, Typmod::NONE));
    writer.on_one_line(|writer| Ok(Some(writer.expression(sql, Over::Nothing, wanted)?.text)))
}

fn arguments(writer: &mut Writer<'_>, routine: &Routine, with_defaults: bool) -> Result<String> {
    let mut texts = Vec::new();
    for parameter in &routine.parameters {
        let mode = match parameter.mode {
            ParameterMode::In if routine.is_procedure => "IN ",
            ParameterMode::In => "",
            ParameterMode::InOut => "INOUT ",
            ParameterMode::Out => "OUT ",
            ParameterMode::Variadic => "VARIADIC ",
            ParameterMode::Table => continue,
        };
        let mut text = format!("{mode}{}", declared(writer, parameter));
        if with_defaults && let Some(default) = default(writer, parameter)? {
            text += &format!(" DEFAULT {default}");
        }
        texts.push(text);
    }
    Ok(texts.join(", "))
}

fn result(writer: &Writer<'_>, routine: &Routine) -> String {
    let columns = routine.parameters.iter().filter(|it| it.mode == ParameterMode::Table);
    let columns: Vec<_> = columns.map(|column| declared(writer, column)).collect();
    match (&columns[..], routine.returns_set) {
        ([_, ..], _) => format!("TABLE({})", columns.join(", ")),
        ([], true) => format!("SETOF {}", type_name(writer, routine.result)),
        ([], false) => type_name(writer, routine.result),
    }
}

fn whole(writer: &mut Writer<'_>, routine: &Routine) -> Result<String> {
    let kind = if routine.is_procedure { "procedure" } else { "function" };
    let (language, body) = match &routine.body {
        _ if routine.oid < Oid::FIRST_USER => {
            return Err(SqlError::unsupported("the definition of a built-in function"));
        }
        RoutineBody::Aggregate(_) => {
            let message = format!("\"{}\" is an aggregate function", routine.name);
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        RoutineBody::Sql(source) => ("sql", dollar_quoted(source, kind)),
        RoutineBody::Plpgsql(source) => ("plpgsql", dollar_quoted(source, kind)),
        _ => ("sql", required(bound_body(writer, routine)?)?),
    };
    let schema = required(writer.binder.environment.catalog().schema(routine.schema))?;
    let schema = if schema.is_temporary() { TEMPORARY_ALIAS } else { &schema.name };
    let (name, kind) = (quoted_name(&[schema, &routine.name]), kind.to_ascii_uppercase());
    let mut lines =
        vec![format!("CREATE OR REPLACE {kind} {name}({})", arguments(writer, routine, true)?)];
    lines.extend((!routine.is_procedure).then(|| format!(" RETURNS {}", result(writer, routine))));
    lines.push(format!(" LANGUAGE {language}"));
    lines.extend(Some(traits(routine)).filter(|line| !line.is_empty()));
    lines.extend(routine.settings.iter().map(|(name, value)| setting(name, value)));
    Ok(format!("{}\n{body}\n", lines.join("\n")))
}

fn dollar_quoted(source: &str, kind: &str) -> String {
    let mut tag = format!("${kind}");
    while source.contains(&tag) {
        tag.push('x');
    }
    format!("AS {tag}${source}{tag}$")
}

/// Those that are not the usual ones.
fn traits(routine: &Routine) -> String {
    let stated = [
        (routine.volatility == Volatility::Immutable, " IMMUTABLE"),
        (routine.volatility == Volatility::Stable, " STABLE"),
        (routine.parallel == b's', " PARALLEL SAFE"),
        (routine.parallel == b'r', " PARALLEL RESTRICTED"),
        (routine.is_strict, " STRICT"),
        (routine.is_security_definer, " SECURITY DEFINER"),
        (routine.is_leakproof, " LEAKPROOF"),
        (routine.cost != 100.0, &format!(" COST {}", routine.cost)),
        (![0.0, 1000.0].contains(&routine.rows), &format!(" ROWS {}", routine.rows)),
    ];
    stated.into_iter().filter(|it| it.0).map(|it| it.1).collect()
}

fn setting(name: &str, value: &str) -> String {
    let path = PathSetting::parse(value).filter(|_| name == "search_path");
    let items = path.map_or_else(|| vec![quoted(value)], |it| it.names().map(quoted).collect());
    format!(" SET {} TO {}", quote_identifier(name), items.join(", "))
}

/// That of BEGIN ATOMIC or RETURN.
fn bound_body(writer: &mut Writer<'_>, routine: &Routine) -> Result<Option<String>> {
    Ok(match &routine.body {
        RoutineBody::Return(sql) => writer.on_one_line(|writer| {
            body_text(writer, routine, sql, |printer, parsed| {
                let value = printer.expression(parsed.target()?.val())?;
                Ok(Some(format!("RETURN {}", printer.resolved(value)?.text)))
            })
        })?,
        RoutineBody::Atomic(statements) => {
            let mut text = "BEGIN ATOMIC\n".to_owned();
            for sql in statements {
                text += &body_text(writer, routine, sql, |printer, parsed| {
                    printer.indented(1, |printer| printer.statement(parsed.node(0)?, Names::Unseen))
                })?;
                text += ";\n";
            }
            Some(text + "END")
        }
        _ => None,
    })
}

/// The routine's parameters are a level around the statement.
fn body_text<T>(
    writer: &mut Writer<'_>,
    routine: &Routine,
    sql: &Arc<StoredSql>,
    print: impl FnOnce(&mut Printer<'_, '_>, &Parsed<'_>) -> Result<T>,
) -> Result<T> {
    let types: Vec<_> = routine.parameters.iter().map(|it| it.ty).collect();
    writer.replay(
        sql,
        Some(&Arguments { routine, types: &types, stored: None }),
        |binder, parsed| binder.any_statement(parsed.node(0)?).map(drop),
        |printer, parsed| {
            printer.routine = Some(routine.clone());
            printer.in_level(|printer| print(printer, parsed))
        },
    )
}

pub(super) fn trigger(writer: &mut Writer<'_>, oid: Oid) -> Result<Option<String>> {
    let Some(trigger) = writer.binder.environment.catalog().trigger(oid).cloned() else {
        return Ok(None);
    };
    let Trigger { name, moment, columns, .. } = &*trigger;
    let table = required(writer.table(trigger.table))?;
    let events = [Operation::Insert, Operation::Delete, Operation::Update, Operation::Truncate];
    let events =
        events.into_iter().filter(|it| trigger.operations.contains(it)).map(|event| {
            match (event, table.positions_of(columns)) {
                (Operation::Update, all) if !all.is_empty() => {
                    format!(
                        "UPDATE OF {}",
                        name_list(all.iter().map(|&at| &table.columns[at].name))
                    )
                }
                _ => event.keyword().to_owned(),
            }
        });
    let mut words = vec![format!(
        "CREATE {}TRIGGER {} {} {} ON {}",
        if trigger.timing.is_some() { "CONSTRAINT " } else { "" },
        quote_identifier(name),
        moment.keyword(),
        events.collect::<Vec<_>>().join(" OR "),
        table_name(writer, &table)?,
    )];
    let context = writer.binder.environment.context();
    words.extend(
        trigger
            .referenced_table
            .and_then(|it| context.relation_name(it))
            .map(|it| format!("FROM {it}")),
    );
    words.extend(trigger.timing.map(|timing| match timing {
        Timing::NotDeferrable => "NOT DEFERRABLE INITIALLY IMMEDIATE".to_owned(),
        Timing::InitiallyImmediate => "DEFERRABLE INITIALLY IMMEDIATE".to_owned(),
        Timing::InitiallyDeferred => "DEFERRABLE INITIALLY DEFERRED".to_owned(),
    }));
    words.extend(
        trigger.old_table.as_ref().or(trigger.new_table.as_ref()).map(|_| "REFERENCING".into()),
    );
    for (row, name) in [("OLD", &trigger.old_table), ("NEW", &trigger.new_table)] {
        words
            .extend(name.as_ref().map(|name| format!("{row} TABLE AS {}", quote_identifier(name))));
    }
    words.push(format!("FOR EACH {}", if trigger.is_for_each_row { "ROW" } else { "STATEMENT" }));
    if let Some(sql) = &trigger.condition {
        words.push(format!(
            "WHEN ({})",
            writer.expression(sql, Over::Change(&table), CONDITION)?.text
        ));
    }
    let function = match &trigger.function {
        Callee::BuiltIn(name, _) => quote_identifier(name),
        Callee::Routine(oid) => writer.without_text(|printer| printer.program_name(*oid))?,
    };
    let arguments: Vec<_> = trigger.arguments.iter().map(|it| quoted(it)).collect();
    Ok(Some(format!("{} EXECUTE FUNCTION {function}({})", words.join(" "), arguments.join(", "))))
}
