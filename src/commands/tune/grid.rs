//! Every combination of the varied values.

use anyhow::{bail, ensure};
use itertools::Itertools;

use super::MAX_CANDIDATES;
use super::vary::{Value, Vary};
use crate::commands::replay::with_value;
use crate::config::{SpecError, Table};
use crate::request::KeyBy;
use crate::sim::StageSpec;
use crate::units::{counted, grouped};

/// A combination's place in the order of strictness: by the first varied key, then the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate(usize);

pub struct Grid {
    pub axes: Vec<Vary>,
    /// The combinations that make a valid limiter, the strictest first. There is at least one.
    pub candidates: Vec<Candidate>,
    /// Whether any of them can make a request wait.
    pub can_delay: bool,
    /// About the other combinations.
    pub note: Option<String>,
    spec: String,
    table: Table,
    default_key: Option<KeyBy>,
}

impl Grid {
    /// `spec` may leave out the varied keys. `default_key` is for one that names no `key`.
    pub fn new(spec: &str, axes: Vec<Vary>, default_key: Option<KeyBy>) -> anyhow::Result<Self> {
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
            table: Table::from_spec("algorithm", spec)?,
            default_key,
        };
        grid.sort_out(size)?;
        Ok(grid)
    }

    /// A range may run over values that the limiter does not take, such as a `burst` of 0. A value
    /// that was written out and works in no combination is a mistake.
    fn sort_out(&mut self, size: usize) -> Result<(), SpecError> {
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
        // Beside values that work, the error is about the one that does not.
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
                with_value(&spec, key, Some(&value.text))
            })
    }

    fn read(&self, candidate: Candidate) -> Result<StageSpec, SpecError> {
        let mut table = self.table.clone();
        (self.values(candidate)).for_each(|(key, value)| table.set(key, &value.text));
        StageSpec::read(table, self.default_key.as_ref())
    }

    /// For one of [`Self::candidates`].
    pub fn stage(&self, candidate: Candidate) -> StageSpec {
        self.read(candidate).expect("candidates are valid")
    }

    pub fn strictest(&self) -> StageSpec {
        self.stage(self.candidates[0])
    }

    pub fn stages(&self, candidates: &[Candidate]) -> Vec<StageSpec> {
        candidates.iter().map(|&own| self.stage(own)).collect()
    }
}
