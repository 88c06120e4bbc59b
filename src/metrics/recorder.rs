//! Everything that is measured about one policy.

use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::ops::Range;

use anyhow::bail;

use super::filter::Filter;
use super::peak::Peaks;
use super::{
    Burst, ClientCounts, Counters, Counts, Event, Latency, LayerEvent, LimitUsage, MAX_ROWS,
    RunSettings, Subject, Timeline,
};
use crate::collections::Column;
use crate::request::{Batch, Request};
use crate::traffic::{Catalog, Class, Traffic};
use crate::units::{Nanos, Period, grouped};

/// The most releases in one of `peak_spans`, all of which must be held in memory.
const MAX_IN_SPAN: usize = 100_000_000;

/// What a tally must know about its policy.
pub struct Layout {
    pub name: String,
    /// For each layer, whether to count what it does to each client.
    pub layers: Vec<bool>,
    pub workers: Option<NonZeroU32>,
    pub subject: Subject,
}

#[derive(Debug, Clone, Default)]
pub struct ClassResults {
    pub counts: Counts,
    /// From first arrival to success.
    pub latency: Latency,
    /// From first arrival to a degraded answer.
    pub degraded_latency: Latency,
    /// Nanoseconds of work on attempts that did not succeed.
    pub wasted: u128,
}

#[derive(Debug)]
pub struct LayerResults {
    by_class: Vec<[u64; LayerEvent::ALL.len()]>,
    /// The attempts of each client that it delayed or rejected.
    pub clients_hit: Option<Counters>,
}

impl LayerResults {
    /// For one class, or for all.
    pub fn count(&self, event: LayerEvent, class: Option<Class>) -> u64 {
        match class {
            Some(class) => self.by_class[class as usize][event as usize],
            None => self
                .by_class
                .iter()
                .map(|counts| counts[event as usize])
                .sum(),
        }
    }
}

/// The timeline has every event. The rest leaves out the requests that are not measured.
#[derive(Debug)]
pub struct Recorder {
    pub name: String,
    pub settings: RunSettings,
    pub workers: Option<NonZeroU32>,
    pub timeline: Timeline,
    pub classes: Vec<ClassResults>,
    pub layers: Vec<LayerResults>,
    pub clients: ClientCounts,
    pub limit_usage: LimitUsage,
    /// The offered requests and the rejected attempts that the real server had refused.
    pub refused_in_log: Counts,
    /// When the last attempt of the backlog ended.
    pub(super) cleared_at: Nanos,
    /// Nanoseconds of work within the measured span.
    busy: u128,
    /// For each recent batch: when its last attempt gets a worker, and how many there were so far.
    queue_marks: VecDeque<(Nanos, u64)>,
    served: u64,
    peaks: Peaks,
    catalog: Catalog,
    measured: Filter,
    looked_up: Column<u32>,
}

impl Recorder {
    pub fn new(layout: Layout, settings: &RunSettings, traffic: &Traffic) -> Self {
        let catalog = traffic.catalog.clone();
        let classes = catalog.class_names.len();
        let counters = || Counters::new(traffic.clients());
        let mut peaks = Peaks::new(&catalog.costs);
        for span in &settings.peak_spans {
            peaks.want(span.length, false, MAX_IN_SPAN);
            peaks.want(span.length, true, MAX_IN_SPAN);
        }
        let layer = |&by_client: &bool| LayerResults {
            by_class: vec![Default::default(); classes],
            clients_hit: by_client.then(counters),
        };
        let measured = Filter::new(settings, &layout.name);
        Self {
            name: layout.name,
            settings: settings.clone(),
            workers: layout.workers,
            timeline: Timeline::new(settings.duration(), settings.bin, layout.workers.is_some()),
            classes: vec![ClassResults::default(); classes],
            layers: layout.layers.iter().map(layer).collect(),
            clients: ClientCounts::new(traffic.clients()),
            limit_usage: LimitUsage::new(layout.subject, &catalog.costs, &mut peaks),
            refused_in_log: Counts::default(),
            cleared_at: Nanos::ZERO,
            busy: 0,
            queue_marks: VecDeque::new(),
            served: 0,
            peaks,
            catalog,
            measured,
            looked_up: Column::default(),
        }
    }

