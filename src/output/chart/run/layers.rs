//! `layers.png`: which layer turned away how much, and whose attempts they were.

use super::{Run, most, share};
use crate::metrics::{Event, LayerEvent, LayerResults};
use crate::output::chart::{Axis, Bar, Bars, Picture, colour};
use crate::traffic::Class;
use crate::units::grouped;

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    run.shown
        .iter()
        .find(|shown| shown.recorder.layers.len() > 1)?;
    let mut canvas = run.canvas(
        "Which layer turned away how much",
        "the attempts that reached each layer, from the one nearest the user to the backend.",
    );
    let swatches = [run.swatches()[0], colour::ALARM.into()];
    canvas.legend(
        swatches
            .into_iter()
            .zip(["passed on, or served", "turned away, or failed"]),
    );
    let classes = &run.scenario.traffic.catalog.class_names;
    let attempts = most(
        run.shown
            .iter()
            .map(|shown| shown.total.counts.attempts() as f64),
    );
    let mut bars = Bars::default();
    bars.column(
        "Attempts that reached it",
        Some(Axis::count(attempts).whole()),
    );
    bars.column("Lost here", None);
    if classes.len() > 1 {
        bars.column("Most of them from", None);
    }
    for shown in &run.shown {
        bars.group(shown.name());
        let mut reached = shown.total.counts.attempts();
        let mut stage = |name: &str, lost_of: &dyn Fn(usize) -> u64| {
            let lost = (0..classes.len()).map(lost_of).sum::<u64>().min(reached);
            let lengths = [reached - lost, lost].map(|count| count as f64);
            let worst = (0..classes.len()).max_by_key(|&class| lost_of(class));
            let whose = worst.filter(|_| lost > 0).map_or("-".into(), |class| {
                format!("{} ({})", classes[class], share(lost_of(class), lost))
            });
            let bar = Bar::new(
                lengths.into_iter().zip([shown.colour, colour::ALARM]),
                grouped(reached),
            );
            bars.row(name, [bar, Bar::text(grouped(lost)), Bar::text(whose)]);
            reached -= lost;
        };
        let names = shown
            .policy
            .into_iter()
            .flat_map(|policy| policy.layer_names());
        for (name, layer) in names.zip(&shown.recorder.layers) {
            stage(&name, &|class| rejected(layer, class));
        }
        stage("backend", &|class| {
            let counts = shown.recorder.classes[class].counts;
            counts[Event::Admitted] - counts[Event::Succeeded]
        });
    }
    bars.draw(&mut canvas);
    Some(canvas.finish("layers.png"))
}

fn rejected(layer: &LayerResults, class: usize) -> u64 {
    layer.count(LayerEvent::Rejected, Some(class as Class))
}
