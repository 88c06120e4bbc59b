//! What a log does and does not say about the requests. The verdicts are those of the real servers.

use super::{ZONES, log, verdicts};
use crate::support::Sandbox;

/// A letter for each request, `R` if it is rejected, or else the error.
fn marks(config: &str, log: &str, flags: &[&str]) -> Result<String, String> {
    let sandbox = Sandbox::new();
    sandbox.write("a.conf", config).write("a.log", log);
    let arguments = ["a.log", "--config", "a.conf", "--spread", "none"];
    let found = verdicts(&sandbox, &[&arguments, flags].concat())?;
    let marks = found
        .iter()
        .map(|verdict| verdict.rejected_by.as_ref().map_or('.', |_| 'R'));
    Ok(marks.collect())
}

#[track_caller]
fn stops(config: &str, log: &str, message: &str) {
    let said = marks(config, log, &[]).expect_err(config);
    assert!(said.contains(message), "{config}\n{said}");
}

/// `rules` start on line 3. The table's second request is denied.
fn haproxy(rules: &str) -> String {
    format!(
        "listen a\n stick-table type string len 9 size 1k store http_req_cnt,bytes_out_rate(1m)\n{rules}
         http-request deny if {{ sc0_http_req_cnt gt 1 }}\n server s a:1"
    )
}

/// Two requests with these captures and this request line.
fn haproxy_log(captures: &str, request: &str) -> String {
    format!(
        "192.0.2.1:1 [01/Jan/2027:00:00:00.000] a a/s 0/0/0/0/0 200 9 - - ---- 1/1/0/0/0 0/0 {{{captures}}} \"{request}\"\n"
    )
    .repeat(2)
}

#[test]
fn a_verdict_never_reads_past_the_end_of_a_full_capture() {
    let log = haproxy_log("abcdefgh", "GET / HTTP/1.1");
    let config = |length, rule| {
        haproxy(&format!(
            "capture request header X-Key len {length}\n http-request track-sc0 {rule}"
        ))
    };
    for rule in [
        "req.hdr(x-key)",
        "src if !{ hdr_sub(x-key) bot }",
        "src if { hdr(x-key) abcdefgh }",
    ] {
        stops(
            &config(8, rule),
            &log,
            "a.conf:3: some logged values fill this capture",
        );
        assert_eq!(
            marks(&config(8, rule), &log, &["--skip", "a.conf:3"]).unwrap(),
            ".R"
        );
        assert_eq!(marks(&config(9, rule), &log, &[]).unwrap(), ".R");
    }
    for rule in [
        "src",
        "src if { hdr_beg(x-key) abc }",
        "src if { hdr(x-key) -m found }",
    ] {
        assert_eq!(marks(&config(8, rule), &log, &[]).unwrap(), ".R");
    }
}

#[test]
fn a_full_capture_is_enough_for_rules_that_read_only_its_start() {
    let log = haproxy_log("abcdefgh", "GET / HTTP/1.1");
    let config = |rule| {
        haproxy(&format!(
            "capture request header X-Key len 8\n http-request set-var(txn.key) req.fhdr(x-key)
             http-request deny if {{ {rule} }}\n http-request track-sc0 src"
        ))
    };
    for rule in [
        "path /a",
        "hdr_len(x-key) lt 8",
        "hdr_cnt(x-key) eq 0",
        "var(txn.key) -m beg x",
    ] {
        assert_eq!(marks(&config(rule), &log, &[]).unwrap(), ".R", "{rule}");
    }
    for rule in [
        "hdr_len(x-key) gt 8",
        "hdr_cnt(x-key) gt 1",
        "var(txn.key) -m end x",
    ] {
        stops(&config(rule), &log, "some logged values fill this capture");
    }
}

#[test]
fn a_byte_counter_stops_only_a_verdict_that_reads_it() {
    let log = haproxy_log("x", "GET / HTTP/1.1");
    let config = |rules| haproxy(&format!("http-request track-sc0 src\n {rules}"));
    let kept = "http-request set-var(txn.bytes) sc0_bytes_out_rate";
    for rules in [
        kept,
        "http-request set-header X-Heavy 1 if { sc0_bytes_out_rate gt 9 }",
        "http-request deny if { path /files } { sc0_bytes_out_rate gt 9 }",
    ] {
        assert_eq!(marks(&config(rules), &log, &[]).unwrap(), ".R", "{rules}");
    }
    let read = format!("{kept}\n http-request deny if {{ var(txn.bytes) gt 9 }}");
    stops(
        &config(&read),
        &log,
        "a.conf:4: a verdict depends on this line",
    );
}

#[test]
fn skipping_a_test_keeps_the_limit_in_the_same_rule() {
    let log = haproxy_log("x", "GET / HTTP/1.1");
    let start = "listen a\n server s a:1\n stick-table type ip size 1k store http_req_cnt
        http-request track-sc0 src\n acl over sc0_http_req_cnt gt 1\n";
    for rules in [
        "acl over sc0_bytes_out_rate gt 9\n http-request deny if over",
        "http-request deny if { sc0_bytes_out_rate gt 9 } || over",
        "http-request deny if over !{ http_auth(admins) }",
        "http-request auth unless { http_auth(users) }\n http-request deny if over",
    ] {
        let found = marks(&(start.to_owned() + rules), &log, &["--skip", "a.conf:6"]);
        assert_eq!(found.unwrap(), ".R", "{rules}");
    }
}

