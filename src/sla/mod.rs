//! Availability arithmetic, in decimals: 99.99% of a year leaves exactly 52.56 minutes.
//!
//! ```
//! use limsim::sla::{Availability, Calendar, Span};
//!
//! let target: Availability = "99.9%".parse()?;
//! let measured = Availability::of_counts(19_990, 20_000).unwrap();
//! assert_eq!(measured.nines().unwrap().to_string(), "3.5 nines");
//! assert_eq!(measured.budget_spent(target), 0.5);
//! let month = Span::Month.length(Calendar::Simple);
//! assert_eq!(measured.downtime(month).to_string(), "21.6 min");
//! # Ok::<(), limsim::units::UnitError>(())
//! ```

mod alerts;
mod availability;
mod calendar;
mod compose;
mod downtime;
mod nines;
pub mod prometheus;

pub use alerts::{Alert, Severity};
pub use availability::Availability;
pub use calendar::{Calendar, Span};
pub use compose::{MAX_NESTING, System};
pub use downtime::Downtime;
pub use nines::Nines;
