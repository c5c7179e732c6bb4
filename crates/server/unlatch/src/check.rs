//! `unlatch check`.

use crate::directory::DataDirectory;
use crate::serve::explain;
use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use std::path::PathBuf;
use std::sync::Arc;
use unlatch_base::fs::OsFileSystem;
use unlatch_session::{Config, Step};

const EXAMPLES: &str = "\
Examples:
  unlatch check                       Verify ./data
  unlatch check -D /var/lib/unlatch   Verify another directory";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The data directory, whose server must be stopped
    #[arg(short = 'D', long = "data", value_name = "DIR", default_value = "data")]
    directory: PathBuf,
}

pub fn run(Options { directory }: &Options) -> Result<()> {
    let (_, files) = DataDirectory::open_existing(directory)?;
    verify(files)?;
    println!("\"{}\" is sound.", directory.display());
    Ok(())
}

pub fn verify(files: Arc<OsFileSystem>) -> Result<()> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len}")?;
    let bar = ProgressBar::no_length().with_style(style);
    let outcome = unlatch_session::check(files, Config::default(), &mut |step| {
        let Step { subject, done, total } = step;
        if done == 1 {
            bar.set_message(subject.to_owned());
            bar.set_length(total);
        }
        bar.set_position(done);
    });
    bar.finish_and_clear();
    outcome.map_err(explain)
}
