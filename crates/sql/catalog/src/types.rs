//! The types that a schema holds, and the columns and types that are made of them.
//!
//! A [`Type`] is one definition, which never changes. So when a type or a table is redefined, the
//! catalog moves all that is made of it over to the new definition.

use crate::dependency::{Edge, needs, objects_of};
use crate::shared::OIDS_PER_OBJECT;
use crate::{
    Bond, Catalog, Change, Object, Part, Rows, SearchPath, StoredSql, Table, TableVersion,
};
use crate::{Pin, Relation};
use std::collections::BTreeSet;
use std::sync::Arc;
use unlatch_types::{
    DefinedType, Field, Fields, Kind, Oid, Result, SqlError, SqlState, Type, Typmod,
};

/// An enum, a domain, a range, or a composite type that is not a table's.
#[derive(Debug, Clone, PartialEq)]
pub struct UserType {
    pub definition: DefinedType,
    /// These two are a domain's.
    pub default: Option<Arc<StoredSql>>,
    pub constraints: Vec<DomainConstraint>,
    /// The catalog keeps them up to date.
    pub members: crate::Members,
    pub version: TableVersion,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DomainConstraint {
    /// Names it as a [`Part::Default`] of its domain.
    pub number: i16,
    pub name: String,
    /// NOT NULL has none.
    pub condition: Option<Arc<StoredSql>>,
    pub is_validated: bool,
}

/// The table or the type that a type's OID belongs to.
pub fn owner(oid: Oid) -> Oid {
    Oid(oid.0 - oid.0.saturating_sub(Oid::FIRST_USER.0) % OIDS_PER_OBJECT as u32)
}

/// A composite type's row of `pg_class` has the OID after its array type's.
pub fn relation_of(composite: Oid) -> Oid {
    Oid(composite.0.wrapping_add(2))
}

fn mentions(ty: Type, object: Oid) -> bool {
    ty.contains(|part| owner(part.oid()) == object)
}

impl UserType {
    pub fn new(definition: DefinedType) -> Self {
        Self {
            definition,
            default: None,
            constraints: Vec::new(),
            members: Default::default(),
            version: TableVersion::fresh(),
        }
    }

    pub fn ty(&self) -> Type {
        self.definition.clone().intern()
    }

    pub(crate) fn edges(&self) -> Vec<Edge> {
        let DefinedType { oid, schema, kind, .. } = &self.definition;
        let whole = Object::whole(*oid);
        let mut edges = vec![(Object::whole(*schema), whole, Bond::Normal)];
        match kind {
            Kind::Composite(fields) => edges.extend(fields.iter().flat_map(|(place, it)| {
                needs(Object::column(*oid, place as i16 + 1), objects_of(it.ty))
            })),
            Kind::Multirange(range) => {
                edges.push((Object::whole(range.oid()), whole, Bond::Automatic))
            }
            _ => edges.extend(needs(whole, kind.parts().into_iter().flat_map(objects_of))),
        }
        edges.extend(needs(whole, self.default.iter().flat_map(|sql| sql.objects())));
        for DomainConstraint { number, condition, .. } in &self.constraints {
            let constraint = Object { oid: *oid, part: Part::Default(*number) };
            edges.extend(needs(constraint, condition.iter().flat_map(|sql| sql.objects())));
        }
        edges
    }

    /// The name of a field or of a constraint.
    pub fn part_name(&self, part: Part) -> Option<&str> {
        match (part, &self.definition.kind) {
            (Part::Column(number), Kind::Composite(fields)) => fields
                .iter()
                .find(|&(place, _)| place + 1 == number as usize)
                .map(|(_, it)| &*it.name),
            (Part::Default(number), _) => {
                self.constraints.iter().find(|it| it.number == number).map(|it| &*it.name)
            }
            _ => None,
        }
    }
}

impl Table {
    /// The composite type of its rows.
    pub fn row_type(&self) -> Type {
        let live = self
            .own_columns()
            .iter()
            .map(|it| (it.number, Field::new(&*it.name, it.ty, it.typmod)));
        let dropped = self
            .dropped
            .iter()
            .map(|&(number, ty)| (number, Field::new("", ty, Typmod::NONE).dropped()));
        let mut fields: Vec<_> = live.chain(dropped).collect();
        fields.sort_by_key(|&(number, _)| number);
        let kind =
            Kind::Composite(Fields::new(fields.into_iter().map(|(_, field)| field).collect()));
        DefinedType { oid: Oid(self.oid.0 + 1), schema: self.schema, name: self.name.clone(), kind }
            .intern()
    }

    pub fn has_row_type(&self) -> bool {
        self.oid >= Oid::FIRST_USER && !matches!(self.rows, Rows::Sequence(_))
    }
}

impl Catalog {
    pub fn user_type(&self, oid: Oid) -> Option<&Arc<UserType>> {
        self.types.get(&oid.0)
    }

