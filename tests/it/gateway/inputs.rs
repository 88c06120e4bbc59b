//! The shapes that configs come in, what they leave open, and what they must not give away.

use std::io::Write;
use std::process::Stdio;

use super::{ZONES, log, verdicts};
use crate::support::{Sandbox, repo};

/// How many of three requests in one second a config rejects, or else the error.
fn rejected(config: &str, flags: &[&str]) -> Result<usize, String> {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.conf", config)
        .write("a.log", log(&["/a.css"; 3]));
    let found = verdicts(
        &sandbox,
        &[&["a.log", "--config", "a.conf"], flags].concat(),
    )?;
    Ok(found
        .iter()
        .filter(|verdict| verdict.rejected_by.is_some())
        .count())
}

#[test]
fn what_cannot_be_evaluated_is_named_with_its_line_and_can_be_supplied() {
    let haproxy = "listen a\n stick-table type ip size 1k store http_req_cnt,conn_cur\n";
    let count = "\n http-request track-sc0 src\n http-request deny if { sc0_http_req_cnt gt 1 }";
    let limit = "\nlimit_req zone=slow;";
    for (config, named, supply) in [
        (
            format!("{ZONES}limit_req_zone $http_x_key zone=a:1m rate=1r/m; limit_req zone=a;"),
            "a.conf:2: ",
            "--var http_x_key=k",
        ),
        (
            format!("{ZONES}if ($http_x_bad) {{ return 403; }}{limit}"),
            "a.conf:2: ",
            "--var http_x_bad=",
        ),
        (
            format!(
                "{ZONES}set_by_lua_block $k {{ return '}}' }}\nlimit_req_zone $k zone=a:1m rate=1r/m; limit_req zone=a;"
            ),
            "a.conf:2: ",
            "--var k=1",
        ),
        (
            format!("{ZONES}rewrite_by_lua_file a.lua;{limit}"),
            "a.conf:2: ",
            "--skip a.conf:2",
        ),
        (
            format!("{ZONES}include /etc/nginx/missing.conf;{limit}"),
            "a.conf:2: ",
            "--skip a.conf:2",
        ),
        (
            format!("{ZONES}include /etc/nginx/limits.d/*.conf;{limit}"),
            "a.conf:2: ",
            "--skip a.conf:2",
        ),
        (
            format!("{haproxy} acl ok http_auth(users)\n http-request auth unless ok{count}"),
            "a.conf:3: a verdict depends on this line, and limsim cannot evaluate it: it has http_auth",
            "--skip a.conf:3",
        ),
        (
            format!("{haproxy} acl ok src -f missing.lst{count} !ok"),
            "a.conf:3: ",
            "--skip a.conf:3",
        ),
        (
            "limit_req_zone $host zone=a:1m rate=1r/m; limit_req zone=a;".into(),
            "a.conf:1: ",
            "--var host=a.test",
        ),
        (
            "\nlimit_req_zone all zone=a:1m rate={{ rate }}; limit_req zone=a;".into(),
            "a.conf:2: ",
            "--var rate=1r/m",
        ),
        (
            "\nlimit_req_zone all zone=a:1m rate=${RATE}r/m; limit_req zone=a;".into(),
            "a.conf:2: ",
            "--var RATE=1",
        ),
        (
            "limit_conn_zone all zone=a:1m;\nlimit_conn a 1;".into(),
            "a.conf:2: ",
            "--var request_time=9",
        ),
        (
            format!(
                "{ZONES}server {{ server_name a; }} server {{ server_name b; limit_req zone=slow; }}"
            ),
            "a.conf:2: ",
            "--var host=b",
        ),
        (
            format!("{ZONES}server {{ listen 80; }} server {{ listen 81; limit_req zone=slow; }}"),
            "a.conf:2: ",
            "--var server_port=81",
        ),
        (
            format!("{haproxy} http-request allow if {{ hdr(x-key) -m found }}{count}"),
            "a.conf:3: ",
            "--var http_x_key=",
        ),
        (
            format!("{haproxy} http-request allow if {{ src -f missing.lst }}{count}"),
            "a.conf:3: ",
            "--skip a.conf:3",
        ),
        (
            format!("{haproxy} http-request lua.decide{count}"),
            "a.conf:3: ",
            "--skip a.conf:3",
        ),
        (
            format!("{haproxy}{}", count.replace("gt 1", "gt \"${MOST}\"")),
            "a.conf:5: ",
            "--var MOST=1",
        ),
        (
            format!("{haproxy}{}", count.replace("http_req_cnt", "conn_cur")) + "\n server s a:1",
            "a.conf:5: ",
            "--var request_time=9",
        ),
    ] {
        let message = rejected(&config, &[]).expect_err(&config);
        let hint = supply.split('=').next().unwrap();
        assert!(
            message.contains(named) && message.replace('\'', "").contains(hint),
            "{config}\n{message}"
        );
        assert_eq!(
            rejected(&config, &supply.split(' ').collect::<Vec<_>>()),
            Ok(2),
            "{config}"
        );
    }
}

