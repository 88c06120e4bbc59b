//! `services-timeline.png`: the load on the most affected services over time, and their calls' time.

use itertools::{Itertools, izip};

use super::layout::{by_importance, depths};
use super::{OWN_WORK, QUEUE, graphs, mean_times, time_legend};
use crate::metrics::CallTotals;
use crate::output::chart::run::time_range::TimeRange;
use crate::output::chart::run::timeline::RETRIES;
use crate::output::chart::run::view::{LABEL_WIDTH, Run, lanes, most};
use crate::output::chart::{Align, Area, Axis, Colour, Picture, Plot, Steps, Style, colour};
use crate::output::services::System;
use crate::units::Nanos;

const GOOD: Colour = Colour(0, 158, 115);

const MAX_SERVICES: usize = 4;
/// Steps are merged until there are at most this many, since each panel is narrow.
const MAX_STEPS: usize = 60;
const LOAD_HEIGHT: i32 = 76;
const TIME_HEIGHT: i32 = 64;
const GAP: i32 = 16;
/// The room for the labels of a vertical axis.
const AXIS_WIDTH: i32 = 78;

/// The series of one service under one policy. Each is drawn over those before it.
struct Panel {
    /// Calls a second: all, the first tries, and the good ones.
    load: [Steps; 3],
    /// Mean nanoseconds: in all, until its own work was done, and in the queue.
    time: [Steps; 3],
}

impl Panel {
    fn new(system: &System<'_>, id: usize) -> Self {
        let series = &system.results.services[id].series;
        let steps = &series.steps[..series.steps.len() - 1];
        let merged = steps.len().div_ceil(MAX_STEPS);
        let chunks = steps.chunks(merged).map(|chunk| {
            let seconds = series.step.as_secs_f64() * chunk.len() as f64;
            let totals: CallTotals = chunk.iter().sum();
            let load = [totals.calls, totals.first_tries(), totals.good()];
            let [queued, worked, all] = mean_times(system, id, &totals);
            [
                load.map(|calls| calls as f64 / seconds),
                [all, queued + worked, queued],
            ]
        });
        let chunks = chunks.collect_vec();
        let [load, time] = [0, 1].map(|graph| {
            [0, 1, 2].map(|part| Steps {
                start: 0.0,
                step: series.step.0 as f64 * merged as f64,
                values: chunks.iter().map(|chunk| chunk[graph][part]).collect(),
            })
        });
        Self { load, time }
    }
}

pub(in crate::output::chart::run) fn draw(run: &Run<'_>) -> Option<Picture> {
    let (policies, systems): (Vec<_>, Vec<_>) = graphs(run)?.into_iter().unzip();
    let (ranked, depths) = (by_importance(&systems), depths(systems[0].policy));
    let shown = ranked.iter().take(MAX_SERVICES).map(|&(id, _)| id);
    let shown = shown
        .sorted_by_key(|id| depths.get(id).unwrap_or(&usize::MAX))
        .collect_vec();
    let row = |system| shown.iter().map(|&id| Panel::new(system, id)).collect_vec();
    let rows = systems.iter().map(row).collect_vec();
    // A service has the same scales under every policy.
    let scales = |column: usize| {
        let load = most(rows.iter().map(|row| row[column].load[0].max()));
        let time = most(rows.iter().map(|row| row[column].time[0].max()));
        let time = Nanos::nearest(1.05 * time).max(Nanos::MICROSECOND);
        (
            Axis::count(load).in_unit("/s"),
            Axis::time(Nanos::ZERO..time, 3),
        )
    };
    let scales = (0..shown.len()).map(scales).collect_vec();

    let step = Nanos::nearest(rows[0][0].load[0].step);
    let mut explanation =
        format!("calls a second and their mean time, by the {step} in which they arrived.");
    if ranked.len() > shown.len() {
        explanation += &format!(" These are the {MAX_SERVICES} most affected services.");
    }
    let mut canvas = run.canvas("Each service over time", &explanation);
    canvas.legend(GOOD, "answered in time");
    canvas.legend(colour::MUTED, "failed or late");
    canvas.legend(RETRIES, "retries and hedges on top");
    let time = TimeRange::until_duration(run, step, 4);
    time.legend(&mut canvas);
    canvas.band(0);
    time_legend(&mut canvas);

    let columns = |band: Area| {
        let columns = band.columns(shown.len(), 8);
        columns.map(|mut column| column.take_right(column.width() - AXIS_WIDTH))
    };
    let mut headings = canvas.band(34).take_top(28);
    headings.take_left(LABEL_WIDTH);
    for (&id, area) in shown.iter().zip(columns(headings)) {
        area.text(Align::Left, systems[0].name(id), Style::HEADING);
    }
    let labels = policies
        .iter()
        .map(|&policy| (policy, vec![policy.good_share()]));
    let lanes = lanes(
        &mut canvas,
        labels,
        LOAD_HEIGHT + GAP + TIME_HEIGHT + GAP,
        &time.axis,
    );
    for (row, (lane, x)) in izip!(&rows, lanes) {
        for (panel, (loads, times), mut area) in izip!(row, &scales, columns(lane)) {
            let fill = |plot: &Plot, series: &[Steps; 3], colours| {
                izip!(series, colours).for_each(|(steps, colour)| plot.fill(steps, 0.0, colour));
            };
            area.take_top(GAP);
            time.plot(
                area.take_top(LOAD_HEIGHT),
                &x.without_labels(),
                loads,
                |plot| {
                    fill(plot, &panel.load, [RETRIES, colour::MUTED, GOOD]);
                },
            );
            area.take_top(GAP);
            time.plot(area, &x, times, |plot| {
                fill(plot, &panel.time, [colour::NEUTRAL, OWN_WORK, QUEUE]);
            });
        }
    }
    Some(canvas.finish("services-timeline.png"))
}
