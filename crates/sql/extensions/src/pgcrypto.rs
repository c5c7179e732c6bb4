//! `pgcrypto`: digests, passwords and random bytes.

use crate::crypt;
use hmac::{KeyInit, Mac, SimpleHmac};
use sha2::Digest;
use unlatch_functions::declare::{Topic, function};
use unlatch_functions::value::*;
use unlatch_types::{Bump, Result, SqlError, SqlState};

const MAX_RANDOM_BYTES: i64 = 1024;

macro_rules! digests {
    ($($ty:ident)*) => {
        declare! {$(
            #[function("digest")]
            Immutable fn[call](data: $ty, algorithm: Text) -> Bytea { digest(algorithm, data, None, call.arena) }

            #[function("hmac")]
            Immutable fn[call](data: $ty, key: $ty, algorithm: Text) -> Bytea { digest(algorithm, data, Some(key), call.arena) }
        )*}
    };
}

pub(crate) const TOPIC: Topic = &[
    digests!(Text Bytea),
    declare! {
        #[function("crypt")]
        Immutable fn[call](password: Text, salt: Text) -> Text {
            Ok(call.arena.alloc_slice_copy(&crypt::hash(password, salt, call.context)?))
        }

        #[function("gen_salt")]
        Volatile fn[call](kind: Text) -> Text { Ok(call.arena.alloc_slice_copy(&crypt::new_salt(kind, 0)?)) }

        #[function("gen_salt")]
        Volatile fn[call](kind: Text, rounds: Int4) -> Text { Ok(call.arena.alloc_slice_copy(&crypt::new_salt(kind, rounds)?)) }

        #[function("gen_random_bytes")]
        Volatile fn[call](count: Int4) -> Bytea {
            if !(1..=MAX_RANDOM_BYTES).contains(&count) {
                return Err(SqlError::new(SqlState::EXTERNAL_ROUTINE_INVOCATION_EXCEPTION, "Length not in range"));
            }
            Ok(call.arena.alloc_slice_copy(&random(count as usize)?))
        }

        #[function("gen_random_uuid")]
        Volatile fn[call]() -> Uuid { Ok(call.invoke("gen_random_uuid", &[], &[])?.as_bytes()) }

        #[function("fips_mode")]
        Volatile fn() -> Bool { Ok(false) }
    },
];

pub(crate) fn random(count: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    getrandom::fill(&mut bytes)
        .map_err(|_| SqlError::internal("could not generate random values"))?;
    Ok(bytes)
}

pub(crate) fn hash<D: Digest>(parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().fold(D::new(), D::chain_update).finalize().to_vec()
}

/// With a key, the HMAC.
fn digest<'a>(
    algorithm: &[u8],
    data: &[u8],
    key: Option<&[u8]>,
    arena: &'a Bump,
) -> Result<&'a [u8]> {
    macro_rules! by {
        ($digest:ty) => {
            match key.map(SimpleHmac::<$digest>::new_from_slice) {
                None => hash::<$digest>(&[data]),
                Some(Ok(mac)) => mac.chain_update(data).finalize().into_bytes().to_vec(),
                Some(Err(error)) => return Err(SqlError::internal(error.to_string())),
            }
        };
    }
    Ok(arena.alloc_slice_copy(&match &*as_str(algorithm).to_ascii_lowercase() {
        "md5" => by!(md5::Md5),
        "sha1" | "sha-1" => by!(sha1::Sha1),
        "sha224" | "sha-224" => by!(sha2::Sha224),
        "sha256" | "sha-256" => by!(sha2::Sha256),
        "sha384" | "sha-384" => by!(sha2::Sha384),
        "sha512" | "sha-512" => by!(sha2::Sha512),
        other => {
            return Err(SqlError::invalid_parameter(format!(
                "Cannot use \"{other}\": No such hash algorithm"
            )));
        }
    }))
}
