//! Layers, clients, faults and defences, on timelines small enough to check by hand.

use limsim::sim::FinalVerdict;
use limsim::units::Nanos;

use crate::simulated::{Run, assert_near, decisions, scenario};

const ONE_WORKER: &str = "[backend]; workers=1; service={ distribution='constant', mean='1s' }";

fn burst(count: u32) -> String {
    format!("[[traffic]]; shape='burst'; count={count}")
}

/// When each attempt was sent, and its wait unless it was rejected, in milliseconds.
fn verdicts(text: &str) -> Vec<(u64, Option<u64>)> {
    let ms = |time: Nanos| time.0 / 1_000_000;
    let wait = |verdict| match verdict {
        FinalVerdict::Admit(wait) => Some(ms(wait)),
        FinalVerdict::Reject(_) => None,
    };
    decisions(&scenario(text))
        .iter()
        .map(|decision| (ms(decision.request.at), wait(decision.verdict)))
        .collect()
}

#[test]
fn a_delay_in_one_layer_moves_the_arrival_at_the_next() {
    let text = format!(
        "{}; [[limiter]]; name='a'; algorithm='leaky-bucket'; rate='2/s'; queue=9; \
         [[limiter]]; name='b'; algorithm='counter'; limit=1; window='1s'; [[policy]]; layers=['a', 'b']",
        burst(4)
    );
    assert_eq!(
        verdicts(&text),
        [(0, Some(0)), (0, None), (0, Some(1_000)), (0, None)]
    );
}

#[test]
fn zones_of_one_layer_are_not_charged_when_another_rejects() {
    let with = |layers: &str| {
        verdicts(&format!(
            "{}; [[traffic]]; shape='burst'; count=1; at='1s'; \
             [[limiter]]; name='slow'; algorithm='nginx'; rate='6r/m'; burst=2; nodelay=true; \
             [[limiter]]; name='fast'; algorithm='nginx'; rate='5r/s'; burst=1; [[policy]]; layers={layers}",
            burst(4)
        ))
    };
    let together = [
        (0, Some(0)),
        (0, Some(200)),
        (0, None),
        (0, None),
        (1_000, Some(0)),
    ];
    assert_eq!(with("[['slow', 'fast']]"), together);
    assert_eq!(with("['slow', 'fast']")[4], (1_000, None));
}

#[test]
fn a_limiter_applies_only_within_its_paths_and_clients() {
    let run = Run::new(
        "[[traffic]]; name='api'; shape='burst'; count=5; path='/api/x'; \
         [[traffic]]; name='health'; shape='burst'; count=5; path='/api/health'; \
         [[traffic]]; name='page'; shape='burst'; count=5; \
         [[traffic]]; name='friend'; shape='burst'; count=5; path='/api/x'; \
         [[limiter]]; algorithm='counter'; limit=2; window='1s'; paths=['/api/']; \
         except_paths=['/api/health']; except_clients=['friend']",
    );
    let admitted = run.figures([
        "api.admitted",
        "health.admitted",
        "page.admitted",
        "friend.admitted",
        "limit_ratio",
    ]);
    assert_eq!(admitted, [2.0, 5.0, 5.0, 5.0, 1.0]);
}

#[test]
fn a_slot_that_frees_at_the_end_of_a_wait_is_taken() {
    let with = |wait: &str| {
        verdicts(&format!(
            "{}; [[limiter]]; algorithm='concurrency'; limit=1; {wait}; {ONE_WORKER}",
            burst(4)
        ))
    };
    assert_eq!(
        with("max_wait='2s'"),
        [(0, Some(0)), (0, Some(1_000)), (0, Some(2_000)), (0, None)]
    );
    assert_eq!(
        with("queue=1"),
        [(0, Some(0)), (0, Some(1_000)), (0, None), (0, None)]
    );
}

#[test]
fn a_shed_class_goes_first() {
    let run = Run::new(&format!(
        "{}; name='low'; {}; name='high'; [[limiter]]; algorithm='concurrency'; limit=4; shed={{ low=0.5 }}; {ONE_WORKER}",
        burst(5),
        burst(5)
    ));
    assert_eq!(run.figures(["low.admitted", "high.admitted"]), [2.0, 2.0]);
}

