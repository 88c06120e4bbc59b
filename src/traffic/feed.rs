//! A source that is ready to send, with its share of the client and kind numbers.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;

use super::skew::Skew;
use super::source::{Origin, Source, Synthetic};
use super::stream::{ClientPicker, Scripted, Stream};
use crate::logs::{Spread, Trace, Wanted};
use crate::request::{ClientId, Kind};
use crate::units::Nanos;

#[derive(Debug)]
pub enum Supply {
    Synthetic {
        source: Synthetic,
        skew: Option<Arc<Skew>>,
        /// How many earlier sources are just like it.
        twins: u64,
    },
    Recorded {
        trace: Box<Trace>,
        spread: Spread,
        /// How long after time 0 its own time starts.
        shift: Nanos,
    },
}

#[derive(Debug)]
pub struct Feed {
    pub name: String,
    /// Whether the user chose the name.
    pub named: bool,
    pub supply: Supply,
    pub clients: Range<ClientId>,
    pub kinds: Range<Kind>,
    /// The clients of earlier sources with the same name.
    pub(super) namesakes: u32,
}

impl Feed {
    /// Makes `source` ready, and numbers it after the `earlier` ones.
    pub(super) fn load(
        source: &Source,
        name: String,
        earlier: &[Self],
        base: &Path,
        wanted: &Wanted,
    ) -> anyhow::Result<Self> {
        let (supply, clients, kinds) = match &source.origin {
            Origin::Synthetic(synthetic) => {
                let clients = synthetic.senders.clients();
                let skew = synthetic
                    .senders
                    .zipf
                    .map(|zipf| Arc::new(Skew::new(clients, zipf)));
                let is_twin = |feed: &&Self| {
                    feed.synthetic()
                        .is_some_and(|other| other.fingerprint == synthetic.fingerprint)
                };
                let supply = Supply::Synthetic {
                    source: synthetic.clone(),
                    skew,
                    twins: earlier.iter().filter(is_twin).count() as u64,
                };
                (
                    supply,
                    clients as usize,
                    synthetic.shape.paths().len().max(1),
                )
            }
            Origin::Recorded(config) => {
                let trace = Box::new(Trace::read(config, base, wanted)?);
                let (clients, rows) = (trace.clients.names.len(), trace.times.len());
                (
                    Supply::Recorded {
                        trace,
                        spread: config.spread,
                        shift: Nanos::ZERO,
                    },
                    clients,
                    rows,
                )
            }
        };
        let following = |last: Option<&Range<u32>>, count: usize| {
            let start = last.map_or(0, |range| range.end);
            let end = u32::try_from(start as usize + count);
            end.map(|end| start..end)
                .context("the traces have too many rows together")
        };
        let namesakes = earlier.iter().filter(|feed| feed.name == name);
        Ok(Self {
            clients: following(earlier.last().map(|feed| &feed.clients), clients)?,
            kinds: following(earlier.last().map(|feed| &feed.kinds), kinds)?,
            namesakes: namesakes.map(|feed| feed.clients.len() as u32).sum(),
            named: source.name.is_some(),
            name,
            supply,
        })
    }

    pub fn trace(&self) -> Option<&Trace> {
        match &self.supply {
            Supply::Recorded { trace, .. } => Some(trace),
            Supply::Synthetic { .. } => None,
        }
    }

    pub fn synthetic(&self) -> Option<&Synthetic> {
        match &self.supply {
            Supply::Synthetic { source, .. } => Some(source),
            Supply::Recorded { .. } => None,
        }
    }

    /// Just after its last arrival, if it ends by itself.
    pub fn end(&self) -> Option<Nanos> {
        match &self.supply {
            Supply::Synthetic { source, .. } => {
                let active = source.senders.active(Nanos::NEVER);
                let end = source
                    .shape
                    .end(active.start)
                    .map_or(active.end, |end| end.min(active.end));
                (end < Nanos::NEVER).then_some(end)
            }
            Supply::Recorded { trace, shift, .. } => Some(
                *shift
                    + trace
                        .times
                        .last()
                        .map_or(Nanos::ZERO, |&last| last + Nanos(1)),
            ),
        }
    }

