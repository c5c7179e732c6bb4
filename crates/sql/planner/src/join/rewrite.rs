//! Rewrites a group into an equal one that leaves the search more choices.

use super::graph::{Condition, ConditionId, Graph, Group, Item, Origin};
use super::set::Set;
use crate::{Expr, JoinKind, Node};
use unlatch_types::{Result, SqlError, Type};

/// A class of equal columns gets a condition for each pair, up to this many members.
const MAX_CLASS: usize = 32;

/// Columns that are all equal, as this condition compares them.
struct Class {
    example: ConditionId,
    members: Vec<(usize, Type)>,
}

impl Graph {
    /// Takes out of each semi join the conditions that mention none of its right side. They then
    /// filter the left side once, and not once for each pair of rows.
    pub(super) fn lift_conditions(&self, group: &mut Group) -> Result<()> {
        SqlError::check_stack()?;
        for item in &mut group.items {
            match item {
                Item::Relation(_) => {}
                Item::Full { sides, .. } => {
                    sides.iter_mut().try_for_each(|side| self.lift_conditions(side))?
                }
                Item::Attached { kind, group: inner, .. } => {
                    self.lift_conditions(inner)?;
                    let own = inner.relations();
                    let is_foreign = |id: &mut ConditionId| {
                        let Condition { relations, is_volatile, .. } = &self.conditions[*id];
                        *kind == JoinKind::Semi
                            && !is_volatile
                            && !relations.is_empty()
                            && !relations.meets(&own)
                    };
                    group.conditions.extend(inner.conditions.extract_if(.., is_foreign));
                }
            }
        }
        Ok(())
    }

    /// `rejected` are the relations whose rows of NULLs the group's user would discard.
    pub(super) fn rewrite(&mut self, group: &mut Group, rejected: &Set) -> Result<()> {
        SqlError::check_stack()?;
        while self.reduce_outer_joins(group, rejected) {}
        for item in &mut group.items {
            match item {
                Item::Relation(_) => {}
                Item::Attached { group, on, .. } => self.rewrite_attached(group, on)?,
                Item::Full { sides, .. } => {
                    sides.iter_mut().try_for_each(|side| self.rewrite(side, &Set::default()))?;
                }
            }
        }
        let own = group.relations();
        let can_start =
            |it: &Item| !(matches!(it, Item::Attached { .. }) || self.lateral(it).meets(&own));
        if !group.items.iter().any(can_start) {
            let unit =
                Origin::Computed { node: Node::Values(vec![Vec::new()]), lateral: Vec::new() };
            group.items.insert(0, Item::Relation(self.add_relation(0, unit)));
        }
        if group.items.len() > 1 {
            self.derive_equalities(group, &own);
        }
        Ok(())
    }

    /// Conditions on the right side alone go into it, and those on both sides come out of it.
    fn rewrite_attached(&mut self, group: &mut Group, on: &mut Vec<ConditionId>) -> Result<()> {
        let own = group.relations();
        let is_own = |graph: &Self, id: usize| graph.conditions[id].relations.is_within(&own);
        let is_stable = |graph: &Self, id: usize| !graph.conditions[id].is_volatile;
        group.conditions.extend(on.extract_if(.., |id| is_own(self, *id) && is_stable(self, *id)));
        let rejected = self.rejected_by(on).union(&self.rejected_by(&group.conditions));
        while self.reduce_outer_joins(group, &rejected) {}
        on.extend(group.conditions.extract_if(.., |id| !is_own(self, *id) && is_stable(self, *id)));
        self.rewrite(group, &rejected)
    }

    /// An outer join whose rows of NULLs are discarded anyway need not make them. False if there
    /// was none.
    fn reduce_outer_joins(&mut self, group: &mut Group, also_rejected: &Set) -> bool {
        if group.items.iter().all(|item| matches!(item, Item::Relation(_))) {
            return false;
        }
        let rejected = self.rejected_by(&group.conditions).union(also_rejected);
        let is_needed = |side: &Group| side.relations().meets(&rejected);
        let mut is_reduced = false;
        for item in std::mem::take(&mut group.items) {
            match item {
                Item::Attached { kind: JoinKind::Left, group: side, on } if is_needed(&side) => {
                    group.absorb(side);
                    group.conditions.extend(on);
                }
                Item::Full { mut sides, on } if sides.iter().any(is_needed) => {
                    sides.sort_by_key(|side| !is_needed(side));
                    let [kept, optional] = sides;
                    group.absorb(kept);
                    group.items.push(Item::Attached { kind: JoinKind::Left, group: optional, on });
                }
                other => {
                    group.items.push(other);
                    continue;
                }
            }
            is_reduced = true;
        }
        is_reduced
    }

