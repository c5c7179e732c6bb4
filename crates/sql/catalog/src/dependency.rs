//! Which objects need which.
//!
//! Nothing here is stored. Each kind of object tells what it needs, and the catalog keeps the
//! inverse as objects come and go, so the two cannot disagree.

use crate::{Index, Rows, StoredSql, Table};
use rpds::RedBlackTreeMapSync;
use unlatch_types::{Oid, Type};

/// Something that can be dropped. No two objects of a database share an OID, whatever their kinds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Object {
    pub oid: Oid,
    pub part: Part,
}

/// Columns go by their numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    Whole,
    Column(i16),
    Default(i16),
    Constraint(i16),
}

/// What becomes of a dependent when what it needs is dropped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bond {
    /// It goes only by CASCADE.
    Normal,
    /// It goes too.
    Automatic,
}

/// What is needed, what needs it, and how.
pub(crate) type Edge = (Object, Object, Bond);

#[derive(Clone, Default)]
pub(crate) struct Dependents(RedBlackTreeMapSync<(Object, Object), Bond>);

impl Object {
    pub fn whole(oid: Oid) -> Self {
        Self { oid, part: Part::Whole }
    }

    pub fn column(table: Oid, number: i16) -> Self {
        Self { oid: table, part: Part::Column(number) }
    }

    /// Whether dropping this takes the other with it.
    pub fn includes(self, other: Self) -> bool {
        self.oid == other.oid
            && match (self.part, other.part) {
                (Part::Whole, _) => true,
                (Part::Column(own), Part::Default(its)) => own == its,
                (own, its) => own == its,
            }
    }
}

impl Dependents {
    pub fn replace(&mut self, old: Vec<Edge>, new: Vec<Edge>) {
        if old == new {
            return;
        }
        for (needed, dependent, _) in old {
            self.0.remove_mut(&(needed, dependent));
        }
        for (needed, dependent, bond) in new {
            self.0.insert_mut((needed, dependent), bond);
        }
    }

    /// Those of the object and of its parts.
    pub fn of(&self, object: Object) -> impl Iterator<Item = (Object, Bond)> {
        let edges = self.0.range((object, Object::whole(Oid::INVALID))..);
        let edges = edges.take_while(move |((needed, _), _)| object.includes(*needed));
        edges.map(|(&(_, dependent), &bond)| (dependent, bond))
    }
}

impl crate::Catalog {
    /// What an object or its parts need: each with the part that needs it, and how.
    pub fn needs_of(&self, object: Oid) -> Vec<(Object, Object, Bond)> {
        match self.relation(object) {
            Some(crate::Relation::Table(table)) => table.edges(),
            Some(crate::Relation::Index(index, _)) => index.edges(),
            None if let Some(policy) = self.policy(object) => policy.edges(),
            None if let Some(program) = self.program(object) => program.edges(),
            None if let Some(installed) = self.installed(object) => vec![installed.edge()],
            None => self.user_type(object).map(|it| it.edges()).unwrap_or_default(),
        }
    }
}

/// Built-in objects cannot be dropped, so nothing need be said of them.
pub(crate) fn needs(
    dependent: Object,
    objects: impl IntoIterator<Item = Oid>,
) -> impl Iterator<Item = Edge> {
    let droppable = objects.into_iter().filter(|&oid| oid >= Oid::FIRST_USER);
    droppable.map(move |oid| (Object::whole(crate::owner(oid)), dependent, Bond::Normal))
}

/// What a value of this type needs: the type, and its collation.
pub(crate) fn objects_of(ty: Type) -> impl Iterator<Item = Oid> {
    [ty.oid()].into_iter().chain(ty.collation().and_then(|(collation, _)| collation.oid()))
}

impl StoredSql {
    /// For an expression over `table`'s row. `bond` is that to the columns.
    pub(crate) fn edges(
        &self,
        dependent: Object,
        table: Oid,
        bond: Bond,
    ) -> impl Iterator<Item = Edge> {
        let columns = self.columns.iter().map(move |&(number, _)| Object::column(table, number));
        self.needs(dependent).chain(columns.map(move |it| (it, dependent, bond)))
    }

    /// Those to the objects that it names, and to the fields that it takes from composite values.
    fn needs(&self, dependent: Object) -> impl Iterator<Item = Edge> {
        let fields = self.used_columns().filter(|&(oid, _)| self.fields_of(oid).is_some());
        let fields =
            fields.map(move |(oid, it)| (Object::column(oid, it), dependent, Bond::Normal));
        needs(dependent, self.objects()).chain(fields)
    }
}

impl Table {
    pub(crate) fn edges(&self) -> Vec<Edge> {
        let whole = Object::whole(self.oid);
        let mut edges = vec![(Object::whole(self.schema), whole, Bond::Normal)];
        for column in &self.columns {
            let (own, default) = match self.rows {
                Rows::Stored { .. } if self.materialized.is_none() => {
                    (Part::Column(column.number), Part::Default(column.number))
                }
                _ => (Part::Whole, Part::Default(column.number)),
            };
            edges.extend(needs(Object { part: own, ..whole }, objects_of(column.ty)));
            if let Some(sql) = &column.default {
                let part = if column.is_generated { own } else { default };
                edges.extend(sql.edges(Object { part, ..whole }, self.oid, Bond::Normal));
            }
        }
        edges.extend(self.constraints.iter().flat_map(|it| it.edges(self.oid)));
        edges.extend(self.key_edges());
        edges.extend(self.query().into_iter().flat_map(|query| query.needs(whole)));
        edges.extend(needs(whole, self.of_type));
        if let Rows::Sequence(sequence) = &self.rows {
            let column = sequence.owner.map(|it| Object::column(it.table, it.column));
            edges.extend(column.map(|it| (it, whole, Bond::Automatic)));
        }
        edges
    }
}

impl Index {
    /// Those to its key columns are not among them: see [`Index::uses_column`].
    pub(crate) fn edges(&self) -> Vec<Edge> {
        let own = Object::whole(self.oid);
        let included = self.included.iter().map(|&number| Object::column(self.table, number));
        let needed = included
            .chain(self.parent.into_iter().chain([self.table]).map(Object::whole))
            .map(|it| (it, own, Bond::Automatic));
        needed
            .chain(needs(own, self.extensions().map(|it| it.oid())))
            .chain(needs(own, self.columns.iter().filter_map(|part| part.collation?.oid())))
            .chain(self.stored_sql().flat_map(|it| it.edges(own, self.table, Bond::Automatic)))
            .collect()
    }
}
