//! A check passes only on evidence that could have failed it.

use crate::support::{Sandbox, repo};

#[test]
fn whole_second_stamps_must_also_pass_with_each_second_at_once() {
    let sandbox = Sandbox::new();
    let log = std::fs::read(repo("scenarios/access.log")).unwrap();
    let scenario = "[[traffic]]\nshape = 'trace'\nfile = 'access.log'\n\
        [[limiter]]\nalgorithm = 'nginx'\nkey = 'client'\nrate = '10r/s'\nburst = 5\nnodelay = true\n\
        [sla]\navailability = '75%'\n\
        [[expect]]\nmetric = 'people.acceptance_rate'\nmin = 0.99";
    sandbox.write("access.log", log).write("s.toml", scenario);
    let finished = (sandbox.limsim(&["run", "s.toml"]).exits(1))
        .says("(spread `none`): nginx: people.acceptance_rate is 0.88")
        .says("nginx misses the target of 75%. At worst, 65.9% are good");
    assert!(!finished.stdout.contains("meets"), "{}", finished.stdout);
}

#[test]
fn a_target_is_met_only_if_every_seed_meets_it() {
    let sandbox = Sandbox::new();
    let scenario = "duration = '10s'\n[[traffic]]\nshape = 'steady'\nrate = '20/s'\n\
        [[fault]]\nkind = 'errors'\nratio = '10%'\n[sla]\navailability = '90%'";
    sandbox.write("s.toml", scenario);
    let finished = sandbox.limsim(&["run", "s.toml", "--seeds", "10"]).exits(0);
    let seeds = sandbox.csv("results/s/seeds.csv").into_iter();
    let missed = seeds
        .filter(|row| row["availability"].parse::<f64>().unwrap() < 0.9)
        .count();
    assert!((1..10).contains(&missed));
    let verdict = format!("the policy none misses the target of 90% in {missed} of 10 seeds");
    for text in [finished.stdout, sandbox.read("results/s/report.html")] {
        assert!(text.contains(&verdict) && !text.contains("meets the target"));
    }
}

#[test]
fn seeds_in_which_a_policy_collapses_are_counted() {
    let sandbox = Sandbox::new();
    let scenario = "duration='1m'; [[traffic]]; shape='poisson'; rate='80/s'; \
        [backend]; workers=1; service={ distribution='exponential', mean='10ms' }; \
        [client]; timeout='300ms'; retries=2; [[policy]]; name='open'; \
        [[policy]]; name='short'; backend={queue=5}; [[policy]]; name='slow'; backend={service='20ms'}";
    sandbox.write("s.toml", scenario.replace(';', "\n"));
    let finished = sandbox.limsim(&["run", "s.toml", "--seeds", "10"]).exits(0);
    let rows = sandbox.csv("results/s/seeds.csv").into_iter();
    let collapsed: Vec<_> = rows
        .filter(|row| row["policy"] == "open")
        .filter(|row| row["backlog_at_end"].parse::<u64>().unwrap() > 300)
        .collect();
    assert!((1..10).contains(&collapsed.len()));
    let sentences = format!(
        "open collapses in {} of 10 seeds. To see it, run with --seed {}.\nslow collapses in every seed.",
        collapsed.len(),
        collapsed[0]["seed"]
    );
    let text = finished.stdout;
    assert!(
        text.contains(&sentences) && !text.contains("short collapses"),
        "{text}"
    );
}

#[test]
fn a_stage_that_needs_a_backend_asks_for_one() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", "time,client\n0.1,a\n0.2,a\n0.3,a\n");
    for (algorithm, limit) in [
        ("concurrency", "limit=2"),
        ("breaker", ""),
        ("fallback", ""),
    ] {
        let spec = format!("{algorithm} {limit}");
        let scenario = format!(
            "[[traffic]]\nshape='burst'\ncount=9\n[[limiter]]\nalgorithm='{algorithm}'\n{limit}"
        );
        sandbox.write("s.toml", scenario);
        for (command, advice) in [
            (
                &["try", "-l", &spec, "-t", "burst count=9"][..],
                "--service-time",
            ),
            (&["replay", "log.csv", "-l", &spec], "--service-time"),
            (&["run", "s.toml"], "[backend]"),
            (&["live", "s.toml"], "[backend]"),
        ] {
            sandbox
                .limsim(command)
                .exits(2)
                .says("needs a backend")
                .says(advice);
        }
    }
    let tune = "tune log.csv -l concurrency --vary limit=1..4 --require rejected<=0";
    let mut tune: Vec<&str> = tune.split(' ').collect();
    sandbox.limsim(&tune).exits(2).says("--service-time");
    tune.extend(["--service-time", "150ms"]);
    sandbox.limsim(&tune).exits(0).says("concurrency limit=2");

    let limiter = "concurrency limit=2 queue=1";
    let flags = [
        "try",
        "-l",
        limiter,
        "-t",
        "burst count=9",
        "--service-time",
        "200ms",
    ];
    (sandbox.limsim(&flags).exits(0))
        .says("2 immediate, 1 delayed, 6 rejected; longest wait 200ms");
}

#[test]
fn a_later_layer_can_stand_in_for_a_backend() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", "time,client\n0.1,a\n0.2,a\n0.3,a\n");
    for (first, second, column) in [
        ("concurrency limit=2", "hop time=1s", "rejected"),
        ("fallback", "sliding-log limit=2 window=1s", "degraded"),
    ] {
        sandbox
            .limsim(&["replay", "log.csv", "--stack", "-l", first, "-l", second])
            .exits(0);
        assert_eq!(sandbox.csv("results/log/summary.csv")[0][column], "1");
    }
}
