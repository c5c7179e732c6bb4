//! Verifies the certificates of clients. Whether a client needs one is for the rules to say.
//!
//! rustls takes only X.509 version 3, but `openssl x509 -req` made version 1 until OpenSSL 3.2. Such
//! a certificate has no extensions, so it is checked here: its dates, the revocation lists, and
//! that one of the configured authorities has signed it directly.

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, SignatureVerificationAlgorithm, UnixTime,
};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore,
    SignatureScheme,
};
use std::sync::Arc;
use x509_cert::crl::CertificateList;
use x509_cert::der::{Decode, Encode, asn1::AnyRef};
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};
use x509_cert::{Certificate, Version};

#[derive(Debug)]
pub struct Verifier {
    standard: Arc<dyn ClientCertVerifier>,
    authorities: Vec<Certificate>,
    revocations: Vec<CertificateList>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(
        encoded: Vec<CertificateDer<'static>>,
        lists: Vec<CertificateRevocationListDer<'static>>,
        provider: Arc<CryptoProvider>,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let revocations = lists.iter().map(|list| CertificateList::from_der(list));
        let revocations: Vec<_> = revocations.collect::<Result<_, _>>().map_err(|error| {
            format!("a revocation list must have version 2 and a CRL number ({error})")
        })?;
        let (mut roots, mut authorities) = (RootCertStore::empty(), Vec::new());
        for encoded in encoded {
            let authority = Certificate::from_der(&encoded)?;
            // rustls trusts each as it is, even an intermediate one that has been revoked.
            if !revocations.iter().any(|list| revokes(list, &authority)) {
                roots.add(encoded)?;
                authorities.push(authority);
            }
        }
        let algorithms = provider.signature_verification_algorithms;
        let standard = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
        let standard = standard.with_crls(lists).enforce_revocation_expiration().build()?;
        Ok(Self { standard, authorities, revocations, algorithms })
    }

    fn verify_version_1(
        &self,
        certificate: &Certificate,
        now: UnixTime,
    ) -> Result<(), CertificateError> {
        let content = &certificate.tbs_certificate;
        let signed = content.to_der().map_err(|_| CertificateError::BadEncoding)?;
        let algorithms = self.algorithms.all.iter().copied();
        let algorithms =
            algorithms.filter(|it| is_named(&content.signature, &it.signature_alg_id()));
        let has_signed = |authority: &Certificate| {
            let key = &authority.tbs_certificate.subject_public_key_info;
            authority.tbs_certificate.subject == content.issuer
                && is_signed(algorithms.clone(), key, &signed, certificate.signature.raw_bytes())
        };
        let has_passed =
            |time: x509_cert::time::Time| time.to_unix_duration().as_secs() < now.as_secs();
        let mut lists = self.revocations.iter().map(|list| &list.tbs_cert_list);
        let has_list =
            lists.any(|it| it.issuer == content.issuer && !it.next_update.is_some_and(has_passed));
        Err(if !self.authorities.iter().any(has_signed) {
            CertificateError::UnknownIssuer
        } else if content.validity.not_before.to_unix_duration().as_secs() > now.as_secs() {
            CertificateError::NotValidYet
        } else if has_passed(content.validity.not_after) {
            CertificateError::Expired
        } else if self.revocations.iter().any(|list| revokes(list, certificate)) {
            CertificateError::Revoked
        } else if !has_list && !self.revocations.is_empty() {
            CertificateError::UnknownRevocationStatus
        } else {
            return Ok(());
        })
    }
}

fn version_1(encoded: &[u8]) -> Option<Certificate> {
    let certificate = Certificate::from_der(encoded).ok()?;
    let content = &certificate.tbs_certificate;
    (content.version == Version::V1 && content.extensions.is_none()).then_some(certificate)
}

fn revokes(list: &CertificateList, certificate: &Certificate) -> bool {
    let (list, content) = (&list.tbs_cert_list, &certificate.tbs_certificate);
    let mut revoked = list.revoked_certificates.iter().flatten();
    list.issuer == content.issuer && revoked.any(|it| it.serial_number == content.serial_number)
}

/// rustls names an algorithm by the content of its identifier's sequence.
fn is_named(algorithm: &AlgorithmIdentifierOwned, content: &[u8]) -> bool {
    algorithm.to_der().is_ok_and(|it| AnyRef::from_der(&it).is_ok_and(|it| it.value() == content))
}

fn is_signed(
    algorithms: impl Iterator<Item = &'static dyn SignatureVerificationAlgorithm>,
    key: &SubjectPublicKeyInfoOwned,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let mut fitting = algorithms.filter(|it| is_named(&key.algorithm, &it.public_key_alg_id()));
    fitting.any(|it| {
        it.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
    })
}

impl ClientCertVerifier for Verifier {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.standard.root_hint_subjects()
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }

    fn verify_client_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let Some(old) = version_1(own) else {
            return self.standard.verify_client_cert(own, intermediates, now);
        };
        self.verify_version_1(&old, now)?;
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(old) = version_1(own) else {
            return self.standard.verify_tls12_signature(message, own, signed);
        };
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = schemes.flat_map(|(_, algorithms)| algorithms.iter().copied());
        let key = &old.tbs_certificate.subject_public_key_info;
        let is_right = is_signed(algorithms, key, message, signed.signature());
        Ok(is_right
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature)?)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(old) = version_1(own) else {
            return self.standard.verify_tls13_signature(message, own, signed);
        };
        let key = old.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }
}
