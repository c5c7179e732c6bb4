//! Where a server is and how to log in: libpq's parameters, with its variables as defaults.

use crate::syntax;
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

const DEFAULT_PORT: u16 = 5432;
const SOCKET_DIRECTORIES: [&str; 2] = ["/var/run/postgresql", "/tmp"];

enum Values {
    Any,
    Number,
    OneOf(&'static [&'static str]),
    /// Ignoring it would connect elsewhere, or less safely, than was asked.
    Unsupported,
}
use Values::{Any, Number, OneOf, Unsupported};

const SSL_MODES: &[&str] = &["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
const SESSION_KINDS: &[&str] = &["any", "read-write", "read-only", "primary", "standby"];

/// Each parameter, with the variable that gives its default.
const PARAMETERS: &[(&str, Option<&str>, Values)] = &[
    ("host", Some("PGHOST"), Any),
    ("hostaddr", Some("PGHOSTADDR"), Any),
    ("port", Some("PGPORT"), Any),
    ("dbname", Some("PGDATABASE"), Any),
    ("user", Some("PGUSER"), Any),
    ("password", Some("PGPASSWORD"), Any),
    ("passfile", Some("PGPASSFILE"), Any),
    ("options", Some("PGOPTIONS"), Any),
    ("application_name", Some("PGAPPNAME"), Any),
    ("client_encoding", None, Any),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT"), Number),
    ("keepalives", None, Number),
    ("keepalives_idle", None, Number),
    ("keepalives_interval", None, Number),
    ("keepalives_count", None, Number),
    ("tcp_user_timeout", None, Number),
    ("sslmode", Some("PGSSLMODE"), OneOf(SSL_MODES)),
    ("sslnegotiation", Some("PGSSLNEGOTIATION"), OneOf(&["postgres", "direct"])),
    ("sslrootcert", Some("PGSSLROOTCERT"), Any),
    ("sslcert", Some("PGSSLCERT"), Any),
    ("sslkey", Some("PGSSLKEY"), Any),
    ("channel_binding", Some("PGCHANNELBINDING"), OneOf(&["disable", "prefer", "require"])),
    ("gssencmode", Some("PGGSSENCMODE"), OneOf(&["disable", "prefer"])),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS"), OneOf(SESSION_KINDS)),
    ("service", Some("PGSERVICE"), Unsupported),
    ("sslcrl", Some("PGSSLCRL"), Unsupported),
    ("sslcrldir", Some("PGSSLCRLDIR"), Unsupported),
    ("require_auth", Some("PGREQUIREAUTH"), Unsupported),
    ("requirepeer", Some("PGREQUIREPEER"), Unsupported),
];

pub(crate) fn is_key(key: &str) -> bool {
    PARAMETERS.iter().any(|(name, ..)| *name == key)
}

/// A connection string. Neither `Display` nor `Debug` shows its password.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Endpoint(BTreeMap<String, String>);

impl Endpoint {
    /// Reads a URL or `key=value` pairs. What it leaves out comes from the `PG*` variables.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_with(text, |name| env::var(name).ok())
    }

    pub(crate) fn parse_with(text: &str, variable: fn(&str) -> Option<String>) -> Result<Self> {
        let mut endpoint = Self(syntax::parse(text)?.into_iter().collect());
        for (key, name, _) in PARAMETERS {
            if let Some(value) = name.and_then(variable) {
                endpoint.0.entry((*key).to_owned()).or_insert(value);
            }
        }
        endpoint.0.retain(|_, value| !value.is_empty());
        endpoint.validate()?;
        Ok(endpoint)
    }

    fn validate(&self) -> Result<()> {
        for (key, value) in &self.0 {
            match PARAMETERS.iter().find(|(name, ..)| name == key) {
                None | Some((_, _, Unsupported)) => {
                    bail!("the connection parameter \"{key}\" is not supported")
                }
                Some((_, _, Number)) if value.parse::<u32>().is_err() => {
                    bail!("{key} must be a whole number")
                }
                Some((_, _, OneOf(values))) if !values.contains(&value.as_str()) => {
                    bail!("{key} must be one of {}", values.join(", "))
                }
                Some(_) => {}
            }
        }
        for port in self.list("port").into_iter().filter(|port| !port.is_empty()) {
            port.parse::<u16>().ok().context("the port must be a number up to 65535")?;
        }
        let (hosts, ports) = (self.host_count(), self.list("port").len());
        ensure!(ports <= 1 || ports == hosts, "there are {ports} ports for {hosts} hosts");
        Ok(())
    }

    /// A parameter, by libpq's name for it.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// Sets a parameter. An empty value unsets it.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        debug_assert!(is_key(key));
        self.0.insert(key.to_owned(), value.to_string());
        self.0.retain(|_, value| !value.is_empty());
        self
    }

    /// Sets a parameter unless the user has.
    #[must_use]
    pub fn or(self, key: &str, value: impl ToString) -> Self {
        if self.get(key).is_some() { self } else { self.with(key, value) }
    }

    pub fn user(&self) -> String {
        let own = || whoami::username().unwrap_or_else(|_| "postgres".to_owned());
        self.get("user").map_or_else(own, str::to_owned)
    }

    pub fn database(&self) -> String {
        self.get("dbname").map_or_else(|| self.user(), str::to_owned)
    }

    /// The first host: a name, an address, or the directory of a Unix socket.
    pub fn host(&self) -> &str {
        let first = |key| self.list(key).first().copied().filter(|host| !host.is_empty());
        first("host").or_else(|| first("hostaddr")).unwrap_or_else(|| {
            let socket = format!(".s.PGSQL.{}", self.port());
            let has_socket = |directory: &&str| Path::new(directory).join(&socket).exists();
            SOCKET_DIRECTORIES.into_iter().find(has_socket).unwrap_or("localhost")
        })
    }

    /// The first host's port.
    pub fn port(&self) -> u16 {
        self.list("port").first().and_then(|port| port.parse().ok()).unwrap_or(DEFAULT_PORT)
    }

    fn list(&self, key: &str) -> Vec<&str> {
        self.get(key).map_or(Vec::new(), |list| list.split(',').map(str::trim).collect())
    }

    fn host_count(&self) -> usize {
        self.list("host").len().max(self.list("hostaddr").len()).max(1)
    }

    /// One endpoint for each of the hosts, in order.
    pub fn each_host(&self) -> Vec<Self> {
        let ports = self.list("port");
        let one = |at: usize| {
            let nth = |key| self.list(key).get(at).copied().unwrap_or_default();
            let port = ports.get(at).or(ports.first()).copied().unwrap_or_default();
            let one = self.clone().with("host", nth("host")).with("hostaddr", nth("hostaddr"));
            one.with("port", port)
        };
        (0..self.host_count()).map(one).collect()
    }

    /// The file that a parameter names, or else the one under the home directory, if it exists.
    pub(crate) fn file(&self, key: &str, default: &str) -> Option<PathBuf> {
        let at_home = || Some(env::home_dir()?.join(default)).filter(|file| file.exists());
        self.get(key).map(PathBuf::from).or_else(at_home)
    }

    /// Every parameter but the password, as `key=value` pairs.
    pub fn without_password(&self) -> String {
        let pairs = self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        syntax::print(pairs.filter(|(key, _)| *key != "password"))
    }

    /// Makes a libpq program, such as pg_dump, connect here. The password goes in its environment.
    pub fn pass_to(&self, program: &mut Command) {
        for variable in PARAMETERS.iter().filter_map(|(_, variable, _)| *variable) {
            program.env_remove(variable);
        }
        program.envs(self.get("password").map(|password| ("PGPASSWORD", password)));
        let explicit = self.clone().or("user", self.user()).with("client_encoding", "");
        let explicit =
            if self.host_count() == 1 { explicit.or("host", self.host()) } else { explicit };
        program.arg("--no-password").arg(format!("--dbname={}", explicit.without_password()));
    }
}

impl std::str::FromStr for Endpoint {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let address = |one: &Self| match one.host() {
            host if host.contains(':') => format!("[{host}]:{}", one.port()),
            host => format!("{}:{}", host.replace('/', "%2F"), one.port()),
        };
        let hosts: Vec<_> = self.each_host().iter().map(address).collect();
        write!(out, "postgres://{}@{}/{}", self.user(), hosts.join(","), self.database())
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.without_password())
    }
}
