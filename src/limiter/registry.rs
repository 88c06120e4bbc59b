//! Every algorithm, by name.

use std::fmt;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::{Limiter, LimiterConfig, RunInfo, Visitor};
use crate::config::{SpecError, Table};

macro_rules! register {
    ($($variant:ident($module:ident) = $name:literal $(| $alias:literal)*,)*) => {
        /// An algorithm with valid settings, from which any number of limiters can be started.
        /// It dereferences to [`LimiterConfig`], which has most of its methods.
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub enum AlgorithmConfig {
            $($variant(super::$module::Config),)*
        }

        impl AlgorithmConfig {
            /// The values of `algorithm`, aliases included.
            pub const NAMES: &[&str] = &[$($name, $($alias,)*)*];

            /// Reads the settings of `algorithm`, one of [`Self::NAMES`], and finishes the table.
            pub fn read(algorithm: &str, table: &mut Table) -> Result<Self, SpecError> {
                match algorithm {
                    $($name $(| $alias)* => {
                        let config: super::$module::Config = table.finish()?;
                        config.validate().map_err(|invalid| table.error_for(invalid))?;
                        Ok(Self::$variant(config))
                    })*
                    _ => Err(SpecError::unknown("algorithm", algorithm, Self::NAMES)
                        .or_at(table.place_of("algorithm"))),
                }
            }

            /// The schema of the keys that [`Self::read`] takes for `algorithm`.
            pub fn schema(algorithm: &str, generator: &mut SchemaGenerator) -> Schema {
                match algorithm {
                    $($name $(| $alias)* => super::$module::Config::json_schema(generator),)*
                    _ => false.into(),
                }
            }

            /// The algorithm's main name.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                }
            }

            pub fn start(&self, run: RunInfo) -> Box<dyn Limiter> {
                match self {
                    $(Self::$variant(config) => config.start(run),)*
                }
            }

            /// See [`LimiterConfig::visit`].
            pub fn visit<V: Visitor>(&self, run: RunInfo, visitor: V) -> V::Output {
                match self {
                    $(Self::$variant(config) => config.visit(run, visitor),)*
                }
            }
        }

        $(impl From<super::$module::Config> for AlgorithmConfig {
            fn from(config: super::$module::Config) -> Self {
                Self::$variant(config)
            }
        })*

        impl Deref for AlgorithmConfig {
            type Target = dyn LimiterConfig;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$variant(config) => config,)*
                }
            }
        }
    };
}

register! {
    None(none) = "none",
    FixedWindow(fixed_window) = "fixed-window" | "counter",
    SlidingLog(sliding_log) = "sliding-log",
    SlidingWindow(sliding_window) = "sliding-window",
    BucketedWindow(bucketed_window) = "bucketed-window",
    LeakyBucket(leaky_bucket) = "leaky-bucket",
    TokenBucket(token_bucket) = "token-bucket" | "gcra",
    Guava(guava) = "guava",
    Nginx(nginx) = "nginx",
    Haproxy(haproxy) = "haproxy",
}

/// A SPEC that parses back to the same settings.
impl fmt::Display for AlgorithmConfig {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.name(), self.spec_keys())
    }
}

/// Reads a SPEC that holds an algorithm and its own keys, and nothing else.
impl std::str::FromStr for AlgorithmConfig {
    type Err = SpecError;

    fn from_str(spec: &str) -> Result<Self, SpecError> {
        let mut table = Table::from_spec("algorithm", spec)?;
        Self::read(table.choice("algorithm", Self::NAMES)?, &mut table)
    }
}
