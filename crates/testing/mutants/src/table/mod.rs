//! The guards, a file for each kind of test. Traps are numbered as in the design.

mod modelled;
mod simulated;

use crate::Mutation;

pub fn all() -> impl Iterator<Item = &'static Mutation> {
    [modelled::MUTATIONS, simulated::MUTATIONS].into_iter().flatten()
}
