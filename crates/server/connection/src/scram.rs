//! The server's side of SCRAM-SHA-256 (RFC 5802 and RFC 7677).
//!
//! The server keeps only keys derived from the password, so a login costs three short hashes.
//! The slow derivation is the client's to repeat.

use crate::errors::violation;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD as BASE64, BASE64_URL_SAFE_NO_PAD};
use ctutils::CtEq;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};
use unlatch_session::{SALT_BYTES, SCRAM_ITERATIONS, derive_keys};
use unlatch_types::{Result, SqlError, SqlState};

pub const MECHANISM: &str = "SCRAM-SHA-256";
/// Also proves that both ends see the same certificate, and so that nobody is between them.
pub const BOUND_MECHANISM: &str = "SCRAM-SHA-256-PLUS";
const BOUND_HEADER: &str = "p=tls-server-end-point,,";
/// A role can store a verifier that takes any time to check. This many take under a second.
const MAX_ITERATIONS: u32 = 1_000_000;

type Key = [u8; 32];

/// 144 random bits, in characters that need no quoting in a shell, a URL or a SCRAM nonce.
pub fn generate_password() -> Result<String> {
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random::<18>()?))
}

pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    let failure = |error| SqlError::internal(format!("could not generate random bytes: {error}"));
    getrandom::fill(&mut bytes).map_err(failure)?;
    Ok(bytes)
}

pub struct Verifier {
    iterations: u32,
    /// In base 64.
    salt: String,
    stored_key: Key,
    server_key: Key,
}

impl Verifier {
    pub fn parse(text: &str) -> Option<Self> {
        let (derivation, keys) =
            text.strip_prefix(MECHANISM)?.strip_prefix('$')?.split_once('$')?;
        let ((iterations, salt), (stored, server)) =
            (derivation.split_once(':')?, keys.split_once(':')?);
        Some(Self {
            iterations: iterations.parse().ok()?,
            salt: salt.to_owned(),
            stored_key: decode_key(stored)?,
            server_key: decode_key(server)?,
        })
    }

    /// Stands in for a role that does not exist, which then looks like a wrong password. No proof
    /// matches it, short of a key whose hash is zero.
    pub fn decoy(secret: &[u8], role: &str) -> Self {
        let salt = BASE64.encode(&hmac(secret, role)[..SALT_BYTES]);
        Self { iterations: SCRAM_ITERATIONS, salt, stored_key: [0; 32], server_key: [0; 32] }
    }

    /// For a client that sends the password itself. Slow.
    pub fn accepts(&self, password: &[u8]) -> bool {
        let salt = BASE64.decode(&self.salt).unwrap_or_default();
        let [stored_key, _] = derive_keys(password, &salt, self.iterations.min(MAX_ITERATIONS));
        stored_key.ct_eq(&self.stored_key).to_bool()
    }
}

/// What has become of channel binding.
#[derive(Clone, Copy)]
pub enum Binding<'a> {
    NotOffered,
    Declined,
    /// With the hash of the server's certificate.
    Chosen(&'a [u8]),
}

impl Binding<'_> {
    /// Splits the client's first message after its header. The first part is what it must sign.
    fn split(self, message: &str) -> Result<(Vec<u8>, &str)> {
        let (header, rest) = match (self, message.split_at_checked(3)) {
            (Self::Chosen(hash), _) => {
                let detail = "SCRAM-SHA-256-PLUS needs the channel binding tls-server-end-point.";
                let rest = message.strip_prefix(BOUND_HEADER);
                let rest = rest.ok_or_else(|| malformed().with_detail(detail))?;
                return Ok(([BOUND_HEADER.as_bytes(), hash].concat(), rest));
            }
            // The client would have bound the channel, so someone has removed the offer.
            (Self::Declined, Some(("y,,", _))) => {
                let message = "SCRAM channel binding negotiation error";
                let detail = "The server offered channel binding, but the client saw no offer.";
                let state = SqlState::INVALID_AUTHORIZATION_SPECIFICATION;
                return Err(SqlError::fatal(state, message).with_detail(detail));
            }
            (_, Some(parts @ ("n,," | "y,,", _))) => parts,
            (_, Some(("n,a" | "y,a", _))) => {
                return Err(SqlError::unsupported("an authorization identity"));
            }
            _ => return Err(malformed()),
        };
        Ok((header.into(), rest))
    }
}

/// An exchange after the client's first message.
pub struct Challenge {
    verifier: Verifier,
    /// How the client's last message must start: with its own header again, and both nonces.
    expected: String,
    client_first: String,
    server_first: String,
}

impl Challenge {
    pub fn new(
        verifier: Verifier,
        binding: Binding<'_>,
        client_first: &[u8],
        server_nonce: &str,
    ) -> Result<Self> {
        let text = str::from_utf8(client_first).map_err(|_| malformed())?;
        let (header, client_first) = binding.split(text)?;
        // The name is ignored: the start-up packet's counts.
        let mut attributes = client_first.split(',');
        let mut attribute = |prefix| attributes.next()?.strip_prefix(prefix);
        let is_printable = |nonce: &&str| nonce.bytes().all(|byte| byte.is_ascii_graphic());
        let client_nonce =
            attribute("n=").and(attribute("r=")).filter(is_printable).ok_or_else(malformed)?;

        let nonce = format!("r={client_nonce}{server_nonce}");
        Ok(Self {
            expected: format!("c={},{nonce}", BASE64.encode(header)),
            client_first: client_first.to_owned(),
            server_first: format!("{nonce},s={},i={}", verifier.salt, verifier.iterations),
            verifier,
        })
    }

