//! Objects whose definition is fine, but whose rows are in the way. A rehearsal has no rows.

use crate::source::Source;
use anyhow::Result;
use std::collections::HashMap;
use unlatch_client::{Progress, Unit, interrupt};

/// PostgreSQL takes longer keys if they compress, and any in a hash index.
const LONGEST_KEY_BYTES: u32 = 2696;

const GUARDED: &str = "SELECT oid FROM pg_class WHERE relrowsecurity AND row_security_active(oid)";

/// Each index with columns of strings that may be long, and a query for its longest key.
const INDEXES: &str = "
    SELECT CASE WHEN k.oid IS NULL THEN 'INDEX' ELSE 'CONSTRAINT' END, coalesce(k.oid, x.oid),
        t.oid::regclass::text, a.length, coalesce(pg_get_expr(i.indpred, t.oid), 'true')
    FROM pg_index i
    JOIN pg_class t ON t.oid = i.indrelid
    JOIN pg_class x ON x.oid = i.indexrelid
    JOIN pg_am m ON m.oid = x.relam
    LEFT JOIN pg_constraint k ON k.conindid = x.oid AND k.contype IN ('p', 'u', 'x'),
    LATERAL (
        SELECT string_agg(format('coalesce(octet_length(%I), 0)', attname), ' + ') FROM pg_attribute
        WHERE attrelid = t.oid AND attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1])
          AND atttypid = ANY ('{text, varchar, bytea}'::regtype[]::oid[])
          AND atttypmod NOT BETWEEN 0 AND 600
    ) a (length)
    WHERE t.oid >= 16384 AND t.relkind = 'r' AND t.relpersistence <> 't' AND i.indisvalid
      AND m.amname IN ('btree', 'hash', 'spgist', 'brin') AND a.length IS NOT NULL
      AND has_schema_privilege(t.relnamespace, 'USAGE') AND has_table_privilege(t.oid, 'SELECT')
      AND NOT row_security_active(t.oid)";

/// The reasons, by pg_dump's kind of object and its OID.
pub fn find(source: &mut Source) -> Result<HashMap<(String, u32), String>> {
    let mut reasons = HashMap::new();
    for table in source.query(GUARDED)? {
        let reason = "row-level security hides rows from this user; connect as one with BYPASSRLS";
        reasons.insert(("TABLE".to_owned(), table.try_get(0)?), reason.to_owned());
    }
    let indexes = source.query(INDEXES)?;
    let progress =
        Progress::start("Measuring keys", Unit::Count("indexes"), Some(indexes.len() as u64));
    for index in indexes {
        interrupt::check()?;
        let (table, length, condition): (&str, &str, &str) =
            (index.try_get(2)?, index.try_get(3)?, index.try_get(4)?);
        progress.working_on(table);
        let too_long = format!("{length} > {LONGEST_KEY_BYTES} AND ({condition})");
        if !source.query(&format!("SELECT FROM ONLY {table} WHERE {too_long} LIMIT 1"))?.is_empty()
        {
            let reason = format!("a key is longer than {LONGEST_KEY_BYTES} bytes");
            reasons.insert((index.try_get(0)?, index.try_get(1)?), reason);
        }
        progress.advance(1);
    }
    Ok(reasons)
}
