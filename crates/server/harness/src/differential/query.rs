//! Random queries, each of which has one right answer.

use super::schema::{Kind, Schema, pick};
use fastrand::Rng;

/// Bounds the product of the sizes of the tables in a query.
const MAX_WORK: usize = 6000;

pub struct Query {
    pub sql: String,
    pub is_ordered: bool,
}

#[derive(Clone)]
pub(super) struct Column {
    pub sql: String,
    pub kind: Kind,
}

pub(super) struct Generator<'a> {
    pub random: &'a mut Rng,
    schema: &'a Schema,
    aliases: usize,
    work: usize,
}

impl Query {
    pub fn random(random: &mut Rng, schema: &Schema) -> Self {
        let mut generator = Generator { random, schema, aliases: 0, work: 1 };
        let (kinds, depth) = (generator.kinds(), generator.random.u8(1..3));
        let is_ordered = generator.chance(3);
        let sql = match is_ordered {
            true => generator.limited(&kinds, &[], depth),
            false => generator.query(&kinds, &[], depth),
        };
        Self { sql, is_ordered }
    }
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

impl Generator<'_> {
    pub fn chance(&mut self, one_in: u8) -> bool {
        self.random.u8(..one_in) == 0
    }

    fn kinds(&mut self) -> Vec<Kind> {
        (0..self.random.usize(1..4)).map(|_| Kind::random(self.random)).collect()
    }

    /// A query with columns of these kinds, which may read those of `outer`.
    pub fn query(&mut self, kinds: &[Kind], outer: &[Column], depth: u8) -> String {
        if depth == 0 || !self.chance(10) {
            return self.select(kinds, outer, depth);
        }
        let operator = pick(self.random, &["UNION", "UNION", "INTERSECT", "EXCEPT"]);
        let (left, right) =
            (self.query(kinds, outer, depth - 1), self.query(kinds, outer, depth - 1));
        format!("({left}) {operator} {}({right})", pick(self.random, &["", "ALL "]))
    }

    /// Ordered by all its columns.
    pub fn ordered(&mut self, kinds: &[Kind], outer: &[Column], depth: u8) -> String {
        let query = self.query(kinds, outer, depth);
        let keys = (1..=kinds.len()).map(|position| format!("{position}{}", self.direction()));
        format!("{query} ORDER BY {}", list(keys))
    }

