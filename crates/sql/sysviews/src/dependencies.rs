//! `pg_depend` and `pg_description`, which name an object by its catalog, its OID and a column.

use crate::attributes::has_default;
use crate::classes::key_number;
use crate::constraints::Constraint;
use crate::facts;
use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use crate::types::{composite, types_of};
use unlatch_catalog::{
    Bond, Member, Object, Part, Program, Routine, Rows, Rule, Table, owner, relation_of,
};
use unlatch_catalog::{IndexKind, Relation};
use unlatch_types::Oid;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Address {
    pub catalog: &'static str,
    pub oid: Oid,
    pub column: i16,
}

/// What needs, what is needed, and the `deptype`.
type Dependency = (Address, Address, u8);

impl Address {
    pub fn new(catalog: &'static str, oid: Oid) -> Self {
        Self { catalog, oid, column: 0 }
    }

    fn column(relation: Oid, column: i16) -> Self {
        Self { column, ..Self::new("pg_class", relation) }
    }

    fn default(table: &Table, column: i16) -> Self {
        Self::new("pg_attrdef", table.members.oid(&Member::Default(column)))
    }

    pub fn of(scope: &Scope<'_>, Object { oid, part }: Object) -> Option<Self> {
        let constraint = |number| Member::Constraint(number);
        Some(match (part, scope.table(oid), scope.user_type(oid)) {
            _ if let Some(it) = scope.auxiliary(oid) => {
                Self::new(["pg_collation", "pg_statistic_ext"][it.kind() as usize], oid)
            }
            (Part::Whole, _, Some(_)) => Self::new("pg_type", oid),
            (Part::Whole, ..) if crate::extensions::installed(scope, oid).is_some() => {
                Self::new("pg_extension", oid)
            }
            (Part::Whole, ..) if scope.relation(oid).is_some() => Self::new("pg_class", oid),
            (Part::Whole, ..) if let Some(program) = scope.program(oid) => Self::new(
                match program {
                    Program::Routine(_) => "pg_proc",
                    Program::Operator(_) => "pg_operator",
                    Program::Cast(_) => "pg_cast",
                    Program::KeyClass(_) => "pg_opclass",
                    Program::Trigger(_) => "pg_trigger",
                },
                oid,
            ),
            (Part::Whole, ..) if scope.policy(oid).is_some() => Self::new("pg_policy", oid),
            (Part::Whole, ..) if scope.default_privileges_with_oid(oid).is_some() => {
                Self::new("pg_default_acl", oid)
            }
            (Part::Whole, ..) => Self::new("pg_namespace", scope.schema(oid)?.oid),
            (Part::Column(number), _, Some(_)) => Self::column(relation_of(oid), number),
            (Part::Column(number), ..) => Self::column(oid, number),
            (Part::Default(number), Some(table), _) => Self::default(table, number),
            (Part::Constraint(number), Some(table), _) => {
                Self::new("pg_constraint", table.members.oid(&constraint(number)))
            }
            (Part::Default(number) | Part::Constraint(number), _, ty) => {
                Self::new("pg_constraint", ty?.members.oid(&constraint(number)))
            }
        })
    }

    pub fn class(self) -> Oid {
        facts::RELATIONS.oid_named("relname", self.catalog)
    }
}

/// The dependencies of one owner, in PostgreSQL's terms.
struct Gathered<'a, 'h> {
    scope: &'a Scope<'h>,
    owner: Oid,
    all: Vec<Dependency>,
}

impl Gathered<'_, '_> {
    fn add(&mut self, dependent: Address, needed: impl IntoIterator<Item = Address>, kind: u8) {
        self.all.extend(needed.into_iter().map(|it| (dependent, it, kind)));
    }

    /// Those that the catalog keeps for the owner or for one of its indexes.
    fn kept(&mut self, object: Oid) {
        for (needed, dependent, bond) in self.scope.needs_of(object) {
            let addresses = [dependent, needed].map(|it| Address::of(self.scope, it));
            let [Some(from), Some(to)] = addresses else { continue };
            // A view that groups by a primary key needs the constraint, rather than its index.
            let to = match self.scope.relation(needed.oid) {
                Some(Relation::Index(index, _))
                    if from.catalog == "pg_class"
                        && index.kind == IndexKind::PrimaryKey
                        && self.scope.table(dependent.oid).is_some() =>
                {
                    Address::new("pg_constraint", index.constraint_oid())
                }
                _ => to,
            };
            let plain = (from, to, if bond == Bond::Normal { b'n' } else { b'a' });
            self.all.extend(match self.scope.table(self.owner) {
                Some(table)
                    if needed.oid != table.schema
                        && !matches!(from.catalog, "pg_trigger" | "pg_policy") =>
                {
                    restated(table, dependent, plain)
                }
                _ => Some(plain),
            });
        }
    }

