//! `unlatch serve`.

use crate::directory::{DataDirectory, PASSWORD_VARIABLE};
use crate::temporary::{self, Temporary};
use crate::{listen, log, role, systemd};
use anyhow::{Context, Result, anyhow};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::io::Write;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use unlatch_base::fs::OsFileSystem;
use unlatch_connection::Server;
use unlatch_runtime::Runtime;
use unlatch_session::{Config, Database};
use unlatch_types::SqlError;

const EXAMPLES: &str = "\
A new data directory gets the superuser and the database \"postgres\", and a commented
postgresql.conf. The password comes from UNLATCH_PASSWORD, or is generated and stored in
DIR/password. SIGHUP reloads the settings.

Examples:
  unlatch serve                                       Serve ./data on port 5432
  unlatch serve -D /srv/db -p 5433 -c work_mem=64MB   Choose the directory, the port and a setting
  unlatch serve -c log_destination=jsonlog            Log in JSON
  unlatch serve --follow postgres://db1               Be a read-only replica of another server
  unlatch serve --temp                                Serve a throw-away database, and print its URL";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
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

    /// Serve a new database on a free port, print its URL, and remove it at the end
    #[arg(long, conflicts_with_all = ["directory", "follow", "etcd"])]
    temp: bool,

    #[command(flatten)]
    role: role::Options,
}

/// An error in the settings, which trying again cannot cure.
#[derive(Debug)]
pub struct Mistake(anyhow::Error);

