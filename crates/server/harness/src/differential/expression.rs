//! Random values and conditions. None can fail, since the order of evaluation is free.

use super::query::{Column, Generator};
use super::schema::{Kind, pick};

const COMPARISONS: &[&str] = &["=", "=", "=", "<", "<=", ">", ">=", "<>"];

impl Generator<'_> {
    pub(super) fn any_column(&mut self, scope: &[Column]) -> Column {
        // The innermost query's columns are the last, and the most used.
        let first = if self.chance(4) { 0 } else { scope.len().saturating_sub(12) };
        match scope.is_empty() {
            true => Column { sql: "1".to_owned(), kind: Kind::Integer },
            false => pick(self.random, &scope[first..]),
        }
    }

    pub(super) fn column(&mut self, kind: Kind, scope: &[Column]) -> String {
        let fitting: Vec<_> = scope.iter().filter(|column| column.kind == kind).cloned().collect();
        if fitting.is_empty() { kind.literal(self.random) } else { self.any_column(&fitting).sql }
    }

    fn constant(&mut self, kind: Kind) -> String {
        match self.chance(15) {
            true => format!("NULL::{}", kind.type_name(self.random)),
            false => kind.literal(self.random),
        }
    }

    pub(super) fn value(&mut self, kind: Kind, scope: &[Column], depth: u8) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.column(kind, scope) };
        let operand = |this: &mut Self| this.value(kind, scope, depth);
        match (self.random.u8(..20), kind) {
            (0 | 1, _) => self.constant(kind),
            (2, _) => format!("coalesce({}, {})", operand(self), self.constant(kind)),
            (3, _) => format!("nullif({}, {})", operand(self), operand(self)),
            (4, _) => {
                let when = self.condition(scope, depth);
                format!("CASE WHEN {when} THEN {} ELSE {} END", operand(self), operand(self))
            }
            (5, _) => format!("({} LIMIT 1)", self.ordered(&[kind], scope, depth)),
            (6 | 7, Kind::Integer | Kind::Numeric | Kind::Float) => {
                format!("({} {} {})", operand(self), pick(self.random, &["+", "-"]), operand(self))
            }
            (8, Kind::Integer) => format!("({} % 3)", operand(self)),
            (6, Kind::Text) => format!("({} || {})", operand(self), operand(self)),
            (6, Kind::Date) => format!("({} + 1)", operand(self)),
            (6..=12, Kind::Bool) => format!("({})", self.condition(scope, depth)),
            _ => self.column(kind, scope),
        }
    }

    /// The kind itself, or now and then another that compares with it.
    fn comparable(&mut self, kind: Kind) -> Kind {
        let numbers = [Kind::Integer, Kind::Numeric, Kind::Float];
        if numbers.contains(&kind) && self.chance(8) { pick(self.random, &numbers) } else { kind }
    }

    /// Mostly an equality between the two sides.
    pub(super) fn link(&mut self, left: &[Column], right: &[Column]) -> String {
        let Column { sql, kind } = self.any_column(right);
        let (kind, comparison) = (self.comparable(kind), pick(self.random, COMPARISONS));
        format!(
            "{} {} {sql}",
            self.column(kind, left),
            if self.chance(5) { comparison } else { "=" }
        )
    }

    pub(super) fn condition(&mut self, scope: &[Column], depth: u8) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.simple_condition(scope) };
        let operand = |this: &mut Self| this.condition(scope, depth);
        let (kind, comparison) = (self.any_column(scope).kind, pick(self.random, COMPARISONS));
        let (other, not) = (self.comparable(kind), pick(self.random, &["", "", "NOT "]));
        let value = |this: &mut Self, kind| this.value(kind, scope, depth);
        match self.random.u8(..20) {
            0..=3 => format!("({} AND {})", operand(self), operand(self)),
            4 | 5 => format!("({} OR {})", operand(self), operand(self)),
            6 => format!("(NOT {})", operand(self)),
            7 => format!("({} {comparison} {})", value(self, kind), value(self, other)),
            8 => format!("({} IS {not}DISTINCT FROM {})", value(self, kind), value(self, other)),
            9 | 10 => format!("({not}EXISTS ({}))", self.query(&[kind], scope, depth)),
            11 | 12 => {
                format!("({} {not}IN ({}))", value(self, kind), self.query(&[other], scope, depth))
            }
            13 => {
                let quantifier = pick(self.random, &["ANY", "ALL"]);
                let (left, right) = (value(self, kind), self.query(&[other], scope, depth));
                format!("({left} {comparison} {quantifier} ({right}))")
            }
            14 => {
                let row = format!("({}, {})", value(self, kind), value(self, Kind::Integer));
                format!("({row} {not}IN ({}))", self.query(&[other, Kind::Integer], scope, depth))
            }
            _ => self.simple_condition(scope),
        }
    }

    /// Of the forms that an index can answer.
    fn simple_condition(&mut self, scope: &[Column]) -> String {
        let Column { sql, kind } = self.any_column(scope);
        let [one, two, three] = [(); 3].map(|()| self.constant(kind));
        let (comparison, not) =
            (pick(self.random, COMPARISONS), pick(self.random, &["", "", "NOT "]));
        let condition = match (self.random.u8(..16), kind) {
            (0 | 1, _) => format!("{sql} IS {not}NULL"),
            (2, _) => format!("{sql} {not}BETWEEN {one} AND {two}"),
            (3, _) => format!("{sql} {not}IN ({one}, {two}, {three})"),
            (4, _) => format!("{sql} = ANY (ARRAY[{one}, {two}, {three}])"),
            (5, _) => format!(
                "{sql} {comparison} {one} OR {sql} BETWEEN {two} AND {three} OR {sql} IS NULL"
            ),
            (6, _) => {
                let (second, value) =
                    (self.column(Kind::Integer, scope), self.constant(Kind::Integer));
                format!("({sql}, {second}) {comparison} ({one}, {value})")
            }
            (7 | 8, _) => self.link(scope, scope),
            (9..=11, Kind::Text) => {
                format!("{sql} {not}LIKE {one} || '{}'", pick(self.random, &["%", "_", "%a", ""]))
            }
            (9..=12, Kind::Bool) => format!("{not}{sql}"),
            (13, _) => format!("{one} {comparison} {sql}"),
            _ => format!("{sql} {comparison} {one}"),
        };
        format!("({condition})")
    }
}
