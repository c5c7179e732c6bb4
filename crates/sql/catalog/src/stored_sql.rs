//! How the catalog keeps a query or an expression.
//!
//! It keeps the SQL text, so the disk format does not depend on the binder's types, and with it
//! what each name in the text meant. Binding it again reads these pins instead of looking names
//! up, so no rename, search path or later column changes its meaning, and a rename rewrites nothing.

use unlatch_types::{Oid, OwnedDatum};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct StoredSql {
    pub text: String,
    /// By the offset in the text of what each explains, ascending.
    pub pins: Vec<(u32, Pin)>,
    /// For an expression over a table's row: the name that the table had, and the number and name
    /// of each column that it uses.
    pub table_name: String,
    pub columns: Vec<(i16, String)>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Pin {
    /// A relation in FROM, with the number and name of each column that it had.
    Relation { oid: Oid, columns: Vec<(i16, String)> },
    /// The table or the composite type whose values the text takes apart, with the number and name
    /// of each field that it had.
    Fields { oid: Oid, names: Vec<(i16, String)> },
    /// Any other name of an object: a type's, or a `regclass` literal.
    Object(Oid),
    /// A literal that might read differently another time, as a value of this type.
    Literal(Oid, OwnedDatum),
    /// A column of a relation in FROM, or one of such fields, by its number, that the text uses somewhere.
    Column(Oid, i16),
}

impl StoredSql {
    pub fn pins_at(&self, offset: u32) -> impl Iterator<Item = &Pin> {
        let from = self.pins.partition_point(|&(at, _)| at < offset);
        self.pins[from..].iter().take_while(move |(at, _)| *at == offset).map(|(_, pin)| pin)
    }

    /// The columns that a query uses, each with its relation.
    pub fn used_columns(&self) -> impl Iterator<Item = (Oid, i16)> {
        self.pins.iter().filter_map(|(_, pin)| match *pin {
            Pin::Column(relation, number) => Some((relation, number)),
            _ => None,
        })
    }

    pub fn fields_of(&self, owner: Oid) -> Option<&[(i16, String)]> {
        self.pins_at(u32::MAX).find_map(|pin| match pin {
            Pin::Fields { oid, names } if *oid == owner => Some(&names[..]),
            _ => None,
        })
    }

    /// The objects that it names.
    pub fn objects(&self) -> impl Iterator<Item = Oid> {
        self.pins.iter().filter_map(|(_, pin)| match *pin {
            Pin::Relation { oid, .. } | Pin::Fields { oid, .. } | Pin::Object(oid) => Some(oid),
            Pin::Literal(..) | Pin::Column(..) => None,
        })
    }
}
