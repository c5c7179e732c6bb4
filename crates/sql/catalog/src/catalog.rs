//! One state of one database's schema.

use crate::UserType;
use crate::cluster::Globals;
use crate::dependency::Dependents;
use crate::{Bond, Database, Index, Object, Part, Schema, SearchPath, Table, TableVersion};
use rpds::{HashTrieMapSync, RedBlackTreeMapSync};
use std::sync::Arc;
use unlatch_types::Oid;

/// The maps are persistent: a clone shares everything, and a change copies one path.
#[derive(Clone, Default)]
pub struct Catalog {
    database: Oid,
    pub(crate) globals: Globals,
    pub(crate) protections: crate::Protections,
    schemas: RedBlackTreeMapSync<u32, Schema>,
    schema_names: HashTrieMapSync<Arc<str>, Oid>,
    /// For each schema, what changes whenever it gains a name.
    pub(crate) names_versions: RedBlackTreeMapSync<u32, TableVersion>,
    tables: RedBlackTreeMapSync<u32, Arc<Table>>,
    indexes: RedBlackTreeMapSync<u32, Arc<Index>>,
    /// Tables and indexes share their schema's names.
    names: HashTrieMapSync<(Oid, String), Oid>,
    pub(crate) types: RedBlackTreeMapSync<u32, Arc<UserType>>,
    pub(crate) type_names: HashTrieMapSync<(Oid, String), Oid>,
    pub(crate) programs: crate::program::Programs,
    pub(crate) extensions: RedBlackTreeMapSync<u32, crate::Installed>,
    pub(crate) auxiliaries: crate::Auxiliaries,
    pub(crate) dependents: Dependents,
    /// Each with the table, the domain or the trigger that has it.
    pub(crate) constraint_names: rpds::RedBlackTreeSetSync<(String, Oid)>,
    /// By their parents, which start-up may load later.
    pub(crate) children: RedBlackTreeMapSync<u32, Arc<crate::Children>>,
    pub(crate) members: RedBlackTreeMapSync<u32, (Oid, crate::Member)>,
    comments: RedBlackTreeMapSync<Object, Arc<str>>,
    /// Includes every [`Index::built`].
    pub(crate) last_build: unlatch_engine::Vintage,
}

#[derive(Debug, Clone, Copy)]
pub enum Relation<'a> {
    Table(&'a Arc<Table>),
    /// An index, and its table.
    Index(&'a Arc<Index>, &'a Arc<Table>),
}

/// One step from a state to the next. Steps are this fine so that two transactions which add
/// indexes to one table, as their locks allow, both take effect.
#[derive(Debug, Clone)]
pub enum Change {
    /// Adds or redefines a table. The indexes that it has are kept.
    PutTable(Table),
    PutIndex(Index),
    PutSchema(Schema),
    PutType(UserType),
    PutExtension(crate::Installed),
    PutProgram(crate::Program),
    PutAuxiliary(crate::Auxiliary),
    /// Removes an object that nothing depends on any longer.
    Remove(Oid),
    /// On a whole object or a column. An empty one is none.
    Comment(Object, Arc<str>),
    Access(crate::AccessChange),
    PutDatabase(Database),
    RemoveDatabase(Oid),
}

impl Change {
    /// What it is about.
    pub(crate) fn object(&self) -> Object {
        Object::whole(match self {
            Self::PutTable(Table { oid, .. })
            | Self::PutIndex(Index { oid, .. })
            | Self::PutSchema(Schema { oid, .. })
            | Self::PutDatabase(Database { oid, .. })
            | Self::Remove(oid)
            | Self::RemoveDatabase(oid) => *oid,
            Self::PutType(it) => it.definition.oid,
            Self::PutExtension(it) => it.extension.oid(),
            Self::PutProgram(it) => it.oid(),
            Self::PutAuxiliary(it) => it.oid,
            Self::Comment(object, _) => return *object,
            Self::Access(change) => return change.object(),
        })
    }
}

impl Catalog {
    pub(crate) fn placed(self, database: Oid, globals: Globals) -> Self {
        Self { database, globals, ..self }
    }

    #[inline]
    pub fn database_oid(&self) -> Oid {
        self.database
    }

    pub fn database_name(&self) -> &str {
        self.globals.databases.get(&self.database.0).map_or("", |database| &database.name)
    }

    pub fn databases(&self) -> impl Iterator<Item = &Database> {
        self.globals.databases.values()
    }

    pub fn database(&self, oid: Oid) -> Option<&Database> {
        self.globals.databases.get(&oid.0)
    }

    pub fn database_named(&self, name: &str) -> Option<&Database> {
        self.globals.database_named(name)
    }

    /// An object's id in the lock manager. A database's objects have the OIDs of its template's.
    #[inline]
    pub fn lock_id(&self, object: Oid) -> u64 {
        u64::from(self.database.0) << 32 | u64::from(object.0)
    }

    pub fn schema(&self, oid: Oid) -> Option<&Schema> {
        self.schemas.get(&oid.0)
    }

