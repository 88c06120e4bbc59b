//! What the settings of every algorithm provide, and the values that several of them take.

use std::fmt;
use std::str::FromStr;

use super::store::Stored;
use super::{Limiter, Nominal, Setting, Visitor};
use crate::config::Invalid;
use crate::units::{Nanos, Rate, UnitError};

/// The settings of one algorithm. The methods are documented on [`super::AlgorithmConfig`].
pub(super) trait Model {
    /// Refuses what is well spelled but makes no sense.
    fn validate(&self) -> Result<(), Invalid>;

    /// Writes the keys that differ from their defaults, each after a space.
    fn write_keys(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result;

    fn nominal(&self) -> Option<Nominal>;

    fn visit<V: Visitor>(&self, setting: Setting, visitor: V) -> V::Output;

    fn can_delay(&self) -> bool {
        false
    }

    fn keeps_order(&self) -> bool {
        true
    }

    fn counts_rejected(&self) -> bool {
        false
    }

    fn start(&self, setting: Setting) -> Box<dyn Limiter> {
        self.visit(setting, Stored(setting.keys))
    }
}

/// Refuses a limit, burst or queue too large for the arithmetic to stay exact.
pub(super) fn check_count(key: &'static str, count: u64) -> Result<(), Invalid> {
    Invalid::unless(count <= Rate::MAX_COUNT, key, "must be at most 10^15")
}

/// Writes ` text` if it `applies`.
pub(super) fn write_if(
    out: &mut fmt::Formatter<'_>,
    applies: bool,
    text: impl fmt::Display,
) -> fmt::Result {
    if applies {
        write!(out, " {text}")
    } else {
        Ok(())
    }
}

/// How long a request may be held before it is rejected instead.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MaxWait {
    Within(Nanos),
    Forever,
}

impl MaxWait {
    /// Forever lasts as long as virtual time does, so that no release time can overflow.
    pub fn get(self) -> Nanos {
        match self {
            Self::Within(wait) => wait,
            Self::Forever => Nanos::HORIZON,
        }
    }

    pub fn is_zero(self) -> bool {
        self.get() == Nanos::ZERO
    }
}

impl Default for MaxWait {
    fn default() -> Self {
        Self::Within(Nanos::ZERO)
    }
}

impl FromStr for MaxWait {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        if text.trim().eq_ignore_ascii_case("forever") {
            return Ok(Self::Forever);
        }
        text.parse()
            .map(Self::Within)
            .map_err(|cause| UnitError(format!("{cause}; `forever` is also allowed")))
    }
}

impl fmt::Display for MaxWait {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Within(wait) => wait.fmt(out),
            Self::Forever => out.pad("forever"),
        }
    }
}

crate::spelled_as_text!(MaxWait, "A duration such as 500ms, or forever.");
