//! What each service of a policy did: its calls, where their time went, and when it gave way, which
//! is when most of its calls began to fail, be abandoned or wait long.

use std::num::NonZeroU32;
use std::ops::Range;

use super::Latency;
use crate::units::Nanos;

/// The run is cut into at most this many steps to find when a service gave way.
const MAX_STEPS: u64 = 512;
/// A call that waits this many times as long as the service works on average is in trouble.
const LONG_WAIT: u64 = 10;
/// A service has given way once half of the calls in a step, and at least this many, are in trouble.
const MIN_TROUBLED: u64 = 5;
/// With replicas, half of one replica's calls are enough, but never fewer than one call in this many.
const MAX_TROUBLED_ONE_IN: u64 = 10;

/// How a service answered a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallResult {
    Succeeded,
    /// Its own work failed, or a call that it made did.
    Error,
    /// Its queue turned the call away, or it skipped the call because nobody waited for it.
    Dropped,
    /// A limiter in front of it turned the call away.
    Rejected,
}

/// One call that a service has answered.
#[derive(Debug, Clone, Copy)]
pub struct FinishedCall {
    pub result: CallResult,
    /// When the user's request arrived, which decides whether the call is measured.
    pub request_arrived: Nanos,
    /// When it reached the service, when it got a worker, and when it was answered.
    pub arrived: Nanos,
    pub started: Nanos,
    pub ended: Nanos,
    pub work: Nanos,
    /// Whether the caller had stopped waiting.
    pub abandoned: bool,
    /// Whether the caller sent it as a retry or a hedge.
    pub is_retry: bool,
    /// Whether it, or any call further up that led to it, was a retry or a hedge.
    pub is_repeat: bool,
}

#[derive(Debug, Clone, Default)]
pub struct ServiceResults {
    pub name: String,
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
    /// When most calls began to fail, be abandoned or wait long, and the step to which that is known.
    pub gave_way: Option<(Nanos, Nanos)>,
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

/// The calls that arrived in one step of the run.
#[derive(Debug, Clone, Copy, Default)]
struct Step {
    calls: u64,
    troubled: u64,
    first_trouble: Option<Nanos>,
}

/// What has happened at the services, each with the index of its service, until it is recorded.
#[derive(Debug, Default)]
pub struct ServiceEvents {
    pub calls: Vec<(usize, FinishedCall)>,
    /// The spans in which a worker was busy.
    pub busy: Vec<(usize, Range<Nanos>)>,
    /// When a user's request arrived, and work for it that was wasted.
    pub waste: Vec<(usize, Nanos, Nanos)>,
}

impl ServiceEvents {
    pub fn flush(&mut self, recorders: &mut [ServiceRecorder]) {
        for (service, call) in self.calls.drain(..) {
            recorders[service].record(call);
        }
        for (service, span) in self.busy.drain(..) {
            recorders[service].record_busy(span);
        }
        for (service, request_arrived, work) in self.waste.drain(..) {
            recorders[service].record_waste(request_arrived, work);
        }
    }
}

#[derive(Debug)]
pub struct ServiceRecorder {
    results: ServiceResults,
    workers: NonZeroU32,
    measured: Range<Nanos>,
    /// The service has given way once one in this many calls is in trouble.
    troubled_one_in: u64,
    long_wait: Nanos,
    busy: u128,
    /// A step lasts two to this power of nanoseconds.
    step_bits: u32,
    steps: Vec<Step>,
}

impl ServiceRecorder {
    pub fn new(
        name: String,
        workers: NonZeroU32,
        replicas: u16,
        mean_work: Nanos,
        measured: Range<Nanos>,
    ) -> Self {
        // A step must be long enough to hold several calls of a slow service.
        let step = (measured.end.0.div_ceil(MAX_STEPS))
            .max(mean_work.saturating_mul(LONG_WAIT).min(measured.end).0);
        let step_bits = step.next_power_of_two().ilog2();
        Self {
            results: ServiceResults {
                name,
                ..ServiceResults::default()
            },
            workers,
            troubled_one_in: (2 * u64::from(replicas)).min(MAX_TROUBLED_ONE_IN),
            long_wait: mean_work.saturating_mul(LONG_WAIT),
            busy: 0,
            step_bits,
            steps: vec![Step::default(); (measured.end.0 >> step_bits) as usize + 1],
            measured,
        }
    }

    fn record(&mut self, call: FinishedCall) {
        if call.request_arrived < self.measured.start {
            return;
        }
        let (results, wait) = (&mut self.results, call.started - call.arrived);
        match call.result {
            CallResult::Succeeded => {
                results.succeeded += 1;
                results.queued += u128::from(wait.0);
                results.worked += u128::from(call.work.0);
                results.latency.extend([(call.ended - call.arrived, 1)]);
            }
            CallResult::Error => results.errors += 1,
            CallResult::Dropped | CallResult::Rejected => results.dropped += 1,
        }
        results.rejected += u64::from(call.result == CallResult::Rejected);
        results.abandoned += u64::from(call.abandoned);
        results.retries += u64::from(call.is_retry);
        results.repeats += u64::from(call.is_repeat);
        if let Some(step) = self
            .steps
            .get_mut((call.arrived.0 >> self.step_bits) as usize)
        {
            step.calls += 1;
            if call.result != CallResult::Succeeded || call.abandoned || wait > self.long_wait {
                step.troubled += 1;
                step.first_trouble = Some(
                    step.first_trouble
                        .map_or(call.arrived, |first| first.min(call.arrived)),
                );
            }
        }
    }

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

    /// When the service gave way, if it did so in this step, and how precisely that is known.
    /// Where calls are few, the steps that follow are taken in until there are enough to judge.
    fn gave_way_in(&self, first: usize) -> Option<(Nanos, Nanos)> {
        let at = self.steps[first].first_trouble?;
        let (mut calls, mut troubled) = (0, 0);
        for (count, step) in (1..).zip(&self.steps[first..]) {
            (calls, troubled) = (calls + step.calls, troubled + step.troubled);
            if self.troubled_one_in * troubled < calls {
                break;
            }
            if troubled >= MIN_TROUBLED {
                return Some((at, Nanos(1 << self.step_bits).saturating_mul(count)));
            }
        }
        None
    }

    pub fn finish(mut self) -> ServiceResults {
        self.results.latency.sort();
        let capacity = u128::from(self.workers.get())
            * u128::from((self.measured.end - self.measured.start).0);
        let gave_way = (0..self.steps.len()).find_map(|first| self.gave_way_in(first));
        ServiceResults {
            utilization: self.busy as f64 / capacity as f64,
            gave_way,
            ..self.results
        }
    }
}
