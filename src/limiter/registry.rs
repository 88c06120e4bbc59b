//! Every algorithm and product, by name.

use std::fmt;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::products::{self, Product, ProductConfig, declared_schema};
use super::{Limiter, LimiterConfig, RunInfo, Visitor};
use crate::config::{SpecError, Table};

macro_rules! register {
    (
        algorithms { $($variant:ident($module:ident) = $name:literal $(| $alias:literal)*,)* }
        products { $($product:ident($product_module:ident) = $product_name:literal,)* }
    ) => {
        define_enum! {
            $($variant(super::$module::Config),)*
            $($product(Product<products::$product_module::Config>),)*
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
                        Ok(Self::$variant(config))
                    })*
                    $($product_name => Product::read($product_name, table).map(Self::$product),)*
                    _ => Err(SpecError::unknown("algorithm", algorithm, Self::NAMES)
                        .or_at(table.place_of("algorithm"))),
                }
            }

            /// The schema of the keys that [`Self::read`] takes for `algorithm`.
            pub fn schema(algorithm: &str, generator: &mut SchemaGenerator) -> Schema {
                match algorithm {
                    $($name $(| $alias)* => super::$module::Config::json_schema(generator),)*
                    $($product_name => {
                        use products::$product_module::Config;
                        declared_schema::<Config>(&Config::declaration(), generator)
                    })*
                    _ => false.into(),
                }
            }

            /// The main name of the algorithm or product.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                    $(Self::$product(_) => $product_name,)*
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

            /// See [`LimiterConfig::with_unreachable_limit`].
            pub fn with_unreachable_limit(&self) -> Option<Self> {
                match self {
                    $(Self::$variant(config) => config.with_unreachable_limit().map(Self::$variant),)*
                }
            }
        }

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
        Bucket4j(bucket4j) = "bucket4j",
        Drf(drf) = "drf",
        Envoy(envoy) = "envoy",
        ExpressRateLimit(express_rate_limit) = "express-rate-limit",
        IngressNginx(ingress_nginx) = "ingress-nginx",
        Kong(kong) = "kong",
        Laravel(laravel) = "laravel",
        NestjsThrottler(nestjs_throttler) = "nestjs-throttler",
        RackAttack(rack_attack) = "rack-attack",
        RateLimiterFlexible(rate_limiter_flexible) = "rate-limiter-flexible",
        Resilience4j(resilience4j) = "resilience4j",
        RestyLimitCount(resty_limit_count) = "resty-limit-count",
        RestyLimitReq(resty_limit_req) = "resty-limit-req",
        Sentinel(sentinel) = "sentinel",
        SpringCloudGateway(spring_cloud_gateway) = "spring-cloud-gateway",
        Throttled(throttled) = "throttled",
        Traefik(traefik) = "traefik",
        Upstash(upstash) = "upstash",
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
