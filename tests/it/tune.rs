#[cfg(target_os = "linux")]
mod gateways;

use rand::RngExt;

use crate::support::{Finished, Row, Sandbox};

/// Ten requests at once, every second.
const BURSTS: &str = r#"duration = "10s"
traffic = [{ shape = "burst", count = 10, every = "1s" }]
"#;

/// `line` is split at spaces, and a `+` stands for a space within an argument.
fn tune(sandbox: &Sandbox, line: &str) -> Finished {
    let args: Vec<String> = line.split(' ').map(|arg| arg.replace('+', " ")).collect();
    let args = args.iter().map(String::as_str);
    sandbox.limsim(
        &["tune", "--out", "out"]
            .into_iter()
            .chain(args)
            .collect::<Vec<_>>(),
    )
}

fn holding(name: &str, content: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(name, content);
    sandbox
}

/// The policies of `sweep.csv` for which a column is true.
fn marked(sandbox: &Sandbox, column: &str) -> Vec<String> {
    let rows = sandbox.csv("out/sweep.csv").into_iter();
    rows.filter(|row| row[column] == "true")
        .map(|row| row["policy"].clone())
        .collect()
}

/// A combined log with so many requests in each of the given seconds.
fn log(address: &str, agent: &str, bursts: &[(u32, usize)]) -> String {
    let lines = |&(second, count): &(u32, usize)| {
        format!("{address} - - [04/Mar/2026:12:00:{second:02} +0000] \"GET / HTTP/1.1\" 200 5 \"-\" \"{agent}\"\n").repeat(count)
    };
    bursts.iter().map(lines).collect()
}

#[test]
fn the_strictest_is_lowest_in_the_first_key_and_then_the_next() {
    let sandbox = holding("a.toml", BURSTS);
    let goal = "a.toml -l token-bucket --require acceptance_rate>=1";
    // At 9 a second, each of the nine later bursts takes one more token from the bucket.
    (tune(
        &sandbox,
        &format!("{goal} --vary rate=10/s,540/m,1/s --vary burst=0..20"),
    )
    .exits(0))
    .says("Recommended: token-bucket rate=540/m burst=19")
    .says("Left out 3 combinations")
    .says("limit_req zone=limsim burst=18 nodelay;");
    assert_eq!(marked(&sandbox, "recommended"), ["rate=540/m burst=19"]);
    assert_eq!(marked(&sandbox, "meets").len(), 2 + 11);
    let header = |file: &str| sandbox.read(file).lines().next().unwrap().to_owned();
    assert_eq!(
        header("out/sweep.csv"),
        format!("rate,burst,{},meets,recommended", header("out/summary.csv"))
    );
    assert!(
        std::fs::read(sandbox.path("out/sweep.png"))
            .unwrap()
            .starts_with(b"\x89PNG")
    );

    (tune(
        &sandbox,
        &format!("{goal} --vary burst=1..20 --vary rate=9/s..10/s"),
    )
    .exits(0))
    .says("Recommended: token-bucket burst=10 rate=10/s")
    .says("edge of the sweep: rate=10/s is the highest");
}

#[test]
fn a_row_of_the_sweep_is_what_run_gives_with_the_same_backend_client_and_faults() {
    let scenario = r#"duration = "20s"
        traffic = [{ shape = "poisson", rate = "50/s" }]
        limiter = [{ algorithm = "token-bucket", rate = "40/s" }]
        backend = { workers = 2, service = { distribution = "exponential", mean = "30ms" } }
        client = { timeout = "200ms", retries = 1, backoff = "50ms" }
        fault = [{ kind = "errors", ratio = 0.5, start = "5s", end = "8s" }]"#;
    let sandbox = holding("a.toml", scenario);
    sandbox.limsim(&["run", "a.toml"]).exits(0);
    tune(
        &sandbox,
        "a.toml -l token-bucket --vary rate=1/s..60/s --require availability>=0.5",
    )
    .exits(0);
    let (ran, swept): (&Row, &Row) = (
        &sandbox.csv("results/a/summary.csv")[0],
        &sandbox.csv("out/sweep.csv")[39],
    );
    for (column, value) in ran.iter().filter(|(column, _)| *column != "policy") {
        assert_eq!(&swept[column], value, "{column}");
    }
}

