//! Failing a statement that would take too much stack or memory.

use crate::{Result, SqlError, SqlState};
use unlatch_base::memory::{self, Refusal};
use unlatch_base::stack;

impl SqlError {
    pub fn stack_depth() -> Self {
        Self::new(SqlState::STATEMENT_TOO_COMPLEX, "stack depth limit exceeded")
    }

    /// Every recursion on a client's input calls this at each level. It checks the memory too.
    #[inline]
    pub fn check_stack() -> Result<()> {
        if stack::is_exhausted() { Self::check_stack_closely() } else { Ok(()) }
    }

    #[cold]
    fn check_stack_closely() -> Result<()> {
        memory::check()?;
        if stack::is_exhausted() { Err(Self::stack_depth()) } else { Ok(()) }
    }

    /// Fails if the query, or its connection, holds more memory than it may.
    #[inline(always)]
    pub fn check_memory() -> Result<()> {
        Ok(memory::check()?)
    }

    /// Precedes a step that takes so many bytes at once.
    #[inline(always)]
    pub fn check_room(bytes: usize) -> Result<()> {
        Ok(memory::ensure(bytes)?)
    }

    /// Whether a limit was met, so that the error says nothing of whether the input is valid.
    pub fn is_exhaustion(&self) -> bool {
        [SqlState::STATEMENT_TOO_COMPLEX, SqlState::OUT_OF_MEMORY].contains(&self.state)
    }

    /// Fails the client's statement from code that returns no errors. No routine can catch it.
    #[cold]
    pub fn unwind(self) -> ! {
        std::panic::resume_unwind(Box::new(self))
    }
}

impl From<Refusal> for SqlError {
    #[cold]
    fn from(refusal: Refusal) -> Self {
        let (problem, limit, hint) = match refusal {
            Refusal::Query(limit) => (
                "the query needs more than \"max_query_memory\"",
                limit,
                "Make the query build smaller values, or raise the limit.",
            ),
            Refusal::Total(limit) => (
                "this connection's share of \"max_total_memory\" is used up",
                limit,
                "Try again when fewer large queries run. DISCARD ALL frees what the connection holds.",
            ),
        };
        let (limit, unit) = match limit % (1 << 20) {
            0 => (limit >> 20, "MB"),
            _ => (limit >> 10, "kB"),
        };
        Self::new(SqlState::OUT_OF_MEMORY, format!("out of memory: {problem} ({limit}{unit})"))
            .with_hint(hint)
    }
}
