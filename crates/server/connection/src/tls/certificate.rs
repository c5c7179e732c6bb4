//! What is read from a certificate.

use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};
use unlatch_session::ShownCertificate;
use x509_cert::Certificate;
use x509_cert::der::{Decode, asn1::AnyRef};
use x509_cert::name::Name;
use x509_cert::spki::AlgorithmIdentifierRef;

const COMMON_NAME: &str = "2.5.4.3";
const RSA_PSS: &str = "1.2.840.113549.1.1.10";

/// Whom a certificate is made out to.
pub struct Subject {
    pub common_name: Option<String>,
    /// In the form of RFC 4514.
    pub distinguished_name: String,
    pub shown: ShownCertificate,
}

impl Subject {
    pub fn of(certificate: &[u8]) -> Option<Self> {
        let content = Certificate::from_der(certificate).ok()?.tbs_certificate;
        let mut attributes = content.subject.0.iter().flat_map(|part| part.0.iter());
        let common_name = attributes.find(|it| it.oid.to_string() == COMMON_NAME);
        let serial = content.serial_number.as_bytes().iter().map(|byte| format!("{byte:02x}"));
        Some(Self {
            common_name: common_name.and_then(|it| String::from_utf8(it.value.value().into()).ok()),
            distinguished_name: content.subject.to_string(),
            shown: ShownCertificate {
                subject: with_slashes(&content.subject),
                issuer: with_slashes(&content.issuer),
                serial: format!("0x{}", serial.collect::<String>()),
            },
        })
    }
}

fn with_slashes(name: &Name) -> String {
    name.0.iter().map(|part| format!("/{part}")).collect()
}

/// The channel binding `tls-server-end-point` (RFC 5929): the certificate under the hash that it
/// was signed with, but at least SHA-2. Some signatures, such as Ed25519's, have none.
pub fn end_point(encoded: &[u8], certificate: &Certificate) -> Option<Vec<u8>> {
    let signature = &certificate.signature_algorithm;
    let mut algorithm = signature.oid.to_string();
    if algorithm == RSA_PSS {
        // The first parameter, in an explicit tag.
        let parameters: Vec<AnyRef<'_>> = signature.parameters.as_ref()?.decode_as().ok()?;
        let hash = AlgorithmIdentifierRef::from_der(parameters.first()?.value()).ok()?;
        algorithm = hash.oid.to_string();
    }
    // In each arm: with RSA, with ECDSA, and the hash alone.
    Some(match algorithm.as_str() {
        "1.2.840.113549.1.1.4" | "1.2.840.113549.1.1.5" | "1.2.840.10045.4.1" => {
            Sha256::digest(encoded).to_vec()
        }
        "1.2.840.113549.1.1.14" | "1.2.840.10045.4.3.1" | "2.16.840.1.101.3.4.2.4" => {
            Sha224::digest(encoded).to_vec()
        }
        "1.2.840.113549.1.1.11" | "1.2.840.10045.4.3.2" | "2.16.840.1.101.3.4.2.1" => {
            Sha256::digest(encoded).to_vec()
        }
        "1.2.840.113549.1.1.12" | "1.2.840.10045.4.3.3" | "2.16.840.1.101.3.4.2.2" => {
            Sha384::digest(encoded).to_vec()
        }
        "1.2.840.113549.1.1.13" | "1.2.840.10045.4.3.4" | "2.16.840.1.101.3.4.2.3" => {
            Sha512::digest(encoded).to_vec()
        }
        _ => return None,
    })
}