#[test]
fn a_missing_include_outside_the_http_block_holds_no_limit() {
    let limit = format!("{ZONES}server {{ limit_req zone=slow; }}");
    let include = "include /etc/nginx/streams.d/*.conf;";
    assert_eq!(
        rejected(&format!("{include} http {{ {limit} }}"), &[]),
        Ok(2)
    );
    for config in [
        format!("http {{ {include} {limit} }}"),
        format!("{include} {limit}"),
    ] {
        let said = rejected(&config, &[]).unwrap_err();
        assert!(said.contains("cannot find the included file"), "{said}");
    }
}

#[test]
fn skipping_leaves_out_only_what_cannot_be_evaluated() {
    let nginx = format!("{ZONES}access_by_lua_file a.lua; limit_req zone=slow;");
    let haproxy =
        "listen a\n stick-table type ip size 1k store http_req_cnt\n http-request lua.decide
        http-request track-sc0 src\n http-request deny if { sc0_http_req_cnt gt 1 }";
    for (config, flags) in [
        (&*nginx, "--skip a.conf:2"),
        (&nginx, "--skip access_by_lua_file --skip limit_req"),
        (haproxy, "--skip lua.decide --skip a.conf:4 --skip a.conf:5"),
    ] {
        assert_eq!(
            rejected(config, &flags.split(' ').collect::<Vec<_>>()),
            Ok(2),
            "{flags}"
        );
    }
    let looping = format!("{ZONES}location / {{ limit_req zone=slow; rewrite ^ /x last; }}");
    assert_eq!(rejected(&looping, &["--skip", "a.conf:2"]), Ok(0));
    Sandbox::new()
        .write("a.conf", nginx)
        .limsim(&["check", "a.conf", "--skip", "a.conf:9", "--var", "hots=1"])
        .says("--skip a.conf:9 has no effect")
        .says("--var hots has no effect")
        .says("a.conf:2: this line may limit or redirect requests");
}

