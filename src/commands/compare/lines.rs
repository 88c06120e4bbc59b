//! Text files compared line by line.

use std::io::BufRead;
use std::path::Path;

use anyhow::Context;

use super::difference::{Change, Difference};
use super::files::{FilePair, open, unreadable};

/// Neither line endings nor the version of limsim count.
pub fn compare(pair: &FilePair) -> anyhow::Result<Option<Difference>> {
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

fn lines(path: &Path) -> anyhow::Result<impl Iterator<Item = anyhow::Result<String>>> {
    Ok(open(path)?.lines().map(move |line| {
        let line = line.with_context(unreadable(path))?;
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
