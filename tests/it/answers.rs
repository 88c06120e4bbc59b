//! What `run` and `replay` print: a verdict and a short table.

use limsim::output::answer::Answer;

use crate::simulated::Run;
use crate::support::{Finished, Sandbox, repo};

const BACKEND: &str = "[backend]; workers=1; service={ distribution='constant', mean='10ms' }";

fn answer(text: &str) -> Answer {
    let run = Run::new(text);
    Answer::new(&run.scenario, &run.results)
}

fn bucket(name: &str, settings: &str) -> String {
    format!("[[limiter]]; name='{name}'; algorithm='token-bucket'; {settings}")
}

#[track_caller]
pub fn assert_fits_a_screen(finished: &Finished) {
    let text = format!("{}{}", finished.stdout, finished.stderr);
    let widest = text.lines().map(|line| line.chars().count()).max();
    assert!(text.lines().count() <= 24 && widest <= Some(100), "{text}");
}

#[test]
fn serving_many_clients_counts_for_more_than_serving_a_greedy_one() {
    let answer = answer(&format!(
        "duration='20s'; [[traffic]]; name='greedy'; shape='poisson'; rate='90/s'; \
         [[traffic]]; name='users'; shape='poisson'; rate='10/s'; clients=100; {}; {}",
        bucket("global", "rate='60/s'; burst=5"),
        bucket("keyed", "rate='5/s'; burst=5; key='client'"),
    ));
    assert_eq!(
        answer.verdict,
        ["keyed wins, with the highest availability for the average user."]
    );
    assert!(answer.table.column("users.availability").is_some());
    assert!(answer.table.column("nines").is_none());
}

#[test]
fn a_policy_does_not_win_by_breaking_its_limit_or_by_piling_up_work() {
    let edge = "[[traffic]]; shape='edge-burst'; window='1m'; count=100";
    let limiter = |name| format!("[[limiter]]; algorithm='{name}'; limit=100; window='1m'");
    let limited = answer(&format!(
        "{edge}; {}; {}",
        limiter("counter"),
        limiter("sliding-log")
    ));
    assert_eq!(
        limited.verdict,
        ["sliding-log wins, with no burst over the limit."]
    );

    let overloaded = answer(&format!(
        "duration='20s'; [[traffic]]; shape='steady'; rate='150/s'; {BACKEND}; {}; {}",
        bucket("loose", "rate='200/s'; burst=5"),
        bucket("tight", "rate='90/s'; burst=5"),
    ));
    assert_eq!(overloaded.verdict, ["tight wins, with no growing backlog."]);
    assert!(overloaded.problems[0].contains("in a growing backlog"));
}

#[test]
fn a_winner_that_makes_users_wait_is_said_to() {
    let text = format!(
        "duration='1m'; [[traffic]]; shape='burst'; count=300; {BACKEND}; {}; {}",
        bucket("loose", "rate='300/s'; burst=300"),
        bucket("tight", "rate='50/s'; burst=50"),
    );
    assert_eq!(
        answer(&text).verdict[1],
        "The price is that requests wait up to 3s."
    );
    let with_target = answer(&format!("{text}; [sla]; latency='100ms'"));
    assert_eq!(
        with_target.verdict,
        ["tight wins, with the lowest p99."],
        "both serve ten requests in time"
    );
}

#[test]
fn a_single_policy_gets_the_cause_of_its_harm() {
    let traffic = format!("[[traffic]]; shape='burst'; count=10; {BACKEND}");
    for (rest, verdict) in [
        ("queue=9", "Every request succeeds."),
        (
            "queue=1",
            "Most of the harm comes from a full queue at the backend.",
        ),
        (
            "queue=8; [client]; timeout='25ms'",
            "Most of the harm comes from timeouts.",
        ),
    ] {
        assert_eq!(answer(&format!("{traffic}; {rest}")).verdict, [verdict]);
    }
}

#[test]
fn many_policies_fit_a_screen_with_the_winner_among_them() {
    let limiters = (1..=30).map(|n| bucket(&format!("p{n}"), &format!("rate='{n}/s'; burst={n}")));
    let limiters = limiters.collect::<Vec<_>>().join("; ");
    let text = format!("[[traffic]]; shape='burst'; count=30; {limiters}");
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", text.replace(';', "\n"));
    let finished = sandbox.limsim(&["run", "s.toml"]).exits(0);
    assert_fits_a_screen(&finished);
    finished
        .says("p30 wins")
        .says("\np30 ")
        .says("18 more rows");
    assert!(!sandbox.read("results/s/report.html").contains("nines"));
}

#[test]
fn a_replay_fits_a_screen() {
    let log = repo("scenarios/access.log");
    let (one, other) = (
        "nginx rate=2r/s burst=5",
        "nginx rate=10r/s burst=5 nodelay",
    );
    for limiters in [&["-l", one][..], &["-l", one, "-l", other]] {
        let args = [&["replay", log.to_str().unwrap()], limiters].concat();
        assert_fits_a_screen(&Sandbox::new().limsim(&args).exits(0));
    }
}

#[test]
fn a_batch_job_is_won_by_the_earliest_finish() {
    let paced = |name, rate| {
        format!("[[limiter]]; name='{name}'; algorithm='leaky-bucket'; rate='{rate}/s'; queue=9")
    };
    let answer = answer(&format!(
        "duration='1m'; [[traffic]]; shape='closed-loop'; clients=4; count=100; {BACKEND}; {}; {}",
        paced("slow", 10),
        paced("fast", 50),
    ));
    assert_eq!(
        answer.verdict,
        ["fast wins, with the earliest finish time."]
    );
    assert_eq!(answer.table.columns[2], "finish_s");
}

