//! What is declared of a function or a cast, whether it is built in or in the catalog.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Volatility {
    /// Depends on its arguments alone, so a plan may hold its result.
    Immutable,
    /// Does not change within a statement.
    Stable,
    Volatile,
}

/// Where a cast may be applied. A cast is allowed if its context is `<=` that of the place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CastContext {
    Implicit,
    Assignment,
    Explicit,
}
