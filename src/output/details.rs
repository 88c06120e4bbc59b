//! The tables behind the summary: timeline, layers and latency.

use std::io::{self, Write};

use super::table::{Cell, Table};
use crate::gateway::{Gateway, Usage};
use crate::metrics::{
    Event, Latency, LayerEvent, LayerResults, PolicyResults, Results, TimelineRow, metric,
};
use crate::scenario::{Policy, Scenario};
use crate::sim::Limit;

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

/// Writes `timeline.csv` row by row, because it can have millions of rows.
pub fn write_timeline(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let columns = ["policy", "time_s", "offered", "attempts"].into_iter();
    let events = TIMELINE_EVENTS.map(|(name, _)| name);
    let columns = columns
        .chain(events)
        .chain(["waiting", "queue_depth", "utilization"]);
    let cells = |policy: &PolicyResults, row: TimelineRow| {
        let workers = policy.workers.map(|workers| f64::from(workers.get()));
        let key = [policy.name.as_str().into(), row.start.into()].into_iter();
        key.chain([row.counts[Event::Offered], row.counts.attempts()].map(Cell::Count))
            .chain(TIMELINE_EVENTS.map(|(_, event)| row.counts[event].into()))
            .chain([row.waiting.into(), workers.map(|_| row.queued).into()])
            .chain([workers.map(|workers| Cell::Real(row.busy / workers)).into()])
    };
    let policies = results.policies.iter();
    let rows = policies.flat_map(|policy| policy.timeline.rows().map(|row| cells(policy, row)));
    super::table::write_csv(columns, rows, out)
}

/// Whether a policy has a limiter on a call or on a dependency, which users' attempts do not meet.
pub fn has_limiter_behind(policy: &Policy) -> bool {
    (policy.limits().iter()).any(|limit| !limit.path.carries_users())
}

/// Each limit of a policy, with how many attempts reached it and what it did with them.
pub fn limits_reached<'a>(
    policy: &'a Policy,
    measured: &'a PolicyResults,
) -> impl Iterator<Item = (Limit<'a>, u64, &'a LayerResults)> {
    let (mut last_layer, mut reached) = (None, measured.counts().attempts());
    let mut zones = Usage::of(measured)
        .into_iter()
        .flat_map(|usage| &usage.limits);
    let limits = policy.limits().into_iter().zip(&measured.layers);
    limits.map(move |(limit, layer)| {
        // A user's attempt reaches a limit unless an earlier one rejects it. For a call between
        // services, the engine counts those that arrive.
        let place = Some((limit.path, limit.layer));
        if !limit.path.carries_users() && std::mem::replace(&mut last_layer, place) != place {
            reached = layer.count(LayerEvent::Reached, None);
        }
        // A zone of a config sees only the requests that are routed to it.
        let zone = Gateway::of(limit.stage).and_then(|_| zones.next());
        let seen = zone.map_or(reached, |zone| zone.requests);
        reached -= layer.count(LayerEvent::Rejected, None);
        (limit, seen, layer)
    })
}

/// The table of `layers.csv`: how many attempts each layer admitted, delayed and rejected.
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
        for (limit, seen, layer) in limits_reached(policy, measured) {
            let [delayed, rejected, answered, _] =
                LayerEvent::ALL.map(|event| layer.count(event, None));
            let counts = [seen, seen - rejected, delayed, rejected, answered].map(Cell::Count);
            table.push(
                [policy.name.as_str().into(), limit.name.into()]
                    .into_iter()
                    .chain(counts)
                    .chain([Cell::share(seen - rejected, seen)]),
            );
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
        "       Value     Percentile TotalCount 1/(1-Percentile)\n"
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
    let (deviation, max) = (histogram.stdev() / 1e6, ms(histogram.max()));
    writeln!(
        out,
        "#[Mean    = {mean:12.6}, StdDeviation   = {deviation:12.6}]"
    )?;
    writeln!(out, "#[Max     = {max:12.6}, Total count    = {count:12}]")?;
    // Three significant digits take 2,048 sub-buckets.
    let buckets = histogram.buckets();
    writeln!(
        out,
        "#[Buckets = {buckets:12}, SubBuckets     = {:12}]",
        2_048
    )
}
