//! WITH.

use super::query::Names;
use super::{Printer, STEP, name_list};
use crate::error::required;
use crate::names::identifiers;
use crate::quote_identifier;
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{CommonTableExpr, WithClause};
use pg_raw_parse::raw::CTEMaterialize;
use unlatch_types::Result;

impl Printer<'_, '_> {
    pub(super) fn with_clause(&mut self, clause: Option<&WithClause>) -> Result<String> {
        let Some(clause) = clause else { return Ok(String::new()) };
        let names = clause.ctes().iter().filter_map(|it| it.ctename()).map(str::to_owned);
        self.level()?.named_queries = names.collect();
        let items = self.indented(STEP, |printer| {
            in_order_of_need(clause)
                .into_iter()
                .map(|item| printer.named_query(item))
                .collect::<Result<Vec<_>>>()
        })?;
        let recursive = if clause.recursive { "RECURSIVE " } else { "" };
        Ok(format!(
            "{}WITH {recursive}{}{}",
            self.opening(),
            items.join(", "),
            self.line_or_blank()
        ))
    }

    fn named_query(&mut self, item: &CommonTableExpr) -> Result<String> {
        let mut text = quote_identifier(required(item.ctename())?);
        if !item.aliascolnames().is_empty() {
            text += &format!("({})", name_list(identifiers(item.aliascolnames())?));
        }
        let sharing = match item.ctematerialized {
            CTEMaterialize::CTEMaterializeAlways => "MATERIALIZED ",
            CTEMaterialize::CTEMaterializeNever => "NOT MATERIALIZED ",
            _ => "",
        };
        let (query, line) = (self.statement(item.ctequery(), Names::Own)?, self.line(0, 0));
        text += &format!(" AS {sharing}({line}{query}{line})");
        if let Some(search) = item.search_clause() {
            let order = if search.search_breadth_first { "BREADTH" } else { "DEPTH" };
            let columns = name_list(identifiers(search.search_col_list())?);
            let sequence = quote_identifier(required(search.search_seq_column())?);
            text += &format!(" SEARCH {order} FIRST BY {columns} SET {sequence}");
        }
        if let Some(cycle) = item.cycle_clause() {
            let columns = name_list(identifiers(cycle.cycle_col_list())?);
            let mark = quote_identifier(required(cycle.cycle_mark_column())?);
            text += &format!(" CYCLE {columns} SET {mark}");
            let mut value = |node| self.expression(node).and_then(|it| self.resolved(it));
            let (on, off) = (value(cycle.cycle_mark_value())?, value(cycle.cycle_mark_default())?);
            if (&*on.text, &*off.text) != ("true", "false") {
                text += &format!(" TO {} DEFAULT {}", on.text, off.text);
            }
            text += &format!(" USING {}", quote_identifier(required(cycle.cycle_path_column())?));
        }
        Ok(text)
    }
}

/// Under RECURSIVE, each query comes after the others that it reads.
fn in_order_of_need(clause: &WithClause) -> Vec<&CommonTableExpr> {
    let mut items: Vec<_> = clause.ctes().iter().map(|item| (item, Vec::new())).collect();
    for (item, needs) in items.iter_mut().filter(|_| clause.recursive) {
        pg_raw_parse::walk::walk(item.ctequery(), |node| match node {
            Node::RangeVar(it) if it.schemaname().is_none() && it.relname() != item.ctename() => {
                needs.extend(it.relname().map(str::to_owned));
            }
            _ => {}
        });
    }
    for at in 0..items.len() {
        let rest = &items[at..];
        let is_due = |name: &String| rest.iter().any(|(it, _)| it.ctename() == Some(name));
        let ready = rest.iter().position(|(_, needs)| !needs.iter().any(is_due));
        items.swap(at, at + ready.unwrap_or(0));
    }
    items.into_iter().map(|(item, _)| item).collect()
}
