//! `limsim worst`: its figures can be reached, and the exact ones cannot be beaten.

use std::collections::BTreeMap;

use limsim::commands::worst::{self, Bound, NoWitness};
use limsim::limiter::{AlgorithmConfig, Keys, MaxWait, RunInfo, Verdict};
use limsim::units::{Nanos, Period};
use proptest::prelude::*;
use proptest::sample::select;

use crate::limiters::{everyday_configs, extreme_configs, parse, product_configs, times};
use crate::support::{Row, Sandbox, csv_rows, seeded};

/// Each admitted request's release and delay.
fn releases(config: &AlgorithmConfig, keys: Keys, times: &[Nanos]) -> Vec<(Nanos, Nanos)> {
    let mut limiter = config.start(RunInfo::open_ended(keys));
    let release = |&now: &Nanos| match limiter.decide(now, 0, 1) {
        Verdict::Admit(wait) => Some((now + wait, wait)),
        Verdict::Reject(_) => None,
    };
    times.iter().filter_map(release).collect()
}

fn peak(config: &AlgorithmConfig, keys: Keys, times: &[Nanos], span: Period) -> Bound {
    let mut releases = releases(config, keys, times);
    releases.sort();
    let from = |first: usize| {
        releases[first..].partition_point(|(time, _)| *time - releases[first].0 < span.get())
    };
    Bound::Finite((0..releases.len()).map(from).max().unwrap_or(0) as u128)
}

/// Spans at and beside the multiples of the config's pace and window, where the figures change.
fn spans(config: &AlgorithmConfig) -> impl Strategy<Value = Period> + use<> {
    let nominal = config.nominal().unwrap();
    let window = nominal.window.get().0;
    let pace = window as f64 / f64::try_from(nominal.count).unwrap();
    let base = prop_oneof![
        (0..4u64).prop_map(move |windows| windows * window),
        (0..30u32).prop_map(move |steps| (f64::from(steps) * pace) as u64),
        0..2 * window,
    ];
    let nudge = select(vec![
        0, 0, 1, 2, -1, -998, -999, -999_998, -999_999, 1_000_002,
    ]);
    (base, nudge).prop_map(|(base, nudge)| {
        Period::new(Nanos(
            base.saturating_add_signed(nudge).clamp(1, Nanos::HORIZON.0),
        ))
        .unwrap()
    })
}

fn cases(
    configs: impl Strategy<Value = AlgorithmConfig>,
) -> impl Strategy<Value = (AlgorithmConfig, Period)> {
    configs.prop_flat_map(|config| (Just(config.clone()), spans(&config)))
}

fn any_config() -> impl Strategy<Value = AlgorithmConfig> {
    prop_oneof![2 => everyday_configs(), 1 => product_configs()]
}