    /// See also [`SearchPath::schema_named`], which knows `pg_temp`.
    pub fn schema_named(&self, name: &str) -> Option<&Schema> {
        self.schema(*self.schema_names.get(name)?)
    }

    pub fn schemas(&self) -> impl Iterator<Item = &Schema> {
        self.schemas.values()
    }

    pub(crate) fn names_version(&self, schema: Oid) -> Option<TableVersion> {
        self.names_versions.get(&schema.0).copied()
    }

    /// The tables, views and sequences of a schema.
    pub fn tables_in(&self, schema: Oid) -> impl Iterator<Item = &Arc<Table>> {
        self.dependents(Object::whole(schema)).filter_map(|(member, _)| self.table(member.oid))
    }

    /// What needs the object or a part of it. A view needs its tables as wholes.
    pub fn dependents(&self, object: Object) -> impl Iterator<Item = (Object, Bond)> {
        self.dependents.of(object)
    }

    pub fn comment(&self, object: Object) -> Option<&Arc<str>> {
        self.comments.get(&object)
    }

    /// The object and those of its parts that have a comment.
    pub fn commented(&self, object: Object) -> impl Iterator<Item = Object> {
        self.comments.range(object..).map(|(&it, _)| it).take_while(move |&it| object.includes(it))
    }

    /// The schema that an object is in, or that it is.
    pub fn schema_of(&self, oid: Oid) -> Option<&Schema> {
        let oid = self.policy(oid).map_or(oid, |policy| policy.table);
        let oid = self.program(oid).map_or(oid, crate::Program::container);
        let oid = self.auxiliary(oid).map_or(oid, |it| it.schema);
        let oid = unlatch_types::Extension::of_function(oid).map_or(oid, |it| it.oid());
        let own = self.user_type(oid).map_or(oid, |it| it.definition.schema);
        let own = self.installed(oid).map_or(own, |it| it.schema);
        self.schema(self.relation(oid).map_or(own, |relation| relation.table().schema))
    }

    pub fn exists(&self, object: Object) -> bool {
        match object.part {
            Part::Whole if self.protections.holds(object.oid) => true,
            Part::Whole => self.schema_of(object.oid).is_some(),
            part if let Some(ty) = self.user_type(object.oid) => ty.part_name(part).is_some(),
            Part::Constraint(number) => {
                self.table(object.oid).is_some_and(|it| it.constraint(number).is_some())
            }
            Part::Column(number) | Part::Default(number) => {
                self.table(object.oid).is_some_and(|it| it.position_of_number(number).is_some())
            }
        }
    }

    #[inline]
    pub fn table(&self, oid: Oid) -> Option<&Arc<Table>> {
        self.tables.get(&oid.0)
    }

    /// Whether a plan that was made for this version of a table or a type still holds.
    #[inline]
    pub fn is_current(&self, table: Oid, version: TableVersion) -> bool {
        match self.table(table) {
            Some(table) => table.version == version,
            None if let Some(installed) = self.installed(table) => installed.version == version,
            None => self.user_type(table).is_some_and(|ty| ty.version == version),
        }
    }

