//! One `[[limiter]]` table: the settings of a stage, and the requests that it applies to.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Replication, Stage};
use crate::config::{Invalid, SpecError, Table};
use crate::limiter::{AlgorithmConfig, Keys, Nominal, RunInfo};
use crate::metrics::Defence;
use crate::request::{Field, KeyBy, Scope, Selection};
use crate::rng::Seed;
use crate::traffic::Traffic;
use crate::units::{Nanos, Period};

/// The settings of a stage. Each policy of each run starts its own stage from them.
pub trait StageConfig: Any + Debug + Send + Sync {
    fn start<'a>(&'a self, setup: &Setup<'a>) -> Box<dyn Stage + 'a>;

    /// Refuses settings that parse, but are out of range or contradict each other.
    fn validate(&self) -> Result<(), Invalid> {
        Ok(())
    }

    /// Whether the stage only forwards, delays or rejects, and uses no timer and no response.
    /// Such a stage can decide on a whole batch before the next stage sees any of it.
    fn is_batchable(&self) -> bool {
        false
    }

    /// Whether the stage can make a request wait.
    fn can_delay(&self) -> bool {
        false
    }

    /// Whether a request can spend time in the stage, waiting or being worked on.
    fn takes_time(&self) -> bool {
        self.can_delay()
    }

    /// Why the stage would have no effect in a policy without a backend, given what is `behind` it.
    /// `None` if it would have one.
    fn useless_without_backend(&self, _behind: Behind) -> Option<&'static str> {
        None
    }

    /// How the stage uses the setting `key`.
    fn key_use(&self) -> KeyUse {
        KeyUse::Default
    }

    /// What the stage does to suspected crawlers, if that is its job.
    fn defence(&self) -> Option<Defence> {
        None
    }

    /// The classes of traffic that the settings name, which must exist.
    fn classes(&self) -> Vec<&String> {
        Vec::new()
    }

    /// The names of the stage's limits, if it has several that each deserve a row in `layers.csv`.
    fn limit_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// The stage's algorithm, if it is a rate limiter.
    fn algorithm(&self) -> Option<&AlgorithmConfig> {
        None
    }
}

/// What follows a stage in a policy that has no backend.
#[derive(Debug, Clone, Copy)]
pub struct Behind {
    /// Whether any stage follows.
    pub has_stages: bool,
    /// Whether a request can spend time in a stage that follows.
    pub takes_time: bool,
    /// Whether the scenario has a `[[fault]]`.
    pub has_faults: bool,
}

/// Whether a stage keeps a state for each value of its `key`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyUse {
    /// It takes the command's default key if its table has none.
    Default,
    /// It has one state for all requests unless its table has a key.
    OnlyIfGiven,
    /// It counts nothing, so a key is a mistake.
    None,
}

/// What a stage can know about the run that it starts in.
pub struct Setup<'a> {
    /// The stage's own table, or all those of a layer of several rate limiters.
    pub specs: &'a [StageSpec],
    pub traffic: &'a Traffic,
    pub seed: Seed,
    /// The range of the keys that the stage counts by.
    pub keys: Keys,
    /// No request reaches the stage later than this.
    pub horizon: Nanos,
}

impl Setup<'_> {
    /// Every [`Call::key`](super::Call::key) is below this.
    pub fn key_count(&self) -> usize {
        self.keys.count() as usize
    }

    /// What a rate limiter with these keys must know about the run.
    pub fn run_info(&self, keys: Keys) -> RunInfo {
        RunInfo {
            keys,
            origin: self.traffic.origin.unwrap_or_default(),
            horizon: self.horizon,
        }
    }
}

/// What a limiter charges for a request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Counts {
    /// The request's cost.
    #[default]
    Cost,
    /// 1, whatever the cost.
    Requests,
}

/// The keys `counts` and `ban`, which every limiter has.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
pub struct Enforcement {
    #[serde(default)]
    counts: Counts,
    /// A rejection bans its key for this long. Banned requests charge nothing and do not extend it.
    ban: Option<Period>,
}

/// The validated settings of one `[[limiter]]` table.
#[derive(Debug, Clone)]
pub struct StageSpec {
    pub name: String,
    pub config: Arc<dyn StageConfig>,
    pub key: KeyBy,
    pub selection: Selection,
    pub replication: Replication,
    enforcement: Enforcement,
    /// The table as written, for errors that show only once the traffic is known.
    pub table: Table,
}

