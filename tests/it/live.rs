//! `limsim live`, against loopback servers that each test starts. No verdict here depends on how
//! promptly the machine runs: limits refill too slowly to matter, and times have lower bounds only.

pub mod gateways;
mod mock;
mod safeguards;

use std::time::{Duration, SystemTime};

use itertools::Itertools;
use limsim::request::Batch;
use limsim::scenario::Plan;
use limsim::units::Nanos;

use self::mock::{Mock, Reply};
use crate::support::{Finished, Row, Sandbox, csv_rows, repo};

const THREE_A_DAY: &str = "[[limiter]]\nalgorithm = 'sliding-log'\nlimit = 3\nwindow = '1d'\n";

fn burst(count: u32) -> String {
    format!("[[traffic]]\nshape = 'burst'\ncount = {count}\n")
}

const ENDLESS: &str = "duration = '1h'\n[[traffic]]\nshape = 'steady'\nrate = '50/s'\n";

/// Runs `scenario`, with its results in `out`.
fn live(sandbox: &Sandbox, scenario: &str, args: &[&str]) -> Finished {
    sandbox.write("s.toml", scenario);
    sandbox.limsim(&[&["live", "s.toml", "--out", "out"], args].concat())
}

#[track_caller]
fn row_of(sandbox: &Sandbox, file: &str, policy: &str) -> Row {
    let mut rows = sandbox.csv(file).into_iter();
    rows.find(|row| row["policy"] == policy).unwrap()
}

/// Some columns of a policy's row, with spaces between them.
#[track_caller]
fn figures(sandbox: &Sandbox, file: &str, policy: &str, columns: &str) -> String {
    let row = row_of(sandbox, file, policy);
    columns.split(' ').map(|column| &row[column]).join(" ")
}

#[track_caller]
fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

#[test]
fn the_built_in_server_runs_the_first_limiter() {
    let sandbox = Sandbox::new();
    let scenario = format!(
        "{}clients = 2\ncost = 2\n{THREE_A_DAY}key = 'client'\n[[limiter]]\nalgorithm = 'none'",
        burst(20)
    );
    let args = [
        "--connections",
        "1",
        "--decisions",
        "--min-agreement",
        "100%",
    ];
    let finished = live(&sandbox, &scenario, &args).exits(0);
    assert!(
        finished.stdout.ends_with(
            "sliding-log agreed with the server on 100% of requests (20 of 20).\n\
         the policy none agreed with the server on 10% of requests (2 of 20).\n"
        ),
        "{}",
        finished.stdout
    );
    let columns = "offered admitted rejected succeeded failed";
    assert_eq!(
        figures(&sandbox, "out/summary.csv", "live", columns),
        "20 2 18 2 18"
    );
    let decisions = sandbox.csv("out/decisions.csv");
    let verdicts = |policy: &str| {
        let own = decisions.iter().filter(|row| row["policy"] == policy);
        own.map(|row| (&row["key"], &row["decision"])).collect_vec()
    };
    assert_eq!(verdicts("live"), verdicts("sliding-log"));
    assert!(
        sandbox
            .read("out/report.html")
            .contains("sliding-log agreed with the server")
    );
    assert!(sandbox.read("out/manifest.json").contains("\"timing\""));
}

#[test]
fn the_built_in_server_holds_what_its_limiter_delays() {
    let sandbox = Sandbox::new();
    let scenario = burst(4) + "[[limiter]]\nalgorithm = 'leaky-bucket'\nrate = '10/s'\nqueue = 9";
    live(&sandbox, &scenario, &[]).exits(0);
    let row = row_of(&sandbox, "out/summary.csv", "live");
    assert_eq!(row["succeeded"], "4");
    assert!(number(&row, "max_ms") >= 300.0, "{row:?}");
}

