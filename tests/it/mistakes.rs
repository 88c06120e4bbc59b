//! A bad scenario is refused at its line, with the cause.

use std::path::Path;

use limsim::scenario::Plan;
use limsim::traffic::Source;
use limsim::units::{Nanos, Rate};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::{Sandbox, seeded};

/// Lines 1 to 4 of every case.
const START: &str = "duration='1m'; [[traffic]]; shape='poisson'; rate='5/s'";

fn refusal(text: &str) -> String {
    let check = || -> anyhow::Result<()> {
        Plan::parse(Path::new("s.toml"), text.replace("; ", "\n"))?
            .load()
            .map(drop)
    };
    format!("{:#}", check().expect_err(text))
}

#[test]
fn each_mistake_is_named_at_its_line() {
    for (rest, line, cause) in [
        ("client=5", 5, "did you mean `clients`?"),
        ("clients=0", 5, "must be above zero"),
        ("clients=60000000", 5, "at most 50,000,000"),
        ("cost=-1", 5, "is negative"),
        ("clients=5; zipf=nan", 6, "not a finite number"),
        ("zipf=1.1", 5, "give their number"),
        ("start='9s'; end='3s'", 6, "must come after `start`"),
        ("clients=2; addresses=3", 6, "only 2 `clients`"),
        ("[[traffic]]; shape='poison'", 6, "did you mean `poisson`?"),
        (
            "[[traffic]]; shape='burst'; count=5; over='1d'; every='1s'",
            9,
            "would overlap",
        ),
        (
            "[[traffic]]; shape='edge-burst'; count=5; window='1M'",
            8,
            "ambiguous",
        ),
        (
            "[[traffic]]; shape='curve'; points=[['2s', '1/s'], ['1s', '1/s']]",
            7,
            "time order",
        ),
        (
            "[[traffic]]; shape='steady'; rate='1000000000000/s'",
            5,
            "the limit is 100,000,000,000",
        ),
        ("[[limitter]]", 5, "did you mean `limiter`?"),
        (
            "[[limiter]]; algorithm='none'; key='clinet'",
            7,
            "did you mean `client`?",
        ),
        (
            "[[limiter]]; algorithm='none'; sync='1s'",
            7,
            "without `replicas`",
        ),
        (
            "[[limiter]]; algorithm='none'; except_clients=['poison']",
            7,
            "did you mean `poisson`?",
        ),
        (
            "[[limiter]]; algorithm='none'; name='a'; [[limiter]]; algorithm='none'; name='A'",
            10,
            "letter case",
        ),
        (
            "[[limiter]]; algorithm='breaker'; replicas=2",
            7,
            "only a rate limiter",
        ),
        (
            "[[limiter]]; algorithm='concurrency'; limit=1; queue=0; max_wait='1s'",
            9,
            "allows a wait",
        ),
        (
            "[[limiter]]; algorithm='concurrency'; limit=1; shed={ nobody=0.5 }",
            8,
            "unknown class",
        ),
        (
            "[[limiter]]; algorithm='none'; name='edge'; [[policy]]; layers=[; 'egde']",
            10,
            "did you mean `edge`?",
        ),
        (
            "[[limiter]]; algorithm='none'; [[policy]]; layers=['none', 'none']",
            8,
            "listed twice",
        ),
        (
            "[[limiter]]; algorithm='none'; [[limiter]]; algorithm='breaker'; [[policy]]; layers=[['none', 'breaker']]",
            10,
            "share a layer",
        ),
        (
            "[[policy]]; layers=[]; client={ retrys=1 }",
            7,
            "did you mean `retries`?",
        ),
        ("[backend]; workers=0", 6, "must be above zero"),
        (
            "[backend]; workers=1; service={ distribution='lognormal', mean='1s', p99='1ms' }",
            7,
            "between 1 and 14.9",
        ),
        ("[[fault]]; kind='errors'; ratio=1.5", 7, "not a share"),
        (
            "[[fault]]; kind='outage'; factor=2",
            7,
            "no other takes one",
        ),
        ("[[fault]]; kind='stall'; end='1s'", 6, "no `[backend]`"),
        ("[sla]; availability=0.999", 6, "99.9%"),
        (
            "[[expect]]; metric='peak1s'; min=1",
            6,
            "did you mean `peak_1s`?",
        ),
        (
            "[[expect]]; metric='poison.offered'; min=1",
            6,
            "did you mean `poisson`?",
        ),
        (
            "[[expect]]; policy='nine'; metric='offered'; min=1",
            6,
            "did you mean `none`?",
        ),
        ("[[expect]]; metric='offered'", 5, "needs a `min`"),
    ] {
        let message = refusal(&format!("{START}; {rest}"));
        assert!(
            message.contains(cause) && message.contains(&format!("s.toml:{line}:")),
            "{rest}:\n{message}"
        );
    }
}

