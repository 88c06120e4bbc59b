//! One policy's column of `boundary.png`.

use std::ops::Range;

use super::graph::{Graph, Kind};
use crate::metrics::{Burst, Event, LimitTerms, RunningTotal};
use crate::output::chart::axis::round_time;
use crate::output::chart::run::time_range::Rows;
use crate::output::chart::run::view::{PolicyView, Run, ratio, time_text};
use crate::output::chart::{Align, Area, Steps, Style, amount, colour};
use crate::output::phrases::times;
use crate::units::{Nanos, grouped, percent};

const MAX_COLUMNS: u64 = 36;

/// A running total is exact while its window has fewer requests than this.
const EXACT_UP_TO: u64 = 2_000;

/// The queue is drawn only if the timeline has at least this many rows around the burst.
const MIN_QUEUE_ROWS: usize = 20;

/// A share of bad requests from here up is printed in red.
const MANY_BAD: f64 = 0.01;

/// A ratio to the limit from here up is printed in red.
const WELL_OVER: f64 = 1.1;

/// What one policy did around the burst.
pub struct Panel<'a> {
    pub policy: &'a PolicyView<'a>,
    terms: &'a LimitTerms,
    pub remarks: Vec<String>,
    /// The starts of windows that follow the clock.
    pub edges: Vec<Nanos>,
    /// The graphs, from top to bottom.
    pub graphs: Vec<Graph<'a>>,
}

impl<'a> Panel<'a> {
    /// `end` is when the run's last request ended, and `width` is in pixels.
    pub fn new(
        run: &Run<'_>,
        policy: &'a PolicyView<'a>,
        burst: Burst,
        end: Nanos,
        width: u64,
    ) -> Self {
        let usage = &policy.results.limit_usage;
        let (terms, window) = (&usage.terms, usage.terms.window.get());
        let known = usage.released.view(burst.last);
        let start = burst.first.saturating_sub(Nanos(window.0 / 2));
        let start = start.max(policy.results.settings.measured.start);
        let span = start.max(known.start)..end.min(known.end);

        let phase = run.scenario.traffic.origin.unwrap_or_default().0 % window.0;
        let first_edge = (span.start.0 + phase).next_multiple_of(window.0) - phase;
        let edges = itertools::iterate(Nanos(first_edge), |edge| edge.saturating_add(window))
            .take_while(|edge| *edge <= span.end)
            .filter(|_| terms.limit.is_some_and(|limit| limit.clock_aligned));
        let mut panel = Self {
            policy,
            terms,
            remarks: remarks(policy),
            edges: edges.collect(),
            graphs: Vec::new(),
        };
        panel.graphs = vec![
            panel.running_total(&span, width),
            panel.close_up(&span, burst),
        ];
        panel.graphs.extend(queue(Rows::new(run), policy, span));
        panel
    }

