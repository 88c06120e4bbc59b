//! Adaptive limits, resilience4j's breaker and client throttling.

use itertools::Itertools;
use limsim::metrics::LayerEvent;
use limsim::sim::{Decision, FinalVerdict};
use limsim::units::Nanos;

use crate::simulated::{Run, decisions, scenario};
use crate::support::{Sandbox, csv_rows, repo};

/// A SPEC as a `[[limiter]]` table.
fn limiter(spec: &str) -> String {
    let pairs = format!("algorithm={spec}");
    let keys = pairs
        .split(' ')
        .map(|pair| pair.replacen('=', "='", 1) + "';");
    format!("[[limiter]]; {}", keys.format(" "))
}

/// The reason for each attempt, after `+` if it was admitted and `-` if not.
fn verdicts(text: &str) -> Vec<String> {
    let verdict = |decision: Decision| match decision.verdict {
        FinalVerdict::Admit(_) => format!("+{}", decision.reason),
        FinalVerdict::Reject(_) => format!("-{}", decision.reason),
    };
    decisions(&scenario(text))
        .into_iter()
        .map(verdict)
        .collect()
}

/// Requests that each come alone, at these milliseconds.
fn at(times: &[u32]) -> String {
    let burst = |time| format!("[[traffic]]; shape='burst'; count=1; at='{time}ms';");
    times.iter().map(burst).collect()
}

#[test]
fn every_verdict_and_state_matches_the_real_library() {
    let files = repo("tests/recordings/overload").read_dir().unwrap();
    let files = files.map(|entry| entry.unwrap().path()).collect_vec();
    assert_eq!(files.len(), 10);
    for file in files {
        let text = std::fs::read_to_string(&file).unwrap();
        let (header, table) = text.split_at(text.find("time,cost").unwrap());
        let setting = |key: &str| {
            header
                .lines()
                .find_map(|line| line.strip_prefix(&format!("# {key}: ")))
                .unwrap()
        };
        let (rows, sandbox) = (csv_rows(table), Sandbox::new());
        let requests = rows
            .iter()
            .map(|row| format!("{},a,{}\n", row["time"], row["cost"]));
        sandbox.write(
            "requests.csv",
            format!("time,key,cost\n{}", requests.format("")),
        );
        let simulated = verdicts(&format!(
            "[[traffic]]; shape='trace'; file='{}'; {} [backend]; workers={}; service='{}'; per_cost=true",
            sandbox.path("requests.csv").display(),
            limiter(setting("limiter")),
            setting("workers"),
            setting("service"),
        ));
        for (number, (row, simulated)) in rows.iter().zip_eq(simulated).enumerate() {
            let sign = if row["decision"] == "admit" { '+' } else { '-' };
            let recorded = match row["state"].parse::<u32>() {
                Ok(limit) => format!("{sign}limit {limit},"),
                Err(_) => format!("{sign}{}", row["state"].replace('-', " ")),
            };
            assert!(
                simulated.starts_with(&recorded),
                "{file:?}, request {number}: {simulated}, recorded {recorded}"
            );
        }
    }
}

const AIMD: &str = "netflix-aimd name=limit initial_limit=10 min_limit=1 backoff_ratio=0.5";

#[test]
fn a_drop_or_a_timeout_cuts_an_adaptive_limit_and_an_error_does_not() {
    let last = |system: &str| {
        verdicts(&format!("{} {} {system}", at(&[0, 1, 500]), limiter(AIMD)))
            .pop()
            .unwrap()
    };
    let backend = "[backend]; workers=1; service='100ms';";
    assert_eq!(last(backend), "+limit 10, with 0 in flight");
    assert_eq!(
        last(&format!("{backend} [[fault]]; kind='outage'")),
        "+limit 10, with 0 in flight"
    );
    assert_eq!(
        last(&format!("{backend} queue=0")),
        "+limit 5, with 0 in flight"
    );
    assert_eq!(
        last(&format!("{backend} [client]; timeout='50ms'")),
        "+limit 2, with 0 in flight"
    );
    let quota = limiter("fixed-window name=quota limit=1 window=400ms");
    let run = Run::new(&format!(
        "duration='1s'; {} {} {quota} {backend} [[policy]]; layers=['limit', 'quota']",
        at(&[0, 1]),
        limiter(AIMD)
    ));
    let states = run.results.policies[0].layers[0].states.as_ref().unwrap();
    let whole_run = states.row(Nanos::ZERO, Nanos::SECOND).unwrap();
    assert_eq!(whole_run.at_end.limit(), Some(5.0));
}

#[test]
fn a_timeout_frees_a_callers_slot_at_once_and_a_servers_when_the_work_ends() {
    let rejected = |on_call: &str, on_service: &str| {
        let run = Run::new(&format!(
            "{} {} [backend]; workers=9; service='1ms'; calls=[{{to='db', timeout='10ms', layers=[{on_call}]}}]; \
             [[dependency]]; name='db'; workers=9; service='1s'; layers=[{on_service}]",
            at(&[0, 100]),
            limiter("netflix-aimd name=one initial_limit=1 min_limit=1 max_limit=1"),
        ));
        run.results.policies[0].layers[0].count(LayerEvent::Rejected, None)
    };
    assert_eq!((rejected("'one'", ""), rejected("", "'one'")), (0, 1));
}

