//! What a foreign key needs of its two tables.

use crate::Host;
use crate::lock::lock_with;
use std::sync::Arc;
use unlatch_binder::{ForeignKeyDefinition, Parameters, Statement, parse, quote_identifier};
use unlatch_catalog::{
    Column, ForeignKey, Index, KeyBehavior, Persistence, Reaction, Table, Timing,
};
use unlatch_engine::LockMode;
use unlatch_types::{Collation, Oid, OwnedDatum, Privileges, Result, SqlError, SqlState, Type};

/// Some of a table's columns, as queries and messages name them.
pub struct KeyNames {
    pub table: Arc<Table>,
    pub positions: Vec<usize>,
}

impl KeyNames {
    pub fn new(table: &Arc<Table>, numbers: &[i16]) -> Self {
        Self { table: table.clone(), positions: table.positions_of(numbers) }
    }

    /// The table in a query. A key covers its partitions, but not its inheritance children.
    pub fn rows(&self) -> String {
        let (table, only) = (&self.table, if self.table.is_partitioned() { "" } else { "ONLY " });
        format!("{only}{}.{}", quote_identifier(&table.schema_name), quote_identifier(&table.name))
    }

    /// Without collations, which are left to the column that a value is compared with.
    pub fn types(&self) -> Vec<Type> {
        self.positions.iter().map(|&at| self.table.columns[at].ty.base()).collect()
    }

    fn collation(&self, place: usize) -> Collation {
        collation_of(&self.table.columns[self.positions[place]])
    }

    /// Joins a text for each column, made from its place in the key and its quoted name.
    pub fn each(&self, separator: &str, text: impl Fn(usize, String) -> String) -> String {
        let names = self.positions.iter().map(|&at| quote_identifier(&self.table.columns[at].name));
        names.enumerate().map(|(place, name)| text(place, name)).collect::<Vec<_>>().join(separator)
    }

    /// Such as `Key (a, b)=(1, 2)`, or only `Key` for a role that may not read them.
    pub fn describe(&self, values: &[OwnedDatum], host: &dyn Host) -> String {
        let numbers: Vec<_> =
            self.positions.iter().map(|&at| self.table.columns[at].number).collect();
        if !host.rights().may_see(self.table.oid, &numbers) {
            return "Key".to_owned();
        }
        let context = host.context();
        let names: Vec<_> =
            self.positions.iter().map(|&at| &*self.table.columns[at].name).collect();
        let texts =
            self.types().into_iter().zip(values).map(|(ty, it)| ty.to_text(it.as_datum(), context));
        format!("Key ({})=({})", names.join(", "), texts.collect::<Vec<_>>().join(", "))
    }

    /// The error for a row of this table that refers to nothing.
    pub fn orphaned(
        &self,
        constraint: &str,
        parent: &Table,
        values: &[OwnedDatum],
        host: &dyn Host,
    ) -> SqlError {
        let Table { schema_name, name, .. } = &*self.table;
        let detail = match values.contains(&OwnedDatum::Null) {
            true => "MATCH FULL does not allow mixing of null and nonnull key values.".to_owned(),
            false => format!(
                "{} is not present in table \"{}\".",
                self.describe(values, host),
                parent.name
            ),
        };
        let message = format!(
            "insert or update on table \"{name}\" violates foreign key constraint \"{constraint}\""
        );
        SqlError::new(SqlState::FOREIGN_KEY_VIOLATION, message)
            .with_detail(detail)
            .with_table(&**schema_name, name)
            .with_constraint(constraint)
    }
}

/// Keeps the parent's writers out, and makes them plan anew.
pub(crate) fn hold_parent(host: &mut dyn Host, parent: Oid) -> Result<()> {
    crate::family::touch(host, parent, LockMode::ShareRowExclusive)
}

