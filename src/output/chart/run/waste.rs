//! `waste.png`: the work that came to nothing, and how long users waited for an answer.

use super::{ENDINGS, Run, Shown, moment, most, share};
use crate::metrics::Event;
use crate::output::chart::{Axis, Bar, Bars, Picture, amount, colour};
use crate::units::Nanos;

fn wasted_seconds(shown: &Shown<'_>) -> f64 {
    shown.total.wasted as f64 / 1e9
}

/// The median time to a success, and to a degraded answer.
fn waits(shown: &Shown<'_>) -> [Option<Nanos>; 2] {
    [&shown.total.latency, &shown.total.degraded_latency].map(|latency| latency.quantile(0.5))
}

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    run.shown.iter().find(|shown| shown.total.wasted > 0)?;
    let mut canvas = run.canvas(
        "Wasted work and time to answer",
        "work is wasted when it is spent on an attempt that does not succeed. Times are medians.",
    );
    canvas.legend(
        run.swatches()
            .into_iter()
            .zip(["succeeded", "degraded", "failed"]),
    );

    let most_wasted = most(run.shown.iter().map(wasted_seconds));
    let longest = run
        .shown
        .iter()
        .flat_map(waits)
        .flatten()
        .fold(Nanos::MILLISECOND, Nanos::max);
    let times = Axis::time(Nanos::ZERO..longest, 4);
    let mut bars = Bars::default();
    bars.column("Requests answered", Some(Axis::share()));
    bars.column("Work wasted", Some(Axis::count(most_wasted).in_unit("s")));
    bars.column("Time to a success", Some(times.clone()));
    if run.happened(Event::Degraded) {
        bars.column("To a degraded answer", Some(times));
    }
    for shown in &run.shown {
        let (counts, wasted) = (shown.total.counts, wasted_seconds(shown));
        let answered = share(counts.ended() - counts[Event::Failed], counts.ended());
        let wait = |time: Option<Nanos>, colour| {
            Bar::new(time.map(|time| (time.0 as f64, colour)), moment(time))
        };
        let [success, degraded] = waits(shown);
        let cells = [
            Bar::new(shown.stack(ENDINGS.map(|event| counts[event])), answered),
            Bar::new([(wasted, shown.colour)], amount(wasted) + "s"),
            wait(success, shown.colour),
            wait(degraded, colour::pale(shown.colour)),
        ];
        bars.row(shown.name(), cells);
    }
    bars.draw(&mut canvas);
    Some(canvas.finish("waste.png"))
}
