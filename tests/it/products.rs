//! Products in their own settings: what the recordings in `recordings.rs` do not show.

use limsim::limiter::snippet::{Input, Placement, ServerKey};
use limsim::limiter::{AlgorithmConfig, Keys, RunInfo, Verdict};
use limsim::units::Nanos;

use crate::limiters::parse;
use crate::support::{Sandbox, csv_rows, repo};

/// A SPEC of each product that rejects within 700 requests at once, words of its reason then, and a
/// line of its own configuration.
const EXAMPLES: [(&str, &str, &str); 18] = [
    (
        "bucket4j capacity=5 refill=5/1m",
        "0 of 5 tokens available",
        ".refillGreedy(5L, Duration.ofMillis(60000L))",
    ),
    (
        "drf rate=5/month",
        "5 of 5 requests in the history of the last 1m",
        "rate = '5/minute'",
    ),
    (
        "envoy max_tokens=5 fill_interval=1m",
        "0 of 5 max_tokens left",
        "tokens_per_fill: 1, fill_interval: 60s",
    ),
    (
        "express-rate-limit",
        "5 of 5 hits used",
        "windowMs: 60000, limit: 5",
    ),
    (
        "ingress-nginx limit_rps=1 limit_rpm=60",
        "limit_rps: excess 6 is over burst=5",
        "io/limit-rpm: '60'",
    ),
    (
        "kong second=5 minute=40",
        "second: 5 of 5 used",
        "second: 5\n    minute: 40",
    ),
    (
        "laravel",
        "60 of 60 attempts used",
        "Limit::perMinutes(1, 60)",
    ),
    (
        "nestjs-throttler ttl=1m limit=5",
        "blocked for another 1m",
        "ttl: 60000, limit: 5, blockDuration: 60000",
    ),
    (
        "rack-attack limit=5 period=20s",
        "in the period that ends in 20s",
        "limit: 5, period: 20",
    ),
    (
        "rate-limiter-flexible points=5 duration=1",
        "over 5 points consumed",
        "points: 5, duration: 1,",
    ),
    (
        "resilience4j limit_refresh_period=1s",
        "the refresh takes 6s, over timeout_duration",
        ".limitForPeriod(50)",
    ),
    (
        "resty-limit-count count=5 time_window=1m",
        "in the time_window that ends in 1m",
        "new('limits', 5, 60)",
    ),
    (
        "resty-limit-req rate=0.5 burst=2",
        "excess 3 is over burst=2",
        "new('limits', 0.5, 2)",
    ),
    (
        "sentinel count=20 behavior=warm-up",
        "6 of 6 QPS used while warming up",
        ".setControlBehavior(1)",
    ),
    (
        "spring-cloud-gateway replenish_rate=1 burst_capacity=5",
        "of the burst_capacity",
        "burstCapacity: 5",
    ),
    (
        "throttled max_rate=1/s max_burst=4",
        "0 of 5 remaining",
        "MaxBurst: 4",
    ),
    (
        "traefik average=6 period=1m burst=5",
        "over Traefik's longest delay",
        "period: 60s",
    ),
    (
        "upstash tokens=5 window=1m",
        "blocked by the ephemeral cache",
        "slidingWindow(5, '60000 ms')",
    ),
];

/// How many of `count` requests are admitted at each of the given milliseconds.
fn admitted<const N: usize>(spec: &str, count: usize, millis: [u64; N]) -> [usize; N] {
    let mut limiter = parse(spec).start(RunInfo::open_ended(Keys::Dense(2)));
    millis.map(|now| {
        let admits = |_: &usize| limiter.decide(Nanos::from_millis(now), 0, 1).is_admit();
        (0..count).filter(admits).count()
    })
}

#[test]
fn each_product_explains_and_prints_itself_in_its_own_words() {
    assert_eq!(
        EXAMPLES.map(|(spec, ..)| parse(spec).name()),
        AlgorithmConfig::PRODUCTS
    );
    for (spec, reason, line) in EXAMPLES {
        let config = parse(spec);
        let mut limiter = config.start(RunInfo::open_ended(Keys::Global));
        for _ in 0..700 {
            limiter.decide(Nanos::ZERO, 0, 1);
        }
        let given = limiter.explain(Nanos::ZERO, 0, 1);
        assert!(given.contains(reason), "{spec}: {given}");

        let by_address = Placement {
            key: ServerKey(vec![vec![Input::Address]]),
            ..Placement::default()
        };
        let snippet =
            (config.snippet(&by_address)).or_else(|_| config.snippet(&Placement::default()));
        let printed = snippet.unwrap().lines.join("\n");
        assert!(printed.contains(line), "{spec}:\n{printed}");
    }
}

