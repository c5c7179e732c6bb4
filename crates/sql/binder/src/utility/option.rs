//! The `name value` options that many statements take.

use crate::Location;
use crate::error::{At, malformed, required, syntax_error};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::DefElem;
use std::collections::HashSet;
use unlatch_types::Result;

pub(super) fn options(list: &NodeList) -> Result<Vec<&DefElem>> {
    list.iter().map(|node| node.try_into().map_err(|_| malformed())).collect()
}

/// Each may be stated once.
pub(super) fn distinct_options(options: Vec<&DefElem>) -> Result<Vec<&DefElem>> {
    let mut seen = HashSet::new();
    match options.iter().find(|option| !seen.insert(option.defname())) {
        Some(it) => Err(syntax_error("conflicting or redundant options").at(Location(it.location))),
        None => Ok(options),
    }
}

pub(crate) fn text_option(option: &DefElem) -> Result<String> {
    match option.arg() {
        Node::String(text) => Ok(required(text.sval())?.to_owned()),
        Node::Integer(number) => Ok(number.ival.to_string()),
        Node::Float(number) => Ok(required(number.fval())?.to_owned()),
        Node::Boolean(value) => Ok(value.boolval.to_string()),
        Node::A_Const(constant) => Ok(required(constant.val())?.to_string()),
        // The grammar takes a bare word in `WITH (name = word)` for a type.
        Node::TypeName(word) => Ok(word.names().iter().filter_map(|part| part.sval()).collect()),
        _ => Err(syntax_error(format!("{} requires a parameter", required(option.defname())?))),
    }
}

/// An option without a value is true.
pub(crate) fn boolean_option(option: &DefElem) -> Result<bool> {
    if matches!(option.arg(), Node::None) {
        return Ok(true);
    }
    match &*text_option(option)?.to_ascii_lowercase() {
        "true" | "on" | "1" => Ok(true),
        "false" | "off" | "0" => Ok(false),
        _ => Err(syntax_error(format!("{} requires a Boolean value", required(option.defname())?))),
    }
}
