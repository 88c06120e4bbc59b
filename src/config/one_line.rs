//! A SPEC: a scenario table on one line, such as `nginx rate=10r/s burst=20 nodelay`.

use std::ops::Range;

use super::table::{Entry, Node, Value};
use super::toml_file::Toml;
use super::{Place, SpecError, Table};

impl Table {
    /// Parses a SPEC. Its first word becomes the value of `tag`, such as `algorithm` or `shape`.
    pub fn from_spec(tag: &str, text: &str) -> Result<Self, SpecError> {
        let mut table = Self::new(Vec::new(), Place::start_of(None, text).at(0..text.len()));
        for entry in entries(tag, text)? {
            table.insert_dotted(entry)?;
        }
        Ok(table)
    }

    /// Parses `key=value` words as in a SPEC, but a dot in a key is part of its name.
    pub fn from_pairs(text: &str) -> Result<Self, SpecError> {
        let mut table = Self::new(Vec::new(), Place::start_of(None, text).at(0..text.len()));
        for entry in entries("", text)? {
            table.insert(entry)?;
        }
        Ok(table)
    }

    /// `when.plan=free` sets `plan` in the table `when`. Any later dot is part of that inner key.
    fn insert_dotted(&mut self, mut entry: Entry) -> Result<(), SpecError> {
        let Some((outer, inner)) = entry.key.split_once('.') else {
            return self.insert(entry);
        };
        let (outer, place) = (outer.to_owned(), entry.key_place.clone());
        entry.key = inner.into();
        let existing = self.entries.iter_mut().find(|entry| entry.key == outer);
        if let Some(Value::Table(table)) = existing.map(|entry| &mut entry.node.value) {
            return table.insert(entry);
        }
        let value = Value::Table(Self::new(vec![entry], place.clone()));
        self.insert(Entry {
            key: outer,
            key_place: place.clone(),
            node: Node { value, place },
        })
    }
}

/// The words of a SPEC as keys and values. A bare first word is the value of `tag`.
fn entries(tag: &str, text: &str) -> Result<Vec<Entry>, SpecError> {
    let source = Place::start_of(None, text);
    let entry = |(index, span): (usize, Range<usize>)| {
        let word = &text[span.clone()];
        let whole = source.at(span.clone());
        let text_node = |text: &str| Node {
            value: Value::Text(text.into()),
            place: whole.clone(),
        };
        let (key, key_place, node) = match word.split_once('=') {
            None if index == 0 => (tag, whole.clone(), text_node(word)),
            None => (word, whole.clone(), text_node("true")),
            Some(("", _) | (_, "")) => {
                return Err(whole.error("expected `key=value`, with no space around the `=`"));
            }
            Some((key, value)) => {
                let key_end = span.start + key.len();
                let node = node(value, key_end + 1, &source)?;
                (key, source.at(span.start..key_end), node)
            }
        };
        Ok(Entry {
            key: key.into(),
            key_place,
            node,
        })
    };
    words(text, &source)?
        .into_iter()
        .enumerate()
        .map(entry)
        .collect()
}

/// Quoted text, lists and tables are spelled as in a file; anything else is taken as it stands.
pub(super) fn node(text: &str, offset: usize, source: &Place) -> Result<Node, SpecError> {
    if text.starts_with(['"', '\'', '[', '{']) {
        return Toml {
            source: source.clone(),
            offset,
        }
        .parse_value(text);
    }
    Ok(Node {
        value: Value::Text(text.into()),
        place: source.at(offset..offset + text.len()),
    })
}

/// Splits at white space that is outside quotes and brackets.
fn words(text: &str, source: &Place) -> Result<Vec<Range<usize>>, SpecError> {
    let mut words = Vec::new();
    let mut start = None;
    let mut closers = Vec::new();
    for (at, c) in text.char_indices() {
        if c.is_whitespace() && closers.is_empty() {
            words.extend(start.take().map(|start| start..at));
            continue;
        }
        start.get_or_insert(at);
        let opens_value = text[..at].ends_with('=') || !closers.is_empty();
        match (closers.last(), c) {
            (Some(&closer), _) if closer == c => _ = closers.pop(),
            (Some('"' | '\''), _) => {}
            (_, '"' | '\'') if opens_value => closers.push(c),
            (_, '[') if opens_value => closers.push(']'),
            (_, '{') if opens_value => closers.push('}'),
            _ => {}
        }
    }
    words.extend(start.map(|start| start..text.len()));
    match (closers.last(), words.last()) {
        (Some(closer), Some(word)) => Err(source
            .at(word.clone())
            .error(format!("a closing {closer} is missing"))),
        _ => Ok(words),
    }
}

