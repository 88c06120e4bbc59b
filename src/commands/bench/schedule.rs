//! Works through the combinations of limiter, sharing, keys and threads, in the time allowed.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::fixture::{FixtureSpec, Properties};
use super::stopwatch::{Order, Stopwatch, Timing};
use super::{Clock, Measurement, NamedLimiter, Row, Sharing, Variant};
use crate::limiter::AlgorithmConfig;
use crate::units::{Nanos, Period, grouped};

/// The most memory that the states of one limiter's keys may take.
const MAX_BYTES: u64 = 1 << 30;

/// The least time for one measurement, however little is left.
const MIN_TIME: Nanos = Nanos(500_000);

/// What to measure. An empty list stands for its default.
#[derive(Debug, Clone)]
pub struct Options {
    /// A SPEC for each limiter.
    pub limiters: Vec<String>,
    pub threads: Vec<u32>,
    pub keys: Vec<u32>,
    pub sharing: Vec<Sharing>,
    /// About how long the whole benchmark takes.
    pub time: Period,
}

/// The rows that differ only in their threads, and so can use the same fixtures.
struct Group<'a> {
    limiter: &'a NamedLimiter,
    properties: Properties,
    sharing: Sharing,
    keys: u32,
    threads: &'a [u32],
}

impl Group<'_> {
    fn variants(&self) -> impl Iterator<Item = Variant> {
        Variant::ALL.into_iter().filter(|variant| match variant {
            Variant::Admit => true,
            Variant::Reject => self.properties.can_reject_all,
            Variant::Hashed => self.keys > 1 && self.sharing != Sharing::Atomic,
            Variant::Tasks => self.sharing != Sharing::None,
        })
    }
}

/// The combinations that can be measured.
pub struct Schedule<'a> {
    groups: Vec<Group<'a>>,
    time: Nanos,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

impl<'a> Schedule<'a> {
    pub fn new(limiters: &'a [NamedLimiter], options: &'a Options) -> Result<Self> {
        let (mut groups, mut notes) = (Vec::new(), Vec::new());
        for limiter @ NamedLimiter { name, config } in limiters {
            let properties = Properties::of(config);
            ensure!(
                properties.can_admit_all,
                "`{config}` is too slow to time: it must admit a request at least once a week"
            );
            if !properties.can_reject_all && config.nominal().is_some() {
                notes.push(format!(
                    "the reject path of {name} is left out: its limit is too high to use up"
                ));
            }
            let can_be_shared = config.with_unreachable_limit().is_some();
            for &keys in &options.keys {
                let each = (properties.state_bytes + properties.heap_bytes) as u64;
                if each * u64::from(keys) > MAX_BYTES {
                    let [keys, each] = [keys.into(), each].map(grouped);
                    notes.push(format!(
                        "{name} with {keys} keys is left out: at {each} bytes each they take over 1 GiB"
                    ));
                    continue;
                }
                let exists = |sharing: &&Sharing| match sharing {
                    Sharing::None => true,
                    Sharing::Atomic => can_be_shared && properties.fits_atomic,
                    Sharing::Mutex | Sharing::Sharded => can_be_shared,
                };
                groups.extend(options.sharing.iter().filter(exists).map(|&sharing| Group {
                    limiter,
                    properties,
                    sharing,
                    keys,
                    threads: match sharing {
                        Sharing::None => &[1],
                        _ => &options.threads,
                    },
                }));
            }
        }
        ensure!(
            !groups.is_empty(),
            "nothing is left to measure: `atomic` needs a state of 64 bits, and the keys must fit in 1 GiB"
        );
        Ok(Self {
            groups,
            time: options.time.get(),
            notes,
        })
    }

