//! The `[[fault]]` tables, and what they do to a server's work.

use std::ops::Range;

use rand::RngExt;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::Invalid;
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

/// A span of time in which a service misbehaves.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct FaultConfig {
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
    /// The service that it hits: the backend by default.
    on: Option<String>,
    /// The one replica that it hits: all by default. Replicas may be counted from 0 or from 1.
    replica: Option<u16>,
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
    pub service: String,
    pub replica: Option<u16>,
}

impl FaultConfig {
    /// `backend` is the name of the service that it hits by default.
    pub fn fault(self, backend: &str, has_workers: bool) -> Result<Fault, Invalid> {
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
        Ok(Fault {
            effect,
            span,
            service: self.on.unwrap_or_else(|| backend.into()),
            replica: self.replica,
        })
    }
}

/// The faults of one replica.
pub struct Faults {
    /// The faults, in the order in which they start.
    list: Vec<Fault>,
    /// From the start of the first fault to the end of the last.
    span: Range<Nanos>,
    error_seed: Seed,
}

impl Faults {
    /// The faults in `all` that hit one replica of a service. `replica` is its index, and
    /// `replicas` is how many the service has.
    pub fn new(all: &[Fault], service: &str, replica: u16, replicas: u16, seed: Seed) -> Self {
        let hits = |fault: &&Fault| {
            fault.service == service
                && fault
                    .replica
                    .is_none_or(|number| number % replicas == replica)
        };
        let mut list: Vec<Fault> = all.iter().filter(hits).cloned().collect();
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

    /// When the last fault ends.
    pub(super) fn end(&self) -> Nanos {
        self.span.end
    }

    pub(super) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    #[inline]
    pub(super) fn is_down(&self, now: Nanos) -> bool {
        let is_outage = |fault: &Fault| fault.effect == Effect::Outage && fault.span.contains(&now);
        self.span.contains(&now) && self.list.iter().any(is_outage)
    }

    /// The length and outcome of work that begins at `start`, and takes `time` on a healthy server.
    #[inline]
    pub(super) fn affect(
        &self,
        start: Nanos,
        time: Nanos,
        request: u64,
        attempt: u32,
    ) -> (Nanos, Outcome) {
        if self.span.contains(&start) {
            self.affect_during(start, time, request, attempt)
        } else {
            (time, Outcome::Success)
        }
    }

    #[inline(never)]
    fn affect_during(
        &self,
        start: Nanos,
        mut time: Nanos,
        request: u64,
        attempt: u32,
    ) -> (Nanos, Outcome) {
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
        (
            time,
            if fails {
                Outcome::Error
            } else {
                Outcome::Success
            },
        )
    }

    fn stalls(&self) -> impl Iterator<Item = &Range<Nanos>> {
        let stalls = self
            .list
            .iter()
            .filter(|fault| fault.effect == Effect::Stall);
        stalls.map(|stall| &stall.span)
    }

    /// When work of this length ends, if it begins at `start` and every stall pauses it.
    #[inline(always)]
    pub(super) fn finish(&self, mut start: Nanos, mut work: Nanos) -> Nanos {
        if start < self.span.end {
            for stall in self.stalls() {
                if stall.end > start && stall.start < start.saturating_add(work) {
                    work = work - stall.start.saturating_sub(start);
                    start = stall.end;
                }
            }
        }
        start.saturating_add(work)
    }

    /// How much of `span` no stall covers.
    pub(super) fn time_without_stalls(&self, span: Range<Nanos>) -> Nanos {
        let (mut from, mut total) = (span.start, Nanos::ZERO);
        for stall in self.stalls() {
            total += stall.start.min(span.end).saturating_sub(from);
            from = from.max(stall.end);
        }
        total + span.end.saturating_sub(from)
    }
}
