//! What makes one policy better than another.

use itertools::Itertools;

use crate::metrics::metric::*;
use crate::metrics::{BatchJob, ClassResults, Counts, Event, PolicyResults, TargetResult};
use crate::scenario::Scenario;
use crate::units::Nanos;

/// A cost up to this multiple of the lowest is about as good.
pub const MARGIN: f64 = 1.05;

pub enum Kind {
    /// A policy meets it or not. The words describe the policies that do.
    Condition(&'static str),
    /// A policy has more or less of it. The words name it.
    Amount(String),
}

pub struct Criterion {
    pub kind: Kind,
    /// What the best policies have, such as `the lowest p99`.
    pub best: String,
    /// The cost of each policy. Lower is better.
    pub costs: Vec<f64>,
    /// The columns that show it, besides those that every table starts with.
    pub metrics: Vec<Metric>,
}

impl Criterion {
    fn condition(best: &str, met: &'static str, fails: impl Iterator<Item = bool>) -> Self {
        Self {
            kind: Kind::Condition(met),
            best: best.into(),
            costs: fails.map_into().collect(),
            metrics: Vec::new(),
        }
    }

    fn amount(superlative: &str, name: &str, costs: impl Iterator<Item = f64>) -> Self {
        Self {
            kind: Kind::Amount(name.into()),
            best: format!("the {superlative} {name}"),
            costs: costs.collect(),
            metrics: Vec::new(),
        }
    }

