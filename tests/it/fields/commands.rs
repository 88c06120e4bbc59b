//! Fields, classes and `--together` as users type them.

use crate::support::{Finished, Sandbox};

/// One address has requests on both plans, and one request has no token.
const LOG: &str = "time,client,token,plan,method,path
0,192.0.2.1,hunter2,free,GET,/a
0,192.0.2.1,hunter2,free,GET,/a
0,192.0.2.2,hunter2,free,POST,/b
0,192.0.2.1,swordfish,pro,GET,/a
0,203.0.113.9,,free,POST,/b
0,203.0.113.9,,free,POST,/bb
0,203.0.113.8,,,GET,/a
";
const ONE: &str = "counter limit=1 window=1h";

fn replay(arguments: &[&str]) -> (Sandbox, Finished) {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", LOG);
    let finished = sandbox.limsim(&[&["replay", "log.csv", "--out", "out"], arguments].concat());
    (sandbox, finished)
}

/// The given columns of a result file, with spaces between cells and commas between rows.
fn columns(sandbox: &Sandbox, file: &str, names: &[&str]) -> String {
    let rows = sandbox.csv(&format!("out/{file}")).into_iter();
    let cells = rows.map(|row| {
        names
            .iter()
            .map(|name| &*row[*name])
            .collect::<Vec<_>>()
            .join(" ")
    });
    cells.collect::<Vec<_>>().join(", ")
}

#[test]
fn a_spec_takes_conditions_and_composite_keys() {
    let cases = [
        ("key=token|client", 3),
        ("key=client+path", 2),
        ("key=token|client+path", 1),
        ("key=global when.plan=free when.method=post,PUT", 2),
        ("key=global unless.plan=free unless.method=GET", 4),
        ("key=global unless=[{plan='free'},{token='*'}]", 0),
        ("key=global when.path=~^/b{1,2}$", 2),
        ("key=token unless.client=192.0.2.0/24", 2),
        ("key=global when.token=-", 2),
    ];
    let specs = cases.map(|(settings, _)| format!("--limiter={ONE} {settings}"));
    let (sandbox, finished) = replay(&specs.each_ref().map(String::as_str));
    finished.exits(0);
    let expected = cases.map(|(_, rejected)| rejected.to_string()).join(", ");
    assert_eq!(columns(&sandbox, "summary.csv", &["rejected"]), expected);
}

#[test]
fn a_network_finds_the_addresses_of_clients_that_are_tokens() {
    let limiter = format!("{ONE} except_clients=203.0.113.0/24");
    let class = "--class=a:client=192.0.2.2";
    let by_subnet = format!("{ONE} except_clients=192.0.2.1");
    let (sandbox, _) = replay(&["--key=subnet", "-l", &by_subnet]);
    assert_eq!(columns(&sandbox, "summary.csv", &["rejected"]), "2");
    let (sandbox, finished) = replay(&["--key=token", "-l", &limiter, class]);
    finished.exits(0);
    let rejected = columns(&sandbox, "classes.csv", &["class", "rejected"]);
    assert_eq!(rejected, "a 1, trace 1");
}

#[test]
fn the_first_class_that_matches_wins_and_a_client_counts_in_each_of_its_classes() {
    let (sandbox, finished) = replay(&[
        "--limiter=counter limit=1 window=1h when.class=free,scrapers",
        "--class=scrapers:client=203.0.113.0/24,198.51.100.0/24 method=POST",
        "--class=late:client=203.0.113.9",
        "--class-by=plan",
    ]);
    finished.exits(0).says("No request is in the class `late`.");
    let names = ["class", "offered", "rejected", "clients", "clients_hit"];
    assert_eq!(
        columns(&sandbox, "classes.csv", &names),
        "scrapers 2 1 1 1, late 0 0 0 0, free 3 1 2 1, pro 1 0 1 0, trace 1 0 1 0"
    );
}

#[test]
fn a_request_that_one_limiter_rejects_is_not_charged_to_those_together_with_it() {
    let limiters = ["-l", "counter limit=4 window=1h key=global", "-l", ONE];
    for (flag, rejected) in [("--together", "3"), ("--stack", "5")] {
        let (sandbox, finished) = replay(&[&limiters[..], &[flag]].concat());
        finished.exits(0);
        assert_eq!(columns(&sandbox, "summary.csv", &["rejected"]), rejected);
    }
}

#[test]
fn synthetic_sources_set_fields() {
    let arguments = [
        "try",
        "--together",
        "--limiter=counter limit=1 window=1s key=client when.plan=free when.method=POST",
        "--limiter=counter limit=3 window=1s when.http_x_team=a",
        "--traffic=burst count=2 method=POST fields.plan=free fields.client=10.0.0.1",
        "--traffic=burst count=2 fields={plan='free',method='POST',client='10.0.0.1'}",
        "--traffic=burst count=5 fields.plan=free fields.X-Team=a",
    ];
    Sandbox::new()
        .limsim(&arguments)
        .exits(0)
        .says("4 immediate, 0 delayed, 5 rejected");
}

#[test]
fn mistakes_name_their_cause() {
    for (argument, cause) in [
        ("--limiter=none when.pln=free", "you mean `plan`?"),
        ("--limiter=none key=token|clint", "token, plan"),
        ("--limiter=none key=token+", "cannot be empty"),
        ("--limiter=none when=free", "when.NAME=VALUE"),
        ("--limiter=none when.plan=a when.plan=b", "given twice"),
        ("--limiter=none unless.plan=[]", "empty list"),
        ("--limiter=none when.path=~(", "unclosed group"),
        ("--class=client=::1", "NAME:FIELD=PATTERN"),
        ("--class=a:pln=free", "you mean `plan`?"),
        ("--class-by=tenant", "token, plan"),
    ] {
        replay(&["-l", ONE, argument]).1.exits(2).says(cause);
    }
    let (_, finished) = replay(&["-l", "none when.plan=Free"]);
    finished.says("no request matches `Free`. Did you mean `free`?");
}

#[test]
fn secrets_and_anonymized_clients_stay_hidden() {
    let secrets = ["hunter2", "swordfish", "letmein"];
    let all = [&secrets[..], &["192.0.2", "203.0.113"]].concat();
    for (flag, hidden) in [("--seed=1", &secrets[..]), ("--anonymize", &all)] {
        let (sandbox, finished) = replay(&[
            "--limiter=counter limit=1 window=1h key=token|client+path unless.token=letmein,swordfish",
            "--class=a:token=swordfish client=192.0.2.1",
            "--class=b:client=203.0.113.0/24",
            "--class-by=token",
            "--decisions",
            flag,
        ]);
        let mut shown = format!("{:?}", finished.exits(0));
        for file in std::fs::read_dir(sandbox.path("out")).unwrap() {
            shown += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap());
        }
        for text in hidden {
            assert!(!shown.contains(text), "{flag} shows {text}");
        }
    }
}

#[test]
fn a_synthetic_sources_secret_field_is_hidden() {
    let scenario = "[[traffic]]; shape='burst'; count=3; fields={api_key='hunter2x'}; \
                    [[limiter]]; algorithm='gcra'; rate='1/s'; key='api_key'";
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", scenario.replace(';', "\n"));
    let finished = sandbox
        .limsim(&["run", "s.toml", "--out", "out", "--decisions"])
        .exits(0);
    for text in [
        finished.stdout,
        sandbox.read("out/decisions.csv"),
        sandbox.read("out/report.html"),
    ] {
        assert!(!text.contains("hunter2x"));
    }
}
