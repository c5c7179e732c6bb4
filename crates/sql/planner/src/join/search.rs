//! Chooses the order and the methods of a group's joins.
//!
//! Paths grow by one item at a time. For each set of items only the cheapest path is kept, and the
//! cheapest one with the query's order. That is exhaustive for small groups. Large ones keep just
//! the most promising few sets of each size.

use super::Joiner;
use super::graph::{ConditionId, Group, Item, Origin};
use super::path::{Path, Step};
use super::set::Set;
use crate::access::row_ids;
use crate::{Expr, JoinKind, Node, StoredTable, cost};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use unlatch_types::{Result, SqlError};

/// Roughly how many joins the search considers.
const EFFORT: usize = 16_000;
/// A nested group is searched again for each way to loop over it, which multiplies with depth.
const MAX_LOOPED_DEPTH: usize = 2;

/// An item, with what the search needs to know about it.
struct Member<'a> {
    item: &'a Item,
    kind: JoinKind,
    relations: Set,
    /// Those that must be joined before it.
    requires: Set,
    /// Only a loop join can supply it with the values that it reads.
    is_lateral: bool,
    /// The group's conditions on it alone, which `base` meets.
    local: Vec<ConditionId>,
    /// The group's other conditions on it, with the relations that each waits for.
    shared: Vec<(ConditionId, Set)>,
    base: Rc<Path>,
    /// For a semi join: its rows without duplicates, which can be joined like any others.
    distinct: Option<Rc<Path>>,
    /// Its paths as the inner side of a loop, by the conditions of the join.
    inner: FxHashMap<Vec<ConditionId>, Rc<Path>>,
}

impl Joiner<'_, '_> {
    /// The best path for the rows that also meet `extra`. `depth` counts the groups around it.
    pub(super) fn search(
        &mut self,
        group: &Group,
        extra: &[ConditionId],
        depth: usize,
    ) -> Result<Rc<Path>> {
        SqlError::check_stack()?;
        let mut conditions = [&group.conditions, extra].concat();
        if let [only] = &group.items[..] {
            return self.item_path(only, conditions, depth, depth == 0);
        }
        let last = conditions.extract_if(.., |id| self.graph.conditions[*id].is_volatile).collect();
        let mut members = self.members(group, conditions, depth)?;
        let mut paths = Vec::new();
        for member in &members {
            paths.extend(member.distinct.clone());
            if member.kind == JoinKind::Inner && member.requires.is_empty() {
                paths.push(member.base.clone());
                if depth == 0 && matches!(member.base.step, Step::Scan { .. }) {
                    let first = self.item_path(member.item, member.local.clone(), depth, true)?;
                    paths.extend(first.is_ordered.then_some(first));
                }
            }
        }
        let breadth = (EFFORT / members.len().pow(2)).max(2);
        for _ in 1..members.len() {
            self.planner.host.check_interrupts()?;
            let mut longer = Vec::new();
            for path in promising(paths, breadth) {
                self.extend(&path, &mut members, depth, &mut longer)?;
            }
            paths = longer;
        }
        let total = |path: &Path| match depth {
            0 => self.need.total_cost(path.rows, path.startup, path.cost, path.is_ordered),
            _ => path.cost,
        };
        let best = paths.into_iter().min_by(|one, other| total(one).total_cmp(&total(other)));
        let best = best.ok_or_else(|| SqlError::internal("no order of joins is possible"))?;
        Ok(self.filtered(best, last))
    }

