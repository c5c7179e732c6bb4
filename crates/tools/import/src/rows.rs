//! Copying rows, and comparing what arrived with what was sent.

use crate::source::Source;
use crate::tables::{Slice, Table};
use crate::{parallel, session};
use anyhow::{Context, Result, ensure};
use postgres::Client;
use std::cmp::Reverse;
use std::hash::{DefaultHasher, Hasher};
use std::io::{BufRead, BufWriter, Write};
use std::sync::{Mutex, PoisonError};
use unlatch_client::{Endpoint, Explain, Progress, Unit, interrupt};

const BINARY_HEADER_BYTES: usize = 19;
const BINARY_TRAILER: &[u8] = &[0xff, 0xff];
const ROWS_BETWEEN_REPORTS: u64 = 1024;

/// Of a set of rows, in any order. A sum, since with XOR equal rows would cancel out.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Digest {
    pub rows: u64,
    checksum: u64,
}

impl Digest {
    fn of(row: &[u8]) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(row);
        Self { rows: 1, checksum: hasher.finish() }
    }

    fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.checksum = self.checksum.wrapping_add(other.checksum);
    }
}

#[derive(Clone, Copy, Default)]
pub struct Digests {
    pub stored: Digest,
    /// With the generated columns, if there are any.
    whole: Digest,
}

fn format(table: &Table) -> &'static str {
    if table.is_binary { "(FORMAT binary)" } else { "(FORMAT text)" }
}

/// Reads `SELECT {selection}`, and passes COPY's bytes on. Each of its messages is one row.
fn read(
    client: &mut Client,
    table: &Table,
    selection: &str,
    progress: Option<&Progress>,
    out: &mut impl Write,
) -> Result<Digest> {
    let sql = format!("COPY (SELECT {selection}) TO STDOUT {}", format(table));
    let mut messages = client.copy_out(&sql).explained()?;
    let mut header = if table.is_binary { BINARY_HEADER_BYTES } else { 0 };
    let mut digest = Digest::default();
    let report = |rows| progress.into_iter().for_each(|progress| progress.advance(rows));
    while let message @ [_, ..] = messages.fill_buf().explained()? {
        out.write_all(message).explained()?;
        let row =
            message.get(std::mem::take(&mut header)..).context("COPY sent a broken header")?;
        if !row.is_empty() && row != BINARY_TRAILER {
            digest.add(Digest::of(row));
            if digest.rows % ROWS_BETWEEN_REPORTS == 0 {
                report(ROWS_BETWEEN_REPORTS);
                interrupt::check()?;
            }
        }
        let length = message.len();
        messages.consume(length);
    }
    report(digest.rows % ROWS_BETWEEN_REPORTS);
    Ok(digest)
}

/// Gives the digests of each table, as the source has it.
pub fn copy(
    source: &Source,
    target: &Endpoint,
    tables: &[Table],
    jobs: usize,
) -> Result<Vec<Digests>> {
    let digests: Vec<_> = tables.iter().map(|_| Mutex::new(Digests::default())).collect();
    let mut tasks = Vec::new();
    for (table, sum) in tables.iter().zip(&digests) {
        tasks.extend(table.slices.iter().map(|slice| (table, slice, sum)));
    }
    tasks.sort_by_key(|(_, slice, _)| Reverse(slice.pages));
    let estimate = Some(tables.iter().map(|table| table.rows).sum()).filter(|rows| *rows > 0);
    let progress = Progress::start("Copying", Unit::Count("rows"), estimate);
    let reader = source.readers();
    let connect = || {
        let mut writer = session::open(target)?;
        writer.batch_execute(session::USUAL_SEARCH_PATH).explained()?;
        Ok((reader()?, writer))
    };
    parallel::run(&tasks, jobs, connect, |(reader, writer), (table, slice, sum)| {
        progress.working_on(&table.name);
        let Digests { stored, whole } = copy_slice(reader, writer, table, slice, &progress)
            .with_context(|| format!("could not copy {}", table.name))?;
        let mut sum = sum.lock().unwrap_or_else(PoisonError::into_inner);
        sum.stored.add(stored);
        sum.whole.add(whole);
        Ok(())
    })?;
    progress.finish();
    Ok(digests
        .into_iter()
        .map(|sum| sum.into_inner().unwrap_or_else(PoisonError::into_inner))
        .collect())
}

fn copy_slice(
    reader: &mut Client,
    writer: &mut Client,
    table: &Table,
    Slice { from, .. }: &Slice,
    progress: &Progress,
) -> Result<Digests> {
    let Table { name, stored, .. } = table;
    let columns = if stored.is_empty() { String::new() } else { format!("({stored})") };
    let load = writer.copy_in(&format!("COPY {name} {columns} FROM STDIN {}", format(table)));
    let mut load = BufWriter::with_capacity(128 << 10, load.explained()?);
    let stored = read(reader, table, &format!("{stored} FROM {from}"), Some(progress), &mut load)?;
    load.into_inner().map_err(|error| error.into_error()).explained()?.finish().explained()?;
    let whole = table.whole.as_ref().map(|columns| {
        read(reader, table, &format!("{columns} FROM {from}"), None, &mut std::io::sink())
    });
    Ok(Digests { stored, whole: whole.transpose()?.unwrap_or_default() })
}

/// Reads every table back.
pub fn compare(
    target: &Endpoint,
    tables: &[Table],
    expected: &[Digests],
    jobs: usize,
) -> Result<()> {
    let mut tasks: Vec<_> = tables.iter().zip(expected).collect();
    tasks.sort_by_key(|(_, expected)| Reverse(expected.stored.rows));
    let total = expected.iter().map(|digests| digests.stored.rows).sum();
    let progress = Progress::start("Comparing", Unit::Count("rows"), Some(total));
    parallel::run(
        &tasks,
        jobs,
        || session::open(target),
        |client, (table, expected)| {
            let name = &table.name;
            progress.working_on(name);
            let only = if table.is_routed { "" } else { "ONLY" };
            let mut digest = |columns: &str, progress| {
                read(
                    client,
                    table,
                    &format!("{columns} FROM {only} {name}"),
                    progress,
                    &mut std::io::sink(),
                )
                .with_context(|| format!("could not read {name} back"))
            };
            let (found, sent) = (digest(&table.stored, Some(&progress))?, expected.stored);
            ensure!(
                found.rows == sent.rows,
                "{name} has {} rows, and {} in the source",
                found.rows,
                sent.rows
            );
            ensure!(found == sent, "the checksum of {name} is not the source's");
            if let Some(columns) = &table.whole
                && digest(columns, None)? != expected.whole
            {
                // Not an error: any copy computes them anew, and the locale or a routine may have changed.
                progress.note(&format!(
                    "warning: the generated columns of {name} have other values than in the source"
                ));
            }
            Ok(())
        },
    )?;
    progress.finish();
    Ok(())
}
