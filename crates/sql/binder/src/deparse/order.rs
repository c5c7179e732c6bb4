//! The lists of ORDER BY and GROUP BY, and windows.

use super::Printer;
use super::notes::Key;
use super::phrase::{Form, Phrase};
use crate::error::{malformed, required};
use crate::expression::range_function;
use crate::names::identifiers;
use crate::query::sort_order;
use crate::{Expr, quote_identifier};
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{GroupingSet, SortBy, WindowDef};
use pg_raw_parse::raw::CoercionForm::COERCE_IMPLICIT_CAST;
use pg_raw_parse::raw::GroupingSetKind::*;
use pg_raw_parse::raw::SortByDir::{SORTBY_DESC, SORTBY_USING};
use pg_raw_parse::{Node, raw};
use unlatch_types::{Result, SortOrder, SqlError, Type};

/// What differs from the usual order.
pub(super) fn order_words(order: SortOrder) -> &'static str {
    match (order.descending, order.nulls_first) {
        (false, false) => "",
        (false, true) => " NULLS FIRST",
        (true, false) => " DESC NULLS LAST",
        (true, true) => " DESC",
    }
}

pub(super) fn direction(item: &SortBy) -> Result<String> {
    let symbol = identifiers(item.use_op())?.pop().filter(|_| item.sortby_dir == SORTBY_USING);
    let is_reversed = symbol.is_some_and(|symbol| symbol.contains('>'));
    let order =
        sort_order(if is_reversed { SORTBY_DESC } else { item.sortby_dir }, item.sortby_nulls);
    Ok(match symbol {
        None | Some("<" | ">") => order_words(order).to_owned(),
        Some(symbol) => {
            format!(" USING {symbol} NULLS {}", if order.nulls_first { "FIRST" } else { "LAST" })
        }
    })
}

/// Keeps the first of the items that have one key, and joins each key with the rest of its item.
pub(super) fn without_repeats(items: Vec<(String, String)>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let firsts = items.into_iter().filter(|(key, _)| seen.insert(key.clone()));
    firsts.map(|(key, rest)| key + &rest).collect()
}

impl Printer<'_, '_> {
    /// A constant has its type so that it is not taken for a position, and a call its parentheses
    /// so that it is not taken for CUBE or ROLLUP.
    pub(super) fn key_text(&mut self, key: Phrase) -> Result<String> {
        let key = self.resolved(key)?;
        Ok(match &key.form {
            Form::Constant(bare) => format!("{bare}::{}", self.type_name(key.ty, key.typmod)),
            Form::Column | Form::WholeRow => key.text,
            Form::Call | Form::Composed => format!("({})", key.text),
            _ if self.style.is_pretty => format!("({})", key.text),
            _ => key.text,
        })
    }

