//! One thing that differs between the baseline and the candidate.

use std::cmp::Ordering;
use std::fmt;

use super::files::{SUMMARY_FILES, is_table};
use super::tolerance::Scale;
use crate::units::{counted, grouped, percent, significant};

/// What a difference means for the comparison, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Differs,
    Tolerated,
    /// It does not count: a column that a later release added or, with a tolerance, a chart or page.
    Reported,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Baseline,
    Candidate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Item {
    Folder,
    File,
    Column,
    Row,
}

/// The name of a variant, as a word.
pub fn word(variant: impl fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    /// The item is missing from this side.
    Missing(Item, Side),
    Value {
        /// The baseline's and the candidate's.
        values: [String; 2],
        scale: Scale,
        /// The change as a share of the baseline, if both are numbers.
        relative: Option<f64>,
    },
    Pixels {
        changed: u64,
        total: u64,
    },
    /// Lines of a text file.
    Lines,
    /// More than this many rows had no partner, so the rest of the file was not compared.
    TooManyUnpaired(usize),
}

impl Change {
    pub fn text(values: [String; 2]) -> Self {
        Self::Value {
            values,
            scale: Scale::Text,
            relative: None,
        }
    }

    /// The change as a share of the baseline, or the share of the pixels that changed.
    pub fn relative(&self) -> Option<f64> {
        match *self {
            Self::Value { relative, .. } => relative,
            Self::Pixels { changed, total } => Some(changed as f64 / total as f64),
            _ => None,
        }
    }

    /// A change that cannot be measured counts as larger than any that can.
    pub fn size(&self) -> f64 {
        let size = self.relative().map(|relative| relative.abs().min(f64::MAX));
        size.unwrap_or(f64::INFINITY)
    }
}

/// A column that changed in many rows of one policy is one difference, which shows the row that
/// changed most.
#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    /// The path from the compared folders down, with `/` between its parts.
    pub file: String,
    pub policy: Option<String>,
    /// The rest of the row's key, such as `time_s=59`.
    pub row: Option<String>,
    pub column: Option<String>,
    pub change: Change,
    /// How many rows or lines have this verdict.
    pub count: u64,
    pub verdict: Verdict,
}

impl Difference {
    pub fn new(file: &str, change: Change) -> Self {
        Self {
            file: file.into(),
            policy: None,
            row: None,
            column: None,
            change,
            count: 1,
            verdict: Verdict::Differs,
        }
    }

    /// Orders by verdict, then by the kind of file, then by size. A timeline row that went from 0
    /// to 1 must not come before a summary that changed by a third.
    pub fn cmp_importance(&self, other: &Self) -> Ordering {
        let rank = |difference: &Self| {
            let name = difference.file.rsplit('/').next().unwrap_or_default();
            let detail = match difference.change {
                Change::Missing(Item::Folder | Item::File, _) => 0,
                _ if SUMMARY_FILES.contains(&name) => 1,
                _ if is_table(name) => 2,
                _ => 3,
            };
            (difference.verdict, detail)
        };
        let by_size = other.change.size().total_cmp(&self.change.size());
        rank(self).cmp(&rank(other)).then(by_size)
    }

    /// The change in words.
    pub fn describe(&self) -> String {
        let rows = counted(self.count, "row");
        match self.change {
            Change::Missing(Item::Row, side) => format!("{rows} missing from the {}", word(side)),
            Change::Missing(item, side) => {
                format!("{} missing from the {}", word(item), word(side))
            }
            Change::Value {
                relative, scale, ..
            } => {
                let moved = relative.map_or("changed".into(), |by| movement(by, scale));
                match self.count {
                    1 => moved,
                    _ => format!("{moved} (worst of {rows})"),
                }
            }
            Change::Pixels { changed, .. } => {
                format!(
                    "{} ({})",
                    counted(changed, "pixel"),
                    percent(self.change.size())
                )
            }
            Change::Lines => format!("{} changed", counted(self.count, "line")),
            Change::TooManyUnpaired(limit) => {
                let limit = grouped(limit as u64);
                format!("over {limit} rows missing or out of order; the rest not compared")
            }
        }
    }
}

fn movement(relative: f64, scale: Scale) -> String {
    let subject = if scale == Scale::Failures {
        "failures "
    } else {
        ""
    };
    let direction = if relative < 0.0 { "down" } else { "up" };
    if relative.is_infinite() {
        return format!("{subject}{direction} from zero");
    }
    let percent = significant(relative.abs() * 100.0, 3);
    format!("{subject}{direction} {percent}%")
}