    /// In the order of their OIDs.
    pub fn user_types(&self) -> impl Iterator<Item = &Arc<UserType>> {
        self.types.values()
    }

    /// The reverse of [`relation_of`].
    pub fn composite_of(&self, relation: Oid) -> Option<Type> {
        let ty = self.user_type(Oid(relation.0.checked_sub(2)?))?;
        matches!(ty.definition.kind, Kind::Composite(_)).then(|| ty.ty())
    }

    /// Any type: built in or not, a table's, or an array.
    pub fn type_with_oid(&self, oid: Oid) -> Option<Type> {
        if oid < Oid::FIRST_USER || self.installed(owner(oid)).is_some() {
            return Type::from_oid(oid);
        }
        let ty = match self.user_type(owner(oid)) {
            Some(found) => found.ty(),
            None => self.table(owner(oid)).filter(|table| table.has_row_type())?.row_type(),
        };
        [ty, ty.array_or_self()].into_iter().find(|ty| ty.oid() == oid)
    }

    pub fn type_in(&self, schema: Oid, name: &str) -> Option<Type> {
        if let Some(ty) = self.extension_type(schema, name) {
            return Some(ty);
        }
        if schema == crate::PG_CATALOG {
            return Type::from_name(name);
        }
        if schema == unlatch_types::INFORMATION_SCHEMA {
            let all =
                unlatch_types::STANDARD_DOMAINS.iter().flat_map(|&it| [it, it.array_or_self()]);
            return all.into_iter().find(|it| it.name() == name);
        }
        let exact = |name: &str| match self.type_names.get(&(schema, name.to_owned())) {
            Some(&oid) => self.type_with_oid(oid),
            None => self.type_with_oid(Oid(self.relation_in(schema, name)?.oid().0 + 1)),
        };
        exact(name).or_else(|| exact(name.strip_prefix('_')?).map(Type::array_or_self))
    }

    pub fn search_type(&self, path: &SearchPath, name: &str) -> Option<Type> {
        path.schemas().find_map(|schema| self.type_in(schema, name))
    }

    /// The definition that a type has now.
    #[inline]
    pub fn current_type(&self, ty: Type) -> Type {
        match (ty, ty.kind()) {
            (Type::Array(element), _) => self.current_type(element.get()).array_or_self(),
            (_, Some(&Kind::Collated { base, collation, explicit })) => {
                self.current_type(base).collated(collation, explicit)
            }
            (_, Some(_)) => self.type_with_oid(ty.oid()).unwrap_or(ty),
            (_, None) => ty,
        }
    }

    pub(crate) fn set_type(&mut self, oid: Oid, new: Option<&UserType>) {
        self.set_members(oid, new.map(|it| &it.members));
        self.set_constraint_names(
            oid,
            new.iter().flat_map(|it| &it.constraints).map(|it| &it.name),
        );
        let old = self.user_type(oid).cloned();
        let name = |it: &UserType| (it.definition.schema, it.definition.name.clone());
        let edges = |it: Option<&UserType>| it.map(UserType::edges).unwrap_or_default();
        self.dependents.replace(edges(old.as_deref()), edges(new));
        if let Some(old) = &old {
            self.type_names.remove_mut(&name(old));
            self.types.remove_mut(&oid.0);
        }
        let Some(mut new) = new.cloned() else { return };
        new.definition.kind = new.definition.kind.map_parts(|part| self.current_type(part));
        new.version = TableVersion::fresh();
        if old.as_deref().map(name) != Some(name(&new)) {
            self.names_versions.insert_mut(new.definition.schema.0, TableVersion::fresh());
        }
        old.inspect(|old| old.ty().set_successor(new.ty()));
        new.ty().link_to_range();
        self.type_names.insert_mut(name(&new), oid);
        self.types.insert_mut(oid.0, Arc::new(new));
        self.update_users(oid);
    }

    /// Moves what is made of a type, or of a table's row type, over to its current definition.
    pub(crate) fn update_users(&mut self, object: Oid) {
        let users: BTreeSet<_> =
            self.dependents(Object::whole(object)).map(|(it, _)| it.oid).collect();
        for user in users.into_iter().filter(|&user| user != object) {
            self.update_program(user);
            let is_stale = |ty: Type| mentions(ty, object) && self.current_type(ty) != ty;
            if let Some(ty) = self
                .user_type(user)
                .filter(|it| it.definition.kind.parts().into_iter().any(is_stale))
            {
                self.set_type(user, Some(&ty.clone()));
            } else if let Some(table) =
                self.table(user).filter(|it| it.columns.iter().any(|column| is_stale(column.ty)))
            {
                self.apply(&Change::PutTable(Table::clone(table)));
            }
        }
    }

