use crate::support::{Finished, Row, Sandbox, repo};

const STRICT: &str = "nginx rate=1r/s";
const BROWSER: &str = "Mozilla/5.0 Firefox/133.0";

/// A combined line in the given second, with a forwarded header after it.
fn line(
    address: &str,
    second: u32,
    path: &str,
    status: u16,
    agent: &str,
    forwarded: &str,
) -> String {
    format!(
        "{address} - - [04/Mar/2026:12:00:{second:02} +0000] \"GET {path} HTTP/1.1\" {status} 5 \"-\" \"{agent}\" \"{forwarded}\"\n"
    )
}

fn visit(address: &str, second: u32, path: &str) -> String {
    line(address, second, path, 200, BROWSER, "-")
}

fn replay(sandbox: &Sandbox, more: &[&str]) -> Finished {
    sandbox.limsim(&[&["replay", "a.log", "--out", "out"], more].concat())
}

fn column<'a>(rows: &'a [Row], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[name].as_str()).collect()
}

#[test]
fn the_example_log_needs_no_flag() {
    let sandbox = Sandbox::new();
    let log = repo("scenarios/access.log");
    let limiter = "nginx rate=10r/s burst=5 nodelay";
    (sandbox.limsim(&["replay", log.to_str().unwrap(), "-l", limiter]))
        .exits(0)
        .says("Keyed by client")
        .says("ExampleBot")
        .says("It hits ");
    let csv = |name: &str| sandbox.csv(&format!("results/access/{name}.csv"));
    let (spread, clients) = (csv("spread"), csv("clients"));
    assert_eq!(column(&spread, "spread"), ["random", "even", "none"]);
    assert_eq!(spread[0]["rejected"], csv("summary")[0]["rejected"]);
    assert_eq!(column(&csv("classes"), "class"), ["people", "bots"]);
    assert_eq!(clients[0]["client"], "203.0.113.50");
    assert!(clients[0]["top_paths"].starts_with("/search (266), "));
}

#[test]
fn each_spread_is_what_its_own_flag_gives() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", visit("192.0.2.1", 0, "/").repeat(10));
    let rejected = |spread: &str| {
        replay(&sandbox, &["-l", "nginx rate=10r/s", "--spread", spread]).exits(0);
        sandbox.csv("out/summary.csv")[0]["rejected"].clone()
    };
    let each = ["none", "even", "random"].map(rejected);
    assert_eq!(each[..2], ["9", "0"]);
    assert_eq!(
        column(&sandbox.csv("out/spread.csv"), "rejected"),
        [&each[2], "0", "9"]
    );
}

#[test]
fn the_key_redefines_the_client_or_only_keys_the_limiter() {
    let sandbox = Sandbox::new();
    let visits = [
        ("192.0.2.1", "/a"),
        ("192.0.2.2", "/a"),
        ("192.0.2.3", "/a"),
        ("198.51.100.1", "/b"),
        ("198.51.100.1", "/c"),
    ];
    sandbox.write(
        "a.log",
        visits
            .map(|(address, path)| visit(address, 0, path))
            .concat(),
    );
    for (limiter, key, rejected, clients) in [
        (STRICT, None, "1", "4"),
        (STRICT, Some("subnet"), "3", "2"),
        (STRICT, Some("path"), "2", "4"),
        (STRICT, Some("global"), "4", "4"),
        (STRICT, Some("user-agent"), "4", "4"),
        ("nginx rate=1r/s key=path", Some("global"), "2", "4"),
        ("nginx rate=1r/s key=subnet", None, "3", "2"),
    ] {
        let mut args = vec!["-l", limiter];
        args.extend(key.iter().flat_map(|key| ["--key", key]));
        replay(&sandbox, &args).exits(0);
        let summary = &sandbox.csv("out/summary.csv")[0];
        assert_eq!(
            [&summary["rejected"], &summary["clients"]],
            [rejected, clients],
            "{args:?}"
        );
    }
}

#[test]
fn a_proxy_is_not_taken_for_the_client_unasked() {
    let sandbox = Sandbox::new();
    let proxied = |host| {
        line(
            "10.0.0.1",
            0,
            "/",
            200,
            BROWSER,
            &format!("192.0.2.{host}, 10.0.0.2"),
        )
    };
    sandbox.write("a.log", [1, 2, 3, 3].map(proxied).concat());
    replay(&sandbox, &["-l", STRICT])
        .exits(2)
        .says("--key x-forwarded-for");
    assert!(!sandbox.path("out").exists());
    (replay(&sandbox, &["-l", STRICT, "--key", "client"]).exits(0))
        .says("One client, 10.0.0.1, sends 100% of the requests. If it is a proxy");
    replay(&sandbox, &["-l", "nginx rate=1r/s key=global"]).exits(0);
    replay(&sandbox, &["-l", STRICT, "--trusted-proxy", "10.0.0.0/8"]).exits(0);
    let clients = sandbox.csv("out/clients.csv");
    assert_eq!(column(&clients, "client")[0], "192.0.2.3");
    assert_eq!(column(&clients, "rejected"), ["1", "0", "0"]);
}