/// The words of a valid SPEC, each as it was written.
pub fn spec_words(spec: &str) -> Vec<&str> {
    let spans = words(spec, &Place::start_of(None, spec)).unwrap_or_default();
    spans.into_iter().map(|span| &spec[span]).collect()
}

/// Sets `key` in a valid SPEC, or removes it.
pub fn spec_with(spec: &str, key: &str, value: Option<&str>) -> String {
    let mut words: Vec<String> = spec_words(spec).into_iter().map(String::from).collect();
    let names_key = |(index, word): (usize, &String)| match word.split_once('=') {
        Some((own, _)) => own == key,
        None if index == 0 => key == "algorithm",
        None => word == key,
    };
    let found = words.iter().enumerate().position(names_key);
    let place = found.inspect(|&place| _ = words.remove(place));
    let word = value.map(|value| match key {
        "algorithm" => (0, value.to_owned()),
        _ => (place.unwrap_or(words.len()), format!("{key}={value}")),
    });
    if let Some((place, word)) = word {
        words.insert(place, word);
    }
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use serde::Deserialize;

    use super::*;
    use crate::units::Rate;

    #[derive(Debug, Deserialize)]
    struct Example {
        rate: Rate,
        burst: Option<NonZeroU32>,
        #[serde(default)]
        nodelay: bool,
        #[serde(default)]
        paths: Vec<String>,
    }

    fn read(spec: &str) -> Result<Example, SpecError> {
        let mut table = Table::from_spec("algorithm", spec)?;
        table.choice("algorithm", &["nginx", "token-bucket"])?;
        table.finish()
    }

    #[test]
    fn a_spec_has_pairs_flags_and_lists() {
        let example = read("  Token_Bucket rate=10r/s burst=20 nodelay paths=/a,/b").unwrap();
        assert_eq!(example.rate.to_string(), "10/s");
        assert_eq!(example.burst, NonZeroU32::new(20));
        assert!(example.nodelay);
        assert_eq!(example.paths, ["/a", "/b"]);
        assert_eq!(
            read(r#"nginx rate="1 / s" paths=["/a b", '/c']"#)
                .unwrap()
                .paths,
            ["/a b", "/c"]
        );
    }

    #[test]
    fn mistakes_are_underlined_and_named() {
        for (spec, expected) in [
            ("nginx rat=1/s", "unknown key `rat`"),
            ("nginx rat=1/s", "      ^^^\n"),
            ("nginx rat=1/s", "did you mean `rate`?"),
            ("ngnix", "did you mean `nginx`?"),
            ("nginx", "`rate` is missing"),
            ("", "`algorithm` is missing"),
            ("nginx rate=10", "bad `rate`"),
            ("nginx rate = 1/s", "no space around"),
            ("nginx rate=1/s rate=2/s", "given twice"),
            ("nginx rate=1/s burst=0", "bad `burst`: must be above zero"),
            ("nginx rate=1/s burst=-1", "is negative"),
            ("nginx rate=1/s burst=99999999999", "above the limit"),
            ("nginx rate=1/s paths=['/a'", "closing ] is missing"),
        ] {
            let message = read(spec).unwrap_err().to_string();
            assert!(message.contains(expected), "{spec}:\n{message}");
        }
    }

    #[test]
    fn a_value_is_replaced_in_place_or_added() {
        let spec = "nginx  rate=1/s paths=['/a burst=1'] nodelay";
        for (key, value, expected) in [
            (
                "rate",
                Some("2/s"),
                "nginx rate=2/s paths=['/a burst=1'] nodelay",
            ),
            (
                "burst",
                Some("5"),
                "nginx rate=1/s paths=['/a burst=1'] nodelay burst=5",
            ),
            (
                "nodelay",
                Some("false"),
                "nginx rate=1/s paths=['/a burst=1'] nodelay=false",
            ),
            (
                "algorithm",
                Some("gcra"),
                "gcra rate=1/s paths=['/a burst=1'] nodelay",
            ),
            ("paths", None, "nginx rate=1/s nodelay"),
        ] {
            assert_eq!(spec_with(spec, key, value), expected);
        }
    }
}
