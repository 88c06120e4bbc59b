//! CSV, written a row at a time.

use std::borrow::{Borrow, Cow};
use std::io::{self, Write};

use super::Cell;
use crate::config::printable;

/// Text that neither a spreadsheet takes for a formula nor a terminal for a command.
pub fn csv_text(text: &str) -> Cow<'_, str> {
    let text = printable(text);
    let is_formula = text.len() > 1 && text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula {
        format!("'{text}").into()
    } else {
        text
    }
}

pub struct CsvWriter<W: Write>(csv::Writer<W>);

impl<W: Write> CsvWriter<W> {
    pub fn new(out: W) -> Self {
        Self(
            csv::WriterBuilder::new()
                .buffer_capacity(1 << 16)
                .from_writer(out),
        )
    }

    pub fn write_row(
        &mut self,
        cells: impl IntoIterator<Item = impl Borrow<Cell>>,
    ) -> io::Result<()> {
        let written = cells.into_iter().try_for_each(|cell| match cell.borrow() {
            Cell::Text(text) => self.0.write_field(csv_text(text).as_bytes()),
            Cell::Count(count) => self.0.write_field(itoa::Buffer::new().format(*count)),
            cell => self.0.write_field(cell.plain().as_bytes()),
        });
        // The cause is kept, so that a closed pipe can be told from a full disk.
        written
            .and_then(|()| self.0.write_record(None::<&[u8]>))
            .map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(cause) => cause,
                kind => io::Error::other(format!("{kind:?}")),
            })
    }

    pub fn finish(self) -> io::Result<W> {
        self.0.into_inner().map_err(csv::IntoInnerError::into_error)
    }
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
