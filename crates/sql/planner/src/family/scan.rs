//! Reading the rows of a table and its descendants.

use super::pruning::is_late;
use super::{Member, Members};
use crate::access::Need;
use crate::query::{compute, read};
use crate::sort::sorted;
use crate::{Expr, Host, Node, Planner, RowExprs, SortKey, Statistics, StoredTable};
use std::sync::Arc;
use unlatch_catalog::Strategy;
use unlatch_types::{Result, RowLayout, Type};

pub struct FamilyScan {
    /// Its place in [`Families::scans`](super::Families::scans).
    pub number: usize,
    pub members: Members<MemberScan>,
    pub order: FamilyOrder,
    /// Whether values that are known only when it starts may rule out members.
    pub prunes_late: bool,
    pub rows: f64,
    need: Need,
    /// What each member yields: columns, and then the values of the order.
    values: Vec<Expr>,
    types: Vec<Type>,
}

/// How the members' rows are put together.
pub enum FamilyOrder {
    InTurn { backward: bool },
    Merged { keys: Vec<SortKey>, layout: RowLayout },
}

pub struct MemberScan {
    pub node: Node,
    pub statistics: Vec<Arc<Statistics>>,
}

impl Planner<'_> {
    /// A node that yields these values for the rows that meet the conditions, and whether it has
    /// the order asked for.
    pub(crate) fn read_table(
        &mut self,
        table: StoredTable,
        conditions: Vec<Expr>,
        need: &Need,
        values: Vec<Expr>,
    ) -> Result<(Node, bool)> {
        if table.definition.reaches_descendants() {
            return self.read_family(&table, conditions, need, values);
        }
        if let Some(scans) = self.several_scans(&table, &conditions, need)? {
            let scans = scans
                .conditions
                .into_iter()
                .map(|it| Ok(read(self.scan(table.clone(), it, &Need::ROWS)?.0, values.clone())));
            return Ok((Node::Append(scans.collect::<Result<_>>()?), false));
        }
        let (scan, has_order) = self.scan(table, conditions, need)?;
        Ok((read(scan, values), has_order))
    }

    fn read_family(
        &mut self,
        table: &StoredTable,
        mut conditions: Vec<Expr>,
        need: &Need,
        values: Vec<Expr>,
    ) -> Result<(Node, bool)> {
        let estimate = self.estimate_scan(table, &conditions, need)?;
        let need = if estimate.has_order { need.clone() } else { Need::ROWS };
        conditions.extend(need.null_tests());
        let (RowExprs { columns, values }, root) = (RowExprs::new(values), &table.definition);
        let columns = columns.into_iter().map(|at| (Expr::Column(at), root.columns[at].ty));
        let keys = need.order.iter().map(|key| (key.value.clone(), key.ty));
        let (yielded, types): (Vec<_>, Vec<_>) = columns.chain(keys).unzip();
        let prunes_late = root.is_partitioned() && conditions.iter().any(is_late);
        let members = self.members(root, conditions)?;
        let order = match self.direction_of_bounds(&members, &need) {
            Some(backward) => FamilyOrder::InTurn { backward },
            None => FamilyOrder::Merged {
                keys: sort_keys(&need, types.len()),
                layout: RowLayout::new(types.iter().copied()),
            },
        };
        let scans = &mut self.families.get_or_insert_default().scans;
        let (number, rows) = (scans.len(), estimate.rows);
        let scan = Arc::new(FamilyScan {
            number,
            members,
            order,
            prunes_late,
            rows,
            need,
            values: yielded,
            types,
        });
        scans.push(scan.clone());
        Ok((compute(Node::Family(scan), values), estimate.has_order))
    }

    /// Whether to take the members backward, if taking them in turn gives the order.
    fn direction_of_bounds(&mut self, members: &Members<MemberScan>, need: &Need) -> Option<bool> {
        let Some(first) = need.order.first() else { return Some(false) };
        let (key, directory) = (members.root.key.as_ref()?, &members.root.directory);
        let (parts, catalog) = (key.keys(), self.host.environment().catalog());
        let is_leaf = |&oid| catalog.table(oid).is_some_and(|table| !table.is_partitioned());
        let follows_bounds = key.definition.strategy == Strategy::Range
            && directory.default.is_none()
            && (parts.len() == 1 || need.order.len() == 1)
            && parts[0].value.is_same(&first.value)
            && parts[0].ty.shares_keys_with(first.ty)
            && directory.tables.iter().all(is_leaf);
        follows_bounds.then_some(first.order.descending)
    }
}

/// The order's values are the last of so many columns.
fn sort_keys(need: &Need, width: usize) -> Vec<SortKey> {
    let keys = need.order.iter().zip(width - need.order.len()..);
    keys.map(|(key, column)| SortKey { column, ty: key.ty, order: key.order }).collect()
}

impl FamilyScan {
    #[inline]
    pub fn plan<'m>(
        &self,
        member: &'m Member<MemberScan>,
        host: &mut dyn Host,
    ) -> Result<&'m MemberScan> {
        member.plan_with(|| self.plan_member(member, host))
    }

    #[cold]
    fn plan_member(&self, member: &Member<MemberScan>, host: &mut dyn Host) -> Result<MemberScan> {
        let translate = |exprs: &[Expr]| exprs.iter().map(|it| member.translate(it)).collect();
        let mut need = self.need.clone();
        need.order.iter_mut().for_each(|key| key.value = member.translate(&key.value));
        let table = StoredTable::new(member.table.with_system_columns())?;
        let mut planner = Planner { is_for_member: true, ..Planner::new(host, 0) };
        let (conditions, values) = (translate(&self.members.conditions), translate(&self.values));
        let (mut node, has_order) = planner.read_table(table, conditions, &need, values)?;
        if !has_order && !need.order.is_empty() {
            let width = self.types.len();
            node = sorted(node, sort_keys(&need, width), self.types.clone(), width);
        }
        Ok(MemberScan { node, statistics: planner.statistics })
    }
}