#[test]
fn work_that_ends_at_the_timeout_succeeds_and_later_work_is_wasted() {
    let run = Run::new(&format!(
        "{}; {ONE_WORKER}; [client]; timeout='2s'",
        burst(5)
    ));
    let figures = run.figures([
        "succeeded",
        "timed_out",
        "wasted_s",
        "backlog_at_end",
        "drain_s",
    ]);
    assert_eq!(figures, [2.0, 3.0, 3.0, 4.0, 4.0]);
}

#[test]
fn backoff_doubles_and_latency_counts_from_the_first_arrival() {
    let text = format!(
        "{}; [[limiter]]; algorithm='counter'; limit=1; window='1s'; [client]; retries=5; backoff='200ms'",
        burst(2)
    );
    assert_eq!(
        verdicts(&text),
        [
            (0, Some(0)),
            (0, None),
            (200, None),
            (600, None),
            (1_400, Some(0))
        ]
    );
    assert_eq!(
        Run::new(&text).figures(["attempts", "max_ms"]),
        [5.0, 1_400.0]
    );
    assert_eq!(
        verdicts(&format!("{text}; retry_after=true"))[2],
        (1_000, Some(0))
    );
}

#[test]
fn jitter_stays_within_its_bounds() {
    for (jitter, low, high) in [
        ("full", 0, 1_000),
        ("equal", 500, 1_000),
        ("decorrelated", 1_000, 3_000),
    ] {
        let text = format!(
            "{}; [[fault]]; kind='outage'; [client]; retries=1; backoff='1s'; jitter='{jitter}'",
            burst(300)
        );
        let retries = &verdicts(&text)[300..];
        let (first, last) = (retries[0].0, retries[299].0);
        assert!(
            (low..low + 50).contains(&first) && (high - 50..=high).contains(&last),
            "{jitter}: {first} to {last}"
        );
    }
}

#[test]
fn three_retries_against_half_of_calls_failing() {
    let run = Run::new(
        "duration='100s'; [[traffic]]; shape='poisson'; rate='1000/s'; [[fault]]; kind='errors'; ratio=0.5; [client]; retries=3",
    );
    let [availability, attempts, offered] = run.figures(["availability", "attempts", "offered"]);
    assert_near(availability, 0.9375, 0.003);
    assert_near(attempts / offered, 1.875, 0.005);
}

#[test]
fn a_budget_bounds_the_retries() {
    let run = Run::new(
        "[[traffic]]; shape='steady'; rate='100/s'; count=1000; [[fault]]; kind='outage'; [client]; retries=3; budget='25%'",
    );
    assert_eq!(run.figures(["attempts", "failed"]), [1_259.0, 1_000.0]);
}

#[test]
fn a_stall_pauses_work_and_a_slowdown_stretches_it() {
    let longest = |fault: &str| {
        Run::new(&format!("{}; {ONE_WORKER}; [[fault]]; {fault}", burst(2))).figures(["max_ms"])
    };
    assert_eq!(
        longest("kind='stall'; start='500ms'; end='10s'"),
        [11_500.0]
    );
    assert_eq!(longest("kind='stall'; start='2s'; end='10s'"), [2_000.0]);
    assert_eq!(longest("kind='slowdown'; factor=3; start='1s'"), [4_000.0]);
}

#[test]
fn a_breaker_opens_probes_and_closes() {
    let text = "[[traffic]]; shape='steady'; rate='1/s'; count=12; \
                [[limiter]]; algorithm='breaker'; min_calls=2; open_time='3s'; probes=1; \
                [[fault]]; kind='outage'; end='5s'";
    let admitted: Vec<u64> = verdicts(text)
        .iter()
        .filter(|(_, wait)| wait.is_some())
        .map(|(at, _)| at / 1_000)
        .collect();
    assert_eq!(admitted, [0, 1, 4, 7, 8, 9, 10, 11]);
}

#[test]
fn slow_calls_open_a_breaker_too() {
    let text = format!(
        "[[traffic]]; shape='steady'; rate='1/2s'; count=4; [[limiter]]; algorithm='breaker'; min_calls=2; slow_call='900ms'; {ONE_WORKER}"
    );
    assert_eq!(
        Run::new(&text).figures(["admitted", "rejected"]),
        [2.0, 2.0]
    );
}

