//! References to columns, and the values that a `*` stands for.

use super::naming::key_of;
use super::notes::{Key, Reference, SourceNote};
use super::phrase::{Form, Phrase, joined};
use super::{Printer, quoted_name};
use crate::error::required;
use crate::query::reference_parts;
use crate::{OutputColumn, quote_identifier};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::ColumnRef;
use unlatch_types::{Result, Shape, Type, Typmod};

/// One value of a list, not yet printed.
#[derive(Clone)]
pub(super) enum Target<'t> {
    Column(Reference),
    Expression(Node<'t>),
    /// Of the row that the path before its `*` leads to.
    Field(Node<'t>, Vec<Node<'t>>, String),
}

/// A column under its printed names.
#[derive(Clone, PartialEq)]
pub(super) struct Place {
    pub qualifier: Option<String>,
    pub name: String,
}

impl Printer<'_, '_> {
    pub(super) fn column_reference(&mut self, node: &ColumnRef) -> Result<Phrase> {
        let Some(reference) = self.notes.references.get(&Key::at(node)) else {
            return match self.binder.domain_value {
                Some(_) => self.phrase(Node::ColumnRef(node), "VALUE".to_owned(), Form::Closed),
                None => self.named_parameter(node),
            };
        };
        match &reference.column {
            Some((_, column)) => self.column(reference, column, false),
            // The alias of USING has no name that the printed text could use.
            None if self.qualifier(reference)?.is_none() => {
                let columns = columns_of(reference.item, &reference.source);
                let fields =
                    columns.iter().map(|it| self.target(it)).collect::<Result<Vec<_>>>()?;
                self.phrase(
                    Node::ColumnRef(node),
                    format!("ROW({})", joined(&fields)),
                    Form::Closed,
                )
            }
            None => {
                let text =
                    format!("{}.*", quote_identifier(&required(self.qualifier(reference)?)?));
                let record = (Type::Record, Typmod::NONE);
                let table = reference.source.table;
                let table = table.and_then(|oid| self.binder.environment.catalog().table(oid));
                let ty = self.type_of(Node::ColumnRef(node)).unwrap_or_else(|_| {
                    table.map_or(record, |table| (table.row_type(), Typmod::NONE))
                });
                Ok(Phrase::new(text, Form::WholeRow, ty))
            }
        }
    }

    /// An input of the routine that is being printed. Among tables, its name gets the routine's.
    pub(super) fn parameter(&self, wanted: impl Fn(usize, &str) -> bool) -> Option<Phrase> {
        let routine = self.routine.as_ref()?;
        let (number, it) = (1..).zip(routine.inputs()).find(|(at, it)| wanted(*at, &it.name))?;
        let is_alone = self.levels.iter().all(|level| level.count == 0);
        let text = match &*it.name {
            "" => format!("${number}"),
            name => quoted_name(&[&*routine.name, name][usize::from(is_alone)..]),
        };
        Some(Phrase::new(text, Form::Closed, (it.ty, Typmod::NONE)))
    }

    /// The whole of one, or a field.
    fn named_parameter(&mut self, node: &ColumnRef) -> Result<Phrase> {
        let (qualifiers, last) = reference_parts(node)?;
        let named = |wanted: &str| self.parameter(|_, name| name == wanted);
        match (qualifiers.last().and_then(|it| named(it)).filter(|it| it.ty.is_composite()), last) {
            (Some(row), Some(name)) => self.field(row, name),
            (Some(row), None) => Ok(row),
            (None, name) => required(name.and_then(named)),
        }
    }

    fn column(&mut self, reference: &Reference, of: &OutputColumn, insist: bool) -> Result<Phrase> {
        let Place { qualifier, name } = required(self.place(reference)?)?;
        let name = quote_identifier(&name);
        let text = match qualifier.filter(|_| insist || self.qualifies_columns()) {
            Some(qualifier) => format!("{}.{name}", quote_identifier(&qualifier)),
            None => name,
        };
        Ok(Phrase::new(text, Form::Column, (of.ty, of.typmod)))
    }

    /// Only a query of one item, with nothing around it, leaves its columns unqualified.
    fn qualifies_columns(&self) -> bool {
        !self.is_unqualified && !matches!(&self.levels[..], [only] if only.count == 1)
    }

    /// It also records which query's row is read.
    fn qualifier(&mut self, reference: &Reference) -> Result<Option<String>> {
        if let Some(item) = reference.item.and_then(|key| self.items.get(&key)) {
            self.levels_read.push(item.level);
            return Ok(item.name.clone());
        }
        let subject = self.levels.iter().rposition(|level| level.subject.is_some());
        self.levels_read.push(subject.map_or(self.levels.len(), |at| at + 1));
        let written = reference.source.name.as_ref();
        Ok(match subject.and_then(|at| self.levels[at].subject.as_ref()) {
            Some((old, current)) if written.is_none_or(|it| it == old) => Some(current.clone()),
            _ => written.cloned(),
        })
    }