#[test]
fn refusals_in_the_log_are_told_apart_from_new_ones() {
    let sandbox = Sandbox::new();
    let lines = [
        (0, 200),
        (0, 200),
        (0, 200),
        (0, 200),
        (0, 429),
        (5, 503),
        (9, 429),
    ];
    let lines = lines.map(|(second, status)| line("192.0.2.1", second, "/", status, BROWSER, "-"));
    sandbox.write("a.log", lines.concat());
    (replay(&sandbox, &["-l", STRICT]).exits(0))
        .says("3 newly rejected, 1 still rejected and 2 newly admitted");
    assert!(
        sandbox
            .read("out/refusals.csv")
            .ends_with("nginx,3,3,1,2\n")
    );
}

#[test]
fn stacked_limiters_are_one_policy_and_may_be_defences() {
    let sandbox = Sandbox::new();
    let bot = line("203.0.113.1", 0, "/", 200, "ExampleBot/1.0", "-").repeat(4);
    sandbox.write("a.log", bot + &visit("192.0.2.1", 0, "/").repeat(3));
    let args = [
        "-l",
        "behaviour declared",
        "-l",
        STRICT,
        "--stack",
        "--decisions",
    ];
    replay(&sandbox, &args)
        .exits(0)
        .says("stopped 100% of 4 crawler requests");
    assert_eq!(column(&sandbox.csv("out/summary.csv"), "rejected"), ["6"]);
    assert_eq!(
        column(&sandbox.csv("out/layers.csv"), "rejected"),
        ["4", "2"]
    );
    assert_eq!(sandbox.csv("out/decisions.csv").len(), 7);
}

#[test]
fn nothing_written_gives_away_a_client_or_a_secret() {
    let sandbox = Sandbox::new();
    let rows = [
        "alice7,/users/alice7?code=hunter2",
        "bob7,/users/alice7",
        "carol7,/",
    ];
    let rows = rows.map(|row| format!("0,{row}\n").repeat(3)).concat();
    let limiter = "nginx rate=1r/s except_clients=['carol7', 'dave7']";
    for (header, flag) in [("client", "--anonymize"), ("api_key", "--key=api_key")] {
        sandbox.write("a.log", format!("time,{header},path\n{rows}"));
        let finished = replay(&sandbox, &["-l", limiter, flag, "--decisions"]).exits(0);
        assert_eq!(
            column(&sandbox.csv("out/clients.csv"), "rejected"),
            ["2", "2", "0"]
        );
        let names = ["alice7", "bob7", "carol7", "dave7", "hunter2"];
        assert_hidden(&sandbox, finished, &names);
    }
}

#[track_caller]
fn assert_hidden(sandbox: &Sandbox, finished: Finished, secrets: &[&str]) {
    let files = sandbox.path("out").read_dir().unwrap();
    let written = files.map(|file| std::fs::read(file.unwrap().path()).unwrap());
    for bytes in written.chain([finished.stdout.into(), finished.stderr.into()]) {
        let text = String::from_utf8_lossy(&bytes);
        for secret in secrets {
            assert!(!text.contains(secret), "{secret} in {text}");
        }
    }
}

#[test]
fn secrets_inside_paths_and_user_agents_are_not_shown() {
    let sandbox = Sandbox::new();
    let line = |n| {
        let path = format!("/a;jsessionid=hunter{n}");
        line(
            "192.0.2.1",
            0,
            &path,
            200,
            &format!("Bot (+http://x/?k=hunter{n})"),
            "-",
        )
    };
    sandbox.write("a.log", [1, 1, 2].map(line).concat());
    for (key, paths, rejected) in [
        ("client", "/a (3)", "2"),
        ("path", "/a (3)", "1"),
        ("user-agent", "/a (3)", "1"),
        ("http_user_agent", "/a (2)", "1"),
    ] {
        let finished = replay(&sandbox, &["-l", STRICT, "--key", key, "--decisions"]).exits(0);
        assert_hidden(&sandbox, finished, &["hunter"]);
        let client = &sandbox.csv("out/clients.csv")[0];
        assert_eq!(
            [
                &client["user_agent"],
                &client["top_paths"],
                &client["rejected"]
            ],
            ["Bot (+http://x/)", paths, rejected]
        );
    }
}

