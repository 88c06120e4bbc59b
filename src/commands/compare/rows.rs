//! Pairs the rows of two CSV files by their key, holding only those that wait for a partner.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use anyhow::Context;
use csv::StringRecord;

use super::difference::Side;
use super::files::{open, unreadable};
use crate::config::decoded;

/// How many rows may wait for a partner, which bounds memory. Files in the same order need none.
pub const MAX_UNPAIRED_ROWS: usize = 500_000;

/// One of the two files.
pub struct Rows<'a> {
    path: &'a Path,
    reader: csv::Reader<Box<dyn Read>>,
    pub header: Vec<String>,
    /// Which columns identify a row.
    pub key_columns: Vec<usize>,
    /// The row last read, and its key.
    row: StringRecord,
    key: Vec<u8>,
    /// The rows that wait for a partner, by key and then by place in the file, since a key may be
    /// repeated.
    waiting: BTreeMap<(Vec<u8>, u64), StringRecord>,
}

impl<'a> Rows<'a> {
    pub fn open(path: &'a Path) -> anyhow::Result<Self> {
        let mut reader = csv::Reader::from_reader(Box::new(decoded(open(path)?)) as Box<dyn Read>);
        let header = reader.headers().with_context(unreadable(path))?;
        Ok(Self {
            path,
            header: header.iter().map(str::to_owned).collect(),
            reader,
            key_columns: Vec::new(),
            row: StringRecord::new(),
            key: Vec::new(),
            waiting: BTreeMap::new(),
        })
    }

    fn advance(&mut self) -> anyhow::Result<bool> {
        let read = self.reader.read_record(&mut self.row);
        if !read.with_context(unreadable(self.path))? {
            return Ok(false);
        }
        self.key.clear();
        for &column in &self.key_columns {
            self.key.extend_from_slice(self.row[column].as_bytes());
            // No UTF-8 text holds this byte.
            self.key.push(0xff);
        }
        Ok(true)
    }

    fn wait(&mut self) {
        let place = self.reader.position().record();
        // A clone would also copy the spare room of the reader's buffer.
        let row = self.row.iter().collect();
        self.waiting.insert((self.key.clone(), place), row);
    }

    fn take_waiting(&mut self, key: &[u8]) -> Option<StringRecord> {
        let (first, _) = self.waiting.range((key.to_vec(), 0)..).next()?;
        let first = (first.0 == key).then(|| first.clone())?;
        self.waiting.remove(&first)
    }

    fn into_waiting(self) -> impl Iterator<Item = StringRecord> {
        let mut waiting: Vec<_> = self.waiting.into_iter().collect();
        waiting.sort_by_key(|((_, place), _)| *place);
        waiting.into_iter().map(|(_, row)| row)
    }
}

pub enum Paired<'a> {
    /// The baseline's row and the candidate's.
    Both(&'a StringRecord, &'a StringRecord),
    MissingFrom(Side, &'a StringRecord),
    /// The rest was not compared.
    GaveUp,
}

/// Shows `visit` each row once. Rows that share a key pair up in the order of their files.
pub fn pair_up(
    mut baseline: Rows<'_>,
    mut candidate: Rows<'_>,
    mut visit: impl FnMut(Paired<'_>),
) -> anyhow::Result<()> {
    loop {
        let (has_old, has_new) = (baseline.advance()?, candidate.advance()?);
        if !has_old && !has_new {
            break;
        }
        let unpaired = baseline.waiting.len() + candidate.waiting.len();
        if has_old && has_new && unpaired == 0 && baseline.key == candidate.key {
            visit(Paired::Both(&baseline.row, &candidate.row));
            continue;
        }
        if unpaired > MAX_UNPAIRED_ROWS {
            visit(Paired::GaveUp);
            return Ok(());
        }
        if has_old {
            match candidate.take_waiting(&baseline.key) {
                Some(partner) => visit(Paired::Both(&baseline.row, &partner)),
                None if has_new => baseline.wait(),
                None => visit(Paired::MissingFrom(Side::Candidate, &baseline.row)),
            }
        }
        if has_new {
            match baseline.take_waiting(&candidate.key) {
                Some(partner) => visit(Paired::Both(&partner, &candidate.row)),
                None if has_old => candidate.wait(),
                None => visit(Paired::MissingFrom(Side::Baseline, &candidate.row)),
            }
        }
    }
    for (rows, lacking) in [(baseline, Side::Candidate), (candidate, Side::Baseline)] {
        (rows.into_waiting()).for_each(|row| visit(Paired::MissingFrom(lacking, &row)));
    }
    Ok(())
}
