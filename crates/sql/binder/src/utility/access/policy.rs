//! CREATE POLICY and its kin.

use super::role::specs;
use crate::binder::Binder;
use crate::error::required;
use crate::names::identifiers;
use crate::{AccessStatement, PolicyClauses, PolicyVerb, Syntax};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::RangeVar;
use pg_raw_parse::raw::ObjectType::OBJECT_POLICY;
use unlatch_types::{AclItem, Privileges, Result};

impl Binder<'_> {
    /// With its tag. `None` if the statement is about something else.
    pub(super) fn policy_statement(
        &self,
        node: Node<'_>,
    ) -> Result<Option<(&'static str, AccessStatement)>> {
        let on = |table: Option<&RangeVar>, name: Option<&str>, verb| -> Result<_> {
            let (table, name) = (self.relation_name(required(table)?)?, required(name)?.into());
            Ok(AccessStatement::Policy { table, name, verb })
        };
        let listed = |names: Node<'_>, verb| -> Result<_> {
            let mut parts = identifiers(required(names.as_node_list())?)?;
            let name = required(parts.pop())?.into();
            Ok(AccessStatement::Policy { table: self.qualified_name(&parts)?, name, verb })
        };
        Ok(Some(match node {
            Node::CreatePolicyStmt(it) => {
                let command = Privileges::named(required(it.cmd_name())?);
                let clauses = self.policy_clauses(it.roles(), it.qual(), it.with_check())?;
                let verb = PolicyVerb::Create { command, is_permissive: it.permissive, clauses };
                ("CREATE POLICY", on(it.table(), it.policy_name(), verb)?)
            }
            Node::AlterPolicyStmt(it) => {
                let clauses = self.policy_clauses(it.roles(), it.qual(), it.with_check())?;
                ("ALTER POLICY", on(it.table(), it.policy_name(), PolicyVerb::Alter(clauses))?)
            }
            Node::RenameStmt(it) if it.rename_type == OBJECT_POLICY => {
                let verb = PolicyVerb::Rename(required(it.newname())?.into());
                ("ALTER POLICY", on(it.relation(), it.subname(), verb)?)
            }
            Node::CommentStmt(it) if it.objtype == OBJECT_POLICY => {
                let verb = PolicyVerb::Comment(it.comment().unwrap_or_default().into());
                ("COMMENT", listed(it.object(), verb)?)
            }
            Node::DropStmt(it) if it.remove_type == OBJECT_POLICY => {
                let verb = PolicyVerb::Drop { if_exists: it.missing_ok };
                ("DROP POLICY", listed(required(it.objects().first())?, verb)?)
            }
            _ => return Ok(None),
        }))
    }

    fn policy_clauses(
        &self,
        roles: &NodeList,
        using: Node<'_>,
        check: Node<'_>,
    ) -> Result<PolicyClauses> {
        let roles = specs(roles)?.into_iter().map(|spec| self.grantee(spec));
        let mut roles: Vec<_> = roles.collect::<Result<_>>()?;
        if roles.contains(&AclItem::PUBLIC) {
            roles = vec![AclItem::PUBLIC];
        }
        let condition = |node| match node {
            Node::None => Ok(None),
            node => Syntax::of_expression(node).map(Some),
        };
        Ok(PolicyClauses { roles, using: condition(using)?, check: condition(check)? })
    }
}
