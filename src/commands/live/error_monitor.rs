//! Detects sustained failures, which stop a run, and ignores a brief series of them.

use crate::units::Nanos;

/// Failures are sustained when most of the responses in a window this long have failed.
pub const WINDOW: Nanos = Nanos::from_secs(2);

/// A window is extended until it has this many responses.
const MIN_RESPONSES: u64 = 10;

/// Counts responses in a window that opens with a failure.
#[derive(Debug, Default)]
pub struct ErrorMonitor {
    opened: Option<Nanos>,
    responses: u64,
    failures: u64,
}

impl ErrorMonitor {
    /// Counts a response, and says whether it ends a window of sustained failures.
    pub fn record(&mut self, now: Nanos, has_failed: bool) -> bool {
        let Some(opened) = self.opened.or(has_failed.then_some(now)) else {
            return false;
        };
        self.opened = Some(opened);
        self.responses += 1;
        self.failures += u64::from(has_failed);
        if now < opened + WINDOW || self.responses < MIN_RESPONSES {
            return false;
        }
        let window = std::mem::take(self);
        window.failures * 2 > window.responses
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The millisecond at which the run would stop, with a response every `gap` milliseconds.
    fn stops_at(gap: usize, fails: impl Fn(u64) -> bool) -> Option<u64> {
        let mut monitor = ErrorMonitor::default();
        let mut times = (0..60_000).step_by(gap);
        times.find(|&ms| monitor.record(Nanos::from_millis(ms), fails(ms)))
    }

    #[test]
    fn only_sustained_failures_stop_a_run() {
        assert_eq!(stops_at(1, |ms| ms >= 5_000), Some(7_000));
        assert_eq!(stops_at(1_000, |_| true), Some(9_000));
        assert_eq!(stops_at(1, |ms| (5_000..5_900).contains(&ms)), None);
        assert_eq!(stops_at(1, |ms| ms % 3 == 0), None);
    }
}
