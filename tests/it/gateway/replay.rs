//! Verdicts under a config, in `replay`, `try` and scenarios.

use super::{Verdict, ZONES, log, verdicts};
use crate::support::{Sandbox, csv_rows, repo};

#[test]
fn every_verdict_delay_and_zone_matches_the_real_server() {
    let folders: Vec<_> = repo("tests/configs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    let folders: Vec<_> = folders.into_iter().filter(|path| path.is_dir()).collect();
    assert_eq!(folders.len(), 16);
    for folder in folders {
        let path = |name: &str| folder.join(name).to_str().unwrap().to_owned();
        let config = path(if folder.join("nginx.conf").exists() {
            "nginx.conf"
        } else {
            "haproxy.cfg"
        });
        let sandbox = Sandbox::new();
        let found = verdicts(&sandbox, &[&path("access.log"), "--config", &config]).unwrap();
        let recorded = csv_rows(&std::fs::read_to_string(path("expected.csv")).unwrap());
        assert_eq!(found.len(), recorded.len(), "{config}");
        for (found, row) in found.iter().zip(&recorded) {
            let real = Verdict {
                rejected_by: (row["decision"] == "reject").then(|| row["by"].clone()),
                delay_us: row["delay_us"].parse().unwrap(),
            };
            assert_eq!(*found, real, "{config}, request {}", row["request"]);
        }
        for row in sandbox.csv("out/zones.csv") {
            let real = recorded.iter().filter(|recorded| {
                recorded["decision"] == "reject" && recorded["by"] == row["zone"]
            });
            assert_eq!(row["rejected"], real.count().to_string(), "{config}");
        }
    }
}

#[test]
fn the_report_is_by_zone_and_location_and_names_idle_limits() {
    let sandbox = Sandbox::new();
    let config = "server { location /a { limit_req zone=slow burst=1 nodelay; }
                           location /b { limit_req zone=slow burst=1 nodelay; limit_req_dry_run on; }
                           location /c { limit_req zone=fast burst=9 nodelay; } }";
    sandbox
        .write("a.conf", ZONES.to_owned() + config)
        .write("a.log", log(&["/a", "/a", "/a", "/b", "/c"]));
    sandbox
        .limsim(&["replay", "a.log", "--config", "a.conf", "--out", "out"])
        .exits(0)
        .says("The zone fast never fires");
    let columns = |file, names: [&str; 5]| {
        sandbox
            .csv(file)
            .iter()
            .map(|row| names.map(|name| &*row[name]).join(" "))
            .collect::<Vec<_>>()
    };
    let counts = |name| {
        [
            name,
            "requests",
            "rejected",
            "dry_run_rejected",
            "clients_hit",
        ]
    };
    assert_eq!(
        columns("out/zones.csv", counts("zone")),
        ["slow 4 1 1 1", "fast 1 0 0 0"]
    );
    assert_eq!(
        columns("out/locations.csv", counts("location")),
        ["/a 3 1 0 1", "/b 1 0 1 1", "/c 1 0 0 0"]
    );
}

#[test]
fn connections_last_as_long_as_was_logged_and_are_counted_after_a_delay() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.conf",
        "log_format timed '$msec $remote_addr \"$request\" $status $request_time';
         limit_req_zone $binary_remote_addr zone=rate:1m rate=1r/s; limit_conn_zone $binary_remote_addr zone=open:1m;
         limit_req zone=rate burst=5; limit_conn open 1;",
    );
    // All four arrive at once, and are released a second apart. The first takes 1.5 s.
    let line = |(end, took)| format!("179876160{end} 192.0.2.1 \"GET / HTTP/1.1\" 200 {took}\n");
    sandbox.write(
        "a.log",
        [
            ("1.500", "1.500"),
            ("1.600", "1.600"),
            ("1.700", "1.700"),
            ("1.800", "1.800"),
        ]
        .map(line)
        .concat(),
    );
    let found = verdicts(&sandbox, &["a.log", "--config", "a.conf"]).unwrap();
    let found: Vec<_> = found
        .iter()
        .map(|verdict| (verdict.rejected_by.as_deref(), verdict.delay_us))
        .collect();
    assert_eq!(
        found,
        [
            (None, 0),
            (Some("open"), 0),
            (None, 2_000_000),
            (Some("open"), 0)
        ]
    );
}

#[test]
fn a_port_that_only_redirects_is_told_apart_by_the_logged_status() {
    let sandbox = Sandbox::new();
    let config = "server { listen 80; server_name a.test; return 301 https://$host$request_uri; }
                  server { listen 443 ssl; server_name a.test; limit_req zone=slow; }";
    let redirected = log(&["/"]).replace(" 200 ", " 301 ");
    sandbox
        .write("a.conf", ZONES.to_owned() + config)
        .write("a.log", redirected + &log(&["/", "/"]));
    let found = verdicts(&sandbox, &["a.log", "--config", "a.conf"]).unwrap();
    assert_eq!(
        found
            .iter()
            .map(|verdict| verdict.rejected_by.is_some())
            .collect::<Vec<_>>(),
        [false, false, true]
    );
}

