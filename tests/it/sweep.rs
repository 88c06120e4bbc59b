//! `limsim sweep` and `run --set`.

use std::path::Path;

use itertools::Itertools;
use limsim::config::Override;
use limsim::scenario::Plan;

use crate::simulated::assert_near;
use crate::support::{Row, Sandbox};

fn with(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", text.replace(';', "\n"));
    sandbox
}

fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

fn column(rows: &[Row], name: &str) -> String {
    rows.iter().map(|row| &row[name]).join(" ")
}

/// A backend that can serve 100 requests a second, and gets as many.
const POOL: &str = "duration='20s'; [[traffic]]; shape='steady'; rate='100/s'; [backend]; workers=1; service='10ms';";
const POLICIES: &str = "[client]; timeout='100ms'; [[policy]]; name='open'; [[policy]]; name='short'; backend={queue=2}";

#[test]
fn a_sweep_finds_the_knee_and_each_policys_capacity() {
    let sandbox = with(&format!("{POOL} {POLICIES}"));
    let finished = (sandbox
        .limsim(&words(
            "sweep s.toml --load 0.5..2:0.25 --require availability>=65%",
        ))
        .exits(0))
    .says("availability>=0.65 holds up to a load of 1.5 (150/s), with short.")
    .says("Past the knee, goodput collapses, with open.")
    .says("Results are in results/s-sweep");
    assert!(finished.stdout.lines().all(|line| line.len() <= 100));
    let open = finished
        .stdout
        .lines()
        .find(|line| line.starts_with("open"));
    assert_eq!(
        open.unwrap().split_whitespace().take(4).join(" "),
        "open 1 1 100"
    );
    assert_eq!(
        sandbox.read("results/s-sweep/capacity.csv"),
        "policy,load\nopen,1\nshort,1.5\n"
    );
    assert!(
        sandbox
            .read("results/s-sweep/report.html")
            .contains("limsim sweep s.toml --load")
    );

    // At a load of 1, a row is the summary of a plain run.
    sandbox.limsim(&words("run s.toml")).exits(0);
    let rows = sandbox.csv("results/s-sweep/sweep.csv");
    let at_one = rows.iter().filter(|row| row["load"] == "1");
    for (swept, run) in at_one.zip_eq(sandbox.csv("results/s/summary.csv")) {
        assert!(run.iter().all(|(name, value)| swept[name] == *value));
    }
    (sandbox
        .limsim(&words("sweep s.toml --load 1,2 --require p99_ms<1"))
        .exits(1))
    .says("No policy meets");
}

#[test]
fn a_verdict_does_not_reward_failing_requests() {
    let sandbox = with(&format!("{POOL} {POLICIES}"));
    (sandbox
        .limsim(&words("sweep s.toml --load 1,2 --require p99_ms<=50"))
        .exits(0))
    .says("only 50% of requests are good, with short");
    let sandbox = with(
        "[[traffic]]; shape='closed-loop'; clients=4; count=20; [backend]; workers=1; service='1s'; \
         [[policy]]; name='lossy'; backend={queue=0}; [[policy]]; name='patient'",
    );
    (sandbox
        .limsim(&words("sweep s.toml --vary backend.workers=1,2"))
        .exits(0))
    .says("with patient (workers=2): it finishes in 10s");
}

#[test]
fn a_batch_job_does_best_with_the_fewest_rejections_that_do_not_delay_it() {
    // One client sends 5 a second, and the quota at the API allows 10.
    let sandbox = with(
        "[[traffic]]; shape='closed-loop'; clients=2; count=200; \
         [backend]; workers=99; service='0s'; calls=[{to='api', retries=99, backoff='50ms', max_backoff='50ms'}]; \
         [[dependency]]; name='api'; workers=99; service='200ms'; layers=['quota']; \
         [[limiter]]; name='quota'; algorithm='counter'; limit=10; window='1s'",
    );
    let best = "The job does best at a load of 1: it finishes in 20s, with 0 rejections.";
    let sweep = |rest: &str| {
        sandbox.limsim(&words(&format!(
            "sweep s.toml --load 0.5,1,4 --out out{rest}"
        )))
    };
    let finished = sweep("").exits(0).says(best);
    assert!(!finished.stdout.contains("knee"), "{}", finished.stdout);
    let rejections = column(&sandbox.csv("out/sweep.csv"), "job_rejections");
    assert!(rejections.starts_with("0 0 ") && rejections != "0 0 0");

    // The lowest load misses this requirement, and a higher one meets it.
    sweep(" --require finish_s<=30").exits(0).says(best);
    sweep(" --require finish_s<=10")
        .exits(1)
        .says("No run of the job meets");
    sweep(" --set duration=5s")
        .exits(0)
        .says("is still undone when the duration ends");
}

