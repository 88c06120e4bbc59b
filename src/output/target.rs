//! Whether each policy meets the availability target, in sentences.

use itertools::Itertools;

use super::phrases::{policy_name, times};
use crate::metrics::{PolicyResults, TargetResult};
use crate::units::{percent, significant};

/// The most policies that one sentence names.
const MAX_NAMES: usize = 30;

/// The verdict on one policy with its figures, and what a fault that is over has cost.
pub fn in_full(policy: &PolicyResults) -> Vec<String> {
    let share = policy.fault_share_of_monthly_budget().map(|share| {
        let (name, share) = (policy_name(&policy.name), of_budget(share));
        format!("With {name}, the fault took {share} a month's error budget.")
    });
    verdict(policy).into_iter().chain(share).collect()
}

/// It gives the downtime of a month for a steady state, and otherwise that of the run alone.
fn verdict(policy: &PolicyResults) -> Option<String> {
    let (name, target) = (
        policy_name(&policy.name),
        policy.settings.target.availability?,
    );
    let verb = match policy.target_result()? {
        TargetResult::Met => "meets",
        TargetResult::Missed => "misses",
        TargetResult::Unproven => {
            let cause = if policy.backlog().is_growing {
                "its backlog is growing"
            } else {
                "it has too few requests"
            };
            return Some(format!(
                "The run cannot show that {name} meets the target of {target}: {cause}."
            ));
        }
    };
    let Some(level) = policy.service_level() else {
        return Some(format!(
            "{name} {verb} the target of {target}, and would do worse in a longer run."
        ));
    };
    let (downtime, budget) = match policy.monthly_downtime() {
        Some(monthly) => (format!("{monthly} of downtime a month"), "its error budget"),
        None => {
            let seconds = significant(level.downtime.seconds().as_f64(), 2);
            let length = policy.settings.measured_length().rounded();
            (
                format!("{seconds} s of downtime in these {length}"),
                "what it allows",
            )
        }
    };
    let cost = match level.budget_spent? {
        0.0 => "no downtime".into(),
        f64::INFINITY => downtime,
        spent => format!("{downtime}, {} {budget}", of_budget(spent)),
    };
    Some(format!("{name} {verb} the target of {target}: {cost}."))
}

/// `2.4% of` or `24.3x`.
fn of_budget(spent: f64) -> String {
    if spent <= 1.0 {
        format!("{} of", percent(spent))
    } else {
        times(spent)
    }
}

/// The verdicts on `first` in full, and then the names of all other policies that do not meet the
/// target. `first` must include the worst policy.
pub fn in_brief(first: &[&PolicyResults], all: &[PolicyResults]) -> Vec<String> {
    let others = |result| {
        let is_other = |policy: &&PolicyResults| first.iter().all(|own| own.name != policy.name);
        let others = all.iter().filter(is_other);
        let others = others.filter(|policy| policy.target_result() == Some(result));
        let mut names = others
            .map(|policy| policy_name(&policy.name).to_owned())
            .collect_vec();
        let count = names.len();
        if count > MAX_NAMES {
            names.truncate(MAX_NAMES - 1);
            names.push(format!("{} others", count - names.len()));
        }
        let last = names.pop()?;
        Some(match count {
            1 => (last, "misses"),
            _ => (format!("{} and {last}", names.join(", ")), "miss"),
        })
    };
    let missed = others(TargetResult::Missed);
    let missed = missed.map(|(names, verb)| format!("{names} also {verb} the target."));
    let unproven = others(TargetResult::Unproven);
    let unproven = unproven.map(|(names, _)| format!("For {names}, the run cannot tell."));
    let described = first.iter().flat_map(|policy| in_full(policy));
    described.chain(missed).chain(unproven).collect()
}
