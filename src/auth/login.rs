//! Logging in: quick for a password that is remembered, and slow for a wrong one.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use parking_lot::Mutex;
use ring::hmac;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task, time,
};

use super::{
    Origin,
    attempts::{Attempts, LaneKey, Proof, Standing},
    password,
};
use crate::{
    broker::Broker,
    model::{Error, GUEST, Login, PasswordHash, limits},
    net::Seldom,
};

/// Every refusal takes this long from its turn, which is well over the time of a hash. So a name
/// that does not exist needs no hash to look like one that does, and guessing is slow.
const REFUSAL_TIME: Duration = Duration::from_millis(250);
/// Each hash takes a core and 19 MiB.
const MOST_HASHES: usize = 4;

#[derive(Clone)]
pub struct Logins(Arc<Shared>);

struct Shared {
    broker: Broker,
    /// A listener that other machines can reach. It turns guest off.
    exposed: Option<SocketAddr>,
    key: hmac::Key,
    attempts: Mutex<Attempts>,
    hashers: Arc<Semaphore>,
    /// Lanes that have just failed pass this first, so that all of them count as one.
    suspects: Semaphore,
    complaints: Seldom,
}

/// A name and a password, with what is stored for that name.
struct Attempt {
    login: Option<Login>,
    stored: PasswordHash,
    proof: Proof,
}

