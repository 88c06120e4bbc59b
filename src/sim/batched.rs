//! Layers and a server that take a whole batch at once, which is several times faster.
//!
//! This is possible as long as no verdict depends on how an earlier attempt ended.

use std::ops::Range;

use itertools::Itertools;

use super::service_times::DrawnServiceTimes;
use super::stages::FifoServer;
use super::{Action, Call, Context, Layer, Outcome, Overrun};
use crate::collections::Column;
use crate::collections::Wheel;
use crate::limiter::{BatchVerdicts, Verdict};
use crate::metrics::{Event, LayerEvent, Recorder};
use crate::request::{Batch, Request, RequestTable};
use crate::units::Cost;
use crate::units::Nanos;

/// The requests in a batch: enough to hide the cost of each step, and few enough to stay in the cache.
pub(super) const BATCH: usize = 8_192;

/// The rows for which `is_wanted` is true.
fn rows_where(len: usize, rows: &mut Vec<u32>, is_wanted: impl Fn(usize) -> bool) -> &[u32] {
    rows.resize(len, 0);
    let mut kept = 0;
    for row in 0..len {
        rows[kept] = row as u32;
        kept += usize::from(is_wanted(row));
    }
    &rows[..kept]
}

/// Of the `ended` attempts, counts those whose wait lasted to the run's duration as its backlog.
fn record_backlog(ended: &Batch, waited_until: &[Nanos], recorder: &mut Recorder) {
    let is_late = |time: &Nanos| *time >= recorder.duration();
    if waited_until
        .iter()
        .fold(false, |any, time| any | is_late(time))
    {
        let late = ended
            .iter()
            .zip(waited_until)
            .filter(|(_, time)| is_late(time));
        recorder.record(
            Event::Backlogged,
            &late.map(|(request, _)| request).collect(),
        );
    }
}

/// The limits of one layer.
struct Limits {
    /// The layer's indices among the policy's limits.
    rows: Range<usize>,
    /// For each request of the batch, the limit that decided it. It is empty if the layer has one
    /// limit.
    by_request: Vec<usize>,
}

impl Limits {
    /// Records an event of the `requests` that stood at these `places` in the batch.
    fn record(
        &self,
        event: LayerEvent,
        requests: &Batch,
        places: impl Iterator<Item = u32>,
        recorder: &mut Recorder,
    ) {
        if self.rows.len() == 1 {
            return recorder.record_layer(self.rows.start, event, requests);
        }
        let limits = places.map(|place| self.by_request[place as usize]);
        for (limit, requests) in limits.zip(requests.iter()).into_group_map() {
            recorder.record_layer(
                self.rows.start + limit,
                event,
                &requests.into_iter().collect(),
            );
        }
    }
}

/// A layer, and the requests that it is holding back.
pub struct BatchLayer<'a> {
    pub layer: Layer<'a>,
    limits: Limits,
    is_last: bool,
    table: &'a RequestTable,
    waiting: Wheel<Request>,
    /// An empty context. A batchable stage is passed one, but does not use it.
    context: Context,
    // The rest are buffers, kept to save allocations.
    costs: Column<Cost>,
    verdicts: BatchVerdicts,
    rows: Vec<u32>,
    picked: Batch,
    admitted: Batch,
    leaving: Vec<Request>,
    released: Batch,
}

impl<'a> BatchLayer<'a> {
    pub fn new(
        layer: Layer<'a>,
        limits: Range<usize>,
        is_last: bool,
        table: &'a RequestTable,
    ) -> Self {
        Self {
            layer,
            limits: Limits {
                rows: limits,
                by_request: Vec::new(),
            },
            is_last,
            table,
            waiting: Wheel::default(),
            context: Context::default(),
            costs: Column::default(),
            verdicts: BatchVerdicts::default(),
            rows: Vec::new(),
            picked: Batch::default(),
            admitted: Batch::default(),
            leaving: Vec::new(),
            released: Batch::default(),
        }
    }

    /// How far time can go on before the layer has released about a batch, if it holds any.
    pub fn next_stop(&self) -> Option<Nanos> {
        self.waiting.next_stop(2 * BATCH)
    }

    fn decide(&mut self, batch: &Batch) {
        self.costs.look_up(&self.table.costs, &batch.entries);
        if self
            .layer
            .stage
            .on_batch(batch, &self.costs, &mut self.verdicts)
        {
            return;
        }
        self.limits.by_request.clear();
        self.verdicts.fill(batch.len(), |row| {
            let call = Call::first(batch.get(row), self.costs.get(row));
            let action = self.layer.on_request(&call, &mut self.context);
            if self.limits.rows.len() > 1 {
                self.limits
                    .by_request
                    .push(std::mem::take(&mut self.context.limit).into());
            }
            match action {
                Action::Forward => Verdict::AT_ONCE,
                Action::Delay(wait) => Verdict::Admit(wait),
                Action::Reject(refusal) => Verdict::Reject(refusal),
                action => panic!("a batchable stage answered {action:?}"),
            }
        });
    }

