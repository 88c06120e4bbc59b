//! The shapes of synthetic traffic.
//!
//! A new shape is a file that implements [`Config`] and [`Shape`], and a line in [`SHAPES`].

mod browse;
mod burst;
mod closed_loop;
mod crawler;
mod curve;
mod poisson;
mod spikes;
mod steady;

use std::fmt::Debug;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;

pub use closed_loop::ClosedLoop;

use super::Load;
use super::stream::{ClientPicker, Stream};
use crate::config::{Invalid, SpecError, Table};
use crate::rng::Seed;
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

/// The keys of a shape, as written.
trait Config: DeserializeOwned + JsonSchema {
    /// Checks the keys, and reads any file that they name from the folder `base`.
    fn shape(self, base: &Path) -> Result<impl Shape + 'static, Invalid>;
}

/// Reads the rest of a table, whose file names are relative to a folder.
type Reader = fn(&mut Table, &Path) -> Result<Arc<dyn Shape>, SpecError>;

pub struct Registration {
    pub name: &'static str,
    pub read: Reader,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
}

const fn register<C: Config>(name: &'static str) -> Registration {
    Registration {
        name,
        read: |table, base| match table.finish::<C>()?.shape(base) {
            Ok(shape) => Ok(Arc::new(shape)),
            Err(invalid) => Err(table.error_for(invalid)),
        },
        schema: C::json_schema,
    }
}

pub const SHAPES: &[Registration] = &[
    register::<steady::Steady>("steady"),
    register::<poisson::Poisson>("poisson"),
    register::<burst::Burst>("burst"),
    register::<burst::EdgeBurst>("edge-burst"),
    register::<spikes::Spikes>("spikes"),
    register::<curve::CurveConfig>("curve"),
    register::<browse::Browse>("browse"),
    register::<crawler::CrawlerConfig>("crawler"),
    register::<ClosedLoop>("closed-loop"),
];

/// Validates settings that name no file, and makes their shape.
fn checked(config: impl Config) -> Result<Arc<dyn Shape>, Invalid> {
    Ok(Arc::new(config.shape(Path::new(""))?))
}

/// How many requests fall in one `window`, if `count` of them are spread evenly over `seconds`.
fn within(count: f64, seconds: f64, window: Nanos) -> f64 {
    count * (window.as_secs_f64() / seconds).min(1.0)
}

fn seconds(span: &Range<Nanos>) -> f64 {
    span.end.saturating_sub(span.start).as_secs_f64()
}
