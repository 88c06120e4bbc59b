//! The command that a user typed, as results record it.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::config::{Table, spec_with, spec_words};
use crate::request::Selection;
use crate::scenario::Scenario;
use crate::traffic::{Origin, Traffic};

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
        let is_anonymized = (scenario.plan.sources.iter())
            .any(|source| matches!(&source.origin, Origin::Recorded(log) if log.anonymize));
        let mut arguments = vec![self.name.clone()];
        arguments.extend(self.file_names());
        if let Some(url) = &self.url {
            arguments.extend(["--url".into(), url.clone()]);
        }
        for (flag, value) in &self.flags {
            arguments.push(flag.clone());
            arguments.extend(value.iter().map(|value| match flag.as_str() {
                "-l" => shareable_spec(value, &scenario.traffic),
                // A proxy is the client of a line that has no forwarded address.
                "--trusted-proxy" if is_anonymized => "YOUR_PROXY".into(),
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

/// A SPEC with the same effect on `traffic`, which names clients only as results do: by their
/// hashes, if they are secret or anonymized.
pub fn shareable_spec(spec: &str, traffic: &Traffic) -> String {
    let excepted =
        Table::from_spec("algorithm", spec).and_then(|mut table| table.value("except_clients"));
    let selection = Selection {
        except_clients: excepted
            .expect("the SPEC has been read before")
            .unwrap_or_default(),
        ..Selection::default()
    };
    let shown = traffic.shareable_clients(&selection);
    let written = selection.except_clients.iter().map(|pattern| &pattern.text);
    if shown.iter().eq(written) {
        return spec_words(spec).join(" ");
    }
    let list = serde_json::Value::from(&shown[..]).to_string();
    spec_with(spec, "except_clients", (!shown.is_empty()).then_some(&list))
}
