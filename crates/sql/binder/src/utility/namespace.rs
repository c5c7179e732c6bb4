//! Databases and schemas.

use super::option::{boolean_option, distinct_options, text_option};
use crate::binder::Binder;
use crate::error::{At, malformed, refuse, required, syntax_error};
use crate::{DatabaseChange, Location, SchemaChange, Syntax, parse};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{CreateSchemaStmt, CreatedbStmt, DefElem, DropdbStmt, RangeVar};
use pg_raw_parse::raw::ObjectType::OBJECT_DATABASE;
use unlatch_catalog::Database;
use unlatch_types::{Oid, Result, SqlError, SqlState};

impl Binder<'_> {
    pub(super) fn create_database(&self, statement: &CreatedbStmt) -> Result<SchemaChange> {
        let mut database = Database::new(Oid::INVALID, required(statement.dbname())?);
        database.protection.owner = self.environment.search_path().actor().role;
        let mut template = "template1".to_owned();
        for option in distinct_options(statement.options().iter().collect())? {
            match required(option.defname())? {
                _ if matches!(option.arg(), Node::None) => {}
                "template" => template = text_option(option)?,
                "owner" => database.protection.owner = self.role_named(&text_option(option)?)?,
                _ if let Some(change) = database_option(option)? => change.apply(&mut database),
                _ => check_fixed_property(option)?,
            }
        }
        Ok(SchemaChange::CreateDatabase { database, template })
    }

    pub(super) fn create_schema(&self, statement: &CreateSchemaStmt) -> Result<SchemaChange> {
        let current = Ok(self.environment.search_path().actor().role);
        let owner = statement.authrole().map_or(current, |role| self.role(role))?;
        let owners_name = || self.environment.catalog().role_name(owner);
        let name = statement.schemaname().map_or_else(owners_name, str::to_owned);
        let mut elements = Vec::new();
        for element in statement.schema_elts() {
            let (rank, range) = rank_and_relation(element)?;
            elements.push(rank);
            let Some(range) = range else { continue };
            if let Some(stated) = range.schemaname().filter(|&stated| stated != name) {
                let message = format!(
                    "CREATE specifies a schema ({stated}) different from the one being created ({name})"
                );
                return Err(SqlError::new(SqlState::INVALID_SCHEMA_DEFINITION, message));
            }
            if range.relpersistence as u8 == b't' {
                let message = "cannot create temporary relation in non-temporary schema";
                return Err(SqlError::new(SqlState::INVALID_TABLE_DEFINITION, message));
            }
        }
        let mut elements: Vec<_> = elements.into_iter().zip(element_texts(self.text)?).collect();
        elements.sort_by_key(|&(rank, _)| rank);
        let elements = elements.into_iter().map(|(_, text)| text).collect();
        Ok(SchemaChange::CreateSchema {
            name,
            if_not_exists: statement.if_not_exists,
            owner,
            elements,
        })
    }
}

fn database_option(option: &DefElem) -> Result<Option<DatabaseChange>> {
    Ok(Some(match required(option.defname())? {
        "connection_limit" => DatabaseChange::ConnectionLimit(connection_limit(option)?),
        "is_template" => DatabaseChange::IsTemplate(boolean_option(option)?),
        "allow_connections" => DatabaseChange::AllowsConnections(boolean_option(option)?),
        _ => return Ok(None),
    }))
}

/// `None` if the statement is about something else.
pub(super) fn alter_database(node: Node<'_>) -> Result<Option<SchemaChange>> {
    let (name, changes) = match node {
        Node::AlterDatabaseStmt(it) => {
            let mut changes = Vec::new();
            for option in distinct_options(it.options().iter().collect())? {
                match database_option(option)? {
                    Some(change) => changes.push(change),
                    None => check_fixed_property(option)?,
                }
            }
            (it.dbname(), changes)
        }
        Node::RenameStmt(it) if it.rename_type == OBJECT_DATABASE => {
            (it.subname(), vec![DatabaseChange::Name(required(it.newname())?.into())])
        }
        Node::CommentStmt(it) if it.objtype == OBJECT_DATABASE => {
            let text = it.comment().filter(|text| !text.is_empty()).map(Into::into);
            (it.object().as_str(), vec![DatabaseChange::Comment(text)])
        }
        _ => return Ok(None),
    };
    Ok(Some(SchemaChange::AlterDatabase(required(name)?.to_owned(), changes)))
}

