//! A source of synthetic requests: a shape, and the settings that all shapes share.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::fields::SourceValues;
use super::shapes::{Registration, Shape};
use super::stream::{ClientPicker, Stream};
use super::zipf::ZipfTable;
use super::{Load, MAX_CLIENTS};
use crate::config::{Invalid, SpecError, Table};
use crate::privacy::{is_secret_name, short_hash};
use crate::request::{ClientId, Dictionary, EntryId, Field, Values};
use crate::rng::Seed;
use crate::units::{Nanos, Period, grouped};

/// The keys by which a shape names a file to read.
const FILE_KEYS: [&str; 2] = ["file", "robots"];

/// The keys that every synthetic source has.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct SyntheticSettings {
    /// When it begins to send.
    pub start: Option<Nanos>,
    /// When it stops.
    pub end: Option<Period>,
    /// What each request weighs against a limit: 1 by default.
    pub cost: Option<NonZeroU32>,
    /// What it asks for: `/` by default.
    path: Option<String>,
    /// Its HTTP method: GET by default.
    method: Option<String>,
    /// The host that it asks.
    host: Option<String>,
    /// The value of any other field of its requests, such as `{ plan = "free" }`.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub fields: BTreeMap<Field, String>,
    /// How many clients send it: 1 by default.
    pub clients: Option<NonZeroU32>,
    /// Skews the clients: the n-th sends in proportion to 1 / n^zipf.
    pub zipf: Option<f64>,
    /// How many addresses the clients share. By default each has its own.
    pub addresses: Option<NonZeroU32>,
    /// How many accounts the clients share. By default each has its own.
    pub accounts: Option<NonZeroU32>,
}

impl SyntheticSettings {
    pub fn clients(&self) -> u32 {
        self.clients.map_or(1, NonZeroU32::get)
    }

    /// When the source sends, in a run of this length.
    pub fn active(&self, duration: Nanos) -> Range<Nanos> {
        self.start.unwrap_or_default()..self.end.map_or(duration, |end| end.get().min(duration))
    }

    /// Moves the fields that have keys of their own into `fields`.
    fn gather_fields(&mut self) -> Result<(), Invalid> {
        for (key, field, value) in [
            ("path", Field::Path, self.path.take()),
            ("method", Field::Method, self.method.take()),
            ("host", Field::Host, self.host.take()),
        ] {
            let earlier = value.and_then(|value| self.fields.insert(field, value));
            Invalid::unless(earlier.is_none(), key, "`fields` sets it too")?;
        }
        Ok(())
    }

    /// The value that the source sets for `field`. A header has several spellings, such as
    /// `X-Api-Key` and nginx's `http_x_api_key`.
    pub fn field(&self, field: &Field) -> Option<&str> {
        let folded = |field: &Field| {
            let name = field.to_string().to_lowercase().replace('-', "_");
            name.trim_start_matches("http_").to_owned()
        };
        let mut spellings = self
            .fields
            .iter()
            .filter(|(own, _)| matches!(field, Field::Named(_)) && folded(own) == folded(field));
        let value = self.fields.get(field).or_else(|| Some(spellings.next()?.1));
        value.map(String::as_str)
    }

