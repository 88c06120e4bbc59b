//! Reading the value of a field from a row.

use std::net::IpAddr;

use memchr::memchr;

use super::fields::FieldColumns;
use super::timing::Timing;
use crate::logs::config::Network;
use crate::logs::formats::Decode;
use crate::logs::syntax::Row;
use crate::logs::values::scan::find_within;
use crate::logs::values::{address, url};

/// Where a field's value comes from. A number is that of a column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    /// The logged address, without its port.
    Address,
    /// The address of the client behind any trusted proxies.
    Forwarded,
    /// The network of the logged address, or with trusted proxies, of the forwarded one.
    Subnet {
        v4: u8,
        v6: u8,
    },
    /// A column as it is.
    Text(usize),
    /// A column in which an address is given its standard spelling.
    Key(usize),
    UserAgent(usize),
    /// A column with a host, which loses its port.
    Host(usize),
    Duration(usize),
    // The parts of a request line or a URL.
    Method(usize),
    Target(usize),
    Protocol(usize),
    UrlHost(usize),
    Path(usize),
    Uri(usize),
    UriPath(usize),
    Argument(usize, String),
    Cookie(usize, String),
}

impl Source {
    /// The column, unless the value comes from those with addresses.
    pub fn column(&self) -> Option<usize> {
        match *self {
            Self::Address | Self::Forwarded | Self::Subnet { .. } => None,
            Self::Text(column)
            | Self::Key(column)
            | Self::UserAgent(column)
            | Self::Host(column)
            | Self::Duration(column)
            | Self::Method(column)
            | Self::Target(column)
            | Self::Protocol(column)
            | Self::UrlHost(column)
            | Self::Path(column)
            | Self::Uri(column)
            | Self::UriPath(column)
            | Self::Argument(column, _)
            | Self::Cookie(column, _) => Some(column),
        }
    }
}

/// All that it takes to read a field from the rows of one file.
#[derive(Debug)]
pub struct FieldReader {
    pub columns: FieldColumns,
    pub timing: Timing,
    pub trusted: Vec<Network>,
    pub decode_user_agent: Option<Decode>,
    /// In a table, `tenant:42` is a name. In a log, `host.example:42` has a port.
    pub is_table: bool,
}

impl FieldReader {
    /// Appends the value that `source` has in `row`.
    #[inline]
    pub fn write(&self, source: &Source, row: Row, out: &mut Vec<u8>) {
        let range = |column: usize| row.cells[column].clone();
        match *source {
            Source::Address => self.write_address(row, out),
            Source::Path(column) => out.extend_from_slice(url::path(row.text, range(column))),
            Source::Forwarded => match self.forwarded(row) {
                Some(client) => address::write(client, out),
                None => self.write_address(row, out),
            },
            Source::Subnet { v4, v6 } => {
                let forwarded = self.trusted.first().and_then(|_| self.forwarded(row));
                match forwarded.or_else(|| address::hops(self.logged_address(row)).next()) {
                    Some(client) => address::write_subnet(client, v4, v6, out),
                    None => self.write_address(row, out),
                }
            }
            Source::Text(column) => out.extend_from_slice(row.cell(column)),
            Source::Key(column) => address::write_standard(row.cell(column), out),
            Source::UserAgent(column) => match self.decode_user_agent {
                Some(decode) => decode(row.cell(column), out),
                None => out.extend_from_slice(row.cell(column)),
            },
            Source::Host(column) => out.extend_from_slice(address::without_port(row.cell(column))),
            Source::Duration(_) => {
                if let Some(duration) = self.timing.duration(row) {
                    out.extend_from_slice(itoa::Buffer::new().format(duration.0).as_bytes());
                }
            }
            Source::Method(column) => out.extend_from_slice(url::method(row.cell(column))),
            Source::Target(column) => out.extend_from_slice(url::as_sent(row.text, range(column))),
            Source::Protocol(column) => out.extend_from_slice(url::protocol(row.cell(column))),
            Source::UrlHost(column) => {
                out.extend_from_slice(address::without_port(url::host(row.text, range(column))));
            }
            Source::Uri(column) => {
                let uri = url::uri(row.text, range(column));
                out.extend_from_slice(uri);
                let query = self.separate_query(row);
                if !query.is_empty() && !uri.contains(&b'?') {
                    out.push(b'?');
                    out.extend_from_slice(query);
                }
            }
            Source::UriPath(column) => {
                out.extend_from_slice(url::uri_path(row.text, range(column)))
            }
            Source::Argument(column, ref name) => {
                let uri = url::uri(row.text, range(column));
                let query = memchr(b'?', uri).map_or(self.separate_query(row), |at| &uri[at + 1..]);
                out.extend_from_slice(url::parameter(query, b'&', name));
            }
            Source::Cookie(column, ref name) => {
                out.extend_from_slice(url::parameter(row.cell(column), b';', name));
            }
        }
    }

    fn separate_query<'a>(&self, row: Row<'a>) -> &'a [u8] {
        match row.get(self.columns.query) {
            b"-" => b"",
            [b'?', query @ ..] | query => query,
        }
    }

    /// Some servers log the whole of `X-Forwarded-For` here.
    #[inline]
    pub fn logged_address<'a>(&self, row: Row<'a>) -> &'a [u8] {
        row.get(self.columns.address)
    }

    #[inline]
    fn write_address(&self, row: Row, out: &mut Vec<u8>) {
        let Some(column) = self.columns.address else {
            return;
        };
        let (text, cell) = (row.cell(column), row.cells[column].clone());
        let plain_end = find_within(row.text, cell.clone(), *b":,[");
        if plain_end == cell.end || address::is_standard_v6(text) {
            return out.extend_from_slice(text);
        }
        if self.is_table {
            return address::write_standard(text, out);
        }
        // Parsing is slow, so the two usual decorations of an IPv4 address are just cut off.
        let text = (text
            .strip_prefix(b"::ffff:")
            .filter(|v4| v4.contains(&b'.')))
        .unwrap_or(text);
        let host = address::without_port(text);
        if host.contains(&b'.') && !host.iter().any(|c| matches!(c, b':' | b',' | b'[')) {
            return out.extend_from_slice(host);
        }
        match address::hops(text).next() {
            Some(nearest) => address::write(nearest, out),
            None => out.extend_from_slice(text),
        }
    }

    /// The client by nginx's rule for `real_ip`: a header counts only if a trusted proxy sent it.
    /// If the user has named no proxy, whoever connected is taken for one.
    fn forwarded(&self, row: Row) -> Option<IpAddr> {
        let logged = self.logged_address(row);
        if !self.trusted.is_empty()
            && let Some(peer) = self.peer(row)
            && !address::is_trusted(peer, &self.trusted)
        {
            return Some(peer);
        }
        let header = row.get(self.columns.forwarded);
        let list = if logged.contains(&b',') {
            logged
        } else {
            header
        };
        address::forwarded_client(list, &self.trusted)
    }

    /// The address that connected to the server.
    pub fn peer(&self, row: Row) -> Option<IpAddr> {
        let connection = address::parse(row.get(self.columns.connection));
        connection.or_else(|| address::hops(self.logged_address(row)).next())
    }
}
