//! Changing a config: `check --against`, and `tune --config` with its patch.

use std::process::Command;

use super::{ZONES, log};
use crate::support::{Sandbox, repo};

/// One client sends three requests to `/a`, and another three to `/b`.
fn two_configs(old: &str, new: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let other = log(&["/b"; 3]).replace("192.0.2.1", "192.0.2.2");
    sandbox
        .write("old.conf", ZONES.to_owned() + old)
        .write("new.conf", ZONES.to_owned() + new)
        .write("a.log", log(&["/a"; 3]) + &other);
    sandbox
}

const AGAINST: [&str; 8] = [
    "check",
    "new.conf",
    "--against",
    "old.conf",
    "--log",
    "a.log",
    "--out",
    "out",
];

#[test]
fn a_change_is_judged_by_who_it_newly_hits_and_lets_in() {
    let sandbox = two_configs(
        "location /a { limit_req zone=slow; }",
        "location /b { limit_req zone=slow burst=1 nodelay; }",
    );
    sandbox
        .limsim(&AGAINST)
        .exits(0)
        .says("192.0.2.2")
        .says("Rejected less often")
        .says("192.0.2.1");
    for file in ["out/summary.csv", "out/classes.csv"] {
        let rows = sandbox.csv(file);
        let new = rows
            .iter()
            .find(|row| row["policy"] == "new" && row["offered"] == "6")
            .unwrap();
        assert_eq!(
            ["newly_rejected", "newly_admitted", "clients_newly_hit"].map(|name| &*new[name]),
            ["1", "2", "1"]
        );
        assert_eq!(rows[0]["policy"], "old");
    }
    let requiring = |requirement| {
        sandbox.limsim(
            &[
                &AGAINST[..],
                &["--require", requirement, "--format", "markdown"],
            ]
            .concat(),
        )
    };
    requiring("rejected<=1").exits(0);
    requiring("newly_rejected<=0").exits(1).says("| ");
}

#[test]
fn only_a_mistake_that_the_old_config_lacks_fails_a_change() {
    let old = "location /a { limit_req zone=slow; }";
    two_configs(old, &format!("\n\nlocation /c {{ }} {old}"))
        .limsim(&AGAINST)
        .exits(0);
    let sandbox = two_configs(
        old,
        &format!("{old}\nlocation /b {{ limit_req zone=slow; }}"),
    );
    sandbox
        .limsim(&AGAINST)
        .exits(1)
        .says("new.conf:3: no-burst");
    sandbox
        .limsim(&AGAINST[..4])
        .exits(1)
        .says("adds 1 mistake");
}

#[test]
fn a_change_to_whom_a_limit_applies_is_listed() {
    let nginx = r#"geo $office { default 0; 10.0.0.0/8 1; } map $office $key { 0 $remote_addr; 1 ""; }
        map $uri $unused { default 1; } limit_req_zone $key zone=pages:1m rate=1r/s;
        server { gzip on; rewrite ^/x /a; location /a { limit_req zone=pages burst=9; } }"#;
    let haproxy = "frontend fe\n acl office src -f office.lst\n acl unused path /u
        stick-table type ip size 1k store http_req_cnt\n http-request track-sc0 src
        http-request deny if { sc0_http_req_cnt gt 1 } !office";
    for (config, from, to, said) in [
        (
            nginx,
            "10.0.0.0/8",
            "0.0.0.0/0",
            "geo $office a.conf:1 pages",
        ),
        (nginx, "^/x", "^/y", "rewrite a.conf:3"),
        (nginx, "default 1", "default 2", "No limit changes."),
        (nginx, "gzip on;", "\n\n", "No limit changes."),
        (
            haproxy,
            "src -f",
            "src 0.0.0.0/0 -f",
            "acl office in frontend fe a.conf:2 fe",
        ),
        (
            haproxy,
            "10.0.0.0/8",
            "0.0.0.0/0",
            "acl office in frontend fe a.conf:2 fe",
        ),
        (
            haproxy,
            "acl unused path /u",
            "rate-limit sessions 9",
            "rate-limit in frontend fe a.conf:3",
        ),
        (haproxy, "/u", "/v", "No limit changes."),
    ] {
        let sandbox = Sandbox::new();
        for (name, text) in [("a.conf", config), ("office.lst", "10.0.0.0/8")] {
            sandbox
                .write(&format!("old/{name}"), text)
                .write(&format!("new/{name}"), text.replace(from, to));
        }
        let output = sandbox
            .limsim(&["check", "new/a.conf", "--against", "old/a.conf"])
            .stdout;
        let words: Vec<&str> = output.split_whitespace().collect();
        assert!(words.join(" ").contains(said), "{to}\n{output}");
    }
}

