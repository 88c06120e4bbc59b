//! What changed between two result folders, or two trees of them.

mod cells;
mod difference;
mod picture;
mod rows;
mod text;
mod tolerance;
mod tree;
mod workflow;

pub use workflow::{Options, run};

use std::collections::BTreeSet;
use std::error::Error;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

pub use difference::{Change, Difference, Item, Side, Verdict};
pub use rows::MAX_UNPAIRED_ROWS;
pub use tolerance::{Scale, Tolerance};
use tree::Folder;

use crate::output::folder::{FolderError, Staging};
use crate::output::manifest::{self, Kind, ManifestError};

type Cause = Box<dyn Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error("cannot read {path}")]
    Unreadable { path: PathBuf, source: Cause },
    #[error("{0} is a file: give the folder that holds the results")]
    NotAFolder(PathBuf),
    #[error("no results in or under {0}")]
    NoResults(PathBuf),
    #[error("the baseline and the candidate are the same folder, {0}")]
    SameFolder(PathBuf),
    #[error("{0} holds partial results, from a run that was cut short: run it again, or remove it")]
    Partial(PathBuf),
    #[error("these results are all timings, which are never exactly alike: give a --tolerance")]
    OnlyTimings,
    #[error("with a tolerance the CSV files decide, and these results have none")]
    NoTables,
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    #[error(transparent)]
    Pictures(#[from] FolderError),
}

impl CompareError {
    fn reading<E: Into<Cause>>(path: &Path) -> impl FnOnce(E) -> Self {
        move |source| Self::Unreadable {
            path: path.to_owned(),
            source: source.into(),
        }
    }
}

/// One file's two versions.
struct FilePair {
    /// From the compared folders down.
    name: String,
    /// The baseline's and the candidate's.
    paths: [PathBuf; 2],
}

fn is_table(name: &str) -> bool {
    name.ends_with(".csv")
}

#[derive(Debug, Default)]
pub struct Comparison {
    /// The most important first.
    pub differences: Vec<Difference>,
    /// How many folders and files are on both sides and were compared.
    pub folders: u64,
    pub files: u64,
    /// Folders of timings that an exact comparison of trees left out.
    pub left_out: Vec<String>,
}

impl Comparison {
    /// Compares exactly unless there is a `tolerance`. Each chart that differs gets a picture of
    /// the difference in `pictures`.
    pub fn of(
        baseline: &Path,
        candidate: &Path,
        tolerance: Option<Tolerance>,
        pictures: Option<&Staging>,
    ) -> Result<Self, CompareError> {
        if let Some(file) = [baseline, candidate].iter().find(|path| path.is_file()) {
            return Err(CompareError::NotAFolder(file.into()));
        }
        ensure_distinct(baseline, candidate)?;
        let old = tree::find(baseline, candidate)?;
        let new = tree::find(candidate, baseline)?;

        let mut comparison = Self::default();
        let mut pairs = Vec::new();
        for prefix in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let sides = [old.get(prefix), new.get(prefix)];
            let is_timing = sides.iter().flatten().all(|side| side.kind == Kind::Timing);
            let name = if prefix.is_empty() { "./" } else { prefix };
            match sides {
                _ if is_timing && tolerance.is_none() => comparison.left_out.push(name.into()),
                [Some(old), Some(new)] => pairs.extend(comparison.pair_files(prefix, old, new)?),
                [Some(_), None] => comparison.missing(name, Item::Folder, Side::Candidate),
                [None, _] => comparison.missing(name, Item::Folder, Side::Baseline),
            }
        }

        // Having found nothing wrong is a pass only if something was looked at.
        if comparison.differences.is_empty() {
            if pairs.is_empty() {
                return Err(CompareError::OnlyTimings);
            }
            if tolerance.is_some() && !pairs.iter().any(|pair| is_table(&pair.name)) {
                return Err(CompareError::NoTables);
            }
        }

        let compare = |pair| compare_file(pair, tolerance, pictures);
        for differences in pairs.par_iter().map(compare).collect::<Vec<_>>() {
            comparison.differences.extend(differences?);
        }
        comparison.files = pairs.len() as u64;
        comparison.differences.sort_by(Difference::cmp_importance);
        Ok(comparison)
    }

    pub fn count(&self, verdict: Verdict) -> u64 {
        let found = self.differences.iter();
        found.filter(|found| found.verdict == verdict).count() as u64
    }

    pub fn passed(&self) -> bool {
        self.count(Verdict::Differs) == 0
    }

    /// The files that both folders have. Each of the others is a difference.
    fn pair_files(
        &mut self,
        prefix: &str,
        old: &Folder,
        new: &Folder,
    ) -> Result<Vec<FilePair>, CompareError> {
        ensure_distinct(&old.path, &new.path)?;
        self.folders += 1;
        // The rest of a manifest only repeats what the files themselves show.
        let manifest = format!("{prefix}{}", manifest::FILE_NAME);
        match (old.has_manifest(), new.has_manifest()) {
            (true, false) => self.missing(&manifest, Item::File, Side::Candidate),
            (false, true) => self.missing(&manifest, Item::File, Side::Baseline),
            _ if old.kind != new.kind => {
                let [old, new] = [old, new].map(|side| format!("{:?}", side.kind).to_lowercase());
                (self.differences).push(Difference::new(&manifest, Change::text(old, new)));
            }
            _ => {}
        }
        let mut pairs = Vec::new();
        for file in old.files.union(&new.files) {
            let name = format!("{prefix}{file}");
            let paths = [old.path.join(file), new.path.join(file)];
            match paths.each_ref().map(|path| path.is_file()) {
                [true, true] => pairs.push(FilePair { name, paths }),
                [_, false] => self.missing(&name, Item::File, Side::Candidate),
                [false, _] => self.missing(&name, Item::File, Side::Baseline),
            }
        }
        Ok(pairs)
    }

    fn missing(&mut self, name: &str, item: Item, from: Side) {
        let change = Change::Missing { item, from };
        self.differences.push(Difference::new(name, change));
    }
}

fn ensure_distinct(baseline: &Path, candidate: &Path) -> Result<(), CompareError> {
    if tree::real_path(baseline)? == tree::real_path(candidate)? {
        return Err(CompareError::SameFolder(baseline.into()));
    }
    Ok(())
}

fn compare_file(
    pair: &FilePair,
    tolerance: Option<Tolerance>,
    pictures: Option<&Staging>,
) -> Result<Vec<Difference>, CompareError> {
    if text::same_bytes(pair)? {
        return Ok(Vec::new());
    }
    if is_table(&pair.name) {
        return cells::compare(pair, tolerance);
    }
    let mut found = if pair.name.ends_with(".png") {
        picture::compare(pair, pictures)?
    } else {
        text::compare(pair)?
    };
    if let (Some(found), Some(_)) = (&mut found, tolerance) {
        found.verdict = Verdict::Reported;
    }
    Ok(found.into_iter().collect())
}
