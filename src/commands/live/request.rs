//! Builds the HTTP request for each request of a scenario.

use std::borrow::Cow;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::Empty;
use hyper::body::Bytes;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::http::uri::{PathAndQuery, Uri};
use itertools::Itertools;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::target::Target;
use crate::request::{Field, FieldValues, KeyBy, Keying, Request};
use crate::scenario::Scenario;
use crate::traffic::Traffic;

/// The request is boxed, because each future that it passes through would hold room for a copy.
pub(super) type HttpRequest = Box<hyper::Request<Empty<Bytes>>>;

/// These headers would change how a request is framed, or what becomes of its connection.
const RESERVED: [HeaderName; 4] = [
    header::CONTENT_LENGTH,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
    header::EXPECT,
];

/// The header that tells the built-in server which request this is, and so its client and cost.
pub(super) const ID_HEADER: HeaderName = HeaderName::from_static("limsim-request");

fn id_value(request: Request) -> HeaderValue {
    let text = format!("{} {} {}", request.number, request.client, request.entry);
    text.try_into().expect("digits and spaces")
}

/// The request that an [`ID_HEADER`] names, if the traffic has it.
pub(super) fn read_id(value: &HeaderValue, traffic: &Traffic) -> Option<Request> {
    let (number, client, entry) = value.to_str().ok()?.split(' ').collect_tuple()?;
    let request = Request {
        number: number.parse().ok()?,
        client: client.parse().ok()?,
        entry: entry.parse().ok()?,
        ..Request::default()
    };
    let is_known =
        request.client < traffic.clients() && request.entry < traffic.sources.last()?.entries.end;
    is_known.then_some(request)
}

/// The headers that the user chose.
#[derive(Clone)]
pub struct Headers {
    key: HeaderName,
    extra: HeaderMap,
}

impl Headers {
    /// Each of `extra` is `Name: value`. No error repeats a value, which may be secret.
    pub fn read(key: &str, extra: &[String]) -> anyhow::Result<Self> {
        let key: HeaderName = (key.trim().parse().ok())
            .context("--key-header must be the name of a header, such as X-Api-Key")?;
        ensure!(
            !RESERVED.contains(&key) && key != header::HOST && key != header::CONNECTION,
            "--key-header cannot be `{key}`, which has a meaning of its own"
        );
        let mut headers = HeaderMap::new();
        for line in extra {
            let (name, value): (HeaderName, _) = (line.split_once(':'))
                .and_then(|(name, value)| Some((name.trim().parse().ok()?, value.trim())))
                .context("--header must look like 'Name: value'")?;
            ensure!(!RESERVED.contains(&name), "--header cannot set `{name}`");
            ensure!(
                name != key,
                "`{name}` carries the client's key: choose another --key-header"
            );
            let value = HeaderValue::from_str(value).ok();
            let value =
                value.with_context(|| format!("--header `{name}` has a control character"))?;
            headers.try_append(name, value)?;
        }
        Ok(Self {
            key,
            extra: headers,
        })
    }
}

/// Escapes a key or a field's value for a header. Different texts stay different, and none can end
/// the header.
fn header_text(name: &str) -> HeaderValue {
    const UNSAFE: &AsciiSet = &CONTROLS.add(b'%');
    const WITH_SPACES: &AsciiSet = &UNSAFE.add(b' ');
    let text: Cow<'_, str> = match name {
        // nginx does not limit a request whose key is empty.
        "" => "%".into(),
        // Servers drop the spaces around a value.
        _ if name.trim_ascii() != name => utf8_percent_encode(name, WITH_SPACES).into(),
        _ => utf8_percent_encode(name, UNSAFE).into(),
    };
    HeaderValue::from_str(&text).expect("only printable ASCII is left")
}

/// Makes the GET for each request of a scenario.
pub struct RequestBuilder<'a> {
    traffic: &'a Traffic,
    target: &'a Target,
    keying: Keying,
    key_header: HeaderName,
    /// The fields that limiters use and a GET does not carry, each with its header.
    fields: Vec<(HeaderName, FieldValues)>,
    /// The headers that every request has.
    common: HeaderMap,
    paths: Option<FieldValues>,
    /// The URI of each of `paths`, once it has been asked for.
    uris: Vec<Option<Uri>>,
    /// The URI of the target itself.
    target_uri: Uri,
    /// Whether a log's requests go to their logged paths, and not all to the target's own.
    pub sends_trace_paths: bool,
    /// Whether to tell the built-in server which request each one is.
    pub sends_id: bool,
}

