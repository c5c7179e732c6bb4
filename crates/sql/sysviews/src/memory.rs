//! `pg_stat_memory`, which PostgreSQL does not have.

use crate::owners::SERVER;
use crate::source::Sources;
use unlatch_base::memory;
use unlatch_types::Type::Int8;

#[rustfmt::skip]
pub(crate) const COLUMNS: crate::Columns = &[
    ("used_bytes", Int8), ("limit_bytes", Int8), ("connection_bytes", Int8), ("temp_file_bytes", Int8),
];

pub(crate) const SOURCES: Sources = rows! {
    "pg_stat_memory" of SERVER by []
    |_scope, _| for account in [memory::current()] => {
        used_bytes: memory::in_use(),
        limit_bytes: memory::total_limit(),
        connection_bytes: account.held_bytes(),
        temp_file_bytes: account.temporary_file_bytes(),
    }
};
