//! Lines in a `log-format` of HAProxy, which is translated to a template.

use anyhow::anyhow;
use itertools::Itertools;

use super::format::{Format, Shape, Time};
use super::haproxy::{self, with_captures};
use crate::logs::config::setting;
use crate::logs::syntax::Schema;
use crate::logs::syntax::template::Template;

pub const FORMAT: Format = Format {
    title: "HAProxy log in the given log-format",
    shape: Shape::Templates(&[]),
    time: Time::Start("start_time accept_time time_local accept_seconds"),
    target: "request request_uri uri",
    query: "args",
    method: "method",
    samples: &[],
    ..haproxy::FORMAT
};

const HTTP_LOG_FORMAT: &str = "%ci:%cp [%tr] %ft %b/%s %TR/%Tw/%Tc/%Tr/%Ta %ST %B %CC %CS %tsc \
    %ac/%fc/%bc/%sc/%rc %sq/%bq %hr %hs %{+Q}r";

pub fn is_haproxy(text: &str) -> bool {
    ["%ci", "%[", "}ci", "%ST", "LOG_FMT"]
        .iter()
        .any(|mark| text.contains(mark))
}

/// The schemas that lines in the format `text` can have, the fullest first. HAProxy leaves out
/// `%hr` and `%hs` if it captures no such headers.
pub fn schemas(text: &str, captures: &[String]) -> anyhow::Result<Vec<Schema>> {
    let text = text.trim();
    let text = match text.strip_prefix("log-format ") {
        Some(quoted) => shlex::split(quoted).unwrap_or_default().join(" "),
        None => text.into(),
    };
    let text = text.replace("${HAPROXY_HTTP_LOG_FMT}", HTTP_LOG_FORMAT);
    let text = text.replace("%Ts.%ms", "%Ts");
    let no_response = text.replace("%hs", "");
    let variants = [text.replace("%hr", ""), no_response.replace("%hr", "")];
    let variants = [text, no_response].into_iter().chain(variants).unique();
    let schema = |variant: String| {
        let text = template(&variant.split_whitespace().join(" "), captures);
        let (template, names) =
            Template::parse(&text).map_err(|error| anyhow!("{} {error}", setting("log_format")))?;
        let has_captures = names.contains(&"captured_headers");
        let split = move |line: &[u8], cells: &mut _| template.split(line, cells);
        Ok(if has_captures {
            with_captures(&names.join(" "), split, captures)
        } else {
            Schema::from_splitter(&names.join(" "), "", split)
        })
    };
    variants.map(schema).collect()
}

/// Replaces each `%alias`, `%{flags}alias` and `%[expression]` with a variable.
fn template(text: &str, captures: &[String]) -> String {
    let mut pieces = text.split('%');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    let mut quotes_all = false;
    for piece in pieces {
        let flagged = piece.strip_prefix('{').and_then(|p| p.split_once('}'));
        let (flags, piece) = flagged.unwrap_or(("", piece));
        let (item, then) = match piece.strip_prefix('[') {
            Some(expression) => expression.split_once(']').unwrap_or((expression, "")),
            None => piece.split_at(piece.bytes().take_while(u8::is_ascii_alphabetic).count()),
        };
        // `%{+Q}o` sets a flag for the rest of the line, and prints nothing.
        if item == "o" {
            quotes_all = flags.contains("+Q");
            out += then.trim_start();
            continue;
        }
        let name = column_name(item, captures);
        let is_text = name.starts_with("http_") || TEXTS.split(' ').any(|text| text == item);
        let is_quoted = flags.contains("+Q") || (quotes_all && is_text && !flags.contains("-Q"));
        let quote = if is_quoted { "\"" } else { "" };
        out += &match item {
            "hr" | "hs" => format!("{quote}{{${{{name}}}}}{quote}{then}"),
            _ => format!("{quote}${{{name}}}{quote}{then}"),
        };
    }
    out
}

/// The aliases that `%{+Q}o` puts in quotes.
const TEXTS: &str = "r ft f b s hr hs CC CS HM HP HPO HQ HU HV H ID";

fn column_name(item: &str, captures: &[String]) -> String {
    let fetch = item.split(',').next().unwrap_or_default();
    let name = match fetch.trim_end_matches(')').split_once('(') {
        Some(("capture.req.hdr", index)) => match index.parse().map(|i: usize| captures.get(i)) {
            Ok(Some(header)) => format!("http_{header}"),
            _ => format!("http_capture_{index}"),
        },
        Some(("req.hdr" | "req.fhdr" | "hdr", header)) => format!("http_{header}"),
        Some(("var", name)) => name.rsplit('.').next().unwrap_or_default().into(),
        _ => match fetch {
            "ci" | "src" => "client_ip",
            "tr" => "start_time",
            "t" => "accept_time",
            "T" | "Tl" | "trg" | "trl" => "time_local",
            "Ts" => "accept_seconds",
            "ft" | "f" => "frontend",
            "b" => "backend",
            "Ta" | "Tt" => "duration",
            "ST" => "status",
            "B" => "bytes_read",
            "ts" | "tsc" => "termination_state",
            "hr" => "captured_headers",
            "r" => "request",
            "HM" | "capture.req.method" => "method",
            "HU" | "capture.req.uri" => "request_uri",
            "HP" | "HPO" => "uri",
            "HQ" => "args",
            other => return format!("haproxy_{}", variable_name(other)),
        }
        .into(),
    };
    variable_name(&name)
}

fn variable_name(text: &str) -> String {
    (text.to_lowercase()).replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
