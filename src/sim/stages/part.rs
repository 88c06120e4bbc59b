//! One `[[limiter]]` table: a device, and where it is placed.

use std::num::NonZeroU16;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use super::behaviour::BehaviourConfig;
use super::breaker::BreakerConfig;
use super::challenge::ChallengeConfig;
use super::concurrency::ConcurrencyConfig;
use super::relay::{Fallback, Hop};
use super::replicas::Balance;
use crate::config::{Invalid, SpecError, Table};
use crate::limiter::{AlgorithmConfig, Nominal};
use crate::request::{Field, KeyBy, Selection};
use crate::traffic::{Scope, Traffic};
use crate::units::Nanos;

const MAX_REPLICAS: u16 = 1_000;

/// What a part does.
#[derive(Debug, Clone)]
pub enum Device {
    Limit(AlgorithmConfig),
    Concurrency(ConcurrencyConfig),
    Breaker(BreakerConfig),
    Fallback(Fallback),
    Hop(Hop),
    Behaviour(BehaviourConfig),
    Challenge(ChallengeConfig),
    Diversion(BehaviourConfig),
}

/// What a defence against crawlers does to a client that it suspects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Defence {
    Challenge,
    Ban,
    Diversion,
}

pub struct Registration {
    pub name: &'static str,
    read: fn(&mut Table) -> Result<Device, SpecError>,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
}

macro_rules! register {
    ($name:literal, $variant:ident, $config:ty) => {
        Registration {
            name: $name,
            read: |table| table.finish().map(Device::$variant),
            schema: <$config>::json_schema,
        }
    };
}

/// The values of `algorithm` besides [`AlgorithmConfig::NAMES`].
pub const DEVICES: [Registration; 7] = [
    register!("concurrency", Concurrency, ConcurrencyConfig),
    register!("breaker", Breaker, BreakerConfig),
    register!("fallback", Fallback, Fallback),
    register!("hop", Hop, Hop),
    register!("behaviour", Behaviour, BehaviourConfig),
    register!("challenge", Challenge, ChallengeConfig),
    register!("diversion", Diversion, BehaviourConfig),
];

impl Device {
    pub fn rule(&self) -> Option<&AlgorithmConfig> {
        match self {
            Self::Limit(rule) => Some(rule),
            _ => None,
        }
    }

    /// Whether it only passes, delays or rejects, and need not hear how a request ends.
    pub fn is_batchable(&self) -> bool {
        matches!(
            self,
            Self::Limit(_) | Self::Behaviour(_) | Self::Challenge(_)
        )
    }

    pub fn is_defence(&self) -> bool {
        matches!(
            self,
            Self::Behaviour(_) | Self::Challenge(_) | Self::Diversion(_)
        )
    }

    /// Whether it can make a request wait.
    pub fn can_delay(&self) -> bool {
        match self {
            Self::Limit(rule) => rule.can_delay(),
            Self::Concurrency(config) => config.places() > 0,
            Self::Challenge(_) => true,
            _ => false,
        }
    }

    fn check(&self) -> Result<(), Invalid> {
        match self {
            Self::Concurrency(config) => config.check(),
            Self::Breaker(config) => config.check(),
            Self::Fallback(config) => config.check(),
            Self::Behaviour(config) | Self::Diversion(config) => config.check(),
            Self::Limit(_) | Self::Hop(_) | Self::Challenge(_) => Ok(()),
        }
    }
}

/// The keys that every limiter has.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Replication {
    /// Run as this many replicas, each with the full limit.
    replicas: Option<NonZeroU16>,
    pub(super) balance: Option<Balance>,
    /// How often replicas are charged for what the others admitted. With 0 they share one count.
    pub sync: Option<Nanos>,
}

impl Replication {
    pub fn replicas(&self) -> u16 {
        self.replicas.map_or(1, NonZeroU16::get)
    }

