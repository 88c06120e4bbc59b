//! `boundary.png`: the worst burst, and what each policy made of it.

mod graph;
mod panel;

use itertools::{Itertools, izip};

use self::graph::Graph;
use self::panel::Panel;
use super::time_range::{Rows, has_requests};
use super::view::{Run, even_rows, most};
use crate::metrics::{Burst, PolicyResults};
use crate::output::chart::{Align, Area, Axis, Canvas, Picture, Plot, Style, Swatch, colour};
use crate::output::finding::against_limit;
use crate::output::phrases::names;
use crate::scenario::Policy;
use crate::units::{Nanos, grouped};

const FILE: &str = "boundary.png";
const MAX_ACROSS: usize = 5;
const GRAPH_HEIGHTS: [i32; 3] = [200, 100, 120];

/// A backend's queue is shown if it gets this long.
const LONG_QUEUE: f64 = 10.0;

/// The least room between panels, which keeps the labels of their time axes apart.
const GAP: i32 = 44;

/// Without a limit to break, the busiest moment of a closed loop is only its start, and that of a
/// graph of services is the same under every policy.
pub(super) fn applies(run: &Run<'_>) -> bool {
    run.has_limit() || !(run.scenario.settings.has_closed_loop || run.has_services())
}

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    if !applies(run) {
        return None;
    }
    let Some((worst, burst)) = run.results.worst else {
        let is_known = (run.policies.iter()).all(|policy| policy.results.limit_peak().is_some());
        let reason = if is_known {
            "nothing that a limit applies to was released in the measured part of the run."
        } else {
            "a limit's window held too many releases to follow."
        };
        return Some(run.canvas("No burst to show", reason).finish(FILE));
    };
    let mut canvas = run.canvas(
        &title(run, worst, burst),
        "the worst burst, with each policy in its own window. The peaks are those of the whole run.",
    );
    let busy = Rows::new(run)
        .busy_span(run, has_requests)
        .unwrap_or_default();
    let end = (busy.end.max(run.scenario.settings.duration())).max(burst.last + Nanos(1));
    let across = even_rows(&run.policies, MAX_ACROSS).next()?.len();
    let width = canvas.band(0).width() as u64 / across as u64;
    let panel = |policy| Panel::new(run, policy, burst, end, width);
    let mut panels = run.policies.iter().map(panel).collect_vec();
    let queues = panels
        .iter()
        .map(|panel| Some(panel.graphs.get(2)?.values.max()));
    if queues.collect::<Option<Vec<_>>>().map(most) < Some(LONG_QUEUE) {
        panels.iter_mut().for_each(|panel| panel.graphs.truncate(2));
    }
    let graphs = panels.iter().flat_map(|panel| &panel.graphs).collect_vec();

    let is_cut_off = |graph: &&Graph<'_>| graph.offered.max() > graph.y_axis(&graphs).range.end;
    if graphs.iter().any(is_cut_off) {
        canvas.legend(colour::NEUTRAL, "offered, cut off at the top");
    } else {
        canvas.legend(colour::NEUTRAL, "offered");
    }
    canvas.legend(run.own_colours(), "released");
    let ratios = (run.policies.iter()).filter_map(|policy| policy.results.limit_ratio());
    if let Some(highest) = ratios.reduce(f64::max) {
        if highest > 1.0 {
            canvas.legend(colour::ALARM, "over the limit");
        }
        canvas.legend(Swatch::Dashes(colour::TEXT), "limit");
    }
    if panels.iter().any(|panel| !panel.edges.is_empty()) {
        canvas.legend(Swatch::Marker(colour::TEXT), "window edge");
    }
    for row in panels.chunks(across) {
        draw_row(&mut canvas, run, row, across, &graphs);
    }
    Some(canvas.finish(FILE))
}

