//! One line of `pg_hba.conf`.

use crate::lines::Fields;
use crate::{Address, Applicant, Name, Result};

#[derive(Clone, Copy, PartialEq)]
enum Transport {
    Local,
    Host,
    Encrypted,
    Plain,
}

const TRANSPORTS: [(&str, Transport); 4] = [
    ("local", Transport::Local),
    ("host", Transport::Host),
    ("hostssl", Transport::Encrypted),
    ("hostnossl", Transport::Plain),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Trust,
    Reject,
    Scram,
    /// The client sends the password itself.
    Password,
    Peer,
    Certificate,
}

const METHODS: [(&str, Method); 7] = [
    ("scram-sha-256", Method::Scram),
    ("md5", Method::Scram),
    ("password", Method::Password),
    ("peer", Method::Peer),
    ("cert", Method::Certificate),
    ("trust", Method::Trust),
    ("reject", Method::Reject),
];

/// PostgreSQL's other connection types and methods.
const UNBUILT: [&str; 10] =
    ["hostgssenc", "hostnogssenc", "gss", "sspi", "ident", "pam", "bsd", "ldap", "radius", "oauth"];

#[derive(Clone, Copy, PartialEq)]
pub enum ClientCertificate {
    /// Signed by a known authority.
    Signed,
    /// And made out to the user.
    Named,
}

const CLIENT_CERTIFICATES: [(&str, ClientCertificate); 2] =
    [("verify-ca", ClientCertificate::Signed), ("verify-full", ClientCertificate::Named)];

#[derive(Clone, Copy, PartialEq)]
pub enum CertificateName {
    Common,
    Distinguished,
}

const CERTIFICATE_NAMES: [(&str, CertificateName); 2] =
    [("CN", CertificateName::Common), ("DN", CertificateName::Distinguished)];

pub struct Rule {
    transport: Transport,
    pub transport_name: &'static str,
    pub databases: Vec<Name>,
    pub users: Vec<Name>,
    /// `None` for the Unix socket.
    pub address: Option<Address>,
    pub method: Method,
    pub method_name: &'static str,
    pub map: Option<String>,
    pub certificate: Option<ClientCertificate>,
    pub certificate_name: CertificateName,
}

impl Rule {
    pub(crate) fn parse(mut fields: Fields) -> Result<Self> {
        let what = "connection type";
        let (transport_name, transport) = choose(&TRANSPORTS, &fields.one(what)?.text, what)?;
        let mut names = |what| fields.list(what)?.into_iter().map(Name::new).collect::<Result<_>>();
        let (databases, users) = (names("database")?, names("user")?);
        let is_local = transport == Transport::Local;
        let address = (!is_local).then(|| Address::parse(&mut fields)).transpose()?;
        let what = "authentication method";
        let method = fields.one(what)?.text;
        let method = if is_local && method == "ident" { "peer" } else { &method };
        let (method_name, method) = choose(&METHODS, method, what)?;
        let mut rule = Self {
            transport,
            transport_name,
            databases,
            users,
            address,
            method,
            method_name,
            map: None,
            certificate: (method == Method::Certificate).then_some(ClientCertificate::Named),
            certificate_name: CertificateName::Common,
        };
        match method {
            Method::Peer if !is_local => Err("peer authentication needs a \"local\" rule".into()),
            Method::Certificate if transport != Transport::Encrypted => {
                Err("cert authentication needs a \"hostssl\" rule".into())
            }
            _ => fields.rest().try_for_each(|option| rule.set(&option.text)).map(|()| rule),
        }
    }

    fn set(&mut self, option: &str) -> Result<()> {
        let malformed = || format!("authentication option not in name=value format: {option}");
        let (name, value) = option.split_once('=').ok_or_else(malformed)?;
        match name {
            "map" if matches!(self.method, Method::Peer | Method::Certificate) => {
                self.map = Some(value.to_owned());
            }
            "map" => return Err("the option map is only for the methods peer and cert".into()),
            "clientcert" | "clientname" if self.transport != Transport::Encrypted => {
                return Err(format!("the option {name} needs a \"hostssl\" rule"));
            }
            "clientcert" if self.method == Method::Certificate && value != "verify-full" => {
                return Err("with the method cert, clientcert can only be verify-full".into());
            }
            "clientcert" => self.certificate = Some(choose(&CLIENT_CERTIFICATES, value, name)?.1),
            "clientname" => self.certificate_name = choose(&CERTIFICATE_NAMES, value, name)?.1,
            _ => return Err(format!("unrecognized authentication option name: \"{name}\"")),
        }
        Ok(())
    }

    /// As `pg_hba_file_rules` shows them.
    pub fn options(&self) -> impl Iterator<Item = String> {
        let certificate = CLIENT_CERTIFICATES.iter().find(|it| Some(it.1) == self.certificate);
        let name = (self.certificate_name == CertificateName::Distinguished).then_some("DN");
        [
            ("map", self.map.as_deref()),
            ("clientcert", certificate.map(|it| it.0)),
            ("clientname", name),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some(format!("{name}={}", value?)))
    }

    pub(crate) fn needs_tls(&self) -> bool {
        self.transport == Transport::Encrypted && self.method != Method::Reject
    }

    pub(crate) fn is_for_everyone(&self) -> bool {
        self.transport == Transport::Host
            && [&self.databases, &self.users].iter().all(|names| names.iter().any(Name::is_all))
    }

    pub(crate) fn matches(&self, applicant: &Applicant<'_>) -> bool {
        let is_from_there = match (self.address, applicant.address) {
            (Some(range), Some(client)) => range.contains(client, applicant.interfaces),
            (range, client) => range.is_none() && client.is_none(),
        };
        let excluded = if applicant.is_encrypted { Transport::Plain } else { Transport::Encrypted };
        is_from_there
            && self.transport != excluded
            && self.databases.iter().any(|name| name.matches_database(applicant))
            && self.users.iter().any(|name| name.matches_user(applicant))
    }
}

fn choose<T: Copy>(
    known: &[(&'static str, T)],
    word: &str,
    what: &str,
) -> Result<(&'static str, T)> {
    known.iter().copied().find(|(name, _)| *name == word).ok_or_else(|| {
        let names = known.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let kind = if UNBUILT.contains(&word) { "unsupported" } else { "invalid" };
        format!("{kind} {what} \"{word}\"; use one of {names}")
    })
}
