//! Random configs and traffic, on the real nginx and HAProxy and on limsim. `.ci/run` runs these.
//!
//! Rates are so slow that nothing drains during a run, so no verdict depends on timing. A delay
//! is read from nginx's message about it, and is never waited for.
//! `GATEWAY_SEEDS=0..500` runs more configs.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::ops::Range;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use limsim::gateway::{Assumptions, Gateway};
use limsim::logs::TraceConfig;
use limsim::scenario::Plan;
use limsim::sim::{FinalVerdict, Log, Options};
use limsim::traffic::Source;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use socket2::{Domain, Socket, Type};

use super::{random_haproxy, random_nginx};
use crate::support::Sandbox;

const REQUESTS: usize = 250;
const PATIENCE: Duration = Duration::from_secs(30);

/// nginx keeps 1r/m as 16 thousandths a second, so each request in a queue adds this to the delay.
const DELAY_STEP_NANOS: u64 = 62_500_000_000;

#[derive(Debug, PartialEq)]
enum Outcome {
    Passed,
    /// By so many steps of [`DELAY_STEP_NANOS`], rounded up.
    Delayed(u64),
    /// By this zone or table.
    Rejected(String),
}

pub struct Random(rand_xoshiro::Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(SeedableRng::seed_from_u64(seed))
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options.choose(&mut self.0).unwrap().clone()
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.random_range(0..end)
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    /// The text that `write` makes, in so many of a hundred cases.
    pub fn maybe(&mut self, percent: usize, write: impl FnOnce(&mut Self) -> String) -> String {
        if self.chance(percent) {
            write(self)
        } else {
            String::new()
        }
    }

    /// Up to `most` texts that `write` makes.
    pub fn some(&mut self, most: usize, mut write: impl FnMut(&mut Self) -> String) -> String {
        (0..self.below(most + 1)).map(|_| write(self)).collect()
    }
}

#[derive(Debug)]
struct Request {
    peer: Ipv4Addr,
    method: &'static str,
    target: String,
    /// The values of [`HEADERS`]. An empty one is left out.
    headers: [&'static str; HEADERS.len()],
    /// What the upstream answers.
    status: u16,
    /// Whether the upstream keeps the request open until the run ends.
    is_held: bool,
}

const HEADERS: [&str; 7] = [
    "Host",
    "User-Agent",
    "X-Forwarded-For",
    "X-Real-IP",
    "X-Key",
    "Cookie",
    "Referer",
];

impl Request {
    fn random(random: &mut Random) -> Self {
        let path = random.pick(&[
            "/",
            "/a",
            "/a/",
            "/a/b",
            "/a/b/",
            "/a/b/c.php",
            "/a/x.png",
            "/A/X.PNG",
            "/ab",
            "/b",
            "/b/",
            "/b/12",
            "/b/7/x",
            "/i.php",
            "/s.css",
            "/old/a/b",
            "/old/x%20y",
            "//a//b",
            "/a/../b/",
            "/%61/b",
            "/a%2Fb",
            "/a/./",
            "/d/",
            "/d",
            "/in/x",
            "/../x",
        ]);
        let query = random.pick(&[
            "",
            "",
            "",
            "?k=1",
            "?K=2&k=1",
            "?x=1&k=",
            "?xk=3&k=%31",
            "?k",
            "?x=1;k=4",
        ]);
        let is_held = random.chance(4);
        Self {
            peer: Ipv4Addr::new(127, 0, random.pick(&[0, 0, 1]), random.pick(&[2, 3, 130])),
            method: random.pick(&["GET", "GET", "GET", "POST", "HEAD", "DELETE", "TRACE"]),
            target: format!("{path}{query}"),
            headers: [
                random.pick(&[
                    "a.test",
                    "a.test",
                    "A.Test:80",
                    "x.a.test",
                    "a.test.",
                    "b.test",
                    "www.b.test",
                    "n12.test",
                    "other",
                ]),
                random.pick(&[
                    "",
                    "curl/8",
                    "Mozilla/5.0 (KHTML, like Gecko)",
                    "GoodBot/1.0",
                    "badbot",
                ]),
                random.pick(&[
                    "",
                    "",
                    "10.0.0.1",
                    "10.0.0.2, 127.0.0.3",
                    "10.0.0.1,10.1.0.1",
                    "junk",
                    "junk, 127.0.0.2",
                    "2001:db8::1",
                    "10.0.0.1:8080",
                ]),
                random.pick(&["", "10.0.0.1", "10.1.0.1", "junk"]),
                random.pick(&[
                    "",
                    "",
                    "red",
                    "Red",
                    "0",
                    "blue, red",
                    "a-long-key-1",
                    "a-long-key-2",
                ]),
                random.pick(&["", "", "s=1", "t=9; s=2", "S=3; s=1", "xs=4"]),
                random.pick(&[
                    "",
                    "junk",
                    "http://a.test/x",
                    "HTTPS://www.B.test:1/ok",
                    "http://www.b.test/",
                    "http://n12.test",
                ]),
            ],
            status: if is_held {
                200
            } else {
                random.pick(&[200, 200, 200, 401, 404, 500])
            },
            is_held,
        }
    }

