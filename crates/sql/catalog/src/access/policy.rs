//! Row security policies.

use crate::dependency::Edge;
use crate::{Bond, Catalog, Object, StoredSql};
use std::sync::Arc;
use unlatch_types::{Oid, Privileges};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct RowSecurity {
    pub is_enabled: bool,
    /// Whether it holds for the table's owner too.
    pub is_forced: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    pub oid: Oid,
    pub table: Oid,
    pub name: String,
    /// The privilege that the command takes. Without one, it is for all commands.
    pub command: Option<Privileges>,
    /// One permissive policy must admit a row, and every other one.
    pub is_permissive: bool,
    /// [`unlatch_types::AclItem::PUBLIC`] stands for all.
    pub roles: Vec<Oid>,
    /// For the rows that there are.
    pub using: Option<Arc<StoredSql>>,
    /// For new rows.
    pub check: Option<Arc<StoredSql>>,
}

impl Policy {
    pub(crate) fn edges(&self) -> Vec<Edge> {
        let (own, table) = (Object::whole(self.oid), Object::whole(self.table));
        let conditions = self.using.iter().chain(&self.check);
        let needed = conditions.flat_map(|sql| sql.edges(own, self.table, Bond::Normal));
        needed.chain([(table, own, Bond::Automatic)]).collect()
    }
}

impl Catalog {
    pub fn policy(&self, oid: Oid) -> Option<&Policy> {
        self.protections.policies.get(&oid).map(|policy| &**policy)
    }

    pub fn policies(&self) -> impl Iterator<Item = &Policy> {
        self.protections.policies.values().map(|policy| &**policy)
    }

    pub fn policies_of(&self, table: Oid) -> impl Iterator<Item = &Policy> {
        let policies = self.dependents(Object::whole(table));
        let own = policies.filter(|&(_, bond)| bond == Bond::Automatic);
        own.filter_map(|(it, _)| self.policy(it.oid))
    }

    pub fn row_security(&self, table: Oid) -> RowSecurity {
        self.recorded(Object::whole(table)).map(|it| it.row_security).unwrap_or_default()
    }
}
