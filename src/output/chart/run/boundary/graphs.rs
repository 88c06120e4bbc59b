//! The scales of the panels of `boundary.png`, and their places side by side.

use std::ops::Range;

use itertools::Itertools;

use super::panel::Panel;
use crate::output::chart::run::most;
use crate::output::chart::{Align, Area, Axis, Canvas, Plot, Style, colour};
use crate::units::Nanos;

const GAP: i32 = 26;

/// A panel with a limit keeps its own scale, rather than shrink by more than this to share one.
const MOST_SQUEEZE: f64 = 5.0;

pub struct Graph {
    caption: String,
    x: Axis,
    y: Axis,
    /// Whether the offered load is higher than the graph.
    pub is_clipped: bool,
}

impl Graph {
    /// The offered load may stretch the scale to `headroom` times what is `needed`.
    fn new(
        caption: String,
        span: &Range<Nanos>,
        [offered, needed]: [f64; 2],
        headroom: f64,
    ) -> Self {
        let y = Axis::count(needed.max(offered.min(needed * headroom))).whole();
        Self {
            caption,
            x: Axis::time(span.clone(), 6),
            is_clipped: offered > y.range.end,
            y,
        }
    }
}

/// The graphs of the amount in the last window. Those in like terms share their scale.
pub(super) fn totals(panels: &[Panel<'_>]) -> Vec<Graph> {
    let tops = panels.iter().map(|panel| {
        let [offered, released] = panel.running_totals(400).map(most);
        [offered, released.max(panel.limit.unwrap_or_default())]
    });
    let tops: Vec<[f64; 2]> = tops.collect();
    let graph = |(panel, own): (&Panel<'_>, &[f64; 2])| {
        let window = panel.subject.window;
        let alike = (panels.iter().zip(&tops))
            .filter(|(other, _)| panel.counts_like(other) && other.subject.window == window)
            .filter(|(_, top)| panel.limit.is_none() || top[1] <= own[1] * MOST_SQUEEZE);
        let tops = [0, 1].map(|which| most(alike.clone().map(|(_, top)| top[which])));
        Graph::new(
            format!("{} in the last {window}", panel.unit()),
            &panel.view,
            tops,
            1.5,
        )
    };
    panels.iter().zip(&tops).map(graph).collect()
}

/// The graphs of the amount in each step of the close-up.
pub(super) fn bars(panels: &[Panel<'_>]) -> Vec<Graph> {
    let graph = |panel: &Panel<'_>| {
        let alike =
            (panels.iter()).filter(|other| panel.counts_like(other) && other.step == panel.step);
        let tops = [0, 1].map(|which| {
            let amounts = alike.clone().flat_map(|other| {
                other
                    .steps()
                    .map(move |step| other.trails()[which].within(step))
            });
            amounts.max().unwrap_or(0) as f64
        });
        let is_closer =
            panel.close.end - panel.close.start < Nanos((panel.view.end - panel.view.start).0 / 2);
        let (span, how) = if is_closer {
            (&panel.close, ", close up")
        } else {
            (&panel.view, "")
        };
        Graph::new(
            format!("{} in each {}{how}", panel.unit(), panel.step),
            span,
            tops,
            4.0,
        )
    };
    panels.iter().map(graph).collect()
}

/// Panels side by side. Where they have the same caption and scale, only the first shows them.
pub(super) struct Grid {
    across: usize,
    gutter: i32,
    is_shared: bool,
}

impl Grid {
    pub fn new(canvas: &mut Canvas, across: usize, rows: [&[Graph]; 2]) -> Self {
        let gutters = rows
            .into_iter()
            .flatten()
            .map(|graph| canvas.gutter(&graph.y));
        let is_uniform = |row: &&[Graph]| {
            row.iter()
                .map(|graph| (&graph.caption, &graph.y))
                .all_equal()
        };
        Self {
            across,
            gutter: gutters.max().unwrap_or(0),
            is_shared: rows.iter().all(is_uniform),
        }
    }

    pub fn cells(&self, mut band: Area) -> impl Iterator<Item = Area> + use<> {
        band.take_left(self.gutter);
        band.columns(
            self.across,
            if self.is_shared {
                GAP
            } else {
                self.gutter + GAP / 2
            },
        )
    }

    pub fn draw(
        &self,
        canvas: &mut Canvas,
        height: i32,
        graphs: &[Graph],
        marks: impl Fn(&mut Plot<'_>, usize),
    ) {
        let captions = self.cells(canvas.band(30));
        let areas = self.cells(canvas.band(height));
        canvas.band(Plot::LABEL_HEIGHT + 10);
        for (index, (graph, mut caption, area)) in
            itertools::izip!(graphs, captions, areas).enumerate()
        {
            let mut plot = canvas.plot(area, &graph.x, &graph.y);
            plot.grid();
            plot.label_x();
            marks(&mut plot, index);
            if index == 0 || !self.is_shared {
                plot.label_y();
                let style = if self.is_shared {
                    Style::BODY
                } else {
                    Style::SMALL.coloured(colour::INK)
                };
                caption.right += if self.is_shared { 600 } else { GAP };
                canvas.text(caption, Align::Left, &graph.caption, style);
            }
        }
    }
}