    /// Takes note that `event` happened to each request of `batch`, at its time there.
    pub fn note(&mut self, event: Event, batch: &Batch) {
        if batch.is_empty() {
            return;
        }
        if let (Event::Succeeded, Some(target)) = (event, self.settings.target.latency) {
            self.note(
                Event::Slow,
                &batch
                    .iter()
                    .filter(|request| request.age > target.get())
                    .collect(),
            );
        }
        self.timeline.count(event, batch);
        // Policies without scopes share one count of the requests that each client offered.
        let is_own_demand = event == Event::Offered && self.measured.is_scoped();
        let batch = self.measured.apply(batch);
        if event.is_harm() || event == Event::Retried || is_own_demand {
            self.clients.count(event, batch);
        }
        if event != Event::Released {
            self.looked_up.look_up(&self.catalog.classes, &batch.kinds);
            count_classes(
                &self.looked_up,
                batch.len(),
                self.catalog.class_names.len(),
                |class, count| self.classes[class as usize].counts[event] += count,
            );
        }
        match event {
            Event::Offered => self.limit_usage.note(batch, &self.catalog.costs, false),
            Event::Released => {
                self.looked_up.look_up(&self.catalog.costs, &batch.kinds);
                self.peaks.note(&batch.times, &self.looked_up);
                self.limit_usage.note(batch, &self.catalog.costs, true);
            }
            Event::Succeeded => record_ages(batch, &self.looked_up, &mut self.classes, |class| {
                &mut class.latency
            }),
            Event::Degraded => record_ages(batch, &self.looked_up, &mut self.classes, |class| {
                &mut class.degraded_latency
            }),
            Event::Backlogged => {
                self.cleared_at = batch
                    .times
                    .iter()
                    .copied()
                    .fold(self.cleared_at, Nanos::max)
            }
            _ => {}
        }
        if let (Event::Offered | Event::Rejected, Some(refused)) = (event, &self.catalog.refused) {
            self.refused_in_log[event] += match (&**refused, &batch.kinds) {
                (Column::Each(refused), Column::Each(kinds)) => kinds
                    .iter()
                    .map(|&kind| u64::from(refused[kind as usize]))
                    .sum(),
                (refused, kinds) if !batch.is_empty() => {
                    u64::from(refused.get(kinds.get(0) as usize)) * batch.len() as u64
                }
                _ => 0,
            };
        }
    }

    pub fn note_layer(&mut self, layer: usize, event: LayerEvent, batch: &Batch) {
        let batch = self.measured.apply(batch);
        let layer = &mut self.layers[layer];
        self.looked_up.look_up(&self.catalog.classes, &batch.kinds);
        count_classes(
            &self.looked_up,
            batch.len(),
            self.catalog.class_names.len(),
            |class, count| layer.by_class[class as usize][event as usize] += count,
        );
        if let Some(clients) = layer
            .clients_hit
            .as_mut()
            .filter(|_| event != LayerEvent::Answered)
        {
            clients.count(batch);
        }
    }

    /// Takes note of when each released attempt got a worker and when it was finished.
    pub fn note_work(&mut self, starts: &[Nanos], finishes: &[Nanos]) {
        if self.workers.is_some() {
            self.timeline.work(starts, finishes);
            self.served += starts.len() as u64;
            self.queue_marks
                .extend(starts.last().map(|&start| (start, self.served)));
            let Range {
                start: from,
                end: to,
            } = self.settings.measured;
            let within = |(&start, &finish): (&Nanos, &Nanos)| {
                u128::from(finish.min(to).saturating_sub(start.max(from)).0)
            };
            self.busy += starts.iter().zip(finishes).map(within).sum::<u128>();
        }
    }

    #[inline]
    pub fn note_waste(&mut self, request: Request, work: Nanos) {
        if self.measured.keeps(request) {
            self.classes[self.catalog.classes.get(request.kind as usize) as usize].wasted +=
                u128::from(work.0);
        }
    }

