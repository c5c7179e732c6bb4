//! COPY FROM STDIN, in the text and CSV formats. Each line is stored as soon as it is whole.

mod fields;
mod lines;

use crate::execution::Scope;
use crate::table::Writer;
use crate::{Host, Pooled};
use bumpalo::collections::Vec as ArenaVec;
use fields::bad;
use lines::Lines;
use unlatch_binder::CopyFormat;
use unlatch_catalog::Column;
use unlatch_planner::{CopyIn, StoredTable};
use unlatch_types::{Bump, Datum, Result, SqlError, SqlState, validate_text};

/// A line or a field in an error's context is cut to this.
const SHOWN_BYTES: usize = 100;
const LINES_PER_INTERRUPT_CHECK: u64 = 64;

/// Loads the client's data, and counts the rows.
pub fn run<'p>(
    plan: &'p CopyIn,
    table: &'p StoredTable,
    mut writer: Writer<'p>,
    scope: &Scope,
    host: &mut dyn Host,
) -> Result<u64> {
    host.start_copy(plan.columns.len())?;
    if plan.options.freeze {
        host.check_freeze(table.tree)?;
        writer.freeze();
    }
    let mut loader = Loader { plan, table, writer, place: String::new() };
    let mut lines = Lines::new(plan.options.format);
    loader.load(&mut lines, scope, host).map_err(|error| {
        let (name, number) = (&table.definition.name, lines.number());
        error.with_context(format_args!("COPY {name}, line {number}{}", loader.place))
    })
}

struct Loader<'p> {
    plan: &'p CopyIn,
    table: &'p StoredTable,
    writer: Writer<'p>,
    /// After an error, what it is about within the line.
    place: String,
}

impl Loader<'_> {
    fn load(&mut self, lines: &mut Lines, scope: &Scope, host: &mut dyn Host) -> Result<u64> {
        let options = &self.plan.options;
        let (mut arena, mut rows, mut is_header) =
            (Pooled::<Bump>::default(), 0u64, options.header);
        loop {
            let piece = host.copy_data()?;
            let is_last = piece.is_none();
            lines.push(piece.unwrap_or_default())?;
            while let Some(line) = lines.next_line(is_last)? {
                if line == b"\\." && options.format == CopyFormat::Text {
                    while !is_last && host.copy_data()?.is_some() {}
                    return Ok(rows);
                }
                let line = validate_text(line)?;
                if std::mem::take(&mut is_header) {
                    continue;
                }
                arena.reset();
                self.store(line, &Scope { arena: &arena, ..*scope }, host)?;
                rows += 1;
                if rows.is_multiple_of(LINES_PER_INTERRUPT_CHECK) {
                    host.check_interrupts()?;
                }
            }
            if is_last {
                return Ok(rows);
            }
        }
    }

    fn store(&mut self, line: &str, scope: &Scope, host: &mut dyn Host) -> Result<()> {
        let stored = self.parse(line, scope, host);
        let stored = stored.and_then(|values| self.writer.insert(values, scope.arena, host));
        stored.inspect_err(|error| {
            // PostgreSQL no longer has the line when it finds a duplicate.
            if self.place.is_empty() && error.state != SqlState::UNIQUE_VIOLATION {
                self.place = format!(": {}", quoted(line));
            }
        })
    }

    fn parse<'a>(
        &mut self,
        line: &'a str,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<&'a [Datum<'a>]>
    where
        Self: 'a,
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
            let Some(text) = *fields.get(position).ok_or_else(missing)? else { continue };
            values[at] = convert(column, text, arena, host).inspect_err(|_| {
                self.place = format!(", column {}: {}", column.name, quoted(text));
            })?;
        }
        for (at, default) in &plan.defaults {
            values[*at] = scope.value(default, host)?;
        }
        Ok(values)
    }
}

#[inline]
fn convert<'a>(
    column: &Column,
    text: &'a str,
    arena: &'a Bump,
    host: &dyn Host,
) -> Result<Datum<'a>, SqlError> {
    column.ty.apply_typmod(
        column.ty.parse_text_for(column.typmod, text, host, arena)?,
        column.typmod,
        false,
        arena,
    )
}

fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    format!("\"{shown}{}\"", if shown.len() < text.len() { "..." } else { "" })
}
