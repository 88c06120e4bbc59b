//! Clients that each wait for one request to end before they send the next, as a batch job does.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::shape::{ClosedLoop, Config, Shape};
use crate::config::Invalid;
use crate::rng::Seed;
use crate::traffic::stream::{ClientPicker, Stream};
use crate::traffic::{Load, MAX_REQUESTS};
use crate::units::{Nanos, grouped};

impl Config for ClosedLoop {
    fn shape(self, _: &Path) -> Result<impl Shape + 'static, Invalid> {
        let is_within_limit = self.count.is_none_or(|count| count.get() <= MAX_REQUESTS);
        let cause = format!("a run can have at most {} requests", grouped(MAX_REQUESTS));
        Invalid::unless(is_within_limit, "count", cause).map(|()| self)
    }
}

impl Shape for ClosedLoop {
    /// A load multiplies its `clients`, which are among the keys of every source.
    fn scaled(&self, _: Load) -> Result<Arc<dyn Shape>, Invalid> {
        Ok(Arc::new(*self))
    }

    /// Its arrivals depend on the policy, so the engine makes them.
    fn stream<'a>(
        &'a self,
        _: Range<Nanos>,
        picker: ClientPicker<'a>,
        _: Seed,
    ) -> Box<dyn Stream + 'a> {
        picker.stream_at(std::iter::empty())
    }

    /// Without a `count`, the number is known only after the run, so this gives the least: one
    /// request.
    fn expected(&self, active: Range<Nanos>) -> f64 {
        if active.is_empty() {
            0.0
        } else {
            self.count.map_or(1.0, |count| count.get() as f64)
        }
    }

    /// The real end is known only after a run.
    fn end(&self, start: Nanos) -> Option<Nanos> {
        self.count.map(|_| start + Nanos(1))
    }

    fn is_steady(&self) -> bool {
        self.count.is_none()
    }

    fn closed_loop(&self) -> Option<ClosedLoop> {
        Some(*self)
    }
}