#[test]
fn a_change_that_the_log_never_meets_is_called_untested() {
    let old =
        "location / { limit_req zone=fast burst=9; } location /a { limit_req zone=slow burst=9; }
               location /c { limit_req zone=slow burst=3; }";
    let untested = "The log does not test the change to /c:";
    two_configs(old, &old.replace("burst=3", "burst=1"))
        .limsim(&AGAINST)
        .exits(0)
        .says(untested);
    let finished = two_configs(old, &old.replace("/a", "/a/")).limsim(&AGAINST);
    finished.says("under /, fast: 9 a second");
    let finished = two_configs(old, &old.replace("burst=9", "burst=8")).limsim(&AGAINST);
    assert!(!finished.stdout.contains("does not test"));
}

#[test]
fn a_renaming_adds_no_mistake() {
    let old = "server { location /a { limit_req zone=slow; } } server { listen 81; limit_req zone=fast burst=1; }";
    for new in [
        old.replace("{ location", "{ server_name a.test; location"),
        old.replace("/a", "= /a"),
    ] {
        two_configs(old, &new).limsim(&AGAINST[..4]).exits(0);
    }
    let moved = "location /a { } location /b { limit_req zone=slow; }";
    two_configs(
        "location /a { limit_req zone=slow; } location /b { }",
        moved,
    )
    .limsim(&AGAINST[..4])
    .exits(1);
}

#[test]
fn a_skipped_line_that_moves_takes_no_limit_with_it() {
    let sandbox = two_configs(
        "access_by_lua_file a.lua;\nlimit_req zone=slow burst=9 nodelay;",
        "limit_req zone=slow burst=1 nodelay;\naccess_by_lua_file a.lua; include conf.d/*.conf;",
    );
    std::fs::create_dir(sandbox.path("old")).unwrap();
    std::fs::rename(sandbox.path("old.conf"), sandbox.path("old/new.conf")).unwrap();
    let check = |flags: &str| {
        let command =
            format!("check new.conf --against old/new.conf --log a.log --format markdown {flags}");
        sandbox.limsim(&command.split_whitespace().collect::<Vec<_>>())
    };
    check("").exits(2).says("--skip old/new.conf:2");
    let finished = check("--skip new.conf:2 --skip a.lua --require newly_rejected<=0").exits(1);
    assert!(finished.stdout.contains("newly rejects 2 requests"));
    assert!(finished.stdout.contains("taken to be empty"));
}

#[test]
fn a_zone_in_dry_run_is_tuned_as_if_it_were_enforced() {
    let sandbox = two_configs(
        "location /a { limit_req zone=slow burst=9 nodelay; } location /b { limit_req zone=slow burst=1 nodelay; }\nlimit_req_dry_run on;",
        "",
    );
    let tune = "tune a.log --config old.conf --zone slow --vary burst=0..9 --require rejected<=0 --out out";
    sandbox
        .limsim(&tune.split(' ').collect::<Vec<_>>())
        .exits(0)
        .says("burst=9 becomes burst=2")
        .says("The zone slow is in dry run")
        .says("one burst to lines that had from 1");
    sandbox
        .limsim(&["replay", "a.log", "--config", "old.conf"])
        .says("in dry run would have rejected 1 more, from 1 client")
        .says("Hit most in dry run: 192.0.2.2 (1).");
}

#[test]
fn a_patch_leaves_a_placeholder_alone() {
    let sandbox = Sandbox::new();
    let config = ZONES.to_owned() + "limit_req zone=slow burst=${BURST} nodelay;\n";
    (sandbox.write("a.conf", config)).write("a.log", log(&["/"; 3]));
    let tune = "tune a.log --config a.conf --var BURST=9 --zone slow --vary burst=0..9 --require rejected<=0 --out out";
    sandbox
        .limsim(&tune.split(' ').collect::<Vec<_>>())
        .exits(0)
        .says("a.conf:2: the patch leaves the placeholder here alone. Make it give burst=2");
    assert_eq!(sandbox.read("out/limits.patch"), "");
}