#[test]
fn a_backlog_that_runs_away_meets_no_requirement() {
    let sandbox = with(POOL);
    (sandbox
        .limsim(&words(
            "sweep s.toml --load 1,2 --require availability>=99% --out out",
        ))
        .exits(0))
    .says("The backlog runs away at a load of 2");
    let rows = sandbox.csv("out/sweep.csv");
    assert_eq!(column(&rows, "availability"), "1 1");
    assert_eq!(column(&rows, "meets"), "true false");

    // This backlog would take more than the limit of 100 years.
    let sandbox = with(
        "[[traffic]]; shape='burst'; count=10; [backend]; workers=1; service='365d'; \
         [[policy]]; name='open'; [[policy]]; name='short'; backend={queue=1}",
    );
    sandbox
        .limsim(&words(
            "sweep s.toml --load 1,20 --require succeeded>=2 --out out",
        ))
        .exits(0);
    assert_eq!(
        column(&sandbox.csv("out/sweep.csv"), "succeeded"),
        "10 2  2"
    );
    assert_eq!(column(&sandbox.csv("out/capacity.csv"), "load"), "1 20");
}

#[test]
fn a_load_multiplies_every_kind_of_traffic() {
    for traffic in [
        "'steady'; rate='100/s'",
        "'steady'; rate='900/s'; count=1000",
        "'poisson'; rate='200/s'",
        "'burst'; count=100; every='1s'",
        "'edge-burst'; count=100; window='1s'",
        "'spikes'; rate='100/s'; spike_rate='900/s'; spike_length='1s'; spike_every='3s'",
        "'curve'; points=[['0s', '0'], ['10s', '400/s']]",
        "'browse'; rate='200/s'; per_page=1",
        "'crawler'; rate='100/s'",
        "'closed-loop'; clients=4; think='100ms'",
        "'trace'; file='log.csv'",
    ] {
        let sandbox = with(&format!("duration='10s'; [[traffic]]; shape={traffic}"));
        let rows = (0..2_000).map(|row| format!("{},a\n", f64::from(row) / 200.0));
        sandbox.write("log.csv", format!("time,client\n{}", rows.format("")));
        sandbox
            .limsim(&words("sweep s.toml --load 50%,1,2.5x --out out"))
            .exits(0);
        let rows = sandbox.csv("out/sweep.csv");
        let offered = |row: usize| rows[row]["offered"].parse::<f64>().unwrap();
        assert_near(offered(0) / offered(1), 0.5, 0.08);
        assert_near(offered(2) / offered(1), 2.5, 0.08);
    }
}

#[test]
fn every_combination_is_run_and_the_cores_change_no_byte() {
    let sandbox = with(&format!(
        "{} {POLICIES}",
        POOL.replace("steady", "poisson").replace("20s", "3s")
    ));
    for cores in ["1", "3"] {
        let command = format!(
            "sweep s.toml --load 1,2 --vary backend.workers=1..2 --vary policy.short.backend.queue=0,5 --require p99_ms<50 --out {cores}"
        );
        let output = sandbox
            .command(&words(&command))
            .env("RAYON_NUM_THREADS", cores)
            .output();
        assert!(output.unwrap().status.success());
    }
    for file in ["sweep.csv", "capacity.csv", "report.html"] {
        assert_eq!(
            sandbox.read(&format!("1/{file}")),
            sandbox.read(&format!("3/{file}"))
        );
    }
    let csv = sandbox.read("1/sweep.csv");
    assert!(csv.starts_with("load,backend.workers,policy.short.backend.queue,policy,offered,"));
    assert_eq!(csv.lines().count(), 1 + 16);

    let set = "run s.toml --set backend.workers=2 --set policy.short.backend.queue=5";
    sandbox.limsim(&words(set)).exits(0);
    let (swept, run) = (
        sandbox.csv("1/sweep.csv"),
        sandbox.csv("results/s/summary.csv"),
    );
    assert_eq!(column(&swept[6..8], "mean_ms"), column(&run, "mean_ms"));
}

