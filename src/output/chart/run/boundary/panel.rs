//! One policy's part of `boundary.png`.

use std::ops::Range;

use crate::metrics::{Burst, Subject, Trail};
use crate::output::chart::axis::round_time;
use crate::output::chart::run::{Run, Shown};
use crate::output::chart::{Align, Area, Canvas, Plot, Style, amount, colour};
use crate::output::finding::times;
use crate::units::{Nanos, grouped};

const MOST_BARS: u64 = 36;

/// With fewer in a window, a trail holds every request.
const EXACT_UP_TO: u64 = 2_000;

/// A ratio from here up is printed in the colour of alarm.
const WELL_OVER: f64 = 1.1;

/// `100 per 1m`.
pub fn limit_text(subject: &Subject) -> Option<String> {
    let count = f64::try_from(subject.limit?.count).ok()?;
    let count = if count.fract() == 0.0 {
        grouped(count as u64)
    } else {
        count.to_string()
    };
    Some(format!("{count} per {}", subject.window))
}

/// The key that is followed, unless it is the only client that there is.
pub(super) fn key_name<'a>(run: &Run<'_>, subject: &'a Subject) -> Option<&'a str> {
    let is_alone = subject.keying.is_client() && run.scenario.traffic.clients() == 1;
    subject
        .key
        .as_ref()
        .filter(|_| !is_alone)
        .map(|(_, name)| name.as_str())
}

/// What one policy did around the burst.
pub(super) struct Panel<'a> {
    pub shown: &'a Shown<'a>,
    pub subject: &'a Subject,
    key_name: Option<&'a str>,
    peak: Option<Burst>,
    pub limit: Option<f64>,
    pub view: Range<Nanos>,
    pub edges: Vec<Nanos>,
    /// The close-up, as whole steps.
    pub close: Range<Nanos>,
    pub step: Nanos,
}

impl<'a> Panel<'a> {
    /// `end` is that of the run's requests.
    pub fn new(run: &Run<'_>, shown: &'a Shown<'a>, burst: Burst, end: Nanos) -> Self {
        let (limit_usage, peak) = (&shown.recorder.limit_usage, shown.recorder.limit_peak());
        let (subject, window) = (&limit_usage.subject, limit_usage.subject.window.get());
        let known = limit_usage.released.view(burst.last);
        let lead_in = burst.first.saturating_sub(Nanos(window.0 / 2));
        let view = lead_in
            .max(known.start)
            .max(shown.recorder.settings.measured.start)..known.end.min(end);

        let length = (burst.last - burst.first).0;
        // A trail thins out a busy window, and a close look at that would show only its gaps.
        let has_detail = |trail: &Trail| {
            let in_window = trail.in_window_to(burst.last);
            in_window < EXACT_UP_TO || trail.within(burst.first..burst.last) >= in_window / 4
        };
        let is_brief = length > 0 && length < (view.end - view.start).0 / 10;
        let close = match is_brief
            && has_detail(&limit_usage.offered)
            && has_detail(&limit_usage.released)
        {
            true => {
                burst.first.saturating_sub(Nanos(length / 4))..burst.last + Nanos(length / 4 + 1)
            }
            false => view.clone(),
        };
        let step = round_time(close.end - close.start, MOST_BARS).0;
        let close_end = close
            .end
            .0
            .next_multiple_of(step)
            .min(known.end.0 / step * step);

        let phase = run.scenario.traffic.origin.unwrap_or_default().0 % window.0;
        let first_edge = (view.start.0 + phase).next_multiple_of(window.0) - phase;
        let edges = itertools::iterate(Nanos(first_edge), |edge| edge.saturating_add(window))
            .take_while(|edge| *edge <= view.end)
            .filter(|_| subject.limit.is_some_and(|limit| limit.clock_aligned));
        Self {
            shown,
            subject,
            key_name: key_name(run, subject),
            peak,
            limit: peak
                .and(subject.limit)
                .and_then(|limit| f64::try_from(limit.count).ok()),
            edges: edges.collect(),
            view,
            close: Nanos(close.start.0 / step * step)..Nanos(close_end),
            step: Nanos(step),
        }
    }

    pub fn trails(&self) -> [&Trail; 2] {
        let limit_usage = &self.shown.recorder.limit_usage;
        [&limit_usage.offered, &limit_usage.released]
    }

    /// Whether the two count the same requests in the same unit.
    pub fn counts_like(&self, other: &Self) -> bool {
        (self.subject.in_cost, &self.subject.key) == (other.subject.in_cost, &other.subject.key)
    }

