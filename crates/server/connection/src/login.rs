//! From a client's first packet to its first ReadyForQuery.

use crate::buffers::Input;
use crate::channel::Channel;
use crate::dialogue::announce_ready;
use crate::errors::{self, violation};
use crate::exchange::Exchange;
use crate::scram::{self, Challenge, Verifier};
use std::io::ErrorKind;
use std::sync::Arc;
use unlatch_base::sync::{AtomicUsize, Ordering};
use unlatch_base::{Interrupt, wait};
use unlatch_session::{Database, Session};
use unlatch_types::{Result, SqlError, SqlState};
use unlatch_wire::reply::{self, Authentication};
use unlatch_wire::{Parameters, Phase, SaslInitial, Startup, Version};

/// Logins that may be in progress beyond `max_connections`. Each holds a stack and a descriptor.
const SPARE_LOGINS: usize = 256;

pub struct Gate {
    database: Arc<Database>,
    /// From it come the salts of roles that do not exist.
    decoy_secret: String,
    logins: AtomicUsize,
}

impl Gate {
    pub fn new(database: Arc<Database>) -> Result<Self> {
        // A real role's salt outlives a restart, so a decoy's should too.
        let decoy_secret = database.oldest_verifier().map_or_else(scram::generate_password, Ok)?;
        Ok(Self { database, decoy_secret, logins: AtomicUsize::new(0) })
    }

    /// Returns `None` for a client that came only to cancel another's statement.
    #[inline(never)]
    pub fn admit(
        &self,
        interrupt: &Arc<Interrupt>,
        channel: &mut Channel<'_>,
        input: &mut Input,
    ) -> Result<Option<Session>> {
        let config = self.database.config();
        channel.deadline = Some(wait::now() + config.authentication_timeout());
        let others = self.logins.fetch_add(1, Ordering::SeqCst);
        let outcome = if others < config.max_connections() + SPARE_LOGINS {
            self.negotiate(interrupt, channel, input)
        } else {
            Err(SqlError::fatal(SqlState::TOO_MANY_CONNECTIONS, "sorry, too many clients already"))
        };
        self.logins.fetch_sub(1, Ordering::SeqCst);
        channel.deadline = None;
        outcome
    }

    fn negotiate(
        &self,
        interrupt: &Arc<Interrupt>,
        channel: &mut Channel<'_>,
        input: &mut Input,
    ) -> Result<Option<Session>> {
        // A client may ask for each of the two kinds of encryption first.
        for _ in 0..3 {
            let packet = channel.next_message(input, Phase::Startup)?.body.to_vec();
            match Startup::decode(&packet).map_err(errors::from_wire)? {
                Startup::SslRequest | Startup::GssRequest => {
                    reply::decline_encryption(channel.output);
                    channel.flush()?;
                }
                Startup::Cancel { process_id, secret } => {
                    self.database.cancel(process_id, secret);
                    return Ok(None);
                }
                Startup::Login { version, parameters } => {
                    let version = agree_on_version(version, parameters, channel);
                    self.authenticate(user_name(parameters)?, channel, input)?;
                    return self.open_session(version, parameters, interrupt, channel).map(Some);
                }
            }
        }
        Err(violation("too many requests for encryption"))
    }

    fn authenticate(&self, user: &str, channel: &mut Channel<'_>, input: &mut Input) -> Result<()> {
        let verifier = self.database.verifier(user).and_then(|text| Verifier::parse(&text));
        let verifier = verifier.unwrap_or_else(|| Verifier::decoy(&self.decoy_secret, user));

        let first = ask(Authentication::Sasl { mechanism: scram::MECHANISM }, channel, input)?;
        let first = SaslInitial::decode(first).map_err(errors::from_wire)?;
        if first.mechanism != scram::MECHANISM {
            return Err(violation("client selected an invalid SASL authentication mechanism"));
        }
        let first = match first.data {
            Some(data) => data,
            None => ask(Authentication::SaslContinue(""), channel, input)?,
        };
        let challenge = Challenge::new(verifier, first, &scram::generate_password()?)?;
        let response = ask(Authentication::SaslContinue(challenge.message()), channel, input)?;
        let Some(signature) = challenge.verify(response)? else {
            let message = format!("password authentication failed for user \"{user}\"");
            return Err(SqlError::fatal(SqlState::INVALID_PASSWORD, message));
        };
        reply::authentication(channel.output, Authentication::SaslFinal(&signature));
        reply::authentication(channel.output, Authentication::Done);
        Ok(())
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
        let (settings, interrupt) = (parameters.settings(), interrupt.clone());
        let exchange = &mut Exchange::new(channel, &[]);
        let mut session = Session::connect(&self.database, settings, interrupt, secret, exchange)?;
        reply::backend_key(exchange.channel.output, session.process_id(), secret);
        announce_ready(&mut session, exchange);
        Ok(session)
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

/// The last one named, as for every other parameter.
fn user_name(parameters: Parameters<'_>) -> Result<&str> {
    let user = parameters.settings().filter(|&(name, _)| name == "user").last();
    user.map(|(_, user)| user).filter(|user| !user.is_empty()).ok_or_else(|| {
        let message = "no PostgreSQL user name specified in startup packet";
        SqlError::fatal(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, message)
    })
}

/// One round trip of authentication.
fn ask<'i>(
    question: Authentication<'_>,
    channel: &mut Channel<'_>,
    input: &'i mut Input,
) -> Result<&'i [u8]> {
    reply::authentication(channel.output, question);
    channel.flush()?;
    let answer = channel.next_message(input, Phase::Authentication)?;
    if answer.is_terminate() {
        return Err(errors::lost(ErrorKind::ConnectionAborted.into()));
    }
    Ok(answer.body)
}