#[test]
fn a_synthetic_request_takes_tls_where_haproxy_offers_it() {
    let sandbox = Sandbox::new();
    let rules = "bind :80\n bind :443 ssl\n http-request redirect scheme https unless { ssl_fc }
        http-request track-sc0 src if { dst_port 443 }";
    sandbox.write("a.conf", haproxy(rules));
    let command = ["try", "--config", "a.conf", "-t", "burst count=5"];
    sandbox.limsim(&command).exits(0).says("4 rejected");
    let plain = [&command[..], &["--var", "scheme=http"]].concat();
    sandbox.limsim(&plain).exits(0).says("0 rejected");
}

#[test]
fn try_shows_the_key_of_the_zone_that_rejected() {
    let sandbox = Sandbox::new();
    let config = "limit_req_zone $request_method zone=a:1m rate=1r/s;
        server { location / { limit_req zone=a; } }";
    sandbox.write("a.conf", config);
    let command = ["try", "--config", "a.conf", "-t", "burst count=3 clients=3"];
    sandbox.limsim(&command).exits(0).says("GET      rejected");
}

#[test]
fn haproxy_reads_the_request_line_and_captured_cookies() {
    for (rules, request, expected) in [
        (
            "http-request track-sc0 src if { url_beg /b }",
            "GET https://a.test/b HTTP/2.0",
            "..",
        ),
        (
            "http-request track-sc0 src if { url_beg /b }",
            "GET /b HTTP/1.1",
            ".R",
        ),
        (
            "http-request track-sc0 src if { url_sub a.test } { path /b }",
            "GET https://a.test/b HTTP/2.0",
            ".R",
        ),
        (
            "http-request track-sc0 src if HTTP_2.0",
            "GET / HTTP/2.0",
            ".R",
        ),
        (
            "http-request track-sc0 src if HTTP_2.0",
            "GET / HTTP/1.1",
            "..",
        ),
        (
            "http-request capture req.cook(sid) len 9\n http-request track-sc0 req.cook(sid)",
            "GET / HTTP/1.1",
            ".R",
        ),
    ] {
        let found = marks(&haproxy(rules), &haproxy_log("x", request), &[]);
        assert_eq!(found.unwrap(), expected, "{rules}");
    }
}

#[test]
fn limits_of_haproxy_that_are_not_modelled_are_named() {
    let log = haproxy_log("x", "GET / HTTP/1.1");
    for test in ["sc0_bytes_out_rate", "src,table_bytes_out_rate(a)"] {
        let config = haproxy("http-request track-sc0 src")
            + &format!("\n http-request deny if {{ {test} gt 9 }}");
        stops(&config, &log, "a.conf:6: a verdict depends on this line");
        assert_eq!(marks(&config, &log, &["--skip", "a.conf:6"]).unwrap(), ".R");
    }
    for rule in [
        "http-request deny if { fe_req_rate gt 3 }",
        "rate-limit sessions 9",
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .write("a.conf", format!("listen a\n {rule}"))
            .write("a.log", &log);
        for command in [
            &["check", "a.conf"][..],
            &["replay", "a.log", "--config", "a.conf"],
        ] {
            sandbox
                .limsim(command)
                .exits(0)
                .says("a.conf:2: this limit uses no stick table");
        }
    }
}

#[test]
fn one_logged_variable_does_not_stand_in_for_another() {
    let limit = "limit_req zone=slow;";
    for (format, line, config, wanted) in [
        (
            "$msec|$remote_addr|$uri",
            "1798761600.000|192.0.2.1|/b",
            format!("location /b {{ {limit} }} rewrite ^/a /b break;"),
            "$request_uri",
        ),
        (
            r#"{"msec":"$msec","ip":"$remote_addr","path":"$uri"}"#,
            r#"{"msec":"1798761600.000","ip":"192.0.2.1","path":"/b"}"#,
            format!("location /b {{ {limit} }} rewrite ^/a /b break;"),
            "$request_uri",
        ),
        (
            r#"$http_x_forwarded_for - $remote_user [$time_local] "$request" $status $body_bytes_sent"#,
            r#"192.0.2.1 - - [01/Jan/2027:00:00:00 +0000] "GET / HTTP/1.1" 200 2"#,
            limit.into(),
            "$remote_addr",
        ),
        (
            "$msec|$remote_addr|$server_name",
            "1798761600.000|192.0.2.1|a.test",
            "limit_req_zone $host zone=a:1m rate=1r/m; limit_req zone=a;".into(),
            "$host",
        ),
    ] {
        let (config, log) = (
            format!("{ZONES}log_format m '{format}';\n{config}"),
            format!("{line}\n{line}\n"),
        );
        stops(
            &config,
            &log,
            &format!("a.conf:2: a verdict depends on {wanted},"),
        );
        assert_eq!(marks(&config, &log, &["--skip", "a.conf:2"]).unwrap(), ".R");
    }
    let config = format!(
        "{ZONES}log_format m '$msec|$remote_addr|$server_name|$uri';
         server {{ server_name a.test; }} server {{ server_name ~^b; {limit} }}"
    );
    assert_eq!(
        marks(&config, &"1798761600.000|192.0.2.1|~^b|/\n".repeat(2), &[]).unwrap(),
        ".R"
    );
}

