//! COPY FROM. Each row is stored as soon as it is whole.

mod binary;
mod fields;
mod lines;
mod output;
mod stream;

pub use output::copy_out;

use crate::execution::Scope;
use crate::table::Writer;
use crate::{Batch, Host, Pooled};
use binary::Tuples;
use bumpalo::collections::Vec as ArenaVec;
use fields::{Field, bad};
use lines::{Decoder, Lines};
use stream::Stream;
use unlatch_binder::{CopyFormat, CopyOptions, Header, Verbosity};
use unlatch_catalog::Column;
use unlatch_planner::{Change, CopyIn, StoredTable};
use unlatch_types::{Bump, Conversion, Datum, Encoding, Result, SqlError, SqlState};

/// A line or a field in an error's context is cut to this.
const SHOWN_BYTES: usize = 100;
const LINES_PER_INTERRUPT_CHECK: u64 = 64;
const ENCODING_HINT: &str =
    "If the data is not in this encoding, name the right one, as in ENCODING 'WIN1252'.";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Loads the data, and counts the rows.
pub fn run<'p>(
    plan: &'p CopyIn,
    change: &'p Change,
    mut writer: Writer<'p>,
    scope: &Scope,
    host: &mut dyn Host,
) -> Result<u64> {
    let table = &change.table;
    let mut stream = Stream::for_reading(&plan.options, host)?;
    if plan.options.freeze {
        if table.definition.is_partitioned() {
            return Err(SqlError::new(
                SqlState::FEATURE_NOT_SUPPORTED,
                "cannot perform COPY FREEZE on a partitioned table",
            ));
        }
        host.check_freeze(table.tree)?;
        writer.freeze();
    }
    let omitted =
        (0..plan.defaults.len()).filter(|&at| !plan.columns.contains(&plan.defaults[at].0));
    let (omitted, place) = (omitted.collect(), String::new());
    let mut loader =
        Loader { plan, change, table, writer, omitted, line: 0, place, stored: 0, skipped: 0 };
    let outcome = match plan.options.format {
        CopyFormat::Binary => loader.load_tuples(&mut stream, scope, host),
        _ => loader.load_lines(&mut stream, scope, host),
    };
    let Loader { line, place, stored, skipped, .. } = loader;
    let name = &table.definition.name;
    outcome.map_err(|error| error.with_context(format_args!("COPY {name}, line {line}{place}")))?;
    if skipped > 0 && plan.options.verbosity != Verbosity::Silent {
        let rows = if skipped == 1 { "row was" } else { "rows were" };
        notify(host, format!("{skipped} {rows} skipped due to data type incompatibility"));
    }
    Ok(stored)
}

struct Loader<'p> {
    plan: &'p CopyIn,
    change: &'p Change,
    table: &'p StoredTable,
    writer: Writer<'p>,
    /// Which of the plan's defaults are for columns that the data lacks.
    omitted: Vec<usize>,
    line: u64,
    /// After an error, what it is about within the line.
    place: String,
    stored: u64,
    skipped: u64,
}

impl<'p> Loader<'p> {
    fn load_lines(
        &mut self,
        stream: &mut Stream,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        let options = &self.plan.options;
        let (mut arena, mut lines) = (Pooled::<Bump>::default(), Lines::new(options.format));
        let (mut count, mut encoding) = (0u64, encoding_of(options, host));
        // Such text is converted before its lines are sought, or a part of a character could pass
        // for a backslash.
        let mut early = encoding.embeds_ascii().then(|| Decoder::new(encoding));
        if early.is_some() {
            encoding = Encoding::Utf8;
        }
        loop {
            let piece = stream.read(host).inspect_err(|_| lines.count_line(&mut self.line))?;
            let is_last = piece.is_none();
            match &mut early {
                Some(decoder) => lines.push(decoder.decode(piece)?.as_bytes())?,
                None => lines.push(piece.unwrap_or_default())?,
            }
            while let Some(mut line) = lines.next_line(is_last, &mut self.line)? {
                if line == b"\\." && options.format == CopyFormat::Text {
                    while !is_last && stream.read(host)?.is_some() {}
                    return Ok(());
                }
                count += 1;
                if count == 1 {
                    line = self.without_byte_order_mark(line, host);
                }
                let line = &*encoding.decode(line).map_err(|it| it.with_hint(ENCODING_HINT))?;
                arena.reset();
                let outcome = match options.header {
                    Header::Present if count == 1 => Ok(()),
                    Header::Match if count == 1 => self.match_header(line, &arena),
                    _ => self.load_line(line, &Scope { arena: &arena, ..*scope }, host),
                };
                outcome.map_err(|error| self.explain(error, line)).inspect_err(|error| {
                    // PostgreSQL no longer has the line when it finds a duplicate.
                    if self.place.is_empty() && error.state != SqlState::UNIQUE_VIOLATION {
                        self.place = format!(": {}", quoted(line));
                    }
                })?;
                if count.is_multiple_of(LINES_PER_INTERRUPT_CHECK) {
                    host.check_interrupts()?;
                }
            }
            if is_last && count == 0 && options.header == Header::Match {
                return self.match_header("", &arena);
            } else if is_last {
                return Ok(());
            }
        }
    }

