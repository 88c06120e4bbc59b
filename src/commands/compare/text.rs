//! Files compared as bytes or as lines, a little at a time.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use super::{Change, CompareError, Difference, FilePair};

fn open(path: &Path) -> Result<BufReader<File>, CompareError> {
    let file = File::open(path).map_err(CompareError::reading(path))?;
    Ok(BufReader::with_capacity(1 << 17, file))
}

pub(super) fn same_bytes(pair: &FilePair) -> Result<bool, CompareError> {
    let [baseline, candidate] = &pair.paths;
    let (mut left, mut right) = (open(baseline)?, open(candidate)?);
    loop {
        let a = left.fill_buf().map_err(CompareError::reading(baseline))?;
        let b = right.fill_buf().map_err(CompareError::reading(candidate))?;
        let shared = a.len().min(b.len());
        if shared == 0 || a[..shared] != b[..shared] {
            return Ok(a.is_empty() && b.is_empty());
        }
        left.consume(shared);
        right.consume(shared);
    }
}

/// Neither line endings nor the version of limsim count.
pub(super) fn compare(pair: &FilePair) -> Result<Option<Difference>, CompareError> {
    let [baseline, candidate] = &pair.paths;
    let (mut left, mut right) = (lines(baseline)?, lines(candidate)?);
    let mut found: Option<Difference> = None;
    for number in 1u64.. {
        match (left.next().transpose()?, right.next().transpose()?) {
            (None, None) => break,
            (a, b) if a == b => {}
            _ => {
                let first = || Difference {
                    row: Some(format!("line {number}")),
                    count: 0,
                    ..Difference::new(&pair.name, Change::Lines)
                };
                found.get_or_insert_with(first).count += 1;
            }
        }
    }
    Ok(found)
}

fn lines(path: &Path) -> Result<impl Iterator<Item = Result<String, CompareError>>, CompareError> {
    Ok(open(path)?.lines().map(move |line| {
        let line = line.map_err(CompareError::reading(path))?;
        Ok(without_version(&line))
    }))
}

/// Turns each `limsim 1.2.3` into `limsim `.
fn without_version(line: &str) -> String {
    let mut pieces = line.split_inclusive("limsim ");
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest =
            piece.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || ".-+".contains(c));
        let word = &piece[..piece.len() - rest.len()];
        let is_version = word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.');
        kept += if is_version { rest } else { piece };
    }
    kept
}
