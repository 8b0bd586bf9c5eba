//! Virtual hosts, users and permissions.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::{Value as Json, json};

use super::entry::{Entry, invalid};
use crate::{
    auth::password,
    model::{Error, PasswordHash, Permission, Profile, User},
};

const SHA256: &str = "rabbit_password_hashing_sha256";
const SHA512: &str = "rabbit_password_hashing_sha512";
const MD5: &str = "rabbit_password_hashing_md5";
const ARGON2: &str = "leveret_argon2";
/// Their exports name no algorithm, and have MD5.
const OLD_VERSIONS: [&str; 6] = ["3.0.", "3.1.", "3.2.", "3.3.", "3.4.", "3.5."];

pub enum Secret {
    Password(String),
    Hash(PasswordHash),
}

/// `version` is that of the RabbitMQ that wrote the entry.
pub fn read_secret(entry: Entry, version: &str) -> Result<Option<Secret>, Error> {
    // Some tools send both fields, with one of them empty.
    let password = entry.text("password")?;
    let hash = match (password.filter(|it| !it.is_empty()), entry.text("password_hash")?) {
        (Some(password), None | Some("")) => {
            password::check(password.as_bytes())?;
            return Ok(Some(Secret::Password(password.into())));
        }
        (Some(_), Some(_)) => return invalid("give \"password\" or \"password_hash\", not both"),
        (None, None) if password.is_none() => return Ok(None),
        (None, None | Some("")) => return Ok(Some(Secret::Hash(PasswordHash::None))),
        (None, Some(hash)) => BASE64.decode(hash).or(invalid("\"password_hash\" is not base64"))?,
    };
    let usual = if OLD_VERSIONS.iter().any(|old| version.starts_with(old)) { MD5 } else { SHA256 };
    let hash = match entry.text("hashing_algorithm")?.filter(|it| !it.is_empty()).unwrap_or(usual) {
        SHA256 => PasswordHash::Sha256(hash),
        SHA512 => PasswordHash::Sha512(hash),
        MD5 => PasswordHash::Md5(hash),
        ARGON2 => PasswordHash::Argon2(String::from_utf8_lossy(&hash).into()),
        _ => {
            return invalid(format!(
                "\"hashing_algorithm\" must be {SHA256}, {SHA512}, {MD5} or {ARGON2}"
            ));
        }
    };
    password::check_hash(&hash).map(|()| Some(Secret::Hash(hash)))
}

pub fn write_user(user: &User) -> Json {
    let algorithm = match user.password {
        PasswordHash::None | PasswordHash::Sha256(_) => SHA256,
        PasswordHash::Sha512(_) => SHA512,
        PasswordHash::Md5(_) => MD5,
        PasswordHash::Argon2(_) => ARGON2,
    };
    json!({
        "name": user.name,
        "password_hash": BASE64.encode(password::bytes_of(&user.password)),
        "hashing_algorithm": algorithm,
        "tags": user.tags,
        "limits": {},
    })
}

pub fn read_permission(entry: Entry, user: &str) -> Result<Permission, Error> {
    let [configure, write, read] =
        ["configure", "write", "read"].map(|key| entry.required(key).map(String::from));
    Ok(Permission { user: user.into(), configure: configure?, write: write?, read: read? })
}

pub fn write_permission(vhost: &str, permission: &Permission) -> Json {
    let Permission { user, configure, write, read } = permission;
    json!({ "user": user, "vhost": vhost, "configure": configure, "write": write, "read": read })
}

/// Each field is in the entry, or in its `metadata`. `None` if there is no field at all.
pub fn read_profile(entry: Entry) -> Result<Option<Profile>, Error> {
    let (mut description, mut tags, mut queue_type) = (None, None, None);
    for entry in [entry].into_iter().chain(entry.object("metadata")?) {
        description = description.or(entry.text("description")?);
        tags = tags.or(entry.tags()?);
        queue_type = queue_type.or(entry.text("default_queue_type")?);
    }
    if description.is_none() && tags.is_none() && queue_type.is_none() {
        return Ok(None);
    }
    let prefers_quorum = match queue_type {
        None | Some("" | "undefined" | "classic") => false,
        Some("quorum") => true,
        Some(_) => return invalid("\"default_queue_type\" must be classic or quorum"),
    };
    let description = description.unwrap_or_default().into();
    let tags = tags.unwrap_or_default();
    Ok(Some(Profile { description, tags, prefers_quorum }))
}

pub fn write_vhost(name: &str, profile: &Profile) -> Json {
    let metadata = json!({
        "description": profile.description,
        "tags": profile.tags,
        "default_queue_type": if profile.prefers_quorum { "quorum" } else { "classic" },
    });
    let mut vhost = metadata.clone();
    vhost["name"] = json!(name);
    vhost["metadata"] = metadata;
    vhost
}
