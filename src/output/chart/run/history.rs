//! What the charts over the whole of a run's time share: steps, an axis, and marks for faults.

use std::ops::Range;

use itertools::{Either, Itertools};

use super::{Run, most};
use crate::metrics::{Event, Moment, Recorder};
use crate::output::chart::axis::round_times;
use crate::output::chart::{Axis, Colour, Plot, Swatch, colour};
use crate::sim::{Effect, Fault};
use crate::units::{Nanos, percent, significant};

/// Few enough steps that chance does not look like spikes.
const SMOOTH_STEPS: u64 = 200;

const FAULT: Colour = Colour(253, 240, 200);
const FAULT_EDGE: Colour = Colour(222, 178, 60);

/// The fewest rows on each side of the action, when quiet time is cut off.
const MARGIN_ROWS: u64 = 8;

impl Run<'_> {
    /// Whether the work drains for so long that traffic which has a shape would be a mere sliver.
    fn hides_drain(&self) -> bool {
        let Some(timeline) = self.shown.first().map(|shown| &shown.recorder.timeline) else {
            return false;
        };
        let settings = &self.scenario.settings;
        let is_sliver = settings.bin.is_none()
            && timeline.step().saturating_mul(SMOOTH_STEPS / 4) > settings.duration();
        is_sliver
            && timeline
                .course()
                .filter(|row| row.counts[Event::Offered] > 0)
                .count()
                > SMOOTH_STEPS as usize / 4
    }

    /// The length of one of [`Self::rows`].
    pub(super) fn row(&self) -> Nanos {
        if self.hides_drain() {
            self.shown[0].recorder.timeline.course_step()
        } else {
            self.results.step()
        }
    }

    fn rows(&self, recorder: &Recorder) -> impl Iterator<Item = Moment> {
        if self.hides_drain() {
            Either::Left(recorder.timeline.course())
        } else {
            Either::Right(recorder.timeline.rows())
        }
    }

    /// From the first row of any timeline in which `is_busy` to the end of the last.
    pub(super) fn action(&self, is_busy: impl Fn(&Moment) -> bool) -> Option<Range<Nanos>> {
        let rows = self
            .shown
            .iter()
            .flat_map(|shown| self.rows(shown.recorder));
        let (first, last) = rows
            .filter(is_busy)
            .map(|row| row.start)
            .minmax()
            .into_option()?;
        Some(first..last + self.row())
    }
}

pub(super) fn has_requests(row: &Moment) -> bool {
    row.counts.attempts() + row.counts[Event::Released] + row.counts.ended() > 0
}

/// The part of a run that is worth showing, in steps of one or more rows of its timeline.
pub(super) struct History<'a> {
    run: &'a Run<'a>,
    /// It starts with a step.
    span: Range<Nanos>,
    is_cropped: bool,
    pub step: Nanos,
    rows_in_step: usize,
    pub axis: Axis,
}

fn mean(rows: &[f64]) -> f64 {
    rows.iter().sum::<f64>() / rows.len() as f64
}

/// The whole run, with what drains after it, or else the action alone if most of the run is quiet.
fn worth_showing(run: &Run<'_>, action: Option<Range<Nanos>>) -> (Range<Nanos>, bool) {
    let (duration, row) = (run.scenario.settings.duration(), run.row());
    let Some(action) = action else {
        return (Nanos::ZERO..duration, false);
    };
    // The last few requests in flight would look like a collapse.
    let drains = action.end.saturating_sub(duration) > Nanos(duration.0 / 100).max(row);
    let end = if drains { action.end } else { duration };
    let margin = Nanos((action.end - action.start).0 / 20).max(row.saturating_mul(MARGIN_ROWS));
    let close = action.start.saturating_sub(margin)..action.end.saturating_add(margin).min(end);
    match close.end.saturating_sub(close.start) < Nanos(end.0 / 2) && !close.is_empty() {
        true => (close, true),
        false => (Nanos::ZERO..end, false),
    }
}

/// Whether merging so many rows would flatten one that is neither chance nor a minor peak.
fn hides_burst(rows: &[f64], merged: usize) -> bool {
    let highest = most(rows.chunks(merged).map(mean));
    rows.chunks(merged).any(|step| {
        let busiest = most(step.iter().copied());
        let others = (step.iter().sum::<f64>() - busiest) / (step.len() - 1).max(1) as f64;
        let by_chance = others + 6.0 * mean(step).sqrt() + 3.0;
        busiest > by_chance.max(1.2 * highest)
    })
}

