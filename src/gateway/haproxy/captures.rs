//! The headers that HAProxy captures for its log, which it cuts at their `len`.

use super::Config;
use super::conditions::{Matcher, Test};
use super::expressions::{Converter, Expression, Fetch, TextConverter};
use super::rules::{Action, Rule};
use super::syntax::{Line, call};
use super::tables::KeyType;
use crate::gateway::inputs::{Binding, Input};
use crate::gateway::sources::Position;
use crate::gateway::unknown::{Cause, Unknown};

#[derive(Debug)]
pub struct Capture {
    /// The header that it is, or else a name that no header has.
    pub name: String,
    length: Option<usize>,
    at: Position,
}

impl Capture {
    /// The capture that a line adds to the log, if it does.
    pub fn of(line: &Line) -> Option<Self> {
        let after = |keyword: &str| {
            let place = line.words.iter().position(|word| word.text == keyword)?;
            Some(line.text(place + 1))
        };
        let name = match (line.keyword(), line.text(1)) {
            ("capture", "request") => line.text(3).into(),
            ("http-request", "capture") | ("tcp-request", "content") => {
                match call(after("len").and(after("capture"))?) {
                    ("req.hdr" | "hdr" | "req.fhdr", names) if names.len() == 1 => names[0].into(),
                    ("req.cook" | "cook", names) if names.len() == 1 => cookie_name(names[0]),
                    (fetch, _) => format!("captured-{fetch}"),
                }
            }
            _ => return None,
        };
        Some(Self {
            name,
            length: after("len").and_then(|length| length.parse().ok()),
            at: line.at,
        })
    }
}

/// The name of the capture that holds one cookie.
pub fn cookie_name(cookie: &str) -> String {
    format!("cookie-{cookie}")
}

/// The input that an expression reads, if a capture can hold it.
fn input_of(expression: &Expression) -> Option<Input> {
    match expression.fetch {
        Fetch::Input(input) | Fetch::Header { input, .. } => Some(input),
        Fetch::Cookie(_, captured) => captured.or(Some(Input::COOKIES)),
        Fetch::Base { .. } => Some(Input::HOST),
        _ => None,
    }
}

/// How many bytes of its input an expression reads, if its user reads `used` bytes of its result.
fn reach(expression: &Expression, used: usize) -> usize {
    let keeps_places = |converter: &&Converter| {
        matches!(
            converter,
            Converter::Text(TextConverter::Lower | TextConverter::Upper)
        )
    };
    match expression.converters.iter().find(|own| !keeps_places(own)) {
        _ if matches!(
            expression.fetch,
            Fetch::Cookie(_, None) | Fetch::Base { .. }
        ) =>
        {
            usize::MAX
        }
        None => used,
        Some(Converter::Map { keys, .. }) => keys.reach,
        Some(_) => usize::MAX,
    }
}

/// The length of a value before HAProxy wrote some of its bytes as `#22`.
fn captured_length(logged: &[u8]) -> usize {
    (logged.len()).saturating_sub(2 * memchr::memchr_iter(b'#', logged).count())
}

impl Config {
    /// The captured request headers, if the frontends agree on what each place in the log holds.
    pub fn captures(&self) -> Vec<String> {
        let names = |&place: &usize| {
            let captures = self.proxies[place].captures.iter();
            captures.map(|capture| capture.name.clone()).collect()
        };
        let lists: Vec<Vec<String>> = self.frontends.iter().map(names).collect();
        let longest = lists.iter().max_by_key(|list| list.len());
        longest
            .filter(|longest| lists.iter().all(|list| longest.starts_with(list)))
            .cloned()
            .unwrap_or_default()
    }

    /// A capture that the log's longest value fills, and past whose end a verdict reads.
    pub fn cut_capture(&self, bindings: &[Binding]) -> Option<Unknown> {
        let mut reaches = vec![0; bindings.len()];
        // A rule that sets a header counts only if a rule reads that, so these come last.
        let mut rules: Vec<&Rule> = self.rules().filter(|rule| rule.matters).collect();
        rules.sort_by_key(|rule| matches!(rule.action, Action::SetInput { .. }));
        for rule in rules {
            let used = match rule.action {
                Action::SetInput {
                    input: Input::PEER, ..
                } => usize::MAX,
                Action::SetInput { input, .. } => reaches[input.index()],
                Action::Track { table, .. } => match self.limits.tables[table].key_type {
                    KeyType::Text(length) | KeyType::Binary(length) => length,
                    _ => usize::MAX,
                },
                _ => usize::MAX,
            };
            let tested = rule.condition.tests(&self.acls).map(
                |Test {
                     expression,
                     matcher,
                     ..
                 }| {
                    match matcher {
                        Ok(Matcher::Found) => (expression, 1),
                        Ok(Matcher::Text(patterns, _)) => (expression, patterns.reach),
                        _ => (expression, usize::MAX),
                    }
                },
            );
            let own = rule.action.expressions().iter().map(|own| (own, used));
            for (expression, used) in tested.chain(own).filter(|_| used > 0) {
                if let Some(input) = input_of(expression) {
                    reaches[input.index()] = reaches[input.index()].max(reach(expression, used));
                }
            }
        }
        let is_cut = |capture: &&Capture| {
            let (Some(input), Some(length)) =
                (self.inputs.find_header(&capture.name), capture.length)
            else {
                return false;
            };
            let Binding::Field(values, _) = &bindings[input.index()] else {
                return false;
            };
            let lengths = (0..values.len()).map(|id| captured_length(&values.raw(id)));
            reaches[input.index()] > length && lengths.max() == Some(length)
        };
        let captures = self.proxies.iter().flat_map(|proxy| &proxy.captures);
        let mut open = captures.filter(|capture| !self.sources.skipped.contains_key(&capture.at));
        open.find(is_cut)
            .map(|capture| Cause::CutCapture.at(capture.at))
    }
}
