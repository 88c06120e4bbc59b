//! `latency.png`: histograms and percentiles of the time to success.

use super::{Run, Shown, brief, moment, most};
use crate::metrics::Latency;
use crate::output::chart::axis::round_times;
use crate::output::chart::{Align, Area, Axis, Canvas, Picture, Plot, Style, Swatch, colour};
use crate::units::Nanos;

const BINS: usize = 60;
const FIGURE_WIDTH: i32 = 84;
const FIGURES: [(&str, f64); 4] = [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("max", 1.0)];

/// Each time that occurred, with how many requests took at most that long.
struct Distribution(Vec<(Nanos, u64)>);

impl Distribution {
    fn new(latency: &Latency) -> Self {
        let mut count = 0;
        let histogram = latency.histogram();
        let steps = histogram.iter_recorded().map(|step| {
            count += step.count_at_value();
            (latency.clamped(step.value_iterated_to()), count)
        });
        Self(steps.collect())
    }

    fn count(&self) -> u64 {
        self.0.last().map_or(0, |step| step.1)
    }

    fn at_rank(&self, rank: u64) -> Option<Nanos> {
        Some(self.0.get(self.0.partition_point(|step| step.1 < rank))?.0)
    }

    /// How many took no time at all.
    fn instant(&self) -> u64 {
        let first = self.0.first().filter(|step| step.0 == Nanos::ZERO);
        first.map_or(0, |step| step.1)
    }
}

/// A logarithmic scale of times. Since zero has no place on one, it gets a slot at the start.
struct Scale {
    axis: Axis,
    /// Shorter times above zero are shown as this one.
    floor: Nanos,
}

impl Scale {
    fn new(all: &[Distribution]) -> Self {
        let first_percentile = |one: &Distribution| {
            one.at_rank(one.instant() + 1 + (one.count() - one.instant()) / 100)
        };
        let shortest = all.iter().filter_map(first_percentile).min();
        let longest = all.iter().filter_map(|one| one.at_rank(one.count())).max();
        let longest = longest
            .filter(|_| shortest.is_some())
            .unwrap_or(Nanos::SECOND);
        let lowest = shortest.unwrap_or(Nanos::MILLISECOND);
        let decades = (0..11).map(|power| Nanos(10u64.pow(power)));
        let longer = [60, 600, 3_600, 21_600, 86_400, 864_000].map(Nanos::from_secs);
        let marks: Vec<Nanos> = match longest < lowest.saturating_mul(30) {
            true => round_times().collect(),
            false => decades.chain(longer).collect(),
        };
        let marks = marks.into_iter();
        let floor = (marks.clone().filter(|mark| *mark <= lowest)).fold(Nanos(1), Nanos::max);
        let end = (longest.0 as f64 * 1.3).max(floor.0 as f64 * 3.0);
        let mut ticks: Vec<(f64, String)> = marks
            .filter(|mark| *mark >= floor && mark.0 as f64 <= end)
            .map(|mark| (mark.0 as f64, mark.to_string()))
            .collect();
        let mut start = floor.0 as f64;
        if all.iter().any(|one| one.instant() > 0) {
            start /= libm::pow(end / start, 0.15);
            ticks.insert(0, (start, "0".into()));
        }
        let axis = Axis {
            range: start..end,
            is_logarithmic: true,
            ticks,
        };
        Self { axis, floor }
    }

