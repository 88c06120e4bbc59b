//! A limiter with all its keys in place, ready to be timed on one path.

use std::hint::black_box;
use std::io;
use std::sync::Arc;

use super::prepare::{self, PreparedKey};
use super::stopwatch::{Caller, Stopwatch, Timing};
use super::{Clock, Sharing, Variant};
use crate::limiter::shared::{Atomic, Locked, Shared};
use crate::limiter::table::{Hashed, Interned, Table};
use crate::limiter::{Algorithm, AlgorithmConfig, Key, RunInfo, Verdict, Visitor};
use crate::units::Nanos;

pub(super) struct Fixture {
    calls: Calls,
    /// The size of the table of states, without what the states allocate themselves.
    pub bytes: usize,
}

enum Calls {
    Alone(Box<dyn Caller>),
    Shared(Arc<SharedCaller>),
}

type SharedCaller = dyn Fn(&[Key]) -> usize + Send + Sync;

impl Fixture {
    pub fn time(
        &mut self,
        stopwatch: Stopwatch,
        variant: Variant,
        threads: usize,
    ) -> io::Result<Timing> {
        let call = match &mut self.calls {
            Calls::Alone(caller) => return stopwatch.on_threads(vec![caller]),
            Calls::Shared(call) => Arc::clone(call),
        };
        let caller = move |keys: &[Key]| call(keys);
        match variant {
            Variant::Tasks => stopwatch.on_tasks(threads, caller),
            _ => stopwatch.on_threads(vec![caller; threads]),
        }
    }
}

/// Counts admissions, and keeps the compiler from leaving out any part of a verdict.
#[inline]
fn count_admitted(keys: &[Key], mut decide: impl FnMut(Key) -> Verdict) -> usize {
    let admits = |&key: &Key| usize::from(black_box(decide(key)).is_admit());
    keys.iter().map(admits).sum()
}

/// The facts about a limiter that decide which measurements it gets.
#[derive(Debug, Clone, Copy)]
pub(super) struct Properties {
    pub fits_atomic: bool,
    pub can_admit_all: bool,
    pub can_reject_all: bool,
    pub state_bytes: usize,
    /// The most that a key allocates, whether it keeps to its limit or has run into it.
    pub heap_bytes: usize,
}

impl Properties {
    pub fn of(config: &AlgorithmConfig) -> Self {
        let run = prepare::run(config, 1);
        config.visit(run, Inspect(config, run.horizon))
    }
}

struct Inspect<'a>(&'a AlgorithmConfig, Nanos);

impl Visitor for Inspect<'_> {
    type Output = Properties;

    fn visit<A: Algorithm>(self, algorithm: A) -> Properties {
        let admitting =
            prepare::admitting(&algorithm, self.0, self.1).map(|(_, prepared)| prepared);
        let exhausted = prepare::exhausted(&algorithm);
        let heap = (admitting.iter().chain(&exhausted)).map(|key| algorithm.heap_bytes(&key.state));
        Properties {
            fits_atomic: false,
            can_admit_all: admitting.is_some(),
            can_reject_all: exhausted.is_some(),
            state_bytes: size_of::<A::State>(),
            heap_bytes: heap.max().unwrap_or(0),
        }
    }

    fn visit_word<A: Algorithm<State = u64>>(self, algorithm: A) -> Properties {
        Properties {
            fits_atomic: true,
            ..self.visit(algorithm)
        }
    }
}

/// A constructor for either way to lock. They share one type, so that the timed loop is compiled
/// only once.
type Share<A, T> = fn(A, u32, &<A as Algorithm>::State) -> Locked<A, T>;

/// A combination to build a fixture for.
#[derive(Clone, Copy)]
pub(super) struct FixtureSpec<'a> {
    pub config: &'a AlgorithmConfig,
    pub sharing: Sharing,
    pub variant: Variant,
    pub keys: u32,
}