    fn check(&self, shape: &dyn Shape) -> Result<(), Invalid> {
        for (key, field, count) in [
            ("clients", Field::Client, self.clients),
            ("addresses", Field::Address, self.addresses),
            ("accounts", Field::Account, self.accounts),
        ] {
            let agree = self.field(&field).is_none() || count.is_none_or(|count| count.get() == 1);
            Invalid::unless(
                agree,
                key,
                format!("`fields` gives all requests one `{field}`"),
            )?;
        }
        let clients = self.clients();
        let too_many = format!("a run can have at most {} clients", grouped(MAX_CLIENTS));
        Invalid::unless(u64::from(clients) <= MAX_CLIENTS, "clients", too_many)?;
        Invalid::unless(
            self.end.is_none() || !self.active(Nanos::NEVER).is_empty(),
            "end",
            "must come after `start`",
        )?;
        Invalid::unless(
            self.zipf.is_none_or(|zipf| (0.0..=100.0).contains(&zipf)),
            "zipf",
            "must be from 0 to 100, and is usually near 1",
        )?;
        Invalid::unless(
            self.zipf.is_none() || self.clients.is_some(),
            "zipf",
            "it skews the `clients`, so give their number",
        )?;
        Invalid::unless(
            self.zipf.is_none() || shape.closed_loop().is_none(),
            "zipf",
            "the clients of a closed loop all send alike",
        )?;
        for (key, shared) in [("addresses", self.addresses), ("accounts", self.accounts)] {
            let are_enough = shared.is_none_or(|shared| shared.get() <= clients);
            let cause = format!("there are only {clients} `clients` to use them");
            Invalid::unless(are_enough, key, cause)?;
        }
        Invalid::unless(
            self.field(&Field::Path).is_none() || shape.paths().is_empty(),
            "path",
            "give either `path` or `paths`",
        )
    }
}

#[derive(Debug, Clone)]
pub struct Synthetic {
    pub shape: Arc<dyn Shape>,
    pub settings: SyntheticSettings,
    /// The files that the shape has read, as they were written.
    pub files: Vec<PathBuf>,
    /// Picks the random stream. It follows from the shape and rate, not from the name or the place
    /// in the file, so that renaming a source or adding another changes no draws.
    seed_label: String,
}

impl Synthetic {
    pub(super) fn read(
        registration: &Registration,
        table: &mut Table,
        base: &Path,
    ) -> Result<Self, SpecError> {
        let mut settings: SyntheticSettings = table.take()?;
        let shape = (registration.read)(table, base)?;
        (settings
            .gather_fields()
            .and_then(|()| settings.check(&*shape)))
        .map_err(|invalid| table.error_for(invalid))?;
        let steps = shape.steps(Nanos::ZERO..Nanos::DAY);
        Ok(Self {
            seed_label: format!("{} {steps:.3e}", registration.name),
            shape,
            settings,
            files: FILE_KEYS
                .iter()
                .filter_map(|key| Some(table.text(key)?.into()))
                .collect(),
        })
    }

    /// Multiplies its traffic. Its random stream stays the same, and so do the times of any spikes.
    pub(super) fn scale(&mut self, load: Load) -> Result<(), Invalid> {
        self.shape = self.shape.scaled(load)?;
        if self.shape.closed_loop().is_some() {
            let settings = &mut self.settings;
            let clients = load.count(settings.clients.unwrap_or(NonZeroU32::MIN).into());
            let clients = clients.try_into().unwrap_or(NonZeroU32::MAX);
            settings.clients = Some(clients);
            settings.addresses = settings.addresses.map(|shared| shared.min(clients));
            settings.accounts = settings.accounts.map(|shared| shared.min(clients));
        }
        Ok(())
    }
}

/// Names a source's clients `name#1`, `name#2` and so on, without storing the names.
#[derive(Debug, Clone)]
struct ClientNames {
    source: String,
    /// The number of the first client, which follows those of earlier sources with the same name.
    /// It is `None` for a single client, which needs no number.
    first_number: Option<u32>,
    count: u32,
}

impl Dictionary for ClientNames {
    fn len(&self) -> u32 {
        self.count
    }

    fn raw(&self, id: u32) -> Cow<'_, [u8]> {
        self.shown(id).into_owned().into_bytes().into()
    }

    fn shown(&self, id: u32) -> Cow<'_, str> {
        match self.first_number {
            Some(first) => [&self.source, "#", itoa::Buffer::new().format(first + id)]
                .concat()
                .into(),
            None => self.source.as_str().into(),
        }
    }
}

/// The one value of a field such as `api_key`, which is shown as a hash, as a log's would be.
#[derive(Debug)]
struct Secret(String);

impl Dictionary for Secret {
    fn len(&self) -> u32 {
        1
    }

    fn raw(&self, _: u32) -> Cow<'_, [u8]> {
        self.0.as_bytes().into()
    }

    fn shown(&self, _: u32) -> Cow<'_, str> {
        short_hash(b"", self.0.as_bytes()).into()
    }
}

