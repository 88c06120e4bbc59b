//! `limsim run`, with all its outputs, beside the loop that one would write without it: governor
//! on a fake clock, a heap of workers and a histogram.
//!
//! Run it with `cargo bench --bench baseline`.

#[path = "../common/mod.rs"]
mod common;
mod tiers;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::num::NonZeroU32;
use std::process::Command;
use std::time::Duration;

use governor::clock::FakeRelativeClock;
use governor::{Quota, RateLimiter};
use hdrhistogram::Histogram;
use limsim::output::table::{Cell, Format, Table};
use limsim::rng::{Prng, Seed};
use rand::RngExt;
use rand_distr::Exp1;

const SECOND: u64 = 1_000_000_000;

#[derive(Clone, Copy)]
enum System {
    /// One bucket, at four fifths of the traffic.
    Global,
    /// Five a minute for each of this many clients.
    Keyed(u32),
    /// A bucket with room to spare, and this many workers that take 10 ms a request.
    Backend(usize),
    /// For limsim, that backend behind a limit for each client and a breaker, with timeouts and retries.
    /// The loop has only the bucket and the workers.
    Layered(usize),
    /// Three services in a row.
    Tiers,
}

/// A name, the requests a second, the seconds, and the system.
const JOBS: [(&str, u32, u64, System); 6] = [
    ("global", 100_000, 1_000, System::Global),
    ("keyed", 100_000, 300, System::Keyed(1_000_000)),
    ("keyed-10k", 100_000, 300, System::Keyed(10_000)),
    ("backend", 9_000, 3_000, System::Backend(100)),
    ("layered", 9_000, 1_000, System::Layered(100)),
    ("tiers", 6_000, 1_000, System::Tiers),
];

fn scenario(rate: u32, seconds: u64, system: System) -> String {
    let bucket = "[[limiter]]; algorithm='token-bucket'";
    let backend = |workers| {
        format!(
            "{bucket}; rate='{}/s'; burst=100; [backend]; workers={workers}; service={{ distribution='exponential', mean='10ms' }}",
            rate / 9 * 10
        )
    };
    let rest = match system {
        System::Global => format!("{bucket}; rate='{}/s'; burst=100", rate / 5 * 4),
        System::Keyed(clients) => format!("clients={clients}; {bucket}; rate='5/m'; key='client'"),
        System::Backend(workers) => backend(workers),
        System::Layered(workers) => format!(
            "clients=10000; {bucket}; name='client'; key='client'; rate='2/s'; burst=5; {}; [[limiter]]; algorithm='breaker'; \
             [[policy]]; layers=['client', 'token-bucket', 'breaker']; [client]; timeout='60ms'; retries=2; backoff='20ms'; jitter='full'",
            backend(workers)
        ),
        System::Tiers => tiers::scenario(),
    };
    format!(
        "duration='{seconds}s'; peak_spans=['1s']; [[traffic]]; shape='poisson'; rate='{rate}/s'; {rest}"
    )
}

/// Counts by the second, finds the busiest one, and records the latency that `serve` gives.
fn drive(
    rate: u32,
    seconds: u64,
    clock: &FakeRelativeClock,
    mut serve: impl FnMut(u64, &mut Prng) -> Option<u64>,
) {
    let mut rng = Seed::new(1).stream();
    let mut latencies =
        Histogram::<u64>::new_with_bounds(1, 3_600_000_000, 3).expect("valid bounds");
    let mut verdicts = vec![(0u64, 0u64); seconds as usize];
    let (mut recent, mut peak) = (VecDeque::new(), 0);
    let mean_gap = SECOND as f64 / f64::from(rate);
    let mut now = 0;
    while now < seconds * SECOND {
        let (admitted, rejected) = &mut verdicts[(now / SECOND) as usize];
        if let Some(latency) = serve(now, &mut rng) {
            *admitted += 1;
            latencies.saturating_record(latency / 1_000);
            recent.push_back(now);
            while recent.pop_front_if(|time| *time + SECOND <= now).is_some() {}
            peak = recent.len().max(peak);
        } else {
            *rejected += 1;
        }
        let gap = (rng.sample::<f64, _>(Exp1) * mean_gap) as u64;
        clock.advance(Duration::from_nanos(gap));
        now += gap;
    }
    println!("{verdicts:?} {peak} {}", latencies.mean());
}

fn hand_made(rate: u32, seconds: u64, system: System) {
    let clock = FakeRelativeClock::default();
    let count = |count| NonZeroU32::new(count).expect("above zero");
    let bucket = |rate| {
        RateLimiter::direct_with_clock(
            Quota::per_second(count(rate)).allow_burst(count(100)),
            clock.clone(),
        )
    };
    match system {
        System::Global => {
            let bucket = bucket(rate / 5 * 4);
            drive(rate, seconds, &clock, |_, _| {
                bucket.check().is_ok().then_some(0)
            });
        }
        System::Keyed(clients) => {
            let buckets =
                RateLimiter::dashmap_with_clock(Quota::per_minute(count(5)), clock.clone());
            drive(rate, seconds, &clock, |_, rng| {
                buckets
                    .check_key(&rng.random_range(0..clients))
                    .is_ok()
                    .then_some(0)
            });
        }
        System::Tiers => tiers::run(SECOND / u64::from(rate), seconds * SECOND),
        System::Backend(workers) | System::Layered(workers) => {
            let bucket = bucket(rate / 9 * 10);
            let mut workers: BinaryHeap<_> = std::iter::repeat_n(Reverse(0), workers).collect();
            drive(rate, seconds, &clock, |now, rng| {
                bucket.check().ok()?;
                let Reverse(free) = &mut *workers.peek_mut()?;
                *free = now.max(*free) + (rng.sample::<f64, _>(Exp1) * 1e7) as u64;
                Some(*free - now)
            });
        }
    }
}

fn main() -> std::io::Result<()> {
    if let Ok(wanted) = std::env::var("BASELINE_JOB") {
        let (_, rate, seconds, system) =
            JOBS.into_iter().find(|job| job.0 == wanted).expect("a job");
        hand_made(rate, seconds, system);
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let mut table = Table::new(["job", "requests", "baseline_s", "limsim_s", "speed_up"]);
    for (name, rate, seconds, system) in JOBS {
        let mut baseline = Command::new(std::env::current_exe()?);
        baseline.env("BASELINE_JOB", name);
        let times = common::race(&mut [
            baseline,
            common::run_command(folder.path(), name, &scenario(rate, seconds, system)),
        ]);
        let figures = [
            common::attempts(&folder.path().join(name)),
            times[0],
            times[1],
            times[0] / times[1],
        ];
        table.push([name.into()].into_iter().chain(figures.map(Cell::Real)));
    }
    table.write(Format::Markdown, &mut std::io::stdout())
}
