//! `pg_stat_buffer_pool`, which PostgreSQL does not have.

use crate::view::View;
use unlatch_engine::PoolStatistics;
use unlatch_types::{Datum, Oid, Type};

fn count(count: u64) -> Datum<'static> {
    Datum::Int(count as i64)
}

pub(crate) const PG_STAT_BUFFER_POOL: View<PoolStatistics> = View {
    // Above all that PostgreSQL 18 gives its own objects, and below those of users.
    oid: Oid(16000),
    name: "pg_stat_buffer_pool",
    kind: b'v',
    items: |_, engine| vec![engine.pool_statistics()],
    fields: &[
        ("frames", Type::Int8, |pool| count(pool.frames)),
        ("resident", Type::Int8, |pool| count(pool.resident)),
        ("dirty", Type::Int8, |pool| count(pool.dirty)),
        ("reads", Type::Int8, |pool| count(pool.reads)),
        ("writes", Type::Int8, |pool| count(pool.writes)),
        ("from_free_list", Type::Int8, |pool| count(pool.from_free_list)),
        ("from_own_sweep", Type::Int8, |pool| count(pool.from_own_sweep)),
        ("low_mark", Type::Int8, |pool| count(pool.low_mark)),
        ("high_mark", Type::Int8, |pool| count(pool.high_mark)),
    ],
};
