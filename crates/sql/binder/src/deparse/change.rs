//! INSERT, UPDATE, DELETE and MERGE, which the body of a routine may hold.

use super::column::{Target, columns_of};
use super::notes::SourceNote;
use super::phrase::{Form, Phrase, joined};
use super::query::Names;
use super::{Printer, STEP};
use crate::error::{malformed, required};
use crate::query::Range;
use crate::quote_identifier;
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{
    InsertStmt, MergeStmt, MergeWhenClause, OnConflictClause, RangeVar, ResTarget, ReturningClause,
};
use pg_raw_parse::raw::{CmdType, MergeMatchKind::*, OnConflictAction, OverridingKind};
use std::sync::Arc;
use unlatch_catalog::Table;
use unlatch_engine::LockMode;
use unlatch_types::Result;

/// The table that is changed.
struct Subject {
    /// As the text knows it.
    table: Arc<Table>,
    name: String,
    alias: Option<String>,
}

impl Subject {
    fn aliased(&self, keyword: &str) -> String {
        let alias = self.alias.as_ref().map(|it| format!(" {keyword}{}", quote_identifier(it)));
        format!("{}{}", self.name, alias.unwrap_or_default())
    }
}

fn targets(list: &NodeList) -> Result<Vec<&ResTarget>> {
    list.iter().map(|node| node.try_into().map_err(|_| malformed())).collect()
}

fn overriding(kind: OverridingKind::Type) -> &'static str {
    match kind {
        OverridingKind::OVERRIDING_SYSTEM_VALUE => " OVERRIDING SYSTEM VALUE",
        OverridingKind::OVERRIDING_USER_VALUE => " OVERRIDING USER VALUE",
        _ => "",
    }
}

impl Printer<'_, '_> {
    pub(super) fn change(&mut self, node: Node<'_>, names: Names<'_>) -> Result<String> {
        let (table, with, sources, returning): (_, _, Vec<_>, _) = match node {
            Node::InsertStmt(it) => {
                (it.relation(), it.with_clause(), Vec::new(), it.returning_clause())
            }
            Node::UpdateStmt(it) => (
                it.relation(),
                it.with_clause(),
                it.from_clause().iter().collect(),
                it.returning_clause(),
            ),
            Node::DeleteStmt(it) => (
                it.relation(),
                it.with_clause(),
                it.using_clause().iter().collect(),
                it.returning_clause(),
            ),
            Node::MergeStmt(it) => {
                (it.relation(), it.with_clause(), vec![it.source_relation()], it.returning_clause())
            }
            _ => return Err(malformed()),
        };
        self.in_level(|printer| {
            let subject = printer.subject(required(table)?)?;
            printer.name_sources(&sources)?;
            let with = printer.with_clause(with)?;
            printer.indented(STEP, |printer| {
                let text = printer.action(node, &subject, &sources)?;
                let mut all =
                    vec![columns_of(None, &SourceNote::of(&Range::of_table(&subject.table)))];
                for &source in &sources {
                    all.push(printer.all_columns(source)?);
                }
                if let Node::MergeStmt(_) = node {
                    all.reverse();
                }
                let returning = printer.returning(returning, &all.concat(), names)?;
                Ok(format!("{with}{}{text}{returning}", printer.opening()))
            })
        })
    }

    fn subject(&mut self, name: &RangeVar) -> Result<Subject> {
        let table = self.binder.open_table(name, LockMode::AccessShare)?;
        let current = required(self.binder.environment.catalog().table(table.oid))?.name.clone();
        let written = name.alias().and_then(|alias| alias.aliasname());
        let called = self.claim_name(written.unwrap_or(&current))?;
        let level = self.level()?;
        level.subject = Some((written.unwrap_or(&table.name).to_owned(), called.clone()));
        level.count += 1;
        let only = if name.inh { "" } else { "ONLY " };
        let alias = Some(called).filter(|called| written.is_some() || *called != current);
        Ok(Subject { name: format!("{only}{}", self.relation_name(table.oid)?), table, alias })
    }

