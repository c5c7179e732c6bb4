//! Partition keys, bounds, and the conditions that bounds stand for.

use super::Printer;
use super::definition::Writer;
use super::phrase::{Connective, Form, Phrase, joined};
use super::table::{key_phrase, key_text};
use crate::error::required;
use unlatch_catalog::{KeyPart, Limit, LimitValue, PartitionBound, PartitionKey, Table};
use unlatch_types::{Collation, Datum, Oid, Result};

fn key_value(writer: &mut Writer<'_>, table: &Table, part: &KeyPart) -> Result<Phrase> {
    let position = table.position_of_number(part.column).unwrap_or_default();
    key_phrase(writer, table, position, part.expression.as_ref())
}

pub(super) fn key(writer: &mut Writer<'_>, oid: Oid) -> Result<Option<String>> {
    let Some(table) = writer.table(oid) else { return Ok(None) };
    let Some(key) = &table.family.key else { return Ok(None) };
    let mut parts = Vec::new();
    for part in &key.parts {
        let value = key_value(writer, &table, part)?;
        let collation = part.ty.collation().map(|it| it.0);
        let class =
            part.key_class.and_then(|class| class_name(writer, class)).or(part.class.clone());
        parts.push(key_text(&value, writer.other_collation(&value, collation), class.as_deref()));
    }
    Ok(Some(format!("{} ({})", key.strategy.name().to_ascii_uppercase(), parts.join(", "))))
}

fn class_name(writer: &Writer<'_>, oid: Oid) -> Option<String> {
    let names = writer.binder.names();
    let class = names.catalog.key_class(oid)?;
    let schema = names
        .catalog
        .schema(class.schema)
        .filter(|_| names.key_class(class.method, &[&class.name]).ok() != Some(Some(oid)));
    let parts = schema.map(|it| &*it.name).into_iter().chain([&*class.name]);
    Some(parts.map(crate::quote_identifier).collect::<Vec<_>>().join("."))
}

pub(super) fn bound(writer: &mut Writer<'_>, table: &Table) -> Result<Option<String>> {
    let (Some(bound), Some(parent)) = (&table.family.bound, table.partition_parent()) else {
        return Ok(None);
    };
    let key = required(required(writer.table(parent))?.family.key.clone())?;
    writer.without_text(|printer| {
        let values = |limit| printer.limit(&key, limit);
        Ok(Some(match &**bound {
            PartitionBound::Default => "DEFAULT".to_owned(),
            PartitionBound::List(all) => {
                format!("FOR VALUES IN ({})", all.iter().map(values).collect::<Vec<_>>().join(", "))
            }
            PartitionBound::Range { from, to } => {
                format!("FOR VALUES FROM ({}) TO ({})", values(from), values(to))
            }
            PartitionBound::Hash { modulus, remainder } => {
                format!("FOR VALUES WITH (modulus {modulus}, remainder {remainder})")
            }
        }))
    })
}

/// What the rows of a partition meet, by its own bound and those above it.
pub(super) fn constraint(writer: &mut Writer<'_>, oid: Oid) -> Result<Option<String>> {
    let (mut conditions, mut table) = (Vec::new(), writer.table(oid));
    while let Some(child) = table {
        table = child.partition_parent().and_then(|parent| writer.table(parent));
        let (Some(parent), Some(bound)) = (&table, &child.family.bound) else { break };
        let parts = required(parent.family.key.as_ref())?.parts.iter();
        let key = parts
            .map(|part| {
                let collation = part.ty.collation().map(|it| it.0);
                Ok(Phrase { collation, ..key_value(writer, parent, part)? })
            })
            .collect::<Result<Vec<_>>>()?;
        let siblings = required(parent.family.children.as_ref())?.directory().tables.iter();
        let siblings = siblings.filter(|_| **bound == PartitionBound::Default);
        let siblings: Vec<_> =
            siblings.flat_map(|&it| writer.table(it)?.family.bound.clone()).collect();
        let own = writer.without_text(|printer| match &**bound {
            PartitionBound::Default => printer.outside(&key, siblings.iter().map(|it| &**it)),
            PartitionBound::List(values) => printer.among(&key[0], values.iter()),
            PartitionBound::Range { from, to } => {
                Ok([printer.not_null(&key), printer.within(&key, from, to)?].concat())
            }
            PartitionBound::Hash { modulus, remainder } => {
                let (parent, key) = (parent.oid, joined(&key));
                let call = format!(
                    "satisfies_hash_partition('{parent}'::oid, {modulus}, {remainder}, {key})"
                );
                Ok(vec![Phrase::boolean(call, Form::Call)])
            }
        })?;
        conditions.splice(..0, own);
    }
    let all =
        |printer: &mut Printer<'_, '_>| Ok(printer.connect(Connective::And, &conditions).text);
    (!conditions.is_empty()).then(|| writer.without_text(all)).transpose()
}

fn value_at(limit: &Limit, at: usize) -> Option<Datum<'_>> {
    if let LimitValue::Value(value) = limit.values.get(at)? { Some(value.as_datum()) } else { None }
}

