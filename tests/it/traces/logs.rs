//! Log formats, keys, and what may be shared.

use limsim::units::Nanos;

use super::*;

const TWO_REQUESTS: [&str; 2] = [
    "0.25 2001:db8::1 /api/orders bot refused",
    "2.5 192.0.2.1 /shop",
];

#[test]
fn every_format_gives_the_same_requests_by_start_time() {
    for (file, format) in [
        ("haproxy.log", "HAProxy HTTP log"),
        ("alb.log", "AWS ALB log"),
        ("caddy.jsonl", "Caddy JSON log"),
        ("traefik.jsonl", "Traefik JSON log"),
        ("nginx.jsonl", "JSON Lines log"),
        ("requests.csv", "CSV"),
    ] {
        for content in [sample(file), gzip(&sample(file))] {
            let trace = read(content, &[]);
            assert_eq!(rows(&trace), TWO_REQUESTS, "{file}");
            assert_eq!(trace.format, format);
            assert_eq!(trace.origin, Some(Nanos::from_secs(NOON)), "{file}");
            assert!(
                !trace.whole_seconds && !trace.unresolved_forwarding,
                "{file}"
            );
        }
    }
}

#[test]
fn combined_logs_take_hosts_zones_and_trailing_fields() {
    let trace = read(sample("combined.log"), &[]);
    let expected = [
        "0 192.0.2.1 /shop",
        "1 crawl.example.net /robots.txt refused",
        "2 2001:db8::1 /api/orders bot refused",
        "3 192.0.2.1 /slow",
    ];
    assert_eq!(rows(&trace), expected);
    assert!(trace.whole_seconds);
    assert_eq!(shown(&trace, &Field::UserAgent, 3).unwrap(), "curl/8.5.0");
    let by_bytes = read(
        sample("combined.log"),
        &["--cost-column", "body_bytes_sent"],
    );
    assert_eq!([0, 1].map(|row| by_bytes.costs.get(row)), [512, 0]);
}

#[test]
fn the_client_is_found_whatever_stands_around_it() {
    for start in [
        "192.0.2.1 - -",
        "192.0.2.1:51234 - ann",
        "example.com 192.0.2.1 - -",
        "192.0.2.1 example.com -",
        "192.0.2.1 example.com - -",
        "198.51.100.7, 192.0.2.1 - -",
        "Mar  4 12:00:00 web nginx: 192.0.2.1 - -",
        "<190>1 2026-03-04T12:00:00Z web nginx 7 - - 192.0.2.1 - -",
        "192.0.2.1 - [192.0.2.1] - -",
    ] {
        let line = format!("{start} [04/Mar/2026:12:00:00 +0000] \"GET / HTTP/1.1\" 200 5\n");
        assert_eq!(rows(&read(line, &[])), ["0 192.0.2.1 /"], "{start}");
    }
}

#[test]
fn a_log_format_is_taken_bare_or_as_pasted() {
    let log = "1772625603.000 example.com/shop?card=4111 192.0.2.1 198.51.100.7, 192.0.2.1 200 0.500 \"a \\\"b\\\"\"\n\
               1772625600.250 example.com/api/orders 2001:db8::1 - 429 0.000 \"ExampleBot/2.1\" more\n";
    let start = "$msec $host$request_uri ${remote_addr} $http_x_forwarded_for";
    let end = "$status $request_time \"$http_user_agent\"";
    for format in [
        format!("{start} {end}"),
        format!("log_format timed escape=default '{start} '\n    '{end}';"),
    ] {
        assert_eq!(rows(&read(log, &["--log-format", &format])), TWO_REQUESTS);
    }
    let unquoted = "04/Mar/2026:12:00:00 +0000 GET /a HTTP/1.1 192.0.2.1\n";
    let format = "$time_local $request $remote_addr";
    assert_eq!(
        rows(&read(unquoted, &["--log-format", format])),
        ["0 192.0.2.1 /a"]
    );
    refused(log, &["--log-format", "%h %t"], &["no variables"]);
    refused(
        log,
        &["--log-format", "[$msec]"],
        &["line 1", "does not fit"],
    );
}

