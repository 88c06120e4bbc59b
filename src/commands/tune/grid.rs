//! Every combination of the varied values.

use anyhow::{bail, ensure};
use itertools::Itertools;
use rust_decimal::prelude::ToPrimitive;

use super::MAX_CANDIDATES;
use super::vary::{Value, Vary};
use crate::config::{SpecError, Table};
use crate::request::KeyBy;
use crate::sim::StageSpec;
use crate::units::{counted, grouped};

/// The settings of which a higher value is stricter, even where no nominal rate shows it.
const STRICTER_WHEN_HIGHER: [&str; 2] = ["ban", "window"];

/// A combination of values, as the index of its value on each axis.
pub type Candidate = Vec<usize>;

pub struct Grid {
    pub axes: Vec<Vary>,
    /// The combinations that make a valid limiter, in order. There is at least one.
    pub candidates: Vec<Candidate>,
    /// A sentence about the combinations that were left out.
    pub note: Option<String>,
    /// For each axis, 1 if a higher value lets more requests through, and -1 if it lets fewer.
    directions: Vec<isize>,
    table: Table,
    default_key: Option<KeyBy>,
}

impl Grid {
    /// `table` holds a limiter's settings, and may leave out the varied keys. `default_key` is for
    /// a limiter that has no `key`.
    pub fn new(table: Table, axes: Vec<Vary>, default_key: Option<KeyBy>) -> anyhow::Result<Self> {
        if let Some(key) = axes.iter().map(|axis| &axis.key).duplicates().next() {
            bail!("`{key}` is varied twice: list all its values in one --vary");
        }
        let lengths = axes.iter().map(|axis| axis.values.len()).collect_vec();
        ensure!(
            lengths.iter().copied().fold(1, usize::saturating_mul) <= MAX_CANDIDATES,
            "{} values go over the limit of {} candidates in a sweep: vary fewer, or give a range a step, as in 0..1000:10",
            lengths.iter().map(|&len| grouped(len as u64)).join(" x "),
            grouped(MAX_CANDIDATES as u64)
        );
        let mut grid = Self {
            axes,
            candidates: Vec::new(),
            note: None,
            directions: Vec::new(),
            table,
            default_key,
        };
        let all = lengths.iter().map(|&len| 0..len).multi_cartesian_product();
        let invalid: Vec<_>;
        (grid.candidates, invalid) = all.partition(|candidate| grid.read(candidate).is_ok());
        grid.check_listed_values()?;
        grid.note = invalid.first().and_then(|first| {
            Some(format!(
                "Left out {} that the limiter does not take, such as {}: {}",
                counted(invalid.len() as u64, "combination"),
                grid.label(first),
                grid.read(first).err()?.to_string().lines().next()?
            ))
        });
        grid.directions = (0..lengths.len())
            .map(|axis| grid.direction(axis))
            .collect();
        Ok(grid)
    }

    /// Refuses a value that the user wrote out and that works in no combination. A range, in
    /// contrast, may include values that the limiter does not take, such as a `burst` of 0.
    fn check_listed_values(&self) -> Result<(), SpecError> {
        let highest = || self.axes.iter().map(|axis| axis.values.len() - 1).collect();
        let working = self.candidates.first().cloned().unwrap_or_else(highest);
        for (axis, Vary { values, .. }) in self.axes.iter().enumerate() {
            let is_unused = |&index: &usize| self.candidates.iter().all(|own| own[axis] != index);
            // The value is read beside values that work, so that the error is about it.
            if let Some(index) = values.iter().positions(|it| it.is_listed).find(is_unused) {
                self.read(&with_index(&working, axis, index))?;
            }
        }
        self.read(&working).map(drop)
    }

    fn direction(&self, axis: usize) -> isize {
        let Vary { key, values } = &self.axes[axis];
        let last = &self.candidates[self.candidates.len() - 1];
        let mut rates = values
            .iter()
            .positions(|value| value.size.is_some())
            .filter_map(|index| {
                let limit = self.read(&with_index(last, axis, index)).ok()?.nominal()?;
                Some(limit.count.to_f64()? / limit.window.get().as_secs_f64())
            });
        let lowers_rate =
            (rates.next().zip(rates.next_back())).is_some_and(|(low, high)| high < low);
        let own = self
            .first()
            .algorithm()
            .map(|own| own.stricter_when_higher());
        let listed = [own.unwrap_or_default(), &STRICTER_WHEN_HIGHER].concat();
        if lowers_rate || listed.contains(&&**key) {
            -1
        } else {
            1
        }
    }

    /// A key that sorts candidates from the strictest, by the first varied key and then the next.
    pub fn leniency(&self, candidate: &Candidate) -> Vec<isize> {
        let pairs = candidate.iter().zip(&self.directions);
        pairs.map(|(&index, sign)| index as isize * sign).collect()
    }

    pub fn values(&self, candidate: &Candidate) -> impl Iterator<Item = (&str, &Value)> {
        let pairs = self.axes.iter().zip(candidate);
        pairs.map(|(axis, &index)| (&*axis.key, &axis.values[index]))
    }

    /// The candidate's values, as in `rate=5/s burst=20`.
    pub fn label(&self, candidate: &Candidate) -> String {
        let pair = |(key, value): (&str, &Value)| format!("{key}={}", value.text);
        self.values(candidate).map(pair).join(" ")
    }

    pub fn read(&self, candidate: &Candidate) -> Result<StageSpec, SpecError> {
        let mut table = self.table.clone();
        (self.values(candidate)).for_each(|(key, value)| table.set(key, &value.text));
        StageSpec::read(table, self.default_key.as_ref())
    }

    /// The limiter of one of [`Self::candidates`].
    pub fn limiter(&self, candidate: &Candidate) -> StageSpec {
        self.read(candidate).expect("candidates are valid")
    }

    /// The limiter of the first candidate, which has all the settings that are not varied.
    pub fn first(&self) -> StageSpec {
        self.limiter(&self.candidates[0])
    }
}

/// The same combination with another value on one axis.
pub fn with_index(candidate: &Candidate, axis: usize, index: usize) -> Candidate {
    let mut changed = candidate.clone();
    changed[axis] = index;
    changed
}
