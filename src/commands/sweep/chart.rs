//! `sweep.png`: goodput and latency against load, or against the varied values at a single load.

use itertools::Itertools;

use super::curve::{Curve, Point};
use super::tables::Findings;
use super::verdict::NEARLY_ALL;
use crate::metrics::{Metric, Requirement, Unit, metric};
use crate::output::chart::{Axis, Canvas, Font, Picture, Plot, Style, Swatch, colour, round_times};
use crate::traffic::Load;
use crate::units::Nanos;

pub const FILE: &str = "sweep.png";

/// Lines are drawn in groups that colour can tell apart, and these are the most groups.
const MAX_GROUPS: usize = 4;

struct Line<'a> {
    label: String,
    /// Each point with its place on the horizontal axis.
    points: Vec<(f64, &'a Point)>,
    /// Its knee, or the best run of a batch job.
    knee: Option<&'a Point>,
    capacity: Option<Load>,
}

/// A line for each curve.
fn against_load<'a>(findings: &'a Findings<'_>) -> (Axis, Vec<Line<'a>>) {
    let lines = findings.curves.iter().map(|curve| Line {
        label: findings.label(curve),
        points: curve
            .points
            .iter()
            .map(|point| (point.load.get(), point))
            .collect(),
        knee: findings.marked(curve),
        capacity: curve
            .capacity()
            .filter(|_| findings.has_requirements() && !findings.is_batch_job)
            .map(|point| point.load),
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
            capacity: None,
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
    // Equal capacities are drawn over each other, so the legend gives each as well.
    for (index, line) in lines.iter().enumerate() {
        if let Some(load) = line.capacity {
            plot.vertical(
                load.get()..load.get(),
                Swatch::Marker(colour::policy(index)),
            );
        }
    }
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

/// The heading, metric and height of each panel: the usual ones, and one for each other requirement.
fn panels(findings: &Findings<'_>) -> Vec<(String, Metric, i32)> {
    let first: &[_] = if findings.is_batch_job {
        &[
            (
                "Seconds until the job was done, where at least 99% of it succeeded",
                metric::FINISH_S,
                220,
            ),
            ("Rejections", metric::JOB_REJECTIONS, 160),
        ]
    } else {
        &[("Good requests a second", metric::GOODPUT, 280)]
    };
    let usual = [
        ("p99 of the requests that succeeded", metric::P99_MS, 220),
        (
            "The share of requests that were good",
            metric::GOOD_RATE,
            130,
        ),
    ];
    let usual = first.iter().cloned().chain(usual);
    let mut panels =
        Vec::from_iter(usual.map(|(heading, metric, height)| (heading.into(), metric, height)));
    for Requirement { metric, .. } in findings.requirements {
        if findings.is_good_rate(metric) {
            panels[first.len() + 1].1 = metric::AVAILABILITY;
        }
        if panels.iter().all(|(_, shown, _)| shown != metric) {
            panels.push((metric.to_string(), metric.clone(), 130));
        }
    }
    panels
}

pub fn draw(findings: &Findings<'_>, name: &str, font: &Font) -> Picture {
    let (title, explanation, (x, lines)) = match findings.load_count() {
        1 => (
            "of each variant",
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
            "against load",
            if findings.is_batch_job {
                "a load of 1x is the scenario's own number of clients.".into()
            } else {
                "a load of 1x is the scenario's own traffic.".into()
            },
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
    let (subject, dot) = if findings.is_batch_job {
        ("Finish and rejections", "best run")
    } else {
        ("Goodput and latency", "knee")
    };
    let title = format!("{subject} {title}");
    let mut canvas = Canvas::new(font, &title, &format!("{name}: {explanation}{rest}"));

    // A batch job that loses requests ends early, which would flatter it.
    let number = |point: &Point, metric: &Metric| {
        let is_lossy = point.job.iter().any(|job| 1.0 - job.undone() < NEARLY_ALL);
        (findings.number(point, metric)).filter(|_| !(is_lossy && *metric == metric::FINISH_S))
    };
    let required = |metric: &Metric| {
        let own = findings
            .requirements
            .iter()
            .filter(|own| own.metric == *metric);
        own.map(|own| own.threshold).collect_vec()
    };
    let panel = |(heading, metric, height): (String, Metric, i32)| {
        let points = shown.iter().flat_map(|line| &line.points);
        let numbers = points.filter_map(|(_, point)| number(point, &metric));
        let values = numbers.chain(required(&metric));
        let y = match metric.unit {
            Unit::Share => Axis::share(),
            Unit::Milliseconds => latency_axis(values),
            _ if metric == metric::GOODPUT => {
                Axis::count(1.1 * values.fold(0.0, f64::max)).in_unit("/s")
            }
            _ => Axis::count(1.1 * values.fold(0.0, f64::max)),
        };
        (heading, metric, y, height)
    };
    let mut panels = panels(findings);
    panels.retain(|(_, metric, _)| {
        findings
            .points()
            .any(|(_, point)| number(point, metric).is_some())
    });
    let panels = panels.into_iter().map(panel).collect_vec();
    let requirement = Swatch::Dashes(colour::ALARM);
    for lines in shown.chunks(group_size) {
        for (index, line) in lines.iter().enumerate() {
            let capacity = line.capacity.map(|load| format!(": up to {load}x"));
            let label = line.label.clone() + &capacity.unwrap_or_default();
            canvas.legend(Swatch::Line(colour::policy(index)), &label);
        }
        if lines.iter().any(|line| line.capacity.is_some()) {
            canvas.legend(Swatch::Marker(colour::MUTED), "capacity");
        }
        if lines.iter().any(|line| line.knee.is_some()) {
            canvas.legend(Swatch::Dot(colour::MUTED), dot);
        }
        if findings.has_requirements() {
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
            draw_lines(&plot, lines, |point| number(point, metric));
        }
    }
    canvas.finish(FILE)
}
