//! The values that statements may give to identity and generated columns. The latter get theirs
//! when a row is written.

use pg_raw_parse::raw::OverridingKind::{self, OVERRIDING_SYSTEM_VALUE, OVERRIDING_USER_VALUE};
use unlatch_catalog::{Column, Identity};
use unlatch_types::{Result, SqlError, SqlState};

/// Checks that a statement may give a column a value. False if the default takes its place.
pub(super) fn takes_value(column: &Column, overriding: OverridingKind::Type) -> Result<bool> {
    let kind = match (column.identity, overriding) {
        _ if column.is_generated => "a generated column",
        (Some(_), OVERRIDING_USER_VALUE) => return Ok(false),
        (None | Some(Identity::ByDefault), _) | (_, OVERRIDING_SYSTEM_VALUE) => return Ok(true),
        _ => "an identity column defined as GENERATED ALWAYS",
    };
    let name = &column.name;
    let message = format!("cannot insert a non-DEFAULT value into column \"{name}\"");
    Err(SqlError::new(SqlState::GENERATED_ALWAYS, message)
        .with_detail(format!("Column \"{name}\" is {kind}.")))
}

pub(super) fn check_updatable(column: &Column) -> Result<()> {
    takes_value(column, OverridingKind::OVERRIDING_NOT_SET).map(drop).map_err(|mut error| {
        error.message = format!("column \"{}\" can only be updated to DEFAULT", column.name);
        error
    })
}
