//! `unlatch serve`.

use crate::directory::{DataDirectory, PASSWORD_VARIABLE};
use crate::listen;
use anyhow::{Context, Result, anyhow};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::net::SocketAddr;
use std::path::PathBuf;
use unlatch_connection::Server;
use unlatch_runtime::Runtime;
use unlatch_session::{Config, Database};
use unlatch_types::SqlError;

#[derive(clap::Args)]
pub struct Options {
    /// The data directory, which is created if it is missing
    #[arg(short = 'D', long = "data", value_name = "DIR", default_value = "data")]
    directory: PathBuf,

    /// The TCP port; 0 picks a free one [default: 5432]
    #[arg(short, long)]
    port: Option<u16>,

    /// A setting, with PostgreSQL's name and units, such as shared_buffers=1GB
    #[arg(short = 'c', value_name = "NAME=VALUE", value_parser = split_setting)]
    settings: Vec<(String, String)>,
}

fn split_setting(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub fn run(options: &Options) -> Result<()> {
    // What is easiest to get wrong comes first, so that a mistake leaves no directory behind.
    let mut config = Config::default();
    for (name, value) in &options.settings {
        config.set(name, value).map_err(explain)?;
    }
    if let Some(port) = options.port {
        config.set("port", &port.to_string()).map_err(explain)?;
    }
    let mut config =
        config.with_files(&std::path::absolute(&options.directory)?).map_err(explain)?;
    let (listeners, address) = listen::bind(config.listen_addresses(), config.port())?;
    config.settle("port", &address.port().to_string()).map_err(explain)?;

    let (directory, files) = DataDirectory::open(&options.directory)?;
    Config::write_sample_file(&options.directory).context("could not write postgresql.conf")?;
    crate::allocator::overflow_into(&options.directory)?;
    let workers = config.workers();
    let mut is_new = false;
    let verifier = || {
        is_new = true;
        let password = directory.first_password();
        let password = password.map_err(|error| SqlError::internal(format!("{error:#}")))?;
        unlatch_session::verifier_for(&password)
    };
    let database = Database::open(files, config, verifier)
        .map_err(explain)
        .with_context(|| format!("could not open \"{}\"", options.directory.display()))?;
    if !is_new && std::env::var_os(PASSWORD_VARIABLE).is_some() {
        tracing::info!("{PASSWORD_VARIABLE} is not used: the data directory has its password");
    }

    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM]).context("could not catch signals")?;
    let server = Server::new(database.clone())?;
    let runtime = Runtime::start(workers, listeners, move |peer| Box::new(server.accept(peer)))
        .context("could not start the workers")?;
    // Only tools need this, so a full disk must not keep the server from starting.
    let _advertised = unlatch_client::Advertisement::publish(&options.directory, address).ok();
    announce(&directory, address);

    for _ in signals.forever().take_while(|&signal| signal == SIGHUP) {
        // It has logged any failure.
        let _ = database.reload();
    }
    tracing::info!("stopping");
    database.terminate_sessions();
    runtime.stop();
    database.close().map_err(explain).context("could not write the last checkpoint")?;
    tracing::info!("stopped");
    Ok(())
}

fn announce(directory: &DataDirectory, address: SocketAddr) {
    let (version, ip, port) = (env!("CARGO_PKG_VERSION"), address.ip(), address.port());
    let host = if ip.is_unspecified() { "localhost".to_owned() } else { ip.to_string() };
    let password = directory.password_file().map_or(String::new(), |file| {
        format!("PGPASSWORD=$(cat '{}') ", file.display().to_string().replace('\'', r"'\''"))
    });
    tracing::info!(
        "Unlatch {version} is ready on {address}. Connect with:\n\n    \
        {password}psql -h {host} -p {port} -U postgres\n"
    );
}

pub fn explain(error: SqlError) -> anyhow::Error {
    let lines = [Some(error.message.as_str()), error.detail.as_deref(), error.hint.as_deref()];
    anyhow!(lines.into_iter().flatten().collect::<Vec<_>>().join("\n"))
}