    fn members<'g>(
        &mut self,
        group: &'g Group,
        mut conditions: Vec<ConditionId>,
        depth: usize,
    ) -> Result<Vec<Member<'g>>> {
        let own = group.relations();
        let keys: Vec<_> = group.items.iter().map(|item| self.distinct_keys(item)).collect();
        for (item, keys) in group.items.iter().zip(&keys) {
            if let (Item::Attached { on, .. }, Some(_)) = (item, keys) {
                conditions.extend(on);
            }
        }
        // A condition that reads none of the items goes with the first that is joined in full.
        let first = group.items.iter().find(|item| !matches!(item, Item::Attached { .. }));
        let waits = conditions.into_iter().map(|id| {
            let needs = self.graph.conditions[id].relations.intersection(&own);
            (id, first.filter(|_| needs.is_empty()).map_or(needs, Item::relations))
        });
        let waits: Vec<_> = waits.collect();

        let mut members = Vec::new();
        for (item, keys) in group.items.iter().zip(keys) {
            let (relations, lateral) =
                (item.relations(), self.graph.lateral(item).intersection(&own));
            let (kind, requires) = match item {
                Item::Attached { kind, on, .. } => (*kind, lateral.union(&self.graph.read_by(on))),
                _ => (JoinKind::Inner, lateral.clone()),
            };
            let mut shared: Vec<_> =
                waits.iter().filter(|it| it.1.meets(&relations)).cloned().collect();
            let is_local = |needs: &Set| {
                (kind == JoinKind::Inner || keys.is_some()) && needs.is_within(&relations)
            };
            let local: Vec<_> =
                shared.extract_if(.., |it| is_local(&it.1)).map(|it| it.0).collect();
            let base = self.item_path(item, local.clone(), depth, false)?;
            let distinct = keys.map(|keys| {
                let rows: f64 =
                    keys.iter().map(|&(column, _)| self.distinct_values(column)).product();
                base.clone().distinct(keys, rows.min(base.rows))
            });
            members.push(Member {
                item,
                kind,
                requires: requires.intersection(&own).without(&relations),
                relations,
                is_lateral: !lateral.is_empty(),
                local,
                shared,
                base,
                distinct,
                inner: FxHashMap::default(),
            });
        }
        Ok(members)
    }

    /// If a semi join only equates columns of its right side with the left, those columns.
    fn distinct_keys(&self, item: &Item) -> Option<Vec<(usize, unlatch_types::Type)>> {
        let Item::Attached { kind: JoinKind::Semi, on, .. } = item else { return None };
        let own = item.relations();
        let keys = on.iter().map(|&id| {
            let condition = &self.graph.conditions[id];
            let (sides, _) = condition.equality.as_ref()?;
            let side =
                (0..2).find(|&side| sides[side].meets(&own) && !sides[1 - side].meets(&own))?;
            let Expr::Call(call) = &condition.expr else { return None };
            let Expr::Column(column) = call.arguments[side] else { return None };
            Some((column, call.argument_types[side]))
        });
        keys.collect::<Option<_>>()
            .filter(|_| !on.is_empty() && self.graph.lateral(item).is_empty())
    }

    /// The rows of one item that meet the conditions.
    fn item_path(
        &mut self,
        item: &Item,
        conditions: Vec<ConditionId>,
        depth: usize,
        is_first: bool,
    ) -> Result<Rc<Path>> {
        let path = match item {
            &Item::Relation(relation) if let Some(view) = self.system_view(relation).cloned() => {
                return Ok(Rc::new(self.lookup_path(&view, relation, conditions)));
            }
            &Item::Relation(relation) => match &self.graph.relations[relation].origin {
                Origin::Table(_) => {
                    return self.scan_path(relation, conditions, is_first).map(Rc::new);
                }
                Origin::Computed { node, .. } => {
                    let (step, rows) = (Step::Computed(relation), node.estimated_rows());
                    let relations = Set::of(relation);
                    Path { step, relations, rows, cost: rows, startup: 0.0, is_ordered: false }
                }
            },
            Item::Attached { group, .. } => return self.search(group, &conditions, depth + 1),
            Item::Full { sides: [left, right], on } => {
                let sides =
                    [self.search(left, &[], depth + 1)?, self.search(right, &[], depth + 1)?];
                let pairs = sides[0].rows * sides[1].rows * self.selectivity(on);
                let rows = pairs.max(sides[0].rows).max(sides[1].rows);
                Path::hash(JoinKind::Full, sides, on.clone(), pairs, rows)
            }
        };
        Ok(self.filtered(Rc::new(path), conditions))
    }

    fn filtered(&mut self, path: Rc<Path>, conditions: Vec<ConditionId>) -> Rc<Path> {
        let selectivity = self.selectivity(&conditions);
        path.filtered(conditions, selectivity)
    }

    /// Adds the paths that join one more item to `path`: one that no condition ties to it only
    /// as a last resort.
    fn extend(
        &mut self,
        path: &Rc<Path>,
        members: &mut [Member<'_>],
        depth: usize,
        longer: &mut Vec<Rc<Path>>,
    ) -> Result<()> {
        let joined = &path.relations;
        let is_next = |member: &&mut Member| {
            !member.relations.meets(joined)
                && (member.requires.is_within(joined) || member.distinct.is_some())
        };
        let next = members.iter_mut().filter(is_next);
        let next: Vec<_> = next.map(|member| (self.applicable(member, joined), member)).collect();
        let is_tied = |conditions: &[_], it: &Member| {
            !conditions.is_empty() || it.distinct.is_none() && !it.requires.is_empty()
        };
        let any_tied = next.iter().any(|(conditions, member)| is_tied(conditions, member));
        for (conditions, member) in next {
            if !any_tied || is_tied(&conditions, member) {
                self.join(path, member, conditions, depth, longer)?;
            }
        }
        Ok(())
    }

    /// The conditions that can be tested once the member is joined. The columns of a class are
    /// already equal on either side, so one link between the sides is enough.
    fn applicable(&self, member: &Member<'_>, joined: &Set) -> Vec<ConditionId> {
        let (all, mut found) = (joined.union(&member.relations), Vec::new());
        for &(id, ref needs) in &member.shared {
            let class = |id: ConditionId| self.graph.conditions[id].class;
            let is_implied =
                || class(id).is_some() && found.iter().any(|&it| class(it) == class(id));
            if needs.is_within(&all) && !is_implied() {
                found.push(id);
            }
        }
        found
    }

    fn join(
        &mut self,
        outer: &Rc<Path>,
        member: &mut Member<'_>,
        conditions: Vec<ConditionId>,
        depth: usize,
        paths: &mut Vec<Rc<Path>>,
    ) -> Result<()> {
        let (on, after) = match member.item {
            Item::Attached { on, .. } if member.distinct.is_none() => (on.clone(), conditions),
            _ => (conditions, Vec::new()),
        };
        let early =
            member.distinct.clone().filter(|_| !member.requires.is_within(&outer.relations));
        let kind = if early.is_some() { JoinKind::Inner } else { member.kind };
        let right = early.as_ref().unwrap_or(&member.base);
        let matches = right.rows * self.join_selectivity(&on);
        let rows = outer.rows
            * match kind {
                JoinKind::Inner => matches,
                JoinKind::Left | JoinKind::Full => matches.max(1.0),
                JoinKind::Semi => matches.min(1.0),
                JoinKind::Anti => (1.0 - matches).max(0.1),
            };
        let rows = rows.clamp(1.0, 1e30);
        if !member.is_lateral {
            let is_key = |&id: &_| self.key_side(id, &outer.relations, &right.relations).is_some();
            let keys: Vec<_> = on.iter().copied().filter(is_key).collect();
            let pairs = outer.rows * right.rows * self.join_selectivity(&keys);
            let hash = Path::hash(kind, [outer.clone(), right.clone()], on.clone(), pairs, rows);
            paths.push(self.filtered(Rc::new(hash), after.clone()));
            if let Some(merge) = self.merge_path(kind, [outer, right], &on, rows, depth == 0)? {
                paths.push(self.filtered(Rc::new(merge), after.clone()));
            }
        }
        let can_seek = !on.is_empty()
            && early.is_none()
            && (self.can_seek(member.item, depth) || self.names_rows(member.item, &on));
        if member.is_lateral || can_seek {
            let inner = self.inner_path(member, on, can_seek, depth)?;
            let looped = Path::looped(kind, outer.clone(), inner, rows);
            paths.push(self.filtered(Rc::new(looped), after));
        }
        Ok(())
    }

    /// Whether the item is nothing but stored tables, so that it is cheap to start again.
    fn can_seek(&self, item: &Item, depth: usize) -> bool {
        match item {
            &Item::Relation(it) if let Some(view) = self.system_view(it) => !view.keys.is_empty(),
            &Item::Relation(relation) => match &self.graph.relations[relation].origin {
                Origin::Table(table) => !table.definition.indexes.is_empty(),
                Origin::Computed { node: Node::Values(rows), .. } => {
                    depth > 0
                        && matches!(&rows[..], [row] if row.iter().all(|it| matches!(it, Expr::Constant(_))))
                }
                Origin::Computed { .. } => false,
            },
            Item::Attached { group, .. } => {
                (group.items.len() == 1 || depth < MAX_LOOPED_DEPTH)
                    && group.conditions.iter().all(|&id| !self.graph.conditions[id].is_volatile)
                    && group.items.iter().all(|item| self.can_seek(item, depth + 1))
            }
            Item::Full { .. } => false,
        }
    }

    /// Whether the item is a stored table, and the conditions give the `ctid` of its rows.
    fn names_rows(&mut self, item: &Item, on: &[ConditionId]) -> bool {
        let &Item::Relation(relation) = item else { return false };
        let has_ids =
            |table: &StoredTable| table.definition.columns.len() > table.layout.column_count();
        self.table(relation).is_ok_and(has_ids) && {
            let conditions = self.table_conditions(relation, on, false);
            self.table(relation).is_ok_and(|table| row_ids(table, &conditions).is_some())
        }
    }

    fn inner_path(
        &mut self,
        member: &mut Member<'_>,
        on: Vec<ConditionId>,
        can_seek: bool,
        depth: usize,
    ) -> Result<Rc<Path>> {
        if !can_seek {
            return Ok(self.filtered(member.base.clone(), on));
        }
        if let Some(known) = member.inner.get(&on) {
            return Ok(known.clone());
        }
        let path = self.item_path(member.item, [&member.local[..], &on].concat(), depth, false)?;
        member.inner.insert(on, path.clone());
        Ok(path)
    }

    /// If a hash join of these two can use the condition as a key, which operand is the first's.
    pub(super) fn key_side(&self, id: ConditionId, one: &Set, other: &Set) -> Option<usize> {
        let (sides, _) = self.graph.conditions[id].equality.as_ref()?;
        let is_of = |side: &Set, own: &Set, foreign: &Set| side.meets(own) && !side.meets(foreign);
        (0..2).find(|&side| is_of(&sides[side], one, other) && is_of(&sides[1 - side], other, one))
    }
}

/// At most `breadth` paths of each kind, ordered or not, and no two for the same relations.
fn promising(mut paths: Vec<Rc<Path>>, breadth: usize) -> Vec<Rc<Path>> {
    let promise = |path: &Path| path.cost + path.rows * cost::HASH_BUILD;
    paths.sort_by(|one, other| promise(one).total_cmp(&promise(other)));
    let mut seen: [rustc_hash::FxHashSet<Set>; 2] = Default::default();
    paths.retain(|path| {
        let seen = &mut seen[usize::from(path.is_ordered)];
        seen.len() < breadth && seen.insert(path.relations.clone())
    });
    paths
}
