//! `limsim bench`, and limiters under contention. Nothing here depends on how long anything takes.

use std::collections::BTreeSet;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use limsim::commands::bench::DEFAULT_LIMITERS;
use limsim::commands::worst::{Bound, most_released};
use limsim::limiter::shared::{Atomic, Locked, Shared};
use limsim::limiter::table::{Hashed, Interned, Table};
use limsim::limiter::{Algorithm, AlgorithmConfig, Key, Keys, RunInfo, Visitor};
use limsim::units::{Nanos, Period};

use crate::support::{Finished, Row, Sandbox, csv_rows};

const THREADS: u32 = 4;
const KEYS: u32 = 3;
const REQUESTS_PER_THREAD: u32 = 30_000;

/// Each admits about half of a key's requests, so that threads race both for room and at the limit.
const STRESSED: [&str; 11] = [
    "fixed-window limit=20000 window=1s",
    "fixed-window limit=20000 window=1s count_rejected",
    "fixed-window limit=20000 window=1s align=first-request",
    "sliding-log limit=20000 window=1s",
    "sliding-window limit=20000 window=1s",
    "bucketed-window limit=20000 window=1s",
    "leaky-bucket rate=10000/s queue=20000",
    "token-bucket rate=10000/s burst=20000",
    "guava rate=10000/s max_wait=2s",
    "nginx rate=10000r/s burst=20000 nodelay",
    "haproxy limit=20000 window=1s",
];

#[derive(Debug, Clone, Copy)]
enum Way {
    Mutex,
    Sharded,
    ShardedHashed,
    Atomic,
}

/// Threads that hammer a limiter, on a common clock that moves by `step` with each request.
struct Stress {
    way: Way,
    step: Nanos,
}

/// How many requests of each key were admitted.
type Admitted = [u64; KEYS as usize];

impl Stress {
    fn hammer(&self, limiter: impl Shared) -> Admitted {
        let (barrier, clock) = (Barrier::new(THREADS as usize), AtomicU64::new(0));
        let work = || {
            let mut admitted = Admitted::default();
            barrier.wait();
            for key in (0..KEYS).cycle().take(REQUESTS_PER_THREAD as usize) {
                let now = Nanos(clock.fetch_add(self.step.0, Relaxed));
                admitted[key as usize] += u64::from(limiter.decide(now, key.into(), 1).is_admit());
            }
            admitted
        };
        let each: Vec<Admitted> = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..THREADS).map(|_| scope.spawn(work)).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap())
                .collect()
        });
        std::array::from_fn(|key| each.iter().map(|admitted| admitted[key]).sum())
    }
}

impl Visitor for Stress {
    type Output = Option<Admitted>;

    fn visit<A: Algorithm>(self, algorithm: A) -> Self::Output {
        let new = A::State::default();
        Some(match self.way {
            Way::Mutex => self.hammer(Locked::<A, Interned<_>>::mutex(algorithm, KEYS, &new)),
            Way::Sharded => self.hammer(Locked::<A, Interned<_>>::sharded(algorithm, KEYS, &new)),
            // Two keys are known, and threads race to add the third.
            Way::ShardedHashed => self.hammer(Locked::<A, Hashed<_>>::sharded(algorithm, 2, &new)),
            Way::Atomic => return None,
        })
    }

    fn visit_word<A: Algorithm<State = u64>>(self, algorithm: A) -> Self::Output {
        match self.way {
            Way::Atomic => Some(self.hammer(Atomic::new(algorithm, KEYS, 0))),
            _ => self.visit(algorithm),
        }
    }
}

const RUN: RunInfo = RunInfo {
    keys: Keys::Dense(KEYS),
    origin: Nanos::ZERO,
    horizon: Nanos::HOUR,
};

fn stress(config: &AlgorithmConfig, step: Nanos) -> impl Iterator<Item = (Way, u64)> {
    let ways = [Way::Mutex, Way::Sharded, Way::ShardedHashed, Way::Atomic];
    ways.into_iter().flat_map(move |way| {
        let admitted = config.visit(RUN, Stress { way, step });
        admitted
            .into_iter()
            .flatten()
            .map(move |count| (way, count))
    })
}

