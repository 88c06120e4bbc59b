//! The tables behind the summary: timeline, layers and latency.

use std::io::{self, Write};

use super::table::{Cell, Table};
use crate::metrics::{Event, Latency, LayerEvent, PolicyResults, Results, TimelineRow, metric};
use crate::scenario::Scenario;

const TIMELINE_EVENTS: [(&str, Event); 10] = [
    ("admitted", Event::Admitted),
    ("rejected", Event::Rejected),
    ("released", Event::Released),
    ("succeeded", Event::Succeeded),
    ("degraded", Event::Degraded),
    ("failed", Event::Failed),
    ("delayed", Event::Delayed),
    ("dropped", Event::Dropped),
    ("errors", Event::Errored),
    ("timed_out", Event::TimedOut),
];

const PERCENTILES: [f64; 16] = [
    0.0, 10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 70.0, 80.0, 90.0, 95.0, 99.0, 99.9, 99.99, 99.999,
    100.0,
];

/// A timeline can have millions of rows, so it is written as it is made.
pub fn write_timeline(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let events = TIMELINE_EVENTS.iter().map(|(name, _)| *name);
    let columns = ["policy", "time_s", "offered", "attempts"]
        .into_iter()
        .chain(events)
        .chain(["waiting", "queue_depth", "utilization"]);
    let cells = |measured: &PolicyResults, row: TimelineRow| {
        let TimelineRow {
            start,
            counts,
            waiting,
            queued,
            busy,
        } = row;
        let workers = measured.workers.map(|workers| f64::from(workers.get()));
        [
            measured.name.as_str().into(),
            start.into(),
            counts[Event::Offered].into(),
            counts.attempts().into(),
        ]
        .into_iter()
        .chain(TIMELINE_EVENTS.map(|(_, event)| counts[event].into()))
        .chain([
            waiting.into(),
            workers.map(|_| queued).into(),
            workers.map_or(Cell::Empty, |workers| Cell::Real(busy / workers)),
        ])
    };
    let rows = results.policies.iter().flat_map(|measured| {
        measured
            .timeline
            .rows()
            .map(move |row| cells(measured, row))
    });
    super::table::write_csv(columns, rows, out)
}

/// Which layer turned away how much.
pub fn layers(scenario: &Scenario, results: &Results) -> Table {
    let mut table = Table::new([
        "policy",
        "layer",
        "attempts",
        "admitted",
        "delayed",
        "rejected",
        "degraded",
        "acceptance_rate",
    ]);
    for (policy, measured) in scenario.plan.policies.iter().zip(&results.policies) {
        let mut reached = measured.counts().attempts();
        for (name, layer) in policy.layer_names().zip(&measured.layers) {
            let [delayed, rejected, answered] =
                LayerEvent::ALL.map(|event| layer.count(event, None));
            let counts =
                [reached, reached - rejected, delayed, rejected, answered].map(Cell::Count);
            table.push(
                [policy.name.as_str().into(), name.into()]
                    .into_iter()
                    .chain(counts)
                    .chain([Cell::share(reached - rejected, reached)]),
            );
            reached -= rejected;
        }
    }
    table
}

/// Percentiles of the time to success, beside the share of requests that they are about.
pub fn latency(results: &Results) -> Table {
    let mut table = Table::new(["policy", "percentile", "latency_ms", "availability"]);
    for measured in &results.policies {
        for percentile in PERCENTILES {
            let time = Cell::milliseconds(measured.total.latency.quantile(percentile / 100.0));
            table.push([
                measured.name.as_str().into(),
                Cell::Real(percentile),
                time,
                metric::AVAILABILITY.of(measured).into(),
            ]);
        }
    }
    table
}

/// HdrHistogram's percentile distribution format, in milliseconds.
pub fn write_hgrm(latency: &Latency, out: &mut dyn Write) -> io::Result<()> {
    let histogram = latency.histogram();
    let ms = |nanos: u64| latency.clamped(nanos).0 as f64 / 1e6;
    writeln!(
        out,
        "{:>12} {:>14} {:>10} {:>14}\n",
        "Value", "Percentile", "TotalCount", "1/(1-Percentile)"
    )?;
    let mut count = 0;
    for step in histogram.iter_quantiles(5) {
        let (value, quantile) = (ms(step.value_iterated_to()), step.quantile_iterated_to());
        count += step.count_since_last_iteration();
        write!(out, "{value:12.6} {quantile:2.12} {count:10}")?;
        if quantile < 1.0 {
            write!(out, " {:14.2}", 1.0 / (1.0 - quantile))?;
        }
        writeln!(out)?;
    }
    let mean = latency.mean().unwrap_or_default() / 1e6;
    writeln!(
        out,
        "#[Mean    = {mean:12.6}, StdDeviation   = {:12.6}]",
        histogram.stdev() / 1e6
    )?;
    writeln!(
        out,
        "#[Max     = {:12.6}, Total count    = {:12}]",
        ms(histogram.max()),
        histogram.len()
    )?;
    // Three significant digits take 2,048 sub-buckets.
    writeln!(
        out,
        "#[Buckets = {:12}, SubBuckets     = {:12}]",
        histogram.buckets(),
        2_048
    )
}
