//! The layout of one file, and where each field of a request is found in it.

use itertools::Itertools;

use super::fields::FieldColumns;
use super::filter::{BoundPredicate, RequestFilter};
use super::source::{FieldReader, Source};
use crate::logs::formats::Format;
use crate::logs::syntax::{Schema, Syntax};
use crate::logs::wrappers::{Kind, Wrapper};
use crate::privacy::is_secret_name;
use crate::request::Field;

pub struct Layout {
    pub title: &'static str,
    pub format: &'static Format,
    pub wrappers: Vec<&'static Wrapper>,
    pub schema: Schema,
    pub filter: RequestFilter,
    pub reader: FieldReader,
    pub costs: Vec<usize>,
    pub refused_statuses: Vec<u16>,
    pub is_denial: Option<BoundPredicate>,
    pub is_outage: Option<BoundPredicate>,
    pub client: Option<Source>,
    /// Whether the logged address is the client only because the user has not said otherwise.
    pub is_client_assumed: bool,
    /// Whether the first lines may all be messages, so that more should be read before deciding.
    pub is_tentative: bool,
    /// Whether messages must not quote the file.
    pub is_confidential: bool,
    /// What the user should know about the choices made, as sentences.
    pub notes: Vec<String>,
}

impl Layout {
    /// Where the rows have `field`, if they do.
    pub fn source(&self, field: &Field) -> Option<Source> {
        let columns = &self.reader.columns;
        let any_address = columns.address.or(columns.forwarded);
        // nginx's `$uri` is the path after rewrites, so the target as it was sent comes first.
        let is_text = matches!(self.schema.syntax, Syntax::Text(_));
        let sent = self
            .schema
            .columns
            .first_of("request_uri request")
            .filter(|_| is_text);
        let sent = sent.or(columns.target);
        match *field {
            Field::Client => self.client.clone(),
            Field::Address if self.client == Some(Source::Forwarded) => self.client.clone(),
            Field::Address if self.reader.trusted.is_empty() => {
                (columns.address.map(|_| Source::Address)).or(self.client.clone())
            }
            Field::Address => any_address
                .map(|_| Source::Forwarded)
                .or(self.client.clone()),
            Field::Forwarded => any_address.map(|_| Source::Forwarded),
            Field::Subnet { v4, v6 } => any_address.map(|_| Source::Subnet { v4, v6 }),
            Field::Account => columns.account.map(Source::Key),
            Field::Path => columns.target.map(Source::Path),
            Field::Uri => sent.map(Source::Uri),
            Field::UriPath => sent.map(Source::UriPath),
            Field::Method => {
                let line = self.schema.columns.first_of("request").or(columns.target);
                columns
                    .method
                    .map(Source::Text)
                    .or(line.map(Source::Method))
            }
            Field::Host => columns.host.map(Source::Host).or(sent.map(Source::UrlHost)),
            Field::Status => columns.status.map(Source::Text),
            Field::UserAgent => columns.user_agent.map(Source::UserAgent),
            Field::Duration => self
                .reader
                .timing
                .duration
                .map(|own| Source::Duration(own.column)),
            Field::Class => self.schema.columns.first_of("class").map(Source::Text),
            Field::Source => None,
            Field::Named(ref name) => self.named_source(name, sent),
        }
    }

    /// A column or header, or else what nginx's variable of that name would hold.
    fn named_source(&self, name: &str, target: Option<usize>) -> Option<Source> {
        let columns = &self.reader.columns;
        match self.schema.columns.find(name) {
            found @ Some(_) if found == columns.forwarded => found.map(Source::Text),
            found @ Some(_) if found == columns.address => Some(Source::Address),
            found @ Some(_) if found == columns.user_agent => found.map(Source::UserAgent),
            Some(column) => Some(Source::Key(column)),
            None => match name.split_once('_')? {
                ("remote", "addr") => columns.address.map(|_| Source::Address),
                ("request", "uri") => self.source(&Field::Uri),
                ("request", "method") => self.source(&Field::Method),
                ("request", "target") => {
                    (self.schema.columns.first_of(self.format.target_as_sent)).map(Source::Target)
                }
                ("server", "protocol") => self
                    .schema
                    .columns
                    .first_of("request")
                    .map(Source::Protocol),
                ("http", "user_agent") => self.source(&Field::UserAgent),
                ("http", "x_forwarded_for") => columns.forwarded.map(Source::Text),
                ("arg", argument) => Some(Source::Argument(target?, argument.into())),
                ("cookie", cookie) => Some(Source::Cookie(
                    self.schema.columns.find("cookie")?,
                    cookie.into(),
                )),
                _ => None,
            },
        }
    }