    /// Returns the status, which is 0 if the server only closed the connection or `is_delayed`.
    fn send(
        &self,
        port: u16,
        held: &mut Vec<TcpStream>,
        mut is_delayed: impl FnMut() -> bool,
    ) -> u16 {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket
            .bind(&SocketAddr::from((self.peer, 0)).into())
            .unwrap();
        if socket
            .connect(&SocketAddr::from((Ipv4Addr::LOCALHOST, port)).into())
            .is_err()
        {
            return 0;
        }
        let mut stream = TcpStream::from(socket);
        let headers = HEADERS
            .iter()
            .zip(self.headers)
            .filter(|(_, value)| !value.is_empty());
        let headers: String = headers
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let Self {
            method,
            target,
            status,
            is_held,
            ..
        } = self;
        let text = format!(
            "{method} {target} HTTP/1.1\r\n{headers}X-Answer: {status} {is_held}\r\nConnection: close\r\n\r\n"
        );
        _ = stream.write_all(text.as_bytes());
        let start = Instant::now();
        stream
            .set_read_timeout(Some(Duration::from_millis(1)))
            .unwrap();
        let is_silence =
            |error: io::Error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut);
        while stream.peek(&mut [0]).is_err_and(is_silence) && start.elapsed() < PATIENCE {
            if is_delayed() {
                return 0;
            }
        }
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let head = read_head(&stream);
        if head.to_lowercase().contains("x-held") && *method != "HEAD" {
            held.push(stream);
        } else {
            _ = stream.read_to_end(&mut Vec::new());
        }
        head.get(9..12).map_or(0, |status| status.parse().unwrap())
    }
}

fn read_head(stream: &TcpStream) -> String {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    lines
        .take_while(|line| !line.is_empty())
        .map(|line| line + "\n")
        .collect()
}

/// Starts a server that answers as each request's `X-Answer` says, and returns its port.
fn upstream() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = read_head(&stream).to_lowercase();
            let answer = head
                .split_once("x-answer: ")
                .map_or("200", |(_, answer)| answer);
            let is_held = answer.get(4..8) == Some("true") && !head.starts_with("head");
            let rest = if is_held {
                "X-Held: 1\r\nContent-Length: 9\r\n\r\nsome"
            } else {
                "Content-Length: 0\r\n\r\n"
            };
            _ = write!(
                stream,
                "HTTP/1.1 {} X\r\nConnection: close\r\n{rest}",
                &answer[..3]
            );
            if is_held {
                std::thread::spawn(move || stream.read_to_end(&mut Vec::new()));
            }
        }
    });
    port
}

struct Server(Child);

