//! `backend.png`: how busy the workers were, and how many attempts waited.

use super::history::{History, has_requests};
use super::{Run, moment, most};
use crate::output::chart::{Align, Axis, Picture, Plot, Style, Swatch, colour};
use crate::units::percent;

/// Workers that are this busy have no headroom left.
const SATURATED: f64 = 0.99;

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    let history = History::new(run, |row| row.busy > 0.0 || has_requests(row), 8);
    let lanes = run.shown.iter().filter_map(|shown| {
        let workers = f64::from(shown.recorder.workers?.get());
        let busy = history.means(shown.recorder, |row| row.busy / workers);
        let waiting = history.means(shown.recorder, |row| row.backlog() as f64);
        let queued = history.means(shown.recorder, |row| row.queued as f64);
        Some((shown, busy, waiting, queued))
    });
    let lanes: Vec<_> = lanes.collect();
    let height = 460i32.checked_div(lanes.len() as i32)?.clamp(84, 300);
    let longest = most(lanes.iter().flat_map(|lane| &lane.2).copied());
    let (shares, counts) = (Axis::share(), Axis::count(longest.max(1.0)).whole());

    let mut canvas = run.canvas(
        "How hard the backend was pressed",
        &format!(
            "busy workers and waiting attempts, averaged over each {}.{}",
            history.step,
            history.caveat()
        ),
    );
    let [own, pale, _] = run.swatches();
    let legend = [
        (own, "at the backend"),
        (pale, "waiting in a limiter"),
        (Swatch::Line(colour::ALARM), "saturated: 99% busy or more"),
    ];
    let legend = legend.map(|(swatch, label)| (swatch, label.to_owned()));
    canvas.legend(legend.into_iter().chain(history.legend()));

    let gutters = [&shares, &counts].map(|axis| canvas.gutter(axis));
    for (index, (shown, busy, waiting, queued)) in lanes.iter().enumerate() {
        let is_last = index + 1 == lanes.len();
        let heading = canvas.band(if index == 0 { 34 } else { 12 });

        let remarks = [
            percent(shown.recorder.utilization()?) + " busy overall",
            shown.success(),
            format!("p99 {}", moment(shown.total.latency.quantile(0.99))),
        ];
        let areas = shown.lane(&mut canvas, height, &remarks).columns(2, 24);
        canvas.band(if is_last { Plot::LABEL_HEIGHT } else { 8 });
        for (side, mut area) in areas.enumerate() {
            area.take_left(gutters[side]);
            let mut plot = canvas.plot(area, &history.axis, [&shares, &counts][side]);
            history.background(&mut plot);
            if side == 0 {
                let busy = history.columns(busy, &plot);
                plot.fill(&busy, 0.0, shown.colour);
                let cap = |&busy: &f64| f64::from(u8::from(busy >= SATURATED));
                let caps: Vec<f64> = busy.iter().map(cap).collect();
                plot.fill(&caps, 1.0 - 4.0 / f64::from(height), colour::ALARM);
            } else {
                plot.fill(
                    &history.columns(waiting, &plot),
                    0.0,
                    colour::pale(shown.colour),
                );
                plot.fill(&history.columns(queued, &plot), 0.0, shown.colour);
            }
            history.foreground(&mut plot);
            if is_last {
                plot.label_x();
            }
            if index == 0 {
                (area.top, area.bottom) = (heading.top, heading.bottom - 6);
                let text = ["Utilisation of the workers", "Queue depth, in attempts"][side];
                canvas.text(area, Align::Left, text, Style::BODY);
            }
        }
    }
    Some(canvas.finish("backend.png"))
}
