//! The URL that requests go to.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use anyhow::{Context, ensure};
use percent_encoding::percent_decode_str;
use url::{Host, Position, Url};

/// An `http` or `https` URL. It prints without its credentials and its query, which can be secret.
#[derive(Clone)]
pub struct Target(Url);

impl FromStr for Target {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let scheme = text.trim().split_once("://").unwrap_or_default().0;
        ensure!(
            ["http", "https"].contains(&&*scheme.to_lowercase()),
            "--url must start with http:// or https://"
        );
        let url = Url::parse(text).context("--url is not valid")?;
        ensure!(url.port() != Some(0), "--url cannot have the port 0");
        Ok(Self(url))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, path) = (self.0.scheme(), self.0.path());
        write!(out, "{scheme}://{}{path}", self.authority())
    }
}

impl Target {
    pub(super) fn host(&self) -> Host<&str> {
        self.0.host().expect("an http URL has a host")
    }

    /// The value of the `Host` header.
    pub(super) fn authority(&self) -> &str {
        &self.0[Position::BeforeHost..Position::AfterPort]
    }

    pub(super) fn is_tls(&self) -> bool {
        self.0.scheme() == "https"
    }

    /// `user:password`, if the URL has either.
    pub(super) fn credentials(&self) -> Option<Vec<u8>> {
        let (user, password) = (self.0.username(), self.0.password());
        let both = format!("{user}:{}", password.unwrap_or_default());
        (both != ":").then(|| percent_decode_str(&both).collect())
    }

    /// Whether the host is this machine, judged from its spelling alone.
    pub(super) fn is_loopback(&self) -> bool {
        match self.host() {
            Host::Domain(name) => {
                name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
            }
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.to_canonical().is_loopback(),
        }
    }

    /// The host's addresses. A name that counts as loopback is never looked up, so no resolver can
    /// point it elsewhere.
    pub(super) fn addresses(&self) -> anyhow::Result<Vec<SocketAddr>> {
        match (self.host(), self.0.port_or_known_default()) {
            (Host::Domain(_), Some(port)) if self.is_loopback() => Ok(vec![
                (Ipv4Addr::LOCALHOST, port).into(),
                (Ipv6Addr::LOCALHOST, port).into(),
            ]),
            (host, _) => (self.0.socket_addrs(|| None))
                .with_context(|| format!("cannot find the address of {host}")),
        }
    }

    /// What to ask for when a request is for `path`: a place below the URL's own path, with the
    /// URL's query. `/`, and anything that is no path, stand for the URL itself.
    pub(super) fn locate(&self, path: &str) -> String {
        if path == "/" || !path.starts_with('/') {
            return self.0[Position::BeforePath..Position::AfterQuery].into();
        }
        let (path, query) = match path.split_once('?') {
            Some((path, query)) => (path, Some(query)),
            None => (path, None),
        };
        let queries: Vec<&str> = self.0.query().into_iter().chain(query).collect();
        // Resolved on its own first, so that `..` cannot climb out of the URL's path.
        let mut own = self.0.clone();
        own.set_path(path);
        own.set_query(Some(&*queries.join("&")).filter(|query| !query.is_empty()));
        let base = self.0.path().trim_end_matches('/');
        format!("{base}{}", &own[Position::BeforePath..Position::AfterQuery])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(text: &str) -> Target {
        text.parse().unwrap()
    }

    #[test]
    fn loopback_is_told_by_its_spelling() {
        for host in [
            "localhost:8080",
            "LOCALHOST.",
            "app.localhost",
            "127.0.0.1",
            "127.8.9.1:81",
            "[::1]",
            "[::ffff:127.0.0.1]",
        ] {
            let target = target(&format!("http://{host}/"));
            assert!(target.is_loopback(), "{host}");
        }
        for host in [
            "example.com",
            "localhost.example.com",
            "notlocalhost",
            "127.0.0.1.example.com",
            "localhost@example.com",
            "127.0.0.1:80@example.com",
            "example.com#@localhost",
            "0.0.0.0",
            "192.0.2.1",
            "[2001:db8::1]",
        ] {
            let target = target(&format!("https://{host}/"));
            assert!(!target.is_loopback(), "{host}");
        }
    }

    #[test]
    fn paths_stay_below_the_url() {
        let api = target("http://localhost/api/?k=1#top");
        for (path, asked) in [
            ("/", "/api/?k=1"),
            ("", "/api/?k=1"),
            ("example.com:443", "/api/?k=1"),
            ("/a b/é", "/api/a%20b/%C3%A9?k=1"),
            ("/find?q=x y", "/api/find?k=1&q=x%20y"),
            ("/../%2e%2e/admin", "/api/admin?k=1"),
        ] {
            assert_eq!(api.locate(path), asked);
        }
        assert_eq!(target("http://localhost").locate("/a"), "/a");
    }

    #[test]
    fn secrets_are_not_printed() {
        let target = target("https://me:p%40ss@example.com:8443/v1?token=t");
        assert_eq!(target.to_string(), "https://example.com:8443/v1");
        assert_eq!(target.credentials().unwrap(), b"me:p@ss");
    }
}
