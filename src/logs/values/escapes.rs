//! Backslash escapes, as nginx, Apache and JSON write them.

use memchr::memchr;

/// Whether the character at `at` follows an odd number of backslashes.
#[inline]
pub fn is_escaped(text: &[u8], at: usize) -> bool {
    let backslashes = text[..at].iter().rev().take_while(|&&c| c == b'\\');
    backslashes.count() % 2 == 1
}

/// Appends `text` with its escapes decoded. A backslash that starts no escape stays.
///
/// A JSON library cannot do this, because nginx also writes `\x22` and bytes that are not UTF-8.
pub fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        text = &text[at..];
        let length = write_escape(text, out).unwrap_or_else(|| {
            out.push(b'\\');
            1
        });
        text = &text[length..];
    }
    out.extend_from_slice(text);
}

/// Appends what the escape at the start of `text` stands for, and returns the escape's length.
#[inline]
fn write_escape(text: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    let hex = |from: usize, digits: usize| {
        let digits = str::from_utf8(text.get(from..from + digits)?).ok()?;
        u16::from_str_radix(digits, 16).ok()
    };
    let (byte, length) = match *text.get(1)? {
        byte @ (b'"' | b'\\' | b'/') => (byte, 2),
        b'n' => (b'\n', 2),
        b'r' => (b'\r', 2),
        b't' => (b'\t', 2),
        b'b' => (0x08, 2),
        b'f' => (0x0c, 2),
        b'x' => (hex(2, 2)? as u8, 4),
        b'u' => {
            // A character beyond 16 bits is written as two escapes.
            let second = hex(8, 4).filter(|_| text[6..].starts_with(b"\\u"));
            let units = std::iter::once(hex(2, 4)?).chain(second);
            let character = char::decode_utf16(units).next()?.ok()?;
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            return Some(6 * character.len_utf16());
        }
        _ => return None,
    };
    out.push(byte);
    Some(length)
}