#[test]
fn without_a_winner_it_shows_the_nearest_miss() {
    let sandbox = holding("a.toml", BURSTS);
    let finished = tune(
        &sandbox,
        "a.toml -l nginx+rate=10r/s+nodelay --vary burst=1..4 --require acceptance_rate>=99%",
    );
    let finished = (finished.exits(1))
        .says("The nearest miss: nginx rate=10r/s nodelay burst=4")
        .says("Its acceptance_rate is 50%, but must be at least 99%.");
    assert!(!finished.stdout.contains("limit_req"));
    assert!(marked(&sandbox, "recommended").is_empty());
    assert_eq!(sandbox.csv("out/summary.csv")[0]["rejected"], "50");
    (tune(
        &sandbox,
        "a.toml -l nginx --vary rate=1/s --require utilization<=1",
    )
    .exits(1))
    .says("utilization is empty");
}

#[test]
fn a_limiter_that_delays_needs_a_requirement_on_delay() {
    let sandbox = holding("a.toml", BURSTS);
    let sweep = "a.toml -l leaky-bucket+queue=1000 --vary rate=1/s,10/s,50/s,100/s --require acceptance_rate>=1";
    for useless in [
        "",
        " --require p99_ms>=0",
        " --maximize max_ms",
        " --require p50_ms<=2000",
        " --require mean_ms<=2000",
        " --require clients_hit_rate<=0.9",
        " --minimize p50_ms",
    ] {
        tune(&sandbox, &format!("{sweep}{useless}"))
            .exits(2)
            .says("no requirement covers delay");
    }
    tune(&sandbox, &format!("{sweep} --require p99_ms<=250ms")).exits(0);
    assert_eq!(marked(&sandbox, "recommended"), ["rate=50/s"]);
    tune(&sandbox, &format!("{sweep} --minimize mean_ms")).exits(0);
    assert_eq!(marked(&sandbox, "recommended"), ["rate=100/s"]);
}

#[test]
fn the_verdict_has_the_longest_wait() {
    let sandbox = holding("a.toml", BURSTS);
    let sweep = "a.toml -l leaky-bucket+queue=1000 --vary rate=5/s,100/s --require max_ms<=60s";
    (tune(&sandbox, sweep).exits(0))
        .says("It delays 99 requests, and the slowest answer takes 10.8s");
}

#[test]
fn a_miss_of_zero_is_nearest_where_the_value_is_lowest() {
    let sandbox = holding("a.toml", BURSTS);
    for required in ["rejected<=0", "clients_hit<1", "clients_hit_rate=0"] {
        let sweep =
            format!("a.toml -l nginx+rate=10r/s+nodelay --vary burst=1..4 --require {required}");
        let printed = (tune(&sandbox, &sweep).exits(1))
            .says("The nearest miss: nginx rate=10r/s nodelay burst=4")
            .says("Try higher values");
        assert!(!printed.stdout.contains("Try lower"));
    }
}

#[test]
fn a_longer_window_is_stricter() {
    let sandbox = holding("a.toml", BURSTS);
    let sweep = "a.toml -l fixed-window+limit=20 --vary window=1s..4s --require rejected<=0";
    tune(&sandbox, sweep).exits(0);
    assert_eq!(marked(&sandbox, "recommended"), ["window=2s"]);
}

#[test]
fn without_a_bound_on_rejections_the_fewest_win() {
    let sandbox = holding("a.toml", BURSTS);
    let sweep = "a.toml -l fixed-window+window=1s --vary limit=1..10 --require peak_1s<=6";
    tune(&sandbox, sweep)
        .exits(0)
        .says("has the lowest rejected");
    assert_eq!(marked(&sandbox, "recommended"), ["limit=6"]);
}