impl<'a> History<'a> {
    /// Takes the longest round step that leaves enough of them and hides no burst.
    pub fn new(run: &'a Run<'a>, is_busy: impl Fn(&Moment) -> bool, ticks: u64) -> Self {
        let (span, is_cropped) = worth_showing(run, run.action(is_busy));
        let (row, length) = (run.row(), span.end - span.start);
        let mut candidates: Vec<usize> = round_times()
            .filter(|step| *step >= row && step.0 % row.0 == 0)
            .take_while_inclusive(|step| step.saturating_mul(SMOOTH_STEPS) < length)
            .map(|step| (step.0 / row.0) as usize)
            .filter(|&rows| {
                rows > 1 && row.saturating_mul(rows as u64 * SMOOTH_STEPS / 4) <= length
            })
            .collect();
        for (shown, event) in run
            .shown
            .iter()
            .cartesian_product([Event::Offered, Event::Released])
        {
            let rows = run.rows(shown.recorder);
            let counts: Vec<f64> = rows.map(|row| row.counts[event] as f64).collect();
            candidates.retain(|&merged| !hides_burst(&counts, merged));
        }
        let rows_in_step = candidates.last().copied().unwrap_or(1);
        let step = row.saturating_mul(rows_in_step as u64);
        // A last step that is cut short at the last request would look like a spike.
        let end = if span.end == run.scenario.settings.duration() {
            span.end
        } else {
            Nanos(span.end.0.next_multiple_of(step.0))
        };
        let span = Nanos(span.start.0 / step.0 * step.0)..end;
        Self {
            run,
            axis: Axis::time(span.clone(), ticks),
            span,
            is_cropped,
            step,
            rows_in_step,
        }
    }

    /// To end a subtitle with.
    pub fn caveat(&self) -> &'static str {
        if self.run.hides_drain() {
            " The long drain after the traffic is not shown."
        } else if self.is_cropped {
            " The rest of the run was quiet."
        } else {
            ""
        }
    }

    /// For each step, the mean over its rows.
    pub fn means(&self, recorder: &Recorder, of_row: impl Fn(&Moment) -> f64) -> Vec<f64> {
        let row = self.run.row().0;
        let (first, end) = (
            (self.span.start.0 / row) as usize,
            self.span.end.0.div_ceil(row) as usize,
        );
        let values = self.run.rows(recorder).map(|row| of_row(&row));
        let values: Vec<f64> = values
            .pad_using(end, |_| 0.0)
            .take(end)
            .skip(first)
            .collect();
        values.chunks(self.rows_in_step).map(mean).collect()
    }

    /// A value for each column of pixels: the highest, where several steps fall in one.
    pub fn columns(&self, steps: &[f64], plot: &Plot<'_>) -> Vec<f64> {
        let width = plot.area.width() as usize;
        let length = self.span.end - self.span.start;
        let per_column = length.0 as f64 / self.step.0 as f64 / width as f64;
        let step_at = |column: usize| (column as f64 * per_column) as usize;
        let highest = |column| {
            let first = step_at(column).min(steps.len() - 1);
            let end = if column + 1 == width {
                steps.len()
            } else {
                step_at(column + 1)
            };
            most(
                steps[first..end.clamp(first + 1, steps.len())]
                    .iter()
                    .copied(),
            )
        };
        (0..width).map(highest).collect()
    }

    fn faults(&self) -> impl Iterator<Item = &Fault> {
        (self.run.scenario.plan.faults.iter())
            .filter(|fault| fault.span.start < self.span.end && fault.span.end > self.span.start)
    }

    /// The instants worth a marker, and what each is.
    fn markers(&self) -> impl Iterator<Item = (Nanos, String)> {
        let measured = &self.run.scenario.settings.measured;
        [
            (measured.start, "measured from"),
            (measured.end, "traffic ends at"),
        ]
        .into_iter()
        .filter(|(time, _)| self.span.start < *time && *time < self.span.end)
        .map(|(time, what)| (time, format!("{what} {time}")))
    }

    pub fn legend(&self) -> impl Iterator<Item = (Swatch, String)> {
        let kinds = self.faults().map(|fault| match fault.effect {
            Effect::Errors(ratio) => format!("{} errors", percent(ratio.get())),
            Effect::Outage => "outage".into(),
            Effect::Slowdown(factor) => format!("{}x slowdown", significant(factor, 3)),
            Effect::Stall => "stall".into(),
        });
        let faults = Some(kinds.unique().join(", ")).filter(|kinds| !kinds.is_empty());
        let faults = faults.map(|kinds| (Swatch::Block(FAULT), format!("fault: {kinds}")));
        let markers = self
            .markers()
            .map(|(_, label)| (Swatch::Marker(colour::INK), label));
        faults.into_iter().chain(markers)
    }

    /// What goes behind the data.
    pub fn background(&self, plot: &mut Plot<'_>) {
        for fault in self.faults() {
            plot.shade(fault.span.start.0 as f64..fault.span.end.0 as f64, FAULT);
        }
        plot.grid();
        plot.label_y();
    }

    /// What goes over the data.
    pub fn foreground(&self, plot: &mut Plot<'_>) {
        let edges = self
            .faults()
            .flat_map(|fault| [fault.span.start, fault.span.end]);
        for edge in edges.filter(|edge| self.span.contains(edge)) {
            plot.shade(edge.0 as f64..edge.0 as f64, FAULT_EDGE);
        }
        for (time, _) in self.markers() {
            plot.marker(time.0 as f64, colour::INK);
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
