//! Writes a system as a scenario, in TOML in which `;` also ends a line.

use std::fmt::Display;

use itertools::Itertools;

use super::system::*;

pub fn scenario_text(system: &System) -> String {
    let duration = system.requests().last().map_or(0, |last| last.arrival) + 1;
    let mut tables = vec![format!("seed={}; duration='{duration}ns'", system.seed)];
    tables.extend(system.sources.iter().enumerate().map(source));
    let layers = add_layers(&mut tables, &system.layers);
    tables.push(format!("[[policy]]; name='p'; layers={layers}"));
    tables.push(format!("[client]; {}", client(&system.client)));
    for index in 0..system.services.len() {
        add_service(&mut tables, &system.services, index);
    }
    tables.extend(system.faults.iter().map(|one| fault(one, system)));
    tables.join("\n")
}

/// Adds a table for each limiter, and returns the list of their names.
fn add_layers(tables: &mut Vec<String>, layers: &[Layer]) -> String {
    let mut lists = Vec::new();
    for layer in layers {
        let (names, keys): (Vec<_>, Vec<_>) = limiters(tables.len(), layer).into_iter().unzip();
        for (name, keys) in names.iter().zip(keys) {
            tables.push(format!("[[limiter]]; name='{name}'; {keys}"));
        }
        lists.push(names);
    }
    format!("{lists:?}")
}

fn add_service(tables: &mut Vec<String>, services: &[Service], index: usize) {
    let service = &services[index];
    let call = |call: &Call| {
        let keys = format!(
            "to='{}'; share={}; count={}; latency='{}ns'; optional={}; layers={}; {}",
            services[call.to].name,
            call.share,
            call.count,
            call.latency,
            call.optional,
            add_layers(tables, &call.layers),
            client(&call.client)
        );
        format!("{{ {} }}", keys.replace(';', ","))
    };
    let calls = service.calls.iter().map(call).join(", ");
    let mut table = match index {
        0 => "[backend]".to_owned(),
        _ => format!("[[dependency]]; name='{}'", service.name),
    };
    table += &format!(
        "; layers={}; {}",
        add_layers(tables, &service.layers),
        server(service)
    );
    if !calls.is_empty() {
        let (parallel, blocking) = (service.parallel, service.blocking);
        table += &format!("; parallel={parallel}; blocking={blocking}; calls=[{calls}]");
    }
    tables.push(table);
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
        "retries={}; backoff='{}ns'; retry_after={}; propagate_deadline={}{}{}{}{}{}{}",
        client.retries,
        client.backoff,
        client.retry_after,
        client.propagate_deadline,
        optional_time("hedge", client.hedge),
        optional("hedges", client.hedge.map(|_| client.hedges)),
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
    let balance = balance(zone.balance);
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

fn balance(balance: Balance) -> &'static str {
    match balance {
        Balance::RoundRobin => "round-robin",
        Balance::Random => "random",
        Balance::Sticky => "sticky",
        Balance::TwoChoices => "two-choices",
    }
}

fn server(service: &Service) -> String {
    let distribution = if service.is_exponential {
        "exponential"
    } else {
        "constant"
    };
    let discipline = match service.discipline {
        Discipline::Fifo => "'fifo'".into(),
        Discipline::Lifo => "'lifo'".into(),
        Discipline::AdaptiveLifo { interval } => {
            format!("'adaptive-lifo'; interval='{interval}ns'")
        }
        Discipline::Codel { target, interval } => {
            format!("'codel'; target='{target}ns'; interval='{interval}ns'")
        }
        Discipline::Priority(sources) => {
            format!("'priority'; priority={:?}", sources.map(class_name))
        }
    };
    let replicas = (service.replicas > 1).then(|| {
        format!(
            "{}; balance='{}'",
            service.replicas,
            balance(service.balance)
        )
    });
    format!(
        "workers={}; service={{ distribution='{distribution}', mean='{}ns' }}; \
         discipline={discipline}{}{}{}",
        service.workers,
        service.mean,
        optional("queue", service.queue),
        optional_time("max_wait", service.max_wait),
        optional("replicas", replicas)
    )
}

fn fault(fault: &Fault, system: &System) -> String {
    let kind = match fault.effect {
        Effect::Errors(ratio) => format!("'errors'; ratio={ratio}"),
        Effect::Outage => "'outage'".into(),
        Effect::Slowdown(factor) => format!("'slowdown'; factor={factor}"),
        Effect::Stall => "'stall'".into(),
    };
    let service = system.services.get(fault.service);
    format!(
        "[[fault]]; kind={kind}; start='{}ns'; end='{}ns'{}{}",
        fault.span.start,
        fault.span.end,
        optional("on", service.map(|service| format!("'{}'", service.name))),
        optional("replica", fault.replica)
    )
}
