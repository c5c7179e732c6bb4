//! What the binder produces. These types own their data and hold no syntax.

mod access;
mod alter;
mod auxiliary;
mod change;
mod compound;
mod constraint;
mod copy;
mod destination;
mod expression;
mod family;
mod program;
mod query;
mod schema;
mod types;
mod utility;
mod window;

pub use access::*;
pub use alter::*;
pub use auxiliary::*;
pub use change::*;
pub use compound::*;
pub use constraint::*;
pub use copy::*;
pub use destination::*;
pub use expression::*;
pub use family::*;
pub use program::*;
pub use query::*;
pub use schema::*;
pub use types::*;
pub use utility::*;
pub use window::*;

use unlatch_catalog::TableVersion;
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Type};

/// One statement, with everything that a plan cache must know about it.
#[derive(Debug, Clone)]
pub struct Bound {
    pub statement: Statement,
    /// Where its rows go, if not to the client.
    pub destination: Option<Destination>,
    /// The types of `$1`, `$2` and so on: declared, or else inferred.
    pub parameters: Vec<Type>,
    /// For a routine's statement: which variables they are.
    pub variables: Option<std::sync::Arc<crate::VariableUse>>,
    /// In the order in which they were locked.
    pub dependencies: Vec<Dependency>,
    /// Whether a constant was read with the connection's help, so that the same text may mean
    /// something else later or elsewhere. For dates and times, the connection itself notices.
    pub depends_on_connection: bool,
    /// Whether a literal in the place of some parameter would be read as another value.
    pub reads_literals_differently: bool,
}

/// A table or a type that a statement uses. The statement is valid while that has this version.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Dependency {
    pub table: Oid,
    pub version: TableVersion,
    pub lock: LockMode,
}

#[derive(Debug, Clone)]
pub enum Statement {
    Select(Box<Select>),
    Insert(Box<Insert>),
    Update(Box<Update>),
    Delete(Box<Delete>),
    WithChanges(Box<WithChanges>),
    Merge(Box<Merge>),
    CopyFrom(Box<CopyFrom>),
    Explain(Box<Explain>),
    Utility(Utility),
}

#[derive(Debug, Clone)]
pub struct Explain {
    pub statement: Statement,
    pub options: ExplainOptions,
    pub column: OutputColumn,
}

#[derive(Debug, Clone, Copy)]
pub struct ExplainOptions {
    /// Whether the statement is run.
    pub analyze: bool,
    pub is_json: bool,
    pub estimates: bool,
    pub timing: bool,
    pub summary: bool,
}

impl Statement {
    /// The columns of the rows that a query or a RETURNING clause yields.
    pub fn columns(&self) -> Option<&[OutputColumn]> {
        let returning = match self {
            Self::Select(select) => return Some(&select.output.columns),
            Self::Explain(explain) => return Some(std::slice::from_ref(&explain.column)),
            Self::WithChanges(with) => return with.main.columns(),
            Self::Insert(insert) => &insert.returning,
            Self::Update(update) => &update.returning,
            Self::Delete(delete) => &delete.returning,
            Self::Merge(merge) => &merge.returning,
            Self::CopyFrom(_) | Self::Utility(_) => return None,
        };
        returning.as_ref().map(|output| &output.columns[..])
    }
}
