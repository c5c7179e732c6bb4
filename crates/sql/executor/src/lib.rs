//! Runs plans, and keeps tables and their indexes in step.
//!
//! An [`Execution`] pulls [`Batch`]es of columns from the plan's nodes. A point query is a batch
//! of one, and allocates nothing: values live in an arena that is reset after each batch, and
//! arenas, cursors and buffers come from the worker's pools. No node yields more rows than it is
//! asked for, so a LIMIT or a suspended portal never evaluates a row too many.
//!
//! It must not know syntax, the protocol or the state of a transaction block.

mod batch;
mod change;
mod copy;
mod cursor;
mod evaluate;
mod events;
mod execution;
mod explain;
mod formula;
mod host;
mod key_index;
mod key_set;
mod key_table;
mod node;
mod parallel;
mod partition_key;
mod partitions;
mod pool;
mod pruning;
mod quantified;
mod row_spool;
mod row_store;
mod rows;
mod sorter;

mod table;

pub use batch::Batch;
pub use change::fire_on_truncation;
pub use copy::copy_out;
pub use cursor::Cursor;
pub use events::{Due, Event, Events, Occasion};
pub use execution::{Execution, Progress};
pub use formula::{Formula, Word, from_word, to_word};
pub use host::Host;
pub use parallel::{Assistant, Parallelism, Purpose};
pub use pool::{Pool, Pooled, Reusable};
pub use row_spool::{RowSpool, SharedValues};
pub use table::{Differences, Refresh, check_uniqueness, load_rows, settle_entry};
pub use table::{build_index, fits_bounds, verify_index};
pub use table::{current_values, recheck_unique, serialization_failure};