    fn value(&self, time: Nanos) -> f64 {
        if time == Nanos::ZERO {
            0.0
        } else {
            time.max(self.floor).0 as f64
        }
    }
}

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    let mut canvas = run.canvas(
        "Time from first arrival to success",
        "only requests that succeeded have a latency, so read it beside their share.",
    );
    let all: Vec<Distribution> = (run.shown.iter())
        .map(|shown| Distribution::new(&shown.total.latency))
        .collect();
    let scale = Scale::new(&all);
    let mut headings = canvas.band(34);
    headings.take_left(Shown::LABEL_WIDTH);
    figures(
        &mut canvas,
        &mut headings,
        FIGURES.map(|figure| figure.0.into()),
        Style::BODY.coloured(colour::MUTED),
    );
    let heading = "Histogram, on a logarithmic scale; each has its own height";
    canvas.text(
        headings,
        Align::Left,
        heading,
        Style::BODY.coloured(colour::MUTED),
    );
    for (index, (shown, distribution)) in run.shown.iter().zip(&all).enumerate() {
        let height = (240 / all.len() as i32).clamp(52, 140);
        let mut area = shown.lane(&mut canvas, height, &[shown.success()]);
        let times = FIGURES.map(|(_, share)| moment(shown.total.latency.quantile(share)));
        figures(&mut canvas, &mut area, times, Style::BODY);
        let is_last = index + 1 == all.len();
        canvas.band(if is_last { Plot::LABEL_HEIGHT } else { 10 });
        histogram(&mut canvas, area, &scale, shown, distribution, is_last);
    }
    if all.iter().any(|one| one.count() > one.instant()) {
        percentiles(&mut canvas, run, &scale, &all);
    }
    Some(canvas.finish("latency.png"))
}

/// Takes their room from the right of `area`.
fn figures(canvas: &mut Canvas, area: &mut Area, texts: [String; 4], style: Style) {
    for text in texts.iter().rev() {
        canvas.text(
            area.take_right(FIGURE_WIDTH).take_top(34),
            Align::Right,
            text,
            style,
        );
    }
}

fn histogram(
    canvas: &mut Canvas,
    area: Area,
    scale: &Scale,
    shown: &Shown<'_>,
    distribution: &Distribution,
    is_last: bool,
) {
    let (mut bins, mut before) = ([0.0; BINS], 0);
    for &(time, count) in &distribution.0 {
        let bin = (scale.axis.position(scale.value(time)) * BINS as f64) as usize;
        bins[bin.min(BINS - 1)] += (count - before) as f64;
        before = count;
    }
    let (x, y) = (
        Axis::up_to(BINS as f64),
        Axis {
            ticks: Vec::new(),
            ..Axis::count(most(bins))
        },
    );
    let mut plot = canvas.plot(area, &scale.axis, &y);
    plot.grid_x();
    plot.grid();
    if is_last {
        plot.label_x();
    }
    let mut plot = canvas.plot(area, &x, &y);
    for (bin, count) in (0..).map(f64::from).zip(bins) {
        plot.block(bin..bin + 0.9, 0.0..count, shown.colour);
    }
}

/// Each further nine gets the same width, as in HdrHistogram's plots.
fn percentiles(canvas: &mut Canvas, run: &Run<'_>, scale: &Scale, all: &[Distribution]) {
    let largest = all.iter().map(Distribution::count).max().unwrap_or(0);
    let nines = largest.max(1).ilog10().clamp(2, 4) as usize;
    let labels = ["p0", "p50", "p90", "p99", "p99.9", "p99.99"].map(String::from);
    let places = [0.0, std::f64::consts::LOG10_2, 1.0, 2.0, 3.0, 4.0];
    let x = Axis {
        ticks: places.into_iter().zip(labels).take(nines + 2).collect(),
        ..Axis::up_to(nines as f64)
    };
    let lines = || {
        run.shown
            .iter()
            .zip(all)
            .take(colour::DISTINCT)
            .filter(|(_, one)| one.count() > 0)
    };
    canvas.band(18);
    canvas.paragraph("Percentiles", Style::HEADING);
    canvas.legend(lines().map(|(shown, _)| (Swatch::Line(shown.colour), brief(shown.name()))));
    let mut area = canvas.band(210);
    canvas.band(Plot::LABEL_HEIGHT);
    area.take_left(canvas.gutter(&scale.axis));
    let mut plot = canvas.plot(area, &x, &scale.axis);
    plot.grid_x();
    plot.grid();
    plot.label_x();
    plot.label_y();
    let share = |column: i32| {
        1.0 - libm::pow(
            10.0,
            -(nines as f64) * f64::from(column) / f64::from(area.width() - 1),
        )
    };
    let shares: Vec<f64> = (0..area.width()).map(share).collect();
    for (shown, one) in lines() {
        let time = |share: &f64| one.at_rank((share * one.count() as f64).ceil() as u64);
        let values: Vec<f64> = shares
            .iter()
            .filter_map(time)
            .map(|time| scale.value(time))
            .collect();
        plot.line(&values, shown.colour);
    }
}
