//! COPY's options, and the combinations of them that make sense.

use crate::error::{At, required, syntax_error};
use crate::names::{column_position, identifiers};
use crate::utility::{boolean_option, text_option};
use crate::{CopyFormat, CopyOptions, Forced, Header, Location, Verbosity};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{CopyStmt, DefElem};
use unlatch_catalog::Table;
use unlatch_types::{Encoding, Result, SqlError, SqlState};

const FORCING: [&str; 3] = ["force_quote", "force_not_null", "force_null"];

pub(super) struct StatedOptions<'a> {
    all: Vec<&'a DefElem>,
    options: CopyOptions,
}

impl<'a> StatedOptions<'a> {
    pub fn read(copy: &'a CopyStmt) -> Result<Self> {
        let file = copy.filename().map(str::to_owned);
        let mut stated =
            Self { all: Vec::new(), options: CopyOptions { file, ..Default::default() } };
        for option in copy.options() {
            stated.add(option, copy.is_from).at(Location(option.location))?;
        }
        stated.check_places(copy.is_from)?;
        stated.read_marks()?;
        if stated.options.format == CopyFormat::Binary {
            stated.options.encoding = None;
        }
        check_marks(&stated.options)?;
        Ok(stated)
    }

    fn find(&self, name: &str) -> Option<&'a DefElem> {
        self.all.iter().copied().find(|option| option.defname() == Some(name))
    }

    fn add(&mut self, option: &'a DefElem, is_from: bool) -> Result<()> {
        let name = required(option.defname())?;
        if self.find(name).is_some() {
            return Err(syntax_error("conflicting or redundant options"));
        }
        self.all.push(option);
        let options = &mut self.options;
        let choose = |words: &[&str]| {
            let text = text_option(option)?;
            words.iter().position(|word| word.eq_ignore_ascii_case(&text)).ok_or_else(|| {
                let name = if name == "format" { name.to_owned() } else { name.to_uppercase() };
                SqlError::invalid_parameter(format!("COPY {name} \"{text}\" not recognized"))
            })
        };
        match name {
            "format" => {
                let csv = CopyFormat::Csv { quote: b'"', escape: b'"' };
                options.format = [CopyFormat::Text, csv, CopyFormat::Binary]
                    [choose(&["text", "csv", "binary"])?];
            }
            "default" => options.default = Some(text_option(option)?),
            "freeze" => options.freeze = boolean_option(option)?,
            "header" => options.header = header(option, is_from)?,
            "on_error" if !is_from => return Err(wrong_direction(name, is_from)),
            "on_error" => {
                options.reject_limit = (choose(&["stop", "ignore"])? == 1).then_some(u64::MAX)
            }
            "log_verbosity" => {
                options.verbosity = [Verbosity::Silent, Verbosity::Default, Verbosity::Verbose]
                    [choose(&["silent", "default", "verbose"])?];
            }
            "encoding" => options.encoding = Some(Encoding::named(&text_option(option)?)?),
            "delimiter" | "null" | "quote" | "escape" | "reject_limit" => {}
            _ if FORCING.contains(&name) => {}
            _ => return Err(syntax_error(format!("option \"{name}\" not recognized"))),
        }
        Ok(())
    }

    /// Most options belong to some formats, or to one direction.
    fn check_places(&self, is_from: bool) -> Result<()> {
        let CopyOptions { format, header, freeze, reject_limit, .. } = self.options;
        let stated = |names: &[&'static str]| {
            names.iter().find(|name| self.find(name).is_some()).map(|name| name.to_uppercase())
        };
        if format == CopyFormat::Binary {
            if let Some(name) = stated(&["delimiter", "null", "default"]) {
                return Err(syntax_error(format!("cannot specify {name} in BINARY mode")));
            } else if header != Header::None {
                return Err(not_supported("cannot specify HEADER in BINARY mode"));
            } else if reject_limit.is_some() {
                return Err(syntax_error("only ON_ERROR STOP is allowed in BINARY mode"));
            }
        }
        if !matches!(format, CopyFormat::Csv { .. })
            && let Some(name) = stated(&["quote", "escape"]).or_else(|| stated(&FORCING))
        {
            return Err(not_supported(&format!("COPY {name} requires CSV mode")));
        }
        let misplaced = match is_from {
            true => stated(&FORCING[..1]),
            false if freeze => stated(&["freeze"]),
            false => stated(&FORCING[1..]).or_else(|| stated(&["default"])),
        };
        misplaced.map_or(Ok(()), |name| Err(wrong_direction(&name, is_from)))
    }

    /// Reads the options whose defaults or meanings depend on others.
    fn read_marks(&mut self) -> Result<()> {
        let text = |name| self.find(name).map(text_option).transpose();
        let byte = |name| match text(name)?.as_ref().map(String::as_bytes) {
            None => Ok(None),
            Some(&[byte]) => Ok(Some(byte)),
            Some(_) => {
                Err(not_supported(&format!("COPY {name} must be a single one-byte character")))
            }
        };
        let (delimiter, quote, escape) = (byte("delimiter")?, byte("quote")?, byte("escape")?);
        let (null, limit, options) = (text("null")?, text("reject_limit")?, &mut self.options);
        let mut usual = (b'\t', "\\N");
        if let CopyFormat::Csv { quote: usual_quote, .. } = options.format {
            let quote = quote.unwrap_or(usual_quote);
            options.format = CopyFormat::Csv { quote, escape: escape.unwrap_or(quote) };
            usual = (b',', "");
        }
        options.delimiter = delimiter.unwrap_or(usual.0);
        options.null = null.unwrap_or_else(|| usual.1.to_owned());
        let Some(limit) = limit else { return Ok(()) };
        let problem = match (limit.parse(), &mut options.reject_limit) {
            (Ok(limit @ 1..), Some(known)) => {
                *known = limit;
                return Ok(());
            }
            (Ok(1..), None) => "COPY REJECT_LIMIT requires ON_ERROR to be set to IGNORE".to_owned(),
            _ => format!("REJECT_LIMIT ({limit}) must be greater than zero"),
        };
        Err(SqlError::invalid_parameter(problem))
    }

    /// The options for a copy of the columns with these names.
    pub fn for_columns(self, names: &[&str], table: Option<&Table>) -> Result<CopyOptions> {
        let [quote, not_null, null] = FORCING.map(|option| self.forced(option, names, table));
        let each = quote?.into_iter().zip(not_null?).zip(null?);
        let forced = each.map(|((quote, not_null), null)| Forced { quote, not_null, null });
        Ok(CopyOptions { forced: forced.collect(), ..self.options })
    }

    /// For each column, whether the option names it.
    fn forced(&self, option: &str, names: &[&str], table: Option<&Table>) -> Result<Vec<bool>> {
        let listed = match self.find(option).map(DefElem::arg) {
            None => Vec::new(),
            Some(Node::A_Star(_)) => names.to_vec(),
            Some(list) => identifiers(list.as_node_list().ok_or_else(|| {
                let message =
                    format!("argument to option \"{option}\" must be a list of column names");
                SqlError::invalid_parameter(message)
            })?)?,
        };
        let Some(name) = listed.iter().find(|name| !names.contains(name)) else {
            return Ok(names.iter().map(|name| listed.contains(name)).collect());
        };
        let Some(table) = table else {
            let message = format!("column \"{name}\" does not exist");
            return Err(SqlError::new(SqlState::UNDEFINED_COLUMN, message));
        };
        column_position(table, name)?;
        let message = format!("{} column \"{name}\" not referenced by COPY", option.to_uppercase());
        Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message))
    }
}

