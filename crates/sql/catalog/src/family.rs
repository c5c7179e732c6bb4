//! Inheritance, of which partitioning is a stricter form.
//!
//! A child stores who its parents are, and the catalog keeps the inverse, so a new child rewrites
//! nothing of its parent. A child has each of its parents' columns, under the same name. A
//! partitioned table and its indexes have trees like any other's, which stay empty.

use crate::dependency::{Edge, needs};
use crate::{Catalog, Children, Column, Object, PartitionBound, PartitionKey, StoredSql, Table};
use crate::{Constraint, Part, Relation, Rule};
use std::collections::HashSet;
use std::sync::Arc;
use unlatch_engine::LockMode;
use unlatch_types::Oid;

#[derive(Debug, Clone, Default)]
pub struct Family {
    /// In the order in which they were named. A partition has one.
    pub parents: Vec<Oid>,
    /// Makes it a partition.
    pub bound: Option<Arc<PartitionBound>>,
    /// Makes it partitioned.
    pub key: Option<Arc<PartitionKey>>,
    /// The catalog keeps it up to date.
    pub children: Option<Arc<Children>>,
    pub reach: Reach,
}

/// Whose rows a statement's copy of a table stands for.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Reach {
    #[default]
    Own,
    /// The same, because the statement says ONLY.
    Only,
    /// Its descendants' too, which it locks in this mode.
    Descendants(LockMode),
}

/// What inheritance needs to know of a constraint.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Descent {
    /// It goes when no parent has it any longer.
    pub is_only_inherited: bool,

    /// For a partition's foreign key: the number of the parent's that it is a part of.
    pub origin: Option<i16>,
}

impl Table {
    #[inline]
    pub fn is_partitioned(&self) -> bool {
        self.family.key.is_some()
    }

    pub fn is_partition(&self) -> bool {
        self.family.bound.is_some()
    }

    /// Whether it is a table proper, partitioned or not.
    pub fn is_table(&self) -> bool {
        matches!(self.kind(), b'r' | b'p')
    }

    pub fn has_family(&self) -> bool {
        self.is_partitioned() || self.family.children.is_some() || !self.family.parents.is_empty()
    }

    /// Whether its children have this constraint of its too.
    pub fn hands_down(&self, constraint: &Constraint) -> bool {
        match constraint.rule {
            Rule::ForeignKey(_) => self.is_partitioned(),
            Rule::Check(_) | Rule::NotNull(_) => !constraint.no_inherit,
        }
    }

    /// The constraint that it has for one of a parent's.
    pub fn copy_of(&self, parent: &Table, constraint: &Constraint) -> Option<&Constraint> {
        let copy = match constraint.rule {
            Rule::Check(_) => self.constraint_named(&constraint.name),
            Rule::NotNull(column) => self.not_null_constraint(self.counterpart(parent, column)?),
            Rule::ForeignKey(_) => {
                self.constraints.iter().find(|it| it.descent.origin == Some(constraint.number))
            }
        };
        copy.filter(|_| parent.hands_down(constraint))
    }

    /// The table that it is a partition of.
    pub fn partition_parent(&self) -> Option<Oid> {
        self.family.bound.as_ref().and(self.family.parents.first().copied())
    }

    /// In the order of their OIDs.
    pub fn children(&self) -> Vec<Oid> {
        self.family.children.iter().flat_map(|children| children.all()).collect()
    }

    pub fn reaches_descendants(&self) -> bool {
        matches!(self.family.reach, Reach::Descendants(_))
    }

    /// The table as a statement means it that names it with or without ONLY.
    pub fn named(self: Arc<Self>, is_only: bool, lock: LockMode) -> Arc<Self> {
        let reach = match is_only {
            true => Reach::Only,
            false if self.is_partitioned() || self.family.children.is_some() => {
                Reach::Descendants(lock)
            }
            false => return self,
        };
        let mut table = Arc::unwrap_or_clone(self);
        table.family.reach = reach;
        Arc::new(table)
    }

    pub fn column_named(&self, name: &str) -> Option<&Column> {
        self.column_position(name).map(|at| &self.columns[at])
    }

    /// The number here of the column that has this number in a relative.
    pub fn counterpart(&self, relative: &Table, number: i16) -> Option<i16> {
        let name = &relative.columns[relative.position_of_number(number)?].name;
        self.column_named(name).map(|column| column.number)
    }

    pub fn counterparts(&self, relative: &Table, numbers: &[i16]) -> Vec<i16> {
        numbers.iter().filter_map(|&number| self.counterpart(relative, number)).collect()
    }

    /// An expression over a relative's row, as one over this table's.
    pub fn transplant(&self, relative: &Table, sql: &StoredSql) -> Arc<StoredSql> {
        let mut sql = sql.clone();
        for (number, _) in &mut sql.columns {
            *number = self.counterpart(relative, *number).unwrap_or(*number);
        }
        sql.columns.sort();
        Arc::new(sql)
    }