#[test]
fn requirements_are_about_the_requests_that_the_limiter_applies_to() {
    let (logins, others) = ("0.5,192.0.2.1,/login\n", "0.5,192.0.2.2,/\n");
    let rows = format!("time,ip,path\n{}{}", logins.repeat(10), others.repeat(990));
    let sandbox = holding("a.csv", &rows);
    let sweep = |scope: &str| {
        format!(
            "a.csv -l counter+window=1s+{scope} --vary limit=1..10 --require acceptance_rate>=0.9"
        )
    };
    for scope in ["paths=/login", "except_clients=192.0.2.2"] {
        (tune(&sandbox, &sweep(scope)).exits(0))
            .says("It rejects 1 of 10 requests that it applies to");
        assert_eq!(marked(&sandbox, "recommended"), ["limit=9"]);
    }
    tune(&sandbox, &(sweep("paths=/login") + " --all-requests")).exits(0);
    assert_eq!(marked(&sandbox, "recommended"), ["limit=1"]);
    tune(&sandbox, &sweep("paths=/signin"))
        .exits(2)
        .says("applies to no request");
}

#[test]
fn a_goal_that_no_limit_could_miss_is_refused() {
    let rows = log("192.0.2.1", "Firefox", &[(0, 3)]) + &log("192.0.2.2", "ExampleBot", &[(0, 3)]);
    let sweep =
        "a.log -l nginx+except_clients=192.0.2.1 --vary rate=1/s --require people.rejected<=0";
    (tune(&holding("a.log", &rows), sweep).exits(2)).says("no request of the required classes");
}

#[test]
fn a_class_that_the_limiter_protects_is_measured_whole() {
    let scenario = r#"duration = "2s"
        traffic = [
            { name = "batch", shape = "burst", count = 10 },
            { name = "shop", shape = "burst", count = 1, at = "1ms" },
        ]
        backend = { workers = 1, service = { distribution = "constant", mean = "100ms" } }"#;
    let sandbox = holding("a.toml", scenario);
    let sweep = "a.toml -l counter+window=1s+except_clients=shop --vary limit=1..10 --require shop.max_ms<=400";
    tune(&sandbox, sweep).exits(0);
    assert_eq!(marked(&sandbox, "recommended"), ["limit=3"]);
}

#[test]
fn a_replaced_layer_keeps_the_settings_that_the_spec_leaves_out() {
    let scenario = r#"traffic = [
            { name = "a", shape = "burst", count = 4, path = "/api" },
            { name = "b", shape = "burst", count = 3, path = "/api" },
            { name = "c", shape = "burst", count = 9, path = "/" },
        ]
        policy = [{ name = "p", layers = ["api"] }]
        [[limiter]]
        name = "api"
        algorithm = "fixed-window"
        limit = 1
        window = "1s"
        key = "client"
        paths = ["/api"]"#;
    let sandbox = holding("a.toml", scenario);
    for (limiter, expected) in [
        ("fixed-window+name=api --vary limit=1..20", "limit=4"),
        ("sliding-log+name=api --vary limit=1..20", "limit=4"),
        (
            "token-bucket+name=api+rate=1/s --vary burst=1..20",
            "burst=4",
        ),
        (
            "fixed-window+name=api+key=global --vary limit=1..20",
            "limit=7",
        ),
        (
            "fixed-window+name=api --key global --vary limit=1..20",
            "limit=7",
        ),
    ] {
        tune(
            &sandbox,
            &format!("a.toml --policy p --require rejected<=0 -l {limiter}"),
        )
        .exits(0);
        assert_eq!(marked(&sandbox, "recommended"), [expected], "{limiter}");
    }
    let other_algorithm = "a.toml --policy p --require rejected<=0 -l nginx+name=api+nodelay --vary burst=9 --vary rate=1/s";
    tune(&sandbox, other_algorithm)
        .exits(0)
        .says("It keeps the scenario's `key=client`, `paths`.");
    let misplaced =
        "a.toml --policy p --require rejected<=0 -l nginx+name=api+rate=1/s --vary limit=1,2";
    tune(&sandbox, misplaced)
        .exits(2)
        .says("unknown key `limit`");
}

#[test]
fn a_log_without_user_agents_says_why_it_has_no_people() {
    let sandbox = holding("a.csv", "time,client\n1,a\n2,b\n");
    let sweep = "a.csv -l nginx --vary rate=1/s --require people.immediate_rate>=1";
    tune(&sandbox, sweep)
        .exits(2)
        .says("the log has no user agents");
}