    fn check(&self, device: &Device) -> Result<(), Invalid> {
        Invalid::unless(
            self.replicas() <= MAX_REPLICAS,
            "replicas",
            "is above the limit of 1,000",
        )?;
        Invalid::unless(
            self.replicas() == 1 || device.rule().is_some(),
            "replicas",
            "only a rate limiter can have replicas",
        )?;
        for (key, is_set) in [
            ("balance", self.balance.is_some()),
            ("sync", self.sync.is_some()),
        ] {
            Invalid::unless(
                !is_set || self.replicas.is_some(),
                key,
                "it has no effect without `replicas`",
            )?;
        }
        Ok(())
    }
}

/// A limiter or other layer, with valid settings.
#[derive(Debug, Clone)]
pub struct StageSpec {
    pub name: String,
    pub device: Device,
    pub key: KeyBy,
    pub selection: Selection,
    pub replication: Replication,
    /// As written, for errors that show only once the traffic is known.
    pub table: Table,
}

impl StageSpec {
    /// Reads a table. `default_key` is for a limiter or defence that names none.
    pub fn read(mut table: Table, default_key: Option<&KeyBy>) -> Result<Self, SpecError> {
        let others = DEVICES.iter().map(|device| device.name);
        let names: Vec<_> = AlgorithmConfig::NAMES
            .iter()
            .copied()
            .chain(others)
            .collect();
        let algorithm = table.choice("algorithm", &names)?;
        let name = table.name()?;
        let replication: Replication = table.take()?;
        let selection: Selection = table.take()?;
        let device = match DEVICES.iter().find(|device| device.name == algorithm) {
            Some(device) => (device.read)(&mut table)?,
            None => Device::Limit(AlgorithmConfig::read(algorithm, &mut table)?),
        };
        (device
            .check()
            .and(replication.check(&device))
            .and(selection.check())
            .and(Invalid::unless(
                !matches!(device, Device::Fallback(_) | Device::Hop(_)) || selection.key.is_none(),
                "key",
                "this layer counts nothing",
            )))
        .map_err(|invalid| table.blame(invalid))?;
        let key = match (&selection.key, default_key, &device) {
            (None, _, Device::Breaker(_) | Device::Fallback(_) | Device::Hop(_)) => KeyBy::Global,
            (Some(key), ..) | (None, Some(key), _) => key.clone(),
            (None, None, device) if device.is_defence() => KeyBy::Field(Field::Address),
            (None, None, _) => KeyBy::Global,
        };
        Ok(Self {
            name: name.unwrap_or_else(|| algorithm.into()),
            device,
            key,
            selection,
            replication,
            table,
        })
    }

    pub fn algorithm(&self) -> Option<&AlgorithmConfig> {
        self.device.rule()
    }

    /// The same stage with another rate limiter in it.
    pub fn with_algorithm(&self, algorithm: AlgorithmConfig) -> Self {
        Self {
            device: Device::Limit(algorithm),
            ..self.clone()
        }
    }

    pub fn can_delay(&self) -> bool {
        self.device.can_delay()
    }

    pub fn is_batchable(&self) -> bool {
        self.device.is_batchable()
    }

    pub fn has_key(&self) -> bool {
        !matches!(self.device, Device::Fallback(_) | Device::Hop(_))
    }

    pub fn defence(&self) -> Option<Defence> {
        match self.device {
            Device::Challenge(_) => Some(Defence::Challenge),
            Device::Behaviour(_) => Some(Defence::Ban),
            Device::Diversion(_) => Some(Defence::Diversion),
            _ => None,
        }
    }

    pub fn is_defence(&self) -> bool {
        self.defence().is_some()
    }

    /// Whether the user chose its name.
    pub fn is_named(&self) -> bool {
        self.table.contains("name")
    }

    pub fn nominal(&self) -> Option<Nominal> {
        self.device.rule()?.nominal()
    }

    pub fn scope(&self, traffic: &Traffic) -> Scope {
        traffic.scope(&self.selection)
    }

    /// The classes that its settings name.
    pub fn classes(&self) -> Vec<&String> {
        match &self.device {
            Device::Concurrency(config) => config.shed.keys().collect(),
            _ => Vec::new(),
        }
    }
}
