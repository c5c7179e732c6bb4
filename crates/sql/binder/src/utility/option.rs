//! The `name value` options that many statements take.

use crate::error::{malformed, required, syntax_error};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::DefElem;
use unlatch_types::{Result, SqlError};

pub(super) fn options(list: &NodeList) -> Result<Vec<&DefElem>> {
    list.iter().map(|node| node.try_into().map_err(|_| malformed())).collect()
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

/// Checks `WITH (...)` of a table or an index. `fillfactor` leaves room for new row versions, which
/// need none here, as rows change in place.
pub(super) fn check_storage_parameters<'a>(
    parameters: impl IntoIterator<Item = &'a DefElem>,
) -> Result<()> {
    for parameter in parameters {
        let name = required(parameter.defname())?;
        if name != "fillfactor" || parameter.defnamespace().is_some() {
            return Err(SqlError::unsupported(format!("the storage parameter \"{name}\"")));
        }
        let value = text_option(parameter).unwrap_or_else(|_| true.to_string());
        let Ok(percent) = value.parse::<f64>() else {
            let message = format!("invalid value for integer option \"{name}\": {value}");
            return Err(SqlError::invalid_parameter(message));
        };
        if !(10.0..=100.0).contains(&percent.round()) {
            let message = format!("value {value} out of bounds for option \"{name}\"");
            let detail = "Valid values are between \"10\" and \"100\".";
            return Err(SqlError::invalid_parameter(message).with_detail(detail));
        }
    }
    Ok(())
}