fn is_quick_to_witness(config: &AlgorithmConfig, span: Period) -> bool {
    worst::most_released(config, span).released < Bound::Finite(3_000)
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn a_witness_reaches_its_figure((config, span) in cases(any_config())) {
        prop_assume!(is_quick_to_witness(&config, span));
        let figure = worst::most_released(&config, span);
        let witness = worst::witness(&config, span).unwrap();
        prop_assert!(witness.figure == figure || !figure.exact && witness.figure.released > figure.released);
        let times: Vec<Nanos> = witness.requests.iter().map(|request| request.time).collect();
        for keys in [Keys::Global, Keys::Dense(2)] {
            prop_assert_eq!(peak(&config, keys, &times, span), witness.figure.released);
        }
    }

    #[test]
    fn no_random_trace_beats_an_exact_figure(
        (config, span, times) in any_config()
            .prop_flat_map(|config| (Just(config.clone()), spans(&config), times(&config)))
    ) {
        for span in [span, Period::new(Nanos(1)).unwrap()] {
            let figure = worst::most_released(&config, span);
            prop_assert!(!figure.exact || peak(&config, Keys::Global, &times, span) <= figure.released);
        }
        let longest = config.longest_delay().map_or(Nanos::HORIZON, MaxWait::get);
        for (_, delay) in releases(&config, Keys::Global, &times) {
            prop_assert!(delay <= longest);
        }
    }

    /// Random traces seldom come near the worst case, but a disturbed witness starts at it.
    #[test]
    fn no_change_to_a_witness_beats_an_exact_figure(
        (config, span) in cases(any_config()),
        shifts in prop::collection::vec(select(vec![0, 0, 0, 0, 1, -1, 1_000, -1_000, 1_000_000, -1_000_000]), 1..20),
        copies in 1..4usize,
    ) {
        prop_assume!(is_quick_to_witness(&config, span));
        let witness = worst::witness(&config, span).unwrap();
        let arrivals = witness.requests.iter().flat_map(|request| vec![request.time; copies]);
        let mut times: Vec<Nanos> = arrivals
            .zip(shifts.iter().cycle())
            .map(|(time, &shift)| Nanos(time.0.saturating_add_signed(shift)))
            .collect();
        times.sort();
        let figure = witness.figure;
        prop_assert!(!figure.exact || peak(&config, Keys::Global, &times, span) <= figure.released);
    }

    #[test]
    fn extreme_settings_get_a_figure_or_a_reason((config, span) in cases(extreme_configs())) {
        // These two are searched, which is slow without optimisation.
        prop_assume!(!matches!(config, AlgorithmConfig::Haproxy(_) | AlgorithmConfig::LeakyBucket(_)));
        let figure = worst::most_released(&config, span);
        let long_witnesses = Bound::Finite(3_000)..=Bound::Finite(worst::MAX_WITNESS.into());
        prop_assume!(!long_witnesses.contains(&figure.released));
        match worst::witness(&config, span) {
            Ok(witness) if figure.exact => prop_assert_eq!(witness.figure, figure),
            Ok(witness) => prop_assert!(witness.figure.released >= figure.released),
            Err(error) => prop_assert_eq!(error == NoWitness::Unbounded, figure.released == Bound::Unbounded),
        }
    }
}

/// With windows of a few nanoseconds, every trace of 0 to 2 requests at each instant can be tried.
#[test]
fn tiny_limiters_agree_with_trying_every_trace() {
    const INSTANTS: u32 = 7;
    const CLUMPS: u64 = 3;
    for spec in [
        "fixed-window limit=2 window=3ns",
        "fixed-window limit=2 window=3ns align=first-request",
        "sliding-log limit=2 window=3ns",
        "sliding-window limit=2 window=2ns",
        "sliding-window limit=2 window=3ns",
        "bucketed-window limit=2 window=3ns",
        "leaky-bucket rate=2/3ns queue=1",
        "leaky-bucket rate=2/3ns queue=0",
        "token-bucket rate=3/2ns burst=2",
        "token-bucket rate=2/5ns burst=2",
        "token-bucket rate=2/3ns burst=1 max_wait=1ns",
        "token-bucket rate=1.5/2ns burst=2 refill=interval",
    ] {
        let config = parse(spec);
        let mut best = BTreeMap::new();
        for choice in 0..CLUMPS.pow(INSTANTS) {
            let clump =
                |at: u32| vec![Nanos(at.into()); (choice / CLUMPS.pow(at) % CLUMPS) as usize];
            let times: Vec<Nanos> = (0..INSTANTS).flat_map(clump).collect();
            for span in (1..=5).filter_map(|nanos| Period::new(Nanos(nanos))) {
                let found = peak(&config, Keys::Global, &times, span);
                best.entry(span)
                    .and_modify(|best| *best = found.max(*best))
                    .or_insert(found);
            }
        }
        for (span, found) in best {
            let figure = worst::most_released(&config, span);
            assert_eq!(
                (figure.released, figure.exact),
                (found, true),
                "{spec} in {span}"
            );
        }
    }
}

fn rows(args: &[&str]) -> Vec<Row> {
    let args = [&["worst", "--format", "csv"], args].concat();
    csv_rows(&Sandbox::new().limsim(&args).exits(0).stdout)
}

