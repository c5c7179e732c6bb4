//! What LIKE copies once the new table has its constraints and indexes.

use crate::{Host, auxiliary, naming};
use unlatch_binder::Model;
use unlatch_catalog::{Change, Content, Index, Object, StatisticsDefinition, Table};
use unlatch_types::{Oid, Result};

pub(crate) fn complete(host: &mut dyn Host, table: Oid, model: &Model) -> Result<()> {
    let (new, Some(old)) = (host.current(table)?, host.catalog().table(model.table).cloned())
    else {
        return Ok(());
    };
    let mut copies = counterparts(&old, &new);
    let users = host.catalog().dependents(Object::whole(old.oid)).filter(|_| model.with_statistics);
    let mut objects =
        Vec::from_iter(users.filter_map(|(it, _)| host.catalog().auxiliary(it.oid).cloned()));
    objects.sort_by_key(|object| object.oid);
    objects.dedup();
    for (oid, original) in objects.iter().filter_map(|it| Some((it.oid, it.statistics()?))) {
        let copy = StatisticsDefinition {
            table,
            columns: new.counterparts(&old, &original.columns),
            expressions: original.expressions.iter().map(|sql| new.transplant(&old, sql)).collect(),
            kinds: original.kinds.clone(),
            target: None,
        };
        let name = naming::statistics_name(host, &new, &copy);
        let copy = auxiliary::add(host, new.schema, name, Content::Statistics(copy))?;
        copies.push((Object::whole(oid), Object::whole(copy)));
    }
    for (original, copy) in copies.into_iter().filter(|_| model.with_comments) {
        if let Some(text) = host.catalog().comment(original).cloned() {
            host.change(Change::Comment(copy, text))?;
        }
    }
    Ok(())
}

/// Each constraint and index that has a copy, with that.
fn counterparts(old: &Table, new: &Table) -> Vec<(Object, Object)> {
    let constraints = old.constraints.iter().filter_map(|it| {
        Some((it.object(old.oid), new.constraint_named(&it.name)?.object(new.oid)))
    });
    let outline = |it: &Index| {
        (it.kind, it.method, Vec::from_iter(it.columns.iter().map(|it| it.name.clone())))
    };
    let indexes = old.indexes.iter().filter_map(|it| {
        let copy = new.indexes.iter().find(|copy| outline(copy) == outline(it))?;
        Some((Object::whole(it.oid), Object::whole(copy.oid)))
    });
    constraints.chain(indexes).collect()
}
