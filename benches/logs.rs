//! `limsim replay` and `limsim tune` on a made-up log of 500 MB from 100,000 clients, beside
//! `mawk`, with the same requests in other formats and through gateway configs.
//!
//! Run it with `cargo bench --bench logs`. It needs `mawk`, and 3 GB in the temporary folder.

#[expect(dead_code, reason = "it runs no scenario")]
mod common;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use itertools::Itertools;
use limsim::output::table::{Cell, Format, Table};
use limsim::rng::Seed;
use rand::RngExt;

const REQUESTS: u32 = 2_425_000;
const CLIENTS: u32 = 100_000;
const PER_SECOND: u32 = 1_000;
const LIMITER: &str = "nginx rate=10r/s burst=5 nodelay";

const HAPROXY: &str = "frontend web
  mode http
  stick-table type ip size 1m expire 30s store http_req_rate(10s)
  http-request track-sc0 src unless { src 10.0.0.0/16 } || { path_end .css .js .png }
  http-request deny if { sc_http_req_rate(0) gt 100 }
  http-request deny if { hdr_sub(user-agent) -i bot spider } { sc_http_req_rate(0) gt 10 }
  default_backend app
backend app
  server app 192.0.2.1:80
";

/// A config with `geo`, two maps, regex locations and two zones, and so many more of each list.
fn nginx(agents: u32, locations: u32) -> String {
    let agents = (0..agents)
        .map(|id| format!("~*scraper{id}x 1;"))
        .join("\n");
    let location = |id| format!("location ~ ^/app{id}/(.+)$ {{ limit_req zone=all burst=5; }}");
    let locations = (0..locations).map(location).join("\n");
    format!(
        r"geo $outside {{ default 1; 10.0.0.0/16 0; }}
        map $outside $key {{ 0 ''; 1 $binary_remote_addr; }}
        map $http_user_agent $bot {{ {agents} ~*(bot|spider) $binary_remote_addr; }}
        limit_req_zone $key zone=all:10m rate=10r/s;
        limit_req_zone $bot zone=bots:10m rate=1r/s;
        server {{
            limit_req zone=all burst=20 nodelay;
            limit_req zone=bots burst=5 nodelay;
            location / {{ proxy_pass http://app; }}
            {locations}
            location ~* \.(css|js|png)$ {{ limit_req zone=all burst=100 nodelay; }}
            location ~ ^/products/\d*0$ {{ limit_req zone=all burst=10 delay=5; }}
        }}"
    )
}

fn write_logs(folder: &Path) -> io::Result<()> {
    let create = |name| File::create(folder.join(name)).map(BufWriter::new);
    let (mut combined, mut json, mut csv) = (create("combined")?, create("json")?, create("csv")?);
    let mut skewed = create("skewed")?;
    writeln!(csv, "time,client,path,status,user_agent")?;
    let mut rng = Seed::new(1).stream();
    for request in 0..REQUESTS {
        let draw: f64 = rng.random();
        let [client, busy] = [draw, draw.powi(3)].map(|draw| (draw * f64::from(CLIENTS)) as u32);
        let [address, busy] = [client, busy].map(|id| Ipv4Addr::from(0x0a00_0000 + id * 151));
        // Some lines are logged a little late.
        let second = (request + rng.random_range(0..PER_SECOND / 10)) / PER_SECOND;
        let clock = format!("12:{:02}:{:02}", second / 60, second % 60);
        let path = format!(
            "/products/{}?page={}",
            rng.random_range(0..20_000),
            request % 9
        );
        let agent = format!(
            "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/{}.0 Safari/537.36",
            client % 300
        );
        let rest = format!(
            r#"- - [04/Mar/2026:{clock} +0000] "GET {path} HTTP/1.1" 200 {request} "https://shop.example/products" "{agent}""#
        );
        writeln!(combined, "{address} {rest}")?;
        writeln!(skewed, "{busy} {rest}")?;
        writeln!(
            json,
            r#"{{"time":"2026-03-04T{clock}Z","remote_addr":"{address}","request":"GET {path} HTTP/1.1","status":200,"http_user_agent":"{agent}"}}"#
        )?;
        writeln!(csv, "2026-03-04 {clock},{address},{path},200,{agent}")?;
    }
    [combined, skewed, json, csv]
        .iter_mut()
        .try_for_each(Write::flush)?;
    let mut gzip = GzEncoder::new(create("gzip")?, Compression::default());
    io::copy(&mut File::open(folder.join("combined"))?, &mut gzip)?;
    gzip.finish()?.flush()
}

fn main() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    write_logs(folder.path())?;
    for (name, config) in [
        ("nginx.conf", nginx(0, 0)),
        ("agents.conf", nginx(10_000, 0)),
        ("locations.conf", nginx(0, 1_000)),
        ("haproxy.cfg", HAPROXY.into()),
    ] {
        std::fs::write(folder.path().join(name), config)?;
    }
    let command = |program: &str, args: &[&str]| {
        let mut command = Command::new(program);
        command.current_dir(folder.path()).args(args);
        command
    };
    let limsim = |args: &[&str]| command(env!("CARGO_BIN_EXE_limsim"), args);
    let replay = |log| limsim(&["replay", log, "-l", LIMITER]);
    let through = |log, config| limsim(&["replay", log, "--config", config]);
    let sweep = [
        "--vary",
        "rate=20/s,30/s,40/s,50/s",
        "--vary",
        "burst=1..50",
        "--require",
        "acceptance_rate>=0.99",
    ];
    let (names, mut commands): (Vec<_>, Vec<_>) = [
        ("mawk", command("mawk", &["{c[$1]++}", "combined"])),
        ("replay, combined", replay("combined")),
        (
            "mawk, skewed clients",
            command("mawk", &["{c[$1]++}", "skewed"]),
        ),
        ("replay, skewed clients", replay("skewed")),
        ("replay, gzip", replay("gzip")),
        ("replay, JSON Lines", replay("json")),
        ("replay, CSV", replay("csv")),
        ("nginx config", through("combined", "nginx.conf")),
        (
            "nginx config, skewed clients",
            through("skewed", "nginx.conf"),
        ),
        (
            "nginx config, 10,000 map entries",
            through("combined", "agents.conf"),
        ),
        (
            "nginx config, 1,000 locations",
            through("combined", "locations.conf"),
        ),
        ("HAProxy config", through("combined", "haproxy.cfg")),
        (
            "tune, 200 candidates",
            limsim(&[&["tune", "combined", "-l", LIMITER], &sweep[..]].concat()),
        ),
    ]
    .into_iter()
    .unzip();
    let times = common::race(&mut commands);
    let mut table = Table::new(["job", "seconds", "replays"]);
    for (name, seconds) in names.into_iter().zip(&times) {
        table.push([
            name.into(),
            Cell::Real(*seconds),
            Cell::Real(seconds / times[1]),
        ]);
    }
    println!("{} bytes", folder.path().join("combined").metadata()?.len());
    table.write(Format::Markdown, &mut io::stdout())
}
