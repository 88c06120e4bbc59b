//! Reading traces. The files in `tests/data` are made up.

mod everyday;
mod fields;
mod fuzz;
mod logs;
mod misreads;
mod order;
mod privacy;
mod samples;
mod wrappers;

use std::io::Write;

use clap::Parser;
use flate2::write::GzEncoder;
use limsim::cli::LogFlags;
use limsim::logs::{Trace, TraceConfig};
use limsim::request::Field;

use crate::support::{Sandbox, repo};

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    log: LogFlags,
}

fn config(flags: &[&str]) -> TraceConfig {
    Flags::parse_from([&["limsim"], flags].concat())
        .log
        .config(Vec::new())
        .unwrap()
}

fn read_files(files: &[(&str, &[u8])], flags: &[&str], wanted: &[Field]) -> Result<Trace, String> {
    let sandbox = Sandbox::new();
    let mut config = config(flags);
    for (name, content) in files {
        sandbox.write(name, content);
        config.file.push(name.into());
    }
    Trace::read(&config, &sandbox.path(""), wanted).map_err(|error| format!("{error:#}"))
}

fn try_read(content: impl AsRef<[u8]>, flags: &[&str]) -> Result<Trace, String> {
    read_files(&[("input", content.as_ref())], flags, &[])
}

#[track_caller]
fn read(content: impl AsRef<[u8]>, flags: &[&str]) -> Trace {
    match try_read(&content, flags) {
        Ok(trace) => trace,
        Err(error) => panic!(
            "{error}\n{:.500}",
            String::from_utf8_lossy(content.as_ref())
        ),
    }
}

/// Asserts that reading fails with a message that has each of `parts`.
#[track_caller]
fn refused(content: impl AsRef<[u8]>, flags: &[&str], parts: &[&str]) {
    let error = try_read(content, flags)
        .map(|trace| rows(&trace))
        .unwrap_err();
    for part in parts {
        assert!(error.contains(part), "no {part:?} in: {error}");
    }
}

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(repo("tests/data").join(name)).unwrap()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

fn shown(trace: &Trace, field: &Field, row: usize) -> Option<String> {
    let values = trace.field(field)?;
    Some(values.dictionary.shown(values.ids.get(row)).into())
}

fn client(trace: &Trace, row: usize) -> String {
    shown(trace, &Field::Client, row).unwrap()
}

/// Each row as its seconds and client, then whatever else it has.
fn rows(trace: &Trace) -> Vec<String> {
    let describe = |row: usize| {
        let mut words = vec![
            trace.times[row].as_secs_decimal().to_string(),
            client(trace, row),
        ];
        let cost = trace.costs.get(row);
        words.extend((cost != 1).then(|| format!("x{cost}")));
        words.extend(shown(trace, &Field::Path, row));
        for (flags, word) in [(&trace.bots, "bot"), (&trace.refused, "refused")] {
            if flags.as_ref().is_some_and(|flags| flags.get(row)) {
                words.push(word.into());
            }
        }
        words.join(" ")
    };
    (0..trace.times.len()).map(describe).collect()
}

/// A line of a combined log, `second` seconds after 2026-03-04 12:00:00.
fn log_line(client: &str, second: usize, path: &str, rest: &str) -> String {
    let (hour, minute, second) = (12 + second / 3_600, second / 60 % 60, second % 60);
    let time = format!("04/Mar/2026:{hour}:{minute:02}:{second:02} +0000");
    format!("{client} - - [{time}] \"GET {path} HTTP/1.1\" 200 5 \"-\" {rest}\n")
}

const NOON: u64 = 1_772_625_600;
