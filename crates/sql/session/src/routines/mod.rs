//! Running the catalog's functions.

use crate::backend::Backend;
use unlatch_functions::{Generator, Invocation, Routines};
use unlatch_types::{Bump, Datum, Result, SqlError};

impl Routines for Backend<'_> {
    fn call<'a>(&mut self, _: Invocation<'_>, _: &[Datum<'_>], _: &'a Bump) -> Result<Datum<'a>> {
        Err(SqlError::unsupported("a user-defined function"))
    }

    fn start(&mut self, _: Invocation<'_>, _: &[Datum<'_>]) -> Result<Box<dyn Generator>> {
        Err(SqlError::unsupported("a user-defined function"))
    }

    fn transition_rows(&mut self, _: bool) -> Result<Box<dyn Generator>> {
        Err(SqlError::unsupported("a transition table"))
    }
}