    /// `progress` is told the share that is done.
    pub fn run(&self, progress: impl Fn(f64)) -> Result<Vec<Row<'a>>> {
        let measurements = |group: &Group| group.variants().count() * group.threads.len();
        let mut budget = Budget::new(self.time, self.groups.iter().map(measurements).sum());
        let counts = self.groups.iter().map(|group| group.keys).unique();
        let orders: HashMap<_, _> = counts
            .map(|keys| (keys, (Order::in_turn(keys), Order::at_random(keys))))
            .collect();
        let mut rows = Vec::new();
        for group in &self.groups {
            let order = match (group.sharing, &orders[&group.keys]) {
                (Sharing::None, (in_turn, _)) => in_turn,
                (_, (_, at_random)) => at_random,
            };
            rows.extend(group.measure(|| Stopwatch::new(order, budget.take()))?);
            progress(budget.done());
        }
        Ok(rows)
    }
}

impl<'a> Group<'a> {
    fn measure(&self, mut stopwatch: impl FnMut() -> Stopwatch) -> Result<Vec<Row<'a>>> {
        let (limiter, sharing, keys) = (self.limiter, self.sharing, self.keys);
        let row = |&threads| Row {
            limiter,
            sharing,
            threads,
            keys,
            measurements: Default::default(),
        };
        let mut rows: Vec<Row> = self.threads.iter().map(row).collect();
        for variant in self.variants() {
            let config = &limiter.config;
            let spec = FixtureSpec {
                config,
                sharing,
                variant,
                keys,
            };
            let mut fixture = spec
                .build(self.properties)
                .expect("only what exists is scheduled");
            let bytes_per_key =
                fixture.bytes as f64 / f64::from(keys) + self.properties.heap_bytes as f64;
            for row in &mut rows {
                let timing = fixture
                    .time(stopwatch(), variant, row.threads as usize)
                    .context("cannot start the threads")?;
                check_path(config, variant, &timing)?;
                row.measurements[variant as usize] = Some(Measurement {
                    timing,
                    bytes_per_key,
                });
            }
        }
        Ok(rows)
    }
}

/// Shares out the time that is left, allowing for preparation as slow as it has been so far.
struct Budget {
    clock: Clock,
    time: Nanos,
    measurements: u64,
    taken: u64,
    given: Nanos,
}

impl Budget {
    fn new(time: Nanos, measurements: usize) -> Self {
        Self {
            clock: Clock::start(),
            time,
            measurements: measurements as u64,
            taken: 0,
            given: Nanos::ZERO,
        }
    }

    fn take(&mut self) -> Nanos {
        let now = self.clock.now();
        let share = self.time.saturating_sub(now).0 / (self.measurements - self.taken);
        self.taken += 1;
        let preparation = now.saturating_sub(self.given).0 / self.taken;
        // If preparation is slow, the whole run takes longer, so that the last measurements still
        // get enough time.
        let least = MIN_TIME.0.max(self.time.0 / self.measurements / 2);
        let time = Nanos(share.saturating_sub(preparation).max(least));
        self.given += time;
        time
    }

    fn done(&self) -> f64 {
        self.taken as f64 / self.measurements as f64
    }
}

/// Refuses a timing unless every one of its decisions took the path that it is named for.
fn check_path(config: &AlgorithmConfig, variant: Variant, timing: &Timing) -> Result<()> {
    let (path, off_path) = match variant {
        Variant::Reject => (Variant::Reject, timing.admitted),
        _ => (Variant::Admit, timing.decisions - timing.admitted),
    };
    ensure!(
        off_path == 0,
        "`{config}` left the {} path on {off_path} of {} decisions, so its timing would mislead",
        path.name(),
        timing.decisions
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_decision_off_the_path_refuses_the_timing() {
        let config: AlgorithmConfig = "token-bucket rate=10/s".parse().unwrap();
        let mut stray = 1;
        let caller = move |keys: &[u32]| keys.len() - std::mem::take(&mut stray);
        let stopwatch = Stopwatch::new(&Order::in_turn(1), MIN_TIME);
        let timing = stopwatch.on_threads(vec![caller]).unwrap();
        let error = |variant| {
            check_path(&config, variant, &timing)
                .unwrap_err()
                .to_string()
        };
        assert!(error(Variant::Admit).contains("left the admit path on 1 of"));
        assert!(error(Variant::Reject).contains("left the reject path"));
    }
}
