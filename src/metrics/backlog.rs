//! Whether a run ended with a backlog, and whether it recovered from its faults.

use super::{Counts, Event, PolicyResults, TimelineRow};
use crate::units::Nanos;

/// A large backlog has at least this many attempts, and a growing one at least half as many.
const SMALL_BACKLOG: u64 = 10;

/// A recovery must hold for this many fine rows of the timeline, and for this many requests.
const STEADY_ROWS: usize = 10;
const STEADY_REQUESTS: u64 = 20;

/// A recovered system's share of good requests may be this much lower than before the fault.
const RECOVERY_MARGIN: f64 = 0.05;

/// The attempts that were still waiting at the run's duration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Backlog {
    pub attempts: u64,
    /// How long after the duration the last of them ended.
    pub drain: Nanos,
    /// Whether the backlog is growing, or is larger than chance explains.
    pub is_large: bool,
    /// Whether a longer run would look worse.
    pub is_growing: bool,
    /// Whether it is growing and also larger than chance explains, which a bounded queue that
    /// happens to end high is not.
    pub is_runaway: bool,
}

/// Whether and when a system recovered from its faults.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recovery {
    /// This long after the last fault ended, to within a fine step of the timeline.
    After(Nanos),
    NotByTheEnd,
}

impl Recovery {
    pub fn time(self) -> Option<Nanos> {
        match self {
            Self::After(time) => Some(time),
            Self::NotByTheEnd => None,
        }
    }
}

/// The longest queue that chance explains. At exactly its capacity, a queue varies by about the
/// square root of its arrivals.
fn chance_backlog(arrivals: u64) -> u64 {
    3 * arrivals.isqrt()
}

fn total(rows: &[TimelineRow]) -> Counts {
    rows.iter().map(|row| row.counts).sum()
}

/// `levels` is the backlog at the end of each of the `rows`.
fn is_growing(levels: &[u64], rows: &[TimelineRow]) -> bool {
    let last_empty = levels.iter().rposition(|&level| level == 0);
    let start = last_empty.map_or(0, |row| row + 1);
    let busy = &levels[start..];
    let Some(&level) = busy.last() else {
        return false;
    };
    // A queue that is full or shrinking was at least this long earlier in its busy period.
    let earlier = &busy[busy.len() * 2 / 5..busy.len() * 4 / 5];
    let is_rising = earlier.iter().all(|&earlier| earlier < level);
    let is_lasting = busy.len() * 5 >= levels.len();
    let by_chance = chance_backlog(total(&rows[start..]).attempts()).max(SMALL_BACKLOG);
    level >= SMALL_BACKLOG / 2 && is_rising && (is_lasting || level >= by_chance)
}

impl PolicyResults {
    /// The backlog at the end of each of the fine `rows`. What waits behind the backend, in a queue
    /// or a limiter, is known only at the duration. Until then it is taken to be the unanswered
    /// attempts, less as many as were being served at the duration.
    fn backlog_levels(&self, rows: &[TimelineRow]) -> Vec<u64> {
        let being_served = match rows.last() {
            Some(last) if self.services.len() > 1 => {
                (last.unanswered).saturating_sub(self.counts()[Event::Backlogged])
            }
            _ => u64::MAX,
        };
        let level = |row: &TimelineRow| {
            row.backlog()
                .max(row.unanswered.saturating_sub(being_served))
        };
        rows.iter().map(level).collect()
    }

    pub fn backlog(&self) -> Backlog {
        let counts = self.counts();
        let attempts = counts[Event::Backlogged];
        let usual = (counts.attempts() / 100).min(chance_backlog(counts.attempts()));
        let is_growing = attempts > 0 && {
            let rows = Vec::from_iter(self.timeline.fine_rows());
            is_growing(&self.backlog_levels(&rows), &rows)
        };
        Backlog {
            attempts,
            drain: self.cleared_at.saturating_sub(self.settings.duration()),
            is_large: is_growing || attempts >= usual.max(SMALL_BACKLOG),
            is_growing,
            is_runaway: is_growing && attempts >= chance_backlog(counts.attempts()),
        }
    }

    /// When the share of good requests and the backlog were again as before the first fault. `None`
    /// if the run cannot tell, because it has no fault, or no request before or after it.
    pub fn recovery(&self) -> Option<Recovery> {
        let faulty = self.settings.faulty.clone()?;
        let (rows, step) = (
            self.timeline.fine_rows().collect::<Vec<_>>(),
            self.timeline.fine_step(),
        );
        let good_share = |counts: Counts| {
            (counts.ended() > 0).then(|| counts.good() as f64 / counts.ended() as f64)
        };
        let before = &rows[..rows.partition_point(|row| row.start + step <= faulty.start)];
        let usual_share = good_share(total(before));
        let enough = usual_share.unwrap_or(1.0) * (1.0 - RECOVERY_MARGIN);
        let levels = self.backlog_levels(&rows);
        let usual_backlog = (levels[..before.len()].iter().copied()).fold(SMALL_BACKLOG, u64::max);
        let holds_from = |index: usize| {
            let mut counts = Counts::default();
            for (taken, row) in rows[index..].iter().enumerate() {
                if taken >= STEADY_ROWS && counts.ended() >= STEADY_REQUESTS {
                    break;
                }
                counts += row.counts;
            }
            good_share(counts).is_some_and(|share| share >= enough)
        };
        let first = rows.partition_point(|row| row.start < faulty.end);
        let last = rows
            .iter()
            .rposition(|row| row.counts.attempts() + row.counts.ended() + row.backlog() > 0)
            .filter(|&last| last >= first)?;
        // A row in which no request ends is judged like the next row in which one does.
        let mut recovered = None;
        let mut is_healthy = false;
        for index in (first..=last).rev() {
            if let Some(share) = good_share(rows[index].counts) {
                is_healthy = share >= enough && holds_from(index);
            }
            if is_healthy && levels[index.saturating_sub(1)] <= usual_backlog {
                recovered = Some(Recovery::After(rows[index].start - faulty.end));
            }
        }
        recovered.or(usual_share.map(|_| Recovery::NotByTheEnd))
    }
}