    pub fn message(&self) -> &str {
        &self.server_first
    }

    /// The server's last message, or `None` if the password is wrong.
    pub fn verify(&self, client_last: &[u8]) -> Result<Option<String>> {
        let parts = str::from_utf8(client_last).ok().and_then(|text| text.rsplit_once(",p="));
        let (signed, proof) = parts.ok_or_else(malformed)?;
        let proof = decode_key(proof).ok_or_else(malformed)?;
        let extensions = signed.strip_prefix(&self.expected);
        if !extensions.is_some_and(|rest| rest.is_empty() || rest.starts_with(',')) {
            let detail = "The nonce or the channel binding does not match.";
            return Err(violation("invalid SCRAM response").with_detail(detail));
        }

        let Verifier { stored_key, server_key, .. } = &self.verifier;
        let transcript = [&self.client_first, &self.server_first, signed].join(",");
        let signature = hmac(stored_key, &transcript);
        let client_key: Key = std::array::from_fn(|index| proof[index] ^ signature[index]);
        let is_right = Key::from(Sha256::digest(client_key)).ct_eq(stored_key).to_bool();
        Ok(is_right.then(|| format!("v={}", BASE64.encode(hmac(server_key, &transcript)))))
    }
}

fn hmac(key: &[u8], text: &str) -> Key {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(text).finalize().into_bytes().into()
}

fn decode_key(text: &str) -> Option<Key> {
    BASE64.decode(text).ok()?.try_into().ok()
}

fn malformed() -> SqlError {
    violation("malformed SCRAM message")
}

#[cfg(test)]
mod tests {
    use super::*;

    // The example of RFC 7677, section 3, whose password is "pencil".
    const VERIFIER: &str = "SCRAM-SHA-256$4096:W22ZaJ0SNY7soEsUEjb6gQ==\
        $WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=:wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU=";
    const FIRST: &str = "n,,n=user,r=rOprNGfwEbeRWgbNEkqO";
    const NONCE: &str = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
    const LAST: &str = "c=biws,r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,\
        p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=";

    fn exchange(first: &str, last: &str) -> Result<Option<String>> {
        let verifier = Verifier::parse(VERIFIER).unwrap();
        Challenge::new(verifier, Binding::NotOffered, first.as_bytes(), NONCE)?
            .verify(last.as_bytes())
    }

    #[test]
    fn the_standards_example_logs_in() {
        let signature = "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=";
        assert_eq!(exchange(FIRST, LAST), Ok(Some(signature.to_owned())));
    }

    #[test]
    fn no_changed_message_logs_in() {
        let change = |text: &str, at: usize| format!("{}#{}", &text[..at], &text[at + 1..]);
        for at in 0..FIRST.len() {
            assert!(!matches!(exchange(&change(FIRST, at), LAST), Ok(Some(_))));
        }
        for at in 0..LAST.len() {
            assert!(!matches!(exchange(FIRST, &change(LAST, at)), Ok(Some(_))));
            assert!(exchange(FIRST, &LAST[..at]).is_err());
        }
        assert!(exchange(&FIRST.replacen('n', "y", 1), LAST).is_err());
        assert_eq!(exchange(FIRST, &LAST.replace("p=d", "p=e")), Ok(None));
    }

    #[test]
    fn a_binding_cannot_be_dropped_or_exchanged() {
        let start = |binding, header: &str| {
            let first = FIRST.replacen("n,,", header, 1);
            Challenge::new(Verifier::parse(VERIFIER).unwrap(), binding, first.as_bytes(), NONCE)
        };
        assert_eq!(start(Binding::Declined, "y,,").err().unwrap().state.as_str(), "28000");
        assert!(start(Binding::Declined, "n,,").is_ok());
        assert!(start(Binding::Declined, BOUND_HEADER).is_err());
        for header in ["n,,", "y,,", "p=tls-unique,,"] {
            assert!(start(Binding::Chosen(b"ours"), header).is_err());
        }
        let bound = start(Binding::Chosen(b"ours"), BOUND_HEADER).unwrap();
        let last = |hash| LAST.replace("biws", &BASE64.encode(format!("{BOUND_HEADER}{hash}")));
        assert_eq!(bound.verify(last("ours").as_bytes()), Ok(None));
        assert!(bound.verify(last("theirs").as_bytes()).is_err());
    }

    #[test]
    fn a_decoy_looks_real_and_stays_the_same() {
        let real = Verifier::parse(&unlatch_session::verifier_for(b"pencil").unwrap()).unwrap();
        let decoy = Verifier::decoy(b"secret", "nobody");
        assert_eq!((decoy.iterations, decoy.salt.len()), (real.iterations, real.salt.len()));
        assert_eq!(decoy.salt, Verifier::decoy(b"secret", "nobody").salt);
        assert_ne!(decoy.salt, Verifier::decoy(b"secret", "somebody").salt);
    }
}
