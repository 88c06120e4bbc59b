//! The two versions of a file.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::Context;

/// Every command that writes results writes one of these.
pub const SUMMARY_FILES: [&str; 3] = ["summary.csv", "sweep.csv", "bench.csv"];

pub struct FilePair {
    /// The path from the compared folders down.
    pub name: String,
    /// The baseline's and the candidate's.
    pub paths: [PathBuf; 2],
    /// Whether the baseline is from an earlier release than the candidate.
    pub is_upgrade: bool,
}

impl FilePair {
    pub fn has_same_bytes(&self) -> anyhow::Result<bool> {
        let [baseline, candidate] = &self.paths;
        let (mut left, mut right) = (open(baseline)?, open(candidate)?);
        loop {
            let a = left.fill_buf().with_context(unreadable(baseline))?;
            let b = right.fill_buf().with_context(unreadable(candidate))?;
            let shared = a.len().min(b.len());
            if shared == 0 || a[..shared] != b[..shared] {
                return Ok(a.is_empty() && b.is_empty());
            }
            left.consume(shared);
            right.consume(shared);
        }
    }
}

/// The context for an error in reading `path`.
pub fn unreadable(path: &Path) -> impl Fn() -> String {
    move || format!("cannot read {}", path.display())
}

pub fn open(path: &Path) -> anyhow::Result<BufReader<File>> {
    let file = File::open(path).with_context(unreadable(path))?;
    Ok(BufReader::with_capacity(1 << 17, file))
}

pub fn is_table(name: &str) -> bool {
    name.ends_with(".csv")
}
