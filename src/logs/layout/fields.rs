//! Which column of a file holds each field of a request.

use itertools::Itertools;

use super::sample::Sample;
use crate::logs::formats::Format;
use crate::logs::syntax::Syntax;
use crate::logs::values::address;

/// The fields are those of [`Format`].
#[derive(Debug, Clone, Copy)]
pub struct FieldColumns {
    pub address: Option<usize>,
    pub connection: Option<usize>,
    pub forwarded: Option<usize>,
    pub key: Option<usize>,
    pub account: Option<usize>,
    pub target: Option<usize>,
    pub query: Option<usize>,
    pub method: Option<usize>,
    pub host: Option<usize>,
    pub status: Option<usize>,
    pub user_agent: Option<usize>,
}

impl FieldColumns {
    pub fn find(sample: Sample, format: &Format) -> Self {
        let columns = &sample.schema.columns;
        let find = |list| sample.common(columns.all_of(list)).first().copied();
        // Each of the three kinds of client counts only if it is as common as the others.
        let clients = [format.key, format.address, format.account].join(" ");
        let clients = sample.common(columns.all_of(&clients));
        let client = |list| {
            columns
                .all_of(list)
                .into_iter()
                .find(|own| clients.contains(own))
        };
        let header = |name, list| columns.find(name).or_else(|| columns.first_of(list));
        // A column such as `client` can hold addresses or names.
        let (address, key) = match (client(format.address), client(format.key)) {
            (address, Some(key)) if address.is_none_or(|address| address == key) => {
                let is_address = |value: Vec<u8>| address::parse(&value).is_some();
                let holds_addresses = sample.values(key).take(100).any(is_address);
                (
                    holds_addresses.then_some(key),
                    (!holds_addresses).then_some(key),
                )
            }
            both => both,
        };
        let mut found = Self {
            address,
            connection: columns.first_of(format.connection),
            forwarded: header("x_forwarded_for", format.forwarded),
            key,
            account: find(format.account),
            target: find(format.target),
            query: find(format.query),
            method: find(format.method),
            host: find(format.host),
            status: find(format.status),
            user_agent: header("user_agent", format.user_agent),
        };
        // A table made from the common log format calls the client `host`.
        let has_client = [found.address, found.key, found.account, found.forwarded] != [None; 4];
        if !has_client && format.is_generic() {
            found.address = found.host.take_if(|&mut host| holds_clients(sample, host));
        }
        found
    }

    /// Whether the column that was taken for `X-Forwarded-For` by its looks holds the site's own
    /// servers instead. Those share a port, or are internal and fewer than their clients.
    pub fn forwarded_holds_servers(&self, sample: Sample) -> bool {
        let (Some(column), Some(client)) = (self.forwarded, self.address) else {
            return false;
        };
        if column < sample.schema.known || !matches!(sample.schema.syntax, Syntax::Text(_)) {
            return false;
        }
        let has_address = |row: &Vec<Vec<u8>>| address::hops(&row[0]).next().is_some();
        let rows = sample
            .rows(vec![column, client])
            .filter(has_address)
            .collect_vec();
        let (servers, clients): (Vec<_>, Vec<_>) =
            rows.iter().map(|row| (&*row[0], &*row[1])).unzip();
        let are_fewer = servers.iter().unique().count() < clients.iter().unique().count();
        let ports: Option<Vec<_>> = servers.iter().copied().map(address::port).collect();
        match ports {
            Some(ports) => are_fewer || (ports.len() > 1 && ports.iter().all_equal()),
            None => {
                are_fewer
                    && servers.into_iter().all(address::is_internal)
                    && !clients.into_iter().any(address::is_internal)
            }
        }
    }
}

/// Whether a column has several values, and among them an address that the internet routes.
fn holds_clients(sample: Sample, column: usize) -> bool {
    let is_public =
        |value: Vec<u8>| address::parse(&value).is_some() && !address::is_internal(&value);
    !sample.values(column).all_equal() && sample.values(column).any(is_public)
}
