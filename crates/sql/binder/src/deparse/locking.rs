//! FOR UPDATE and its kin.

use super::naming::{alias_of, key_of, without_sample};
use super::notes::Key;
use super::{Printer, name_list};
use crate::error::{malformed, required};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::SelectStmt;
use pg_raw_parse::raw::{LockClauseStrength, LockWaitPolicy};
use unlatch_types::Result;

impl Printer<'_, '_> {
    /// Each table gets a clause of its own, with the strongest of the locks asked for it.
    pub(super) fn row_locks(&mut self, query: &SelectStmt) -> Result<String> {
        let mut locks: Vec<(Key, _, _)> = Vec::new();
        for clause in query.locking_clause() {
            let mut items = Vec::new();
            query.from_clause().iter().for_each(|item| lockable(item, &mut items));
            if !clause.locked_rels().is_empty() {
                let named = clause.locked_rels().iter().map(|name| {
                    let Node::RangeVar(name) = name else { return Err(malformed()) };
                    required(items.iter().copied().find(|&it| written_name(it) == name.relname()))
                });
                items = named.collect::<Result<_>>()?;
            }
            for item in items {
                if matches!(item, Node::RangeVar(_)) && self.source_note(item)?.table.is_none() {
                    continue;
                }
                let (key, strength, policy) = (key_of(item)?, clause.strength, clause.wait_policy);
                match locks.iter_mut().find(|lock| lock.0 == key) {
                    Some(lock) => *lock = (key, strength.max(lock.1), policy.max(lock.2)),
                    None => locks.push((key, strength, policy)),
                }
            }
        }
        let clauses = locks.into_iter().map(|(key, strength, policy)| {
            let strength = match strength {
                LockClauseStrength::LCS_FORKEYSHARE => "FOR KEY SHARE",
                LockClauseStrength::LCS_FORSHARE => "FOR SHARE",
                LockClauseStrength::LCS_FORNOKEYUPDATE => "FOR NO KEY UPDATE",
                _ => "FOR UPDATE",
            };
            let policy = match policy {
                LockWaitPolicy::LockWaitSkip => " SKIP LOCKED",
                LockWaitPolicy::LockWaitError => " NOWAIT",
                _ => "",
            };
            let name = name_list(&self.item(key)?.name);
            Ok(format!("{}OF {name}{policy}", self.clause(strength, 0)))
        });
        clauses.collect()
    }
}

fn lockable<'t>(item: Node<'t>, found: &mut Vec<Node<'t>>) {
    match without_sample(item) {
        Node::JoinExpr(join) => {
            [join.larg(), join.rarg()].into_iter().for_each(|it| lockable(it, found))
        }
        item @ (Node::RangeVar(_) | Node::RangeSubselect(_)) => found.push(item),
        _ => {}
    }
}

fn written_name(item: Node<'_>) -> Option<&str> {
    let own = if let Node::RangeVar(name) = item { name.relname() } else { None };
    alias_of(item).and_then(|alias| alias.aliasname()).or(own)
}
