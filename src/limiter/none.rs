//! No limit: the control that shows what the traffic does when nothing stands in its way.
//!
//! It has no units and no state. Of 1,000 requests at once, 1,000 are released at once.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::model::Model;
use super::{Algorithm, Nominal, Setting, Verdict, Visitor};
use crate::config::Invalid;
use crate::units::{Cost, Nanos};

/// Admits everything.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Config {}

impl Model for Config {
    fn validate(&self) -> Result<(), Invalid> {
        Ok(())
    }

    fn write_keys(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }

    fn nominal(&self) -> Option<Nominal> {
        None
    }

    fn visit<V: Visitor>(&self, _: Setting, visitor: V) -> V::Output {
        visitor.visit(Unlimited)
    }
}

struct Unlimited;

impl Algorithm for Unlimited {
    type State = ();

    #[inline]
    fn check(&self, (): &(), _: Nanos, _: Cost) -> Verdict {
        Verdict::AT_ONCE
    }

    #[inline]
    fn charge(&self, (): &mut (), _: Nanos, _: Cost) {}

    fn explain(&self, (): &(), _: Nanos, _: Cost) -> String {
        "no limit".into()
    }
}
