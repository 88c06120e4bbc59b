//! Records the events and decisions of one part of a run on another core, while the next part is
//! simulated.

use std::io;

use super::decisions::{ClosedDecisions, PendingDecisions};
use super::{BACKEND, Context, Log};
use crate::metrics::{EventBuffer, Recorder, ServiceEvents, ServiceRecorder};

pub(super) struct BackgroundRecorder<'a> {
    events: EventBuffer,
    service_events: ServiceEvents,
    /// A recorder for each service. It is empty if the backend is a single first-in, first-out
    /// pool.
    pub services: Vec<ServiceRecorder>,
    decisions: ClosedDecisions,
    log: Option<Log<'a>>,
}

impl<'a> BackgroundRecorder<'a> {
    /// Also gives `context` the buffers that it fills for a policy with so many `layers`.
    pub fn new(layers: usize, log: Option<Log<'a>>, context: &mut Context) -> Self {
        context.events = EventBuffer::new(layers);
        context.decisions = log.is_some().then(PendingDecisions::default);
        Self {
            events: EventBuffer::new(layers),
            service_events: ServiceEvents::default(),
            services: Vec::new(),
            decisions: ClosedDecisions::default(),
            log,
        }
    }

    /// Takes what has happened since the last call. What it took then must have been recorded.
    pub fn collect(&mut self, context: &mut Context) {
        std::mem::swap(&mut self.events, &mut context.events);
        std::mem::swap(&mut self.service_events, &mut context.service_events);
        if let Some(pending) = &mut context.decisions {
            std::mem::swap(&mut self.decisions, &mut pending.closed);
        }
    }

    pub fn record(&mut self, recorder: &mut Recorder) -> io::Result<()> {
        self.service_events
            .flush(&mut self.services, |service, busy| {
                if service == BACKEND {
                    self.events.record_work(busy.start, busy.end);
                }
            });
        self.events.flush(recorder);
        (self.log.as_mut()).map_or(Ok(()), |log| self.decisions.write(log))
    }

    pub fn record_during<T>(
        &mut self,
        recorder: &mut Recorder,
        work: impl FnOnce() -> T,
    ) -> io::Result<T> {
        let mut recorded = Ok(());
        let result = rayon::in_place_scope(|scope| {
            scope.spawn(|_| recorded = self.record(recorder));
            work()
        });
        recorded.map(|()| result)
    }
}
