//! Password hashes in the forms of `crypt(3)`: bcrypt and MD5.

use crate::pgcrypto::{hash as digest, random};
use base64::Engine;
use base64::alphabet::{BCRYPT, CRYPT};
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use blowfish::Blowfish;
use md5::Md5;
use unlatch_functions::Context;
use unlatch_functions::value::as_str;
use unlatch_types::{Result, SqlError};

const BCRYPT_DIGITS: GeneralPurpose =
    GeneralPurpose::new(&BCRYPT, NO_PAD.with_decode_allow_trailing_bits(true));
const COSTS: std::ops::RangeInclusive<i64> = 4..=31;
const USUAL_COST: i64 = 6;
const BCRYPT_KEY_BYTES: usize = 72;
const MD5_ROUNDS: i64 = 1000;
const MD5_SALT_BYTES: usize = 8;

/// Zero rounds are the usual number.
pub(crate) fn new_salt(kind: &[u8], rounds: i64) -> Result<Vec<u8>> {
    let salt = match (&*as_str(kind).to_ascii_lowercase(), rounds) {
        ("bf", 0) => return new_salt(kind, USUAL_COST),
        ("bf", cost) if COSTS.contains(&cost) => {
            format!("$2a${cost:02}${}", BCRYPT_DIGITS.encode(random(16)?))
        }
        ("md5", 0 | MD5_ROUNDS) => {
            format!("$1${}", GeneralPurpose::new(&CRYPT, NO_PAD).encode(random(6)?))
        }
        ("bf" | "md5", _) => {
            return Err(SqlError::invalid_parameter("gen_salt: Incorrect number of rounds"));
        }
        ("des" | "xdes" | "sha256crypt" | "sha512crypt", _) => return Err(unbuilt()),
        _ => return Err(SqlError::invalid_parameter("gen_salt: Unknown salt algorithm")),
    };
    Ok(salt.into())
}

fn unbuilt() -> SqlError {
    SqlError::unsupported("a password hash other than bf and md5")
}

/// `salt` may be a whole hash.
pub(crate) fn hash(password: &[u8], salt: &[u8], context: &mut dyn Context) -> Result<Vec<u8>> {
    let invalid = || SqlError::invalid_parameter("invalid salt");
    match salt {
        [b'$', b'2', b'a', b'$', tens @ b'0'..=b'9', units @ b'0'..=b'9', b'$', rest @ ..] => {
            let cost =
                Some(i64::from((tens - b'0') * 10 + units - b'0')).filter(|it| COSTS.contains(it));
            let bytes = rest.get(..22).and_then(|digits| BCRYPT_DIGITS.decode(digits).ok());
            let (cost, bytes) = cost.zip(bytes).ok_or_else(invalid)?;
            let sum = bcrypt(password, &bytes, cost, context)?;
            Ok(format!(
                "$2a${cost:02}${}{}",
                BCRYPT_DIGITS.encode(bytes),
                BCRYPT_DIGITS.encode(&sum[..23])
            )
            .into())
        }
        [b'$', b'1', b'$', rest @ ..] => {
            let length = rest.iter().take(MD5_SALT_BYTES).take_while(|&&byte| byte != b'$').count();
            let salt = std::str::from_utf8(&rest[..length]).map_err(|_| invalid())?.as_bytes();
            Ok([&b"$1$"[..], salt, b"$", &md5_crypt(password, salt, context)?[..]].concat())
        }
        [] | [_] | [b'$', b'2', b'a', ..] => Err(invalid()),
        _ => Err(unbuilt()),
    }
}

/// The `bcrypt` crate's loop could not be interrupted, nor let the worker's other clients run.
fn bcrypt(password: &[u8], salt: &[u8], cost: i64, context: &mut dyn Context) -> Result<Vec<u8>> {
    let key: Vec<_> = password.iter().copied().chain([0]).take(BCRYPT_KEY_BYTES).collect();
    let mut state = Blowfish::bc_init_state();
    state.salted_expand_key(salt, &key);
    for _ in 0..1u64 << cost {
        state.bc_expand_key(&key);
        state.bc_expand_key(salt);
        context.check_interrupts()?;
    }
    let words = b"OrpheanBeholderScryDoubt"
        .as_chunks()
        .0
        .iter()
        .map(|&it| u32::from_be_bytes(it))
        .collect::<Vec<_>>();
    let blocks = words
        .as_chunks()
        .0
        .iter()
        .map(|&block| (0..64).fold(block, |block, _| state.bc_encrypt(block)));
    Ok(blocks.flatten().flat_map(u32::to_be_bytes).collect())
}

fn md5_crypt(password: &[u8], salt: &[u8], context: &mut dyn Context) -> Result<Vec<u8>> {
    /// The order in which the sum's bytes are written, six bits at a time from the lowest.
    const ORDER: [usize; 16] = [12, 6, 0, 13, 7, 1, 14, 8, 2, 15, 9, 3, 5, 10, 4, 11];
    let filler: Vec<_> = digest::<Md5>(&[password, salt, password])
        .into_iter()
        .cycle()
        .take(password.len())
        .collect();
    let bits = (0..usize::BITS - password.len().leading_zeros())
        .map(|bit| if password.len() >> bit & 1 == 1 { 0 } else { password[0] });
    let mut sum = digest::<Md5>(&[password, b"$1$", salt, &filler, &bits.collect::<Vec<_>>()]);
    for round in 0..MD5_ROUNDS {
        let (first, last) =
            if round % 2 == 1 { (password, &sum[..]) } else { (&sum[..], password) };
        sum = digest::<Md5>(&[
            first,
            if round % 3 == 0 { b"" } else { salt },
            if round % 7 == 0 { b"" } else { password },
            last,
        ]);
        context.check_interrupts()?;
    }
    let number = u128::from_le_bytes(ORDER.map(|at| sum[at]));
    Ok((0..22)
        .map(|digit| CRYPT.as_str().as_bytes()[(number >> (6 * digit)) as usize % 64])
        .collect())
}
