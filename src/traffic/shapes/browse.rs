//! People in browsers: page loads at random times, each a quick run of requests.

use std::num::NonZeroU16;
use std::ops::Range;
use std::path::Path;

use rand::RngExt;
use schemars::JsonSchema;
use serde::Deserialize;

use super::poisson::{Pace, Scattered, exponential};
use super::{Config, Shape, seconds};
use crate::collections::{Timed, Wheel, sorted_rows};
use crate::config::Invalid;
use crate::request::ClientId;
use crate::rng::Seed;
use crate::traffic::stream::{ClientPicker, Scripted, Stream};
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
    const MAX_LOADING: f64 = 2e7;

    /// About this many requests are drawn and sorted together.
    const STRETCH: usize = 4_096;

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
        let loading = Pace::of(self.rate, "rate")?.0 * page_length;
        let cause = "more than 20,000,000 requests would belong to pages that are still loading";
        Invalid::unless(loading <= Self::MAX_LOADING, "gap", cause).map(|()| self)
    }
}

/// One request of a page load.
struct Part {
    at: Nanos,
    client: ClientId,
}

impl Timed for Part {
    #[inline(always)]
    fn due(&self) -> Nanos {
        self.at
    }
}

impl Shape for Browse {
    fn is_steady(&self) -> bool {
        true
    }

    fn stream(
        &self,
        active: Range<Nanos>,
        mut picker: ClientPicker,
        seed: Seed,
    ) -> Box<dyn Stream + '_> {
        let (per_page, gap) = (self.per_page(), self.gap().0 as f64);
        let pace = Pace(self.rate.per_second() / f64::from(per_page));
        let mut pages = Scattered::new(active.clone(), pace, seed.stream());
        let mut rng = seed.named("pages").stream();
        let (mut loading, kind) = (Wheel::default(), picker.first_kind);
        let stretches = std::iter::from_fn(move || {
            let together = Self::STRETCH.div_ceil(per_page as usize);
            let starts: Vec<Nanos> = pages.by_ref().take(together).collect();
            let until = (starts.last().copied()).or_else(|| loading.next_stop(Self::STRETCH))?;
            let (mut due, mut senders) = (Vec::new(), Vec::new());
            loading.turn(until, &mut due);
            picker.draw(starts.len(), &mut senders);
            for (mut at, client) in starts.into_iter().zip(senders) {
                // Parts past the end are drawn too, so that a shorter run starts in the same way.
                for _ in 0..rng.random_range(1..2 * per_page) {
                    if at < active.end {
                        loading.put(Part { at, client }, &mut due);
                    }
                    at = at.saturating_add(exponential(&mut rng, gap));
                }
            }
            let times: Vec<Nanos> = due.iter().map(Part::due).collect();
            let arrival = move |row| {
                let Part { at, client } = due[row as usize];
                (at, client, kind)
            };
            Some(sorted_rows(&times).into_iter().map(arrival))
        });
        Box::new(Scripted(stretches.flatten()))
    }

    fn expected(&self, active: Range<Nanos>) -> f64 {
        self.rate.per_second() * seconds(&active)
    }
}