impl<'a> RequestBuilder<'a> {
    pub fn new(
        scenario: &'a Scenario,
        target: &'a Target,
        headers: Headers,
    ) -> anyhow::Result<Self> {
        let agent = concat!("limsim/", env!("CARGO_PKG_VERSION"));
        let mut common = HeaderMap::from_iter([
            (header::HOST, target.authority().parse()?),
            (header::USER_AGENT, HeaderValue::from_static(agent)),
        ]);
        if let Some(credentials) = target.credentials() {
            let value = format!("Basic {}", BASE64_STANDARD.encode(credentials));
            common.insert(header::AUTHORIZATION, value.parse()?);
        }
        common.extend(headers.extra);
        // The key header is added now, so that no request's map has to grow.
        common.insert(&headers.key, HeaderValue::from_static(""));
        let mut keys = scenario.plan.stages().map(|stage| &stage.key);
        let key = keys.find(|key| !matches!(key, KeyBy::Global | KeyBy::Field(Field::Path)));
        let traffic = &*scenario.traffic;
        let paths = traffic.field(&Field::Path);
        Ok(Self {
            traffic,
            target,
            keying: traffic.keying(key.unwrap_or(&KeyBy::Field(Field::Client))),
            key_header: headers.key,
            fields: field_headers(scenario, key),
            common,
            uris: vec![None; paths.as_ref().map_or(0, |paths| paths.len() as usize)],
            paths,
            target_uri: uri(target, "/").context("--url has a path that cannot be sent")?,
            sends_trace_paths: false,
            sends_id: false,
        })
    }

    pub(super) fn build(&mut self, request: Request) -> HttpRequest {
        let mut http = HttpRequest::default();
        *http.uri_mut() = self.uri(request);
        let headers = http.headers_mut();
        headers.clone_from(&self.common);
        let key = self
            .keying
            .name(request.client, request.entry, self.traffic);
        headers.insert(&self.key_header, header_text(&key));
        for (name, values) in &self.fields {
            let id = values.id(request.client, request.entry);
            if !values.raw(id).is_empty() {
                headers.insert(name, header_text(&values.shown(id)));
            }
        }
        if self.sends_id {
            headers.insert(ID_HEADER, id_value(request));
        }
        http
    }

    fn uri(&mut self, request: Request) -> Uri {
        let is_sent =
            self.sends_trace_paths || self.traffic.source_of(request.client).trace().is_none();
        let Some(paths) = self.paths.as_ref().filter(|_| is_sent) else {
            return self.target_uri.clone();
        };
        let id = paths.id(request.client, request.entry);
        let find = || {
            uri(self.target, &String::from_utf8_lossy(&paths.raw(id)))
                .unwrap_or_else(|| self.target_uri.clone())
        };
        self.uris[id as usize].get_or_insert_with(find).clone()
    }
}

/// A header such as `X-Limsim-Plan` for each field that a condition tests, or that is part of a key
/// other than `sent_key`.
fn field_headers(scenario: &Scenario, sent_key: Option<&KeyBy>) -> Vec<(HeaderName, FieldValues)> {
    let fields = scenario.plan.stages().flat_map(|stage| {
        let key = stage.key.fields().filter(|_| Some(&stage.key) != sent_key);
        key.cloned()
            .chain(stage.selection.tests().map(|test| test.field))
    });
    let header = |field: Field| {
        let name = field
            .to_string()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        Some((
            format!("x-limsim-{name}").parse().ok()?,
            scenario.traffic.field(&field)?,
        ))
    };
    let fields = fields.filter(|field| !matches!(field, Field::Path | Field::Source));
    fields.unique().filter_map(header).collect()
}

/// The URI for `path`. It has only a path and a query, so that nothing in `path` can name a host.
fn uri(target: &Target, path: &str) -> Option<Uri> {
    PathAndQuery::try_from(target.locate(path))
        .ok()
        .map(Uri::from)
}

#[cfg(test)]
mod tests {
    use super::header_text;

    #[test]
    fn a_name_stays_one_value() {
        for (name, sent) in [
            ("users#12", "users#12"),
            ("2001:db8::1", "2001:db8::1"),
            ("Mozilla/5.0 (X11)", "Mozilla/5.0 (X11)"),
            ("a\r\nX-Admin: 1", "a%0D%0AX-Admin: 1"),
            ("a%0D", "a%250D"),
            (" 北", "%20%E5%8C%97"),
            ("", "%"),
        ] {
            assert_eq!(header_text(name), sent);
        }
    }
}