#[test]
fn a_hashed_table_keeps_every_state_as_it_grows() {
    let keys = || (0..5_000u64).map(|key| key << 20).chain([u64::MAX]);
    let mut table = Hashed::<u64>::with_room(0);
    for key in keys() {
        assert_eq!(std::mem::replace(table.state(key, 0), key ^ 1), 0);
    }
    assert!(keys().all(|key| *table.state(key, 0) == key ^ 1));
}

#[test]
fn at_one_instant_threads_get_exactly_what_one_caller_would() {
    let (requests, mut atomics) = (THREADS * REQUESTS_PER_THREAD / KEYS, 0);
    for spec in STRESSED {
        let config: AlgorithmConfig = spec.parse().unwrap();
        let (mut alone, key): (_, Key) = (config.start(RUN), 0);
        let admits = |_: &u32| alone.decide(Nanos::ZERO, key, 1).is_admit();
        let limit = (0..requests).filter(admits).count() as u64;
        assert!((20_000..=20_001).contains(&limit), "{spec}: {limit}");
        for (way, admitted) in stress(&config, Nanos::ZERO) {
            assert_eq!(admitted, limit, "{spec}, {way:?}");
            atomics += u32::from(matches!(way, Way::Atomic));
        }
    }
    assert_eq!(atomics, 4 * KEYS);
}

#[test]
fn times_that_arrive_out_of_order_get_no_more_than_the_limit() {
    let step = Nanos(2_000);
    let elapsed = step.saturating_mul((THREADS * REQUESTS_PER_THREAD).into());
    for spec in STRESSED {
        let config: AlgorithmConfig = spec.parse().unwrap();
        // The run lies within the first window, and what is queued at its end leaves within 2 s.
        let most = match config.nominal().unwrap().count.try_into().unwrap() {
            20_000 => 20_000,
            _ if config.can_delay() => released(&config, elapsed + Nanos::from_secs(2)),
            10_000u64 => released(&config, elapsed),
            other => panic!("{spec} has a count of {other}"),
        };
        assert!(most < (THREADS * REQUESTS_PER_THREAD / KEYS).into());
        for (way, admitted) in stress(&config, step) {
            assert!(
                (20_000..=most).contains(&admitted),
                "{spec}, {way:?}: {admitted} of {most}"
            );
        }
    }
}

fn released(config: &AlgorithmConfig, span: Nanos) -> u64 {
    match most_released(config, Period::new(span).unwrap()).released {
        Bound::Finite(count) => count as u64,
        Bound::Unbounded => panic!("{config} has no limit"),
    }
}

fn bench(sandbox: &Sandbox, args: &[&str]) -> Finished {
    sandbox.limsim(&[&["bench", "--time", "1ms"], args].concat())
}

fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

#[test]
fn every_combination_that_exists_has_one_row() {
    let sandbox = Sandbox::new();
    bench(&sandbox, &["--threads", "2,1,2", "--keys", "1,100"])
        .exits(0)
        .says("One thread, with the time passed in")
        .says("Shared by 2 threads");
    let text = sandbox.read("results/bench/bench.csv");
    assert!(text.starts_with("algorithm,sharing,threads,keys,ns_per_decision,bytes_per_key,"));

    let rows = csv_rows(&text);
    let identity =
        |row: &Row| ["algorithm", "sharing", "threads", "keys"].map(|column| row[column].clone());
    assert_eq!(
        rows.iter().map(identity).collect::<BTreeSet<_>>().len(),
        rows.len()
    );
    assert_eq!(rows.len(), 2 * (9 * (1 + 2 + 2) + 3 * 2));
    for row in &rows {
        let (sharing, is_keyed) = (row["sharing"].as_str(), row["keys"] != "1");
        assert!(sharing != "none" || row["threads"] == "1");
        for (prefix, exists) in [
            ("", true),
            ("reject_", true),
            ("hashed_", is_keyed && sharing != "atomic"),
            ("tasks_", sharing != "none"),
        ] {
            let cell = row[&format!("{prefix}ns_per_decision")].parse::<f64>();
            assert_eq!(cell.is_ok_and(|ns| ns > 0.0), exists, "{prefix} {row:?}");
        }
        assert!(number(row, "p99_ns") <= number(row, "p999_ns"));
    }
    let picture = std::fs::read(sandbox.path("results/bench/bench.png")).unwrap();
    assert!(picture.starts_with(b"\x89PNG"));
    let machine: serde_json::Value = sandbox.read("results/bench/machine.json").parse().unwrap();
    assert!(machine["cores"].as_u64().unwrap() >= 1);
}

