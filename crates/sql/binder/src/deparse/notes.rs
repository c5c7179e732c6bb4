//! What binding a text finds out about its nodes.
//!
//! The bound tree has lost how things were written, and the parser's tree lacks types and the
//! meaning of names. So a text that is to be printed is bound with a notebook at hand.

use crate::binder::Binder;
use crate::query::{Range, reference_parts};
use crate::{Expr, OutputColumn};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{ColumnRef, FuncCall};
use std::collections::HashMap;
use unlatch_functions::Function;
use unlatch_types::{Oid, Type, Typmod};

/// A node of the parser's tree, by its address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key(usize);

impl Key {
    pub(super) fn at<T>(node: &T) -> Self {
        Self(std::ptr::from_ref(node).addr())
    }

    pub(super) fn of(node: Node<'_>) -> Option<Self> {
        macro_rules! address {
            ($($kind:ident)*) => {
                match node {
                    $(Node::$kind(node) => Some(Self::at(node)),)*
                    _ => None,
                }
            };
        }
        address! {
            A_ArrayExpr A_Expr A_Indirection CaseExpr CoalesceExpr ColumnRef FuncCall MinMaxExpr
            RowExpr SQLValueFunction SubLink TypeCast
            JsonArrayAgg JsonArrayConstructor JsonArrayQueryConstructor JsonFuncExpr JsonObjectAgg
            JsonObjectConstructor JsonParseExpr JsonScalarExpr JsonSerializeExpr
            JoinExpr JsonTable RangeFunction RangeSubselect RangeVar
        }
    }
}

#[derive(Default)]
pub(crate) struct Notes {
    pub(super) types: HashMap<Key, (Type, Typmod)>,
    pub(super) functions: HashMap<Key, &'static Function>,
    pub(super) references: HashMap<Key, Reference>,
    pub(super) sources: HashMap<Key, SourceNote>,
    pub(super) outputs: HashMap<Key, Vec<OutputColumn>>,
}

/// An item of FROM, under the names that the text knows.
#[derive(Clone)]
pub(super) struct SourceNote {
    pub name: Option<String>,
    pub columns: Vec<OutputColumn>,
    pub table: Option<Oid>,
}

/// What a name in an expression means.
#[derive(Clone)]
pub(super) struct Reference {
    /// Without one, it is the table that the text is about.
    pub item: Option<Key>,
    pub source: SourceNote,
    /// Without one, it is the whole row.
    pub column: Option<(usize, OutputColumn)>,
}

impl SourceNote {
    pub fn of(range: &Range) -> Self {
        Self { columns: range.listed().to_vec(), ..Self::without_columns(range) }
    }

    fn without_columns(range: &Range) -> Self {
        let table = range.table.as_ref().map(|table| table.oid);
        Self { name: range.name.clone(), columns: Vec::new(), table }
    }
}

impl Binder<'_> {
    pub(crate) fn note_type(&mut self, node: Node<'_>, expr: &Expr) {
        if let Some(notes) = &mut self.notes {
            notes.types.extend(Key::of(node).map(|key| (key, (expr.ty, expr.typmod))));
        }
    }

    pub(crate) fn note_function(&mut self, call: &FuncCall, function: &'static Function) {
        if let Some(notes) = &mut self.notes {
            notes.functions.insert(Key::at(call), function);
        }
    }

    /// `query` is a SELECT, or a RETURNING clause.
    pub(crate) fn note_output<T>(&mut self, query: &T, columns: &[OutputColumn]) {
        if let Some(notes) = &mut self.notes {
            notes.outputs.insert(Key::at(query), columns.to_vec());
        }
    }

    /// The scope's last range is that of `item`.
    pub(crate) fn note_source(&mut self, item: Node<'_>) {
        let (Some(notes), Some(scope)) = (&mut self.notes, self.scopes.last_mut()) else { return };
        let Some(key) = Key::of(item) else { return };
        notes.sources.extend(scope.ranges.last().map(|range| (key, SourceNote::of(range))));
        // The alias of USING is a range of its own, with the first columns of its join.
        let has_two = matches!(item, Node::JoinExpr(join) if join.join_using_alias().is_some());
        for range in scope.ranges.iter_mut().rev().take(1 + usize::from(has_two)) {
            range.item = Some(key);
        }
    }

    pub(crate) fn note_reference(&mut self, reference: &ColumnRef) {
        if self.notes.is_some()
            && let Some(meaning) = self.meaning(reference)
            && let Some(notes) = &mut self.notes
        {
            notes.references.insert(Key::at(reference), meaning);
        }
    }

    fn meaning(&self, reference: &ColumnRef) -> Option<Reference> {
        let (mut qualifiers, name) = reference_parts(reference).ok()?;
        if let Some((_, range, index)) = name.and_then(|_| self.find_column(reference).ok()) {
            let column = Some((index, range.columns[index].clone()));
            return Some(Reference {
                item: range.item,
                source: SourceNote::without_columns(range),
                column,
            });
        }
        qualifiers.extend(name);
        let (_, range) = self.find_range(&qualifiers).ok()?;
        Some(Reference { item: range.item, source: SourceNote::of(range), column: None })
    }
}
