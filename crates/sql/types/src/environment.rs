//! What the text forms of values need to know of a session.

use crate::{
    DateStyle, Encoding, IntervalStyle, Oid, Result, SqlError, TimeZone, Timestamp, Type, Typmod,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ByteaOutput {
    #[default]
    Hex,
    Escape,
}

pub trait Environment {
    /// The `TimeZone` setting.
    fn time_zone(&self) -> &TimeZone;

    /// What `now()` and the literal `'now'` mean.
    fn transaction_timestamp(&self) -> Timestamp;

    /// The relation that `regclass` input names, or 42P01. The names are already unquoted and
    /// folded; `qualifiers` holds what came before the last dot (none, a schema, or a database and
    /// a schema).
    fn relation_oid(&self, qualifiers: &[String], name: &str) -> Result<Oid>;

    /// A relation's name as SQL would write it: quoted if needed, qualified unless it is visible.
    fn relation_name(&self, oid: Oid) -> Option<String>;

    fn names(&self) -> &dyn Names {
        &DefaultEnvironment
    }

    fn date_style(&self) -> DateStyle {
        DateStyle::default()
    }

    fn interval_style(&self) -> IntervalStyle {
        IntervalStyle::default()
    }

    fn bytea_output(&self) -> ByteaOutput {
        ByteaOutput::Hex
    }

    fn extra_float_digits(&self) -> i32 {
        1
    }

    fn client_encoding(&self) -> Encoding {
        Encoding::Utf8
    }
}

/// The catalog's names other than those of relations. The defaults know only the built-in types.
pub trait Names {
    /// Reads a type as SQL writes it, such as `varchar(10)[]`.
    fn parse_type(&self, text: &str) -> Result<(Type, Typmod)> {
        let ty = Type::ALL.iter().find(|ty| ty.to_string() == text);
        let error =
            || SqlError::internal(format!("cannot look up type \"{text}\" outside a session"));
        Ok((*ty.ok_or_else(error)?, Typmod::NONE))
    }

    fn type_with_oid(&self, oid: Oid) -> Option<Type> {
        Type::from_oid(oid)
    }

    /// As SQL would write it: quoted if needed, qualified unless it is visible.
    fn format_type(&self, ty: Type, typmod: Option<Typmod>) -> String {
        typmod.map_or_else(|| ty.to_string(), |typmod| ty.format(typmod))
    }

    /// Quotes a name if SQL needs that.
    fn quote(&self, name: &str) -> String {
        name.to_owned()
    }

    /// Some columns of those rows of a table of `pg_catalog` that have a value in a column.
    fn catalog_rows(
        &self,
        _catalog: &str,
        _key: (&str, crate::Datum<'_>),
        _columns: &[&str],
    ) -> Vec<Vec<crate::OwnedDatum>> {
        Vec::new()
    }

    /// The search path, with the schemas that its setting leaves implicit.
    fn searched_schemas(&self) -> Vec<Oid> {
        Vec::new()
    }

    /// False for the value of an enum's label that this transaction has added to an older type.
    fn is_committed_label(&self, _ty: Type, _rank: &[u8]) -> bool {
        true
    }

    fn listed_schemas(&self) -> Vec<Oid> {
        Vec::new()
    }

    /// Whether its bare name means it. `None` if there is no such relation.
    fn is_relation_visible(&self, _oid: Oid) -> Option<bool> {
        None
    }

    fn is_type_visible(&self, _oid: Oid) -> Option<bool> {
        None
    }

    fn schema_oid(&self, _name: &str) -> Option<Oid> {
        None
    }

    fn schema_name(&self, _oid: Oid) -> Option<String> {
        None
    }

    fn role_oid(&self, _name: &str) -> Option<Oid> {
        None
    }

    fn role_name(&self, _oid: Oid) -> Option<String> {
        None
    }
}

impl Names for DefaultEnvironment {}

/// UTC, default settings and no relations: for values whose text does not depend on a session.
pub struct DefaultEnvironment;

impl Environment for DefaultEnvironment {
    fn time_zone(&self) -> &TimeZone {
        TimeZone::utc()
    }

    fn transaction_timestamp(&self) -> Timestamp {
        Timestamp::now()
    }

    fn relation_oid(&self, _qualifiers: &[String], name: &str) -> Result<Oid> {
        Err(SqlError::internal(format!("cannot look up relation \"{name}\" outside a session")))
    }

    fn relation_name(&self, _oid: Oid) -> Option<String> {
        None
    }
}
