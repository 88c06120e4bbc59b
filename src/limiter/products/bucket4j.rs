//! Bucket4j, as a token bucket whose clock starts when it is created.
//!
//! With `capacity=3 refill=3/1m mode=intervally`, a key that first comes at 0:59 gets 3 then, and
//! no more until 1:59.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Declaration, Mapping, ProductConfig, cost_argument, java_duration};
use crate::config::Invalid;
use crate::limiter::clock::Resolution;
use crate::limiter::config::check_count;
use crate::limiter::snippet::{Placement, java_limiter};
use crate::limiter::{MaxWait, token_bucket};
use crate::units::Rate;

/// Bucket4j for Java, with one bandwidth.
///
/// Refills count from each bucket's creation: time 0, or its key's first request.
/// With max_wait a request borrows tokens, so a cost above the capacity can pass.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// The bucket's size.
    capacity: NonZeroU64,
    /// A whole number of tokens in a period, such as 10/1s.
    refill: Rate,
    /// Whether tokens come back continuously, or at the end of each period.
    mode: Mode,
    /// The tokens of a new bucket. By default its capacity.
    initial_tokens: Option<u64>,
    /// The longest wait of the blocking tryConsume.
    max_wait: MaxWait,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    #[serde(alias = "refillGreedy")]
    Greedy,
    #[serde(alias = "refillIntervally")]
    Intervally,
}

impl ProductConfig for Config {
    const TITLE: &str = "Bucket4j";
    type Algorithm = token_bucket::Config;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("8.19.0"),
            defaults: "mode=greedy max_wait=0s",
            unmodelled: "refillIntervallyAligned timeOfFirstRefill useAdaptiveInitialTokens withNanosecondPrecision",
            lenient_when_higher: &["capacity"],
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        let (tokens, nanos) = self.refill.ratio();
        check_count("capacity", self.capacity.get())?;
        Invalid::unless(
            self.refill.count().is_integer(),
            "refill",
            "Bucket4j refills a whole number of tokens",
        )?;
        Invalid::unless(
            tokens <= nanos.0,
            "refill",
            "Bucket4j refills at most 1 token a nanosecond",
        )?;
        check_count("initial_tokens", self.initial_tokens.unwrap_or(0))?;
        let bucket = token_bucket::Config {
            max_wait: self.max_wait,
            refill: match self.mode {
                Mode::Greedy => token_bucket::Refill::Continuous,
                Mode::Intervally => token_bucket::Refill::Interval,
            },
            lends_above_burst: true,
            initial_tokens: self.initial_tokens,
            lifetime: Some(token_bucket::Lifetime::from_creation(
                Resolution::Millisecond,
            )),
            ..token_bucket::Config::new(self.refill, self.capacity)
        };
        Ok(Mapping::counting_cost(
            bucket,
            &[("burst", "capacity"), ("left", "available")],
        ))
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        let (capacity, cost) = (self.capacity.get(), cost_argument(placement));
        let consume = match self.max_wait {
            wait if wait.is_zero() => format!("tryConsume({cost})"),
            wait => format!(
                "asBlocking().tryConsume({cost}, {})",
                java_duration(wait.get())
            ),
        };
        let create = format!(
            "\
Bucket.builder()
    .addLimit(limit -> limit.capacity({capacity}L)
        .refill{:?}({}L, {})
        .initialTokens({}L))
    .build()",
            self.mode,
            self.refill.count(),
            java_duration(self.refill.period().get()),
            self.initial_tokens.unwrap_or(capacity)
        );
        let declare = java_limiter(placement, "Bucket", &create);
        Ok(format!("{declare}\nboolean admitted = limiter.{consume};"))
    }
}
