//! An algorithm together with the state of its keys.

use std::ops::IndexMut;

use super::{Algorithm, Verdict, Visitor};
use crate::collections::Column;
use crate::units::{Cost, Nanos};

/// A key interned to a dense index. A global limiter ignores it.
pub type Key = u32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    /// One state for all requests, created at time 0.
    Global,
    /// This many keys, numbered from 0, each created at its first request.
    Dense(u32),
}

impl Keys {
    /// How many states a limiter holds.
    pub fn count(self) -> u32 {
        match self {
            Self::Global => 1,
            Self::Dense(count) => count,
        }
    }
}

/// What a limiter must know about the run before it starts.
#[derive(Debug, Clone, Copy)]
pub struct RunInfo {
    pub keys: Keys,
    /// The clock's reading at time 0, in whole seconds: clock-aligned windows follow it.
    pub origin: Nanos,
    /// The latest time of any request. The earlier it is, the narrower the arithmetic can be.
    pub horizon: Nanos,
}

impl RunInfo {
    /// For a clock that starts at zero and has no known end.
    pub fn open_ended(keys: Keys) -> Self {
        Self {
            keys,
            origin: Nanos::ZERO,
            horizon: Nanos::HORIZON,
        }
    }
}

/// The row numbers of a batch, split by their verdicts.
#[derive(Debug, Default)]
pub struct BatchVerdicts {
    pub admitted: Vec<u32>,
    /// The wait of each admitted row.
    pub waits: Vec<Nanos>,
    pub rejected: Vec<u32>,
    pub any_wait: bool,
}

impl BatchVerdicts {
    /// Asks for the verdict on each of `len` rows, in order.
    #[inline(always)]
    pub fn fill(&mut self, len: usize, mut decide: impl FnMut(usize) -> Verdict) {
        self.admitted.resize(len, 0);
        self.waits.resize(len, Nanos::ZERO);
        self.rejected.resize(len, 0);
        let (admitted, waits, rejected) = (
            &mut self.admitted[..len],
            &mut self.waits[..len],
            &mut self.rejected[..len],
        );
        let (mut admits, mut wait_bits) = (0, 0);
        // Verdicts are hard to predict, so each row is written to both lists and only one keeps it.
        for row in 0..len {
            let verdict = decide(row);
            let wait = if let Verdict::Admit(wait) = verdict {
                wait
            } else {
                Nanos::ZERO
            };
            admitted[admits] = row as u32;
            waits[admits] = wait;
            rejected[row - admits] = row as u32;
            wait_bits |= wait.0;
            admits += usize::from(verdict.is_admit());
        }
        self.admitted.truncate(admits);
        self.waits.truncate(admits);
        self.rejected.truncate(len - admits);
        self.any_wait = wait_bits != 0;
    }
}

/// With many keys, a decision mostly waits for its state to come from memory. A loop that only
/// reads states overlaps those waits, so this many are read ahead of their decisions.
pub const FETCHED_TOGETHER: usize = 256;

/// A running limiter. The methods mean what those of [`Algorithm`] mean, for one of many keys.
pub trait Limiter: Send {
    fn decide(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict;
    /// Charges nothing, but is a real request in other ways: it can create its key or start a block.
    fn check(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict;
    fn charge(&mut self, now: Nanos, key: Key, cost: Cost);
    /// Call it after [`Self::decide`], which may count the rejection.
    fn retry_after(&self, now: Nanos, key: Key, cost: Cost) -> Option<Nanos>;
    /// Call it before [`Self::decide`], which changes what it describes.
    fn explain(&self, now: Nanos, key: Key, cost: Cost) -> String;

    /// Brings the states of the keys that come next into the processor's cache.
    fn fetch(&self, _keys: &[Key]) {}

    /// [`Self::decide`] for each row of a batch.
    fn decide_all(
        &mut self,
        times: &[Nanos],
        keys: &Column<Key>,
        costs: &Column<Cost>,
        out: &mut BatchVerdicts,
    ) {
        match costs {
            &Column::Same(cost) => decide_rows(self, times, keys, |_| cost, out),
            Column::Each(costs) => decide_rows(self, times, keys, |row| costs[row], out),
        }
    }
}

/// Decides on each row. Each kind of column has a loop of its own, so that no row has to check the
/// kind.
#[inline(always)]
fn decide_rows(
    limiter: &mut (impl Limiter + ?Sized),
    times: &[Nanos],
    keys: &Column<Key>,
    cost_of: impl Fn(usize) -> Cost,
    out: &mut BatchVerdicts,
) {
    let rows = times.len();
    let keys = match keys {
        &Column::Same(key) => {
            return out.fill(rows, |row| limiter.decide(times[row], key, cost_of(row)));
        }
        Column::Each(keys) => &keys[..rows],
    };
    out.fill(rows, |row| {
        if row % FETCHED_TOGETHER == 0 {
            limiter.fetch(&keys[row..rows.min(row + FETCHED_TOGETHER)]);
        }
        limiter.decide(times[row], keys[row], cost_of(row))
    });
}

/// With `GLOBAL` there is one state for all keys, in an array, so that it can stay in a register.
struct Store<A, S, const GLOBAL: bool> {
    algorithm: A,
    states: S,
}

impl<A, S, const GLOBAL: bool> Store<A, S, GLOBAL> {
    #[inline]
    fn index(key: Key) -> usize {
        if GLOBAL { 0 } else { key as usize }
    }
}

impl<A: Algorithm, S, const GLOBAL: bool> Limiter for Store<A, S, GLOBAL>
where
    S: IndexMut<usize, Output = A::State> + AsRef<[A::State]> + Send,
{
    #[inline(always)]
    fn decide(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        self.algorithm
            .decide(&mut self.states[Self::index(key)], now, cost)
    }

    fn check(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        let state = &mut self.states[Self::index(key)];
        let verdict = self.algorithm.check(state, now, cost);
        if !verdict.is_admit() {
            self.algorithm.on_reject(state, now, cost);
        }
        verdict
    }

    fn charge(&mut self, now: Nanos, key: Key, cost: Cost) {
        let state = &mut self.states[Self::index(key)];
        self.algorithm.charge(state, now, cost);
    }

    fn retry_after(&self, now: Nanos, key: Key, cost: Cost) -> Option<Nanos> {
        let state = &self.states[Self::index(key)];
        self.algorithm.retry_after(state, now, cost)
    }

    fn explain(&self, now: Nanos, key: Key, cost: Cost) -> String {
        let state = &self.states[Self::index(key)];
        self.algorithm.explain(state, now, cost)
    }

    #[inline(never)]
    fn fetch(&self, keys: &[Key]) {
        // Fewer states than this stay in the processor's cache anyway.
        let has_heap = std::mem::needs_drop::<A::State>();
        if self.states.as_ref().len() > if has_heap { 1 << 10 } else { 1 << 15 } {
            for &key in keys {
                self.algorithm.fetch(&self.states[Self::index(key)]);
            }
        }
    }
}

/// Makes a [`Limiter`] of the algorithm that it visits, with a state for each key.
pub(super) struct WithStates(pub Keys);

impl Visitor for WithStates {
    type Output = Box<dyn Limiter>;

    fn visit<A: Algorithm>(self, algorithm: A) -> Box<dyn Limiter> {
        let new = A::State::default();
        match self.0 {
            Keys::Global => Box::new(Store::<_, _, true> {
                algorithm,
                states: [new],
            }),
            Keys::Dense(count) => {
                let states = vec![new; count as usize];
                Box::new(Store::<_, _, false> { algorithm, states })
            }
        }
    }
}
