//! Every algorithm and product, by name.

use std::fmt;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::{Limiter, LimiterConfig, RunInfo, Visitor, products};
use crate::config::{SpecError, Table};

macro_rules! register {
    (
        algorithms { $($variant:ident($module:ident) = $name:literal $(| $alias:literal)*,)* }
        products { $($product:ident = $product_name:literal,)* }
        unnamed { $($unnamed:ident($config:ty),)* }
    ) => {
        define_enum! {
            $($variant(super::$module::Config),)*
            Product(products::Product),
            $($unnamed($config),)*
        }

        impl AlgorithmConfig {
            /// The values of `algorithm`, aliases and products included.
            pub const NAMES: &[&str] = &[$($name, $($alias,)*)* $($product_name,)*];

            /// Each algorithm's name and aliases, without the products.
            pub const ALGORITHMS: &[&[&str]] = &[$(&[$name, $($alias,)*],)*];

            pub const PRODUCTS: &[&str] = &[$($product_name,)*];

            /// Reads the settings of `algorithm`, one of [`Self::NAMES`], and finishes the table.
            pub fn read(algorithm: &str, table: &mut Table) -> Result<Self, SpecError> {
                match algorithm {
                    $($name $(| $alias)* => {
                        let config: super::$module::Config = table.finish()?;
                        config.validate().map_err(|invalid| table.error_for(invalid))?;
                        Ok(config.into())
                    })*
                    $($product_name => {
                        products::read::<products::$product::Config>($product_name, table).map(Self::Product)
                    })*
                    _ => Err(SpecError::unknown("algorithm", algorithm, Self::NAMES)
                        .or_at(table.place_of("algorithm"))),
                }
            }

            /// The schema of the keys that [`Self::read`] takes for `algorithm`.
            pub fn schema(algorithm: &str, generator: &mut SchemaGenerator) -> Schema {
                match algorithm {
                    $($name $(| $alias)* => super::$module::Config::json_schema(generator),)*
                    $($product_name => products::schema::<products::$product::Config>(generator),)*
                    _ => false.into(),
                }
            }

            /// The main name of the algorithm or product.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                    Self::Product(product) => product.name,
                    $(Self::$unnamed(_) => stringify!($unnamed),)*
                }
            }
        }
    };
}

macro_rules! define_enum {
    ($($variant:ident($config:ty),)*) => {
        /// An algorithm with valid settings, from which any number of limiters can be started.
        /// It dereferences to [`LimiterConfig`], which has most of its methods.
        #[derive(Debug, Clone)]
        pub enum AlgorithmConfig {
            $($variant($config),)*
        }

        impl AlgorithmConfig {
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

        $(impl From<$config> for AlgorithmConfig {
            fn from(config: $config) -> Self {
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
    algorithms {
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
    products {
        bucket4j = "bucket4j",
        drf = "drf",
        envoy = "envoy",
        express_rate_limit = "express-rate-limit",
        ingress_nginx = "ingress-nginx",
        kong = "kong",
        laravel = "laravel",
        nestjs_throttler = "nestjs-throttler",
        rack_attack = "rack-attack",
        rate_limiter_flexible = "rate-limiter-flexible",
        resilience4j = "resilience4j",
        resty_limit_count = "resty-limit-count",
        resty_limit_req = "resty-limit-req",
        sentinel = "sentinel",
        spring_cloud_gateway = "spring-cloud-gateway",
        throttled = "throttled",
        traefik = "traefik",
        upstash = "upstash",
    }
    // These algorithms have no name, because only a product's settings lead to them.
    unnamed {
        RejectAll(products::reject_all::RejectAll),
        ExecEvenly(products::rate_limiter_flexible::Evenly),
        IngressZones(products::ingress_nginx::TwoZones),
        KongWindows(products::kong::Windows),
        RestyExcess(products::resty_limit_req::Excess),
        SentinelQueue(products::sentinel::queue::Queue),
        SentinelWarmUp(products::sentinel::warm_up::WarmUp),
        UpstashWindow(products::upstash::Window),
    }
}

impl PartialEq for AlgorithmConfig {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name() && self.spec_keys() == other.spec_keys()
    }
}

impl Eq for AlgorithmConfig {}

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
