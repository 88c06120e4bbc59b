//! Finds the most requests that were released in any span [t, t + length). It is exact, not binned.

use std::collections::VecDeque;

use super::instants::Instants;
use crate::collections::Column;
use crate::units::{Cost, Nanos, Period};

/// Releases are checked this many at a time while they are well short of the peak.
const CHUNK: usize = 16;

/// The first group of releases that reached a peak.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Burst {
    /// The number of requests, or their total cost.
    pub amount: u64,
    pub first: Nanos,
    pub last: Nanos,
}

#[derive(Debug, Clone)]
struct Peak {
    span: Nanos,
    /// For a peak in cost: the cost of each release that is held, and their sum.
    weights: Option<(VecDeque<Cost>, u64)>,
    /// The latest releases, from which the next peak could be made.
    held: Option<Instants>,
    /// The most releases that it may hold.
    capacity: usize,
    /// The peak so far. It is `None` once a span has had more releases than the capacity.
    best: Option<Burst>,
}

impl Peak {
    fn record(&mut self, times: &[Nanos], costs: &Column<Cost>) {
        let (Some(best), Some(&first)) = (&mut self.best, times.first()) else {
            return;
        };
        let unheld = &times[usize::from(self.held.is_none())..];
        let held = self
            .held
            .get_or_insert_with(|| Instants::starting_at(first));
        held.extend(unheld);
        let (span, mut burst) = (self.span, *best);
        held.drop_front(|front| match &mut self.weights {
            // A peak of P is beaten only by a release that is within the span of the P-th before
            // it. So exactly P are held, and each new one either joins them or replaces one.
            None => {
                for run in times.chunks(CHUNK) {
                    let limit = run[0].0.checked_sub(span.0).filter(|_| run.len() == CHUNK);
                    if limit.is_some_and(|limit| front.skip::<CHUNK>(Nanos(limit))) {
                        continue;
                    }
                    for &time in run {
                        if time - front.oldest < span {
                            burst = Burst {
                                amount: burst.amount + 1,
                                first: front.oldest,
                                last: time,
                            };
                        } else {
                            front.advance();
                        }
                    }
                }
            }
            Some((weights, sum)) => {
                for (row, &time) in times.iter().enumerate() {
                    weights.push_back(costs.get(row));
                    *sum += u64::from(costs.get(row));
                    // The sum can only matter once it is above the peak, so leave it until then.
                    while *sum > burst.amount && time - front.oldest >= span {
                        *sum -= u64::from(weights.pop_front().expect("one for each instant"));
                        front.advance();
                    }
                    if *sum > burst.amount {
                        burst = Burst {
                            amount: *sum,
                            first: front.oldest,
                            last: time,
                        };
                    }
                }
            }
        });
        *best = burst;
        if held.count() > self.capacity {
            self.best = None;
            self.free();
        }
    }

    fn free(&mut self) {
        self.held = None;
        self.weights
            .iter_mut()
            .for_each(|(weights, _)| *weights = VecDeque::new());
    }
}

/// The peaks of one stream of releases.
#[derive(Debug, Clone)]
pub struct Peaks {
    list: Vec<Peak>,
    /// The cost of every request, if there is just one: then a count gives the peak in cost too.
    only_cost: Option<Cost>,
}

impl Peaks {
    pub fn new(costs: &Column<Cost>) -> Self {
        let only_cost = if let Column::Same(cost) = costs {
            Some(*cost)
        } else {
            None
        };
        Self {
            list: Vec::new(),
            only_cost,
        }
    }

    fn find(&self, span: Period, in_cost: bool) -> Option<&Peak> {
        let weighs = in_cost && self.only_cost.is_none();
        (self.list.iter()).find(|peak| peak.span == span.get() && peak.weights.is_some() == weighs)
    }

    /// Tracks the peak in `span`, until that takes more than `capacity` releases in memory.
    pub fn track(&mut self, span: Period, in_cost: bool, capacity: usize) {
        if self.find(span, in_cost).is_none() {
            let weights = (in_cost && self.only_cost.is_none()).then(Default::default);
            self.list.push(Peak {
                span: span.get(),
                weights,
                held: None,
                capacity,
                best: Some(Burst::default()),
            });
        }
    }

    pub fn record(&mut self, times: &[Nanos], costs: &Column<Cost>) {
        self.list
            .iter_mut()
            .for_each(|peak| peak.record(times, costs));
    }

    /// The peak in `span`. `None` if that is not tracked, or had more releases than its capacity.
    pub fn get(&self, span: Period, in_cost: bool) -> Option<Burst> {
        let burst = self.find(span, in_cost)?.best?;
        let each = self.only_cost.filter(|_| in_cost).unwrap_or(1);
        Some(Burst {
            amount: burst.amount * u64::from(each),
            ..burst
        })
    }

    /// How many releases are in memory.
    pub fn held(&self) -> usize {
        let held = self.list.iter().flat_map(|peak| &peak.held);
        held.map(Instants::count).sum()
    }

    /// Frees what only further releases would need.
    pub fn free(&mut self) {
        self.list.iter_mut().for_each(Peak::free);
    }
}
