//! Recording what happens in a run, and the metrics that are computed from it.
//!
//! The engine passes batches of events to a [`Recorder`] for each policy. The recorders finish into
//! [`Results`], from which any [`Metric`] can be read.

mod backlog;
mod call_series;
mod clients;
mod counters;
mod event;
mod event_buffer;
mod filter;
mod finished_call;
mod instants;
mod job;
mod latency;
mod limit_usage;
mod members;
pub mod metric;
mod peak;
mod recorder;
mod requirement;
mod results;
mod running_total;
mod service_level;
mod services;
mod settings;
mod skipped;
mod states;
mod step_counts;
mod timeline;

pub use backlog::{Backlog, Recovery};
pub use call_series::{CallSeries, CallTotals, Harm};
pub use clients::ClientCounts;
pub use counters::Counters;
pub use event::{Counts, Defence, Event, LayerEvent};
pub use event_buffer::EventBuffer;
pub use finished_call::{CallResult, FinishedCall};
pub use job::BatchJob;
pub use latency::Latency;
pub use limit_usage::{LimitTerms, LimitUsage};
pub use metric::{Better, Metric, Unit, Value};
pub use peak::Burst;
pub use recorder::{PolicyInfo, Recorder};
pub use requirement::{Requirement, Threshold};
pub use results::{ChangeCounts, ClassResults, LayerResults, PolicyResults, Results, StageResult};
pub use running_total::RunningTotal;
pub use service_level::{ServiceLevel, TargetResult};
pub use services::{ServiceEvents, ServiceRecorder, ServiceResults};
pub use settings::{PeakSpan, RunSettings, Target};
pub use states::{LayerState, StateRow, StateSeries};
pub use timeline::{MAX_ROWS, Timeline, TimelineRow};
