//! The items of FROM.

use super::naming::{alias_of, key_of, without_sample};
use super::phrase::joined;
use super::query::Names;
use super::{Printer, SMALL_STEP, STEP, name_list, quoted_name};
use crate::error::required;
use crate::expression::resolve_type;
use crate::names::identifiers;
use crate::query::listed_definitions;
use crate::quote_identifier;
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{ColumnDef, JoinExpr, RangeFunction, RangeTableSample, RangeVar};
use pg_raw_parse::raw::JoinType;
use unlatch_types::{Oid, Result, SqlError, Type};

impl Printer<'_, '_> {
    /// `keyword` is FROM or USING.
    pub(super) fn sources(&mut self, keyword: &str, items: &[Node<'_>]) -> Result<String> {
        let mut text = String::new();
        for &item in items {
            let item = self.source(item)?;
            if text.is_empty() {
                text = self.clause(keyword, 2);
            } else {
                text += ", ";
                if self.overflows(&text, &item) {
                    text += &self.line(-STEP, SMALL_STEP);
                }
            }
            text += &item;
        }
        Ok(text)
    }

    fn source(&mut self, node: Node<'_>) -> Result<String> {
        SqlError::check_stack()?;
        let (item, mut columns) = (without_sample(node), None);
        let (mut text, own_name) = match item {
            Node::RangeVar(name) => self.named_source(name).map(|(it, own)| (it, Some(own)))?,
            Node::RangeSubselect(it) => {
                let lateral = if it.lateral { "LATERAL " } else { "" };
                (format!("{lateral}({})", self.statement(it.subquery(), Names::Own)?), None)
            }
            Node::RangeFunction(it) => (self.function_source(it, &mut columns)?, None),
            Node::JsonTable(it) => {
                let (text, is_correlated) =
                    self.watching_columns(|printer| printer.json_table(it))?;
                let lateral = if it.lateral || is_correlated { "LATERAL " } else { "" };
                (format!("{lateral}{text}"), Some("json_table".to_owned()))
            }
            Node::JoinExpr(join) => (self.join(join)?, None),
            _ => return Err(SqlError::unsupported("printing an item of FROM of this form")),
        };
        let named = self.item(key_of(item)?)?;
        let alias = alias_of(item);
        let lists_columns = named.renames
            || match item {
                Node::RangeFunction(_) => true,
                Node::JoinExpr(_) => false,
                _ if self.source_note(item)?.table.is_some() => false,
                _ => alias.is_some_and(|alias| !alias.colnames().is_empty()),
            };
        if let Some(name) = &named.name
            && (alias.is_some() || lists_columns || own_name.as_ref() != Some(name))
        {
            text += &format!(" {}", quote_identifier(name));
        }
        if let Some(definitions) = columns {
            let names = named.columns.clone();
            text += &self.column_definitions(&definitions, Some(&names))?;
        } else if lists_columns && !named.present.is_empty() {
            text += &format!("({})", name_list(named.present.iter().map(|(name, _)| name)));
        }
        if let Node::RangeTableSample(sample) = node {
            text += &self.sample(sample)?;
        }
        Ok(text)
    }

    /// A table or a query of WITH, and the name that it has without an alias.
    fn named_source(&mut self, name: &RangeVar) -> Result<(String, String)> {
        let Some(oid) = self.source_note(Node::RangeVar(name))?.table else {
            let name = required(name.relname())?;
            return Ok((quote_identifier(name), name.to_owned()));
        };
        let own = required(self.binder.environment.catalog().table(oid))?.name.clone();
        Ok((format!("{}{}", if name.inh { "" } else { "ONLY " }, self.relation_name(oid)?), own))
    }

    pub(super) fn relation_name(&self, oid: Oid) -> Result<String> {
        let table = required(self.binder.environment.catalog().table(oid))?;
        if self.levels.iter().any(|level| level.named_queries.contains(&table.name)) {
            return Ok(quoted_name(&[&table.schema_name, &table.name]));
        }
        required(self.binder.environment.context().relation_name(oid))
    }

    fn sample(&mut self, sample: &RangeTableSample) -> Result<String> {
        let method = quote_identifier(required(identifiers(sample.method())?.pop())?);
        let arguments = sample.args().iter().map(|node| self.argument(node, Type::Float4));
        let arguments = joined(&arguments.collect::<Result<Vec<_>>>()?);
        let seed = match sample.repeatable() {
            Node::None => String::new(),
            node => format!(" REPEATABLE ({})", self.argument(node, Type::Float8)?.text),
        };
        Ok(format!(" TABLESAMPLE {method} ({arguments}){seed}"))
    }

    fn join(&mut self, join: &JoinExpr) -> Result<String> {
        let named = self.item(key_of(Node::JoinExpr(join))?)?;
        let merged = name_list(&named.columns[..required(named.join.as_ref())?.copied.len()]);
        let (left, mut right) = (self.source(join.larg())?, self.source(join.rarg())?);
        if self.style.is_pretty && matches!(join.rarg(), Node::JoinExpr(it) if it.alias().is_none())
        {
            right = format!("({right})");
        }
        let condition = self.condition(join.quals())?;
        let kind = match join.jointype {
            JoinType::JOIN_LEFT => "LEFT JOIN",
            JoinType::JOIN_RIGHT => "RIGHT JOIN",
            JoinType::JOIN_FULL => "FULL JOIN",
            _ if condition.is_none() && merged.is_empty() => "CROSS JOIN",
            _ => "JOIN",
        };
        let mut text = format!("{left}{}{right}", self.clause(kind, SMALL_STEP));
        match condition {
            Some(condition) => text += &format!(" ON {}", self.enclosed(condition)),
            None if !merged.is_empty() => text += &format!(" USING ({merged})"),
            None if join.jointype != JoinType::JOIN_INNER => text += " ON TRUE",
            None => {}
        }
        if let Some(name) = join.join_using_alias().and_then(|alias| alias.aliasname()) {
            text += &format!(" AS {}", quote_identifier(name));
        }
        Ok(if join.alias().is_some() { format!("({text})") } else { self.enclosed(text) })
    }

    /// `after_alias` gets the column definitions that are to follow the alias.
    fn function_source<'t>(
        &mut self,
        item: &'t RangeFunction,
        after_alias: &mut Option<Vec<&'t ColumnDef>>,
    ) -> Result<String> {
        let (calls, is_correlated) = self.watching_columns(|printer| printer.table_calls(item))?;
        let text = match &calls[..] {
            [only] if only.definitions.is_empty() || !item.ordinality => {
                *after_alias = Some(only.definitions.clone()).filter(|all| !all.is_empty());
                only.text.clone()
            }
            all if let Some(arrays) = unnested(all) => format!("UNNEST({})", arrays.join(", ")),
            all => {
                let mut texts = Vec::new();
                for TableCall { text, definitions } in all {
                    texts.push(match definitions.is_empty() {
                        true => text.clone(),
                        false => {
                            format!("{text} AS {}", self.column_definitions(definitions, None)?)
                        }
                    });
                }
                format!("ROWS FROM({})", texts.join(", "))
            }
        };
        let lateral = if item.lateral || is_correlated { "LATERAL " } else { "" };
        Ok(format!("{lateral}{text}{}", if item.ordinality { " WITH ORDINALITY" } else { "" }))
    }