#[test]
fn a_candidate_that_runs_away_does_not_stop_the_others() {
    let sandbox = holding("a.toml", BURSTS);
    let sweep = "a.toml -l hop --vary time=1ms,36525d --require p99_ms<=250";
    tune(&sandbox, sweep)
        .exits(0)
        .says("The backlog of 1 candidate ran away");
    assert_eq!(marked(&sandbox, "meets"), ["time=1ms"]);
}

#[test]
fn people_are_spared_also_if_their_requests_came_at_once() {
    let people = log("192.0.2.1", "Firefox", &[(0, 6), (50, 6)]);
    let bots = log("203.0.113.1", "ExampleBot", &[(10, 30), (40, 30)]);
    let sandbox = holding("a.log", &(people + &bots));
    let sweep = "a.log -l nginx+nodelay --vary rate=1/s,10/s --vary burst=0..9 --spread even --require people.immediate_rate>=1";
    (tune(&sandbox, &format!("{sweep} --maximize bots.rejected")).exits(0))
        .says("Keyed by client")
        .says("That ruled out 5 candidates")
        .says("it held")
        .says("limit_req_zone $binary_remote_addr zone=limsim:10m rate=1r/s;\n");
    assert_eq!(marked(&sandbox, "recommended"), ["rate=1/s burst=5"]);
    tune(&sandbox, &format!("{sweep} --minimize bots.rejected")).exits(0);
    assert_eq!(marked(&sandbox, "recommended"), ["rate=10/s burst=9"]);
    tune(
        &sandbox,
        "a.log -l nginx+rate=1/s --vary burst=5 --require bots.p99_ms<=9",
    )
    .exits(2)
    .says("covers delay");
}

#[test]
fn a_pick_on_the_earlier_half_of_a_log_can_fail_on_the_later() {
    let bursts = [(0, 3), (10, 3), (20, 3), (40, 9)];
    let sandbox = holding("a.log", &log("192.0.2.1", "Firefox", &bursts));
    (tune(
        &sandbox,
        "a.log -l nginx+rate=1/s+nodelay --vary burst=0..20 --require rejected<=0",
    )
    .exits(0))
    .says("Recommended: nginx rate=1/s nodelay burst=8")
    .says("it did not hold")
    .says("So it stops nobody here")
    .says("pick burst=2.\nOn the later half, its rejected is 6, but must be at most 0.")
    .says("consider burst=14.");
}

#[test]
fn half_the_log_gets_half_the_allowed_rejections() {
    let bursts = [(0, 3), (10, 3), (20, 3), (40, 9)];
    let sandbox = holding("a.log", &log("192.0.2.1", "Firefox", &bursts));
    let sweep = "a.log -l nginx+rate=1/s+nodelay --vary burst=2..20 --require rejected<=6";
    let wide = "people.acceptance_rate>=0 people.immediate_rate>=0 people.availability>=0 people.clients_hit_rate<=1";
    let printed = (tune(
        &sandbox,
        &format!("{sweep} --require {}", wide.replace(' ', " --require ")),
    )
    .exits(0))
    .says("its rejected is 6, but must be at most 3");
    assert!(printed.stdout.lines().all(|line| line.len() <= 100));
}

#[test]
fn a_pick_on_random_traffic_is_tried_on_other_seeds() {
    let sandbox = holding(
        "a.toml",
        r#"duration = "20s"
        traffic = [{ shape = "poisson", rate = "50/s" }]"#,
    );
    let sweep = "a.toml -l sliding-log+window=1s --require acceptance_rate>=0.99 --vary";
    (tune(&sandbox, &format!("{sweep} limit=40..80")).exits(0)).says("it did not hold");
    assert!(
        sandbox
            .read("out/report.html")
            .contains("95% confidence interval")
    );
    tune(&sandbox, &format!("{sweep} limit=40,70"))
        .exits(0)
        .says("it held on all 10 other seeds");
}

#[test]
fn a_candidate_can_take_its_place_in_a_policy() {
    let policy = r#"limiter = [
            { name = "edge", algorithm = "fixed-window", limit = 6, window = "1s" },
            { name = "api", algorithm = "fixed-window", limit = 1, window = "1s" },
        ]
        policy = [{ name = "both", layers = ["edge", "api"] }]"#;
    let sandbox = holding("a.toml", &format!("{BURSTS}{policy}"));
    let sweep = "a.toml -l fixed-window+name=api+window=1s --vary limit=1..10 --require rejected<100 --maximize admitted";
    tune(&sandbox, &format!("{sweep} --policy both")).exits(0);
    assert_eq!(marked(&sandbox, "recommended"), ["limit=6"]);
    tune(&sandbox, sweep).exits(0);
    assert_eq!(marked(&sandbox, "recommended"), ["limit=10"]);
}

