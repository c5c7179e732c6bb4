//! From a client's first packet to its first ReadyForQuery.

use crate::authentication::Examiner;
use crate::buffers::Input;
use crate::channel::Channel;
use crate::dialogue::announce_ready;
use crate::errors::{self, violation};
use crate::exchange::Exchange;
use crate::lobby::Lobby;
use crate::policy::Policy;
use crate::scram;
use crate::tls::{HANDSHAKE_RECORD, Tls};
use std::net::IpAddr;
use std::sync::Arc;
use std::task::Wake;
use unlatch_base::sync::SpinLock;
use unlatch_base::{Interrupt, Reason, descriptors, wait};
use unlatch_session::{Config, Database, Session};
use unlatch_types::Result;
use unlatch_wire::{Parameters, Phase, Startup, Version, reply};

/// Logins that may be in progress beyond `max_connections`.
const SPARE_LOGINS: usize = 256;

pub struct Gate {
    database: Arc<Database>,
    policy: Arc<SpinLock<Arc<Policy>>>,
    lobby: Lobby,
}

impl Gate {
    pub fn new(database: Arc<Database>) -> Result<Self> {
        let config = database.config();
        let policy = Arc::new(SpinLock::new(Arc::new(Policy::load(&config, None)?)));
        let shared = policy.clone();
        database.on_reload(move |config| {
            let (shared, before) = (shared.clone(), shared.lock().clone());
            let next = Arc::new(Policy::load(config, Some(&before))?);
            Ok(move || *shared.lock() = next)
        });
        Ok(Self { database, policy, lobby: Lobby::new(config.workers()) })
    }

    /// Returns `None` for a client that came only to cancel another's statement.
    #[inline(never)]
    pub fn admit(
        &self,
        address: Option<IpAddr>,
        interrupt: &Arc<Interrupt>,
        channel: &mut Channel<'_>,
        input: &mut Input,
    ) -> Result<Option<Session>> {
        descriptors::outside_reserve(channel.socket).map_err(|_| errors::too_many_clients())?;
        let config = self.database.config();
        channel.deadline =
            Some((wait::now() + config.authentication_timeout(), errors::slow_login));
        let has_spoken = channel.receive(input)?;
        let place =
            self.lobby.enter(address, has_spoken, interrupt.clone(), self.capacity(&config));
        let mut packet = Vec::new();
        let login = self.negotiate(address, &mut packet, channel, input);
        if !place.leave() {
            return Err(errors::too_many_clients());
        }
        channel.deadline = None;
        login?
            .map(|(version, parameters)| self.open_session(version, parameters, interrupt, channel))
            .transpose()
    }

    /// How many logins may be in progress.
    fn capacity(&self, config: &Config) -> usize {
        let clients = descriptors::for_clients(config.workers());
        let left = clients.saturating_sub(self.database.session_count());
        left.min(config.max_connections() + SPARE_LOGINS)
    }

    /// Gives what a client that has proved who it is asked for.
    fn negotiate<'p>(
        &self,
        address: Option<IpAddr>,
        packet: &'p mut Vec<u8>,
        channel: &mut Channel<'_>,
        input: &mut Input,
    ) -> Result<Option<(Version, Parameters<'p>)>> {
        let policy = self.policy.lock().clone();
        *packet = self.agree_on_encryption(&policy, address.is_some(), channel, input)?;
        match Startup::decode(packet).map_err(errors::from_wire)? {
            Startup::SslRequest | Startup::GssRequest => {
                Err(violation("too many requests for encryption"))
            }
            Startup::Cancel { process_id, secret } => {
                self.database.cancel(process_id, secret);
                Ok(None)
            }
            Startup::Login { version, parameters } => {
                let version = agree_on_version(version, parameters, channel);
                // A client that stalls must not keep rules that have been replaced.
                let policy = self.policy.lock().clone();
                let Self { database, lobby, .. } = self;
                let examiner = Examiner { database, policy: &policy, lobby };
                examiner.authenticate(parameters, address, channel, input)?;
                Ok(Some((version, parameters)))
            }
        }
    }

    /// Returns the packet that follows.
    fn agree_on_encryption(
        &self,
        policy: &Policy,
        is_remote: bool,
        channel: &mut Channel<'_>,
        input: &mut Input,
    ) -> Result<Vec<u8>> {
        let mut credentials = policy.credentials.as_ref().filter(|_| is_remote);
        if input.is_empty() {
            channel.await_bytes(input)?;
        }
        if input.rest().starts_with(&[HANDSHAKE_RECORD]) {
            let off = || violation("a client started a TLS handshake, but ssl is off");
            let tls =
                Tls::accept(credentials.take().ok_or_else(off)?, &self.lobby, channel, input)?;
            // Or else it may be a client of another protocol, which was misled to come here.
            if !channel.tls.insert(tls).has_named_protocol() {
                return Err(violation("received direct SSL connection request without ALPN"));
            }
        }
        let mut packet = channel.next_message(input, Phase::Startup)?.body.to_vec();
        // A client may ask for each of the two kinds of encryption.
        for _ in 0..2 {
            let agreed = match Startup::decode(&packet) {
                Ok(Startup::SslRequest) => credentials.take(),
                Ok(Startup::GssRequest) => None,
                _ => break,
            };
            // Anyone on the way could have put these bytes there.
            if agreed.is_some() && !input.is_empty() {
                return Err(violation("received unencrypted data after SSL request"));
            }
            reply::encryption(channel.output, agreed.is_some());
            channel.flush()?;
            if let Some(credentials) = agreed {
                *channel.tls = Some(Tls::accept(credentials, &self.lobby, channel, input)?);
            }
            packet = channel.next_message(input, Phase::Startup)?.body.to_vec();
        }
        Ok(packet)
    }

    fn open_session(
        &self,
        version: Version,
        parameters: Parameters<'_>,
        interrupt: &Arc<Interrupt>,
        channel: &mut Channel<'_>,
    ) -> Result<Session> {
        let secret = &scram::random::<32>()?[..version.cancel_secret_bytes()];
        interrupt.on_terminate(channel.socket.input_ender());
        let (socket, settings) = (channel.socket, parameters.settings());
        let exchange = &mut Exchange::new(channel, &[]);
        let mut session =
            Session::connect(&self.database, settings, interrupt.clone(), secret, exchange)?;
        let (process_id, interrupt) = (session.process_id(), interrupt.clone());
        socket.on_hangup(Arc::new(Terminator { process_id, interrupt }).into());
        reply::backend_key(exchange.channel.output, process_id, secret);
        announce_ready(&mut session, exchange);
        Ok(session)
    }
}

/// Ends the connection of a client that has gone.
struct Terminator {
    process_id: u32,
    interrupt: Arc<Interrupt>,
}

impl Wake for Terminator {
    fn wake(self: Arc<Self>) {
        tracing::info!(pid = self.process_id, "connection to client lost; ending its statement");
        self.interrupt.raise(Reason::Terminate);
    }
}

fn agree_on_version(
    asked: Version,
    parameters: Parameters<'_>,
    channel: &mut Channel<'_>,
) -> Version {
    let version = asked.min(Version::NEWEST);
    if version != asked || parameters.extensions().next().is_some() {
        reply::negotiate_version(channel.output, version, parameters.extensions());
    }
    version
}