#[test]
fn the_path_after_rewrites_is_enough_where_no_limit_depends_on_it() {
    let config = ZONES.to_owned()
        + "log_format m '$msec|$remote_addr|$uri';
           server { limit_req zone=slow; location / { try_files $uri /a.php; } location /a.php {} }";
    let log = "1798761600.000|192.0.2.1|/a.php\n".repeat(2);
    assert_eq!(marks(&config, &log, &[]).unwrap(), ".R");
    for other in [
        config.replacen("$binary_remote_addr", "$uri", 1),
        config.replace("{}", "{ return 404; }"),
    ] {
        stops(&other, &log, "a verdict depends on $request_uri");
    }
}

#[test]
fn split_clients_hashes_as_nginx_does() {
    let request = |client| log(&["/"; 2]).replace("192.0.2.1", &format!("127.0.0.{client}"));
    let log: String = (2..12).map(request).collect();
    for (source, expected) in [
        ("${remote_addr}AAA", ".R.R.R.R.R.R.R.R...R"),
        ("$binary_remote_addr", ".R.R...R.R.R.R.R.R.R"),
    ] {
        let config = format!(
            "split_clients {source} $group {{ 20.5% a; 30% b; * a; }}
             map $group $key {{ a $binary_remote_addr; }}
             limit_req_zone $key zone=a:1m rate=1r/m; limit_req zone=a;"
        );
        assert_eq!(marks(&config, &log, &[]).unwrap(), expected);
    }
}

#[test]
fn a_key_that_is_captured_from_a_credential_is_hashed() {
    for rules in [
        r#"if ($arg_auth ~ "^v1-(.*)") { set $key $1; }"#,
        r#"if ($arg_auth ~ "^v1-(?<key>.*)") {}"#,
        r#"map $arg_auth $known { "~^v1-(?<key>.*)" 1; } if ($known) {}"#,
    ] {
        let sandbox = Sandbox::new();
        let config = format!("limit_req_zone $key zone=a:1m rate=1r/m; limit_req zone=a; {rules}");
        (sandbox.write("a.conf", config)).write("a.log", log(&["/?auth=v1-sesame"; 2]));
        let found = verdicts(&sandbox, &["a.log", "--config", "a.conf"]).unwrap();
        assert!(found[1].rejected_by.is_some(), "{rules}");
        assert!(
            !sandbox.read("out/decisions.csv").contains("sesame"),
            "{rules}"
        );
    }
}

#[test]
fn nginx_reads_the_request_line() {
    let limited = ZONES.to_owned() + "limit_req zone=slow;";
    let traced = log(&["/"; 2]).replace("GET", "TRACE") + &log(&["/"; 2]);
    assert_eq!(marks(&limited, &traced, &[]).unwrap(), "...R");
    let old = limited + "if ($server_protocol = HTTP/1.0) { return 505; }";
    let mixed = log(&["/"; 2]).replace("1.1", "1.0") + &log(&["/"; 2]);
    assert_eq!(marks(&old, &mixed, &[]).unwrap(), "...R");
}

#[test]
fn referers_are_checked_as_nginx_checks_them() {
    let config = ZONES.to_owned()
        + r"server { server_name a.test; valid_referers none server_names *.b.test/ok ~\.c\.;
            location / { if ($invalid_referer) { return 403; } limit_req zone=slow; } }";
    for (referer, expected) in [
        ("-", ".R"),
        ("HTTPS://A.test:8/x", ".R"),
        ("http://w.b.test/ok/1", ".R"),
        ("http://w.c.test/", ".R"),
        ("http://w.b.test/other", ".."),
        ("http://evil.test/", ".."),
        ("blocked", ".."),
    ] {
        let log = log(&["/"; 2]).replace("\"-\"", &format!("\"{referer}\""));
        assert_eq!(marks(&config, &log, &[]).unwrap(), expected, "{referer}");
    }
}

#[test]
fn an_error_page_hides_whether_authentication_passed() {
    let config = ZONES.to_owned()
        + "location / { auth_basic a; error_page 401 = @in; proxy_pass http://a; } location @in { limit_req zone=slow; }";
    let log = log(&["/"; 2]);
    stops(
        &config,
        &log,
        "a.conf:2: a verdict depends on `auth_status`",
    );
    assert_eq!(
        marks(&config, &log, &["--var", "auth_status=401"]).unwrap(),
        ".R"
    );
    assert_eq!(
        marks(&config, &log, &["--var", "auth_status=200"]).unwrap(),
        ".."
    );
}
