//! Services that call services, on timelines small enough to check by hand.

use std::path::Path;

use limsim::metrics::ServiceResults;
use limsim::scenario::Plan;

use crate::simulated::{Run, decisions, scenario};
use crate::support::Sandbox;

/// So many requests at time 0, into a backend and a `db` that each have one worker.
fn two_tiers(count: u32, backend: &str, db: &str) -> String {
    format!(
        "[[traffic]]; shape='burst'; count={count}; [backend]; workers=1; service='10ms'; {backend}; \
         [[dependency]]; name='db'; workers=1; service='100ms'; {db}"
    )
}

fn db(run: &Run) -> &ServiceResults {
    &run.results.policies[0].services[1]
}

fn error(text: &str) -> String {
    let plan = Plan::parse(Path::new("test.toml"), text.replace(';', "\n"));
    let scenario = plan.map_err(anyhow::Error::from).and_then(Plan::load);
    format!(
        "{:#}",
        scenario
            .and_then(|scenario| scenario.run(Default::default()))
            .unwrap_err()
    )
}

#[test]
fn a_blocking_worker_is_held_until_its_call_is_answered() {
    let slowest = |keys| Run::new(&two_tiers(2, keys, "")).figures(["max_ms"]);
    assert_eq!(slowest("calls=[{to='db'}]"), [220.0]);
    assert_eq!(slowest("calls=[{to='db'}]; blocking=false"), [210.0]);
    assert_eq!(slowest("calls=[{to='db', latency='5ms'}]"), [230.0]);
}

#[test]
fn calls_go_in_turn_unless_they_are_parallel() {
    let time = |keys| Run::new(&two_tiers(1, keys, "replicas=3")).figures(["max_ms"]);
    assert_eq!(time("calls=[{to='db', count=3}]"), [310.0]);
    assert_eq!(time("calls=[{to='db', count=3}]; parallel=true"), [110.0]);
}

#[test]
fn a_failed_call_fails_its_caller_at_once_unless_it_is_optional() {
    let with = |call| Run::new(&two_tiers(1, call, "[[fault]]; on='db'; kind='outage'"));
    let required = with("calls=[{to='db', count=3}]");
    assert_eq!(
        (
            required.figures(["failed", "wasted_s"]),
            db(&required).errors
        ),
        ([1.0, 0.01], 1)
    );
    let optional = with("calls=[{to='db', count=3, optional=true}]");
    assert_eq!(
        (
            optional.figures(["degraded", "wasted_s"]),
            db(&optional).errors
        ),
        ([1.0, 0.0], 3)
    );
}

#[test]
fn work_is_wasted_when_a_request_times_out_further_up() {
    let run = Run::new(&two_tiers(
        1,
        "calls=[{to='db', count=2}]",
        "[client]; timeout='150ms'",
    ));
    assert_eq!(run.figures(["timed_out", "wasted_s"]), [1.0, 0.21]);
    assert_eq!((db(&run).succeeded, db(&run).wasted), (2, 200_000_000));
}

#[test]
fn a_propagated_deadline_skips_the_work_that_nobody_waits_for() {
    let calls = |client| {
        let run = Run::new(&two_tiers(5, "calls=[{to='db', count=2}]", client));
        (
            db(&run).calls(),
            run.results.policies[0].services[0].dropped,
        )
    };
    assert_eq!(calls("[client]; timeout='50ms'"), (10, 0));
    assert_eq!(
        calls("[client]; timeout='50ms'; propagate_deadline=true"),
        (1, 4)
    );
}

#[test]
fn a_fault_can_hit_one_replica_and_a_retry_reaches_the_other() {
    let fault = "replicas=2; [[fault]]; on='db'; replica=1; kind='outage'";
    assert_eq!(
        Run::new(&two_tiers(4, "calls=[{to='db'}]", fault)).figures(["failed"]),
        [2.0]
    );
    assert_eq!(
        Run::new(&two_tiers(4, "calls=[{to='db', retries=1}]", fault)).figures(["failed"]),
        [0.0]
    );
}

#[test]
fn the_first_answer_to_a_hedged_call_wins() {
    let slow = "replicas=2; [[fault]]; on='db'; replica=0; kind='slowdown'; factor=9";
    let run = Run::new(&two_tiers(
        1,
        "calls=[{to='db', hedge='20ms', hedges=1}]",
        slow,
    ));
    assert_eq!(run.figures(["max_ms", "wasted_s"]), [130.0, 0.9]);
    assert_eq!((db(&run).calls(), db(&run).abandoned), (2, 1));
}