/// The rank orders the elements of CREATE SCHEMA, so that what one may need is made before it.
fn rank_and_relation(element: Node<'_>) -> Result<(u8, Option<&RangeVar>)> {
    let (rank, range) = match element {
        Node::CreateSeqStmt(it) => (0, it.sequence()),
        Node::CreateStmt(it) => (1, it.relation()),
        Node::ViewStmt(it) => (2, it.view()),
        Node::IndexStmt(it) => (3, it.relation()),
        Node::CreateTrigStmt(it) => (4, it.relation()),
        _ => return Ok((5, None)),
    };
    Ok((rank, Some(required(range)?)))
}

/// Cuts CREATE SCHEMA into its elements. Each starts at the last CREATE before its relation's name,
/// or GRANT before its grantees, that the grammar takes for the start of a statement, which one in
/// a comment or a name is not.
fn element_texts(text: &str) -> Result<Vec<Syntax>> {
    let (parsed, lower) = (parse(text)?, text.to_ascii_lowercase());
    let Node::CreateSchemaStmt(statement) = parsed.node(0)? else { return Err(malformed()) };
    let (mut texts, mut end) = (Vec::new(), text.len());
    for element in statement.schema_elts().iter().rev() {
        let (keyword, within) = match element {
            Node::GrantStmt(it) => ("grant", required(it.grantees().iter().next())?.location),
            _ => ("create", required(rank_and_relation(element)?.1)?.location),
        };
        let before = required(lower.get(..within as usize))?;
        let mut starts = before.rmatch_indices(keyword).map(|(start, _)| start);
        let start = required(starts.find(|&start| parse(&text[start..end]).is_ok()))?;
        texts.insert(0, Syntax::of_statement(&text[start..end]));
        end = start;
    }
    Ok(texts)
}

pub(super) fn connection_limit(option: &DefElem) -> Result<i32> {
    let text = text_option(option)?;
    let limit = text.parse().ok().filter(|&limit| limit >= -1);
    limit.ok_or_else(|| SqlError::invalid_parameter(format!("invalid connection limit: {text}")))
}

/// Accepts what every database here has anyway: UTF-8, and byte order.
pub(super) fn check_fixed_property(option: &DefElem) -> Result<()> {
    let (name, value) = (required(option.defname())?, text_option(option)?);
    let plain = value.to_ascii_lowercase().replace(['-', '_'], "");
    let accepted: &[&str] = match name {
        "encoding" => &["utf8", "unicode", "6"],
        "locale" | "lc_collate" | "lc_ctype" | "builtin_locale" => &["c", "posix", "c.utf8"],
        "locale_provider" => &["libc", "builtin"],
        "tablespace" => &["pgdefault"],
        "strategy" => &["wallog", "filecopy"],
        "icu_locale" | "icu_rules" | "collation_version" | "oid" => &[],
        _ => {
            let error = syntax_error(format!("option \"{name}\" not recognized"));
            return Err(error.at(Location(option.location)));
        }
    };
    let feature = format!("a database with {} {value}", name.to_uppercase());
    refuse([(!accepted.contains(&plain.as_str()), &feature)])
}

pub(super) fn drop_database(statement: &DropdbStmt) -> Result<SchemaChange> {
    let name = required(statement.dbname())?.to_owned();
    // The grammar has no option but FORCE.
    let (if_exists, force) = (statement.missing_ok, !statement.options().is_empty());
    Ok(SchemaChange::DropDatabase { name, if_exists, force })
}