/// Tunes a recording's config, applies the patch to a copy, and returns the lines that changed.
fn tuned(recording: &str, config: &str, flags: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    let copied = Command::new("cp")
        .arg("-r")
        .arg(repo("tests/configs").join(recording))
        .arg(sandbox.path("site"))
        .status();
    assert!(copied.unwrap().success());
    let (config, before) = (
        format!("site/{config}"),
        sandbox.read(&format!("site/{config}")),
    );
    let tune = format!("tune site/access.log --config {config} --out tuned {flags}");
    sandbox
        .limsim(&tune.split(' ').collect::<Vec<_>>())
        .exits(0);
    assert_eq!(sandbox.read(&config), before);
    let patch = Command::new("patch")
        .args(["-p1", "-i", "../tuned/limits.patch"])
        .current_dir(sandbox.path("site"))
        .output();
    assert!(patch.unwrap().status.success());
    sandbox
        .limsim(&[
            "replay",
            "site/access.log",
            "--config",
            &config,
            "--out",
            "replayed",
        ])
        .exits(0);
    let figures = |folder| {
        ["rejected", "delayed", "max_ms"]
            .map(|name| sandbox.csv(&format!("{folder}/summary.csv"))[0][name].clone())
    };
    assert_eq!(figures("tuned"), figures("replayed"));
    let patch = sandbox.read("tuned/limits.patch");
    let added = patch
        .lines()
        .filter(|line| !line.starts_with("+++"))
        .filter_map(|line| line.strip_prefix('+'));
    added.map(|line| line.trim_start().into()).collect()
}

#[test]
fn a_patch_changes_only_the_tuned_values_and_gives_the_winners_figures() {
    let any = "--require rejected<=9999 --require max_ms<=99999";
    assert_eq!(
        tuned(
            "nginx-shared-zone",
            "nginx.conf",
            &format!("--zone clients --vary rate=3/s --vary burst=20 {any}")
        ),
        [
            "limit_req_zone $binary_remote_addr zone=clients:10m rate=3r/s;",
            "location /         { limit_req zone=clients burst=20 nodelay;  proxy_pass http://app; }",
            "location /cart/    { limit_req zone=clients burst=20 delay=4;   proxy_pass http://app; }",
            "location /export/  { limit_req zone=clients burst=20;           proxy_pass http://app; }",
            "limit_req zone=clients burst=20;",
        ]
    );
    assert_eq!(
        tuned(
            "nginx-server-names",
            "nginx.conf",
            &format!("--zone tenants --vary delay=1 {any}")
        ),
        ["limit_req zone=tenants burst=2 delay=1;"]
    );
    assert_eq!(
        tuned(
            "nginx-dump",
            "nginx.conf",
            &format!("--zone plans --vary burst=0 {any}")
        ),
        ["limit_req zone=plans nodelay;"]
    );
    assert_eq!(
        tuned(
            "haproxy-backends",
            "haproxy.cfg",
            &format!("--zone api --vary limit=20 --vary window=1m {any}")
        ),
        [
            "stick-table type string len 8 size 50k expire 1m store http_req_rate(1m)",
            "http-request deny deny_status 429 if { sc_http_req_rate(0) ge 21 } !{ method OPTIONS }",
        ]
    );
}

#[test]
fn tuning_finds_the_strictest_value_within_the_whole_config() {
    let sandbox = two_configs(
        "location /a { limit_req zone=slow burst=9 nodelay; } location /b { limit_req zone=fast burst=9 nodelay; }",
        "",
    );
    let tune = |zone, vary| {
        sandbox.limsim(&[
            "tune",
            "a.log",
            "--config",
            "old.conf",
            "--zone",
            zone,
            "--vary",
            vary,
            "--require",
            "rejected<=0",
            "--out",
            "out",
        ])
    };
    tune("slow", "burst=0..9").exits(0);
    assert!(sandbox.read("out/limits.patch").contains("+location /a { limit_req zone=slow burst=2 nodelay; } location /b { limit_req zone=fast burst=9"));
    tune("slw", "burst=0..9")
        .exits(2)
        .says("did you mean `slow`?");
    tune("slow", "limit=1,2")
        .exits(2)
        .says("rate, burst, delay");
}