#[test]
fn a_small_lead_counts_when_nearly_every_request_is_rejected() {
    let window = |name, limit| {
        format!("[[limiter]]; name='{name}'; algorithm='counter'; limit={limit}; window='1m'")
    };
    let answer = answer(&format!(
        "[[traffic]]; shape='burst'; count=1000; {}; {}",
        window("few", 20),
        window("more", 40),
    ));
    assert_eq!(
        answer.verdict,
        ["more wins, with the highest availability."]
    );
}

#[test]
fn the_shipped_verdicts_are_those_of_their_lessons_and_show_in_their_tables() {
    for (name, verdict, columns) in [
        (
            "burst",
            "requests from batch wait up to 1m5",
            &["users.good_rate"][..],
        ),
        (
            "products",
            "traefik wins, with the highest availability of the policies that keep to their limit.",
            &["peak_1m"],
        ),
        (
            "degradation",
            "fallback-at-edge wins, with the least wasted work",
            &["wasted_s", "checkout.availability"],
        ),
        (
            "crawlers",
            "diversion wins, with the fewest bots admitted",
            &["polite.acceptance_rate", "rogue.acceptance_rate"],
        ),
    ] {
        let path = repo(&format!("scenarios/{name}.toml"));
        let finished = Sandbox::new().limsim(&["run", path.to_str().unwrap()]);
        let header = (finished.stdout.lines()).find(|line| line.starts_with("policy "));
        let header = header.unwrap().to_owned();
        assert!(
            columns.iter().all(|column| header.contains(column)),
            "{header}"
        );
        finished.says(verdict);
    }
}

#[test]
fn every_policy_that_misses_the_target_is_named() {
    let limiters = (1..=5).map(|n| bucket(&format!("p{n}"), &format!("rate='1/s'; burst={n}00")));
    let answer = answer(&format!(
        "[[traffic]]; shape='burst'; count=500; {}; [sla]; availability='99%'",
        limiters.collect::<Vec<_>>().join("; ")
    ));
    let problems = answer.problems.join("\n");
    for line in [
        "p5 meets the target of 99%",
        "p1 misses the target of 99%",
        "p2, p3 and p4 also miss the target.",
    ] {
        assert!(problems.contains(line), "{problems}");
    }
}

#[test]
fn failures_that_go_on_get_no_share_of_a_months_budget() {
    let steady = "[[traffic]]; shape='steady'; rate='80/s'";
    let stall = "[[fault]]; kind='stall'; start='10s'; end='15s'";
    for traffic in [
        "[[traffic]]; shape='burst'; count=300; every='10s'; [client]; timeout='1s'".into(),
        // This one never recovers.
        format!("{steady}; {stall}; [client]; timeout='1s'; retries=1"),
        // This one recovers, but misses the target without the fault too.
        format!(
            "{steady}; {stall}; {}",
            bucket("tight", "rate='40/s'; burst=1")
        ),
    ] {
        let text = format!("duration='1m'; {traffic}; {BACKEND}; [sla]; availability='99%'");
        let problems = answer(&text).problems.join(" ");
        assert!(problems.contains("misses the target"), "{problems}");
        assert!(!problems.contains("month"), "{problems}");
    }
}

#[test]
fn the_last_retries_of_traffic_that_has_ended_are_no_storm() {
    let problems = |traffic: &str| {
        answer(&format!(
            "duration='100s'; [[traffic]]; {traffic}; {}; [client]; retries=100; backoff='1s'; \
             max_backoff='1s'",
            bucket("quota", "rate='10/s'; burst=10"),
        ))
        .problems
        .join(" ")
    };
    assert!(problems("shape='steady'; rate='20/s'").contains("retry storm"));
    let of_job = problems("shape='closed-loop'; clients=50; count=980");
    assert!(!of_job.contains("retry storm"), "{of_job}");
}

#[test]
fn hedges_of_requests_that_succeed_are_no_storm() {
    let answer = answer(&format!(
        "duration='20s'; [[traffic]]; shape='steady'; rate='20/s'; [client]; hedge='5ms'; {BACKEND}"
    ));
    assert_eq!(answer.problems, [""; 0]);
}

#[test]
fn a_lockout_is_told_from_a_quota_that_is_used_up() {
    let problems = |algorithm| {
        answer(&format!(
            "duration='1m'; [[traffic]]; shape='steady'; rate='20/s'; \
             [[limiter]]; algorithm='{algorithm}'; limit=10; window='10s'"
        ))
        .problems
        .join(" ")
    };
    assert!(problems("haproxy").contains("haproxy locked the traffic out"));
    assert!(!problems("counter").contains("locked"));
}

#[test]
fn no_sentence_only_repeats_the_table() {
    for (name, said, left_out) in [
        (
            "replicas",
            "round-robin let through 3.0x its limit",
            "180 requests",
        ),
        ("warmup", "bursty let through 2.0x its limit", "wait up to"),
        (
            "cascade",
            "45s after the fault: no request was good",
            "run ended",
        ),
    ] {
        let path = repo(&format!("scenarios/{name}.toml"));
        let finished = Sandbox::new().limsim(&["run", path.to_str().unwrap()]);
        assert!(!finished.stdout.contains(left_out), "{}", finished.stdout);
        finished.says(said);
    }
}
