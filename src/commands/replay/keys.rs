//! What `--key` and a SPEC's own `key` mean for a log.

use itertools::Itertools;

use crate::logs::{Trace, TraceConfig};
use crate::request::{Field, KeyBy};
use crate::scenario::{Plan, Scenario};
use crate::sim::StageSpec;
use crate::traffic::Source;
use crate::units::counted;

/// Whether a key says who the client is, and not only what a limiter counts by.
fn names_clients(key: &KeyBy) -> bool {
    !matches!(
        key,
        KeyBy::Global | KeyBy::Field(Field::Path | Field::UserAgent)
    )
}

/// A log's settings, with the client settled.
#[derive(Debug, Clone)]
pub struct Keyed {
    config: TraceConfig,
    /// For limiters that name no key.
    pub default_key: KeyBy,
}

impl Keyed {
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

    /// A plan without policies. Where no flag names the client and all `stages` count by the same
    /// kind of client, that becomes the log's, so that those who are hit are those who are counted.
    pub fn plan(mut self, stages: &[StageSpec]) -> Plan {
        let keeps_exceptions = |stage: &StageSpec| {
            stage.key == KeyBy::Field(Field::Forwarded) || stage.selection.except_clients.is_empty()
        };
        if let Ok(key) = stages.iter().map(|stage| &stage.key).all_equal_value()
            && *key != KeyBy::Field(Field::Client)
            && names_clients(key)
            && stages.iter().all(keeps_exceptions)
            && self.config.key_column.is_none()
        {
            self.config.client.get_or_insert(key.clone());
        }
        let name = super::name_of(&self.config.file);
        Plan::new(name, vec![Source::recorded(self.config)])
    }

    /// Reads the log, unless a limiter would count a proxy as the client by default.
    pub fn load(plan: Plan) -> anyhow::Result<Scenario> {
        let scenario = plan.load()?;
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
            counted(trace.clients.names.len() as u64, "client")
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
