//! `unlatch import`: a PostgreSQL database, from one snapshot, into Unlatch.
//!
//! pg_dump writes the schema. A rehearsal on a throw-away server finds what Unlatch cannot take.
//! The copy is then built under another name, compared with the source, and renamed.
//!
//! It is a client of both servers, and must not know their insides.

mod archive;
mod hindrances;
mod parallel;
mod private;
mod roles;
mod rows;
mod schema;
mod session;
mod source;
mod staging;
mod survey;
mod tables;

use anyhow::{Result, ensure};
use private::PrivateServer;
use schema::{Schema, Stage};
use source::Source;
use staging::Staging;
use std::path::PathBuf;
use unlatch_client::{Endpoint, interrupt};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  unlatch import postgres://me@db.example.com/shop --check
  unlatch import postgres://me@db.example.com/shop
  unlatch import postgres://me@db.example.com/shop --to postgres://postgres@localhost:5433

Passwords are best kept in ~/.pgpass, or for one server in PGPASSWORD.")]
pub struct Options {
    /// The database to copy, as postgres://USER@HOST:PORT/DATABASE
    #[arg(value_name = "SOURCE")]
    source: Endpoint,

    /// Only list what Unlatch cannot take, and fail if there is any
    #[arg(long)]
    check: bool,

    /// The data directory to import into, with or without its server running; created if missing
    #[arg(short = 'D', long = "data", value_name = "DIR", default_value = "data")]
    directory: PathBuf,

    /// A running Unlatch to import into, instead of a data directory
    #[arg(long, value_name = "URL", conflicts_with = "directory")]
    to: Option<Endpoint>,

    /// The name of the new database [default: the one in --to, or else the source's]
    #[arg(long, value_name = "NAME")]
    database: Option<String>,

    /// Leave out the objects that Unlatch cannot take, and import the rest
    #[arg(long)]
    skip_unsupported: bool,

    /// Connections to each server
    #[arg(short, long, default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..=64))]
    jobs: u8,

    /// The pg_dump to run, which must be as new as the source
    #[arg(long, value_name = "PATH", default_value = "pg_dump")]
    pg_dump: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    interrupt::catch()?;
    let mut source = Source::open(&options.source)?;
    let entries = archive::dump_schema(&options.pg_dump, &source)?;
    let mut schema = Schema::new(roles::read(&mut source, &entries)?, entries);

    let survey = survey::conduct(&mut source, &schema)?;
    print!("{survey}");
    if survey.is_clear() {
        println!("Unlatch can take every object of {}.", source.endpoint);
    }
    ensure!(
        survey.is_clear() || (options.skip_unsupported && !options.check),
        "nothing was copied; --skip-unsupported imports all but the objects listed"
    );
    if options.check {
        return Ok(());
    }
    schema.leave_out(&survey.refused);

    let named = options.to.as_ref().and_then(|to| to.get("dbname"));
    let name = options.database.as_deref().or(named).map_or(source.endpoint.database(), Into::into);
    let (server, private) = destination(options)?;
    let summary = copy(&mut source, &schema, &server, &name, options.jobs.into())?;
    let omissions = if survey.is_clear() { "" } else { ", without the objects listed above" };
    println!("Imported {summary} into the database \"{name}\"{omissions}.");
    println!("Every table's row count and checksum match the source's.");
    if let Some(private) = private {
        private.stop()?;
        println!("Start the server with: unlatch serve -D {}", options.directory.display());
    }
    Ok(())
}

fn destination(options: &Options) -> Result<(Endpoint, Option<PrivateServer>)> {
    if let Some(to) = &options.to {
        return Ok((to.clone(), None));
    }
    if let Some(running) = Endpoint::local(&options.directory)? {
        return Ok((running, None));
    }
    let private = PrivateServer::start(&options.directory, &[])?;
    Ok((private.endpoint.clone(), Some(private)))
}

/// Says how much it copied.
fn copy(
    source: &mut Source,
    schema: &Schema,
    server: &Endpoint,
    name: &str,
    jobs: usize,
) -> Result<String> {
    let tables = tables::list(source, schema, jobs)?;
    let connection_limit = source.connection_limit()?;
    let mut staging = Staging::create(server, name)?;
    staging.create_roles(schema)?;
    let target = staging.endpoint.clone();
    schema.apply(Stage::BeforeRows, &target, 1)?.finish();
    let expected = rows::copy(source, &target, &tables, jobs)?;
    tables::copy_sequences(source, schema, &target)?;
    source.release()?;
    schema.apply(Stage::AfterRows, &target, jobs)?.finish();
    rows::compare(&target, &tables, &expected, jobs)?;
    for stage in [Stage::Privileges, Stage::Refresh, Stage::Database] {
        schema.apply(stage, &target, 1)?;
    }
    staging.publish(connection_limit)?;
    let rows: u64 = expected.iter().map(|digests| digests.stored.rows).sum();
    Ok(format!("{} with {}", counted(tables.len() as u64, "table"), counted(rows, "row")))
}

fn counted(count: u64, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