#[test]
fn a_key_that_the_product_cannot_count_by_is_not_printed() {
    let by_cookie = Placement {
        key: ServerKey(vec![vec![Input::Cookie("id".into())]]),
        ..Placement::default()
    };
    for spec in [
        "traefik average=1",
        "kong second=1",
        "sentinel count=1",
        "ingress-nginx limit_rps=1",
    ] {
        assert!(parse(spec).snippet(&by_cookie).is_err(), "{spec}");
    }
}

#[test]
fn the_products_own_spellings_and_units_are_read() {
    for (own, plain) in [
        (
            "envoy maxTokens=5 fillInterval=1s",
            "envoy max_tokens=5 fill_interval=1s",
        ),
        (
            "express-rate-limit windowMs=900000 max=7",
            "express-rate-limit window=900000ms limit=7",
        ),
        (
            "laravel maxAttempts=5 decayMinutes=2",
            "laravel max_attempts=5 decay=2m",
        ),
        (
            "nestjs-throttler ttl=100 limit=1 blockDuration=3",
            "nestjs-throttler ttl=100ms limit=1 block_duration=3ms",
        ),
        (
            "resilience4j timeoutDuration=PT0.25S",
            "resilience4j timeout_duration=0.25s",
        ),
        (
            "sentinel count=5 warmUpPeriodSec=3",
            "sentinel count=5 warm_up_period=3s",
        ),
        (
            "throttled MaxRate=1/s MaxBurst=2",
            "throttled max_rate=1/s max_burst=2",
        ),
        (
            "ingress-nginx nginx.ingress.kubernetes.io/limit-rpm=3",
            "ingress-nginx limit_rpm=3",
        ),
        ("kong config.minute=5 second=1", "kong second=1 minute=5"),
        ("ingress-nginx limit-rps=3", "ingress-nginx limit_rps=3"),
    ] {
        assert_eq!(parse(own).to_string(), plain);
    }
    assert!(parse("sentinel count=5 controlBehavior=2").can_delay());
}

