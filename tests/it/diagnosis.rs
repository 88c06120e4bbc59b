//! What a run says about its services: whether their backlog grows, and which of them is to blame.

use limsim::output::answer::Answer;

use crate::simulated::Run;
use crate::support::Sandbox;

/// 50 requests a second into a backend that works for 1 ms, and a `db` that works for 20 ms.
fn system(backend: &str, db: &str) -> String {
    format!(
        "duration='30s'; [[traffic]]; shape='poisson'; rate='50/s'; [backend]; service='1ms'; {backend}; \
         [[dependency]]; name='db'; service={{ distribution='exponential', mean='20ms' }}; {db}"
    )
}

const SLOWDOWN: &str = "[[fault]]; on='db'; kind='slowdown'; factor=10; start='10s'; end='20s'";

fn limiter(settings: &str) -> String {
    format!("[[limiter]]; name='quota'; algorithm='token-bucket'; rate='25/s'; burst=5; {settings}")
}

/// The sentences that `run` prints.
fn answer(text: &str) -> String {
    let run = Run::new(text);
    let answer = Answer::new(&run.scenario, &run.results);
    [answer.verdict, answer.problems].concat().join(" ")
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    let answer = answer(text);
    assert!(answer.contains(words), "{answer}");
}

#[test]
fn a_backlog_grows_wherever_it_waits() {
    let (free, twice) = ("workers=4; blocking=false", "calls=[{to='db', count=2}]");
    let paced = format!("workers=9; {}", limiter("max_wait='forever'"));
    for (backend, db, is_growing) in [
        (format!("{free}; {twice}"), "workers=1", true),
        (format!("workers=9999; {twice}"), "workers=1", true),
        (
            format!("{free}; {twice}"),
            "workers=1; discipline='shared'",
            true,
        ),
        (
            "workers=1; discipline='shared'; [[fault]]; kind='slowdown'; factor=40".into(),
            "workers=1",
            true,
        ),
        (
            format!("{free}; calls=[{{to='db', layers=['quota']}}]"),
            &paced,
            true,
        ),
        (format!("{free}; {twice}"), "workers=3", false),
        (format!("{free}; {twice}"), "workers=1; queue=50", false),
        (
            format!("{free}; calls=[{{to='db', latency='5s'}}]"),
            "workers=9",
            false,
        ),
    ] {
        let run = Run::new(&system(&backend, db));
        let backlog = run.results.policies[0].backlog();
        assert_eq!(
            (backlog.is_runaway, run.value(0, "nines").is_none()),
            (is_growing, is_growing),
            "{backend} {db}"
        );
    }
}

#[test]
fn a_system_has_not_recovered_while_a_dependency_has_a_backlog() {
    let text = system(
        "workers=4; blocking=false; calls=[{to='db'}]",
        &format!("workers=3; {SLOWDOWN}"),
    );
    let [recovery] = Run::new(&text).figures(["recovery_s"]);
    assert!((2.5..5.0).contains(&recovery), "{recovery}");
}

#[test]
fn a_caller_that_waits_for_a_slow_service_is_not_blamed() {
    let slow_db = |backend: &str, timeout: &str| {
        let rest = format!("workers=50; {SLOWDOWN}; [client]; timeout='{timeout}'");
        system(&format!("{backend}; calls=[{{to='db'}}]"), &rest)
    };
    assert_says(
        &slow_db("workers=5", "1s"),
        "db gave way first, at 10s, and blocked the workers of backend.",
    );
    assert_says(
        &slow_db("workers=99", "200ms"),
        "db gave way first, at 10s.",
    );
    let fan_out = system(
        "workers=999; calls=[{to='db', count=5}]",
        "workers=4; [client]; timeout='1s'",
    );
    assert_says(&fan_out, "db gave way first");
    assert_says(&fan_out, "it got 5.0x load from fan-out.");
}

#[test]
fn a_caller_with_too_few_workers_is_blamed() {
    let text = system("workers=1; calls=[{to='db', count=2}]", "workers=9");
    assert_says(&text, "backend gave way first");
    assert_says(&text, "with its workers blocked on its calls.");
}

#[test]
fn the_service_that_did_most_harm_is_blamed_and_not_an_earlier_one() {
    let other = "[[dependency]]; name='other'; workers=1; service='0.2ms'";
    let db = "{to='db', timeout='200ms', retries=2}";
    for (calls, fault) in [
        ("{to='other', count=40}", ""),
        (
            "{to='other', optional=true}",
            "[[fault]]; on='other'; kind='outage'; start='1s'; end='2s'",
        ),
    ] {
        let backend = format!("workers=999; parallel=true; calls=[{calls}, {db}]");
        let text = system(
            &backend,
            &format!("workers=2; {other}; {SLOWDOWN}; {fault}"),
        );
        assert_says(
            &text,
            "db gave way first, at 10s. In that incident it got 3.0x load from retries by backend.",
        );
    }
}

