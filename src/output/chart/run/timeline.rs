//! `timeline.png`: load over time, in a lane for each policy.

use super::history::{History, has_requests};
use super::{Run, Shown, most};
use crate::metrics::{Counts, Event, Recovery};
use crate::output::chart::{Axis, Colour, Picture, Plot, Swatch, colour};
use crate::units::{Nanos, grouped};

const RETRIES: Colour = Colour(244, 190, 176);

/// With fewer requests than this in any step, a rate would make much of single ones.
const FEW: f64 = 20.0;

/// Each is drawn over those before it.
const SERIES: [fn(&Counts) -> u64; 5] = [
    Counts::attempts,
    |counts| counts[Event::Offered],
    |counts| counts[Event::Succeeded] + counts[Event::Degraded],
    |counts| counts[Event::Succeeded],
    |counts| counts[Event::Released],
];

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    let history = History::new(run, has_requests, 12);
    let mut lanes: Vec<[Vec<f64>; 5]> = (run.shown.iter())
        .map(|shown| {
            SERIES.map(|count| history.means(shown.recorder, |row| count(&row.counts) as f64))
        })
        .collect();
    let (row, step) = (run.row().0 as f64, history.step);
    let busiest = most(lanes.iter().flatten().flatten().copied()) / row;
    let is_count = busiest * (step.0 as f64) < FEW || step > run.scenario.settings.duration();
    let (per, unit) = [
        (Nanos::SECOND, "/s"),
        (Nanos::MINUTE, "/m"),
        (Nanos::HOUR, "/h"),
    ]
    .into_iter()
    .find(|(per, _)| !is_count && busiest * per.0 as f64 >= 5.0)
    .unwrap_or((step, ""));
    for value in lanes.iter_mut().flatten().flatten() {
        *value *= per.0 as f64 / row;
    }
    let y = Axis::count(busiest * per.0 as f64).whole().in_unit(unit);

    let explanation = match unit {
        "" => format!("requests in each {step}, counted when they happen."),
        _ => format!("requests as a rate, averaged over each {step}."),
    };
    let mut canvas = run.canvas("Load over time", &(explanation + history.caveat()));
    let [own, pale, _] = run.swatches();
    // Without a backend, a line of releases would only cover the area of successes.
    let has_line = lanes
        .iter()
        .any(|[.., succeeded, released]| succeeded != released);
    let legend = [
        (true, Swatch::Block(colour::BACKDROP), "offered"),
        (
            run.happened(Event::Retried),
            Swatch::Block(RETRIES),
            "retries on top",
        ),
        (
            has_line,
            Swatch::Line(colour::INK),
            "released to the backend",
        ),
        (
            true,
            own,
            if has_line {
                "succeeded"
            } else {
                "released, and succeeded"
            },
        ),
        (run.happened(Event::Degraded), pale, "degraded"),
    ];
    let legend = legend.into_iter().filter(|entry| entry.0);
    canvas.legend(
        legend
            .map(|entry| (entry.1, entry.2.to_owned()))
            .chain(history.legend()),
    );

    let gutter = canvas.gutter(&y);
    let height = (520 / lanes.len() as i32).clamp(92, 340);
    for (index, (shown, series)) in run.shown.iter().zip(&lanes).enumerate() {
        canvas.band(10);
        let mut area = shown.lane(&mut canvas, height, &remarks(shown));
        area.take_left(gutter);
        let is_last = index + 1 == lanes.len();
        canvas.band(if is_last { Plot::LABEL_HEIGHT } else { 8 });
        let mut plot = canvas.plot(area, &history.axis, &y);
        history.background(&mut plot);
        let [areas @ .., released] = series.each_ref().map(|steps| history.columns(steps, &plot));
        let colours = [
            RETRIES,
            colour::BACKDROP,
            colour::pale(shown.colour),
            shown.colour,
        ];
        for (values, colour) in areas.iter().zip(colours) {
            plot.fill(values, 0.0, colour);
        }
        if has_line {
            plot.line_above_zero(&released, colour::INK);
        }
        history.foreground(&mut plot);
        if is_last {
            plot.label_x();
        }
    }
    Some(canvas.finish("timeline.png"))
}

/// The exact peak stands here, because a step of the timeline can be longer than a burst.
fn remarks(shown: &Shown<'_>) -> Vec<String> {
    let recorder = shown.recorder;
    let peak = shown
        .shortest_peak()
        .map(|(span, peak)| format!("peak {} in {span}", grouped(peak)));
    let recovery = recorder.recovery().map(|recovery| match recovery {
        Recovery::After(Nanos::ZERO) => "recovered at once".into(),
        Recovery::After(time) => format!("recovered in {}", time.rounded()),
        Recovery::NotByTheEnd => "did not recover".into(),
    });
    std::iter::once(shown.success())
        .chain(peak)
        .chain(recovery)
        .collect()
}
