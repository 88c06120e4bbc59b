//! Runs that leave out the keys far from any limit must give the figures of a whole run.

use std::fmt::Write;

use super::real::Random;
use crate::support::Sandbox;

/// Five minutes of whole-second stamps: bursts from a few clients, among many who send little.
fn log(seed: u64) -> String {
    let (mut random, mut log) = (Random::new(seed), String::new());
    for second in 0..300 {
        // One second has more clients than the smallest zone holds.
        let visits = if second == 200 { 400 } else { 6 };
        for _ in 0..visits {
            let (client, requests) = if random.chance(8) {
                (random.below(12), 1 + random.below(4))
            } else {
                (12 + random.below(3_000), 1)
            };
            for _ in 0..requests {
                let (path, took) = (random.pick(&["/", "/a"]), random.below(3));
                let (minute, second, network, host) =
                    (second / 60, second % 60, client / 250, client % 250);
                writeln!(
                    log,
                    "10.0.{network}.{host} - - [01/Jan/2027:00:{minute:02}:{second:02} +0000] \"GET {path} HTTP/1.1\" 200 2 \"-\" \"curl/8\" rt={took}.000"
                )
                .unwrap();
            }
        }
    }
    log
}

fn config(zone: &str, limits: &str) -> String {
    format!(
        "limit_req_zone $binary_remote_addr zone=z:{zone};
         map $remote_addr $few {{ ~^10\\.0\\.0\\.1.?$ all; }}
         limit_req_zone $few zone=shared:1m rate=1r/s;
         limit_conn_zone $binary_remote_addr zone=open:1m;
         server {{ location / {{ {limits} }} location /a {{ limit_req zone=z burst=3 nodelay; }} }}"
    )
}

const FIGURES: [&str; 6] = [
    "offered",
    "admitted",
    "delayed",
    "rejected",
    "clients_hit",
    "max_ms",
];

fn figures(sandbox: &Sandbox, file: &str, row: usize) -> [String; 6] {
    let rows = sandbox.csv(file);
    FIGURES.map(|name| rows[row][name].clone())
}

#[test]
fn each_row_of_the_spreads_is_that_of_a_whole_run() {
    let cases = [
        ("1m rate=2r/s", "limit_req zone=z burst=2 nodelay;"),
        (
            "1m rate=2r/s",
            "limit_req zone=z burst=4 delay=1; limit_req zone=shared burst=1;",
        ),
        (
            "1m rate=2r/s",
            "limit_req zone=z burst=4; limit_conn open 2;",
        ),
        ("32k rate=10r/m", "limit_req zone=z burst=1 nodelay;"),
        ("1m rate=2r/m", "limit_req zone=z burst=2 nodelay;"),
    ];
    for (seed, (zone, limits)) in (0..).zip(cases) {
        let sandbox = Sandbox::new();
        sandbox.write("log", log(seed));
        sandbox.write("nginx.conf", config(zone, limits));
        for spread in ["random", "none"] {
            sandbox
                .limsim(&[
                    "replay",
                    "log",
                    "--config",
                    "nginx.conf",
                    "--spread",
                    spread,
                    "--out",
                    spread,
                ])
                .exits(0);
        }
        // The rows are the headline's spread, and then the others of random, even and none.
        let [random, none] = ["random/spread.csv", "none/spread.csv"];
        assert_eq!(
            figures(&sandbox, random, 2),
            figures(&sandbox, none, 0),
            "{limits}"
        );
        assert_eq!(
            figures(&sandbox, none, 1),
            figures(&sandbox, random, 0),
            "{limits}"
        );
        assert_ne!(sandbox.csv(random)[0]["rejected"], "0", "{limits}");
    }
}

#[test]
fn each_candidate_has_the_figures_of_its_own_replay() {
    let sandbox = Sandbox::new();
    let text = config("1m rate=2r/s", "limit_req zone=z burst=2 delay=1;");
    sandbox.write("log", log(9)).write("nginx.conf", &text);
    let tune = "tune log --config nginx.conf --zone z --vary rate=1/s,2/s,3/s,4/s --require max_ms<=9999 --out out";
    sandbox
        .limsim(&tune.split(' ').collect::<Vec<_>>())
        .exits(0);
    for (row, rate) in ["1r/s", "2r/s", "3r/s", "4r/s"].into_iter().enumerate() {
        sandbox.write("one.conf", text.replace("2r/s", rate));
        sandbox
            .limsim(&["replay", "log", "--config", "one.conf", "--out", "one"])
            .exits(0);
        assert_eq!(
            figures(&sandbox, "out/sweep.csv", row),
            figures(&sandbox, "one/summary.csv", 0)
        );
    }
}
