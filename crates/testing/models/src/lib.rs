//! Model checks: loom runs small races of the real storage code under every schedule with a few
//! preemptions, and lets each load return every value that its ordering allows.
//!
//! Storage is compiled as it is, at its real sizes. `memory` stands behind its atomics, and `tasks`
//! behind its waits. The other modules are the checks.

#![cfg(test)]

mod locks;
mod log;
mod memory;
mod pages;
mod tasks;
mod transactions;