#[test]
fn settings_that_do_not_fit_the_run_are_refused() {
    assert!(refusal(&format!("measure_from='1m'; {START}")).contains("lasts only 1m"));
    assert!(refusal(&format!("bin='1us'; {START}")).contains("60,000,000 timeline rows"));
    assert!(refusal("[[traffic]]; shape='poisson'; rate='5/s'").contains("needs a `duration`"));
    assert!(refusal("duration='1m'").contains("needs a `[[traffic]]`"));
}

#[test]
fn a_bad_scenario_exits_2_and_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", "duration = 3m");
    sandbox
        .limsim(&["run", "s.toml"])
        .exits(2)
        .says("s.toml:1:");
    sandbox
        .limsim(&["run", "missing.toml"])
        .exits(2)
        .says("missing.toml");
    assert!(!sandbox.path("results").exists());
}

/// Pieces of SPECs, scenarios and values, sound and unsound.
const PIECES: &str = "nginx|token-bucket|guava|counter|breaker|concurrency|burst|spikes|curve|steady|edge-burst|\
    rate=|burst=|limit=|window=|count=|every=|over=|max_wait=|points=|paths=|shed=|key=|zipf=|clients=|at=|\
    0|1|7|-1|1e9|2.5|.|0.000000001|18446744073709551616|1000000000000000|nan|inf|/|r/|/s|/m|s|ms|ns|d|y|M|%|\
    forever|true| | | | |=|,|'|\"|[|]|{|}|é|\u{1b}|\n";

/// Set `PROPTEST_CASES` to fuzz for longer.
fn cases() -> proptest::test_runner::Config {
    seeded(proptest::test_runner::Config::default().cases.max(3_000))
}

proptest! {
    #![proptest_config(cases())]

    #[test]
    fn any_spec_is_read_or_refused_with_a_message(pieces in vec(select(PIECES.split('|').collect::<Vec<_>>()), 0..14)) {
        let text = pieces.concat();
        let refusals = [
            Plan::read_specs(std::slice::from_ref(&text), None).err().map(|error| error.to_string()),
            Source::from_spec(&text).err().map(|error| error.to_string()),
            Plan::parse(Path::new("s.toml"), text.clone()).err().map(|error| error.to_string()),
        ];
        prop_assert!(refusals.iter().flatten().all(|message| !message.is_empty() && !message.contains(char::from(27))));
    }

    #[test]
    fn a_rate_or_duration_that_is_read_prints_back(pieces in vec(select(PIECES.split('|').skip(26).collect::<Vec<_>>()), 1..5)) {
        let text = pieces.concat();
        if let Ok(rate) = text.parse::<Rate>() {
            prop_assert_eq!(rate.to_string().parse(), Ok(rate));
        }
        if let Ok(duration) = text.parse::<Nanos>() {
            prop_assert_eq!(duration.to_string().parse(), Ok(duration));
        }
    }
}
