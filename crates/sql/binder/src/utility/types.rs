//! CREATE, ALTER and DROP of types and domains.

use crate::binder::Binder;
use crate::error::{At, malformed, required, syntax_error};
use crate::expression::{collate, resolve_type};
use crate::names::identifiers;
use crate::{Location, RelationName, Syntax, TypeChange, TypeEdit, TypeVerb};
use pg_raw_parse::Node;
use pg_raw_parse::list::CastNodeList;
use pg_raw_parse::nodes::{
    self, AlterDomainStmt, AlterEnumStmt, CollateClause, ColumnDef, Constraint,
};
use pg_raw_parse::nodes::{CreateDomainStmt, CreateRangeStmt, RenameStmt, TypeName};
use pg_raw_parse::raw::{AlterTableType, ConstrType::*, DropBehavior, ObjectType::*};
use unlatch_types::{
    Domain, Field, Fields, Kind, Labels, MAX_NAME_BYTES, Result, SqlError, SqlState, Type, Typmod,
};

impl Binder<'_> {
    /// `None` if the statement is about something else.
    pub(super) fn type_change(&mut self, node: Node<'_>) -> Result<Option<TypeChange>> {
        let create = |kind| TypeVerb::Create(kind, Vec::new());
        let (is_domain, name, verb) = match node {
            Node::CreateEnumStmt(it) => {
                (false, self.type_name(it.type_name())?, create(labels(it.vals())?))
            }
            Node::CreateRangeStmt(it) => {
                (false, self.type_name(it.type_name())?, self.create_range(it)?)
            }
            Node::CreateDomainStmt(it) => {
                (true, self.type_name(it.domainname())?, self.create_domain(it)?)
            }
            Node::CompositeTypeStmt(it) => {
                let fields =
                    it.coldeflist().iter().map(|it| self.field(it).map(TypeEdit::AddField));
                let verb = TypeVerb::Create(
                    Kind::Composite(Fields::new(Vec::new())),
                    fields.collect::<Result<_>>()?,
                );
                (false, self.relation_name(required(it.typevar())?)?, verb)
            }
            Node::AlterEnumStmt(it) => {
                (false, self.type_name(it.type_name())?, TypeVerb::Alter(vec![label_edit(it)?]))
            }
            Node::AlterDomainStmt(it) => (
                true,
                self.qualified_name(&identifiers(it.type_name())?)?,
                TypeVerb::Alter(vec![domain_edit(it)?]),
            ),
            Node::AlterTableStmt(it) if it.objtype == OBJECT_TYPE => {
                let edits = it
                    .cmds()
                    .iter()
                    .map(|command| self.field_edit(command))
                    .collect::<Result<_>>()?;
                (false, self.relation_name(required(it.relation())?)?, TypeVerb::Alter(edits))
            }
            Node::RenameStmt(it) if let Some(edit) = renaming(it)? => {
                let name = it.relation().map_or_else(
                    || self.written_type(it.object()),
                    |range| self.relation_name(range),
                )?;
                (
                    matches!(it.rename_type, OBJECT_DOMAIN | OBJECT_DOMCONSTRAINT),
                    name,
                    TypeVerb::Alter(vec![edit]),
                )
            }
            Node::AlterObjectSchemaStmt(it)
                if matches!(it.object_type, OBJECT_TYPE | OBJECT_DOMAIN) =>
            {
                let edit = TypeEdit::SetSchema(required(it.newschema())?.to_owned());
                (
                    it.object_type == OBJECT_DOMAIN,
                    self.written_type(it.object())?,
                    TypeVerb::Alter(vec![edit]),
                )
            }
            Node::DropStmt(it) if matches!(it.remove_type, OBJECT_TYPE | OBJECT_DOMAIN) => {
                let names = it
                    .objects()
                    .iter()
                    .map(|name| self.written_type(name))
                    .collect::<Result<_>>()?;
                let verb = TypeVerb::Drop {
                    if_exists: it.missing_ok,
                    cascade: it.behavior == DropBehavior::DROP_CASCADE,
                };
                return Ok(Some(TypeChange {
                    is_domain: it.remove_type == OBJECT_DOMAIN,
                    names,
                    verb,
                }));
            }
            _ => return Ok(None),
        };
        Ok(Some(TypeChange { is_domain, names: vec![name], verb }))
    }

    pub(super) fn type_name(&self, parts: &CastNodeList<nodes::String>) -> Result<RelationName> {
        self.qualified_name(
            &parts.iter().map(|part| required(part.sval())).collect::<Result<Vec<_>>>()?,
        )
    }

    pub(super) fn written_type(&self, node: Node<'_>) -> Result<RelationName> {
        let Node::TypeName(name) = node else {
            return self.qualified_name(&identifiers(required(node.as_node_list())?)?);
        };
        let plain = self.type_name(name.names())?;
        let prefix = if name.array_bounds().is_empty() { "" } else { "_" };
        Ok(RelationName { name: format!("{prefix}{}", plain.name), ..plain })
    }

    /// The type of a column, a field or a domain.
    pub(crate) fn collated_type(
        &mut self,
        name: &TypeName,
        clause: Option<&CollateClause>,
    ) -> Result<(Type, Typmod)> {
        let (ty, typmod) = resolve_type(self, name)?;
        let Some(clause) = clause else { return Ok((ty, typmod)) };
        Ok((collate(self.names(), ty, clause.collname()).at(Location(clause.location))?, typmod))
    }

    fn field(&mut self, definition: &ColumnDef) -> Result<Field> {
        let (ty, typmod) =
            self.collated_type(required(definition.type_name())?, definition.coll_clause())?;
        let name = definition.colname().unwrap_or_default();
        if ty.is_pseudo() {
            let message = format!("column \"{name}\" has pseudo-type {ty}");
            return Err(SqlError::new(SqlState::INVALID_TABLE_DEFINITION, message));
        }
        Ok(Field::new(name, ty, typmod))
    }

    fn field_edit(&mut self, command: Node<'_>) -> Result<TypeEdit> {
        let Node::AlterTableCmd(command) = command else { return Err(malformed()) };
        let name = command.name().unwrap_or_default().to_owned();
        let edit = match (command.subtype, command.def()) {
            (AlterTableType::AT_AddColumn, Node::ColumnDef(it)) => {
                TypeEdit::AddField(self.field(it)?)
            }
            (_, Node::ColumnDef(it)) => TypeEdit::SetFieldType(Field { name, ..self.field(it)? }),
            _ => TypeEdit::DropField { name, if_exists: command.missing_ok },
        };
        Ok(cascading(edit, command.behavior))
    }

    fn create_range(&mut self, statement: &CreateRangeStmt) -> Result<TypeVerb> {
        let (mut subtype, mut collation, mut multirange) = (None, None, None);
        for option in statement.params() {
            match (required(option.defname())?, option.arg()) {
                ("subtype", Node::TypeName(name)) => subtype = Some(resolve_type(self, name)?.0),
                ("collation", Node::TypeName(name)) => collation = Some(name.names()),
                ("multirange_type_name", Node::TypeName(name)) => {
                    let parts = name.names().iter().map(|part| required(part.sval()));
                    multirange = Some(self.qualified_name(&parts.collect::<Result<Vec<_>>>()?)?);
                }
                // It only tunes a kind of index that there is not.
                ("subtype_diff", _) => {}
                (
                    name @ ("subtype"
                    | "collation"
                    | "canonical"
                    | "subtype_opclass"
                    | "multirange_type_name"),
                    _,
                ) => {
                    return Err(SqlError::unsupported(format!(
                        "a range type with this {}",
                        name.to_uppercase()
                    )));
                }
                (name, _) => {
                    return Err(syntax_error(format!("type attribute \"{name}\" not recognized")));
                }
            }
        }
        let subtype =
            subtype.ok_or_else(|| syntax_error("type attribute \"subtype\" is required"))?;
        if subtype.is_pseudo() {
            return Err(SqlError::new(
                SqlState::DATATYPE_MISMATCH,
                format!("range subtype cannot be {subtype}"),
            ));
        }
        if !subtype.is_ordered() {
            let message = format!(
                "data type {subtype} has no default operator class for access method \"btree\""
            );
            return Err(SqlError::new(SqlState::UNDEFINED_OBJECT, message));
        }
        let subtype = collation.map_or(Ok(subtype), |name| collate(self.names(), subtype, name))?;
        Ok(TypeVerb::CreateRange(Kind::Range(subtype), multirange))
    }

    fn create_domain(&mut self, statement: &CreateDomainStmt) -> Result<TypeVerb> {
        let (base, typmod) =
            self.collated_type(required(statement.type_name())?, statement.coll_clause())?;
        if base.is_pseudo() {
            let message = format!("\"{base}\" is not a valid base type for a domain");
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
        }
        let (mut edits, mut earlier) = (Vec::new(), Vec::new());
        for constraint in statement.constraints() {
            let conflict = match constraint.contype {
                CONSTR_DEFAULT => (CONSTR_DEFAULT, "multiple default expressions"),
                CONSTR_NULL => (CONSTR_NOTNULL, "conflicting NULL/NOT NULL constraints"),
                CONSTR_NOTNULL => (CONSTR_NULL, "conflicting NULL/NOT NULL constraints"),
                _ => (CONSTR_PRIMARY, ""),
            };
            if earlier.contains(&conflict.0) {
                return Err(syntax_error(conflict.1).at(Location(constraint.location)));
            }
            earlier.push(constraint.contype);
            match constraint.contype {
                CONSTR_NULL => {}
                CONSTR_DEFAULT => edits.push(TypeEdit::SetDefault(Some(Syntax::of_expression(
                    constraint.raw_expr(),
                )?))),
                _ => edits.push(domain_constraint(constraint).at(Location(constraint.location))?),
            }
        }
        Ok(TypeVerb::Create(Kind::Domain(Domain { base, typmod }), edits))
    }
}