    fn shown_by(mut self, metrics: impl IntoIterator<Item = Metric>) -> Self {
        self.metrics.extend(metrics);
        self
    }
}

/// The criteria, the most important first. `good` counts the requests that were served well enough.
pub fn criteria(
    scenario: &Scenario,
    policies: &[PolicyResults],
    good: fn(&Counts) -> u64,
) -> Vec<Criterion> {
    let (table, settings) = (&scenario.traffic.table, &scenario.settings);
    let each = || policies.iter();
    let split = each().map(|policy| policy.bots_and_people(table));
    let (bots, people): (Vec<_>, Vec<_>) = split.map(Into::into).unzip();
    let has_people = (people.iter()).any(|people| people.counts[Event::Offered] > 0);
    let unwanted = (table.bot_classes.iter()).map(|&is_bots| is_bots && has_people);
    let unwanted = unwanted.collect_vec();
    let bot_classes = (table.class_names.iter().zip(&unwanted)).filter(|(_, is_bots)| **is_bots);

    // Without a backend to protect, letting more through is no merit if the limit is the same.
    let limits = each().map(|policy| policy.limit_usage.terms.limit);
    let is_about_limit = !settings.has_closed_loop
        && each().all(|policy| policy.workers.is_none())
        && limits
            .map(|own| own.map(|own| (own.count, own.window)))
            .all_equal();
    let misses_target =
        |policy: &PolicyResults| policy.target_result() == Some(TargetResult::Missed);
    let mut criteria = vec![
        Criterion::condition(
            "no growing backlog",
            "without a growing backlog",
            each().map(|policy| policy.backlog().is_growing),
        ),
        Criterion::condition(
            "no burst over the limit",
            "that keep to their limit",
            each().map(|policy| is_about_limit && policy.limit_ratio() > Some(1.0)),
        ),
        Criterion::condition(
            "the target met",
            "that meet the target",
            each().map(misses_target),
        ),
        service(scenario, policies, &unwanted, good),
    ];
    // A closed loop sends as fast as it is served, so its pace tells policies apart.
    if settings.has_closed_loop {
        let finishes = |policy: &PolicyResults| JOB_FINISH_S.of(policy).is_some();
        criteria.push(if each().any(finishes) {
            let finish =
                each().map(|policy| JOB_FINISH_S.of(policy).map_or(f64::INFINITY, Value::number));
            Criterion::amount("earliest", "finish time", finish)
        } else {
            let pace = each().map(|policy| policy.goodput().map_or(0.0, f64::recip));
            Criterion::amount("highest", "goodput", pace)
        });
        let rejections = each().map(|policy| policy.rejections() as f64);
        let column = each().any(|policy| policy.counts()[Event::Rejected] > 0);
        criteria.push(
            Criterion::amount("fewest", "rejections", rejections)
                .shown_by(column.then_some(REJECTED)),
        );
    }
    if has_people {
        let admitted = bots.iter().map(|bots| bots.counts[Event::Admitted] as f64);
        let columns = bot_classes.map(|(class, _)| ACCEPTANCE_RATE.for_class(class));
        criteria.push(Criterion::amount("fewest", "bots admitted", admitted).shown_by(columns));
    }
    let main = main_class(scenario, &policies[0]);
    let p99 = each().map(|policy| {
        let p99 = policy.classes[main].answer_latency().quantile(0.99);
        p99.unwrap_or(Nanos::NEVER).as_secs_f64()
    });
    let mut p99_column = if each().any(|policy| policy.counts()[Event::Degraded] > 0) {
        ANSWER_P99_MS
    } else {
        P99_MS
    };
    p99_column.class = (table.class_names.len() > 1).then(|| table.class_names[main].clone());
    let wasted = each().map(|policy| policy.total.wasted as f64);
    criteria.push(Criterion::amount("lowest", "p99", p99).shown_by([p99_column]));
    criteria.push(Criterion::amount("least", "wasted work", wasted).shown_by([WASTED_S]));
    criteria
}

/// How well a policy serves the classes that are not `unwanted`.
fn service(
    scenario: &Scenario,
    policies: &[PolicyResults],
    unwanted: &[bool],
    good: fn(&Counts) -> u64,
) -> Criterion {
    let odds = |policy: &PolicyResults| {
        let classes = policy.classes.iter().zip(unwanted);
        let users = classes.filter(|(_, is_unwanted)| !**is_unwanted);
        bad_odds(users.map(|(class, _)| class), policy.job.as_ref(), good)
    };
    let costs = policies.iter().map(odds).collect_vec();
    let of_all = |policy: &PolicyResults| bad_odds([&policy.total].into_iter(), None, good);
    let of_all = policies.iter().map(of_all).collect_vec();
    let leaders = |costs: &[f64]| {
        let most = costs.iter().copied().fold(f64::INFINITY, f64::min) * MARGIN;
        costs.iter().positions(|&cost| cost <= most).collect_vec()
    };
    // The table starts with the share of all requests, in which other policies may lead.
    let whose = if leaders(&costs) == leaders(&of_all) {
        ""
    } else if policies.iter().any(PolicyResults::is_job_cut_short) {
        " once unsent requests count"
    } else {
        " for the average user"
    };
    let (superlative, name) = match scenario.settings.target.latency {
        Some(latency) => ("most", format!("successes within {latency}{whose}")),
        None => ("highest", format!("availability{whose}")),
    };
    Criterion::amount(superlative, &name, costs.into_iter())
}

/// The odds against a request being good. Unlike a share, they tell 2% from 4% as well as 96% from
/// 98%. Each class is weighed by its clients, so one greedy client that is turned away does not
/// count for more than a thousand others that are served. The requests that a `job` never sent are
/// bad too, or a policy could win by holding them back.
fn bad_odds<'a>(
    classes: impl Iterator<Item = &'a ClassResults>,
    job: Option<&BatchJob>,
    good: fn(&Counts) -> u64,
) -> f64 {
    let unsent = job.map_or(0.0, |job| {
        job.client_count() as f64 * job.overstated_availability()
    });
    let (mut against, mut in_favour) = (unsent, -unsent);
    for class in classes.filter(|class| class.counts[Event::Offered] > 0) {
        let (offered, good) = (class.counts[Event::Offered], good(&class.counts));
        let weight = class.clients.max(1) as f64 / offered as f64;
        against += weight * (offered - good) as f64;
        in_favour += weight * good as f64;
    }
    if against == 0.0 {
        0.0
    } else {
        against / in_favour.max(0.0)
    }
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
