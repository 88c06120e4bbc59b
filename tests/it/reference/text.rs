//! Writes a system as a scenario, in TOML in which `;` also ends a line.

use std::fmt::Display;

use itertools::Itertools;

use super::system::*;

pub fn scenario_text(system: &System) -> String {
    let duration = system.requests().last().map_or(0, |last| last.arrival) + 1;
    let mut tables = vec![format!("seed={}; duration='{duration}ns'", system.seed)];
    tables.extend(system.sources.iter().enumerate().map(source));
    let mut layers = Vec::new();
    for (index, layer) in system.layers.iter().enumerate() {
        let (names, keys): (Vec<_>, Vec<_>) = limiters(index, layer).into_iter().unzip();
        for (name, keys) in names.iter().zip(keys) {
            tables.push(format!("[[limiter]]; name='{name}'; {keys}"));
        }
        layers.push(names);
    }
    tables.push(format!("[[policy]]; name='p'; layers={layers:?}"));
    tables.push(client(&system.client));
    tables.extend(system.backend.iter().map(backend));
    tables.extend(system.faults.iter().map(fault));
    tables.join("\n")
}

pub fn class_name(source: usize) -> String {
    format!("s{source}")
}

fn optional(key: &str, value: Option<impl Display>) -> String {
    value.map_or_else(String::new, |value| format!("; {key}={value}"))
}

fn optional_time(key: &str, time: Option<Time>) -> String {
    optional(key, time.map(|time| format!("'{time}ns'")))
}

fn source((index, source): (usize, &Source)) -> String {
    let Source {
        start,
        gap,
        count,
        cost,
        path,
    } = source;
    format!(
        "[[traffic]]; name='{}'; shape='burst'; at='{start}ns'; count={count}; over='{}ns'; \
         cost={cost}; path='/p{path}'",
        class_name(index),
        gap * count
    )
}

fn client(client: &Client) -> String {
    let jitter = client.jitter.map(|jitter| match jitter {
        Jitter::Full => "'full'",
        Jitter::Equal => "'equal'",
        Jitter::Decorrelated => "'decorrelated'",
    });
    format!(
        "[client]; retries={}; backoff='{}ns'; retry_after={}{}{}{}{}",
        client.retries,
        client.backoff,
        client.retry_after,
        optional_time("timeout", client.timeout),
        optional_time("max_backoff", client.max_backoff),
        optional("jitter", jitter),
        optional("budget", client.budget),
    )
}

/// The name and the keys of each limiter in a layer.
fn limiters(index: usize, layer: &Layer) -> Vec<(String, String)> {
    let keys = match layer {
        Layer::Zones(zones) => {
            let named = |config: &Zone| (config.name.clone(), zone(config));
            return zones.iter().map(named).collect();
        }
        Layer::Concurrency(config) => concurrency(config),
        Layer::Breaker(config) => breaker(config),
        Layer::Fallback { hit_ratio, timeout } => format!(
            "algorithm='fallback'; hit_ratio={hit_ratio}{}",
            optional_time("timeout", *timeout)
        ),
        Layer::Hop(time) => format!("algorithm='hop'; time='{time}ns'"),
    };
    vec![(format!("layer{index}"), keys)]
}

fn scope(scope: Scope) -> String {
    let key = match scope.key {
        Key::Global => "global",
        Key::Client => "client",
        Key::Path => "path",
    };
    let except = scope.except_path.map(|path| format!("['/p{path}']"));
    format!("key='{key}'{}", optional("except_paths", except))
}

fn zone(zone: &Zone) -> String {
    let algorithm = match zone.algorithm {
        Algorithm::FixedWindow {
            limit,
            window,
            count_rejected,
        } => format!(
            "'fixed-window'; limit={limit}; window='{window}ns'; count_rejected={count_rejected}"
        ),
        Algorithm::TokenBucket {
            interval,
            burst,
            max_wait,
        } => {
            format!("'token-bucket'; rate='1/{interval}ns'; burst={burst}; max_wait='{max_wait}ns'")
        }
        Algorithm::LeakyBucket { interval, queue } => {
            format!("'leaky-bucket'; rate='1/{interval}ns'; queue={queue}")
        }
    };
    let balance = match zone.balance {
        Balance::RoundRobin => "round-robin",
        Balance::Random => "random",
        Balance::Sticky => "sticky",
    };
    format!(
        "algorithm={algorithm}; {}; replicas={}; balance='{balance}'{}",
        scope(zone.scope),
        zone.replicas,
        optional_time("sync", zone.sync)
    )
}

fn concurrency(config: &Concurrency) -> String {
    let shed = (config.shed.iter())
        .map(|&(source, share)| format!("{}={share}", class_name(source)))
        .join(", ");
    format!(
        "algorithm='concurrency'; {}; limit={}; shed={{{shed}}}{}{}",
        scope(config.scope),
        config.limit,
        optional("queue", config.queue),
        optional_time("max_wait", config.max_wait)
    )
}

fn breaker(config: &Breaker) -> String {
    let slow_ratio = (config.slow_call).map(|_| format!("'{}%'", config.slow_percent));
    format!(
        "algorithm='breaker'; {}; error_ratio='{}%'; window='{}ns'; min_calls={}; \
         open_time='{}ns'; probes={}{}{}",
        scope(config.scope),
        config.error_percent,
        config.window,
        config.min_calls,
        config.open_time,
        config.probes,
        optional_time("slow_call", config.slow_call),
        optional("slow_ratio", slow_ratio)
    )
}

fn backend(backend: &Backend) -> String {
    let distribution = if backend.is_exponential {
        "exponential"
    } else {
        "constant"
    };
    format!(
        "[backend]; workers={}; service={{ distribution='{distribution}', mean='{}ns' }}{}",
        backend.workers,
        backend.mean,
        optional("queue", backend.queue)
    )
}

fn fault(Fault { effect, span }: &Fault) -> String {
    let kind = match effect {
        Effect::Errors(ratio) => format!("'errors'; ratio={ratio}"),
        Effect::Outage => "'outage'".into(),
        Effect::Slowdown(factor) => format!("'slowdown'; factor={factor}"),
        Effect::Stall => "'stall'".into(),
    };
    format!(
        "[[fault]]; kind={kind}; start='{}ns'; end='{}ns'",
        span.start, span.end
    )
}
