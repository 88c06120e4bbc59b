//! Events that happen one at a time, gathered into batches for the recorder.

use crate::collections::overwrite_and_clear;
use crate::metrics::{Event, LayerEvent, Recorder};
use crate::request::{Batch, Request};
use crate::units::Nanos;

#[derive(Default)]
pub struct EventBuffer {
    events: [Vec<Request>; Event::ALL.len()],
    layers: Vec<[Vec<Request>; LayerEvent::ALL.len()]>,
    /// The releases from this index on are admissions too, and are not yet listed as such.
    admitted_from: usize,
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
        if event == Event::Released {
            self.list_admissions();
            self.admitted_from += 1;
        }
        self.events[event as usize].push(request);
    }

    /// Records that an attempt passes the last layer and reaches the backend at the same instant.
    #[inline]
    pub fn record_admission_and_release(&mut self, request: Request) {
        self.events[Event::Released as usize].push(request);
    }

    fn list_admissions(&mut self) {
        let lists = [Event::Admitted, Event::Released].map(|event| event as usize);
        let [admitted, released] = (self.events.get_disjoint_mut(lists)).expect("two events");
        admitted.extend_from_slice(&released[self.admitted_from..]);
        self.admitted_from = released.len();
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
        let are_all_admissions = self.admitted_from == 0;
        if !are_all_admissions {
            self.list_admissions();
            self.admitted_from = 0;
        }
        for (event, requests) in Event::ALL.into_iter().zip(&mut self.events) {
            let batch = self.batch.copy_unnumbered(requests);
            overwrite_and_clear(requests);
            if event == Event::Released && are_all_admissions {
                recorder.record(Event::Admitted, batch);
            }
            recorder.record(event, batch);
        }
        for (layer, events) in self.layers.iter_mut().enumerate() {
            for (event, requests) in LayerEvent::ALL.into_iter().zip(events) {
                recorder.record_layer(layer, event, self.batch.copy_unnumbered(requests));
                overwrite_and_clear(requests);
            }
        }
        recorder.record_work(&self.starts, &self.finishes);
        overwrite_and_clear(&mut self.starts);
        overwrite_and_clear(&mut self.finishes);
        for &(request, work) in &self.waste {
            recorder.record_waste(request, work);
        }
        overwrite_and_clear(&mut self.waste);
    }
}
