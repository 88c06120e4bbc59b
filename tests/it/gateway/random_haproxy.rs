//! Random HAProxy configs.

use itertools::Itertools;

use super::real::Random;

/// The status with which each table refuses, so that an answer shows which one did.
pub const REFUSALS: [u16; 3] = [429, 425, 410];

pub const LISTS: [(&str, &str); 3] = [
    ("networks.lst", "# comment\n127.0.0.128/25\n\n127.0.1.2\n"),
    ("limits.map", "/a 9\n/a/b 2\n/b 5\n"),
    ("hosts.map", "a.test b0\nb.test b1\n"),
];

const TESTS: [&str; 30] = [
    "path /a",
    "path_beg /a/ /b",
    "path_beg -i /a/x",
    "path_end .php .png",
    "path_sub /b/",
    r"path_reg ^/b/\d+$",
    "path_dir b",
    "path -m len gt 4",
    "url_sub k=1",
    "query -m found",
    "method POST DELETE",
    "src 127.0.0.0/25",
    "src -f networks.lst",
    "hdr(host) -i a.test",
    "hdr_dom(host) -i a.test",
    "hdr_end(host) b.test",
    "req.hdr(x-key) -m found",
    "hdr(x-key) red",
    "req.hdr(x-key,1) blue",
    "req.fhdr(user-agent) -m sub Gecko)",
    "hdr_sub(user-agent) -i bot",
    "hdr_beg(user-agent) like",
    "req.hdr_ip(x-forwarded-for) 10.0.0.0/16",
    "url_param(k) 1",
    "urlp(k) -m found",
    "req.cook(s) 1",
    "hdr_cnt(x-key) eq 0",
    "base_beg a.test/a",
    "req.hdr(x-key),lower red",
    "var(txn.mark) -m found",
];

const ADDRESS_KEYS: [&str; 6] = [
    "src",
    "src",
    "src,ipmask(24)",
    "req.hdr_ip(x-forwarded-for,-1)",
    "req.hdr_ip(x-forwarded-for,1)",
    "req.hdr(x-real-ip)",
];

const TEXT_KEYS: [&str; 15] = [
    "src",
    "path",
    "url",
    "base",
    "req.hdr(x-key)",
    "req.hdr(x-key),lower",
    "req.fhdr(user-agent)",
    "url_param(k)",
    "req.cook(s)",
    "req.hdr(host),field(1,:)",
    "path,word(1,/)",
    "str(all)",
    "method",
    "var(txn.mark)",
    "src,concat(-,txn.mark)",
];

struct Generator<'a> {
    random: &'a mut Random,
    /// The keys that suit each table. Each table has the `track-sc` slot with its own number.
    keys: Vec<Vec<&'static str>>,
}

pub fn config(random: &mut Random, upstream: u16) -> String {
    let (mut tables, mut keys) = (String::new(), Vec::new());
    for table in 0..REFUSALS.len() {
        let kind = random.pick(&[
            "ip",
            "ipv6",
            "string",
            "string len 10",
            "binary len 8",
            "binary len 20",
        ]);
        keys.push(match kind {
            "ip" | "ipv6" => ADDRESS_KEYS.to_vec(),
            _ if kind.starts_with("binary") => vec![
                "base32+src",
                "url32+src",
                "src",
                "path",
                "req.hdr(x-key),sha1",
            ],
            _ => TEXT_KEYS.to_vec(),
        });
        tables += &format!(
            "backend t{table}\n stick-table type {kind} size 1k expire 1d store http_req_rate(1d),http_req_cnt,http_err_rate(1d),\
             http_err_cnt,http_fail_cnt,conn_cur,conn_cnt,conn_rate(1d),sess_rate(1d) store gpc0,gpc1,gpc0_rate(1d),gpt0\n"
        );
    }
    let mut generator = Generator { random, keys };
    let early = generator.random.maybe(30, |random| {
        let phase = random.pick(&["connection", "session"]);
        let reject = random.maybe(50, |random| {
            format!(
                " tcp-request {phase} reject if {{ sc0_{} }}\n",
                random.pick(&["conn_rate gt 30", "conn_cur gt 1", "get_gpc0 gt 3"])
            )
        });
        format!(" tcp-request {phase} track-sc0 src table t0 unless {{ src 127.0.0.1 }}\n{reject}")
    });
    let frontend = generator.rules(9);
    let steering = generator.random.below(REFUSALS.len());
    let switches = [
        format!(" use_backend full if {}\n", generator.count(steering)),
        format!(" use_backend b1 {}\n", generator.condition()),
        " use_backend %[req.hdr(host),lower,map_dom(hosts.map)] if METH_GET\n".into(),
    ];
    let switches = switches
        .into_iter()
        .filter(|_| generator.random.chance(50))
        .join("");
    let backends = (0..2)
        .map(|place| {
            format!(
                "backend b{place}\n{} server s 127.0.0.1:{upstream}\n",
                generator.rules(4)
            )
        })
        .join("");
    format!(
        "global\n nbthread 1\n maxconn 200\ndefaults\n mode http\n timeout connect 30s\n timeout client 1m\n timeout server 1m\n\
         frontend front\n bind 127.0.0.1:PORT\n tcp-request connection reject if {{ src 127.0.0.1 }}\n{early}{frontend}{switches} default_backend b0\n{backends}\
         backend full\n http-request deny deny_status {}\n{tables}",
        REFUSALS[steering]
    )
}