pub(crate) fn resolve(
    host: &mut dyn Host,
    table: &Table,
    definition: &ForeignKeyDefinition,
) -> Result<ForeignKey> {
    let may_refer = |host: &dyn Host, parent, numbers: &[i16]| {
        let is_allowed = host.rights().has_on_columns(parent, numbers, Privileges::REFERENCES);
        is_allowed.then_some(()).ok_or_else(|| host.catalog().denial(parent))
    };
    let mode = LockMode::ShareRowExclusive;
    let parent = lock_with(host, &definition.parent, mode, &|host, it| may_refer(host, it, &[]))?
        .user_table()?;
    check_persistence(table, &parent)?;
    let (columns, mut cleared) =
        (numbers(table, &definition.columns)?, numbers(table, &definition.cleared)?);
    if let Some(name) = definition.cleared.iter().find(|it| !definition.columns.contains(it)) {
        let message = format!(
            "column \"{name}\" referenced in ON DELETE SET action must be part of foreign key"
        );
        return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message));
    }
    if cleared.is_empty() {
        cleared = columns.clone();
    }
    cleared.sort_unstable();
    cleared.dedup();
    let (parent_index, parent_columns) =
        referenced_key(&parent, numbers(&parent, &definition.parent_columns)?)?;
    may_refer(host, parent.oid, &parent_columns)?;
    if columns.len() != parent_columns.len() {
        let message = "number of referencing and referenced columns for foreign key disagree";
        return Err(SqlError::new(SqlState::INVALID_FOREIGN_KEY, message));
    }
    let behavior = definition.behavior;
    check_reactions(table, &columns, behavior)?;
    let key =
        ForeignKey { columns, parent: parent.oid, parent_columns, parent_index, cleared, behavior };
    check_types(host, table, &parent, &key, definition)?;
    hold_parent(host, parent.oid).map(|()| key)
}

/// No reaction may assign to a generated column.
fn check_reactions(table: &Table, columns: &[i16], behavior: KeyBehavior) -> Result<()> {
    let event = match (behavior.on_update, behavior.on_delete) {
        _ if !table.positions_of(columns).iter().any(|&at| table.columns[at].is_generated) => {
            return Ok(());
        }
        (Reaction::Cascade | Reaction::SetNull | Reaction::SetDefault, _) => "UPDATE",
        (_, Reaction::SetNull | Reaction::SetDefault) => "DELETE",
        _ => return Ok(()),
    };
    let message =
        format!("invalid ON {event} action for foreign key constraint containing generated column");
    Err(SqlError::new(SqlState::SYNTAX_ERROR, message))
}

pub(crate) fn check_persistence(table: &Table, parent: &Table) -> Result<()> {
    let (kind, allowed) = match (table.persistence, parent.persistence) {
        (Persistence::Permanent, it) if it != Persistence::Permanent => ("permanent", "permanent"),
        (Persistence::Unlogged, Persistence::Temporary(_)) => ("unlogged", "permanent or unlogged"),
        (Persistence::Temporary(_), _) if !parent.is_temporary() => ("temporary", "temporary"),
        _ => return Ok(()),
    };
    let message = format!("constraints on {kind} tables may reference only {allowed} tables");
    Err(SqlError::new(SqlState::INVALID_TABLE_DEFINITION, message))
}

