//! The settings that say which requests a limiter applies to, and what it counts them by.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::{Field, KeyBy, Pattern, PatternKind};
use crate::config::Invalid;

/// Holds for a request whose `field` matches any of the `patterns`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct FieldTest {
    /// The setting that it was written in, such as `paths`.
    pub setting: String,
    pub field: Field,
    pub patterns: Vec<Pattern>,
}

impl FieldTest {
    /// The fields that it may read. Where the clients are not addresses, such as tokens, networks
    /// for `client` are tested on the request's address.
    pub fn fields(&self) -> Vec<Field> {
        let is_network = |pattern: &Pattern| matches!(pattern.kind, PatternKind::Network(_));
        if self.field == Field::Client && self.patterns.iter().all(is_network) {
            return vec![Field::Client, Field::Address];
        }
        vec![self.field.clone()]
    }
}

/// Holds for a request in which every field matches one of its patterns.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<Field, Vec<Pattern>>")]
#[schemars(with = "BTreeMap<String, Vec<Pattern>>")]
pub struct Condition(BTreeMap<Field, Vec<Pattern>>);

impl TryFrom<BTreeMap<Field, Vec<Pattern>>> for Condition {
    type Error = String;

    fn try_from(fields: BTreeMap<Field, Vec<Pattern>>) -> Result<Self, String> {
        match fields.iter().find(|(_, patterns)| patterns.is_empty()) {
            Some((field, _)) => Err(format!(
                "`{field}` has an empty list, which nothing matches"
            )),
            None => Ok(Self(fields)),
        }
    }
}

impl Condition {
    /// A test for each field of a condition that was written under the key `setting`.
    pub fn tests(&self, setting: &str) -> Vec<FieldTest> {
        let test = |(field, patterns): (&Field, &Vec<Pattern>)| {
            test(&format!("{setting}.{field}"), field.clone(), patterns)
        };
        self.0.iter().filter_map(test).collect()
    }
}

/// The keys that every limiter has for choosing and grouping requests.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
pub struct Selection {
    /// What it counts requests by.
    pub key: Option<KeyBy>,
    /// Apply only where every field matches one of its patterns.
    #[serde(default)]
    pub when: Condition,
    /// Skip requests where every field matches. With a list of tables, any one is enough.
    #[serde(default)]
    pub unless: Vec<Condition>,
    /// Apply only to these paths. Plain text is a prefix.
    #[serde(default, deserialize_with = "prefixes")]
    pub paths: Vec<Pattern>,
    /// Do not apply to these paths. Plain text is a prefix.
    #[serde(default, deserialize_with = "prefixes")]
    pub except_paths: Vec<Pattern>,
    /// Do not apply to these clients, sources or networks.
    #[serde(default)]
    pub except_clients: Vec<Pattern>,
}

fn prefixes<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Pattern>, D::Error> {
    let patterns = Vec::<Pattern>::deserialize(input)?;
    Ok(patterns.into_iter().map(Pattern::into_prefix).collect())
}

/// The test for one setting, or `None` if the setting is not given.
fn test(setting: &str, field: Field, patterns: &[Pattern]) -> Option<FieldTest> {
    (!patterns.is_empty()).then(|| FieldTest {
        setting: setting.into(),
        field,
        patterns: patterns.to_vec(),
    })
}

impl Selection {
    /// The limiter applies only where all of these hold.
    pub fn required(&self) -> Vec<FieldTest> {
        let mut tests = self.when.tests("when");
        tests.extend(test("paths", Field::Path, &self.paths));
        tests
    }

    /// The limiter skips a request for which all tests of one of these lists hold.
    pub fn exceptions(&self) -> Vec<Vec<FieldTest>> {
        let tests = [
            test("except_paths", Field::Path, &self.except_paths),
            test("except_clients", Field::Client, &self.except_clients),
            test("except_clients", Field::Source, &self.except_clients),
        ];
        let single = tests.into_iter().flatten().map(|test| vec![test]);
        let conditions = self
            .unless
            .iter()
            .map(|condition| condition.tests("unless"));
        single
            .chain(conditions)
            .filter(|tests| !tests.is_empty())
            .collect()
    }

    pub fn tests(&self) -> impl Iterator<Item = FieldTest> + use<> {
        let exceptions = self.exceptions().into_iter().flatten();
        self.required().into_iter().chain(exceptions)
    }

    pub fn check(&self) -> Result<(), Invalid> {
        let is_prefix = |pattern: &&Pattern| pattern.kind == PatternKind::Prefix;
        let is_excepted = |path: &&Pattern| {
            let mut exceptions = self.except_paths.iter().filter(is_prefix);
            exceptions.any(|exception| path.text.starts_with(&exception.text))
        };
        match self.paths.iter().find(is_excepted) {
            Some(path) => Err(Invalid::new(
                "except_paths",
                format!("it takes away all of `{}`, which `paths` lists", path.text),
            )),
            None => Ok(()),
        }
    }
}
