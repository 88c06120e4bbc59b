//! Errors about a scenario or a SPEC, and the places in its text that they point at.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::de;

use super::printable;
use crate::privacy::blank_credentials;

/// The text that values were read from.
#[derive(Debug)]
struct Source {
    /// The name of the file, unless the text is a SPEC.
    file: Option<String>,
    text: String,
}

/// Where a key or value was written.
#[derive(Debug, Clone)]
pub struct Place {
    source: Arc<Source>,
    span: Range<usize>,
}

impl Place {
    pub(super) fn start_of(file: Option<&str>, text: &str) -> Self {
        let source = Source {
            file: file.map(str::to_owned),
            text: text.to_owned(),
        };
        Self {
            source: Arc::new(source),
            span: 0..0,
        }
    }

    pub(super) fn at(&self, span: Range<usize>) -> Self {
        Self {
            source: Arc::clone(&self.source),
            span,
        }
    }

    pub(super) fn is_in_file(&self) -> bool {
        self.source.file.is_some()
    }

    pub fn error(&self, message: impl fmt::Display) -> SpecError {
        SpecError::unplaced(message).or_at(self)
    }
}

/// A mistake in a scenario or SPEC. It prints with the offending text underlined.
#[derive(Debug, Clone)]
pub struct SpecError {
    pub message: String,
    help: Vec<String>,
    place: Option<Place>,
}

impl SpecError {
    pub fn unplaced(message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string(),
            help: Vec::new(),
            place: None,
        }
    }

    /// `word` is not one of the `valid` things of its `kind`, such as "key" or "algorithm".
    pub fn unknown(kind: &str, word: &str, valid: &[impl AsRef<str>]) -> Self {
        let mut error = Self::unplaced(format!("unknown {kind} `{word}`"));
        if let Some(nearest) = nearest(word, valid) {
            error = error.with_help(format!("did you mean `{nearest}`?"));
        }
        let valid: Vec<&str> = valid.iter().map(AsRef::as_ref).collect();
        if valid.is_empty() {
            error
        } else {
            error.with_help(format!("valid here: {}", valid.join(", ")))
        }
    }

    pub fn with_help(mut self, help: impl fmt::Display) -> Self {
        self.help.push(help.to_string());
        self
    }

    /// Points at `place`, unless the error already has a more exact one.
    pub fn or_at(mut self, place: &Place) -> Self {
        self.place.get_or_insert_with(|| place.clone());
        self
    }

    /// As [`Self::or_at`], and names the key whose value is at fault.
    pub(super) fn or_at_value(mut self, key: &str, place: &Place) -> Self {
        if self.place.is_none() {
            self.message = format!("bad `{key}`: {}", self.message);
        }
        self.or_at(place)
    }
}

impl fmt::Display for SpecError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = Level::ERROR
            .no_name()
            .primary_title(printable(&self.message));
        let snippet = self.place.iter().map(|place| {
            Snippet::source(blank_credentials(&place.source.text))
                .path(place.source.file.as_deref())
                .annotation(AnnotationKind::Primary.span(place.span.clone()))
        });
        let help = self
            .help
            .iter()
            .map(|help| Level::HELP.message(printable(help)));
        out.write_str(&Renderer::plain().render(&[title.elements(snippet).elements(help)]))
    }
}

impl std::error::Error for SpecError {}

impl de::Error for SpecError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::unplaced(message)
    }

    fn missing_field(key: &'static str) -> Self {
        Self::unplaced(format!("`{key}` is missing"))
    }

    fn invalid_value(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        match found {
            de::Unexpected::Unsigned(0) => Self::unplaced("must be above zero"),
            _ => Self::unplaced(format!("expected {expected}, not {found}")),
        }
    }
}

/// A value that parses, but is not allowed, alone or with the other values of its table.
/// [`super::Table::error_for`] turns it into an error that points at the key.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("bad `{key}`: {cause}")]
pub struct Invalid {
    pub key: &'static str,
    pub cause: String,
}

impl Invalid {
    pub fn new(key: &'static str, cause: impl fmt::Display) -> Self {
        Self {
            key,
            cause: cause.to_string(),
        }
    }

    /// Refuses the value of `key` unless `holds`.
    pub fn unless(holds: bool, key: &'static str, cause: impl fmt::Display) -> Result<(), Self> {
        if holds {
            Ok(())
        } else {
            Err(Self::new(key, cause))
        }
    }
}

/// The valid spelling that `word` was most likely meant to be, if any is close.
pub fn nearest<'a>(word: &str, valid: &'a [impl AsRef<str>]) -> Option<&'a str> {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let by_edits = strsim::normalized_damerau_levenshtein(&word, &name);
        strsim::jaro_winkler(&word, &name).max(by_edits)
    };
    let scored = valid
        .iter()
        .rev()
        .map(|name| (likeness(name.as_ref()), name.as_ref()));
    scored
        .filter(|(score, _)| *score >= 0.72)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}
