//! Running pg_dump, and reading the table of contents of its custom format.
//!
//! A plain script would not say where one object ends, nor what depends on it. In the archive a
//! number is a sign byte and then little-endian bytes, and a text is its length (-1 for none) and
//! then its bytes.

use crate::source::Source;
use anyhow::{Context, Result, bail, ensure};
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

/// The minor versions of the format that pg_dump 12 to 18 write.
const KNOWN_VERSIONS: std::ops::RangeInclusive<u8> = 14..=16;
const POST_DATA: i64 = 4;
const NO_SECTION: i64 = 1;

/// One object, as pg_dump describes it.
pub struct Entry {
    pub id: i64,
    pub oid: u32,
    /// `TABLE`, `FK CONSTRAINT`, `ACL` and so on.
    pub kind: String,
    pub schema: String,
    pub name: String,
    pub owner: String,
    pub tablespace: String,
    pub create: String,
    pub drop: String,
    pub follows_rows: bool,
    pub dependencies: Vec<i64>,
}

pub fn dump_schema(program: &Path, source: &Source) -> Result<Vec<Entry>> {
    check_version(program, source.major_version)?;
    let mut command = Command::new(program);
    source.endpoint_for_dump().pass_to(&mut command);
    command.args(["--format=custom", "--section=pre-data", "--section=post-data", "--no-blobs"]);
    command.args(["--encoding=UTF8", "--lock-wait-timeout=30000", "--snapshot", &source.snapshot]);
    let output = command.stdin(Stdio::null()).output().context("could not run pg_dump")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "pg_dump failed ({})\n{}", output.status, complaint.trim());
    eprint!("{complaint}");
    read(&output.stdout).context("could not read pg_dump's output")
}

fn check_version(program: &Path, needed: u32) -> Result<()> {
    let name = program.display();
    let advice = format!(
        "install PostgreSQL's client programs, version {needed} or later, or name pg_dump with --pg-dump"
    );
    let output = match Command::new(program).arg("--version").output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("{name} was not found: {advice}")
        }
        output => output.with_context(|| format!("could not run {name}"))?,
    };
    let text = String::from_utf8_lossy(&output.stdout);
    let version = text.strip_prefix("pg_dump (PostgreSQL) ").and_then(|version| {
        version.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok()
    });
    let version = version.with_context(|| format!("{name} is not pg_dump: {advice}"))?;
    ensure!(version >= needed, "{name} has version {version}, too old for the source: {advice}");
    Ok(())
}

struct Reader<'a> {
    rest: &'a [u8],
    version: u8,
    number_bytes: usize,
    offset_bytes: usize,
}

fn read(archive: &[u8]) -> Result<Vec<Entry>> {
    let [b'P', b'G', b'D', b'M', b'P', 1, version, _, number, offset, _, rest @ ..] = archive
    else {
        bail!("it is not an archive");
    };
    ensure!(
        KNOWN_VERSIONS.contains(version) && *number <= 4,
        "its format, 1.{version}, is not that of pg_dump 12 to 18"
    );
    let (number_bytes, offset_bytes) = (usize::from(*number), usize::from(*offset));
    let mut reader = Reader { rest, version: *version, number_bytes, offset_bytes };
    let compression = if *version >= 15 { 1 } else { 1 + number_bytes };
    let time = 7 * (1 + number_bytes);
    reader.take(compression + time)?;
    for _database_and_versions in 0..3 {
        reader.text()?;
    }
    let mut follows_rows = false;
    (0..reader.number()?).map(|_| reader.entry(&mut follows_rows)).collect()
}

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..length).context("it ends too soon")
    }

    fn number(&mut self) -> Result<i64> {
        let bytes = self.take(1 + self.number_bytes)?;
        let size = bytes[1..].iter().rev().fold(0, |size, byte| size << 8 | i64::from(*byte));
        Ok(if bytes[0] == 0 { size } else { -size })
    }

    fn optional_text(&mut self) -> Result<Option<String>> {
        let Ok(length) = usize::try_from(self.number()?) else { return Ok(None) };
        let text = str::from_utf8(self.take(length)?).context("the schema is not valid UTF-8")?;
        Ok(Some(text.to_owned()))
    }

    fn text(&mut self) -> Result<String> {
        Ok(self.optional_text()?.unwrap_or_default())
    }

    /// A comment has no section of its own, and stays in that of the entry before it.
    fn entry(&mut self, follows_rows: &mut bool) -> Result<Entry> {
        let (id, _has_data, _catalog) = (self.number()?, self.number()?, self.text()?);
        let (oid, name, kind) = (self.text()?.parse()?, self.text()?, self.text()?);
        match self.number()? {
            NO_SECTION => {}
            section => *follows_rows = section == POST_DATA,
        }
        let (create, drop, _copy) = (self.text()?, self.text()?, self.text()?);
        let (schema, tablespace, _access_method) = (self.text()?, self.text()?, self.text()?);
        if self.version >= 16 {
            let _relation_kind = self.number()?;
        }
        let (owner, _has_oids) = (self.text()?, self.text()?);
        let mut dependencies = Vec::new();
        while let Some(id) = self.optional_text()? {
            dependencies.push(id.parse()?);
        }
        let _data_offset = self.take(1 + self.offset_bytes)?;
        let follows_rows = *follows_rows;
        Ok(Entry {
            id,
            oid,
            kind,
            schema,
            name,
            owner,
            tablespace,
            create,
            drop,
            follows_rows,
            dependencies,
        })
    }
}
