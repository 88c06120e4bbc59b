//! Each kind of printed config, on a real nginx and HAProxy. `.ci/run` installs them and runs these.

use std::io::{Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use itertools::Itertools;
use rand::seq::IndexedRandom;
use socket2::{Domain, Socket, Type};

use crate::live::gateways::Nginx;
use crate::support::Sandbox;

const LOG_FORMAT: &str = r#"$msec $remote_addr "$request" $status $host "$http_x_forwarded_for" "$http_x_plan" "$cookie_sid" "$arg_q" "$http_user_agent""#;

/// What each case adds to the SPEC, and its flags.
const CASES: &[(&str, &str)] = &[
    ("", ""),
    ("key=global", ""),
    ("key=path", ""),
    ("key=subnet", ""),
    ("key=subnet/16/48", ""),
    ("except_clients=127.1.0.0/16", "--key subnet"),
    ("key=host", ""),
    ("key=http_x_plan|client", ""),
    ("key=subnet+path", ""),
    ("key=cookie_sid|arg_q+host counts=requests", ""),
    ("when.http_x_plan=one,two* when.method=get", ""),
    ("when.http_x_plan=- when.host=A.test", ""),
    (
        "when.cookie_sid=* unless.user_agent=~Bot.\\( unless.client=127.1.0.0/16",
        "",
    ),
    ("key=user-agent", ""),
    ("", "--key http_x_plan"),
    ("key=cookie_sid", ""),
    ("key=arg_q", ""),
    ("", "--trusted-proxy 127.1.0.0/16,10.0.0.0/8"),
    ("key=subnet", "--trusted-proxy 127.1.0.0/16"),
    (
        "except_clients=192.0.2.0/28",
        "--trusted-proxy 127.1.0.0/16",
    ),
    ("paths=/login,/img/", ""),
    (r#"paths=["/it's;{a}$b","/%6c"]"#, ""),
    ("except_paths=*.jpg,/login/", ""),
    (r#"paths=["~*^/(LOGIN|a.b)$"]"#, ""),
    ("except_clients=127.1.0.0/24,127.2.0.1", ""),
    (
        "key=subnet paths=/img/* except_paths=*.jpg except_clients=127.2.0.1",
        "",
    ),
];

struct Request {
    peer: &'static str,
    path: &'static str,
    host: &'static str,
    /// The values of `X-Forwarded-For`, `X-Plan`, the cookie, the parameter and `User-Agent`.
    /// `-` stands for none, as it does in the log.
    optional: [&'static str; 5],
}

fn traffic() -> Vec<Request> {
    let mut rng = limsim::rng::Seed::new(1).stream();
    let mut any = |values: &[&'static str]| *values.choose(&mut rng).unwrap();
    let request = |_| Request {
        peer: any(&[
            "127.1.0.1",
            "127.1.0.2",
            "127.1.1.1",
            "127.2.0.1",
            "127.3.0.1",
        ]),
        path: any(&[
            "/",
            "/login",
            "/login/reset",
            "/Login",
            "/%6cogin",
            "/img/a.jpg",
            "/img/a.jpg.php",
            "/img/ajpg",
            "/it's;{a}$b",
        ]),
        host: any(&["a.test", "b.test"]),
        optional: [
            any(&[
                "-",
                "192.0.2.1",
                "192.0.2.99, 10.0.0.1",
                "192.0.2.1, 2001:db8::1",
                "2001:db8::2",
                "2001:db8:1::1",
            ]),
            any(&["-", "one", "One", "two, three"]),
            any(&["-", "a", "b"]),
            any(&["-", "x.jpg", "y"]),
            any(&["-", "curl/8", "Some Bot (1, 2)"]),
        ],
    };
    (0..120).map(request).collect()
}

impl Request {
    fn target(&self) -> String {
        match self.optional[3] {
            "-" => self.path.into(),
            value => format!("{}?q={value}", self.path),
        }
    }

    fn log_line(&self) -> String {
        let optional = self.optional.map(|value| format!("\"{value}\"")).join(" ");
        let (peer, target, host) = (self.peer, self.target(), self.host);
        format!("1773493509.500 {peer} \"GET {target} HTTP/1.1\" 200 {host} {optional}\n")
    }

    /// Sends it from its own loopback address, and returns the response.
    fn send(&self, port: u16) -> String {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        let peer: IpAddr = self.peer.parse().unwrap();
        socket.bind(&SocketAddr::new(peer, 0).into()).unwrap();
        socket
            .connect(&SocketAddr::from((Ipv4Addr::LOCALHOST, port)).into())
            .unwrap();
        let [forwarded, plan, cookie, _, agent] = self.optional;
        let headers = [
            ("Host: ", self.host),
            ("X-Forwarded-For: ", forwarded),
            ("X-Plan: ", plan),
            ("Cookie: sid=", cookie),
            ("User-Agent: ", agent),
        ];
        let sent = headers.iter().filter(|(_, value)| *value != "-");
        let headers = sent
            .map(|(name, value)| format!("{name}{value}\r\n"))
            .join("");
        let head = format!("GET {} HTTP/1.0\r\n{headers}\r\n", self.target());
        (&socket).write_all(head.as_bytes()).unwrap();
        let mut response = Vec::new();
        (&socket).read_to_end(&mut response).unwrap();
        String::from_utf8_lossy(&response).into()
    }
}

/// The config that `tune` prints, cut at its headings, and whether limsim rejects each request.
fn simulate(spec: &str, vary: &str, flags: &str) -> (Vec<String>, Vec<bool>) {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", traffic().iter().map(Request::log_line).join(""));
    let flags = if flags.is_empty() {
        "--key client"
    } else {
        flags
    };
    let run = |args: &[&str]| {
        let shared = ["a.log", "--out", "out", "--log-format", LOG_FORMAT];
        let all = args.iter().copied().chain(shared).chain(flags.split(' '));
        sandbox.limsim(&all.collect_vec()).exits(0).stdout
    };
    let printed = run(&[
        "tune",
        "-l",
        spec,
        "--vary",
        vary,
        "--require",
        "immediate_rate>=0",
    ]);
    let parts = printed
        .split("\n# ")
        .skip(1)
        .map(|part| format!("# {part}\n"))
        .collect_vec();
    assert!(!parts.is_empty(), "{printed}");
    run(&["replay", "-l", &format!("{spec} {vary}"), "--decisions"]);
    let decisions = sandbox.csv("out/decisions.csv");
    let rejected = decisions
        .iter()
        .map(|row| row["decision"] == "reject")
        .collect_vec();
    assert!(
        rejected.contains(&true) && rejected.contains(&false),
        "{spec}"
    );
    (parts, rejected)
}

/// Sends the traffic, and checks each verdict. Returns the responses.
fn compare(port: u16, rejected: &[bool], config: &str) -> Vec<String> {
    let responses = traffic()
        .iter()
        .map(|request| request.send(port))
        .collect_vec();
    for ((response, &is_rejected), request) in responses.iter().zip_eq(rejected).zip(traffic()) {
        let expected = if is_rejected { "429" } else { "200" };
        assert_eq!(&response[9..12], expected, "{}{config}", request.log_line());
    }
    responses
}

/// An IPv4 socket, and a dual-stack one to which clients are `::ffff:a.b.c.d`.
const ADDRESSES: [&str; 2] = ["127.0.0.1", "[::ffff:127.0.0.1]"];

#[test]
#[ignore = "needs nginx"]
fn nginx_gives_the_simulated_verdicts() {
    let nginx = |(settings, flags): &(&str, &'static str)| {
        (format!("nginx rate=1r/m nodelay {settings}"), *flags)
    };
    let stand_in = ("token-bucket rate=1/m".to_owned(), "");
    for (spec, flags) in CASES.iter().map(nginx).chain([stand_in]) {
        let (parts, rejected) = simulate(&spec, "burst=2", flags);
        for (address, option) in ADDRESSES.into_iter().zip(["", "ipv6only=off"]) {
            let config = format!(
                "daemon off; pid nginx.pid; error_log stderr crit; events {{}}
                http {{
                    access_log off; client_body_temp_path .; proxy_temp_path .;
                    fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
                    {}
                    server {{
                        listen {address}:8080 {option};
                        {}
                        location / {{ empty_gif; }}
                        location ~ ^/img/(.*)$ {{ add_header X-Capture $1; empty_gif; }}
                    }}
                }}",
                parts[0], parts[1]
            );
            let prefix = Sandbox::new();
            let nginx = Nginx::start(&prefix, &config);
            for (response, request) in compare(nginx.port, &rejected, &config)
                .iter()
                .zip(traffic())
            {
                if let (Some(file), "200") = (request.path.strip_prefix("/img/"), &response[9..12])
                {
                    assert!(
                        response.contains(&format!("X-Capture: {file}\r")),
                        "{response}{config}"
                    );
                }
            }
        }
    }
}

struct Haproxy {
    process: Child,
    port: u16,
    _folder: Sandbox,
}

impl Haproxy {
    /// `parts` are those of a printed config.
    fn start(parts: &[String], address: &str) -> Self {
        let config = format!(
            "global\nmaxconn 10\nnbthread 1\n\
                 defaults\nmode http\ntimeout client 1m\ntimeout server 1m\ntimeout connect 1m\n\
                 frontend site\nbind fd@0\n{}http-request return status 200\n{}",
            parts[0],
            parts[1..].concat()
        );
        let sandbox = Sandbox::new();
        sandbox.write("haproxy.cfg", &config);
        // HAProxy inherits a socket that already listens, so there is no start to wait for.
        let listener = TcpListener::bind(format!("{address}:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        let process = Command::new("haproxy")
            .env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin")
            .args(["-db", "-f"])
            .arg(sandbox.path("haproxy.cfg"))
            .stdin(OwnedFd::from(listener))
            .spawn();
        Self {
            process: process.expect("these tests need haproxy"),
            port,
            _folder: sandbox,
        }
    }
}

impl Drop for Haproxy {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs haproxy"]
fn haproxy_gives_the_simulated_verdicts() {
    let haproxy = |(settings, flags): &(&str, &'static str)| {
        (format!("haproxy window=1h {settings}"), *flags)
    };
    let others = [
        "haproxy window=1h ban=1h paths=/login,/img",
        "sliding-log window=1h",
        "haproxy window=1h key=subnet/15/47",
    ];
    for (spec, flags) in CASES
        .iter()
        .map(haproxy)
        .chain(others.map(|spec| (spec.into(), "")))
    {
        let (parts, rejected) = simulate(&spec, "limit=3", flags);
        for address in ADDRESSES {
            let haproxy = Haproxy::start(&parts, address);
            compare(haproxy.port, &rejected, &parts.concat());
        }
    }
}

#[test]
#[ignore = "needs haproxy"]
fn a_ban_outlasts_the_rate_and_is_not_extended_by_more_requests() {
    let (parts, _) = simulate("haproxy window=100ms ban=2s", "limit=1", "");
    let (haproxy, request) = (Haproxy::start(&parts, ADDRESSES[0]), &traffic()[0]);
    let is_rejected = || request.send(haproxy.port).contains(" 429 ");
    let start = Instant::now();
    assert!((0..1_000).any(|_| is_rejected()));
    // At this pace the rate alone would reject nothing.
    let mut slow = (0..100).inspect(|_| std::thread::sleep(Duration::from_millis(250)));
    assert!(slow.any(|_| !is_rejected()));
    assert!(start.elapsed() > Duration::from_millis(1_900));
}
