//! `limsim init`: a shipped scenario to start from.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, ensure};
use itertools::Itertools;

use super::workflow::Printout;
use crate::output::table::Table;

struct Example {
    name: &'static str,
    command: &'static str,
    /// Each file's path under `scenarios`, and its text. The one to run comes first.
    files: &'static [(&'static str, &'static str)],
}

macro_rules! example {
    ($name:literal, $command:literal, $($file:literal),+) => {
        Example {
            name: $name,
            command: $command,
            files: &[$(($file, include_str!(concat!("../../scenarios/", $file)))),+],
        }
    };
}

const EXAMPLES: &[Example] = &[
    example!("burst", "run", "burst.toml"),
    example!("steady", "run", "steady.toml"),
    example!("products", "run", "products.toml"),
    example!("spikes", "run", "spikes.toml"),
    example!("warmup", "run", "warmup.toml"),
    example!("layers", "run", "layers.toml"),
    example!("replicas", "run", "replicas.toml"),
    example!("saturation", "run", "saturation.toml"),
    example!("cascade", "run", "cascade.toml"),
    example!("capacity", "run", "capacity.toml"),
    example!("llm-batch", "run", "llm-batch.toml"),
    example!("crawlers", "run", "crawlers.toml", "crawlers-robots.txt"),
    example!("degradation", "run", "degradation.toml"),
    example!("retry-storm", "run", "retry-storm.toml"),
    example!("retry-storm-half", "run", "retry-storm-half.toml"),
    example!(
        "access-log",
        "replay -l 'nginx rate=2r/s burst=10 nodelay'",
        "access.log"
    ),
    example!("gateway", "check", "nginx.conf", "access.log"),
    example!(
        "api-log",
        "replay -l 'token-bucket rate=30/m key=token|client' --class-by plan",
        "api.csv"
    ),
    example!(
        "limit-req",
        "live",
        "live/limit-req.toml",
        "live/limit-req.conf"
    ),
    example!("zones", "live", "live/zones.toml", "live/limit-req.conf"),
    example!(
        "lua-counter",
        "live",
        "live/lua-counter.toml",
        "live/lua-counter.conf"
    ),
];

fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Writes a new file, and removes it again if that fails part of the way.
fn write_new(file: &str, text: &str) -> std::io::Result<()> {
    let written = File::create_new(file)?.write_all(text.as_bytes());
    written.inspect_err(|_| _ = std::fs::remove_file(file))
}

pub fn names() -> impl Iterator<Item = &'static str> {
    EXAMPLES.iter().map(|example| example.name)
}

/// Writes the files of an example into the current folder.
pub fn write(name: &str) -> anyhow::Result<Printout> {
    let example = (EXAMPLES.iter())
        .find(|example| example.name.eq_ignore_ascii_case(name))
        .with_context(|| format!("there is no example `{name}`"))?;
    let mut missing = Vec::new();
    for (index, &(path, text)) in example.files.iter().enumerate() {
        let file = file_name(path);
        // Two examples can need the same file beside their own.
        let is_shared =
            index > 0 && std::fs::read(file).is_ok_and(|there| there == text.as_bytes());
        let is_free = Path::new(file).symlink_metadata().is_err();
        ensure!(
            is_free || is_shared,
            "{file} exists already, so nothing was written: move it, or use another folder"
        );
        missing.extend(is_free.then_some((file, text)));
    }
    // The scenario comes last, so that one which is there is ready to run.
    for &(file, text) in missing.iter().rev() {
        write_new(file, text).with_context(|| format!("cannot write {file}"))?;
    }
    let written = missing.iter().map(|(file, _)| file).join(" and ");
    let first = file_name(example.files[0].0);
    let mut printout = Printout::default();
    printout.text([
        format!("Wrote {written}"),
        format!("Next: limsim {} {first}", example.command),
    ]);
    Ok(printout)
}

/// Lists the examples. A scenario's first line is a comment with its lesson, and a log has none.
pub fn list() -> Printout {
    let mut table = Table::new(["example", "lesson"]);
    for example in EXAMPLES {
        let first_line = example.files[0].1.lines().next();
        table.push([
            example.name.into(),
            first_line
                .and_then(|line| line.strip_prefix("# ")?.split(" Start ").next())
                .unwrap_or("A small log, to replay and tune on.")
                .into(),
        ]);
    }
    let mut printout = Printout::default();
    printout.table(table.clone());
    printout.data = Some(table);
    printout
}
