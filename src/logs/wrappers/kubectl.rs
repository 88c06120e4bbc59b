//! What `kubectl logs` adds with `--prefix`, and it or `docker logs` with `--timestamps`.

use super::wrapper::{Kind, Wrapper, after_timestamp, after_word, most_lines, prefix};

pub const PREFIX: Wrapper = Wrapper {
    title: "kubectl logs --prefix",
    kind: Kind::Output,
    fits: |head| most_lines(head, after_pod),
    is_certain: true,
    start: || prefix(after_pod),
};

pub const TIMESTAMPS: Wrapper = Wrapper {
    title: "lines with timestamps",
    kind: Kind::Output,
    fits: |head| most_lines(head, after_timestamp),
    is_certain: false,
    start: || prefix(after_timestamp),
};

/// The text after `[pod/name/container] `.
fn after_pod(line: &[u8]) -> Option<&[u8]> {
    after_word(line.strip_prefix(b"[pod/")?)
}
