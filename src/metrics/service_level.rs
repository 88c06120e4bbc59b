//! What a run means for a service level: its nines, its error budget and its downtime.

use super::{Counts, Event, PolicyResults, Recovery};
use crate::sla::{Availability, Calendar, Downtime, Nines, Span};
use crate::units::{Nanos, Period};

/// The run is cut into this many parts, which are compared to see whether it is in a steady state.
const PARTS: u64 = 3;

/// The service that a policy gave during the measured part of a run.
#[derive(Debug, Clone, Copy)]
pub struct ServiceLevel {
    /// The share of the requests that were good.
    pub availability: Availability,
    pub nines: Nines,
    /// The full outage that would have failed the same share of the run's requests.
    pub downtime: Downtime,
    /// The error budget of the run itself that was spent, if there is a target.
    pub budget_spent: Option<f64>,
    /// The share of a month's error budget that `downtime` takes, if there is a target.
    pub monthly_budget_spent: Option<f64>,
    /// Whether the target is met. `None` without a target, or with too few requests to tell.
    pub meets_target: Option<bool>,
}

/// How a policy did against the availability target. The worst comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TargetResult {
    Missed,
    /// Few enough requests were bad, but the run was too short to tell, or its backlog was growing.
    Unproven,
    Met,
}

fn availability(counts: Counts) -> Option<Availability> {
    Availability::of_counts(counts.good(), counts.ended())
}

impl PolicyResults {
    /// `None` without a target.
    pub fn target_result(&self) -> Option<TargetResult> {
        let target = self.settings.target.availability?;
        Some(
            if availability(self.counts()).is_some_and(|own| own < target) {
                TargetResult::Missed
            } else if self.service_level().and_then(|level| level.meets_target) == Some(true) {
                TargetResult::Met
            } else {
                TargetResult::Unproven
            },
        )
    }

    /// The share of a month's error budget that the run's faults took. Failures that go on would
    /// take more, so there is none unless the policy recovered and then met its target.
    pub fn fault_share_of_monthly_budget(&self) -> Option<f64> {
        let is_over = matches!(self.recovery()?, Recovery::After(_))
            && availability(self.last_tenth().0)? >= self.settings.target.availability?;
        let share = self.service_level()?.monthly_budget_spent?;
        (is_over && share > 0.0 && share.is_finite()).then_some(share)
    }

    /// The events in the last tenth of the run, and the length of that part.
    pub fn last_tenth(&self) -> (Counts, Nanos) {
        let rows = Vec::from_iter(self.timeline.fine_rows());
        let last = &rows[rows.len() * 9 / 10..];
        let counts = last.iter().map(|row| row.counts).sum();
        (counts, self.settings.duration() - last[0].start)
    }

    /// The policy's service level. `None` without requests, or with a growing backlog, since a
    /// longer run would look worse.
    pub fn service_level(&self) -> Option<ServiceLevel> {
        if self.backlog().is_growing {
            return None;
        }
        let counts = self.counts();
        let (good, total) = (counts.good(), counts[Event::Offered]);
        let availability = Availability::of_counts(good, total)?;
        let length = Period::new(self.settings.measured_length())?;
        let month = Span::Month.length(Calendar::Simple);
        let share_of_month = length.get().as_secs_f64() / month.get().as_secs_f64();
        let target = self.settings.target.availability;
        let budget_spent = target.map(|target| availability.budget_spent(target));
        // A run without failures proves no more than it would if the next request failed.
        let provable = Availability::of_counts(total, total + 1)?;
        Some(ServiceLevel {
            availability,
            nines: Nines::achieved(good, total)?,
            downtime: availability.downtime(length),
            budget_spent,
            monthly_budget_spent: budget_spent.map(|spent| spent * share_of_month),
            meets_target: (target.filter(|&target| good < total || provable >= target))
                .map(|target| availability >= target),
        })
    }

    /// The downtime of a month at this run's level. Only a steady state has one.
    pub fn monthly_downtime(&self) -> Option<Downtime> {
        let level = self.service_level().filter(|_| self.fails_steadily())?;
        Some((level.availability).downtime(Span::Month.length(Calendar::Simple)))
    }

    /// Whether the input is steady, and each part of the run has its share of the bad requests.
    /// A limiter that starts with a full bucket, or with a long window, takes a while to settle.
    fn fails_steadily(&self) -> bool {
        let (measured, length) = (&self.settings.measured, self.settings.measured_length());
        let mut bad = [0; PARTS as usize];
        for row in (self.timeline.fine_rows()).filter(|row| measured.contains(&row.start)) {
            let part = (row.start - measured.start).0 / length.0.div_ceil(PARTS);
            bad[part as usize] += row.counts.ended() - row.counts.good();
        }
        let mean = bad.iter().sum::<u64>() / PARTS;
        let limit = self.limit_usage.terms.limit;
        self.settings.is_steady
            && limit.is_none_or(|limit| limit.window.get().saturating_mul(PARTS) <= length)
            && bad.iter().all(|&part| part > mean / 2)
    }
}