    /// A body that reads columns needs those, rather than their whole tables.
    fn routine(&mut self, routine: &Routine) {
        let used = routine.stored_statements().iter().flat_map(|sql| sql.used_columns());
        for (table, number) in used.filter(|it| is_users_table(self.scope, it.0)) {
            self.all.retain(|it| it.1 != Address::column(table, 0));
            self.add(Address::new("pg_proc", routine.oid), [Address::column(table, number)], b'n');
        }
    }

    fn types(&mut self) {
        let [(own, _), (array, _)] = types_of(self.scope, self.owner)[..] else { return };
        let [own, array] = [own, array].map(|it| Address::new("pg_type", it.oid()));
        self.add(array, [own], b'i');
        if self.scope.table(self.owner).is_some() {
            self.add(own, [Address::column(self.owner, 0)], b'i');
        } else if self.scope.installed(self.owner).is_some() {
            [own, array]
                .into_iter()
                .for_each(|it| self.add(it, [Address::new("pg_extension", self.owner)], b'e'));
        } else if composite(self.scope, self.owner).next().is_some() {
            self.add(Address::column(relation_of(self.owner), 0), [own], b'i');
        }
    }

    fn constraint(&mut self, it: &Constraint<'_>) {
        let (own, owner) = (Address::new("pg_constraint", it.oid), self.owner);
        if it.kind == b't' {
            return self.add(
                own,
                [Address::new("pg_trigger", unlatch_catalog::owner(it.oid))],
                b'i',
            );
        }
        let columns = it.columns.iter().map(|&number| Address::column(owner, number));
        let whole = Address::of(self.scope, Object::whole(owner)).filter(|_| it.columns.is_empty());
        self.add(own, columns.clone().chain(whole), b'a');
        self.add(own, columns.filter(|_| it.condition.is_some()), b'n');
        if it.ancestry.parent != Oid::INVALID {
            self.add(own, [Address::new("pg_constraint", it.ancestry.parent)], b'P');
        }
        if let Some(index) = it.index {
            self.add(Address::column(index.oid, 0), [own], b'i');
        }
        if let Some(key) = it.reference {
            self.add(
                own,
                key.parent_columns.iter().map(|&it| Address::column(key.parent, it)),
                b'n',
            );
        }
    }

    fn table(&mut self, table: &Table) {
        let parents = table.family.parents.iter().map(|&parent| Address::column(parent, 0));
        self.add(
            Address::column(table.oid, 0),
            parents,
            if table.is_partition() { b'a' } else { b'n' },
        );
        if let Some(query) = table.query() {
            let rule = Address::new("pg_rewrite", table.oid);
            self.add(rule, [Address::column(table.oid, 0)], b'i');
            let used = query.used_columns().filter(|it| is_users_table(self.scope, it.0));
            self.add(rule, used.map(|(relation, it)| Address::column(relation, it)), b'n');
        }
        attached(self.scope, table.oid).for_each(|it| self.kept(it));
        for column in table.columns.iter().filter(|it| has_default(it)) {
            let kind = if column.is_generated { b'i' } else { b'a' };
            self.add(
                Address::default(table, column.number),
                [Address::column(table.oid, column.number)],
                kind,
            );
        }
        for index in table.indexes.iter().filter(|it| !it.kind.is_constraint()) {
            let mut numbers: Vec<_> =
                index.columns.iter().map(|key| key_number(table, key)).collect();
            if numbers.iter().any(|&number| number != 0) {
                numbers.retain(|&number| number != 0);
            }
            let keys = numbers.into_iter().map(|number| Address::column(table.oid, number));
            self.add(Address::column(index.oid, 0), keys, b'a');
            self.kept(index.oid);
        }
    }
}

fn is_users_table(scope: &Scope<'_>, oid: Oid) -> bool {
    oid >= Oid::FIRST_USER && scope.table(oid).is_some()
}