    /// Of an aggregate or a window. Within a group, the keys are arguments of these `types`.
    pub(super) fn sort_list<'t>(
        &mut self,
        items: impl IntoIterator<Item = &'t SortBy>,
        types: &[Type],
    ) -> Result<Vec<String>> {
        let items = items.into_iter().enumerate().map(|(at, item)| {
            Ok((self.sorted(item.node(), *types.get(at).unwrap_or(&Type::Any))?, direction(item)?))
        });
        items.collect::<Result<_>>().map(without_repeats)
    }

    fn sorted(&mut self, node: Node<'_>, ty: Type) -> Result<String> {
        let key = match &self.expansion(node)?[..] {
            [only] => self.unmistakable(only)?,
            _ => self.expression(node)?,
        };
        self.coerced(key, ty).and_then(|key| self.key_text(key))
    }

    pub(super) fn group_by(
        &mut self,
        items: &NodeList,
        key: &mut dyn FnMut(&mut Self, Node<'_>) -> Result<String>,
    ) -> Result<String> {
        let mut texts = Vec::new();
        for (number, item) in flattened(items.iter(), is_list).into_iter().enumerate() {
            texts.push(match item {
                Node::GroupingSet(set) => (number.to_string(), self.grouping_set(set, key)?),
                _ => key(self, item).map(|text| (format!("key {text}"), text))?,
            });
        }
        let mut seen = std::collections::HashSet::new();
        texts.retain(|(identity, _)| seen.insert(identity.clone()));
        Ok(texts.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join(", "))
    }

    fn grouping_set(
        &mut self,
        set: &GroupingSet,
        key: &mut dyn FnMut(&mut Self, Node<'_>) -> Result<String>,
    ) -> Result<String> {
        SqlError::check_stack()?;
        let mut parts = Vec::new();
        for item in flattened(set.content().iter(), is_list_of_sets) {
            if let Node::GroupingSet(inner) = item {
                parts.push(self.grouping_set(inner, key)?);
                continue;
            }
            let keys = flattened([item].into_iter(), is_list).into_iter();
            let keys = keys.map(|it| Ok((key(self, it)?, String::new())));
            let keys = without_repeats(keys.collect::<Result<_>>()?);
            parts.push(match &keys[..] {
                [only] if set.kind != GROUPING_SET_SETS => only.clone(),
                _ => format!("({})", keys.join(", ")),
            });
        }
        let name = match set.kind {
            GROUPING_SET_ROLLUP => "ROLLUP",
            GROUPING_SET_CUBE => "CUBE",
            GROUPING_SET_SETS => "GROUPING SETS ",
            _ => "",
        };
        Ok(format!("{name}({})", parts.join(", ")))
    }

    /// Prints the WINDOW clause's entries, which calls may then be named after.
    pub(super) fn define_windows(&mut self, definitions: &NodeList) -> Result<Vec<String>> {
        let mut entries = Vec::new();
        for definition in definitions {
            let Node::WindowDef(window) = definition else { return Err(malformed()) };
            let (name, text) = (required(window.name())?, self.window(window)?);
            entries.push(format!("{} AS {text}", quote_identifier(name)));
            self.level()?.windows.push((name.to_owned(), text));
        }
        Ok(entries)
    }

    pub(super) fn over(&mut self, window: &WindowDef) -> Result<String> {
        if let Some(name) = window.name() {
            return Ok(quote_identifier(name));
        }
        let text = self.window(window)?;
        let same = self.level()?.windows.iter().find(|(_, known)| *known == text);
        Ok(same.map_or(text, |(name, _)| quote_identifier(name)))
    }

    fn window(&mut self, window: &WindowDef) -> Result<String> {
        let mut parts: Vec<_> = window.refname().map(quote_identifier).into_iter().collect();
        let keys = window
            .partition_clause()
            .iter()
            .map(|it| Ok((self.sorted(it, Type::Any)?, String::new())));
        let partition = without_repeats(keys.collect::<Result<_>>()?);
        let order = self.sort_list(window.order_clause(), &[])?;
        for (words, keys) in [("PARTITION BY", partition), ("ORDER BY", order)] {
            parts.extend((!keys.is_empty()).then(|| format!("{words} {}", keys.join(", "))));
        }
        if let Some(first) = window.order_clause().first() {
            let ty = self.expression(first.node()).and_then(|key| self.resolved(key))?.ty;
            let name = window.name().map(str::to_owned);
            self.level()?.window_orders.push((Key::at(window), name, ty));
        }
        if window.frame_options as u32 & raw::FRAMEOPTION_NONDEFAULT != 0 {
            parts.push(self.frame(window)?);
        }
        Ok(format!("({})", parts.join(" ")))
    }

    fn frame(&mut self, window: &WindowDef) -> Result<String> {
        let word = |words: &[(u32, &'static str)]| {
            let stated = words.iter().find(|word| window.frame_options as u32 & word.0 != 0);
            stated.map_or("", |word| word.1)
        };
        let unit = word(&[
            (raw::FRAMEOPTION_ROWS, "ROWS"),
            (raw::FRAMEOPTION_GROUPS, "GROUPS"),
            (raw::FRAMEOPTION_RANGE, "RANGE"),
        ]);
        let start = self.frame_offset(window, window.start_offset())?
            + word(&[
                (raw::FRAMEOPTION_START_UNBOUNDED_PRECEDING, "UNBOUNDED PRECEDING"),
                (raw::FRAMEOPTION_START_CURRENT_ROW, "CURRENT ROW"),
                (raw::FRAMEOPTION_START_OFFSET_PRECEDING, " PRECEDING"),
                (raw::FRAMEOPTION_START_OFFSET_FOLLOWING, " FOLLOWING"),
            ]);
        let end = self.frame_offset(window, window.end_offset())?
            + word(&[
                (raw::FRAMEOPTION_END_UNBOUNDED_FOLLOWING, "UNBOUNDED FOLLOWING"),
                (raw::FRAMEOPTION_END_CURRENT_ROW, "CURRENT ROW"),
                (raw::FRAMEOPTION_END_OFFSET_PRECEDING, " PRECEDING"),
                (raw::FRAMEOPTION_END_OFFSET_FOLLOWING, " FOLLOWING"),
            ]);
        let exclusion = word(&[
            (raw::FRAMEOPTION_EXCLUDE_CURRENT_ROW, " EXCLUDE CURRENT ROW"),
            (raw::FRAMEOPTION_EXCLUDE_GROUP, " EXCLUDE GROUP"),
            (raw::FRAMEOPTION_EXCLUDE_TIES, " EXCLUDE TIES"),
        ]);
        Ok(match window.frame_options as u32 & raw::FRAMEOPTION_BETWEEN {
            0 => format!("{unit} {start}{exclusion}"),
            _ => format!("{unit} BETWEEN {start} AND {end}{exclusion}"),
        })
    }

    fn frame_offset(&mut self, window: &WindowDef, node: Node<'_>) -> Result<String> {
        if matches!(node, Node::None) {
            return Ok(String::new());
        }
        let offset = self.expression(node)?;
        let mut ty = Type::Int8;
        if window.frame_options as u32 & raw::FRAMEOPTION_RANGE != 0 {
            let is_meant = |(key, name, _): &&(Key, Option<String>, Type)| {
                *key == Key::at(window) || name.is_some() && name.as_deref() == window.refname()
            };
            let &(.., ordered) = required(self.level()?.window_orders.iter().find(is_meant))?;
            ty = range_function(ordered.base(), &Expr::null(offset.ty))?.arguments[2];
        }
        Ok(self.quietly(offset, ty, Default::default())?.text)
    }
}

/// The items of `(a, b)`.
fn is_list(node: Node<'_>) -> Option<&NodeList> {
    let Node::RowExpr(row) = node else { return None };
    (row.row_format == COERCE_IMPLICIT_CAST).then(|| row.args())
}

fn is_list_of_sets(node: Node<'_>) -> Option<&NodeList> {
    let Node::GroupingSet(set) = node else { return None };
    (set.kind == GROUPING_SET_SETS).then(|| set.content())
}

/// Replaces each item that has `parts` with those, and so on.
fn flattened<'n>(
    items: impl DoubleEndedIterator<Item = Node<'n>>,
    parts: fn(Node<'n>) -> Option<&'n NodeList>,
) -> Vec<Node<'n>> {
    let (mut pending, mut flat) = (items.rev().collect::<Vec<_>>(), Vec::new());
    while let Some(item) = pending.pop() {
        match parts(item) {
            Some(inner) => pending.extend(inner.iter().rev()),
            None => flat.push(item),
        }
    }
    flat
}