#[test]
fn the_configuration_has_the_key_that_was_used() {
    let sandbox = holding("a.csv", "time,ip,path,\"x; ${a} y\"\n0.5,192.0.2.1,/,a\n");
    let [nginx, haproxy, guava] = [
        "nginx --vary rate=30/m",
        "haproxy+window=1500ms --vary limit=20",
        "guava+warmup=2s+max_wait=750ms --vary rate=5/2s",
    ];
    let column = "x;+${a}+y";
    for (limiter, key, expected) in [
        (
            nginx,
            "global",
            "limit_req_zone global zone=limsim:10m rate=30r/m;",
        ),
        (
            nginx,
            "forwarded --trusted-proxy 10.0.0.0/8",
            "set_real_ip_from 10.0.0.0/8;",
        ),
        (
            nginx,
            &format!("{column} --server-field {column}=$tenant"),
            "limit_req_zone $tenant- zone",
        ),
        (
            haproxy,
            "client",
            "expire 3s store http_req_rate(1500ms)\nhttp-request track-sc0 src\n",
        ),
        (haproxy, "global", "if { sc_http_req_rate(0) gt 20 }"),
        (
            guava,
            "global",
            "limiter = RateLimiter.create(2.5, 2000L, TimeUnit.MILLISECONDS);",
        ),
        (
            guava,
            "path",
            "limiter.tryAcquire(750L, TimeUnit.MILLISECONDS);",
        ),
        (guava, column, "`key` is the request's `x____a__y"),
        (
            "nginx+replicas=3 --vary rate=1/s",
            "client",
            "on each of the 3 replicas",
        ),
    ] {
        let line = format!("a.csv -l {limiter} --key {key} --require immediate_rate>=1");
        tune(&sandbox, &line).exits(0).says(expected);
    }
}

#[test]
fn a_variable_of_the_log_format_is_that_variable() {
    let sandbox = holding("a.log", "1773493509.500 192.0.2.1 /a blue 0.004\n");
    let sweep = "a.log --log-format $msec+$remote_addr+$uri+$team+$request_time -l nginx --vary rate=1/s --require rejected<=0 --key";
    for (key, expected) in [
        ("uri", "limit_req_zone $uri zone"),
        ("team", "limit_req_zone $team- zone"),
        ("request_time", "No config is printed"),
    ] {
        tune(&sandbox, &format!("{sweep} {key}"))
            .exits(0)
            .says(expected);
    }
}

#[test]
fn a_config_that_would_give_other_verdicts_is_not_printed() {
    let rows = "time,ip,path,team,cost\n0,192.0.2.1,/,a,1000\n0.5,192.0.2.1,/,a,1000\n";
    let sandbox = holding("a.csv", rows);
    sandbox.write("a.toml", BURSTS);
    sandbox.write("b.csv", "time,ip,status\n0.5,192.0.2.1,401\n");
    for (sweep, cause) in [
        (
            "b.csv -l nginx+when.status=401 --vary rate=9/s",
            "does not know `status` until it has answered",
        ),
        (
            "a.csv -l token-bucket+burst=2000 --vary rate=2000/s",
            "costs, which nginx cannot count",
        ),
        (
            "a.csv -l counter+window=1s --vary limit=2000",
            "costs, which haproxy cannot count",
        ),
        (
            "a.csv -l nginx+key=subnet/20 --vary rate=9/s",
            "only whole bytes",
        ),
        (
            "a.csv -l nginx+key=team --vary rate=9/s",
            "say with --server-field",
        ),
        (
            "a.csv -l nginx --key forwarded --vary rate=9/s",
            "--trusted-proxy",
        ),
        (
            "a.csv -l nginx+replicas=2+sync=0 --vary rate=9/s",
            "would leave out `sync`",
        ),
        (
            "a.csv -l nginx+ban=1m --vary rate=9/s",
            "would leave out `ban`",
        ),
        (
            "a.csv -l guava+paths=/ --vary rate=9000/s",
            "would leave out `paths`",
        ),
        (
            "a.csv -l nginx+except_clients=10.0.0.1 --anonymize --vary rate=9/s",
            "--anonymize hides",
        ),
        (
            "a.toml -l counter+window=1s --vary limit=10",
            "`haproxy limit=10 window=1s` gives other verdicts",
        ),
    ] {
        let finished = tune(&sandbox, &format!("{sweep} --require rejected<=0")).exits(0);
        let printed = finished.says("No config is printed").says(cause).stdout;
        assert!(!printed.contains("# In the") && !printed.contains("RateLimiter"));
    }
}

