//! `acceptance.png`: the limiters' verdicts.

use super::{Run, share};
use crate::metrics::Event;
use crate::output::chart::{Axis, Bar, Bars, Picture};
use crate::units::grouped;

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    let mut canvas = run.canvas(
        "Admitted at once, delayed or rejected",
        "the limiters' verdicts, as shares of all attempts. An admitted attempt can still fail.",
    );
    canvas.legend(
        run.swatches()
            .into_iter()
            .zip(["immediate", "delayed", "rejected"]),
    );
    let mut bars = Bars::default();
    bars.column("Share of attempts", Some(Axis::share()));
    for heading in ["Immediate", "Delayed", "Rejected", "Attempts"] {
        bars.column(heading, None);
    }
    for shown in &run.shown {
        let (counts, attempts) = (shown.total.counts, shown.total.counts.attempts());
        let parts = [
            counts.immediate(),
            counts[Event::Delayed],
            counts[Event::Rejected],
        ];
        let bar = Bar::new(shown.stack(parts), "");
        let figures = parts.map(|part| share(part, attempts)).into_iter();
        let figures = figures.chain([grouped(attempts)]).map(Bar::text);
        bars.row(shown.name(), std::iter::once(bar).chain(figures));
    }
    bars.draw(&mut canvas);
    Some(canvas.finish("acceptance.png"))
}
