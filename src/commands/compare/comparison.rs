//! Pairs up the folders and files of two trees, and compares each pair.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::ensure;
use rayon::prelude::*;

use super::difference::{Change, Difference, Item, Side, Verdict, word};
use super::files::{FilePair, is_table};
use super::tolerance::Tolerance;
use super::tree::{self, Folder};
use super::{cells, lines, picture};
use crate::output::folder::Staging;
use crate::output::manifest::{self, Kind};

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
    ) -> anyhow::Result<Self> {
        for path in [baseline, candidate] {
            let name = path.display();
            ensure!(
                !path.is_file(),
                "{name} is a file: give the folder that holds the results"
            );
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

        // A comparison passes only if something was compared.
        if comparison.differences.is_empty() {
            ensure!(
                !pairs.is_empty(),
                "these results are all timings, which are never exactly alike: give a --tolerance"
            );
            ensure!(
                tolerance.is_none() || pairs.iter().any(|pair| is_table(&pair.name)),
                "with a tolerance the CSV files decide, and these results have none"
            );
        }

        let compare = |pair| compare_file(pair, tolerance, pictures);
        for differences in pairs.par_iter().map(compare).collect::<Vec<_>>() {
            comparison.differences.extend(differences?);
        }
        comparison.files = pairs.len() as u64;
        comparison.differences.sort_by(Difference::cmp_importance);
        Ok(comparison)
    }

    /// How many differences fail the comparison.
    pub fn failures(&self) -> u64 {
        let found = self.differences.iter();
        found
            .filter(|found| found.verdict == Verdict::Differs)
            .count() as u64
    }

    /// The files that both folders have. Each of the others is a difference.
    fn pair_files(
        &mut self,
        prefix: &str,
        old: &Folder,
        new: &Folder,
    ) -> anyhow::Result<Vec<FilePair>> {
        ensure_distinct(&old.path, &new.path)?;
        self.folders += 1;
        // The rest of a manifest only repeats what the files themselves show.
        let manifest = format!("{prefix}{}", manifest::FILE_NAME);
        match (old.has_manifest(), new.has_manifest()) {
            (true, false) => self.missing(&manifest, Item::File, Side::Candidate),
            (false, true) => self.missing(&manifest, Item::File, Side::Baseline),
            _ if old.kind != new.kind => {
                let change = Change::text([word(old.kind), word(new.kind)]);
                self.differences.push(Difference::new(&manifest, change));
            }
            _ => {}
        }
        let is_upgrade = old.is_first_release && !new.is_first_release;
        let mut pairs = Vec::new();
        for file in old.files.union(&new.files) {
            let name = format!("{prefix}{file}");
            let paths = [old.path.join(file), new.path.join(file)];
            match paths.each_ref().map(|path| path.is_file()) {
                [true, true] => pairs.push(FilePair {
                    name,
                    paths,
                    is_upgrade,
                }),
                [_, false] => self.missing(&name, Item::File, Side::Candidate),
                [false, _] => self.missing(&name, Item::File, Side::Baseline),
            }
        }
        Ok(pairs)
    }

    fn missing(&mut self, name: &str, item: Item, from: Side) {
        let change = Change::Missing(item, from);
        self.differences.push(Difference::new(name, change));
    }
}

fn ensure_distinct(baseline: &Path, candidate: &Path) -> anyhow::Result<()> {
    ensure!(
        tree::real_path(baseline)? != tree::real_path(candidate)?,
        "the baseline and the candidate are the same folder, {}",
        baseline.display()
    );
    Ok(())
}

fn compare_file(
    pair: &FilePair,
    tolerance: Option<Tolerance>,
    pictures: Option<&Staging>,
) -> anyhow::Result<Vec<Difference>> {
    if pair.has_same_bytes()? {
        return Ok(Vec::new());
    }
    if is_table(&pair.name) {
        return cells::compare(pair, tolerance);
    }
    let mut found = if pair.name.ends_with(".png") {
        picture::compare(pair, pictures)?
    } else {
        lines::compare(pair)?
    };
    if let (Some(found), Some(_)) = (&mut found, tolerance) {
        found.verdict = Verdict::Reported;
    }
    Ok(found.into_iter().collect())
}
