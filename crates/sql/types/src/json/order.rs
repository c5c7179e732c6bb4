//! Comparing `jsonb` values: their order, their keys, and containment.
//!
//! Values sort by kind; containers then by their number of members, and then by those in turn.

use super::binary::Step;
use super::{Jsonb, Kind};
use crate::key::{MIDDLE, encode_bytes, encode_integer, encode_numeric};
use crate::{Result, SqlError};
use std::cmp::Ordering;

impl Jsonb<'_> {
    /// In PostgreSQL, a whole value that is an empty array sorts before all others.
    fn is_first(self) -> bool {
        self.kind() == Kind::Array && self.count() == 0
    }

    /// Without looking at members.
    fn compare_outside(self, other: Jsonb<'_>) -> Ordering {
        self.kind().cmp(&other.kind()).then_with(|| match self.kind() {
            Kind::Number => crate::numeric::compare_packed(self.payload(), other.payload()),
            Kind::Array | Kind::Object => self.count().cmp(&other.count()),
            _ => self.payload().cmp(other.payload()),
        })
    }

    pub(crate) fn compare(self, other: Jsonb<'_>) -> Ordering {
        // While all steps so far were equal, the next two are of the same sort.
        let mut orders = self.walk().zip(other.walk()).map(|steps| match steps {
            (Step::Value(left), Step::Value(right)) => left.compare_outside(right),
            (Step::Key(left), Step::Key(right)) => left.cmp(right),
            _ => Ordering::Equal,
        });
        let first = other.is_first().cmp(&self.is_first());
        first.then_with(|| orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal))
    }

    pub(crate) fn encode_key(self, out: &mut Vec<u8>) {
        if self.is_first() {
            return out.push(MIDDLE - 1);
        }
        for step in self.walk() {
            match step {
                Step::Value(value) => {
                    out.push(MIDDLE + value.kind() as u8);
                    match value.kind() {
                        Kind::Number => encode_numeric(&value.as_numeric(), out),
                        Kind::Array | Kind::Object => encode_integer(value.count() as i64, out),
                        _ => encode_bytes(value.payload(), out),
                    }
                }
                Step::Key(key) => encode_bytes(key, out),
                Step::Close => {}
            }
        }
    }

    /// `@>`. At the top alone, an array contains a scalar that is among its elements.
    pub fn contains(self, part: Jsonb<'_>) -> Result<bool> {
        if part.kind().is_scalar() { self.has_element(part) } else { self.covers(part) }
    }

    fn has_element(self, part: Jsonb<'_>) -> Result<bool> {
        let mut verdicts = self.elements().map(|element| element.covers(part));
        verdicts.find(|verdict| *verdict != Ok(false)).unwrap_or(Ok(false))
    }

    fn covers(self, part: Jsonb<'_>) -> Result<bool> {
        if self.kind() != part.kind() || part.kind().is_scalar() {
            return Ok(self.compare_outside(part).is_eq());
        }
        SqlError::check_stack()?;
        for index in 0..part.count() {
            let (key, wanted) = part.member(index);
            let is_covered = match self.kind() {
                Kind::Array => self.has_element(wanted)?,
                _ => self.field(key).map_or(Ok(false), |value| value.covers(wanted))?,
            };
            if !is_covered {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
