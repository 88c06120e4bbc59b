//! Which server takes a request, by its port and host.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::Itertools;

use super::blocks::BlockId;
use super::hosts::HostNames;
use super::reader::Reader;
use super::syntax::Directive;
use super::variables::{Choices, Definition};
use crate::gateway::http::host_name;
use crate::gateway::inputs::Input;
use crate::gateway::sources::Position;
use crate::gateway::unknown::Known;
use crate::gateway::values::Value;
use crate::gateway::word::unfilled;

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
    unfilled_name: Option<(Position, String)>,
    is_public: bool,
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
    is_public: bool,
    names: HostNames,
    pub regexes: Choices,
    first: usize,
    default: Option<usize>,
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

/// The address and the port in the first word of a `listen`.
fn socket_of(word: &str) -> (&str, &str) {
    let (address, port) = match word.rsplit_once(':') {
        Some((address, port)) if !word.ends_with(']') => (address, port),
        _ if word.contains(['.', '[', '*']) || word == "localhost" => (word, "80"),
        _ => ("", word),
    };
    let is_wildcard = ["*", "0.0.0.0", "[::]"].contains(&address);
    (if is_wildcard { "" } else { address }, port)
}

impl Reader<'_> {
    pub fn add_server(&mut self, block: BlockId, directives: &[Directive]) -> anyhow::Result<()> {
        let named = |name: &'static str| {
            directives
                .iter()
                .filter(move |directive| directive.name == name)
        };
        let names: Vec<(&str, Position)> = named("server_name")
            .flat_map(|line| line.texts().into_iter().map(|name| (name, line.at)))
            .collect();
        let mut listens: Vec<Vec<&str>> = named("listen").map(Directive::texts).collect();
        listens.retain(|words| !words.is_empty());
        if listens.is_empty() {
            listens.push(vec!["80"]);
        }
        let (server, mut is_public) = (self.servers.list.len(), false);
        for (place, words) in listens.iter().enumerate() {
            let (address, port) = socket_of(words[0]);
            let key = (address.to_owned(), port.to_owned());
            let known = self.servers.sockets.get_mut(&key).map(std::mem::take);
            let mut socket = known.unwrap_or_else(|| Socket {
                port: self.constants.value(port),
                is_public: !address.starts_with("127.")
                    && !["localhost", "[::1]"].contains(&address),
                first: server,
                ..Socket::default()
            });
            is_public |= socket.is_public;
            socket.is_tls |= words.contains(&"ssl") || words.contains(&"quic");
            if words.contains(&"default_server") || words.contains(&"default") {
                socket.default.get_or_insert(server);
            }
            if listens[..place]
                .iter()
                .all(|earlier| socket_of(earlier[0]) != (address, port))
            {
                for &(name, at) in &names {
                    match name.strip_prefix('~') {
                        Some(pattern) => {
                            socket.regexes.push(self.regex(pattern, true, at), server);
                            // A log of `$server_name` has the name as it is written.
                            let logged = host_name(name.as_bytes());
                            socket
                                .names
                                .insert_exact(&String::from_utf8_lossy(&logged), server);
                        }
                        None => socket.names.insert(name, server),
                    }
                }
                if names.is_empty() {
                    socket.names.insert("", server);
                }
            }
            self.servers.sockets.insert(key, socket);
        }
        let first_name = names
            .first()
            .map_or("", |(name, _)| name.trim_start_matches('.'));
        let proxied = named("listen").find(|listen| listen.texts().contains(&"proxy_protocol"));
        self.servers.list.push(Server {
            block,
            first_name: self.constants.value(first_name.to_ascii_lowercase()),
            unfilled_name: names
                .iter()
                .find_map(|&(name, at)| Some((at, unfilled(name)?))),
            names: names.into_iter().map(|(name, _)| name.into()).collect(),
            proxy_protocol: proxied.map(|listen| listen.at),
            is_public,
        });
        Ok(())
    }

    pub fn finish_servers(&mut self, definitions: &[Definition]) {
        let servers = &mut self.servers;
        let public = servers
            .list
            .iter()
            .max_set_by_key(|server| server.is_public);
        let hosts = public.into_iter().map(|server| server.first_name);
        servers.only_host = hosts.dedup().exactly_one().ok();
        servers.reads_socket = definitions.iter().any(|definition| {
            matches!(
                definition,
                Definition::ServerPort | Definition::Scheme | Definition::Https
            )
        });
        if servers.sockets.len() > 1 || servers.reads_socket {
            for input in [Input::PORT, Input::SCHEME, Input::STATUS] {
                self.inputs.using(input);
            }
        }
    }
}
