//! The functions that reset statistics, and those that give single figures of the views.

use super::id;
use super::rows::Records;
use crate::statements::{COLUMNS, INFO_COLUMNS};
use unlatch_functions::declare::{Declaration, Topic, defaults, function, named, outputs};
use unlatch_functions::value::*;
use unlatch_functions::{Call, Function, Generator, Reset, declare};
use unlatch_types::{Datum, Extension, OwnedDatum, Result, SqlError, Type};

const FILE: crate::Columns =
    &[("name", Type::Text), ("size", Type::Int8), ("modification", Type::TimestampTz)];

const TABLE: (&str, &str) = ("pg_stat_all_tables", "relid");
const INDEX: (&str, &str) = ("pg_stat_all_indexes", "indexrelid");
const DATABASE: (&str, &str) = ("pg_stat_database", "datid");

/// Each function gives a column of the first of its views that has the object, or else zero.
macro_rules! counts {
    ($($name:literal $($view:ident $column:literal)+;)*) => {
        declare! {$(
            #[function($name)]
            Stable fn[call](object: Oid) -> Int8 { count(call, object, &[$(($view, $column)),+]) }
        )*}
    };
}

pub(super) const TOPIC: Topic = &[
    declare! {
        #[function("pg_stat_reset")]
        Volatile fn[call]() -> Void { call.context.reset_statistics(Reset::Database).map(drop) }

        #[function("pg_stat_reset_single_table_counters")]
        Volatile fn[call](relation: Oid) -> Void { call.context.reset_statistics(Reset::Relation(id(relation))).map(drop) }

        #[function("pg_stat_reset_shared")]
        Volatile fn[call]() -> Void { call.context.reset_statistics(Reset::Shared(None)).map(drop) }

        #[function("pg_stat_reset_shared"), named(&["target"])]
        Volatile fn[call](target: Nullable<Text>) -> Void {
            call.context.reset_statistics(Reset::Shared(target.map(as_str))).map(drop)
        }

        // Nothing is counted for a function.
        #[function("pg_stat_reset_single_function_counters")]
        Volatile fn[call](function: Oid) -> Void { call.context.reset_statistics(Reset::Relation(id(function))).map(drop) }

        #[function("pg_stat_get_blocks_fetched"), function("pg_stat_get_blocks_hit")]
        Stable fn(_relation: Oid) -> Nullable<Int8> { Ok(None) }

        #[function("pg_stat_get_snapshot_timestamp")]
        Stable fn() -> Nullable<TimestampTz> { Ok(None) }

        // Checks for wraparound ask this of the catalogs' frozen ids, which are all zero (R9).
        #[function("age"), function("mxid_age")]
        Stable fn(id: Xid) -> Int4 {
            if id == 0 { Ok(0) } else { Err(SqlError::unsupported("the age of a transaction id")) }
        }
    },
    &[Declaration::Function(
        &[function("pg_ls_waldir"), outputs(FILE)],
        Function::set_returning(&[], Type::Record, log_files),
    )],
    counts! {
        "pg_stat_get_numscans" TABLE "seq_scan" INDEX "idx_scan";
        "pg_stat_get_tuples_returned" TABLE "seq_tup_read" INDEX "idx_tup_read";
        "pg_stat_get_tuples_fetched" INDEX "idx_tup_fetch";
        "pg_stat_get_tuples_inserted" TABLE "n_tup_ins";
        "pg_stat_get_tuples_updated" TABLE "n_tup_upd";
        "pg_stat_get_tuples_hot_updated" TABLE "n_tup_hot_upd";
        "pg_stat_get_tuples_deleted" TABLE "n_tup_del";
        "pg_stat_get_live_tuples" TABLE "n_live_tup";
        "pg_stat_get_dead_tuples" TABLE "n_dead_tup";
        "pg_stat_get_db_xact_commit" DATABASE "xact_commit";
        "pg_stat_get_db_xact_rollback" DATABASE "xact_rollback";
        "pg_stat_get_db_deadlocks" DATABASE "deadlocks";
    },
    &[Declaration::Extension(Extension::Statements, OF_STATEMENTS)],
];

const OF_STATEMENTS: Topic = &[
    &[Declaration::Function(
        &[function("pg_stat_statements"), named(&["showtext"]), outputs(COLUMNS)],
        Function::set_returning(&[Type::Bool], Type::Record, statements),
    )],
    declare! {
        #[function("pg_stat_statements_info"), outputs(INFO_COLUMNS)]
        Volatile fn[call]() -> Record {
            let rows = call.context.view_rows("pg_stat_statements_info", None, &["dealloc", "stats_reset"])?;
            let values: Vec<_> = rows.iter().flatten().map(OwnedDatum::as_datum).collect();
            Function::shape_of(INFO_COLUMNS).build(&values, call.arena)
        }

        #[function("pg_stat_statements_reset"), named(&["userid", "dbid", "queryid", "minmax_only"]),
            defaults(&["0", "0", "0", "false"])]
        Volatile fn[call](role: Oid, database: Oid, query_id: Int8, only_extremes: Bool) -> TimestampTz {
            let (role, database) = (id(role), id(database));
            call.context.reset_statistics(Reset::Statements { role, database, query_id, only_extremes })
        }
    },
];

fn count(call: &mut Call<'_, '_>, object: i64, places: &[((&str, &str), &str)]) -> Result<i64> {
    for &((view, key), column) in places {
        let rows = call.context.view_rows(view, Some((key, Datum::Int(object))), &[column])?;
        if let Some(Datum::Int(count)) = rows.first().map(|row| row[0].as_datum()) {
            return Ok(count);
        }
    }
    Ok(0)
}

fn statements(call: &mut Call<'_, '_>, arguments: &[Datum<'_>]) -> Result<Box<dyn Generator>> {
    let names: Vec<_> = COLUMNS.iter().map(|it| it.0).collect();
    let rows = call.context.view_rows("pg_stat_statements", None, &names)?;
    let is_shown = |at: usize| names[at] != "query" || arguments[0].is_true();
    let values = rows.iter().map(|row| {
        std::array::from_fn(|at| if is_shown(at) { row[at].as_datum() } else { Datum::Null })
    });
    Records::of::<{ COLUMNS.len() }>(COLUMNS, values)
}

fn log_files(call: &mut Call<'_, '_>, _: &[Datum<'_>]) -> Result<Box<dyn Generator>> {
    let segments = call.context.log_segments()?.into_iter();
    let files: Vec<_> =
        segments.map(|(number, bytes)| (format!("00000001{number:016X}"), bytes)).collect();
    let rows = files
        .iter()
        .map(|(name, bytes)| [Datum::text(name), Datum::Int(*bytes as i64), Datum::Null]);
    Records::of(FILE, rows)
}
