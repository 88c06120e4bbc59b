//! Words, lists and quoted text in a line, for the splitters of text formats.

use std::ops::Range;

use crate::logs::values::escapes::is_escaped;
use crate::logs::values::scan::{find, word};

/// Where the value of each column lies in a line. A missing one is empty.
pub type Cells = [Range<usize>];

/// The position of the quote that ends the text starting at `from`.
#[inline(always)]
pub fn closing_quote(line: &[u8], from: usize) -> Option<usize> {
    let mut at = find(line, from, b'"')?;
    while is_escaped(line, at) {
        at = find(line, at + 1, b'"')?;
    }
    Some(at)
}

/// The end of a list such as `a, b, c`, whose first word ends at `end`.
#[inline]
pub fn list_end(line: &[u8], mut end: usize) -> usize {
    while line[..end].ends_with(b",") && end < line.len() {
        end = word(line, end + 1).end;
    }
    end
}

/// The word before the one that starts at `next`.
#[inline]
pub fn word_before(line: &[u8], next: usize) -> Option<Range<usize>> {
    let before = line[..next].strip_suffix(b" ")?;
    let length = before.iter().rev().take_while(|&&c| c != b' ').count();
    Some(before.len() - length..before.len())
}

/// The inside of the first brackets that hold a date such as `22/Jan/2019` or `2019-01-22`.
#[inline(always)]
pub fn bracketed_date(line: &[u8]) -> Option<Range<usize>> {
    let mut start = 0;
    loop {
        start = find(line, start, b'[')? + 1;
        if let [b'0'..=b'9', _, b'/', ..]
        | [b'0'..=b'9', b'/', ..]
        | [b'0'..=b'9', _, _, _, b'-', ..] = line[start..]
        {
            // Trying the usual length first saves a search.
            let usual_end = start + "22/Jan/2019:03:56:14 +0330".len();
            if let Some([b'+' | b'-', _, _, _, _, b']']) = line.get(usual_end - 5..=usual_end) {
                return Some(start..usual_end);
            }
            return Some(start..find(line, start, b']')?);
        }
    }
}
