//! A `RateLimiter`, and the call that asks it.

use super::Snippet;
use super::key::{Counting, Key};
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

pub fn snippet(config: &Config, counting: &Counting) -> Snippet {
    let mut out = Snippet::default();
    let warmup = config
        .warmup
        .map(|warmup| format!(", {}", time(warmup.get())));
    let create = format!(
        "RateLimiter.create({:?}{})",
        config.rate.per_second(),
        warmup.unwrap_or_default()
    );
    match key(counting) {
        None => {
            out.line(format!("final RateLimiter limiter = {create};"));
            out.line("// For each request:");
        }
        Some(key) => {
            out.caveat(
                "The map keeps a limiter for every key, as the simulation does. If you evict idle ones, \
                 a key that comes back starts afresh.",
            );
            out.line("final Map<String, RateLimiter> limiters = new ConcurrentHashMap<>();");
            out.line(format!("// For each request, where `key` is {key}:"));
            out.line(format!(
                "RateLimiter limiter = limiters.computeIfAbsent(key, k -> {create});"
            ));
        }
    }
    let cost = counting.has_costs.then(|| "cost".to_owned());
    out.line(match config.max_wait {
        MaxWait::Forever => format!("limiter.acquire({});", cost.unwrap_or_default()),
        MaxWait::Within(wait) => {
            let wait = (wait > Nanos::ZERO).then(|| time(wait));
            let arguments: Vec<String> = cost.into_iter().chain(wait).collect();
            format!(
                "boolean admitted = limiter.tryAcquire({});",
                arguments.join(", ")
            )
        }
    });
    out
}

fn key(counting: &Counting) -> Option<String> {
    let address = match counting.is_forwarded {
        true => "the rightmost address in X-Forwarded-For that is not your proxy's",
        false => "the client's address",
    };
    Some(match &counting.key {
        Key::Global => return None,
        Key::Address => address.into(),
        Key::Subnet { v4, v6 } => format!("the /{v4} or /{v6} network of {address}"),
        Key::Path => "its path".into(),
        Key::Header(name) => format!("its {name} header"),
        Key::Cookie(name) => format!("its {name} cookie"),
        Key::Argument(name) => format!("its {name} parameter"),
        Key::User => "its user's name".into(),
    })
}
