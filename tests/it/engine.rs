//! What holds for the result files of every system. `reference` checks what happens to requests.

use limsim::metrics::Results;
use limsim::output::summary;
use limsim::output::table::{Format, Table};
use limsim::output::{clients, details};
use limsim::scenario::Scenario;
use limsim::sim::{FinalVerdict, Options};
use limsim::units::Nanos;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::simulated::{Run, decisions, scenario};
use crate::support::{Row, csv_rows, seeded};

/// Round times, so that many things happen at one instant.
const SOURCES: &[&str] = &[
    "shape='steady'; rate='10/s'; clients=3",
    "shape='poisson'; rate='15/s'; clients=20; zipf=1.1; path='/api'",
    "shape='burst'; count=25; every='4s'; cost=2; clients=4; addresses=2",
    "shape='edge-burst'; window='6s'; count=20; every='9s'",
    "shape='crawler'; rate='4/s'; agent='Bot'",
];

const RATE_LIMITERS: &[&str] = &[
    "algorithm='counter'; limit=12; window='1s'; replicas=2; balance='random'; sync='500ms'",
    "algorithm='leaky-bucket'; rate='10/s'; queue=30",
    "algorithm='leaky-bucket'; rate='2/s'; queue=12; key='client'",
    "algorithm='token-bucket'; rate='20/s'; burst=5; max_wait='1s'; paths=['/api']",
    "algorithm='nginx'; rate='5r/s'; burst=10; delay=3; key='address'",
    "algorithm='guava'; rate='20/s'; max_wait='300ms'",
];

const OTHER_LAYERS: &[&str] = &[
    "algorithm='concurrency'; limit=3; max_wait='200ms'",
    "algorithm='concurrency'; limit=1; queue=3; key='client'",
    "algorithm='breaker'; min_calls=4; open_time='1s'; probes=2; slow_call='500ms'",
    "algorithm='fallback'; hit_ratio=0.6; timeout='400ms'",
    "algorithm='hop'; time='100ms'",
    "algorithm='behaviour'; samples=5; ban='2s'",
    "algorithm='challenge'; limit=8; window='2s'; solve_time='500ms'; clearance='3s'",
    "algorithm='diversion'; declared=true",
];

const BACKENDS: &[&str] = &[
    "",
    "[[fault]]; kind='errors'; ratio=0.3; start='2s'",
    "[backend]; workers=2; service={ distribution='constant', mean='100ms' }",
    "[backend]; workers=3; queue=4; service={ distribution='exponential', mean='150ms' }; \
     [[fault]]; kind='stall'; start='3s'; end='5s'; [[fault]]; kind='errors'; ratio=0.2; \
     [[fault]]; kind='outage'; start='8s'; end='9s'",
];

const CLIENTS: &[&str] = &[
    "",
    "",
    "timeout='500ms'",
    "retries=2",
    "timeout='300ms'; retries=3; backoff='100ms'; jitter='decorrelated'; budget=0.5",
    "timeout='1s'; retries=1; retry_after=true",
];

fn system(layers: Vec<&'static str>) -> impl Strategy<Value = String> {
    let parts = (
        subsequence(SOURCES, 1..=3),
        subsequence(layers, 0..=4).prop_shuffle(),
        select(BACKENDS),
        select(CLIENTS),
        0..100,
    );
    parts.prop_map(|(sources, layers, backend, client, seed)| {
        let sources: String = sources
            .iter()
            .map(|source| format!("[[traffic]]; {source}; "))
            .collect();
        let names: Vec<String> = (0..layers.len()).map(|index| format!("l{index}")).collect();
        let limiters: String = (layers.iter().zip(&names))
            .map(|(layer, name)| format!("[[limiter]]; name='{name}'; {layer}; "))
            .collect();
        format!(
            "duration='12s'; seed={seed}; peak_spans=['100ms', '1s', '5s']; {sources}{limiters}\
             [[policy]]; layers={names:?}; [sla]; latency='250ms'; {backend}; [client]; {client}"
        )
    })
}

fn any_system() -> impl Strategy<Value = String> {
    prop_oneof![
        system(RATE_LIMITERS.to_vec()),
        system([RATE_LIMITERS, OTHER_LAYERS].concat())
    ]
}

/// The summary, classes, clients, layers and timeline, as CSV.
fn files(scenario: &Scenario, results: &Results) -> [String; 5] {
    let csv = |table: &Table| {
        let mut bytes = Vec::new();
        table.write(Format::Csv, &mut bytes).unwrap();
        bytes
    };
    let mut classes = Vec::new();
    summary::write_classes(results, &mut classes).unwrap();
    let mut timeline = Vec::new();
    details::write_timeline(results, &mut timeline).unwrap();
    let (clients, layers) = (
        clients::clients(scenario, results),
        details::layers(scenario, results),
    );
    [
        csv(&summary::summary(scenario, results)),
        classes,
        csv(&clients),
        csv(&layers),
        timeline,
    ]
    .map(|bytes| String::from_utf8(bytes).unwrap())
}

