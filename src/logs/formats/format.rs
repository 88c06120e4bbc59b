//! What the declaration of a format says.

use crate::logs::config::{TimeUnit, TraceConfig};
use crate::logs::syntax::Schema;

/// How a format's lines are recognised and split into columns.
#[derive(Clone, Copy)]
pub enum Shape {
    /// Lines of text that follow one of these templates. The first that fits a file is used.
    Templates(&'static [&'static str]),
    /// JSON or a table that has all of these columns. `a|b` is either of two.
    Columns(&'static str),
    /// Lines that a template cannot describe. The function gives the schemas to try.
    Custom(fn(&TraceConfig) -> Vec<Schema>),
}

/// Which column has a request's time, and which moment that is.
#[derive(Clone, Copy)]
pub enum Time {
    Start(&'static str),
    /// The request began its duration earlier.
    End(&'static str),
    /// The names of the columns say both, as `started_at` and `end_time` do.
    ByName,
}

/// A test of a line by the values of up to three columns. A missing column is empty.
#[derive(Clone, Copy)]
pub struct Predicate {
    pub columns: &'static str,
    pub holds: fn([&[u8]; 3]) -> bool,
}

/// Appends the decoded form of a value.
pub type Decode = fn(&[u8], &mut Vec<u8>);

/// A log format. Each field of a request has a list of column names, separated by spaces, and is
/// read from the first of them that a file has.
#[derive(Clone, Copy)]
pub struct Format {
    /// The name in messages, such as "HAProxy HTTP log". If it is empty, the syntax gives one.
    pub title: &'static str,
    pub shape: Shape,
    pub time: Time,
    pub duration: &'static str,
    /// The unit of a logged duration.
    pub duration_unit: fn(&[u8]) -> TimeUnit,
    /// The client's address.
    pub address: &'static str,
    /// The address of the connection, if the server may have taken `address` from a header.
    pub connection: &'static str,
    /// A name for the client other than its address.
    pub key: &'static str,
    pub account: &'static str,
    /// A request line, a URL or a path.
    pub target: &'static str,
    /// The target with its scheme and host only if the client sent those.
    pub target_as_sent: &'static str,
    /// The query string, if `target` lacks it.
    pub query: &'static str,
    pub method: &'static str,
    pub host: &'static str,
    pub status: &'static str,
    pub cost: &'static str,
    /// The user agent, if it is not named as a request header.
    pub user_agent: &'static str,
    /// `X-Forwarded-For`, if it is not named as a request header.
    pub forwarded: &'static str,
    /// What comes before a request header's name in JSON, so that one is found even if the first
    /// lines lack it.
    pub header_prefix: Option<&'static str>,
    pub decode_user_agent: Option<Decode>,
    /// Whether the program writes its own messages to the same log, as plain text.
    pub has_messages: bool,
    /// Which of the lines that fit are requests. Without a predicate, all are.
    pub is_request: Option<Predicate>,
    /// Which requests the server refused, whatever their status.
    pub is_denial: Option<Predicate>,
    /// Which requests failed because no server was up, though their status suggests a refusal.
    pub is_outage: Option<Predicate>,
    /// Files in this format, each with its one request. The tests read them.
    #[cfg_attr(not(test), expect(dead_code))]
    pub samples: &'static [(&'static str, &'static str)],
}

impl Format {
    /// Whether this is any table or JSON, rather than the log of a known program.
    pub fn is_generic(&self) -> bool {
        self.title.is_empty()
    }

    /// The base of a declaration, which has no field.
    pub const EMPTY: Self = Self {
        title: "",
        shape: Shape::Columns(""),
        time: Time::ByName,
        duration: "",
        duration_unit: |_| TimeUnit::S,
        address: "",
        connection: "",
        key: "",
        account: "",
        target: "",
        target_as_sent: "",
        query: "",
        method: "",
        host: "",
        status: "",
        cost: "",
        user_agent: "",
        forwarded: "",
        header_prefix: None,
        decode_user_agent: None,
        has_messages: false,
        is_request: None,
        is_denial: None,
        is_outage: None,
        samples: &[],
    };
}
