//! `classes.png`: how each class of traffic fared, and what crawler defences cost people.

use std::cmp::Reverse;

use itertools::Itertools;

use super::view::{Run, even_rows, most, ratio, share};
use crate::metrics::{ClassResults, Event};
use crate::output::chart::{Axis, Bar, Bars, Canvas, Picture, Style, colour};
use crate::units::grouped;

const MAX_ACROSS: usize = 4;
const MAX_CLASSES: usize = 3 * MAX_ACROSS;

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    let (names, first) = (
        &run.scenario.traffic.table.class_names,
        run.policies.first()?,
    );
    let mut canvas = if run.scenario.plan.stages().any(|stage| stage.is_defence()) {
        defences(run)
    } else if names.len() > 1 {
        let explanation = "what became of its requests, under each policy.";
        run.canvas("How each class of traffic fared", explanation)
    } else {
        return None;
    };
    match run.scenario.settings.target.latency {
        Some(target) => {
            let good = format!("served within {target} (the percentage)");
            run.stacked_legend(&mut canvas, [&good, "late, or degraded", "failed"]);
        }
        None => run.stacked_legend(
            &mut canvas,
            ["succeeded (the percentage)", "degraded", "failed"],
        ),
    }

    let offered = |class: usize| first.results.classes[class].counts[Event::Offered];
    let by_size = (0..names.len()).sorted_by_key(|&class| Reverse(offered(class)));
    let largest = by_size.take(MAX_CLASSES).sorted().collect_vec();
    for classes in even_rows(&largest, MAX_ACROSS) {
        let mut bars = Bars::default();
        for &class in classes {
            let heading = format!("{} ({})", names[class], grouped(offered(class)));
            bars.column(heading, Axis::share());
        }
        for policy in &run.policies {
            let bar = |&class: &usize| {
                let counts = policy.results.classes[class].counts;
                let lesser = counts[Event::Slow] + counts[Event::Degraded];
                let parts = [counts.good(), lesser, counts[Event::Failed]];
                policy.stacked_bar(share(counts.good(), counts[Event::Offered]), parts)
            };
            bars.row(policy.name(), classes.iter().map(bar));
        }
        bars.draw(&mut canvas);
    }
    if names.len() > MAX_CLASSES {
        let remark = format!("These are the {MAX_CLASSES} largest classes; classes.csv has all.");
        canvas.paragraph(&remark, Style::SMALL);
    }
    Some(canvas.finish("classes.png"))
}

/// Starts the picture with what each defence gained and cost.
fn defences(run: &Run<'_>) -> Canvas {
    let mut canvas = run.canvas(
        "Crawlers kept off, and what it cost people",
        "a defence sees only what a server could, never the class.",
    );
    let tradeoffs = (run.policies.iter())
        .map(|policy| policy.results.bots_and_people(&run.scenario.traffic.table))
        .collect_vec();
    let harms = |[_, people]: &[ClassResults; 2]| people.clients_stopped;
    let worst = most(tradeoffs.iter().flat_map(harms).map(|count| count as f64));
    let mut bars = Bars::default();
    bars.column("Crawler load kept off", Axis::share());
    for harm in ["challenged", "banned", "diverted"] {
        let heading = format!("People {harm}, of {}", grouped(tradeoffs[0][1].clients));
        bars.column(heading, Axis::count(worst).whole());
    }
    for (policy, tradeoff) in run.policies.iter().zip(&tradeoffs) {
        let (kept_off, all) = (
            tradeoff[0].counts[Event::Rejected],
            tradeoff[0].counts.attempts(),
        );
        let gain = Bar::new(share(kept_off, all)).part(ratio(kept_off, all), policy.colour);
        let harm = |count| Bar::new(grouped(count)).part(count as f64, colour::ALARM);
        bars.row(
            policy.name(),
            [gain].into_iter().chain(harms(tradeoff).map(harm)),
        );
    }
    bars.draw(&mut canvas);
    canvas.band(10);
    canvas.paragraph("What became of each class's requests", Style::HEADING);
    canvas
}
