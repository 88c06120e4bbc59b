//! From a request to the key that a limiter counts it by, and whether the limiter applies at all.

use std::borrow::Cow;
use std::num::NonZeroU32;
use std::sync::Arc;

use super::Traffic;
use super::catalog::{Labelling, paths_of};
use super::feed::Feed;
use crate::collections::Column;
use crate::limiter::{Key, Keys};
use crate::request::{Batch, ClientId, Field, KeyBy, Kind, Selection};

/// How to find a request's key.
#[derive(Debug, Clone)]
#[repr(u8)]
pub enum Keying {
    Global,
    Client,
    /// A key that several clients share, numbered as the first of them.
    Shared(Arc<Column<Key>>),
    Labelled(Labelling),
}

impl Keying {
    #[inline(always)]
    pub fn key(&self, client: ClientId, kind: Kind) -> Key {
        match self {
            Self::Global => 0,
            Self::Client => client,
            _ => self.look_up(client, kind),
        }
    }

    /// Apart, so that the two commonest keys cost a comparison and not a jump through a table.
    #[inline(never)]
    fn look_up(&self, client: ClientId, kind: Kind) -> Key {
        match self {
            Self::Shared(keys) => keys.get(client as usize),
            Self::Labelled(labels) => labels.ids.get(kind as usize),
            Self::Global | Self::Client => self.key(client, kind),
        }
    }

    /// The key of each row, using `scratch` if they must be looked up.
    pub fn keys<'a>(&self, batch: &'a Batch, scratch: &'a mut Column<Key>) -> &'a Column<Key> {
        match self {
            Self::Global => return &Column::Same(0),
            Self::Client => return &batch.clients,
            Self::Shared(keys) => scratch.look_up(keys, &batch.clients),
            Self::Labelled(labels) => scratch.look_up(&labels.ids, &batch.kinds),
        }
        scratch
    }

    pub fn range(&self, traffic: &Traffic) -> Keys {
        match self {
            Self::Global => Keys::Global,
            Self::Client | Self::Shared(_) => Keys::Dense(traffic.clients()),
            Self::Labelled(labels) => Keys::Dense(labels.count()),
        }
    }

    /// What to call a request's key. A global limiter has none, so the client stands in.
    pub fn name<'a>(&'a self, client: ClientId, kind: Kind, traffic: &'a Traffic) -> Cow<'a, str> {
        match self {
            Self::Labelled(labels) => labels.name(self.key(client, kind)).into(),
            Self::Shared(_) => traffic.client_name(self.key(client, kind)),
            Self::Global | Self::Client => traffic.client_name(client),
        }
    }
}

impl Traffic {
    /// `by` must be among the keys that the traffic was loaded for.
    pub fn keying(&self, by: &KeyBy) -> Keying {
        let wanted = self.wanted.keys.iter().position(|key| key == by);
        let recorded = |synthetic: fn(&Feed, &_) -> _| {
            Keying::Labelled(Labelling::new(
                &self.feeds,
                |trace| trace.keys.get(wanted?),
                synthetic,
            ))
        };
        match by {
            KeyBy::Global => Keying::Global,
            KeyBy::Field(Field::Client) => Keying::Client,
            KeyBy::Field(Field::Address) => self.shared(|feed| feed.synthetic()?.senders.addresses),
            KeyBy::Field(Field::Account) => self.shared(|feed| feed.synthetic()?.senders.accounts),
            KeyBy::Field(Field::Path) => recorded(paths_of),
            _ => recorded(|feed, _| vec![feed.name.clone()]),
        }
    }

    /// The requests that `selection` applies to.
    pub fn scope(&self, selection: &Selection) -> Scope {
        let excepted: Vec<ClientId> = (selection.except_clients.iter())
            .flat_map(|name| self.clients_named(name))
            .collect();
        Scope::new(self, &selection.paths, &selection.except_paths, &excepted)
    }

    fn shared(&self, among: impl Fn(&Feed) -> Option<NonZeroU32>) -> Keying {
        if self.feeds.iter().all(|feed| among(feed).is_none()) {
            return Keying::Client;
        }
        let keys = self.feeds.iter().flat_map(|feed| {
            let shared = among(feed).map_or(u32::MAX, NonZeroU32::get);
            (0..feed.clients.len() as u32).map(move |own| feed.clients.start + own % shared)
        });
        Keying::Shared(Arc::new(Column::Each(keys.collect())))
    }
}

/// The requests that a limiter applies to.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// The path of each kind.
    path_ids: Arc<Column<u32>>,
    /// Whether each path is in scope, unless all are.
    paths: Option<Arc<[bool]>>,
    /// By client; it may end early.
    excepted: Arc<[bool]>,
}

impl Scope {
    /// Paths that start with one of `paths`, if any are given, and with none of `except_paths`.
    pub fn new(
        traffic: &Traffic,
        paths: &[String],
        except_paths: &[String],
        except_clients: &[ClientId],
    ) -> Self {
        let all = &traffic.catalog.paths;
        let applies = |id| {
            let under = |prefixes: &[String]| {
                prefixes
                    .iter()
                    .any(|prefix| all.name(id).starts_with(prefix))
            };
            (paths.is_empty() || under(paths)) && !under(except_paths)
        };
        let mut excepted = vec![
            false;
            except_clients
                .iter()
                .max()
                .map_or(0, |&last| last as usize + 1)
        ];
        except_clients
            .iter()
            .for_each(|&client| excepted[client as usize] = true);
        Self {
            paths: (!paths.is_empty() || !except_paths.is_empty())
                .then(|| (0..all.count()).map(applies).collect()),
            path_ids: all.ids.clone(),
            excepted: excepted.into(),
        }
    }

    pub fn is_everything(&self) -> bool {
        self.paths.is_none() && self.excepted.is_empty()
    }

    #[inline(always)]
    pub fn covers(&self, client: ClientId, kind: Kind) -> bool {
        self.excepted.get(client as usize) != Some(&true)
            && (self.paths.as_ref())
                .is_none_or(|applies| applies[self.path_ids.get(kind as usize) as usize])
    }
}