#[test]
fn what_the_product_refuses_or_limsim_does_not_model_is_named() {
    for (spec, cause) in [
        ("envoy max_tokens=1 fill_interval=49ms", "at least 50ms"),
        (
            "envoy maxTokens=1 max_tokens=1 fill_interval=1s",
            "`max_tokens` is given twice",
        ),
        ("envoy max_token=1", "did you mean `max_tokens`?"),
        (
            "express-rate-limit skipFailedRequests",
            "`skipFailedRequests` is a setting of express-rate-limit, but it is not modelled",
        ),
        ("express-rate-limit window=60", "needs a unit"),
        ("kong config.minute=5 minute=6", "`minute` is given twice"),
        ("kong config.minuet=5", "did you mean `minute`?"),
        ("kong month=5", "not modelled"),
        ("kong", "needs one of"),
        ("kong second=20 hour=10", "at least the limit of `second`"),
        ("drf rate=5/10s", "starts with s, m, h or d"),
        ("rack-attack limit=1 period=1500ms", "steps of 1s"),
        (
            "spring-cloud-gateway replenishRate=5 burstCapacity=4",
            "at least the `replenish_rate`",
        ),
        ("bucket4j capacity=1 refill=2/ns", "1 token a nanosecond"),
        (
            "upstash limiter=tokenBucket tokens=1 window=1s",
            "only `sliding-window` is modelled",
        ),
        ("sentinel count=5 controlBehavior=3", "not modelled"),
    ] {
        let error = spec.parse::<AlgorithmConfig>().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_limit_of_zero_means_what_it_does_in_the_product() {
    assert_eq!(admitted("express-rate-limit limit=0", 9, [0]), [0]);
    assert_eq!(
        admitted("envoy max_tokens=0 fill_interval=1s", 9, [0, 5_000]),
        [0, 0]
    );
    assert_eq!(admitted("laravel max_attempts=0", 9, [0]), [1]);
    assert_eq!(admitted("traefik average=0", 9, [0]), [9]);
    assert_eq!(
        admitted(
            "rate-limiter-flexible points=2 duration=0",
            9,
            [0, 99_000_000]
        ),
        [2, 0]
    );
}

#[test]
fn initial_tokens_above_the_capacity_keep_until_they_are_spent() {
    let spec = "bucket4j capacity=5 refill=1/s initial_tokens=12";
    assert_eq!(admitted(spec, 9, [0, 60_000, 120_000]), [9, 5, 5]);
    assert_eq!(admitted(spec, 4, [0, 60_000, 60_000, 60_000]), [4, 4, 4, 0]);
}

#[test]
fn a_sentinel_rule_counts_all_clients_of_a_log_together() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", "time,client\n0.1,a\n0.2,b\n0.3,c\n");
    let args = [
        "replay",
        "log.csv",
        "-l",
        "sentinel count=2",
        "--format",
        "csv",
    ];
    assert_eq!(
        csv_rows(&sandbox.limsim(&args).exits(0).stdout)[0]["rejected"],
        "1"
    );
}

#[test]
fn a_cost_above_the_capacity_can_borrow() {
    let verdict = |spec, cost| {
        parse(spec)
            .start(RunInfo::open_ended(Keys::Global))
            .decide(Nanos::ZERO, 0, cost)
    };
    let bucket = "bucket4j capacity=2 refill=1/s max_wait=3s";
    assert_eq!(verdict(bucket, 5), Verdict::Admit(Nanos::from_secs(3)));
    assert!(!verdict(bucket, 6).is_admit());
}

/// Its template writes `rate=Nr/s` or `rate=Nr/m`, and `burst=` N times the multiplier with `nodelay`.
#[test]
fn ingress_nginx_is_the_limit_req_lines_of_its_template() {
    let times = [0, 150, 1_000, 30_000, 61_000];
    for (annotations, line) in [
        ("limit_rps=10", "rate=10r/s burst=50"),
        ("limit_rpm=7 limit_burst_multiplier=2", "rate=7r/m burst=14"),
    ] {
        let expected = admitted(&format!("nginx {line} nodelay"), 99, times);
        assert_eq!(
            admitted(&format!("ingress-nginx {annotations}"), 99, times),
            expected
        );
    }
    // What the zone of a second rejects does not count in the zone of a minute, which holds 16.
    let both = admitted(
        "ingress-nginx limit_rps=2 limit_rpm=3",
        99,
        [0, 9_000, 18_000],
    );
    assert_eq!(both, [11, 5, 0]);
}

#[test]
fn the_table_of_products_has_valid_specs_and_the_versions_that_list_gives() {
    let page = std::fs::read_to_string(repo("docs/which-algorithm.md")).unwrap();
    let rows = page
        .lines()
        .map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
    let mut missing = AlgorithmConfig::PRODUCTS.to_vec();
    for row in rows.filter(|row| row.len() == 6 && row[2].starts_with('`')) {
        let name = parse(row[2].trim_matches('`')).name();
        if let Some(index) = missing.iter().position(|product| *product == name) {
            missing.remove(index);
            let recorded = match row[4] {
                "" => "has not been recorded".into(),
                version => format!("recorded from version {version}."),
            };
            Sandbox::new()
                .limsim(&["list", name])
                .exits(0)
                .says(&recorded);
        }
    }
    assert_eq!(missing, [""; 0]);
}

#[test]
fn list_shows_every_name_and_the_keys_of_one() {
    let list = |args: &[&str]| {
        let args = [&["list", "--format", "csv"], args].concat();
        csv_rows(&Sandbox::new().limsim(&args).exits(0).stdout)
    };
    let all = list(&[]);
    for (kind, name) in [
        ("algorithm", "token-bucket"),
        ("product", "nginx"),
        ("product", "traefik"),
        ("stage", "breaker"),
        ("shape", "burst"),
        ("log format", "Caddy JSON log"),
    ] {
        assert!(
            all.iter()
                .any(|row| row["kind"] == kind && row["name"] == name),
            "{name}"
        );
    }
    assert!(all.iter().all(|row| !row["summary"].is_empty()));
    assert!(
        list(&["products"])
            .iter()
            .all(|row| row["kind"] == "product")
    );
    let defaults: Vec<_> = (list(&["Traefik"]).iter())
        .map(|row| format!("{} {}", row["key"], row["default"]))
        .collect();
    assert_eq!(defaults, ["average required", "period 1s", "burst 1"]);
    Sandbox::new()
        .limsim(&["list", "trafik"])
        .exits(2)
        .says("did you mean `traefik`?");
}

#[test]
fn tune_prints_the_winner_as_the_products_own_config() {
    let log = repo("scenarios/access.log");
    let spec = "envoy tokensPerFill=3 fillInterval=1s";
    let args = [
        "tune",
        log.to_str().unwrap(),
        "-l",
        spec,
        "--vary",
        "maxTokens=5,50",
        "--require",
        "rejected<=300",
    ];
    let tuned = Sandbox::new().limsim(&args).exits(0);
    tuned.says("token_bucket: {max_tokens: 50, tokens_per_fill: 3, fill_interval: 1s}");
}

#[test]
fn worst_finds_the_pauses_and_blocks_that_beat_a_limit() {
    for (spec, span, released) in [
        ("traefik average=6 period=1m burst=5", "1m", "30"),
        (
            "nestjs-throttler ttl=1m limit=10 block_duration=10s",
            "1m",
            "70",
        ),
        ("kong second=5 minute=40", "1m", "80"),
        ("sentinel count=20 behavior=warm-up", "10s", "200"),
        ("laravel max_attempts=10", "1m", "20"),
    ] {
        let args = ["worst", "-l", spec, "--span", span, "--format", "csv"];
        let rows = csv_rows(&Sandbox::new().limsim(&args).exits(0).stdout);
        assert_eq!(rows[0]["max_released"], released, "{spec}");
    }
}
