//! CREATE SEQUENCE, ALTER SEQUENCE, and the options of an identity column.

use super::option::{boolean_option, distinct_options, options, text_option};
use crate::binder::Binder;
use crate::error::{At, malformed, required, syntax_error};
use crate::expression::resolve_type;
use crate::names::identifiers;
use crate::{Location, RelationName, SchemaChange, SequenceOptions};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{AlterSeqStmt, CreateSeqStmt, DefElem};
use unlatch_catalog::Persistence;
use unlatch_types::{Bump, DefaultEnvironment, Result, Type};

impl Binder<'_> {
    pub(super) fn create_sequence(&mut self, statement: &CreateSeqStmt) -> Result<SchemaChange> {
        let relation = self.new_relation(statement.sequence(), statement.if_not_exists)?;
        Ok(SchemaChange::CreateSequence(relation, self.own_options(statement.options())?))
    }

    pub(super) fn alter_sequence(&mut self, statement: &AlterSeqStmt) -> Result<SchemaChange> {
        let name = self.relation_name(required(statement.sequence())?)?;
        let options = self.own_options(statement.options())?;
        Ok(SchemaChange::AlterSequence { name, if_exists: statement.missing_ok, options })
    }

    fn own_options(&mut self, list: &NodeList) -> Result<SequenceOptions> {
        let options = self.sequence_options(&distinct_options(options(list)?)?)?;
        if options.name.is_some() || options.persistence.is_some() {
            return Err(syntax_error("invalid sequence option SEQUENCE NAME"));
        }
        Ok(options)
    }

    pub(super) fn identity_options(&mut self, list: &NodeList) -> Result<SequenceOptions> {
        let options = self.sequence_options(&distinct_options(options(list)?)?)?;
        // The column has said it.
        options
            .ty
            .map_or(Ok(options.clone()), |_| Err(syntax_error("conflicting or redundant options")))
    }

    pub(super) fn sequence_options(&mut self, stated: &[&DefElem]) -> Result<SequenceOptions> {
        let mut options = SequenceOptions::default();
        for option in stated {
            let names = || identifiers(required(option.arg().as_node_list())?);
            match (required(option.defname())?, option.arg()) {
                ("as", Node::TypeName(name)) => options.ty = Some(resolve_type(self, name)?.0),
                ("increment", _) => options.increment = number(option)?,
                ("minvalue", _) => options.min = Some(number(option)?),
                ("maxvalue", _) => options.max = Some(number(option)?),
                ("start", _) => options.start = number(option)?,
                ("restart", _) => options.restart = Some(number(option)?),
                ("cache", _) => options.cache = number(option)?,
                ("cycle", _) => options.cycles = Some(boolean_option(option)?),
                ("owned_by", _) => options.owner = Some(self.sequence_owner(&names()?)?),
                ("sequence_name", _) => options.name = Some(self.qualified_name(&names()?)?),
                ("logged", _) => options.persistence = Some(Persistence::Permanent),
                ("unlogged", _) => options.persistence = Some(Persistence::Unlogged),
                _ => return Err(malformed().at(Location(option.location))),
            }
        }
        Ok(options)
    }

    fn sequence_owner(&self, parts: &[&str]) -> Result<Option<(RelationName, String)>> {
        match parts {
            ["none"] => Ok(None),
            [] | [_] => Err(syntax_error("invalid OWNED BY option")
                .with_hint("Specify OWNED BY table.column or OWNED BY NONE.")),
            [table @ .., column] => Ok(Some((self.qualified_name(table)?, column.to_string()))),
        }
    }
}

fn number(option: &DefElem) -> Result<Option<i64>> {
    if matches!(option.arg(), Node::None) {
        return Ok(None);
    }
    let (text, arena) = (text_option(option)?, Bump::new());
    Ok(Some(Type::Int8.parse_text(&text, &DefaultEnvironment, &arena)?.as_int()))
}
