//! Reads the texts that use variables, and finds what defines each variable.

use super::Reader;
use crate::gateway::inputs::Input;
use crate::gateway::nginx::ids::VariableId;
use crate::gateway::nginx::variables::{Definition, Groups, Part, Template};
use crate::gateway::placeholders::unfilled;
use crate::gateway::regex::Regex;
use crate::gateway::sources::Position;
use crate::gateway::values::Value;

fn is_of_query(variable: &str) -> bool {
    ["args", "query_string", "is_args", "request_uri"].contains(&variable)
        || variable.starts_with("arg_")
}

impl<'a> Reader<'a> {
    pub fn variable(&mut self, name: &str) -> VariableId {
        let name = name.trim_start_matches('$').to_ascii_lowercase();
        self.variables.insert_full(name).0
    }

    /// A variable that the config gives values while a request runs.
    pub fn assigned(&mut self, name: &str) -> VariableId {
        let id = self.variable(name);
        self.assigned.insert(id);
        id
    }

    pub fn template(&mut self, text: &str, at: Position) -> anyhow::Result<Template> {
        if let Some(message) = unfilled(text).filter(|_| text.contains("{{") || text.contains("<%"))
        {
            return Err(self.sources.error(at, message));
        }
        let mut pieces = text.split('$');
        let mut parts = vec![Part::Text(
            self.constants.value(pieces.next().unwrap_or_default()),
        )];
        for piece in pieces {
            let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
            let (name, rest) = match piece.as_bytes() {
                [b'1'..=b'9', ..] => piece.split_at(1),
                [b'{', ..] => piece[1..].split_once('}').unwrap_or_default(),
                _ => piece.split_at(piece.find(|c| !is_name(c)).unwrap_or(piece.len())),
            };
            parts.push(match name.as_bytes() {
                [] => {
                    return Err(self
                        .sources
                        .error(at, "a `$` is not followed by a variable"));
                }
                [digit @ b'1'..=b'9'] => Part::Capture((digit - b'0').into()),
                _ => {
                    let variable = self.variable(name);
                    self.inputs.reads_query |= is_of_query(&self.variables[variable]);
                    Part::Variable(variable)
                }
            });
            parts.push(Part::Text(self.constants.value(rest)));
        }
        parts.retain(|part| *part != Part::Text(Value::EMPTY));
        Ok(Template { parts, at })
    }

    /// A template that becomes the request's new query, which matters only where another reads it.
    pub fn query_template(&mut self, text: &str, at: Position) -> anyhow::Result<Template> {
        let reads_query = self.inputs.reads_query;
        let template = self.template(text, at);
        self.inputs.reads_query = reads_query;
        template
    }

    /// The target of an internal redirect: a path, and perhaps a new query.
    pub fn target_template(&mut self, text: &str, at: Position) -> anyhow::Result<Template> {
        let path = text.split_once('?').map_or(text, |(path, _)| path);
        self.template(path.strip_suffix("$is_args$args").unwrap_or(path), at)?;
        self.query_template(text, at)
    }

    pub fn regex(&mut self, pattern: &str, ignores_case: bool, at: Position) -> (Regex, Groups) {
        let regex = Regex::new(pattern, ignores_case, at);
        let count = pattern.matches('(').count();
        let named = regex.named_groups().into_iter();
        let groups = Groups {
            count,
            memos: self.constants.memos(count + 1),
            named: named
                .map(|(name, group)| (self.assigned(&name), group))
                .collect(),
        };
        (regex, groups)
    }

    /// Defines every variable that is in use. A `map` that nothing uses is never read.
    pub fn definitions(&mut self) -> anyhow::Result<Vec<Definition>> {
        let mut blocks = Vec::new();
        while let Some(name) = self.variables.get_index(blocks.len()) {
            let block = self
                .defining
                .get(name)
                .filter(|_| self.assumptions.var(name).is_none());
            blocks.push(match block {
                Some(&map) if map.name == "map" => Some(Definition::Map(self.map(map)?.into())),
                Some(&geo) if geo.name == "geo" => Some(Definition::Geo(self.geo(geo)?.into())),
                Some(&split) if split.name == "split_clients" => {
                    self.split(split)?.map(|own| Definition::Split(own.into()))
                }
                _ => None,
            });
        }
        let blocks = blocks.into_iter().enumerate();
        Ok(blocks
            .map(|(id, block)| block.unwrap_or_else(|| self.simple(id)))
            .collect())
    }

    fn simple(&mut self, id: VariableId) -> Definition {
        let name = self.variables[id].clone();
        let assumed = self.assumptions.var(&name);
        let input = |input| Definition::Input {
            input,
            defined_at: None,
        };
        match name.as_str() {
            "remote_addr" | "binary_remote_addr" => Definition::Address,
            "realip_remote_addr" => input(Input::PEER),
            "request_uri" => Definition::RequestUri,
            "request_method" => Definition::Method,
            "host" => Definition::Host,
            "server_port" => Definition::ServerPort,
            "scheme" => Definition::Scheme,
            _ if let Some(value) = assumed => Definition::Assumed(self.constants.value(value)),
            // A file is named by its path below the root.
            "uri" | "document_uri" | "request_filename" | "fastcgi_script_name" => Definition::Uri,
            "document_root" | "realpath_root" => Definition::Constant(Value::EMPTY),
            "args" | "query_string" => Definition::Args,
            "is_args" => Definition::IsArgs,
            "server_name" => Definition::ServerName,
            "https" => Definition::Https,
            "invalid_referer" => Definition::InvalidReferer,
            _ if let Some(directive) = self.defining.get(&name) => Definition::Input {
                defined_at: Some(directive.at),
                input: self.inputs.named(&name),
            },
            _ if let Some(argument) = name.strip_prefix("arg_") => {
                Definition::Argument(argument.into(), self.constants.memo())
            }
            _ if let Some(cookie) = name.strip_prefix("cookie_") => {
                self.inputs.mark_used(Input::COOKIES);
                Definition::Cookie(
                    cookie.into(),
                    self.inputs.named(&name),
                    self.constants.memo(),
                )
            }
            _ if let Some(header) = name.strip_prefix("http_") => input(self.inputs.header(header)),
            // The log has what these became later. When limits apply, they are still empty.
            _ if name.starts_with("upstream_") || name.starts_with("sent_http_") => {
                Definition::Constant(Value::EMPTY)
            }
            _ if self.assigned.contains(&id) => Definition::Constant(Value::EMPTY),
            _ => input(self.inputs.named(&name)),
        }
    }
}
