//! `boundary.png`: the worst burst, and what each policy made of it.

mod graphs;
mod panel;

use itertools::Itertools;

use super::history::has_requests;
use super::{Run, brief};
use crate::metrics::{Burst, Recorder, Subject};
use crate::output::chart::{Canvas, Picture, Swatch, colour};
use crate::output::finding::times;
use crate::units::{Nanos, counted, grouped};
use graphs::{Grid, bars, totals};
use panel::{Panel, key_name, limit_text};

const MOST_ACROSS: usize = 6;

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    let Some((worst, burst)) = run.results.worst else {
        return Some(without_burst(run).finish("boundary.png"));
    };
    let mut canvas = run.canvas(
        &title(run, &run.results.recorders[worst], burst),
        "the worst burst, with each policy in its own window. The peaks are those of the whole run.",
    );
    let last_request = run
        .action(has_requests)
        .map_or(burst.last, |action| action.end);
    let end = (last_request.max(run.scenario.settings.duration())).max(burst.last + Nanos(1));

    let panels: Vec<Panel<'_>> = (run.shown.iter())
        .map(|shown| Panel::new(run, shown, burst, end))
        .collect();
    let (totals, bars) = (totals(&panels), bars(&panels));
    let offered = match totals.iter().chain(&bars).any(|graph| graph.is_clipped) {
        true => "offered, cut off at the top",
        false => "offered",
    };
    let is_over = |panel: &Panel<'_>| panel.shown.recorder.limit_ratio() > Some(1.0);
    let has = |test: &dyn Fn(&Panel<'_>) -> bool| panels.iter().any(test);
    let legend = [
        (true, Swatch::Block(colour::BACKDROP), offered),
        (true, run.swatches()[0], "released"),
        (
            has(&is_over),
            Swatch::Block(colour::ALARM),
            "over the limit",
        ),
        (
            has(&|panel| panel.limit.is_some()),
            Swatch::Dashes(colour::INK),
            "limit",
        ),
        (
            has(&|panel| !panel.edges.is_empty()),
            Swatch::Marker(colour::INK),
            "window edge",
        ),
    ];
    canvas.legend(
        legend
            .into_iter()
            .filter(|entry| entry.0)
            .map(|entry| (entry.1, entry.2)),
    );

    let across = panels.len().div_ceil(panels.len().div_ceil(MOST_ACROSS));
    for (row, shown) in panels.chunks(across).enumerate() {
        let part = row * across..row * across + shown.len();
        let (totals, bars) = (&totals[part.clone()], &bars[part]);
        let grid = Grid::new(&mut canvas, across, [totals, bars]);
        let remarks = shown.iter().map(|panel| panel.remarks().len() as i32).max();
        let heads = grid.cells(canvas.band(76 + 20 * remarks.unwrap_or(0)));
        for (panel, area) in shown.iter().zip(heads) {
            panel.head(&mut canvas, area);
        }
        grid.draw(&mut canvas, 250, totals, |plot, index| {
            shown[index].draw_total(plot)
        });
        grid.draw(&mut canvas, 130, bars, |plot, index| {
            shown[index].draw_bars(plot)
        });
    }
    Some(canvas.finish("boundary.png"))
}

fn without_burst(run: &Run<'_>) -> Canvas {
    let is_known = run
        .shown
        .iter()
        .all(|shown| shown.recorder.limit_peak().is_some());
    let reason = match is_known {
        true => "nothing that a limit applies to was released in the measured part of the run.",
        false => "a limit's window held too many releases to follow.",
    };
    run.canvas("No burst to show", reason)
}

fn quantity(subject: &Subject, amount: u64) -> String {
    match subject.in_cost {
        true => format!("a cost of {}", grouped(amount)),
        false => counted(amount, "request"),
    }
}

fn title(run: &Run<'_>, recorder: &Recorder, burst: Burst) -> String {
    let (subject, name) = (&recorder.limit_usage.subject, brief(&recorder.name));
    let from = key_name(run, subject)
        .iter()
        .map(|key| format!(" from {}", brief(key)))
        .join("");
    let what = quantity(subject, burst.amount) + &from;
    match recorder.limit_ratio().zip(limit_text(subject)) {
        Some((ratio, limit)) if ratio > 1.0 => {
            let spans = recorder.settings.peak_spans.iter().map(|span| span.length);
            let holding = spans.filter(|span| burst.last - burst.first < span.get());
            let span = holding.fold(subject.window, Ord::min);
            format!(
                "{name} let {what} through in {span}, {} its limit of {limit}",
                times(ratio)
            )
        }
        Some((_, limit)) => {
            format!("{name} let at most {what} through, within its limit of {limit}")
        }
        None => format!(
            "{name} let {what} through in its busiest {}",
            subject.window
        ),
    }
}