#[test]
fn each_key_has_its_own_limit() {
    let system = |key| {
        let limit = limiter(&format!("netflix-vegas initial_limit=1{key}"));
        format!("{} {limit} [backend]; workers=9; service='1s'", at(&[0, 1]))
    };
    assert_eq!(Run::new(&system("")).figures(["rejected"]), [1.0]);
    assert_eq!(
        Run::new(&system(" key=client")).figures(["rejected"]),
        [0.0]
    );
}

const BREAKER: &str = "resilience4j-breaker sliding_window_size=2 wait_duration_in_open_state=1s \
                       permitted_number_of_calls_in_half_open_state=1";

#[test]
fn resilience4j_counts_a_timeout_once_and_opens_until_just_after_its_wait() {
    let system = format!(
        "{} {} [backend]; workers=9; service='20ms'; [client]; timeout='10ms'",
        at(&[0, 50, 1_060, 1_061, 1_062, 1_100]),
        limiter(BREAKER)
    );
    assert_eq!(
        verdicts(&system)[1..],
        [
            "+closed: 1 of 1 recent calls failed, 0 were slow",
            "-open for another 0s",
            "+half open: 0 of 1 permits taken",
            "-half open: 1 of 1 permits taken",
            "-open for another 971ms"
        ]
    );
}

#[test]
fn resilience4js_timers_take_turns_without_calls() {
    let spec = format!(
        "{BREAKER} automatic_transition_from_open_to_half_open_enabled=true max_wait_duration_in_half_open_state=500ms"
    );
    let last = |time| {
        verdicts(&format!(
            "{} {} [[fault]]; kind='outage'",
            at(&[0, 0, time]),
            limiter(&spec)
        ))
        .pop()
        .unwrap()
    };
    assert_eq!(last(1_000), "+half open: 0 of 1 permits taken");
    assert_eq!(last(1_600), "-open for another 900ms");
    assert_eq!(last(15_000 + 1_200), "+half open: 0 of 1 permits taken");
}

#[test]
fn settings_can_be_spelled_as_the_product_spells_them() {
    let system = |spec| {
        let traffic = at(&[0, 1, 500, 1_200, 2_600]);
        verdicts(&format!(
            "{traffic} {} [backend]; workers=1; service='20ms'",
            limiter(spec)
        ))
    };
    let own = system(
        "resilience4j-breaker sliding_window_type=time minimum_number_of_calls=2 slow_call_rate_threshold=50% \
         slow_call_duration_threshold=30ms wait_duration_in_open_state=2s",
    );
    let springs = system(
        "resilience4j-breaker slidingWindowType=TIME_BASED minimum-number-of-calls=2 slowCallRateThreshold=50 \
         slowCallDurationThreshold=30 waitDurationInOpenState=PT2S",
    );
    assert_eq!(own[2], "-open for another 1.54s");
    assert_eq!(own, springs);
    assert_eq!(
        system("netflix-gradient2 initialLimit=1")[1],
        "-limit 1, with 1 in flight"
    );
}

#[test]
fn a_throttle_leaves_a_slow_but_healthy_backend_alone() {
    let run = Run::new(&format!(
        "duration='2s'; [[traffic]]; shape='steady'; rate='500/s'; {} [backend]; workers=999; service='1s'",
        limiter("client-throttle")
    ));
    assert_eq!(run.figures(["rejected"]), [0.0]);
}

#[test]
fn limits_and_breakers_are_reported_over_time() {
    let text = format!(
        "duration='4s'; bin='1s'; [[traffic]]; shape='steady'; rate='10/s'; {} {} {} \
         [backend]; workers=9; service='1ms'; [[fault]]; kind='outage'; start='1s'; end='2s'",
        limiter("netflix-aimd initial_limit=2 min_limit=1"),
        limiter("breaker min_calls=5 window=500ms open_time=1.5s probes=1 error_ratio=100%"),
        limiter(BREAKER),
    );
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", text.replace(';', "\n"));
    sandbox.limsim(&["run", "s.toml"]).exits(0);
    let rows = sandbox.csv("results/s/states.csv");
    let column = |layer: &str, name: &str| {
        rows.iter()
            .filter(|row| row["layer"] == layer)
            .map(|row| &row[name])
            .join(" ")
    };
    assert_eq!(column("netflix-aimd", "limit"), "3 3 3 3");
    assert_eq!(column("breaker", "state"), "closed open closed closed");
    assert_eq!(column("breaker", "open_share"), "0 0.6 0.9 0");
    assert_eq!(
        column("resilience4j-breaker", "state"),
        "closed open closed closed"
    );
    assert!(sandbox.path("results/s/states.png").exists());
}
