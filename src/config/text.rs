//! Decodes users' files, and makes their text safe to print.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::privacy::hide_credentials;

/// The largest scenario or other settings file.
const MAX_TEXT_BYTES: u64 = 16 << 20;

/// The bytes as UTF-8, going by a byte-order mark if there is one.
pub fn decoded<R: Read>(bytes: R) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

/// Reads a whole settings file.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    decoded(File::open(path)?)
        .take(MAX_TEXT_BYTES)
        .read_to_string(&mut text)?;
    if text.len() as u64 == MAX_TEXT_BYTES {
        return Err(io::Error::other("the file is over the limit of 16 MB"));
    }
    Ok(text)
}

/// The text as it may be shown. Credentials are hashed, and characters that could drive a terminal
/// or reorder what it shows are spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    let text = hide_credentials(text);
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_plain = (text.bytes()).fold(true, |all, byte| all & (b' '..=b'~').contains(&byte));
    if is_plain || !text.contains(is_active) {
        return text;
    }
    let spell = |c: char| {
        if is_active(c) {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    text.chars().map(spell).collect::<String>().into()
}
