//! CSV, written a row at a time.
//!
//! `decisions.csv` can have billions of rows, so fields go straight into one buffer.

use std::borrow::{Borrow, Cow};
use std::io::{self, Write};

use foldhash::HashSet;

use super::cell::Cell;
use crate::config::printable;
use crate::units::push_decimal;

/// Rows are written out once they fill this many bytes.
const BUFFER_BYTES: usize = 1 << 17;

/// The most entries in `safe_forms`.
const MAX_SAFE_FORMS: usize = 10_000;

/// Text that neither a spreadsheet takes for a formula nor a terminal for a command.
fn safe_text(text: &str) -> Cow<'_, str> {
    let text = printable(text);
    if text.len() > 1 && text.trim_start().starts_with(['=', '+', '-', '@']) {
        return format!("'{text}").into();
    }
    text
}

pub struct CsvWriter<W: Write> {
    out: W,
    buffer: String,
    /// The texts that are known to need no escaping, without their short numbers. The search for
    /// credentials is slow, so texts that differ only in such numbers, like a limiter's reasons,
    /// are searched once.
    safe_forms: HashSet<Vec<u8>>,
    form: Vec<u8>,
}

impl<W: Write> CsvWriter<W> {
    pub fn new(out: W) -> Self {
        Self {
            out,
            buffer: String::new(),
            safe_forms: HashSet::default(),
            form: Vec::new(),
        }
    }

    /// A field that [`csv_field`] has made, or other text that is known to need no escaping.
    #[inline]
    pub fn field(&mut self, field: &str) {
        self.buffer += field;
        self.buffer.push(',');
    }

    /// `number` with its last `places` digits after the decimal point.
    #[inline]
    pub fn decimal(&mut self, number: u64, places: usize) {
        match number {
            0 => self.buffer.push('0'),
            _ => push_decimal(&mut self.buffer, itoa::Buffer::new().format(number), places),
        }
        self.buffer.push(',');
    }

    /// Escapes and adds `text`. Returns it as it was written, which [`Self::field`] can repeat.
    pub fn text(&mut self, text: &str) -> &str {
        let start = self.buffer.len();
        without_short_numbers(text, &mut self.form);
        if self.safe_forms.contains(&self.form) {
            self.field(&quoted(text));
        } else {
            let safe = safe_text(text);
            if safe == text && self.safe_forms.len() < MAX_SAFE_FORMS {
                self.safe_forms.insert(self.form.clone());
            }
            self.field(&quoted(&safe));
        }
        &self.buffer[start..self.buffer.len() - 1]
    }

    /// Adds a text that the program has worded, and that holds nothing from its input but numbers.
    pub fn own_text(&mut self, text: &str) {
        self.field(&quoted(text));
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        self.buffer.pop();
        self.buffer.push('\n');
        if self.buffer.len() >= BUFFER_BYTES {
            self.out.write_all(self.buffer.as_bytes())?;
            self.buffer.clear();
        }
        Ok(())
    }

    pub fn write_row(
        &mut self,
        cells: impl IntoIterator<Item = impl Borrow<Cell>>,
    ) -> io::Result<()> {
        for cell in cells {
            match cell.borrow() {
                Cell::Text(text) => _ = self.text(text),
                Cell::Count(count) => self.decimal(*count, 0),
                cell => self.field(&cell.plain()),
            }
        }
        self.end_row()
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.out.write_all(self.buffer.as_bytes())?;
        self.out.flush()?;
        Ok(self.out)
    }
}

/// Fills `form` with `text`, in which a marker stands for each number of up to seven digits that
/// starts a word. Such a number is too short to be a credential.
fn without_short_numbers(text: &str, form: &mut Vec<u8>) {
    // No UTF-8 text holds this byte.
    const MARKER: u8 = 0xff;
    form.clear();
    let (mut digits, mut starts_word) = (0, true);
    for byte in text.bytes() {
        if byte.is_ascii_digit() && starts_word && digits < 7 {
            if digits == 0 {
                form.push(MARKER);
            }
            digits += 1;
        } else {
            form.push(byte);
            (digits, starts_word) = (0, matches!(byte, b' ' | b'.' | b',' | b'#'));
        }
    }
}

fn quoted(text: &str) -> Cow<'_, str> {
    let needs_quotes = |any, byte| any | (byte == b',') | (byte == b'"');
    if text.bytes().fold(false, needs_quotes) {
        return ["\"", &text.replace('"', "\"\""), "\""].concat().into();
    }
    text.into()
}

/// Escapes `text` as a CSV field. Use it once for a text that comes in many rows.
pub fn csv_field(text: &str) -> String {
    quoted(&safe_text(text)).into()
}

pub fn write_csv(
    columns: impl IntoIterator<Item = impl Into<Cell>>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = impl Borrow<Cell>>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut csv = CsvWriter::new(out);
    csv.write_row(columns.into_iter().map(Into::into))?;
    rows.into_iter().try_for_each(|row| csv.write_row(row))?;
    csv.finish().map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_safe_text_does_not_vouch_for_a_credential_like_it() {
        let texts = [
            "7 left",
            "1,250.5 left",
            "say \"hi\"",
            "password=1",
            "password=123456",
            "key 1",
        ];
        let texts =
            texts
                .into_iter()
                .chain(["key 12345678901234567890", "/reset/1", "/reset/83749201"]);
        let mut csv = CsvWriter::new(Vec::new());
        let mut expected = String::new();
        for text in texts.clone().chain(texts) {
            csv.write_row([Cell::from(text)]).unwrap();
            expected += &(csv_field(text) + "\n");
        }
        assert!(!expected.contains("=123456") && expected.contains("\"say \"\"hi\"\"\""));
        assert_eq!(String::from_utf8(csv.finish().unwrap()).unwrap(), expected);
    }
}
