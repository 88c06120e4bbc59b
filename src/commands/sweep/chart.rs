//! `sweep.png`: goodput and latency against load, or against the varied values at a single load.

use itertools::Itertools;

use super::curve::{Curve, Point};
use super::tables::Findings;
use crate::metrics::{Metric, metric};
use crate::output::chart::{Axis, Canvas, Font, Picture, Plot, Style, Swatch, colour, round_times};
use crate::units::Nanos;

pub const FILE: &str = "sweep.png";

/// Lines are drawn in groups that colour can tell apart, and these are the most groups.
const MAX_GROUPS: usize = 4;

struct Line<'a> {
    label: String,
    /// Each point with its place on the horizontal axis.
    points: Vec<(f64, &'a Point)>,
    knee: Option<&'a Point>,
}

/// A line for each curve.
fn against_load<'a>(findings: &'a Findings<'_>) -> (Axis, Vec<Line<'a>>) {
    let lines = findings.curves.iter().map(|curve| Line {
        label: curve.label(&findings.keys()),
        points: curve
            .points
            .iter()
            .map(|point| (point.load.get(), point))
            .collect(),
        knee: curve.knee(),
    });
    (
        Axis::count(findings.curves[0].last().load.get()).in_unit("x"),
        lines.collect(),
    )
}

/// A line for each policy, through its variants.
fn against_values<'a>(findings: &'a Findings<'_>) -> (Axis, Vec<Line<'a>>) {
    let variants = findings
        .curves
        .chunk_by(|a, b| a.values == b.values)
        .collect_vec();
    let names = variants
        .iter()
        .map(|curves| curves[0].values.join(", "))
        .collect_vec();
    let line = |index: usize| {
        let point = |(place, curves): (u32, &&'a [Curve<'_>])| {
            Some((f64::from(place) + 0.5, curves.get(index)?.last()))
        };
        Line {
            label: variants[0][index].policy.into(),
            points: (0..).zip(&variants).filter_map(point).collect(),
            knee: None,
        }
    };
    (
        Axis::categories(names.iter().map(String::as_str)),
        (0..variants[0].len()).map(line).collect(),
    )
}

/// A logarithmic axis from the round time below these milliseconds to the one above.
fn latency_axis(latencies: impl Iterator<Item = f64>) -> Axis {
    let range = latencies.filter(|&ms| ms > 0.0).minmax().into_option();
    let (low, high) = range.unwrap_or((1.0, 100.0));
    let milliseconds = |time: &Nanos| time.0 as f64 / 1e6;
    let first = round_times()
        .take_while(|time| milliseconds(time) <= 0.9 * low)
        .count();
    let times = round_times().skip(first.saturating_sub(1));
    let times = times.take_while_inclusive(|time| milliseconds(time) <= high);
    let ticks = times
        .map(|time| (milliseconds(&time), time.to_string()))
        .collect_vec();
    let mut axis = Axis::plain(ticks[0].0..ticks[ticks.len() - 1].0);
    axis.is_logarithmic = true;
    axis.with_ticks(ticks)
}

fn draw_lines(plot: &Plot, lines: &[Line<'_>], value: impl Fn(&Point) -> Option<f64>) {
    for (index, line) in lines.iter().enumerate() {
        let points = line
            .points
            .iter()
            .filter_map(|&(x, point)| Some((x, value(point)?)))
            .collect_vec();
        if let [only] = points[..] {
            plot.dot(only, colour::policy(index));
        }
        plot.line(points, colour::policy(index));
    }
    for (index, line) in lines.iter().enumerate() {
        if let Some(knee) = line
            .knee
            .and_then(|knee| Some((knee.load.get(), value(knee)?)))
        {
            plot.dot(knee, colour::policy(index));
        }
    }
}

pub fn draw(findings: &Findings<'_>, name: &str, font: &Font) -> Picture {
    let (title, explanation, (x, lines)) = match findings.load_count() {
        1 => (
            "Goodput and latency of each variant",
            format!(
                "at a load of {}{}.",
                findings.curves[0].last().load,
                findings
                    .paths
                    .iter()
                    .map(|path| format!(", by {path}"))
                    .join("")
            ),
            against_values(findings),
        ),
        _ => (
            "Goodput and latency against load",
            "a load of 1x is the scenario's own traffic.".into(),
            against_load(findings),
        ),
    };
    // The policies of one variant stay together.
    let policies = findings
        .curves
        .iter()
        .take_while(|curve| curve.values == findings.curves[0].values)
        .count();
    let group_size = colour::DISTINCT - colour::DISTINCT % policies.min(colour::DISTINCT);
    let shown = &lines[..lines.len().min(MAX_GROUPS * group_size)];
    let rest = if shown.len() < lines.len() {
        " sweep.csv has the other lines."
    } else {
        ""
    };
    let mut canvas = Canvas::new(font, title, &format!("{name}: {explanation}{rest}"));

    let required = |metric: &Metric| {
        let own = findings
            .requirements
            .iter()
            .filter(|own| own.metric == *metric);
        own.map(|own| own.threshold).collect_vec()
    };
    let values = |metric: &'static Metric| {
        let points = shown.iter().flat_map(|line| &line.points);
        let numbers = points.filter_map(|(_, point)| findings.number(point, metric));
        numbers.chain(required(metric))
    };
    let goodputs = Axis::count(1.1 * values(&metric::GOODPUT).fold(0.0, f64::max)).in_unit("/s");
    let latencies = latency_axis(values(&metric::P99_MS));
    let panels = [
        ("Good requests a second", metric::GOODPUT, goodputs, 280),
        (
            "p99 of the requests that succeeded",
            metric::P99_MS,
            latencies,
            220,
        ),
        (
            "The share of requests that were good",
            metric::GOOD_RATE,
            Axis::share(),
            130,
        ),
    ];
    let requirement = Swatch::Dashes(colour::ALARM);
    for lines in shown.chunks(group_size) {
        for (index, line) in lines.iter().enumerate() {
            canvas.legend(Swatch::Line(colour::policy(index)), &line.label);
        }
        if lines.iter().any(|line| line.knee.is_some()) {
            canvas.legend(Swatch::Dot(colour::MUTED), "knee");
        }
        if panels
            .iter()
            .any(|(_, metric, ..)| !required(metric).is_empty())
        {
            canvas.legend(requirement, "requirement");
        }
        for (heading, metric, y, height) in &panels {
            canvas.paragraph(heading, Style::BODY);
            canvas.band(12);
            let mut area = canvas
                .band(height + Plot::LABEL_HEIGHT + 10)
                .take_top(*height);
            let widths = panels
                .iter()
                .map(|(_, _, y, _)| Plot::label_width(&area, y));
            area.take_left(widths.max().unwrap_or_default());
            let plot = Plot::new(area, &x, y);
            for threshold in required(metric) {
                plot.horizontal(threshold, requirement);
            }
            draw_lines(&plot, lines, |point| findings.number(point, metric));
        }
    }
    canvas.finish(FILE)
}
