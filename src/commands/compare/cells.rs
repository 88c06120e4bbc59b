//! CSV files compared by policy and column.

use std::collections::BTreeMap;

use csv::StringRecord;
use itertools::Itertools;

use super::difference::{Change, Difference, Item, Side, Verdict};
use super::files::FilePair;
use super::rows::{MAX_UNPAIRED_ROWS, Paired, Rows, pair_up};
use super::tolerance::{Scale, Tolerance};

const POLICY: &str = "policy";

/// The first of these columns that a file has tells apart the rows of one policy.
const ROW_KEYS: [&str; 10] = [
    "request",
    "time_s",
    "class",
    "client",
    "layer",
    "service",
    "percentile",
    "metric",
    "seed",
    "spread",
];

/// The columns that identify a row of `file`.
fn key_of<'a>(file: &str, header: &'a [String]) -> Vec<&'a str> {
    let columns = header.iter().map(String::as_str);
    let mut key = match file.rsplit('/').next() {
        Some("sweep.csv" | "capacity.csv") => columns.take_while(|&name| name != POLICY).collect(),
        Some("states.csv") => vec!["layer", "time_s"],
        Some("bench.csv") => (columns.take_while(|&name| name != "ns_per_decision")).collect(),
        _ => Vec::from_iter(
            ROW_KEYS
                .into_iter()
                .find(|key| columns.clone().contains(key)),
        ),
    };
    key.extend([POLICY, "attempt"]);
    key
}

/// A column that both files have.
struct Column {
    name: String,
    scale: Scale,
    /// Its index on each [`Side`].
    at: [usize; 2],
}

pub fn compare(pair: &FilePair, tolerance: Option<Tolerance>) -> anyhow::Result<Vec<Difference>> {
    let (mut baseline, mut candidate) = (Rows::open(&pair.paths[0])?, Rows::open(&pair.paths[1])?);
    let (shared, mut differences) = match_columns(&pair.name, &baseline.header, &candidate.header);
    for difference in &mut differences {
        if pair.is_upgrade && difference.change == Change::Missing(Item::Column, Side::Baseline) {
            difference.verdict = Verdict::Reported;
        }
    }
    let key = key_of(&pair.name, &baseline.header);
    let (keys, values): (Vec<Column>, Vec<Column>) =
        (shared.into_iter()).partition(|column| key.contains(&column.name.as_str()));
    (baseline.key_columns, candidate.key_columns) = keys.iter().map(|key| key.at.into()).unzip();

    let mut worst = WorstDifferences {
        file: &pair.name,
        keys: &keys,
        by_policy: BTreeMap::new(),
    };
    pair_up(baseline, candidate, |paired| match paired {
        Paired::Both(old, new) => {
            for (index, column) in values.iter().enumerate() {
                let cells = [&old[column.at[0]], &new[column.at[1]]];
                if let Some(found) = compare_cells(cells, column.scale, tolerance) {
                    worst.add(Group::Column(index, &column.name), old, found);
                }
            }
        }
        Paired::MissingFrom(side, row) => {
            let found = (Change::Missing(Item::Row, side), Verdict::Differs);
            worst.add(Group::RowsMissingFrom(side), row, found);
        }
        Paired::GaveUp => {
            let change = Change::TooManyUnpaired(MAX_UNPAIRED_ROWS);
            differences.push(Difference::new(&pair.name, change));
        }
    })?;
    differences.extend(
        worst
            .by_policy
            .into_values()
            .flat_map(BTreeMap::into_values),
    );
    Ok(differences)
}

/// The columns that both files have, and a difference for each of the others.
fn match_columns(file: &str, old: &[String], new: &[String]) -> (Vec<Column>, Vec<Difference>) {
    let missing = |name: &String, side| Difference {
        column: Some(name.clone()),
        ..Difference::new(file, Change::Missing(Item::Column, side))
    };
    let (mut shared, mut differences) = (Vec::new(), Vec::new());
    let mut unmatched = new.iter().enumerate().collect_vec();
    for (index, name) in old.iter().enumerate() {
        match unmatched.iter().position(|(_, other)| *other == name) {
            Some(found) => shared.push(Column {
                name: name.clone(),
                scale: Scale::of(name),
                at: [index, unmatched.remove(found).0],
            }),
            None => differences.push(missing(name, Side::Candidate)),
        }
    }
    let added = unmatched
        .iter()
        .map(|(_, name)| missing(name, Side::Baseline));
    differences.extend(added);
    (shared, differences)
}

/// `None` if the cells have the same text or the same number.
fn compare_cells(
    [old, new]: [&str; 2],
    scale: Scale,
    tolerance: Option<Tolerance>,
) -> Option<(Change, Verdict)> {
    if old == new {
        return None;
    }
    let delta = scale.measure(old, new);
    let verdict = match (delta, tolerance) {
        (Some(delta), _) if delta.amount().is_zero() => return None,
        (Some(delta), Some(tolerance)) if tolerance.allows(delta) => Verdict::Tolerated,
        _ => Verdict::Differs,
    };
    let change = Change::Value {
        values: [old.into(), new.into()],
        scale,
        relative: delta.map(|delta| delta.relative()),
    };
    Some((change, verdict))
}

/// The differences of one policy that are reported as one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group<'a> {
    RowsMissingFrom(Side),
    /// By its index and name.
    Column(usize, &'a str),
}

/// Keeps the worst difference of each policy and group, so that memory does not grow with the rows.
struct WorstDifferences<'a> {
    file: &'a str,
    keys: &'a [Column],
    by_policy: BTreeMap<Option<String>, BTreeMap<Group<'a>, Difference>>,
}

impl<'a> WorstDifferences<'a> {
    /// `row` is the baseline's, unless the baseline lacks it.
    fn add(&mut self, group: Group<'a>, row: &StringRecord, (change, verdict): (Change, Verdict)) {
        let side = usize::from(group == Group::RowsMissingFrom(Side::Baseline));
        let policy = self.keys.iter().find(|key| key.name == POLICY);
        let policy = policy.map(|key| row[key.at[side]].to_owned());
        let groups = self.by_policy.entry(policy.clone()).or_default();
        let mut count = 1;
        if let Some(worst) = groups
            .get_mut(&group)
            .filter(|worst| worst.verdict <= verdict)
        {
            worst.count += u64::from(verdict == worst.verdict);
            if verdict > worst.verdict || change.size() <= worst.change.size() {
                return;
            }
            count = worst.count;
        }
        let others = self.keys.iter().filter(|key| key.name != POLICY);
        let others = others.map(|key| format!("{}={}", key.name, &row[key.at[side]]));
        let difference = Difference {
            policy,
            row: others.reduce(|all, next| format!("{all} {next}")),
            column: match group {
                Group::Column(_, name) => Some(name.into()),
                Group::RowsMissingFrom(_) => None,
            },
            count,
            verdict,
            ..Difference::new(self.file, change)
        };
        groups.insert(group, difference);
    }
}
