//! One `[[traffic]]` table.

use std::num::NonZeroU32;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::MAX_CLIENTS;
use super::shapes::{SHAPES, Shape};
use crate::config::{Invalid, Place, SpecError, Table};
use crate::logs::TraceConfig;
use crate::rng::Seed;
use crate::units::{Nanos, Period, grouped};

/// The keys that every synthetic source has.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Senders {
    /// When it begins to send.
    pub start: Option<Nanos>,
    /// When it stops.
    pub end: Option<Period>,
    /// What each request weighs against a limit: 1 by default.
    pub cost: Option<NonZeroU32>,
    /// What it asks for: `/` by default.
    pub path: Option<String>,
    /// How many clients send it: 1 by default.
    pub clients: Option<NonZeroU32>,
    /// Skews the clients: the n-th sends in proportion to 1 / n^zipf.
    pub zipf: Option<f64>,
    /// How many addresses the clients share. By default each has its own.
    pub addresses: Option<NonZeroU32>,
    /// How many accounts the clients share. By default each has its own.
    pub accounts: Option<NonZeroU32>,
}

impl Senders {
    pub fn clients(&self) -> u32 {
        self.clients.map_or(1, NonZeroU32::get)
    }

    /// When it sends, in a run of this length.
    pub fn active(&self, duration: Nanos) -> Range<Nanos> {
        self.start.unwrap_or_default()..self.end.map_or(duration, |end| end.get().min(duration))
    }

    fn check(&self, shape: &dyn Shape) -> Result<(), Invalid> {
        let clients = self.clients();
        let too_many = format!("a run can have at most {} clients", grouped(MAX_CLIENTS));
        Invalid::unless(u64::from(clients) <= MAX_CLIENTS, "clients", too_many)?;
        Invalid::unless(
            self.end.is_none() || !self.active(Nanos::NEVER).is_empty(),
            "end",
            "must come after `start`",
        )?;
        Invalid::unless(
            self.zipf.is_none_or(|zipf| (0.0..=100.0).contains(&zipf)),
            "zipf",
            "must be from 0 to 100, and is usually near 1",
        )?;
        Invalid::unless(
            self.zipf.is_none() || self.clients.is_some(),
            "zipf",
            "it skews the `clients`, so give their number",
        )?;
        for (key, shared) in [("addresses", self.addresses), ("accounts", self.accounts)] {
            let cause = format!("there are only {clients} `clients` to use them");
            Invalid::unless(
                shared.is_none_or(|shared| shared.get() <= clients),
                key,
                cause,
            )?;
        }
        Invalid::unless(
            self.path.is_none() || shape.paths().is_empty(),
            "path",
            "give either `path` or `paths`",
        )
    }
}

#[derive(Debug, Clone)]
pub struct Synthetic {
    pub shape: Arc<dyn Shape>,
    pub senders: Senders,
    /// Picks its random stream. It follows from the shape and rate, not from the name or the
    /// place in the file, so that renaming a source or adding another changes no draws.
    pub(super) fingerprint: String,
}

#[derive(Debug, Clone)]
pub enum Origin {
    Synthetic(Synthetic),
    Recorded(Box<TraceConfig>),
}

/// A source of requests, with valid settings. Its files, if it is a trace, are not yet read.
#[derive(Debug, Clone)]
pub struct Source {
    /// Its class in reports. Sources with one name are one class.
    pub name: Option<String>,
    pub shape: &'static str,
    pub origin: Origin,
    /// Where it was written, unless flags made it.
    pub place: Option<Place>,
}

impl Source {
    pub const TRACE: &str = "trace";

    /// Reads a table, whose file names are relative to the folder `base`.
    pub fn read(table: &mut Table, base: &Path) -> Result<Self, SpecError> {
        let names: Vec<_> = SHAPES
            .iter()
            .map(|shape| shape.name)
            .chain([Self::TRACE])
            .collect();
        let shape = table.choice("shape", &names)?;
        let name = table.name()?;
        let origin = match SHAPES.iter().find(|known| known.name == shape) {
            None => Origin::Recorded(Box::new(table.finish()?)),
            Some(known) => {
                let senders: Senders = table.take()?;
                let built = (known.read)(table, base)?;
                senders
                    .check(&*built)
                    .map_err(|invalid| table.blame(invalid))?;
                let pace = built.expected(Nanos::ZERO..Nanos::DAY);
                Origin::Synthetic(Synthetic {
                    shape: built,
                    senders,
                    fingerprint: format!("{shape} {pace:.3e}"),
                })
            }
        };
        Ok(Self {
            name,
            shape,
            origin,
            place: Some(table.place().clone()),
        })
    }

    pub fn from_spec(spec: &str) -> Result<Self, SpecError> {
        Self::read(&mut Table::from_spec("shape", spec)?, Path::new(""))
    }

    pub fn recorded(config: TraceConfig) -> Self {
        Self {
            name: None,
            shape: Self::TRACE,
            origin: Origin::Recorded(Box::new(config)),
            place: None,
        }
    }

    pub fn error(&self, message: impl std::fmt::Display) -> SpecError {
        let error = SpecError::unplaced(message);
        self.place.iter().fold(error, SpecError::or_at)
    }
}

impl Synthetic {
    /// Its random streams, where `twins` earlier sources have the same fingerprint.
    pub(super) fn own_seed(&self, seed: u64, twins: u64) -> Seed {
        Seed::new(seed).named(&self.fingerprint).branch(twins)
    }
}
