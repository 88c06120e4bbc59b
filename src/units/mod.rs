//! Integer-nanosecond time, exact rates, and how users write them.

mod number;
mod rate;
mod time;

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

pub use number::{
    Share, counted, grouped, number_or_percentage, percent, push_decimal, significant,
};
pub use rate::{Rate, count_and_period};
pub use time::{Nanos, Period};

/// Patterns for the JSON Schema. An editor need only catch a missing or misplaced unit.
pub(crate) const DURATION_PATTERN: &str = r"^\s*(0|([0-9.]+\s*[a-zA-Zµ]+\s*)+)$";
pub(crate) const RATE_PATTERN: &str = r"^\s*(0|[0-9._]+\s*[rR]?\s*/.+)$";

/// What one request weighs against a limit: 1 unless the traffic says otherwise.
pub type Cost = u32;

/// A value that is not spelled as its unit requires. The text names the cause.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnitError(pub String);

/// Parses inside serde's visitor, so that a mistake is reported at the value that holds it.
#[doc(hidden)]
pub struct ParseVisitor<T>(pub PhantomData<T>);

impl<T: FromStr<Err: fmt::Display>> serde::de::Visitor<'_> for ParseVisitor<T> {
    type Value = T;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a single value")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// Lets a type that implements `FromStr` be a value in a scenario, and describes it to editors.
/// A type that needs a unit gives a pattern for its text; the only bare number is then 0.
#[macro_export]
#[doc(hidden)]
macro_rules! spelled_as_text {
    ($type:ty, $description:literal $(, $pattern:expr)?) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                input.deserialize_str($crate::units::ParseVisitor(std::marker::PhantomData))
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({
                    "type": ["string", "number"],
                    "description": $description,
                    $("pattern": $pattern, "minimum": 0, "maximum": 0,)?
                })
            }
        }
    };
}
