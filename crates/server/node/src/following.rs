//! Getting the log from a primary, for as long as that is wanted.

use crate::copies::NewCopy;
use crate::{Node, lock};
use anyhow::{Result, anyhow, ensure};
use std::net::IpAddr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, MutexGuard};
use std::time::Duration;
use unlatch_client::Endpoint;
use unlatch_session::{Config, Upstream};
use unlatch_stream::{Break, Source};
use unlatch_types::Timestamp;

/// The primary answers a poll within this time, so that each side knows the other to be alive.
const LONGEST_POLL: Duration = Duration::from_secs(1);
/// While there is log that may not be applied yet, or whose applying the primary has not heard of.
const SHORTEST_POLL: Duration = Duration::from_millis(1);
/// A connection that has been silent so long is given up.
const SILENCE: Duration = Duration::from_secs(15);

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Fills in what a URL may leave out. Beyond this machine that includes asking for TLS.
pub fn complete(primary: &Endpoint, config: &Config) -> Endpoint {
    let is_local = |host: &Endpoint| {
        let name = host.get("hostaddr").unwrap_or(host.host());
        let is_loopback = name.parse::<IpAddr>().is_ok_and(|it| it.is_loopback());
        is_loopback || name == "localhost" || name.starts_with('/')
    };
    let name = config.show("cluster_name").filter(|it| !it.is_empty());
    let name = name.unwrap_or_else(|| "walreceiver".to_owned());
    let primary = primary.clone().or("user", "postgres").or("application_name", name);
    // The system's roots make the default stricter still.
    let is_settled = primary.get("sslrootcert") == Some("system");
    let is_settled = is_settled || primary.each_host().iter().all(is_local);
    if is_settled { primary } else { primary.or("sslmode", "require") }
}

/// Connects to a server, if it has the same cluster's data.
pub fn connect(primary: &Endpoint, cluster: u64) -> Result<Source> {
    let mut source = Source::connect(primary)?;
    ensure!(
        source.describe()?.cluster == cluster,
        "{} belongs to a different cluster. To follow it, use an empty data directory",
        source.server()
    );
    Ok(source)
}

impl Node {
    /// The lock under which it may write, if it is still this turn.
    fn during(&self, turn: u64) -> Result<MutexGuard<'_, u64>> {
        Some(lock(&self.turn))
            .filter(|now| **now == turn)
            .ok_or_else(|| anyhow!("no longer wanted"))
    }

    pub(crate) fn keep_following(self: Arc<Self>, primary: &Endpoint, mut turn: u64) {
        let (mut pause, mut last_complaint) = (FIRST_PAUSE, String::new());
        loop {
            let complaint = format!("{:#}", self.attempt(primary, turn));
            // A new turn shuts out the attempt's thread, which may yet get an answer.
            let Ok(mut now) = self.during(turn) else { return };
            (*now, turn) = (turn + 1, turn + 1);
            let had_connected = lock(&self.upstream).take().is_some();
            drop(now);
            if had_connected || complaint != last_complaint {
                tracing::warn!("cannot follow {primary}, and will keep trying: {complaint}");
            }
            pause = if had_connected { FIRST_PAUSE } else { LONGEST_PAUSE.min(2 * pause) };
            last_complaint = complaint;
            std::thread::sleep(pause);
        }
    }

    /// Follows over one connection, and returns why that ended. The driver cannot time a request
    /// out, so it runs on a thread that can be left behind.
    fn attempt(self: &Arc<Self>, primary: &Endpoint, turn: u64) -> anyhow::Error {
        let (node, primary, (report, outcome)) =
            (Arc::clone(self), primary.clone(), mpsc::channel());
        let thread = std::thread::Builder::new().name("receiver".to_owned());
        if let Err(error) =
            thread.spawn(move || drop(report.send(node.follow_once(&primary, turn))))
        {
            return error.into();
        }
        loop {
            let is_silent = |upstream: &Upstream| {
                Timestamp::now().0 - upstream.heard_at.0 > SILENCE.as_micros() as i64
            };
            match outcome.recv_timeout(LONGEST_POLL) {
                Ok(Err(error)) => return error,
                Err(RecvTimeoutError::Timeout) if self.during(turn).is_ok() => {}
                _ => return anyhow!("the receiver has ended"),
            }
            if lock(&self.upstream).as_ref().is_some_and(is_silent) {
                return anyhow!("no answer in {} s", SILENCE.as_secs());
            }
        }
    }

    fn follow_once(&self, primary: &Endpoint, turn: u64) -> Result<()> {
        drop(self.during(turn)?);
        let mut source = connect(primary, self.describe().cluster)?;
        let Err(error) = self.stream(&mut source, turn);
        let reason = error.downcast::<Break>()?;
        self.during(turn).map(|_turn| *lock(&self.upstream) = None)?;
        tracing::warn!("taking a new copy of {}: {reason}", source.server());
        if reason == Break::Diverged {
            self.during(turn).map(|_turn| self.admit_clients(false))?;
        }
        let copy = NewCopy::take(&self.directory, &mut source, &|| self.during(turn).map(drop))?;
        let _turn = self.during(turn)?;
        copy.make_ready(reason == Break::Diverged)?;
        self.restart()
    }

    fn stream(&self, source: &mut Source, turn: u64) -> Result<std::convert::Infallible> {
        let (mut receiver, mut wait) = (self.engine().receiver(), Duration::ZERO);
        let mut is_confirmed = false;
        loop {
            let poll = receiver.poll(wait);
            let delivery = source.poll(poll)?;
            let _turn = self.during(turn)?;
            receiver.receive(&delivery)?;
            let (received, settled) = (delivery.piece.end().position, delivery.settled);
            let applicable = received.min(settled).0;
            if self.settled.fetch_max(applicable, SeqCst) < applicable {
                self.applying.wake();
            }
            wait = match poll.applied {
                _ if !delivery.piece.is_empty() => SHORTEST_POLL,
                Some(applied) if applied < received || !is_confirmed => {
                    (2 * wait).clamp(SHORTEST_POLL, LONGEST_POLL)
                }
                _ => LONGEST_POLL,
            };
            // A replica that lags behind this one has yet to compare their histories. And a start
            // shows all the log that it finds, which the primary may have without its being settled.
            let stands = delivery.end >= received && settled >= self.engine().log_visible();
            if stands && !std::mem::replace(&mut is_confirmed, true) {
                self.admit_clients(true);
            }
            let mut upstream = lock(&self.upstream);
            let upstream = upstream.get_or_insert_with(|| {
                let (server, start) = (source.server(), poll.after.position);
                tracing::info!("following {server} from {start}");
                Upstream {
                    host: server.host().to_owned(),
                    port: server.port(),
                    connection_string: server.without_password(),
                    slot: poll.slot,
                    start,
                    end: start,
                    heard_at: Timestamp::now(),
                }
            });
            (upstream.end, upstream.heard_at) = (delivery.end, Timestamp::now());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_primary_on_this_machine_is_followed_without_tls_unless_the_url_says_so() {
        for (parameters, expected) in [
            (&[("host", "localhost,::1,127.0.0.9,/tmp")][..], None),
            (&[("host", "db1")], Some("require")),
            (&[("host", "localhost,db1")], Some("require")),
            (&[("host", "localhost"), ("hostaddr", "192.0.2.1")], Some("require")),
            (&[("host", "db1"), ("sslmode", "disable")], Some("disable")),
        ] {
            let given =
                parameters.iter().fold(Endpoint::default(), |it, (key, value)| it.with(key, value));
            assert_eq!(complete(&given, &Config::default()).get("sslmode"), expected, "{given}");
        }
    }
}
