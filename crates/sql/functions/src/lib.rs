//! Built-in functions, operators and casts, each declared once.
//!
//! The binder finds candidates with [`functions_named`], [`operators_named`] and [`find_cast`],
//! and chooses among them. Whatever it chooses is a [`Function`], which the executor runs. To add
//! one, write it in the file of its topic under `builtin/`; `declare.rs` shows how.
//!
//! It must not know syntax, plans or storage. It reaches the session only through [`Context`].

#[macro_use]
pub mod declare;

mod builtin;
mod cast;
mod construct;
mod context;
mod folding;
mod function;
mod grouped;
mod instance;
mod registry;
mod routine;
mod systematic;
mod unbuilt;
pub mod value;

pub use builtin::{Elements, comparisons_of, extremes_of, populate, read_datetime};
pub use builtin::{MULTIRANGE_CONSTRUCTORS, RANGE_CONSTRUCTOR};
pub use builtin::{NEXT_IDENTITY, REFUSE, Random, Widening, unrecognized_privilege};
pub use builtin::{Replay, Replication};
pub use cast::{Cast, cast_through_text, find_cast, typmod_function};
pub use construct::Construct;
pub use context::{
    AdvisoryAction, AdvisoryLock, Context, Definition, Extent, LogPosition, Reset, RoutinePart,
    Signal, Style,
};
pub use context::{Named, Question, Subject};
pub use folding::{Accumulation, Folding};
pub use function::{
    Accumulator, Aggregate, Body, Call, Comparison, Function, Generator, Scalar, SetReturning,
    WindowFunction,
};
pub use grouped::{Accumulators, NO_GROUP};
pub use registry::{
    all_members, all_operators, functions_named, include, members_named, operators_named,
};
pub use routine::{Invocation, Mode, RoutineId, Routines, Signature};
pub use unbuilt::is_unbuilt;
pub use unlatch_types::{CastContext, Volatility};
