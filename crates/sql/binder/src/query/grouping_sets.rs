//! The items of GROUP BY, with ROLLUP, CUBE and GROUPING SETS spelled out as sets of keys.

use super::scope::Clause;
use crate::binder::Binder;
use crate::error::At;
use crate::{Expr, Location, Output};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{GroupingSet, SelectStmt};
use pg_raw_parse::raw::CoercionForm::COERCE_IMPLICIT_CAST;
use pg_raw_parse::raw::GroupingSetKind::*;
use unlatch_types::{Result, SqlError, SqlState};

const MAX_SETS: usize = 4096;
const MAX_CUBE_ITEMS: usize = 12;

/// Each set lists positions among the keys.
type Sets = Vec<Vec<usize>>;

/// The different items of GROUP BY.
#[derive(Default)]
pub(super) struct Keys {
    pub keys: Vec<Expr>,
    /// The output column that each is, if any. Two columns of one value are two keys, of which a
    /// set may have just one.
    pub outputs: Vec<Option<usize>>,
}

impl Keys {
    fn position_or_push(&mut self, key: Expr, output: Option<usize>) -> usize {
        let mut known = self.keys.iter().zip(&self.outputs);
        known.position(|known| known == (&key, &output)).unwrap_or_else(|| {
            self.keys.push(key);
            self.outputs.push(output);
            self.keys.len() - 1
        })
    }
}

impl Binder<'_> {
    /// The different keys, and at least one set.
    pub(super) fn group_by(
        &mut self,
        query: &SelectStmt,
        output: &mut Output,
    ) -> Result<(Keys, Sets)> {
        self.scope().clause = Clause::GroupBy;
        let mut keys = Keys::default();
        let mut sets = self.product(query.group_clause().iter(), &mut keys, output)?;
        for set in &mut sets {
            set.sort_unstable();
            set.dedup();
        }
        if query.group_distinct {
            let mut seen = std::collections::HashSet::new();
            sets.retain(|set| seen.insert(set.clone()));
        }
        Ok((keys, sets))
    }

    /// Every way to take one set from each item.
    fn product<'n>(
        &mut self,
        items: impl Iterator<Item = Node<'n>>,
        keys: &mut Keys,
        output: &mut Output,
    ) -> Result<Sets> {
        let mut sets = vec![Vec::new()];
        for item in items {
            let choices = self.nested(|binder| binder.sets_of(item, keys, output))?;
            check_count(sets.len() * choices.len())?;
            let longer = |set: &Vec<usize>| {
                choices.iter().map(|it| [&set[..], it].concat()).collect::<Sets>()
            };
            sets = sets.iter().flat_map(longer).collect();
        }
        Ok(sets)
    }

    fn sets_of(&mut self, item: Node<'_>, keys: &mut Keys, output: &mut Output) -> Result<Sets> {
        match item {
            Node::GroupingSet(set) => self.grouping_set(set, keys, output),
            Node::RowExpr(row) if row.row_format == COERCE_IMPLICIT_CAST => {
                self.product(row.args().iter(), keys, output)
            }
            _ => {
                let (key, position) = self.group_key(item, output)?;
                Ok(vec![vec![keys.position_or_push(key, position)]])
            }
        }
    }

    fn grouping_set(
        &mut self,
        set: &GroupingSet,
        keys: &mut Keys,
        output: &mut Output,
    ) -> Result<Sets> {
        let mut parts = Sets::new();
        for item in set.content() {
            parts.extend(self.nested(|binder| binder.sets_of(item, keys, output))?);
            check_count(parts.len())?;
        }
        Ok(match set.kind {
            GROUPING_SET_SETS => parts,
            GROUPING_SET_ROLLUP => (0..=parts.len()).rev().map(|n| parts[..n].concat()).collect(),
            GROUPING_SET_CUBE if parts.len() > MAX_CUBE_ITEMS => {
                let message = format!("CUBE is limited to {MAX_CUBE_ITEMS} elements");
                return Err(
                    SqlError::new(SqlState::TOO_MANY_COLUMNS, message).at(Location(set.location))
                );
            }
            GROUPING_SET_CUBE => parts.iter().fold(vec![Vec::new()], |sets: Sets, part| {
                sets.into_iter().flat_map(|set| [[&set[..], part].concat(), set]).collect()
            }),
            _ => vec![Vec::new()],
        })
    }

    fn group_key(&mut self, item: Node<'_>, output: &mut Output) -> Result<(Expr, Option<usize>)> {
        let Some(position) = self.output_reference(item, output)? else {
            let mut key = self.expression(item)?;
            self.make_comparable(&mut key, "an equality")?;
            let position = output.values.iter().position(|value| *value == key);
            return Ok((key, position));
        };
        let key = &mut output.values[position];
        if let Some((what, location)) = self.scope().summary_within(key, 0) {
            let message = format!("{what} are not allowed in GROUP BY");
            return Err(SqlError::new(SqlState::GROUPING_ERROR, message).at(location));
        }
        if let Some(call) = key.find(Expr::is_window_call) {
            let message = "window functions are not allowed in GROUP BY";
            return Err(SqlError::new(SqlState::WINDOWING_ERROR, message).at(call.location));
        }
        self.make_comparable(key, "an equality")?;
        Ok((self.repeat(key)?, Some(position)))
    }
}

fn check_count(sets: usize) -> Result<()> {
    if sets > MAX_SETS {
        let message = format!("too many grouping sets present (maximum {MAX_SETS})");
        return Err(SqlError::new(SqlState::STATEMENT_TOO_COMPLEX, message));
    }
    Ok(())
}