    /// Like [`Self::source`], but in JSON it also looks for a name that the first lines lack.
    pub fn expect(&mut self, field: &Field) -> Option<Source> {
        if let (None, Field::Named(name)) = (self.source(field), field) {
            let header = name.trim_start_matches("http_").replace('_', "-");
            let column = self
                .format
                .header_prefix
                .map(|prefix| format!("{prefix}{header}"));
            self.schema.expect(column.as_ref().unwrap_or(name));
        }
        self.source(field)
    }

    /// Whether the file is known to have the value of `source`, even if it is empty in every row.
    pub fn is_known(&self, source: &Source) -> bool {
        !matches!(
            source,
            Source::Method(_) | Source::Protocol(_) | Source::UrlHost(_)
        ) && source
            .column()
            .is_none_or(|column| column < self.schema.known)
    }

    /// Whether the value of `source` is a secret, whatever it looks like.
    pub fn is_secret(&self, source: &Source) -> bool {
        match *source {
            Source::Key(column) | Source::Text(column) => {
                is_secret_name(&self.schema.columns[column])
            }
            Source::Argument(..) | Source::Cookie(..) => true,
            _ => false,
        }
    }

    /// The field that `source` gives, with a column under the log's own name for it.
    pub fn logged_as(&self, source: &Source) -> Field {
        let columns = &self.reader.columns;
        match *source {
            Source::Address => Field::Address,
            Source::Forwarded => Field::Forwarded,
            Source::Subnet { v4, v6 } => Field::Subnet { v4, v6 },
            Source::UserAgent(_) => Field::UserAgent,
            Source::Host(_) | Source::UrlHost(_) => Field::Host,
            Source::Duration(_) => Field::Duration,
            Source::Method(_) => Field::Method,
            Source::Path(_) => Field::Path,
            Source::Uri(_) | Source::Target(_) => Field::Uri,
            Source::Protocol(_) => Field::Named("server_protocol".into()),
            Source::UriPath(_) => Field::UriPath,
            Source::Argument(_, ref name) => Field::Named(format!("arg_{name}")),
            Source::Cookie(_, ref name) => Field::Named(format!("cookie_{name}")),
            Source::Text(column) if Some(column) == columns.method => Field::Method,
            Source::Text(column) | Source::Key(column) => {
                Field::Named(self.schema.columns[column].into())
            }
        }
    }

    /// What the clients are, in words such as "`remote_addr`" or "the /24 or /64 network".
    pub fn client_description(&self) -> Option<String> {
        let named = |column: usize| format!("`{}`", &self.schema.columns[column]);
        match self.client.as_ref()? {
            Source::Address => self.reader.columns.address.map(named),
            Source::Forwarded => Some("the forwarded address".into()),
            Source::Subnet { v4, v6 } => Some(format!("the /{v4} or /{v6} network")),
            source => Some(format!("`{}`", self.logged_as(source))),
        }
    }

    /// Whether lines of other kinds are expected among those of the format.
    pub fn has_messages(&self) -> bool {
        self.format.has_messages || self.wrappers.iter().any(|own| own.kind == Kind::Output)
    }

    /// What messages call one of the lines inside the wrappers.
    pub fn line_noun(&self) -> &'static str {
        let is_document = self.wrappers.iter().any(|own| own.kind == Kind::Document);
        if is_document { "record" } else { "line" }
    }

    /// The columns that it takes to read the requests, with the fields from `sources`.
    pub fn columns_in_use(&self, sources: &[Option<Source>]) -> Vec<usize> {
        let FieldColumns {
            address,
            connection,
            forwarded,
            query,
            status,
            ..
        } = self.reader.columns;
        let predicates = self.is_denial.iter().chain(&self.is_outage);
        ([address, connection, forwarded, query, status]
            .into_iter()
            .flatten())
        .chain(sources.iter().flatten().filter_map(Source::column))
        .chain(predicates.flat_map(BoundPredicate::columns))
        .chain(self.reader.timing.columns())
        .chain(self.filter.columns())
        .chain(self.costs.iter().copied())
        .unique()
        .collect()
    }
}