#[test]
fn a_fallback_answers_for_rejections_and_for_lateness() {
    let run = Run::new(&format!(
        "{}; [[limiter]]; algorithm='fallback'; timeout='1500ms'; [[limiter]]; algorithm='counter'; limit=2; window='1m'; \
         [[limiter]]; algorithm='hop'; time='100ms'; [[policy]]; layers=['fallback', 'hop', 'counter']; {ONE_WORKER}; [client]; retries=2",
        burst(3)
    ));
    let figures = run.figures([
        "attempts",
        "succeeded",
        "degraded",
        "failed",
        "wasted_s",
        "answer_mean_ms",
    ]);
    assert_eq!(figures, [3.0, 1.0, 2.0, 0.0, 1.2, 900.0]);
}

#[test]
fn a_defence_does_not_see_the_class() {
    let banned = |steady: &str, random: &str| {
        Run::new(&format!(
            "duration='2m'; [[traffic]]; name='{steady}'; shape='steady'; rate='2/s'; \
             [[traffic]]; name='{random}'; shape='poisson'; rate='2/s'; [[limiter]]; algorithm='behaviour'"
        ))
        .figures([&format!("{steady}.banned"), &format!("{random}.banned")])
    };
    assert_eq!(banned("bots", "people"), [220.0, 0.0]);
    assert_eq!(banned("people", "bots"), [220.0, 0.0]);
}

#[test]
fn a_person_solves_a_challenge_once_and_a_bot_does_not() {
    let challenge = "[[limiter]]; algorithm='challenge'; limit=2; window='1m'; solve_time='2s'; people_pass=1; bots_pass=0";
    let waits = |shape: &str| -> Vec<_> {
        verdicts(&format!(
            "duration='5s'; [[traffic]]; shape='{shape}'; rate='1/s'; {challenge}"
        ))
        .iter()
        .map(|verdict| verdict.1)
        .collect()
    };
    assert_eq!(waits("steady"), [0, 0, 2_000, 1_000, 0].map(Some));
    assert_eq!(waits("crawler"), [Some(0), Some(0), None, None, None]);
}

#[test]
fn only_a_growing_backlog_forfeits_the_nines() {
    let with = |queue: &str| {
        Run::new(&format!(
            "duration='200s'; [[traffic]]; shape='steady'; rate='2/s'; {ONE_WORKER}; {queue}"
        ))
    };
    let (growing, bounded) = (with(""), with("queue=50"));
    assert_eq!(
        (growing.value(0, "availability"), growing.value(0, "nines")),
        (Some(1.0), None)
    );
    assert!(
        growing.finding()[0].contains("left 200 attempts waiting"),
        "{:?}",
        growing.finding()
    );
    assert_eq!(bounded.figures(["backlog_at_end", "nines"]), [50.0, 0.0]);
}

#[test]
fn a_target_gives_the_budget_spent_and_the_downtime() {
    let run = Run::new(
        "duration='1000s'; [[traffic]]; shape='steady'; rate='10/s'; [[fault]]; kind='outage'; start='100s'; end='102s'; [sla]; availability='99.9%'",
    );
    assert_eq!(
        run.figures(["nines", "budget_spent", "downtime_s", "recovery_s"]),
        [2.5, 2.0, 2.0, 0.0]
    );
}

#[test]
fn warm_up_requests_are_left_out_even_if_they_end_later() {
    let run = Run::new(&format!(
        "measure_from='1s'; {}; {}; at='1s'; {ONE_WORKER}",
        burst(3),
        burst(1)
    ));
    assert_eq!(
        run.figures(["offered", "succeeded", "peak_1s", "mean_ms", "clients"]),
        [1.0, 1.0, 1.0, 3_000.0, 1.0]
    );
}

#[test]
fn a_breaker_counts_a_success_only_once_it_has_ended() {
    // A call that will succeed is under way when another fails. Counted early, it would have made
    // the share of failures a half.
    let rejected = |busy_until: &str| {
        Run::new(&format!(
            "[[traffic]]; shape='steady'; rate='1/s'; count=3; \
             [[limiter]]; algorithm='breaker'; min_calls=1; error_ratio=0.6; \
             [backend]; workers=3; service={{ distribution='constant', mean='{busy_until}' }}; \
             [[fault]]; kind='outage'; start='1s'; end='2s'"
        ))
        .figures(["rejected"])
    };
    assert_eq!([rejected("1500ms"), rejected("1s")], [[1.0], [0.0]]);
}

