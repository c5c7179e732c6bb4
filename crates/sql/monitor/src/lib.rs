//! Counters of statements, tables and databases, and the history of waits.
//!
//! Whatever a statement counts has one writer, its worker or its connection, and readers add up
//! (R1, R2). A plan holds its counters, so running it looks nothing up.
//!
//! It must not know syntax, plans, the catalog or storage.

#[macro_use]
mod figures;

mod databases;
mod history;
mod latency;
mod relations;
mod server;
mod statements;
mod tally;

pub use databases::{DatabaseFigures, Databases};
pub use history::{History, Sample, State, Target};
pub use latency::{Bucket, TickRate};
pub use relations::{RelationCounts, RelationFigures, RelationTally, Relations, Upkeep};
pub use relations::{RowChanges, note_time};
pub use server::{Part, ServerBaselines, ServerFigures};
pub use statements::{StatementFigures, StatementKey, StatementTally, Statements};
pub use tally::Count;

use std::sync::Arc;

pub struct Monitor {
    pub databases: Arc<Databases>,
    pub relations: Relations,
    pub statements: Statements,
    pub server: ServerBaselines,
    pub history: History,
}

impl Monitor {
    pub fn new(workers: usize, most_statements: usize, most_samples: usize) -> Self {
        let databases = Arc::new(Databases::new(workers));
        Self {
            relations: Relations::new(workers),
            statements: Statements::new(workers, most_statements, databases.clone()),
            server: ServerBaselines::default(),
            history: History::new(most_samples),
            databases,
        }
    }
}
