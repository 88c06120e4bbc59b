//! `acceptance.png`: the limiters' verdicts.

use super::view::{Run, share};
use crate::metrics::Event;
use crate::output::chart::{Axis, Bar, Bars, Picture};
use crate::output::details::has_limiter_behind;
use crate::units::grouped;

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    // A full bar would flatter a system whose trouble is all in its services.
    let has_verdicts = run.happened(Event::Rejected) || run.happened(Event::Delayed);
    if run.has_services() && !has_verdicts {
        return None;
    }
    let explanation = if run
        .policies
        .iter()
        .flat_map(|policy| policy.config)
        .any(has_limiter_behind)
    {
        "the verdicts on the users' attempts. layers.png has those on the calls between services."
    } else {
        "the limiters' verdicts, as shares of all attempts. An admitted attempt can still fail."
    };
    let mut canvas = run.canvas("Admitted at once, delayed or rejected", explanation);
    run.stacked_legend(&mut canvas, ["immediate", "delayed", "rejected"]);
    let mut bars = Bars::default();
    bars.column("Share of attempts", Axis::share());
    for heading in ["Immediate", "Delayed", "Rejected", "Attempts"] {
        bars.column(heading, None);
    }
    for policy in &run.policies {
        let (counts, attempts) = (policy.total.counts, policy.total.counts.attempts());
        let (delayed, rejected) = (counts[Event::Delayed], counts[Event::Rejected]);
        let parts = [counts.immediate(), delayed, rejected];
        let mut cells = vec![policy.stacked_bar(String::new(), parts)];
        cells.extend(parts.map(|part| Bar::new(share(part, attempts))));
        cells.push(Bar::new(grouped(attempts)));
        bars.row(policy.name(), cells);
    }
    bars.draw(&mut canvas);
    Some(canvas.finish("acceptance.png"))
}
