//! A `RateLimiter`, and the call that asks it.

use itertools::Itertools;

use super::{Placement, Snippet, java_limiter};
use crate::limiter::MaxWait;
use crate::limiter::guava::Config;
use crate::units::Nanos;

/// The arguments that give Guava a time. It counts no finer than microseconds.
fn time(time: Nanos) -> String {
    match time.0 % Nanos::MILLISECOND.0 {
        0 => format!("{}L, TimeUnit.MILLISECONDS", time.0 / Nanos::MILLISECOND.0),
        _ => format!("{}L, TimeUnit.MICROSECONDS", time.0 / Nanos::MICROSECOND.0),
    }
}

pub fn snippet(config: &Config, placement: &Placement) -> Snippet {
    let warmup = config
        .warmup
        .map(|warmup| format!(", {}", time(warmup.get())));
    let rate = config.rate.per_second();
    let create = format!("RateLimiter.create({rate:?}{})", warmup.unwrap_or_default());
    let declaration = java_limiter(placement, "RateLimiter", &create);
    let mut lines = declaration.lines().map(String::from).collect_vec();
    let cost = placement.has_costs.then(|| "cost".to_owned());
    lines.push(match config.max_wait {
        MaxWait::Forever => format!("limiter.acquire({});", cost.unwrap_or_default()),
        MaxWait::Within(wait) => {
            let wait = (wait > Nanos::ZERO).then(|| time(wait));
            let arguments = cost.into_iter().chain(wait).join(", ");
            format!("boolean admitted = limiter.tryAcquire({arguments});")
        }
    });
    Snippet::new("Guava", lines)
}