#[test]
fn every_kind_of_answer_is_counted_apart() {
    let server = Mock::start(|number| match number {
        0 => Reply::Last,
        1 => Reply::Status(302),
        2 => Reply::Status(429),
        3 => Reply::Status(503),
        4 => Reply::Status(500),
        5 => Reply::Status(404),
        6 => Reply::HangUp,
        7 => Reply::Truncated,
        _ => Reply::Status(200),
    });
    let sandbox = Sandbox::new();
    let args = ["--url", &server.url, "--connections", "1", "--keep-going"];
    (live(&sandbox, &(burst(9) + THREE_A_DAY), &args).exits(0))
        .says("2 requests (22.2%) met a connection error")
        .says("got a redirect");
    let lines = server.seen().into_iter().map(|seen| seen.head[0].clone());
    assert_eq!(lines.collect_vec(), ["GET / HTTP/1.1"; 9]);

    let of_live = |file, columns| figures(&sandbox, file, "live", columns);
    let columns = "offered attempts admitted rejected";
    assert_eq!(of_live("out/summary.csv", columns), "9 7 5 2");
    assert_eq!(of_live("out/clients.csv", columns), "9 7 5 2");
    assert_eq!(
        of_live("out/summary.csv", "succeeded failed errors timed_out"),
        "3 6 4 0"
    );
    let statuses = sandbox.csv("out/statuses.csv").into_iter();
    assert_eq!(
        statuses
            .map(|row| format!("{} {}", row["status"], row["requests"]))
            .join(", "),
        "200 2, 302 1, 404 1, 429 1, 500 1, 503 1, connection error 2"
    );
    let columns = "compared agreed only_model_admitted only_live_admitted";
    assert_eq!(
        figures(&sandbox, "out/agreement.csv", "sliding-log", columns),
        "7 3 1 3"
    );
}

#[test]
fn a_timeout_is_no_verdict() {
    let (server, sandbox) = (Mock::start(|_| Reply::Silence), Sandbox::new());
    let args = ["--url", &server.url, "--timeout", "50ms"];
    live(&sandbox, &burst(3), &args).exits(2).says("no verdict");
    let columns = "offered attempts admitted rejected timed_out failed acceptance_rate";
    assert_eq!(
        figures(&sandbox, "out-partial/summary.csv", "live", columns),
        "3 0 0 0 3 3 "
    );
}

#[test]
fn too_little_agreement_fails() {
    let (server, sandbox) = (Mock::start(|_| Reply::Status(200)), Sandbox::new());
    for (least, status) in [("75%", 0), ("76%", 1)] {
        let args = ["--url", &server.url, "--min-agreement", least];
        live(&sandbox, &(burst(4) + THREE_A_DAY), &args).exits(status);
    }
}

#[test]
fn the_user_says_which_statuses_reject() {
    let server = Mock::start(|number| Reply::Status([403, 403, 429][number]));
    let sandbox = Sandbox::new();
    live(
        &sandbox,
        &burst(3),
        &["--url", &server.url, "--rejected", "403"],
    )
    .exits(0);
    assert_eq!(
        figures(&sandbox, "out/summary.csv", "live", "rejected errors"),
        "2 1"
    );
}

#[test]
fn a_slow_server_cannot_hide_behind_the_connection_cap() {
    let (server, sandbox) = (Mock::start(|_| Reply::Slow(50)), Sandbox::new());
    (live(
        &sandbox,
        &burst(8),
        &["--url", &server.url, "--connections", "2"],
    )
    .exits(0))
    .says("The generator fell behind")
    .says("--connections");
    assert!(
        server
            .seen()
            .iter()
            .map(|seen| seen.connection)
            .unique()
            .count()
            <= 2
    );
    assert!(number(&row_of(&sandbox, "out/summary.csv", "live"), "max_ms") >= 200.0);
    assert!(number(&sandbox.csv("out/sends.csv")[0], "late_max_ms") >= 150.0);
}

