//! The names under which the items of a FROM, and their columns, are printed.
//!
//! Tables and columns may have been renamed or added since the text was written, and it must still
//! mean the same when it is read back. So every name is made unique, with a number if need be.

use super::Printer;
use super::notes::{Key, SourceNote};
use crate::error::required;
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{Alias, JoinExpr};
use pg_raw_parse::raw::JoinType;
use std::collections::HashSet;
use unlatch_types::{Result, SqlError};

const MAX_NAME_BYTES: usize = 63;

#[derive(Default)]
pub(super) struct Item {
    /// How many queries enclose it, its own included.
    pub level: usize,
    pub name: Option<String>,
    /// Of the columns that the text knows.
    pub columns: Vec<String>,
    /// All its columns in their order, each with its position among the known ones.
    pub present: Vec<(String, Option<usize>)>,
    /// Whether any column has another name than it would have without aliases.
    pub renames: bool,
    pub join: Option<Joined>,
}

pub(super) struct Joined {
    pub sides: [Key; 2],
    /// Where each column is on either side. Those of USING come first, and are on both.
    pub origins: Vec<[Option<usize>; 2]>,
    /// For each column of USING, the side whose value it has unchanged, if there is one.
    pub copied: Vec<Option<usize>>,
}

/// What the joins above an item have settled.
#[derive(Clone, Default)]
struct Imposed {
    /// For the columns that they merge.
    names: Vec<(usize, String)>,
    reserved: HashSet<String>,
}

pub(super) fn alias_of(item: Node<'_>) -> Option<&Alias> {
    match item {
        Node::RangeVar(it) => it.alias(),
        Node::RangeSubselect(it) => it.alias(),
        Node::RangeFunction(it) => it.alias(),
        Node::JoinExpr(it) => it.alias(),
        Node::JsonTable(it) => it.alias(),
        _ => None,
    }
}

