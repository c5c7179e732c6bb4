//! ORDER BY and DISTINCT.

use super::scope::Clause;
use crate::binder::Binder;
use crate::error::{At, refuse, required};
use crate::names::identifiers;
use crate::{Distinct, Expr, ExprKind, Location, Output, SortKey};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::SortBy;
use pg_raw_parse::raw::{SortByDir, SortByNulls};
use unlatch_types::{Result, SortOrder, SqlError, SqlState};

impl Binder<'_> {
    pub(super) fn sort_key(&mut self, item: &SortBy, output: &mut Output) -> Result<SortKey> {
        self.scope().clause = Clause::OrderBy;
        let value = self.output_position(item.node(), output)?;
        Ok(SortKey { value, order: self.ordering(item, &mut output.values[value])? })
    }

    /// The position of an item's value, which is added to the output if that lacks it.
    fn output_position(&mut self, node: Node<'_>, output: &mut Output) -> Result<usize> {
        if let Some(position) = self.output_reference(node, output)? {
            return Ok(position);
        }
        let value = self.expression(node)?;
        Ok(position_or_push(&mut output.values, value))
    }

    /// The order that an item asks of its value.
    pub(crate) fn ordering(&mut self, item: &SortBy, value: &mut Expr) -> Result<SortOrder> {
        self.make_comparable(value, "an ordering")?;
        if item.sortby_dir != SortByDir::SORTBY_USING {
            return Ok(sort_order(item.sortby_dir, item.sortby_nulls));
        }
        let (name, location) = (identifiers(item.use_op())?, Location(item.location));
        self.operator(&name, vec![value.clone(), value.clone()]).at(location)?;
        let is_bytewise = value.ty.ordering_collation().is_none();
        let direction = match *required(name.last())? {
            "<" => SortByDir::SORTBY_ASC,
            ">" => SortByDir::SORTBY_DESC,
            "~<~" if is_bytewise => SortByDir::SORTBY_ASC,
            "~>~" if is_bytewise => SortByDir::SORTBY_DESC,
            symbol @ ("~<~" | "~>~" | "*<" | "*>") => {
                return Err(SqlError::unsupported(format!("ordering by {symbol}")));
            }
            symbol => {
                let message = format!("operator {symbol} is not a valid ordering operator");
                let hint =
                    "Ordering operators must be \"<\" or \">\" members of btree operator families.";
                return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message)
                    .with_hint(hint)
                    .at(location));
            }
        };
        Ok(sort_order(direction, item.sortby_nulls))
    }

    /// `needed` is the kind of operator that the message says is missing.
    pub(crate) fn make_comparable(&mut self, value: &mut Expr, needed: &str) -> Result<()> {
        self.resolve_unknown(value)?;
        if !value.ty.is_ordered() {
            let message = format!("could not identify {needed} operator for type {}", value.ty);
            return Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message).at(value.location));
        }
        self.note_key(value);
        Ok(())
    }

    /// A volatile key has the value of an equal expression elsewhere in the query. The two stop
    /// being equal when parameters take the place of their literals.
    pub(super) fn note_key(&mut self, key: &Expr) {
        if !self.reads_literals_differently && key.is_volatile() {
            key.walk(0, &mut |part, _| {
                self.reads_literals_differently |=
                    matches!(part.kind, ExprKind::Constant(_) | ExprKind::Parameter(_));
            });
        }
    }

    pub(super) fn distinct(
        &mut self,
        items: &NodeList,
        output: &mut Output,
        order: &mut Vec<SortKey>,
    ) -> Result<Option<Distinct>> {
        match items.first() {
            None => return Ok(None),
            Some(Node::None) => {}
            Some(_) => return self.distinct_on(items, output, order).map(Some),
        }
        let hidden = order.iter().find(|key| key.value >= output.columns.len());
        if let Some(key) = hidden {
            let message = "for SELECT DISTINCT, ORDER BY expressions must appear in select list";
            let error = SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message);
            return Err(error.at(output.values[key.value].location));
        }
        output
            .values
            .iter_mut()
            .try_for_each(|value| self.make_comparable(value, "an equality"))?;
        Ok(Some(Distinct::Rows))
    }

    /// Adds to the order those of the items that it lacks.
    fn distinct_on(
        &mut self,
        items: &NodeList,
        output: &mut Output,
        order: &mut Vec<SortKey>,
    ) -> Result<Distinct> {
        self.scope().clause = Clause::DistinctOn;
        let values = items.iter().map(|item| self.output_position(item, output));
        let values = values.collect::<Result<Vec<_>>>()?;
        // PostgreSQL would then make the calls only for the rows that remain.
        let has_set = |at: usize| output.values[at].find(Expr::is_set_call).is_some();
        let is_postponed = !order.is_empty()
            && !order.iter().map(|key| key.value).chain(values.iter().copied()).any(has_set)
            && (0..output.values.len()).any(has_set);
        refuse([(is_postponed, "a set-returning function beside DISTINCT ON and ORDER BY")])?;
        let mut keys = order.iter().take_while(|key| values.contains(&key.value)).count();
        for value in values {
            if order[..keys].iter().any(|key| key.value == value) {
                continue;
            }
            if keys < order.len() {
                let message =
                    "SELECT DISTINCT ON expressions must match initial ORDER BY expressions";
                let error = SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message);
                return Err(error.at(output.values[value].location));
            }
            self.make_comparable(&mut output.values[value], "an equality")?;
            order.push(SortKey { value, order: SortOrder::ASCENDING });
            keys += 1;
        }
        Ok(Distinct::On { keys })
    }
}

pub(crate) fn position_or_push<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|listed| *listed == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

pub(crate) fn sort_order(direction: SortByDir::Type, nulls: SortByNulls::Type) -> SortOrder {
    let descending = direction == SortByDir::SORTBY_DESC;
    let nulls_first = match nulls {
        SortByNulls::SORTBY_NULLS_DEFAULT => descending,
        stated => stated == SortByNulls::SORTBY_NULLS_FIRST,
    };
    SortOrder { descending, nulls_first }
}