const SYSTEM: &str = "duration='1s'; [[traffic]]; shape='steady'; rate='10/s'; [client]; timeout='1s'; \
    [backend]; workers=1; service={distribution='exponential', mean='1ms'}; calls=[{to='db.main', retries=1}]; \
    [[dependency]]; name='db.main'; workers=1; service='1ms'; \
    [[limiter]]; algorithm='token-bucket'; rate='1/s'; burst=1; [[limiter]]; name='b'; algorithm='none'; \
    [[policy]]; name='p'; layers=['token-bucket']; [[policy]]; layers=['b']";

fn changed(changes: &str) -> Result<Plan, String> {
    let changes: Vec<Override> = changes
        .split(' ')
        .map(|change| change.parse().unwrap())
        .collect();
    Plan::parse_with(Path::new("s.toml"), SYSTEM.replace(';', "\n"), &changes)
        .map_err(|error| error.to_string())
}

#[test]
fn a_path_reaches_any_key() {
    let plan = changed(
        "policy.p.backend.service.mean=7ms policy.2.backend.calls.db.main.retries=3 policy.p.dependency.db.main.queue=4 \
         backend.workers=5 dependency.db.main.workers=8 client.timeout= policy.b.client.retries=2 policy.2.layers=b,token-bucket \
         limiter.token-bucket.rate=9/s traffic.rate=20/s sla.latency=1s seed=6",
    )
    .unwrap();
    let (p, q) = (&plan.policies[0], &plan.policies[1]);
    assert_eq!(
        [p, q].map(|own| own.services[0].server.service),
        [7e6, 1e6].map(|mean| limsim::traffic::TimeDistribution::Exponential { mean })
    );
    assert_eq!(
        [p, q].map(|own| own.services[0].calls[0].client.retries),
        [1, 3]
    );
    assert_eq!(
        [p, q].map(|own| own.services[1].server.queue),
        [Some(4), None]
    );
    assert_eq!(
        [p, q].map(|own| own.services[0].server.workers.get()),
        [5, 5]
    );
    assert_eq!(
        [p, q].map(|own| own.services[1].server.workers.get()),
        [8, 8]
    );
    assert_eq!(
        [p, q].map(|own| (own.client.timeout, own.client.retries)),
        [(None, 0), (None, 2)]
    );
    assert_eq!(q.layer_names().join(" "), "b token-bucket");
    assert_eq!(p.layers[0][0].table.text("rate"), Some("9/s"));
    assert!(plan.seed == 6 && plan.target.latency.is_some());
    assert_eq!(
        plan.load()
            .unwrap()
            .traffic
            .expected(limsim::units::Nanos::SECOND),
        20.0
    );
}

#[test]
fn a_mistake_in_a_path_or_value_is_shown_in_its_flag() {
    for (change, cause) in [
        ("backend.wrokers=8", "did you mean `workers`?"),
        ("backnd.workers=8", "did you mean `backend`?"),
        ("backend.workers=many", "not a whole number"),
        ("dependency.db.mian.workers=8", "unknown dependency"),
        ("limiter.rate=1/s", "as in `limiter.token-bucket.KEY`"),
        ("policy.r.client.retries=0", "valid here: p, b"),
        ("fault.1.factor=2", "no `fault` table"),
        ("dependency.db.main.service.mean=1ms", "not a table"),
        ("client.timeot=", "did you mean `timeout`?"),
    ] {
        let message = changed(change).unwrap_err();
        assert!(
            message.contains(cause) && message.contains(&format!("--set {change}")),
            "{message}"
        );
    }
    assert!(
        changed("seed=1 seed=2")
            .unwrap_err()
            .contains("given twice")
    );
}

#[test]
fn a_sweep_past_a_limit_or_with_a_mistake_is_refused() {
    let sandbox = with(POOL);
    for (flags, cause) in [
        ("--load 0..2", "not a load from 0.001"),
        ("--load -1", "not a load from 0.001"),
        ("--vary backend.workers=1,0", "--vary backend.workers=0"),
        ("--vary backend.workers=1..1001", "the limit is 1,000"),
        (
            "--vary backend.workers=1..100 --load 1..501",
            "the limit is 50,000",
        ),
        (
            "--load 1000000 --set duration=1d",
            "the limit is 100,000,000,000",
        ),
        ("--require bots.rejected>0", "unknown class"),
    ] {
        (sandbox
            .limsim(&words(&format!("sweep s.toml {flags}")))
            .exits(2))
        .says(cause);
    }
    assert!(!sandbox.path("results/s-sweep").exists());
}