    /// Adds a hint to the error of a line that spreadsheets are likely to have written so.
    #[cold]
    fn explain(&self, error: SqlError, line: &str) -> SqlError {
        let (own, separators) =
            (char::from(self.plan.options.delimiter), self.plan.columns.len().saturating_sub(1));
        let fits = |other: &char| {
            separators > 0
                && line.matches(own).count() < separators
                && line.matches(*other).count() >= separators
        };
        match [';', '\t', ',', '|'].into_iter().find(fits) {
            _ if line.trim_ascii().is_empty() => {
                error.with_hint("The line is blank, and a blank line counts as a row.")
            }
            _ if line.starts_with("sep=") => {
                error.with_hint("Remove this line, and give its character as the DELIMITER.")
            }
            Some(other) => {
                let prefix = if other == '\t' { "E" } else { "" };
                error.with_hint(format!(
                    "The line looks as if it needs DELIMITER {prefix}{other:?}."
                ))
            }
            None => error,
        }
    }

    /// Spreadsheets put one before CSV. In the text format, which dumps use, it may be data.
    fn without_byte_order_mark<'l>(&self, line: &'l [u8], host: &mut dyn Host) -> &'l [u8] {
        let Some(rest) = line.strip_prefix(BYTE_ORDER_MARK) else { return line };
        if self.plan.options.format == CopyFormat::Text && self.plan.options.header == Header::None
        {
            let message =
                "the data starts with a byte-order mark, which is read as part of the first value";
            host.notice(SqlError::warning(SqlState::WARNING, message));
            return line;
        }
        rest
    }

    fn match_header(&self, line: &str, arena: &Bump) -> Result<()> {
        let mut fields = ArenaVec::new_in(arena);
        fields::split(line, &self.plan.options, arena, &mut fields)?;
        let (got, expected) = (fields.len(), self.plan.columns.len());
        if got != expected {
            let problem = "wrong number of fields in header line";
            return Err(bad(format!("{problem}: got {got}, expected {expected}")));
        }
        for (number, (field, &at)) in (1..).zip(fields.iter().zip(&self.plan.columns)) {
            let name = &self.table.definition.columns[at].name;
            let got = match field {
                Field::Text(text) if text == name => continue,
                Field::Text(text) => quoted(text),
                _ => format!("null value ({})", quoted(&self.plan.options.null)),
            };
            let problem = "column name mismatch in header line field";
            return Err(bad(format!("{problem} {number}: got {got}, expected \"{name}\"")));
        }
        Ok(())
    }

    fn load_line<'a>(&mut self, line: &'a str, scope: &Scope<'a>, host: &mut dyn Host) -> Result<()>
    where
        'p: 'a,
    {
        let (plan, columns, arena) = (self.plan, &self.table.definition.columns, scope.arena);
        let mut fields = ArenaVec::with_capacity_in(plan.columns.len(), arena);
        if !(line.is_empty() && plan.columns.is_empty()) {
            fields::split(line, &plan.options, arena, &mut fields)?;
        }
        if fields.len() > plan.columns.len() {
            return Err(bad("extra data after last expected column"));
        }

        let values = arena.alloc_slice_fill_copy(columns.len(), Datum::Null);
        for (position, &at) in plan.columns.iter().enumerate() {
            let column = &columns[at];
            let missing = || bad(format!("missing data for column \"{}\"", column.name));
            values[at] = match *fields.get(position).ok_or_else(missing)? {
                Field::Null => continue,
                Field::Text(text) => match convert(column, text, arena, host) {
                    Ok(value) => value,
                    Err(error) => return self.reject(error, column, text, host),
                },
                Field::Default => match plan.defaults.iter().find(|default| default.0 == at) {
                    Some((_, default)) => scope.value(default, host)?,
                    None => {
                        let detail = format!("Column \"{}\" has no default value.", column.name);
                        return Err(
                            bad("unexpected default marker in COPY data").with_detail(detail)
                        );
                    }
                },
            };
        }
        self.store(values, scope, host)
    }

    /// Fails for a value that does not fit its type, unless its row may be skipped.
    #[cold]
    fn reject(
        &mut self,
        error: SqlError,
        column: &Column,
        text: &str,
        host: &mut dyn Host,
    ) -> Result<()> {
        let (options, name, text) = (&self.plan.options, &column.name, quoted(text));
        let is_about_data = ["22", "23"].contains(&&error.state.as_str()[..2]);
        self.skipped += 1;
        let limit = options.reject_limit.filter(|_| is_about_data);
        if limit.is_some() && options.verbosity == Verbosity::Verbose {
            let place = format!("line {} for column \"{name}\"", self.line);
            notify(
                host,
                format!("skipping row due to data type incompatibility at {place}: {text}"),
            );
        }
        if limit.is_some_and(|limit| self.skipped <= limit) {
            return Ok(());
        }
        self.place = format!(", column {name}: {text}");
        Err(limit.map_or(error, |limit| {
            let message = format!(
                "skipped more than REJECT_LIMIT ({limit}) rows due to data type incompatibility"
            );
            SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
        }))
    }

    fn load_tuples(
        &mut self,
        stream: &mut Stream,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        let (mut arena, mut tuples) = (Pooled::<Bump>::default(), Tuples::default());
        self.line = 1;
        while let Some(piece) = stream.read(host)? {
            tuples.push(piece);
            while let Some(row) = tuples.next_row(self.plan.columns.len())? {
                arena.reset();
                self.load_tuple(row, &Scope { arena: &arena, ..*scope }, host)?;
                self.line += 1;
                if self.line.is_multiple_of(LINES_PER_INTERRUPT_CHECK) {
                    host.check_interrupts()?;
                }
            }
        }
        tuples.finish()
    }

    fn load_tuple<'a>(
        &mut self,
        mut row: &'a [u8],
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<()>
    where
        'p: 'a,
    {
        let (columns, arena) = (&self.table.definition.columns, scope.arena);
        let values = arena.alloc_slice_fill_copy(columns.len(), Datum::Null);
        let encoding = host.client_encoding();
        for &at in &self.plan.columns {
            let Some(bytes) = binary::take_field(&mut row)?.flatten() else { continue };
            let Column { name, ty, typmod, .. } = &columns[at];
            let bytes = match encoding.converts() {
                true => Conversion::FromClient(encoding).value(*ty, true, bytes, arena),
                false => Ok(bytes),
            };
            let value = bytes.and_then(|bytes| ty.parse_binary(bytes, arena));
            let value = value.and_then(|value| ty.apply_typmod(value, *typmod, false, arena));
            values[at] = value.inspect_err(|_| self.place = format!(", column {name}"))?;
        }
        self.store(values, scope, host)
    }

    /// Fills in the columns that the data lacks, and stores the row if it passes WHERE.
    #[inline]
    fn store<'a>(
        &mut self,
        values: &'a mut [Datum<'a>],
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<()>
    where
        'p: 'a,
    {
        let plan = self.plan;
        for (at, check) in &plan.checks {
            let columns = scope.arena.alloc([&scope.arena.alloc([values[*at]])[..]]);
            if let Err(error) =
                scope.project(std::slice::from_ref(check), Batch { columns, rows: 1 }, host)
            {
                let column = &self.table.definition.columns[*at];
                return self.reject(error, column, &column.ty.to_text(values[*at], host), host);
            }
        }
        for (at, default) in self.omitted.iter().map(|&index| &plan.defaults[index]) {
            values[*at] = scope.value(default, host)?;
        }
        if !plan.conditions.is_empty() {
            let given = &*scope.arena.alloc_slice_copy(values);
            let row =
                Batch { columns: scope.arena.alloc_slice_fill_iter(given.chunks(1)), rows: 1 };
            if scope.matching(&plan.conditions, row, host)?.is_empty() {
                return Ok(());
            }
        }
        let (mut member, mut values) = (self.change, &*values);
        if let Some(members) = &self.change.members {
            (member, values) = crate::change::place(self.change, members, values, scope, host)?;
            self.writer.turn_to(&member.table);
        }
        let id = match crate::change::RowTriggers::of(self.change, member) {
            Some(triggers) => triggers.insert(values, &mut self.writer, scope, host)?,
            None => Some(self.writer.insert(values, scope, host)?),
        };
        self.stored += u64::from(id.is_some());
        Ok(())
    }
}

#[inline]
fn convert<'a>(
    column: &Column,
    text: &'a str,
    arena: &'a Bump,
    host: &dyn Host,
) -> Result<Datum<'a>> {
    let value = column.ty.parse_text_for(column.typmod, text, host, arena)?;
    column.ty.apply_typmod(value, column.typmod, false, arena)
}

fn encoding_of(options: &CopyOptions, host: &dyn Host) -> Encoding {
    options.encoding.unwrap_or_else(|| host.client_encoding())
}

fn notify(host: &mut dyn Host, message: String) {
    host.notice(SqlError::notice(SqlState::SUCCESSFUL_COMPLETION, message));
}

fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    format!("\"{shown}{}\"", if shown.len() < text.len() { "..." } else { "" })
}
