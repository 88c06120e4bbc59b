//! Random nginx configs.

use itertools::Itertools;

use super::real::Random;

/// What exists under the root.
pub const FILES: [&str; 3] = ["/s.css", "/a/x.png", "/d/i.php"];
pub const FOLDERS: [&str; 3] = ["/", "/a/", "/d/"];

const ZONES: usize = 5;

const VALUES: [&str; 24] = [
    "$binary_remote_addr",
    "$binary_remote_addr",
    "$remote_addr$uri",
    "$uri",
    "$request_uri",
    "$host",
    "$server_name",
    "$args",
    "$arg_k",
    "$cookie_s",
    "$http_x_key",
    "$request_method",
    "$by_agent",
    "$by_uri",
    "$by_host",
    "$by_geo",
    "$geo",
    "$set",
    "$set",
    "$name",
    "\"${arg_k}:$set\"",
    "all",
    "$realip_remote_addr",
    "$is_args",
];

const PATHS: [&str; 9] = [
    "/", "/a/", "/a/b", "/i.php", "/b/7", "/in/x", "/a", "/old/a/b", "/d/",
];

const REGEXES: [&str; 9] = [
    r"\.php$",
    r"\.(png|css)$",
    r"^/b/(\d+)",
    r"^/a/(?<name>\w+)",
    r"^/(?!a)(\w)/",
    "^/old(/.*)$",
    "b",
    "^/a$",
    r"/(\w+)/$",
];

pub fn config(random: &mut Random, upstream: u16) -> String {
    let zones = (0..ZONES)
        .map(|zone| {
            format!(
                "limit_req_zone {} zone=z{zone}:1m rate=1r/m;\n",
                random.pick(&VALUES)
            )
        })
        .join("");
    let connection_key = random.pick(&VALUES);
    let volatile = random.pick(&["", "volatile;"]);
    let proxy = random.pick(&[
        "",
        "",
        "proxy 127.0.0.0/24;",
        "proxy 127.0.0.0/24; proxy 10.1.0.0/16; proxy_recursive;",
    ]);
    let settings = settings(random);
    let mut names = vec![
        "a.test",
        "*.a.test",
        ".b.test",
        "www.*",
        r"~^(?<name>n\d+)\.test$",
        "_",
    ];
    let default = random.below(4);
    let servers = (0..1 + random.below(3)).map(|place| {
        let own = (0..2)
            .map(|_| names.swap_remove(random.below(names.len())))
            .join(" ");
        server(random, &own, place == default)
    });
    let servers = servers
        .collect::<String>()
        .replace("PASS", &format!("proxy_pass http://127.0.0.1:{upstream};"));
    format!(
        r#"daemon off; master_process off; pid nginx.pid; error_log stderr warn;
events {{}}
http {{
access_log off; root root; proxy_buffering off;
client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
geo $geo {{ {proxy} default far; 127.0.0.0/24 near; 127.0.0.128/25 ""; 10.0.0.0/8 ten; 2001:db8::/32 six; }}
map $geo $by_geo {{ near ""; default $binary_remote_addr; }}
map $http_user_agent $by_agent {{ "" none; CURL/8 ""; ~*(\w+)bot $1; ~^Moz $uri; }}
map $uri $by_uri {{ {volatile} ~^/a/(?<name>.) a$name; /B ""; ~php php; default $arg_k; }}
map $host $by_host {{ hostnames; .a.test a; www.* www; x.a.test ""; default $host; }}
map $uri $unused {{ ~(?<set>.) 1; }}
{zones}limit_conn_zone {connection_key} zone=c:1m;
{settings}{servers}}}
"#
    )
}

/// How many requests of a burst pass at once in [`delaying_config`].
pub const UNDELAYED: u64 = 2;

/// A config whose limits also delay. It has no `limit_conn`, which would act only after the delay.
pub fn delaying_config(random: &mut Random, upstream: u16) -> String {
    let text = config(random, upstream);
    let text = text
        .replace("limit_conn c 1;", "")
        .replace("limit_conn c 2;", "");
    text.lines()
        .map(|line| {
            line.replace(
                "nodelay",
                random.pick(&["nodelay", &*format!("delay={UNDELAYED}")]),
            ) + "\n"
        })
        .collect()
}

fn server(random: &mut Random, names: &str, is_default: bool) -> String {
    let default = if is_default { " default_server" } else { "" };
    let rules = random.maybe(40, |random| random.some(2, |random| rule(random, true)));
    let slashes = random.pick(&["", "", "", "index i.php;", "index none.html /i.php;"]);
    format!(
        "server {{\nlisten 127.0.0.1:PORT{default}; server_name {names}; {slashes} {}\n{}{rules}{}\
         location @n {{\n{}{}PASS }}\nlocation = /auth {{ internal;\n{}empty_gif; }}\n}}\n",
        random.maybe(70, referers),
        settings(random),
        locations(random, "/", 2),
        limits(random),
        random.maybe(20, |random| rule(random, true)),
        limits(random),
    )
}

