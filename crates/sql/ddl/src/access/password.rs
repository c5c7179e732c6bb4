//! From what PASSWORD states to what the catalog keeps. No message here repeats either.

use crate::Host;
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};
use std::borrow::Cow;
use unlatch_base::wait;
use unlatch_catalog::Password;
use unlatch_types::{Result, SqlError, SqlState};

/// Of a SHA-256 hash in base 64.
const KEY_CHARACTERS: usize = 44;
const MAX_VERIFIER_BYTES: usize = 512;
pub const SCRAM_ITERATIONS: u32 = 4096;
pub const SALT_BYTES: usize = 16;

/// A verifier stays as it is, so that a dump restores and a client need not send the password.
pub(super) fn verifier(host: &mut dyn Host, Password(text): &Password) -> Result<Option<Password>> {
    let digest = text.strip_prefix("md5").filter(|it| it.len() == 32);
    if digest.is_some_and(|it| it.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))) {
        return Err(SqlError::unsupported("an MD5 password"));
    }
    if text.is_empty() {
        let message = "empty string is not a valid password, clearing password";
        host.notice(SqlError::notice(SqlState::SUCCESSFUL_COMPLETION, message));
        return Ok(None);
    }
    if !is_verifier(text) {
        return Ok(Some(Password(wait::offload(|| verifier_for(text.as_bytes()))?)));
    }
    if text.len() > MAX_VERIFIER_BYTES {
        let message = "encrypted password is too long";
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    Ok(Some(Password(text.clone())))
}

/// What to store for a password (RFC 5802). Slow.
pub fn verifier_for(password: &[u8]) -> Result<String> {
    let mut salt = [0; SALT_BYTES];
    getrandom::fill(&mut salt).map_err(|it| SqlError::internal(format!("no random salt: {it}")))?;
    let [stored, server] = derive_keys(password, &salt, SCRAM_ITERATIONS);
    let [salt, stored, server] =
        [&salt[..], &stored, &server].map(|bytes| BASE64_STANDARD.encode(bytes));
    Ok(format!("SCRAM-SHA-256${SCRAM_ITERATIONS}:{salt}${stored}:{server}"))
}

/// The stored key, and the server's key. Slow.
pub fn derive_keys(password: &[u8], salt: &[u8], iterations: u32) -> [[u8; 32]; 2] {
    let keyed = |key: &[u8]| Hmac::<Sha256>::new_from_slice(key).expect("a key has any length");
    let sign = |key: &Hmac<Sha256>, text: &[u8]| key.clone().chain_update(text).finalize();

    let password = keyed(&normalized(password));
    let mut round = sign(&password, &[salt, &1u32.to_be_bytes()].concat()).into_bytes();
    let mut salted = round;
    for _ in 1..iterations {
        round = sign(&password, &round).into_bytes();
        salted.iter_mut().zip(&round).for_each(|(sum, byte)| *sum ^= byte);
    }
    let key = |name: &[u8]| sign(&keyed(&salted), name).into_bytes();
    [Sha256::digest(key(b"Client Key")).into(), key(b"Server Key").into()]
}

/// SASLprep as libpq applies it: a password stays as it is if nothing of it would be left, or if
/// it has a character that Unicode 3.2 lacks.
fn normalized(password: &[u8]) -> Cow<'_, [u8]> {
    let text = str::from_utf8(password).ok();
    let text = text.filter(|text| !text.contains(stringprep::tables::unassigned_code_point));
    match text.map(stringprep::saslprep) {
        Some(Ok(prepared)) if !prepared.is_empty() => prepared.into_owned().into_bytes().into(),
        _ => password.into(),
    }
}

/// `SCRAM-SHA-256$iterations:salt$stored key:server key`.
fn is_verifier(text: &str) -> bool {
    let is_encoded = |part: &str| {
        let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || b"+/".contains(&byte);
        part.len().is_multiple_of(4) && part.trim_end_matches('=').bytes().all(is_digit)
    };
    let is_key = |part: &str| is_encoded(part) && part.find('=') == Some(KEY_CHARACTERS - 1);
    match text.split(['$', ':']).collect::<Vec<_>>()[..] {
        ["SCRAM-SHA-256", iterations, salt, stored, server] => {
            iterations.parse::<u32>().is_ok()
                && is_encoded(salt)
                && is_key(stored)
                && is_key(server)
        }
        _ => false,
    }
}
