//! All the sources of a run together.

use std::borrow::Cow;
use std::path::Path;
use std::sync::OnceLock;

use super::feed::{Feed, Supply};
use super::source::{Origin, Source};
use super::stream::{Stream, merged};
use super::{Catalog, Class, MAX_CLIENTS, busiest};
use crate::config::unique_names;
use crate::logs::{Spread, Trace, Wanted};
use crate::request::{ClientId, Kind};
use crate::units::{Nanos, grouped};

/// Sources whose files are read, from which the same arrivals can be drawn any number of times.
#[derive(Debug)]
pub struct Traffic {
    pub feeds: Vec<Feed>,
    pub catalog: Catalog,
    /// What the clock reads at time 0, since the Unix epoch, if a trace has a calendar.
    pub origin: Option<Nanos>,
    pub(super) wanted: Wanted,
    pub(super) busiest: busiest::Found,
    /// For each trace, the class of each of its clients.
    recorded_classes: OnceLock<Vec<Option<Vec<Class>>>>,
}

impl Traffic {
    /// Reads the traces among `sources`, whose file names are relative to the folder `base`.
    pub fn load(sources: &[Source], base: &Path, wanted: Wanted) -> anyhow::Result<Self> {
        let mut clients = 0;
        for source in sources {
            if let Origin::Synthetic(synthetic) = &source.origin {
                clients += u64::from(synthetic.senders.clients());
            }
            if clients > MAX_CLIENTS {
                let cause = format!(
                    "the sources have more than the limit of {} clients",
                    grouped(MAX_CLIENTS)
                );
                return Err(source.error(cause).into());
            }
        }
        let names = unique_names(
            sources
                .iter()
                .map(|source| (source.name.as_deref(), source.shape)),
        );
        let mut feeds = Vec::new();
        for (source, name) in sources.iter().zip(names) {
            feeds.push(Feed::load(source, name, &feeds, base, &wanted)?);
        }
        let origin = feeds.iter().filter_map(|feed| feed.trace()?.origin).min();
        for feed in &mut feeds {
            if let Supply::Recorded { trace, shift, .. } = &mut feed.supply {
                *shift = trace
                    .origin
                    .zip(origin)
                    .map_or(Nanos::ZERO, |(own, first)| own - first);
            }
        }
        Ok(Self {
            catalog: Catalog::new(&feeds),
            feeds,
            origin,
            wanted,
            busiest: Default::default(),
            recorded_classes: OnceLock::new(),
        })
    }

    /// The arrivals before `duration`. `respread` overrides each trace's own `spread`.
    pub fn stream(
        &self,
        duration: Nanos,
        seed: u64,
        respread: Option<Spread>,
    ) -> Box<dyn Stream + '_> {
        merged(
            self.feeds
                .iter()
                .map(|feed| feed.stream(duration, seed, respread))
                .collect(),
        )
    }

    pub fn traces(&self) -> impl Iterator<Item = &Trace> {
        self.feeds.iter().filter_map(Feed::trace)
    }

    pub fn clients(&self) -> u32 {
        self.feeds.last().map_or(0, |feed| feed.clients.end)
    }

    #[inline]
    fn feed_index(&self, client: ClientId) -> usize {
        self.feeds
            .partition_point(|feed| feed.clients.end <= client)
    }

    pub fn feed_of(&self, client: ClientId) -> &Feed {
        &self.feeds[self.feed_index(client)]
    }

    pub fn client_name(&self, client: ClientId) -> Cow<'_, str> {
        self.feed_of(client).client_name(client)
    }

    /// The clients that go by `name`, in any source.
    pub fn clients_named(&self, name: &str) -> Vec<ClientId> {
        self.feeds
            .iter()
            .flat_map(|feed| feed.clients_named(name))
            .collect()
    }

    /// The class of each client. One that is in several counts as the last: a bot, in a log.
    pub fn client_classes(&self) -> impl Fn(ClientId) -> Class {
        let class_of = |kind: Kind| self.catalog.classes.get(kind as usize);
        let recorded = |feed: &Feed| {
            let (trace, mut classes) = (feed.trace()?, vec![0; feed.clients.len()]);
            for (row, kind) in feed.kinds.clone().enumerate() {
                let class = &mut classes[trace.clients.ids.get(row) as usize];
                *class = class_of(kind).max(*class);
            }
            Some(classes)
        };
        let recorded = self
            .recorded_classes
            .get_or_init(|| self.feeds.iter().map(recorded).collect());
        move |client| {
            let index = self.feed_index(client);
            let feed = &self.feeds[index];
            match &recorded[index] {
                Some(classes) => classes[(client - feed.clients.start) as usize],
                None => class_of(feed.kinds.start),
            }
        }
    }
}
