//! `layers.png`: which layer turned away how much, and whose attempts they were.

use itertools::Itertools;

use super::{PolicyView, Run, most, share};
use crate::metrics::{Event, LayerEvent};
use crate::output::chart::{Axis, Bar, Bars, Picture, colour};
use crate::units::grouped;

/// The name of each layer and then of the backend, with the attempts of each class that it lost.
fn losses(policy: &PolicyView<'_>) -> Vec<(String, Vec<u64>)> {
    let classes = &policy.results.classes;
    let names = policy.config.iter().flat_map(|config| config.limit_names());
    let rejected = policy.results.layers.iter().map(|layer| {
        let of_class = |class| layer.count(LayerEvent::Rejected, Some(class));
        (0..).map(of_class).take(classes.len()).collect()
    });
    let failed = (classes.iter())
        .map(|class| class.counts[Event::Admitted] - class.counts[Event::Succeeded]);
    let backend = ("backend".into(), failed.collect());
    names.zip(rejected).chain([backend]).collect()
}

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    (run.policies.iter()).find(|policy| policy.results.layers.len() > 1)?;
    let mut canvas = run.canvas(
        "Which layer turned away how much",
        "the attempts that reached each layer, from the one nearest the user to the backend.",
    );
    canvas.legend(run.own_colours(), "passed on, or served");
    canvas.legend(colour::ALARM, "turned away, or failed");
    let classes = &run.scenario.traffic.table.class_names;
    let attempts = (run.policies.iter()).map(|policy| policy.total.counts.attempts() as f64);
    let mut bars = Bars::default();
    bars.column(
        "Attempts that reached it",
        Axis::count(most(attempts)).whole(),
    );
    bars.column("Lost here", None);
    if classes.len() > 1 {
        bars.column("Most of them from", None);
    }
    for policy in &run.policies {
        bars.group(policy.name());
        let mut reached = policy.total.counts.attempts();
        for (name, by_class) in losses(policy) {
            let lost = by_class.iter().sum::<u64>().min(reached);
            let whose = match by_class.iter().position_max().filter(|_| lost > 0) {
                Some(class) => format!("{} ({})", classes[class], share(by_class[class], lost)),
                None => "-".into(),
            };
            let bar = Bar::new(grouped(reached))
                .part((reached - lost) as f64, policy.colour)
                .part(lost as f64, colour::ALARM);
            bars.row(name, [bar, Bar::new(grouped(lost)), Bar::new(whose)]);
            reached -= lost;
        }
    }
    bars.draw(&mut canvas);
    Some(canvas.finish("layers.png"))
}