fn total(rows: &[Row], column: &str) -> u64 {
    rows.iter()
        .map(|row| row[column].parse::<u64>().unwrap())
        .sum()
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn the_batch_size_changes_no_file(
        text in any_system(),
        batch in 1..200usize,
        measure_from in select(&["0s", "4s"][..]),
    ) {
        let run = Run::new(&format!("measure_from='{measure_from}'; {text}"));
        let options = Options { batch: Some(batch), ..Options::default() };
        let other = run.scenario.run(options).unwrap();
        prop_assert_eq!(files(&run.scenario, &run.results), files(&run.scenario, &other));
    }

    /// A wait that never ends changes nothing, but takes the backend off its first-in, first-out path.
    #[test]
    fn the_general_server_agrees_with_the_one_that_knows_each_finish(text in any_system()) {
        let [plain, general] = [text.clone(), text.replace("[backend];", "[backend]; max_wait='1d';")].map(|text| Run::new(&text));
        prop_assert_eq!(files(&plain.scenario, &plain.results), files(&general.scenario, &general.results));
    }

    #[test]
    fn every_request_has_one_outcome_and_all_files_agree(text in any_system()) {
        let run = Run::new(&text);
        let [summary, classes, clients, layers, timeline] = files(&run.scenario, &run.results).map(|text| csv_rows(&text));
        let of = |column| total(&summary, column);
        prop_assert!(of("offered") > 0);
        prop_assert_eq!(of("offered"), of("succeeded") + of("degraded") + of("failed"));
        prop_assert_eq!(of("attempts"), of("admitted") + of("rejected"));
        prop_assert_eq!(of("admitted"), of("succeeded") + of("dropped") + of("errors") + of("timed_out"));
        for column in ["offered", "attempts", "admitted", "delayed", "rejected"] {
            prop_assert_eq!([&classes, &clients, &timeline].map(|rows| total(rows, column)), [of(column); 3], "{}", column);
        }
        for column in ["succeeded", "degraded", "failed", "dropped", "errors", "timed_out"] {
            prop_assert_eq!([&classes, &timeline].map(|rows| total(rows, column)), [of(column); 2], "{}", column);
        }
        prop_assert_eq!([total(&layers, "rejected"), total(&layers, "degraded")], [of("rejected"), of("degraded")]);
        prop_assert_eq!(total(&timeline, "released"), of("admitted"));
        prop_assert_eq!(total(&timeline[timeline.len() - 1..], "waiting"), 0);
    }

    #[test]
    fn peaks_are_those_of_a_count_over_every_span(text in system(RATE_LIMITERS.to_vec()), batch in 1..500usize) {
        let scenario = scenario(&text);
        let results = scenario.run(Options { batch: Some(batch), ..Options::default() }).unwrap();
        let releases: Vec<(Nanos, u64)> = (decisions(&scenario).iter())
            .filter_map(|decision| match decision.verdict {
                FinalVerdict::Admit(wait) => Some((decision.request.at + wait, decision.cost.into())),
                FinalVerdict::Reject(_) => None,
            })
            .collect();
        for (span, in_cost) in scenario.settings.peak_spans.iter().flat_map(|span| [(span.length, false), (span.length, true)]) {
            let from = |start: Nanos| -> u64 {
                let inside = releases.iter().filter(|(at, _)| (start..start + span.get()).contains(at));
                inside.map(|&(_, cost)| if in_cost { cost } else { 1 }).sum()
            };
            let most = releases.iter().map(|&(start, _)| from(start)).max().unwrap_or(0);
            prop_assert_eq!(results.policies[0].peak(span, in_cost).unwrap().amount, most);
        }
    }
}

#[test]
fn peaks_are_exact_across_long_silences() {
    let run = Run::new(
        "peak_spans=['1s', '1m', '1d']; duration='3d'; [[traffic]]; shape='burst'; count=40; over='1s'; every='45s'; \
         [[traffic]]; shape='burst'; count=7; at='2d'",
    );
    assert_eq!(
        run.figures(["peak_1s", "peak_1m", "peak_1d"]),
        [47.0, 87.0, 76_807.0]
    );
}

#[test]
fn the_trail_around_the_worst_burst_survives_a_long_run() {
    let run = Run::new(
        "duration='2h'; [[traffic]]; shape='steady'; rate='10/s'; [[traffic]]; shape='edge-burst'; window='1h'; count=300; \
         [[limiter]]; algorithm='counter'; limit=200; window='10s'",
    );
    let (limit_usage, (_, burst)) = (
        &run.results.policies[0].limit_usage,
        run.results.worst.unwrap(),
    );
    assert_eq!(limit_usage.released.in_window_to(burst.last), burst.amount);
    assert_eq!(
        limit_usage
            .released
            .in_window_to(limit_usage.released.view(burst.last).start),
        100
    );
}
