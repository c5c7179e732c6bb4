//! Random tables. Their values come from small ranges, so that joins and filters find matches.

use fastrand::Rng;

/// A family of types whose equal values print alike.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Numeric,
    Float,
    Text,
    Bool,
    Date,
}

impl Kind {
    pub fn random(random: &mut Rng) -> Self {
        use Kind::*;
        pick(random, &[Integer, Integer, Integer, Integer, Text, Text, Numeric, Float, Bool, Date])
    }

    pub fn type_name(self, random: &mut Rng) -> &'static str {
        match self {
            Self::Integer => pick(random, &["int", "int", "bigint", "smallint"]),
            Self::Numeric => "numeric(9,1)",
            Self::Float => pick(random, &["float8", "float4"]),
            Self::Text => pick(random, &["text", "varchar"]),
            Self::Bool => "bool",
            Self::Date => "date",
        }
    }

    pub fn literal(self, random: &mut Rng) -> String {
        let number = if random.bool() { random.i32(0..4) } else { random.i32(-3..25) };
        match self {
            Self::Integer => format!("({number})"),
            Self::Numeric => format!("({:.1})", f64::from(number) / 2.0),
            Self::Float => format!("({})::float8", f64::from(number) / 2.0),
            Self::Text => {
                let text: String =
                    (0..random.usize(..4)).map(|_| pick(random, &['a', 'b', 'é'])).collect();
                format!("'{text}'::text")
            }
            Self::Bool => random.bool().to_string(),
            Self::Date => format!("'2000-01-{:02}'::date", number + 4),
        }
    }
}

pub fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

pub struct Table {
    pub name: String,
    /// Column `n` is called `cn`. The first has no value twice.
    pub columns: Vec<Kind>,
    pub rows: usize,
}

pub struct Schema {
    /// From the smallest to the largest.
    pub tables: Vec<Table>,
    /// Creates and fills them, in place of any earlier ones.
    pub setup: String,
    pub indexes: String,
}

impl Schema {
    pub fn random(random: &mut Rng) -> Self {
        let mut schema = Self { tables: Vec::new(), setup: String::new(), indexes: String::new() };
        for sizes in [0..3, 2..6, 5..15, 15..40, 60..300] {
            let others = (0..random.usize(3..7)).map(|_| Kind::random(random));
            let columns = [Kind::Integer; 2].into_iter().chain(others).collect();
            let table = Table {
                name: format!("t{}", schema.tables.len()),
                columns,
                rows: random.usize(sizes),
            };
            schema.setup += &table.setup(random);
            schema.indexes += &table.indexes(random);
            schema.tables.push(table);
        }
        schema
    }
}

impl Table {
    fn setup(&self, random: &mut Rng) -> String {
        let name = &self.name;
        let may_be_null: Vec<_> =
            (0..self.columns.len()).map(|at| at > 0 && random.u8(..4) > 0).collect();
        let columns = self.columns.iter().enumerate().map(|(at, kind)| {
            format!(
                "c{at} {}{}",
                kind.type_name(random),
                if may_be_null[at] { "" } else { " NOT NULL" }
            )
        });
        let columns = columns.collect::<Vec<_>>().join(", ");
        let mut sql = format!("DROP TABLE IF EXISTS {name};\nCREATE TABLE {name} ({columns});\n");
        let mut ids: Vec<_> = (0..self.rows).collect();
        random.shuffle(&mut ids);
        for id in ids {
            let values =
                self.columns.iter().zip(&may_be_null).skip(1).map(|(kind, may_be_null)| {
                    if *may_be_null && random.u8(..6) == 0 {
                        "NULL".to_owned()
                    } else {
                        kind.literal(random)
                    }
                });
            sql += &format!(
                "INSERT INTO {name} VALUES ({id}, {});\n",
                values.collect::<Vec<_>>().join(", ")
            );
        }
        sql
    }

    fn indexes(&self, random: &mut Rng) -> String {
        let mut sql = format!("CREATE UNIQUE INDEX ON {} (c0);\n", self.name);
        for _ in 0..random.usize(1..6) {
            let keys = (0..random.usize(1..4)).map(|_| {
                let order =
                    pick(random, &["", "", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"]);
                format!("c{}{order}", random.usize(..self.columns.len()))
            });
            sql += &format!(
                "CREATE INDEX ON {} ({});\n",
                self.name,
                keys.collect::<Vec<_>>().join(", ")
            );
        }
        sql
    }
}
