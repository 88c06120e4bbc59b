//! Three tiers of blocking workers as a hand-made event loop, with a timeout and one retry on each call.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use hdrhistogram::Histogram;
use limsim::rng::{Prng, Seed};
use rand::RngExt;
use rand_distr::Exp1;

/// Each tier's workers, its mean service time and its caller's timeout, in milliseconds.
const TIERS: [(u32, u64, u64); 3] = [(150, 2, 200), (100, 3, 70), (50, 5, 25)];
const MILLISECOND: u64 = 1_000_000;

/// The same system for limsim.
pub fn scenario() -> String {
    let tier = |index: usize| {
        let (workers, mean, _) = TIERS[index];
        let call = TIERS.get(index + 1).map(|next| {
            format!(
                "{{ to='{}', timeout='{}ms', retries=1 }}",
                index + 1,
                next.2
            )
        });
        format!(
            "workers={workers}; service={{ distribution='exponential', mean='{mean}ms' }}; calls=[{}]",
            call.unwrap_or_default()
        )
    };
    format!(
        "[client]; timeout='{}ms'; retries=1; [backend]; {}; [[dependency]]; name='1'; {}; [[dependency]]; name='2'; {}",
        TIERS[0].2,
        tier(0),
        tier(1),
        tier(2)
    )
}

#[derive(Clone, Copy, Default)]
struct Call {
    tier: usize,
    /// The call that waits for this one. A user's has none.
    parent: Option<usize>,
    arrived: u64,
    /// Zero once the caller has its answer or has given up.
    deadline: u64,
    is_retry: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    WorkDone(usize),
    Timeout(usize),
    Arrival,
}

struct System {
    now: u64,
    events: BinaryHeap<Reverse<(u64, Event)>>,
    calls: Vec<Call>,
    unused: Vec<usize>,
    busy: [u32; 3],
    waiting: [VecDeque<usize>; 3],
    latencies: Histogram<u64>,
    rng: Prng,
}

impl System {
    fn after(&mut self, mean: u64, event: Event) {
        let gap = self.rng.sample::<f64, _>(Exp1) * mean as f64;
        self.events.push(Reverse((self.now + gap as u64, event)));
    }

    fn send(&mut self, mut call: Call) {
        let (workers, mean, timeout) = TIERS[call.tier];
        call.deadline = self.now + timeout * MILLISECOND;
        let id = self.unused.pop().unwrap_or(self.calls.len());
        self.calls.resize(self.calls.len().max(id + 1), call);
        self.calls[id] = call;
        self.events
            .push(Reverse((call.deadline, Event::Timeout(id))));
        if self.busy[call.tier] < workers {
            self.busy[call.tier] += 1;
            self.after(mean * MILLISECOND, Event::WorkDone(id));
        } else {
            self.waiting[call.tier].push_back(id);
        }
    }

    fn end(&mut self, id: usize, succeeded: bool) {
        let tier = self.calls[id].tier;
        match self.waiting[tier].pop_front() {
            Some(next) => self.after(TIERS[tier].1 * MILLISECOND, Event::WorkDone(next)),
            None => self.busy[tier] -= 1,
        }
        self.tell_caller(id, succeeded);
        self.unused.push(id);
    }

    fn tell_caller(&mut self, id: usize, succeeded: bool) {
        let call = self.calls[id];
        if std::mem::take(&mut self.calls[id].deadline) == 0 {
            return;
        }
        if !succeeded && !call.is_retry {
            self.send(Call {
                is_retry: true,
                ..call
            });
        } else if let Some(parent) = call.parent {
            self.end(parent, succeeded);
        } else if succeeded {
            self.latencies
                .saturating_record((self.now - call.arrived) / 1_000);
        }
    }
}

pub fn run(mean_gap: u64, duration: u64) {
    let mut system = System {
        now: 0,
        events: [Reverse((0, Event::Arrival))].into(),
        calls: Vec::new(),
        unused: Vec::new(),
        busy: [0; 3],
        waiting: Default::default(),
        latencies: Histogram::new_with_bounds(1, 3_600_000_000, 3).expect("valid bounds"),
        rng: Seed::new(1).stream(),
    };
    while let Some(Reverse((now, event))) = system.events.pop() {
        system.now = now;
        match event {
            Event::Arrival if now < duration => {
                system.send(Call {
                    arrived: now,
                    ..Call::default()
                });
                system.after(mean_gap, Event::Arrival);
            }
            Event::WorkDone(id) if system.calls[id].tier + 1 == TIERS.len() => system.end(id, true),
            Event::WorkDone(id) => system.send(Call {
                tier: system.calls[id].tier + 1,
                parent: Some(id),
                ..Call::default()
            }),
            Event::Timeout(id) if system.calls[id].deadline == now => system.tell_caller(id, false),
            Event::Arrival | Event::Timeout(_) => {}
        }
    }
    println!("{} {}", system.latencies.len(), system.latencies.mean());
}