fn locations(random: &mut Random, within: &str, depth: usize) -> String {
    let plain = [
        "/", "/a", "/a/", "/a/b", "/a/b/", "/b/", "/i.php", "/old/", "/in/", "/d/",
    ];
    let plain = plain
        .into_iter()
        .filter(|path| path.starts_with(within))
        .collect_vec();
    let heads = (0..random.below(3 * depth + 2)).map(|_| {
        match random.pick(&["", "", "", "^~", "=", "~", "~*"]) {
            modifier if modifier.starts_with('~') || plain.is_empty() => {
                (random.pick(&["~", "~*"]), random.pick(&REGEXES))
            }
            modifier => (modifier, random.pick(&plain)),
        }
    });
    let heads = heads
        .unique_by(|(modifier, path)| (*modifier == "=", *path))
        .collect_vec();
    let location = |(modifier, path): (&str, &str)| {
        let inner = random.maybe(
            if depth > 0 && modifier != "=" { 30 } else { 0 },
            |random| locations(random, path, depth - 1),
        );
        let content = match random.below(12) {
            0..5 => "PASS".into(),
            5 => "auth_request /auth; PASS".into(),
            6 => "proxy_intercept_errors on; PASS".into(),
            7 => String::new(),
            _ => format!(
                "try_files {} {}; {}",
                random.pick(&["$uri", "$uri $uri/", "/none"]),
                random.pick(&[
                    "@n",
                    "=404",
                    "/i.php?$args",
                    "/i.php$is_args$args",
                    "/a/b",
                    "/in/x?k=$uri"
                ]),
                random.pick(&["", "PASS"])
            ),
        };
        let more = random.maybe(20, |random| {
            random
                .pick(&[
                    "internal;",
                    "deny all;",
                    "allow 127.0.0.2; deny 127.0.0.0/24;",
                    "limit_except GET { deny 127.0.0.3; }",
                ])
                .into()
        });
        let rules = random.maybe(45, |random| random.some(3, |random| rule(random, true)));
        format!(
            "location {modifier} {path} {{\n{}{}{rules}{inner}{more} {content} }}\n",
            settings(random),
            random.maybe(20, referers)
        )
    };
    heads.into_iter().map(location).collect()
}

fn referers(random: &mut Random) -> String {
    let valid = random.pick(&[
        "none server_names",
        "blocked *.b.test/ok ~^n1",
        "none blocked a.test",
    ]);
    format!("valid_referers {valid};\n")
}

fn limits(random: &mut Random) -> String {
    let zones = (0..random.pick(&[0, 0, 0, 1, 1, 2, 3]))
        .map(|_| random.below(ZONES))
        .unique()
        .collect_vec();
    let line = |zone| match random.below(9) {
        0 => format!("limit_req zone=z{zone};\n"),
        burst => format!("limit_req zone=z{zone} burst={burst} nodelay;\n"),
    };
    let requests = zones.into_iter().map(line).join("");
    let connections = random.maybe(8, |random| {
        format!("limit_conn c {};\n", 1 + random.below(2))
    });
    let dry_run = random.maybe(10, |random| {
        format!("limit_req_dry_run {};\n", random.pick(&["on", "off"]))
    });
    requests + &connections + &dry_run
}

fn settings(random: &mut Random) -> String {
    let trusted = random.maybe(15, |random| {
        random
            .pick(&[
                "set_real_ip_from 127.0.0.0/24;\n",
                "set_real_ip_from 127.0.0.3; set_real_ip_from 10.1.0.0/16;\n",
            ])
            .into()
    });
    let header = random.maybe(15, |random| {
        format!(
            "real_ip_header X-Forwarded-For; real_ip_recursive {};\n",
            random.pick(&["on", "off"])
        )
    });
    let error_page = random.maybe(15, |random| {
        format!(
            "error_page {} {} {};{}\n",
            random.pick(&["404", "403 418", "301 405", "500 502"]),
            random.pick(&["", "="]),
            random.pick(&["@n", "/i.php", "/in/x?k=9", "http://elsewhere.test"]),
            random.pick(&["", "", " recursive_error_pages on;"])
        )
    });
    limits(random) + &trusted + &header + &error_page
}

fn rule(random: &mut Random, may_branch: bool) -> String {
    match random.below(if may_branch { 12 } else { 7 }) {
        0..2 => format!(
            "set $set {};\n",
            random.pick(&[&VALUES[..], &["$1", "\"\"", "$1$2"]].concat())
        ),
        2..5 => format!(
            "rewrite {} {}{} {};\n",
            random.pick(&REGEXES),
            random.pick(&[&PATHS[..], &["/b/$1", "/a$1"]].concat()),
            random.pick(&["", "", "?", "?k=$1", "?x=2?"]),
            random.pick(&["", "last", "last", "break", "redirect"])
        ),
        5 => format!(
            "{};\n",
            random.pick(&[
                "return 418",
                "return 403 no",
                "return 204",
                "return 301 /x",
                "return 444"
            ])
        ),
        6 => random.pick(&["break;\n", "set $args k=5;\n"]).into(),
        _ => {
            let condition = random.pick(&[
                "$http_x_key",
                "$arg_k = 1",
                "$request_method != GET",
                "$http_user_agent ~* (\\w+)bot",
                "$uri !~ ^/a",
                "$set",
                "$by_uri = php",
                "!-f $request_filename",
                "-e $request_filename",
                "$geo = near",
                "$cookie_s",
                "$invalid_referer",
            ]);
            format!(
                "if ({condition}) {{ {}}}\n",
                random.some(2, |random| rule(random, false))
            )
        }
    }
}
