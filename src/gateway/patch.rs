//! Changes to some values of a config, as a unified diff that keeps every other byte.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

use super::sources::{Position, Sources, Span};

const CONTEXT_LINES: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    pub span: Span,
    pub text: String,
}

impl Edit {
    /// Whether the old value comes from a template's placeholder or an environment variable.
    fn is_of_placeholder(&self, sources: &Sources) -> bool {
        let old = &sources.file(self.span.file).bytes[self.span.bytes.clone()];
        old.iter().any(|byte| b"${<".contains(byte))
    }

    pub fn described(&self, sources: &Sources) -> String {
        let (Span { file: id, bytes }, file) = (&self.span, sources.file(self.span.file));
        let breaks = memchr::memchr_iter(b'\n', &file.bytes[file.part.start..bytes.end]);
        let at = Position {
            file: *id,
            line: breaks.count() as u32 + 1,
        };
        let old = String::from_utf8_lossy(&file.bytes[bytes.clone()]);
        let change = match (old.trim(), self.text.trim()) {
            (_, new) if self.is_of_placeholder(sources) => {
                let wanted = match new {
                    "" => "Remove it".into(),
                    new => format!("Make it give {new}"),
                };
                format!("the patch leaves the placeholder here alone. {wanted} yourself")
            }
            ("", new) => format!("add {new}"),
            (old, "") => format!("remove {old}"),
            (old, new) => format!("{old} becomes {new}"),
        };
        format!("{}: {change}", sources.short_name(at))
    }
}

/// For `patch -p1` in the config's folder.
pub fn unified_diff(sources: &Sources, edits: &[Edit]) -> Vec<u8> {
    let mut by_file = BTreeMap::new();
    for edit in edits.iter().filter(|edit| !edit.is_of_placeholder(sources)) {
        let file = sources.file(edit.span.file);
        let (_, edits) = (by_file.entry(&file.stored_as)).or_insert((&file.bytes, BTreeMap::new()));
        // A file that is included twice gives the same edit twice.
        let Range { start, end } = edit.span.bytes;
        edits.insert((start, end), edit.text.as_bytes());
    }
    let mut out = Vec::new();
    for (path, (old, edits)) in by_file {
        let mut new = old.to_vec();
        for ((start, end), text) in edits.into_iter().rev() {
            new.splice(start..end, text.iter().copied());
        }
        if new != **old {
            // The tab tells `patch` where a name with spaces ends.
            let path = path.to_string_lossy();
            let end = if path.contains(' ') { "\t" } else { "" };
            _ = write!(out, "--- a/{path}{end}\n+++ b/{path}{end}\n");
            write_hunks(&lines(old), &lines(&new), &mut out);
        }
    }
    out
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

/// No edit adds or removes a line break, so both sides have the same lines.
fn write_hunks(old: &[&[u8]], new: &[&[u8]], out: &mut Vec<u8>) {
    let changed: Vec<usize> = (0..old.len()).filter(|&at| old[at] != new[at]).collect();
    for near in changed.chunk_by(|a, b| b - a <= 2 * CONTEXT_LINES + 1) {
        let start = near[0].saturating_sub(CONTEXT_LINES);
        let end = old.len().min(near[near.len() - 1] + CONTEXT_LINES + 1);
        _ = writeln!(out, "@@ -{0},{1} +{0},{1} @@", start + 1, end - start);
        let mut write = |mark: u8, line: &[u8]| {
            out.push(mark);
            out.extend_from_slice(line);
            if !line.ends_with(b"\n") {
                out.extend_from_slice(b"\n\\ No newline at end of file\n");
            }
        };
        for at in start..end {
            if old[at] == new[at] {
                write(b' ', old[at]);
            } else {
                write(b'-', old[at]);
                write(b'+', new[at]);
            }
        }
    }
}
