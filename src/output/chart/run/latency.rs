//! `latency.png`: histograms and percentiles of the time to success.

use itertools::{Itertools, izip};

use super::view::{LABEL_WIDTH, PolicyView, Run, lanes, time_text};
use crate::output::chart::axis::round_times;
use crate::output::chart::{
    Align, Area, Axis, Canvas, Picture, Plot, Steps, Style, Swatch, colour,
};
use crate::units::Nanos;

const BINS: usize = 60;
const CURVE_POINTS: u32 = 120;
const FIGURES: [(&str, f64); 4] = [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("max", 1.0)];

/// Each latency that occurred, with how many requests took at most that long. It is read from the
/// histogram once, because each query of that walks all its buckets.
struct Distribution(Vec<(Nanos, u64)>);

impl Distribution {
    fn new(policy: &PolicyView<'_>) -> Self {
        let (latency, mut count) = (&policy.total.latency, 0);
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

    /// How many requests took no time at all.
    fn zeros(&self) -> u64 {
        let first = self.0.first().filter(|step| step.0 == Nanos::ZERO);
        first.map_or(0, |step| step.1)
    }

    fn at_rank(&self, rank: u64) -> Option<Nanos> {
        Some(self.0.get(self.0.partition_point(|step| step.1 < rank))?.0)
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
        let first_percentile =
            |one: &Distribution| one.at_rank(one.zeros() + 1 + (one.count() - one.zeros()) / 100);
        let shortest = all.iter().filter_map(first_percentile).min();
        let longest = all.iter().filter_map(|one| one.at_rank(one.count())).max();
        let (shortest, longest) =
            (shortest.zip(longest)).unwrap_or((Nanos::MILLISECOND, Nanos::SECOND));
        let marks = if longest < shortest.saturating_mul(30) {
            round_times().collect_vec()
        } else {
            let longer = [60, 600, 3_600, 21_600, 86_400, 864_000].map(Nanos::from_secs);
            let decades = (0..11).map(|power| Nanos(10u64.pow(power)));
            decades.chain(longer).collect()
        };
        let marks = &marks[marks.partition_point(|&mark| mark <= shortest) - 1..];
        let floor = marks[0];
        let end = (longest.0 as f64 * 1.3).max(floor.0 as f64 * 3.0);
        let ticks = marks.iter().map(|mark| (mark.0 as f64, mark.to_string()));
        let mut axis =
            Axis::plain(floor.0 as f64..end).with_ticks(ticks.filter(|tick| tick.0 <= end));
        axis.is_logarithmic = true;
        if all.iter().any(|one| one.zeros() > 0) {
            axis.range.start /= libm::pow(end / axis.range.start, 0.15);
            axis.ticks.insert(0, (axis.range.start, "0".into()));
        }
        Self { axis, floor }
    }

    fn value(&self, time: Nanos) -> f64 {
        match time {
            Nanos::ZERO => 0.0,
            _ => time.max(self.floor).0 as f64,
        }
    }

    /// The requests in each of [`BINS`] equal parts of the axis, which runs from 0 to 1.
    fn histogram(&self, distribution: &Distribution) -> Steps {
        let (mut values, mut before) = (vec![0.0; BINS], 0);
        for &(time, count) in &distribution.0 {
            let bin = (self.axis.position(self.value(time)) * BINS as f64) as usize;
            values[bin.min(BINS - 1)] += (count - before) as f64;
            before = count;
        }
        let (start, step) = (0.0, 1.0 / BINS as f64);
        Steps {
            start,
            step,
            values,
        }
    }
}

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    let mut canvas = run.canvas(
        "Time from first arrival to success",
        "only requests that succeeded have a latency, so read it beside their share.",
    );
    let all = run.policies.iter().map(Distribution::new).collect_vec();
    let scale = Scale::new(&all);
    let (mut headings, muted) = (canvas.band(40), Style::BODY.coloured(colour::MUTED));
    headings.take_left(LABEL_WIDTH);
    write_figures(&mut headings, FIGURES.map(|figure| figure.0.into()), muted);
    let heading = "Histogram, on a logarithmic scale; each has its own height";
    headings.text(Align::Left, heading, muted);

    let labels = (run.policies.iter()).map(|policy| (policy, vec![policy.success()]));
    let height = (220 / all.len() as i32).clamp(46, 140);
    let lanes = lanes(&mut canvas, labels, height, &scale.axis);
    for (policy, distribution, (mut lane, x)) in izip!(&run.policies, &all, lanes) {
        let times = FIGURES.map(|(_, share)| time_text(policy.total.latency.quantile(share)));
        write_figures(&mut lane, times, Style::BODY);
        let bins = scale.histogram(distribution);
        let ticks = (x.ticks.iter()).map(|(tick, label)| (x.position(*tick), label.clone()));
        let y = Axis::count(bins.max()).with_ticks([]);
        Plot::new(lane, &Axis::plain(0.0..1.0).with_ticks(ticks), &y).columns(&bins, policy.colour);
    }
    if all.iter().any(|one| one.count() > one.zeros()) {
        percentiles(&mut canvas, run, &scale, &all);
    }
    Some(canvas.finish("latency.png"))
}

/// Writes columns of figures, and cuts their room off the right side of `area`.
fn write_figures(area: &mut Area, texts: [String; 4], style: Style) {
    for text in texts.iter().rev() {
        (area.take_right(92).take_top(34)).text(Align::Right, text, style);
    }
}

/// Draws percentile curves. Each further nine gets the same width, as in HdrHistogram's plots.
fn percentiles(canvas: &mut Canvas, run: &Run<'_>, scale: &Scale, all: &[Distribution]) {
    let largest = all.iter().map(Distribution::count).fold(1, u64::max);
    let most_nines = f64::from(largest.ilog10().clamp(2, 4));
    let labels = ["p0", "p50", "p90", "p99", "p99.9", "p99.99"].map(String::from);
    let ticks = izip!([0.0, std::f64::consts::LOG10_2, 1.0, 2.0, 3.0, 4.0], labels);
    let x = Axis::plain(0.0..most_nines).with_ticks(ticks.filter(|tick| tick.0 <= most_nines));
    let curves = izip!(&run.policies, all).take(colour::DISTINCT);
    let curves = curves.filter(|(_, distribution)| distribution.count() > 0);
    canvas.band(18);
    canvas.paragraph("Percentiles", Style::HEADING);
    for (policy, _) in curves.clone() {
        canvas.legend(Swatch::Line(policy.colour), policy.name());
    }
    let plot = canvas.plot(210, &x, &scale.axis);
    for (policy, distribution) in curves {
        let point = |index| {
            let nines = most_nines * f64::from(index) / f64::from(CURVE_POINTS);
            let rank = (1.0 - libm::pow(10.0, -nines)) * distribution.count() as f64;
            Some((
                nines,
                scale.value(distribution.at_rank(rank.ceil() as u64)?),
            ))
        };
        plot.line((0..=CURVE_POINTS).filter_map(point), policy.colour);
    }
}