impl Logins {
    pub fn new(broker: Broker, exposed: Option<SocketAddr>) -> Result<Self, getrandom::Error> {
        let mut key = [0; 32];
        getrandom::fill(&mut key)?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Self(Arc::new(Shared {
            broker,
            exposed,
            key: hmac::Key::new(hmac::HMAC_SHA256, &key),
            attempts: Mutex::new(Attempts::new()),
            hashers: Arc::new(Semaphore::new((cores / 2).clamp(1, MOST_HASHES))),
            suspects: Semaphore::new(1),
            complaints: Seldom::default(),
        })))
    }

    pub async fn login(
        &self,
        user: &str,
        password: &[u8],
        origin: &Origin,
    ) -> Result<Login, Error> {
        if user == GUEST {
            self.check_guest(origin)?;
        }
        if user.len() > limits::NAME_BYTES || password.len() > limits::PASSWORD_BYTES {
            return Err(Error::LoginRefused);
        }
        loop {
            let attempt = self.attempt(user, password).await?;
            let name = attempt.login.as_ref().map_or_else(|| user.into(), |it| it.name.clone());
            let key = (origin.source(), name);
            let standing = self.0.attempts.lock().begin(&key, attempt.proof);
            let mut verdict = match standing {
                Standing::Remembered => return attempt.login.ok_or(Error::LoginRefused),
                Standing::Pending(verdict) => verdict,
                Standing::New { turn, verdict } => {
                    let logins = self.clone();
                    let password = password.to_vec();
                    let awaited = verdict.subscribe();
                    // A task, so that hanging up does not free the lane for another guess.
                    tokio::spawn(async move {
                        let _turn = turn.lock().await;
                        verdict.send_replace(Some(logins.check(key, attempt, password).await));
                    });
                    awaited
                }
                Standing::LaneFull => {
                    time::sleep(REFUSAL_TIME).await;
                    return Err(Error::TooManyLogins);
                }
            };
            // A right one goes round again, since the user may have changed meanwhile.
            if !verdict.wait_for(Option::is_some).await.is_ok_and(|it| *it == Some(true)) {
                return Err(Error::LoginRefused);
            }
        }
    }

    /// Logs in with a request's `authorization: Basic` header, or as guest if it has none.
    pub async fn login_request(
        &self,
        request: &http::request::Parts,
        peer: SocketAddr,
    ) -> Result<Login, Error> {
        let origin = Origin::of_request(peer.ip(), request);
        let Some(header) = request.headers.get(http::header::AUTHORIZATION) else {
            return match self.login(GUEST, GUEST.as_bytes(), &origin).await {
                Err(Error::LoginRefused) => Err(Error::CredentialsNeeded),
                result => result,
            };
        };
        let (user, password) = basic_credentials(header).ok_or(Error::CredentialsMalformed)?;
        self.login(&user, &password, &origin).await
    }

    /// What to store for a new password. Only an administrator may ask for that much work.
    pub async fn hash(&self, by: &Login, password: &str) -> Result<PasswordHash, Error> {
        self.0.broker.call(|core| Ok(core.permit_administrator(by)?)).await?;
        password::check(password.as_bytes())?;
        let password = password.to_owned();
        Ok(slowly(self.hasher().await, move || password::hash(password.as_bytes())).await)
    }

    pub fn broker(&self) -> &Broker {
        &self.0.broker
    }

    fn check_guest(&self, origin: &Origin) -> Result<(), Error> {
        let exposed = |address| format!("the server listens on {address}");
        let why = self.0.exposed.map(exposed).or_else(|| origin.foreign.clone());
        why.map_or(Ok(()), |why| Err(Error::NotLocal(why)))
    }

    async fn attempt(&self, user: &str, password: &[u8]) -> Result<Attempt, Error> {
        let found = self.0.broker.submit(|core| {
            let account = core.state().accounts().named(user);
            Ok(account.map(|account| (account.login.clone(), account.user.password.clone())))
        });
        let (login, stored) = found.await.result?.unzip();
        let stored = stored.unwrap_or(PasswordHash::None);
        let mut proof = hmac::Context::with_key(&self.0.key);
        for part in [user.as_bytes(), password::bytes_of(&stored), password] {
            proof.update(&(part.len() as u16).to_le_bytes());
            proof.update(part);
        }
        let proof = proof.sign().as_ref().try_into().expect("SHA-256 has 32 bytes");
        Ok(Attempt { login, stored, proof })
    }

    async fn check(&self, key: LaneKey, attempt: Attempt, password: Vec<u8>) -> bool {
        let (Attempt { login, stored, proof }, shared) = (attempt, &*self.0);
        let is_suspect = shared.attempts.lock().is_suspect(&key);
        let gate = if is_suspect { shared.suspects.acquire().await.ok() } else { None };
        let hasher = self.hasher().await;
        let refusal = time::sleep(REFUSAL_TIME);
        let is_proven = shared.attempts.lock().is_proven(&proof);
        let is_slow = !is_proven && matches!(stored, PasswordHash::Argon2(_));
        let verify = move || is_proven || password::verify(&stored, &password);
        let is_right = if is_slow {
            slowly(hasher, verify).await
        } else {
            drop(hasher);
            verify()
        };
        drop(gate);
        if !is_right {
            if shared.complaints.is_due() {
                // An unknown name may be a password that was typed in the wrong place.
                let user = login.as_ref().map_or("(unknown)", |login| &login.name);
                tracing::warn!(user, source = %key.0, "a login was refused");
            }
            refusal.await;
        }
        shared.attempts.lock().finish(&key, proof, is_right);
        is_right
    }

    async fn hasher(&self) -> OwnedSemaphorePermit {
        Arc::clone(&self.0.hashers).acquire_owned().await.expect("it is never closed")
    }
}

/// Runs a hash off the runtime's workers. It keeps the permit even if its caller goes away.
async fn slowly<T: Send + 'static>(
    hasher: OwnedSemaphorePermit,
    hash: impl FnOnce() -> T + Send + 'static,
) -> T {
    let hashed = task::spawn_blocking(move || {
        let _hasher = hasher;
        hash()
    });
    hashed.await.expect("a panic ends the process")
}

fn basic_credentials(header: &http::HeaderValue) -> Option<(String, Vec<u8>)> {
    let (scheme, encoded) = header.to_str().ok()?.split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("basic") {
        return None;
    }
    let decoded = BASE64.decode(encoded.trim()).ok()?;
    let (user, password) = decoded.split_at(decoded.iter().position(|byte| *byte == b':')?);
    Some((String::from_utf8(user.into()).ok()?, password[1..].into()))
}