/// Draws panels side by side. If they have the same captions and scales, only the first has labels.
fn draw_row(
    canvas: &mut Canvas,
    run: &Run<'_>,
    panels: &[Panel<'_>],
    across: usize,
    all: &[&Graph<'_>],
) {
    let labels = |panel: &Panel<'_>| {
        let graphs = panel.graphs.iter();
        (graphs.map(|graph| (graph.caption.clone(), graph.y_axis(all)))).collect_vec()
    };
    let labels = panels.iter().map(labels).collect_vec();
    let is_shared = labels.iter().all_equal();
    let remarks = panels.iter().map(|panel| panel.remarks.len() as i32).max();
    let headings = canvas.band(76 + 20 * remarks.unwrap_or(0));
    let label_widths = (labels.iter().flatten()).map(|(_, y)| Plot::label_width(&headings, y));
    let left = label_widths.max().unwrap_or(0);
    let gap = if is_shared { GAP } else { GAP.max(left + 14) };
    let columns = |mut band: Area| band.take_right(band.width() - left).columns(across, gap);
    izip!(panels, columns(headings)).for_each(|(panel, area)| panel.draw_heading(area));

    for (level, height) in izip!(0..panels[0].graphs.len(), GRAPH_HEIGHTS) {
        let band = canvas.band(30 + height + Plot::LABEL_HEIGHT + 10);
        for (index, (panel, mut area)) in izip!(panels, columns(band)).enumerate() {
            let (graph, (caption, y)) = (&panel.graphs[level], &labels[index][level]);
            let (line, small) = (area.take_top(30), Style::SMALL.coloured(colour::TEXT));
            let (room, style) = if is_shared {
                (600, Style::BODY)
            } else {
                (gap - 8, small)
            };
            let y = if index == 0 || !is_shared {
                (line.part(0..line.width() + room, 0..30)).text(Align::Left, caption, style);
                y
            } else {
                &y.without_labels()
            };
            let plot = Plot::new(area.take_top(height), &Axis::time(graph.span.clone(), 6), y);
            graph.draw(&plot, panel.policy.colour);
            let is_shown = |edge: &&Nanos| (graph.span.start..=graph.span.end).contains(edge);
            for edge in panel.edges.iter().filter(is_shown) {
                plot.vertical(edge.0 as f64..edge.0 as f64, Swatch::Marker(colour::TEXT));
            }
        }
    }

    if let Some((class, caption)) = ordinary_class(run) {
        let mut band = canvas.band(76);
        let line = band.take_top(30).take_right(band.width() - left);
        line.text(Align::Left, &caption, Style::BODY);
        izip!(panels, columns(band)).for_each(|(panel, area)| panel.draw_class(area, class));
    }
}

/// The class with the most clients, which stands for ordinary users, and a caption for its figure.
/// There is none if a burst has neither a backend nor another class to hurt.
fn ordinary_class(run: &Run<'_>) -> Option<(usize, String)> {
    let first = run.policies[0].results;
    let class = (first.classes.iter()).position_max_by_key(|class| class.clients)?;
    let mut caption = match first.classes.len() {
        1 => first
            .workers
            .map(|_| "Requests that were not served".to_owned())?,
        _ => format!(
            "Requests from {} that were not served",
            first.classes[class].name
        ),
    };
    caption.extend((first.settings.target.latency).map(|target| format!(" within {target}")));
    Some((class, caption))
}

fn title(run: &Run<'_>, worst: usize, burst: Burst) -> String {
    let (results, config) = (
        &run.results.policies[worst],
        run.scenario.plan.policies.get(worst),
    );
    let stage = config.and_then(Policy::only_stage);
    against_limit(results, stage, run.scenario).unwrap_or_else(|| {
        let (amount, window) = (grouped(burst.amount), results.limit_usage.terms.window);
        let has_peak = |policy: &&PolicyResults| {
            policy.limit_usage.terms.window == window
                && policy.limit_peak().map(|peak| peak.amount) == Some(burst.amount)
        };
        let sharing = run.results.policies.iter().filter(has_peak).collect_vec();
        let (who, whose) = match sharing.len() {
            0 | 1 => (results.name.clone(), "its"),
            _ => (names(&sharing), "their"),
        };
        format!("{who} let {amount} through in {whose} busiest {window}")
    })
}
