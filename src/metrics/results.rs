//! What a run measured.

use std::borrow::Cow;
use std::num::NonZeroU32;
use std::ops::Range;

use super::peak::Peaks;
use super::step_counts::StepCounts;
use super::{
    BatchJob, Burst, ClientCounts, Counters, Counts, Defence, Event, Latency, LayerEvent,
    LimitUsage, RunSettings, ServiceResults, StateSeries, Timeline,
};
use crate::request::{Class, ClientId, RequestTable};
use crate::units::{Nanos, Period};

/// The results of all policies of a run.
#[derive(Debug)]
pub struct Results {
    pub seed: u64,
    /// The policies in the scenario's order, followed by any real servers that were observed.
    pub policies: Vec<PolicyResults>,
    /// How many measured requests each client sent.
    pub demand: Counters,
    /// The index of the policy whose burst is furthest over its own limit, and that burst.
    pub worst: Option<(usize, Burst)>,
}

impl Results {
    /// The clients that sent a measured request.
    pub fn active_clients(&self) -> impl Iterator<Item = ClientId> {
        self.demand.counted()
    }

    /// How many measured requests a client sent under a policy.
    pub fn offered(&self, policy: &PolicyResults, client: ClientId) -> u64 {
        policy
            .clients
            .of(Event::Offered)
            .unwrap_or(&self.demand)
            .get(client)
    }

    /// The step that all timelines share.
    pub fn step(&self) -> Nanos {
        (self.policies.first()).map_or(Nanos::SECOND, |policy| policy.timeline.step())
    }
}

/// What a stage reports about itself, in a type of its own.
pub type StageResult = Box<dyn std::any::Any + Send + Sync>;

/// How a new config's verdicts differ from those of the old one.
#[derive(Debug, Clone, Copy, Default)]
pub struct ChangeCounts {
    pub newly_rejected: u64,
    pub newly_admitted: u64,
    pub clients_newly_hit: u64,
}

/// The results of one policy. The timeline counts all requests. The other fields count only the
/// measured ones, which [`RunSettings`] defines.
#[derive(Debug)]
pub struct PolicyResults {
    pub name: String,
    pub settings: RunSettings,
    pub workers: Option<NonZeroU32>,
    pub timeline: Timeline,
    pub classes: Vec<ClassResults>,
    /// All classes together.
    pub total: ClassResults,
    pub layers: Vec<LayerResults>,
    /// The results of each service. It is empty if every backend is a single first-in, first-out
    /// pool.
    pub services: Vec<ServiceResults>,
    pub stage_results: Vec<StageResult>,
    /// When the last measured request ended.
    pub finish: Option<Nanos>,
    pub job: Option<BatchJob>,
    pub clients: ClientCounts,
    pub limit_usage: LimitUsage,
    /// How many of the offered requests, and of the rejected attempts, the logged server had
    /// refused.
    pub refused_in_log: Counts,
    /// When the last attempt of the backlog ended.
    pub(super) cleared_at: Nanos,
    /// Nanoseconds of work within the measured span.
    pub(super) busy: u128,
    pub(super) peaks: Peaks,
    /// The time at which each attempt reached the backend, if [`RunSettings::keeps_releases`] is
    /// set.
    pub(super) releases: Vec<Nanos>,
}

impl PolicyResults {
    pub fn counts(&self) -> Counts {
        self.total.counts
    }

    /// The most that reached the backend within `span`, which is one of the run's `peak_spans`. All
    /// keys count together. It counts cost if `in_cost` is set, and otherwise attempts.
    pub fn peak(&self, span: Period, in_cost: bool) -> Option<Burst> {
        self.peaks.get(span, in_cost)
    }

    /// The peak in the window, unit and key of the policy's own limit. `None` if the window held
    /// too many attempts to keep in memory.
    pub fn limit_peak(&self) -> Option<Burst> {
        self.limit_usage.peak(&self.peaks)
    }

    /// [`Self::limit_peak`] as a multiple of the policy's own limit.
    pub fn limit_ratio(&self) -> Option<f64> {
        let limit = f64::try_from(self.limit_usage.terms.limit?.count).ok()?;
        Some(self.limit_peak()?.amount as f64 / limit)
    }

    /// The totals of the classes that are known to be bots, and those of all others.
    pub fn bots_and_people(&self, table: &RequestTable) -> [ClassResults; 2] {
        [true, false].map(|wanted| {
            let classes = self.classes.iter().zip(&table.bot_classes);
            (classes.filter_map(|(class, &is_bots)| (is_bots == wanted).then_some(class))).sum()
        })
    }

