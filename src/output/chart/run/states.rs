//! `states.png`: each adaptive limit and each breaker over time.

use itertools::Itertools;

use super::time_range::{TimeRange, has_requests};
use super::view::{MOST_SHOWN, PolicyView, Run, lanes, most};
use crate::metrics::{StateRow, StateSeries};
use crate::output::chart::{Axis, Picture, Plot, Swatch, colour};
use crate::output::states::named;

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    let layers = run.policies.iter().flat_map(|policy| {
        let layers = policy.config.map(|config| named(config, policy.results));
        (layers.into_iter().flatten()).map(move |(name, states)| (policy, name, states))
    });
    let mut layers = layers.collect_vec();
    let rest = if layers.len() > MOST_SHOWN {
        " states.csv has the other layers."
    } else {
        ""
    };
    layers.truncate(MOST_SHOWN);
    let height = 440i32.checked_div(layers.len() as i32)?.clamp(84, 300);
    let time = TimeRange::new(run, has_requests, 12);
    let means = |policy: &PolicyView<'_>, states: &StateSeries, value: fn(StateRow) -> f64| {
        time.means(policy, |row| {
            states.row(row.start, time.rows.length).map_or(0.0, value)
        })
    };
    let limit = |row: StateRow| row.at_end.limit().unwrap_or_default();
    let highest = most(
        layers
            .iter()
            .map(|(policy, _, states)| means(policy, states, limit).max()),
    );
    let (limits, shares) = (Axis::count(highest.max(1.0)).whole(), Axis::share());

    let explanation = format!(
        "averaged over each {}, and over keys and replicas.{rest}",
        time.step
    );
    let mut canvas = run.canvas(
        "How limits and breakers reacted",
        &(explanation + time.caveat),
    );
    if highest > 0.0 {
        canvas.legend(run.pale_colours(), "limit on the requests in flight");
    }
    if layers.iter().any(|(.., states)| states.is_breaker()) {
        canvas.legend(Swatch::Block(colour::ALARM), "share of the time open");
        canvas.legend(Swatch::Block(colour::NEUTRAL), "half open");
    }
    time.legend(&mut canvas);

    let labels =
        (layers.iter()).map(|(policy, name, _)| (*policy, vec![name.clone(), policy.good_share()]));
    let lanes = lanes(&mut canvas, labels, height, &time.axis);
    for ((policy, _, states), (mut lane, x)) in layers.iter().zip(lanes) {
        lane.take_left(Plot::label_width(&lane, &limits).max(Plot::label_width(&lane, &shares)));
        if states.is_breaker() {
            time.plot(lane, &x, &shares, |plot| {
                let not_closed = means(policy, states, |row| row.open + row.half_open);
                plot.fill(&not_closed, 0.0, colour::NEUTRAL);
                plot.fill(&means(policy, states, |row| row.open), 0.0, colour::ALARM);
            });
        } else {
            time.plot(lane, &x, &limits, |plot| {
                let steps = means(policy, states, limit);
                plot.fill(&steps, 0.0, colour::pale(policy.colour));
                plot.step_line(&steps, policy.colour);
            });
        }
    }
    Some(canvas.finish("states.png"))
}