#[test]
fn the_defaults_cover_every_algorithm() {
    let covered = DEFAULT_LIMITERS.map(|spec| spec.parse::<AlgorithmConfig>().unwrap().name());
    let others: Vec<_> = AlgorithmConfig::ALGORITHMS
        .iter()
        .map(|names| names[0])
        .filter(|name| !covered.contains(name))
        .collect();
    assert_eq!(others, ["none"]);
}

/// The command fails if a single decision leaves the path that is being timed.
#[test]
fn awkward_settings_stay_on_their_paths() {
    let specs = [
        "none",
        "fixed-window limit=1 window=1ns",
        "fixed-window limit=1000000000000000 window=1ms count_rejected",
        "fixed-window limit=3 window=1d align=first-request",
        "sliding-log limit=1 window=1h count_rejected",
        "sliding-window limit=1 window=1s count_rejected",
        "bucketed-window limit=7 window=1s buckets=3",
        "leaky-bucket rate=7/m queue=0",
        "token-bucket rate=1/d",
        "token-bucket rate=999999937/s",
        "token-bucket rate=0.5/s max_wait=5s refill=interval",
        "token-bucket rate=100/m burst=10 refill=interval",
        "token-bucket rate=100/m refill=interval align=first-request",
        "guava rate=5/s warmup=10s",
        "guava rate=300000/s max_wait=1ms",
        "nginx rate=5000r/s",
        "nginx rate=1r/m burst=5 delay=2",
        "haproxy limit=1 window=10s",
        "bucket4j capacity=5 refill=5/s initial_tokens=0 max_wait=1s",
        "ingress-nginx limit_rps=5 limit_rpm=100",
        "kong second=5 minute=40",
        "nestjs-throttler ttl=1s limit=5",
        "rate-limiter-flexible points=5 duration=1s block_duration=2s exec_evenly",
        "resty-limit-req rate=0.7 burst=3",
        "sentinel count=20 behavior=warm-up",
        "sentinel count=7 behavior=rate-limiter",
        "traefik average=6 period=1m burst=5",
        "upstash tokens=10 window=1s",
    ];
    for spec in specs {
        let args = [
            "-l",
            spec,
            "--threads",
            "2",
            "--keys",
            "1,7",
            "--format",
            "csv",
        ];
        let rows = csv_rows(&bench(&Sandbox::new(), &args).exits(0).stdout);
        assert!(rows.len() >= 6, "{spec}");
        for row in rows {
            assert_eq!(
                row["reject_ns_per_decision"].is_empty(),
                spec == "none",
                "{spec}"
            );
        }
    }
}

