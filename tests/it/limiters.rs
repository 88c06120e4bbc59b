//! What each algorithm promises, on random settings and traces.

use limsim::collections::Column;
use limsim::limiter::token_bucket::Refill;
use limsim::limiter::{
    Algorithm, AlgorithmConfig, Align, BatchVerdicts, Keys, Refusal, RunInfo, Verdict, Visitor,
};
use limsim::units::{Cost, Nanos};
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::seeded;

const SECOND: u64 = Nanos::SECOND.0;

pub fn parse(spec: &str) -> AlgorithmConfig {
    spec.parse().unwrap_or_else(|error| panic!("{error}"))
}

fn words(choices: &'static str) -> impl Strategy<Value = &'static str> {
    select(choices.split('|').collect::<Vec<_>>())
}

const WINDOWS: &str = "fixed-window limit=N window=W R|\
    fixed-window limit=N window=W align=first-request R|\
    sliding-log limit=N window=W R|sliding-window limit=N window=W R|\
    bucketed-window limit=N window=W|bucketed-window limit=N window=W buckets=7";
const LEAKY_BUCKETS: &str = "leaky-bucket rate=P queue=N|leaky-bucket rate=P queue=0";
const TOKEN_BUCKETS: &str = "token-bucket rate=P burst=N max_wait=M|token-bucket rate=P|\
    token-bucket rate=P burst=N max_wait=M refill=interval|\
    token-bucket rate=P burst=N max_wait=M refill=interval align=first-request";
const OTHERS: &str = "guava rate=P max_wait=M|guava rate=P warmup=W max_wait=M|\
    nginx rate=P|nginx rate=P burst=N|nginx rate=P burst=N nodelay|nginx rate=P burst=N delay=2|\
    haproxy limit=N window=W";
/// The products whose options no general algorithm's keys can set.
const PRODUCTS: &str = "bucket4j capacity=N refill=P max_wait=M|\
    bucket4j capacity=N refill=P mode=intervally initial_tokens=0|\
    resilience4j limit_for_period=N limit_refresh_period=W timeout_duration=M|\
    traefik average=N period=W burst=3|laravel max_attempts=N decay=W|express-rate-limit limit=N window=W|\
    nestjs-throttler limit=N ttl=W block_duration=M|upstash tokens=N window=W|\
    rate-limiter-flexible points=N duration=W block_duration=M exec_evenly|\
    kong second=N minute=20|ingress-nginx limit_rps=N limit_rpm=7|resty-limit-req rate=N burst=2|\
    sentinel count=N behavior=rate-limiter max_queueing_time=M|sentinel count=N behavior=warm-up|\
    spring-cloud-gateway replenish_rate=N burst_capacity=12 requested_tokens=2";
/// Every algorithm but `none`.
const ALL: &[&str] = &[WINDOWS, LEAKY_BUCKETS, TOKEN_BUCKETS, OTHERS];

/// Counts, windows and rates.
type Values = [&'static str; 3];

const EVERYDAY: Values = [
    "1|2|3|5|7|12|20",
    "1s|2ms|3ms|333ms|2500ms|1m",
    "1/s|3/s|2.5/s|10/s|1500/s|1/m|7/m|100/m|1000/m|70001/m|7/2s",
];
const EXTREME: Values = [
    "1|7|1000000000|4294967294|1000000000000000",
    "1ns|7ns|1us|1ms|2147483647ms|36525d",
    "1/36525d|0.001/d|1/m|999999937/s|999999999999989/s|1000000000000000/ns|999999999999989/36525d",
];

/// One of `templates`, filled in with some of `values`.
fn configs(
    templates: &[&'static str],
    values: Values,
) -> impl Strategy<Value = AlgorithmConfig> + use<> {
    let templates: Vec<_> = templates.iter().flat_map(|list| list.split('|')).collect();
    let others = ["0|0|1ns|250ms|3s|forever", "|count_rejected"];
    (select(templates), values.map(words), others.map(words)).prop_filter_map(
        "a valid setting",
        |(template, values, others)| {
            let values = ["N", "W", "P", "M", "R"]
                .into_iter()
                .zip(values.into_iter().chain(others));
            let fill = |spec: String, (name, value): (&str, &str)| spec.replace(name, value);
            values.fold(template.to_owned(), fill).parse().ok()
        },
    )
}

pub fn everyday_configs() -> impl Strategy<Value = AlgorithmConfig> {
    configs(ALL, EVERYDAY)
}

pub fn product_configs() -> impl Strategy<Value = AlgorithmConfig> {
    configs(&[PRODUCTS], EVERYDAY)
}

pub fn extreme_configs() -> impl Strategy<Value = AlgorithmConfig> {
    configs(ALL, EXTREME)
}

/// Times in order, in clumps and with gaps on the scale of the config's own pace and window.
pub fn times(config: &AlgorithmConfig) -> impl Strategy<Value = Vec<Nanos>> + use<> {
    let nominal = config.nominal().unwrap();
    let window = nominal.window.get().0;
    let pace = (window as f64 / f64::try_from(nominal.count).unwrap()) as u64;
    let pace = pace.min(Nanos::HORIZON.0);
    let gap = prop_oneof![
        12 => Just(0),
        3 => select(vec![1, 999, 1_000, 999_999, 1_000_000]),
        4 => pace.saturating_sub(1)..=pace + 1,
        6 => 0..=pace,
        1 => window - 1..=window + 1,
        1 => 0..=2 * window,
    ];
    prop::collection::vec(gap, 1..150).prop_map(|gaps| {
        let after = |now: &mut Nanos, gap| {
            *now = now.saturating_add(Nanos(gap)).min(Nanos::HORIZON);
            Some(*now)
        };
        gaps.into_iter().scan(Nanos::ZERO, after).collect()
    })
}

type Trace = Vec<(Nanos, Cost)>;

fn trace(config: &AlgorithmConfig) -> impl Strategy<Value = Trace> + use<> {
    let cost = prop_oneof![20 => Just(1), 8 => 0..6u32, 1 => Just(Cost::MAX)];
    (times(config), prop::collection::vec(cost, 150))
        .prop_map(|(times, costs)| times.into_iter().zip(costs).collect())
}

fn with_trace(
    templates: &[&'static str],
) -> impl Strategy<Value = (AlgorithmConfig, Trace)> + use<> {
    prop_oneof![2 => configs(templates, EVERYDAY), 1 => configs(templates, EXTREME)]
        .prop_flat_map(|config| (Just(config.clone()), trace(&config)))
}

fn run(origin: u64, horizon: Nanos) -> RunInfo {
    RunInfo {
        keys: Keys::Global,
        origin: Nanos::from_secs(origin),
        horizon,
    }
}

fn verdicts(config: &AlgorithmConfig, origin: u64, trace: &[(Nanos, Cost)]) -> Vec<Verdict> {
    let mut limiter = config.start(run(origin, trace[trace.len() - 1].0));
    trace
        .iter()
        .map(|&(now, cost)| limiter.decide(now, 0, cost))
        .collect()
}

/// The verdict that a window's definition gives, from the whole list of what was counted.
fn by_definition(config: &AlgorithmConfig, counted: &[(u64, u64)], now: u64, cost: u64) -> bool {
    let nominal = config.nominal().unwrap();
    let window = nominal.window.get().0;
    let sum = |counts: &dyn Fn(u64) -> bool| -> u64 {
        counted
            .iter()
            .filter(|(time, _)| counts(*time))
            .map(|(_, cost)| cost)
            .sum()
    };
    let this_window = sum(&|time| time / window == now / window);
    let (used, limit) = match config {
        AlgorithmConfig::FixedWindow(config) if nominal.clock_aligned => {
            (this_window, config.limit)
        }
        AlgorithmConfig::FixedWindow(config) => {
            let opens = |start, time| if time >= start + window { time } else { start };
            let start = counted
                .iter()
                .map(|(time, _)| *time)
                .chain([now])
                .reduce(opens)
                .unwrap();
            (sum(&|time| time >= start), config.limit)
        }
        AlgorithmConfig::SlidingLog(config) => (sum(&|time| now - time < window), config.limit),
        AlgorithmConfig::SlidingWindow(config) => {
            let previous = u128::from(sum(&|time| time / window + 1 == now / window));
            let share = previous * u128::from(window - now % window) / u128::from(window);
            (this_window + share as u64, config.limit)
        }
        AlgorithmConfig::BucketedWindow(config) => {
            let buckets = u128::from(config.buckets.get());
            let slice = |time| u128::from(time) * buckets / u128::from(window);
            (
                sum(&|time| slice(now) - slice(time) < buckets),
                config.limit,
            )
        }
        _ => unreachable!(),
    };
    used + cost <= limit.get()
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn windows_admit_exactly_what_their_definitions_say(
        (config, trace) in with_trace(&[WINDOWS]),
        origin in select(vec![0, 7, 1_700_000_003]),
    ) {
        let mut counted = Vec::new();
        for (&(now, cost), verdict) in trace.iter().zip(verdicts(&config, origin, &trace)) {
            let (clock, cost) = (origin * SECOND + now.0, u64::from(cost));
            prop_assert_eq!(verdict.is_admit(), by_definition(&config, &counted, clock, cost), "at {}", now);
            if verdict.is_admit() || config.counts_rejected() {
                counted.push((clock, cost));
            }
        }
    }

    #[test]
    fn a_token_bucket_follows_its_balance(
        (config, trace) in with_trace(&[TOKEN_BUCKETS]),
        origin in select(vec![0, 7]),
    ) {
        let AlgorithmConfig::TokenBucket(bucket) = &config else { unreachable!() };
        let (events, nanos) = bucket.rate.ratio();
        let (per_nano, token) = (i128::from(events), i128::from(nanos.0));
        let is_by_interval = bucket.refill == Refill::Interval;
        let every = i128::from(if is_by_interval { bucket.rate.period().get().0 } else { 1 });
        let full = i128::from(bucket.burst()) * token;
        let (mut balance, mut refills) = (full, 0);
        for (&(now, cost), verdict) in trace.iter().zip(verdicts(&config, origin, &trace)) {
            let clock = i128::from(match bucket.align {
                Align::Clock => origin * SECOND + now.0,
                Align::FirstRequest => now.0 - trace[0].0.0,
            });
            balance = full.min(balance + (clock / every - refills) * every * per_nano);
            refills = clock / every;
            let left = balance - i128::from(cost) * token;
            let refills_needed = (every * per_nano - 1 - left.min(0)) / (every * per_nano);
            let wait = ((refills + refills_needed) * every - clock).max(0);
            let expected = if u64::from(cost) > bucket.burst() {
                Verdict::Reject(Refusal::NeverFits)
            } else if wait > bucket.max_wait.get().0.into() {
                Verdict::Reject(Refusal::OverLimit)
            } else {
                balance = left;
                Verdict::Admit(Nanos(wait as u64))
            };
            prop_assert_eq!(verdict, expected, "at {}", now);
        }
    }

    #[test]
    fn a_leaky_bucket_releases_each_request_when_the_last_has_drained((config, trace) in with_trace(&[LEAKY_BUCKETS])) {
        let AlgorithmConfig::LeakyBucket(bucket) = &config else { unreachable!() };
        let (events, nanos) = bucket.rate.ratio();
        let (per_nano, unit) = (u128::from(events), u128::from(nanos.0));
        let depth = (u128::from(bucket.queue) * unit).min(u128::from(Nanos::HORIZON.0) * per_nano);
        let mut drained_at = 0u128;
        for (&(now, cost), verdict) in trace.iter().zip(verdicts(&config, 0, &trace)) {
            let arrival = u128::from(now.0) * per_nano;
            let wait = drained_at.saturating_sub(arrival);
            if wait <= depth {
                prop_assert_eq!(verdict, Verdict::Admit(Nanos(wait.div_ceil(per_nano) as u64)));
                drained_at = arrival + wait + u128::from(cost) * unit;
            } else {
                prop_assert_eq!(verdict, Verdict::Reject(Refusal::OverLimit));
            }
        }
    }

    #[test]
    fn a_request_is_refused_before_its_retry_time_and_admitted_at_it(
        (config, trace) in with_trace(ALL),
        overcharges in any::<bool>(),
    ) {
        let mut limiter = config.start(run(7, Nanos::HORIZON));
        for (now, cost) in trace {
            prop_assert!(!limiter.explain(now, 0, cost).is_empty());
            let verdict = limiter.decide(now, 0, cost);
            if overcharges {
                limiter.charge(now, 0, cost);
            }
            let never_fits = verdict == Verdict::Reject(Refusal::NeverFits);
            prop_assert_eq!(limiter.explain(now, 0, cost).starts_with("never fits"), never_fits);
            match limiter.retry_after(now, 0, cost) {
                Some(wait) if now + wait <= Nanos::HORIZON => {
                    prop_assert!(limiter.check(now + wait, 0, cost).is_admit());
                    for sooner in [0, wait.0 / 2, wait.0.saturating_sub(1)] {
                        let verdict = limiter.check(now + Nanos(sooner), 0, cost);
                        prop_assert_eq!(verdict.is_admit(), wait == Nanos::ZERO);
                    }
                }
                _ => prop_assert!(!limiter.check(Nanos::HORIZON, 0, cost).is_admit()),
            }
        }
    }

    /// A look at a later time could start a block, so each look is by a limiter of its own.
    #[test]
    fn a_product_refuses_before_its_retry_time_and_admits_at_it((config, trace) in with_trace(&[PRODUCTS])) {
        let (now, cost) = trace[trace.len() - 1];
        let replayed = || {
            let mut limiter = config.start(run(7, Nanos::HORIZON));
            for &(now, cost) in &trace {
                limiter.decide(now, 0, cost);
            }
            limiter
        };
        let admits = |wait| replayed().decide(now + wait, 0, cost).is_admit();
        prop_assert!(!replayed().explain(now, 0, cost).is_empty());
        match replayed().retry_after(now, 0, cost) {
            Some(Nanos::ZERO) => prop_assert!(admits(Nanos::ZERO)),
            Some(wait) if now + wait <= Nanos::HORIZON => prop_assert!(admits(wait) && !admits(wait - Nanos(1))),
            _ => prop_assert!(!admits(Nanos::HORIZON - now)),
        }
    }

    #[test]
    fn a_request_from_the_past_gains_nothing((config, mut trace) in with_trace(ALL)) {
        trace.chunks_mut(3).for_each(<[_]>::reverse);
        let (mut limiter, mut latest) = (config.start(run(0, Nanos::HORIZON)), Nanos::ZERO);
        for (now, cost) in trace {
            latest = latest.max(now);
            let at_latest = limiter.check(latest, 0, cost);
            prop_assert!(!limiter.decide(now, 0, cost).is_admit() || at_latest.is_admit());
        }
    }

    #[test]
    fn a_config_tells_the_truth_about_delay_and_prints_as_its_spec((config, trace) in with_trace(&[ALL, &[PRODUCTS]].concat())) {
        for verdict in verdicts(&config, 0, &trace) {
            if let Verdict::Admit(wait) = verdict {
                prop_assert!(wait <= Nanos::HORIZON && (config.can_delay() || wait == Nanos::ZERO));
            }
        }
        prop_assert_eq!(&config.to_string().parse::<AlgorithmConfig>().unwrap(), &config);
    }

    #[test]
    fn a_batch_gets_the_verdicts_of_check_and_charge((config, trace) in with_trace(&[ALL, &[PRODUCTS]].concat())) {
        let (times, costs): (Vec<_>, Vec<_>) = trace.iter().copied().unzip();
        let keys: Vec<u32> = times.iter().map(|time| (time.0 % 3) as u32).collect();
        let open_ended = RunInfo::open_ended(Keys::Dense(3));
        let (mut limiter, mut expected) = (config.start(open_ended), BatchVerdicts::default());
        expected.fill(times.len(), |row| {
            let verdict = limiter.check(times[row], keys[row], costs[row]);
            if verdict.is_admit() || config.counts_rejected() {
                limiter.charge(times[row], keys[row], costs[row]);
            }
            verdict
        });
        let mut batch = BatchVerdicts::default();
        let mut limiter = config.start(RunInfo { horizon: times[times.len() - 1], ..open_ended });
        limiter.decide_all(&times, &Column::from(keys), &Column::from(costs), &mut batch);
        prop_assert_eq!(format!("{batch:?}"), format!("{expected:?}"));
    }
}

#[test]
fn an_interval_refill_can_count_from_each_buckets_first_request() {
    let admitted = |options: &str| {
        let spec = format!("token-bucket rate=3/m refill=interval {options}");
        let mut limiter = parse(&spec).start(RunInfo::open_ended(Keys::Dense(2)));
        limiter.decide(Nanos::ZERO, 1, 1);
        [59, 61, 118, 119].map(|second| {
            (0..3)
                .filter(|_| limiter.decide(Nanos::from_secs(second), 0, 1).is_admit())
                .count()
        })
    };
    assert_eq!(admitted("align=first-request"), [3, 0, 0, 3]);
    assert_eq!(admitted(""), [3, 3, 0, 0]);
}

#[test]
fn nginx_forgets_an_idle_key_only_when_a_new_one_comes() {
    let at_61s = |with_newcomer: bool| {
        let mut limiter = parse("nginx rate=1r/m").start(RunInfo::open_ended(Keys::Dense(2)));
        limiter.decide(Nanos::ZERO, 0, 1);
        if with_newcomer {
            limiter.decide(Nanos::MINUTE, 1, 1);
        }
        limiter.decide(Nanos::from_secs(61), 0, 1).is_admit()
    };
    assert!(at_61s(true));
    assert!(!at_61s(false));
}

#[test]
fn haproxy_ends_an_odd_period_a_millisecond_early() {
    // The second period starts at 2 ms, not 3, so at 4 ms the first one's 2 requests weigh 0, not 1.
    let trace = [0, 0, 4, 4, 4].map(|millis| (Nanos::from_millis(millis), 1));
    let verdicts = verdicts(&parse("haproxy limit=2 window=3ms"), 0, &trace);
    let admitted: Vec<bool> = verdicts.into_iter().map(Verdict::is_admit).collect();
    assert_eq!(admitted, [true, true, true, true, false]);
}

#[test]
fn reasons_are_in_each_limiters_own_terms() {
    for (spec, sent, cost, reason) in [
        (
            "counter limit=2 window=1m",
            2,
            1,
            "2 of 2 used in the window that ends in 1m",
        ),
        (
            "sliding-log limit=5 window=1s",
            4,
            2,
            "4 of 5 used in the last 1s; needs 2",
        ),
        (
            "sliding-log limit=5 window=1s",
            0,
            6,
            "never fits: cost 6 is above the limit of 5",
        ),
        (
            "bucketed-window limit=5 window=1s",
            1,
            1,
            "1 of 5 used in the last 2 slices of 500ms",
        ),
        (
            "leaky-bucket rate=1/s queue=2",
            3,
            1,
            "the queue of 2 is full: 3 still to drain",
        ),
        ("gcra rate=10/s", 8, 3, "2 of 10 tokens left; needs 3"),
        (
            "guava rate=2/s",
            1,
            1,
            "next free in 500ms, over max_wait; 0 of 2 permits stored",
        ),
        (
            "nginx rate=10r/s",
            1,
            1,
            "excess 1 with no burst: requests must be 100ms apart",
        ),
        (
            "nginx rate=10r/s burst=20",
            21,
            1,
            "excess 21 is over burst=20",
        ),
        (
            "haproxy limit=2 window=1s",
            4,
            1,
            "rate 5 is over 2: 5 in this period, 0 of the last one's 0; denials count",
        ),
    ] {
        let mut limiter = parse(spec).start(RunInfo::open_ended(Keys::Global));
        for _ in 0..sent {
            limiter.decide(Nanos::ZERO, 0, 1);
        }
        assert_eq!(limiter.explain(Nanos::ZERO, 0, cost), reason);
    }
}

#[test]
fn senseless_settings_are_refused_by_name() {
    for (spec, key, cause) in [
        ("counter limit=0 window=1s", "limit", "above zero"),
        (
            "sliding-log limit=1000000000000001 window=1s",
            "limit",
            "10^15",
        ),
        (
            "sliding-window limit=1 window=0",
            "window",
            "longer than zero",
        ),
        (
            "bucketed-window limit=1 window=1ns",
            "buckets",
            "nanosecond",
        ),
        ("leaky-bucket rate=1/s", "queue", "missing"),
        ("token-bucket rate=1/s burst=0", "burst", "above zero"),
        (
            "token-bucket rate=1/s max_wait=always",
            "max_wait",
            "`forever`",
        ),
        ("guava rate=1/s warmup=0", "warmup", "longer than zero"),
        ("guava rate=1/s warmup=999ns", "warmup", "microseconds"),
        ("nginx rate=0.5r/s", "rate", "whole number"),
        ("nginx rate=100r/h", "rate", "a second or a minute"),
        (
            "nginx rate=1r/s burst=5 delay=2 nodelay",
            "delay",
            "not both",
        ),
        (
            "haproxy limit=1 window=1500us",
            "window",
            "whole milliseconds",
        ),
        ("haproxy limit=1 window=25d", "window", "24.8 days"),
        ("none rate=1/s", "rate", "unknown key"),
    ] {
        let error = spec.parse::<AlgorithmConfig>().unwrap_err().to_string();
        assert!(
            error.contains(&format!("`{key}`")) && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_bucket_or_a_counter_keeps_one_word_for_a_key() {
    struct FitsAnAtomic;

    impl Visitor for FitsAnAtomic {
        type Output = bool;

        fn visit<A: Algorithm>(self, _: A) -> bool {
            false
        }

        fn visit_word<A: Algorithm<State = u64>>(self, _: A) -> bool {
            true
        }
    }

    let fits = |spec, horizon| parse(spec).visit(run(0, horizon), FitsAnAtomic);
    assert!(fits("token-bucket rate=100/m", Nanos::HORIZON));
    assert!(fits("fixed-window limit=100 window=1m", Nanos::HORIZON));
    assert!(fits("leaky-bucket rate=7/s queue=10", Nanos::DAY));
    assert!(fits("token-bucket rate=7/s", Nanos::DAY));
    assert!(!fits("token-bucket rate=7/s", Nanos::HORIZON));
}
