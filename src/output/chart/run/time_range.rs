//! What the charts over a run's time share: the part to show, its steps, and marks for faults.

use std::ops::Range;

use itertools::{Either, Itertools, iproduct};

use super::view::{PolicyView, Run, most};
use crate::metrics::{Event, TimelineRow};
use crate::output::chart::axis::round_times;
use crate::output::chart::{Area, Axis, Canvas, Colour, Plot, Steps, Swatch, colour};
use crate::output::services::fault_name;
use crate::sim::Fault;
use crate::units::Nanos;

/// A chart has at most about this many steps, so that random variation does not look like spikes.
const SMOOTH_STEPS: u64 = 200;
const MIN_STEPS: u64 = 50;

const FAULT: Colour = Colour(253, 240, 200);
const FAULT_EDGE: Colour = Colour(222, 178, 60);

/// The fewest rows that are kept on each side of the busy part, when quiet time is cut off.
const MARGIN_ROWS: u64 = 8;

/// Which rows of the timelines a chart uses.
#[derive(Clone, Copy)]
pub struct Rows {
    pub length: Nanos,
    /// Whether the fine rows are used, which end with the traffic. They are if the backlog takes so
    /// long to drain that the traffic would get only a few rows.
    are_fine: bool,
}

impl Rows {
    pub fn new(run: &Run<'_>) -> Self {
        let (settings, length) = (&run.scenario.settings, run.results.step());
        let timeline = &run.policies[0].results.timeline;
        let with_traffic = (timeline.fine_rows()).filter(|row| row.counts[Event::Offered] > 0);
        let are_fine = settings.bin.is_none()
            && length.saturating_mul(MIN_STEPS) > settings.duration()
            && with_traffic.count() as u64 > MIN_STEPS;
        let length = if are_fine {
            timeline.fine_step()
        } else {
            length
        };
        Self { length, are_fine }
    }

    pub fn of(self, policy: &PolicyView<'_>) -> impl Iterator<Item = TimelineRow> {
        if self.are_fine {
            Either::Left(policy.results.timeline.fine_rows())
        } else {
            Either::Right(policy.results.timeline.rows())
        }
    }

    /// From the first busy row of any policy to the end of the last.
    pub fn busy_span(
        self,
        run: &Run<'_>,
        is_busy: fn(&TimelineRow) -> bool,
    ) -> Option<Range<Nanos>> {
        let rows = run.policies.iter().flat_map(|policy| self.of(policy));
        let starts = rows.filter(is_busy).map(|row| row.start);
        let (first, last) = starts.minmax().into_option()?;
        Some(first..last + self.length)
    }
}

pub fn has_requests(row: &TimelineRow) -> bool {
    row.counts.attempts() + row.counts[Event::Released] + row.counts.ended() > 0
}

fn mean(rows: &[f64]) -> f64 {
    rows.iter().sum::<f64>() / rows.len() as f64
}

/// The whole run with what drains after it, and its busy part if that is less than half of it.
fn spans(duration: Nanos, row: Nanos, busy: Range<Nanos>) -> (Range<Nanos>, Option<Range<Nanos>>) {
    // The last few requests in flight would look like a collapse.
    let drains = busy.end.saturating_sub(duration) > Nanos(duration.0 / 100).max(row);
    let end = if drains { busy.end } else { duration };
    let margin = Nanos((busy.end - busy.start).0 / 20).max(row.saturating_mul(MARGIN_ROWS));
    let close = busy.start.saturating_sub(margin)..busy.end.saturating_add(margin).min(end);
    let is_small = !close.is_empty() && close.end - close.start < Nanos(end.0 / 2);
    (Nanos::ZERO..end, is_small.then_some(close))
}

/// Whether merging this many rows into one step would hide a real burst: a row that is far above
/// its neighbours, and above every merged step.
fn hides_burst(rows: &[f64], merged: usize) -> bool {
    let highest = most(rows.chunks(merged).map(mean));
    rows.chunks(merged).any(|step| {
        let busiest = most(step.iter().copied());
        let others = (step.iter().sum::<f64>() - busiest) / (step.len() - 1).max(1) as f64;
        let by_chance = others + 6.0 * mean(step).sqrt() + 3.0;
        busiest > by_chance.max(1.2 * highest)
    })
}

/// The longest round step that leaves enough steps in `length` and hides no burst.
fn smooth_step(run: &Run<'_>, rows: Rows, length: Nanos) -> Nanos {
    let mut steps = round_times()
        .filter(|step| step.0.is_multiple_of(rows.length.0))
        .take_while_inclusive(|step| step.saturating_mul(SMOOTH_STEPS) < length)
        .filter(|&step| step > rows.length && step.saturating_mul(MIN_STEPS) <= length)
        .collect_vec();
    for (policy, event) in iproduct!(&run.policies, [Event::Offered, Event::Released]) {
        let counts = Vec::from_iter(rows.of(policy).map(|row| row.counts[event] as f64));
        steps.retain(|step| !hides_burst(&counts, (step.0 / rows.length.0) as usize));
    }
    steps.pop().unwrap_or(rows.length)
}

