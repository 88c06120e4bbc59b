//! CSV files compared by policy and column.

use std::collections::BTreeMap;

use csv::StringRecord;

use super::rows::{Paired, Rows, pair_up};
use super::{Change, CompareError, Difference, FilePair, Item, Scale, Side, Tolerance, Verdict};

const POLICY: &str = "policy";

/// The columns that identify a row of the file `name`.
fn key_of<'a>(name: &str, header: &'a [String]) -> Vec<&'a str> {
    let header = header.iter().map(String::as_str);
    let before = |end: &str| header.clone().take_while(|&column| column != end).collect();
    let with_policy = |key: &'a str| vec![POLICY, key];
    match name {
        "timeline.csv" => with_policy("time_s"),
        "classes.csv" => with_policy("class"),
        "clients.csv" => with_policy("client"),
        "layers.csv" => with_policy("layer"),
        "latency.csv" => with_policy("percentile"),
        "ranges.csv" => with_policy("metric"),
        "seeds.csv" => with_policy("seed"),
        "spread.csv" => with_policy("spread"),
        "decisions.csv" => vec![POLICY, "request", "attempt"],
        "sweep.csv" => [before(POLICY), vec![POLICY]].concat(),
        "bench.csv" => before("ns_per_decision"),
        _ => vec![POLICY],
    }
}

/// A column that both files have.
struct Shared {
    name: String,
    scale: Scale,
    in_baseline: usize,
    in_candidate: usize,
}

pub(super) fn compare(
    pair: &FilePair,
    tolerance: Option<Tolerance>,
) -> Result<Vec<Difference>, CompareError> {
    let (mut baseline, mut candidate) = (Rows::open(&pair.paths[0])?, Rows::open(&pair.paths[1])?);
    let (shared, mut differences) = match_columns(&pair.name, &baseline, &candidate);

    let file_name = pair.name.rsplit('/').next().unwrap_or_default();
    let key = key_of(file_name, &baseline.header);
    let (keys, values): (Vec<Shared>, Vec<Shared>) =
        (shared.into_iter()).partition(|column| key.contains(&column.name.as_str()));
    baseline.key_columns = keys.iter().map(|key| key.in_baseline).collect();
    candidate.key_columns = keys.iter().map(|key| key.in_candidate).collect();

    let mut tally = Tally {
        file: &pair.name,
        keys: &keys,
        worst: BTreeMap::new(),
    };
    pair_up(baseline, candidate, |paired| match paired {
        Paired::Both(old, new) => {
            for (index, column) in values.iter().enumerate() {
                tally.compare_cell(index, column, [old, new], tolerance);
            }
        }
        Paired::MissingFrom(side, row) => tally.missing_row(side, row),
        Paired::GaveUp => differences.push(Difference::new(&pair.name, Change::OutOfStep)),
    })?;
    differences.extend(tally.worst.into_values().flat_map(BTreeMap::into_values));
    Ok(differences)
}

/// The columns that both files have, and a difference for each of the others.
fn match_columns(file: &str, baseline: &Rows, candidate: &Rows) -> (Vec<Shared>, Vec<Difference>) {
    let missing = |name: &str, from| Difference {
        column: Some(name.into()),
        ..Difference::new(
            file,
            Change::Missing {
                item: Item::Column,
                from,
            },
        )
    };
    let (mut shared, mut differences) = (Vec::new(), Vec::new());
    let mut unmatched: Vec<_> = candidate.header.iter().enumerate().collect();
    for (in_baseline, name) in baseline.header.iter().enumerate() {
        match unmatched.iter().position(|(_, other)| *other == name) {
            Some(found) => shared.push(Shared {
                name: name.clone(),
                scale: Scale::of(name),
                in_baseline,
                in_candidate: unmatched.remove(found).0,
            }),
            None => differences.push(missing(name, Side::Candidate)),
        }
    }
    differences.extend(
        unmatched
            .iter()
            .map(|(_, name)| missing(name, Side::Baseline)),
    );
    (shared, differences)
}

/// What the differences of one policy are gathered by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    RowsMissingFrom(Side),
    Column(usize),
}

/// Keeps the worst difference of each policy and group, so that memory does not follow the rows.
struct Tally<'a> {
    file: &'a str,
    keys: &'a [Shared],
    worst: BTreeMap<String, BTreeMap<Group, Difference>>,
}

impl Tally<'_> {
    fn compare_cell(
        &mut self,
        index: usize,
        column: &Shared,
        [old, new]: [&StringRecord; 2],
        tolerance: Option<Tolerance>,
    ) {
        let (baseline, candidate) = (&old[column.in_baseline], &new[column.in_candidate]);
        if baseline == candidate {
            return;
        }
        let moved = column.scale.measure(baseline, candidate);
        let verdict = match (moved, tolerance) {
            (Some(moved), _) if moved.by().is_zero() => return,
            (Some(moved), Some(tolerance)) if tolerance.allows(moved) => Verdict::WithinTolerance,
            _ => Verdict::Differs,
        };
        let change = Change::Value {
            baseline: baseline.into(),
            candidate: candidate.into(),
            scale: column.scale,
            relative: moved.map(|moved| moved.relative()),
        };
        let cell = |key: &Shared| &old[key.in_baseline];
        self.add(
            Group::Column(index),
            Some(&column.name),
            cell,
            change,
            verdict,
        );
    }

    fn missing_row(&mut self, from: Side, row: &StringRecord) {
        let cell = |key: &Shared| match from {
            Side::Baseline => &row[key.in_candidate],
            Side::Candidate => &row[key.in_baseline],
        };
        let change = Change::Missing {
            item: Item::Row,
            from,
        };
        self.add(
            Group::RowsMissingFrom(from),
            None,
            cell,
            change,
            Verdict::Differs,
        );
    }

    /// `cell` gives the row's value in a column of the key.
    fn add<'r>(
        &mut self,
        group: Group,
        column: Option<&str>,
        cell: impl Fn(&Shared) -> &'r str,
        change: Change,
        verdict: Verdict,
    ) {
        let policy = self.keys.iter().find(|key| key.name == POLICY).map(&cell);
        let name = policy.unwrap_or_default();
        let mut count = 1;
        if let Some(worst) = (self.worst.get_mut(name)).and_then(|groups| groups.get_mut(&group)) {
            if verdict > worst.verdict {
                return;
            }
            if verdict == worst.verdict {
                worst.count += 1;
                count = worst.count;
                if change.size() <= worst.change.size() {
                    return;
                }
            }
        }
        let others = self.keys.iter().filter(|key| key.name != POLICY);
        let row: Vec<String> = others
            .map(|key| format!("{}={}", key.name, cell(key)))
            .collect();
        let difference = Difference {
            policy: policy.map(str::to_owned),
            row: (!row.is_empty()).then(|| row.join(" ")),
            column: column.map(str::to_owned),
            count,
            verdict,
            ..Difference::new(self.file, change)
        };
        self.worst
            .entry(name.into())
            .or_default()
            .insert(group, difference);
    }
}
