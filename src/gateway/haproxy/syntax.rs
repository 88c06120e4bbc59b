//! HAProxy's syntax: lines of words, with quotes, environment variables and `.if`.

use std::collections::HashMap;

use crate::gateway::assumptions::Assumptions;
use crate::gateway::inputs::InputNames;
use crate::gateway::placeholders::{placeholder_length, placeholders};
use crate::gateway::sources::{Position, Sources, Span, Word};
use crate::gateway::unknown::{Cause, Feature, Unknown};

#[derive(Debug)]
pub struct Line {
    /// At least one.
    pub words: Vec<Word>,
    pub at: Position,
    /// An `.if` around the line whose answer is not known.
    pub unknown_if: Option<Unknown>,
}

impl Line {
    pub fn keyword(&self) -> &str {
        self.text(0)
    }

    /// A word, or the empty text past the end.
    pub fn text(&self, index: usize) -> &str {
        self.words.get(index).map_or("", |word| &word.text)
    }
}

/// One `.if`, up to its `.endif`.
struct Conditional {
    /// Whether the current branch applies, and whether an earlier one did.
    applies: Result<bool, Unknown>,
    earlier: Result<bool, Unknown>,
}

struct Parser<'a> {
    assumptions: &'a Assumptions,
    inputs: &'a mut InputNames,
    /// What `setenv` has set so far.
    environment: HashMap<String, String>,
}

pub fn parse(
    sources: &Sources,
    assumptions: &Assumptions,
    inputs: &mut InputNames,
) -> anyhow::Result<Vec<Line>> {
    let mut parser = Parser {
        assumptions,
        inputs,
        environment: HashMap::new(),
    };
    let file = sources.file(Sources::MAIN);
    let (mut lines, mut open, mut start) = (Vec::new(), Vec::<Conditional>::new(), file.part.start);
    for (text, line) in file.bytes[start..]
        .split_inclusive(|&byte| byte == b'\n')
        .zip(1..)
    {
        let at = Position {
            file: Sources::MAIN,
            line,
        };
        let words = parser
            .words(text, start)
            .map_err(|why| sources.error(at, why))?;
        start += text.len();
        if words.is_empty() {
            continue;
        }
        let unknown_if = open.iter().find_map(|branch| branch.applies.err());
        let line = Line {
            words,
            at,
            unknown_if,
        };
        match line.keyword() {
            ".if" if open.len() == 100 => {
                return Err(sources.error(at, "`.if` is nested over 100 deep"));
            }
            ".if" => open.push(Conditional {
                applies: parser.predicate(&line),
                earlier: Ok(false),
            }),
            keyword @ (".elif" | ".else" | ".endif") => {
                let before = open
                    .pop()
                    .ok_or_else(|| sources.error(at, "no `.if` is open here"))?;
                let earlier = before
                    .earlier
                    .and_then(|earlier| Ok(earlier || before.applies?));
                let applies = earlier.and_then(|earlier| {
                    Ok(!earlier && (keyword == ".else" || parser.predicate(&line)?))
                });
                open.extend((keyword != ".endif").then_some(Conditional { applies, earlier }));
            }
            _ if open.iter().any(|branch| branch.applies == Ok(false)) => {}
            "setenv" | "presetenv" => {
                _ = parser
                    .environment
                    .insert(line.text(1).into(), line.text(2).into())
            }
            _ => lines.push(line),
        }
    }
    Ok(lines)
}