    /// A partitioned table cannot outlive anything that its key needs.
    pub(crate) fn key_edges(&self) -> Vec<Edge> {
        let Some(key) = &self.family.key else { return Vec::new() };
        let columns = self.columns.iter().filter(|column| key.uses_column(column.number));
        let named = key.parts.iter().flat_map(|part| &part.expression).flat_map(|it| it.objects());
        let named = named.chain(key.parts.iter().filter_map(|part| part.key_class));
        needs(Object::whole(self.oid), columns.map(|it| it.ty.oid()).chain(named)).collect()
    }
}

impl Catalog {
    pub fn parents<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = &'a Arc<Table>> {
        table.family.parents.iter().filter_map(|&parent| self.table(parent))
    }

    /// The nearest first.
    pub fn ancestors(&self, table: Oid) -> Vec<Oid> {
        self.relatives(table, |table| table.family.parents.clone())
    }

    /// Generation by generation.
    pub fn descendants(&self, table: Oid) -> Vec<Oid> {
        self.relatives(table, Table::children)
    }

    /// The table, and the partitioned tables above it.
    pub fn partition_path<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = &'a Table> {
        std::iter::successors(Some(table), |it| Some(&**self.table(it.partition_parent()?)?))
    }

    fn relatives(&self, table: Oid, step: impl Fn(&Table) -> Vec<Oid>) -> Vec<Oid> {
        let (mut found, mut seen, mut next) = (vec![table], HashSet::new(), 0);
        while let Some(&oid) = found.get(next) {
            let nearest = self.table(oid).map(|table| step(table)).unwrap_or_default();
            found.extend(nearest.into_iter().filter(|&it| seen.insert(it)));
            next += 1;
        }
        found.split_off(1)
    }

    /// How many of a table's parents have this column.
    pub fn column_inheritances(&self, table: &Table, name: &str) -> usize {
        self.parents(table).filter(|parent| parent.column_position(name).is_some()).count()
    }

    /// How many of a table's parents hand this constraint down to it.
    pub fn constraint_inheritances(&self, table: &Table, constraint: &Constraint) -> usize {
        let hands_down = |parent: &&Arc<Table>| {
            let mut copies = parent.constraints.iter().filter_map(|its| table.copy_of(parent, its));
            copies.any(|copy| copy.number == constraint.number)
        };
        self.parents(table).filter(hands_down).count()
    }

    /// The foreign keys that refer to the partitioned tables above this one, each with its table.
    pub fn references_above<'a>(
        &'a self,
        table: &'a Table,
    ) -> impl Iterator<Item = (&'a Arc<Table>, &'a Constraint)> {
        self.partition_path(table).skip(1).flat_map(|above| self.references_to(above.oid))
    }

    /// An index or a constraint, and what stands for it in each partition below its table.
    pub fn with_partitions(&self, object: Object) -> Vec<Object> {
        let (mut all, mut next) = (vec![object], 0);
        while let Some(&Object { oid, part }) = all.get(next) {
            next += 1;
            let Some(relation) = self.relation(oid).filter(|it| it.table().is_partitioned()) else {
                continue;
            };
            let parent = relation.table();
            let below = |child: &Arc<Table>| match (relation, part) {
                (Relation::Table(_), Part::Constraint(number)) => {
                    Some(child.copy_of(parent, parent.constraint(number)?)?.object(child.oid))
                }
                _ => child
                    .indexes
                    .iter()
                    .find(|it| it.parent == Some(oid))
                    .map(|it| Object::whole(it.oid)),
            };
            all.extend(parent.children().into_iter().filter_map(|child| below(self.table(child)?)));
        }
        all
    }

    /// Follows a change of a table's parents. All who gain or lose a descendant get a new version.
    pub(crate) fn update_children(&mut self, oid: Oid, old: Option<&Family>, new: Option<&Family>) {
        let place = |family: Option<&Family>| {
            family.map(|it| (it.parents.clone(), it.bound.clone())).unwrap_or_default()
        };
        let (old, new) = (place(old), place(new));
        if old == new {
            return;
        }
        for ((parents, bound), is_added) in [(old, false), (new, true)] {
            for parent in parents {
                let known = self.children.get(&parent.0);
                let children = known.map(|it| it.successor()).unwrap_or_default();
                match children.with(oid, bound.as_deref(), is_added) {
                    Some(children) => self.children.insert_mut(parent.0, Arc::new(children)),
                    None => _ = self.children.remove_mut(&parent.0),
                }
                for affected in [parent].into_iter().chain(self.ancestors(parent)) {
                    if let Some(table) = self.table(affected) {
                        self.install(Table::clone(table));
                    }
                }
            }
        }
    }
}