impl StageSpec {
    /// A stage that is not registered. `spec` is its name, followed by any of the keys that every
    /// limiter has, as in `quota key=client paths=/api`.
    pub fn custom(spec: &str, config: impl StageConfig + 'static) -> Result<Self, SpecError> {
        #[derive(Deserialize)]
        struct NoOtherKeys {}
        Self::read_with(Table::from_spec("name", spec)?, "custom", None, |table| {
            table.finish().map(|NoOtherKeys {}| Arc::new(config) as _)
        })
    }

    pub(super) fn read_with(
        mut table: Table,
        default_name: &str,
        default_key: Option<&KeyBy>,
        read_config: impl FnOnce(&mut Table) -> Result<Arc<dyn StageConfig>, SpecError>,
    ) -> Result<Self, SpecError> {
        let name = table.name()?.unwrap_or_else(|| default_name.into());
        let replication: Replication = table.take()?;
        let enforcement: Enforcement = table.take()?;
        let selection: Selection = table.take()?;
        let config = read_config(&mut table)?;
        let never_rejects = config.key_use() == KeyUse::None;
        let has_useless_key = never_rejects && selection.key.is_some();
        (config.validate())
            .and(replication.validate(config.algorithm().is_some()))
            .and(selection.check())
            .and(Invalid::unless(
                !never_rejects || enforcement.ban.is_none(),
                "ban",
                "this layer rejects nothing",
            ))
            .and(Invalid::unless(
                !has_useless_key,
                "key",
                "this layer counts nothing",
            ))
            .map_err(|invalid| table.error_for(invalid))?;

        let default_key = default_key.filter(|_| config.key_use() == KeyUse::Default);
        let key = match selection.key.as_ref().or(default_key) {
            Some(key) => key.clone(),
            None if config.defence().is_some() => KeyBy::Field(Field::Address),
            None => KeyBy::Global,
        };
        Ok(Self {
            name,
            config,
            key,
            selection,
            replication,
            enforcement,
            table,
        })
    }

    pub fn algorithm(&self) -> Option<&AlgorithmConfig> {
        self.config.algorithm()
    }

    /// The same stage with another rate limiter in it.
    pub fn with_algorithm(&self, algorithm: AlgorithmConfig) -> Self {
        Self {
            config: Arc::new(algorithm),
            ..self.clone()
        }
    }

    pub fn can_delay(&self) -> bool {
        self.config.can_delay()
    }

    pub fn is_batchable(&self) -> bool {
        self.config.is_batchable()
    }

    pub fn has_key(&self) -> bool {
        self.config.key_use() != KeyUse::None
    }

    pub fn defence(&self) -> Option<Defence> {
        self.config.defence()
    }

    /// Whether the stage is a defence against crawlers, such as a challenge.
    pub fn is_defence(&self) -> bool {
        self.defence().is_some()
    }

    /// Whether the user chose its name.
    pub fn is_named(&self) -> bool {
        self.table.contains("name")
    }

    /// The limit that the stage states, such as 100 a minute, if it is a rate limiter with one.
    pub fn nominal(&self) -> Option<Nominal> {
        let nominal = self.algorithm()?.nominal()?;
        Some(Nominal {
            counts_cost: nominal.counts_cost && self.counts_cost(),
            ..nominal
        })
    }

    pub fn counts_cost(&self) -> bool {
        self.enforcement.counts == Counts::Cost
    }

    /// How long a rejection bans its key. It is `None` for `behaviour` and `diversion`, which apply
    /// their `ban` themselves.
    pub fn ban(&self) -> Option<Nanos> {
        let has_own_ban = matches!(self.defence(), Some(Defence::Ban | Defence::Diversion));
        self.enforcement
            .ban
            .filter(|_| !has_own_ban)
            .map(Period::get)
    }

    /// The name of each of the stage's rows in `layers.csv`.
    pub fn limit_names(&self) -> Vec<String> {
        let names = self.config.limit_names();
        if names.is_empty() {
            vec![self.name.clone()]
        } else {
            names
        }
    }

    pub fn scope(&self, traffic: &Traffic) -> Scope {
        traffic.scope(&self.selection)
    }

    pub fn classes(&self) -> Vec<&String> {
        self.config.classes()
    }
}
