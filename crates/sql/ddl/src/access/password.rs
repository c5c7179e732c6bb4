//! From what PASSWORD states to what the catalog keeps. No message here repeats either.

use crate::Host;
use postgres_protocol::password::scram_sha_256;
use unlatch_base::wait;
use unlatch_catalog::Password;
use unlatch_types::{Result, SqlError, SqlState};

/// Of a SHA-256 hash in base 64.
const KEY_CHARACTERS: usize = 44;
const MAX_VERIFIER_BYTES: usize = 512;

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
        return Ok(Some(Password(wait::offload(|| scram_sha_256(text.as_bytes())))));
    }
    if text.len() > MAX_VERIFIER_BYTES {
        let message = "encrypted password is too long";
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    Ok(Some(Password(text.clone())))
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
