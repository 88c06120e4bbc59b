//! What `--key` and a SPEC's own `key` mean for a log.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::logs::{Trace, TraceConfig};
use crate::request::{ClassRule, Field, KeyBy};
use crate::scenario::{Plan, Scenario};
use crate::sim::StageSpec;
use crate::traffic::Source;
use crate::units::counted;

/// Whether a key says who the client is, and not only what a limiter counts by.
fn names_clients(key: &KeyBy) -> bool {
    !matches!(
        key,
        KeyBy::Global
            | KeyBy::Composite(_)
            | KeyBy::Field(Field::Path | Field::UserAgent | Field::Class)
    )
}

/// A log to read, and the key that limiters count its requests by.
#[derive(Debug, Clone)]
pub struct LogInput {
    config: TraceConfig,
    /// The key of the limiters that name none.
    pub default_key: KeyBy,
}

impl LogInput {
    /// `config.client` is what `--key` says.
    pub fn new(mut config: TraceConfig) -> Self {
        let default_key = config.client.take_if(|key| !names_clients(key));
        if default_key.is_some() && config.trusted_proxy.is_empty() {
            config.client = Some(KeyBy::Field(Field::Client));
        }
        Self {
            config,
            default_key: default_key.unwrap_or(KeyBy::Field(Field::Client)),
        }
    }

    /// Makes a plan without policies. If no flag names the client and all `stages` have the same
    /// key, that key names the clients, so that results list what the limiters count by.
    pub fn plan(mut self, stages: &[StageSpec]) -> Plan {
        // A pattern for `client` is about the client that the log has without that key.
        let tests = stages.iter().flat_map(|stage| stage.selection.tests());
        let mut tests = tests.chain(self.config.classes.iter().flat_map(ClassRule::tests));
        let uses_client = self.config.class_by == Some(Field::Client)
            || tests.any(|test| test.field == Field::Client);
        if let Ok(key) = stages.iter().map(|stage| &stage.key).all_equal_value()
            && *key != KeyBy::Field(Field::Client)
            && names_clients(key)
            && (!uses_client || *key == KeyBy::Field(Field::Forwarded))
            && self.config.key_column.is_none()
        {
            self.config.client.get_or_insert(key.clone());
        }
        let name = name_of(&self.config.file);
        Plan::new(name, vec![Source::recorded(self.config)])
    }

    /// Reads the log. Fails if a limiter would count a proxy as the client by default.
    pub fn load(plan: Plan, keep_paths: bool) -> anyhow::Result<Scenario> {
        let scenario = plan.load_keeping_paths(keep_paths)?;
        if scenario.plan.file.is_none() && scenario.plan.stages().any(is_keyed_by_default) {
            (scenario.traffic.traces()).try_for_each(Trace::ensure_clients_are_known)?;
        }
        Ok(scenario)
    }
}

fn is_keyed_by_default(stage: &StageSpec) -> bool {
    stage.key == KeyBy::Field(Field::Client) && !stage.table.contains("key")
}

/// What was read, and what the limiters count by.
pub fn introduction(scenario: &Scenario) -> Vec<String> {
    let Some(trace) = scenario.traffic.traces().next() else {
        return Vec::new();
    };
    let clients = match trace.client_field {
        Some(_) => format!(
            " from {}",
            counted(trace.clients().dictionary.len().into(), "client")
        ),
        None => String::new(),
    };
    let read = format!(
        "Read {}{clients}, over {} ({}).",
        counted(trace.times.len() as u64, "request"),
        scenario.settings.duration().rounded(),
        trace.format
    );
    let how = |stage: &StageSpec| match (&stage.key, &trace.client_field) {
        (KeyBy::Global, _) => "global, so all requests count together".to_owned(),
        (KeyBy::Field(Field::Client | Field::Address), Some(field)) => {
            format!("client, which is {field}")
        }
        (KeyBy::Field(Field::Client | Field::Address), None) => {
            "client, but the file names none, so all requests count together".into()
        }
        (key, _) => key.to_string(),
    };
    let counts = |stage: &&StageSpec| stage.has_key();
    let stages = || scenario.plan.stages().filter(counts);
    let keys = match stages().map(how).all_equal_value() {
        Ok(how) if stages().all(is_keyed_by_default) => {
            vec![format!("Keyed by {how}; --key chooses another key.")]
        }
        Ok(how) => vec![format!("Keyed by {how}.")],
        Err(_) => stages()
            .map(|stage| format!("{} is keyed by {}.", stage.name, how(stage)))
            .collect(),
    };
    [vec![read], keys].concat()
}

/// What to call the results of some logs: `access` for `access.log.2.gz`.
fn name_of(files: &[PathBuf]) -> String {
    let first = files.iter().filter_map(|file| file.file_name()).min();
    let first = first.unwrap_or_default().to_string_lossy();
    let unrotated = first
        .trim_end_matches(".gz")
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
    let name = match unrotated.trim_end_matches('.') {
        name if name.contains('.') => name,
        _ => first.trim_end_matches(".gz"),
    };
    match Path::new(name).file_stem().and_then(|stem| stem.to_str()) {
        None | Some("-") => "stdin".into(),
        Some(stem) => stem.into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn rotated_logs_share_a_name() {
        for (file, name) in [
            ("/var/log/access.log", "access"),
            ("access.log.2.gz", "access"),
            ("access.log-20260304", "access"),
            ("example.com.log", "example.com"),
            ("day-12.csv", "day-12"),
            ("web1", "web1"),
            ("-", "stdin"),
        ] {
            assert_eq!(super::name_of(&[file.into()]), name);
        }
    }
}
