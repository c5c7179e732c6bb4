//! Collations and statistics objects.

use crate::drop::{self, Behavior};
use crate::lock::{lock, skip};
use crate::{Host, access, naming, schema};
use unlatch_binder::{AuxiliaryChange, AuxiliaryVerb, NewRelation, Purpose, RelationName};
use unlatch_binder::{column_position, store_expression};
use unlatch_catalog::StatisticsDefinition;
use unlatch_catalog::{Auxiliary, AuxiliaryKind, Change, Content, Object, Persistence};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState};

pub(crate) fn execute(host: &mut dyn Host, change: &AuxiliaryChange) -> Result<()> {
    if let AuxiliaryVerb::CreateCollation(_) | AuxiliaryVerb::CreateStatistics { .. } = change.verb
    {
        return create(host, change);
    }
    let mut found = Vec::new();
    for name in &change.names {
        match lock_named(host, change, name) {
            Err(error)
                if change.is_lenient
                    && [SqlState::UNDEFINED_OBJECT, SqlState::INVALID_SCHEMA_NAME]
                        .contains(&error.state) =>
            {
                skip(host, SqlState::SUCCESSFUL_COMPLETION, &error);
            }
            object => found.push(object?),
        }
    }
    if let AuxiliaryVerb::Drop { cascade } = change.verb {
        let targets = Vec::from_iter(found.iter().map(|it| Object::whole(it.oid)));
        return drop::objects(
            host,
            &targets,
            if cascade { Behavior::Cascade } else { Behavior::Restrict },
        );
    }
    found.into_iter().try_for_each(|object| alter(host, object, &change.verb))
}

/// The name may change its meaning during the wait, so the search repeats until two agree.
fn lock_named(
    host: &mut dyn Host,
    change: &AuxiliaryChange,
    name: &RelationName,
) -> Result<Auxiliary> {
    let is_drop = matches!(change.verb, AuxiliaryVerb::Drop { .. });
    let mut locked = None;
    loop {
        let found = unlatch_binder::find_auxiliary(host, change.kind, name)?;
        if is_drop {
            access::may_drop(host, found.oid)
        } else {
            host.rights().require_owner(found.oid)
        }?;
        if locked.replace(found.oid) == Some(found.oid) {
            return Ok(found);
        }
        host.lock_table(found.oid, LockMode::AccessExclusive)?;
    }
}

fn claim(host: &mut dyn Host, schema: Oid, kind: AuxiliaryKind, name: &str) -> Result<()> {
    let is_taken = host.catalog().auxiliary_in(schema, kind, name).is_some();
    if is_taken || !naming::try_claim(host, schema, &kind.unique_name(name))? {
        let message = format!("{} \"{name}\" already exists", kind.noun());
        return Err(SqlError::new(SqlState::DUPLICATE_OBJECT, message));
    }
    Ok(())
}

fn create(host: &mut dyn Host, change: &AuxiliaryChange) -> Result<()> {
    let content = match &change.verb {
        AuxiliaryVerb::CreateCollation(definition) => Content::Collation(definition.clone()),
        verb => Content::Statistics(statistics(host, verb)?),
    };
    let table = match &content {
        Content::Statistics(it) => Some((host.current(it.table)?, it)),
        Content::Collation(_) => None,
    };
    let (schema, name) = match (change.names.first(), table) {
        // It must not outlast a crash that its table does not.
        (Some(name), Some((table, _))) if table.is_temporary() => (table.schema, name.name.clone()),
        (None, Some((table, it))) => (table.schema, naming::statistics_name(host, &table, it)),
        (name, _) => {
            let name = name.ok_or_else(|| SqlError::internal("a collation has no name"))?.clone();
            let new = NewRelation {
                name,
                persistence: Persistence::Permanent,
                if_not_exists: false,
                options: Vec::new(),
            };
            (schema::for_creation(host, &new)?.0, new.name.name)
        }
    };
    match add(host, schema, name, content) {
        Err(error) if change.is_lenient && error.state == SqlState::DUPLICATE_OBJECT => {
            skip(host, error.state, &error);
            Ok(())
        }
        added => added.map(std::mem::drop),
    }
}

pub(crate) fn add(host: &mut dyn Host, schema: Oid, name: String, content: Content) -> Result<Oid> {
    let object = Auxiliary { oid: host.new_oid()?, schema, name, content };
    claim(host, schema, object.kind(), &object.name)?;
    let oid = object.oid;
    host.change(Change::PutAuxiliary(object)).map(|()| oid)
}

fn statistics(host: &mut dyn Host, verb: &AuxiliaryVerb) -> Result<StatisticsDefinition> {
    let AuxiliaryVerb::CreateStatistics { table, columns, expressions, kinds } = verb else {
        return Err(SqlError::internal("not CREATE STATISTICS"));
    };
    let table = lock(host, table, LockMode::ShareUpdateExclusive)?.with_rows()?;
    let number = |name: &String| Ok(table.columns[column_position(&table, name)?].number);
    let mut columns = columns.iter().map(number).collect::<Result<Vec<_>>>()?;
    columns.sort_unstable();
    if columns.windows(2).any(|pair| pair[0] == pair[1]) {
        let message = "duplicate column name in statistics definition";
        return Err(SqlError::new(SqlState::DUPLICATE_COLUMN, message));
    }
    let expressions =
        expressions.iter().map(|it| store_expression(host, it, Purpose::IndexKey(&table)));
    let expressions = expressions.collect::<Result<_>>()?;
    Ok(StatisticsDefinition {
        table: table.oid,
        columns,
        expressions,
        kinds: kinds.clone(),
        target: None,
    })
}

fn alter(host: &mut dyn Host, old: Auxiliary, verb: &AuxiliaryVerb) -> Result<()> {
    let mut new = old.clone();
    match (verb, &mut new.content) {
        (AuxiliaryVerb::Comment(text), _) => {
            return host.change(Change::Comment(Object::whole(old.oid), text.as_str().into()));
        }
        (AuxiliaryVerb::Rename(name), _) => new.name = name.clone(),
        (AuxiliaryVerb::SetSchema(name), _) => {
            new.schema = schema::lock(host, name, LockMode::AccessShare)?;
            schema::check_move(host, old.schema, new.schema, &old.name)?;
            schema::check_may_create(host, new.schema)?;
        }
        (AuxiliaryVerb::SetStatistics(target), Content::Statistics(it)) => it.target = *target,
        _ => return Ok(()),
    }
    if new.schema != old.schema || matches!(verb, AuxiliaryVerb::Rename(_)) {
        claim(host, new.schema, new.kind(), &new.name)?;
        naming::release(host, old.schema, &old.kind().unique_name(&old.name))?;
    }
    host.change(Change::PutAuxiliary(new))
}
