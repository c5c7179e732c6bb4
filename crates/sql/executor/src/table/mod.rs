//! Table access: rows in a tree, their large values in a second, and a tree for each index.
//!
//! An index entry's key is the keys of the row's indexed values and then the row's id. Its value
//! is empty. For an inverted index, see `terms.rs`.

mod entries;
mod exclusion;
pub mod generated;
mod index;
mod lookup;
mod overflow;
mod partition;
mod postings;
mod ranges;
mod reader;
mod reconcile;
mod refresh;
mod rules;
mod terms;
mod version;
mod violation;
mod writer;

pub use index::{Row, build_index, verify_index};
pub use lookup::{Lookup, look_up};
pub use partition::{check_not_moved, fits_bounds};
pub use ranges::Keys;
pub use reader::{Reader, RowVersion};
pub use reconcile::{Differences, check_uniqueness, settle_entry};
pub use refresh::{Refresh, load_rows};
pub use rules::{current_values, recheck_unique};
pub use version::{
    Newer, OldRow, catch_up, fetch, fetch_latest, serialization_failure, stored_value,
};
pub use violation::outside_view;
pub use writer::{Clash, Insertion, Writer};

use crate::batch::collect;
use crate::{Batch, Host};
use unlatch_engine::Snapshot;
use unlatch_planner::StoredTable;
use unlatch_types::{Bump, Datum, Result};

/// These columns of stored rows. `snapshot` must see the rows' out-of-line values.
pub fn decode<'a>(
    table: &StoredTable,
    columns: &[usize],
    reader::Found { rows, versions }: reader::Found<'a>,
    snapshot: &Snapshot,
    arena: &'a Bump,
    host: &mut dyn Host,
) -> Result<Batch<'a>> {
    let columns = collect(arena, columns.len(), |position| {
        let column = columns[position];
        if column >= table.layout.column_count() {
            let values = versions.iter().map(|&at| version::system_value(table, at, column, host));
            return Ok(&*arena.alloc_slice_fill_iter(values));
        }
        let values = arena.alloc_slice_fill_copy(rows.len(), Datum::Null);
        table.layout.decode_column(column, rows.iter().copied(), values)?;
        if table.definition.columns[column].ty.is_variable_length() {
            for value in values.iter_mut() {
                if let Datum::OutOfLine(_) = value {
                    *value = overflow::resolve(table, *value, snapshot, arena, host)?;
                }
            }
        }
        Ok(&*values)
    })?;
    Ok(Batch { columns, rows: rows.len() })
}
