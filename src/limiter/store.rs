//! An algorithm together with the state of its keys.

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
pub struct Setting {
    pub keys: Keys,
    /// The clock's reading at time 0, in whole seconds: clock-aligned windows follow it.
    pub origin: Nanos,
    /// No request comes later. The earlier it is, the narrower the arithmetic can be.
    pub horizon: Nanos,
}

impl Setting {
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
pub struct Sifted {
    pub admitted: Vec<u32>,
    /// The wait of each admitted row.
    pub waits: Vec<Nanos>,
    pub rejected: Vec<u32>,
    pub any_wait: bool,
}

impl Sifted {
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
const FETCHED_TOGETHER: usize = 256;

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
        out: &mut Sifted,
    ) {
        match (keys, costs) {
            (&Column::Same(key), &Column::Same(cost)) => {
                out.fill(times.len(), |row| self.decide(times[row], key, cost))
            }
            (&Column::Same(key), Column::Each(costs)) => {
                out.fill(times.len(), |row| self.decide(times[row], key, costs[row]))
            }
            (Column::Each(keys), &Column::Same(cost)) => {
                decide_keyed(self, times, keys, |_| cost, out)
            }
            (Column::Each(keys), Column::Each(costs)) => {
                decide_keyed(self, times, keys, |row| costs[row], out)
            }
        }
    }
}

#[inline(always)]
fn decide_keyed(
    limiter: &mut (impl Limiter + ?Sized),
    times: &[Nanos],
    keys: &[Key],
    cost_of: impl Fn(usize) -> Cost,
    out: &mut Sifted,
) {
    let keys = &keys[..times.len()];
    out.fill(times.len(), |row| {
        if row % FETCHED_TOGETHER == 0 {
            limiter.fetch(&keys[row..keys.len().min(row + FETCHED_TOGETHER)]);
        }
        limiter.decide(times[row], keys[row], cost_of(row))
    });
}

/// Where the state of each key lives.
trait States<S>: Send + 'static {
    fn of(&self, key: Key) -> &S;
    fn of_mut(&mut self, key: Key) -> &mut S;
    /// Whether there are too many to stay in the processor's cache.
    fn are_many(&self) -> bool;
}

struct One<S>(S);

impl<S: Send + 'static> States<S> for One<S> {
    #[inline]
    fn of(&self, _: Key) -> &S {
        &self.0
    }

    #[inline]
    fn of_mut(&mut self, _: Key) -> &mut S {
        &mut self.0
    }

    fn are_many(&self) -> bool {
        false
    }
}

impl<S: Send + 'static> States<S> for Vec<S> {
    #[inline]
    fn of(&self, key: Key) -> &S {
        &self[key as usize]
    }

    #[inline]
    fn of_mut(&mut self, key: Key) -> &mut S {
        &mut self[key as usize]
    }

    fn are_many(&self) -> bool {
        let has_heap = std::mem::needs_drop::<S>();
        self.len() > if has_heap { 1 << 10 } else { 1 << 15 }
    }
}

struct Store<A, S> {
    algorithm: A,
    states: S,
}

impl<A: Algorithm, S: States<A::State>> Limiter for Store<A, S> {
    #[inline(always)]
    fn decide(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        self.algorithm.decide(self.states.of_mut(key), now, cost)
    }

    fn check(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        let state = self.states.of_mut(key);
        let verdict = self.algorithm.check(state, now, cost);
        if !verdict.is_admit() {
            self.algorithm.on_reject(state, now, cost);
        }
        verdict
    }

    fn charge(&mut self, now: Nanos, key: Key, cost: Cost) {
        self.algorithm.charge(self.states.of_mut(key), now, cost);
    }

    fn retry_after(&self, now: Nanos, key: Key, cost: Cost) -> Option<Nanos> {
        self.algorithm.retry_after(self.states.of(key), now, cost)
    }

    fn explain(&self, now: Nanos, key: Key, cost: Cost) -> String {
        self.algorithm.explain(self.states.of(key), now, cost)
    }

    #[inline(never)]
    fn fetch(&self, keys: &[Key]) {
        if self.states.are_many() {
            for &key in keys {
                self.algorithm.fetch(self.states.of(key));
            }
        }
    }
}

/// Makes a [`Limiter`] of the algorithm that it visits, with a state for each key.
pub(super) struct WithStates(pub Keys);

impl Visitor for WithStates {
    type Output = Box<dyn Limiter>;

    fn visit<A: Algorithm>(self, algorithm: A) -> Box<dyn Limiter> {
        match self.0 {
            Keys::Global => Box::new(Store {
                algorithm,
                states: One(A::State::default()),
            }),
            Keys::Dense(count) => Box::new(Store {
                algorithm,
                states: vec![A::State::default(); count as usize],
            }),
        }
    }
}