pub(super) fn without_sample(item: Node<'_>) -> Node<'_> {
    if let Node::RangeTableSample(sample) = item { sample.relation() } else { item }
}

pub(super) fn key_of(item: Node<'_>) -> Result<Key> {
    required(Key::of(without_sample(item)))
}

fn unique(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (1..).map(|number| {
        let suffix = format!("_{number}");
        format!("{}{suffix}", &name[..name.floor_char_boundary(MAX_NAME_BYTES - suffix.len())])
    });
    [name.to_owned()].into_iter().chain(numbered).find(|it| !is_taken(it)).unwrap_or_default()
}

impl<'n> Printer<'n, '_> {
    pub(super) fn source_note(&self, item: Node<'_>) -> Result<&'n SourceNote> {
        required(self.notes.sources.get(&key_of(item)?))
    }

    pub(super) fn item(&self, key: Key) -> Result<&Item> {
        required(self.items.get(&key))
    }

    /// A name that no item of this query, or of one around it, has.
    pub(super) fn claim_name(&mut self, wanted: &str) -> Result<String> {
        let name = unique(wanted, |name| self.levels.iter().any(|it| it.names.contains(name)));
        self.level()?.names.insert(name.clone());
        Ok(name)
    }

    pub(super) fn name_sources(&mut self, sources: &[Node<'_>]) -> Result<()> {
        sources.iter().try_for_each(|&source| self.name_item(source))?;
        // A merged column that is computed is printed bare, so no other column may have its name.
        let mut merged = self.level()?.has_computed_merge.then(HashSet::new);
        let mut imposed = Vec::new();
        for &source in sources {
            self.name_merged_columns(source, Imposed::default(), &mut merged, &mut imposed)?;
        }
        let merged = merged.unwrap_or_default();
        imposed.into_iter().try_for_each(|(item, it)| self.name_columns(item, it, &merged))
    }

    fn name_item(&mut self, item: Node<'_>) -> Result<()> {
        SqlError::check_stack()?;
        let (item, note) = (without_sample(item), self.source_note(item)?);
        let mut join = None;
        if let Node::JoinExpr(node) = item {
            self.name_item(node.larg())?;
            self.name_item(node.rarg())?;
            let joined = self.joined(node, note)?;
            let is_computed = node.alias().is_none() && joined.copied.contains(&None);
            self.level()?.has_computed_merge |= is_computed;
            join = Some(joined);
        }
        let table = note.table.filter(|_| alias_of(item).is_none());
        let table = table.and_then(|oid| self.binder.environment.catalog().table(oid));
        let wanted = match item {
            Node::RangeSubselect(_) if note.name.is_none() => Some("unnamed_subquery".to_owned()),
            _ => table.map(|table| table.name.clone()).or(note.name.clone()),
        };
        let name = wanted.map(|wanted| self.claim_name(&wanted)).transpose()?;
        self.level()?.count += 1;
        let level = self.levels.len();
        self.items.insert(key_of(item)?, Item { level, name, join, ..Item::default() });
        Ok(())
    }

    fn joined(&self, join: &JoinExpr, own: &SourceNote) -> Result<Joined> {
        let sides = [self.source_note(join.larg())?, self.source_note(join.rarg())?];
        let find =
            |side: usize, name: &str| sides[side].columns.iter().position(|it| it.name == name);
        let names: Vec<_> = match join.is_natural {
            true => sides[0].columns.iter().map(|column| &*column.name).collect(),
            false => join.using_clause().iter().filter_map(|name| name.sval()).collect(),
        };
        let mut origins: Vec<_> = names.iter().map(|name| [find(0, name), find(1, name)]).collect();
        origins.retain(|origin| !origin.contains(&None));
        let preferred: &[usize] = match join.jointype {
            JoinType::JOIN_LEFT => &[0],
            JoinType::JOIN_RIGHT => &[1],
            JoinType::JOIN_FULL => &[],
            _ => &[0, 1],
        };
        let copied = origins.iter().zip(&own.columns).map(|(origin, merged)| {
            preferred.iter().copied().find(|&side| {
                let column = origin[side].map(|at| &sides[side].columns[at]);
                column.is_some_and(|it| (it.ty, it.typmod) == (merged.ty, merged.typmod))
            })
        });
        let copied: Vec<_> = copied.collect();
        for side in [0, 1] {
            for at in (0..sides[side].columns.len()).map(Some) {
                if origins[..copied.len()].iter().all(|origin| origin[side] != at) {
                    origins.push(if side == 0 { [at, None] } else { [None, at] });
                }
            }
        }
        Ok(Joined { sides: [key_of(join.larg())?, key_of(join.rarg())?], origins, copied })
    }

    /// USING needs one name on both sides, so the names go from the outermost join inwards.
    /// `settled` gets each item after those within it.
    fn name_merged_columns<'t>(
        &self,
        item: Node<'t>,
        mut own: Imposed,
        merged: &mut Option<HashSet<String>>,
        settled: &mut Vec<(Node<'t>, Imposed)>,
    ) -> Result<()> {
        SqlError::check_stack()?;
        if let (Node::JoinExpr(node), Some(join)) = (item, &self.item(key_of(item)?)?.join) {
            let mut reserved = own.reserved.clone();
            for (at, column) in
                self.source_note(item)?.columns[..join.copied.len()].iter().enumerate()
            {
                if own.names.iter().all(|(named, _)| *named != at) {
                    let name = unique(&column.name, |name| {
                        own.reserved.contains(name)
                            || own.names.iter().any(|(_, other)| other == name)
                            || merged.as_ref().is_some_and(|all| all.contains(name))
                    });
                    merged.iter_mut().for_each(|all| _ = all.insert(name.clone()));
                    own.names.push((at, name));
                }
            }
            let is_merged = |at: usize| at < join.copied.len();
            reserved.extend(own.names.iter().filter(|it| is_merged(it.0)).map(|it| it.1.clone()));
            for (side, inner) in [node.larg(), node.rarg()].into_iter().enumerate() {
                let passed =
                    own.names.iter().filter(|it| is_merged(it.0) || node.alias().is_none());
                let names = passed.filter_map(|it| Some((join.origins[it.0][side]?, it.1.clone())));
                let imposed = Imposed { names: names.collect(), reserved: reserved.clone() };
                self.name_merged_columns(inner, imposed, merged, settled)?;
            }
        }
        settled.push((without_sample(item), own));
        Ok(())
    }

    fn name_columns(
        &mut self,
        node: Node<'_>,
        imposed: Imposed,
        merged: &HashSet<String>,
    ) -> Result<()> {
        let (note, natural) = (self.source_note(node)?, self.natural_columns(node)?);
        let aliased = alias_of(node).map_or(0, |alias| alias.colnames().len());
        let is_transparent = matches!(node, Node::JoinExpr(join) if join.alias().is_none());
        let mut taken: HashSet<_> = imposed.names.iter().map(|(_, name)| name.clone()).collect();
        let mut present = natural.clone();
        // The known columns choose first.
        let (known, added): (Vec<_>, Vec<_>) = present.iter_mut().partition(|it| it.1.is_some());
        for (name, at) in known.into_iter().chain(added) {
            if let Some((_, settled)) = imposed.names.iter().find(|it| Some(it.0) == *at) {
                name.clone_from(settled);
            } else if !is_transparent {
                let wanted =
                    at.filter(|&at| at < aliased).map_or(&*name, |at| &note.columns[at].name);
                *name = unique(wanted, |name| {
                    [&taken, &imposed.reserved, merged].iter().any(|names| names.contains(name))
                });
                taken.insert(name.clone());
            }
        }
        let item = required(self.items.get_mut(&key_of(node)?))?;
        item.renames = !is_transparent && present != natural;
        item.columns = vec![String::new(); note.columns.len()];
        for (name, at) in &present {
            at.iter().for_each(|&at| item.columns[at].clone_from(name));
        }
        item.present = present;
        Ok(())
    }

    /// Its columns as they are now, without its own aliases.
    fn natural_columns(&self, node: Node<'_>) -> Result<Vec<(String, Option<usize>)>> {
        let note = self.source_note(node)?;
        if let Some(join) = &self.item(key_of(node)?)?.join {
            let left = self.item(join.sides[0])?;
            let merged = join.origins[..join.copied.len()].iter().enumerate();
            let merged =
                merged.map(|(at, it)| Ok((left.columns[required(it[0])?].clone(), Some(at))));
            let mut columns = merged.collect::<Result<Vec<_>>>()?;
            for side in [0, 1] {
                for (name, inner) in &self.item(join.sides[side])?.present {
                    let at = inner.and(join.origins.iter().position(|it| it[side] == *inner));
                    if at.is_none_or(|at| at >= join.copied.len()) {
                        columns.push((name.clone(), at));
                    }
                }
            }
            return Ok(columns);
        }
        let Some(table) = note.table.and_then(|oid| self.binder.environment.catalog().table(oid))
        else {
            return Ok(note
                .columns
                .iter()
                .zip(0..)
                .map(|(it, at)| (it.name.clone(), Some(at)))
                .collect());
        };
        // The text knows the first columns of the table: later ones were added since.
        let known = |at: usize| (at < note.columns.len()).then_some(at);
        Ok(table.columns.iter().enumerate().map(|(at, it)| (it.name.clone(), known(at))).collect())
    }
}
