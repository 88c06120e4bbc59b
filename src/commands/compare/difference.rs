use std::cmp::Ordering;

use super::Scale;

/// What a difference means for the comparison, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Differs,
    WithinTolerance,
    /// In a file that is drawn from the CSVs, which decide when there is a tolerance.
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

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    Missing {
        item: Item,
        from: Side,
    },
    Value {
        baseline: String,
        candidate: String,
        scale: Scale,
        /// The move as a share of the baseline, if both are numbers.
        relative: Option<f64>,
    },
    Pixels {
        changed: u64,
        total: u64,
    },
    /// Lines of a text file.
    Lines,
    /// Too many rows had no partner to go on looking for them.
    OutOfStep,
}

impl Change {
    pub(super) fn text(baseline: impl ToString, candidate: impl ToString) -> Self {
        Self::Value {
            baseline: baseline.to_string(),
            candidate: candidate.to_string(),
            scale: Scale::Text,
            relative: None,
        }
    }

    /// The move as a share of the baseline, or the share of the pixels that changed.
    pub fn relative(&self) -> Option<f64> {
        match *self {
            Self::Value { relative, .. } => relative,
            Self::Pixels { changed, total } => Some(changed as f64 / total as f64),
            _ => None,
        }
    }

    /// What cannot be measured is bigger than any move.
    pub(super) fn size(&self) -> f64 {
        let size = self.relative().map(|relative| relative.abs().min(f64::MAX));
        size.unwrap_or(f64::INFINITY)
    }
}

/// One thing that moved. A column that moved in many rows of one policy is one difference,
/// which shows the row that moved most.
#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    /// From the compared folders down, with `/` between the parts.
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
    pub(super) fn new(file: &str, change: Change) -> Self {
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

    /// What a reader wants first: failures; of those, the headline figures; of those, the biggest.
    /// A one-second bin that went from 0 to 1 must not bury a summary that moved by a third.
    pub(super) fn cmp_importance(&self, other: &Self) -> Ordering {
        let rank = |difference: &Self| {
            let name = difference.file.rsplit('/').next().unwrap_or_default();
            let detail = match difference.change {
                Change::Missing {
                    item: Item::Folder | Item::File,
                    ..
                } => 0,
                _ if super::tree::HEADLINE_FILES.contains(&name) => 1,
                _ if super::is_table(name) => 2,
                _ => 3,
            };
            (difference.verdict, detail)
        };
        let by_size = other.change.size().total_cmp(&self.change.size());
        rank(self).cmp(&rank(other)).then(by_size)
    }
}
