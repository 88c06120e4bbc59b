//! People in browsers: page loads at random times, each a quick run of requests.

use std::num::NonZeroU16;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use rand::RngExt;
use schemars::JsonSchema;
use serde::Deserialize;

use super::poisson::{MeanRate, PoissonTimes, exponential};
use super::shape::{Config, Shape, checked, seconds};
use crate::collections::{Timed, Wheel, sorted_rows};
use crate::config::Invalid;
use crate::request::ClientId;
use crate::rng::Seed;
use crate::traffic::Load;
use crate::traffic::stream::{Arrivals, ClientPicker, Stream};
use crate::units::{Nanos, Rate};

/// Page loads at random times, each a quick run of requests from one client.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Browse {
    /// Requests, not pages, from all clients together.
    rate: Rate,
    /// The mean number of requests in a page load: 6 by default.
    per_page: Option<NonZeroU16>,
    /// The mean gap between the requests of a page load: 40ms by default.
    gap: Option<Nanos>,
}

impl Browse {
    /// The most requests that can wait in memory for their time.
    const MAX_LOADING: f64 = 2e7;

    /// About this many requests are drawn and sorted together.
    const CHUNK: usize = 4_096;

    fn per_page(&self) -> u32 {
        self.per_page.map_or(6, |count| count.get().into())
    }

    fn gap(&self) -> Nanos {
        self.gap.unwrap_or(Nanos::from_millis(40))
    }
}

impl Config for Browse {
    fn shape(self, _: &Path) -> Result<impl Shape + 'static, Invalid> {
        let page_length = self.gap().as_secs_f64() * f64::from(self.per_page() - 1);
        let loading = MeanRate::of(self.rate, "rate")?.0 * page_length;
        let cause = "more than 20,000,000 requests would belong to pages that are still loading";
        Invalid::unless(loading <= Self::MAX_LOADING, "gap", cause).map(|()| self)
    }
}

/// One request of a page load.
struct PageRequest {
    at: Nanos,
    client: ClientId,
}

impl Timed for PageRequest {
    #[inline]
    fn due(&self) -> Nanos {
        self.at
    }
}

impl Shape for Browse {
    fn scaled(&self, load: Load) -> Result<Arc<dyn Shape>, Invalid> {
        checked(Self {
            rate: load.rate(self.rate)?,
            ..*self
        })
    }

    fn stream<'a>(
        &'a self,
        active: Range<Nanos>,
        mut picker: ClientPicker<'a>,
        seed: Seed,
    ) -> Box<dyn Stream + 'a> {
        let (per_page, gap) = (self.per_page(), self.gap().0 as f64);
        let rate = MeanRate(self.rate.per_second() / f64::from(per_page));
        let mut pages = PoissonTimes::new(active.clone(), rate, seed.stream());
        let mut rng = seed.named("pages").stream();
        let (mut loading, entry) = (Wheel::default(), picker.first_entry);
        let chunks = std::iter::from_fn(move || {
            let together = Self::CHUNK.div_ceil(per_page as usize);
            let starts: Vec<Nanos> = pages.by_ref().take(together).collect();
            let until = (starts.last().copied()).or_else(|| loading.next_stop(Self::CHUNK))?;
            let (mut due, mut senders) = (Vec::new(), Vec::new());
            loading.turn(until, &mut due);
            picker.draw(starts.len(), &mut senders);
            for (mut at, client) in starts.into_iter().zip(senders) {
                // Requests past the end are drawn too, so that a shorter run has the same draws.
                for _ in 0..rng.random_range(1..2 * per_page) {
                    if at < active.end {
                        loading.put(PageRequest { at, client }, &mut due);
                    }
                    at = at.saturating_add(exponential(&mut rng, gap));
                }
            }
            let times: Vec<Nanos> = due.iter().map(PageRequest::due).collect();
            let arrival = move |row| {
                let PageRequest { at, client } = due[row as usize];
                (at, client, entry)
            };
            Some(sorted_rows(&times).into_iter().map(arrival))
        });
        Box::new(Arrivals(chunks.flatten()))
    }

    fn is_steady(&self) -> bool {
        true
    }

    fn expected(&self, active: Range<Nanos>) -> f64 {
        self.rate.per_second() * seconds(&active)
    }
}
