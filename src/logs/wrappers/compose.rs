//! The name of the container that `docker compose logs` puts first, as in `web-1  | line`.

use memchr::memchr;

use super::wrapper::{Kind, Wrapper, most_lines, prefix};

pub const WRAPPER: Wrapper = Wrapper {
    title: "docker compose logs",
    kind: Kind::Output,
    fits: |head| most_lines(head, strip),
    is_certain: false,
    start: || prefix(strip),
};

fn strip(line: &[u8]) -> Option<&[u8]> {
    let bar = memchr(b'|', line)?;
    let name = line[..bar].strip_suffix(b" ")?.trim_ascii_end();
    // On a terminal the name has a colour, which is reset before or after the last space.
    let rest = &line[bar + 1..];
    let rest = [&b"\x1b[0m "[..], b" \x1b[0m", b" ", b""]
        .iter()
        .find_map(|end| rest.strip_prefix(*end))?;
    let is_in_name = |c: &u8| c.is_ascii_alphanumeric() || b"-_.@\x1b[;".contains(c);
    name.iter().all(is_in_name).then_some(rest)
}