fn cascading(edit: TypeEdit, behavior: DropBehavior::Type) -> TypeEdit {
    if behavior == DropBehavior::DROP_CASCADE { TypeEdit::Cascading(edit.into()) } else { edit }
}

fn label(text: Option<&str>) -> Result<String> {
    match text.unwrap_or_default() {
        text if text.len() <= MAX_NAME_BYTES => Ok(text.to_owned()),
        text => {
            Err(SqlError::new(SqlState::INVALID_NAME, format!("invalid enum label \"{text}\""))
                .with_detail(format!("Labels must be {MAX_NAME_BYTES} bytes or less.")))
        }
    }
}

fn labels(texts: &CastNodeList<nodes::String>) -> Result<Kind> {
    let texts = texts.iter().map(|text| label(text.sval())).collect::<Result<Vec<_>>>()?;
    let labels = Labels::ranked(&texts);
    match texts.iter().enumerate().find(|&(position, text)| labels.position(text) != Some(position))
    {
        Some((_, text)) => Err(SqlError::new(
            SqlState::UNIQUE_VIOLATION,
            format!("enum label \"{text}\" used more than once"),
        )),
        None => Ok(Kind::Enum(labels)),
    }
}

fn label_edit(statement: &AlterEnumStmt) -> Result<TypeEdit> {
    let text = label(statement.new_val())?;
    let neighbour =
        statement.new_val_neighbor().map(|it| (it.to_owned(), statement.new_val_is_after));
    Ok(match statement.old_val() {
        Some(old) => TypeEdit::RenameLabel { old: old.to_owned(), new: text },
        None => {
            TypeEdit::AddLabel { text, neighbour, if_not_exists: statement.skip_if_new_val_exists }
        }
    })
}