    /// Decides on `batch`, and returns what leaves the layer up to the instant `until`.
    pub fn process<'b>(
        &'b mut self,
        batch: &'b Batch,
        until: Nanos,
        recorder: &mut Recorder,
    ) -> Result<&'b Batch, Overrun> {
        self.decide(batch);
        let BatchVerdicts {
            admitted,
            waits,
            rejected,
            any_wait,
        } = &self.verdicts;

        let rejected_rows = rejected.iter().copied();
        let rejected = self.picked.view(batch, rejected);
        recorder.record(Event::Rejected, rejected);
        recorder.record(Event::Failed, rejected);
        self.limits
            .record(LayerEvent::Rejected, rejected, rejected_rows, recorder);
        if self.limits.rows.start > 0 {
            record_backlog(rejected, &rejected.times, recorder);
        }

        let delayed_rows = admitted
            .iter()
            .zip(waits)
            .filter_map(|(&row, &wait)| (wait > Nanos::ZERO).then_some(row));
        let admitted = self.admitted.view(batch, admitted);
        let len = if *any_wait { admitted.len() } else { 0 };
        let mut delayed = self.picked.view(
            admitted,
            rows_where(len, &mut self.rows, |row| waits[row] > Nanos::ZERO),
        );
        self.limits
            .record(LayerEvent::Delayed, delayed, delayed_rows, recorder);
        if self.is_last {
            if self.limits.rows.start > 0 {
                let has_waited = |row: usize| {
                    (waits[row] > Nanos::ZERO) | (admitted.ages.get(row) > Nanos::ZERO)
                };
                delayed = self.picked.view(
                    admitted,
                    rows_where(admitted.len(), &mut self.rows, has_waited),
                );
            }
            recorder.record(Event::Admitted, admitted);
            recorder.record(Event::Delayed, delayed);
        }
        if !any_wait && self.waiting.len() == 0 {
            return Ok(admitted);
        }

        self.waiting.turn(until, &mut self.leaving);
        for (row, &wait) in waits.iter().enumerate() {
            let request = admitted.get(row);
            let release = Overrun::check_time(request.at.saturating_add(wait))?;
            self.waiting
                .put(request.seen_at(release), &mut self.leaving);
        }
        Overrun::check_backlog(self.waiting.len(), until, || None)?;
        Ok(self.picked.sorted(self.released.take(&mut self.leaving)))
    }
}

/// The backend, for clients that neither give up nor try again.
pub struct BatchServer<'a> {
    server: FifoServer<'a>,
    table: &'a RequestTable,
    pub service_times: DrawnServiceTimes,
    starts: Vec<Nanos>,
    outcomes: Vec<Outcome>,
    ended: Batch,
    rows: Vec<u32>,
    picked: Batch,
}

impl<'a> BatchServer<'a> {
    pub fn new(
        server: FifoServer<'a>,
        service_times: DrawnServiceTimes,
        table: &'a RequestTable,
    ) -> Self {
        Self {
            server,
            table,
            service_times,
            starts: Vec::new(),
            outcomes: Vec::new(),
            ended: Batch::default(),
            rows: Vec::new(),
            picked: Batch::default(),
        }
    }

    pub fn serve(&mut self, released: &Batch, recorder: &mut Recorder) -> Result<(), Overrun> {
        recorder.record(Event::Released, released);
        if self.server.is_instant() {
            recorder.record(Event::Succeeded, released);
            if released
                .times
                .last()
                .is_some_and(|&last| last >= recorder.duration())
            {
                record_backlog(released, &released.times, recorder);
            }
            return Ok(());
        }
        let (latest, all_succeeded) = self.work_on(released);
        Overrun::check_time(latest)?;
        let (starts, outcomes, ended) = (&self.starts, &self.outcomes, &self.ended);
        recorder.record_work(starts, &ended.times);
        if latest >= recorder.duration() {
            record_backlog(ended, starts, recorder);
        }
        if all_succeeded {
            recorder.record(Event::Succeeded, ended);
            return Ok(());
        }
        for (outcome, event) in [
            (Outcome::Success, Event::Succeeded),
            (Outcome::Dropped, Event::Dropped),
            (Outcome::Error, Event::Errored),
        ] {
            let rows = rows_where(ended.len(), &mut self.rows, |row| outcomes[row] == outcome);
            let batch = self.picked.view(ended, rows);
            recorder.record(event, batch);
            if outcome != Outcome::Success {
                recorder.record(Event::Failed, batch);
            }
            if outcome == Outcome::Error {
                for (request, &row) in batch.iter().zip(rows) {
                    recorder.record_waste(request, request.at - starts[row as usize]);
                }
            }
        }
        Ok(())
    }

    /// Fills `starts`, `outcomes` and `ended`. Returns the last finish, and whether all succeeded.
    #[inline(never)]
    fn work_on(&mut self, released: &Batch) -> (Nanos, bool) {
        let len = released.len();
        self.starts.resize(len, Nanos::ZERO);
        self.outcomes.resize(len, Outcome::Success);
        self.ended.times.resize(len, Nanos::ZERO);
        let (mut latest, mut all_succeeded) = (Nanos::ZERO, true);
        let outputs = self
            .starts
            .iter_mut()
            .zip(&mut self.ended.times)
            .zip(&mut self.outcomes);
        for ((row, &now), ((start, finish), outcome)) in
            released.times.iter().enumerate().zip(outputs)
        {
            let cost = || self.table.costs.get(released.entries.get(row) as usize);
            let work =
                self.server
                    .serve(now, released.numbers.get(row), 0, cost, &self.service_times);
            (*start, *finish, *outcome) = (work.start, work.finish, work.outcome);
            latest = latest.max(work.finish);
            all_succeeded &= work.outcome == Outcome::Success;
        }
        let spans = self.ended.times.iter().zip(&released.times).enumerate();
        (self.ended.ages.refill())
            .extend(spans.map(|(row, (&finish, &now))| finish - now + released.ages.get(row)));
        self.ended.clients.clone_from(&released.clients);
        self.ended.entries.clone_from(&released.entries);
        self.ended.shuffled = true;
        (latest, all_succeeded)
    }
}