impl FixtureSpec<'_> {
    /// Returns `None` if the combination does not exist.
    pub fn build(self, properties: Properties) -> Option<Fixture> {
        let run = prepare::run(self.config, self.keys);
        if self.sharing == Sharing::None || self.variant == Variant::Reject {
            return self.config.visit(run, self);
        }
        // The horizon picks the width of the state, which must stay that of the user's limiter.
        let horizon = if properties.fits_atomic {
            Nanos::DAY
        } else {
            Nanos::NEVER
        };
        (self.config.with_unreachable_limit()?).visit(RunInfo { horizon, ..run }, self)
    }

    /// A fixture for one thread. It passes in a time that advances with each request, or stands
    /// still on the reject path.
    fn alone<A: Algorithm, T: Table<A::State>>(self, algorithm: A) -> Option<Fixture> {
        let horizon = prepare::run(self.config, self.keys).horizon;
        let (gap, prepared) = match self.variant {
            Variant::Reject => (Nanos::ZERO, prepare::exhausted(&algorithm)?),
            _ => prepare::admitting(&algorithm, self.config, horizon)?,
        };
        let (count, step) = (self.keys, Nanos(gap.0.div_ceil(self.keys.into())));
        let start_over = move |table: &mut T| {
            (0..count).for_each(|key| table.state(key.into(), 0).clone_from(&prepared.state));
            prepared.time
        };
        let mut table = T::with_room(count as usize);
        let mut time = start_over(&mut table);
        let bytes = table.bytes();
        let caller = move |keys: &[Key]| {
            if time + step.saturating_mul(keys.len() as u64) > horizon {
                time = start_over(&mut table);
            }
            let mut now = time;
            let admitted = count_admitted(keys, |key| {
                now += step;
                algorithm.decide(table.state(key.into(), 0), now, 1)
            });
            time = now;
            admitted
        };
        let calls = Calls::Alone(Box::new(caller));
        Some(Fixture { calls, bytes })
    }

    /// A fixture that threads share. Each request reads the real clock. On the reject path the
    /// reading is ignored, so that the limit stays used up.
    fn shared<A: Algorithm, S: Shared>(
        self,
        algorithm: A,
        share: impl FnOnce(A, u32, &A::State) -> S,
    ) -> Option<Fixture> {
        let (PreparedKey { state, time }, runs_for) = if self.variant == Variant::Reject {
            (prepare::exhausted(&algorithm)?, Nanos::ZERO)
        } else {
            let (mut state, time) = (A::State::default(), Nanos::ZERO);
            algorithm.decide(&mut state, time, 1);
            (PreparedKey { state, time }, Nanos::DAY)
        };
        let (limiter, clock) = (share(algorithm, self.keys, &state), Clock::start());
        let bytes = limiter.bytes();
        let calls = Calls::Shared(Arc::new(move |keys| {
            count_admitted(keys, |key| {
                limiter.decide(time + clock.now().min(runs_for), key.into(), 1)
            })
        }));
        Some(Fixture { calls, bytes })
    }

    fn with_table<A: Algorithm, T: Table<A::State>>(self, algorithm: A) -> Option<Fixture> {
        match self.sharing {
            Sharing::None => self.alone::<A, T>(algorithm),
            Sharing::Mutex => self.shared(algorithm, Locked::<A, T>::mutex as Share<A, T>),
            Sharing::Sharded => self.shared(algorithm, Locked::<A, T>::sharded as Share<A, T>),
            Sharing::Atomic => None,
        }
    }
}

impl Visitor for FixtureSpec<'_> {
    type Output = Option<Fixture>;

    fn visit<A: Algorithm>(self, algorithm: A) -> Option<Fixture> {
        match self.variant {
            Variant::Hashed => self.with_table::<A, Hashed<_>>(algorithm),
            _ => self.with_table::<A, Interned<_>>(algorithm),
        }
    }

    fn visit_word<A: Algorithm<State = u64>>(self, algorithm: A) -> Option<Fixture> {
        if self.sharing != Sharing::Atomic || self.variant == Variant::Hashed {
            return self.visit(algorithm);
        }
        self.shared(algorithm, |algorithm, keys, &state| {
            Atomic::new(algorithm, keys, state)
        })
    }
}
