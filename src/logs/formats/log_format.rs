//! Lines in a `log_format` of nginx, given by the user or by a config.

use anyhow::anyhow;

use super::format::{Format, Shape};
use super::generic;
use crate::logs::config::setting;
use crate::logs::syntax::Schema;

pub const FORMAT: Format = Format {
    title: "log in the given log_format",
    shape: Shape::Templates(&[]),
    samples: &[],
    ..generic::FORMAT
};

/// `text` is the format alone, its quoted strings, or the whole directive.
pub fn schema(text: &str) -> anyhow::Result<Schema> {
    let words = words(text);
    let template = match &words[..] {
        [directive, _name, escape, strings @ ..]
            if directive == "log_format" && escape.starts_with("escape=") =>
        {
            strings.concat()
        }
        [directive, _name, strings @ ..] if directive == "log_format" => strings.concat(),
        strings if text.trim_start().starts_with('\'') => strings.concat(),
        _ => text.trim().replace("\\t", "\t"),
    };
    Schema::from_template(&template).map_err(|error| anyhow!("{} {error}", setting("log_format")))
}

/// The words of a directive as nginx reads them: without quotes, comments and the final `;`.
fn words(directive: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut chars = directive.chars().peekable();
    while let Some(&first) = chars.peek().filter(|&&c| c != ';') {
        if first == '#' {
            chars.find(|&c| c == '\n');
        } else if chars.next_if(|c| c.is_whitespace()).is_none() {
            let quote = chars.next_if(|c| matches!(c, '\'' | '"'));
            let ends_word = |c: char| quote.map_or(c.is_whitespace() || c == ';', |end| c == end);
            let mut word = String::new();
            while let Some(c) = chars.next_if(|&c| !ends_word(c)) {
                match chars.next_if(|next| c == '\\' && "\"'\\t".contains(*next)) {
                    Some('t') => word.push('\t'),
                    escaped => word.push(escaped.unwrap_or(c)),
                }
            }
            chars.next_if(|&c| Some(c) == quote);
            words.push(word);
        }
    }
    words
}
