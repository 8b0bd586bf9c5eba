//! Hashing and verifying passwords. Both are slow on purpose.

use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use md5::{Digest, Md5};
use sha2::{Sha256, Sha512};
use subtle::ConstantTimeEq;

use crate::model::{Error, Limit, PasswordHash, limits};

const RABBITMQ_SALT_BYTES: usize = 4;
/// The most memory times passes in a hash from outside: 64 MiB, three times.
const ARGON2_KIB_PASSES: u32 = 3 * 64 * 1024;

pub fn check(password: &[u8]) -> Result<(), Error> {
    if password.is_empty() {
        return Err(Error::Invalid("the password is empty".into()));
    }
    // AMQP's PLAIN mechanism separates its fields with them.
    if password.contains(&0) {
        return Err(Error::Invalid("the password has a NUL character".into()));
    }
    Limit::Name("password").check(password.len(), limits::PASSWORD_BYTES)
}

/// For a hash from outside. One that no password could match is a mistake, and one that is too
/// costly would let anyone stall the server by trying to log in.
pub fn check_hash(stored: &PasswordHash) -> Result<(), Error> {
    let has_digest = |salted: &[u8], bytes| salted.len() == RABBITMQ_SALT_BYTES + bytes;
    let is_sound = match stored {
        PasswordHash::None => true,
        PasswordHash::Argon2(phc) => argon2::PasswordHash::new(phc).is_ok_and(|hash| {
            let costs = argon2::Params::try_from(&hash);
            hash.hash.is_some()
                && costs
                    .is_ok_and(|it| it.m_cost().saturating_mul(it.t_cost()) <= ARGON2_KIB_PASSES)
        }),
        PasswordHash::Sha256(salted) => has_digest(salted, Sha256::output_size()),
        PasswordHash::Sha512(salted) => has_digest(salted, Sha512::output_size()),
        PasswordHash::Md5(salted) => has_digest(salted, Md5::output_size()),
    };
    let sentence = "the password hash does not fit its algorithm, or is too costly to verify";
    if is_sound { Ok(()) } else { Err(Error::Invalid(sentence.into())) }
}

/// Argon2id, with 19 MiB and two passes.
pub fn hash(password: &[u8]) -> PasswordHash {
    let hash = Argon2::default().hash_password(password);
    PasswordHash::Argon2(hash.expect("the system has memory and randomness").to_string())
}

pub fn verify(stored: &PasswordHash, password: &[u8]) -> bool {
    match stored {
        // RabbitMQ stores the hash of nothing for a user who was given no password.
        _ if password.is_empty() => false,
        PasswordHash::None => false,
        PasswordHash::Argon2(phc) => argon2::PasswordHash::new(phc)
            .is_ok_and(|hash| Argon2::default().verify_password(password, &hash).is_ok()),
        PasswordHash::Sha256(salted) => verify_salted::<Sha256>(salted, password),
        PasswordHash::Sha512(salted) => verify_salted::<Sha512>(salted, password),
        PasswordHash::Md5(salted) => verify_salted::<Md5>(salted, password),
    }
}

/// All that decides which password is right.
pub fn bytes_of(stored: &PasswordHash) -> &[u8] {
    match stored {
        PasswordHash::None => &[],
        PasswordHash::Argon2(phc) => phc.as_bytes(),
        PasswordHash::Sha256(salted) | PasswordHash::Sha512(salted) | PasswordHash::Md5(salted) => {
            salted
        }
    }
}

fn verify_salted<D: Digest>(salted: &[u8], password: &[u8]) -> bool {
    salted.split_at_checked(RABBITMQ_SALT_BYTES).is_some_and(|(salt, expected)| {
        D::digest([salt, password].concat())[..].ct_eq(expected).into()
    })
}

#[cfg(test)]
mod tests {
    use base64::{Engine, engine::general_purpose::STANDARD as BASE64};

    use super::*;

    /// RabbitMQ 4.2.5 takes each of these for "sesame".
    #[test]
    fn rabbitmqs_hashes_are_verified() {
        let decode = |text| BASE64.decode(text).unwrap();
        for stored in [
            PasswordHash::Md5(decode("c2FsdFwyOt5T+UXgtb2hl+bxfoU=")),
            PasswordHash::Sha256(decode("WldPLsR4D0+DQRYONJ2p29rqk2cKQOfzwxhlFW730TvW0KkH")),
            PasswordHash::Sha512(decode(
                "f0CoYJlHktVZ98c9d4IYWCQXZWrIXoR497xFzEnLd1+BlBi4GkPKmMchNIrddNVa1D3oC78lMEKgbKmlqCxBgskxJGs=",
            )),
        ] {
            assert!(verify(&stored, b"sesame") && !verify(&stored, b"Sesame"));
        }
    }

    #[test]
    fn a_hash_that_is_cut_short_admits_nobody() {
        for stored in [
            PasswordHash::None,
            PasswordHash::Sha256(vec![0; 4]),
            PasswordHash::Sha512(Vec::new()),
            PasswordHash::Argon2("$argon2id".into()),
        ] {
            assert!(!verify(&stored, b"sesame"));
        }
    }

    #[test]
    fn the_same_password_gets_another_salt_each_time() {
        assert_ne!(hash(b"sesame"), hash(b"sesame"));
    }
}
