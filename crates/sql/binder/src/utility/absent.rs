//! DROP for the kinds of object that cannot be created, which scripts drop just in case.

use crate::binder::Binder;
use crate::error::required;
use crate::names::identifiers;
use crate::{RelationName, SchemaChange, find_relation};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::DropStmt;
use pg_raw_parse::raw::ObjectType::{self, *};
use unlatch_types::{Datum, Result, SqlError, SqlState};

/// The catalog and the column that have the names of a kind's built-in objects.
type Listing = (&'static str, &'static str);

const KINDS: [(ObjectType::Type, &str, Option<Listing>); 14] = [
    (OBJECT_ACCESS_METHOD, "DROP ACCESS METHOD", Some(METHODS)),
    (OBJECT_CONVERSION, "DROP CONVERSION", Some(("pg_conversion", "conname"))),
    (OBJECT_EVENT_TRIGGER, "DROP EVENT TRIGGER", None),
    (OBJECT_FDW, "DROP FOREIGN DATA WRAPPER", None),
    (OBJECT_FOREIGN_SERVER, "DROP SERVER", None),
    (OBJECT_FOREIGN_TABLE, "DROP FOREIGN TABLE", None),
    (OBJECT_LANGUAGE, "DROP LANGUAGE", Some(("pg_language", "lanname"))),
    (OBJECT_OPFAMILY, "DROP OPERATOR FAMILY", Some(("pg_opfamily", "opfname"))),
    (OBJECT_PUBLICATION, "DROP PUBLICATION", None),
    (OBJECT_RULE, "DROP RULE", None),
    (OBJECT_TSCONFIGURATION, "DROP TEXT SEARCH CONFIGURATION", Some(("pg_ts_config", "cfgname"))),
    (OBJECT_TSDICTIONARY, "DROP TEXT SEARCH DICTIONARY", Some(("pg_ts_dict", "dictname"))),
    (OBJECT_TSPARSER, "DROP TEXT SEARCH PARSER", Some(("pg_ts_parser", "prsname"))),
    (OBJECT_TSTEMPLATE, "DROP TEXT SEARCH TEMPLATE", Some(("pg_ts_template", "tmplname"))),
];
const METHODS: Listing = ("pg_am", "amname");
/// The rule that makes a view one.
const VIEW_RULE: &str = "_RETURN";

fn undefined(noun: &str, name: impl std::fmt::Display) -> SqlError {
    SqlError::new(SqlState::UNDEFINED_OBJECT, format!("{noun} \"{name}\" does not exist"))
}

impl Binder<'_> {
    /// `None` if the statement is about something else.
    pub(super) fn drop_absent(&self, statement: &DropStmt) -> Result<Option<SchemaChange>> {
        let Some((kind, tag, built_in)) =
            KINDS.into_iter().find(|it| it.0 == statement.remove_type)
        else {
            return Ok(None);
        };
        let (noun, mut skipped) = (tag["DROP ".len()..].to_ascii_lowercase(), Vec::new());
        for object in statement.objects() {
            let (name, rule) = self.dropped_name(kind, object)?;
            let is_relation = || find_relation(self.environment, &name).is_some();
            let absence = match (name.stated_schema(self.environment), rule) {
                (Err(error), _) => error,
                (_, Some(_)) if !is_relation() => name.undefined(),
                (_, Some(VIEW_RULE)) => return Err(SqlError::unsupported(tag)),
                (_, Some(rule)) => undefined(&noun, rule),
                _ if kind == OBJECT_FOREIGN_TABLE && is_relation() => {
                    let message = format!("\"{}\" is not a foreign table", name.name);
                    return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
                }
                _ if built_in.is_some_and(|it| self.is_listed(it, &name.name)) => {
                    return Err(SqlError::unsupported(tag));
                }
                _ => undefined(&noun, &name),
            };
            if !statement.missing_ok {
                return Err(absence);
            }
            skipped.push(absence.to_string());
        }
        Ok(Some(SchemaChange::DropNothing { tag, skipped }))
    }

    /// The object's name; for a rule its table's, and then its own.
    fn dropped_name<'n>(
        &self,
        kind: ObjectType::Type,
        object: Node<'n>,
    ) -> Result<(RelationName, Option<&'n str>)> {
        let mut parts = match object.as_str() {
            Some(name) => vec![name],
            None => identifiers(required(object.as_node_list())?)?,
        };
        if kind == OBJECT_OPFAMILY
            && let method = parts.remove(0)
            && !self.is_listed(METHODS, method)
        {
            return Err(undefined("access method", method));
        }
        let rule = parts.pop_if(|_| kind == OBJECT_RULE);
        Ok((self.qualified_name(&parts)?, rule))
    }

    fn is_listed(&self, (catalog, column): Listing, name: &str) -> bool {
        let names = self.environment.context().names();
        !names.catalog_rows(catalog, (column, Datum::text(name)), &["oid"]).is_empty()
    }
}
