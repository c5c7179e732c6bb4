//! What holds data in the source: its tables, cut into slices, and its sequences.

use crate::schema::Schema;
use crate::session;
use crate::source::Source;
use anyhow::{Context, Result};
use postgres_protocol::escape::escape_literal;
use std::collections::BTreeMap;
use unlatch_client::{Endpoint, Explain};

const SMALLEST_SLICE_PAGES: i64 = 128;
/// Bounds how long the last slice keeps the other connections idle.
const LARGEST_SLICE_PAGES: i64 = 32_768;

/// An enum's hash is that of its OID, so such rows belong in other partitions after the move, and
/// go in through the root. Binary forms are used only if they hold no OID and have never changed.
const TABLES: &str = "
    SELECT c.oid, c.oid::regclass::text AS name, t.oid::regclass::text AS destination,
        t.oid <> c.oid AS is_routed, c.reltuples::int8 AS rows,
        pg_relation_size(c.oid) / current_setting('block_size')::int8 AS pages,
        c.relam = 2 AND version() !~ 'Unlatch' AS has_pages,
        coalesce(a.stored, '') AS stored, a.whole, coalesce(a.is_binary, false) AS is_binary
    FROM pg_class c,
    LATERAL (SELECT CASE WHEN c.relispartition AND pg_partition_root(c.oid) IN (
            SELECT pg_partition_root(p.partrelid) FROM pg_partitioned_table p, pg_opclass o
            WHERE p.partstrat = 'h' AND o.oid = ANY (p.partclass::oid[])
              AND o.opcname IN ('enum_ops', 'array_ops', 'record_ops', 'range_ops')
        ) THEN pg_partition_root(c.oid)::oid ELSE c.oid END) t (oid),
    LATERAL (
        SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FILTER (WHERE attgenerated = ''),
            CASE WHEN bool_or(attgenerated <> '')
                THEN string_agg(quote_ident(attname), ', ' ORDER BY attnum) END,
            bool_and(atttypid = ANY ('{bool, int2, int4, int8, float4, float8, numeric, text, varchar,
                bpchar, bytea, uuid, date, time, timestamp, timestamptz}'::regtype[]::oid[]))
        FROM pg_attribute WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped
    ) a (stored, whole, is_binary)
    WHERE c.relkind = 'r' AND c.oid >= 16384 AND c.relpersistence <> 't'";

pub struct Table {
    /// Quoted, with its schema.
    pub name: String,
    /// The columns that are copied, as a list in SQL.
    pub stored: String,
    /// All columns, if some are generated.
    pub whole: Option<String>,
    pub is_binary: bool,
    /// Whether the rows are in partitions.
    pub is_routed: bool,
    /// An estimate.
    pub rows: u64,
    pub slices: Vec<Slice>,
}

/// Some of a table's rows in the source.
pub struct Slice {
    /// What follows `FROM`.
    pub from: String,
    pub pages: i64,
}

pub fn list(source: &mut Source, schema: &Schema, jobs: usize) -> Result<Vec<Table>> {
    let wanted = schema.oids("TABLE");
    let mut tables = BTreeMap::new();
    for row in source.query(TABLES)? {
        if !wanted.contains(&row.try_get("oid")?) {
            continue;
        }
        let name: String = row.try_get("destination")?;
        let table = tables.entry(name.clone()).or_insert(Table {
            name,
            stored: row.try_get("stored")?,
            whole: row.try_get("whole")?,
            is_binary: row.try_get("is_binary")?,
            is_routed: row.try_get("is_routed")?,
            rows: 0,
            slices: Vec::new(),
        });
        table.rows += u64::try_from(row.try_get::<_, i64>("rows")?).unwrap_or(0);
        // Only since version 14 does a range of ctids read just its own pages.
        let can_cut = jobs > 1 && source.major_version >= 14 && row.try_get("has_pages")?;
        let pages = row.try_get::<_, i64>("pages")?.max(1);
        let share = (pages / (4 * jobs as i64)).clamp(SMALLEST_SLICE_PAGES, LARGEST_SLICE_PAGES);
        table.slices.extend(cut(row.try_get("name")?, pages, if can_cut { share } else { pages }));
    }
    Ok(tables.into_values().collect())
}

/// The last slice has no end, so the slices cover the table whatever its size is.
fn cut(name: &str, pages: i64, share: i64) -> impl Iterator<Item = Slice> {
    (0..pages).step_by(share as usize).map(move |start| {
        let end = start + share;
        let from = match (start, end >= pages) {
            (0, true) => format!("ONLY {name}"),
            (_, true) => format!("ONLY {name} WHERE ctid >= '({start},0)'"),
            _ => format!("ONLY {name} WHERE ctid >= '({start},0)' AND ctid < '({end},0)'"),
        };
        Slice { from, pages: end.min(pages) - start }
    })
}

/// Sequences know no snapshots. Their present values are beyond any that the copied rows hold.
pub fn copy_sequences(source: &mut Source, schema: &Schema, target: &Endpoint) -> Result<()> {
    let wanted = schema.oids("SEQUENCE");
    let mut names = Vec::new();
    for row in source.query("SELECT oid, oid::regclass::text FROM pg_class WHERE relkind = 'S'")? {
        if wanted.contains(&row.try_get(0)?) {
            names.push(row.try_get::<_, String>(1)?);
        }
    }
    let mut target = session::open(target)?;
    for names in names.chunks(100) {
        let read = |name: &String| {
            format!("SELECT {}::text, last_value, is_called FROM {name}", escape_literal(name))
        };
        let mut sql = String::new();
        for row in source.query(&names.iter().map(read).collect::<Vec<_>>().join(" UNION ALL "))? {
            let (name, value, is_called): (&str, i64, bool) =
                (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
            sql += &format!("SELECT setval({}, '{value}', {is_called});", escape_literal(name));
        }
        target.batch_execute(&sql).explained().context("could not set the sequences")?;
    }
    Ok(())
}