    fn action(
        &mut self,
        node: Node<'_>,
        subject: &Subject,
        sources: &[Node<'_>],
    ) -> Result<String> {
        let table = subject.aliased("");
        Ok(match node {
            Node::InsertStmt(insert) => self.insert(insert, subject)?,
            Node::UpdateStmt(it) => {
                let set =
                    self.assignments(subject, &it.target_list().iter().collect::<Vec<_>>())?;
                let from = self.sources("FROM", sources)?;
                format!(
                    "UPDATE {table} SET {set}{from}{}",
                    self.filter("WHERE", 1, it.where_clause())?
                )
            }
            Node::DeleteStmt(it) => {
                let using = self.sources("USING", sources)?;
                format!("DELETE FROM {table}{using}{}", self.filter("WHERE", 1, it.where_clause())?)
            }
            Node::MergeStmt(merge) => format!("MERGE INTO {table}{}", self.merge(merge, subject)?),
            _ => return Err(malformed()),
        })
    }

    /// The column with this name in the text, or the part of it that `steps` lead to.
    fn place_in(&mut self, subject: &Subject, name: &str, steps: &[Node<'_>]) -> Result<Phrase> {
        let column = required(subject.table.column_named(name))?;
        let table = required(self.binder.environment.catalog().table(subject.table.oid))?;
        let name = quote_identifier(
            &table.columns[required(table.position_of_number(column.number))?].name,
        );
        // Unlike a value, the target of an assignment needs no parentheses before a field.
        self.follow(Phrase::new(name, Form::Field, (column.ty, column.typmod)), steps)
    }

    fn places(&mut self, subject: &Subject, items: &[&ResTarget]) -> Result<Vec<Phrase>> {
        let place = |item: &&ResTarget| {
            let steps: Vec<_> = item.indirection().iter().collect();
            self.place_in(subject, required(item.name())?, &steps)
        };
        items.iter().map(place).collect()
    }

    /// Those listed, or else the first `count`.
    fn filled(
        &mut self,
        subject: &Subject,
        listed: &NodeList,
        count: usize,
    ) -> Result<Vec<Phrase>> {
        if !listed.is_empty() {
            return self.places(subject, &targets(listed)?);
        }
        let columns = subject.table.columns.iter().take(count);
        columns.map(|column| self.place_in(subject, &column.name, &[])).collect()
    }

    fn assigned(&mut self, value: Phrase, place: &Phrase) -> Result<String> {
        Ok(self.quietly(value, place.ty, place.typmod)?.text)
    }

    fn assignments(&mut self, subject: &Subject, items: &[&ResTarget]) -> Result<String> {
        let (places, mut texts) = (self.places(subject, items)?, Vec::new());
        for (at, (item, place)) in items.iter().zip(&places).enumerate() {
            let value = match item.val() {
                Node::MultiAssignRef(part) if let Node::RowExpr(row) = part.source() => required(
                    self.expanded_list(row.args())?.into_iter().nth(part.colno as usize - 1),
                )?,
                Node::MultiAssignRef(part) if part.colno < part.ncolumns => continue,
                Node::MultiAssignRef(part) => {
                    let Node::SubLink(link) = part.source() else { return Err(malformed()) };
                    let query = self.statement(link.subselect(), Names::Unseen)?;
                    let all = joined(&places[at + 1 - part.colno as usize..=at]);
                    texts.push(format!("({all}) = ({query})"));
                    continue;
                }
                node => self.expression(node)?,
            };
            texts.push(format!("{} = {}", place.text, self.assigned(value, place)?));
        }
        Ok(texts.join(", "))
    }

    /// The list of columns, and VALUES with its one row.
    fn single_row(
        &mut self,
        subject: &Subject,
        listed: &NodeList,
        row: &NodeList,
    ) -> Result<(Vec<Phrase>, String)> {
        let values = self.expanded_list(row)?;
        let places = self.filled(subject, listed, values.len())?;
        let values = values.into_iter().zip(&places).map(|(it, place)| self.assigned(it, place));
        let values = values.collect::<Result<Vec<_>>>()?.join(", ");
        Ok((places, format!("VALUES ({values})")))
    }

    fn insert(&mut self, insert: &InsertStmt, subject: &Subject) -> Result<String> {
        let (places, rows) = match insert.select_stmt() {
            Node::SelectStmt(query) if let Ok(columns) = self.output_note(query) => {
                let places = self.filled(subject, insert.cols(), columns.len())?;
                (places, self.select(query, Names::Unseen, Some(columns))?)
            }
            Node::SelectStmt(query) => {
                let first =
                    required(query.values_lists().first().and_then(|it| it.as_node_list()))?;
                let (places, row) = self.single_row(subject, insert.cols(), first)?;
                let types: Vec<_> = places.iter().map(|place| (place.ty, place.typmod)).collect();
                match query.values_lists().len() {
                    1 => (places, self.line(-STEP, 2) + &row),
                    _ => (places, self.rows(query.values_lists(), &types)?),
                }
            }
            _ => (Vec::new(), "DEFAULT VALUES".to_owned()),
        };
        let conflict = insert.on_conflict_clause().map(|clause| self.on_conflict(clause, subject));
        Ok(format!(
            "INSERT INTO {}{}{} {rows}{}",
            subject.aliased("AS "),
            column_list(&places),
            overriding(insert.override_),
            conflict.transpose()?.unwrap_or_default()
        ))
    }

    fn on_conflict(&mut self, clause: &OnConflictClause, subject: &Subject) -> Result<String> {
        let mut text = " ON CONFLICT".to_owned();
        match clause.infer() {
            Some(infer) if let Some(name) = infer.conname() => {
                text += &format!(" ON CONSTRAINT {}", quote_identifier(name));
            }
            Some(infer) => {
                self.is_unqualified = true;
                let keys = infer.index_elems().iter().map(|key| self.inferred_key(key, subject));
                text += &format!("({})", keys.collect::<Result<Vec<_>>>()?.join(", "));
                text += &self.filter("WHERE", 1, infer.where_clause())?;
                self.is_unqualified = false;
            }
            None => {}
        }
        if clause.action == OnConflictAction::ONCONFLICT_NOTHING {
            return Ok(text + " DO NOTHING");
        }
        let set = self.assignments(subject, &clause.target_list().iter().collect::<Vec<_>>())?;
        Ok(format!("{text} DO UPDATE SET {set}{}", self.filter("WHERE", 1, clause.where_clause())?))
    }

    fn inferred_key(&mut self, key: Node<'_>, subject: &Subject) -> Result<String> {
        let Node::IndexElem(key) = key else { return Err(malformed()) };
        let mut text = match key.name() {
            Some(name) => self.place_in(subject, name, &[])?.text,
            None => super::table::key_text(&self.expression(key.expr())?, None, None),
        };
        for (keyword, name) in [(" COLLATE ", key.collation()), (" ", key.opclass())] {
            let name = name.iter().next_back().and_then(Node::as_str);
            text.extend(name.map(|name| format!("{keyword}{}", quote_identifier(name))));
        }
        Ok(text)
    }

    fn merge(&mut self, merge: &MergeStmt, subject: &Subject) -> Result<String> {
        let mut text = self.sources("USING", &[merge.source_relation()])?;
        text += &self.filter("ON", 2, merge.join_condition())?;
        let clauses = merge.merge_when_clauses();
        let has_both = clauses.iter().any(|it| it.match_kind == MERGE_WHEN_NOT_MATCHED_BY_SOURCE);
        for clause in clauses {
            text += &self.clause("WHEN", 2);
            text += match clause.match_kind {
                MERGE_WHEN_MATCHED => "MATCHED",
                MERGE_WHEN_NOT_MATCHED_BY_SOURCE => "NOT MATCHED BY SOURCE",
                _ if has_both => "NOT MATCHED BY TARGET",
                _ => "NOT MATCHED",
            };
            text += &self.filter("AND", 3, clause.condition())?;
            text += &(self.clause("THEN", 3) + &self.merge_action(clause, subject)?);
        }
        Ok(text)
    }

    fn merge_action(&mut self, clause: &MergeWhenClause, subject: &Subject) -> Result<String> {
        Ok(match clause.command_type {
            CmdType::CMD_INSERT if clause.values().is_empty() => "INSERT DEFAULT VALUES".to_owned(),
            CmdType::CMD_INSERT => {
                let (places, row) =
                    self.single_row(subject, clause.target_list(), clause.values())?;
                let (columns, line) = (column_list(&places), self.line(-STEP, 4));
                format!("INSERT{columns}{}{line} {row}", overriding(clause.override_))
            }
            CmdType::CMD_UPDATE => {
                format!(
                    "UPDATE SET {}",
                    self.assignments(subject, &targets(clause.target_list())?)?
                )
            }
            CmdType::CMD_DELETE => "DELETE".to_owned(),
            _ => "DO NOTHING".to_owned(),
        })
    }

    fn returning(
        &mut self,
        clause: Option<&ReturningClause>,
        all: &[Target<'static>],
        names: Names<'_>,
    ) -> Result<String> {
        let Some(clause) = clause else { return Ok(String::new()) };
        let mut renamed = Vec::new();
        for option in clause.options() {
            let (row, name) = (["old", "new"][option.option as usize], required(option.value())?);
            let text = format!("{} AS {}", row.to_ascii_uppercase(), quote_identifier(name));
            renamed.extend((name != row).then_some((option.option, text)));
        }
        renamed.sort();
        let mut start = format!("{} RETURNING", self.line(-STEP, 1));
        if !renamed.is_empty() {
            let texts: Vec<_> = renamed.into_iter().map(|(_, text)| text).collect();
            start += &format!(" WITH ({})", texts.join(", "));
        }
        let columns = self.output_note(clause)?.to_vec();
        let outputs = self.outputs(targets(clause.exprs())?.into_iter(), all, columns)?;
        self.target_list(start, &outputs, names)
    }
}

fn column_list(places: &[Phrase]) -> String {
    if places.is_empty() { String::new() } else { format!(" ({})", joined(places)) }
}
