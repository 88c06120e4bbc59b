//! What the course of a run says about the state that it ended in.

use super::{Counts, Event, Moment, Recorder};
use crate::units::Nanos;

/// Fewer waiting attempts than this are never called a large backlog, nor half as many a growing one.
const HANDFUL: u64 = 10;

/// A recovery must hold for this many rows of the course, and for this many requests.
const STEADY_ROWS: usize = 10;
const STEADY_REQUESTS: u64 = 20;

/// How far under its level before the fault the share of good requests may stay.
const RECOVERY_MARGIN: f64 = 0.05;

/// The attempts that were still waiting at the run's duration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Backlog {
    pub attempts: u64,
    /// How long after the duration the last of them ended.
    pub drain: Nanos,
    /// Whether they are more than chance leaves in a queue that keeps up, or growing.
    pub is_large: bool,
    /// Whether a longer run would look worse.
    pub is_growing: bool,
}

/// How a system came out of its faults.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recovery {
    /// This long after the last one ended, to a step of the course.
    After(Nanos),
    NotByTheEnd,
}

/// A queue at exactly its capacity wanders by about the square root of its arrivals.
fn by_chance(arrivals: u64) -> u64 {
    3 * arrivals.isqrt()
}

fn total(rows: &[Moment]) -> Counts {
    rows.iter().map(|row| row.counts).sum()
}

fn is_growing(course: &[Moment]) -> bool {
    let last_empty = course.iter().rposition(|row| row.backlog() == 0);
    let busy = &course[last_empty.map_or(0, |row| row + 1)..];
    let Some(level) = busy.last().map(Moment::backlog) else {
        return false;
    };
    // A queue that is full, or is being worked off, has been as long before.
    let earlier = &busy[busy.len() * 2 / 5..busy.len() * 4 / 5];
    let is_rising = earlier.iter().all(|row| row.backlog() < level);
    let is_lasting = busy.len() * 5 >= course.len();
    level >= HANDFUL / 2
        && is_rising
        && (is_lasting || level >= by_chance(total(busy).attempts()).max(HANDFUL))
}

impl Recorder {
    pub fn backlog(&self) -> Backlog {
        let counts = self.counts();
        let attempts = counts[Event::Backlogged];
        let usual = (counts.attempts() / 100).min(by_chance(counts.attempts()));
        let is_growing = attempts > 0 && is_growing(&self.timeline.course().collect::<Vec<_>>());
        Backlog {
            attempts,
            drain: self.cleared_at.saturating_sub(self.settings.duration()),
            is_large: is_growing || attempts >= usual.max(HANDFUL),
            is_growing,
        }
    }

    /// When service was again as it had been before the first fault. `None` if the run cannot
    /// tell: it has no fault, no request after it, or none before it to go by.
    pub fn recovery(&self) -> Option<Recovery> {
        let faulty = self.settings.faulty.clone()?;
        let (rows, step) = (
            self.timeline.course().collect::<Vec<_>>(),
            self.timeline.course_step(),
        );
        let good_share = |counts: Counts| {
            (counts.ended() > 0).then(|| counts.good() as f64 / counts.ended() as f64)
        };
        let before = &rows[..rows.partition_point(|row| row.start + step <= faulty.start)];
        let usual_share = good_share(total(before));
        let enough = usual_share.unwrap_or(1.0) * (1.0 - RECOVERY_MARGIN);
        let usual_backlog = before.iter().map(Moment::backlog).fold(HANDFUL, u64::max);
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
        // Rows in which nothing ends share the verdict of the next one in which something does.
        let mut recovered = None;
        let mut is_healthy = false;
        for index in (first..=last).rev() {
            if let Some(share) = good_share(rows[index].counts) {
                is_healthy = share >= enough && holds_from(index);
            }
            if is_healthy && rows[index.saturating_sub(1)].backlog() <= usual_backlog {
                recovered = Some(Recovery::After(rows[index].start - faulty.end));
            }
        }
        recovered.or(usual_share.map(|_| Recovery::NotByTheEnd))
    }
}
