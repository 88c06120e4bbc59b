//! JMeter's results as XML. Each HTTP sample becomes a line of JSON with the columns of the CSV.

use std::io::Write;

use itertools::Itertools;
use memchr::memmem;

use super::wrapper::{Kind, Unwrap, Wrapper};
use crate::logs::values::scan::{Positions, find, find_within};

pub const WRAPPER: Wrapper = Wrapper {
    title: "JMeter's XML",
    kind: Kind::Document,
    fits: |head| {
        head.trim_ascii_start().starts_with(b"<") && memmem::find(head, b"<testResults").is_some()
    },
    is_certain: true,
    start: || Box::new(Samples::default()),
};

/// The attributes that have another name in the CSV.
const COLUMNS: [(&[u8], &[u8]); 6] = [
    (b"ts", b"timeStamp"),
    (b"t", b"elapsed"),
    (b"lb", b"label"),
    (b"rc", b"responseCode"),
    (b"rm", b"responseMessage"),
    (b"tn", b"threadName"),
];
/// What XML's entities are in JSON.
const ENTITIES: [(&[u8], &[u8]); 5] = [
    (b"&lt;", b"<"),
    (b"&gt;", b">"),
    (b"&quot;", b"\\\""),
    (b"&apos;", b"'"),
    (b"&amp;", b"&"),
];

#[derive(Default)]
struct Samples {
    /// The members of the sample being read, each after a comma. A sample with others inside only
    /// sums those, and is replaced by them.
    members: Vec<u8>,
}

impl Unwrap for Samples {
    fn feed(&mut self, text: &[u8], out: &mut Vec<u8>) -> usize {
        let mut used = 0;
        // JMeter escapes `<` and `>` everywhere but in tags.
        while let Some(start) = find(text, used, b'<') {
            let Some(end) = find(text, start, b'>') else {
                return start;
            };
            let tag = &text[start + 1..end];
            let name = &tag[..find_within(tag, 0..tag.len(), *b" \n")];
            match name {
                b"httpSample" => self.start_sample(&tag[name.len()..]),
                b"java.net.URL" | b"method" if !self.members.is_empty() => {
                    let Some(value_end) = find(text, end, b'<') else {
                        return start;
                    };
                    let column = name.strip_prefix(b"java.net.").unwrap_or(name);
                    self.add(column, text[end + 1..value_end].trim_ascii());
                }
                _ => {}
            }
            let is_closed =
                name == b"/httpSample" || (name == b"httpSample" && tag.ends_with(b"/"));
            if is_closed && !self.members.is_empty() {
                self.members[0] = b'{';
                out.append(&mut self.members);
                out.extend_from_slice(b"}\n");
            }
            used = end + 1;
        }
        text.len()
    }
}

impl Samples {
    fn start_sample(&mut self, attributes: &[u8]) {
        self.members.clear();
        let mut start = 0;
        for (open, close) in Positions::of(b'"', attributes).tuples() {
            let name = attributes[start..open].trim_ascii_start();
            let name = name.strip_suffix(b"=").unwrap_or(name);
            let column = COLUMNS.iter().find(|(own, _)| *own == name);
            self.add(
                column.map_or(name, |column| column.1),
                &attributes[open + 1..close],
            );
            // The label stands in for the URL. Of two members with one name, the later counts.
            if name == b"lb" {
                self.add(b"URL", &attributes[open + 1..close]);
            }
            start = close + 1;
        }
    }

    fn add(&mut self, name: &[u8], mut value: &[u8]) {
        let out = &mut self.members;
        out.extend_from_slice(b",\"");
        out.extend_from_slice(name);
        out.extend_from_slice(b"\":\"");
        while let Some(at) = value
            .iter()
            .position(|c| matches!(c, b'&' | b'\\' | b'"' | ..b' '))
        {
            out.extend_from_slice(&value[..at]);
            let entity = ENTITIES
                .iter()
                .find(|(own, _)| value[at..].starts_with(own));
            match (entity, value[at]) {
                (Some((_, json)), _) => out.extend_from_slice(json),
                (None, byte) => _ = write!(out, "\\u{byte:04x}"),
            }
            value = &value[at + entity.map_or(1, |entity| entity.0.len())..];
        }
        out.extend_from_slice(value);
        out.push(b'"');
    }
}
