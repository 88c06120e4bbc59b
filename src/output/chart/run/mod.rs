//! The pictures of a run, one to a file.

mod acceptance;
mod backend;
mod boundary;
mod classes;
mod job;
mod latency;
mod layers;
mod services;
mod states;
mod time_range;
mod timeline;
mod view;
mod waste;

use rayon::prelude::*;

use self::view::{MOST_SHOWN, PolicyView, Run};
use super::{Font, Picture, colour};
use crate::metrics::Results;
use crate::output::services::System;
use crate::scenario::{Policy, Scenario};

/// Each returns nothing for a run to which it does not apply.
const CHARTS: [fn(&Run<'_>) -> Option<Picture>; 12] = [
    boundary::draw,
    job::draw,
    timeline::draw,
    services::draw,
    services::draw_timeline,
    acceptance::draw,
    latency::draw,
    backend::draw,
    states::draw,
    layers::draw,
    classes::draw,
    waste::draw,
];

/// The charts that apply to a run, in the order to read them.
pub fn pictures(scenario: &Scenario, results: &Results, font: &Font) -> Vec<Picture> {
    let count = results.policies.len();
    let mut chosen: Vec<usize> = (0..count.min(MOST_SHOWN)).collect();
    if let Some((worst, _)) = results.worst.filter(|(worst, _)| *worst >= MOST_SHOWN) {
        chosen[MOST_SHOWN - 1] = worst;
    }
    let view = |(place, index): (usize, usize)| PolicyView {
        results: &results.policies[index],
        config: scenario.plan.policies.get(index),
        system: (scenario.plan.policies.get(index)).and_then(|policy| {
            System::new(policy, &results.policies[index], &scenario.plan.faults)
        }),
        colour: colour::policy(place),
        total: &results.policies[index].total,
    };
    let run = Run {
        scenario,
        results,
        font,
        policies: chosen.into_iter().enumerate().map(view).collect(),
    };
    let charts = CHARTS.par_iter().with_max_len(1);
    let mut pictures: Vec<Picture> = charts.filter_map(|draw| draw(&run)).collect();
    // With a fault or a batch job, or with no limit to break, the worst burst matters least.
    let matters_least =
        scenario.settings.faulty.is_some() || scenario.settings.is_batch_job || !run.has_limit();
    if matters_least && boundary::applies(&run) {
        pictures.rotate_left(1);
    }
    pictures
}

/// Every name from the user that [`pictures`] may have to draw.
pub fn names(scenario: &Scenario, results: &Results) -> Vec<String> {
    let policies = results.policies.iter();
    let keys = policies
        .clone()
        .flat_map(|results| &results.limit_usage.terms.key);
    let layered = (scenario.plan.policies.iter())
        .filter(|policy| policy.limits().len() > 1 || policy.services.len() > 1);
    let classes = &scenario.traffic.table.class_names;
    std::iter::once(&scenario.plan.name)
        .chain(
            policies
                .clone()
                .flat_map(|results| &results.services)
                .map(|service| &service.name),
        )
        .chain(policies.map(|results| &results.name))
        .chain(keys.map(|(_, name)| name))
        .chain(classes.iter().filter(|_| classes.len() > 1))
        .cloned()
        .chain(layered.flat_map(Policy::limit_names))
        .collect()
}