#[test]
fn failures_that_retries_make_up_for_take_no_blame() {
    let flaky = "[[dependency]]; name='flaky'; workers=9; service='1ms'; \
                 [[fault]]; on='flaky'; kind='errors'; ratio=0.5";
    let backend = "workers=99; calls=[{to='flaky', retries=15}, {to='db'}]";
    for (service, named) in [("db", "db"), ("backend", "the backend")] {
        let fault =
            format!("[[fault]]; on='{service}'; kind='errors'; ratio=0.3; start='10s'; end='20s'");
        assert_says(
            &system(backend, &format!("workers=9; {flaky}; {fault}")),
            &format!("errors of {named}. {service} gave way first, at 10s."),
        );
    }
}

#[test]
fn a_limiter_is_not_blamed_for_what_it_rejected_at_other_times() {
    let quota = "[[limiter]]; name='quota'; algorithm='token-bucket'; rate='56/s'; burst=8";
    for service in ["db", "backend"] {
        let fault = format!("[[fault]]; on='{service}'; kind='outage'; start='100s'; end='103s'");
        let text = system(
            "workers=99; calls=[{to='db', layers=['quota']}]",
            &format!("workers=9; {quota}; {fault}"),
        );
        assert_says(
            &text.replace("'30s'", "'5m'"),
            &format!("{service} gave way first, at 100s."),
        );
    }
}

#[test]
fn an_outage_is_found_beside_an_optional_call_that_often_times_out() {
    let text = system(
        "workers=99; calls=[{to='db', optional=true, timeout='30ms'}, {to='other'}]",
        "workers=9; [[dependency]]; name='other'; workers=9; service='1ms'; \
         [[fault]]; on='other'; kind='outage'; start='20s'; end='23s'",
    );
    assert_says(&text, "other gave way first, at 20s.");
}

#[test]
fn a_fault_is_blamed_even_on_a_short_or_rare_call() {
    let other = "[[dependency]]; name='other'; workers=99; service='200ms'; [client]; timeout='1s'";
    let short = system(
        "workers=12; calls=[{to='other'}, {to='db'}]",
        &format!("workers=99; {other}; {}", SLOWDOWN.replace("=10;", "=3;")),
    );
    let rare = system(
        "workers=20; calls=[{to='other'}, {to='db', share='5%'}]",
        &format!("workers=99; {other}; [[fault]]; on='db'; kind='stall'; start='10s'; end='22s'"),
    );
    for text in [short, rare] {
        assert_says(
            &text,
            "db gave way first, at 10s, and blocked the workers of backend.",
        );
    }
}

#[test]
fn a_service_gives_way_when_one_of_its_replicas_does() {
    let db = format!("replicas=3; workers=2; {SLOWDOWN}; replica=1");
    let text = system("workers=99; calls=[{to='db', timeout='200ms'}]", &db);
    assert_says(&text, "db gave way first, at 10s.");
}

#[test]
fn hedges_that_lose_are_load_but_no_trouble() {
    let hedge = "hedge='5ms', hedges=2";
    let by_backend = system(
        &format!("workers=99; calls=[{{to='db', {hedge}}}]"),
        "workers=40",
    );
    assert_eq!(
        answer(&by_backend),
        "Every request succeeds. db got 2.3x load from hedges by backend."
    );
    let client = format!("workers=40; [client]; {}", hedge.replace(',', ";"));
    let by_users = answer(&system("workers=99; calls=[{to='db'}]", &client));
    assert!(
        by_users.contains("from hedges by users") && !by_users.contains("gave way"),
        "{by_users}"
    );
}

#[test]
fn harm_is_traced_to_where_it_began() {
    let quota = format!("workers=9; {}", limiter(""));
    for (call, db, cause) in [
        (
            "layers=['quota']",
            &*quota,
            "`quota` rejecting calls from backend to db",
        ),
        (
            "count=1",
            &format!("layers=['quota']; {quota}"),
            "`quota` rejecting calls at db",
        ),
        (
            "timeout='50ms', optional=true",
            "workers=1",
            "timeouts of calls to db",
        ),
        (
            "count=2",
            "workers=1; max_wait='30ms'",
            "waits past `max_wait` at db",
        ),
        ("count=2", "workers=1; queue=1", "a full queue at db"),
        (
            "count=1",
            "workers=9; [[fault]]; on='db'; kind='errors'; ratio=0.01",
            "errors of db",
        ),
        (
            "timeout='90ms'",
            "workers=9; [[fault]]; kind='errors'; ratio=0.5",
            "errors of the backend",
        ),
    ] {
        let answer = answer(&system(
            &format!("workers=99; calls=[{{to='db', {call}}}]"),
            db,
        ));
        assert!(
            answer.starts_with(&format!("Most of the harm comes from {cause}.")),
            "{answer}"
        );
        assert!(
            !(cause.contains("quota") && answer.contains("gave way")),
            "{answer}"
        );
    }
}

