//! `layers.png`: which layer turned away how much, and whose attempts they were.

use itertools::Itertools;

use super::view::{PolicyView, Run, most, share};
use crate::metrics::{Event, Harm, LayerEvent};
use crate::output::chart::{Axis, Bar, Bars, Picture, colour};
use crate::output::details::{has_limiter_behind, limits_reached};
use crate::sim::BACKEND;
use crate::units::grouped;

/// A layer, or the backend.
struct Row {
    name: String,
    reached: u64,
    lost: u64,
    /// The attempts of each class that did not get a full answer from it.
    by_class: Vec<u64>,
}

/// The layers that users meet, the backend, and then the layers between services.
fn rows(policy: &PolicyView<'_>) -> Vec<Row> {
    let (classes, mut rows, mut in_front) = (&policy.results.classes, Vec::new(), 0);
    let limits = (policy.config.iter()).flat_map(|config| limits_reached(config, policy.results));
    for (limit, reached, layer) in limits {
        let mut name = limit.name;
        match policy.system {
            Some(system) if !limit.path.carries_users() => {
                name = format!("{} {}", limit.stage.name, system.place_of(limit.path));
            }
            _ => in_front += 1,
        }
        let of_class = |class| layer.count(LayerEvent::Rejected, Some(class));
        rows.push(Row {
            name,
            reached,
            lost: layer.count(LayerEvent::Rejected, None),
            by_class: (0..).map(of_class).take(classes.len()).collect(),
        });
    }
    let by_class = (classes.iter())
        .map(|class| class.counts[Event::Admitted] - class.counts[Event::Succeeded])
        .collect_vec();
    let degraded = policy.system.map_or(0, |system| {
        system.during(system.whole_run()).totals[BACKEND].harmed(Harm::Degraded)
    });
    let backend = Row {
        name: "backend".into(),
        reached: policy.total.counts[Event::Admitted],
        lost: by_class.iter().sum::<u64>().saturating_sub(degraded),
        by_class,
    };
    rows.insert(in_front, backend);
    rows
}

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    (run.policies.iter()).find(|policy| {
        policy.results.layers.len() > 1 || policy.config.is_some_and(has_limiter_behind)
    })?;
    let mut canvas = run.canvas(
        "Which layer turned away how much",
        "the attempts that reached each layer, from the one nearest the user on.",
    );
    canvas.legend(run.own_colours(), "passed on, or served");
    canvas.legend(colour::ALARM, "turned away, or failed");
    let classes = &run.scenario.traffic.table.class_names;
    let rows = run.policies.iter().map(rows).collect_vec();
    let attempts = rows.iter().flatten().map(|row| row.reached as f64);
    let mut bars = Bars::default();
    bars.column(
        "Attempts that reached it",
        Axis::count(most(attempts)).whole(),
    );
    bars.column("Lost here", None);
    if classes.len() > 1 {
        bars.column("Most of them from", None);
    }
    for (policy, rows) in run.policies.iter().zip(rows) {
        bars.group(policy.name());
        for Row {
            name,
            reached,
            lost,
            by_class,
        } in rows
        {
            let of_all = |class: usize| share(by_class[class], by_class.iter().sum());
            let whose = match by_class.iter().position_max().filter(|_| lost > 0) {
                Some(class) => format!("{} ({})", classes[class], of_all(class)),
                None => "-".into(),
            };
            let bar = Bar::new(grouped(reached))
                .part((reached - lost) as f64, policy.colour)
                .part(lost as f64, colour::ALARM);
            bars.row(name, [bar, Bar::new(grouped(lost)), Bar::new(whose)]);
        }
    }
    bars.draw(&mut canvas);
    Some(canvas.finish("layers.png"))
}
