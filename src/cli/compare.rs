//! `limsim compare`: did the results change?

use std::path::{Path, PathBuf};

use anyhow::ensure;

use super::Status;
use super::print::Output;
use crate::commands::compare::{
    Change, Comparison, Difference, Item, MAX_UNPAIRED_ROWS, Scale, Side, Tolerance, Verdict,
};
use crate::output::folder::{Kind, Staging};
use crate::output::manifest::Manifest;
use crate::output::table::{Cell, Table};
use crate::units::{counted, grouped, percent, significant};

const EXAMPLES: &str = "\
Examples:
  limsim compare results/burst new/burst
  limsim compare results new --tolerance 1% --format markdown --diff changes

Exit status: 0 if the results match, 1 if they differ, 2 if they cannot be compared.";

/// As many differences as fit on a screen or in a comment on a pull request.
const SHOWN: usize = 20;

/// Did the results change?
///
/// Compares two result folders, or two trees of them: CSV by policy and column, PNG by pixel.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The results that are known to be good
    baseline: PathBuf,
    /// The results to check
    candidate: PathBuf,
    /// Let numbers move by this share of the baseline, such as 1%; for success rates, of 1 - x.
    /// The CSV files then decide, and charts are only reported
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true)]
    tolerance: Option<Tolerance>,
    /// Draw where each changed chart differs, into this folder
    #[arg(long, value_name = "DIR")]
    diff: Option<PathBuf>,
    /// List every difference, as CSV and JSON always do
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<Status> {
        let pictures = self.diff.as_deref().map(stage_pictures).transpose()?;
        let (baseline, candidate) = (&self.baseline, &self.candidate);
        let comparison = Comparison::of(baseline, candidate, self.tolerance, pictures.as_ref())?;
        if let Some(pictures) = pictures {
            pictures.commit(Kind::Difference)?;
        }

        self.output.say(self.verdict(&comparison))?;
        for folder in &comparison.left_out {
            self.output.say(format_args!(
                "Left out {folder}: it holds timings, which are compared only with a --tolerance."
            ))?;
        }
        if !self.output.format.is_for_people() {
            self.output.table(&for_programs(&comparison.differences))?;
        } else if !comparison.differences.is_empty() {
            self.list(&comparison.differences)?;
        }
        Ok(if comparison.passed() {
            Status::Success
        } else {
            Status::CheckFailed
        })
    }

    fn verdict(&self, comparison: &Comparison) -> String {
        let finding = match (comparison.count(Verdict::Differs), self.tolerance) {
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

    fn list(&self, differences: &[Difference]) -> anyhow::Result<()> {
        let limit = if self.all { usize::MAX } else { SHOWN };
        let (shown, rest) = differences.split_at(differences.len().min(limit));
        self.output.say("")?;
        self.output
            .table(&for_people(shown, self.tolerance.is_some()))?;
        if !rest.is_empty() {
            let more = grouped(rest.len() as u64);
            self.output.say("")?;
            (self.output).say(format_args!("And {more} more: --all lists them."))?;
        }
        let is_drawn = |found: &Difference| matches!(found.change, Change::Pixels { .. });
        if let Some(folder) = &self.diff
            && differences.iter().any(is_drawn)
        {
            let folder = folder.display();
            self.output.say("")?;
            (self.output).say(format_args!("Pictures of the differences are in {folder}."))?;
        }
        Ok(())
    }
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
