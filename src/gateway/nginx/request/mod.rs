//! One request on its way through a config, and the values of its variables.

mod evaluating;

use percent_encoding::percent_encode;

use super::config::Step;
use super::ids::VariableId;
use super::referers::Referers;
use super::servers::Listener;
use super::variables::{Choices, Definition, Groups, Part, Template};
use super::{Config, uri};
use crate::gateway::http::host_name;
use crate::gateway::inputs::Input;
use crate::gateway::regex::Regex;
use crate::gateway::sources::Position;
use crate::gateway::unknown::{Cause, Known};
use crate::gateway::values::{MAX_VALUE_BYTES, MemoId, RequestId, Value, Values};

/// The last regular expression that matched, and its subject.
type Captures<'a> = Option<(&'a Regex, &'a Groups, Value)>;

pub struct Request<'a> {
    pub config: &'a Config,
    pub values: Values<'a>,
    pub id: RequestId,
    pub listener: Listener,
    pub target: Value,
    pub uri: Value,
    /// The query of `target`, if there is none.
    pub args: Option<Known<Value>>,
    pub address: Known<Value>,
    /// The request's own, until an `error_page` makes it a GET.
    pub method: Option<Value>,
    pub captures: Known<Captures<'a>>,
    /// The `valid_referers` of the current server or location.
    pub referers: Option<&'a Referers>,
    /// Each variable's value, and the `serial` of the request that it belongs to.
    slots: Vec<(u64, Known<Value>)>,
    serial: u64,
    depth: u32,
    lookups: u32,
    parts: Vec<Value>,
}

impl<'a> Request<'a> {
    pub fn new(config: &'a Config, values: Values<'a>) -> Self {
        Self {
            config,
            values,
            id: RequestId::default(),
            listener: Listener::default(),
            target: Value::EMPTY,
            uri: Value::EMPTY,
            args: None,
            address: Ok(Value::EMPTY),
            method: None,
            captures: Ok(None),
            referers: None,
            slots: vec![(0, Ok(Value::EMPTY)); config.definitions.len()],
            serial: 0,
            depth: 0,
            lookups: 0,
            parts: Vec::new(),
        }
    }

    pub fn memo(&self, step: Step) -> MemoId {
        self.config.memos.nth(step as usize)
    }

    /// Tests a text as a step, so that requests whose texts give the same answer stay alike.
    pub fn test(&mut self, step: Step, value: Value, test: impl FnOnce(&[u8]) -> bool) -> bool {
        let memo = self.memo(step);
        (self.values).memo(memo, value, |values| test(&values.text(value)).into()) == 1
    }

    pub fn input(&self, input: Input, at: Position) -> Known<Value> {
        self.values.input(input, self.id, at)
    }

    /// Starts afresh on a listener. Returns false for a target that nginx refuses with 400.
    pub fn begin(&mut self, listener: Listener) -> Known<bool> {
        let servers = &self.config.servers;
        let server = &self.config.blocks[servers.list[listener.server].block];
        self.serial += 1;
        (self.listener, self.lookups) = (listener, 0);
        (self.args, self.method, self.captures) = (None, None, Ok(None));
        self.address = self.input(Input::PEER, server.at);
        // Without locations or instructions, no path is needed.
        self.target = match self.input(Input::TARGET, server.at) {
            Err(_) if !self.config.reads_paths() => self.values.intern(b"/"),
            target => target?,
        };
        let merges = !server.settings.keeps_double_slashes;
        let memo = self.memo(if merges { Step::Uri } else { Step::UnmergedUri });
        let uri = self
            .values
            .derive(memo, self.target, |target| uri::normalized(target, merges));
        self.uri = uri.unwrap_or_default();
        if let Some(place) = listener.regex {
            let host = self.host(server.at)?;
            self.matched_choice(&servers.sockets[listener.socket].regexes, place, host);
        }
        Ok(uri.is_some())
    }

    /// The Host header as nginx compares it.
    pub fn host(&mut self, at: Position) -> Known<Value> {
        let (header, memo) = (self.input(Input::HOST, at)?, self.memo(Step::Host));
        let name = self
            .values
            .derive(memo, header, |header| Some(host_name(header)));
        Ok(name.unwrap_or_default())
    }

