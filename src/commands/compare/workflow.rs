//! `limsim compare`: did the results change?

use std::path::{Path, PathBuf};

use anyhow::ensure;

use super::comparison::Comparison;
use super::difference::{Change, Difference, word};
use super::tolerance::{Scale, Tolerance};
use crate::commands::workflow::{Printout, Status};
use crate::output::folder::{Kind, Staging};
use crate::output::manifest::Manifest;
use crate::output::table::{Cell, Table};
use crate::units::{counted, grouped};

/// As many differences as fit on a screen or in a comment on a pull request.
const SHOWN: usize = 20;

/// The columns of the table for programs. The first six say where a difference is, and what the two
/// values are.
const COLUMNS: [&str; 10] = [
    "file",
    "policy",
    "row",
    "column",
    "baseline",
    "candidate",
    "relative_change",
    "rows",
    "verdict",
    "change",
];

#[derive(Debug, Clone)]
pub struct Options {
    pub baseline: PathBuf,
    pub candidate: PathBuf,
    pub tolerance: Option<Tolerance>,
    /// The folder for pictures of where charts differ.
    pub diff: Option<PathBuf>,
    /// Whether people see every difference, and not only the first few.
    pub all: bool,
}

pub fn run(options: &Options) -> anyhow::Result<Printout> {
    let Options {
        baseline,
        candidate,
        tolerance,
        diff,
        all,
    } = options;
    let pictures = diff.as_deref().map(stage_pictures).transpose()?;
    let comparison = Comparison::of(baseline, candidate, *tolerance, pictures.as_ref())?;
    if let Some(pictures) = pictures {
        pictures.commit(Kind::Difference)?;
    }

    let differences = &comparison.differences;
    let mut printout = Printout::new(
        table(differences),
        Status::of_check(comparison.failures() == 0),
    );
    let left_out = comparison.left_out.iter().map(|folder| {
        format!("Left out {folder}: it holds timings, which are compared only with a --tolerance.")
    });
    printout.text(
        [verdict(&comparison, *tolerance)]
            .into_iter()
            .chain(left_out),
    );
    let limit = if *all { usize::MAX } else { SHOWN };
    let (shown, rest) = differences.split_at(differences.len().min(limit));
    if !shown.is_empty() {
        printout.table(for_people(shown, tolerance.is_some()));
    }
    if !rest.is_empty() {
        let more = grouped(rest.len() as u64);
        printout.text([format!("And {more} more: --all lists them.")]);
    }
    let is_drawn = |found: &Difference| matches!(found.change, Change::Pixels { .. });
    if let Some(folder) = diff
        && differences.iter().any(is_drawn)
    {
        let folder = folder.display();
        printout.text([format!("Pictures of the differences are in {folder}.")]);
    }
    Ok(printout)
}

fn verdict(comparison: &Comparison, tolerance: Option<Tolerance>) -> String {
    let finding = match (comparison.failures(), tolerance) {
        (0, None) => "The results are the same".into(),
        (0, Some(tolerance)) => format!("The results match within {tolerance}"),
        (count, tolerance) => {
            let beyond = tolerance.map(|tolerance| format!(" by more than {tolerance}"));
            let (beyond, places) = (beyond.unwrap_or_default(), counted(count, "place"));
            format!("The results differ{beyond} in {places}")
        }
    };
    let files = counted(comparison.files, "file");
    let folders = counted(comparison.folders, "folder");
    format!("{finding} ({files} in {folders} compared).")
}

/// Prepares the folder of `--diff`. A folder of results is refused, because the pictures would
/// replace them.
fn stage_pictures(folder: &Path) -> anyhow::Result<Staging> {
    let staging = Staging::begin(folder)?;
    let holds_results = Manifest::read(folder)?.is_some_and(|found| found.kind != Kind::Difference);
    ensure!(
        !holds_results,
        "{} holds results: give --diff a folder of its own",
        folder.display()
    );
    Ok(staging)
}

/// The table for programs. People see some of its rows and columns.
fn table(differences: &[Difference]) -> Table {
    let mut table = Table::new(COLUMNS);
    for difference in differences {
        let [baseline, candidate] = match &difference.change {
            Change::Value { values, scale, .. } => {
                values.each_ref().map(|text| match text.parse() {
                    _ if text.is_empty() => Cell::Empty,
                    Ok(number) if *scale != Scale::Text => Cell::Exact(number),
                    _ => text.as_str().into(),
                })
            }
            _ => [Cell::Empty, Cell::Empty],
        };
        table.push([
            difference.file.as_str().into(),
            difference.policy.as_deref().into(),
            difference.row.as_deref().into(),
            difference.column.as_deref().into(),
            baseline,
            candidate,
            difference.change.relative().map(Cell::Real).into(),
            difference.count.into(),
            word(difference.verdict).into(),
            difference.describe().into(),
        ]);
    }
    table
}

/// The table for people, which leaves out the empty columns.
fn for_people(differences: &[Difference], with_verdicts: bool) -> Table {
    let table = table(differences);
    let is_filled = |&at: &usize| table.rows.iter().any(|row| row[at] != Cell::Empty);
    let mut shown: Vec<_> = (0..6).filter(is_filled).map(|at| COLUMNS[at]).collect();
    shown.push("change");
    shown.extend(with_verdicts.then_some("verdict"));
    table.select(&shown)
}