    /// The stored columns whose values are made of a type, or of a table's row type, at any depth.
    pub fn columns_holding(&self, object: Oid) -> Vec<(Arc<Table>, usize)> {
        let (mut seen, mut unvisited, mut found) =
            (BTreeSet::from([object]), vec![object], Vec::new());
        while let Some(used) = unvisited.pop() {
            for (Object { oid, .. }, _) in self.dependents(Object::whole(used)) {
                if !seen.insert(oid) {
                    continue;
                }
                unvisited.push(oid);
                let Some(table) =
                    self.table(oid).filter(|it| matches!(it.rows, Rows::Stored { .. }))
                else {
                    continue;
                };
                let holding =
                    (0..table.columns.len()).filter(|&at| mentions(table.columns[at].ty, object));
                found.extend(holding.map(|at| (table.clone(), at)));
            }
        }
        found
    }

    /// Fails if a field changes its type while the keys of an index, or a constant in some stored
    /// SQL, hold values of the old one.
    fn check_stored_values(&self, change: &Change) -> Result<()> {
        let (oid, new) = match change {
            Change::PutTable(table)
                if self.dependents(Object::whole(table.oid)).next().is_some() =>
            {
                (table.oid, table.row_type())
            }
            Change::PutType(it) => (it.definition.oid, it.ty()),
            _ => return Ok(()),
        };
        let Some((old, fields)) = self.current_type(new).fields().zip(new.fields()) else {
            return Ok(());
        };
        let is_retyped =
            |(old, new): (&Field, &Field)| !new.is_dropped && old.ty.oid() != new.ty.oid();
        if !old.all().iter().zip(fields.all()).any(is_retyped) {
            return Ok(());
        }
        let holds = |ty: Oid| self.type_with_oid(ty).is_some_and(|ty| mentions(ty, oid));
        let has_constant = |sql: &Arc<StoredSql>| {
            sql.pins.iter().any(|(_, pin)| matches!(pin, Pin::Literal(ty, _) if holds(*ty)))
        };
        let mut users =
            self.dependents(Object::whole(oid)).filter_map(|(it, _)| self.relation(it.oid));
        let holder = users.find(|user| match *user {
            Relation::Index(index, _) => {
                index.columns.iter().any(|it| holds(it.ty)) || index.stored_sql().any(has_constant)
            }
            Relation::Table(table) => table.stored_sql().any(has_constant),
        });
        holder.map_or(Ok(()), |holder| {
            let message = format!(
                "cannot alter type \"{}\" because \"{}\" holds values of it",
                new.name(),
                holder.name()
            );
            Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message))
        })
    }

    /// Fails if a change would make a type part of itself, or stored values or keys unreadable.
    pub(crate) fn check_types(&self, change: &Change) -> Result<()> {
        let (oid, parts) = match change {
            Change::PutTable(table) => (table.oid, table.columns.iter().map(|it| it.ty).collect()),
            Change::PutType(it) => (it.definition.oid, it.definition.kind.parts()),
            _ => return Ok(()),
        };
        for part in parts {
            if mentions(part.check_depth()?, oid) {
                let message = "a composite type cannot be made a member of itself";
                return Err(SqlError::new(SqlState::INVALID_TABLE_DEFINITION, message));
            }
        }
        self.check_stored_values(change)?;
        let holders = self.columns_holding(oid);
        let Some((holder, position)) = holders.first() else { return Ok(()) };
        let (new, has_new_values) = match change {
            Change::PutTable(table) => {
                let is_new = |number| {
                    self.table(oid).is_some_and(|old| old.position_of_number(number).is_none())
                };
                (
                    table.row_type(),
                    table.columns.iter().any(|it| is_new(it.number) && it.default.is_some()),
                )
            }
            Change::PutType(it) => (it.ty(), false),
            _ => return Ok(()),
        };
        let Some((old, fields)) = self.current_type(new).fields().zip(new.fields()) else {
            return Ok(());
        };
        let is_indexed = holders
            .iter()
            .any(|(table, at)| table.indexes.iter().any(|index| index.uses_column(*at)));
        let is_broken = |(place, old): (usize, &Field)| match fields.all().get(place) {
            Some(new) if !new.is_dropped => {
                (new.ty.oid(), new.ty.collation(), new.typmod)
                    != (old.ty.oid(), old.ty.collation(), old.typmod)
            }
            _ => is_indexed,
        };
        if !has_new_values && !old.iter().any(is_broken) {
            return Ok(());
        }
        let column = &holder.columns[*position].name;
        let message = format!(
            "cannot alter type \"{new}\" because column \"{}.{column}\" uses it",
            holder.name
        );
        Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message))
    }
}
