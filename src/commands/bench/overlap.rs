//! Finds the slices of time in which all callers were running. While the system keeps one of them
//! off its core, the others meet no contention, and a lock seems as fast as it is on one thread.

use std::ops::Range;

use hdrhistogram::Histogram;

/// A caller may wait this many nanoseconds for each thread's batch, as it does at an unfair lock.
const LONGEST_WAIT_PER_THREAD: u64 = 500_000;

/// A gap counts as a stall only if it is also this many times as long as a usual batch.
const USUAL_BATCHES: u64 = 4;

/// A slice is left out if a caller was stalled for more than 1 / `PARTS` of it.
const PARTS: u64 = 10;

/// The gaps between one caller's readings of the clock, in nanoseconds.
pub struct ClockGaps {
    longest_wait: u64,
    last_reading: u64,
    gaps: Histogram<u64>,
    long_gaps: Vec<Range<u64>>,
}

impl ClockGaps {
    pub fn new(threads: usize) -> Self {
        Self {
            longest_wait: LONGEST_WAIT_PER_THREAD * threads as u64,
            last_reading: 0,
            gaps: Histogram::new(1).expect("1 digit is allowed"),
            long_gaps: Vec::new(),
        }
    }

    pub fn record(&mut self, now: u64) {
        let then = std::mem::replace(&mut self.last_reading, now);
        let gap = now.saturating_sub(then);
        self.gaps += gap;
        if gap > self.longest_wait {
            self.long_gaps.push(then..now);
        }
    }

    fn stalled_during(&self, slice: &Range<u64>, usual: u64) -> u64 {
        let stalls =
            (self.long_gaps.iter()).filter(|gap| gap.end - gap.start > USUAL_BATCHES * usual);
        let within = |gap: &Range<u64>| {
            gap.end
                .min(slice.end)
                .saturating_sub(gap.start.max(slice.start))
        };
        stalls.map(within).sum()
    }
}

/// Those of the `slices`, each `length` nanoseconds long, in which no caller was stalled.
pub fn overlapping(callers: &[&ClockGaps], slices: Range<usize>, length: u64) -> Vec<usize> {
    let medians = callers.iter().map(|gaps| gaps.gaps.value_at_quantile(0.5));
    let usual = medians.min().unwrap_or_default();
    let all_ran = |&slice: &usize| {
        let times = slice as u64 * length..(slice as u64 + 1) * length;
        (callers.iter()).all(|gaps| gaps.stalled_during(&times, usual) * PARTS <= length)
    };
    slices.filter(all_ran).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of ten slices of 4 ms, for two callers that read the clock every `gap` µs while they run.
    fn kept(gap: usize, runs: fn(usize, u64) -> bool) -> Vec<usize> {
        let [first, second] = [0, 1].map(|caller| {
            let mut gaps = ClockGaps::new(2);
            let readings = (0..50_000).step_by(gap).filter(|&us| runs(caller, us));
            readings.for_each(|us| gaps.record(us * 1_000));
            gaps
        });
        overlapping(&[&first, &second], 0..10, 4_000_000)
    }

    #[test]
    fn only_slices_in_which_every_caller_ran_are_kept() {
        assert_eq!(kept(100, |_, _| true).len(), 10);
        assert_eq!(kept(3_000, |_, _| true).len(), 10);
        let one_is_away = |caller, us| caller == 0 || !(9_000..30_000).contains(&us);
        assert_eq!(kept(100, one_is_away), [0, 1, 8, 9]);
        let in_turns = |caller, us| us / 3_000 % 2 == caller as u64;
        assert!(kept(100, in_turns).is_empty());
    }
}