impl Parser<'_> {
    fn variable(&self, name: &str) -> Option<&str> {
        (self.assumptions.var(name)).or_else(|| self.environment.get(name).map(String::as_str))
    }

    /// `start` is the line's place in its file.
    fn words(&self, line: &[u8], start: usize) -> Result<Vec<Word>, &'static str> {
        let (mut words, mut offset) = (Vec::new(), 0);
        loop {
            offset = line.len() - line[offset..].trim_ascii_start().len();
            match line[offset..] {
                [] | [b'#', ..] => return Ok(words),
                [b'{' | b'<', b'%', next, ..] if next != b'=' => {
                    return Err("this is a template's code: render the template first");
                }
                _ => {}
            }
            let (mut text, length) = self.word(&line[offset..])?;
            self.assumptions.fill_placeholders(&mut text);
            let span = Span {
                file: Sources::MAIN,
                bytes: start + offset..start + offset + length,
            };
            words.push(Word { text, span });
            offset += length;
        }
    }

    /// The first word of `line`, and how many bytes it takes.
    fn word(&self, line: &[u8]) -> Result<(String, usize), &'static str> {
        let (mut text, mut length, mut quote) = (Vec::new(), 0, None);
        loop {
            let ahead = &line[length..];
            let (taken, meant): (usize, &[u8]) = match (ahead, quote) {
                ([], Some(_)) => return Err("this quote is never closed"),
                ([] | [b'#', ..], None) => break,
                ([space, ..], None) if space.is_ascii_whitespace() => break,
                ([mark @ (b'"' | b'\''), ..], _) if quote.is_none_or(|open| open == *mark) => {
                    quote = quote.xor(Some(*mark));
                    (1, b"")
                }
                (_, Some(b'\'')) => (1, &ahead[..1]),
                ([b'\\', b' ' | b'#' | b'\\' | b'"' | b'\'', ..], _)
                | ([b'\\', b'$', ..], Some(_)) => (2, &ahead[1..2]),
                ([b'$', ..], Some(_)) if let Some(expansion) = self.expansion(ahead) => expansion,
                _ => {
                    let taken = placeholder_length(ahead).unwrap_or(1);
                    (taken, &ahead[..taken])
                }
            };
            text.extend_from_slice(meant);
            length += taken;
        }
        Ok((String::from_utf8_lossy(&text).into_owned(), length))
    }

    /// The length and the value of the `$NAME`, `${NAME}` or `${NAME-default}` that starts `text`.
    fn expansion<'t>(&'t self, text: &'t [u8]) -> Option<(usize, &'t [u8])> {
        let start = 1 + usize::from(text.get(1) == Some(&b'{'));
        let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        let end = start + text[start..].iter().take_while(is_name).count();
        let value = self
            .variable(std::str::from_utf8(&text[start..end]).ok()?)
            .map(str::as_bytes);
        if start == 1 {
            return Some((end, value?));
        }
        let close = end
            + text[end..]
                .iter()
                .take(256)
                .position(|&byte| byte == b'}')?;
        Some((close + 1, value.or(text[end..close].strip_prefix(b"-"))?))
    }

    /// The answer of an `.if` or `.elif`.
    fn predicate(&mut self, line: &Line) -> Result<bool, Unknown> {
        let text: String = line.words[1..]
            .iter()
            .map(|word| word.text.as_str())
            .collect();
        let mut unset = |name: &str| Cause::Placeholder(self.inputs.named(name)).at(line.at);
        if let Some((_, name)) = placeholders(&text).next() {
            return Err(unset(name));
        }
        let is_negated = text.starts_with('!');
        let call = text.trim_start_matches('!');
        let (name, arguments) = call
            .strip_suffix(')')
            .and_then(|call| call.split_once('('))
            .unwrap_or((call, ""));
        let holds = match (name, arguments.split_once(',')) {
            _ if arguments.contains(')') => None,
            ("streq", Some((left, right))) => Some(left == right),
            ("strneq", Some((left, right))) => Some(left != right),
            ("defined", _)
                if self.assumptions.var(arguments).is_none()
                    && !self.environment.contains_key(arguments) =>
            {
                return Err(unset(arguments));
            }
            ("defined", _) => self.variable(arguments).map(|value| !value.is_empty()),
            ("", _) => Some(false),
            _ => name.parse::<i64>().ok().map(|number| number != 0),
        };
        Ok(holds.ok_or(Feature::Predicate.at(line.at))? != is_negated)
    }
}

/// The parts of a list, split at the commas outside brackets and quotes.
pub fn comma_separated(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut is_quoted) = (0, false);
    text.split(move |c| {
        is_quoted ^= c == '"' || c == '\'';
        depth += i32::from(c == '(' && !is_quoted) - i32::from(c == ')' && !is_quoted);
        c == ',' && depth == 0 && !is_quoted
    })
}

/// The name and the arguments of `name(a,b)`.
pub fn call(text: &str) -> (&str, Vec<&str>) {
    let Some((name, rest)) = text.split_once('(') else {
        return (text, Vec::new());
    };
    let list = rest.strip_suffix(')').unwrap_or(rest);
    let arguments = comma_separated(list).filter(|_| !list.is_empty());
    (
        name,
        arguments
            .map(|argument| argument.trim_matches(['"', '\'']))
            .collect(),
    )
}
