//! The shapes of synthetic traffic.
//!
//! A new shape is a file that implements [`Config`] and [`Shape`], and a line in [`SHAPES`].

mod browse;
mod burst;
mod closed_loop;
mod crawler;
mod curve;
mod poisson;
mod shape;
mod spikes;
mod steady;

use std::path::Path;
use std::sync::Arc;

use schemars::{Schema, SchemaGenerator};

pub use shape::{ClosedLoop, Shape};

use self::shape::Config;
use crate::config::{SpecError, Table};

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
