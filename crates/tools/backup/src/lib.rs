//! `unlatch backup`, and what `unlatch restore` needs of a store.
//!
//! | Object | Holds |
//! |---|---|
//! | `UNLATCH_BACKUPS` | the format's version, and whose backups these are |
//! | `parts/ID/N` | a backup's pages, and the log up to its moment |
//! | `backups/ID` | its manifest, which is written last |
//! | `log/LINE/N` | the segments of the archive, numbered without gaps |
//!
//! Invariants:
//! 1. An object appears whole or not at all, has a checksum, and never changes.
//! 2. A backup exists once its manifest does, and restores without the archive.
//! 3. A *line* is one unbroken log. A server that has gone another way, after a restore or a
//!    failover that lost commits, gets a new line, and so does one whose log has a gap.
//!
//! It must not know what pages or log records contain.

mod archiver;
mod background;
mod base;
mod contents;
mod moment;
mod prune;
mod records;
mod restore;
mod server;
mod store;

pub use restore::{Restore, RestoreOptions};

use anyhow::Result;
use contents::Contents;
use server::Server;
use std::num::NonZeroUsize;
use store::{Location, Store};
use unlatch_client::{ServerArguments, interrupt};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  unlatch backup /mnt/backups                   one backup of the server in ./data
  unlatch backup s3://bucket/shop --continuous  and every commit after it
  unlatch backup /mnt/backups postgres://postgres@db.example.com --keep 7
  unlatch backup /mnt/backups --list

S3 takes AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL.")]
pub struct Options {
    /// Where backups are kept: a directory, or s3://BUCKET/PREFIX
    #[arg(value_name = "STORE")]
    store: String,

    #[command(flatten)]
    server: ServerArguments,

    /// Keep running and archive the log, after taking a backup if the store needs one
    #[arg(long, group = "mode")]
    continuous: bool,

    /// Afterwards remove all but the newest N backups, and the log that they do not need
    #[arg(long, value_name = "N", conflicts_with_all = ["continuous", "list"])]
    keep: Option<NonZeroUsize>,

    /// Only remove what --keep says, and take no backup
    #[arg(long, group = "mode", requires = "keep")]
    prune: bool,

    /// Only show the backups, and the moments that can be restored
    #[arg(long, group = "mode")]
    list: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let location = Location::parse(&options.store)?;
    if options.list {
        let contents = Contents::read(&Store::open(location)?)?;
        print!("{contents}");
        anyhow::ensure!(contents.is_sound(), "the store is damaged");
        return Ok(());
    }
    let store = if options.prune {
        Store::open(location)?
    } else {
        interrupt::catch()?;
        let mut server = Server::connect(&options.server)?;
        let store = Store::open_for(location, server.cluster)?;
        if options.continuous {
            return archiver::run(&store, server, &options.server);
        }
        let line = Contents::read(&store)?.line_of(&server.source.describe()?);
        base::take(&store, &mut server, line, 0)?;
        store
    };
    options.keep.map_or(Ok(()), |keep| prune::prune(&store, keep))
}
