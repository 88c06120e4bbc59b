//! The values that a config reads from a request, and where the traffic has them.
//!
//! For both products an input has the name of its nginx variable, such as `http_x_api_key`.

use indexmap::IndexSet;

use super::assumptions::Assumptions;
use crate::request::{Field, FieldValues};
use crate::traffic::Traffic;
use crate::units::Nanos;

/// An index into [`InputNames`]. The constants are in the order of `FIXED_NAMES`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Input(u32);

impl Input {
    /// The address that the connection came from.
    pub const PEER: Self = Self(0);
    /// The target of the request line: a path and its query string.
    pub const TARGET: Self = Self(1);
    pub const METHOD: Self = Self(2);
    pub const HOST: Self = Self(3);
    pub const STATUS: Self = Self(4);
    /// How long the request took, in nanoseconds.
    pub const DURATION: Self = Self(5);
    pub const PORT: Self = Self(6);
    pub const SCHEME: Self = Self(7);
    pub const FRONTEND: Self = Self(8);
    pub const COOKIES: Self = Self(9);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

const FIXED_NAMES: [&str; 10] = [
    "remote_addr",
    "request_uri",
    "request_method",
    "host",
    "status",
    "request_time",
    "server_port",
    "scheme",
    "frontend",
    "http_cookie",
];

/// The inputs that one config may read.
#[derive(Debug, Clone)]
pub struct InputNames {
    names: IndexSet<String>,
    /// The inputs that the config uses. Only these are read from a log, since every column costs time and memory.
    used: IndexSet<Input>,
    /// Whether the query string of [`Input::TARGET`] is needed.
    pub reads_query: bool,
    /// Whether the scheme and host of the target are needed too, if it was sent with them.
    pub reads_url: bool,
}

impl Default for InputNames {
    fn default() -> Self {
        Self {
            names: FIXED_NAMES.into_iter().map(String::from).collect(),
            used: IndexSet::new(),
            reads_query: false,
            reads_url: false,
        }
    }
}

/// Where the value of an input comes from.
#[derive(Debug)]
pub enum Binding {
    Missing,
    Constant(Vec<u8>),
    /// A field, and the text to use where it is empty.
    Field(FieldValues, &'static str),
}

impl InputNames {
    /// The input with this name, which is added if it is new and marked as used.
    pub fn named(&mut self, name: &str) -> Input {
        let input = Input(self.names.insert_full(name.into()).0 as u32);
        self.used.insert(input);
        input
    }

    pub fn header(&mut self, header: &str) -> Input {
        self.named(&header_variable(header))
    }

    /// The input that a header is, if the config reads it.
    pub fn find_header(&self, header: &str) -> Option<Input> {
        let place = self.names.get_index_of(&header_variable(header))?;
        Some(Input(place as u32))
    }

    pub fn mark_used(&mut self, input: Input) -> Input {
        self.used.insert(input);
        input
    }

    pub fn all(&self) -> impl Iterator<Item = Input> {
        (0..self.names.len() as u32).map(Input)
    }

    pub fn name(&self, input: Input) -> &str {
        &self.names[input.index()]
    }

    pub fn description(&self, input: Input) -> String {
        let name = self.name(input);
        match (input, name.strip_prefix("http_")) {
            (Input::DURATION, _) => "how long each request took, in seconds".into(),
            (_, Some(header)) => format!("the header {} (${name})", header.replace('_', "-")),
            _ => format!("`{name}`"),
        }
    }

    /// The fields that can hold an input, best first.
    fn fields_of(&self, input: Input) -> Vec<Field> {
        let named = |name: &str| Field::Named(name.into());
        match (input, self.name(input)) {
            (Input::PEER, _) => vec![
                named("realip_remote_addr"),
                named("remote_addr"),
                Field::Address,
            ],
            (Input::TARGET, _) if self.reads_url => vec![named("request_target"), Field::Uri],
            (Input::TARGET, _) if self.reads_query => vec![Field::Uri],
            (Input::TARGET, _) => vec![Field::UriPath],
            (Input::METHOD, _) => vec![Field::Method],
            // The header keeps its port, which the field drops.
            (Input::HOST, _) => vec![named("http_host"), Field::Host],
            (Input::STATUS, _) => vec![Field::Status],
            (Input::DURATION, _) => vec![Field::Duration],
            (_, "http_user_agent") => vec![Field::UserAgent, named("http_user_agent")],
            (_, name) => vec![named(name)],
        }
    }

    /// The fields to read from logs, if they have them.
    pub fn fields(&self, assumptions: &Assumptions) -> Vec<Field> {
        let from_log =
            (self.used.iter()).filter(|&&input| assumptions.var(self.name(input)).is_none());
        from_log.flat_map(|&input| self.fields_of(input)).collect()
    }

    /// What a synthetic request has for an input that its source does not set.
    fn synthetic_default(&self, input: Input) -> Option<&'static str> {
        let is_optional = |name: &str| name.starts_with("http_") || name == "remote_user";
        match input {
            Input::TARGET => Some("/"),
            Input::METHOD => Some("GET"),
            Input::HOST | Input::SCHEME => Some(""),
            _ if ["status", "upstream_status", "auth_status"].contains(&self.name(input)) => {
                Some("200")
            }
            _ if self.name(input) == "server_protocol" => Some("HTTP/1.1"),
            _ => is_optional(self.name(input)).then_some(""),
        }
    }

    /// Says for each input where its value comes from.
    pub fn bind(
        &self,
        assumptions: &Assumptions,
        traffic: &Traffic,
    ) -> anyhow::Result<Vec<Binding>> {
        let is_synthetic = traffic.traces().next().is_none();
        let bind = |input: Input| {
            if let Some(value) = assumptions.var(self.name(input)) {
                return Ok(Binding::Constant(match input {
                    Input::DURATION => duration(value)?.0.to_string().into(),
                    _ => value.into(),
                }));
            }
            let default = self.synthetic_default(input).filter(|_| is_synthetic);
            let fields = self.fields_of(input);
            let mut wanted = fields.iter().filter(|_| self.used.contains(&input));
            Ok(
                match (wanted.find_map(|field| traffic.field(field)), default) {
                    (Some(values), _) => Binding::Field(values, default.unwrap_or_default()),
                    (None, Some(default)) => Binding::Constant(default.into()),
                    (None, None) => Binding::Missing,
                },
            )
        };
        self.all().map(bind).collect()
    }
}

fn header_variable(header: &str) -> String {
    match header.to_ascii_lowercase().replace('-', "_").as_str() {
        "host" => "host".into(),
        name => format!("http_{name}"),
    }
}

/// Plain seconds, as nginx logs them, or a duration with its unit.
fn duration(text: &str) -> anyhow::Result<Nanos> {
    let parsed = text.parse().or_else(|_| format!("{text}s").parse());
    parsed.map_err(|cause| anyhow::anyhow!("bad value for request_time: {cause}"))
}
