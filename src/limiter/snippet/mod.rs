//! A limiter as lines of its product's own configuration or code.
//!
//! A snippet must give the verdicts that were simulated. Where it cannot, there is none.

pub(super) mod haproxy;
pub(super) mod nginx;

use std::fmt;

use ipnet::IpNet;
use itertools::Itertools;

use crate::units::Nanos;

#[derive(Debug, Clone)]
pub struct Snippet {
    pub product: &'static str,
    pub lines: Vec<String>,
    /// Of the settings that every limiter has, such as `paths`, those that the lines express.
    /// A limiter with any other such setting is not printed. The key is always expressed.
    pub covers: &'static [&'static str],
}

impl Snippet {
    pub fn new(product: &'static str, lines: Vec<String>) -> Self {
        Self {
            product,
            lines,
            covers: &[],
        }
    }

    pub fn covering(self, covers: &'static [&'static str]) -> Self {
        Self { covers, ..self }
    }
}

/// Java that declares `limiter`: one for the whole program, or one for each key.
pub(super) fn java_limiter(placement: &Placement, class: &str, create: &str) -> String {
    if placement.key.is_global() {
        return format!("final {class} limiter = {create};\n// For each request:");
    }
    format!(
        "\
final Map<String, {class}> limiters = new ConcurrentHashMap<>();
// For each request, where `key` is {}:
{class} limiter = limiters.computeIfAbsent(key, k -> {create});",
        placement.key
    )
}

/// How a limiter is used, in terms of what a server sees.
#[derive(Debug, Clone, Default)]
pub struct Placement {
    pub key: ServerKey,
    /// The limiter applies only to requests that pass all of these tests.
    pub when: Vec<Test>,
    /// It skips the requests that pass all the tests of any one group.
    pub unless: Vec<Vec<Test>>,
    /// If there are any, the client's address is read from `X-Forwarded-For`, past these proxies.
    pub proxies: Vec<IpNet>,
    /// How long a rejection bans its key.
    pub ban: Option<Nanos>,
    /// How many different keys the traffic has.
    pub keys: u64,
    /// Whether requests are charged a cost other than 1.
    pub has_costs: bool,
}

/// The parts of a key, each of which is the first of its inputs that is not empty. Requests whose
/// key is empty count together.
#[derive(Debug, Clone, Default)]
pub struct ServerKey(pub Vec<Vec<Input>>);

impl ServerKey {
    pub fn is_global(&self) -> bool {
        self.0.is_empty()
    }

    /// The key's one input, if it has exactly one.
    pub fn only(&self) -> Option<&Input> {
        self.0.iter().flatten().exactly_one().ok()
    }
}

impl fmt::Display for ServerKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().map(|part| part.iter().format(" or else "));
        write!(out, "{}", parts.format(", together with "))
    }
}

/// Something that a server can read from a request. A name holds only ASCII letters, digits, `-`
/// and `_`, so it stays text in any syntax.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Input {
    Address,
    Subnet {
        v4: u8,
        v6: u8,
    },
    /// The path as it was sent, without its query.
    Path,
    Method,
    Host,
    Header(String),
    Cookie(String),
    Argument(String),
    /// The name in basic authentication.
    User,
    /// A variable of the nginx `log_format` that wrote the log.
    Variable(String),
    /// A column of the log, of which nothing says where a server finds it.
    Column(String),
}

impl Input {
    /// The reason why `product` cannot be given this input.
    pub fn unknown_to(&self, product: &str) -> String {
        format!("say with --server-field where {product} finds {self}")
    }
}

impl fmt::Display for Input {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address => write!(out, "the client's address"),
            Self::Subnet { v4, v6 } => write!(out, "the client's /{v4} or /{v6} network"),
            Self::Path => write!(out, "the path"),
            Self::Method => write!(out, "the method"),
            Self::Host => write!(out, "the host"),
            Self::Header(name) => write!(out, "the {name} header"),
            Self::Cookie(name) => write!(out, "the {name} cookie"),
            Self::Argument(name) => write!(out, "the {name} parameter"),
            Self::User => write!(out, "the user's name"),
            Self::Variable(name) | Self::Column(name) => write!(out, "the request's `{name}`"),
        }
    }
}

/// A condition on one input.
#[derive(Debug, Clone)]
pub enum Test {
    /// The client's address is in one of these networks.
    Within(Vec<IpNet>),
    /// The input matches one of these PCRE expressions, none of which holds a quote, white space
    /// or two backslashes in a row.
    Matches {
        input: Input,
        regexes: Vec<String>,
        matches_empty: bool,
    },
}

/// The settings that choose requests, all of which [`Placement`] has as tests.
const CONDITIONS: &[&str] = &["paths", "except_paths", "except_clients", "when", "unless"];