#[test]
fn the_forwarded_client_is_the_rightmost_untrusted_address() {
    let headers = [
        "6.6.6.6, 198.51.100.7, 10.0.0.9",
        "[2001:db8::7]:80",
        "-",
        "10.0.0.8, 10.0.0.9",
    ];
    let line = |header| log_line("10.0.0.1", 0, "/", &format!("\"curl\" \"{header}\""));
    let log = headers.map(line).concat();
    let clients = |flags: &[&str]| {
        let trace = read(&log, flags);
        trace.ensure_clients_are_known().unwrap();
        [0, 1, 2, 3].map(|row| client(&trace, row)).join(" ")
    };
    assert_eq!(
        clients(&["--key", "x-forwarded-for"]),
        "10.0.0.9 2001:db8::7 10.0.0.1 10.0.0.9"
    );
    assert_eq!(
        clients(&["--trusted-proxy", "10.0.0.0/8"]),
        "198.51.100.7 2001:db8::7 10.0.0.1 10.0.0.8"
    );
    assert_eq!(clients(&["--key", "client"]), ["10.0.0.1"; 4].join(" "));
    assert_eq!(
        clients(&["--key", "subnet", "--trusted-proxy", "10.0.0.9,10.0.0.1"]),
        "198.51.100.0/24 2001:db8::/64 10.0.0.0/24 10.0.0.0/24"
    );
    let undecided = read(&log, &[]).ensure_clients_are_known().unwrap_err();
    assert!(undecided.to_string().contains("--key x-forwarded-for"));
    let resolved = log_line(
        "198.51.100.7",
        0,
        "/",
        "\"curl\" \"198.51.100.7, 10.0.0.9\"",
    );
    assert!(!read(resolved, &[]).unresolved_forwarding);
}

#[test]
fn limiters_get_the_keys_they_ask_for() {
    let keys = [
        "subnet/16",
        "path",
        "user-agent",
        "request.method",
        "x-api-key",
    ];
    let wanted = keys.map(|key| key.parse::<Field>().unwrap());
    let trace = read_files(&[("log", &sample("caddy.jsonl"))], &[], &wanted).unwrap();
    let labels = wanted.map(|field| shown(&trace, &field, 1).unwrap());
    // The last is the start of the SHA-256 of `swordfish`.
    assert_eq!(
        labels,
        [
            "192.0.0.0/16",
            "/shop",
            "curl/8.5.0",
            "GET",
            "#b9f195c5cc7e"
        ]
    );
    refused(
        sample("caddy.jsonl"),
        &["--key", "request.metod"],
        &["Did you mean `request.method`?"],
    );
}

#[test]
fn anonymized_clients_are_hashes_that_can_still_be_named() {
    let log = [sample("combined.log"), b"192.0.2.1 - - cut short\n".into()].concat();
    let trace = read(log, &["--anonymize", "--max-unreadable", "50%"]);
    let shown = format!("{:?} {:?}", rows(&trace), trace.notes);
    assert!(
        !shown.contains("192.0.2.1") && !shown.contains("crawl.example"),
        "{shown}"
    );
    let clients = trace.clients();
    assert_eq!(*clients.dictionary.raw(clients.ids.get(2)), *b"2001:db8::1");
}

#[test]
fn unreadable_lines_are_counted_up_to_one_percent() {
    let good = log_line("192.0.2.1", 0, "/", "\"curl\"");
    let bad = "\x1b[2J GET /a?card=4111\n";
    let log = |before| format!("{}{bad}{good}", good.repeat(before));
    let trace = read(log(9_000), &[]);
    assert_eq!((trace.times.len(), trace.unreadable), (9_001, 1));
    assert_eq!(
        trace.notes,
        [
            "input: left out 1 unreadable line (line 9001: `\\u{1b}[2J GET /a…` does not fit the format)."
        ]
    );
    assert_eq!(read(log(98), &[]).unreadable, 1);
    refused(
        log(97),
        &[],
        &["1 of 99 lines", "line 98", "--max-unreadable"],
    );
    assert_eq!(read(log(1), &["--max-unreadable", "40%"]).times.len(), 2);
}

#[test]
fn a_clip_can_end_anywhere() {
    for file in [
        "combined.log",
        "haproxy.log",
        "alb.log",
        "caddy.jsonl",
        "requests.csv",
    ] {
        let log = sample(file);
        let whole = read(&log, &[]).times.len();
        let last_line = log
            .trim_ascii_end()
            .iter()
            .rposition(|&c| c == b'\n')
            .unwrap();
        for end in (last_line..log.len()).step_by(3) {
            let rows = read(&log[..end], &[]).times.len();
            assert!(rows == whole || rows == whole - 1, "{file} at {end}");
        }
    }
}

