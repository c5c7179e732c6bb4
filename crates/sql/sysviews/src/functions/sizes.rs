//! The space that relations and databases take, and sizes as text.

use super::{find, id, keep, number};
use unlatch_functions::declare::{Topic, function};
use unlatch_functions::value::*;
use unlatch_functions::{Call, Extent, declare};
use unlatch_types::{self as types, Result, SqlError, SqlState};

const UNITS: [&str; 6] = ["bytes", "kB", "MB", "GB", "TB", "PB"];

pub(super) const TOPIC: Topic = &[declare! {
    #[function("pg_relation_size")]
    Volatile fn[call](relation: Regclass) -> Nullable<Int8> { call.context.size(Extent::Rows(id(relation))) }

    #[function("pg_relation_size")]
    Volatile fn[call](relation: Regclass, fork: Text) -> Nullable<Int8> {
        if !matches!(as_str(fork), "main" | "fsm" | "vm" | "init") {
            return Err(SqlError::invalid_parameter("invalid fork name"));
        }
        Ok(call.context.size(Extent::Rows(id(relation)))?.map(|bytes| if fork ==
            b"main" { bytes } else { 0 }))
    }

    #[function("pg_table_size")]
    Volatile fn[call](relation: Regclass) -> Nullable<Int8> { call.context.size(Extent::Table(id(relation))) }

    #[function("pg_indexes_size")]
    Volatile fn[call](relation: Regclass) -> Nullable<Int8> { call.context.size(Extent::Indexes(id(relation))) }

    #[function("pg_total_relation_size")]
    Volatile fn[call](relation: Regclass) -> Nullable<Int8> {
        let own = call.context.size(Extent::Table(id(relation)))?;
        Ok(own.zip(call.context.size(Extent::Indexes(id(relation)))?).map(|both| both.0 + both.1))
    }

    #[function("pg_database_size")]
    Volatile fn[call](database: Oid) -> Nullable<Int8> { call.context.size(Extent::Database(id(database))) }

    #[function("pg_database_size")]
    Volatile fn[call](name: Name) -> Nullable<Int8> {
        let rows = call.context.names()
            .catalog_rows("pg_database", ("datname", Datum::Bytes(name)), &["oid"]);
        let missing = || {
            let message = format!("database \"{}\" does not exist", as_str(name));
            SqlError::new(SqlState::INVALID_CATALOG_NAME, message)
        };
        call.context.size(Extent::Database(id(number(&rows.first().ok_or_else(missing)?[0]))))
    }

    #[function("pg_tablespace_size")]
    Volatile fn[call](tablespace: Oid) -> Nullable<Int8> { tablespace_size(call, tablespace) }

    #[function("pg_size_pretty")]
    Immutable fn[call](bytes: Int8) -> Text { Ok(keep(call, &pretty(bytes.into()))) }

    #[function("pg_size_pretty")]
    Immutable fn[call](bytes: Numeric) -> Text {
        let text = bytes.to_string();
        let whole = text.split('.').next().unwrap_or_default().parse::<i128>();
        let whole = whole.map_err(|_| SqlError::out_of_range("size"))?;
        Ok(keep(call,
            &if whole.unsigned_abs() < 10 << 10 { format!("{text} bytes") } else { pretty(whole) }))
    }

    #[function("pg_size_bytes")]
    Immutable fn(text: Text) -> Int8 { parse_size(as_str(text)) }
}];

fn tablespace_size(call: &mut Call<'_, '_>, tablespace: i64) -> Result<Option<i64>> {
    let databases = find(call, ("pg_database", "dattablespace"), tablespace, ["oid"]);
    let sizes = databases.map(|[oid]| call.context.size(Extent::Database(id(number(&oid)))));
    Ok(Some(sizes.collect::<Result<Vec<_>>>()?.into_iter().flatten().sum()))
}

/// In the greatest unit that leaves at least two digits.
fn pretty(bytes: i128) -> String {
    let (sign, bytes) = (if bytes < 0 { "-" } else { "" }, bytes.unsigned_abs());
    let count =
        |unit: usize| if unit == 0 { bytes } else { (bytes >> (10 * unit - 1)).div_ceil(2) };
    let unit = (0..UNITS.len()).find(|&unit| count(unit) < 10 << 10).unwrap_or(UNITS.len() - 1);
    format!("{sign}{} {}", count(unit), UNITS[unit])
}

fn parse_size(text: &str) -> Result<i64> {
    let invalid = || SqlError::invalid_parameter(format!("invalid size: \"{text}\""));
    let digits = text.trim().trim_end_matches(|it: char| it.is_ascii_alphabetic());
    let unit = match &text.trim()[digits.len()..] {
        "" | "B" | "b" => 0,
        unit => UNITS.iter().position(|it| it.eq_ignore_ascii_case(unit)).ok_or_else(invalid)?,
    };
    let count: types::Numeric = digits.trim_end().parse().map_err(|_| invalid())?;
    let bytes = count.times(&(1i128 << (10 * unit)).into())?;
    Int8::checked(bytes.to_integer(types::Type::Int8)?)
}
