//! Conditions and keys over the fields of requests.

mod commands;
mod model;

use crate::support::{Finished, Sandbox};

const LOG: &str = "time,client,path
0,10.0.0.1,/a.jpg
0,10.0.0.1,/img/b.jpg
0,10.0.0.2,/a.jpg.php
0,192.0.2.1,/api/1/edit
0,192.0.2.1,/api/1
0,2001:db8::1,/
";

/// Runs a scenario of `LOG`, named `site`, and a limiter that rejects all but its first request.
fn run(settings: &str) -> (Sandbox, Finished) {
    let sandbox = Sandbox::new();
    let scenario = format!(
        "[[traffic]]; shape='trace'; name='site'; file='log.csv'; [[traffic]]; shape='burst'; \
         count=1; at='1s'; [[limiter]]; algorithm='counter'; limit=1; window='1h'; {settings}"
    );
    sandbox
        .write("log.csv", LOG)
        .write("s.toml", scenario.replace(';', "\n"));
    let finished = sandbox.limsim(&["run", "s.toml", "--out", "out"]);
    (sandbox, finished)
}

#[test]
fn paths_and_clients_are_selected_by_every_kind_of_pattern() {
    for (settings, covered) in [
        ("except_clients='site'", 1),
        ("except_clients=['10.0.0.0/8', '2001:DB8::1']", 3),
        ("except_clients=['192.0.*', 'burst']", 4),
        ("except_paths='*.jpg'", 5),
        ("paths='/a'", 4),
        ("paths=['/api/*/edit', '~\\.jpg$']", 3),
    ] {
        let (sandbox, finished) = run(settings);
        let finished = finished.exits(0);
        assert!(
            !format!("{finished:?}").contains("no request"),
            "{finished:?}"
        );
        let rejected = &sandbox.csv("out/summary.csv")[0]["rejected"];
        assert_eq!(*rejected, (covered - 1).to_string(), "{settings}");
    }
}

#[test]
fn a_selector_that_matches_no_request_is_named() {
    for (settings, note) in [
        (
            "paths=['/a', 'login']",
            "In `paths` of `counter`, no request matches `login`.",
        ),
        ("except_paths='*.png'", "no request matches `*.png`."),
        (
            "except_clients='172.16.0.0/12'",
            "no request matches `172.16.0.0/12`.",
        ),
        (
            "paths='/img'; except_paths='*.jpg'",
            "`counter` applies to no request",
        ),
    ] {
        run(settings).1.exits(0).says(note);
    }
}

#[test]
fn the_client_of_a_trace_cannot_be_composite() {
    let sandbox = Sandbox::new();
    let arguments = [
        "try",
        "-l",
        "none",
        "-t",
        "trace file=log.csv client=client+path",
    ];
    sandbox
        .write("log.csv", LOG)
        .limsim(&arguments)
        .exits(2)
        .says("`client` is one field");
}

#[test]
fn spikes_far_outnumbering_the_requests_are_refused() {
    let spikes = "spikes rate=1/s spike_rate=2/s spike_length=1us spike_every=1us";
    let args = ["try", "-l", "none", "-t", spikes, "--duration", "1d"];
    Sandbox::new()
        .limsim(&args)
        .exits(2)
        .says("limit of 1,000,000");
}
