//! Lines that follow an nginx `log_format`. The logs of AWS load balancers are described as one.

use anyhow::{bail, ensure};
use memchr::{memchr, memchr_iter};

use super::{Cells, Format, Syntax, Writer, closing_quote, list_end, word};
use crate::logs::config::setting;

const AWS_FIELDS: &str = "$time $elb $client $target $request_processing_time \
    $target_processing_time $response_processing_time $elb_status_code $target_status_code \
    $received_bytes $sent_bytes \"$request\" \"$user_agent\"";
const ALB_FIELDS: &str = "$ssl_cipher $ssl_protocol $target_group_arn \"$trace_id\" \
    \"$domain_name\" \"$chosen_cert_arn\" $matched_rule_priority $request_creation_time";

/// What a variable's value can hold, which decides where it ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// No space, except between the items of a list.
    Word,
    /// A word for each server tried: `10.0.0.1:80, 10.0.0.2:80 : 10.0.1.1:80`
    Upstreams,
    /// `22/Jan/2019:03:56:14 +0330`
    LocalTime,
    /// `GET / HTTP/1.1`
    RequestLine,
    /// A host that its path follows at once.
    BeforePath,
    Text,
}

#[derive(Debug)]
struct Variable {
    shape: Shape,
    /// The literal text after it.
    then: Vec<u8>,
}

#[derive(Debug)]
pub(in crate::logs) struct Template {
    prefix: Vec<u8>,
    variables: Vec<Variable>,
    /// A field that must look like a date-time, where the literals are too few to know a line by.
    stamp: Option<usize>,
}

/// The format itself, from the quoted strings of a pasted `log_format` directive.
fn unquoted(directive: &str) -> String {
    let text = directive.trim();
    let is_directive = text.starts_with("log_format ") || text.starts_with('\'');
    let Some(start) = text.find(['\'', '"']).filter(|_| is_directive) else {
        return text.replace("\\t", "\t");
    };
    let (mut format, mut quote) = (String::new(), None);
    let mut chars = text[start..].chars();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (None, _) => {}
            (Some(open), _) if c == open => quote = None,
            (Some(_), '\\') => format.extend(chars.next().map(|c| if c == 't' { '\t' } else { c })),
            (Some(_), _) => format.push(c),
        }
    }
    format
}

impl Template {
    pub(super) fn from_nginx(log_format: &str) -> anyhow::Result<Format> {
        let title = "log in the given log_format";
        Self::compile(title, Writer::Other, &unquoted(log_format), None)
    }

    /// The fullest first. Before it had `request_creation_time`, an ALB logged only the end.
    pub(super) fn load_balancers() -> anyhow::Result<Vec<Format>> {
        let formats = [
            ("AWS ALB log", format!("$type {AWS_FIELDS} {ALB_FIELDS}"), 1),
            ("AWS ALB log", format!("$type {AWS_FIELDS}"), 1),
            ("AWS Classic Load Balancer log", AWS_FIELDS.into(), 0),
        ];
        let compile = |(title, text, stamp): (_, String, _)| {
            Self::compile(title, Writer::LoadBalancer, &text, Some(stamp))
        };
        formats.into_iter().map(compile).collect()
    }

    fn compile(
        title: &'static str,
        writer: Writer,
        text: &str,
        stamp: Option<usize>,
    ) -> anyhow::Result<Format> {
        let mut pieces = text.split('$');
        let prefix = pieces.next().unwrap_or_default().into();
        let mut names: Vec<&str> = Vec::new();
        let mut variables: Vec<Variable> = Vec::new();
        for piece in pieces {
            let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
            let (name, then) = match piece.strip_prefix('{') {
                Some(braced) => braced.split_once('}').unwrap_or_default(),
                None => piece.split_at(piece.find(|c| !is_in_name(c)).unwrap_or(piece.len())),
            };
            ensure!(
                !name.is_empty(),
                "{} has a `$` without a name",
                setting("log_format")
            );
            if let Some(last) = variables.last_mut().filter(|last| last.then.is_empty()) {
                match name {
                    "uri" | "request_uri" => last.shape = Shape::BeforePath,
                    "is_args" | "args" | "query_string" => {
                        last.then = then.into();
                        continue;
                    }
                    _ => bail!(
                        "{} has nothing before `${name}` to tell where it starts",
                        setting("log_format")
                    ),
                }
            }
            let shape = match name {
                "time_local" => Shape::LocalTime,
                "request" => Shape::RequestLine,
                _ if name.starts_with("http_") && name != "http_x_forwarded_for" => Shape::Text,
                _ if name.starts_with("upstream_") && !then.starts_with(" : ") => Shape::Upstreams,
                _ => Shape::Word,
            };
            names.push(name);
            variables.push(Variable {
                shape,
                then: then.into(),
            });
        }
        ensure!(
            !names.is_empty(),
            "{} has no variables: write it as nginx does, such as '$remote_addr [$time_local]'",
            setting("log_format")
        );
        let template = Self {
            prefix,
            variables,
            stamp,
        };
        Ok(Format::new(
            title,
            Syntax::Template(template),
            writer,
            &names,
        ))
    }

    /// Text after the end of the format is ignored.
    pub(super) fn split(&self, line: &[u8], cells: &mut Cells) -> Option<()> {
        line.strip_prefix(&self.prefix[..])?;
        let mut at = self.prefix.len();
        for (variable, cell) in self.variables.iter().zip(&mut *cells) {
            *cell = at..variable.end(line, at)?;
            at = cell.end + variable.then.len();
        }
        let is_stamp = |field: usize| line[cells[field].clone()].get(10) == Some(&b'T');
        self.stamp.is_none_or(is_stamp).then_some(())
    }
}

impl Variable {
    #[inline]
    fn end(&self, line: &[u8], start: usize) -> Option<usize> {
        let rest = &line[start..];
        // Spaces inside the value cannot be its end.
        let own_words = |count: usize| {
            let mut end = word(line, start).end;
            for _ in 1..count {
                end = word(line, end + 1).end;
            }
            end = list_end(line, end);
            while self.shape == Shape::Upstreams && line[end..].starts_with(b" : ") {
                end = list_end(line, word(line, end + 3).end);
            }
            end
        };
        let from = match (self.shape, self.then.first()) {
            (Shape::BeforePath, _) => return Some(start + memchr(b'/', rest)?),
            (Shape::Word | Shape::Upstreams, None) => return Some(own_words(1)),
            (_, None) => return Some(line.len()),
            (_, Some(b'"')) => closing_quote(line, start)?,
            (Shape::Word | Shape::Upstreams, Some(b' ')) => own_words(1),
            (Shape::LocalTime, Some(b' ')) => own_words(2),
            (Shape::RequestLine, Some(b' ')) if !rest.starts_with(b"- ") => own_words(3),
            _ => start,
        };
        let is_end = |&at: &usize| line[at..].starts_with(&self.then);
        Some(from).filter(is_end).or_else(|| {
            let places = memchr_iter(self.then[0], &line[from..]);
            places.map(|at| from + at).find(is_end)
        })
    }
}