    /// The limit, and whose releases are shown or else how bunched they were.
    pub fn remarks(&self) -> Vec<String> {
        let limit = limit_text(self.subject).map(|limit| format!("limit {limit}"));
        let detail = match self.key_name {
            Some(name) => Some(format!("key: {name}")),
            None if self.subject.key.is_some() => Some("key: the only client".into()),
            None if !self.subject.is_everything() => Some("part of the traffic".into()),
            None => (self.shown.shortest_peak())
                .filter(|(span, _)| *span < self.subject.window && !self.subject.in_cost)
                .map(|(span, peak)| format!("at most {} in {span}", grouped(peak))),
        };
        limit.into_iter().chain(detail).collect()
    }

    pub fn unit(&self) -> &'static str {
        if self.subject.in_cost {
            "Cost"
        } else {
            "Requests"
        }
    }

    /// The offered and the released amount in the window that ends at each of `count` instants.
    pub fn running_totals(&self, count: usize) -> [Vec<f64>; 2] {
        let length = u128::from((self.view.end - self.view.start).0);
        let instant =
            |index: usize| self.view.start + Nanos((length * index as u128 / count as u128) as u64);
        let [offered, mut released] = self.trails().map(|trail| {
            let total = |index| trail.in_window_to(instant(index)) as f64;
            (0..count).map(total).collect::<Vec<f64>>()
        });
        // A trail is only nearly exact, and a peak can fall between two instants.
        if let Some(peak) = self.peak {
            for (index, total) in released.iter_mut().enumerate() {
                let is_peak = (instant(index)..instant(index + 1)).contains(&peak.last);
                *total = if is_peak {
                    peak.amount as f64
                } else {
                    total.min(peak.amount as f64)
                };
            }
        }
        [offered, released]
    }

    pub fn steps(&self) -> impl Iterator<Item = Range<Nanos>> {
        itertools::iterate(self.close.start, |start| *start + self.step)
            .take_while(|start| *start < self.close.end)
            .map(|start| start..start + self.step)
    }

    pub fn head(&self, canvas: &mut Canvas, mut area: Area) {
        area.take_top(8);
        self.shown.title(canvas, area.take_top(24));
        let ratio = self.shown.recorder.limit_ratio();
        let mut line = area.take_top(36);
        let figure = match (ratio, self.peak) {
            (Some(ratio), _) => times(ratio),
            (None, Some(peak)) => amount(peak.amount as f64),
            (None, None) => "?".into(),
        };
        let style = match ratio >= Some(WELL_OVER) {
            true => Style::TITLE.coloured(colour::ALARM),
            false => Style::TITLE,
        };
        let width = canvas.width(&figure, style).min(line.width());
        canvas.text(line.take_left(width + 8), Align::Left, &figure, style);
        line.take_top(7);
        let beside = match (self.peak, ratio) {
            (None, _) => "too many to follow".into(),
            (Some(peak), Some(_)) => format!("peak {}", amount(peak.amount as f64)),
            (Some(_), None) => format!("peak in {}", self.subject.window),
        };
        canvas.text(line, Align::Left, &beside, Style::BODY);
        for remark in self.remarks() {
            canvas.text(area.take_top(20), Align::Left, &remark, Style::SMALL);
        }
    }

    fn draw_edges(&self, plot: &mut Plot<'_>, span: &Range<Nanos>) {
        for edge in self
            .edges
            .iter()
            .filter(|edge| (span.start..=span.end).contains(edge))
        {
            plot.marker(edge.0 as f64, colour::INK);
        }
    }

    pub fn draw_total(&self, plot: &mut Plot<'_>) {
        let [offered, released] = self.running_totals(plot.area.width() as usize);
        plot.fill(&offered, 0.0, colour::BACKDROP);
        plot.fill(&released, 0.0, self.shown.colour);
        if let Some(limit) = self.limit {
            plot.fill(&released, limit, colour::ALARM);
            plot.level(limit, colour::INK);
        }
        self.draw_edges(plot, &self.view);
    }

    pub fn draw_bars(&self, plot: &mut Plot<'_>) {
        for (trail, colour) in self
            .trails()
            .into_iter()
            .zip([colour::BACKDROP, self.shown.colour])
        {
            for step in self.steps() {
                let x = step.start.0 as f64..step.end.0 as f64 - self.step.0 as f64 / 6.0;
                plot.block(x, 0.0..trail.within(step) as f64, colour);
            }
        }
        self.draw_edges(plot, &self.close);
    }
}
