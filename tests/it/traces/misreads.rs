//! Files that are easy to read wrongly without a sign of it.

use super::*;

/// JSON lines with the given fields, one a second from `first`.
fn json(first: u64, count: u64, fields: &str) -> String {
    let line = |n: u64| {
        let fields = fields.replace('N', &(n % 250).to_string());
        format!("{{\"time\":{}.5,{fields}}}\n", NOON + first + n)
    };
    (0..count).map(line).collect()
}

#[test]
fn start_up_lines_change_nothing_in_a_json_log() {
    for request in [
        r#""client":"192.0.2.N","path":"/a","status":200"#,
        r#""msg":"request","ip":"192.0.2.N","uri":"/a","status":200"#,
        r#""msg":"request N","user":"uN","path":"/a""#,
    ] {
        for message in [
            r#""msg":"listening","addr":":8080""#,
            r#""msg":"listening","ip":"0.0.0.0""#,
            r#""msg":"listening","ip":"0.0.0.0","path":"/metrics""#,
            r#""msg":"connected","address":"10.0.0.5:5432""#,
            r#""msg":"loaded","path":"/etc/app.conf""#,
            r#""msg":"started","start_time":"2026-03-04T10:00:00Z""#,
            r#""ip":"0.0.0.0","port":80"#,
        ] {
            for (messages, requests) in [(1, 100), (1, 3), (30, 3)] {
                let clean = json(9_000, requests, request);
                let log = json(0, messages, message) + &clean;
                assert_eq!(rows(&read(&log, &[])), rows(&read(clean, &[])), "{log}");
            }
        }
    }
    let long_start = json(0, 6_000, r#""msg":"loaded","path":"/etc/app.conf""#);
    let log = long_start + &json(9_000, 1, r#""client":"ann","path":"/a""#);
    assert_eq!(rows(&read(log, &[])), ["0.5 ann /a"]);
}

#[test]
fn a_json_request_may_lack_a_field() {
    let log = [
        json(0, 20, r#""msg":"done","ip":"::1","path":"/a","status":200"#),
        json(20, 1, r#""msg":"aborted","ip":"::1","path":"/a""#),
        json(21, 1, r#""msg":"done","ip":"::1","status":400"#),
        json(22, 1, r#""path":"/a","status":200"#),
    ];
    assert_eq!(read(log.concat(), &[]).times.len(), 23);
    let sparse = json(0, 20, r#""client":"cN""#) + &json(20, 1, r#""client":"a","status":429"#);
    assert_eq!(read(sparse, &[]).times.len(), 21);
}

#[test]
fn small_whole_durations_are_not_taken_for_seconds() {
    let log = |name: &str| {
        let line = |(n, ms)| json(n, 1, &format!(r#""client":"c{ms}","{name}":{ms}"#));
        [(0, 3), (1, 12), (2, 40)].map(line).concat()
    };
    let trace = read(log("request_time"), &[]);
    assert_eq!(rows(&trace), ["0.5 c3", "1.5 c12", "2.5 c40"]);
    assert!(trace.notes[0].contains("`request_time_ms`"));
    assert_eq!(rows(&read(log("request_time_ms"), &[]))[0], "0.497 c3");
    assert_eq!(rows(&read(log("request_time_s"), &[]))[0], "0.5 c40");
}

#[test]
fn an_exact_time_column_wins_and_its_rival_is_named() {
    for (time, rival) in [("time", "start"), ("Timestamp", "msec")] {
        let table = format!("{time},client,{rival}\n0.5,a,100\n1,b,0\n");
        let trace = read(&table, &[]);
        assert_eq!(rows(&trace), ["0.5 a", "1 b"]);
        assert!(trace.notes[0].contains(&format!("from `{time}`, not `{rival}`")));
        assert!(read(&table, &["--time-column", rival]).notes.is_empty());
    }
}

#[test]
fn two_stray_quotes_do_not_swallow_the_rows_between() {
    let table = "time\tclient\tagent\n1.5\ta\t\"Moz\n1.6\tb\tx\n1.7\tc\ty\"\n1.8\td\tz\n";
    refused(table, &[], &["line 2", "quote that is not closed"]);
    let trace = read(table, &["--max-unreadable", "50%"]);
    assert_eq!(rows(&trace), ["1.6 b", "1.7 c", "1.8 d"]);
    let prose = "time,client,note\n1.5,a,\"Dear\nx, y, z\"\n";
    assert_eq!(rows(&read(prose, &[])), ["1.5 a"]);
}

#[test]
fn a_forwarded_address_is_told_from_an_upstream_one() {
    let log = |peer: &str, rest: &str| {
        let line = |n| log_line(peer, 0, "/", &format!("\"curl\" {rest}")).replace('N', n);
        ["1", "2", "3"].map(line).concat()
    };
    for rest in [
        r#"X-Forwarded-For="192.0.2.N""#,
        "192.0.2.N",
        "198.51.100.7, 192.0.2.N 0.003",
        "xff=198.51.100.7, 192.0.2.N rt=0.003",
        r#""192.0.2.N:5000N""#,
        r#""10.0.0.5:8080" "192.0.2.N""#,
    ] {
        let log = log("10.0.0.1", rest);
        assert!(read(&log, &[]).unresolved_forwarding, "{rest}");
        let trace = read(&log, &["--key", "x-forwarded-for"]);
        assert_eq!(client(&trace, 2), "192.0.2.3", "{rest}");
    }
    for rest in [
        r#""10.0.0.5:8080" 0.003"#,
        r#""10.0.0.N:8080""#,
        "10.0.0.5:8080",
        "10.0.0.5",
    ] {
        let trace = read(log("192.0.2.N", rest), &[]);
        assert!(!trace.unresolved_forwarding, "{rest}");
    }
    // A CDN has many addresses for one client.
    assert!(read(log("192.0.2.N", "\"198.51.100.7\""), &[]).unresolved_forwarding);
}

#[test]
fn a_list_of_upstreams_is_one_field() {
    let log = "5.500 192.0.2.1 10.0.0.1:80, 10.0.0.2:80 : 10.0.1.1:80 502, 502 : 200 0.250\n";
    let format = "$msec $remote_addr $upstream_addr $upstream_status $request_time";
    let trace = read(log, &["--log-format", format]);
    assert_eq!(rows(&trace), ["5.25 192.0.2.1"]);
}

#[test]
fn a_clip_may_be_cut_at_both_ends_but_other_lines_count() {
    let combined = log_line("192.0.2.1", 0, "/", "\"curl\"");
    for line in [combined, json(0, 1, r#""ip":"::1","path":"/a""#)] {
        let (start, end) = line.split_at(25);
        let trace = read(format!("{end}{line}{line}{start}\n\n"), &[]);
        assert_eq!((trace.times.len(), trace.notes.len()), (2, 2), "{line}");
        assert!(trace.notes[0].contains("(line 1: it "), "it is not quoted");
        refused(format!("{line}{start}\n{line}"), &[], &["line 2"]);
        refused(format!("{line}{line}oops\n"), &[], &["line 3"]);
        refused(format!("oops\n{line}{line}"), &[], &["line 1"]);
    }
    let table = format!("time,client\n{NOON},a\n17726\n");
    assert_eq!(rows(&read(table, &[])), ["0 a"]);
}

#[test]
fn cut_lines_count_also_at_the_edge_of_a_block() {
    let line = log_line("192.0.2.1", 0, "/", "\"curl\"");
    let cut = format!("{}\n", &line[..30]);
    let log = [line.clone(), cut.repeat(20_000), line].concat();
    assert_eq!(read(log, &["--max-unreadable", "100%"]).unreadable, 20_000);
}

fn haproxy_line(server: &str, status: u16, state: &str, captures: &str) -> String {
    format!(
        "192.0.2.1:3 [04/Mar/2026:12:00:00.000] web app/{server} 0/-1/-1/-1/0 {status} 212 - - \
         {state} 0/0/0/0/0 0/0 {{{captures}}} \"GET / HTTP/1.1\"\n"
    )
}

#[test]
fn an_outage_behind_haproxy_is_no_refusal() {
    for (server, status, state, is_refusal) in [
        ("<NOSRV>", 503, "SC--", false),
        ("<NOSRV>", 503, "sQ--", false),
        ("<NOSRV>", 503, "PR--", true),
        ("<NOSRV>", 429, "PR--", true),
        ("a1", 503, "----", true),
    ] {
        let trace = read(haproxy_line(server, status, state, ""), &[]);
        assert_eq!(trace.refused.unwrap().get(0), is_refusal, "{state}");
    }
}

#[test]
fn a_captured_credential_is_not_the_user_agent() {
    for capture in ["Token abc/1x", "bearer a/1.b", "abc/1x", "app://x/1.0?t=x"] {
        let line = haproxy_line("a1", 200, "----", &format!("{capture}|curl/7"));
        assert_eq!(
            shown(&read(line, &[]), &Field::UserAgent, 0).unwrap(),
            "curl/7"
        );
    }
}

#[test]
fn a_field_is_hashed_if_its_name_suggests_a_secret() {
    let secret = "request.query req.query_string http_auth auth_header authHeader x-functions-key \
                  http_x_key arg_sig arg_q sid";
    let plain = "key author cache_key inside target";
    for (names, is_secret) in [(secret, true), (plain, false)] {
        for name in names.split(' ') {
            let trace = read(format!("time,{name}\n1,x\n"), &["--key-column", name]);
            assert_eq!(client(&trace, 0) != "x", is_secret, "{name}");
        }
    }
    let trace = read("time,url\n1,search?q=x\n", &["--key", "url"]);
    assert!(client(&trace, 0).starts_with("search#"));
}
