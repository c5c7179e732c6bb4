//! A column's statistics target, storage, compression and options.

use super::option::options;
use super::parameters::{COLUMN_PARAMETERS, parameters};
use crate::Tune;
use crate::error::required;
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{AlterTableCmd, ColumnDef};
use pg_raw_parse::raw::AlterTableType as Action;
use unlatch_catalog::Column;
use unlatch_types::{Result, SqlError, SqlState};

const MAX_STATISTICS: i32 = 10_000;

pub(super) fn change(command: &AlterTableCmd) -> Result<Tune> {
    let word = || required(command.def().as_str());
    match command.subtype {
        Action::AT_SetStatistics => statistics(command.def()).map(Tune::Statistics),
        Action::AT_SetStorage => storage(word()?),
        Action::AT_SetCompression => compression(word()?),
        action => {
            let stated = options(required(command.def().as_node_list())?)?;
            let reset = stated.iter().filter_map(|it| it.defname()).map(str::to_owned).collect();
            let set = stated.into_iter().filter(|_| action == Action::AT_SetOptions);
            Ok(Tune::Options { reset, set: parameters(set, COLUMN_PARAMETERS)? })
        }
    }
}

/// Applies what a column's definition says.
pub(super) fn define(definition: &ColumnDef, column: &mut Column) -> Result<()> {
    let stated = definition.storage_name().map(storage).into_iter();
    stated.chain(definition.compression().map(compression)).try_for_each(|it| it?.apply(column))
}

pub(super) fn statistics(target: Node<'_>) -> Result<Option<i16>> {
    let Node::Integer(target) = target else { return Ok(None) };
    match target.ival {
        -1 => Ok(None),
        low @ ..0 => {
            Err(SqlError::invalid_parameter(format!("statistics target {low} is too low")))
        }
        target => Ok(Some(target.min(MAX_STATISTICS) as i16)),
    }
}

fn storage(name: &str) -> Result<Tune> {
    Ok(Tune::Storage(match &*name.to_ascii_lowercase() {
        "plain" => Some(b'p'),
        "external" => Some(b'e'),
        "extended" => Some(b'x'),
        "main" => Some(b'm'),
        "default" => None,
        _ => return Err(SqlError::invalid_parameter(format!("invalid storage type \"{name}\""))),
    }))
}

fn compression(name: &str) -> Result<Tune> {
    Ok(Tune::Compression(match name {
        "pglz" => Some(b'p'),
        "lz4" => Some(b'l'),
        "default" => None,
        _ => {
            let message = format!("invalid compression method \"{name}\"");
            return Err(SqlError::invalid_parameter(message));
        }
    }))
}

impl Tune {
    pub fn apply(&self, column: &mut Column) -> Result<()> {
        let (ty, tuning) = (column.ty, &mut column.tuning);
        let refused = |problem: &str| {
            let message = format!("column data type {ty} {problem}");
            Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message))
        };
        match *self {
            Self::Storage(Some(mode)) if mode != b'p' && ty.length() != -1 => {
                return refused("can only have storage PLAIN");
            }
            Self::Compression(Some(_)) if ty.length() != -1 => {
                return refused("does not support compression");
            }
            Self::Statistics(target) => tuning.statistics = target,
            Self::Storage(mode) => tuning.storage = mode,
            Self::Compression(method) => tuning.compression = method,
            Self::Options { ref reset, ref set } => update_options(&mut tuning.options, reset, set),
        }
        Ok(())
    }
}

pub fn update_options(
    options: &mut Vec<(String, String)>,
    reset: &[String],
    set: &[(String, String)],
) {
    options.retain(|(name, _)| !reset.contains(name));
    options.extend_from_slice(set);
}