    pub fn method(&self, at: Position) -> Known<Value> {
        self.method
            .map_or_else(|| self.input(Input::METHOD, at), Ok)
    }

    pub fn args(&mut self) -> Known<Value> {
        let memo = self.memo(Step::Query);
        self.args.unwrap_or_else(|| {
            let query = self.values.derive(memo, self.target, |target| {
                Some(uri::split(target).1.into())
            });
            Ok(query.unwrap_or_default())
        })
    }

    pub fn set(&mut self, variable: VariableId, value: Known<Value>) {
        match self.config.definitions[variable] {
            Definition::Args => self.args = Some(value),
            Definition::Assumed(_) => {}
            _ => self.slots[variable] = (self.serial, value),
        }
    }

    pub fn unset(&mut self, variable: VariableId) {
        self.slots[variable].0 = 0;
    }

    /// Tests a regular expression, and takes its captures if it matches.
    pub fn matches(&mut self, regex: &'a Regex, groups: &'a Groups, subject: Value) -> Known<bool> {
        let found = self.values.choose(groups.memos, subject, |text| {
            Ok(regex.is_match(text)?.then_some(0))
        })?;
        self.captures = Ok(None);
        if found.is_some() {
            self.matched(regex, groups, subject);
        }
        Ok(found.is_some())
    }

    pub fn matched_choice(&mut self, choices: &'a Choices, place: usize, subject: Value) {
        self.matched(
            choices.regexes.get(place),
            &choices.entries[place].0,
            subject,
        );
    }

    fn matched(&mut self, regex: &'a Regex, groups: &'a Groups, subject: Value) {
        self.captures = Ok(Some((regex, groups, subject)));
        for &(variable, group) in &groups.named {
            let value = self.capture(group);
            self.set(variable, value);
        }
    }

    fn capture(&mut self, group: usize) -> Known<Value> {
        let Some((regex, groups, subject)) = self
            .captures?
            .filter(|(_, groups, _)| group <= groups.count)
        else {
            return Ok(Value::EMPTY);
        };
        let memo = groups.memos.nth(group);
        let text = self.values.derive(memo, subject, |text| {
            Some(text[regex.group(text, group)?].into())
        });
        Ok(text.unwrap_or_default())
    }

    #[inline]
    pub fn text(&mut self, template: &Template) -> Known<Value> {
        match template.parts[..] {
            [] => Ok(Value::EMPTY),
            [part] => self.part(part, template.at),
            _ => self.joined(template, false),
        }
    }

    /// The arguments that a rewrite makes. nginx escapes captures if the path was escaped.
    pub fn query(&mut self, template: &Template) -> Known<Value> {
        let was_escaped = {
            let target = self.values.text(self.target);
            memchr::memchr2(b'%', b'+', uri::split(&target).0).is_some()
        };
        self.joined(template, was_escaped)
    }

    fn joined(&mut self, template: &Template, escapes_captures: bool) -> Known<Value> {
        let start = self.parts.len();
        for &part in &template.parts {
            let value = self.part(part, template.at);
            let value = value.inspect_err(|_| self.parts.truncate(start))?;
            self.parts.push(value);
        }
        let (parts, mut is_too_long) = (self.parts.drain(start..), false);
        let value = self.values.build(|values, out| {
            for (value, part) in parts.zip(&template.parts) {
                let text = values.text(value);
                if escapes_captures && matches!(part, Part::Capture(_)) {
                    out.extend(
                        percent_encode(&text, uri::ESCAPED_IN_ARGUMENTS).flat_map(str::bytes),
                    );
                } else {
                    out.extend_from_slice(&text);
                }
                if out.len() > MAX_VALUE_BYTES {
                    is_too_long = true;
                    return out.clear();
                }
            }
        });
        if is_too_long {
            Err(Cause::Runaway.at(template.at))
        } else {
            Ok(value)
        }
    }

    #[inline]
    fn part(&mut self, part: Part, at: Position) -> Known<Value> {
        match part {
            Part::Text(value) => Ok(value),
            Part::Capture(group) => self.capture(group),
            Part::Variable(id) if self.slots[id].0 == self.serial => self.slots[id].1,
            Part::Variable(id) => self.evaluate(id, at),
        }
    }
}