fn domain_constraint(constraint: &Constraint) -> Result<TypeEdit> {
    let condition = match constraint.contype {
        CONSTR_CHECK | CONSTR_NOTNULL if constraint.is_no_inherit => {
            let message = "constraints for domains cannot be marked NO INHERIT";
            return Err(SqlError::new(SqlState::INVALID_OBJECT_DEFINITION, message));
        }
        CONSTR_CHECK => Some(Syntax::of_expression(constraint.raw_expr())?),
        CONSTR_NOTNULL => None,
        CONSTR_UNIQUE | CONSTR_PRIMARY | CONSTR_EXCLUSION | CONSTR_FOREIGN => {
            return Err(syntax_error("key constraints not possible for domains"));
        }
        CONSTR_ATTR_ENFORCED | CONSTR_ATTR_NOT_ENFORCED => {
            let message = "specifying constraint enforceability not supported for domains";
            return Err(SqlError::new(SqlState::INVALID_OBJECT_DEFINITION, message));
        }
        _ => {
            let message = "a domain cannot be generated, or have a deferrable constraint";
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
    };
    let name = constraint.conname().map(str::to_owned);
    Ok(TypeEdit::AddConstraint { name, condition, validate: !constraint.skip_validation })
}

fn domain_edit(statement: &AlterDomainStmt) -> Result<TypeEdit> {
    let name = statement.name().unwrap_or_default().to_owned();
    Ok(match (statement.subtype as u8, statement.def()) {
        (b'T', Node::None) => TypeEdit::SetDefault(None),
        (b'T', value) => TypeEdit::SetDefault(Some(Syntax::of_expression(value)?)),
        (b'N', _) => TypeEdit::DropNotNull,
        (b'O', _) => TypeEdit::AddConstraint { name: None, condition: None, validate: true },
        (b'C', Node::Constraint(constraint)) => domain_constraint(constraint)?,
        (b'X', _) => TypeEdit::DropConstraint { name, if_exists: statement.missing_ok },
        (b'V', _) => TypeEdit::ValidateConstraint(name),
        _ => return Err(malformed()),
    })
}

fn renaming(statement: &RenameStmt) -> Result<Option<TypeEdit>> {
    let [old, new] =
        [statement.subname(), statement.newname()].map(|it| it.unwrap_or_default().to_owned());
    Ok(match statement.rename_type {
        OBJECT_TYPE | OBJECT_DOMAIN => Some(TypeEdit::Rename(new)),
        OBJECT_ATTRIBUTE => Some(cascading(TypeEdit::RenameField { old, new }, statement.behavior)),
        OBJECT_DOMCONSTRAINT => Some(TypeEdit::RenameConstraint { old, new }),
        _ => None,
    })
}
