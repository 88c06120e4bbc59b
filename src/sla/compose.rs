//! Systems built from parts: `series(99.95, parallel(99.99, 99.9))`.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use super::Availability;
use crate::config::nearest;
use crate::units::UnitError;

/// How deep `series` and `parallel` may stand inside each other.
pub const MAX_NESTING: usize = 100;

/// Parts that fail independently. A series needs all of its parts, and a parallel system any one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct System {
    availability: Availability,
    /// The system as it was understood, in a spelling that parses back.
    text: String,
}

impl System {
    pub fn availability(&self) -> Availability {
        self.availability
    }
}

impl fmt::Display for System {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.text)
    }
}

impl FromStr for System {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let mut parser = Parser { rest: text };
        let system = parser
            .system(0)
            .and_then(|system| match parser.rest.trim() {
                "" => Ok(system),
                _ => Err("expected the end".into()),
            });
        system.map_err(|cause| {
            let read = &text[..text.len() - parser.rest.trim_start().len()];
            UnitError(format!(
                "at character {}: {cause}",
                read.chars().count() + 1
            ))
        })
    }
}

/// After an error, `rest` starts at what caused it.
struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn system(&mut self, depth: usize) -> Result<System, String> {
        let word_end = self.rest.find(['(', ',', ')']).unwrap_or(self.rest.len());
        let (word, after) = self.rest.split_at(word_end);
        let word = word.trim();
        if word.is_empty() {
            return Err("expected a percentage, `series(` or `parallel(`".into());
        }
        let Some(inside) = after.strip_prefix('(') else {
            let availability = word.parse::<Availability>().map_err(|error| error.0)?;
            self.rest = after;
            let text = availability.to_string();
            return Ok(System { availability, text });
        };
        let name = word.to_lowercase();
        let join = match name.as_str() {
            "series" => Availability::in_series,
            "parallel" => Availability::in_parallel,
            _ => {
                return Err(match nearest(word, &["series", "parallel"]) {
                    Some(meant) => format!("unknown `{word}`: did you mean `{meant}`?"),
                    None => format!("`{word}` is neither `series` nor `parallel`"),
                });
            }
        };
        if depth == MAX_NESTING {
            return Err(format!("nested deeper than the limit of {MAX_NESTING}"));
        }
        self.rest = inside;
        let (mut parts, mut spellings) = (Vec::new(), Vec::new());
        while parts.is_empty() || self.skip(',') {
            let start = self.rest;
            parts.push(self.system(depth + 1)?);
            spellings.push(&start[..start.len() - self.rest.len()]);
        }
        if has_decimal_comma(&spellings) {
            self.rest = inside;
            return Err("a comma here may be a decimal one: write `99.95`, or `99, 95`".into());
        }
        if !self.skip(')') {
            return Err(format!("expected `,` or the `)` that closes `{word}(`"));
        }
        let availability = parts.iter().map(System::availability).reduce(join);
        Ok(System {
            availability: availability.expect("there is at least one part"),
            text: format!("{name}({})", parts.iter().join(", ")),
        })
    }

    fn skip(&mut self, mark: char) -> bool {
        let after = self.rest.trim_start().strip_prefix(mark);
        after.inspect(|after| self.rest = after).is_some()
    }
}

/// Whether a list reads like `99,95, 99,9`: some commas have a space, and one has only digits.
fn has_decimal_comma(parts: &[&str]) -> bool {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let is_split_number =
        |pair: &[&str]| is_digits(pair[0].trim_start()) && is_digits(pair[1].trim_end_matches('%'));
    parts[1..].iter().any(|part| part.starts_with(' ')) && parts.windows(2).any(is_split_number)
}