#[test]
fn growth_is_judged_from_the_whole_run_whatever_the_bin() {
    let claims_nines = |settings: &str, traffic: &str| {
        let backend = "[backend]; workers=1; service={ distribution='constant', mean='10ms' }";
        Run::new(&format!(
            "duration='2m'; {settings}; [[traffic]]; {traffic}; {backend}"
        ))
        .value(0, "nines")
        .is_some()
    };
    assert!(!claims_nines("", "shape='steady'; rate='100.5/s'"));
    assert!(!claims_nines(
        "measure_from='90s'",
        "shape='steady'; rate='200/s'"
    ));
    assert!(!claims_nines(
        "",
        "shape='steady'; rate='150/s'; start='115s'"
    ));
    assert!(claims_nines(
        "bin='1m'",
        "shape='steady'; rate='200/s'; end='70s'"
    ));
    assert!(
        (1..=10).all(|seed| claims_nines(&format!("seed={seed}"), "shape='poisson'; rate='90/s'"))
    );
}

#[test]
fn recovery_needs_good_requests_and_ignores_other_policies() {
    let run = Run::new(
        "duration='1m'; [[traffic]]; shape='steady'; rate='1/2s'; [[limiter]]; algorithm='none'; \
         [[limiter]]; algorithm='breaker'; min_calls=2; open_time='10m'; \
         [[limiter]]; algorithm='token-bucket'; rate='1/d'; max_wait='forever'; \
         [[fault]]; kind='outage'; start='10s'; end='20.1s'",
    );
    assert_eq!(
        [0, 1].map(|policy| run.value(policy, "recovery_s")),
        [Some(0.0), None]
    );
    assert!(
        run.finding()
            .iter()
            .any(|line| line.starts_with("breaker ") && line.contains("had not recovered"))
    );
}

#[test]
fn a_keyed_claim_follows_the_densest_client_and_whole_requests() {
    let steady = "duration='10m'; [[traffic]]; shape='steady'; rate='1.5/s'";
    let run = Run::new(&format!(
        "{steady}; [[traffic]]; name='abuser'; shape='edge-burst'; window='1m'; count=100; \
         [[limiter]]; algorithm='counter'; limit=100; window='1m'; key='client'"
    ));
    assert!(
        run.finding()[0].ends_with("2.0x its limit of 100 per 1m. All came from abuser."),
        "{:?}",
        run.finding()
    );
    let paced = Run::new(&format!(
        "{steady}; [[limiter]]; algorithm='leaky-bucket'; rate='0.4/s'; queue=3"
    ));
    assert!(
        paced
            .finding()
            .iter()
            .any(|line| line.contains("within its limit of 2 per 5s"))
    );
}

#[test]
fn settings_without_effect_are_pointed_out() {
    let notes = scenario(&format!(
        "{}; [[limiter]]; algorithm='none'; [[policy]]; layers=[]; [[fault]]; kind='outage'; start='1h'; [client]; jitter='full'",
        burst(1)
    ))
    .notes;
    assert_eq!(notes.len(), 3, "{notes:?}");
}

#[test]
fn a_success_that_brings_the_window_to_its_minimum_can_open_a_breaker() {
    let run = Run::new(
        "[[traffic]]; shape='steady'; rate='1/s'; count=25; \
         [[limiter]]; algorithm='breaker'; window='60s'; min_calls=20; open_time='60s'; \
         [backend]; workers=1; service={ distribution='constant', mean='10ms' }; \
         [[fault]]; kind='outage'; end='9.5s'",
    );
    assert_eq!(
        run.figures(["errors", "succeeded", "rejected"]),
        [10.0, 10.0, 5.0]
    );
}

#[test]
fn sticky_balancing_is_as_uneven_as_hashing() {
    // Five clients would fit each replica, and an even deal would reject nothing.
    let admitted = [1, 2, 3].map(|seed| {
        let [admitted] = Run::new(&format!(
            "seed={seed}; [[traffic]]; shape='crawler'; rate='60/s'; clients=60; end='1s'; \
             [[limiter]]; algorithm='counter'; limit=5; window='1m'; replicas=12; balance='sticky'"
        ))
        .figures(["admitted"]);
        admitted
    });
    assert!(
        admitted.iter().all(|count| (40.0..60.0).contains(count)),
        "{admitted:?}"
    );
    assert!(
        admitted.iter().any(|count| *count != admitted[0]),
        "{admitted:?}"
    );
}
