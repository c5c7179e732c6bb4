//! Triggers. Whoever changes one holds a lock on its table that keeps writers out.

use crate::dependency::Edge;
use crate::{Bond, Callee, Object, StoredSql, Timing};
use std::sync::Arc;
use unlatch_types::Oid;

#[derive(Debug, Clone, PartialEq)]
pub struct Trigger {
    pub oid: Oid,
    pub table: Oid,
    pub name: String,
    pub function: Callee,
    pub arguments: Vec<String>,
    pub moment: TriggerMoment,
    pub is_for_each_row: bool,
    pub operations: Vec<Operation>,
    /// The numbers of the columns in UPDATE OF.
    pub columns: Vec<i16>,
    /// WHEN, over the rows `old` and `new`.
    pub condition: Option<Arc<StoredSql>>,
    /// The names of its transition tables.
    pub old_table: Option<String>,
    pub new_table: Option<String>,
    /// Set for a constraint trigger.
    pub timing: Option<Timing>,
    /// What FROM names in CREATE CONSTRAINT TRIGGER.
    pub referenced_table: Option<Oid>,
    pub firing: Firing,
    /// The partitioned table's trigger that this one is a copy of.
    pub parent: Option<Oid>,
}

/// The discriminants of this and of [`Operation`] are their bits in `tgtype`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TriggerMoment {
    After = 0,
    Before = 2,
    InsteadOf = 64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    Insert = 4,
    Delete = 8,
    Update = 16,
    Truncate = 32,
}

/// For which `session_replication_role` it fires. The discriminant is its `tgenabled`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Firing {
    Origin = b'O',
    Replica = b'R',
    Always = b'A',
    Disabled = b'D',
}

impl TriggerMoment {
    pub const ALL: [Self; 3] = [Self::After, Self::Before, Self::InsteadOf];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::After => "AFTER",
            Self::Before => "BEFORE",
            Self::InsteadOf => "INSTEAD OF",
        }
    }
}

impl Operation {
    pub const ALL: [Self; 4] = [Self::Insert, Self::Delete, Self::Update, Self::Truncate];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Insert => "INSERT",
            Self::Delete => "DELETE",
            Self::Update => "UPDATE",
            Self::Truncate => "TRUNCATE",
        }
    }
}

impl Firing {
    pub fn applies(self, is_replica: bool) -> bool {
        self == Self::Always || self == if is_replica { Self::Replica } else { Self::Origin }
    }
}

impl Trigger {
    /// Its `tgtype`.
    pub fn type_bits(&self) -> i16 {
        let operations: i16 = self.operations.iter().map(|&it| it as i16).sum();
        operations | self.moment as i16 | i16::from(self.is_for_each_row)
    }

    /// Of a constraint trigger's row in `pg_constraint`.
    pub fn constraint_oid(&self) -> Oid {
        if self.timing.is_some() { Oid(self.oid.0 + 1) } else { Oid::INVALID }
    }

    /// The numbers of the columns that it names.
    pub fn used_columns(&self) -> impl Iterator<Item = i16> {
        let tested = self.condition.iter().flat_map(|sql| &sql.columns).map(|it| it.0);
        tested.chain(self.columns.iter().copied())
    }

    pub(super) fn edges(&self) -> impl Iterator<Item = Edge> {
        let own = Object::whole(self.oid);
        let owners = [self.table].into_iter().chain(self.referenced_table).chain(self.parent);
        let columns = self.used_columns().map(|number| Object::column(self.table, number));
        let columns = columns.map(move |column| (column, own, Bond::Normal));
        owners.map(move |oid| (Object::whole(oid), own, Bond::Automatic)).chain(columns)
    }
}
