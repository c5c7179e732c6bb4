//! CHECK and not-null constraints, and foreign keys. Unique keys are indexes.

use crate::dependency::Edge;
use crate::{Bond, Catalog, Object, Part, StoredSql, Table};
use std::sync::Arc;
use unlatch_types::Oid;

#[derive(Debug, Clone, PartialEq)]
pub struct Constraint {
    /// Tells it from the table's others, whatever it is renamed to.
    pub number: i16,
    pub name: String,
    pub rule: Rule,
    pub validity: Validity,
    /// NO INHERIT.
    pub no_inherit: bool,
    pub descent: crate::Descent,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Rule {
    Check(Arc<StoredSql>),
    /// Of the column with this number.
    NotNull(i16),
    ForeignKey(ForeignKey),
}

/// From the strictest to the weakest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Validity {
    Valid,
    /// Only the rows that were written since it was added are known to meet it.
    NotValid,
    NotEnforced,
}

/// Columns go by their numbers.
#[derive(Debug, Clone, PartialEq)]
pub struct ForeignKey {
    pub columns: Vec<i16>,
    pub parent: Oid,
    pub parent_columns: Vec<i16>,
    pub parent_index: Oid,
    /// Those that ON DELETE sets to null or to their defaults.
    pub cleared: Vec<i16>,
    pub behavior: KeyBehavior,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KeyBehavior {
    /// MATCH FULL: the columns are null together or not at all.
    pub is_full: bool,
    pub on_update: Reaction,
    pub on_delete: Reaction,
    pub timing: Timing,
}

/// What becomes of the rows that refer to a key which goes away.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reaction {
    NoAction,
    Restrict,
    Cascade,
    SetNull,
    SetDefault,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Timing {
    #[default]
    NotDeferrable,
    InitiallyImmediate,
    InitiallyDeferred,
}

impl Constraint {
    pub fn object(&self, table: Oid) -> Object {
        Object { oid: table, part: Part::Constraint(self.number) }
    }

    /// The foreign key, if it is one and is enforced.
    pub fn enforced_key(&self) -> Option<&ForeignKey> {
        match &self.rule {
            Rule::ForeignKey(key) if self.validity != Validity::NotEnforced => Some(key),
            _ => None,
        }
    }

    pub(crate) fn edges(&self, table: Oid) -> Vec<Edge> {
        let own = self.object(table);
        match &self.rule {
            Rule::Check(sql) => sql.edges(own, table, Bond::Automatic).collect(),
            Rule::NotNull(number) => vec![(Object::column(table, *number), own, Bond::Automatic)],
            Rule::ForeignKey(key) => {
                let parents = [key.parent, key.parent_index].map(Object::whole);
                let columns = key.columns.iter().map(|&number| Object::column(table, number));
                let parents = parents.into_iter().map(|it| (it, own, Bond::Normal));
                parents.chain(columns.map(|it| (it, own, Bond::Automatic))).collect()
            }
        }
    }
}

impl Table {
    pub fn constraint(&self, number: i16) -> Option<&Constraint> {
        self.constraints.iter().find(|constraint| constraint.number == number)
    }

    pub fn constraint_named(&self, name: &str) -> Option<&Constraint> {
        self.constraints.iter().find(|constraint| constraint.name == name)
    }

    /// That of the column with this number, valid or not.
    pub fn not_null_constraint(&self, column: i16) -> Option<&Constraint> {
        self.constraints.iter().find(|constraint| constraint.rule == Rule::NotNull(column))
    }

    /// Adds a constraint, or replaces the one with its number.
    pub fn put_constraint(&mut self, constraint: Constraint) {
        self.mark_not_null(&constraint.rule, constraint.validity == Validity::Valid);
        match self.constraints.iter_mut().find(|it| it.number == constraint.number) {
            Some(old) => *old = constraint,
            None => self.constraints.push(constraint),
        }
    }

    pub fn remove_constraint(&mut self, number: i16) {
        if let Some(at) = self.constraints.iter().position(|it| it.number == number) {
            let removed = self.constraints.remove(at);
            self.mark_not_null(&removed.rule, false);
        }
    }

    fn mark_not_null(&mut self, rule: &Rule, not_null: bool) {
        if let Rule::NotNull(column) = *rule
            && let Some(at) = self.position_of_number(column)
        {
            self.columns[at].not_null = not_null;
        }
    }

    pub fn positions_of(&self, numbers: &[i16]) -> Vec<usize> {
        numbers.iter().filter_map(|&number| self.position_of_number(number)).collect()
    }
}

impl Catalog {
    /// The foreign keys that refer to a table, each with its own table.
    pub fn references_to(&self, parent: Oid) -> impl Iterator<Item = (&Arc<Table>, &Constraint)> {
        let dependents = self.dependents(Object::whole(parent)).filter_map(|(object, _)| {
            let Part::Constraint(number) = object.part else { return None };
            let child = self.table(object.oid)?;
            Some((child, child.constraint(number)?))
        });
        let mut seen = std::collections::HashSet::new();
        dependents.filter(move |(child, constraint)| {
            matches!(&constraint.rule, Rule::ForeignKey(key) if key.parent == parent)
                && seen.insert((child.oid, constraint.number))
        })
    }
}
