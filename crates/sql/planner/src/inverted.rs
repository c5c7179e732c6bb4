//! What an inverted index can tell of some conditions. They are all tested again on the rows.

use crate::key_range::{Key, Narrowing};
use crate::{Expr, KeyRange};
use unlatch_catalog::{Index, IndexColumn};
use unlatch_search::inverted::{Class, Strategy};
use unlatch_types::Type;

#[derive(Clone)]
pub enum Probe {
    /// An operator between one of the index's columns and a value.
    Operator {
        column: usize,
        class: Class,
        strategy: Strategy,
        operand: Expr,
    },
    All(Vec<Probe>),
    Any(Vec<Probe>),
}

/// How a column of an inverted index takes apart its values, which have this type.
pub fn class_of(column: &IndexColumn, ty: Type) -> Class {
    Class::named(column.class.map_or("", |class| class.name), ty)
}

pub(crate) fn narrow(index: &Index, keys: &[Key], conditions: &[Expr]) -> Option<Narrowing> {
    let (probe, used) = probe(index, keys, conditions)?;
    Some(Narrowing {
        range: KeyRange::Terms(probe.into()),
        used: used.into_iter().map(|at| (at, false)).collect(),
    })
}

/// The probe, and the numbers of the conditions that it uses.
fn probe(index: &Index, keys: &[Key], conditions: &[Expr]) -> Option<(Probe, Vec<usize>)> {
    let probes = conditions
        .iter()
        .enumerate()
        .filter_map(|(at, it)| Some((of_condition(index, keys, it)?, at)));
    let (probes, used): (Vec<_>, Vec<_>) = probes.unzip();
    (!used.is_empty()).then_some((Probe::All(probes), used))
}

fn of_condition(index: &Index, keys: &[Key], condition: &Expr) -> Option<Probe> {
    let call = match condition {
        Expr::And(parts) => return probe(index, keys, parts).map(|it| it.0),
        Expr::Or(parts) => {
            return parts
                .iter()
                .map(|it| of_condition(index, keys, it))
                .collect::<Option<_>>()
                .map(Probe::Any);
        }
        Expr::Call(call) => call,
        _ => return None,
    };
    let [left, right] = &call.arguments[..] else { return None };
    let mut readings = (0..keys.len())
        .flat_map(|column| [(column, left, right, true), (column, right, left, false)]);
    readings.find_map(|(column, value, operand, is_left)| {
        let (key, class) = (&keys[column], class_of(&index.columns[column], keys[column].ty));
        (key.value.is_same(value) && operand.is_invariant()).then_some(())?;
        let strategy = class.strategy(key.ty, call.function, is_left)?;
        Some(Probe::Operator { column, class, strategy, operand: operand.clone() })
    })
}