    /// The good requests a second, usually over the measured span. For a closed loop with a
    /// `count`, or with a large backlog, the span ends when the last request did.
    pub fn goodput(&self) -> Option<f64> {
        let measured = &self.settings.measured;
        let end = match self.finish {
            Some(finish) if self.settings.is_batch_job => finish,
            Some(finish) if self.backlog().is_large => finish.max(measured.end),
            _ => measured.end,
        };
        (end > measured.start)
            .then(|| self.counts().good() as f64 / (end - measured.start).as_secs_f64())
    }

    /// The share of the measured span in which the backend's workers were busy.
    pub fn utilization(&self) -> Option<f64> {
        let capacity = u128::from(self.workers?.get()) * u128::from(self.working_time().0);
        Some(self.busy as f64 / capacity as f64)
    }

    /// The measured span, or the part of it until a batch job had finished.
    pub(super) fn working_time(&self) -> Nanos {
        let finish = self.finish.filter(|_| self.settings.is_batch_job);
        let length = finish.map_or(Nanos::NEVER, |finish| {
            finish.saturating_sub(self.settings.measured.start)
        });
        length.clamp(Nanos(1), self.settings.measured_length())
    }

    /// Whether the duration ended before a batch job had sent all of its requests.
    pub fn is_job_cut_short(&self) -> bool {
        self.job.iter().any(BatchJob::is_cut_short)
    }

    /// The attempts and the calls between services that any limiter rejected.
    pub fn rejections(&self) -> u64 {
        let layers = self.layers.iter();
        layers
            .map(|layer| layer.count(LayerEvent::Rejected, None))
            .sum()
    }
}

/// What happened to the requests of one class, or of several together.
#[derive(Debug, Clone, Default)]
pub struct ClassResults {
    /// The name of the class. It is empty for the sum of several classes.
    pub name: String,
    pub counts: Counts,
    /// The time from first arrival to success.
    pub latency: Latency,
    /// The time from first arrival to a degraded answer.
    pub degraded_latency: Latency,
    /// Nanoseconds of work on attempts that did not succeed.
    pub wasted: u128,
    /// The clients that sent a request.
    pub clients: u64,
    /// The clients that met any [harm](Event::is_harm).
    pub clients_hit: u64,
    /// The attempts that each [`Defence`] delayed or rejected.
    pub attempts_stopped: [u64; Defence::ALL.len()],
    /// The clients that sent those attempts.
    pub clients_stopped: [u64; Defence::ALL.len()],
    /// Zero unless [`RunSettings::is_change`].
    pub change: ChangeCounts,
}

impl ClassResults {
    /// The time from first arrival to a success or a degraded answer.
    pub fn answer_latency(&self) -> Cow<'_, Latency> {
        let mut latency = Cow::Borrowed(&self.latency);
        if self.counts[Event::Degraded] > 0 {
            *latency.to_mut() += &self.degraded_latency;
        }
        latency
    }
}

impl<'a> std::iter::Sum<&'a Self> for ClassResults {
    fn sum<I: Iterator<Item = &'a Self>>(classes: I) -> Self {
        let mut all = Self::default();
        for class in classes {
            all.counts += class.counts;
            all.latency += &class.latency;
            all.degraded_latency += &class.degraded_latency;
            all.wasted += class.wasted;
            all.clients += class.clients;
            all.clients_hit += class.clients_hit;
            for defence in 0..Defence::ALL.len() {
                all.attempts_stopped[defence] += class.attempts_stopped[defence];
                all.clients_stopped[defence] += class.clients_stopped[defence];
            }
        }
        all.latency.sort();
        all
    }
}

/// What one layer of a policy did.
#[derive(Debug)]
pub struct LayerResults {
    pub(super) by_class: Vec<[u64; LayerEvent::ALL.len()]>,
    /// Each event over time, including that of requests which are not measured.
    pub(super) over_time: [StepCounts; LayerEvent::ALL.len()],
    pub defence: Option<Defence>,
    /// The layer's limit or state over time, if it is an adaptive limit or a breaker.
    pub states: Option<StateSeries>,
}

impl LayerResults {
    /// How often the event happened within `span`, to the nearest steps of time.
    pub fn count_within(&self, event: LayerEvent, span: &Range<Nanos>) -> u64 {
        self.over_time[event as usize].total(span)
    }

    /// How often the event happened in one class, or in all if `class` is `None`.
    pub fn count(&self, event: LayerEvent, class: Option<Class>) -> u64 {
        let count = |counts: &[u64; _]| counts[event as usize];
        match class {
            Some(class) => count(&self.by_class[class as usize]),
            None => self.by_class.iter().map(count).sum(),
        }
    }
}