#[test]
fn bytes_are_those_of_a_key_at_its_limit() {
    let sandbox = Sandbox::new();
    let args = [
        ["-l", "token-bucket rate=100/m"],
        ["-l", "token-bucket rate=999999937/s name=wide"],
        ["-l", "sliding-log limit=100 window=1m"],
        ["-l", "sliding-log limit=200 window=1m"],
        ["--keys", "1000"],
        ["--threads", "1"],
        ["--out", "out"],
    ];
    bench(&sandbox, args.as_flattened()).exits(0);
    let rows = sandbox.csv("out/bench.csv");
    let bytes = |algorithm: &str, sharing: &str, column| {
        let is_it = |row: &&Row| row["algorithm"] == algorithm && row["sharing"] == sharing;
        rows.iter().find(is_it).map(|row| number(row, column))
    };
    let plain = |algorithm, sharing| bytes(algorithm, sharing, "bytes_per_key");
    assert_eq!(plain("token-bucket", "none"), Some(8.0));
    assert_eq!(plain("token-bucket", "atomic"), Some(8.0));
    assert_eq!(plain("wide", "none"), Some(16.0));
    assert!(plain("wide", "mutex") > Some(16.0));
    assert_eq!(plain("wide", "atomic"), None);
    assert!(bytes("token-bucket", "none", "hashed_bytes_per_key") > Some(16.0));
    let [shorter, longer] = ["sliding-log", "sliding-log-2"].map(|log| plain(log, "none").unwrap());
    assert_eq!(longer - shorter, 100.0 * 8.0);
}

#[test]
fn what_cannot_be_measured_is_named() {
    let sandbox = Sandbox::new();
    let log = [
        "-l",
        "sliding-log limit=1000 window=1m",
        "--sharing",
        "none",
    ];
    bench(&sandbox, &log)
        .exits(0)
        .says("sliding-log with 1,000,000 keys is left out");
    let endless = ["-l", "guava rate=5/s max_wait=forever", "--keys", "1"];
    bench(&sandbox, &endless).exits(0);
    let huge = [
        "-l",
        "haproxy limit=4000000000 window=1s",
        "--keys",
        "1",
        "--sharing",
        "none",
    ];
    bench(&sandbox, &huge)
        .exits(0)
        .says("the reject path of haproxy is left out");
}

#[test]
fn more_threads_than_cores_get_a_warning() {
    let threads = (limsim::commands::bench::machine::cores() + 1).to_string();
    let args = ["-l", "none", "--keys", "1", "--threads", &threads];
    let sandbox = Sandbox::new();
    assert!(
        bench(&sandbox, &args)
            .exits(0)
            .stderr
            .contains("fewer cores")
    );
    assert!(
        sandbox
            .read("results/bench/machine.json")
            .contains("fewer cores")
    );
}

#[test]
fn timings_stay_out_of_an_exact_comparison() {
    let sandbox = Sandbox::new();
    for out in ["old", "new"] {
        let args = ["-l", "gcra rate=5/s", "--keys", "1", "--out", out];
        bench(&sandbox, &args).exits(0);
    }
    sandbox
        .limsim(&["compare", "old", "new"])
        .exits(2)
        .says("all timings");
}

#[test]
fn bad_input_is_refused_before_anything_is_written() {
    let sandbox = Sandbox::new();
    for (args, cause) in [
        (&["--threads", "0"][..], "--threads"),
        (&["--threads", "-1"], "not in 1..="),
        (&["--keys", "0"], "--keys"),
        (&["--keys", "99999999999"], "--keys"),
        (&["--time", "0"], "--time"),
        (&["--time", "2h"], "at most 1h"),
        (&["--sharing", "spinlock"], "sharded"),
        (&["-l", "token-buckit rate=5/s"], "token-bucket"),
        (
            &["-l", "token-bucket rate=5/s replicas=3"],
            "takes no `replicas`",
        ),
        (&["-l", "token-bucket rate=1/30d"], "too slow"),
        (
            &["-l", "none name=a", "-l", "none name=a"],
            "two limiters are named `a`",
        ),
        (
            &["-l", "guava rate=5/s", "--sharing", "atomic"],
            "nothing is left",
        ),
    ] {
        sandbox
            .limsim(&[&["bench"], args].concat())
            .exits(2)
            .says(cause);
    }
    assert!(!sandbox.path("results").exists());
}

#[test]
fn the_help_names_the_default_folder() {
    Sandbox::new()
        .limsim(&["bench", "--help"])
        .exits(0)
        .says("results/bench]");
}
