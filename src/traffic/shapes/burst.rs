//! Many requests in a short time, once or again and again.

use std::num::NonZeroU64;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::shape::{Config, Shape, checked, within};
use super::steady::EvenTimes;
use crate::config::Invalid;
use crate::rng::Seed;
use crate::traffic::Load;
use crate::traffic::MAX_REQUESTS;
use crate::traffic::stream::{ClientPicker, Stream};
use crate::units::{Nanos, Period, grouped};

const MAX_OVERLAP: u64 = 10_000;

/// Many requests in a short time.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Burst {
    count: NonZeroU64,
    /// When it begins, from time 0.
    #[serde(default)]
    at: Nanos,
    /// How long it takes. By default all requests come at once.
    #[serde(default)]
    over: Nanos,
    /// Repeat it this often.
    every: Option<Period>,
}

impl Burst {
    fn checked(self) -> Result<Self, Invalid> {
        let limit = grouped(MAX_REQUESTS);
        Invalid::unless(
            self.count.get() <= MAX_REQUESTS,
            "count",
            format!("a run can have at most {limit} requests"),
        )?;
        let cause = "more than 10,000 repeats would overlap";
        Invalid::unless(self.overlap() <= MAX_OVERLAP, "every", cause)?;
        Ok(self)
    }

    /// How many requests of one burst come less than `elapsed` after its start.
    fn sent_within(&self, elapsed: Nanos) -> u64 {
        let count = self.count.get();
        match elapsed.0.checked_sub(1) {
            None => 0,
            Some(last) if last >= self.over.0 => count,
            Some(last) => {
                (u128::from(last) * u128::from(count) / u128::from(self.over.0)) as u64 + 1
            }
        }
    }

    /// How many repeats can be under way at once.
    fn overlap(&self) -> u64 {
        self.every
            .map_or(1, |every| self.over.0.div_ceil(every.get().0).max(1))
    }

    /// The start of each repeat that can reach into `active`, as the first, the step and a count.
    fn repeats(&self, active: &Range<Nanos>) -> (Nanos, Nanos, u64) {
        let Some(every) = self.every.map(Period::get) else {
            let reaches = self.at < active.end && self.at + self.over >= active.start;
            return (self.at, Nanos::ZERO, reaches.into());
        };
        let over_before = active.start.saturating_sub(self.at + self.over);
        let first = self.at + every.saturating_mul(over_before.0.div_ceil(every.0));
        (
            first,
            every,
            active.end.saturating_sub(first).0.div_ceil(every.0),
        )
    }
}

impl Config for Burst {
    fn shape(self, _: &Path) -> Result<impl Shape + 'static, Invalid> {
        self.checked()
    }
}

impl Shape for Burst {
    fn scaled(&self, load: Load) -> Result<Arc<dyn Shape>, Invalid> {
        checked(Self {
            count: load.count(self.count),
            ..*self
        })
    }

    fn stream<'a>(
        &'a self,
        active: Range<Nanos>,
        picker: ClientPicker<'a>,
        _: Seed,
    ) -> Box<dyn Stream + 'a> {
        let (first, every, repeats) = self.repeats(&active);
        let count = self.count.get();
        let overlap = self.overlap();
        let repeat = move |number: u64| {
            let start = first + every.saturating_mul(number);
            let skipped = self.sent_within(active.start.saturating_sub(start));
            let mut even = EvenTimes::new(start, count, self.over, skipped);
            (skipped..count).map(move |_| even.advance())
        };
        // Repeats that are `overlap` apart do not overlap, so each such sequence is in time order.
        let sequence = move |first_number: u64| {
            let numbers = (first_number..repeats).step_by(overlap as usize);
            (numbers.flat_map(repeat)).take_while(move |&time| time < active.end)
        };
        match overlap {
            1 => picker.stream_at(sequence(0)),
            _ => picker.stream_at((0..overlap).map(sequence).kmerge()),
        }
    }

    fn peak(&self, active: Range<Nanos>, window: Nanos) -> f64 {
        let (_, every, repeats) = self.repeats(&active);
        let at_once = repeats.min(window.max(self.over).0.div_ceil(every.0.max(1)));
        within(self.count.get() as f64, self.over.as_secs_f64(), window) * at_once as f64
    }

    fn expected(&self, active: Range<Nanos>) -> f64 {
        self.repeats(&active).2 as f64 * self.count.get() as f64
    }

    fn end(&self, _: Nanos) -> Option<Nanos> {
        let count = u128::from(self.count.get());
        let last = Nanos::saturating_from(((count - 1) * u128::from(self.over.0)).div_ceil(count));
        self.every.is_none().then_some(self.at + last + Nanos(1))
    }
}

/// One burst just before a window's edge, and one just after it.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct EdgeBurst {
    /// Where the edge is, from time 0.
    window: Period,
    /// The requests on each side.
    count: NonZeroU64,
    /// How long each side takes: 500ms by default.
    over: Option<Nanos>,
    /// Repeat both bursts this often.
    every: Option<Period>,
}

impl Config for EdgeBurst {
    fn shape(self, _: &Path) -> Result<impl Shape + 'static, Invalid> {
        let (edge, over) = (
            self.window.get(),
            self.over.unwrap_or(Nanos::from_millis(500)),
        );
        Invalid::unless(
            over <= edge,
            "over",
            format!("a burst over {over} does not fit before the edge at {edge}"),
        )?;
        let both_sides = Burst {
            count: self.count.saturating_add(self.count.get()),
            at: edge - over,
            over: over + over,
            every: self.every,
        };
        both_sides.checked()
    }
}
