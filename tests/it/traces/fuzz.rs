//! Damaged files give a trace that holds together, or a message. Never a panic.

use limsim::logs::Spread;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;
use crate::support::seeded;

const FILES: &[&str] = &[
    "combined.log",
    "haproxy.log",
    "alb.log",
    "caddy.jsonl",
    "traefik.jsonl",
    "nginx.jsonl",
    "requests.csv",
];
const TABLES: &[&str] = &[
    "Title\nDate;Time;Key;Cost\n14.03.2026;1:05:09,5 PM;\"a;b\";1.200\n15.03.2026;13:05;c;1e3\n",
    "end_time\tduration_ms\tip\n1773493509000\t1,5\t[::1]:80\n1.773493509e12\t2\t::2\n",
    "time\n20260314T130509Z\n14 Mar 2026\n46095.5\n",
];
const FLAGS: &[&str] = &[
    "--key=client",
    "--key=subnet",
    "--key=path",
    "--trusted-proxy=10.0.0.0/8",
    "--time-unit=spreadsheet",
    "--time-unit=ns",
    "--cost-column=status",
    "--log-format=$remote_addr - $remote_user [$time_local] \"$request\" $status",
    "--captures=Host,User-Agent",
    "--log-format=%ci:%cp [%tr] %ft %b/%s %Ta %ST %hr %hs %{+Q}r %[capture.req.hdr(0)]",
    "--log-format=log_format a escape=json '$remote_addr:$remote_port # b' $msec; # c",
    "--key=arg_page",
    "--key=host",
    "--log-format=$host$uri $time_local $request $msec",
];
const PIECES: &[&str] = &[
    "9",
    "2147483648",
    "e-2147483648",
    "",
    " ",
    "\n",
    "\r",
    "\"",
    "\\",
    ",",
    ";",
    ":",
    ".",
    "-",
    "+",
    "/",
    "[",
    "]",
    "{",
    "}",
    "=",
    "<",
    ">",
    "%",
    "\t",
    "\\u",
    "\\ud83d\\u",
    "\\x",
    "#Fields: time",
    "|",
    "?",
    "$",
    "0",
    "é",
    "\u{a0}",
    "\u{feff}",
    "e-400",
    "e19",
    "T",
    "\"\"",
    " - ",
    "18446744073709551615",
];

const VALUES: &[&str] = &[
    "1773493509.25",
    "1,234.5e-3",
    "1e0",
    "20260314T130509Z",
    "3/14/26 1:05:09.5 PM -03:30",
    "Sat Mar 14 13:05:09 UTC 2026",
];

/// Replaces short stretches of `text` with pieces of syntax.
fn damaged(mut text: Vec<u8>, edits: &[(Index, usize, &str)]) -> Vec<u8> {
    for (place, length, piece) in edits {
        let start = place.index(text.len() + 1);
        text.splice(start..(start + length).min(text.len()), piece.bytes());
    }
    text
}

fn edits(most: usize) -> impl Strategy<Value = Vec<(Index, usize, &'static str)>> {
    let length = prop_oneof![4 => 0..3usize, 1 => 0..150usize];
    prop::collection::vec((any::<Index>(), length, select(PIECES)), 0..most)
}

fn originals() -> Vec<Vec<u8>> {
    let tables = TABLES.iter().map(|table| table.as_bytes().into());
    FILES
        .iter()
        .map(|file| sample(file))
        .chain(tables)
        .chain(samples::readable().map(|name| {
            let text = sample(&format!("logs/{name}"));
            text[..text.len().min(2_500)].into()
        }))
        .chain([wrappers::JMETER_XML.into()])
        .collect()
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn damaged_files_never_panic(
        original in select(originals()),
        copies in prop::collection::vec(edits(8), 1..6),
        flag in select(FLAGS),
        format_edits in edits(2),
    ) {
        let content = copies.iter().flat_map(|edits| damaged(original.clone(), edits));
        let flag = match flag.strip_prefix("--log-format=") {
            Some(format) => {
                let format = damaged(format.into(), &format_edits);
                format!("--log-format={}", String::from_utf8_lossy(&format))
            }
            None => flag.into(),
        };
        match try_read(content.collect::<Vec<u8>>(), &[&flag, "--max-unreadable=1"]) {
            Ok(trace) => {
                let arrivals: Vec<_> = trace.arrivals(Spread::Even, 1).collect();
                prop_assert!(arrivals.is_sorted());
                prop_assert_eq!(arrivals.len(), rows(&trace).len());
            }
            Err(message) => prop_assert!(message.contains("input") || message.contains("100 years"), "{message}"),
        }
    }

    #[test]
    fn damaged_values_are_read_or_counted(
        values in prop::collection::vec((select(VALUES), edits(4)), 30),
        unit in select(&["s", "ns", "h", "spreadsheet"][..]),
    ) {
        let row = |(value, edits): &(&str, Vec<_>)| {
            let value = String::from_utf8_lossy(&damaged(value.as_bytes().into(), edits)).into_owned();
            format!("{}\n", serde_json::json!({ "ip": "::1", "time": value, "cost": 1 }))
        };
        let log: String = values.iter().map(row).collect();
        let flags = ["--max-unreadable=1", "--date-order=month-first", "--time-unit", unit];
        match try_read(log, &flags) {
            Ok(trace) => prop_assert_eq!(trace.times.len() as u64 + trace.unreadable, 30),
            Err(message) => prop_assert!(message.contains("100 years") || message.contains("30 unreadable"), "{message}"),
        }
    }

    #[test]
    fn json_that_a_full_parser_accepts_gives_the_same_client(
        key in "[a-zé\"\\\\]{1,4}",
        client in "[a-zé\"\\\\{}\\[\\],\n]{1,80}",
        noise in "[ -~]{0,80}",
        spaced: bool,
    ) {
        let line = serde_json::json!({
            "before": [{ "ip": noise }, 1.5, null, noise],
            "time": 1,
            "who": { "empty": {}, key.clone(): client },
        });
        let line = if spaced { format!("{line:#}").replace('\n', " ") } else { line.to_string() };
        let trace = read(line, &["--key-column", &format!("who.{key}")]);
        prop_assert_eq!(&*trace.clients().dictionary.raw(0).into_owned(), client.as_bytes());
    }
}
