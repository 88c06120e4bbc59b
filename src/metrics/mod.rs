//! Counts, timelines, exact peaks and histograms: the one result type.
//!
//! Everything is told to a [`Recorder`] a batch at a time, whichever way the engine decided it.

mod clients;
mod counters;
mod event;
mod event_buffer;
mod filter;
mod health;
mod instants;
mod latency;
mod limit_usage;
mod peak;
mod recorder;
mod service_level;
mod settings;
mod timeline;
mod trail;

pub use clients::ClientCounts;
pub use counters::Counters;
pub use event::{Counts, Event, LayerEvent};
pub use event_buffer::EventBuffer;
pub use health::{Backlog, Recovery};
pub use latency::Latency;
pub use limit_usage::{LimitUsage, Subject};
pub use peak::Burst;
pub use recorder::{ClassResults, LayerResults, Layout, Recorder};
pub use service_level::ServiceLevel;
pub use settings::{PeakSpan, RunSettings, Target};
pub use timeline::{MAX_ROWS, Moment, Timeline};
pub use trail::Trail;

use crate::request::ClientId;
use crate::units::Nanos;

/// What one run measured.
#[derive(Debug)]
pub struct Results {
    pub seed: u64,
    /// One for each policy, in the scenario's order, and then any that were observed for real.
    pub recorders: Vec<Recorder>,
    /// The measured requests of each client.
    pub demand: Counters,
    /// The tally with the worst burst against its own limit, around which all trails are kept.
    pub worst: Option<(usize, Burst)>,
}

impl Results {
    /// The clients that sent a measured request.
    pub fn active_clients(&self) -> impl Iterator<Item = ClientId> {
        self.demand.counted()
    }

    /// The clients that sent a request that `recorder` measured.
    pub fn clients_of<'a>(&'a self, recorder: &'a Recorder) -> impl Iterator<Item = ClientId> {
        let in_scope = recorder.clients.of(Event::Offered);
        let all = (!recorder.settings.scopes.contains_key(&recorder.name)).then_some(&self.demand);
        in_scope.or(all).into_iter().flat_map(Counters::counted)
    }

    /// The step that all timelines share.
    pub fn step(&self) -> Nanos {
        self.recorders
            .first()
            .map_or(Nanos::SECOND, |recorder| recorder.timeline.step())
    }
}
