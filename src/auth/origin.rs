//! Where a login comes from.

use std::net::{IpAddr, Ipv6Addr};

use http::uri::Authority;

const FORWARDING_HEADERS: [&str; 5] =
    ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip"];

#[derive(Debug, Clone)]
pub struct Origin {
    pub(super) address: IpAddr,
    /// Why it may not be from this machine.
    pub(super) foreign: Option<String>,
}

impl Origin {
    pub fn direct(address: IpAddr) -> Self {
        let address = address.to_canonical();
        let foreign = (!address.is_loopback()).then(|| format!("it comes from {address}"));
        Self { address, foreign }
    }

    /// A proxy, or a browser that a hostile name has led here, would lend its address to anyone.
    pub fn of_request(address: IpAddr, request: &http::request::Parts) -> Self {
        let headers = &request.headers;
        let header = FORWARDING_HEADERS.iter().find(|header| headers.contains_key(**header));
        let named =
            headers.get(http::header::HOST).and_then(|host| host.as_bytes().try_into().ok());
        let hosts = request.uri.authority().into_iter().chain(&named);
        let host = hosts.map(Authority::host).find(|host| !is_local(host));
        let direct = Self::direct(address);
        let foreign = direct
            .foreign
            .or_else(|| header.map(|header| format!("it has the header {header:?}")))
            .or_else(|| host.map(|host| format!("it is addressed to {host:?}")));
        Self { foreign, ..direct }
    }

    /// One IPv6 machine has a whole /64 of addresses to choose from.
    pub(super) fn source(&self) -> IpAddr {
        match self.address {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            v4 => v4,
        }
    }
}

fn is_local(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        Err(_) => host.eq_ignore_ascii_case("localhost"),
    }
}