#[test]
fn each_replica_has_its_own_layers_and_a_policy_overrides_a_dependency() {
    let sandbox = Sandbox::new();
    let rest = "replicas=2; layers=['quota']; [[limiter]]; name='quota'; algorithm='counter'; limit=1; window='1m'; \
                [[policy]]; name='two'; layers=[]; [[policy]]; name='three'; layers=[]; dependency.db={ replicas=3 }";
    sandbox.write(
        "s.toml",
        two_tiers(5, "calls=[{to='db'}]", rest).replace(';', "\n"),
    );
    sandbox.limsim(&["run", "s.toml", "--out", "out"]).exits(0);
    let column = |file, name: &str| -> Vec<String> {
        sandbox
            .csv(file)
            .iter()
            .map(|row| row[name].clone())
            .collect()
    };
    assert_eq!(
        column("out/services.csv", "service"),
        ["backend", "db", "backend", "db"]
    );
    assert_eq!(
        column("out/services.csv", "succeeded"),
        ["2", "2", "3", "3"]
    );
    assert_eq!(column("out/services.csv", "dropped"), ["0", "3", "0", "2"]);
    assert_eq!(column("out/layers.csv", "attempts"), ["5", "5"]);
    assert_eq!(column("out/layers.csv", "rejected"), ["3", "2"]);
}

#[test]
fn codel_and_adaptive_lifo_act_only_on_a_queue_that_lasts() {
    let with = |rate, discipline| {
        Run::new(&format!("duration='10s'; [[traffic]]; shape='steady'; rate='{rate}/s'; [backend]; workers=1; service='10ms'; discipline='{discipline}'"))
        .figures(["dropped", "p50_ms"])
    };
    for discipline in ["codel", "adaptive-lifo"] {
        assert_eq!(with(90, discipline), [0.0, 10.0]);
    }
    let ([_, fifo], [dropped, codel], [_, lifo]) = (
        with(150, "fifo"),
        with(150, "codel"),
        with(150, "adaptive-lifo"),
    );
    assert!(
        fifo > 2_000.0 && codel < 100.0 && lifo < 100.0,
        "{fifo} {codel} {lifo}"
    );
    assert!((480.0..=500.0).contains(&dropped), "{dropped}");
}

#[test]
fn a_stall_pauses_shared_workers_and_cost_stretches_work() {
    let run = Run::new(
        "[[traffic]]; shape='burst'; count=4; cost=3; [backend]; workers=2; service='100ms'; per_cost=true; \
         discipline='shared'; [[fault]]; kind='stall'; start='100ms'; end='1100ms'",
    );
    assert_eq!(run.figures(["mean_ms", "max_ms"]), [1_600.0, 1_600.0]);
}

#[test]
fn a_closed_loop_with_a_count_runs_until_each_policy_has_finished() {
    let run = Run::new(
        "[[traffic]]; shape='closed-loop'; clients=2; count=10; [backend]; workers=2; service='1s'; \
         [client]; retries=9; retry_after=true; [[limiter]]; algorithm='none'; \
         [[limiter]]; algorithm='counter'; limit=4; window='10s'",
    );
    assert_eq!(
        run.figures(["offered", "clients", "finish_s", "goodput"]),
        [10.0, 2.0, 5.0, 2.0]
    );
    let limited = ["succeeded", "rejected", "finish_s"].map(|metric| run.value(1, metric).unwrap());
    assert_eq!(limited, [10.0, 4.0, 21.0]);
}

#[test]
fn a_ban_rejects_without_charging_or_extending() {
    let verdicts = |limiter: &str| -> String {
        let text = format!(
            "[[traffic]]; shape='steady'; rate='1/s'; count=9; cost=5; [backend]; workers=9; service='2500ms'; [[limiter]]; {limiter}"
        );
        let letter = |decision: &limsim::sim::Decision| match decision.verdict {
            limsim::sim::FinalVerdict::Admit(_) => 'a',
            limsim::sim::FinalVerdict::Reject(_) => 'r',
        };
        decisions(&scenario(&text)).iter().map(letter).collect()
    };
    let counter = "algorithm='counter'; limit=2; window='3s'; counts='requests'";
    assert_eq!(verdicts(counter), "aaraaraar");
    assert_eq!(verdicts(&format!("{counter}; ban='3s'")), "aarrraaar");
    assert_eq!(
        verdicts("algorithm='concurrency'; limit=2; ban='3s'"),
        "aarrraarr"
    );
    assert_eq!(
        verdicts("algorithm='concurrency'; limit=2; max_wait='100ms'; ban='3s'"),
        "aarrrraar"
    );
}

