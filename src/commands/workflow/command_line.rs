//! The command that a user typed, as results record it.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::config::{Table, spec_words};
use crate::request::Selection;
use crate::scenario::Scenario;
use crate::traffic::{Source, Traffic};

#[derive(Debug, Clone, Default)]
pub struct CommandLine {
    /// The subcommand, such as `run`.
    pub name: String,
    /// The scenario or the logs that it was given.
    pub files: Vec<PathBuf>,
    /// The server that it measured, without credentials or a query.
    pub url: Option<String>,
    /// The flags that affect the figures, other than the seed, once for each of their values.
    pub flags: Vec<(String, Option<String>)>,
}

impl CommandLine {
    /// The names of the files without their folders, in sorted order.
    pub fn file_names(&self) -> Vec<String> {
        let name = |file: &PathBuf| {
            let name = file.file_name().unwrap_or(file.as_os_str());
            name.to_string_lossy().into_owned()
        };
        self.files.iter().map(name).sorted().collect()
    }

    /// The arguments that give the results of `scenario` again, with no folder and no secret.
    pub fn arguments(&self, scenario: &Scenario) -> Vec<String> {
        let is_anonymous = scenario.traffic.is_anonymous();
        let mut arguments = vec![self.name.clone()];
        arguments.extend(self.file_names());
        if let Some(url) = &self.url {
            arguments.extend(["--url".into(), url.clone()]);
        }
        for (flag, value) in &self.flags {
            arguments.push(flag.clone());
            arguments.extend(value.iter().map(|value| match flag.as_str() {
                "--var" if !is_public_var(value) => {
                    format!("{}=VALUE", value.split('=').next().unwrap_or_default())
                }
                "-l" => shareable_spec(value, &scenario.traffic),
                "--class" => {
                    let tests = scenario.plan.sources.iter().flat_map(Source::class_tests);
                    scenario.traffic.hide_patterns(value, tests)
                }
                // A proxy is the client of a line that has no forwarded address.
                "--trusted-proxy" if is_anonymous => "YOUR_PROXY".into(),
                "--set" | "--vary" if is_anonymous && can_name_clients(value) => {
                    format!("{}=YOUR_VALUE", value.split('=').next().unwrap_or_default())
                }
                _ => value.clone(),
            }));
        }
        arguments.extend(["--seed".into(), scenario.plan.seed.to_string()]);
        arguments
    }

    /// Text that is the same for the same command on the same input, whatever the flags.
    ///
    /// Paths count from the current folder, so that a project can be moved with its results.
    /// They are hashed, because results are shared.
    pub(super) fn origin(&self) -> String {
        let here = Path::new(".").canonicalize().unwrap_or_default();
        let place = |file: &PathBuf| {
            let file = file.canonicalize().unwrap_or_else(|_| file.clone());
            let file = file.strip_prefix(&here).unwrap_or(&file);
            file.iter().map(|part| part.to_string_lossy()).join("/")
        };
        let inputs = self.files.iter().map(place).sorted();
        let mut crc = flate2::Crc::new();
        crc.update(inputs.chain(self.url.clone()).join("\n").as_bytes());
        format!("{} {:08x}", self.name, crc.sum())
    }
}

/// Whether `KEY=VALUE` sets a condition on requests, or how a trace is read.
fn can_name_clients(change: &str) -> bool {
    let mut keys = change.split('=').next().unwrap_or_default().split('.');
    keys.any(|key| ["traffic", "when", "unless", "except_clients"].contains(&key.trim()))
}

/// A SPEC with the same effect on `traffic`, which names clients and secrets only as results do.
pub fn shareable_spec(spec: &str, traffic: &Traffic) -> String {
    let selection = Table::from_spec("algorithm", spec).and_then(|mut table| table.take());
    let selection: Selection = selection.expect("the SPEC has been read before");
    let hide = |word: &str| match word.split(['=', '.']).next() {
        Some("when" | "unless" | "except_clients") => {
            traffic.hide_patterns(word, selection.tests())
        }
        _ => word.into(),
    };
    spec_words(spec).into_iter().map(hide).join(" ")
}

/// Whether the value of a `--var` is sure to be no credential.
fn is_public_var(assignment: &str) -> bool {
    let public = ["host", "server_port", "scheme", "frontend", "request_time"];
    (assignment.split_once('='))
        .is_some_and(|(name, value)| value.is_empty() || public.contains(&name))
}
