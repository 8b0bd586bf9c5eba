//! The URL that names a server and a virtual host: `http://host:port[/vhost]`.

use percent_encoding::percent_decode_str;
use url::Url;

use super::Error;
use crate::model::DEFAULT_VHOST;

pub const DEFAULT_URL: &str = "http://127.0.0.1:50051";
/// The environment variable that holds the URL.
pub const URL_VARIABLE: &str = "LEVERET_URL";

#[derive(Debug)]
pub struct Address {
    /// The URL without its path.
    pub server: String,
    pub vhost: String,
}

impl Address {
    /// Errors do not repeat the URL, which may hold a password.
    pub fn parse(url: &str) -> Result<Self, Error> {
        let invalid = |problem: &str| Err(Error::Url(problem.into()));
        if !url.trim_start().get(..7).is_some_and(|start| start.eq_ignore_ascii_case("http://")) {
            return invalid("it does not start with http://");
        }
        let url = Url::parse(url).map_err(|error| Error::Url(error.to_string()))?;
        if !url.username().is_empty() || url.password().is_some() {
            return invalid("it has a user name or a password");
        }
        if url.query().is_some() || url.fragment().is_some() {
            return invalid("it has a ? or a #, which in a virtual host are %3F and %23");
        }
        let vhost = match percent_decode_str(&url.path()[1..]).decode_utf8() {
            Ok(name) if name.is_empty() => DEFAULT_VHOST.into(),
            Ok(name) => name.into_owned(),
            Err(_) => return invalid("its virtual host is not UTF-8"),
        };
        Ok(Self { server: url.origin().ascii_serialization(), vhost })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_is_the_virtual_host() {
        for (path, vhost) in [
            ("", "/"),
            ("/", "/"),
            ("/%2F", "/"),
            ("/shop", "shop"),
            ("//shop", "/shop"),
            ("/caf%C3%A9%20bar", "café bar"),
        ] {
            let address = Address::parse(&format!("http://[::1]:7{path}")).unwrap();
            assert_eq!((&*address.server, &*address.vhost), ("http://[::1]:7", vhost));
        }
    }

    #[test]
    fn a_bad_url_is_refused_with_its_cause_and_without_its_password() {
        for (url, cause) in [
            ("localhost:50051", "does not start with http://"),
            ("https://localhost", "does not start with http://"),
            ("http://localhost:99999", "invalid port"),
            ("http://me:secret@localhost", "password"),
            ("http://localhost/a#b", "%23"),
            ("http://localhost/%FF", "UTF-8"),
        ] {
            let error = Address::parse(url).unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("secret"), "{url}: {error}");
        }
    }
}