impl std::fmt::Display for Mistake {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

impl std::error::Error for Mistake {}

fn split_setting(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub fn run(options: &Options) -> Result<()> {
    // A reload that is asked for during recovery waits. The other signals still end that at once.
    let mut signals = Signals::new([SIGHUP]).context("could not catch signals")?;
    let mut temporary = options.temp.then(Temporary::create).transpose()?;
    let path = temporary.as_ref().map_or(&*options.directory, Temporary::path).to_owned();

    // What is easiest to get wrong comes first, so that a mistake leaves no directory behind.
    let config = configure(options, &std::path::absolute(&path)?);
    let mut config = config.map_err(|error| Mistake(explain(error)))?;
    log::start_serving(&config).context("could not start the log")?;
    config.log_those_without_effect();
    let (mut listeners, address) = listen::bind(config.listen_addresses(), config.port())?;
    let scrapers = crate::metrics::bind(&config.prometheus_address)?;
    let port = address.map_or(config.port(), |it| it.port());
    config.settle("port", &port.to_string()).map_err(explain)?;

    let (directory, files) = claim_directory(&path, temporary.as_mut())?;
    let create =
        |config| open_database(&directory, files.clone(), config)?.close().map_err(explain);
    let plan = options.role.prepare((&path, &*files), &mut config, &mut listeners, create)?;
    if !options.temp {
        unlatch_connection::write_default_rules(&config);
    }
    let sockets = listen::bind_files(&config, &mut listeners)?;
    let workers = config.workers();
    let database = open_database(&directory, files, config)
        .with_context(|| format!("could not open \"{}\"", path.display()))?;

    let node = unlatch_node::Node::start(&database, &path)?;
    let agent = plan.carry_out(&node, &database)?;

    for signal in [SIGINT, SIGTERM] {
        signals.add_signal(signal).context("could not catch signals")?;
    }
    database.start_sampling().map_err(explain)?;
    crate::metrics::serve(scrapers, &database)?;
    let server = Server::new(database.clone()).map_err(|error| Mistake(explain(error)))?;
    let runtime = Runtime::start(workers, listeners, move |peer| Box::new(server.accept(peer)))
        .context("could not start the workers")?;
    // Only tools need this, so a full disk must not keep the server from starting.
    let (ip, socket) = (address.map(|it| it.ip()), sockets.first().map(|it| it.path.as_path()));
    let _advertised = unlatch_client::Advertisement::publish(&path, port, ip, socket);
    listen::warn_of_file_limit(&database.config());
    match address {
        Some(address) => announce(&directory, address)?,
        None => sockets.iter().for_each(|socket| socket.announce(port)),
    }

    reload_until_stopped(&mut signals, &database);
    unlatch_node::forgo_restarts();
    let farewell = agent.map(unlatch_failover::Agent::stop);
    database.terminate_sessions();
    drop(farewell);
    node.stop();
    runtime.stop();
    database.close().map_err(explain).context("could not write the last checkpoint")?;
    tracing::info!("stopped");
    Ok(())
}

fn configure(options: &Options, directory: &Path) -> Result<Config, SqlError> {
    let mut config = Config::default();
    for (name, value) in temporary::SETTINGS.into_iter().filter(|_| options.temp) {
        config.set(name, value)?;
    }
    for (name, value) in &options.settings {
        config.set(name, value)?;
    }
    if let Some(port) = options.port {
        config.set("port", &port.to_string())?;
    }
    config.with_files(directory)
}

fn claim_directory(
    path: &Path,
    temporary: Option<&mut Temporary>,
) -> Result<(DataDirectory, Arc<OsFileSystem>)> {
    let claimed = DataDirectory::open(path, temporary.is_some())?;
    if let Some(temporary) = temporary {
        temporary.start_janitor().context("could not start the janitor")?;
    } else if let Err(error) = Config::write_sample_file(path) {
        tracing::warn!("could not write postgresql.conf: {error}");
    }
    crate::allocator::overflow_into(path)?;
    Ok(claimed)
}

fn open_database(
    directory: &DataDirectory,
    files: Arc<OsFileSystem>,
    config: Config,
) -> Result<Arc<Database>> {
    let mut is_new = false;
    let verifier = || {
        is_new = true;
        let password = directory.first_password();
        let password = password.map_err(|error| SqlError::internal(format!("{error:#}")))?;
        unlatch_session::verifier_for(&password)
    };
    let database = Database::open(files, config, verifier).map_err(explain)?;
    if !is_new && !database.engine().is_replica() && std::env::var_os(PASSWORD_VARIABLE).is_some() {
        tracing::info!("{PASSWORD_VARIABLE} is not used: the data directory has its password");
    }
    database.on_reload(|config| {
        let config = config.clone();
        Ok(move || log::follow(&config))
    });
    Ok(database)
}

fn reload_until_stopped(signals: &mut Signals, database: &Database) {
    systemd::notify("READY=1");
    for _ in signals.forever().take_while(|&signal| signal == SIGHUP) {
        // It has logged any failure.
        let _ = database.reload();
    }
    tracing::info!("stopping");
    systemd::notify("STOPPING=1");
}

fn announce(directory: &DataDirectory, address: SocketAddr) -> Result<()> {
    let (version, ip, port) = (env!("CARGO_PKG_VERSION"), address.ip(), address.port());
    let host = if ip.is_unspecified() { "localhost".to_owned() } else { ip.to_string() };
    let file = directory.password_file();
    let password = file.as_ref().map_or(String::new(), |file| {
        format!("PGPASSWORD=$(cat '{}') ", file.display().to_string().replace('\'', r"'\''"))
    });
    let connect_with = format!("{password}psql -h {host} -p {port} -U postgres");
    tracing::info!(connect_with, "Unlatch {version} is ready on {address}");
    if let Some(file) = file.filter(|_| directory.is_temporary) {
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        let password = std::fs::read_to_string(file)?;
        let url = format!("postgresql://postgres:{}@{host}:{port}/postgres", password.trim_end());
        writeln!(std::io::stdout(), "{url}").context("could not print the URL")?;
    }
    Ok(())
}

pub fn explain(error: SqlError) -> anyhow::Error {
    let lines = [Some(error.message.as_str()), error.detail.as_deref(), error.hint.as_deref()];
    anyhow!(lines.into_iter().flatten().collect::<Vec<_>>().join("\n"))
}