/// The part of a run that is worth showing, in steps of one or more rows.
pub struct TimeRange<'a> {
    run: &'a Run<'a>,
    pub rows: Rows,
    pub step: Nanos,
    /// The time that is shown. It starts at a multiple of `step`.
    span: Range<Nanos>,
    pub axis: Axis,
    /// A sentence on what is left out, to end a subtitle with.
    pub caveat: &'static str,
}

impl<'a> TimeRange<'a> {
    pub fn new(run: &'a Run<'a>, is_busy: fn(&TimelineRow) -> bool, ticks: u64) -> Self {
        let (rows, duration) = (Rows::new(run), run.scenario.settings.duration());
        let busy = rows.busy_span(run, is_busy);
        let (whole, close) = spans(duration, rows.length, busy.unwrap_or(Nanos::ZERO..duration));
        let caveat = match close {
            _ if rows.are_fine => " The long drain after the traffic is not shown.",
            Some(_) => " The rest of the run was quiet.",
            None => "",
        };
        let mut span = close.unwrap_or(whole);
        let step = smooth_step(run, rows, span.end - span.start);
        span.start = Nanos(span.start.0 / step.0 * step.0);
        // A last step that is cut short at the last request would look like a spike.
        if span.end != duration {
            span.end = Nanos(span.end.0.next_multiple_of(step.0));
        }
        Self {
            run,
            rows,
            step,
            axis: Axis::time(span.clone(), ticks),
            span,
            caveat,
        }
    }

    /// The whole run up to its duration, for series that have their own steps.
    pub fn until_duration(run: &'a Run<'a>, step: Nanos, ticks: u64) -> Self {
        let span = Nanos::ZERO..run.scenario.settings.duration();
        Self {
            run,
            rows: Rows::new(run),
            step,
            axis: Axis::time(span.clone(), ticks),
            span,
            caveat: "",
        }
    }

    /// For each step, the mean over its rows.
    pub fn means(&self, policy: &PolicyView<'_>, of_row: impl Fn(&TimelineRow) -> f64) -> Steps {
        let in_rows = |time: Nanos| time.0.div_ceil(self.rows.length.0) as usize;
        let mut values = self.rows.of(policy).map(|row| of_row(&row)).collect_vec();
        values.resize(in_rows(self.span.end), 0.0);
        let steps = values[in_rows(self.span.start)..].chunks(in_rows(self.step));
        Steps {
            start: self.span.start.0 as f64,
            step: self.step.0 as f64,
            values: steps.map(mean).collect(),
        }
    }

    fn faults(&self) -> impl Iterator<Item = &Fault> {
        (self.run.scenario.plan.faults.iter())
            .filter(|fault| fault.span.start < self.span.end && fault.span.end > self.span.start)
    }

    /// The instants that get a marker, each with its label.
    fn markers(&self) -> impl Iterator<Item = (Nanos, &str)> {
        let Range { start, end } = self.run.scenario.settings.measured;
        let markers = [(start, "measured from"), (end, "traffic ends at")].into_iter();
        markers.filter(|(time, _)| self.span.start < *time && *time < self.span.end)
    }

    pub fn legend(&self, canvas: &mut Canvas) {
        let has_graph = self.run.scenario.plan.services.len() > 1;
        let kinds = self.faults().map(|fault| {
            let place = has_graph.then(|| format!(" at {}", fault.service));
            fault_name(fault) + &place.unwrap_or_default()
        });
        if self.faults().next().is_some() {
            canvas.legend(FAULT, &format!("fault: {}", kinds.unique().join(", ")));
        }
        for (time, label) in self.markers() {
            canvas.legend(Swatch::Marker(colour::TEXT), &format!("{label} {time}"));
        }
    }

    /// Draws a plot, with the faults behind its `series` and the markers in front.
    pub fn plot(&self, area: Area, x: &Axis, y: &Axis, series: impl FnOnce(&Plot)) {
        let plot = Plot::new(area, x, y);
        let mark =
            |from: Nanos, to: Nanos, swatch| plot.vertical(from.0 as f64..to.0 as f64, swatch);
        for Fault { span, .. } in self.faults() {
            mark(span.start, span.end, Swatch::Block(FAULT));
        }
        series(&plot);
        let edges = (self.faults()).flat_map(|fault| [fault.span.start, fault.span.end]);
        for edge in edges.filter(|edge| self.span.contains(edge)) {
            mark(edge, edge, Swatch::Block(FAULT_EDGE));
        }
        for (time, _) in self.markers() {
            mark(time, time, Swatch::Marker(colour::TEXT));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::hides_burst;

    #[test]
    fn noise_may_be_merged_but_not_a_burst() {
        let mut rows = [88.0, 112.0, 97.0, 125.0, 81.0, 103.0, 94.0, 100.0];
        assert!(!hides_burst(&rows, 4));
        rows[2] = 300.0;
        assert!(hides_burst(&rows, 4));
    }
}
