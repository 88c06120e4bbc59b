//! `waste.png`: the work that came to nothing, and how long users waited for an answer.

use super::view::{PolicyView, Run, most, share, time_text};
use crate::metrics::Event;
use crate::output::chart::{Axis, Bar, Bars, Picture, amount, colour};
use crate::units::Nanos;

const OUTCOMES: [Event; 3] = [Event::Succeeded, Event::Degraded, Event::Failed];

fn wasted_seconds(policy: &PolicyView<'_>) -> f64 {
    policy.total.wasted as f64 / 1e9
}

/// The median time to a success, and to a degraded answer.
fn medians(policy: &PolicyView<'_>) -> [Option<Nanos>; 2] {
    [&policy.total.latency, &policy.total.degraded_latency].map(|latency| latency.quantile(0.5))
}

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    let most_wasted = Some(most(run.policies.iter().map(wasted_seconds))).filter(|&s| s > 0.0)?;
    let mut canvas = run.canvas(
        "Wasted work and time to answer",
        "work is wasted when it is spent on an attempt that does not succeed. Times are medians.",
    );
    run.stacked_legend(&mut canvas, ["succeeded", "degraded", "failed"]);
    let all_medians = run.policies.iter().flat_map(medians).flatten();
    let longest = all_medians.fold(Nanos::MILLISECOND, Nanos::max);
    let times = Axis::time(Nanos::ZERO..longest, 4);
    let mut bars = Bars::default();
    bars.column("Requests answered", Axis::share());
    bars.column("Work wasted", Axis::count(most_wasted).in_unit("s"));
    bars.column("Time to a success", times.clone());
    if run.happened(Event::Degraded) {
        bars.column("To a degraded answer", times);
    }
    for policy in &run.policies {
        let (counts, wasted) = (policy.total.counts, wasted_seconds(policy));
        let answered = share(counts.ended() - counts[Event::Failed], counts.ended());
        let time_bar = |time: Option<Nanos>, colour| {
            Bar::new(time_text(time)).part(time.unwrap_or_default().0 as f64, colour)
        };
        let [success, degraded] = medians(policy);
        let cells = [
            policy.stacked_bar(answered, OUTCOMES.map(|event| counts[event])),
            Bar::new(amount(wasted) + "s").part(wasted, policy.colour),
            time_bar(success, policy.colour),
            time_bar(degraded, colour::pale(policy.colour)),
        ];
        bars.row(policy.name(), cells);
    }
    bars.draw(&mut canvas);
    Some(canvas.finish("waste.png"))
}