impl Server {
    /// Writes the config for a free port and starts `command` on it. Returns the port too.
    fn start(sandbox: &Sandbox, config: &str, command: &str) -> (Self, u16) {
        // Another process can take a port between its being found free and the server binding it.
        for _ in 0..5 {
            let port = TcpListener::bind("127.0.0.1:0")
                .unwrap()
                .local_addr()
                .unwrap()
                .port();
            sandbox.write("gateway.conf", config.replace("PORT", &port.to_string()));
            let mut words = command.split(' ');
            let process = Command::new(words.next().unwrap())
                .env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin")
                .args(words)
                .current_dir(sandbox.path(""))
                .stdout(Stdio::null())
                .stderr(std::fs::File::create(sandbox.path("errors")).unwrap())
                .spawn();
            let mut server = Self(process.expect("these tests need nginx and haproxy"));
            while server.0.try_wait().unwrap().is_none() {
                // The tables and zones have other keys for this address.
                if TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok() {
                    return (server, port);
                }
                std::thread::sleep(Duration::from_millis(2));
            }
        }
        panic!(
            "{command} did not start:\n{}\n{config}",
            sandbox.read("errors")
        );
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn seeds() -> Range<u64> {
    let given = std::env::var("GATEWAY_SEEDS").unwrap_or_else(|_| "0..25".into());
    let (start, end) = given.split_once("..").expect("a range such as 0..500");
    start.parse().unwrap()..end.parse().unwrap()
}

/// What becomes of each request of `requests.csv`, according to limsim.
fn replay(sandbox: &Sandbox) -> anyhow::Result<Vec<Outcome>> {
    let existing = random_nginx::FILES.iter().chain(&random_nginx::FOLDERS);
    let given = Assumptions {
        files: existing.map(|path| path.parse().unwrap()).collect(),
        vars: [("auth_status".into(), "200".into())].into(),
        ..Assumptions::default()
    };
    let gateway = Gateway::read(&sandbox.path("gateway.conf"), &given)?;
    let log = TraceConfig {
        file: vec![sandbox.path("requests.csv")],
        ..TraceConfig::default()
    };
    let mut plan = Plan::new("random".into(), vec![Source::recorded(log)]);
    plan.compare(vec![gateway.clone().into_stage("config")]);
    let mut outcomes = Vec::new();
    let record: Log<'_> = Box::new(|decision| {
        outcomes.push(match decision.verdict {
            FinalVerdict::Admit(wait) if wait.0 == 0 => Outcome::Passed,
            FinalVerdict::Admit(wait) => Outcome::Delayed(wait.0.div_ceil(DELAY_STEP_NANOS)),
            FinalVerdict::Reject(_) => {
                Outcome::Rejected(gateway.limits()[decision.layer.unwrap()].0.into())
            }
        });
        Ok(())
    });
    plan.load()?.run(Options {
        logs: vec![record],
        ..Options::default()
    })?;
    Ok(outcomes)
}