    /// Whether it sends at one mean rate for all of `span`. A log is never taken to.
    pub fn is_steady(&self, span: &Range<Nanos>) -> bool {
        self.synthetic().is_some_and(|source| {
            source.shape.is_steady()
                && source.senders.active(span.end).start <= span.start
                && self.end().is_none_or(|end| end >= span.end)
        })
    }

    /// About how many requests it sends in a run of this length.
    pub fn expected(&self, duration: Nanos) -> f64 {
        match &self.supply {
            Supply::Synthetic { source, .. } => {
                source.shape.expected(source.senders.active(duration))
            }
            Supply::Recorded { trace, shift, .. } => trace
                .times
                .partition_point(|&time| time + *shift < duration)
                as f64,
        }
    }

    pub fn spikes(&self, duration: Nanos, seed: u64) -> Option<u64> {
        let Supply::Synthetic { source, twins, .. } = &self.supply else {
            return None;
        };
        source.shape.spikes(
            source.senders.active(duration),
            source.own_seed(seed, *twins),
        )
    }

    pub(super) fn stream(
        &self,
        duration: Nanos,
        seed: u64,
        respread: Option<Spread>,
    ) -> Box<dyn Stream + '_> {
        match &self.supply {
            Supply::Synthetic {
                source,
                skew,
                twins,
            } => {
                let own_seed = source.own_seed(seed, *twins);
                let picker = ClientPicker {
                    first_client: self.clients.start,
                    clients: self.clients.len() as u32,
                    first_kind: self.kinds.start,
                    skew: skew.clone(),
                    rng: own_seed.named("clients").stream(),
                };
                source
                    .shape
                    .stream(source.senders.active(duration), picker, own_seed)
            }
            Supply::Recorded {
                trace,
                spread,
                shift,
            } => {
                let arrivals =
                    trace
                        .arrivals(respread.unwrap_or(*spread), seed)
                        .map(|(time, row)| {
                            let client = self.clients.start + trace.clients.ids.get(row as usize);
                            (time + *shift, client, self.kinds.start + row)
                        });
                Box::new(Scripted(
                    arrivals.take_while(move |arrival| arrival.0 < duration),
                ))
            }
        }
    }

    /// The name of one of its clients: as recorded, or the source's name and a number.
    pub fn client_name(&self, client: ClientId) -> Cow<'_, str> {
        let own = client - self.clients.start;
        match self.trace() {
            Some(trace) => trace.clients.names.get(own).into(),
            None if self.clients.len() == 1 && self.namesakes == 0 => self.name.as_str().into(),
            None => format!("{}#{}", self.name, self.namesakes + own + 1).into(),
        }
    }

    /// Its clients that go by `name`: one, all for the source's name, or those in an address range.
    pub fn clients_named(&self, name: &str) -> Vec<ClientId> {
        let Some(trace) = self.trace() else {
            if name == self.name {
                return self.clients.clone().collect();
            }
            let number = name
                .strip_prefix(&self.name)
                .and_then(|rest| rest.strip_prefix('#')?.parse::<u32>().ok());
            let own = number.and_then(|number| number.checked_sub(self.namesakes + 1));
            return own
                .and_then(|own| self.clients.clone().nth(own as usize))
                .into_iter()
                .collect();
        };
        let own: Vec<u32> = match (trace.client_id(name), name.parse::<ipnet::IpNet>()) {
            (None, Ok(range)) => trace.clients.names.ids_within(range).collect(),
            (found, _) => found.into_iter().collect(),
        };
        own.into_iter()
            .map(|own| self.clients.start + own)
            .collect()
    }
}
