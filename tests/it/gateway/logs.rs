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
            format!("{limit} rewrite ^/a /b break;"),
            "$request_uri",
        ),
        (
            r#"{"msec":"$msec","ip":"$remote_addr","path":"$uri"}"#,
            r#"{"msec":"1798761600.000","ip":"192.0.2.1","path":"/b"}"#,
            format!("{limit} rewrite ^/a /b break;"),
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
