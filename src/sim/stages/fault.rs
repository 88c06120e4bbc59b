//! One `[[fault]]` table.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{Invalid, SpecError, Table};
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

/// A spell in which the backend misbehaves.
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
            .map_err(|invalid| table.blame(invalid))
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
