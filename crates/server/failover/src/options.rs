//! The part of the command line that makes a server a node of a cluster.

use anyhow::{Result, ensure};
use reqwest::Url;
use std::path::PathBuf;
use std::time::Duration;

/// A node's id must fit in an `application_name`.
const MAX_NAME_BYTES: usize = 46;

#[derive(Clone, clap::Args)]
#[group(id = "failover")]
#[command(next_help_heading = "Failover")]
pub struct Options {
    /// Be a node of a cluster, whose primary is chosen through these etcd servers.
    /// UNLATCH_ETCD_USER=NAME:PASSWORD logs in to them
    #[arg(long, value_name = "URL,...", value_delimiter = ',', value_parser = etcd_url)]
    #[arg(requires_all = ["cluster", "advertise"], conflicts_with = "follow")]
    pub(crate) etcd: Vec<Url>,

    /// The cluster's name, which is the same on all its nodes
    #[arg(long, value_name = "NAME", requires = "etcd", value_parser = name)]
    cluster: Option<String>,

    /// Where the other nodes reach this one
    #[arg(long, value_name = "HOST:PORT", requires = "etcd", value_parser = address)]
    advertise: Option<String>,

    /// This node's name [default: its address]
    #[arg(long, value_name = "NAME", requires = "etcd", value_parser = name)]
    node: Option<String>,

    /// The fewest replicas that a commit must reach
    #[arg(long, value_name = "COUNT", requires = "etcd", default_value_t = 1)]
    min_replicas: usize,

    /// How long a primary may be silent before another takes over
    #[arg(long, value_name = "SECONDS", requires = "etcd", default_value_t = 5)]
    #[arg(value_parser = clap::value_parser!(u64).range(2..=3600))]
    failover_timeout: u64,

    /// The certificates of the authorities that vouch for etcd [default: the system's]
    #[arg(long, value_name = "FILE", requires = "etcd")]
    pub(crate) etcd_cacert: Option<PathBuf>,

    /// A certificate to show etcd
    #[arg(long, value_name = "FILE", requires_all = ["etcd", "etcd_key"])]
    pub(crate) etcd_cert: Option<PathBuf>,

    /// That certificate's key
    #[arg(long, value_name = "FILE", requires = "etcd_cert")]
    pub(crate) etcd_key: Option<PathBuf>,
}

/// The numbers that decisions depend on.
#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pub min_replicas: usize,
    /// The lease's length. All other times are fractions of it.
    pub timeout: Duration,
}

impl Policy {
    /// How often a node looks at etcd.
    pub fn step(self) -> Duration {
        (self.timeout / 20).min(Duration::from_millis(250))
    }
}

impl Options {
    pub fn is_wanted(&self) -> bool {
        !self.etcd.is_empty()
    }

    pub(crate) fn cluster(&self) -> &str {
        self.cluster.as_deref().unwrap_or_default()
    }

    pub(crate) fn address(&self) -> &str {
        self.advertise.as_deref().unwrap_or_default()
    }

    pub(crate) fn node(&self) -> &str {
        let address = self.address();
        self.node.as_deref().unwrap_or(&address[..address.len().min(MAX_NAME_BYTES)])
    }

    pub(crate) fn policy(&self) -> Policy {
        let timeout = Duration::from_secs(self.failover_timeout);
        Policy { min_replicas: self.min_replicas, timeout }
    }
}

fn etcd_url(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or_else(|| anyhow::anyhow!("expected a URL such as http://10.0.0.1:2379"))?;
    ensure!(url.username().is_empty(), "a user and a password belong in UNLATCH_ETCD_USER");
    Ok(url)
}

fn name(text: &str) -> Result<String> {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.:".contains(it);
    ensure!(
        (1..=MAX_NAME_BYTES).contains(&text.len()) && text.chars().all(is_plain),
        "a name is up to {MAX_NAME_BYTES} letters, digits and the marks - _ . :"
    );
    Ok(text.to_owned())
}

/// It becomes part of a URL, so one from etcd passes here too.
pub(crate) fn address(text: &str) -> Result<String> {
    let (host, port) = text.rsplit_once(':').unwrap_or_default();
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.:[]".contains(it);
    ensure!(
        !host.is_empty() && host.chars().all(is_plain) && port.parse().is_ok_and(|it: u16| it > 0),
        "expected a host and a port, such as db1.example.com:5432"
    );
    ensure!(!["0.0.0.0", "[::]"].contains(&host), "no other node can connect to {host}");
    Ok(text.to_owned())
}
