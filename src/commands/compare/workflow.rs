//! `limsim compare`: did the results change?

use std::path::{Path, PathBuf};

use anyhow::ensure;

use crate::commands::compare::{
    Change, Comparison, Difference, Item, MAX_UNPAIRED_ROWS, Scale, Side, Tolerance, Verdict,
};
use crate::commands::workflow::{Printout, Status};
use crate::output::folder::{Kind, Staging};
use crate::output::manifest::Manifest;
use crate::output::table::{Cell, Table};
use crate::units::{counted, grouped, percent, significant};

/// As many differences as fit on a screen or in a comment on a pull request.
const SHOWN: usize = 20;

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
    let mut printout = Printout {
        data: Some(for_programs(differences)),
        status: Status::of_check(comparison.passed()),
        ..Printout::default()
    };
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
    let finding = match (comparison.count(Verdict::Differs), tolerance) {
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

/// Committing to a folder of results would replace them, so that is refused.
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

/// The cells that every format has: where the difference is, and both values.
fn place_and_values(difference: &Difference) -> [Cell; 6] {
    let values = match &difference.change {
        Change::Value {
            baseline,
            candidate,
            scale,
            ..
        } => [baseline, candidate].map(|text| match text.parse() {
            _ if text.is_empty() => Cell::Empty,
            Ok(number) if *scale != Scale::Text => Cell::Exact(number),
            _ => text.as_str().into(),
        }),
        _ => [Cell::Empty, Cell::Empty],
    };
    let [baseline, candidate] = values;
    let Difference {
        policy,
        row,
        column,
        ..
    } = difference.clone();
    let file = difference.file.as_str();
    [
        file.into(),
        policy.into(),
        row.into(),
        column.into(),
        baseline,
        candidate,
    ]
}

const PLACE_AND_VALUES: [&str; 6] = ["file", "policy", "row", "column", "baseline", "candidate"];

fn for_programs(differences: &[Difference]) -> Table {
    let more = ["relative_change", "rows", "verdict", "change"];
    let mut table = Table::new(PLACE_AND_VALUES.into_iter().chain(more));
    for difference in differences {
        let more = [
            difference.change.relative().map(Cell::Real).into(),
            difference.count.into(),
            verdict_name(difference.verdict).into(),
            describe(difference).into(),
        ];
        table.push(place_and_values(difference).into_iter().chain(more));
    }
    table
}

/// Without the columns that would say nothing.
fn for_people(differences: &[Difference], with_verdicts: bool) -> Table {
    let mut table = Table::new(PLACE_AND_VALUES.into_iter().chain(["change", "verdict"]));
    for difference in differences {
        let verdict = with_verdicts.then(|| verdict_name(difference.verdict));
        let more = [describe(difference).into(), verdict.into()];
        table.push(place_and_values(difference).into_iter().chain(more));
    }
    for column in (0..table.columns.len()).rev() {
        if table.rows.iter().all(|row| row[column] == Cell::Empty) {
            table.columns.remove(column);
            table.rows.iter_mut().for_each(|row| _ = row.remove(column));
        }
    }
    table
}

fn verdict_name(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Differs => "differs",
        Verdict::WithinTolerance => "tolerated",
        Verdict::Reported => "reported",
    }
}

fn describe(difference: &Difference) -> String {
    let count = difference.count;
    match difference.change {
        Change::Missing { item, from } => {
            let what = match item {
                Item::Folder => "folder".into(),
                Item::File => "file".into(),
                Item::Column => "column".into(),
                Item::Row => counted(count, "row"),
            };
            match from {
                Side::Baseline => format!("{what} missing from the baseline"),
                Side::Candidate => format!("{what} missing from the candidate"),
            }
        }
        Change::Value {
            relative, scale, ..
        } => {
            let subject = if scale == Scale::Failures {
                "failures "
            } else {
                ""
            };
            let moved = relative.map_or("changed".into(), |by| subject.to_owned() + &movement(by));
            match count {
                1 => moved,
                _ => format!("{moved} (worst of {})", counted(count, "row")),
            }
        }
        Change::Pixels { changed, total } => {
            let share = percent(changed as f64 / total as f64);
            format!("{} ({share})", counted(changed, "pixel"))
        }
        Change::Lines => format!("{} changed", counted(count, "line")),
        Change::OutOfStep => {
            let limit = grouped(MAX_UNPAIRED_ROWS as u64);
            format!("over {limit} rows missing or out of order; the rest not compared")
        }
    }
}

fn movement(relative: f64) -> String {
    let direction = if relative < 0.0 { "down" } else { "up" };
    if relative.is_infinite() {
        format!("{direction} from zero")
    } else {
        format!("{direction} {}%", significant(relative.abs() * 100.0, 3))
    }
}