/// A synthetic source that is ready to send.
#[derive(Debug)]
pub struct Generator {
    pub shape: Arc<dyn Shape>,
    pub settings: SyntheticSettings,
    seed_label: String,
    /// Tells apart the sources that have the same `seed_label`.
    seed_number: u64,
    zipf: Option<ZipfTable>,
    client_names: ClientNames,
}

impl Generator {
    pub(super) fn new(source: Synthetic, name: &str, earlier: &[&Self]) -> Self {
        let clients = source.settings.clients();
        let same_label = (earlier.iter()).filter(|other| other.seed_label == source.seed_label);
        let names = earlier.iter().map(|other| &other.client_names);
        let same_name = names.filter(|names| names.source == name);
        let numbers_taken: u32 = same_name.map(|names| names.count).sum();
        Self {
            seed_number: same_label.count() as u64,
            zipf: (source.settings.zipf).map(|exponent| ZipfTable::new(clients, exponent)),
            client_names: ClientNames {
                source: name.into(),
                first_number: (numbers_taken + clients > 1).then_some(numbers_taken + 1),
                count: clients,
            },
            shape: source.shape,
            settings: source.settings,
            seed_label: source.seed_label,
        }
    }

    pub fn seed(&self, run_seed: u64) -> Seed {
        Seed::new(run_seed)
            .named(&self.seed_label)
            .branch(self.seed_number)
    }

    /// The instant just after the source's last arrival, if it ends by itself.
    pub(super) fn end(&self) -> Option<Nanos> {
        let active = self.settings.active(Nanos::NEVER);
        let end = self.shape.end(active.start).unwrap_or(Nanos::NEVER);
        Some(end.min(active.end)).filter(|&end| end < Nanos::NEVER)
    }

    pub(super) fn spikes(&self, duration: Nanos, seed: u64) -> Option<u64> {
        self.shape
            .spikes(self.settings.active(duration), self.seed(seed))
    }

    pub(super) fn stream(
        &self,
        (first_client, first_entry): (ClientId, EntryId),
        duration: Nanos,
        seed: u64,
    ) -> Box<dyn Stream + '_> {
        let seed = self.seed(seed);
        let picker = ClientPicker {
            first_client,
            clients: self.settings.clients(),
            first_entry,
            zipf: self.zipf.as_ref(),
            rng: seed.named("clients").stream(),
        };
        self.shape
            .stream(self.settings.active(duration), picker, seed)
    }

    /// The values of a field, if the source has it. A shared address or account is named after the
    /// first client that has it.
    pub(super) fn field(&self, field: &Field) -> Option<SourceValues> {
        let constant = |value: &str| Values::of(&[value]).into();
        let per_client = |shared: Option<NonZeroU32>| match self.settings.field(&Field::Client) {
            Some(client) => constant(client),
            None => {
                let mut names = self.client_names.clone();
                names.count = shared.map_or(names.count, NonZeroU32::get);
                SourceValues::per_client(Arc::new(names))
            }
        };
        if let Some(value) = self.settings.field(field) {
            let mut values: SourceValues = constant(value);
            if is_secret_name(&field.to_string()) && !value.is_empty() {
                values.by_entry.dictionary = Arc::new(Secret(value.into()));
            }
            return Some(values);
        }
        Some(match (field, self.shape.paths()) {
            (Field::Client, _) => per_client(None),
            (Field::Address, _) => per_client(self.settings.addresses),
            (Field::Account, _) => per_client(self.settings.accounts),
            (Field::Path | Field::Uri | Field::UriPath, []) => {
                constant(self.settings.field(&Field::Path).unwrap_or("/"))
            }
            (Field::Path | Field::Uri | Field::UriPath, paths) => Values::of(paths).into(),
            (Field::Method, _) => constant("GET"),
            (Field::UserAgent, _) => constant(self.shape.user_agent()?),
            (Field::Class, _) => constant(&self.client_names.source),
            _ => return None,
        })
    }
}
