//! The pictures of a run, one to a file.

mod acceptance;
mod backend;
mod boundary;
mod classes;
mod job;
mod latency;
mod layers;
mod policy;
mod services;
mod states;
mod time_range;
mod timeline;
mod waste;

use rayon::prelude::*;

use self::policy::{LABEL_WIDTH, PolicyView, lanes, most, ratio, share, time_text};
use super::area::shorten;
use super::{Canvas, Font, Picture, Swatch, colour};
use crate::metrics::{Event, Results};
use crate::output::services::System;
use crate::scenario::{Policy, Scenario};
use crate::units::grouped;

/// Past this many policies, a chart says less than the table.
const MOST_SHOWN: usize = 12;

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
    let has_limit = (run.policies.iter()).any(|policy| policy.results.limit_ratio().is_some());
    if scenario.settings.faulty.is_some() || scenario.settings.is_batch_job() || !has_limit {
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

struct Run<'a> {
    scenario: &'a Scenario,
    results: &'a Results,
    font: &'a Font,
    policies: Vec<PolicyView<'a>>,
}

impl Run<'_> {
    /// Starts a chart, whose subtitle names the scenario and says whether policies were left out.
    fn canvas(&self, title: &str, explanation: &str) -> Canvas {
        let mut subtitle = format!("{}: {explanation}", shorten(&self.scenario.plan.name, 40));
        if self.policies.len() < self.results.policies.len() {
            let all = grouped(self.results.policies.len() as u64);
            subtitle += &format!(" These are {MOST_SHOWN} of {all} policies; summary.csv has all.");
        }
        Canvas::new(self.font, title, &subtitle)
    }

    fn own_colours(&self) -> Swatch {
        Swatch::Policies(self.policies.len())
    }

    fn pale_colours(&self) -> Swatch {
        Swatch::PalePolicies(self.policies.len())
    }

    /// Adds the legend of [`PolicyView::stacked_bar`].
    fn stacked_legend(&self, canvas: &mut Canvas, [first, second, third]: [&str; 3]) {
        canvas.legend(self.own_colours(), first);
        canvas.legend(self.pale_colours(), second);
        canvas.legend(Swatch::Hatch, third);
    }

    fn happened(&self, event: Event) -> bool {
        (self.policies.iter()).any(|policy| policy.total.counts[event] > 0)
    }
}

/// Splits items into as few rows as possible, of about equal length.
fn even_rows<T>(items: &[T], most_across: usize) -> impl Iterator<Item = &[T]> {
    items.chunks(items.len().div_ceil(items.len().div_ceil(most_across)))
}
