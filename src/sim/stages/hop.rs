//! A hop: a service on the way to the backend that takes a fixed time and has no limit.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::sim::{Action, Call, Context, KeyUse, Setup, Stage, StageConfig};
use crate::units::Period;

/// A service on the way to the backend. Its work is wasted if the attempt does not succeed.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Hop {
    /// How long it works on each request.
    time: Period,
}

impl StageConfig for Hop {
    fn key_use(&self) -> KeyUse {
        KeyUse::None
    }

    fn takes_time(&self) -> bool {
        true
    }

    fn start<'a>(&'a self, _: &Setup<'a>) -> Box<dyn Stage + 'a> {
        Box::new(self.clone())
    }
}

impl Stage for Hop {
    fn on_request(&mut self, _: &Call, _: &mut Context) -> Action {
        Action::Work(self.time.get())
    }

    fn explain(&mut self, _: &Call, _: &Context) -> String {
        format!("works for {}", self.time)
    }
}
