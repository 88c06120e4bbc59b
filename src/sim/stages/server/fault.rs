//! The `[[fault]]` tables, and what they do to a server's work.

use std::ops::Range;

use rand::RngExt;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{Invalid, SpecError, Table};
use crate::rng::Seed;
use crate::sim::Outcome;
use crate::units::{Nanos, Period, Share};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    /// A share of calls fail after their service time.
    Errors,
    /// Every call fails at once.
    Outage,
    /// Service times are longer by a factor.
    Slowdown,
    /// Workers pause in mid-work.
    Stall,
}

/// A span of time in which the backend misbehaves.
#[derive(Debug, Deserialize, JsonSchema)]
struct FaultConfig {
    kind: Kind,
    /// For `errors`: the share of calls that fail.
    ratio: Option<Share>,
    /// For `slowdown`: how many times longer work takes.
    factor: Option<f64>,
    /// When it begins: at time 0 by default.
    #[serde(default)]
    start: Nanos,
    /// When it ends: never by default.
    end: Option<Period>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    Errors(Share),
    Outage,
    Slowdown(f64),
    Stall,
}

#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(with = "FaultConfig")]
pub struct Fault {
    pub effect: Effect,
    pub span: Range<Nanos>,
}

impl Fault {
    /// `has_workers` says whether every policy has a backend that can be slow.
    pub fn read(table: &mut Table, has_workers: bool) -> Result<Self, SpecError> {
        let config: FaultConfig = table.finish()?;
        config
            .fault(has_workers)
            .map_err(|invalid| table.error_for(invalid))
    }
}

impl FaultConfig {
    fn fault(self, has_workers: bool) -> Result<Fault, Invalid> {
        let span = self.start..self.end.map_or(Nanos::NEVER, Period::get);
        Invalid::unless(!span.is_empty(), "end", "must come after `start`")?;
        Invalid::unless(
            self.ratio.is_some() == (self.kind == Kind::Errors),
            "ratio",
            "a fault of the kind `errors` needs one, and no other takes one",
        )?;
        Invalid::unless(
            self.factor.is_some() == (self.kind == Kind::Slowdown),
            "factor",
            "a fault of the kind `slowdown` needs one, and no other takes one",
        )?;
        Invalid::unless(
            self.factor
                .is_none_or(|factor| (1.0..=1e6).contains(&factor)),
            "factor",
            "must be from 1 to 1,000,000",
        )?;
        Invalid::unless(
            self.kind != Kind::Stall || self.end.is_some(),
            "end",
            "a stall needs one, or its work would never finish",
        )?;
        let needs_workers = matches!(self.kind, Kind::Slowdown | Kind::Stall);
        Invalid::unless(
            has_workers || !needs_workers,
            "kind",
            "there is no `[backend]` whose workers it could hold up",
        )?;
        let effect = match (self.ratio, self.factor, self.kind) {
            (Some(ratio), ..) => Effect::Errors(ratio),
            (_, Some(factor), _) => Effect::Slowdown(factor),
            (.., Kind::Stall) => Effect::Stall,
            _ => Effect::Outage,
        };
        Ok(Fault { effect, span })
    }
}

/// What a server does with an attempt. One that gets no worker starts and finishes on arrival.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Work {
    pub start: Nanos,
    pub finish: Nanos,
    pub outcome: Outcome,
}

/// The faults of one server.
pub(super) struct Faults {
    /// In the order of their start.
    list: Vec<Fault>,
    /// From the start of the first fault to the end of the last.
    span: Range<Nanos>,
    error_seed: Seed,
}

impl Faults {
    pub fn new(mut list: Vec<Fault>, seed: Seed) -> Self {
        list.sort_by_key(|fault| fault.span.start);
        let start = list.first().map_or(Nanos::NEVER, |fault| fault.span.start);
        let end = list
            .iter()
            .map(|fault| fault.span.end)
            .max()
            .unwrap_or_default();
        Self {
            list,
            span: start..end,
            error_seed: seed.named("errors"),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    #[inline]
    pub fn is_down(&self, now: Nanos) -> bool {
        let is_outage = |fault: &Fault| fault.effect == Effect::Outage && fault.span.contains(&now);
        self.span.contains(&now) && self.list.iter().any(is_outage)
    }

    /// What becomes of work that begins at `start` and would take `time` on a healthy server.
    #[inline(always)]
    pub fn work(&self, start: Nanos, time: Nanos, request: u64, attempt: u32) -> Work {
        let finish = start.saturating_add(time);
        if finish >= self.span.start && start < self.span.end {
            self.faulty_work(start, time, request, attempt)
        } else {
            Work {
                start,
                finish,
                outcome: Outcome::Success,
            }
        }
    }

    /// Errors and slowdowns hit the work that starts during them. A stall pauses any work.
    fn faulty_work(&self, start: Nanos, mut time: Nanos, request: u64, attempt: u32) -> Work {
        let mut error_chance = 0.0;
        for fault in self.list.iter().filter(|fault| fault.span.contains(&start)) {
            match fault.effect {
                Effect::Errors(ratio) => error_chance += (1.0 - error_chance) * ratio.get(),
                Effect::Slowdown(factor) => time = Nanos::nearest(time.0 as f64 * factor),
                Effect::Outage | Effect::Stall => {}
            }
        }
        let fails = error_chance > 0.0
            && self.error_seed.rng_for(request, attempt).random::<f64>() < error_chance;
        let mut resumed = start;
        for stall in self
            .list
            .iter()
            .filter(|fault| fault.effect == Effect::Stall)
        {
            if stall.span.end > resumed && stall.span.start < resumed.saturating_add(time) {
                time = time - stall.span.start.saturating_sub(resumed);
                resumed = stall.span.end;
            }
        }
        let outcome = if fails {
            Outcome::Error
        } else {
            Outcome::Success
        };
        Work {
            start,
            finish: resumed.saturating_add(time),
            outcome,
        }
    }
}
