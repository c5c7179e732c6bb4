//! CREATE, ALTER, COMMENT and DROP of collations and statistics objects.

use super::option::{boolean_option, distinct_options, text_option};
use crate::binder::Binder;
use crate::error::{At, malformed, refuse, required, syntax_error};
use crate::expression::collation_named;
use crate::names::identifiers;
use crate::parser::untyped;
use crate::{AuxiliaryChange, AuxiliaryVerb, Location, RelationName, Syntax};
use pg_raw_parse::Node;
use pg_raw_parse::list::CastNodeList;
use pg_raw_parse::nodes::{self, CreateStatsStmt, DefElem};
use pg_raw_parse::raw::{DropBehavior, ObjectType};
use unlatch_catalog::{AuxiliaryKind, CollationDefinition, STATISTICS_KINDS};
use unlatch_types::{Collation, Oid, Result, SqlError, SqlState};

const MAX_STATISTICS_COLUMNS: usize = 8;

pub(super) fn auxiliary_kind(kind: ObjectType::Type) -> Option<AuxiliaryKind> {
    match kind {
        ObjectType::OBJECT_COLLATION => Some(AuxiliaryKind::Collation),
        ObjectType::OBJECT_STATISTIC_EXT => Some(AuxiliaryKind::Statistics),
        _ => None,
    }
}

fn invalid(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_OBJECT_DEFINITION, message)
}

impl Binder<'_> {
    /// `None` if the statement is about something else.
    pub(super) fn auxiliary_change(&self, node: Node<'_>) -> Result<Option<AuxiliaryChange>> {
        use {AuxiliaryKind::*, AuxiliaryVerb::*};
        let named = |object| self.object_name(object).map(|name| vec![name]);
        let (kind, names, verb, is_lenient) = match node {
            Node::DefineStmt(it) if it.kind == ObjectType::OBJECT_COLLATION => {
                let definition = self.collation_definition(it.definition().iter().collect())?;
                (
                    Collation,
                    self.dotted_name(it.defnames())?,
                    CreateCollation(definition),
                    it.if_not_exists,
                )
            }
            Node::CreateStatsStmt(it) => (
                Statistics,
                self.dotted_name(it.defnames())?,
                self.statistics(it)?,
                it.if_not_exists,
            ),
            Node::AlterStatsStmt(it) => {
                let target = super::tuning::statistics(it.stxstattarget())?;
                (Statistics, self.dotted_name(it.defnames())?, SetStatistics(target), it.missing_ok)
            }
            Node::AlterCollationStmt(it) => {
                let parts = it.collname().iter().map(|part| required(part.as_str()));
                let name = self.qualified_name(&parts.collect::<Result<Vec<_>>>()?)?;
                (Collation, vec![name], RefreshVersion, false)
            }
            Node::RenameStmt(it) if let Some(kind) = auxiliary_kind(it.rename_type) => {
                (kind, named(it.object())?, Rename(required(it.newname())?.into()), false)
            }
            Node::AlterObjectSchemaStmt(it) if let Some(kind) = auxiliary_kind(it.object_type) => {
                (kind, named(it.object())?, SetSchema(required(it.newschema())?.into()), false)
            }
            Node::CommentStmt(it) if let Some(kind) = auxiliary_kind(it.objtype) => {
                (kind, named(it.object())?, Comment(it.comment().unwrap_or_default().into()), false)
            }
            Node::DropStmt(it) if let Some(kind) = auxiliary_kind(it.remove_type) => {
                let names = it.objects().iter().map(|name| self.object_name(name));
                let cascade = it.behavior == DropBehavior::DROP_CASCADE;
                (kind, names.collect::<Result<_>>()?, Drop { cascade }, it.missing_ok)
            }
            _ => return Ok(None),
        };
        Ok(Some(AuxiliaryChange { kind, names, verb, is_lenient }))
    }

    /// No name, if there are no parts.
    fn dotted_name(&self, parts: &CastNodeList<nodes::String>) -> Result<Vec<RelationName>> {
        if parts.is_empty() { Ok(Vec::new()) } else { Ok(vec![self.type_name(parts)?]) }
    }

    fn collation_definition(&self, options: Vec<&DefElem>) -> Result<CollationDefinition> {
        let mut definition =
            CollationDefinition { provider: b'c', locale: String::new(), is_deterministic: true };
        let (mut locales, count) = (Vec::new(), options.len());
        for option in distinct_options(options)? {
            match required(option.defname())? {
                "from" => {
                    let name = option.arg().as_node_list().filter(|_| count == 1);
                    let name = name.ok_or_else(|| {
                        syntax_error("FROM takes a collation's name, and no other option")
                    })?;
                    return self.copied_collation(collation_named(self.names(), name)?);
                }
                "locale" | "lc_collate" | "lc_ctype" => locales.push(text_option(option)?),
                "deterministic" => definition.is_deterministic = boolean_option(option)?,
                "provider" => {
                    definition.provider = match &*text_option(option)?.to_ascii_lowercase() {
                        "icu" => b'i',
                        "libc" => b'c',
                        "builtin" => b'b',
                        other => {
                            return Err(invalid(format!(
                                "unrecognized collation provider: {other}"
                            )));
                        }
                    }
                }
                "version" => {}
                "rules" => return Err(SqlError::unsupported("a collation with RULES")),
                name => {
                    let error =
                        syntax_error(format!("collation attribute \"{name}\" not recognized"));
                    return Err(error.at(Location(option.location)));
                }
            }
        }
        with_locale(definition, &locales)
    }

    fn copied_collation(&self, original: Collation) -> Result<CollationDefinition> {
        let defined = original.oid().and_then(|oid| self.environment.catalog().auxiliary(oid));
        let (provider, locale) = match original.name() {
            _ if let Some(definition) = defined.and_then(|it| it.collation()) => {
                return Ok(definition.clone());
            }
            "default" => return Err(invalid("collation \"default\" cannot be copied")),
            "unicode" => (b'i', "und"),
            "pg_c_utf8" => (b'b', "C.UTF-8"),
            "pg_unicode_fast" => (b'b', "PG_UNICODE_FAST"),
            name @ ("C" | "POSIX") => (b'c', name),
            name => name.strip_suffix("-x-icu").map_or((b'b', "C"), |tag| (b'i', tag)),
        };
        Ok(CollationDefinition { provider, locale: locale.to_owned(), is_deterministic: true })
    }

    fn statistics(&self, statement: &CreateStatsStmt) -> Result<AuxiliaryVerb> {
        refuse([(statement.relations().len() != 1, "statistics on several tables")])?;
        let Some(Node::RangeVar(table)) = untyped(statement.relations()).first() else {
            return Err(SqlError::unsupported("statistics on anything but a table"));
        };
        let table = self.relation_name(table)?;
        let (mut columns, mut expressions) = (Vec::new(), Vec::new());
        for node in statement.exprs() {
            let Node::StatsElem(element) = node else { return Err(malformed()) };
            match (element.name(), element.expr()) {
                (Some(name), _) => columns.push(name.to_owned()),
                (_, Node::ColumnRef(column)) => {
                    columns.extend(identifiers(column.fields())?.pop().map(Into::into))
                }
                (_, value) => expressions.push(Syntax::of_expression(value)?),
            }
        }
        let kinds = match columns.len() + expressions.len() {
            1 if expressions.is_empty() => {
                return Err(invalid("extended statistics require at least 2 columns"));
            }
            1 => Vec::new(),
            ..=MAX_STATISTICS_COLUMNS => statistics_kinds(statement)?,
            _ => {
                let message =
                    format!("cannot have more than {MAX_STATISTICS_COLUMNS} columns in statistics");
                return Err(SqlError::new(SqlState::TOO_MANY_COLUMNS, message));
            }
        };
        let kinds = kinds.into_iter().chain(expressions.first().map(|_| b'e')).collect();
        Ok(AuxiliaryVerb::CreateStatistics { table, columns, expressions, kinds })
    }
}