impl Generator<'_> {
    fn rules(&mut self, most: usize) -> String {
        let acls = ["one", "two", "two"]
            .map(|name| format!(" acl {name} {}\n", self.random.pick(&TESTS)))
            .concat();
        let content = self.random.below(REFUSALS.len());
        let content = self.random.maybe(15, |_| {
            format!(" tcp-request content track-sc{content} src table t{content}\n")
        });
        let rules = (0..most / 2 + self.random.below(most))
            .map(|_| format!(" {}\n", self.rule()))
            .join("");
        acls + &content + &rules
    }

    fn term(&mut self) -> String {
        let term = match self.random.below(4) {
            0 => self
                .random
                .pick(&["one", "two", "METH_GET", "METH_POST", "TRUE"])
                .into(),
            _ => format!("{{ {} }}", self.random.pick(&TESTS)),
        };
        format!("{}{term}", self.random.pick(&["", "", "", "!", "! "]))
    }

    /// A condition that reads no table.
    fn condition(&mut self) -> String {
        let more = (0..self.random.below(3))
            .map(|_| {
                format!(
                    "{} {}",
                    self.random.pick(&["", "", " or", " ||"]),
                    self.term()
                )
            })
            .join("");
        format!(
            "{} {}{more}",
            self.random.pick(&["if", "if", "if", "unless"]),
            self.term()
        )
    }

    /// A test of one table.
    fn count(&mut self, table: usize) -> String {
        let (counter, scale) = self.random.pick(&[
            ("http_req_rate", 30),
            ("http_req_rate", 30),
            ("http_req_cnt", 30),
            ("http_err_rate", 9),
            ("http_err_cnt", 9),
            ("http_fail_cnt", 4),
            ("conn_cur", 2),
            ("conn_cnt", 30),
            ("conn_rate", 30),
            ("sess_rate", 30),
            ("get_gpc0", 5),
            ("get_gpc1", 5),
            ("gpc0_rate", 5),
            ("inc_gpc0", 20),
            ("get_gpt0", 2),
        ]);
        let fetch = match self.random.below(5) {
            0 => format!("src_{counter}(t{table})"),
            1 if !counter.starts_with("inc") => format!(
                "{},table_{}(t{table})",
                self.random.pick(&self.keys[table]),
                counter.trim_start_matches("get_")
            ),
            2 => format!("sc_{counter}({table})"),
            _ => format!("sc{table}_{counter}"),
        };
        let number = 1 + self.random.below(scale);
        match self.random.below(8) {
            0 => format!("!{{ sc{table}_{counter} lt {number} }} {{ sc{table}_tracked }}"),
            1 => format!("{{ {fetch},sub(txn.limit) gt 0 }}"),
            2 => format!("{{ {fetch} {number}:{} }}", 2 * number),
            _ => format!("{{ {fetch} {} {number} }}", self.random.pick(&["gt", "ge"])),
        }
    }

    fn rule(&mut self) -> String {
        let table = self.random.below(REFUSALS.len());
        let (condition, key) = (self.condition(), self.random.pick(&self.keys[table]));
        let optional = if self.random.chance(50) {
            &condition
        } else {
            ""
        };
        match self.random.below(16) {
            0..5 => format!("http-request track-sc{table} {key} table t{table} {optional}"),
            5..10 => {
                let (count, term) = (self.count(table), self.term());
                let terms = self.random.pick(&[
                    count.clone(),
                    format!("{count} {term}"),
                    format!("{term} {count}"),
                ]);
                format!(
                    "http-request {} {} if {terms}",
                    self.random
                        .pick(&["deny deny_status", "deny deny_status", "return status"]),
                    REFUSALS[table]
                )
            }
            10 => format!(
                "http-request {} if {} {}",
                self.random.pick(&[
                    "deny",
                    "allow",
                    "return status 200",
                    "redirect location /x",
                    "auth"
                ]),
                self.term(),
                self.term()
            ),
            11 => format!(
                "http-request {} {condition}",
                self.random.pick(&[
                    format!("sc-inc-gpc0({table})"),
                    format!("sc-inc-gpc1({table})"),
                    format!("sc-set-gpt0({table}) 2")
                ])
            ),
            12 => format!(
                "http-response sc-inc-gpc0({table}) if {{ status {} }}",
                self.random.pick(&["401", "400:499", "ge 500"])
            ),
            13 => format!(
                "http-request set-var(txn.limit) path,map_beg(limits.map{}) {optional}",
                self.random.pick(&["", ",7"])
            ),
            14 => format!(
                "http-request set-var(txn.mark) {} {optional}",
                self.random
                    .pick(&["req.hdr(x-key)", "str(m)", "url_param(k)"])
            ),
            _ => {
                let change = [
                    "set-header X-Key %[src]-%[method]",
                    "del-header X-Key",
                    "add-header X-Key red",
                    "set-src req.hdr_ip(x-real-ip)",
                    "set-path /b%[path]",
                ];
                format!("http-request {} {optional}", self.random.pick(&change))
            }
        }
    }
}
