//! The options of a routine, and what CREATE OR REPLACE may change of one.

use crate::Host;
use unlatch_binder::{ProgramKind, RoutineOption, output_names};
use unlatch_catalog::Routine;
use unlatch_types::{Result, SqlError, SqlState, Type};

pub(super) fn apply(
    host: &mut dyn Host,
    routine: &mut Routine,
    options: &[RoutineOption],
) -> Result<()> {
    for option in options {
        match *option {
            RoutineOption::Volatility(volatility) => routine.volatility = volatility,
            RoutineOption::Strict(is_strict) => routine.is_strict = is_strict,
            RoutineOption::SecurityDefiner(is_definer) => routine.is_security_definer = is_definer,
            RoutineOption::Leakproof(is_leakproof) => {
                if is_leakproof {
                    host.rights().require_superuser("define a leakproof function")?;
                }
                routine.is_leakproof = is_leakproof;
            }
            RoutineOption::Parallel(safety) => routine.parallel = safety,
            RoutineOption::Cost(cost) => routine.cost = cost,
            RoutineOption::Rows(rows) if routine.returns_set => routine.rows = rows,
            RoutineOption::Rows(_) => {
                let message = "ROWS is not applicable when function does not return a set";
                return Err(SqlError::invalid_parameter(message));
            }
            RoutineOption::Set(ref name, ref values) => {
                let setting = host.routine_setting(name, values)?;
                match routine.settings.iter_mut().find(|it| it.0 == setting.0) {
                    Some(known) => *known = setting,
                    None => routine.settings.push(setting),
                }
            }
            RoutineOption::Reset(ref name) => {
                routine.settings.retain(|it| {
                    name.as_ref().is_some_and(|name| !name.eq_ignore_ascii_case(&it.0))
                });
            }
        }
    }
    Ok(())
}

pub(super) fn check_not_aggregate(routine: &Routine) -> Result<()> {
    if routine.aggregate().is_some() {
        let message = format!("\"{}\" is an aggregate function", routine.name);
        return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
    }
    Ok(())
}

/// Whatever calls the old routine must go on working with the new.
pub(super) fn check_replacement(old: &Routine, new: &Routine) -> Result<()> {
    let kind = ProgramKind::of(old);
    if kind != ProgramKind::of(new) {
        let detail = format!("\"{}\" is of the kind {}.", old.name, kind.noun());
        return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, "cannot change routine kind")
            .with_detail(detail));
    }
    let columns =
        |it: &Routine| Vec::from_iter(output_names(it).zip(it.outputs().map(|it| it.ty.oid())));
    let defaults = |it: &Routine| it.inputs().filter(|it| it.default.is_some()).count();
    let mut pairs = old.inputs().zip(new.inputs());
    let message = if (old.result.oid(), old.returns_set) != (new.result.oid(), new.returns_set)
        || old.result == Type::Record && columns(old) != columns(new)
    {
        "cannot change return type of existing function".to_owned()
    } else if let Some((renamed, _)) =
        pairs.find(|(old, new)| !old.name.is_empty() && old.name != new.name)
    {
        format!("cannot change name of input parameter \"{}\"", renamed.name)
    } else if defaults(new) < defaults(old) {
        "cannot remove parameter defaults from existing function".to_owned()
    } else {
        return Ok(());
    };
    let types: Vec<_> = old.inputs().map(|it| it.ty.to_string()).collect();
    let hint =
        format!("Use DROP {} {}({}) first.", kind.noun().to_uppercase(), old.name, types.join(","));
    Err(SqlError::new(SqlState::INVALID_FUNCTION_DEFINITION, message).with_hint(hint))
}