fn with_locale(
    mut definition: CollationDefinition,
    locales: &[String],
) -> Result<CollationDefinition> {
    let Some(locale) = locales.first() else {
        return Err(invalid("parameter \"locale\" must be specified"));
    };
    if definition.provider == b'i' {
        definition.locale =
            if locale.is_empty() { "und".to_owned() } else { locale.replace('_', "-") };
        let is_known = definition.load(Oid::INVALID).is_some();
        return refuse([(!is_known, &format!("the ICU locale \"{locale}\""))]).map(|()| definition);
    }
    for locale in locales {
        definition.locale = locale.clone();
        let is_known = definition.load(Oid::INVALID).is_some();
        refuse([(!is_known, &format!("the C library's locale \"{locale}\""))])?;
    }
    if !definition.is_deterministic {
        let message = "nondeterministic collations not supported with this provider";
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    Ok(definition)
}

/// Without a list, all.
fn statistics_kinds(statement: &CreateStatsStmt) -> Result<Vec<u8>> {
    let stated = Vec::from_iter(statement.stat_types().iter().filter_map(|name| name.sval()));
    if let Some(name) = stated.iter().find(|name| STATISTICS_KINDS.iter().all(|it| it.1 != **name))
    {
        return Err(syntax_error(format!("unrecognized statistics kind \"{name}\"")));
    }
    let kinds =
        STATISTICS_KINDS.iter().filter(|(_, name)| stated.is_empty() || stated.contains(name));
    Ok(kinds.map(|&(code, _)| code).collect())
}
