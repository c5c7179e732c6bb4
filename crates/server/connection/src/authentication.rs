//! Having a client prove who it is, in the way that its rule asks for.
//!
//! No method looks for the role or the database before the proof is given, or takes a shorter way
//! if there is none. So a refusal does not tell whether they exist.

use crate::buffers::Input;
use crate::channel::Channel;
use crate::errors::{self, violation};
use crate::lobby::Lobby;
use crate::policy::{self, Policy};
use crate::scram::{self, Binding, Challenge, Verifier};
use std::io::ErrorKind;
use std::net::IpAddr;
use unlatch_base::wait;
use unlatch_hba::{Applicant, CertificateName, ClientCertificate, Identity, Method, Rule};
use unlatch_runtime::machine;
use unlatch_session::{Database, asks_for_stream};
use unlatch_types::{Result, SqlError, SqlState, truncate_name};
use unlatch_wire::reply::{self, Authentication};
use unlatch_wire::{Parameters, Phase, SaslInitial};

pub struct Examiner<'a> {
    pub database: &'a Database,
    pub policy: &'a Policy,
    pub lobby: &'a Lobby,
}

impl Examiner<'_> {
    pub fn authenticate(
        &self,
        parameters: Parameters<'_>,
        address: Option<IpAddr>,
        channel: &mut Channel<'_>,
        input: &mut Input,
    ) -> Result<()> {
        let nameless = || refusal("no PostgreSQL user name specified in startup packet".into());
        let user = stated(parameters, "user").ok_or_else(nameless)?;
        let applicant = Applicant {
            address,
            is_encrypted: channel.tls.is_some(),
            user,
            database: stated(parameters, "database").unwrap_or(user),
            is_replication: asks_for_stream(parameters.settings()),
            is_member_of: &|role| self.database.is_member(user, role),
            interfaces: &policy::interfaces,
        };
        let Some((place, rule)) = self.policy.access.rule_for(&applicant) else {
            return Err(self.lacks_rule(&applicant));
        };
        self.follow(rule, &applicant, channel, input).map_err(|mut error| {
            error.context = Some(format!("the connection matched {place}"));
            error
        })?;
        reply::authentication(channel.output, Authentication::Done);
        Ok(())
    }

    fn lacks_rule(&self, applicant: &Applicant<'_>) -> SqlError {
        let error = refusal(format!("no pg_hba.conf entry for {}", describe(applicant)));
        // Which rule a role falls under is nobody's business yet.
        let encrypted = Applicant { is_encrypted: true, is_member_of: &|_| false, ..*applicant };
        match self.policy.access.rule_for(&encrypted) {
            Some((_, rule)) if rule.method != Method::Reject => {
                error.with_hint("Connections from this address need TLS.")
            }
            _ => error,
        }
    }

    fn follow(
        &self,
        rule: &Rule,
        applicant: &Applicant<'_>,
        channel: &mut Channel<'_>,
        input: &mut Input,
    ) -> Result<()> {
        let user = applicant.user;
        let failed = |method| format!("{method} authentication failed for user \"{user}\"");
        if let Some(demand) = rule.certificate {
            let missing = || refusal("connection requires a valid client certificate".into());
            let subject = channel.tls.as_ref().and_then(|tls| tls.subject()).ok_or_else(missing)?;
            let name = match rule.certificate_name {
                CertificateName::Common => subject.common_name.as_deref(),
                CertificateName::Distinguished => Some(&*subject.distinguished_name),
            };
            let identity = Identity { name, owns_data: false };
            if demand == ClientCertificate::Named
                && !self.policy.access.maps(rule, &identity, applicant)
            {
                return Err(refusal(failed("certificate")));
            }
        }
        let is_right = match rule.method {
            Method::Trust | Method::Certificate => true,
            Method::Reject => {
                let whom = describe(applicant);
                return Err(refusal(format!("pg_hba.conf rejects connection for {whom}")));
            }
            Method::Peer => {
                let is_right = self.is_peer(rule, applicant, channel)?;
                return is_right.then_some(()).ok_or_else(|| refusal(failed("Peer")));
            }
            Method::Scram => exchange_proofs(self.verifier(user), channel, input)?,
            Method::Password => {
                let (verifier, answer) =
                    (self.verifier(user), ask(Authentication::Password, channel, input)?);
                let password = answer.strip_suffix(b"\0").filter(|password| !password.contains(&0));
                let password = password.ok_or_else(|| violation("invalid password packet size"))?;
                self.lobby.compute(channel, || verifier.accepts(password))? && !password.is_empty()
            }
        };
        is_right
            .then_some(())
            .ok_or_else(|| SqlError::fatal(SqlState::INVALID_PASSWORD, failed("password")))
    }

    fn is_peer(
        &self,
        rule: &Rule,
        applicant: &Applicant<'_>,
        channel: &Channel<'_>,
    ) -> Result<bool> {
        let user = channel.socket.client_user().map_err(errors::lost)?;
        let name = wait::offload(|| machine::user_name(user));
        let identity =
            Identity { name: name.as_deref(), owns_data: Some(user) == self.policy.data_owner };
        Ok(self.policy.access.maps(rule, &identity, applicant))
    }

    fn verifier(&self, user: &str) -> Verifier {
        let decoy = Verifier::decoy(self.database.decoy_secret(), user);
        self.database.verifier(user).and_then(|text| Verifier::parse(&text)).unwrap_or(decoy)
    }
}

/// SCRAM. False if the password is wrong.
fn exchange_proofs(
    verifier: Verifier,
    channel: &mut Channel<'_>,
    input: &mut Input,
) -> Result<bool> {
    let end_point = channel.tls.as_ref().and_then(|tls| tls.end_point.clone());
    let mechanisms =
        &[scram::BOUND_MECHANISM, scram::MECHANISM][usize::from(end_point.is_none())..];
    let first = ask(Authentication::Sasl(mechanisms), channel, input)?;
    let first = SaslInitial::decode(first).map_err(errors::from_wire)?;
    let binding = match (first.mechanism, &end_point) {
        (scram::BOUND_MECHANISM, Some(hash)) => Binding::Chosen(hash),
        (scram::MECHANISM, Some(_)) => Binding::Declined,
        (scram::MECHANISM, None) => Binding::NotOffered,
        _ => return Err(violation("client selected an invalid SASL authentication mechanism")),
    };
    let first = match first.data {
        Some(data) => data,
        None => ask(Authentication::SaslContinue(""), channel, input)?,
    };
    let challenge = Challenge::new(verifier, binding, first, &scram::generate_password()?)?;
    let response = ask(Authentication::SaslContinue(challenge.message()), channel, input)?;
    let Some(signature) = challenge.verify(response)? else { return Ok(false) };
    reply::authentication(channel.output, Authentication::SaslFinal(&signature));
    Ok(true)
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

/// The last name given, as the session will take it too.
fn stated<'p>(parameters: Parameters<'p>, name: &str) -> Option<&'p str> {
    let last = parameters.settings().filter(|&(known, _)| known == name).last();
    last.map(|(_, value)| truncate_name(value)).filter(|value| !value.is_empty())
}

fn describe(applicant: &Applicant<'_>) -> String {
    let Applicant { user, database, .. } = applicant;
    let host = applicant.address.map_or(errors::LOCAL.to_owned(), |it| it.to_string());
    let encryption = if applicant.is_encrypted { "SSL" } else { "no" };
    format!("host \"{host}\", user \"{user}\", database \"{database}\", {encryption} encryption")
}

fn refusal(message: String) -> SqlError {
    SqlError::fatal(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, message)
}
