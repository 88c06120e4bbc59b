use std::io::Read;
use std::process::Stdio;

use crate::support::{Row, Sandbox, csv_rows};

fn arguments<'a>(limiter: &'a str, traffic: &[&'a str]) -> Vec<&'a str> {
    let traffic = traffic.iter().flat_map(|spec| ["-t", spec]);
    ["try", "-l", limiter].into_iter().chain(traffic).collect()
}

fn decisions(limiter: &str, traffic: &[&str]) -> Vec<Row> {
    let args = [arguments(limiter, traffic), vec!["--format", "csv"]].concat();
    csv_rows(&Sandbox::new().limsim(&args).exits(0).stdout)
}

/// Immediate, delayed and rejected.
fn totals(rows: &[Row]) -> [usize; 3] {
    let count = |decision: &str, is_delayed: bool| {
        let is_such =
            |row: &&Row| row["decision"] == decision && (row["delay_us"] != "0") == is_delayed;
        rows.iter().filter(is_such).count()
    };
    [
        count("admit", false),
        count("admit", true),
        count("reject", false),
    ]
}

/// The nginx rows were measured on nginx 1.22.1.
#[test]
fn limiters_answer_as_the_real_ones_do() {
    for (limiter, traffic, expected) in [
        ("nginx rate=10r/s", "burst count=10", [1, 0, 9]),
        ("nginx rate=10r/s burst=20", "burst count=25", [1, 20, 4]),
        (
            "nginx rate=5r/s burst=12 delay=8",
            "burst count=15",
            [9, 4, 2],
        ),
        (
            "nginx rate=6000r/m burst=100 nodelay",
            "burst count=154",
            [101, 0, 53],
        ),
        (
            "haproxy limit=20 window=10s",
            "steady rate=2/s end=30s",
            [20, 0, 40],
        ),
    ] {
        assert_eq!(
            totals(&decisions(limiter, &[traffic])),
            expected,
            "{limiter}"
        );
        let [immediate, delayed, rejected] = expected;
        let said = format!("{immediate} immediate, {delayed} delayed, {rejected} rejected");
        let sandbox = Sandbox::new();
        sandbox
            .limsim(&arguments(limiter, &[traffic]))
            .exits(0)
            .says(&said);
        assert_eq!(sandbox.path("").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn a_second_burst_finds_only_what_has_drained() {
    let traffic = ["burst count=25", "burst count=20 at=550ms"];
    let rows = decisions("nginx rate=10r/s burst=20 nodelay", &traffic);
    assert_eq!(
        [totals(&rows[..25]), totals(&rows[25..])],
        [[21, 0, 4], [5, 0, 15]]
    );
}

#[test]
fn a_rejection_says_when_a_retry_would_pass() {
    let traffic = ["burst count=1 cost=8554", "burst count=1 cost=3082"];
    let args = arguments("token-bucket rate=10000/m", &traffic);
    (Sandbox::new().limsim(&args).exits(0))
        .says("rejected, retry after 9.816s")
        .says("1,446 of 10,000 tokens left");
    assert_eq!(decisions(args[2], &traffic)[1]["retry_after_s"], "9.816");
}

#[test]
fn equal_verdicts_collapse_and_limiters_stand_side_by_side() {
    let mut args = arguments("nginx rate=10r/s burst=20", &["burst count=25"]);
    let sandbox = Sandbox::new();
    let table = |args: &[&str]| -> Vec<String> {
        let printed = sandbox.limsim(args).exits(0).says("longest wait 2s").stdout;
        let rows = printed
            .lines()
            .skip_while(|line| !line.starts_with("requests"));
        let rows = rows.skip(1).take_while(|line| !line.is_empty());
        rows.map(|row| row.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect()
    };
    assert_eq!(table(&args).len(), 3);
    assert_eq!(table(&[&args[..], &["--each"]].concat()).len(), 25);
    args.extend(["-l", "fixed-window limit=10 window=1s"]);
    assert_eq!(
        table(&args),
        [
            "1 1 0s immediate immediate",
            "2-10 9 0s delayed 100ms to 900ms immediate",
            "11-21 11 0s delayed 1s to 2s rejected, retry after 1s",
            "22-25 4 0s rejected, retry after 100ms rejected, retry after 1s",
        ]
    );
}

#[test]
fn csv_is_what_run_writes_for_the_same_seed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "same.toml",
        r#"duration = "5s"
        traffic = [{ shape = "poisson", rate = "30/s", clients = 3 }]
        limiter = [
            { algorithm = "nginx", rate = "5r/s", burst = 3, key = "client" },
            { algorithm = "sliding-log", limit = 9, window = "1s" },
        ]"#,
    );
    sandbox
        .limsim(&["run", "same.toml", "--decisions", "--seed", "7"])
        .exits(0);
    let mut args = arguments(
        "nginx rate=5r/s burst=3 key=client",
        &["poisson rate=30/s clients=3"],
    );
    args.extend(["-l", "sliding-log limit=9 window=1s", "--duration", "5s"]);
    let printed = |more: &[&str]| sandbox.limsim(&[&args, more].concat()).exits(0).stdout;
    let written = sandbox.read("results/same/decisions.csv");
    assert_eq!(printed(&["--format", "csv", "--seed", "7"]), written);
    assert_ne!(printed(&["--format", "csv"]), written);
    let json: serde_json::Value = printed(&["--format", "json", "--seed", "7"])
        .parse()
        .unwrap();
    assert_eq!(json.as_array().unwrap().len(), csv_rows(&written).len());
}

#[test]
fn a_lot_of_traffic_is_cut_short_or_refused() {
    let sandbox = Sandbox::new();
    let limiter = "nginx rate=1r/s";
    let long = sandbox.limsim(&arguments(limiter, &["steady rate=2/s end=1000s"]));
    let long = long.says("and 1,800 more requests").says("1,000 immediate");
    assert!(long.stdout.lines().count() < 210);
    (sandbox.limsim(&arguments(limiter, &["burst count=2000000000"])))
        .exits(2)
        .says("the limit for `try` is 1,000,000");
    (sandbox.limsim(&arguments(limiter, &["steady rate=2/s"])))
        .exits(2)
        .says("--duration");
}

#[test]
fn a_reader_may_leave_early() {
    let args = arguments("nginx rate=1r/s", &["burst count=1000000"]);
    let mut command = Sandbox::new().command(&[&args[..], &["--format", "csv"]].concat());
    command
        .current_dir(".")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 10])
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &output.stderr[..]),
        (Some(0), &b""[..])
    );
}
