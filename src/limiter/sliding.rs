//! The settings that the sliding log and the sliding window share.

use std::fmt;
use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::model::{Model, check_count, write_if};
use super::{Nominal, Setting, Visitor};
use crate::config::Invalid;
use crate::units::Period;

/// A way to count what the last window holds.
pub trait Method: Default {
    const DESCRIPTION: &str;
    const CLOCK_ALIGNED: bool;

    fn visit<V: Visitor>(config: &Config<Self>, setting: Setting, visitor: V) -> V::Output;
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(bound = "M: Method", rename = "Sliding", description = M::DESCRIPTION)]
pub struct Config<M> {
    /// The most cost that the count over a window may reach.
    pub limit: NonZeroU64,
    pub window: Period,
    /// Whether rejected requests use up the limit too.
    #[serde(default)]
    pub count_rejected: bool,
    #[serde(skip)]
    pub method: M,
}

impl<M: Method> Model for Config<M> {
    fn validate(&self) -> Result<(), Invalid> {
        check_count("limit", self.limit.get())
    }

    fn write_keys(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, " limit={} window={}", self.limit, self.window)?;
        write_if(out, self.count_rejected, "count_rejected")
    }

    fn nominal(&self) -> Option<Nominal> {
        Some(Nominal::of_window(
            self.limit,
            self.window,
            M::CLOCK_ALIGNED,
        ))
    }

    fn counts_rejected(&self) -> bool {
        self.count_rejected
    }

    fn visit<V: Visitor>(&self, setting: Setting, visitor: V) -> V::Output {
        M::visit(self, setting, visitor)
    }
}
