//! The relations of one FROM and of the subqueries merged into it, and the conditions on them.
//!
//! Here [`Expr::Column`] numbers the columns of all relations, end to end.

use super::set::Set;
use crate::columns::Captures;
use crate::{Expr, JoinKind, Node, StoredTable};
use std::ops::Range;
use unlatch_types::Type;

#[derive(Default)]
pub struct Graph {
    pub(super) relations: Vec<Relation>,
    columns: Vec<Column>,
    pub(super) conditions: Vec<Condition>,
    /// The columns that were passed sideways, since whoever asks last cleared them.
    pub(super) passed: Vec<usize>,
}

struct Column {
    relation: usize,
    /// Where a loop join passes it to its inner side.
    slot: Option<usize>,
}

pub(super) struct Relation {
    pub columns: Range<usize>,
    pub origin: Origin,
    /// What a row of a table must meet before anything else may see it.
    pub guards: Vec<ConditionId>,
}

pub(super) enum Origin {
    Table(StoredTable),
    /// `lateral` lists the other relations' columns that it reads.
    Computed {
        node: Node,
        lateral: Vec<usize>,
    },
}

pub(super) struct Condition {
    pub expr: Expr,
    pub relations: Set,
    pub is_volatile: bool,
    /// If a hash table can answer it, the relations of each operand and the type of their keys.
    pub equality: Option<([Set; 2], Type)>,
    /// Set if it equates two columns of a class that are all equal.
    pub class: Option<usize>,
    pub selectivity: Option<f64>,
}

/// A position in [`Graph::conditions`].
pub(super) type ConditionId = usize;

/// Items that may be joined in any order in which each comes after those that it reads.
#[derive(Default)]
pub(super) struct Group {
    pub items: Vec<Item>,
    pub conditions: Vec<ConditionId>,
}

pub(super) enum Item {
    Relation(usize),
    /// The right side of a left, semi or anti join. Its left side is whatever precedes it.
    Attached {
        kind: JoinKind,
        group: Group,
        on: Vec<ConditionId>,
    },
    Full {
        sides: [Group; 2],
        on: Vec<ConditionId>,
    },
}

impl Group {
    pub fn absorb(&mut self, other: Group) {
        self.items.extend(other.items);
        self.conditions.extend(other.conditions);
    }

    pub fn relations(&self) -> Set {
        self.items.iter().map(Item::relations).collect()
    }
}

impl Item {
    pub fn relations(&self) -> Set {
        match self {
            Self::Relation(relation) => Set::of(*relation),
            Self::Attached { group, .. } => group.relations(),
            Self::Full { sides, .. } => sides.iter().map(Group::relations).collect(),
        }
    }
}

impl Graph {
    pub(super) fn add_relation(&mut self, width: usize, origin: Origin) -> usize {
        let (relation, first) = (self.relations.len(), self.columns.len());
        self.columns.resize_with(first + width, || Column { relation, slot: None });
        self.relations.push(Relation { columns: first..first + width, origin, guards: Vec::new() });
        relation
    }

    pub(super) fn add_condition(&mut self, expr: Expr) -> ConditionId {
        let is_volatile = expr.is_volatile();
        let equality = expr.as_equality().filter(|_| !is_volatile);
        let equality = equality.map(|(sides, ty)| (sides.map(|it| self.relations_of(it)), ty));
        let (relations, class, selectivity) = (self.relations_of(&expr), None, None);
        self.conditions.push(Condition {
            expr,
            relations,
            is_volatile,
            equality,
            class,
            selectivity,
        });
        self.conditions.len() - 1
    }

    pub(super) fn relation_of(&self, column: usize) -> usize {
        self.columns[column].relation
    }

    pub(super) fn relations_of(&self, expr: &Expr) -> Set {
        expr.columns().into_iter().map(|column| Set::of(self.relation_of(column))).collect()
    }

    /// The slot in which a loop join will pass the column to what is being planned.
    pub(super) fn slot(&mut self, column: usize, captures: &mut Captures) -> usize {
        self.passed.push(column);
        *self.columns[column].slot.get_or_insert_with(|| captures.new_slot())
    }

    /// Makes an expression take all its columns from loop joins.
    pub fn pass_sideways(&mut self, expr: &mut Expr, captures: &mut Captures) {
        expr.replace_columns(|column| Expr::Outer(self.slot(column, captures)));
    }

    pub(super) fn read_by(&self, conditions: &[ConditionId]) -> Set {
        conditions.iter().map(|&id| self.conditions[id].relations.clone()).collect()
    }

    /// The relations outside an item without which not even its own rows can be computed.
    pub(super) fn lateral(&self, item: &Item) -> Set {
        let read: Set = match item {
            Item::Relation(relation) => match &self.relations[*relation].origin {
                Origin::Table(_) => Set::default(),
                Origin::Computed { lateral, .. } => {
                    lateral.iter().map(|&column| Set::of(self.relation_of(column))).collect()
                }
            },
            Item::Attached { group, .. } => self.read_within(group),
            Item::Full { sides, on } => {
                sides.iter().map(|side| self.read_within(side)).chain([self.read_by(on)]).collect()
            }
        };
        read.without(&item.relations())
    }

    fn read_within(&self, group: &Group) -> Set {
        let items = group.items.iter().map(|item| match item {
            Item::Attached { on, .. } => self.lateral(item).union(&self.read_by(on)),
            _ => self.lateral(item),
        });
        items.chain([self.read_by(&group.conditions)]).collect()
    }
}
