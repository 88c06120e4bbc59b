//! `backend.png`: how busy the workers were, and how many attempts waited.

use itertools::Itertools;

use super::time_range::{TimeRange, has_requests};
use super::view::{LABEL_WIDTH, PolicyView, Run, lanes, most, time_text};
use crate::output::chart::{Align, Area, Axis, Picture, Plot, Style, Swatch, colour};
use crate::units::percent;

/// Workers that are this busy have no headroom left.
const SATURATED: f64 = 0.99;

fn remarks(policy: &PolicyView<'_>) -> Option<Vec<String>> {
    Some(vec![
        percent(policy.results.utilization()?) + " busy overall",
        policy.good_share(),
        format!("p99 {}", time_text(policy.total.latency.quantile(0.99))),
    ])
}

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    let labels = (run.policies.iter()).filter_map(|policy| Some((policy, remarks(policy)?)));
    let labels = labels.collect_vec();
    let height = 440i32.checked_div(labels.len() as i32)?.clamp(84, 300);
    let time = TimeRange::new(run, |row| row.busy > 0.0 || has_requests(row), 8);
    let backlog = |policy| time.means(policy, |row| row.backlog() as f64);
    let longest = most(labels.iter().map(|(policy, _)| backlog(policy).max()));
    let (shares, counts) = (Axis::share(), Axis::count(longest.max(1.0)).whole());

    let step = time.step;
    let explanation = format!("busy workers and waiting attempts, averaged over each {step}.");
    let mut canvas = run.canvas(
        "How hard the backend was pressed",
        &(explanation + time.caveat),
    );
    canvas.legend(run.own_colours(), "at the backend");
    canvas.legend(run.pale_colours(), "waiting in a limiter");
    canvas.legend(Swatch::Line(colour::ALARM), "saturated: 99% busy or more");
    time.legend(&mut canvas);

    let halves = |mut left: Area| {
        let mut right = left.take_right(left.width() / 2 - 12);
        left.take_right(24);
        left.take_left(Plot::label_width(&left, &shares));
        right.take_left(Plot::label_width(&right, &counts));
        (left, right)
    };
    let mut headings = canvas.band(34).take_top(28);
    headings.take_left(LABEL_WIDTH);
    let (left, right) = halves(headings);
    left.text(Align::Left, "Utilisation of the workers", Style::BODY);
    right.text(Align::Left, "Queue depth, in attempts", Style::BODY);
    let lanes = lanes(&mut canvas, labels.clone(), height, &time.axis);
    for ((policy, _), (lane, x)) in labels.into_iter().zip(lanes) {
        let (left, right) = halves(lane);
        let workers = f64::from(policy.results.workers?.get());
        time.plot(left, &x, &shares, |plot| {
            let busy = time.means(policy, |row| row.busy / workers);
            plot.fill(&busy, 0.0, policy.colour);
            let saturated = busy.map(|busy| f64::from(busy >= SATURATED));
            plot.fill(&saturated, 1.0 - 3.0 / f64::from(height), colour::ALARM);
        });
        time.plot(right, &x, &counts, |plot| {
            plot.fill(&backlog(policy), 0.0, colour::pale(policy.colour));
            plot.fill(
                &time.means(policy, |row| row.queued as f64),
                0.0,
                policy.colour,
            );
        });
    }
    Some(canvas.finish("backend.png"))
}