    fn direction(&mut self) -> &'static str {
        pick(self.random, &["", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST"])
    }

    fn limited(&mut self, kinds: &[Kind], outer: &[Column], depth: u8) -> String {
        let tail = pick(self.random, &["", " LIMIT 1", " LIMIT 4", " LIMIT 3 OFFSET 2"]);
        self.ordered(kinds, outer, depth) + tail
    }

    fn select(&mut self, kinds: &[Kind], outer: &[Column], depth: u8) -> String {
        let items = pick(self.random, &[1, 1, 1, 2, 2, 3, 4]).min(1 + 2 * usize::from(depth));
        let (from, own) = self.joined(items, outer, outer, depth);
        let scope = [outer, &own].concat();
        let mut conditions: Vec<_> =
            (0..self.random.u8(..3)).map(|_| self.condition(&scope, depth)).collect();
        if !outer.is_empty() && !self.chance(3) {
            conditions.push(self.link(outer, &own));
        }
        let filter = if conditions.is_empty() {
            String::new()
        } else {
            format!(" WHERE {}", conditions.join(" AND "))
        };
        let (values, grouping) = match self.random.u8(..12) {
            0..=2 => self.grouped(kinds, &own),
            3 => (kinds.iter().map(|&kind| self.window(kind, &own)).collect(), String::new()),
            _ => {
                (kinds.iter().map(|&kind| self.value(kind, &scope, depth)).collect(), String::new())
            }
        };
        let values = values.iter().enumerate().map(|(at, value)| format!("{value} AS c{at}"));
        let distinct = if self.chance(8) { "DISTINCT " } else { "" };
        format!("SELECT {distinct}{} FROM {from}{filter}{grouping}", list(values))
    }

    fn grouped(&mut self, kinds: &[Kind], own: &[Column]) -> (Vec<String>, String) {
        let keys: Vec<_> = (0..self.random.u8(..3)).map(|_| self.any_column(own)).collect();
        let values = kinds.iter().map(|&kind| match keys.iter().find(|key| key.kind == kind) {
            Some(key) if self.random.bool() => key.sql.clone(),
            _ => self.aggregate(kind, own),
        });
        let (values, mut clauses) = (values.collect(), String::new());
        if !keys.is_empty() {
            clauses = format!(" GROUP BY {}", list(keys.iter().map(|key| key.sql.clone())));
        }
        if self.chance(4) {
            clauses += &format!(" HAVING count(*) > 1 OR {}", self.condition(&keys, 0));
        }
        (values, clauses)
    }

    fn aggregate(&mut self, kind: Kind, own: &[Column]) -> String {
        let (value, counted) = (self.column(kind, own), self.any_column(own).sql);
        match (self.random.u8(..4), kind) {
            (0, Kind::Integer) => "count(*)".to_owned(),
            (1, Kind::Integer) => format!("count({counted})"),
            (2, Kind::Integer) => format!("sum({value}::int)"),
            (0, Kind::Numeric) => format!("sum({value})"),
            (_, Kind::Bool) => format!("{}({value})", pick(self.random, &["bool_and", "bool_or"])),
            _ => format!("{}({value})", pick(self.random, &["min", "max"])),
        }
    }

    /// Only functions and frames that treat tied rows alike.
    fn window(&mut self, kind: Kind, own: &[Column]) -> String {
        let call = match self.random.u8(..4) {
            0 => return self.column(kind, own),
            1 if kind == Kind::Integer => pick(self.random, &["rank()", "dense_rank()"]).to_owned(),
            _ => self.aggregate(kind, own),
        };
        let (partition, order) = (self.any_column(own).sql, self.any_column(own).sql);
        let frames =
            ["", " GROUPS 1 PRECEDING", " RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING"];
        let (direction, frame) = (self.direction(), pick(self.random, &frames));
        format!("{call} OVER (PARTITION BY {partition} ORDER BY {order}{direction}{frame})")
    }

    /// A tree of so many items. `lateral` has the columns of `outer`, and those to its left.
    fn joined(
        &mut self,
        items: usize,
        outer: &[Column],
        lateral: &[Column],
        depth: u8,
    ) -> (String, Vec<Column>) {
        if items == 1 {
            return self.item(lateral, depth);
        }
        let kind = pick(
            self.random,
            &["INNER", "INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "CROSS"],
        );
        let on_left = self.random.usize(1..items);
        let (left_sql, left) = self.joined(on_left, outer, lateral, depth);
        let beside =
            if matches!(kind, "RIGHT" | "FULL") { lateral } else { &[lateral, &left].concat() };
        let (right_sql, right) = self.joined(items - on_left, outer, beside, depth);
        let mut on = format!(" ON {}", self.link(&left, &right));
        let both = [left, right].concat();
        if self.chance(3) {
            on += &format!(" AND {}", self.condition(&[outer, &both].concat(), depth - 1));
        }
        (
            format!(
                "({left_sql} {kind} JOIN {right_sql}{})",
                if kind == "CROSS" { "" } else { &on }
            ),
            both,
        )
    }

    fn item(&mut self, lateral: &[Column], depth: u8) -> (String, Vec<Column>) {
        let (sql, kinds) = if depth > 0 && self.chance(4) {
            let (kinds, visible) = (self.kinds(), if self.random.bool() { lateral } else { &[] });
            let query = match self.chance(5) {
                true => self.limited(&kinds, visible, depth - 1),
                false => self.query(&kinds, visible, depth - 1),
            };
            (format!("{}({query})", if visible.is_empty() { "" } else { "LATERAL " }), kinds)
        } else {
            let tables = &self.schema.tables;
            let affordable =
                tables.iter().filter(|table| table.rows * self.work <= MAX_WORK).count().max(1);
            let table =
                &tables[self.random.usize(..affordable).max(self.random.usize(..affordable))];
            self.work *= table.rows.max(1);
            (table.name.clone(), table.columns.clone())
        };
        self.aliases += 1;
        let alias = format!("a{}", self.aliases);
        let columns = kinds
            .iter()
            .enumerate()
            .map(|(at, &kind)| Column { sql: format!("{alias}.c{at}"), kind });
        (format!("{sql} {alias}"), columns.collect())
    }
}
