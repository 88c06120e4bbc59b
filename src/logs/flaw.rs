//! Why a line does not become a request.

use std::fmt;

use memchr::memchr;

use super::config::setting;
use super::privacy;
use crate::config::printable;

const MAX_EXCERPT_BYTES: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    /// A start-up message, a repeated header or the like. No fault of the file.
    NotARequest,
    /// Counted, and tolerated in small numbers.
    Unreadable(&'static str),
    /// Never tolerated, because a guess could be wrong for every line.
    AmbiguousDate,
}

impl Cause {
    pub const MISFIT: Self = Self::Unreadable("does not fit the format");

    pub const MISSING: Self = Self::Unreadable("is missing");

    #[cold]
    pub fn in_field(self, name: &str, text: &[u8]) -> Box<Flaw> {
        let mut flaw = self.about(text);
        flaw.field = Some(name.into());
        flaw
    }

    #[cold]
    pub fn about(self, text: &[u8]) -> Box<Flaw> {
        // Credentials are hidden first, because one that is cut short cannot be recognised.
        let start = String::from_utf8_lossy(&text[..text.len().min(4 * MAX_EXCERPT_BYTES)]);
        let hidden = crate::privacy::hide_credentials(&start);
        let text = hidden.as_bytes();
        let shown = &text[..text.len().min(MAX_EXCERPT_BYTES)];
        let shown = &shown[..memchr(b'?', shown).unwrap_or(shown.len())];
        let more = if shown.len() < text.len() { "…" } else { "" };
        let excerpt = format!("{}{more}", String::from_utf8_lossy(shown));
        Box::new(Flaw {
            cause: self,
            field: None,
            excerpt: Some(excerpt).filter(|text| !text.is_empty() && !privacy::is_secret(text)),
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Flaw {
    pub cause: Cause,
    /// The name of the field at fault, unless it is the whole line.
    pub field: Option<String>,
    /// The start of the text at fault, where it is fit to share.
    pub excerpt: Option<String>,
}

impl fmt::Display for Flaw {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.field, &self.excerpt) {
            (Some(field), Some(text)) => {
                write!(out, "{} `{}` ", printable(field), printable(text))?
            }
            (Some(field), None) => write!(out, "{} ", printable(field))?,
            (None, Some(text)) => write!(out, "`{}` ", printable(text))?,
            (None, None) => out.write_str("it ")?,
        }
        match self.cause {
            Cause::NotARequest => out.write_str("is not a request"),
            Cause::Unreadable(cause) => out.write_str(cause),
            Cause::AmbiguousDate => write!(
                out,
                "is ambiguous, as the day or the month could come first: \
                 set {} to day-first or month-first",
                setting("date_order")
            ),
        }
    }
}