#[test]
fn anonymized_results_show_nothing_shaped_like_an_address() {
    let sandbox = Sandbox::new();
    let agent = "Chrome/120.0.0.0 App/9.8.7.6 ip=5.5.5.5; [2001:db8::5]:80";
    let paths = [
        "/who/9.8.7.6",
        "/lookup/5.5.5.5.json",
        "/v6/2001%3Adb8%3A%3A5",
    ];
    let lines = paths.map(|path| line("9.8.7.6", 0, path, 200, agent, "-").repeat(3));
    sandbox.write("a.log", lines.concat() + &visit("5.5.5.5", 5, "/"));
    for key in ["client", "subnet", "path", "user-agent"] {
        let args = ["-l", STRICT, "--key", key, "--anonymize", "--decisions"];
        let finished = replay(&sandbox, &args).exits(0).says("Chrome/120.0.0.0");
        assert_hidden(&sandbox, finished, &["9.8.7.", "5.5.5.5", "db8:", "db8%"]);
        assert!(
            sandbox
                .read("out/clients.csv")
                .contains("/lookup/(address).json")
        );
    }
}

#[test]
fn a_scenario_keyed_by_the_forwarded_address_is_not_told_to_choose_it() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", line("10.0.0.1", 0, "/", 200, BROWSER, "192.0.2.1"));
    for (key, is_told) in [("client", true), ("x-forwarded-for", false)] {
        let scenario = format!(
            "traffic = [{{ shape = 'trace', file = 'a.log' }}]
             limiter = [{{ algorithm = 'nginx', rate = '1/s', key = '{key}' }}]"
        );
        let finished = sandbox.write("a.toml", scenario).limsim(&["run", "a.toml"]);
        assert_eq!(
            finished.exits(0).stderr.contains("Choose the client"),
            is_told
        );
    }
}

#[test]
fn text_from_the_log_stays_text() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.log",
        line("192.0.2.1", 0, "/", 200, "=1+1\x1b[2J", "-").repeat(2),
    );
    let printed = replay(&sandbox, &["-l", STRICT])
        .exits(0)
        .says("=1+1")
        .stdout;
    assert!(!printed.contains('\x1b'));
    assert_eq!(
        sandbox.csv("out/clients.csv")[0]["user_agent"],
        r"'=1+1\u{1b}[2J"
    );
}

#[test]
fn programs_get_only_the_summary_on_standard_output() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", visit("192.0.2.1", 0, "/").repeat(2));
    let finished = replay(&sandbox, &["-l", STRICT, "--format", "csv"]).exits(0);
    assert_eq!(finished.stdout, sandbox.read("out/summary.csv"));
}

#[test]
fn the_headline_is_about_the_requests_that_a_limiter_applies_to() {
    let sandbox = Sandbox::new();
    let (logins, others) = ("0.5,a,/login\n".repeat(4), "0.5,b,/\n".repeat(96));
    sandbox.write("a.csv", format!("time,client,path\n{logins}{others}"));
    let [login, all] = [
        "counter name=login limit=3 window=1s paths=/login",
        "counter name=all limit=95 window=1s",
    ];
    let replay = ["replay", "a.csv", "--out", "out", "-l", login, "-l", all];
    let scoped = sandbox.limsim(&replay).exits(0);
    let row = scoped.stdout.lines().find(|row| row.starts_with("login  "));
    let row: Vec<_> = row.unwrap().split_whitespace().collect();
    assert_eq!(
        row[1..3],
        ["75%", "4"],
        "its availability, and the requests offered"
    );
    assert_eq!(sandbox.csv("out/summary.csv")[0]["offered"], "100");
    let alone = &replay[..6];
    (sandbox.limsim(alone))
        .says("Where it applies, login would have rejected 1 of 4 requests (25%)");
    (sandbox.limsim(&[alone, &["--all-requests"]].concat()))
        .says("login would have rejected 1 of 100 requests (1%)");
}

#[test]
fn a_decision_can_be_matched_to_a_complaint_and_gives_away_nothing_more() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "log.csv",
        "time,client,path\n\
         2026-03-04T09:21:05.042+01:00,192.0.2.1,/a?session=swordfish\n\
         2026-03-04T09:21:07+01:00,192.0.2.2,/users/alice\n",
    );
    let decisions = |more: &[&str]| {
        let args = [
            "replay",
            "log.csv",
            "-l",
            "none",
            "--decisions",
            "--out",
            "out",
        ];
        sandbox.limsim(&[&args, more].concat()).exits(0);
        sandbox.read("out/decisions.csv")
    };
    let plain = decisions(&[]);
    for end in [
        ",layer,client,start_time,path\n",
        ",192.0.2.1,2026-03-04T08:21:05.042Z,/a\n",
        ",192.0.2.2,2026-03-04T08:21:07.000Z,/users/alice\n",
    ] {
        assert!(plain.contains(end), "{plain}");
    }
    let again = sandbox.limsim(&["replay", "out/decisions.csv", "-l", "none"]);
    again.exits(0).says("2 requests from 2 clients");
    let anonymous = decisions(&["--anonymize"]);
    assert!(
        !anonymous.contains("192.0.2") && !anonymous.contains("alice"),
        "{anonymous}"
    );
}
