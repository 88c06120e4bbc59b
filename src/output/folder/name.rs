//! Users' names as parts of file names.

use crate::config::printable;
use crate::privacy::hide_credentials;

/// The longest stem. It leaves room for a prefix and an extension within the 255 bytes that file
/// systems allow.
const MAX_STEM_BYTES: usize = 120;

/// `name` in a form that every system takes as a file name, or as a part of one.
///
/// A name that is safe stays as it is. Any other has its awkward characters replaced, and gains
/// `~` and a checksum, so that `a/b` and `a:b` do not share a file.
pub fn file_stem(name: &str) -> String {
    let shown = hide_credentials(name);
    let kept = &shown[..shown.floor_char_boundary(MAX_STEM_BYTES)];
    let is_awkward = |at: usize, c: char| {
        let text = &kept[at..at + c.len_utf8()];
        let at_an_end = at == 0 || at + text.len() == kept.len();
        r#"<>:"/\|?*~"#.contains(c) || printable(text) != text || (at_an_end && ". ".contains(c))
    };
    let mut stem: String = kept
        .char_indices()
        .map(|(at, c)| if is_awkward(at, c) { '_' } else { c })
        .collect();
    if stem.is_empty() || is_windows_device(&stem) {
        stem.insert(0, '_');
    }
    if stem == name {
        return stem;
    }
    let mut crc = flate2::Crc::new();
    crc.update(name.as_bytes());
    format!("{stem}~{:08x}", crc.sum())
}

/// Windows opens a device for these names, whatever extension follows.
fn is_windows_device(stem: &str) -> bool {
    let base = stem.split('.').next().unwrap_or(stem).trim_end();
    let base = base.to_ascii_uppercase();
    let is_port = base.strip_suffix(char::is_numeric);
    matches!(is_port, Some("COM" | "LPT"))
        || ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&base.as_str())
}