#[test]
fn try_names_the_line_of_each_step() {
    let config = |name: &str| {
        repo("tests/configs")
            .join(name)
            .to_str()
            .unwrap()
            .to_owned()
    };
    let sandbox = Sandbox::new();
    let finished = sandbox.limsim(&[
        "try",
        "--config",
        &config("nginx-try-files/nginx.conf"),
        "-t",
        "burst count=25 path=/about",
    ]);
    let finished = finished
        .exits(0)
        .says("6 immediate, 0 delayed, 19 rejected");
    for (step, line) in [
        ("blog.example.com", 24),
        ("location", 33),
        (r"~ \.php$", 48),
        ("zone php", 49),
        ("key ", 17),
    ] {
        let has_both =
            |text: &str| text.contains(step) && text.contains(&format!("nginx.conf:{line}"));
        assert!(
            finished.stdout.lines().any(has_both),
            "{step}\n{}",
            finished.stdout
        );
    }
    let traffic = "burst count=25 path=/login fields.method=POST";
    let finished = sandbox.limsim(&[
        "try",
        "--config",
        &config("haproxy-two-tables/haproxy.cfg"),
        "-t",
        traffic,
    ]);
    finished
        .exits(0)
        .says("st_login: http_req_rate is 5, so haproxy.cfg:29 refuses it")
        .says("21 rejected");
}

#[test]
fn a_scenario_takes_a_config_as_a_policy_in_front_of_its_backend() {
    let sandbox = Sandbox::new();
    sandbox
        .write(
            "site/a.conf",
            "limit_conn_zone everyone zone=all:1m; limit_conn all ${MOST};",
        )
        .write(
            "site/a.toml",
            r#"[[traffic]]
           shape = "burst"
           count = 10
           [backend]
           workers = 10
           service = "1s"
           [[policy]]
           config = "a.conf"
           vars = { MOST = "3" }"#,
        );
    sandbox
        .limsim(&["run", "site/a.toml", "--out", "out"])
        .exits(0);
    assert_eq!(sandbox.csv("out/summary.csv")[0]["rejected"], "7");
}

#[test]
fn a_rejection_shows_the_key_of_its_zone_and_no_secret() {
    let nginx = |key: &str| {
        format!(
            "events {{}} http {{ limit_req_zone {key} zone=z:1m rate=1r/m; \
             server {{ location / {{ limit_req zone=z; proxy_pass http://app; }} }} }}"
        )
    };
    let haproxy = "frontend web\n mode http\n bind :80\n \
        stick-table type string size 1k expire 1m store http_req_rate(1m)\n \
        http-request track-sc0 req.hdr(x-team)\n \
        http-request deny if { sc_http_req_rate(0) gt 1 }\n default_backend app\n\
        backend app\n mode http\n server a 192.0.2.9:80\n";
    let sandbox = Sandbox::new();
    sandbox.write(
        "log.csv",
        "time,remote_addr,host,path,http_x_team\n\
         0.1,192.0.2.1,shop.example,/,swordfish\n0.2,192.0.2.2,shop.example,/,swordfish\n\
         0.3,192.0.2.2,shop.example,/,other\n",
    );
    let rejected = |config: &str, more: &[&str]| {
        sandbox.write("config", config);
        let args = [
            "replay",
            "log.csv",
            "--config",
            "config",
            "--decisions",
            "--out",
            "out",
        ];
        sandbox.limsim(&[&args, more].concat()).exits(0);
        let mut rows = sandbox.csv("out/decisions.csv").into_iter();
        let row = rows.find(|row| row["decision"] == "reject").unwrap();
        [row["key"].clone(), row["client"].clone()]
    };
    let hashed = ["#b9f195c5cc7e", "192.0.2.2"];
    assert_eq!(rejected(&nginx("$http_x_team"), &[]), hashed);
    assert_eq!(rejected(haproxy, &[]), hashed);
    assert_eq!(rejected(&nginx("$host"), &[])[0], "shop.example");
    let by_address = nginx("$binary_remote_addr");
    assert_eq!(rejected(&by_address, &[]), ["192.0.2.2"; 2]);
    let [key, client] = rejected(&by_address, &["--anonymize"]);
    assert!(key == client && key.starts_with('#'), "{key}");
    let [key, _] = rejected(&nginx("$http_x_team"), &["--anonymize"]);
    assert!(key.starts_with('#') && key != hashed[0], "{key}");
}
