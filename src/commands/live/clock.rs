//! When a run starts, so that the models' windows have the same edges as the server's.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use num_integer::Integer;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::scenario::Scenario;
use crate::units::{Nanos, Period};

/// Whether to wait for the edge of a window that follows the clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Align {
    /// For windows of up to 5 minutes, or up to the length of the run
    #[default]
    Auto,
    /// For every window, even a day's
    Always,
    /// Start at once
    Never,
}

const SHORT_WINDOW: Nanos = Nanos::from_secs(300);

/// The moment of a run's time 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StartTime {
    /// The time since the Unix epoch.
    pub at: Nanos,
    /// The longest window whose edge the start waits for.
    pub waits_for: Option<Period>,
    /// The longest window whose edges do not fall where the scenario has them.
    pub shifts: Option<Period>,
}

fn wall_clock() -> Nanos {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Nanos::saturating_from(since_epoch.as_nanos())
}

/// The time from `start` until now.
pub(super) fn since(start: Instant) -> Nanos {
    Nanos::saturating_from(start.elapsed().as_nanos())
}

impl StartTime {
    /// A start that waits only for `lead`, for a server whose clock starts with the run.
    pub fn after(lead: Nanos) -> Self {
        Self {
            at: wall_clock() + lead,
            waits_for: None,
            shifts: None,
        }
    }

    /// The first moment after `lead` at which every window is at the same point as at the scenario's time 0.
    /// Where that is too long a wait, the scenario's clock is set to the real one instead.
    pub fn aligned(scenario: &mut Scenario, align: Align, lead: Nanos) -> Self {
        let limits = scenario.plan.stages().filter_map(|stage| stage.nominal());
        let windows = limits.filter(|limit| limit.clock_aligned);
        let longest = match align {
            Align::Auto => SHORT_WINDOW.max(scenario.settings.duration()),
            Align::Always => Nanos::HORIZON,
            Align::Never => Nanos::ZERO,
        };
        let start = Self::choose(
            windows.map(|limit| limit.window).collect(),
            scenario.traffic.origin.unwrap_or_default(),
            wall_clock() + lead,
            longest,
        );
        if start.shifts.is_some() {
            let traffic = Arc::get_mut(&mut scenario.traffic);
            traffic.expect("the traffic is not shared yet").origin = Some(start.at);
        }
        start
    }

    fn choose(mut windows: Vec<Period>, origin: Nanos, earliest: Nanos, longest: Nanos) -> Self {
        windows.sort();
        let (mut cycle, mut waits_for) = (1u64, None);
        for &window in &windows {
            let common = (window.get().0 / cycle.gcd(&window.get().0)).saturating_mul(cycle);
            if common <= longest.0 {
                (cycle, waits_for) = (common, Some(window));
            }
        }
        let at = earliest + Nanos((origin.0 % cycle + cycle - earliest.0 % cycle) % cycle);
        let is_shifted = |window: &Period| !at.0.abs_diff(origin.0).is_multiple_of(window.get().0);
        Self {
            at,
            waits_for,
            shifts: windows.into_iter().rfind(is_shifted),
        }
    }

    pub fn remaining(self) -> Nanos {
        self.at.saturating_sub(wall_clock())
    }

    /// Returns when the start is `lead` away. It sleeps in steps, since the wall clock can be set.
    pub fn sleep_until(self, lead: Nanos) {
        while let Some(wait) = Period::new(self.remaining().saturating_sub(lead)) {
            std::thread::sleep(wait.get().min(Nanos::SECOND).into());
        }
    }

    /// The start on the monotonic clock. The two clocks are read so that it is never early.
    pub fn instant(self) -> Instant {
        let remaining = self.remaining();
        Instant::now() + Duration::from(remaining)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start(windows: &[&str], origin: &str, now: &str) -> String {
        let windows = windows.iter().map(|text| text.parse().unwrap()).collect();
        let (origin, now) = (origin.parse().unwrap(), now.parse().unwrap());
        match StartTime::choose(windows, origin, now, SHORT_WINDOW) {
            StartTime {
                at, shifts: None, ..
            } => at.to_string(),
            StartTime {
                at,
                shifts: Some(window),
                ..
            } => format!("{at}, shifting {window}"),
        }
    }

    #[test]
    fn a_run_starts_where_all_short_windows_do() {
        assert_eq!(start(&[], "0", "1d7.3s"), "1d7.3s");
        assert_eq!(start(&["1s"], "0", "1d7.3s"), "1d8s");
        assert_eq!(start(&["1m", "1s"], "0", "1d7.3s"), "1d1m");
        assert_eq!(start(&["4s", "6s"], "0", "1d1s"), "1d12s");
    }

    #[test]
    fn a_trace_starts_at_its_own_place_in_the_window() {
        assert_eq!(start(&["1m"], "9h42s", "2d7s"), "2d42s");
        assert_eq!(start(&["1m"], "9h42s", "2d50s"), "2d1m42s");
    }

    #[test]
    fn a_long_window_is_not_waited_for() {
        assert_eq!(start(&["1d", "1m"], "0", "3d5h7s"), "3d5h1m, shifting 1d");
    }
}
