//! The guards, a file for each kind of test. Traps are numbered as in ARCHITECTURE.md.

mod modelled;
mod served;
mod simulated;

use crate::Mutation;

pub fn all() -> impl Iterator<Item = &'static Mutation> {
    [modelled::MUTATIONS, simulated::MUTATIONS, served::MUTATIONS].into_iter().flatten()
}
