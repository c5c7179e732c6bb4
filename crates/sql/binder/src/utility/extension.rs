//! CREATE, ALTER, DROP and COMMENT ON EXTENSION.

use crate::error::{required, syntax_error};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::DefElem;
use pg_raw_parse::raw::DropBehavior::DROP_CASCADE;
use pg_raw_parse::raw::ObjectType::OBJECT_EXTENSION;
use unlatch_types::Result;

#[derive(Debug, Clone, PartialEq)]
pub enum ExtensionChange {
    Create { name: String, if_not_exists: bool, schema: Option<String>, version: Option<String> },
    Update { name: String, version: Option<String> },
    SetSchema { name: String, schema: String },
    Comment { name: String, text: String },
    Drop { names: Vec<String>, if_exists: bool, cascade: bool },
}

impl ExtensionChange {
    pub fn tag(&self) -> &'static str {
        match self {
            Self::Create { .. } => "CREATE EXTENSION",
            Self::Update { .. } | Self::SetSchema { .. } => "ALTER EXTENSION",
            Self::Comment { .. } => "COMMENT",
            Self::Drop { .. } => "DROP EXTENSION",
        }
    }
}

fn owned(text: Option<&str>) -> Result<String> {
    required(text).map(str::to_owned)
}

fn option<'n>(
    options: impl IntoIterator<Item = impl Into<Node<'n>>>,
    name: &str,
) -> Result<Option<String>> {
    let mut values = options.into_iter().filter_map(|option| match option.into() {
        Node::DefElem(option) if DefElem::defname(option) == Some(name) => Some(option.arg()),
        _ => None,
    });
    match (values.next(), values.next()) {
        (value, None) => value.map(|it| owned(it.as_str())).transpose(),
        _ => Err(syntax_error("conflicting or redundant options")),
    }
}

/// `None` for a statement about anything else.
pub(super) fn extension_change(node: Node<'_>) -> Result<Option<ExtensionChange>> {
    Ok(Some(match node {
        Node::CreateExtensionStmt(it) => ExtensionChange::Create {
            name: owned(it.extname())?,
            if_not_exists: it.if_not_exists,
            schema: option(it.options(), "schema")?,
            version: option(it.options(), "new_version")?,
        },
        Node::AlterExtensionStmt(it) => ExtensionChange::Update {
            name: owned(it.extname())?,
            version: option(it.options(), "new_version")?,
        },
        Node::AlterObjectSchemaStmt(it) if it.object_type == OBJECT_EXTENSION => {
            ExtensionChange::SetSchema {
                name: owned(it.object().as_str())?,
                schema: owned(it.newschema())?,
            }
        }
        Node::CommentStmt(it) if it.objtype == OBJECT_EXTENSION => ExtensionChange::Comment {
            name: owned(it.object().as_str())?,
            text: it.comment().unwrap_or_default().into(),
        },
        Node::DropStmt(it) if it.remove_type == OBJECT_EXTENSION => ExtensionChange::Drop {
            names: it.objects().iter().map(|name| owned(name.as_str())).collect::<Result<_>>()?,
            if_exists: it.missing_ok,
            cascade: it.behavior == DROP_CASCADE,
        },
        _ => return Ok(None),
    }))
}
