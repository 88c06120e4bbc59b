//! JMeter's results as XML. Each HTTP sample becomes a line of JSON with the columns of the CSV.

use memchr::{memchr, memmem};
use serde_json::{Map, Value};

use super::wrapper::{Kind, Unwrap, Wrapper};

pub const WRAPPER: Wrapper = Wrapper {
    title: "JMeter's XML",
    kind: Kind::Document,
    fits: |head| {
        head.trim_ascii_start().starts_with(b"<") && memmem::find(head, b"<testResults").is_some()
    },
    is_certain: true,
    start: || Box::new(Samples::default()),
};

#[derive(Default)]
struct Samples {
    /// The sample being read. One with samples inside only sums those, and is replaced by them.
    sample: Option<Map<String, Value>>,
}

impl Unwrap for Samples {
    fn feed(&mut self, text: &[u8], out: &mut Vec<u8>) -> usize {
        let mut used = 0;
        // JMeter escapes `<` and `>` everywhere but in tags.
        while let Some(start) = memchr(b'<', &text[used..]).map(|at| used + at) {
            let Some(end) = memchr(b'>', &text[start..]).map(|at| start + at) else {
                return start;
            };
            let tag = &text[start + 1..end];
            let name = tag
                .split(u8::is_ascii_whitespace)
                .next()
                .unwrap_or_default();
            match (name, &mut self.sample) {
                (b"httpSample", _) => self.sample = Some(attributes(tag)),
                (b"java.net.URL" | b"method", Some(sample)) => {
                    let Some(length) = memchr(b'<', &text[end..]) else {
                        return start;
                    };
                    let column = if name == b"method" { "method" } else { "URL" };
                    let value = String::from_utf8_lossy(&text[end + 1..end + length]);
                    sample.insert(column.into(), decoded(&value));
                }
                _ => {}
            }
            let is_closed =
                name == b"/httpSample" || (name == b"httpSample" && tag.ends_with(b"/"));
            if let Some(sample) = self.sample.take_if(|_| is_closed) {
                serde_json::to_writer(&mut *out, &sample).expect("writing to memory cannot fail");
                out.push(b'\n');
            }
            used = end + 1;
        }
        text.len()
    }
}

fn attributes(tag: &[u8]) -> Map<String, Value> {
    let tag = String::from_utf8_lossy(tag);
    let mut pieces = tag.split('"');
    let mut attribute = || {
        let name = pieces
            .next()?
            .strip_suffix('=')?
            .split_whitespace()
            .next_back()?;
        let column = match name {
            "ts" => "timeStamp",
            "t" => "elapsed",
            "lb" => "label",
            "rc" => "responseCode",
            "tn" => "threadName",
            other => other,
        };
        Some((column.into(), decoded(pieces.next()?)))
    };
    std::iter::from_fn(&mut attribute).collect()
}

fn decoded(text: &str) -> Value {
    if !text.contains('&') {
        return text.into();
    }
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&apos;", "'"),
        ("&amp;", "&"),
    ];
    let decode = |text: String, (entity, character)| text.replace(entity, character);
    entities.into_iter().fold(text.into(), decode).into()
}
