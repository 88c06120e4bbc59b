//! Events that happen one at a time, gathered into batches for the recorder.

use crate::metrics::{Event, LayerEvent, Recorder};
use crate::request::{Batch, Request};
use crate::units::Nanos;

#[derive(Default)]
pub struct EventBuffer {
    events: [Vec<Request>; Event::ALL.len()],
    layers: Vec<[Vec<Request>; LayerEvent::ALL.len()]>,
    starts: Vec<Nanos>,
    finishes: Vec<Nanos>,
    waste: Vec<(Request, Nanos)>,
    batch: Batch,
}

impl EventBuffer {
    pub fn new(layers: usize) -> Self {
        Self {
            layers: vec![Default::default(); layers],
            ..Self::default()
        }
    }

    #[inline]
    pub fn record(&mut self, event: Event, request: Request) {
        self.events[event as usize].push(request);
    }

    #[inline]
    pub fn record_layer(&mut self, layer: usize, event: LayerEvent, request: Request) {
        self.layers[layer][event as usize].push(request);
    }

    #[inline]
    pub fn record_work(&mut self, start: Nanos, finish: Nanos) {
        self.starts.push(start);
        self.finishes.push(finish);
    }

    pub fn record_waste(&mut self, request: Request, work: Nanos) {
        self.waste.push((request, work));
    }

    pub fn flush(&mut self, recorder: &mut Recorder) {
        for (event, requests) in Event::ALL.into_iter().zip(&mut self.events) {
            recorder.record(event, self.batch.take_unnumbered(requests));
        }
        for (layer, events) in self.layers.iter_mut().enumerate() {
            for (event, requests) in LayerEvent::ALL.into_iter().zip(events) {
                recorder.record_layer(layer, event, self.batch.take_unnumbered(requests));
            }
        }
        recorder.record_work(&self.starts, &self.finishes);
        self.starts.clear();
        self.finishes.clear();
        for (request, work) in self.waste.drain(..) {
            recorder.record_waste(request, work);
        }
    }
}
