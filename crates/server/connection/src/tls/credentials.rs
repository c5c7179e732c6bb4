//! From the `ssl_*` settings to what a handshake needs.

use super::clients::Verifier;
use super::{certificate, self_signed};
use crate::policy::mistake;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{NoClientAuth, NoServerSessionStorage};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ServerConfig, SupportedProtocolVersion};
use std::fmt::Display;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use unlatch_session::Config;
use unlatch_types::{Result, SqlError};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

const PROTOCOL: &[u8] = b"postgresql";

pub struct Credentials {
    pub(super) config: Arc<ServerConfig>,
    pub(super) end_point: Option<Arc<[u8]>>,
    pub verifies_clients: bool,
}

impl Credentials {
    pub fn load(settings: &Config) -> Result<Self> {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let [chain_file, key_file] =
            [&settings.ssl_cert_file, &settings.ssl_key_file].map(|name| settings.file(name));
        if settings.ssl_cert_file == "server.crt" && settings.ssl_key_file == "server.key" {
            self_signed::provide(&chain_file, &key_file, settings.listen_addresses())?;
        }
        let chain: Vec<CertificateDer<'_>> = read(&chain_file, "server certificate")?;
        let own = Certificate::from_der(&chain[0]);
        let own = own.map_err(|error| unusable(&chain_file, "server certificate", error))?;
        let end_point = certificate::end_point(&chain[0], &own).map(Arc::from);
        let key = CertifiedKey::new(chain, read_key(&key_file, &own, &provider)?);

        let mut config = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&versions(settings))
            .map_err(|_| mistake("ssl_max_protocol_version leaves no version of TLS to use"))?
            .with_client_cert_verifier(verifier(settings, provider)?)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(key)));
        config.alpn_protocols = vec![PROTOCOL.to_vec()];
        config.ignore_client_order = true;
        // A resumed session would skip the check of a certificate that has been revoked since.
        (config.session_storage, config.send_tls13_tickets) =
            (Arc::new(NoServerSessionStorage {}), 0);
        let verifies_clients = !settings.ssl_ca_file.is_empty();
        Ok(Self { config: Arc::new(config), end_point, verifies_clients })
    }
}

fn versions(settings: &Config) -> Vec<&'static SupportedProtocolVersion> {
    let (least, most) = (settings.ssl_min_protocol_version, settings.ssl_max_protocol_version);
    let is_allowed = |name| least <= name && (most.is_empty() || name <= most);
    let known = [("TLSv1.3", &TLS13), ("TLSv1.2", &TLS12)];
    known.into_iter().filter(|it| is_allowed(it.0)).map(|it| it.1).collect()
}

fn verifier(
    settings: &Config,
    provider: Arc<CryptoProvider>,
) -> Result<Arc<dyn ClientCertVerifier>> {
    let [authorities, revocations] = [&settings.ssl_ca_file, &settings.ssl_crl_file]
        .map(|name| (!name.is_empty()).then(|| settings.file(name)));
    let Some(authorities) = authorities else { return Ok(Arc::new(NoClientAuth)) };
    let lists = revocations.map(|file| read(&file, "certificate revocation list")).transpose()?;
    let roots = read(&authorities, "root certificate")?;
    match Verifier::new(roots, lists.unwrap_or_default(), provider) {
        Ok(verifier) => Ok(Arc::new(verifier)),
        Err(error) => Err(mistake(format!("could not use ssl_ca_file or ssl_crl_file: {error}"))),
    }
}

fn read_key(
    file: &Path,
    certificate: &Certificate,
    provider: &CryptoProvider,
) -> Result<Arc<dyn rustls::sign::SigningKey>> {
    const WHAT: &str = "private key";
    let facts = file.metadata().map_err(|error| unusable(file, WHAT, error))?;
    // Root may share its key with a group, to which the server's user belongs.
    let forbidden = match facts.uid() {
        0 => 0o037,
        owner if owner == rustix::process::geteuid().as_raw() => 0o077,
        _ => return Err(unusable(file, WHAT, "it must be owned by the server's user, or by root")),
    };
    if facts.mode() & forbidden != 0 {
        return Err(unusable(file, WHAT, "it has group or world access; run chmod 600 on it"));
    }
    let key: PrivateKeyDer<'_> = read(file, WHAT)?.swap_remove(0);
    let key = provider.key_provider.load_private_key(key).map_err(|_| {
        unusable(
            file,
            WHAT,
            "it is not RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519",
        )
    })?;
    let certified = certificate.tbs_certificate.subject_public_key_info.to_der().ok();
    if key.public_key().is_some_and(|public| Some(&*public) != certified.as_deref()) {
        return Err(unusable(file, WHAT, "it does not belong to the server's certificate"));
    }
    Ok(key)
}

/// Every item of its kind in a PEM file. There is at least one.
fn read<T: PemObject>(file: &Path, what: &str) -> Result<Vec<T>> {
    let bytes = std::fs::read(file).map_err(|error| unusable(file, what, error))?;
    let text = String::from_utf8_lossy(&bytes);
    let items = T::pem_slice_iter(text.trim_start_matches('\u{feff}').as_bytes());
    match items.collect::<Result<Vec<_>, pem::Error>>() {
        Ok(items) if !items.is_empty() => Ok(items),
        _ if text.contains("ENCRYPTED") => {
            Err(unusable(file, what, "it has a passphrase; remove that with openssl pkey"))
        }
        Ok(_) => Err(unusable(file, what, format!("it holds no {what} in PEM format"))),
        Err(error) => Err(unusable(file, what, error)),
    }
}

fn unusable(file: &Path, what: &str, cause: impl Display) -> SqlError {
    mistake(format!("could not load {what} file \"{}\": {cause}", file.display()))
}