    fn rejected_by(&self, conditions: &[ConditionId]) -> Set {
        conditions.iter().map(|&id| self.rejects(&self.conditions[id].expr)).collect()
    }

    /// The relations whose row of NULLs keeps a condition from being true.
    fn rejects(&self, condition: &Expr) -> Set {
        match condition {
            Expr::And(all) => all.iter().map(|each| self.rejects(each)).collect(),
            Expr::Or(all) => {
                let each = all.iter().map(|each| self.rejects(each));
                each.reduce(|one, other| one.intersection(&other)).unwrap_or_default()
            }
            Expr::Not(operand) => match &**operand {
                Expr::IsNull(value) => self.nullifiers(value),
                value => self.nullifiers(value),
            },
            value => self.nullifiers(value),
        }
    }

    /// The relations whose row of NULLs makes a value NULL.
    fn nullifiers(&self, value: &Expr) -> Set {
        match value {
            Expr::Column(column) => Set::of(self.relation_of(*column)),
            Expr::Call(call) if call.function.strict => {
                call.arguments.iter().map(|argument| self.nullifiers(argument)).collect()
            }
            _ => Set::default(),
        }
    }

    /// From `a = b` and `b = c` follows `a = c`, and from `a = 1` then `b = 1` and `c = 1`.
    fn derive_equalities(&mut self, group: &mut Group, own: &Set) {
        let mut classes: Vec<Class> = Vec::new();
        let mut links = Vec::new();
        for &id in &group.conditions {
            let Some(pair) = self.equal_columns(id).filter(|_| self.read_by(&[id]).is_within(own))
            else {
                continue;
            };
            let mut merged = Class { example: id, members: Vec::new() };
            let is_linked = |it: &mut Class| pair.iter().any(|&member| it.has(member));
            classes.extract_if(.., is_linked).for_each(|it| merged.members.extend(it.members));
            for member in pair {
                if !merged.has(member) {
                    merged.members.push(member);
                }
            }
            classes.push(merged);
            links.push((id, pair[0]));
        }
        for class in &classes {
            let is_fixed = self.spread_value(class, group, own);
            if class.members.len() <= MAX_CLASS {
                let is_link = |id| links.iter().any(|&(link, it)| link == id && class.has(it));
                group.conditions.retain(|&id| !is_link(id));
                self.link_pairs(class, is_fixed, group);
            }
        }
    }

    fn equal_columns(&self, id: ConditionId) -> Option<[(usize, Type); 2]> {
        let condition = &self.conditions[id];
        let Expr::Call(call) = &condition.expr else { return None };
        match (&condition.equality, &call.arguments[..]) {
            (Some(_), &[Expr::Column(one), Expr::Column(other)]) if one != other => {
                Some([(one, call.argument_types[0]), (other, call.argument_types[1])])
            }
            _ => None,
        }
    }

    /// If a member equals a value that is the same for all rows, says so of the others.
    fn spread_value(&mut self, class: &Class, group: &mut Group, own: &Set) -> bool {
        let fixed = group.conditions.iter().find_map(|&id| {
            let Expr::Call(call) = &self.conditions[id].expr else { return None };
            let (sides, _) = self.conditions[id].equality.as_ref()?;
            (0..2).find_map(|side| match call.arguments[side] {
                Expr::Column(column)
                    if class.has((column, call.argument_types[side]))
                        && !sides[1 - side].meets(own) =>
                {
                    Some((id, side, column))
                }
                _ => None,
            })
        });
        let Some((id, side, column)) = fixed else { return false };
        for &member in class.members.iter().filter(|member| member.0 != column) {
            let mut expr = self.conditions[id].expr.clone();
            set_operand(&mut expr, side, member);
            group.conditions.push(self.add_condition(expr));
        }
        true
    }

    fn link_pairs(&mut self, class: &Class, is_fixed: bool, group: &mut Group) {
        for (position, &one) in class.members.iter().enumerate() {
            for &other in &class.members[position + 1..] {
                let mut expr = self.conditions[class.example].expr.clone();
                set_operand(&mut expr, 0, one);
                set_operand(&mut expr, 1, other);
                let id = self.add_condition(expr);
                self.conditions[id].class = Some(class.example);
                self.conditions[id].selectivity = is_fixed.then_some(1.0);
                group.conditions.push(id);
            }
        }
    }
}

impl Class {
    fn has(&self, (column, ty): (usize, Type)) -> bool {
        self.members.iter().any(|member| member.0 == column && member.1.shares_keys_with(ty))
    }
}

/// Types that share keys share their equality too, so the operator stays the same.
fn set_operand(equality: &mut Expr, side: usize, (column, ty): (usize, Type)) {
    if let Expr::Call(call) = equality {
        (call.arguments[side], call.argument_types[side]) = (Expr::Column(column), ty);
    }
}
