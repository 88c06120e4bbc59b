//! Counts and logs one stretch of steps on another core, while the next is being taken.

use std::io;

use super::decisions::Transcript;
use super::{Decision, Log};
use crate::metrics::EventBuffer;
use crate::metrics::Recorder;

pub struct Scribe<'a> {
    events: EventBuffer,
    decisions: Vec<Decision>,
    log: Option<Log<'a>>,
}

impl<'a> Scribe<'a> {
    pub fn new(layers: usize, log: Option<Log<'a>>) -> Self {
        Self {
            events: EventBuffer::new(layers),
            decisions: Vec::new(),
            log,
        }
    }

    /// Takes what has happened since the last time, which must have been recorded.
    pub fn collect(&mut self, events: &mut EventBuffer, transcript: Option<&mut Transcript>) {
        std::mem::swap(&mut self.events, events);
        if let Some(transcript) = transcript {
            transcript.hand_over(&mut self.decisions);
        }
    }

    pub fn record(&mut self, recorder: &mut Recorder) -> io::Result<()> {
        self.events.flush(recorder);
        (self.log.as_mut()).map_or(Ok(()), |log| self.decisions.drain(..).try_for_each(log))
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
