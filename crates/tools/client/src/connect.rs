//! Opening a connection.

use crate::{Endpoint, Explain, explain, passfile, tls};
use anyhow::{Context, Result, anyhow, ensure};
use postgres::config::{ChannelBinding, SslMode, SslNegotiation};
use postgres::error::SqlState;
use postgres::{Client, Config, NoTls};
use std::sync::mpsc;
use std::time::Duration;

impl Endpoint {
    /// Logs in at the first host that answers and fits `target_session_attrs`.
    pub fn connect(&self) -> Result<Client> {
        Ok(self.connect_to_one()?.0)
    }

    /// The same, and names that host alone, for further connections to the same server.
    pub fn connect_to_one(&self) -> Result<(Client, Self)> {
        let mut failure: Option<anyhow::Error> = None;
        for host in self.each_host() {
            let error = match host.connect_in_time() {
                Ok(client) => return Ok((client, host)),
                Err(error) => error,
            };
            let earlier = failure.map_or(String::new(), |earlier| format!("{earlier:#}\n"));
            failure = Some(error.context(format!("{earlier}could not connect to {host}")));
        }
        Err(failure.unwrap_or_else(|| anyhow!("there is no host to connect to")))
    }

    /// Asks the server to cancel what a connection to this endpoint's first host is running.
    pub fn cancel(&self, token: &postgres::CancelToken) -> Result<()> {
        token.cancel_query(tls::connector(self)?).explained()
    }

    fn number(&self, key: &str, default: u32) -> u32 {
        self.get(key).and_then(|value| value.parse().ok()).unwrap_or(default)
    }

    /// Zero means no limit.
    fn seconds(&self, key: &str, default: u32) -> Option<Duration> {
        Some(Duration::from_secs(self.number(key, default).into())).filter(|it| !it.is_zero())
    }

    fn connect_timeout(&self) -> Option<Duration> {
        self.seconds("connect_timeout", 10)
    }

    /// The driver's own timeout ends once TCP is up, but a frozen server gets that far.
    fn connect_in_time(&self) -> Result<Client> {
        let Some(limit) = self.connect_timeout() else { return self.log_in() };
        let (endpoint, (sender, receiver)) = (self.clone(), mpsc::channel());
        std::thread::Builder::new().spawn(move || drop(sender.send(endpoint.log_in())))?;
        receiver.recv_timeout(limit).map_err(|_| anyhow!("no answer in {} s", limit.as_secs()))?
    }

    fn log_in(&self) -> Result<Client> {
        let mut config = self.config()?;
        // A fault in the password file matters only if the server asks for a password.
        let password = match self.get("password") {
            Some(password) => Ok(Some(password.to_owned())),
            None => passfile::password(self),
        };
        if let Ok(Some(password)) = &password {
            config.password(password);
        }
        let mut client = self.negotiate(config).map_err(|error| {
            if error.root_cause().to_string() != "password missing" {
                return error;
            }
            let advice =
                || anyhow!("the server wants a password: set PGPASSWORD, or use ~/.pgpass");
            password.err().unwrap_or_else(advice)
        })?;
        self.check_kind(&mut client)?;
        Ok(client)
    }

    /// `allow` and `prefer` try the other way when the handshake fails or a rule refuses theirs.
    fn negotiate(&self, config: Config) -> Result<Client> {
        let plain = || config.clone().ssl_mode(SslMode::Disable).connect(NoTls).explained();
        let secure =
            |mode| config.clone().ssl_mode(mode).connect(tls::connector(self)?).explained();
        let may_differ = |error: &anyhow::Error| {
            crate::sqlstate(error) == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
                || error.to_string().contains("TLS handshake")
        };
        let retry = |error: anyhow::Error, other: &dyn Fn() -> Result<Client>| {
            if may_differ(&error) { other().map_err(|_| error) } else { Err(error) }
        };
        match tls::mode(self) {
            _ if self.host().starts_with('/') => plain(),
            "disable" => plain(),
            "allow" => plain().or_else(|error| retry(error, &|| secure(SslMode::Require))),
            "prefer" => secure(SslMode::Prefer).or_else(|error| retry(error, &plain)),
            _ => secure(SslMode::Require),
        }
    }

    fn config(&self) -> Result<Config> {
        let mut config = Config::new();
        config.host(self.host()).port(self.port()).user(&self.user()).dbname(&self.database());
        config.application_name(self.get("application_name").unwrap_or("unlatch"));
        if let Some(address) = self.get("hostaddr") {
            config.hostaddr(address.parse().context("hostaddr must be an IP address")?);
        }
        if let Some(options) = self.get("options") {
            config.options(options);
        }
        if let Some(limit) = self.connect_timeout() {
            config.connect_timeout(limit);
        }
        // Tools run unattended, so a vanished peer is noticed in half a minute, not two hours.
        config.keepalives(self.number("keepalives", 1) != 0);
        if let Some(idle) = self.seconds("keepalives_idle", 10) {
            config.keepalives_idle(idle);
        }
        if let Some(interval) = self.seconds("keepalives_interval", 5) {
            config.keepalives_interval(interval);
        }
        config.keepalives_retries(self.number("keepalives_count", 4).max(1));
        if let milliseconds @ 1.. = self.number("tcp_user_timeout", 0) {
            config.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
        }
        config.channel_binding(match self.get("channel_binding") {
            Some("disable") => ChannelBinding::Disable,
            Some("require") => ChannelBinding::Require,
            _ => ChannelBinding::Prefer,
        });
        if self.get("sslnegotiation") == Some("direct") {
            let is_required = !matches!(tls::mode(self), "disable" | "allow" | "prefer");
            ensure!(is_required, "sslnegotiation=direct needs sslmode=require or stricter");
            config.ssl_negotiation(SslNegotiation::Direct);
        }
        Ok(config)
    }

    fn check_kind(&self, client: &mut Client) -> Result<()> {
        let kind = self.get("target_session_attrs").unwrap_or("any");
        let question = match kind {
            "read-write" => "SELECT current_setting('transaction_read_only') = 'off'",
            "read-only" => "SELECT current_setting('transaction_read_only') = 'on'",
            "primary" => "SELECT NOT pg_is_in_recovery()",
            "standby" => "SELECT pg_is_in_recovery()",
            _ => return Ok(()),
        };
        let fits: bool = client.query_one(question, &[]).map_err(explain)?.try_get(0)?;
        ensure!(fits, "the server does not fit target_session_attrs={kind}");
        Ok(())
    }
}
