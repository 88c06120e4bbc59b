//! Reads the sockets and the names of each server.

use itertools::Itertools;

use super::Reader;
use crate::gateway::http::host_name;
use crate::gateway::inputs::Input;
use crate::gateway::nginx::ids::BlockId;
use crate::gateway::nginx::servers::{Server, Socket};
use crate::gateway::nginx::syntax::Directive;
use crate::gateway::nginx::variables::Definition;
use crate::gateway::placeholders::unfilled;
use crate::gateway::sources::Position;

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
    pub fn add_server(&mut self, block: BlockId, directives: &[Directive]) {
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
                self.inputs.mark_used(input);
            }
        }
    }
}