#[test]
fn a_requirement_must_also_hold_if_whole_seconds_are_not_spread() {
    let sandbox = Sandbox::new();
    sandbox.limsim(&["init", "access-log"]).exits(0);
    sandbox.write(
        "log.toml",
        "[[traffic]]\nshape='trace'\nfile='access.log'\n\
         [[limiter]]\nalgorithm='nginx'\nkey='client'\nrate='10r/s'\nburst=5\nnodelay=true",
    );
    let sweep = |bound| sandbox.limsim(&["sweep", "log.toml", "--load", "1", "--require", bound]);
    sweep("people.acceptance_rate>=0.99").exits(1);
    sweep("people.acceptance_rate>=0.8").exits(0);
}

#[test]
fn a_sweep_of_a_graph_names_its_bottleneck() {
    let sandbox = with(&format!(
        "{POOL} blocking=false; calls=[{{to='db'}}]; [[dependency]]; name='db'; workers=1; service='20ms'"
    ));
    let command = "sweep s.toml --load 0.25,0.75 --require availability>=99% --out out";
    (sandbox.limsim(&words(command)).exits(0))
        .says("holds up to a load of 0.25 (25/s).")
        .says("The bottleneck is db at a load of 0.75.");
}

#[test]
fn a_load_that_lasts_only_a_short_run_is_no_capacity() {
    // At a load of 1.01 the wait grows by 10 ms a second, and reaches the timeout after the run.
    let sandbox = with(&format!("{POOL} [client]; timeout='500ms'"));
    let command = "sweep s.toml --load 0.9,1.01 --require availability>=99% --out out";
    (sandbox.limsim(&words(command)).exits(0))
        .says("holds up to a load of 0.9")
        .says("A load of 1.01 holds in this run but collapses in one of 6m40s");
    assert_eq!(column(&sandbox.csv("out/sweep.csv"), "availability"), "1 1");
    assert_eq!(
        column(&sandbox.csv("out/sweep.csv"), "collapses_within_s"),
        " 400"
    );
    assert_eq!(column(&sandbox.csv("out/capacity.csv"), "load"), "0.9");
}

#[test]
fn the_longer_run_is_bounded_by_the_calls_that_it_makes() {
    let sandbox = with(&format!(
        "{POOL} calls=[{{to='db', count=200}}]; parallel=true; blocking=false; [client]; timeout='500ms'; \
         [[dependency]]; name='db'; workers=200; service='1ms'"
    ));
    let command = "sweep s.toml --load 1.01 --require availability>=99% --out out";
    (sandbox.limsim(&words(command)).exits(1)).says("collapses in one of 1m20s");
}

#[test]
fn a_sweep_finds_no_fault_with_a_load_that_is_served() {
    let sandbox = with(&format!("{POOL} {POLICIES}"));
    let served = sandbox.limsim(&words("sweep s.toml --load 1,2")).exits(0);
    assert!(!served.stdout.contains("lags"), "{}", served.stdout);
    (sandbox.limsim(&words("sweep s.toml --load 2,3")).exits(0)).says("Goodput lags");

    // Its full queue drops 17% of a load of 0.6, which the requirement allows.
    let sandbox = with(&format!(
        "{POOL} blocking=false; calls=[{{to='db'}}]; [[dependency]]; name='db'; workers=1; queue=2; service='20ms'"
    ));
    let command = "sweep s.toml --load 0.6,0.9 --require availability>=80%";
    (sandbox.limsim(&words(command)).exits(0))
        .says("holds up to a load of 0.6")
        .says("The bottleneck is db at a load of 0.9.");
}