#[test]
fn files_that_are_not_traces_say_what_they_are() {
    refused("", &[], &["no requests in input"]);
    refused("time,client\n", &[], &["no requests"]);
    refused("Dear diary\n", &[], &["not recognised", "--log-format"]);
    refused(
        "{\"ts\":1772625600,\"msg\":\"up\"}\n",
        &[],
        &["no field for a client or a path"],
    );
    refused(
        "web | Dear diary\n",
        &[],
        &["inside docker compose", "`Dear diary`"],
    );
    let deep = format!("{}1{}\n", "{\"a\":".repeat(20_000), "}".repeat(20_000));
    refused(deep, &[], &["line 1", "nested deeper than the limit"]);
    refused("PK\x03\x04", &[], &["workbook"]);
    refused(
        &gzip(&sample("alb.log"))[..200],
        &[],
        &["gzip data is cut off"],
    );
    let line = log_line("192.0.2.1", 0, "/", "\"curl\"");
    refused(
        format!("{line}{}", "x".repeat(3 << 20)),
        &[],
        &["line 2", "limit of 1 MB"],
    );
}

#[test]
fn endless_paths_and_agents_are_outlined_but_clients_keep_their_first_agent() {
    let padding = "x".repeat(1_000);
    let line = |n| {
        let agent = format!("\"Crawler/{padding}{n}\"");
        log_line("192.0.2.1", 0, &format!("/item/{padding}{n}"), &agent)
    };
    let mut log: String = (0..5_000).map(line).collect();
    log += &log_line("192.0.2.2", 1, "/last/1", "\"Late/1.0\"");
    let trace = read(&log, &[]);
    assert_eq!(
        rows(&trace)[4_999..],
        ["0 192.0.2.1 /item/* bot", "1 192.0.2.2 /last/*"]
    );
    assert_eq!(shown(&trace, &Field::UserAgent, 5_000).unwrap(), "Late/1.0");
    let trace = read_files(&[("log", log.as_bytes())], &[], &[Field::Path]).unwrap();
    assert_eq!(trace.field(&Field::Path).unwrap().dictionary.len(), 5_001);
}

#[test]
fn a_duration_is_subtracted_only_where_its_unit_is_clear() {
    let line = |duration| format!("{{\"time\":5000,\"ip\":\"::1\",{duration}}}\n");
    for (duration, start, notes) in [
        (r#""request_time":"1.500""#, "4998.5 ::1", 0),
        (r#""request_time_ms":1500"#, "4998.5 ::1", 0),
        (r#""request_time":1500"#, "5000 ::1", 1),
        (r#""request_time":"2026-03-04T12:00:00Z""#, "5000 ::1", 1),
    ] {
        let trace = read(line(duration), &["--time-column", "time"]);
        assert_eq!(rows(&trace), [start]);
        assert_eq!(trace.notes.len(), notes, "{duration}");
    }
}

#[test]
fn an_address_has_one_spelling() {
    let spellings = [
        [
            "2001:db8::1",
            "2001:0db8:0:0:0:0:0:1",
            "2001:DB8::1",
            "[2001:db8::1]:80",
        ],
        [
            "1:2:3:0:5:6:7:8",
            "1:2:3::5:6:7:8",
            "1:2:3:00:5:6:7:8",
            "[1:2:3::5:6:7:8]",
        ],
        [
            "192.0.2.1",
            "::ffff:c000:201",
            "::ffff:192.0.2.1",
            "192.0.2.1:80",
        ],
    ];
    for same in spellings {
        let trace = read(
            same.map(|spelling| log_line(spelling, 0, "/", "\"-\""))
                .concat(),
            &[],
        );
        assert_eq!(
            (trace.clients().dictionary.len(), client(&trace, 0)),
            (1, same[0].into())
        );
    }
}

#[test]
fn only_crawlers_are_bots() {
    for (agent, is_bot) in [
        ("Googlebot-Image/1.0", true),
        ("Mozilla/5.0 (compatible; Bytespider)", true),
        ("Fetcher/0.9 (+https://example.com/about)", true),
        ("Mozilla/5.0 (Linux; Android 9; CUBOT X19)", false),
        ("Bottle/1.0", false),
        ("curl/8.5.0", false),
    ] {
        let trace = read(log_line("192.0.2.1", 0, "/", &format!("\"{agent}\"")), &[]);
        assert_eq!(trace.bots.unwrap().get(0), is_bot, "{agent}");
    }
}
