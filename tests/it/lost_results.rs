//! No command replaces another's results by default, or a file that it reads itself.

use crate::support::Sandbox;

const BURST: &str = "[[traffic]]\nshape = 'burst'\ncount = 2\n";
const LOG: &str = "time,client\n0.5,a\n1.5,a\n";

#[test]
fn only_the_same_command_on_the_same_input_replaces_a_default_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("a/api.toml", BURST).write("api.csv", LOG);
    sandbox.write("b/api.toml", BURST.replace('2', "3"));
    let absolute = sandbox.path("a/api.toml");
    let tune = "tune a/api.toml -l token-bucket --vary rate=5/s --require rejected<=0";
    for (command, folder) in [
        ("run a/api.toml", "api"),
        ("run b/api.toml", "api-run"),
        ("replay api.csv -l none", "api-replay"),
        ("live a/api.toml", "api-live"),
        (tune, "api-tune"),
        ("run ./b/api.toml --seed 2", "api-run"),
    ] {
        let arguments: Vec<&str> = command.split(' ').collect();
        let saved = format!("Results are in results/{folder}\n");
        sandbox.limsim(&arguments).exits(0).says(&saved);
    }
    assert_eq!(sandbox.csv("results/api/summary.csv")[0]["offered"], "2");

    sandbox.write("a/api.toml", BURST.replace('2', "4"));
    sandbox
        .limsim(&["run", absolute.to_str().unwrap()])
        .exits(0);
    assert_eq!(sandbox.csv("results/api/summary.csv")[0]["offered"], "4");
}

#[test]
fn results_that_are_also_an_input_are_never_replaced() {
    let sandbox = Sandbox::new();
    let trace = "[[traffic]]\nshape = 'trace'\nfile = 'out/decisions.csv'";
    let robots = "duration = '1s'\n[[traffic]]\nshape = 'crawler'\nrate = '1/s'\npaths = ['/']\nrobots = 'out/layers.csv'";
    sandbox
        .write("log.csv", LOG)
        .write("trace.toml", trace)
        .write("robots.toml", robots);
    let first = [
        "replay",
        "log.csv",
        "-l",
        "none",
        "--decisions",
        "--out",
        "out",
    ];
    sandbox.limsim(&first).exits(0);
    let before = sandbox.read("out/manifest.json");
    for command in [
        "replay out/decisions.csv -l none",
        "replay out/../out/decisions.csv -l none --decisions",
        "tune out/decisions.csv -l token-bucket --vary rate=5/s --require rejected<=0",
        "run trace.toml",
        "live trace.toml",
        "run robots.toml",
    ] {
        let arguments: Vec<&str> = command.split(' ').chain(["--out", "out"]).collect();
        let refused = sandbox.limsim(&arguments).exits(2);
        refused.says("is an input of this command");
    }
    if cfg!(target_os = "linux") {
        let input = std::fs::File::open(sandbox.path("out/decisions.csv")).unwrap();
        let mut command = sandbox.command(&["replay", "-", "-l", "none", "--out", "out"]);
        assert_eq!(
            command.stdin(input).output().unwrap().status.code(),
            Some(2)
        );
    }
    assert_eq!(sandbox.read("out/manifest.json"), before);
    assert_eq!(sandbox.csv("out/decisions.csv").len(), 2);
}

#[test]
fn results_from_standard_input_are_never_replaced_by_default() {
    let sandbox = Sandbox::new();
    for log in [
        "time,client\n0.5,a\n1.5,a\n",
        "time,client\n0.5,b\n1.5,b\n2.5,b\n",
    ] {
        sandbox.write("log.csv", log);
        let input = std::fs::File::open(sandbox.path("log.csv")).unwrap();
        let mut replay = sandbox.command(&["replay", "-", "-l", "gcra rate=1/s"]);
        assert!(replay.stdin(input).output().unwrap().status.success());
    }
    let offered =
        |folder| sandbox.csv(&format!("results/{folder}/summary.csv"))[0]["offered"].clone();
    assert_eq!([offered("stdin"), offered("stdin-replay")], ["2", "3"]);
}
