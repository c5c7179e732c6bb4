//! TLS with libpq's rules.
//!
//! The server's certificate is checked whenever there are roots to check it against, and its name
//! under `verify-full`. Two things that libpq takes and the web's rules do not are taken here too:
//! a self-signed certificate that is itself the root, and a common name where there is no other.

use crate::Endpoint;
use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error};
use rustls::{RootCertStore, SignatureScheme};
use std::path::Path;
use std::sync::Arc;
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::Certificate;
use x509_cert::der::oid::db::{rfc4519::CN, rfc5280::ID_CE_SUBJECT_ALT_NAME};
use x509_cert::der::{Decode, Encode};

pub fn mode(endpoint: &Endpoint) -> &str {
    let trusts_system = endpoint.get("sslrootcert") == Some("system");
    endpoint.get("sslmode").unwrap_or(if trusts_system { "verify-full" } else { "prefer" })
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is light to build")]
pub fn crypto_provider() -> CryptoProvider {
    crypto::ring::default_provider()
}

pub fn connector(endpoint: &Endpoint) -> Result<MakeRustlsConnect> {
    let provider = Arc::new(crypto_provider());
    let roots = roots(endpoint)?;
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots.iter().cloned());
    let checks_name = mode(endpoint) == "verify-full";
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier {
            roots,
            store,
            checks_name,
            algorithms,
        }));
    let mut config = match identity(endpoint, &provider)? {
        Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(config))
}

/// Empty if the server's certificate need not be checked.
fn roots(endpoint: &Endpoint) -> Result<Vec<CertificateDer<'static>>> {
    if endpoint.get("sslrootcert") == Some("system") {
        ensure!(mode(endpoint) == "verify-full", "sslrootcert=system needs sslmode=verify-full");
        let roots = rustls_native_certs::load_native_certs().certs;
        ensure!(!roots.is_empty(), "this system has no root certificates");
        return Ok(roots);
    }
    let file = endpoint.file("sslrootcert", ".postgresql/root.crt");
    ensure!(
        file.is_some() || !mode(endpoint).starts_with("verify"),
        "sslmode={} needs sslrootcert: a file of certificates, or \"system\"",
        mode(endpoint)
    );
    file.map_or(Ok(Vec::new()), |file| certificates(&file))
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let name = file.display();
    let read: Result<Vec<_>, _> = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    let certificates = read.with_context(|| format!("could not read \"{name}\""))?;
    ensure!(!certificates.is_empty(), "\"{name}\" holds no certificate in PEM form");
    Ok(certificates)
}

fn identity(endpoint: &Endpoint, provider: &CryptoProvider) -> Result<Option<CertifiedKey>> {
    let Some(chain) = endpoint.file("sslcert", ".postgresql/postgresql.crt") else {
        return Ok(None);
    };
    let file = endpoint.file("sslkey", ".postgresql/postgresql.key");
    let file = file.context("a client certificate needs its key: set sslkey")?;
    let unusable = || format!("could not read an unencrypted key from \"{}\"", file.display());
    let key = PrivateKeyDer::from_pem_file(&file).with_context(unusable)?;
    let key = provider.key_provider.load_private_key(key).with_context(unusable)?;
    Ok(Some(CertifiedKey::new(certificates(&chain)?, key)))
}

#[derive(Debug)]
struct Verifier {
    roots: Vec<CertificateDer<'static>>,
    store: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

fn decode(certificate: &CertificateDer) -> Result<Certificate, Error> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding.into())
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), Error> {
    let validity = &certificate.tbs_certificate.validity;
    match now.as_secs() {
        now if now < validity.not_before.to_unix_duration().as_secs() => {
            Err(CertificateError::NotValidYet.into())
        }
        now if now > validity.not_after.to_unix_duration().as_secs() => {
            Err(CertificateError::Expired.into())
        }
        _ => Ok(()),
    }
}

fn check_name(certificate: &CertificateDer, name: &ServerName) -> Result<(), Error> {
    let fields = decode(certificate)?.tbs_certificate;
    if fields.extensions.iter().flatten().any(|it| it.extn_id == ID_CE_SUBJECT_ALT_NAME) {
        return verify_server_name(&ParsedCertificate::try_from(certificate)?, name);
    }
    let mut attributes = fields.subject.0.iter().flat_map(|part| part.0.iter());
    match attributes.find(|it| it.oid == CN) {
        Some(common) if common.value.value().eq_ignore_ascii_case(name.to_str().as_bytes()) => {
            Ok(())
        }
        _ => Err(CertificateError::NotValidForName.into()),
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.roots.iter().any(|root| root.as_ref() == certificate.as_ref()) {
            check_dates(&decode(certificate)?, now)?;
        } else if !self.roots.is_empty() {
            let (parsed, all) = (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.store,
                intermediates,
                now,
                all,
            )?;
        }
        if self.checks_name {
            check_name(certificate, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    /// By the bare key, since rustls does not read the version 1 certificates that openssl makes.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = decode(certificate)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