#[test]
fn known_figures_over_a_second_and_a_minute() {
    for (spec, figures) in [
        ("fixed-window limit=100 window=1m", "200 200 100 0"),
        (
            "fixed-window limit=100 window=1m align=first-request",
            "199 199 100 0",
        ),
        (
            "sliding-log limit=100 window=1m key=client name=log when.plan=free counts=requests ban=5s",
            "100 100 100 0",
        ),
        ("sliding-window limit=100 window=1m", "102 200 100 0"),
        ("bucketed-window limit=100 window=1m", "100 200 100 0"),
        ("token-bucket rate=100/m", "101 199 100 0"),
        (
            "token-bucket rate=100/m refill=interval align=first-request",
            "200 200 100 0",
        ),
        ("token-bucket rate=100/m burst=10", "11 109 10 0"),
        ("leaky-bucket rate=100/m queue=100", "2 100 1 60"),
        ("guava rate=100/m max_wait=forever", "4 102 2 inf"),
        ("nginx rate=100r/m burst=5", "2 100 1 3.001"),
        ("nginx rate=60r/m burst=20 nodelay", "22 81 21 0"),
        ("haproxy limit=100 window=1m", "102 200 100 0"),
    ] {
        let rows = rows(&["-l", spec]);
        assert_eq!([&rows[0]["span_s"], &rows[1]["span_s"]], ["1", "60"]);
        let [second, minute] = [0, 1].map(|row| &rows[row]["max_released"]);
        let (burst, delay) = (&rows[0]["instant_burst"], &rows[0]["longest_delay_s"]);
        assert_eq!(
            format!("{second} {minute} {burst} {delay}"),
            figures,
            "{spec}"
        );
        assert!(rows.iter().all(|row| row["exact"] == "true"), "{spec}");
    }
}

#[test]
fn several_limiters_and_spans_get_a_row_each() {
    let rows = rows(&[
        "-l",
        "none",
        "-l",
        "counter limit=5 window=1s",
        "--span",
        "1s",
        "--span",
        "10s",
    ]);
    let column = |name: &str| {
        rows.iter()
            .map(|row| row[name].as_str())
            .collect::<Vec<_>>()
    };
    assert_eq!(column("max_released"), ["inf", "inf", "10", "55"]);
    assert_eq!(column("ratio"), ["", "", "2", "1.1"]);
}

#[test]
fn a_searched_figure_says_at_least() {
    let spec = "haproxy limit=10 window=333ms";
    assert_eq!(rows(&["-l", spec])[0]["exact"], "false");
    Sandbox::new()
        .limsim(&["worst", "-l", spec])
        .exits(0)
        .says("one client can get at least");
}

#[test]
fn a_witness_replaces_only_another_witness() {
    let sandbox = Sandbox::new();
    let write = |limit: &str, file: &str| {
        let spec = format!("counter limit={limit} window=1m");
        sandbox.limsim(&["worst", "-l", &spec, "--witness", file])
    };
    write("3", "attack.csv").exits(0);
    write("1", "attack.csv").exits(0);
    let times: Vec<String> = sandbox
        .csv("attack.csv")
        .iter()
        .map(|row| row["time"].clone())
        .collect();
    assert_eq!(times, ["59.999999999", "60.000000000"]);

    sandbox.write("mine.csv", "time\n1\n");
    write("1", "mine.csv").exits(2).says("is not a witness");
    assert_eq!(sandbox.read("mine.csv"), "time\n1\n");

    write("5000001", "huge.csv")
        .exits(2)
        .says("limit of 10,000,000");
    assert!(!sandbox.path("huge.csv").exists());
}

#[test]
fn keys_that_it_cannot_honour_are_refused() {
    let worst = |spec| Sandbox::new().limsim(&["worst", "-l", spec]).exits(2);
    worst("counter limit=5 window=1s replicas=3").says("takes no `replicas`");
    worst("concurrency limit=5").says("takes no other kind of stage");
    worst("nestjs-throttler ttl=1m limit=5 ban=1m").says("cannot combine with `ban`");
    worst("nginx rate=10r/s brust=20")
        .says("did you mean `burst`?")
        .says("^^^^^");
}