impl Printer<'_, '_> {
    fn limit(&self, key: &PartitionKey, limit: &Limit) -> String {
        let catalog = self.binder.environment.catalog();
        let values = limit.values.iter().zip(&key.parts).map(|(value, part)| match value {
            LimitValue::Least => "MINVALUE".to_owned(),
            LimitValue::Greatest => "MAXVALUE".to_owned(),
            LimitValue::Value(value) => {
                self.bare_constant(value.as_datum(), catalog.current_type(part.ty).base()).0
            }
        });
        values.collect::<Vec<_>>().join(", ")
    }

    fn not_null(&self, key: &[Phrase]) -> Vec<Phrase> {
        key.iter().map(|part| self.test(part, "IS NOT NULL")).collect()
    }

    /// Only the key's side gets a cast.
    fn compare(&mut self, key: &Phrase, symbol: &str, right: String) -> Result<Phrase> {
        let ty = self.operator(&["="], &[key.ty, key.ty])?.arguments[0];
        let left = self.coerced(key.clone(), ty)?.text;
        Ok(Phrase::boolean(format!("({left} {symbol} {right})"), Form::Loose))
    }

    fn key_constant(&self, key: &Phrase, value: Datum<'_>) -> Phrase {
        let mut constant = self.constant(value, key.ty, key.typmod);
        if let Some(collation) = key.collation.filter(|&it| it != Collation::DEFAULT) {
            constant.text += &format!(
                " COLLATE {}",
                collation.sql_name(self.binder.environment.context().names())
            );
        }
        constant
    }

    fn among<'l>(
        &mut self,
        key: &Phrase,
        list: impl Iterator<Item = &'l Limit>,
    ) -> Result<Vec<Phrase>> {
        let (nulls, values): (Vec<_>, Vec<_>) =
            list.flat_map(|it| value_at(it, 0)).partition(|value| value.is_null());
        let values: Vec<_> = values.into_iter().map(|it| self.key_constant(key, it)).collect();
        let is_listed = match &values[..] {
            [] => None,
            [only] => Some(self.compare(key, "=", only.text.clone())?),
            all => Some(self.compare(key, "=", format!("ANY (ARRAY[{}])", joined(all)))?),
        };
        let null_test = self.test(key, if nulls.is_empty() { "IS NOT NULL" } else { "IS NULL" });
        let tests: Vec<_> = [null_test].into_iter().chain(is_listed).collect();
        Ok(if nulls.is_empty() { tests } else { vec![self.connect(Connective::Or, &tests)] })
    }

    fn within(&mut self, key: &[Phrase], from: &Limit, to: &Limit) -> Result<Vec<Phrase>> {
        let is_fixed =
            |&at: &usize| value_at(from, at).is_some() && from.values[at] == to.values[at];
        let fixed = (0..key.len()).take_while(is_fixed).count();
        let mut tests = self.equal_to(key, from, 0..fixed)?;
        let sides =
            [(from, LimitValue::Least, [">", ">="]), (to, LimitValue::Greatest, ["<", "<="])];
        for (limit, open_end, symbols) in sides {
            // Each alternative agrees with the limit up to one part of the key, which decides.
            let mut alternatives = Vec::new();
            for (at, value) in (fixed..key.len()).map_while(|at| Some((at, value_at(limit, at)?))) {
                let next = limit.values.get(at + 1);
                let includes = next.map_or(open_end == LimitValue::Least, |it| *it == open_end);
                let (mut all, value) =
                    (self.equal_to(key, limit, fixed..at)?, self.key_constant(&key[at], value));
                all.push(self.compare(&key[at], symbols[usize::from(includes)], value.text)?);
                alternatives.push(self.connect(Connective::And, &all));
            }
            tests.extend(
                (!alternatives.is_empty()).then(|| self.connect(Connective::Or, &alternatives)),
            );
        }
        Ok(tests)
    }

    fn equal_to(
        &mut self,
        key: &[Phrase],
        limit: &Limit,
        parts: std::ops::Range<usize>,
    ) -> Result<Vec<Phrase>> {
        let equal = |at: usize| {
            let value = self.key_constant(&key[at], required(value_at(limit, at))?);
            self.compare(&key[at], "=", value.text)
        };
        parts.map(equal).collect()
    }

    /// For a default partition.
    fn outside<'b>(
        &mut self,
        key: &[Phrase],
        siblings: impl Iterator<Item = &'b PartitionBound>,
    ) -> Result<Vec<Phrase>> {
        let (mut listed, mut ranges) = (Vec::new(), Vec::new());
        for sibling in siblings {
            match sibling {
                PartitionBound::List(values) => listed.extend(values),
                PartitionBound::Range { from, to } => {
                    let mut tests = self.within(key, from, to)?;
                    if tests.is_empty() {
                        tests.push(Phrase::boolean("true".to_owned(), Form::Closed));
                    }
                    ranges.push(self.connect(Connective::And, &tests));
                }
                PartitionBound::Default | PartitionBound::Hash { .. } => {}
            }
        }
        listed.sort_by_key(|limit| &limit.key);
        let taken = match (&listed[..], &ranges[..]) {
            ([], []) => return Ok(Vec::new()),
            (_, []) => {
                self.among(&Phrase { collation: None, ..key[0].clone() }, listed.into_iter())?
            }
            _ => [self.not_null(key), vec![self.connect(Connective::Or, &ranges)]].concat(),
        };
        Ok(vec![self.connect(Connective::Not, &[self.connect(Connective::And, &taken)])])
    }
}
