//! No limit: the control that shows what the traffic does when nothing stands in its way.
//!
//! It has no units and no state. Of 1,000 requests at once, 1,000 are released at once.

use schemars::JsonSchema;
use serde::Deserialize;

use super::worst_case::WorstCase;
use super::{Algorithm, LimiterConfig, Nominal, RunInfo, Verdict, Visitor};
use crate::units::{Cost, Nanos};

/// Admits everything.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Config {}

impl LimiterConfig for Config {
    fn nominal(&self) -> Option<Nominal> {
        None
    }

    fn visit<V: Visitor>(&self, _: RunInfo, visitor: V) -> V::Output {
        visitor.visit(Self {})
    }

    fn worst_case(&self, _: Nanos) -> WorstCase {
        WorstCase::Unbounded
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        Some(Self {})
    }
}

impl Algorithm for Config {
    type State = ();

    fn check(&self, (): &(), _: Nanos, _: Cost) -> Verdict {
        Verdict::AT_ONCE
    }

    fn charge(&self, (): &mut (), _: Nanos, _: Cost) {}

    fn explain(&self, (): &(), _: Nanos, _: Cost) -> String {
        "no limit".into()
    }
}
