//! The types that a schema holds.

use crate::Table;
use unlatch_types::{DefinedType, Field, Fields, Kind, Oid, Type};

impl Table {
    /// The composite type of its rows.
    pub fn row_type(&self) -> Type {
        let fields = self.columns.iter().map(|it| Field::new(&*it.name, it.ty, it.typmod));
        let kind = Kind::Composite(Fields::new(fields.collect()));
        DefinedType { oid: Oid(self.oid.0 + 1), schema: self.schema, name: self.name.clone(), kind }
            .intern()
    }
}