fn numbers(table: &Table, names: &[String]) -> Result<Vec<i16>> {
    let number = |name: &String| {
        let is_virtual = table.column_position(name).is_some_and(|at| table.columns[at].is_virtual);
        if is_virtual || unlatch_binder::is_system_column(name) {
            let message =
                "system columns and virtual generated columns cannot be used in foreign keys";
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        table.column_position(name).map(|at| table.columns[at].number).ok_or_else(|| {
            let message =
                format!("column \"{name}\" referenced in foreign key constraint does not exist");
            SqlError::new(SqlState::UNDEFINED_COLUMN, message)
        })
    };
    names.iter().map(number).collect()
}

/// The unique index on these columns, or without any the primary key, and the columns.
fn referenced_key(parent: &Table, named: Vec<i16>) -> Result<(Oid, Vec<i16>)> {
    let numbers = |index: &Index| {
        Vec::from_iter(index.columns.iter().map(|it| parent.columns[it.column].number))
    };
    let fail = |state, problem: &str| {
        Err(SqlError::new(state, format!("{problem} for referenced table \"{}\"", parent.name)))
    };
    if (0..named.len()).any(|at| named[..at].contains(&named[at])) {
        let message = "foreign key referenced-columns list must not contain duplicates";
        return Err(SqlError::new(SqlState::INVALID_FOREIGN_KEY, message));
    }
    let fits = |index: &&Index| {
        index.is_unique()
            && index.is_plain()
            && index.is_valid()
            && index.columns.len() == named.len()
            && numbers(index).iter().all(|it| named.contains(it))
    };
    let fitting =
        parent.indexes.iter().map(|it| &**it).filter(fits).min_by_key(|it| it.timing as u8);
    match (named.is_empty(), if named.is_empty() { parent.primary_key() } else { fitting }) {
        (true, None) => fail(SqlState::UNDEFINED_OBJECT, "there is no primary key"),
        (false, None) => {
            fail(SqlState::INVALID_FOREIGN_KEY, "there is no unique constraint matching given keys")
        }
        (is_primary, Some(index)) if index.timing != Timing::NotDeferrable => {
            let noun = if is_primary { "primary key" } else { "unique constraint" };
            fail(
                SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
                &format!("cannot use a deferrable {noun}"),
            )
        }
        (true, Some(index)) => Ok((index.oid, numbers(index))),
        (false, Some(index)) => Ok((index.oid, named)),
    }
}

fn bind(host: &mut dyn Host, query: &str, parameters: Parameters<'_>) -> Result<Statement> {
    let (parsed, before) = (parse(query)?, host.transaction().0.trust(true));
    let bound = parsed.bind(0, parameters, host);
    host.transaction().0.trust(before);
    let bound = bound.map_err(|mut error| {
        // It would point into the wrong text.
        error.position = None;
        error
    });
    Ok(bound?.statement)
}

fn collation_of(column: &Column) -> Collation {
    column.ty.collation().map_or(Collation::DEFAULT, |(collation, _)| collation)
}

fn check_types(
    host: &mut dyn Host,
    table: &Table,
    parent: &Table,
    key: &ForeignKey,
    definition: &ForeignKeyDefinition,
) -> Result<()> {
    for (own, its) in
        table.positions_of(&key.columns).into_iter().zip(parent.positions_of(&key.parent_columns))
    {
        let (own, its) = (&table.columns[own], &parent.columns[its]);
        // The parent's values would have to be rounded to be compared with these.
        let is_lossy = matches!(
            (its.ty, own.ty),
            (Type::Int2 | Type::Int4 | Type::Int8, Type::Numeric)
                | (
                    Type::Int2 | Type::Int4 | Type::Int8 | Type::Numeric,
                    Type::Float4 | Type::Float8
                )
        );
        let (types, collations) = ([its.ty.base(), own.ty.base()], [own, its].map(collation_of));
        let (state, problem) =
            if is_lossy || bind(host, "SELECT $1 = $2", Parameters::Declared(&types)).is_err() {
                (
                    SqlState::DATATYPE_MISMATCH,
                    format!("are of incompatible types: {} and {}", own.ty, its.ty),
                )
            } else if collations[0] != collations[1]
                && !collations.iter().all(|it| it.is_deterministic())
            {
                let [own, its] = collations.map(Collation::name);
                (
                    SqlState::COLLATION_MISMATCH,
                    format!("have incompatible collations: \"{own}\" and \"{its}\""),
                )
            } else {
                continue;
            };
        let name = (definition.name.clone())
            .unwrap_or_else(|| crate::naming::constraint_name(table, &definition.columns, "fkey"));
        let message = format!("foreign key constraint \"{name}\" cannot be implemented");
        return Err(SqlError::new(state, message).with_detail(format!(
            "Key columns \"{}\" of the referencing table and \"{}\" of the referenced table {problem}.",
            own.name, its.name
        )));
    }
    Ok(())
}

/// The values of some row whose key is, or is not, among `its`. It takes one join.
fn find_row(
    host: &mut dyn Host,
    key: &ForeignKey,
    (own, its): (&KeyNames, &KeyNames),
    is_among: bool,
) -> Result<Option<Vec<OwnedDatum>>> {
    let parent_column =
        |place: usize| quote_identifier(&its.table.columns[its.positions[place]].name);
    let query = format!(
        "SELECT {} FROM {} c WHERE ({}) AND {} (SELECT FROM {} p WHERE {})",
        own.each(", ", |_, name| name),
        own.rows(),
        own.each(if key.behavior.is_full { " OR " } else { " AND " }, |_, name| format!(
            "{name} IS NOT NULL"
        )),
        if is_among { "EXISTS" } else { "NOT EXISTS" },
        its.rows(),
        own.each(" AND ", |place, name| {
            // Two collations that differ both hold only the same bytes equal.
            let agree = own.collation(place) == its.collation(place);
            format!(
                "p.{} = c.{name}{}",
                parent_column(place),
                if agree { "" } else { " COLLATE pg_catalog.\"C\"" }
            )
        }),
    );
    let query = bind(host, &query, Parameters::None)?;
    Ok(host.first_row(&query)?.map(|row| row[..key.columns.len()].to_vec()))
}

/// Looks for a row that refers to nothing. A partitioned table leaves that to its partitions.
pub(crate) fn validate(
    host: &mut dyn Host,
    table: &Arc<Table>,
    name: &str,
    key: &ForeignKey,
) -> Result<()> {
    if table.is_partitioned() {
        return Ok(());
    }
    host.lock_table(key.parent, LockMode::RowShare)?;
    let (own, its) = (
        KeyNames::new(table, &key.columns),
        KeyNames::new(&host.current(key.parent)?, &key.parent_columns),
    );
    let Some(values) = find_row(host, key, (&own, &its), false)? else { return Ok(()) };
    Err(own.orphaned(name, &its.table, &values, host))
}

/// Fails if a row refers, through a table above, to a partition that is to be detached.
pub(crate) fn check_unreferenced(host: &mut dyn Host, partition: &Arc<Table>) -> Result<()> {
    let referring =
        host.catalog().references_above(partition).filter(|it| it.1.descent.origin.is_none());
    for (table, constraint) in
        referring.map(|(table, it)| (table.oid, it.clone())).collect::<Vec<_>>()
    {
        let Some(key) = constraint.enforced_key() else { continue };
        // A row that is being inserted must not find its key there.
        host.lock_table(table, LockMode::Share)?;
        let columns = partition.counterparts(&*host.current(key.parent)?, &key.parent_columns);
        let (own, its) = (
            KeyNames::new(&host.current(table)?, &key.columns),
            KeyNames::new(partition, &columns),
        );
        let Some(values) = find_row(host, key, (&own, &its), true)? else { continue };
        let message = format!(
            "removing partition \"{}\" violates foreign key constraint \"{}\"",
            partition.name, constraint.name
        );
        let detail = format!(
            "{} is still referenced from table \"{}\".",
            own.describe(&values, host),
            own.table.name
        );
        return Err(SqlError::new(SqlState::FOREIGN_KEY_VIOLATION, message).with_detail(detail));
    }
    Ok(())
}

/// TRUNCATE must take the tables that refer to its own, too.
pub(crate) fn extend_truncation(
    host: &mut dyn Host,
    tables: &mut Vec<Arc<Table>>,
    cascade: bool,
) -> Result<()> {
    let (mut next, mut taken) =
        (0, std::collections::HashSet::<Oid>::from_iter(tables.iter().map(|it| it.oid)));
    while let Some(parent) = tables.get(next).cloned() {
        next += 1;
        let referring = host
            .catalog()
            .references_to(parent.oid)
            .chain(host.catalog().references_above(&parent));
        let children: Vec<_> = referring.map(|(it, _)| it.clone()).collect();
        for child in children {
            let name = &child.name;
            if !taken.insert(child.oid) {
                continue;
            }
            if !cascade {
                let message = "cannot truncate a table referenced in a foreign key constraint";
                return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
                    .with_detail(format!("Table \"{name}\" references \"{}\".", parent.name))
                    .with_hint(format!(
                        "Truncate table \"{name}\" at the same time, or use TRUNCATE ... CASCADE."
                    )));
            }
            host.lock_table(child.oid, LockMode::AccessExclusive)?;
            host.notice(SqlError::notice(
                SqlState::SUCCESSFUL_COMPLETION,
                format!("truncate cascades to table \"{name}\""),
            ));
            tables.extend(host.catalog().table(child.oid).cloned());
        }
    }
    Ok(())
}
