//! Which policy wins, and why.
//!
//! Each criterion in turn keeps the policies that are about as good as the best one that is left.

use itertools::Itertools;

use crate::metrics::{ClassResults, Counts, Event, PolicyResults};
use crate::output::finding::names;
use crate::scenario::Scenario;
use crate::units::Nanos;

/// A cost up to this multiple of the lowest is about as good.
const MARGIN: f64 = 1.05;

struct Criterion {
    /// What the policies that it keeps have, such as `the lowest p99`.
    reason: String,
    /// The cost of each policy. Lower is better.
    costs: Vec<f64>,
}

impl Criterion {
    fn new<T>(reason: &str, policies: &[T], cost: impl Fn(&T) -> f64) -> Self {
        Self {
            reason: reason.into(),
            costs: policies.iter().map(cost).collect(),
        }
    }
}

pub struct Ranking<'a> {
    pub winners: Vec<&'a PolicyResults>,
    /// The reason of each criterion that ruled a policy out.
    reasons: Vec<String>,
}

impl<'a> Ranking<'a> {
    /// Ranks the policies. `good` counts the requests that were served well enough.
    pub fn new(
        scenario: &Scenario,
        policies: &'a [PolicyResults],
        good: fn(&Counts) -> u64,
    ) -> Self {
        let mut left = (0..policies.len()).collect_vec();
        let mut deciding = Vec::new();
        for criterion in criteria(scenario, policies, good) {
            let costs = left.iter().map(|&index| criterion.costs[index]);
            let (lowest, before) = (costs.fold(f64::INFINITY, f64::min), left.len());
            left.retain(|&index| criterion.costs[index] <= lowest * MARGIN);
            if left.len() < before {
                deciding.push((criterion, lowest));
            }
        }
        let reason = |(Criterion { reason, costs }, lowest)| {
            if left.iter().all(|&index| costs[index] == lowest) {
                return reason;
            }
            format!("about {reason}")
        };
        Self {
            reasons: deciding.into_iter().map(reason).collect(),
            winners: left.iter().map(|&index| &policies[index]).collect(),
        }
    }

    pub fn has_winner(&self, policy: &PolicyResults) -> bool {
        self.winners.iter().any(|winner| winner.name == policy.name)
    }

    /// The winners with their verb, as in `a wins` or `a and b win`.
    pub fn who(&self) -> String {
        let verb = if self.winners.len() == 1 {
            "wins"
        } else {
            "win"
        };
        format!("{} {verb}", names(&self.winners))
    }

    /// Names the winners and the last two reasons, which decided between the closest policies.
    pub fn sentence(&self) -> String {
        match &self.reasons[self.reasons.len().saturating_sub(2)..] {
            [] => "No policy serves this traffic better than the others.".into(),
            reasons => format!(
                "{}, with {}.",
                self.who(),
                reasons.join(" and, among those, ")
            ),
        }
    }
}

fn criteria(
    scenario: &Scenario,
    policies: &[PolicyResults],
    good: fn(&Counts) -> u64,
) -> Vec<Criterion> {
    let (table, settings) = (&scenario.traffic.table, &scenario.settings);
    let split = policies.iter().map(|policy| policy.bots_and_people(table));
    let (bots, people): (Vec<_>, Vec<_>) = split.map(Into::into).unzip();
    let has_people = people
        .iter()
        .any(|people| people.counts[Event::Offered] > 0);
    let bad_share = |policy: &PolicyResults| {
        let classes = policy.classes.iter().zip(&table.bot_classes);
        let users = classes.filter(|&(_, &is_bots)| !(is_bots && has_people));
        mean_bad_share(users.map(|(class, _)| class), good)
    };
    let mut service = match settings.target.latency {
        Some(latency) => format!("the most successes within {latency}"),
        None => "the highest availability".into(),
    };
    if table.class_names.len() > 1 {
        service += " per user";
    }
    // Without a backend to protect, letting more through is no merit if the limit is the same.
    let limits = policies.iter().map(|policy| policy.limit_usage.terms.limit);
    let is_about_limit = !settings.has_closed_loop
        && policies.iter().all(|policy| policy.workers.is_none())
        && limits
            .map(|own| own.map(|own| (own.count, own.window)))
            .all_equal();
    // A closed loop sends as fast as it is served, so its pace tells policies apart.
    let pace = if !settings.is_batch_job() {
        "the highest goodput"
    } else {
        "the earliest finish"
    };
    let main = main_class(scenario, &policies[0]);
    vec![
        Criterion::new("no growing backlog", policies, |policy| {
            policy.backlog().is_growing.into()
        }),
        Criterion::new("no burst over the limit", policies, |policy| {
            (is_about_limit && policy.limit_ratio() > Some(1.0)).into()
        }),
        Criterion::new("the target met", policies, |policy| {
            let meets = policy.service_level().and_then(|level| level.meets_target);
            (meets == Some(false)).into()
        }),
        Criterion::new(&service, policies, bad_share),
        Criterion::new(pace, policies, |policy| {
            let goodput = policy.goodput().filter(|_| settings.has_closed_loop);
            goodput.map_or(0.0, f64::recip)
        }),
        Criterion::new("the fewest rejections", policies, |policy| {
            f64::from(settings.has_closed_loop) * policy.counts()[Event::Rejected] as f64
        }),
        Criterion::new("the fewest bots admitted", &bots, |bots: &ClassResults| {
            if has_people {
                bots.counts[Event::Admitted] as f64
            } else {
                0.0
            }
        }),
        Criterion::new("the lowest p99", policies, |policy| {
            let p99 = policy.classes[main].answer_latency().quantile(0.99);
            p99.unwrap_or(Nanos::NEVER).as_secs_f64()
        }),
        Criterion::new("the least wasted work", policies, |policy| {
            policy.total.wasted as f64
        }),
    ]
}

/// The class of ordinary users: the one with the most clients, and bots only if there is no other.
/// Its latency matters more than that of all requests, which a batch job may raise by design.
pub fn main_class(scenario: &Scenario, policy: &PolicyResults) -> usize {
    let rank = |&index: &usize| {
        let (class, is_bots) = (
            &policy.classes[index],
            scenario.traffic.table.bot_classes[index],
        );
        let offered = class.counts[Event::Offered];
        (offered > 0, !is_bots, class.clients, offered)
    };
    (0..policy.classes.len()).max_by_key(rank).unwrap_or(0)
}

/// The share of requests that were not good, with each class weighed by its clients. So one greedy
/// client that is turned away does not count for more than a thousand others that are served.
fn mean_bad_share<'a>(
    classes: impl Iterator<Item = &'a ClassResults>,
    good: fn(&Counts) -> u64,
) -> f64 {
    let (mut bad, mut clients) = (0.0, 0.0);
    for class in classes.filter(|class| class.counts[Event::Offered] > 0) {
        let (offered, weight) = (class.counts[Event::Offered], class.clients.max(1) as f64);
        bad += weight * (offered - good(&class.counts)) as f64 / offered as f64;
        clients += weight;
    }
    bad / f64::max(clients, 1.0)
}