    /// In the order of their OIDs.
    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.tables.values()
    }

    pub fn relation(&self, oid: Oid) -> Option<Relation<'_>> {
        match self.indexes.get(&oid.0) {
            Some(index) => Some(Relation::Index(index, self.table(index.table)?)),
            None => self.table(oid).map(Relation::Table),
        }
    }

    pub fn relation_in(&self, schema: Oid, name: &str) -> Option<Relation<'_>> {
        match self.names.get(&(schema, name.to_owned())) {
            Some(&oid) => self.relation(oid),
            None => self.extension_view(schema, name),
        }
    }

    pub fn search(&self, path: &SearchPath, name: &str) -> Option<Relation<'_>> {
        path.schemas().find_map(|schema| self.relation_in(schema, name))
    }

    /// Changes this value alone. [`crate::CatalogView::change`] also stores the change.
    pub fn apply(&mut self, change: &Change) {
        match change {
            Change::PutTable(table) => self.set_table(table.oid, Some(table)),
            Change::PutIndex(index) => {
                self.last_build = self.last_build.joined(index.built);
                self.set_index(index.table, index.oid, Some(index));
            }
            Change::PutSchema(schema) => self.set_schema(schema.oid, Some(schema)),
            Change::PutType(it) => self.set_type(it.definition.oid, Some(it)),
            Change::PutExtension(it) => self.set_extension(it.extension.oid(), Some(*it)),
            Change::Remove(oid) if self.installed(*oid).is_some() => self.set_extension(*oid, None),
            Change::Access(change) if !change.is_global() => self.apply_access(change),
            Change::Remove(oid) if self.protections.holds(*oid) => self.remove_access_object(*oid),
            Change::PutAuxiliary(it) => self.set_auxiliary(it.oid, Some(it)),
            Change::Remove(oid) if self.auxiliary(*oid).is_some() => self.set_auxiliary(*oid, None),
            Change::PutProgram(it) => self.set_program(it.oid(), Some(it)),
            Change::Remove(oid) if self.program(*oid).is_some() => self.set_program(*oid, None),
            Change::Remove(oid) if self.user_type(*oid).is_some() => self.set_type(*oid, None),
            Change::Remove(oid) => match self.relation(*oid) {
                Some(Relation::Index(index, _)) => self.set_index(index.table, *oid, None),
                Some(Relation::Table(_)) => self.set_table(*oid, None),
                None => self.set_schema(*oid, None),
            },
            Change::Comment(object, text) if text.is_empty() => {
                self.comments.remove_mut(object);
            }
            Change::Comment(object, text) => self.comments.insert_mut(*object, text.clone()),
            Change::Access(_) | Change::PutDatabase(_) | Change::RemoveDatabase(_) => {
                self.globals.apply(change);
            }
        }
    }

    fn set_schema(&mut self, oid: Oid, schema: Option<&Schema>) {
        if let Some(old) = self.schemas.get(&oid.0) {
            self.schema_names.remove_mut(&old.name);
        }
        let Some(schema) = schema else {
            self.schemas.remove_mut(&oid.0);
            self.names_versions.remove_mut(&oid.0);
            return;
        };
        self.schema_names.insert_mut(schema.name.clone(), oid);
        self.schemas.insert_mut(oid.0, schema.clone());
        let members: Vec<Table> = self.tables_in(oid).map(|table| Table::clone(table)).collect();
        members.into_iter().for_each(|table| self.install(table));
    }

    fn set_table(&mut self, oid: Oid, table: Option<&Table>) {
        self.set_members(oid, table.map(|it| &it.members));
        self.set_constraint_names(
            oid,
            table.iter().flat_map(|it| &it.constraints).map(|it| &it.name),
        );
        let old = self.table(oid).cloned();
        let indexes = old.as_ref().map(|old| old.indexes.clone()).unwrap_or_default();
        let mut table = table.map(|table| Table { indexes, ..table.clone() });
        for column in table.iter_mut().flat_map(|table| &mut table.columns) {
            column.ty = self.current_type(column.ty);
        }
        let (old, new) = (old.as_deref(), table.as_ref());
        let edges = |table: Option<&Table>| table.map(Table::edges).unwrap_or_default();
        self.dependents.replace(edges(old), edges(new));
        self.update_children(oid, old.map(|it| &it.family), new.map(|it| &it.family));
        if old.map(|it| (it.schema, &it.name)) != new.map(|it| (it.schema, &it.name)) {
            for (name, _) in old.into_iter().flat_map(names) {
                self.names.remove_mut(&name);
            }
            new.into_iter().flat_map(names).for_each(|(name, oid)| self.add_name(name, oid));
        }
        match table {
            Some(table) => self.install(table),
            None => _ = self.tables.remove_mut(&oid.0),
        }
        self.update_users(oid);
    }

    fn set_index(&mut self, table: Oid, oid: Oid, index: Option<&Index>) {
        let Some(mut table) = self.table(table).map(|table| Table::clone(table)) else { return };
        let position = table.indexes.partition_point(|other| other.oid.0 < oid.0);
        if self.indexes.remove_mut(&oid.0) {
            let old = table.indexes.remove(position);
            self.names.remove_mut(&(table.schema, old.name.clone()));
            self.dependents.replace(old.edges(), Vec::new());
        }
        if let Some(index) = index.cloned().map(Arc::new) {
            self.add_name((table.schema, index.name.clone()), oid);
            self.dependents.replace(Vec::new(), index.edges());
            self.indexes.insert_mut(oid.0, index.clone());
            table.indexes.insert(position, index);
        }
        self.install(table);
    }

    fn add_name(&mut self, (schema, name): (Oid, String), oid: Oid) {
        self.names.insert_mut((schema, name), oid);
        self.names_versions.insert_mut(schema.0, TableVersion::fresh());
    }

    pub(crate) fn install(&mut self, mut table: Table) {
        table.family.children = self.children.get(&table.oid.0).cloned();
        table.family.reach = crate::Reach::Own;
        let schema_name = self.schema(table.schema).map(|it| it.name.clone()).unwrap_or_default();
        let table = Table { schema_name, version: TableVersion::fresh(), ..table };
        self.tables.insert_mut(table.oid.0, Arc::new(table));
    }
}

/// The names that a table and its indexes take in its schema.
fn names(table: &Table) -> impl Iterator<Item = ((Oid, String), Oid)> {
    let indexes = table.indexes.iter().map(|index| (&index.name, index.oid));
    let all = [(&table.name, table.oid)].into_iter().chain(indexes);
    all.map(|(name, oid)| ((table.schema, name.clone()), oid))
}

impl<'a> Relation<'a> {
    pub fn oid(self) -> Oid {
        match self {
            Self::Table(table) => table.oid,
            Self::Index(index, _) => index.oid,
        }
    }

    pub fn name(self) -> &'a str {
        match self {
            Self::Table(table) => &table.name,
            Self::Index(index, _) => &index.name,
        }
    }

    /// The table itself, or the index's.
    pub fn table(self) -> &'a Arc<Table> {
        match self {
            Self::Table(table) | Self::Index(_, table) => table,
        }
    }
}