    /// A join without a name passes its columns on from its sides.
    pub(super) fn place(&mut self, reference: &Reference) -> Result<Option<Place>> {
        let Some((mut at, column)) = reference.column.as_ref().map(|(at, it)| (*at, it)) else {
            return Ok(None);
        };
        let qualifier = self.qualifier(reference)?;
        let Some(key) = reference.item else {
            let current = column.origin.and_then(|(table, number)| {
                let table = self.binder.environment.catalog().table(table)?;
                Some(&table.columns[table.position_of_number(number)?].name)
            });
            return Ok(Some(Place { qualifier, name: current.unwrap_or(&column.name).clone() }));
        };
        let mut item = self.item(key)?;
        while let (None, Some(join)) = (&item.name, &item.join) {
            let only = || join.origins[at].iter().position(Option::is_some);
            let Some(side) = join.copied.get(at).copied().unwrap_or_else(only) else { break };
            (at, item) = (required(join.origins[at][side])?, self.item(join.sides[side])?);
        }
        // The system columns come last, and keep their names.
        let name = item.columns.get(at).unwrap_or(&column.name).clone();
        Ok(Some(Place { qualifier: item.name.clone(), name }))
    }

    /// Tells whether what is printed reads the row of the current query.
    pub(super) fn watching_columns<T>(
        &mut self,
        print: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, bool)> {
        let before = self.levels_read.len();
        let printed = print(self)?;
        Ok((printed, self.levels_read[before..].contains(&self.levels.len())))
    }

    /// The values that an item of a list stands for, other than a lone `*`.
    pub(super) fn expansion<'t>(&mut self, node: Node<'t>) -> Result<Vec<Target<'t>>> {
        let is_star = |last| matches!(last, Some(Node::A_Star(_)));
        match node {
            Node::ColumnRef(column)
                if let Some(it) = self.notes.references.get(&Key::at(column)) =>
            {
                Ok(match it.column {
                    Some(_) => vec![Target::Column(it.clone())],
                    None if is_star(column.fields().iter().next_back()) => {
                        columns_of(it.item, &it.source)
                    }
                    None => vec![Target::Expression(node)],
                })
            }
            Node::ColumnRef(row) if is_star(row.fields().iter().next_back()) => {
                self.fields(node, Vec::new())
            }
            Node::A_Indirection(path) if is_star(path.indirection().iter().next_back()) => self
                .fields(
                    path.arg(),
                    path.indirection().iter().take(path.indirection().len() - 1).collect(),
                ),
            _ => Ok(vec![Target::Expression(node)]),
        }
    }

    fn fields<'t>(&mut self, value: Node<'t>, steps: Vec<Node<'t>>) -> Result<Vec<Target<'t>>> {
        let row = self.expression(value).and_then(|it| self.follow(it, &steps))?;
        let fields = self.binder.known_fields(required(Shape::of(row.ty, row.typmod))?).into_iter();
        Ok(fields.map(|it| Target::Field(value, steps.clone(), it.name)).collect())
    }

    pub(super) fn all_columns(&self, item: Node<'_>) -> Result<Vec<Target<'static>>> {
        Ok(columns_of(Some(key_of(item)?), self.source_note(item)?))
    }

    /// A whole row gets a cast, which keeps it from being spread over the list.
    pub(super) fn target(&mut self, target: &Target<'_>) -> Result<Phrase> {
        let mut value = self.value(target, false)?;
        if matches!(value.form, Form::WholeRow) {
            value.text += &format!("::{}", self.type_name(value.ty, Typmod::NONE));
        }
        Ok(value)
    }

    /// For ORDER BY, where the name of an output column hides that of an input column.
    pub(super) fn unmistakable(&mut self, target: &Target<'_>) -> Result<Phrase> {
        let place = self.place_of(target)?;
        let outputs = &self.level()?.outputs;
        let is_hidden = place.as_ref().is_some_and(|own| {
            outputs.iter().any(|(name, other)| *name == own.name && *other != place)
        });
        self.value(target, is_hidden)
    }

    pub(super) fn place_of(&mut self, target: &Target<'_>) -> Result<Option<Place>> {
        if let Target::Column(reference) = target { self.place(reference) } else { Ok(None) }
    }

    pub(super) fn value(&mut self, target: &Target<'_>, qualified: bool) -> Result<Phrase> {
        match target {
            Target::Column(it) => self.column(it, &required(it.column.as_ref())?.1, qualified),
            Target::Expression(node) => self.expression(*node),
            Target::Field(row, steps, name) => {
                let row = self.expression(*row).and_then(|row| self.follow(row, steps))?;
                self.field(row, name)
            }
        }
    }
}

pub(super) fn columns_of(item: Option<Key>, source: &SourceNote) -> Vec<Target<'static>> {
    let bare = SourceNote { name: source.name.clone(), columns: Vec::new(), table: source.table };
    let columns = source.columns.iter().cloned().enumerate().map(Some);
    columns.map(|column| Target::Column(Reference { item, source: bare.clone(), column })).collect()
}
