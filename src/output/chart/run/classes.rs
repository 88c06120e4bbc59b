//! `classes.png`: how each class of traffic fared, and what crawler defences cost people.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{ENDINGS, Run, Shown, most, ratio, share};
use crate::metrics::Event;
use crate::output::chart::{Axis, Bar, Bars, Canvas, Picture, Style, colour};
use crate::output::figures::Tradeoff;
use crate::units::grouped;

const ACROSS: usize = 4;
const MOST_CLASSES: usize = 3 * ACROSS;

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    let names = &run.scenario.traffic.catalog.class_names;
    let has_defences = (run.scenario.plan.stages()).any(|part| part.is_defence());
    let first = run
        .shown
        .first()
        .filter(|_| names.len() > 1 || has_defences)?;
    let mut canvas = match has_defences {
        true => run.canvas(
            "Crawlers kept off, and what it cost people",
            "a defence sees only what a server could, never the class.",
        ),
        false => run.canvas(
            "How each class of traffic fared",
            "what became of its requests, under each policy.",
        ),
    };
    if has_defences {
        defences(run, &mut canvas);
        canvas.band(10);
        canvas.paragraph("What became of each class's requests", Style::HEADING);
    }
    canvas.legend(run.swatches().into_iter().zip([
        "succeeded (the percentage)",
        "degraded",
        "failed",
    ]));

    let offered = |class: usize| first.recorder.classes[class].counts[Event::Offered];
    let largest =
        (0..names.len()).k_smallest_by_key(MOST_CLASSES, |&class| (Reverse(offered(class)), class));
    let largest: Vec<usize> = largest.sorted().collect();
    for classes in largest.chunks(largest.len().div_ceil(largest.len().div_ceil(ACROSS))) {
        let mut bars = Bars::default();
        for &class in classes {
            bars.column(
                format!("{} ({})", names[class], grouped(offered(class))),
                Some(Axis::share()),
            );
        }
        for shown in &run.shown {
            let bar = |&class: &usize| {
                let counts = shown.recorder.classes[class].counts;
                let figure = share(counts[Event::Succeeded], counts[Event::Offered]);
                Bar::new(shown.stack(ENDINGS.map(|event| counts[event])), figure)
            };
            bars.row(shown.name(), classes.iter().map(bar));
        }
        bars.draw(&mut canvas);
    }
    if names.len() > MOST_CLASSES {
        let remark = format!("These are the {MOST_CLASSES} largest classes; classes.csv has all.");
        canvas.paragraph(&remark, Style::SMALL);
    }
    Some(canvas.finish("classes.png"))
}

fn defences(run: &Run<'_>, canvas: &mut Canvas) {
    let tradeoff =
        |shown: &Shown<'_>| Tradeoff::of(shown.recorder, shown.policy, run.scenario, run.results);
    let tradeoffs: Vec<Tradeoff> = run.shown.iter().map(tradeoff).collect();
    let harms = |tradeoff: &Tradeoff| [tradeoff.challenged, tradeoff.banned, tradeoff.diverted];
    let axis =
        Axis::count(most(tradeoffs.iter().flat_map(harms).map(|count| count as f64)).max(1.0))
            .whole();
    let mut bars = Bars::default();
    bars.column("Crawler load kept off", Some(Axis::share()));
    let everyone = grouped(tradeoffs[0].people);
    for harm in ["challenged", "banned", "diverted"] {
        bars.column(format!("People {harm}, of {everyone}"), Some(axis.clone()));
    }
    for (shown, tradeoff) in run.shown.iter().zip(&tradeoffs) {
        let (kept_off, all) = (tradeoff.bots[Event::Rejected], tradeoff.bots.attempts());
        let gain = Bar::new([(ratio(kept_off, all), shown.colour)], share(kept_off, all));
        let harm =
            harms(tradeoff).map(|count| Bar::new([(count as f64, colour::ALARM)], grouped(count)));
        bars.row(shown.name(), std::iter::once(gain).chain(harm));
    }
    bars.draw(canvas);
}