#[test]
fn what_cannot_affect_a_verdict_is_skipped() {
    let nginx = "map $a $unused { include missing.map; }
        server { include mime.types; include /etc/letsencrypt/options-ssl-nginx.conf;
        set $origin $http_origin; if ($http_origin ~ example) { set $cors 1; }
        if ($http_referer) { return 403; }
        if ($http_x_debug) { access_log off; } log_by_lua_block { print('{') }
        location /other { if ($http_x_bad) { return 403; } }
        location / { limit_req zone=slow; proxy_pass http://{{ upstream }}; } }";
    assert_eq!(rejected(&(ZONES.to_owned() + nginx), &[]), Ok(2));
    let haproxy = "listen a\n stick-table type ip size 1k store http_req_cnt\n http-request set-header X-Id %[uuid]
        http-request deny if { path /admin } !{ http_auth(admins) }\n http-request track-sc0 src
        http-request deny if { sc0_http_req_cnt gt 1 }\n http-request deny if { hdr(x-bad) -m found }";
    assert_eq!(rejected(haproxy, &[]), Ok(2));
}

#[test]
fn files_are_missing_unless_the_user_names_them() {
    let config = ZONES.to_owned()
        + "location / { try_files $uri @app; } location @app { limit_req zone=slow; }";
    assert_eq!(rejected(&config, &["--file", "*.css"]), Ok(0));
    let sandbox = Sandbox::new();
    sandbox
        .write("a.conf", config)
        .write("a.log", log(&["/a.css"; 3]));
    sandbox
        .limsim(&["replay", "a.log", "--config", "a.conf"])
        .exits(0)
        .says("a.conf:2: a log does not say which files exist")
        .says("rejected 2 of 3");
}

#[test]
fn absolute_includes_are_found_in_a_copied_tree() {
    let sandbox = Sandbox::new();
    sandbox
        .write("copy/nginx.conf", "\u{feff}http {\r\n include /etc/nginx/conf.d/*.conf;\r\n include /etc/nginx/sites-enabled/*;\r\n}")
        .write("copy/conf.d/zones.conf", [b"# caf\xe9\n", ZONES.as_bytes()].concat())
        .write("copy/sites-enabled/.a.swp", "junk")
        .write("nginx/conf.d/of-another-copy.conf", "junk")
        .write("copy/sites-enabled/a", "server { include snippets/limit.conf; }")
        .write("copy/snippets/limit.conf", "limit_req zone=fast burst=1;\nlimit_req zone=slow;");
    sandbox
        .limsim(&["check", "copy/nginx.conf"])
        .exits(1)
        .says("copy/snippets/limit.conf:2: no-burst");
}

#[cfg(unix)]
#[test]
fn absolute_links_are_followed_within_a_copied_tree() {
    let sandbox = Sandbox::new();
    let main = "include modules-enabled/*.conf; http { include /etc/nginx/sites-enabled/*; }";
    sandbox
        .write("copy/nginx.conf", main)
        .write("copy/sites-enabled/.keep", "")
        .write("copy/modules-enabled/.keep", "")
        .write(
            "copy/sites-available/a",
            ZONES.to_owned() + "server { limit_req zone=slow; }",
        );
    let link = |target, name| std::os::unix::fs::symlink(target, sandbox.path(name)).unwrap();
    link(
        "/usr/share/nginx/modules-available/none.conf",
        "copy/modules-enabled/none.conf",
    );
    link("/etc/nginx/sites-available/a", "copy/sites-enabled/a");
    let check = || sandbox.limsim(&["check", "copy/nginx.conf"]);
    check().exits(1).says("copy/sites-available/a:2: no-burst");
    link("/etc/nginx/sites-available/b", "copy/sites-enabled/b");
    check()
        .exits(2)
        .says("sites-enabled/b is a link to /etc/nginx/sites-available/b");
}

#[test]
fn a_config_can_be_piped_in() {
    let sandbox = Sandbox::new();
    let mut child = sandbox
        .command(&["check", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let dump = std::fs::read(repo("tests/configs/nginx-dump/nginx.conf")).unwrap();
    child.stdin.take().unwrap().write_all(&dump).unwrap();
    let output = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(
        output.contains("/etc/nginx/sites-enabled/customers:12: inherited-limit-replaced"),
        "{output}"
    );
}

#[test]
fn cycles_and_runaway_configs_get_clear_errors() {
    let limit = "limit_req_zone $a zone=a:1m rate=1r/m; limit_req zone=a;";
    for (config, cause) in [
        (
            "include a.conf;".into(),
            "a.conf:1: the includes are circular",
        ),
        ("location / {".repeat(100), "over the limit of 64 deep"),
        (
            format!("{ZONES}location / {{ limit_req zone=slow; rewrite ^ /x last; }}"),
            "a.conf:2: this rewrite loops",
        ),
        (
            format!("map $b $a {{ }} map $a $b {{ }} {limit}"),
            "in a cycle",
        ),
        (
            format!("set $a x; {} {limit}", "set $a $a$a;".repeat(60)),
            "past 64 KB",
        ),
        (
            format!("map $uri $a {{ include missing.map; }} {limit}"),
            "cannot find the included file missing.map",
        ),
        (
            "http { include /etc/nginx/conf.d/*.conf; }".into(),
            "cannot find the included file",
        ),
        (
            format!("{ZONES}server_name a\n  limit_req zone=slow;"),
            "a.conf:2: a `;` is missing",
        ),
        ("# nothing".into(), "has no directive"),
        ("server { listen 80 }".into(), "a.conf:1: a `;` is missing"),
        (
            "{% if a %} gzip on; {% endif %}".into(),
            "render the template first",
        ),
        (
            "limit_req zone=elsewhere;".into(),
            "no limit_req_zone defines the zone elsewhere",
        ),
    ] {
        let message = rejected(&config, &[]).expect_err(&config);
        assert!(message.contains(cause), "{config}\n{message}");
    }
    let sandbox = Sandbox::new();
    (0..20).for_each(|depth| {
        _ = sandbox.write(
            &format!("{depth}"),
            format!("include {0}; include {0};", depth + 1),
        )
    });
    sandbox.write("20", format!("#{}", "x".repeat(100_000)));
    sandbox
        .limsim(&["check", "0"])
        .exits(2)
        .says("over the limit of 64 MB");
}

#[test]
fn secrets_in_a_config_reach_no_output() {
    let nginx = r#"map $http_x_key $plan { swordfish gold; default swordfish; }
        limit_req_zone $plan zone=a:1m rate=1r/m;
        server { proxy_set_header Authorization "Basic swordfish"; if ($arg_key = swordfish) { return 200 swordfish; }
                 limit_req zone=a; proxy_pass http://user:swordfish@app; }"#;
    let haproxy = "listen a\n stats auth admin:swordfish\n stick-table type string size 1k store http_req_rate(1m)
        http-request track-sc0 str(swordfish) unless { hdr(x-key) swordfish } or { url_param(key) -m str swordfish }
        http-request deny if { sc0_http_req_rate gt 1 } !{ req.hdr(x-key),strcmp(swordfish) eq 0 }";
    for config in [
        nginx,
        haproxy,
        &nginx.replace("zone=a;", "zone=a swordfish;"),
        &nginx.replace("gold;", "gold"),
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .write("a.conf", config)
            .write("a.log", log(&["/"; 3]));
        let mut all = String::new();
        for command in [
            "check a.conf",
            "try --config a.conf -t burst",
            "replay a.log --config a.conf --var http_x_key=swordfish2 --decisions --out out",
        ] {
            let mut arguments: Vec<&str> = command.split(' ').collect();
            arguments
                .iter_mut()
                .filter(|word| **word == "burst")
                .for_each(|word| *word = "burst count=3");
            let finished = sandbox.limsim(&arguments);
            all += &(finished.stdout + &finished.stderr);
        }
        for file in sandbox.path("out").read_dir().into_iter().flatten() {
            all += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap());
        }
        assert!(
            all.contains("a.conf:") && !all.contains("swordfish"),
            "{all}"
        );
    }
}
