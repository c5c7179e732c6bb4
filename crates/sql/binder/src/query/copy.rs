//! COPY and its options.

use crate::binder::Binder;
use crate::error::{At, refuse, required, syntax_error};
use crate::names::{column_position, identifiers, repeated_column};
use crate::utility::{boolean_option, text_option};
use crate::{CopyFormat, CopyFrom, CopyOptions, Location};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{CopyStmt, DefElem};
use unlatch_engine::LockMode;
use unlatch_types::{Result, SqlError, SqlState};

impl Binder<'_> {
    pub(crate) fn copy(&mut self, copy: &CopyStmt) -> Result<CopyFrom> {
        refuse([
            (!copy.is_from, "COPY TO"),
            (copy.filename().is_some(), "COPY from a file or a program"),
            (!matches!(copy.where_clause(), Node::None), "COPY with WHERE"),
        ])?;
        let table = self.open_table(required(copy.relation())?, LockMode::RowExclusive)?;
        let mut stated = StatedOptions::default();
        for option in copy.options() {
            stated.add(option).at(Location(option.location))?;
        }
        let options = stated.resolve()?;

        let mut columns = Vec::new();
        for name in identifiers(copy.attlist())? {
            let position = column_position(&table, name)?;
            if columns.contains(&position) {
                return Err(repeated_column(name));
            }
            columns.push(position);
        }
        if columns.is_empty() {
            columns.extend(0..table.columns.len());
        }
        let mut defaults = Vec::new();
        for (position, column) in table.columns.iter().enumerate() {
            if column.default.is_some() && !columns.contains(&position) {
                defaults.push((position, self.default_value(column)?));
            }
        }
        Ok(CopyFrom { table, columns, defaults, options })
    }
}

#[derive(Default)]
struct StatedOptions<'a> {
    names: Vec<&'a str>,
    csv: bool,
    delimiter: Option<String>,
    null: Option<String>,
    quote: Option<String>,
    escape: Option<String>,
    header: bool,
    freeze: bool,
}

impl<'a> StatedOptions<'a> {
    fn add(&mut self, option: &'a DefElem) -> Result<()> {
        let name = required(option.defname())?;
        if self.names.contains(&name) {
            return Err(syntax_error("conflicting or redundant options"));
        }
        self.names.push(name);
        match name {
            "format" => self.csv = is_csv(&text_option(option)?)?,
            "delimiter" => self.delimiter = Some(text_option(option)?),
            "null" => self.null = Some(text_option(option)?),
            "quote" => self.quote = Some(text_option(option)?),
            "escape" => self.escape = Some(text_option(option)?),
            "freeze" => self.freeze = boolean_option(option)?,
            "header" => {
                let matches = text_option(option).is_ok_and(|it| it.eq_ignore_ascii_case("match"));
                refuse([(matches, "COPY with HEADER MATCH")])?;
                self.header = boolean_option(option)?;
            }
            "encoding" => {
                let encoding = text_option(option)?.replace(['-', '_'], "");
                refuse([(!encoding.eq_ignore_ascii_case("utf8"), "COPY from another encoding")])?;
            }
            "default" | "force_quote" | "force_not_null" | "force_null" | "on_error"
            | "reject_limit" | "log_verbosity" => {
                return Err(SqlError::unsupported(format!("COPY with {}", name.to_uppercase())));
            }
            _ => return Err(syntax_error(format!("option \"{name}\" not recognized"))),
        }
        Ok(())
    }

    fn resolve(self) -> Result<CopyOptions> {
        let (delimiter, null) = if self.csv { (b',', "") } else { (b'\t', "\\N") };
        let delimiter = single_byte(&self.delimiter, "delimiter")?.unwrap_or(delimiter);
        let null = self.null.unwrap_or_else(|| null.to_owned());
        let quote = single_byte(&self.quote, "quote")?;
        let escape = single_byte(&self.escape, "escape")?;
        let format = match (self.csv, quote, escape) {
            (true, quote, escape) => {
                let quote = quote.unwrap_or(b'"');
                CopyFormat::Csv { quote, escape: escape.unwrap_or(quote) }
            }
            (false, Some(_), _) => return Err(not_supported("COPY QUOTE requires CSV mode")),
            (false, _, Some(_)) => return Err(not_supported("COPY ESCAPE requires CSV mode")),
            (false, None, None) => CopyFormat::Text,
        };
        let options =
            CopyOptions { format, delimiter, null, header: self.header, freeze: self.freeze };
        match ambiguity(&options) {
            Some(problem) => Err(SqlError::invalid_parameter(problem)),
            None => Ok(options),
        }
    }
}

/// Why lines could not be read in one way only with these options.
fn ambiguity(CopyOptions { format, delimiter, null, .. }: &CopyOptions) -> Option<String> {
    let is_escapable = matches!(delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9');
    let problem = match *format {
        _ if b"\r\n".contains(delimiter) => "COPY delimiter cannot be newline or carriage return",
        _ if null.contains(['\r', '\n']) => {
            "COPY null representation cannot use newline or carriage return"
        }
        CopyFormat::Text if is_escapable => {
            return Some(format!("COPY delimiter cannot be \"{}\"", char::from(*delimiter)));
        }
        CopyFormat::Csv { quote, .. } if quote == *delimiter => {
            "COPY delimiter and quote must be different"
        }
        _ if null.as_bytes().contains(delimiter) => {
            "COPY delimiter character must not appear in the NULL specification"
        }
        CopyFormat::Csv { quote, .. } if null.as_bytes().contains(&quote) => {
            "CSV quote character must not appear in the NULL specification"
        }
        _ => return None,
    };
    Some(problem.to_owned())
}

fn is_csv(format: &str) -> Result<bool> {
    match format {
        "text" => Ok(false),
        "csv" => Ok(true),
        "binary" => Err(SqlError::unsupported("COPY in binary format")),
        _ => Err(SqlError::invalid_parameter(format!("COPY format \"{format}\" not recognized"))),
    }
}

fn single_byte(text: &Option<String>, option: &str) -> Result<Option<u8>> {
    match text.as_ref().map(String::as_bytes) {
        None => Ok(None),
        Some(&[byte]) => Ok(Some(byte)),
        Some(_) => {
            Err(not_supported(&format!("COPY {option} must be a single one-byte character")))
        }
    }
}

fn not_supported(message: &str) -> SqlError {
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
}
