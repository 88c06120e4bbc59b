//! Works through the combinations of a plan, in the time that it allows.

use std::collections::HashMap;

use itertools::Itertools;

use super::fixture::{FixtureSpec, Properties};
use super::stopwatch::{Order, Stopwatch, Timing};
use super::{BenchError, Clock, Measurement, Plan, Row, Sharing, Subject, Variant};
use crate::limiter::AlgorithmConfig;
use crate::units::{Nanos, grouped};

/// The most memory that the states of one limiter's keys may take.
const MOST_BYTES: u64 = 1 << 30;

/// The least time for one measurement, however little is left.
const LEAST_TIME: Nanos = Nanos(500_000);

/// The rows that differ only in their threads, and so can use the same fixtures.
struct Group<'a> {
    subject: &'a Subject,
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

/// The combinations of a plan that exist.
pub struct Schedule<'a> {
    groups: Vec<Group<'a>>,
    time: Nanos,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

impl<'a> Schedule<'a> {
    pub fn new(plan: &'a Plan) -> Result<Self, BenchError> {
        let (mut groups, mut notes) = (Vec::new(), Vec::new());
        for subject @ Subject { name, rule } in &plan.subjects {
            let properties = Properties::of(rule);
            if !properties.can_admit_all {
                return Err(BenchError::TooSlow(rule.clone()));
            }
            if !properties.can_reject_all && rule.nominal().is_some() {
                notes.push(format!(
                    "the reject path of {name} is left out: its limit is too high to use up"
                ));
            }
            let can_be_shared = rule.with_unreachable_limit().is_some();
            for &keys in &plan.keys {
                let each = (properties.state_bytes + properties.heap_bytes) as u64;
                if each * u64::from(keys) > MOST_BYTES {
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
                groups.extend(plan.sharings.iter().filter(exists).map(|&sharing| Group {
                    subject,
                    properties,
                    sharing,
                    keys,
                    threads: match sharing {
                        Sharing::None => &[1],
                        _ => &plan.threads,
                    },
                }));
            }
        }
        if groups.is_empty() {
            return Err(BenchError::Nothing);
        }
        let time = plan.time;
        Ok(Self {
            groups,
            time,
            notes,
        })
    }

    /// `progress` is told the share that is done.
    pub fn run(&self, progress: impl Fn(f64)) -> Result<Vec<Row<'a>>, BenchError> {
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
    fn measure(
        &self,
        mut stopwatch: impl FnMut() -> Stopwatch,
    ) -> Result<Vec<Row<'a>>, BenchError> {
        let Self {
            subject,
            properties,
            sharing,
            keys,
            ..
        } = *self;
        let row = |&threads| Row {
            subject,
            sharing,
            threads,
            keys,
            measurements: Default::default(),
        };
        let mut rows: Vec<Row> = self.threads.iter().map(row).collect();
        for variant in self.variants() {
            let rule = &subject.rule;
            let spec = FixtureSpec {
                rule,
                sharing,
                variant,
                keys,
            };
            let mut fixture = spec
                .build(properties)
                .expect("only what exists is scheduled");
            let bytes_per_key =
                fixture.bytes as f64 / f64::from(keys) + properties.heap_bytes as f64;
            for row in &mut rows {
                let timing = fixture.time(stopwatch(), variant, row.threads as usize)?;
                check_path(rule, variant, &timing)?;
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
        // Slow preparation makes the run longer, rather than the last figures worthless.
        let least = LEAST_TIME.0.max(self.time.0 / self.measurements / 2);
        let time = Nanos(share.saturating_sub(preparation).max(least));
        self.given += time;
        time
    }

    fn done(&self) -> f64 {
        self.taken as f64 / self.measurements as f64
    }
}

/// Refuses a timing unless every one of its decisions took the path that it is named for.
fn check_path(rule: &AlgorithmConfig, variant: Variant, timing: &Timing) -> Result<(), BenchError> {
    let (path, off_path) = match variant {
        Variant::Reject => (Variant::Reject, timing.admitted),
        _ => (Variant::Admit, timing.decisions - timing.admitted),
    };
    if off_path == 0 {
        return Ok(());
    }
    Err(BenchError::LeftPath {
        rule: rule.clone(),
        path: path.name(),
        off_path,
        decisions: timing.decisions,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_decision_off_the_path_refuses_the_timing() {
        let rule: AlgorithmConfig = "token-bucket rate=10/s".parse().unwrap();
        let mut stray = 1;
        let caller = move |keys: &[u32]| keys.len() - std::mem::take(&mut stray);
        let stopwatch = Stopwatch::new(&Order::in_turn(1), LEAST_TIME);
        let timing = stopwatch.on_threads(vec![caller]).unwrap();
        let error = |variant| check_path(&rule, variant, &timing).unwrap_err().to_string();
        assert!(error(Variant::Admit).contains("left the admit path on 1 of"));
        assert!(error(Variant::Reject).contains("left the reject path"));
    }
}