#[test]
fn requests_go_to_the_url_alone_and_secrets_stay_out_of_results() {
    let (server, proxy) = (
        Mock::start(|_| Reply::Status(200)),
        Mock::start(|_| Reply::HangUp),
    );
    let sandbox = Sandbox::new();
    let log = "time,client,path\n0,a é,http://example.com/one?x=1\n0,b,/../two\n";
    let scenario = "[[traffic]]\nshape = 'trace'\nfile = 't.csv'";
    sandbox.write("t.csv", log).write("s.toml", scenario);
    let url = server.url.replace("//", "//me:SECRET@") + "/api?key=SECRET";
    let args = [
        "live",
        "s.toml",
        "--url",
        &url,
        "--key-header",
        "X-Key",
        "--connections",
        "1",
    ];
    for more in [&["-H", "Cookie: SECRET"][..], &["--trace-paths"]] {
        let mut command = sandbox.command(&[&args, more].concat());
        let variables = ["http_proxy", "HTTP_PROXY", "ALL_PROXY"];
        let output = command
            .envs(variables.map(|name| (name, &proxy.url)))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        let files = std::fs::read_dir(sandbox.path("results/s")).unwrap();
        let files = files.map(|file| std::fs::read(file.unwrap().path()).unwrap());
        for text in files.chain([output.stdout, output.stderr]) {
            assert!(!String::from_utf8_lossy(&text).contains("SECRET"));
        }
    }
    let seen = server.seen();
    let asked = seen
        .iter()
        .map(|seen| (&*seen.head[0], seen.header("X-Key").unwrap()));
    assert_eq!(
        asked.collect_vec(),
        [
            ("GET /api?key=SECRET HTTP/1.1", "a %C3%A9"),
            ("GET /api?key=SECRET HTTP/1.1", "b"),
            ("GET /api/one?key=SECRET HTTP/1.1", "a %C3%A9"),
            ("GET /api/two?key=SECRET HTTP/1.1", "b"),
        ]
    );
    assert_eq!(seen[0].header("Cookie"), Some("SECRET"));
    assert_eq!(seen[0].header("Authorization"), Some("Basic bWU6U0VDUkVU"));
    assert_eq!(seen[2].header("Host"), server.url.strip_prefix("http://"));
    assert!(proxy.seen().is_empty());
}

#[test]
fn nothing_is_sent_before_the_edge_of_a_window() {
    let (server, sandbox) = (Mock::start(|_| Reply::Status(200)), Sandbox::new());
    let scenario = burst(1) + "[[limiter]]\nalgorithm = 'counter'\nlimit = 1\nwindow = '2s'";
    let seconds = |time: SystemTime| {
        time.duration_since(SystemTime::UNIX_EPOCH)
            .unwrap()
            .as_secs()
    };
    let edge = (seconds(SystemTime::now()) + 1).next_multiple_of(2);
    live(&sandbox, &scenario, &["--url", &server.url])
        .exits(0)
        .says("Waiting");
    assert!(seconds(server.seen()[0].at) >= edge);

    let scenario = scenario.replace("2s", "1d");
    live(&sandbox, &scenario, &["--url", &server.url])
        .exits(0)
        .says("follow the real clock");
}

#[test]
fn a_model_called_live_is_renamed_and_no_retry_is_sent() {
    let (server, sandbox) = (Mock::start(|_| Reply::Status(429)), Sandbox::new());
    let scenario = burst(5) + THREE_A_DAY + "name = 'Live'\n[client]\nretries = 2";
    live(&sandbox, &scenario, &["--url", &server.url])
        .exits(0)
        .says("Retries are never sent");
    assert_eq!(server.seen().len(), 5);
    let of = |policy| figures(&sandbox, "out/summary.csv", policy, "attempts rejected");
    assert_eq!([of("live-model"), of("live")], ["5 2", "5 5"]);
}

#[test]
fn an_expectation_for_every_policy_binds_the_server_too() {
    let (server, sandbox) = (Mock::start(|_| Reply::Status(200)), Sandbox::new());
    let scenario = burst(5) + THREE_A_DAY + "[[expect]]\nmetric = 'admitted'\nmax = 3";
    let finished = live(
        &sandbox,
        &scenario,
        &["--url", &server.url, "--format", "csv"],
    );
    let finished = finished
        .exits(1)
        .says("live: admitted is 5, expected at most 3");
    assert_eq!(csv_rows(&finished.stdout).len(), 2);
}

