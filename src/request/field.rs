//! The names of a request's fields.

use std::fmt;
use std::str::FromStr;

use crate::units::UnitError;

/// Something that a condition can test, or a key can count by.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Field {
    Client,
    /// The network address, which several clients can share.
    Address,
    /// The signed-in account, which one crawler can use from many addresses.
    Account,
    /// The rightmost address in `X-Forwarded-For` that is not a trusted proxy.
    Forwarded,
    /// The client's network, by prefix length.
    Subnet {
        v4: u8,
        v6: u8,
    },
    /// The path, without its query string.
    Path,
    /// The path and query string as they were sent. Only a gateway config asks for it.
    Uri,
    /// The same without the query string, for a config that reads none. It has far fewer values.
    UriPath,
    Method,
    Host,
    Status,
    UserAgent,
    /// The logged duration in decimal nanoseconds. Only a gateway config asks for it.
    Duration,
    /// The class that reports count the request in.
    Class,
    /// The name of the request's source. Only `except_clients` tests it.
    Source,
    /// Any other column, header, cookie or variable, as the user spelled it.
    Named(String),
}

impl Field {
    /// The names of the usual fields that pass `is_known`, for an error to list. Every source
    /// has an address, but a log reads it only if it is used.
    pub fn built_in(is_known: impl Fn(&Self) -> bool) -> Vec<String> {
        use Field::*;
        let all = [
            Client, Address, Account, Path, Method, Host, Status, UserAgent, Class,
        ];
        all.into_iter()
            .filter(|field| *field == Address || is_known(field))
            .map(|field| field.to_string())
            .collect()
    }
}

impl FromStr for Field {
    type Err = UnitError;

    /// `subnet` is /24 for IPv4 and /64 for IPv6; `subnet/16` and `subnet/16/48` say otherwise.
    fn from_str(text: &str) -> Result<Self, UnitError> {
        let text = text.trim();
        let word = text.to_lowercase().replace('_', "-");
        let subnet = |v4: &str, v6: &str| match (v4.parse(), v6.parse()) {
            (Ok(v4 @ 0..=32), Ok(v6 @ 0..=128)) => Ok(Self::Subnet { v4, v6 }),
            _ => Err(UnitError(format!(
                "`{text}` needs prefix lengths up to 32 and 128, as in `subnet/24/64`"
            ))),
        };
        Ok(match word.split('/').collect::<Vec<_>>()[..] {
            [""] => return Err(UnitError("the name of a field cannot be empty".into())),
            ["client"] => Self::Client,
            ["address"] => Self::Address,
            ["account"] => Self::Account,
            ["x-forwarded-for" | "forwarded"] => Self::Forwarded,
            ["subnet"] => subnet("24", "64")?,
            ["subnet", v4] => subnet(v4, "64")?,
            ["subnet", v4, v6] => subnet(v4, v6)?,
            ["path"] => Self::Path,
            ["method"] => Self::Method,
            ["host"] => Self::Host,
            ["status"] => Self::Status,
            ["user-agent"] => Self::UserAgent,
            ["class"] => Self::Class,
            _ => Self::Named(text.into()),
        })
    }
}

impl fmt::Display for Field {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Client => "client",
            Self::Address => "address",
            Self::Account => "account",
            Self::Forwarded => "x-forwarded-for",
            Self::Subnet { v4, v6 } => return write!(out, "subnet/{v4}/{v6}"),
            Self::Path => "path",
            Self::Uri => "request_uri",
            Self::UriPath => "request_path",
            Self::Method => "method",
            Self::Host => "host",
            Self::Status => "status",
            Self::UserAgent => "user-agent",
            Self::Duration => "duration",
            Self::Class => "class",
            Self::Source => "source",
            Self::Named(name) => name,
        })
    }
}

crate::spelled_as_text!(
    Field,
    "client, address, account, path, method, host, status, user_agent, class, or any column, header or variable of a log."
);
