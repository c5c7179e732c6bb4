//! `WITH (...)` of a table, an index or a view.
//!
//! A table's and an index's parameters tune work that is never done here (R9): rows change in
//! place, and nothing needs a vacuum. They are checked and kept, and change no result.

use super::option::text_option;
use crate::error::required;
use pg_raw_parse::nodes::DefElem;
use unlatch_catalog::IndexMethod;
use unlatch_types::{Result, SqlError, parse_bool};

#[derive(Clone, Copy)]
pub(super) enum Values {
    Flag,
    Integer(i32, i32),
    Real(f64, f64),
    Word(&'static [&'static str]),
}

use Values::*;

pub(super) type Parameters = &'static [(&'static str, Values)];

const MAX: i32 = i32::MAX;
const FRACTION: Values = Real(0.0, 100.0);
const AGE: Values = Integer(0, 2_000_000_000);

pub(super) const TABLE_PARAMETERS: Parameters = &[
    FILL,
    ("toast_tuple_target", Integer(128, 8160)),
    ("parallel_workers", Integer(0, 1024)),
    ("user_catalog_table", Flag),
    ("autovacuum_enabled", Flag),
    ("autovacuum_analyze_scale_factor", FRACTION),
    ("autovacuum_analyze_threshold", Integer(0, MAX)),
    ("autovacuum_freeze_max_age", AGE),
    ("autovacuum_freeze_min_age", AGE),
    ("autovacuum_freeze_table_age", AGE),
    ("autovacuum_multixact_freeze_max_age", AGE),
    ("autovacuum_multixact_freeze_min_age", AGE),
    ("autovacuum_multixact_freeze_table_age", AGE),
    ("autovacuum_vacuum_cost_delay", FRACTION),
    ("autovacuum_vacuum_cost_limit", Integer(1, 10_000)),
    ("autovacuum_vacuum_insert_scale_factor", FRACTION),
    ("autovacuum_vacuum_insert_threshold", Integer(-1, MAX)),
    ("autovacuum_vacuum_max_threshold", Integer(-1, MAX)),
    ("autovacuum_vacuum_scale_factor", FRACTION),
    ("autovacuum_vacuum_threshold", Integer(0, MAX)),
    ("log_autovacuum_min_duration", Integer(-1, MAX)),
    ("vacuum_index_cleanup", Word(&["auto", "on", "off", "true", "false"])),
    ("vacuum_max_eager_freeze_failure_rate", Real(0.0, 1.0)),
    ("vacuum_truncate", Flag),
];

const FILL: (&str, Values) = ("fillfactor", Integer(10, 100));

pub(super) const fn index_parameters(method: IndexMethod) -> Parameters {
    match method {
        IndexMethod::Btree => &[
            FILL,
            ("deduplicate_items", Flag),
            ("vacuum_cleanup_index_scale_factor", Real(0.0, 1e10)),
        ],
        IndexMethod::Hash | IndexMethod::Spgist => &[FILL],
        IndexMethod::Gist => &[FILL, ("buffering", Word(&["auto", "on", "off"]))],
        IndexMethod::Brin => &[("pages_per_range", Integer(1, 131_072)), ("autosummarize", Flag)],
        IndexMethod::Gin => &[("fastupdate", Flag), ("gin_pending_list_limit", Integer(64, MAX))],
    }
}

/// Of the operator classes of GiST.
pub(super) const SIGNATURE_PARAMETERS: Parameters = &[("siglen", Integer(1, 2024))];

pub(super) const COLUMN_PARAMETERS: Parameters =
    &[("n_distinct", Real(-1.0, f64::MAX)), ("n_distinct_inherited", Real(-1.0, f64::MAX))];

pub(super) const VIEW_PARAMETERS: Parameters = &[
    ("check_option", Word(&["local", "cascaded"])),
    ("security_barrier", Flag),
    ("security_invoker", Flag),
];

pub(super) fn parameters<'a>(
    stated: impl IntoIterator<Item = &'a DefElem>,
    known: Parameters,
) -> Result<Vec<(String, String)>> {
    let mut checked: Vec<(String, String)> = Vec::new();
    for parameter in stated {
        let name = required(parameter.defname())?;
        let value = text_option(parameter).unwrap_or_else(|_| true.to_string());
        if name == "oids" {
            if parse_bool(&value) == Some(false) {
                continue;
            }
            return Err(SqlError::unsupported("a table WITH OIDS"));
        }
        let Some((_, values)) = known.iter().find(|(known, _)| *known == name) else {
            return Err(SqlError::invalid_parameter(format!("unrecognized parameter \"{name}\"")));
        };
        values.check(name, &value)?;
        match parameter.defnamespace() {
            None if checked.iter().any(|(earlier, _)| earlier == name) => {
                let message = format!("parameter \"{name}\" specified more than once");
                return Err(SqlError::invalid_parameter(message));
            }
            None => checked.push((name.to_owned(), value)),
            Some("toast") => {}
            Some(other) => {
                let message = format!("unrecognized parameter namespace \"{other}\"");
                return Err(SqlError::invalid_parameter(message));
            }
        }
    }
    Ok(checked)
}

impl Values {
    fn check(self, name: &str, value: &str) -> Result<()> {
        let invalid = |kind| {
            SqlError::invalid_parameter(format!(
                "invalid value for {kind} option \"{name}\": {value}"
            ))
        };
        let (number, least, most) = match self {
            Flag => return parse_bool(value).map(drop).ok_or_else(|| invalid("boolean")),
            Word(words) if words.iter().any(|word| word.eq_ignore_ascii_case(value)) => {
                return Ok(());
            }
            Word(_) => return Err(invalid("enum")),
            Integer(least, most) => {
                let number = value.parse::<f64>().map_err(|_| invalid("integer"))?;
                (number.round(), least.into(), most.into())
            }
            Real(least, most) => {
                (value.parse().map_err(|_| invalid("floating point"))?, least, most)
            }
        };
        if !(least..=most).contains(&number) {
            let message = format!("value {value} out of bounds for option \"{name}\"");
            let detail = format!("Valid values are between \"{least}\" and \"{most}\".");
            return Err(SqlError::invalid_parameter(message).with_detail(detail));
        }
        Ok(())
    }
}
