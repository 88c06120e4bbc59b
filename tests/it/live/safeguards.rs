//! What keeps a measurement from being lost, and a check from passing on too little.

use super::mock::{Mock, Reply};
use super::{THREE_A_DAY, burst, figures, live};
use crate::support::Sandbox;

#[test]
fn a_request_without_a_verdict_counts_against_the_agreement() {
    let server = Mock::start(|number| [Reply::Status(200), Reply::HangUp][number % 2]);
    for (least, status) in [("50%", 0), ("51%", 1)] {
        let args = ["--url", &server.url, "--min-agreement", least];
        live(&Sandbox::new(), &burst(4), &args)
            .exits(status)
            .says("(2 of 2), which is 50% of the 4 sent");
    }
}

#[test]
fn a_wrong_url_agrees_with_no_model() {
    let server = Mock::start(|_| Reply::Status(404));
    let args = ["--url", &server.url, "--min-agreement", "1%"];
    live(&Sandbox::new(), &burst(4), &args)
        .exits(1)
        .says("No response was a success or a rejection");
}

#[test]
fn a_file_in_the_way_is_refused_before_any_request() {
    let (server, sandbox) = (Mock::start(|_| Reply::Status(200)), Sandbox::new());
    sandbox.write("out/notes.txt", "mine");
    live(&sandbox, &burst(1), &["--decisions"]).exits(0);
    let manifest: serde_json::Value = sandbox.read("out/manifest.json").parse().unwrap();
    for name in manifest["files"].as_array().unwrap() {
        let file = format!("out/{}", name.as_str().unwrap());
        sandbox.write(&file, "edited");
        live(&sandbox, &burst(1), &["--decisions", "--url", &server.url])
            .exits(2)
            .says("has changed");
        std::fs::remove_file(sandbox.path(&file)).unwrap();
    }
    assert!(server.seen().is_empty());
}

#[test]
fn a_run_without_an_answer_overwrites_nothing() {
    let (server, sandbox) = (Mock::start(|_| Reply::HangUp), Sandbox::new());
    let scenario = burst(2) + THREE_A_DAY;
    live(&sandbox, &scenario, &[]).exits(0);
    let whole = sandbox.read("out/summary.csv");
    sandbox.write("out-partial/summary.csv", "mine");
    let finished = live(&sandbox, &scenario, &["--url", &server.url]).exits(2);
    assert!(!finished.stdout.contains("live let"), "{}", finished.stdout);
    assert_eq!(sandbox.read("out/summary.csv"), whole);
    assert!(
        sandbox
            .read("out-partial-2/manifest.json")
            .contains("\"partial\"")
    );
}

#[test]
fn the_server_is_held_to_a_limit_that_all_models_share() {
    let (server, sandbox) = (Mock::start(|_| Reply::Status(200)), Sandbox::new());
    for (other, ratio) in [("3", "2"), ("4", "")] {
        let scenario = burst(6) + THREE_A_DAY + &THREE_A_DAY.replace('3', other) + "name = 'other'";
        live(&sandbox, &scenario, &["--url", &server.url])
            .exits(0)
            .says("2.0x the limit of sliding-log");
        assert_eq!(
            figures(&sandbox, "out/summary.csv", "live", "limit_ratio"),
            ratio
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn results_are_saved_although_they_cannot_be_printed() {
    let sandbox = Sandbox::new();
    let mut command = sandbox
        .write("s.toml", burst(2))
        .command(&["live", "s.toml"]);
    let full = std::fs::File::create("/dev/full").unwrap();
    assert_eq!(
        command.stdout(full).output().unwrap().status.code(),
        Some(2)
    );
    assert_eq!(
        figures(&sandbox, "results/s/summary.csv", "live", "succeeded"),
        "2"
    );
}

#[cfg(unix)]
#[test]
fn a_shortage_of_files_is_not_blamed_on_the_server() {
    let (server, sandbox) = (Mock::start(|_| Reply::Slow(20)), Sandbox::new());
    sandbox.write("s.toml", burst(100));
    for url in [&["--url", &server.url][..], &[]] {
        let output = std::process::Command::new("sh")
            .args(["-c", "ulimit -n 40; exec \"$0\" live s.toml \"$@\""])
            .arg(env!("CARGO_BIN_EXE_limsim"))
            .args(url)
            .current_dir(sandbox.path(""))
            .output()
            .unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(stderr.contains("a limit of the generator"), "{stderr}");
        assert_eq!(
            figures(
                &sandbox,
                "results/s/summary.csv",
                "live",
                "succeeded errors"
            ),
            "100 0"
        );
    }
}

#[test]
fn a_server_that_only_redirects_has_not_been_measured() {
    let (server, sandbox) = (Mock::start(|_| Reply::Status(301)), Sandbox::new());
    for (check, status) in [(&["--min-agreement", "95%"][..], 1), (&[], 2)] {
        let args = [check, &["--url", &server.url]].concat();
        let finished = live(&sandbox, &burst(4), &args).exits(status);
        assert!(
            !finished
                .says("measured nothing")
                .stdout
                .contains("100% of requests")
        );
        let columns = "attempts availability";
        assert_eq!(
            figures(&sandbox, "out-partial/summary.csv", "live", columns),
            "0 0"
        );
    }
}

#[test]
fn a_closed_connection_is_a_rejection_with_444() {
    let server = Mock::start(|number| match number {
        0..3 => Reply::Status(200),
        3 => Reply::Truncated,
        _ => Reply::HangUp,
    });
    let (sandbox, scenario) = (Sandbox::new(), burst(6) + THREE_A_DAY);
    let args = [
        "--url",
        &server.url,
        "--rejected",
        "444",
        "--connections",
        "1",
    ];
    live(&sandbox, &scenario, &args).exits(0);
    let columns = "admitted rejected errors";
    assert_eq!(
        figures(&sandbox, "out/summary.csv", "live", columns),
        "3 2 1"
    );
}

#[test]
fn expectations_are_checked_although_retries_are_not_sent() {
    let server = Mock::start(|_| Reply::Status(200));
    let rest = "[client]\nretries = 1\n[[expect]]\nmetric = 'attempts'\nmin = 7";
    let finished = live(
        &Sandbox::new(),
        &(burst(5) + THREE_A_DAY + rest),
        &["--url", &server.url],
    );
    let finished = finished.exits(1).says("live: attempts is 5");
    assert!(!finished.stdout.contains("sliding-log: attempts"));
}

#[test]
fn another_server_gets_another_default_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", burst(1));
    for folder in ["results/s\n", "results/s-live\n"] {
        let server = Mock::start(|_| Reply::Status(200));
        sandbox
            .limsim(&["live", "s.toml", "--url", &server.url])
            .exits(0)
            .says(folder);
    }
}
