//! Why a line does not become a request.

use std::fmt;

use crate::config::printable;
use crate::logs::config::setting;
use crate::privacy::{hide_credentials, is_secret_name};

const MAX_EXCERPT_BYTES: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The line is a start-up message, a repeated header or the like, which is no fault.
    NotARequest,
    /// The line is damaged. A few such lines are tolerated.
    Unreadable(&'static str),
    /// The date could be read in two ways. This always stops the reading, because a wrong choice
    /// would affect every line.
    AmbiguousDate,
}

impl Cause {
    pub const WRONG_FORMAT: Self = Self::Unreadable("does not fit the format");

    pub const MISSING: Self = Self::Unreadable("is missing");

    /// The error for a whole line.
    #[cold]
    pub fn in_line(self, text: &[u8]) -> Box<LineError> {
        Box::new(LineError {
            cause: self,
            column: None,
            excerpt: (self != Self::NotARequest).then(|| excerpt(text)).flatten(),
        })
    }

    /// The error for the value `text` of the column `name`.
    #[cold]
    pub fn in_column(self, name: &str, text: &[u8]) -> Box<LineError> {
        let mut error = self.in_line(text);
        error.column = Some(name.into());
        error
    }
}

/// The start of `text` for a message, unless it is empty or may hold a secret.
pub fn excerpt(text: &[u8]) -> Option<String> {
    // Credentials are hidden before the text is shortened, since a part of one is not recognised.
    let start = String::from_utf8_lossy(&text[..text.len().min(4 * MAX_EXCERPT_BYTES)]);
    let hidden = hide_credentials(&start);
    let shown = &hidden[..hidden.floor_char_boundary(MAX_EXCERPT_BYTES)];
    let shown = shown.split('?').next().unwrap_or_default();
    let more = if shown.len() < hidden.len() {
        "…"
    } else {
        ""
    };
    (!hidden.is_empty() && !is_secret_name(shown)).then(|| format!("{shown}{more}"))
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LineError {
    pub cause: Cause,
    /// The column at fault, unless it is the whole line.
    pub column: Option<String>,
    /// The start of the text at fault, if it may be shown.
    pub excerpt: Option<String>,
}

impl fmt::Display for LineError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.column, &self.excerpt) {
            (Some(column), Some(text)) => {
                write!(out, "{} `{}` ", printable(column), printable(text))?
            }
            (Some(column), None) => write!(out, "{} ", printable(column))?,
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
