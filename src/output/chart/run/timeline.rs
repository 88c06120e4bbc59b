//! `timeline.png`: load over time, in a lane for each policy.

use itertools::{Itertools, izip};

use super::time_range::{TimeRange, has_requests};
use super::view::{PolicyView, Run, lanes, most};
use crate::metrics::{Counts, Event, Recovery};
use crate::output::chart::{Axis, Colour, Picture, Plot, Steps, Swatch, colour};
use crate::units::{Nanos, grouped};

pub(super) const RETRIES: Colour = Colour(244, 190, 176);

/// Unless some step has this many requests, the chart shows counts, because a rate would exaggerate
/// single requests.
const MIN_FOR_A_RATE: f64 = 20.0;

const RATE_UNITS: [(Nanos, &str); 3] = [
    (Nanos::SECOND, "/s"),
    (Nanos::MINUTE, "/m"),
    (Nanos::HOUR, "/h"),
];

/// The series of each lane. Each is drawn over those before it.
const SERIES: [fn(&Counts) -> u64; 5] = [
    Counts::attempts,
    |counts| counts[Event::Offered],
    |counts| counts[Event::Succeeded] + counts[Event::Degraded],
    |counts| counts[Event::Succeeded],
    |counts| counts[Event::Released],
];

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    let time = TimeRange::new(run, has_requests, 12);
    let (row, step) = (time.rows.length.0 as f64, time.step);
    // These are rates for each nanosecond, until the unit is chosen.
    let series = (run.policies.iter())
        .map(|policy| SERIES.map(|count| time.means(policy, |at| count(&at.counts) as f64 / row)))
        .collect_vec();
    let busiest = most(series.iter().flatten().map(Steps::max));
    let is_rate =
        busiest * step.0 as f64 >= MIN_FOR_A_RATE && step <= run.scenario.settings.duration();
    let is_readable = |(period, _): &(Nanos, &str)| is_rate && busiest * period.0 as f64 >= 5.0;
    let (period, unit) = (RATE_UNITS.into_iter().find(is_readable)).unwrap_or((step, ""));
    let y = Axis::count(busiest * period.0 as f64).whole().in_unit(unit);

    let explanation = match unit {
        "" => format!("requests in each {step}, counted when they happen."),
        _ => format!("requests as a rate, averaged over each {step}."),
    };
    let mut canvas = run.canvas("Load over time", &(explanation + time.caveat));
    canvas.legend(colour::NEUTRAL, "offered");
    if run.happened(Event::Retried) {
        canvas.legend(RETRIES, "retries on top");
    }
    // Without a backend, a line of releases would only cover the area of successes.
    let has_line = (series.iter()).any(|[.., succeeded, released]| succeeded != released);
    if has_line {
        canvas.legend(Swatch::Line(colour::TEXT), "released to the backend");
        canvas.legend(run.own_colours(), "succeeded");
    } else {
        canvas.legend(run.own_colours(), "released, and succeeded");
    }
    if run.happened(Event::Degraded) {
        canvas.legend(run.pale_colours(), "degraded");
    }
    time.legend(&mut canvas);

    canvas.band(12);
    let labels = run.policies.iter().map(|policy| (policy, remarks(policy)));
    let height = (520 / series.len() as i32).clamp(92, 340);
    let lanes = lanes(&mut canvas, labels, height, &time.axis);
    for (policy, series, (mut lane, x)) in izip!(&run.policies, series, lanes) {
        lane.take_left(Plot::label_width(&lane, &y));
        let [areas @ .., released] = series.map(|steps| steps.map(|rate| rate * period.0 as f64));
        let pale = colour::pale(policy.colour);
        time.plot(lane, &x, &y, |plot| {
            for (steps, colour) in izip!(&areas, [RETRIES, colour::NEUTRAL, pale, policy.colour]) {
                plot.fill(steps, 0.0, colour);
            }
            if has_line {
                plot.step_line(&released, colour::TEXT);
            }
        });
    }
    Some(canvas.finish("timeline.png"))
}

/// The remarks give the exact peak, because a step of the timeline can be longer than a burst.
fn remarks(policy: &PolicyView<'_>) -> Vec<String> {
    let peak = policy.shortest_peak();
    let mut remarks = vec![policy.good_share()];
    remarks.extend(peak.map(|(peak, span)| format!("peak {} in {span}", grouped(peak))));
    remarks.extend(policy.results.recovery().map(|recovery| match recovery {
        Recovery::After(Nanos::ZERO) => "recovered at once".into(),
        Recovery::After(time) => format!("recovered in {}", time.rounded()),
        Recovery::NotByTheEnd => "did not recover".into(),
    }));
    remarks
}
