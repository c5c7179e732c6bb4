//! What the text forms of values need to know of a session.

use crate::{DateStyle, IntervalStyle, Oid, Result, SqlError, TimeZone, Timestamp};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ByteaOutput {
    #[default]
    Hex,
    Escape,
}

pub trait Environment {
    /// The `TimeZone` setting.
    fn time_zone(&self) -> &TimeZone;

    /// What `now()` and the literal `'now'` mean.
    fn transaction_timestamp(&self) -> Timestamp;

    /// The relation that `regclass` input names, or 42P01. The names are already unquoted and
    /// folded; `qualifiers` holds what came before the last dot (none, a schema, or a database and
    /// a schema).
    fn relation_oid(&self, qualifiers: &[String], name: &str) -> Result<Oid>;

    /// A relation's name as SQL would write it: quoted if needed, qualified unless it is visible.
    fn relation_name(&self, oid: Oid) -> Option<String>;

    fn date_style(&self) -> DateStyle {
        DateStyle::default()
    }

    fn interval_style(&self) -> IntervalStyle {
        IntervalStyle::default()
    }

    fn bytea_output(&self) -> ByteaOutput {
        ByteaOutput::Hex
    }

    fn extra_float_digits(&self) -> i32 {
        1
    }
}

/// UTC, default settings and no relations: for values whose text does not depend on a session.
pub struct DefaultEnvironment;

impl Environment for DefaultEnvironment {
    fn time_zone(&self) -> &TimeZone {
        TimeZone::utc()
    }

    fn transaction_timestamp(&self) -> Timestamp {
        Timestamp::now()
    }

    fn relation_oid(&self, _qualifiers: &[String], name: &str) -> Result<Oid> {
        Err(SqlError::internal(format!("cannot look up relation \"{name}\" outside a session")))
    }

    fn relation_name(&self, _oid: Oid) -> Option<String> {
        None
    }
}