#[test]
fn a_breaker_is_not_blamed_for_the_service_that_opened_it() {
    let db = "workers=9; [[fault]]; on='db'; kind='outage'; start='10s'; end='20s'; \
              [[limiter]]; name='cb'; algorithm='resilience4j-breaker'; wait_duration_in_open_state='2s'";
    let text = system("workers=99; calls=[{to='db', layers=['cb']}]", db);
    assert_says(
        &text,
        "`cb` rejecting calls from backend to db. db gave way first, at 10s.",
    );
}

#[test]
fn a_batch_job_is_said_to_finish_or_to_lose_requests() {
    let run = Run::new(
        "[[traffic]]; shape='closed-loop'; clients=2; count=10; [backend]; workers=2; service='1s'; \
         [[limiter]]; algorithm='none'; [[limiter]]; algorithm='counter'; limit=4; window='1m'",
    );
    assert_eq!(
        run.finding()[..2],
        [
            "Under the policy none, the job finished at 5s, with 0 rejections.",
            "Under counter, the job lost 60% of its requests and ended at 2s, with 6 rejections."
        ]
    );
}

#[test]
fn the_limiter_that_rejected_during_the_trouble_is_blamed() {
    // `steady` rejects more in all, but a little at a time.
    let limiters = "[[limiter]]; name='steady'; algorithm='token-bucket'; rate='56/s'; burst=8; \
                    [[limiter]]; name='cb'; algorithm='resilience4j-breaker'; sliding_window_size=10; \
                    wait_duration_in_open_state='3s'";
    let text = system(
        "workers=99; calls=[{to='db', layers=['steady', 'cb']}]",
        &format!(
            "workers=9; {limiters}; [[fault]]; on='db'; kind='outage'; start='100s'; end='101s'"
        ),
    );
    assert_says(
        &text.replace("'30s'", "'5m'"),
        "`steady` rejecting calls from backend to db. db gave way first, at 100s.",
    );
}

#[test]
fn rejections_that_retries_make_up_for_take_no_blame() {
    let rest = "workers=9; [[dependency]]; name='other'; workers=9; service='1ms'; \
                [[limiter]]; name='pace'; algorithm='token-bucket'; rate='80/s'; burst=1; \
                [[limiter]]; name='cb'; algorithm='resilience4j-breaker'; sliding_window_size=10; \
                wait_duration_in_open_state='2s'; [[fault]]; on='db'; kind='outage'; start='10s'; end='13s'";
    let paced = "{to='other', layers=['pace'], retries=8, backoff='20ms'}";
    let broken = "{to='db', layers=['cb']}";
    for calls in [format!("{paced}, {broken}"), format!("{broken}, {paced}")] {
        assert_says(
            &system(&format!("workers=999; calls=[{calls}]"), rest),
            "`cb` rejecting calls from backend to db. db gave way first, at 10s.",
        );
    }
}

#[test]
fn policies_that_tie_are_told_what_harms_them() {
    let text = system(
        "workers=99; calls=[{to='db', optional=true, timeout='80ms'}]",
        "workers=9; [[policy]]; name='a'; [[policy]]; name='b'; backend={queue=9}",
    );
    assert_says(
        &text,
        "Most of the harm comes from timeouts of calls to db.",
    );
}

#[test]
fn a_system_that_falls_behind_is_not_said_to_succeed() {
    let text = system("workers=9; calls=[{to='db', count=2}]", "workers=1");
    assert!(answer(&text).starts_with("The system cannot keep up"));
}

#[test]
fn a_batch_job_has_its_own_figures_beside_other_traffic() {
    // The quota passes 4 of the job's calls in each second, and rejects each client once in between.
    let text = "duration='20s'; [[traffic]]; name='job'; shape='closed-loop'; clients=2; count=10; \
                [[traffic]]; name='users'; shape='steady'; rate='5/s'; \
                [backend]; workers=9; service='0s'; calls=[{to='api', retries=1, backoff='1s'}]; \
                [[dependency]]; name='api'; workers=9; service='100ms'; layers=['quota']; \
                [[limiter]]; name='quota'; algorithm='counter'; limit=4; window='1s'; key='class'";
    let run = Run::new(text);
    assert_eq!(run.figures(["job_finish_s", "job_rejections"]), [2.5, 4.0]);
    assert_says(text, "The job finished at 2.5s, with 4 rejections.");
    assert_says(
        &text.replace("'20s'", "'1s'"),
        "The job sent only 6 of its 10 requests within the duration",
    );
}

