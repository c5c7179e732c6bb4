//! The not-null constraints that one statement declares or implies.

use super::constraint::Declared;
use crate::error::{At, syntax_error};
use crate::{ConstraintDefinition, Location, NotNullDefinition};
use std::collections::HashMap;
use unlatch_catalog::{Column, IndexKind};
use unlatch_types::Result;

/// Leaves one for each column that has any, or that is in a primary key.
pub(super) fn merge(declared: &mut Declared, columns: &[Column]) -> Result<()> {
    let (mut stated, mut implied) = (Vec::new(), Vec::new());
    for (constraint, location) in std::mem::take(declared) {
        match &constraint {
            ConstraintDefinition::NotNull(it) => {
                stated.push((it.clone(), location));
                continue;
            }
            ConstraintDefinition::Key(key) if key.kind == IndexKind::PrimaryKey => {
                let known = key.columns.iter().filter(|it| key.position(&it.name, columns).is_ok());
                implied.extend(known.map(|it| (NotNullDefinition::implied(&it.name), location)));
            }
            _ => {}
        }
        declared.push((constraint, location));
    }
    let mut merged: Vec<(NotNullDefinition, Location)> = Vec::new();
    let mut places = HashMap::new();
    for (new, location) in stated.into_iter().chain(implied) {
        let place = *places.entry(new.column.clone()).or_insert(merged.len());
        match merged.get_mut(place) {
            Some((earlier, _)) => absorb(earlier, new).at(location)?,
            None => merged.push((new, location)),
        }
    }
    declared.extend(merged.into_iter().map(|(it, at)| (ConstraintDefinition::NotNull(it), at)));
    Ok(())
}

fn absorb(kept: &mut NotNullDefinition, other: NotNullDefinition) -> Result<()> {
    if kept.no_inherit != other.no_inherit {
        return Err(syntax_error(format!(
            "conflicting NO INHERIT declaration for not-null constraint on column \"{}\"",
            kept.column
        )));
    }
    match (&kept.name, other.name) {
        (Some(one), Some(other)) if *one != other => Err(syntax_error(format!(
            "conflicting not-null constraint names \"{one}\" and \"{other}\""
        ))),
        (Some(_), _) => Ok(()),
        (None, name) => {
            kept.name = name;
            Ok(())
        }
    }
}