#[test]
fn sustained_errors_stop_the_run() {
    let (server, sandbox) = (Mock::start(|_| Reply::HangUp), Sandbox::new());
    live(&sandbox, ENDLESS, &["--url", &server.url])
        .exits(2)
        .says("sustained errors");
    assert!(!sandbox.path("out").exists());
    let of = |policy, columns| figures(&sandbox, "out-partial/summary.csv", policy, columns);
    assert_eq!(of("live", "admitted rejected"), "0 0");
    assert_eq!(of("live", "failed"), of("none", "offered"));
}

#[cfg(unix)]
#[test]
fn ctrl_c_saves_partial_results_beside_the_whole_ones() {
    let (server, sandbox) = (Mock::start(|_| Reply::Status(200)), Sandbox::new());
    live(&sandbox, &burst(1), &[]).exits(0);
    let whole = sandbox.read("out/summary.csv");
    sandbox.write("s.toml", ENDLESS);
    let mut command = sandbox.command(&["live", "s.toml", "--out", "out", "--url", &server.url]);
    let quiet = std::process::Stdio::null;
    let mut child = command.stdout(quiet()).stderr(quiet()).spawn().unwrap();
    while server.seen().len() < 3 {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(5));
    }
    let kill = format!("kill -INT {}", child.id());
    std::process::Command::new("sh")
        .args(["-c", &kill])
        .status()
        .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));

    assert_eq!(sandbox.read("out/summary.csv"), whole);
    let row = row_of(&sandbox, "out-partial/summary.csv", "live");
    assert!((3.0..180_000.0).contains(&number(&row, "offered")));
    sandbox
        .limsim(&["compare", "out", "out-partial"])
        .exits(2)
        .says("partial");
}

/// A stopped run is played back as a shorter one, which must have the same requests.
#[test]
fn a_shorter_run_starts_with_the_same_requests() {
    for name in ["burst", "crawlers", "layers", "spikes", "steady", "warmup"] {
        let plan = Plan::read(&repo(&format!("scenarios/{name}.toml"))).unwrap();
        let scenario = plan.load().unwrap();
        let (whole, cut) = (
            scenario.settings.duration(),
            Nanos(scenario.settings.duration().0 / 3),
        );
        let [longer, shorter] = [whole, cut].map(|duration| {
            let mut batch = Batch::default();
            scenario
                .traffic
                .stream(duration, 1, None)
                .refill(&mut batch, 50_000);
            batch
                .iter()
                .take_while(|request| request.at < cut)
                .collect_vec()
        });
        assert!(longer == shorter, "{name}");
    }
}

#[test]
fn bad_input_is_refused_before_any_request() {
    let (server, sandbox) = (Mock::start(|_| Reply::Status(200)), Sandbox::new());
    for (args, cause) in [
        (
            &["--key-header", "Host"][..],
            "--key-header cannot be `host`",
        ),
        (&["--key-header", "a b"], "the name of a header"),
        (&["-H", "nonsense"], "Name: value"),
        (&["-H", "A: b\r\nC: d"], "control character"),
        (&["-H", "Content-Length: 5"], "cannot set"),
        (&["--connections", "0"], "--connections"),
        (&["--timeout", "0"], "--timeout"),
        (&["--rejected", "42"], "--rejected"),
        (&["--trace-paths"], "needs a trace"),
        (&["--ca-cert", "s.toml"], "https://"),
    ] {
        live(
            &sandbox,
            &burst(1),
            &[args, &["--url", &server.url]].concat(),
        )
        .exits(2)
        .says(cause);
    }
    let bare = server.url.strip_prefix("http://").unwrap();
    live(&sandbox, &burst(1), &["--url", bare])
        .exits(2)
        .says("must start with http://");
    let too_many = ENDLESS.replace("50/s", "50000/s");
    live(&sandbox, &too_many, &["--url", &server.url])
        .exits(2)
        .says("limit for a live run");
    assert!(server.seen().is_empty() && !sandbox.path("out").exists());
}