    /// A graph with a `value` for each `step` of the span.
    fn graph(
        &self,
        kind: Kind,
        caption: String,
        (span, step): (Range<Nanos>, Nanos),
        value: impl Fn(&RunningTotal, Range<Nanos>) -> u64,
    ) -> Graph<'a> {
        let usage = &self.policy.results.limit_usage;
        let [offered, values] = [&usage.offered, &usage.released].map(|total| Steps {
            start: span.start.0 as f64,
            step: step.0 as f64,
            values: itertools::iterate(span.start, |start| *start + step)
                .take_while(|start| *start < span.end)
                .map(|start| value(total, start..start + step) as f64)
                .collect(),
        });
        let unit = if self.terms.in_cost {
            "Cost"
        } else {
            "Requests"
        };
        Graph {
            kind,
            caption: format!("{unit} {caption}"),
            key: self.terms.key.as_ref().map(|(_, name)| name.as_str()),
            span,
            offered,
            values,
        }
    }

    fn running_total(&self, span: &Range<Nanos>, width: u64) -> Graph<'a> {
        let step = Nanos((span.end - span.start).0.div_ceil(width).max(1));
        let peak = self.policy.results.limit_peak();
        let limit = (peak.and(self.terms.limit)).and_then(|limit| limit.count.try_into().ok());
        let mut graph = self.graph(
            Kind::RunningTotal { limit },
            format!("in the last {}", self.terms.window),
            (span.clone(), step),
            |total, step| total.in_window_to(step.start),
        );
        // A running total is only nearly exact, and the peak can fall between two steps.
        if let Some(peak) = peak {
            graph.values = graph.values.map(|total| total.min(peak.amount as f64));
            if span.contains(&peak.last) {
                let index = (peak.last - span.start).0 / step.0;
                graph.values.values[index as usize] = peak.amount as f64;
            }
        }
        graph
    }

    /// A graph of the burst alone if it is short, and otherwise of the whole `span`.
    fn close_up(&self, span: &Range<Nanos>, burst: Burst) -> Graph<'a> {
        let usage = &self.policy.results.limit_usage;
        // A running total skips instants in a busy window, and a close-up would show only its gaps.
        let has_detail = |total: &RunningTotal| {
            let in_window = total.in_window_to(burst.last);
            in_window < EXACT_UP_TO || total.within(burst.first..burst.last) >= in_window / 4
        };
        let length = (burst.last - burst.first).0;
        let is_short = (1..(span.end - span.start).0 / 10).contains(&length);
        let (span, how) = if is_short && has_detail(&usage.offered) && has_detail(&usage.released) {
            let margin = Nanos(length / 4 + 1);
            (
                burst.first.saturating_sub(margin)..burst.last + margin,
                ", close up",
            )
        } else {
            (span.clone(), "")
        };
        let step = round_time(span.end - span.start, MAX_COLUMNS);
        let floor = |time: Nanos| Nanos(time.0 / step.0 * step.0);
        let end = Nanos(span.end.0.next_multiple_of(step.0));
        let span = floor(span.start)..floor(end.min(usage.released.view(burst.last).end));
        let caption = format!("in each {step}{how}");
        self.graph(Kind::Columns, caption, (span, step), RunningTotal::within)
    }

    pub fn draw_heading(&self, mut area: Area) {
        let results = self.policy.results;
        let peak = results.limit_peak().map(|peak| amount(peak.amount as f64));
        let (figure, beside) = match (peak, results.limit_ratio()) {
            (Some(peak), Some(ratio)) => (times(ratio), format!("peak {peak}")),
            (Some(peak), None) => (peak, format!("peak in {}", self.terms.window)),
            (None, _) => ("?".into(), "too many to follow".into()),
        };
        area.take_top(8);
        self.policy.draw_name(&mut area);
        let is_bad = results.limit_ratio() >= Some(WELL_OVER);
        draw_figure(area, &figure, is_bad, &beside, &self.remarks);
    }

    /// Writes how the requests of a class fared in the whole run.
    pub fn draw_class(&self, area: Area, class: usize) {
        let class = &self.policy.results.classes[class];
        let offered = class.counts[Event::Offered];
        let bad = ratio(offered - class.counts.good(), offered);
        let p99 = format!("p99 {}", time_text(class.latency.quantile(0.99)));
        draw_figure(area, &percent(bad), bad >= MANY_BAD, &p99, &[]);
    }
}

/// Writes a large figure, with a few words beside it and remarks below.
fn draw_figure(mut area: Area, figure: &str, is_bad: bool, beside: &str, remarks: &[String]) {
    let colour = if is_bad { colour::ALARM } else { colour::TEXT };
    let mut line = area.take_top(36);
    line.take_text(figure, Style::TITLE.coloured(colour));
    line.take_left(8);
    line.take_top(7);
    line.text(Align::Left, beside, Style::BODY);
    for remark in remarks {
        area.take_top(20).text(Align::Left, remark, Style::SMALL);
    }
}

/// The backend's queue during `span`, unless the timeline is too coarse for that.
fn queue(rows: Rows, policy: &PolicyView<'_>, span: Range<Nanos>) -> Option<Graph<'static>> {
    let within = Vec::from_iter(rows.of(policy).filter(|row| span.contains(&row.start)));
    let values = Steps {
        start: within.first()?.start.0 as f64,
        step: rows.length.0 as f64,
        values: within.iter().map(|row| row.queued as f64).collect(),
    };
    (within.len() >= MIN_QUEUE_ROWS).then(|| Graph {
        kind: Kind::Queue,
        caption: "Waiting at the backend".into(),
        key: None,
        span,
        offered: Steps::default(),
        values,
    })
}

/// The lines under a panel's heading: the limit, the key that is shown or else the peak in a
/// shorter span, and what the policy's delays cost.
fn remarks(policy: &PolicyView<'_>) -> Vec<String> {
    let terms = &policy.results.limit_usage.terms;
    let count = terms.limit.and_then(|limit| limit.count.try_into().ok());
    let limit = count.map(|count| format!("limit {} per {}", grouped(count), terms.window));
    let detail = match &terms.key {
        Some((_, name)) => Some(format!("key: {name}")),
        None if !terms.is_everything() => Some("part of the traffic".into()),
        None => (policy.shortest_peak())
            .filter(|(_, span)| *span < terms.window && !terms.in_cost)
            .map(|(peak, span)| format!("at most {} in {span}", grouped(peak))),
    };
    let total = &policy.results.total;
    let slowest = (total.counts[Event::Delayed] > 0)
        .then(|| format!("slowest answer {}", time_text(total.latency.quantile(1.0))));
    limit.into_iter().chain(detail).chain(slowest).collect()
}
