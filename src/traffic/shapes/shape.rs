//! What every shape of synthetic traffic implements, and arithmetic that several share.

use std::fmt::Debug;
use std::num::NonZeroU64;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::config::Invalid;
use crate::rng::Seed;
use crate::traffic::stream::{ClientPicker, Stream};
use crate::traffic::{Load, TimeDistribution};
use crate::units::Nanos;

/// The pattern in time of a synthetic source's arrivals.
pub trait Shape: Debug + Send + Sync {
    /// Its arrivals within `active`.
    fn stream<'a>(
        &'a self,
        active: Range<Nanos>,
        picker: ClientPicker<'a>,
        seed: Seed,
    ) -> Box<dyn Stream + 'a>;

    /// The same shape with `load` times as many arrivals in the same time.
    fn scaled(&self, load: Load) -> Result<Arc<dyn Shape>, Invalid>;

    /// About how many arrivals there are, to refuse a run that would take too long.
    fn expected(&self, active: Range<Nanos>) -> f64;

    /// About how many steps it takes to draw them, including steps that give no arrival.
    fn steps(&self, active: Range<Nanos>) -> f64 {
        self.expected(active)
    }

    /// About the most arrivals in any one `window`.
    fn peak(&self, active: Range<Nanos>, window: Nanos) -> f64 {
        let end = self
            .end(active.start)
            .map_or(active.end, |end| end.min(active.end));
        within(
            self.expected(active.clone()),
            seconds(&(active.start..end)),
            window,
        )
    }

    /// The instant just after the shape's last arrival, if it ends by itself.
    fn end(&self, _start: Nanos) -> Option<Nanos> {
        None
    }

    /// Whether its mean rate never changes while it sends.
    fn is_steady(&self) -> bool {
        false
    }

    /// Its settings, if its clients wait for each request to end.
    fn closed_loop(&self) -> Option<ClosedLoop> {
        None
    }

    /// The paths that it asks for, where it has several.
    fn paths(&self) -> &[String] {
        &[]
    }

    /// Whether a program sends it, and not a person.
    fn is_bot(&self) -> bool {
        false
    }

    /// The user agent by which a bot declares itself. Without one it poses as a browser.
    fn user_agent(&self) -> Option<&str> {
        None
    }

    /// How many spikes begin within `active`, for a shape that has them.
    fn spikes(&self, _active: Range<Nanos>, _seed: Seed) -> Option<u64> {
        None
    }
}

/// Each client thinks, sends a request, and waits for it to end, retries included.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
pub struct ClosedLoop {
    /// The pause before each request, as a duration or a distribution: none by default.
    #[serde(default)]
    pub think: TimeDistribution,
    /// How many requests all of its clients send together. By default they never stop.
    pub count: Option<NonZeroU64>,
}

/// The keys of a shape, as written.
pub(super) trait Config: DeserializeOwned + JsonSchema {
    /// Checks the keys, and reads any file that they name from the folder `base`.
    fn shape(self, base: &Path) -> Result<impl Shape + 'static, Invalid>;
}

/// Validates settings that name no file, and makes their shape.
pub(super) fn checked(config: impl Config) -> Result<Arc<dyn Shape>, Invalid> {
    Ok(Arc::new(config.shape(Path::new(""))?))
}

/// How many requests fall in one `window`, if `count` of them are spread evenly over `seconds`.
pub(super) fn within(count: f64, seconds: f64, window: Nanos) -> f64 {
    count * (window.as_secs_f64() / seconds).min(1.0)
}

pub(super) fn seconds(span: &Range<Nanos>) -> f64 {
    span.end.saturating_sub(span.start).as_secs_f64()
}
