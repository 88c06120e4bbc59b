//! Records the events of one policy, a batch at a time.

use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroU32;
use std::ops::Range;

use anyhow::{bail, ensure};
use rayon::prelude::*;

use super::filter::Filter;
use super::members::Members;
use super::peak::Peaks;
use super::step_counts::StepCounts;
use super::{
    Burst, ClassResults, ClientCounts, Counters, Counts, Defence, Event, Latency, LayerEvent,
    LayerResults, LimitTerms, LimitUsage, MAX_ROWS, PolicyResults, Results, RunSettings,
    ServiceResults, StageResult, StateSeries, Timeline,
};
use crate::collections::Column;
use crate::request::{Batch, Class, ClientId, Request, RequestTable};
use crate::traffic::Traffic;
use crate::units::{Nanos, grouped};

/// The most releases in one of `peak_spans`, all of which must be held in memory.
const MAX_IN_SPAN: usize = 100_000_000;

/// The most releases that all spans of all policies may hold together.
const MAX_IN_ALL_SPANS: usize = 500_000_000;

/// What a recorder must know about its policy.
pub struct PolicyInfo {
    pub name: String,
    /// For each layer, the defence that it is, if any.
    pub layers: Vec<Option<Defence>>,
    pub workers: Option<NonZeroU32>,
    pub terms: LimitTerms,
}

#[derive(Debug)]
pub struct Recorder {
    /// The results so far. The totals and the numbers of clients are filled in at the end.
    results: PolicyResults,
    /// The attempts of each client that each kind of defence delayed or rejected.
    stopped: BTreeMap<Defence, Counters>,
    /// For each recent batch: when its last attempt gets a worker, and how many there were so far.
    queue_marks: VecDeque<(Nanos, u64)>,
    served: u64,
    members: Option<Members>,
    table: RequestTable,
    filter: Filter,
    /// Scratch space for the class or the cost of each row of a batch.
    looked_up: Column<u32>,
}