#[test]
fn mistakes_are_refused_by_name() {
    let sandbox = holding("a.toml", BURSTS);
    for (flags, cause) in [
        (
            "--vary burst=0..300 --vary rate=1/s..300/s",
            "301 x 300 values go over the limit of 50,000",
        ),
        ("--vary rat=1/s", "did you mean `rate`?"),
        ("--vary rate=1/s,2.5/s", "whole number"),
        ("--vary burst=0..5", "`rate` is missing"),
        ("--vary rate=1/s --vary rate=2/s", "varied twice"),
        (
            "--vary rate=1/s --require acceptance>=1",
            "did you mean `acceptance_rate`?",
        ),
        (
            "--vary rate=1/s --require acceptance_rate>=99.9",
            "write 99.9%",
        ),
        ("--vary rate=1/s --require acceptance_rate", "in quotes"),
        (
            "--vary rate=1/s --maximize bots.rejected",
            "unknown class `bots`",
        ),
        ("--vary rate=1/s --spread none", "--spread is for a log"),
    ] {
        let line = format!("a.toml -l nginx+nodelay --require rejected<=0 {flags}");
        tune(&sandbox, &line).exits(2).says(cause);
        assert!(!sandbox.path("out").exists());
    }
}

/// A log with a few busy clients and many quiet ones, some of which pause for over a minute.
fn skewed_log() -> String {
    let mut rng = limsim::rng::Seed::new(1).stream();
    let line = |request: u32| {
        let client = (rng.random::<f64>().powi(4) * 200.0) as u32;
        let second = request / 15
            + if request > 900 && client % 2 == 1 {
                61
            } else {
                0
            };
        let (path, agent) = (
            rng.random_range(0..4),
            ["ExampleBot", "Firefox"][client.min(1) as usize],
        );
        format!(
            "10.0.{}.{client} - - [04/Mar/2026:12:{:02}:{:02} +0000] \"GET /{path} HTTP/1.1\" 200 5 \"-\" \"{agent}\"\n",
            client % 50,
            second / 60,
            second % 60
        )
    };
    (0..1_500).map(line).collect()
}

/// A log is swept without its quiet clients, and a scenario with all of them.
#[test]
fn skipping_quiet_clients_changes_no_figure() {
    let sandbox = holding("a.log", &skewed_log());
    sandbox.write(
        "a.toml",
        r#"traffic = [{ shape = "trace", file = "a.log" }]"#,
    );
    for sweep in [
        "nginx+nodelay --vary rate=30/m,1/s,3/s --vary burst=0,2,5,29,30,60,70",
        "nginx+delay=2+except_paths=/0 --vary rate=1/s,3/s,9/s --vary burst=0..90:30",
        "token-bucket+paths=/1,/2 --all-requests --vary rate=1/s,1.5/s,2/s --vary burst=1..5",
        "leaky-bucket+key=subnet --vary rate=2/s..5/s --vary queue=0,5,500",
        "haproxy+ban=5s --vary window=1s,10s --vary limit=2..20:4",
    ] {
        let files = |input: &str| {
            let goal = "--key client --require people.immediate_rate>=0.8 --maximize bots.rejected";
            let finished = tune(&sandbox, &format!("{input} -l {sweep} {goal}"));
            assert!(finished.status < Some(2), "{}", finished.stderr);
            ["out/sweep.csv", "out/requirements.csv"].map(|name| sandbox.read(name))
        };
        assert_eq!(files("a.log"), files("a.toml"), "{sweep}");
    }
}
