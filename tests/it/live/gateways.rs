//! The shipped gateway configurations, on a real nginx. `.ci/run` installs it and runs these.

use std::net::TcpListener;
use std::process::{Child, Command};
use std::time::Duration;

use super::{burst, figures, live, number, row_of};
use crate::support::{Sandbox, repo};

fn shipped(name: &str) -> String {
    std::fs::read_to_string(repo("scenarios/live").join(name)).unwrap()
}

/// Every rate becomes one a minute, so that nothing drains however long the machine stalls.
fn frozen(text: &str) -> String {
    let rates = ["10r/s", "20r/s", "5r/s"].into_iter();
    rates.fold(text.into(), |text: String, rate| text.replace(rate, "1r/m"))
}

/// One process, with a port of its own and a sandbox as its prefix.
pub struct Nginx {
    process: Child,
    pub port: u16,
}

impl Nginx {
    pub fn start(prefix: &Sandbox, config: &str) -> Self {
        // Another process can take a port between its being found free and nginx binding it.
        for _ in 0..5 {
            let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
            let port = free.unwrap().port();
            prefix.write("nginx.conf", config.replace(":8080", &format!(":{port}")));
            _ = std::fs::remove_file(prefix.path("nginx.pid"));
            let process = Command::new("nginx")
                .env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin")
                .args([
                    "-e",
                    "stderr",
                    "-c",
                    "nginx.conf",
                    "-g",
                    "master_process off;",
                    "-p",
                ])
                .arg(prefix.path(""))
                .spawn()
                .expect("these tests need nginx");
            let mut nginx = Self { process, port };
            while nginx.process.try_wait().unwrap().is_none() {
                // It is written once the port is bound.
                if prefix.path("nginx.pid").exists() {
                    return nginx;
                }
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        panic!("nginx did not start");
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// One connection, so that requests reach nginx in the scenario's order.
fn run_in_order(config: &str, scenario: &str, path: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let nginx = Nginx::start(&sandbox, config);
    live(
        &sandbox,
        scenario,
        &["--url", &nginx.url(path), "--connections", "1"],
    )
    .exits(0);
    sandbox
}

#[test]
#[ignore = "needs nginx"]
fn limit_req_agrees_with_its_model() {
    let scenario = frozen(&shipped("limit-req.toml")).replace("\"5s\"", "\"1s\"");
    let sandbox = run_in_order(&frozen(&shipped("limit-req.conf")), &scenario, "/");
    let agreement = |policy| number(&row_of(&sandbox, "out/agreement.csv", policy), "agreement");
    assert_eq!(
        figures(&sandbox, "out/summary.csv", "live", "rejected errors"),
        "9 0"
    );
    assert_eq!(agreement("nginx"), 1.0);
    assert!(agreement("sliding-log") < 1.0);
}

#[test]
#[ignore = "needs nginx"]
fn return_200_bypasses_limit_req() {
    let config = frozen(&shipped("limit-req.conf")).replace("empty_gif", "return 200");
    let sandbox = run_in_order(&config, &burst(40), "/");
    assert_eq!(
        figures(&sandbox, "out/summary.csv", "live", "succeeded"),
        "40"
    );
}

#[test]
#[ignore = "needs nginx"]
fn a_request_that_one_zone_rejects_is_charged_to_none() {
    let [config, scenario] = ["limit-req.conf", "zones.toml"].map(|name| frozen(&shipped(name)));
    let sandbox = run_in_order(&config, &scenario, "/zones");
    let agreed = |policy| figures(&sandbox, "out/agreement.csv", policy, "compared agreed");
    assert_eq!(
        figures(&sandbox, "out/summary.csv", "live", "admitted"),
        "15"
    );
    assert_eq!([agreed("together"), agreed("in-a-row")], ["40 40", "40 35"]);
}

#[test]
#[ignore = "needs nginx"]
fn the_longest_delay_of_two_zones_applies() {
    let config = shipped("limit-req.conf").replace(" nodelay", "");
    let scenario = (shipped("zones.toml").replace("nodelay = true", ""))
        .replace("count = 30", "count = 4")
        .replace("count = 10", "count = 1");
    let sandbox = run_in_order(&config, &scenario, "/zones");
    let slowest = |policy| number(&row_of(&sandbox, "out/summary.csv", policy), "max_ms");
    assert_eq!(slowest("together"), 600.0);
    // The site's zone alone would take 200 ms. nginx's clock can lag by a few.
    assert!(slowest("live") >= 580.0);
}

#[test]
#[ignore = "needs nginx with its Lua module"]
fn the_lua_counter_doubles_at_the_edge_of_its_window() {
    // A run in which any request took long enough to cross an edge shows nothing, either way.
    let undisturbed = (0..30).find_map(|_| {
        let sandbox = run_in_order(
            &shipped("lua-counter.conf"),
            &shipped("lua-counter.toml"),
            "/",
        );
        (number(&sandbox.csv("out/sends.csv")[0], "slowest_ms") < 250.0).then_some(sandbox)
    });
    let sandbox = undisturbed.expect("the machine stalled in every run");
    let of = |policy| figures(&sandbox, "out/summary.csv", policy, "peak_1s rejected");
    assert_eq!(
        [of("live"), of("counter"), of("sliding-log")],
        ["10 6", "10 6", "5 11"]
    );
    assert_eq!(
        figures(&sandbox, "out/agreement.csv", "counter", "agreement"),
        "1"
    );
}

#[test]
#[ignore = "needs nginx and openssl"]
fn https_needs_a_trusted_certificate_for_the_right_name() {
    let sandbox = Sandbox::new();
    let certify = |name: &str, more: &str| {
        let args = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -addext subjectAltName=DNS:localhost -keyout {name}.key -out {name}.pem {more}"
        );
        let mut openssl = Command::new("openssl");
        let made = openssl
            .current_dir(sandbox.path(""))
            .args(args.split_whitespace())
            .output();
        assert!(made.unwrap().status.success());
    };
    certify("authority", "");
    certify(
        "issued",
        "-CA authority.pem -CAkey authority.key -addext basicConstraints=CA:FALSE",
    );
    certify("self-signed", "");
    for (shown, trusted, stranger) in [
        ("issued", "authority.pem", "self-signed.pem"),
        ("self-signed", "self-signed.pem", "authority.pem"),
    ] {
        let listen =
            format!(":8080 ssl; ssl_certificate {shown}.pem; ssl_certificate_key {shown}.key;");
        let nginx = Nginx::start(
            &sandbox,
            &frozen(&shipped("limit-req.conf")).replace(":8080;", &listen),
        );
        let run = |host: &str, trusted| {
            let url = format!("https://{host}:{}/", nginx.port);
            live(&sandbox, &burst(30), &["--url", &url, "--ca-cert", trusted])
        };
        run("localhost", stranger)
            .exits(2)
            .says("not from a trusted authority");
        run("127.0.0.1", trusted)
            .exits(2)
            .says("not valid for name");
        run("localhost", trusted).exits(0);
        assert_eq!(
            figures(&sandbox, "out/summary.csv", "live", "admitted rejected"),
            "21 9"
        );
    }
}