#[test]
fn a_graph_that_cannot_run_is_refused_with_its_cause() {
    for (text, cause) in [
        (
            two_tiers(1, "calls=[{to='db'}]", "calls=[{to='backend'}]"),
            "cycle: backend -> db -> backend",
        ),
        (
            two_tiers(
                1,
                "calls=[{to='db'}]",
                "[[policy]]; backend.calls.db.retries=1",
            ),
            "a policy replaces all of it",
        ),
        (
            two_tiers(1, "calls=[{to='bd'}]", ""),
            "unknown dependency `bd`",
        ),
        (
            two_tiers(1, "calls=[{to='db', count=1001}]", ""),
            "at most 1,000 calls",
        ),
        (
            two_tiers(
                1,
                "calls=[{to='db', count=999, retries=99, hedge='1s', hedges=99}]",
                "",
            ),
            "the limit is 1,000,000",
        ),
        (
            two_tiers(1, "", "[[fault]]; kind='outage'; on='db'; replica=2"),
            "has only 1 replica",
        ),
        (
            two_tiers(1, "", "discipline='priority'; priority=['gold']"),
            "unknown class `gold`",
        ),
        (
            "duration='1s'; [[traffic]]; shape='closed-loop'".into(),
            "sends without end",
        ),
    ] {
        let message = error(&text);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_batch_job_is_measured_until_its_own_finish_and_has_none_if_cut_short() {
    let job =
        "[[traffic]]; shape='closed-loop'; clients=2; count=10; [backend]; workers=4; service='1s'";
    assert_eq!(
        Run::new(&format!("duration='1m'; {job}")).figures(["utilization", "goodput"]),
        [0.5, 2.0]
    );
    let cut_short = Run::new(&format!("duration='2s'; {job}"));
    assert_eq!(
        (
            cut_short.value(0, "finish_s"),
            cut_short.results.policies[0]
                .job
                .as_ref()
                .map_or(0, |job| job.size - job.sent)
        ),
        (None, 6)
    );
}

#[test]
fn a_queue_at_a_dependency_is_backlog() {
    let text = two_tiers(30, "calls=[{to='db'}]; blocking=false", "");
    assert_eq!(
        Run::new(&format!("duration='1s'; {text}")).figures(["backlog_at_end"]),
        [20.0]
    );
}

#[test]
fn reordering_calls_changes_no_service_time() {
    let work = |calls| {
        let other = "[[dependency]]; name='cache'; workers=1; service='1ms'";
        let text = two_tiers(50, calls, other)
            .replace("'100ms'", "{ distribution='exponential', mean='1ms' }");
        db(&Run::new(&text)).worked
    };
    assert_eq!(
        work("calls=[{to='db'}, {to='cache'}]"),
        work("calls=[{to='cache'}, {to='db'}]")
    );
}

#[test]
fn a_policy_ignores_the_inherited_keys_that_it_has_turned_off() {
    let system = |base: &str, policy: &str| {
        let run = Run::new(&format!(
            "[[traffic]]; shape='burst'; count=5; [[traffic]]; name='top'; shape='burst'; count=5; \
             [backend]; workers=1; service='100ms'; {base}; [[policy]]; {policy}"
        ));
        ["top.mean_ms", "dropped", "attempts"].map(|metric| run.value(0, metric))
    };
    for (base, policy) in [
        (
            "discipline='priority'; priority=['top']",
            "backend.discipline='fifo'",
        ),
        (
            "discipline='codel'; target='1ms'; interval='1ms'",
            "backend.discipline='lifo'",
        ),
        ("max_wait='10ms'", "backend.discipline='shared'"),
        ("[client]; hedge='5ms'; hedges=2", "client.hedges=0"),
    ] {
        assert_eq!(system(base, policy), system("", policy), "{base}");
        assert_ne!(system(base, policy), system(base, ""), "{base}");
    }
}

#[test]
fn a_budget_keeps_a_long_chain_of_retries_within_the_limit() {
    let chain = |budget: &str| {
        let service = |number: u32| {
            format!(
                "workers=1; service='1ms'; calls=[{{to='s{number}', retries=3{budget}}}]; \
                 [[dependency]]; name='s{number}'; "
            )
        };
        let services: String = (0..11).map(service).collect();
        format!(
            "[[traffic]]; shape='burst'; count=1; [backend]; {services} workers=1; service='1ms'"
        )
    };
    assert!(error(&chain("")).contains("give the calls a `budget`"));
    assert_eq!(
        Run::new(&chain(", budget='10%'")).figures(["max_ms"]),
        [12.0]
    );
}

#[test]
fn least_connections_gives_each_idle_replica_its_share() {
    for replica in 1..=6 {
        let [failed] = Run::new(&format!(
            "duration='1m'; [[traffic]]; shape='steady'; rate='10/s'; [backend]; workers=1; service='1ms'; \
             replicas=6; balance='least-connections'; [[fault]]; kind='outage'; replica={replica}"
        ))
        .figures(["failed"]);
        assert!((70.0..130.0).contains(&failed), "{replica}: {failed}");
    }
}
