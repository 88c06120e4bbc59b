//! What each service of a policy did: its calls, and where their time went.

use std::num::NonZeroU32;
use std::ops::Range;

use super::{CallResult, CallSeries, FinishedCall, Latency};
use crate::collections::overwrite_and_clear;
use crate::units::Nanos;

#[derive(Debug, Clone, Default)]
pub struct ServiceResults {
    pub name: String,
    /// Includes the degraded calls.
    pub succeeded: u64,
    pub errors: u64,
    /// Includes the rejected calls.
    pub dropped: u64,
    pub rejected: u64,
    /// The calls, of any result, whose caller had stopped waiting.
    pub abandoned: u64,
    /// The calls that the direct caller sent as a retry or a hedge.
    pub retries: u64,
    /// The calls that would not have come without a retry or a hedge, here or further up.
    pub repeats: u64,
    /// The time from arrival to answer of the calls that succeeded.
    pub latency: Latency,
    /// Nanoseconds that the calls which succeeded spent in the queue, and in the service's own work.
    pub queued: u128,
    pub worked: u128,
    /// Nanoseconds of work whose result no user got.
    pub wasted: u128,
    /// The share of the workers' time in which they were working, or blocked on a call.
    pub utilization: f64,
    /// All calls over time, including those that are not measured.
    pub series: CallSeries,
}

impl ServiceResults {
    pub fn calls(&self) -> u64 {
        self.succeeded + self.errors + self.dropped
    }

    /// How many calls it got for each that it would have got without retries and hedges.
    pub fn amplification(&self) -> Option<f64> {
        let first_tries = self.calls() - self.repeats;
        (first_tries > 0).then(|| self.calls() as f64 / first_tries as f64)
    }
}

/// What has happened at the services, each with the index of its service, until it is recorded.
#[derive(Debug, Default)]
pub struct ServiceEvents {
    pub calls: Vec<FinishedCall>,
    /// The spans in which a worker was busy, other than those that `calls` has.
    pub busy: Vec<(usize, Range<Nanos>)>,
    /// When a user's request arrived, and work for it that was wasted.
    pub waste: Vec<(usize, Nanos, Nanos)>,
}

impl ServiceEvents {
    /// Also shows each span in which a worker was busy to `on_busy`.
    pub fn flush(
        &mut self,
        recorders: &mut [ServiceRecorder],
        mut on_busy: impl FnMut(usize, &Range<Nanos>),
    ) {
        for call in &self.calls {
            let (service, span) = (usize::from(call.service), call.started..call.ended);
            let recorder = &mut recorders[service];
            recorder.record(call);
            if call.held_worker {
                on_busy(service, &span);
                recorder.record_busy(span);
            }
        }
        for (service, span) in &self.busy {
            on_busy(*service, span);
            recorders[*service].record_busy(span.clone());
        }
        for &(service, request_arrived, work) in &self.waste {
            recorders[service].record_waste(request_arrived, work);
        }
        overwrite_and_clear(&mut self.calls);
        overwrite_and_clear(&mut self.busy);
        overwrite_and_clear(&mut self.waste);
        recorders
            .iter_mut()
            .for_each(ServiceRecorder::count_latencies);
    }
}

#[derive(Debug)]
pub struct ServiceRecorder {
    results: ServiceResults,
    workers: NonZeroU32,
    measured: Range<Nanos>,
    busy: u128,
    /// The times of the latest successes. Counting them in a loop of their own is much quicker,
    /// because the waits for the histogram's memory then overlap.
    latencies: Vec<Nanos>,
}

impl ServiceRecorder {
    pub fn new(name: String, workers: NonZeroU32, measured: Range<Nanos>) -> Self {
        Self {
            results: ServiceResults {
                name,
                series: CallSeries::new(measured.end),
                ..ServiceResults::default()
            },
            workers,
            measured,
            busy: 0,
            latencies: Vec::new(),
        }
    }

    #[inline]
    fn record(&mut self, call: &FinishedCall) {
        self.results.series.record(call);
        if call.request_arrived < self.measured.start {
            return;
        }
        let (results, wait) = (&mut self.results, call.started - call.arrived);
        match call.result {
            CallResult::Succeeded | CallResult::Degraded => {
                results.queued += u128::from(wait.0);
                results.worked += u128::from(call.work.0);
                self.latencies.push(call.ended - call.arrived);
            }
            CallResult::Error => results.errors += 1,
            CallResult::Dropped | CallResult::Rejected => results.dropped += 1,
        }
        if call.is_routine() {
            return;
        }
        results.rejected += u64::from(call.result == CallResult::Rejected);
        results.abandoned += u64::from(call.abandoned);
        results.retries += u64::from(call.is_retry);
        results.repeats += u64::from(call.is_repeat);
    }

    fn count_latencies(&mut self) {
        self.results.succeeded += self.latencies.len() as u64;
        let times = self.latencies.drain(..);
        self.results.latency.extend(times.map(|time| (time, 1)));
    }

    #[inline]
    fn record_busy(&mut self, span: Range<Nanos>) {
        let (start, end) = (
            span.start.max(self.measured.start),
            span.end.min(self.measured.end),
        );
        self.busy += u128::from(end.saturating_sub(start).0);
    }

    fn record_waste(&mut self, request_arrived: Nanos, work: Nanos) {
        if request_arrived >= self.measured.start {
            self.results.wasted += u128::from(work.0);
        }
    }

    pub fn finish(mut self) -> ServiceResults {
        self.results.latency.sort();
        let capacity = u128::from(self.workers.get())
            * u128::from((self.measured.end - self.measured.start).0);
        ServiceResults {
            utilization: self.busy as f64 / capacity as f64,
            ..self.results
        }
    }
}
