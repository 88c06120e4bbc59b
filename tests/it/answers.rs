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
        ["keyed wins, with the highest availability per user."]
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
        "Its users wait, though: tight has a far lower p99."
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
    assert_eq!(answer.verdict, ["fast wins, with the earliest finish."]);
    assert_eq!(answer.table.columns[2], "finish_s");
}
