//! Lines that follow a template with `$variables`, as in nginx's `log_format`.

use anyhow::{bail, ensure};
use memchr::{memchr, memchr_iter, memrchr};

use super::words::{Cells, closing_quote, list_end};
use crate::logs::values::scan::{find, word};

/// The variables that hold a number or a dash. A line with other text there does not fit.
const NUMBERS: &str = "status elb_status_code body_bytes_sent bytes_sent bytes_received \
    request_length request_time duration";

/// What a variable's value can hold, which decides where it ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Text without a space, except between the items of a list.
    Word,
    Number,
    /// A word for each server tried: `10.0.0.1:80, 10.0.0.2:80 : 10.0.1.1:80`.
    Upstreams,
    /// A date and a zone: `22/Jan/2019:03:56:14 +0330`.
    LocalTime,
    /// Three words: `GET / HTTP/1.1`.
    RequestLine,
    /// An address that a colon and a port follow. An IPv6 address has colons of its own.
    BeforePort,
    /// A host that its path follows at once.
    BeforePath,
    Text,
}

impl Kind {
    fn of(name: &str, then: &str) -> Self {
        let is_address = name.ends_with("addr") || name.starts_with("client");
        match name {
            "time_local" => Self::LocalTime,
            "request" => Self::RequestLine,
            _ if NUMBERS.split(' ').any(|number| number == name) => Self::Number,
            _ if is_address && then == ":" => Self::BeforePort,
            _ if name.starts_with("http_") && name != "http_x_forwarded_for" => Self::Text,
            _ if name.starts_with("upstream_") && !then.starts_with(" : ") => Self::Upstreams,
            _ => Self::Word,
        }
    }
}

#[derive(Debug)]
struct Variable {
    kind: Kind,
    /// The literal text after the variable.
    then: Vec<u8>,
}

#[derive(Debug)]
pub struct Template {
    prefix: Vec<u8>,
    variables: Vec<Variable>,
}

impl Template {
    /// The template and the names of its variables. An error continues a sentence about it.
    pub fn parse(text: &str) -> anyhow::Result<(Self, Vec<&str>)> {
        let mut pieces = text.split('$');
        let prefix = pieces.next().unwrap_or_default().into();
        let (mut names, mut variables) = (Vec::new(), Vec::<Variable>::new());
        for piece in pieces {
            let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
            let (name, then) = match piece.strip_prefix('{') {
                Some(braced) => braced.split_once('}').unwrap_or_default(),
                None => piece.split_at(piece.find(|c| !is_in_name(c)).unwrap_or(piece.len())),
            };
            ensure!(!name.is_empty(), "has a `$` without a name");
            if let Some(last) = variables.last_mut().filter(|last| last.then.is_empty()) {
                match name {
                    "uri" | "request_uri" => last.kind = Kind::BeforePath,
                    // The query string stays part of the variable before it.
                    "is_args" | "args" | "query_string" => {
                        last.then = then.into();
                        continue;
                    }
                    _ => bail!("has nothing before `${name}` to tell where it starts"),
                }
            }
            names.push(name);
            variables.push(Variable {
                kind: Kind::of(name, then),
                then: then.into(),
            });
        }
        ensure!(
            !names.is_empty(),
            "has no variables: write it as nginx does, such as '$remote_addr [$time_local]'"
        );
        Ok((Self { prefix, variables }, names))
    }

    /// Fills a cell for each variable. Text after the end of the template is ignored.
    pub fn split(&self, line: &[u8], cells: &mut Cells) -> Option<()> {
        line.strip_prefix(&self.prefix[..])?;
        let mut at = self.prefix.len();
        for (variable, cell) in self.variables.iter().zip(cells) {
            *cell = at..variable.end(line, at)?;
            at = cell.end + variable.then.len();
        }
        Some(())
    }
}

impl Variable {
    /// The end of the value that starts at `start`.
    #[inline]
    fn end(&self, line: &[u8], start: usize) -> Option<usize> {
        let rest = &line[start..];
        let is_end = |&at: &usize| match self.then[..] {
            [only] => line.get(at) == Some(&only),
            _ => line[at..].starts_with(&self.then),
        };
        let earliest = match (self.kind, self.then.first()) {
            (Kind::BeforePath, _) => return Some(start + memchr(b'/', rest)?),
            (Kind::Number, _) => {
                let is_in_number = |c: &&u8| matches!(c, b'0'..=b'9' | b'.' | b'-' | b'+');
                let end = start + rest.iter().take_while(is_in_number).count();
                return Some(end)
                    .filter(|&end| end > start || !self.then.is_empty())
                    .filter(is_end);
            }
            (Kind::Word | Kind::Upstreams, None) => return Some(self.words_end(line, start, 1)),
            (_, None) => return Some(line.len()),
            (_, Some(b'"')) => closing_quote(line, start)?,
            (Kind::Word | Kind::Upstreams, Some(b' ')) => self.words_end(line, start, 1),
            (Kind::LocalTime, Some(b' ')) => self.words_end(line, start, 2),
            (Kind::RequestLine, Some(b' ')) if !rest.starts_with(b"- ") => {
                self.words_end(line, start, 3)
            }
            (Kind::BeforePort, _) => {
                let is_in_address = |c: &&u8| c.is_ascii_hexdigit() || b".:[]".contains(c);
                let length = rest.iter().take_while(is_in_address).count();
                start + memrchr(b':', &rest[..length]).unwrap_or(0)
            }
            (_, Some(&next)) => find(line, start, next)?,
        };
        Some(earliest).filter(is_end).or_else(|| {
            let places = memchr_iter(self.then[0], &line[earliest..]);
            places.map(|at| earliest + at).find(is_end)
        })
    }

    /// The end of a value that is `count` words long, or a list of such.
    #[inline]
    fn words_end(&self, line: &[u8], start: usize, count: usize) -> usize {
        let mut end = word(line, start).end;
        for _ in 1..count {
            end = word(line, end + 1).end;
        }
        end = list_end(line, end);
        while self.kind == Kind::Upstreams && line[end..].starts_with(b" : ") {
            end = list_end(line, word(line, end + 3).end);
        }
        end
    }
}