    fn table_calls<'t>(&mut self, item: &'t RangeFunction) -> Result<Vec<TableCall<'t>>> {
        let mut calls = Vec::new();
        for entry in item.functions() {
            let entry = required(entry.as_node_list())?;
            let mut definitions = listed_definitions(entry)?;
            definitions.extend(item.coldeflist().iter());
            match required(entry.first())? {
                // The binder has made a call of each argument, and none of the whole.
                node @ Node::FuncCall(call) if self.type_of(node).is_err() => {
                    for array in self.expressions(call.args())? {
                        let text = format!("unnest({})", array.text);
                        calls.push(TableCall { text, definitions: Vec::new() });
                    }
                }
                node => {
                    let value = self.expression(node)?;
                    let text = match value.looks_like_call() {
                        true => value.text,
                        false => {
                            format!(
                                "CAST({} AS {})",
                                value.text,
                                self.type_name(value.ty, value.typmod)
                            )
                        }
                    };
                    calls.push(TableCall { text, definitions });
                }
            }
        }
        Ok(calls)
    }

    fn column_definitions(
        &mut self,
        definitions: &[&ColumnDef],
        names: Option<&[String]>,
    ) -> Result<String> {
        let mut texts = Vec::new();
        for (at, definition) in definitions.iter().enumerate() {
            let name = names.and_then(|names| names.get(at)).map(String::as_str);
            let name = quote_identifier(required(name.or(definition.colname()))?);
            let (ty, typmod) = resolve_type(self.binder, required(definition.type_name())?)?;
            texts.push(format!("{name} {}", self.type_name(ty, typmod)));
        }
        Ok(format!("({})", texts.join(", ")))
    }
}

struct TableCall<'t> {
    text: String,
    definitions: Vec<&'t ColumnDef>,
}

/// The arguments, if all the calls are plain ones of `unnest`.
fn unnested<'c>(calls: &'c [TableCall<'_>]) -> Option<Vec<&'c str>> {
    let array = |call: &'c TableCall<'_>| {
        call.text.strip_prefix("unnest(")?.strip_suffix(')').filter(|_| call.definitions.is_empty())
    };
    calls.iter().map(array).collect()
}
