//! Expressions as text, for a reader and not for a parser.

use super::Entry;
use super::describe::Describer;
use crate::{Expr, IndexScan, KeyBound, KeyRange, KeyValue, Subquery};
use unlatch_types::{OwnedDatum, Result, SqlError, Type};

impl Describer<'_> {
    /// Any subqueries in it become inputs of `entry`.
    pub(super) fn text(
        &mut self,
        expr: &Expr,
        columns: &[String],
        entry: &mut Entry,
    ) -> Result<String> {
        SqlError::check_stack()?;
        let mut operands = self.texts(expr.operands(), columns, entry)?;
        let name = |names: &[String], at: usize| names.get(at).cloned().unwrap_or("?".to_owned());
        Ok(match expr {
            Expr::Constant(value) => self.constant(value, None),
            Expr::Parameter(number) => format!("${}", number + 1),
            Expr::Column(column) => name(columns, *column),
            Expr::Outer(slot) => name(&self.outer, *slot),
            Expr::Call(call) => {
                for ((text, argument), &ty) in
                    operands.iter_mut().zip(&call.arguments).zip(&call.argument_types)
                {
                    if let Expr::Constant(value) = argument {
                        *text = self.constant(value, Some(ty));
                    }
                }
                match (&operands[..], call.function.name) {
                    ([value, array, ..], _) if expr.as_membership().is_some() => {
                        format!("({value} = ANY ({array}))")
                    }
                    ([left, right], symbol) if !symbol.starts_with(char::is_alphabetic) => {
                        format!("({left} {symbol} {right})")
                    }
                    (_, name) => format!("{name}({})", operands.join(", ")),
                }
            }
            Expr::And(_) => format!("({})", operands.join(" AND ")),
            Expr::Or(_) => format!("({})", operands.join(" OR ")),
            Expr::Not(_) => format!("(NOT {})", operands.concat()),
            Expr::IsNull(_) => format!("({} IS NULL)", operands.concat()),
            Expr::Case(_) => {
                let branches = operands.chunks(2).map(|it| format!(" WHEN {}", it.join(" THEN ")));
                format!("CASE{} END", branches.collect::<String>())
            }
            Expr::Coalesce(_) => format!("COALESCE({})", operands.join(", ")),
            Expr::Let(it) => self.text(&it.body, &operands, entry)?,
            Expr::Apply(apply) => self.text(&apply.body, &operands, entry)?,
            Expr::Subquery(subquery) => format!("({})", self.subplan(subquery, operands, entry)?),
            Expr::Quantified(test) => {
                let arguments = operands.split_off(test.values.len());
                let role = self.subplan(&test.subquery, arguments, entry)?;
                operands
                    .extend((1..=test.values.len()).map(|column| format!("({role}).col{column}")));
                format!("(ANY {})", self.text(&test.test, &operands, entry)?)
            }
        })
    }

    pub(super) fn texts<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        columns: &[String],
        entry: &mut Entry,
    ) -> Result<Vec<String>> {
        exprs.into_iter().map(|expr| self.text(expr, columns, entry)).collect()
    }

    fn constant(&self, value: &OwnedDatum, ty: Option<Type>) -> String {
        match (value, ty) {
            (OwnedDatum::Null, _) => "NULL".to_owned(),
            (OwnedDatum::Bool(value), _) => value.to_string(),
            (OwnedDatum::Int(value), None | Some(Type::Int2 | Type::Int4 | Type::Int8)) => {
                value.to_string()
            }
            (OwnedDatum::Float(value), _) => value.to_string(),
            (_, Some(ty)) => format!("'{}'", ty.to_text(value.as_datum(), self.environment)),
            (OwnedDatum::Bytes(_), None) => "'...'".to_owned(),
        }
    }

    fn subplan(
        &mut self,
        subquery: &Subquery,
        arguments: Vec<String>,
        entry: &mut Entry,
    ) -> Result<&'static str> {
        let role = if subquery.cache_slot.is_some() { "InitPlan" } else { "SubPlan" };
        let around = std::mem::replace(&mut self.outer, arguments);
        entry.inputs.push(Entry { role: Some(role), ..self.node(&subquery.node)? });
        self.outer = around;
        Ok(role)
    }

    /// What an index scan ensures, given the names of the index's columns.
    pub(super) fn index_conditions(
        &mut self,
        index: &IndexScan,
        names: &[String],
        entry: &mut Entry,
    ) -> Result<Vec<String>> {
        let mut keys = Keys { describer: self, index, names, entry };
        let equal = index.equal.iter().enumerate().map(|(at, value)| keys.compare(at, "=", value));
        let mut conditions = equal.collect::<Result<Vec<_>>>()?;
        keys.range(&index.next_column, index.equal.len(), &mut conditions)?;
        Ok(conditions)
    }
}

struct Keys<'a, 'd> {
    describer: &'a mut Describer<'d>,
    index: &'a IndexScan,
    names: &'a [String],
    entry: &'a mut Entry,
}

impl Keys<'_, '_> {
    fn value(&mut self, value: &Expr, ty: Type) -> Result<String> {
        match value {
            Expr::Constant(value) => Ok(self.describer.constant(value, Some(ty))),
            _ => self.describer.text(value, &[], self.entry),
        }
    }

    fn compare(&mut self, at: usize, symbol: &str, value: &Expr) -> Result<String> {
        Ok(format!(
            "({} {symbol} {})",
            self.names[at],
            self.value(value, self.index.columns[at].0)?
        ))
    }

    fn range(&mut self, range: &KeyRange, at: usize, conditions: &mut Vec<String>) -> Result<()> {
        match range {
            KeyRange::All | KeyRange::Terms(_) => {}
            KeyRange::Like(pattern) => conditions.push(self.compare(at, "~~", pattern)?),
            KeyRange::Between { start: None, end: None } => {
                conditions.push(format!("({} IS NOT NULL)", self.names[at]));
            }
            KeyRange::Between { start, end } => {
                let symbols =
                    if self.index.columns[at].1.descending { ["<", ">"] } else { [">", "<"] };
                for (bound, symbol) in [start, end].into_iter().zip(symbols) {
                    let Some(KeyBound { value, inclusive }) = bound else { continue };
                    let symbol = format!("{symbol}{}", if *inclusive { "=" } else { "" });
                    conditions.push(self.compare(at, &symbol, value)?);
                }
            }
            KeyRange::At(values, rest) => {
                let (name, ty) = (&self.names[at], self.index.columns[at].0);
                conditions.push(match values {
                    KeyValue::One(value) => self.compare(at, "=", value)?,
                    KeyValue::Null => format!("({name} IS NULL)"),
                    KeyValue::Elements(array, ty) => {
                        format!("({name} = ANY ({}))", self.value(array, *ty)?)
                    }
                    KeyValue::AnyOf(all) => {
                        let all = all
                            .iter()
                            .map(|value| self.value(value, ty))
                            .collect::<Result<Vec<_>>>()?;
                        format!("({name} IN ({}))", all.join(", "))
                    }
                });
                self.range(rest, at + 1, conditions)?;
            }
            KeyRange::Union(ranges) => {
                let mut alternatives = Vec::new();
                for range in ranges {
                    let mut parts = Vec::new();
                    self.range(range, at, &mut parts)?;
                    alternatives.push(parts.join(" AND "));
                }
                conditions.push(format!("({})", alternatives.join(" OR ")));
            }
        }
        Ok(())
    }
}