#[test]
fn a_policy_with_a_config_is_swept_like_any_other() {
    let sandbox = with(
        "duration='10s'; [[traffic]]; shape='steady'; rate='10/s'; fields={ path='/api' }; \
         [[policy]]; name='gateway'; config='nginx.conf'; [[policy]]; name='open'",
    );
    sandbox.write(
        "nginx.conf",
        "limit_req_zone $binary_remote_addr zone=api:1m rate=20r/s;\n\
         server { location /api { limit_req zone=api; proxy_pass http://app; } }",
    );
    let command = "sweep s.toml --load 1,2,4 --require availability>=99% --out out";
    sandbox.limsim(&words(command)).exits(0);
    assert_eq!(
        column(&sandbox.csv("out/sweep.csv"), "rejected"),
        "0 0 0 0 200 0"
    );
    assert_eq!(
        sandbox.read("out/capacity.csv"),
        "policy,load\ngateway,2\nopen,4\n"
    );
}

#[test]
fn a_note_names_the_policies_that_a_change_does_not_reach() {
    let sandbox = with(&format!("{POOL} {POLICIES}"));
    (sandbox
        .limsim(&words("sweep s.toml --vary backend.queue=1,9"))
        .exits(0))
    .says("`backend.queue` does not change the policies with their own `queue`: short.");
    let text = format!("{SYSTEM}; dependency.'db.main'={{ workers=2 }}").replace(';', "\n");
    let changes = [
        "dependency.db.main.workers=3",
        "dependency.db.main.queue=3",
        "client.retries=1",
    ];
    let plan = Plan::parse_with(
        Path::new("s.toml"),
        text,
        &changes.map(|it| it.parse().unwrap()),
    );
    assert_eq!(
        plan.unwrap().shadowed,
        ["`dependency.db.main.workers` does not change the policies with their own `workers`: b."]
    );
}

#[test]
fn a_discipline_can_be_varied_against_one_that_needs_its_own_keys() {
    let sandbox = with(&format!("{POOL} priority=['steady']"));
    let unused = "`priority` has no effect with the `discipline` of backend.";
    sandbox.limsim(&words("run s.toml")).exits(0).says(unused);
    let swept = sandbox.limsim(&words(
        "sweep s.toml --vary backend.discipline=fifo,priority",
    ));
    assert!(!swept.exits(0).stderr.contains(unused));
}

#[test]
fn the_answer_says_where_goodput_stops_keeping_up() {
    let sandbox = with(POOL);
    let sweep = |rest: &str| sandbox.limsim(&words(&format!("sweep s.toml {rest}")));
    sweep("--load 0.5,1,2").says("Goodput keeps up until a load of 1,");
    sweep("--load 3,4").says("Goodput lags even at the lowest load");
    sweep("--vary backend.workers=1,2 --require p50_ms<=99")
        .says("p50_ms  meets")
        .says("with every variant");
    sweep("--require job_finish_s<9")
        .exits(2)
        .says("needs a batch job");
}

#[test]
fn degraded_answers_do_not_get_a_job_done() {
    let sandbox = with(
        "[[traffic]]; shape='closed-loop'; clients=1; count=100; [backend]; workers=99; service='100ms'; \
         [[limiter]]; name='quota'; algorithm='counter'; limit=10; window='1s'; \
         [[limiter]]; name='stale'; algorithm='fallback'; answer='refusal'; \
         [[policy]]; layers=['stale', 'quota']",
    );
    (sandbox.limsim(&words("sweep s.toml --load 1,10")))
        .says("does best at a load of 1: it finishes in 10s");
    (sandbox.limsim(&words("sweep s.toml --load 10"))).says("it still loses 90% of its requests");
    (sandbox.limsim(&words("run s.toml --set traffic.1.clients=10")))
        .says("The job lost 90% of its requests");
}

#[test]
fn a_job_meets_requirements_only_in_a_run_that_sends_all_of_it() {
    let sandbox = with(
        "duration='3s'; [[traffic]]; shape='closed-loop'; clients=2; count=100; \
         [backend]; workers=4; service='100ms'",
    );
    let sweep = |loads: &str| {
        sandbox.limsim(&words(&format!(
            "sweep s.toml --out out --require good_rate>=99% --load {loads}"
        )))
    };
    (sweep("1,2,4").exits(0)).says("The duration cuts the job short at a load of 1,");
    assert_eq!(
        column(&sandbox.csv("out/sweep.csv"), "meets"),
        "false true true"
    );
    assert_eq!(column(&sandbox.csv("out/capacity.csv"), "load"), "2");
    sweep("0.5,1").exits(1).says("No run of the job meets");
    assert_eq!(column(&sandbox.csv("out/capacity.csv"), "load"), "");
}
