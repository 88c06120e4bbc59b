//! Whole nginx and HAProxy configs. `tests/configs` has recordings from the real servers.

mod change;
mod check;
mod fuzz;
mod inputs;
mod logs;
mod quiet_keys;
mod random_haproxy;
mod random_nginx;
mod real;
mod replay;

use crate::support::Sandbox;

#[derive(Debug, PartialEq)]
struct Verdict {
    rejected_by: Option<String>,
    delay_us: u64,
}

/// The verdicts of `limsim replay` with these arguments, or else what it said.
fn verdicts(sandbox: &Sandbox, arguments: &[&str]) -> Result<Vec<Verdict>, String> {
    let finished =
        sandbox.limsim(&[&["replay", "--decisions", "--out", "out"], arguments].concat());
    if finished.status != Some(0) {
        assert_eq!(finished.status, Some(2), "{}", finished.stderr);
        return Err(finished.stderr);
    }
    let rows = sandbox.csv("out/decisions.csv").into_iter();
    Ok(rows
        .map(|row| Verdict {
            rejected_by: (row["decision"] == "reject").then(|| row["layer"].clone()),
            delay_us: row["delay_us"].parse().unwrap(),
        })
        .collect())
}

/// The zones `slow` and `fast`, on line 1, which count by the client's address.
const ZONES: &str = "limit_req_zone $binary_remote_addr zone=slow:10m rate=1r/m; \
                     limit_req_zone $binary_remote_addr zone=fast:10m rate=9r/s;\n";

/// A combined log of one client, with a request for each path in one second.
fn log(paths: &[&str]) -> String {
    let line = |path| {
        format!(
            "192.0.2.1 - - [01/Jan/2027:00:00:00 +0000] \"GET {path} HTTP/1.1\" 200 2 \"-\" \"curl/8\"\n"
        )
    };
    paths.iter().map(line).collect()
}