impl Recorder {
    pub fn new(policy: PolicyInfo, settings: &RunSettings, traffic: &Traffic) -> Self {
        let table = traffic.table.clone();
        let mut peaks = Peaks::new(&table.costs);
        for span in &settings.peak_spans {
            peaks.track(span.length, false, MAX_IN_SPAN);
            peaks.track(span.length, true, MAX_IN_SPAN);
        }
        let class = |name: &String| ClassResults {
            name: name.clone(),
            ..ClassResults::default()
        };
        let layer = |&defence| LayerResults {
            by_class: vec![Default::default(); table.class_names.len()],
            over_time: LayerEvent::ALL.map(|_| StepCounts::new(settings.duration())),
            defence,
            states: None,
        };
        let stopped = |&defence| (defence, Counters::new(traffic.clients()));
        Self {
            filter: Filter::new(settings, &policy.name),
            results: PolicyResults {
                name: policy.name,
                settings: settings.clone(),
                workers: policy.workers,
                timeline: Timeline::new(
                    settings.duration(),
                    settings.bin,
                    policy.workers.is_some(),
                ),
                classes: table.class_names.iter().map(class).collect(),
                total: ClassResults::default(),
                layers: policy.layers.iter().map(layer).collect(),
                services: Vec::new(),
                stage_results: Vec::new(),
                finish: None,
                job: settings.job.clone(),
                clients: ClientCounts::new(traffic.clients()),
                limit_usage: LimitUsage::new(policy.terms, &table.costs, &mut peaks),
                refused_in_log: Counts::default(),
                cleared_at: Nanos::ZERO,
                busy: 0,
                peaks,
                releases: Vec::new(),
            },
            stopped: policy.layers.iter().flatten().map(stopped).collect(),
            queue_marks: VecDeque::new(),
            served: 0,
            members: Members::new(traffic),
            table,
            looked_up: Column::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.results.name
    }

    /// The run's duration.
    pub fn duration(&self) -> Nanos {
        self.results.settings.duration()
    }

    /// Records that `event` happened to each request of `batch`, at its time there.
    pub fn record(&mut self, event: Event, batch: &Batch) {
        if batch.is_empty() {
            return;
        }
        if let (Event::Succeeded, Some(target)) = (event, self.results.settings.target.latency) {
            let slow = batch.iter().filter(|request| request.age > target.get());
            self.record(Event::Slow, &slow.collect());
        }
        let (results, table, looked_up) = (&mut self.results, &self.table, &mut self.looked_up);
        results.timeline.count(event, batch);
        if let Some(job) = &mut results.job {
            job.record(event, batch);
        }
        // Policies without scopes or closed loops share one count of the requests that each client offered.
        let is_own_demand = event == Event::Offered
            && (self.filter.is_scoped() || results.settings.has_closed_loop);
        let batch = self.filter.apply(batch);
        if event == Event::Released {
            if results.settings.keeps_releases {
                results.releases.extend(&batch.times);
            }
            looked_up.look_up(&table.costs, &batch.entries);
            results.peaks.record(&batch.times, looked_up);
            return results.limit_usage.record_released(batch, &table.costs);
        }
        if event.is_harm() || event == Event::Retried || is_own_demand {
            results.clients.count(event, batch);
        }
        if matches!(event, Event::Succeeded | Event::Degraded | Event::Failed) {
            let last = if batch.shuffled {
                batch.times.iter().copied().max()
            } else {
                batch.times.last().copied()
            };
            results.finish = results.finish.max(last);
        }
        let classes = &mut results.classes;
        looked_up.look_up(&table.classes, &batch.entries);
        if let Some(members) = &mut self.members {
            members.record(event, batch, looked_up);
        }
        count_classes(looked_up, batch.len(), classes.len(), |class, count| {
            classes[class as usize].counts[event] += count;
        });
        match event {
            Event::Offered => results.limit_usage.record_offered(batch, &table.costs),
            Event::Succeeded => record_ages(batch, looked_up, classes, |class| &mut class.latency),
            Event::Degraded => {
                record_ages(batch, looked_up, classes, |class| {
                    &mut class.degraded_latency
                });
            }
            Event::Backlogged => {
                let times = batch.times.iter().copied();
                results.cleared_at = times.fold(results.cleared_at, Nanos::max);
            }
            _ => {}
        }
        if let (Event::Offered | Event::Rejected, Some(refused)) = (event, &table.refused) {
            let mut found = 0;
            batch.entries.count_values(batch.len(), |entry, count| {
                found += u64::from(refused.get(entry as usize)) * count;
            });
            results.refused_in_log[event] += found;
        }
    }

    pub fn record_layer(&mut self, layer: usize, event: LayerEvent, batch: &Batch) {
        let layer = &mut self.results.layers[layer];
        layer.over_time[event as usize].count(batch);
        if let (LayerEvent::Rejected, Some(job)) = (event, &mut self.results.job) {
            job.record_rejections(batch);
        }
        let batch = self.filter.apply(batch);
        let classes = layer.by_class.len();
        self.looked_up.look_up(&self.table.classes, &batch.entries);
        count_classes(&self.looked_up, batch.len(), classes, |class, count| {
            layer.by_class[class as usize][event as usize] += count;
        });
        let defence = layer
            .defence
            .filter(|_| matches!(event, LayerEvent::Delayed | LayerEvent::Rejected));
        if let Some(clients) = defence.and_then(|defence| self.stopped.get_mut(&defence)) {
            clients.count(batch);
        }
    }

    /// Records when each released attempt got a worker and when it was finished.
    pub fn record_work(&mut self, starts: &[Nanos], finishes: &[Nanos]) {
        if self.results.workers.is_none() {
            return;
        }
        self.results.timeline.work(starts, finishes);
        self.served += starts.len() as u64;
        (self.queue_marks).extend(starts.last().map(|&start| (start, self.served)));
        let Range {
            start: from,
            end: to,
        } = self.results.settings.measured;
        let measured = |(&start, &finish): (&Nanos, &Nanos)| {
            u128::from(finish.min(to).saturating_sub(start.max(from)).0)
        };
        self.results.busy += starts.iter().zip(finishes).map(measured).sum::<u128>();
    }

    /// Records `work` that was done on an attempt that did not succeed.
    #[inline]
    pub fn record_waste(&mut self, request: Request, work: Nanos) {
        if self.filter.keeps(request) {
            let class = self.table.classes.get(request.entry as usize);
            self.results.classes[class as usize].wasted += u128::from(work.0);
        }
    }

    /// Stores the series of states of each layer.
    pub fn add_stage_result(&mut self, result: Option<StageResult>) {
        self.results.stage_results.extend(result);
    }

    pub fn set_states(&mut self, states: Vec<StateSeries>) {
        for (layer, states) in self.results.layers.iter_mut().zip(states) {
            layer.states = states.finish();
        }
    }

    pub fn set_services(&mut self, services: Vec<ServiceResults>) {
        self.results.services = services;
    }

    /// At least this many attempts are in the backend's queue at `now`, which never decreases.
    pub fn queued_at(&mut self, now: Nanos) -> u64 {
        let started = self.queue_marks.partition_point(|mark| mark.0 <= now);
        self.queue_marks.drain(..started);
        (self.queue_marks.front()).map_or(0, |mark| self.served - mark.1)
    }

    /// Fails once the run has outgrown what can be measured.
    pub fn check_limits(&self) -> anyhow::Result<()> {
        if let Some(time) = self.results.timeline.overflow {
            bail!(
                "the work goes on until {} or later, which is more than the limit of {} timeline rows: choose a longer `bin`",
                time.rounded(),
                grouped(MAX_ROWS)
            );
        }
        for span in &self.results.settings.peak_spans {
            let has_peak = |in_cost| self.results.peak(span.length, in_cost).is_some();
            ensure!(
                has_peak(false) && has_peak(true),
                "more than the limit of {} releases fall within {}: choose shorter `peak_spans`",
                grouped(MAX_IN_SPAN as u64),
                span.label
            );
        }
        Ok(())
    }

    /// Bounds the memory of all recorders of a run, which have every event before `until`. Each
    /// keeps the detail around the worst burst of them all, for a chart that compares them.
    pub fn prune(mut recorders: Vec<&mut Self>, until: Nanos) -> anyhow::Result<()> {
        let worst = worst_burst(recorders.iter().map(|recorder| &recorder.results));
        let focus = worst.map_or(until, |(_, burst)| burst.last);
        let mut held = 0;
        for Self { results, .. } in &mut recorders {
            results.limit_usage.prune(focus, until);
            held += results.peaks.held();
        }
        ensure!(
            held <= MAX_IN_ALL_SPANS,
            "the `peak_spans` of all policies hold more than the limit of {} releases: choose shorter ones",
            grouped(MAX_IN_ALL_SPANS as u64)
        );
        Ok(())
    }

    /// Ends a run. `demand` has the measured requests of each client.
    pub fn finish(recorders: Vec<Self>, demand: Counters, traffic: &Traffic, seed: u64) -> Results {
        let steps = recorders.iter().map(|own| own.results.timeline.step());
        let step = steps.max().unwrap_or_default();
        let class_of = (traffic.table.class_names.len() > 1).then(|| traffic.client_classes());
        let class_of = |client| class_of.as_ref().map_or(0, |class_of| class_of(client));
        let finish = |mut recorder: Self| {
            recorder.count_clients(&demand, class_of);
            recorder.into_results(step)
        };
        let policies: Vec<_> = recorders.into_par_iter().map(finish).collect();
        Results {
            seed,
            worst: worst_burst(policies.iter()),
            policies,
            demand,
        }
    }

    fn count_clients(&mut self, demand: &Counters, class_of: impl Fn(ClientId) -> Class) {
        let (clients, classes) = (&self.results.clients, &mut self.results.classes);
        let shared =
            (!self.filter.is_scoped() && !self.results.settings.has_closed_loop).then_some(demand);
        if let Some(demand) = shared.or(clients.of(Event::Offered)) {
            for client in demand.counted() {
                let class = &mut classes[class_of(client) as usize];
                class.clients += 1;
                class.clients_hit += u64::from(clients.is_hit(client));
            }
        }
        for (&defence, stopped) in &self.stopped {
            for client in stopped.counted() {
                classes[class_of(client) as usize].clients_stopped[defence as usize] += 1;
            }
        }
    }

    fn into_results(self, step: Nanos) -> PolicyResults {
        let mut results = self.results;
        for (index, class) in (0..).zip(&mut results.classes) {
            class.latency.sort();
            class.degraded_latency.sort();
            for layer in &results.layers {
                let count = |event| layer.count(event, Some(index));
                if let Some(defence) = layer.defence {
                    class.attempts_stopped[defence as usize] +=
                        count(LayerEvent::Delayed) + count(LayerEvent::Rejected);
                }
            }
        }
        results.total = results.classes.iter().sum();
        if let Some(members) = self.members {
            members.count(&mut results.classes);
        }
        let to_working_time =
            results.settings.measured_length().0 as f64 / results.working_time().0 as f64;
        results
            .services
            .iter_mut()
            .for_each(|service| service.utilization *= to_working_time);
        results.timeline.coarsen(step);
        results.peaks.free();
        results
    }
}

/// The burst that is furthest over its own limit, or the largest if there is no limit, with the
/// index of its policy.
fn worst_burst<'a>(policies: impl Iterator<Item = &'a PolicyResults>) -> Option<(usize, Burst)> {
    let bursts = policies.enumerate().filter_map(|(index, policy)| {
        let burst = policy.limit_peak().filter(|burst| burst.amount > 0)?;
        Some(((policy.limit_ratio(), burst.amount), (index, burst)))
    });
    let worst = bursts.reduce(|worst, next| if next.0 > worst.0 { next } else { worst });
    worst.map(|(_, worst)| worst)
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
                let found: u32 = rows.iter().map(|&row| u32::from(row == class)).sum();
                if found > 0 {
                    count(class, found.into());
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
