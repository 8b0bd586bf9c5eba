//! The URL that names a server: `http[s]://[user[:password]@]host:port[/vhost]`.

use percent_encoding::percent_decode_str;
use url::Url;

use super::Error;

pub const DEFAULT_URL: &str = "http://127.0.0.1:50051";
/// The environment variable that holds the URL.
pub const URL_VARIABLE: &str = "LEVERET_URL";

pub struct Address {
    /// The URL without its credentials and its path.
    pub server: String,
    /// The whole URL, but for its password.
    pub public: String,
    pub host: String,
    /// What is usually on its port, if that is another of the server's protocols.
    pub other_protocol: Option<&'static str>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub vhost: String,
}

impl Address {
    /// Errors do not repeat the URL, which may hold a password.
    pub fn parse(url: &str) -> Result<Self, Error> {
        let invalid = |problem: &str| Error::Url(problem.into());
        let scheme = url.trim_start().split_once("://").map(|(scheme, _)| scheme.to_lowercase());
        if !matches!(scheme.as_deref(), Some("http" | "https")) {
            return Err(invalid("it does not start with http:// or https://"));
        }
        // Otherwise the start of such a password would pass for a port, and be shown in an error.
        if url
            .rsplit_once('@')
            .is_some_and(|(before, _)| before.matches(['/', '\\', '?', '#']).count() > 2)
        {
            return Err(invalid(
                "a / in a password must be %2F, ? %3F, # %23, \\ %5C, and an @ in a virtual host %40",
            ));
        }
        let url = Url::parse(url).map_err(|error| invalid(&error.to_string()))?;
        if url.query().is_some() || url.fragment().is_some() {
            return Err(invalid("it has a ? or a #, which in a virtual host are %3F and %23"));
        }
        let decode = |what: &str, text: &str| match percent_decode_str(text).decode_utf8() {
            Ok(text) => Ok(Some(text.into_owned()).filter(|text| !text.is_empty())),
            Err(_) => Err(invalid(&format!("its {what} is not UTF-8"))),
        };
        let mut public = url.clone();
        _ = public.set_password(None);
        Ok(Self {
            public: public.into(),
            server: url.origin().ascii_serialization(),
            host: url.host_str().unwrap_or_default().into(),
            other_protocol: match url.port() {
                Some(5671 | 5672) => Some("AMQP"),
                Some(15672) => Some("HTTP"),
                _ => None,
            },
            user: decode("user name", url.username())?,
            password: decode("password", url.password().unwrap_or_default())?,
            vhost: decode("virtual host", &url.path()[1..])?.unwrap_or("/".into()),
        })
    }

    pub fn is_tls(&self) -> bool {
        self.server.starts_with("https:")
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
    fn the_ports_of_other_protocols_are_known() {
        let on = |port| Address::parse(&format!("http://localhost:{port}")).unwrap().other_protocol;
        assert_eq!([5672, 15672, 50051].map(on), [Some("AMQP"), Some("HTTP"), None]);
    }

    #[test]
    fn credentials_are_decoded_and_kept_apart_from_the_server() {
        let address = Address::parse("HTTPS://me%40work:a%2Fb:c@d@localhost:7/shop").unwrap();
        assert_eq!(address.server, "https://localhost:7");
        assert_eq!(address.user.zip(address.password), Some(("me@work".into(), "a/b:c@d".into())));
    }

    #[test]
    fn a_bad_url_is_refused_with_its_cause_and_without_its_password() {
        for (url, cause) in [
            ("localhost:50051", "does not start with http://"),
            ("amqp://me:secret@localhost", "does not start with http://"),
            ("http://localhost:99999", "invalid port"),
            ("http://me:1/secret@localhost", "%2F"),
            ("http://me:secret#@localhost", "%23"),
            ("http://me:secret", "invalid port"),
            ("http://localhost/a#b", "%23"),
            ("http://localhost/%FF", "UTF-8"),
        ] {
            let error = Address::parse(url).err().unwrap().to_string();
            assert!(error.contains(cause) && !error.contains("secret"), "{url}: {error}");
        }
    }
}
