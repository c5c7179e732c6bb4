//! The catalog of a replica. The store arrives with the log like any other tree. Each change to it
//! also leaves a note in the log, from which the state in memory is kept in step.

use crate::encoding::{Reader, Writer};
use crate::pending::{read_change, write_change};
use crate::store::damaged;
use crate::{Change, Pending};
use unlatch_types::{Oid, Result};

pub(crate) fn note(database: Oid, change: &Change) -> Vec<u8> {
    write_change(&mut Writer(Vec::new()), database, change).finish()
}

/// The changes of a commit, each with its database.
pub fn read_notes(notes: &[u8]) -> Result<Vec<(Oid, Change)>> {
    let (mut reader, mut changes) = (Reader(notes), Vec::new());
    while !reader.0.is_empty() {
        changes.push(read_change(&mut reader).ok_or_else(damaged)?);
    }
    Ok(changes)
}

impl Pending {
    /// Those that it had in its redo before a restart.
    pub fn notes(&self) -> Vec<u8> {
        self.changes.iter().flat_map(|(database, change)| note(*database, change)).collect()
    }
}