fn header(option: &DefElem, is_from: bool) -> Result<Header> {
    match text_option(option).is_ok_and(|text| text.eq_ignore_ascii_case("match")) {
        true if is_from => Ok(Header::Match),
        true => Err(not_supported("cannot use \"match\" with HEADER in COPY TO")),
        false => Ok(if boolean_option(option)? { Header::Present } else { Header::None }),
    }
}

fn wrong_direction(option: &str, is_from: bool) -> SqlError {
    let (option, direction) = (option.to_uppercase(), if is_from { "FROM" } else { "TO" });
    let message = format!("COPY {option} cannot be used with COPY {direction}");
    match &*option {
        "FORCE_QUOTE" | "DEFAULT" => not_supported(&message),
        _ => SqlError::invalid_parameter(message),
    }
}

/// Fails if lines could not be read in one way only.
fn check_marks(options: &CopyOptions) -> Result<()> {
    let CopyOptions { format, delimiter, null, default, .. } = options;
    let is_escapable = matches!(delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9');
    let problem = match *format {
        _ if b"\r\n".contains(delimiter) => Some("cannot be newline or carriage return".to_owned()),
        CopyFormat::Text if is_escapable => {
            Some(format!("cannot be \"{}\"", char::from(*delimiter)))
        }
        CopyFormat::Csv { quote, .. } if quote == *delimiter => {
            Some("and quote must be different".to_owned())
        }
        _ => None,
    };
    if let Some(problem) = problem {
        return Err(SqlError::invalid_parameter(format!("COPY delimiter {problem}")));
    }
    check_marker(options, "NULL", null, SqlState::INVALID_PARAMETER_VALUE)?;
    match default {
        Some(default) if default == null => {
            Err(not_supported("NULL specification and DEFAULT specification cannot be the same"))
        }
        Some(default) => check_marker(options, "DEFAULT", default, SqlState::FEATURE_NOT_SUPPORTED),
        None => Ok(()),
    }
}

fn check_marker(options: &CopyOptions, name: &str, marker: &str, state: SqlState) -> Result<()> {
    let character = match options.format {
        _ if marker.contains(['\r', '\n']) => {
            let name = name.to_lowercase();
            let message =
                format!("COPY {name} representation cannot use newline or carriage return");
            return Err(SqlError::invalid_parameter(message));
        }
        _ if marker.as_bytes().contains(&options.delimiter) => "COPY delimiter",
        CopyFormat::Csv { quote, .. } if marker.as_bytes().contains(&quote) => "CSV quote",
        _ => return Ok(()),
    };
    let message = format!("{character} character must not appear in the {name} specification");
    Err(SqlError::new(state, message))
}

pub(super) fn not_supported(message: &str) -> SqlError {
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
}
