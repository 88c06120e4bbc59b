//! A load simulator and rate-limiter benchmark.
//!
//! Each module imports only from those declared above it; `docs/architecture.md` shows the flow.
//!
//! # Features
//!
//! With `default-features = false`, the crate has the limiters, the engine, the log readers and
//! tables. These features are on by default:
//!
//! - `charts`: charts, `report.html` and result folders.
//! - `commands`: the workflows of the commands, with `charts`.
//! - `live`: the command `live` and its HTTP and TLS crates, with `commands`.
//! - `cli`: the `limsim` binary, with `commands`.
//!
//! # Running a scenario
//!
//! ```
//! use limsim::output::finding::finding;
//! use limsim::scenario::Plan;
//! use limsim::sim::Options;
//! use limsim::traffic::Source;
//!
//! let traffic = Source::from_spec("edge-burst window=1m count=100")?;
//! let mut plan = Plan::new("example".into(), vec![traffic]);
//! plan.compare(Plan::read_specs(&["counter limit=100 window=1m".into()], None)?);
//! let scenario = plan.load()?;
//! let results = scenario.run(Options::default())?;
//! assert_eq!(
//!     finding(&scenario, &results)[0],
//!     "counter let 200 requests through in 1s, 2.0x its limit of 100 per 1m."
//! );
//! # Ok::<(), anyhow::Error>(())
//! ```
//!
//! # Adding a stage
//!
//! A stage is anything that a request meets on its way to the backend. Its settings implement
//! [`sim::StageConfig`], and its running state implements [`sim::Stage`]. This one lets each key
//! have only one request in flight:
//!
//! ```
//! use limsim::metrics::Event;
//! use limsim::scenario::Plan;
//! use limsim::sim::{Action, Call, Context, Options, Response, Setup, Ticket};
//! use limsim::sim::{Stage, StageConfig, StageSpec};
//!
//! #[derive(Debug)]
//! struct OneAtATime;
//!
//! impl StageConfig for OneAtATime {
//!     fn start<'a>(&'a self, setup: &Setup<'a>) -> Box<dyn Stage + 'a> {
//!         Box::new(BusyKeys(vec![false; setup.key_count()]))
//!     }
//! }
//!
//! struct BusyKeys(Vec<bool>);
//!
//! impl Stage for BusyKeys {
//!     fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
//!         if std::mem::replace(&mut self.0[call.key as usize], true) {
//!             return Action::REJECT;
//!         }
//!         context.await_response(call.id, call.key, 0);
//!         Action::Forward
//!     }
//!
//!     fn on_response(&mut self, ticket: &Ticket, response: Response, _: &mut Context) -> Option<Response> {
//!         self.0[ticket.key as usize] = false;
//!         Some(response)
//!     }
//! }
//!
//! let text = r#"
//!     traffic = [{ shape = "steady", rate = "10/s", count = 9 }]
//!     backend = { workers = 9, service = { distribution = "constant", mean = "250ms" } }
//! "#;
//! let mut plan = Plan::parse("example.toml".as_ref(), text.into())?;
//! plan.compare(vec![StageSpec::custom("one-at-a-time key=client", OneAtATime)?]);
//! let results = plan.load()?.run(Options::default())?;
//! assert_eq!(results.policies[0].counts()[Event::Rejected], 6);
//! # Ok::<(), anyhow::Error>(())
//! ```
//!
//! To make it a value of `algorithm`, put it in `src/sim/stages/`, derive `Deserialize` and
//! `JsonSchema` for its settings, and add one line to [`sim::STAGES`].
//!
//! # Adding an algorithm
//!
//! An algorithm is a pure state machine for one key. Say what a request's verdict is, what
//! counting it changes, and why. Deciding, and the exact time of a retry, then come for free.
//! This one makes a client rest after each request, for longer the more it cost:
//!
//! ```
//! use limsim::limiter::{Algorithm, Refusal, Verdict};
//! use limsim::units::{Cost, Nanos};
//!
//! struct Cooldown {
//!     rest: Nanos,
//! }
//!
//! impl Algorithm for Cooldown {
//!     /// When the key's rest ends. The default, zero, is a key that has not been seen.
//!     type State = Nanos;
//!
//!     fn check(&self, rested: &Nanos, now: Nanos, _: Cost) -> Verdict {
//!         if now >= *rested { Verdict::AT_ONCE } else { Verdict::Reject(Refusal::OverLimit) }
//!     }
//!
//!     fn charge(&self, rested: &mut Nanos, now: Nanos, cost: Cost) {
//!         *rested = now.saturating_add(self.rest.saturating_mul(cost.into()));
//!     }
//!
//!     fn explain(&self, rested: &Nanos, now: Nanos, _: Cost) -> String {
//!         format!("{} of its rest is left", rested.saturating_sub(now))
//!     }
//! }
//!
//! let (cooldown, mut key) = (Cooldown { rest: Nanos::SECOND }, Nanos::ZERO);
//! assert!(cooldown.decide(&mut key, Nanos::ZERO, 3).is_admit());
//! assert!(!cooldown.decide(&mut key, Nanos::SECOND, 1).is_admit());
//! assert_eq!(cooldown.retry_after(&key, Nanos::SECOND, 1), Some(Nanos::from_secs(2)));
//! ```
//!
//! To make it a value of `algorithm`:
//!
//! 1. Put it in `src/limiter/cooldown.rs`, beside a `Config` struct whose fields are its keys.
//!    Implement `LimiterConfig` for that, as `none.rs` does in a few lines.
//! 2. Declare the module, and add `Cooldown(cooldown) = "cooldown"` to the list in `registry.rs`.
//!
//! Scenarios, SPECs, keys, replicas and the JSON Schema follow from that. What `worst`, `bench`
//! and `tune` need to know are optional methods of the same trait.

pub mod units;

pub mod rng;

pub mod collections;

pub mod privacy;

pub mod config;

pub mod request;

pub mod limiter;

pub mod logs;

pub mod traffic;

pub mod sla;

pub mod metrics;

pub mod sim;

pub mod gateway;

pub mod scenario;

pub mod output;

#[cfg(feature = "commands")]
pub mod commands;

#[cfg(feature = "cli")]
pub mod cli;
