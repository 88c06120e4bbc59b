//! Which server takes a request, by its port and host.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::Itertools;

use super::hosts::HostNames;
use super::ids::BlockId;
use super::variables::Choices;
use crate::gateway::sources::Position;
use crate::gateway::unknown::Known;
use crate::gateway::values::Value;

#[derive(Debug, Default)]
pub struct Servers {
    pub list: Vec<Server>,
    /// By address and port. Every wildcard address is the empty text.
    pub sockets: IndexMap<(String, String), Socket>,
    /// The host of a log that names none, if all public servers have the same first name.
    pub only_host: Option<Value>,
    /// Whether a variable tells one socket of a server from another.
    pub reads_socket: bool,
}

#[derive(Debug)]
pub struct Server {
    pub block: BlockId,
    pub names: Vec<String>,
    /// `$server_name`.
    pub first_name: Value,
    /// A `listen` with `proxy_protocol`.
    pub proxy_protocol: Option<Position>,
    /// A `server_name` that holds a placeholder, and what to say about it.
    pub unfilled_name: Option<(Position, String)>,
    pub is_public: bool,
}

impl Server {
    /// The name to show, unless the server is there for any host.
    pub fn name(&self) -> Option<&str> {
        self.names
            .first()
            .map(String::as_str)
            .filter(|name| !["", "_"].contains(name))
    }
}

#[derive(Debug, Default)]
pub struct Socket {
    pub port: Value,
    pub is_tls: bool,
    pub is_public: bool,
    pub names: HostNames,
    pub regexes: Choices,
    pub first: usize,
    pub default: Option<usize>,
}

/// A socket, and the server on it for some host.
#[derive(Debug, Clone, Copy, Default)]
pub struct Listener {
    pub socket: usize,
    pub server: usize,
    pub is_named: bool,
    /// The place of the regular expression that named it.
    pub regex: Option<usize>,
}

/// The listeners for one host.
#[derive(Debug)]
pub struct Listeners {
    pub all: Vec<Listener>,
    /// Those to try when the log names no port, with TLS first.
    pub likely: Vec<Listener>,
}

impl Servers {
    pub fn listeners(&self, host: &[u8]) -> Known<Listeners> {
        let mut all = Vec::new();
        for (place, socket) in self.sockets.values().enumerate() {
            let mut named = socket.names.find(host);
            let mut regex = None;
            if named.is_none() && !host.is_empty() {
                regex = socket.regexes.regexes.first_match(host)?;
                named = regex.map(|regex| socket.regexes.entries[regex].1);
            }
            all.push(Listener {
                socket: place,
                server: named.or(socket.default).unwrap_or(socket.first),
                is_named: named.is_some(),
                regex,
            });
        }
        all.sort_by_key(|listener| Reverse(self.sockets[listener.socket].is_tls));
        let likely = (all.iter().copied())
            .max_set_by_key(|listener| {
                let is_public = self.sockets[listener.socket].is_public;
                (listener.is_named && !host.is_empty(), is_public)
            })
            .into_iter()
            .unique_by(|listener| {
                (
                    listener.server,
                    self.reads_socket.then_some(listener.socket),
                )
            })
            .collect();
        Ok(Listeners { all, likely })
    }

    /// With several servers, a name that is a placeholder leaves the choice between them open.
    pub fn unfilled_name(&self) -> Option<&(Position, String)> {
        let mut servers = self.list.iter().filter(|_| self.only_host.is_none());
        servers.find_map(|server| server.unfilled_name.as_ref())
    }
}
