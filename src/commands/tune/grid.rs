//! Every combination of the varied values.

use anyhow::{bail, ensure};
use itertools::Itertools;
use rust_decimal::prelude::ToPrimitive;

use super::MAX_CANDIDATES;
use super::vary::{Value, Vary};
use crate::config::spec_with;
use crate::config::{SpecError, Table};
use crate::request::KeyBy;
use crate::sim::StageSpec;
use crate::units::{counted, grouped};

/// The settings of which a higher value is stricter, even where no nominal rate shows it.
const STRICTER_WHEN_HIGHER: [&str; 2] = ["ban", "window"];

/// A combination of values, numbered by its value of the first varied key, then of the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate(usize);

pub struct Grid {
    pub axes: Vec<Vary>,
    /// The combinations that make a valid limiter, in order. There is at least one.
    pub candidates: Vec<Candidate>,
    /// Whether any of them can make a request wait.
    pub can_delay: bool,
    /// A sentence about the combinations that were left out.
    pub note: Option<String>,
    /// For each axis, whether a higher value is the stricter.
    is_inverse: Vec<bool>,
    spec: String,
    table: Table,
    default_key: Option<KeyBy>,
}

impl Grid {
    /// `table` holds the settings of `spec` and any that it inherits. It may leave out the varied
    /// keys. `default_key` is for a limiter that has no `key`.
    pub fn new(
        spec: &str,
        table: Table,
        axes: Vec<Vary>,
        default_key: Option<KeyBy>,
    ) -> anyhow::Result<Self> {
        if let Some(key) = axes.iter().map(|axis| &axis.key).duplicates().next() {
            bail!("`{key}` is varied twice: list all its values in one --vary");
        }
        let size = (axes.iter()).fold(1, |size: usize, axis| {
            size.saturating_mul(axis.values.len())
        });
        ensure!(
            size <= MAX_CANDIDATES,
            "{} values go over the limit of {} candidates in a sweep: vary fewer, or give a range a step, as in 0..1000:10",
            axes.iter()
                .map(|axis| grouped(axis.values.len() as u64))
                .join(" x "),
            grouped(MAX_CANDIDATES as u64)
        );
        let mut grid = Self {
            axes,
            candidates: Vec::new(),
            can_delay: false,
            note: None,
            spec: spec.into(),
            table,
            is_inverse: Vec::new(),
            default_key,
        };
        grid.find_valid(size)?;
        let axes = 0..grid.axes.len();
        grid.is_inverse = axes
            .map(|axis| grid.is_stricter_when_higher(axis))
            .collect();
        Ok(grid)
    }

    /// Whether a higher value on `axis` lets fewer requests through, as a longer window does.
    fn is_stricter_when_higher(&self, axis: usize) -> bool {
        let rate = |place: usize| {
            let mut places = self.places(self.candidates[self.candidates.len() - 1]);
            places[axis] = place;
            let limit = self.read(self.at(&places)).ok()?.nominal()?;
            Some(limit.count.to_f64()? / limit.window.get().as_secs_f64())
        };
        let mut rates = (0..self.axes[axis].values.len()).filter_map(rate);
        let ends = rates.next().zip(rates.next_back());
        let is_quantity = self.axes[axis].values[0].size.is_some();
        let key = &*self.axes[axis].key;
        let own = self
            .first()
            .algorithm()
            .map_or(&[][..], |own| own.stricter_when_higher());
        STRICTER_WHEN_HIGHER.contains(&key)
            || own.contains(&key)
            || (is_quantity && ends.is_some_and(|(first, last)| last < first))
    }

    /// A key that sorts candidates from the strictest, by the first varied key and then the next.
    pub fn leniency(&self, candidate: Candidate) -> Vec<isize> {
        let places = self.places(candidate).into_iter().zip(&self.is_inverse);
        let signed = |(place, &is_inverse)| place as isize * if is_inverse { -1 } else { 1 };
        places.map(signed).collect()
    }

    /// A range may run over values that the limiter does not take, such as a `burst` of 0. A value
    /// that was written out and works in no combination is a mistake.
    fn find_valid(&mut self, size: usize) -> Result<(), SpecError> {
        let unused = |axis: &Vary| {
            axis.values
                .iter()
                .map(|value| value.is_listed)
                .collect_vec()
        };
        let mut unused = self.axes.iter().map(unused).collect_vec();
        let mut invalid = Vec::new();
        for candidate in (0..size).map(Candidate) {
            let Ok(stage) = self.read(candidate) else {
                invalid.push(candidate);
                continue;
            };
            self.can_delay |= stage.can_delay();
            self.candidates.push(candidate);
            for (unused, place) in unused.iter_mut().zip(self.places(candidate)) {
                unused[place] = false;
            }
        }
        // An unused value is read beside values that work, so that the error is about it.
        let working = self.places(
            self.candidates
                .first()
                .copied()
                .unwrap_or(Candidate(size - 1)),
        );
        for (axis, unused) in unused.iter().enumerate() {
            if let Some(place) = unused.iter().position(|&is_unused| is_unused) {
                let mut places = working.clone();
                places[axis] = place;
                self.read(self.at(&places))?;
            }
        }
        self.read(self.at(&working))?;
        self.note = invalid.first().and_then(|&first| {
            Some(format!(
                "Left out {} that the limiter does not take, such as {}: {}",
                counted(invalid.len() as u64, "combination"),
                self.label(first),
                self.read(first).err()?.to_string().lines().next()?
            ))
        });
        Ok(())
    }

    /// The index of its value on each axis.
    pub fn places(&self, Candidate(mut rest): Candidate) -> Vec<usize> {
        let mut places = vec![0; self.axes.len()];
        for (place, axis) in places.iter_mut().zip(&self.axes).rev() {
            (rest, *place) = (rest / axis.values.len(), rest % axis.values.len());
        }
        places
    }

    pub fn at(&self, places: &[usize]) -> Candidate {
        let axes = self.axes.iter().zip(places);
        Candidate(axes.fold(0, |index, (axis, place)| index * axis.values.len() + place))
    }

    pub fn values(&self, candidate: Candidate) -> impl Iterator<Item = (&str, &Value)> {
        let axes = self.axes.iter().zip(self.places(candidate));
        axes.map(|(axis, place)| (&*axis.key, &axis.values[place]))
    }

    /// `rate=5/s burst=20`.
    pub fn label(&self, candidate: Candidate) -> String {
        let pair = |(key, value): (&str, &Value)| format!("{key}={}", value.text);
        self.values(candidate).map(pair).join(" ")
    }

    /// The user's SPEC, with the candidate's values.
    pub fn spec(&self, candidate: Candidate) -> String {
        self.values(candidate)
            .fold(self.spec.clone(), |spec, (key, value)| {
                spec_with(&spec, key, Some(&value.text))
            })
    }

    fn read(&self, candidate: Candidate) -> Result<StageSpec, SpecError> {
        let mut table = self.table.clone();
        (self.values(candidate)).for_each(|(key, value)| table.set(key, &value.text));
        StageSpec::read(table, self.default_key.as_ref())
    }

    /// The limiter of one of [`Self::candidates`].
    pub fn limiter(&self, candidate: Candidate) -> StageSpec {
        self.read(candidate).expect("candidates are valid")
    }

    /// Any candidate will do for what is not varied.
    pub fn first(&self) -> StageSpec {
        self.limiter(self.candidates[0])
    }

    pub fn limiters(&self, candidates: &[Candidate]) -> Vec<StageSpec> {
        candidates.iter().map(|&own| self.limiter(own)).collect()
    }
}
