//! Users, and what they may do.

use std::{fmt, sync::Arc};

use super::UserId;

/// The user that a new data folder has. Its password is its name.
pub const GUEST: &str = "guest";
/// The tag of those who manage virtual hosts, users and permissions, and take backups.
pub const ADMINISTRATOR: &str = "administrator";
/// The tag of those who may use the console and the management API. The next two allow that too.
pub const MANAGEMENT: &str = "management";
/// The tag of those who may set policies in their virtual hosts.
pub const POLICYMAKER: &str = "policymaker";
/// The tag of those who are shown every name, count and connection, and the server's figures.
pub const MONITORING: &str = "monitoring";
/// The tag of those who may publish with another user's name as `user_id`.
pub const IMPERSONATOR: &str = "impersonator";
/// The name by which patterns know the default exchange.
pub const DEFAULT_EXCHANGE_ALIAS: &str = "amq.default";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub password: PasswordHash,
    /// Sorted. Those that Leveret gives no meaning are kept all the same.
    pub tags: Vec<String>,
}

impl User {
    /// Everybody knows this password, so a slow hash would protect nothing and delay a start.
    pub fn guest() -> Self {
        let hash = b"salt\x34\x70\x32\xec\x38\x92\x03\x59\x86\x6d\x1c\x11\x8c\x75\x9b\x83\
                     \x40\x47\xa0\x42\x76\x99\x71\x0d\xd1\x5b\x9c\x38\xdb\x44\x82\xaa";
        let password = PasswordHash::Sha256(hash.into());
        Self { name: GUEST.into(), password, tags: vec![ADMINISTRATOR.into()] }
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags.iter().any(|has| has == tag)
    }

    /// Whether it can log in from anywhere, as guest cannot.
    pub fn is_real(&self) -> bool {
        self.name != GUEST && self.password != PasswordHash::None
    }
}

#[derive(Clone, PartialEq, Eq)]
pub enum PasswordHash {
    /// No password logs this user in.
    None,
    /// A PHC string, which has the salt and the costs.
    Argon2(String),
    /// As RabbitMQ exports it: four bytes of salt, and the digest of the salt and the password.
    Sha256(Vec<u8>),
    Sha512(Vec<u8>),
    Md5(Vec<u8>),
}

impl fmt::Debug for PasswordHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PasswordHash(..)")
    }
}

/// A user's way into one virtual host: for each right, a pattern of the names that it covers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Permission {
    pub user: String,
    pub configure: String,
    pub write: String,
    pub read: String,
}

impl Permission {
    pub const EVERYTHING: &str = ".*";

    pub fn full(user: &str) -> Self {
        let [configure, write, read] = [Self::EVERYTHING; 3].map(Into::into);
        Self { user: user.into(), configure, write, read }
    }

    pub fn pattern(&self, right: Right) -> &str {
        match right {
            Right::Configure => &self.configure,
            Right::Write => &self.write,
            Right::Read => &self.read,
        }
    }
}

/// Who has logged in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Login {
    pub id: UserId,
    pub name: Arc<str>,
}

impl Login {
    /// The server acting for itself, with every right. No client can log in as it.
    pub fn server() -> Self {
        Self { id: UserId::SERVER, name: "".into() }
    }
}

impl UserId {
    pub const SERVER: Self = Self::MAX;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Right {
    Configure,
    Write,
    Read,
}

impl Right {
    pub const ALL: [Self; 3] = [Self::Configure, Self::Write, Self::Read];
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Configure => "configure",
            Self::Write => "write",
            Self::Read => "read",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    Queue,
    Exchange,
    Schedule,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Queue => "queue",
            Self::Exchange => "exchange",
            Self::Schedule => "schedule",
        })
    }
}
