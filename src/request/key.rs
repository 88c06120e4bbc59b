use std::fmt;
use std::str::FromStr;

use crate::units::UnitError;

/// What a limiter counts requests by.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum KeyBy {
    Global,
    Client,
    /// The network address, which several synthetic clients can share. In a trace, the client.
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
    Path,
    UserAgent,
    /// A column of a CSV trace, or a field of a log.
    Column(String),
}

impl KeyBy {
    /// The keys that synthetic traffic has.
    pub const SYNTHETIC: &[&str] = &["global", "client", "address", "account", "path"];
}

impl FromStr for KeyBy {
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
            [""] => return Err(UnitError("a key cannot be empty".into())),
            ["global"] => Self::Global,
            ["client"] => Self::Client,
            ["address"] => Self::Address,
            ["account"] => Self::Account,
            ["x-forwarded-for" | "forwarded"] => Self::Forwarded,
            ["subnet"] => subnet("24", "64")?,
            ["subnet", v4] => subnet(v4, "64")?,
            ["subnet", v4, v6] => subnet(v4, v6)?,
            ["path"] => Self::Path,
            ["user-agent"] => Self::UserAgent,
            _ => Self::Column(text.into()),
        })
    }
}

impl fmt::Display for KeyBy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Global => "global",
            Self::Client => "client",
            Self::Address => "address",
            Self::Account => "account",
            Self::Forwarded => "x-forwarded-for",
            Self::Subnet { v4, v6 } => return write!(out, "subnet/{v4}/{v6}"),
            Self::Path => "path",
            Self::UserAgent => "user-agent",
            Self::Column(name) => name,
        })
    }
}

crate::spelled_as_text!(
    KeyBy,
    "global, client, address, account or path; for a trace also user-agent, x-forwarded-for, subnet or a column."
);
