//! What a value of type `pg_node_tree` holds.
//!
//! It says where the catalog keeps an expression, and `pg_get_expr` looks that up. So a row of
//! `pg_catalog` costs no binding, and its expression is printed under the names of the moment.

use std::fmt;
use unlatch_types::Oid;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NodeTree {
    pub kind: TreeOf,
    /// A table, an index, a domain, a routine or a policy.
    pub owner: Oid,
    /// Of the column or the constraint; otherwise zero.
    pub number: i16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TreeOf {
    /// `pg_attrdef.adbin`, a domain's `typdefaultbin`, and `pg_proc.proargdefaults`.
    Default,
    /// `pg_constraint.conbin`.
    Check,
    /// `pg_index.indexprs`.
    IndexKeys,
    /// `pg_index.indpred`.
    IndexPredicate,
    /// `pg_rewrite.ev_action`.
    Query,
    /// `pg_class.relpartbound`.
    PartitionBound,
    /// `pg_partitioned_table.partexprs`.
    PartitionKeys,
    /// `pg_policy.polqual`.
    PolicyUsing,
    /// `pg_policy.polwithcheck`.
    PolicyCheck,
}

impl TreeOf {
    const ALL: &[Self] = &[
        Self::Default,
        Self::Check,
        Self::IndexKeys,
        Self::IndexPredicate,
        Self::Query,
        Self::PartitionBound,
        Self::PartitionKeys,
        Self::PolicyUsing,
        Self::PolicyCheck,
    ];

    /// The text of the value.
    pub fn tree(self, owner: Oid, number: i16) -> String {
        NodeTree { kind: self, owner, number }.to_string()
    }
}

impl NodeTree {
    pub fn parse(text: &str) -> Option<Self> {
        let mut words = text.strip_prefix('{')?.strip_suffix('}')?.split(' ');
        let name = words.next()?;
        let kind = *TreeOf::ALL.iter().find(|kind| format!("{kind:?}") == name)?;
        let (owner, number) = (Oid(words.next()?.parse().ok()?), words.next()?.parse().ok()?);
        Some(Self { kind, owner, number })
    }
}

impl fmt::Display for NodeTree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{:?} {} {}}}", self.kind, self.owner, self.number)
    }
}