/// Sends random requests to a real server, and has limsim replay the same. `outcome` says what
/// became of a request, from its status and the server's messages about it. Returns those outcomes.
fn compare(
    config: fn(&mut Random, u16) -> String,
    command: &str,
    outcome: fn(u16, &str) -> Outcome,
) -> Vec<Outcome> {
    let (upstream, mut all) = (upstream(), Vec::new());
    for seed in seeds() {
        let (mut random, sandbox) = (Random::new(seed), Sandbox::new());
        let config = config(&mut random, upstream);
        for file in random_nginx::FILES {
            sandbox.write(&format!("root{file}"), "text");
        }
        (random_haproxy::LISTS.iter()).for_each(|(name, text)| _ = sandbox.write(name, text));
        let (_server, port) = Server::start(&sandbox, &config, command);
        let mut errors = std::fs::File::open(sandbox.path("errors")).unwrap();
        let mut log = csv::Writer::from_writer(Vec::new());
        let columns = "time remote_addr method request_uri status upstream_status request_time http_host http_user_agent \
                       http_x_forwarded_for http_x_real_ip http_x_key http_cookie http_referer";
        log.write_record(columns.split_whitespace()).unwrap();
        let (mut held, mut real, mut has_rewrite_loop) = (Vec::new(), Vec::new(), false);
        for number in 0..REQUESTS {
            let (request, held_before, mut messages) =
                (Request::random(&mut random), held.len(), String::new());
            let status = request.send(port, &mut held, || {
                errors.read_to_string(&mut messages).unwrap();
                matches!(nginx_outcome(0, &messages), Outcome::Delayed(_))
            });
            errors.read_to_string(&mut messages).unwrap();
            has_rewrite_loop |= messages.contains("cycle while processing");
            // A log has the time at which a request ended.
            let seconds = if held.len() > held_before { 30 } else { 0 };
            let own = [
                format!("2027-01-01T00:00:{seconds:02}.{number:03}Z"),
                request.peer.to_string(),
                request.method.into(),
                request.target.clone(),
                status.max(200).to_string(),
                request.status.to_string(),
                format!("{seconds}.000"),
            ];
            log.write_record(own.iter().map(String::as_str).chain(request.headers))
                .unwrap();
            real.push((outcome(status, &messages), request));
        }
        sandbox.write("requests.csv", log.into_inner().unwrap());
        let found = match replay(&sandbox).map_err(|error| format!("{error:#}")) {
            Err(message) if has_rewrite_loop && message.contains("this rewrite loops") => continue,
            found => found.unwrap_or_else(|message| panic!("seed {seed}: {message}\n{config}")),
        };
        assert_eq!(found.len(), REQUESTS);
        for (number, ((real, request), found)) in real.into_iter().zip(found).enumerate() {
            assert_eq!(
                real, found,
                "seed {seed}, request {number}: {request:?}\n{config}"
            );
            all.push(real);
        }
    }
    let rejections = all.iter().filter(|own| matches!(own, Outcome::Rejected(_)));
    assert!(
        rejections.count() > 10 * seeds().count(),
        "too few rejections to prove much"
    );
    all
}

const NGINX: &str = "nginx -e stderr -p . -c gateway.conf";

fn nginx_outcome(_: u16, messages: &str) -> Outcome {
    let between = |start, end| {
        let mut lines = messages.lines().filter(|line| !line.contains("dry run"));
        lines.find_map(|line| Some(line.split_once(start)?.1.split_once(end)?.0))
    };
    if let Some(excess) = between("delaying request, excess: ", ',') {
        return Outcome::Delayed(
            excess.parse::<f64>().unwrap().ceil() as u64 - random_nginx::UNDELAYED,
        );
    }
    between("by zone \"", '"').map_or(Outcome::Passed, |zone| Outcome::Rejected(zone.into()))
}

#[test]
#[ignore = "needs nginx"]
fn random_nginx_configs_agree_with_nginx() {
    compare(random_nginx::config, NGINX, nginx_outcome);
}

#[test]
#[ignore = "needs nginx"]
fn random_nginx_configs_delay_as_nginx_does() {
    let all = compare(random_nginx::delaying_config, NGINX, nginx_outcome);
    let delays = all.iter().filter(|own| matches!(own, Outcome::Delayed(_)));
    assert!(
        delays.count() > seeds().count(),
        "too few delays to prove much"
    );
}

#[test]
#[ignore = "needs HAProxy"]
fn random_haproxy_configs_agree_with_haproxy() {
    compare(
        random_haproxy::config,
        "haproxy -db -f gateway.conf",
        |status, _| {
            let table = random_haproxy::REFUSALS
                .iter()
                .position(|&refusal| refusal == status);
            let table = table.or((status == 0).then_some(0));
            table.map_or(Outcome::Passed, |table| {
                Outcome::Rejected(format!("t{table}"))
            })
        },
    );
}