#[test]
#[ignore = "takes over a gigabyte of memory"]
fn a_storm_is_refused_with_where_it_piles_up() {
    let text = system(
        "workers=99999; parallel=true; calls=[{to='db', count=1000, retries=1}]",
        "workers=1",
    );
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", text.replace("'30s'", "'5m'").replace("; ", "\n"));
    (sandbox.limsim(&["run", "s.toml"]).exits(2))
        .says("Calls pile up at `db`")
        .says("fewer `retries` for the call from `backend` to `db`");
}

#[test]
fn a_limiter_that_holds_up_calls_is_blamed_and_not_the_caller_that_waits() {
    let pool = |size: u32| {
        format!("[[limiter]]; name='quota'; algorithm='concurrency'; limit={size}; queue=9999")
    };
    let delays = "`quota` began to delay calls from backend to db";
    for (rest, words) in [
        (limiter("max_wait='forever'"), delays),
        (pool(1), delays),
        (
            format!("{}; {SLOWDOWN}", pool(3)),
            "db gave way first, at 10s",
        ),
    ] {
        let backend = "workers=99; calls=[{to='db', layers=['quota']}]";
        let text = system(
            backend,
            &format!("workers=99; {rest}; [client]; timeout='300ms'"),
        );
        assert_says(&text.replace("'50/s'", "'60/s'"), words);
    }
}

#[test]
fn a_slight_fault_does_not_take_the_blame_from_a_limiter() {
    let pool = "[[limiter]]; name='pool'; algorithm='concurrency'; limit=1";
    let on_call = ("layers=['pool']", "replicas=50");
    let at_db = ("count=1", "layers=['pool']");
    for ((call, db), fault) in [
        (on_call, "kind='errors'; ratio='0.1%'"),
        (at_db, "kind='errors'; ratio='0.1%'"),
        (at_db, "kind='slowdown'; factor=1.05"),
        (on_call, "kind='outage'; replica=1"),
        (on_call, "kind='outage'; start='3s'; end='3.1s'"),
        (on_call, "kind='stall'; start='3s'; end='3.1s'"),
    ] {
        let text = system(
            &format!("workers=99; calls=[{{to='db', {call}}}]"),
            &format!("workers=9; {db}; {pool}; [[fault]]; on='db'; {fault}"),
        );
        assert_says(&text, "`pool` began to reject calls");
    }
}

#[test]
fn a_system_that_has_not_recovered_is_given_no_symptom_that_was_not_measured() {
    let text = |traffic: &str, outage: &str| {
        format!(
            "duration='100s'; [[traffic]]; shape='steady'; rate='50/s'; {traffic} \
             [backend]; workers=8; service='10ms'; [[fault]]; kind='outage'; {outage}; \
             [[limiter]]; algorithm='breaker'; window='1s'; open_time='5m'"
        )
    };
    let (early, late) = ("start='20s'; end='30s'", "start='98s'; end='99s'");
    assert_says(&text("", early), "the fault: no request was good");
    assert_says(&text("end='50s';", early), "the fault, when the run ended.");
    assert_says(&text("", late), "the fault, when the run ended.");
}

#[test]
fn a_policy_does_not_win_by_holding_a_job_back() {
    let text = |users: &str, pace: &str, client: &str| {
        format!(
            "duration='20s'; [[traffic]]; name='job'; shape='closed-loop'; clients=4; count=100; path='/job'; \
             {users} [backend]; workers=80; service='100ms'; \
             [[limiter]]; name='quota'; algorithm='token-bucket'; rate='30/s'; burst=5; paths=['/job']; \
             [[limiter]]; name='pace'; algorithm='token-bucket'; rate='{pace}'; max_wait='forever'; paths=['/job']; \
             [[policy]]; name='paced'; layers=['pace']; \
             [[policy]]; name='retrying'; layers=['quota']; client={{ backoff='20ms', {client} }}"
        )
    };
    let users = "[[traffic]]; name='users'; shape='steady'; rate='200/s'; clients=100;";
    assert_says(
        &text(users, "6/s", "retries=20"),
        "retrying wins, with the earliest finish",
    );
    // One retry loses a few requests, and pacing at 1 a second leaves most of them unsent.
    for users in [users, ""] {
        for retries in ["retries=20", "retries=1"] {
            assert_says(&text(users, "1/s", retries), "retrying wins");
        }
    }
}
