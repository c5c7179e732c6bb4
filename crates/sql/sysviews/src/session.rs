//! What a connection has: settings, prepared statements and cursors.

use crate::owners::SERVER;
use crate::source::Sources;
use crate::value::Value;
use unlatch_types::datetime::{Interval, ZoneReading};
use unlatch_types::{Bump, OwnedDatum, Timestamp, Type};

#[derive(Default)]
pub struct Setting {
    pub name: &'static str,
    pub description: &'static str,
    /// Who may change it, in PostgreSQL's word.
    pub context: &'static str,
    /// These are in its unit, without a suffix.
    pub value: String,
    pub initial: String,
    pub after_reset: String,
    pub unit: Option<&'static str>,
    /// `bool`, `integer`, `real`, `enum` or `string`.
    pub kind: &'static str,
    pub limits: Option<(String, String)>,
    pub choices: &'static [&'static str],
    pub source: &'static str,
    /// The file and the line that gave the value.
    pub place: Option<(String, i32)>,
    pub awaits_restart: bool,
}

/// A line of a configuration file that sets something, or is wrong.
pub struct FileSetting {
    pub file: String,
    pub line: i32,
    pub number: i32,
    pub assignment: Option<(String, String)>,
    pub is_applied: bool,
    pub error: Option<String>,
}

/// A prepared statement or a cursor.
#[derive(Default)]
pub struct Statement {
    pub name: String,
    pub text: String,
    pub parameters: Vec<Type>,
    pub results: Option<Vec<Type>>,
    pub is_from_sql: bool,
    pub is_held: bool,
    pub is_binary: bool,
    pub scrolls: bool,
    pub created: Option<Timestamp>,
}

fn interval(seconds: i32) -> OwnedDatum {
    Interval { months: 0, days: 0, micros: i64::from(seconds) * 1_000_000 }
        .to_datum(&Bump::new())
        .into()
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_settings" of SERVER by []
    |scope, _| for it in scope.ask(|host| host.settings())? => {
        name: it.name,
        setting: &it.value,
        unit: it.unit,
        category: "Ungrouped",
        short_desc: it.description,
        context: it.context,
        vartype: it.kind,
        source: it.source,
        min_val: it.limits.as_ref().map(|limits| &limits.0),
        max_val: it.limits.as_ref().map(|limits| &limits.1),
        enumvals: Value::nonempty(it.choices.iter().copied().filter(|_| it.kind == "enum")),
        boot_val: &it.initial,
        reset_val: &it.after_reset,
        sourcefile: it.place.as_ref().map(|place| &place.0),
        sourceline: it.place.as_ref().map(|place| place.1),
        pending_restart: it.awaits_restart,
    }

    "pg_file_settings" of SERVER by []
    |scope, _| for it in scope.ask(|host| host.file_settings())? => {
        sourcefile: &it.file,
        sourceline: it.line,
        seqno: it.number,
        name: it.assignment.as_ref().map(|assignment| &assignment.0),
        setting: it.assignment.as_ref().map(|assignment| &assignment.1),
        applied: it.is_applied,
        error: it.error.as_ref(),
    }

    "pg_prepared_statements" of SERVER by []
    |scope, _| for it in scope.ask(|host| host.prepared_statements())? => {
        name: &it.name,
        statement: &it.text,
        prepare_time: it.created,
        parameter_types: Value::list(it.parameters.clone()),
        result_types: it.results.clone().map(Value::list),
        from_sql: it.is_from_sql,
    }

    "pg_prepared_xacts" of SERVER by []
    |scope, _| for it in scope.ask(|host| host.prepared_transactions())? => {
        transaction: it.number as u32,
        gid: &it.name,
        prepared: it.prepared,
        owner: scope.role_name(it.owner),
        database: scope.databases().find(|known| known.oid == it.database).map(|known| &known.name),
    }

    "pg_cursors" of SERVER by []
    |scope, _| for it in scope.ask(|host| host.cursors())? => {
        name: &it.name,
        statement: &it.text,
        is_holdable: it.is_held,
        is_binary: it.is_binary,
        is_scrollable: it.scrolls,
        creation_time: it.created,
    }

    "pg_timezone_names" of SERVER by []
    |scope, _| for zone in ZoneReading::all(scope.ask(|host| host.transaction_timestamp())?) => {
        name: &zone.name,
        abbrev: &zone.abbreviation,
        utc_offset: interval(zone.offset),
        is_dst: zone.is_daylight_saving,
    }
};