    /// At least this many attempts are in the backend's queue at `now`, which never decreases.
    pub fn queued_at(&mut self, now: Nanos) -> u64 {
        while self
            .queue_marks
            .pop_front_if(|mark| mark.0 <= now)
            .is_some()
        {}
        self.queue_marks
            .front()
            .map_or(0, |mark| self.served - mark.1)
    }

    /// Fails once the run has outgrown what can be measured.
    pub fn check_limits(&self) -> anyhow::Result<()> {
        if let Some(time) = self.timeline.beyond {
            bail!(
                "the work goes on until {} or later, which is more than the limit of {} timeline rows: choose a longer `bin`",
                time.rounded(),
                grouped(MAX_ROWS)
            );
        }
        let outgrown = |span: &&super::PeakSpan| {
            [false, true]
                .iter()
                .any(|&in_cost| self.peak(span.length, in_cost).is_none())
        };
        if let Some(span) = self.settings.peak_spans.iter().find(outgrown) {
            bail!(
                "more than the limit of {} releases fall within {}: choose shorter `peak_spans`",
                grouped(MAX_IN_SPAN as u64),
                span.label
            );
        }
        Ok(())
    }

    /// Frees what only further events would need.
    pub fn finish(&mut self) {
        for class in &mut self.classes {
            class.latency.finish();
            class.degraded_latency.finish();
        }
        self.peaks.finish();
    }

    /// All classes together.
    pub fn total(&self) -> ClassResults {
        ClassResults {
            counts: self.counts(),
            latency: self.classes.iter().map(|class| &class.latency).sum(),
            degraded_latency: self
                .classes
                .iter()
                .map(|class| &class.degraded_latency)
                .sum(),
            wasted: self.classes.iter().map(|class| class.wasted).sum(),
        }
    }

    pub fn counts(&self) -> Counts {
        self.classes.iter().map(|class| class.counts).sum()
    }

    /// The peak of all keys together, in one of the frame's spans.
    pub fn peak(&self, span: Period, in_cost: bool) -> Option<Burst> {
        self.peaks.get(span, in_cost)
    }

    /// The peak of [`LimitUsage::subject`], unless there were too many releases to follow.
    pub fn limit_peak(&self) -> Option<Burst> {
        self.limit_usage.peak(&self.peaks)
    }

    /// The watched peak as a multiple of the policy's own limit.
    pub fn limit_ratio(&self) -> Option<f64> {
        let limit = f64::try_from(self.limit_usage.subject.limit?.count).ok()?;
        Some(self.limit_peak()?.amount as f64 / limit)
    }

    pub fn utilization(&self) -> Option<f64> {
        let capacity =
            u128::from(self.workers?.get()) * u128::from(self.settings.measured_length().0);
        Some(self.busy as f64 / capacity as f64)
    }
}

/// Reports how many of `len` rows have each class, in any number of parts.
fn count_classes(
    rows: &Column<Class>,
    len: usize,
    classes: usize,
    mut count: impl FnMut(Class, u64),
) {
    match rows {
        // A pass for each of a few classes is vectorised, where counting row by row is not.
        Column::Each(rows) if classes <= 8 => {
            for class in 0..classes as Class {
                match rows.iter().map(|&row| u32::from(row == class)).sum::<u32>() {
                    0 => {}
                    found => count(class, found.into()),
                }
            }
        }
        _ => rows.count_values(len, count),
    }
}

/// Adds the age of each request to the chosen `latency` of its class.
#[inline(never)]
fn record_ages(
    batch: &Batch,
    row_classes: &Column<Class>,
    classes: &mut [ClassResults],
    latency: impl Fn(&mut ClassResults) -> &mut Latency,
) {
    match (row_classes, &batch.ages) {
        (_, &Column::Same(age)) => {
            count_classes(row_classes, batch.len(), classes.len(), |class, count| {
                latency(&mut classes[class as usize]).record(age, count);
            })
        }
        (&Column::Same(class), Column::Each(ages)) => {
            latency(&mut classes[class as usize]).extend(ages.iter().map(|&age| (age, 1)));
        }
        (Column::Each(row_classes), Column::Each(ages)) => {
            for (&class, &age) in row_classes.iter().zip(ages) {
                latency(&mut classes[class as usize]).extend([(age, 1)]);
            }
        }
    }
}