/// A dependency of a table's part as PostgreSQL has it. `None` if it has more exact ones instead.
fn restated(table: &Table, part: Object, (from, to, kind): Dependency) -> Option<Dependency> {
    let column = |number| Some(&table.columns[table.position_of_number(number)?]);
    let is_whole = |relation| to == Address::column(relation, 0);
    match (part.part, &table.rows) {
        _ if table.indexes.iter().any(|it| it.parent == Some(to.oid)) => Some((from, to, b'P')),
        _ if part.oid != table.oid => (!is_whole(table.oid)).then_some((from, to, kind)),
        (Part::Whole, Rows::Sequence(it)) if it.owner?.is_identity => Some((from, to, b'i')),
        (Part::Whole, _) if let Some(query) = table.query() => {
            let is_by_column = query.used_columns().any(|it| is_whole(it.0));
            (!is_by_column).then_some((Address::new("pg_rewrite", table.oid), to, kind))
        }
        (Part::Default(number), _) => has_default(column(number)?).then_some((from, to, kind)),
        (Part::Column(_), _) if to.catalog == "pg_collation" => Some((from, to, kind)),
        // It is the column's type, or else something that generates the column.
        (Part::Column(number), _) => Some(match column(number)?.ty.oid() {
            ty if owner(ty) == to.oid => (from, Address::new("pg_type", ty), kind),
            _ => (Address::default(table, number), to, kind),
        }),
        (Part::Constraint(number), _) => match &table.constraint(number)?.rule {
            Rule::ForeignKey(key) if is_whole(key.parent) => None,
            _ => Some((from, to, kind)),
        },
        _ => Some((from, to, kind)),
    }
}

/// The triggers and the policies of a table.
fn attached(scope: &Scope<'_>, table: Oid) -> impl Iterator<Item = Oid> {
    scope.triggers_of(table).map(|it| it.oid).chain(scope.policies_of(table).map(|it| it.oid))
}

fn dependencies(scope: &Scope<'_>, owner: Oid) -> Vec<Dependency> {
    let mut gathered = Gathered { scope, owner, all: Vec::new() };
    // As in PostgreSQL, nothing is said of what cannot be dropped.
    if owner >= Oid::FIRST_USER {
        gathered.kept(owner);
        gathered.types();
        if let Some(class) = scope.key_class(owner) {
            for (catalog, oid) in crate::families::class_items(class) {
                gathered.add(Address::new(catalog, oid), [Address::new("pg_opclass", owner)], b'i');
            }
        }
        for (_, class) in
            scope.installed(owner).into_iter().flat_map(|_| crate::extensions::classes(owner))
        {
            gathered.add(
                Address::new("pg_opclass", class.oid),
                [Address::new("pg_extension", owner)],
                b'e',
            );
        }
        scope.routine(owner).inspect(|it| gathered.routine(it));
        Constraint::all(scope, owner).iter().for_each(|it| gathered.constraint(it));
        scope.table(owner).inspect(|table| gathered.table(table));
    }
    gathered.all.sort();
    gathered.all.dedup();
    gathered.all
}

fn comments<'a>(scope: &'a Scope<'_>, owner: Oid) -> impl Iterator<Item = (Address, &'a str)> {
    let indexes = crate::classes::indexes(scope, owner).map(|(_, index)| index.oid);
    let objects = [owner]
        .into_iter()
        .chain(indexes)
        .chain(attached(scope, owner))
        .flat_map(|it| scope.commented(Object::whole(it)));
    // Every database has this extension, and the catalog keeps nothing of it.
    let plpgsql = unlatch_types::Extension::Plpgsql;
    let is_usual = owner == plpgsql.oid() && scope.comment(Object::whole(owner)).is_none();
    let usual = is_usual.then(|| (Address::new("pg_extension", owner), plpgsql.comment()));
    let stated = objects.filter_map(|object| {
        let address = match (object.part, scope.relation(object.oid)) {
            (Part::Constraint(_), Some(Relation::Index(index, _))) => {
                Address::new("pg_constraint", index.constraint_oid())
            }
            _ => Address::of(scope, object)?,
        };
        Some((address, &**scope.comment(object)?))
    });
    stated.chain(usual)
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_depend" of OBJECTS by [objid: OBJECT.several(), refobjid: NEEDED.several()]
    |scope, owner| for (dependent, needed, kind) in dependencies(scope, owner) => {
        classid: dependent.class(),
        objid: dependent.oid,
        objsubid: dependent.column,
        refclassid: needed.class(),
        refobjid: needed.oid,
        refobjsubid: needed.column,
        deptype: kind,
    }

    "pg_description" of OBJECTS by [objoid: OBJECT]
    |scope, owner| for (address, text) in comments(scope, owner) => {
        objoid: address.oid,
        classoid: address.class(),
        objsubid: address.column,
        description: text,
    }
};
