//! The token bucket's admit path beside governor's, with the same clock, keys and stopwatch.
//!
//! Run it with `cargo bench --bench governor`.

use std::alloc::System;
use std::cell::Cell;
use std::hint::black_box;
use std::io;
use std::num::NonZeroU32;

use governor::nanos::Nanos as Reading;
use governor::{Quota, RateLimiter};
use limsim::commands::bench::Clock;
use limsim::commands::bench::stopwatch::{Caller, Order, Stopwatch};
use limsim::limiter::shared::{Atomic, Locked, Shared};
use limsim::limiter::table::{Hashed, Interned, Table as States};
use limsim::limiter::{Algorithm, AlgorithmConfig, Key, Keys, RunInfo, Visitor};
use limsim::output::table::{self, Format, Table};
use limsim::units::Nanos;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// The highest rate that governor can express, with a burst that covers threads' late readings.
const RATE: NonZeroU32 = NonZeroU32::new(1_000_000_000).unwrap();
const BURST: NonZeroU32 = NonZeroU32::MAX;
const QUOTA: Quota = Quota::per_second(RATE).allow_burst(BURST);

const KEYS: u32 = 1_000_000;

/// The two sides take turns, so that a slow moment of the machine falls on both.
const ROUNDS: usize = 7;
const ROUND: Nanos = Nanos::from_millis(100);

thread_local! {
    static TIME: Cell<u64> = const { Cell::new(0) };
}

/// Time passed in: each reading is 10 ns after the last, and costs next to nothing.
#[derive(Clone)]
struct Stepping;

impl Stepping {
    #[inline(always)]
    fn next() -> Nanos {
        TIME.set(TIME.get() + 10);
        Nanos(TIME.get())
    }
}

impl governor::clock::Clock for Stepping {
    type Instant = Reading;

    #[inline(always)]
    fn now(&self) -> Reading {
        Self::next().0.into()
    }
}

#[derive(Clone)]
struct Real(Clock);

impl governor::clock::Clock for Real {
    type Instant = Reading;

    #[inline(always)]
    fn now(&self) -> Reading {
        self.0.now().0.into()
    }
}

fn caller(mut admits: impl FnMut(Key) -> bool + Send) -> impl Caller {
    move |keys: &[Key]| keys.iter().filter(|&&key| black_box(admits(key))).count()
}

/// One side of a comparison.
struct Side<'a> {
    callers: Vec<Box<dyn Caller + 'a>>,
    bytes_per_key: Option<f64>,
}

impl<'a> Side<'a> {
    fn alone(admits: impl FnMut(Key) -> bool + Send + 'a) -> Self {
        Self {
            callers: vec![Box::new(caller(admits))],
            bytes_per_key: None,
        }
    }

    fn two_threads(admits: impl Fn(Key) -> bool + Copy + Send + 'a) -> Self {
        Self {
            callers: vec![Box::new(caller(admits)), Box::new(caller(admits))],
            bytes_per_key: None,
        }
    }

    /// Asks once for every key, and sees what the allocator has handed out since `region` began.
    fn keyed(region: Region<System>, mut admits: impl FnMut(Key) -> bool + Send + 'a) -> Self {
        assert!((0..KEYS).all(&mut admits));
        let change = region.change();
        let bytes = change.bytes_allocated - change.bytes_deallocated;
        Self {
            bytes_per_key: Some(bytes as f64 / f64::from(KEYS)),
            ..Self::alone(admits)
        }
    }

    fn time(&mut self, order: &Order) -> io::Result<f64> {
        let timing = Stopwatch::new(order, ROUND).on_threads(self.callers.iter_mut().collect())?;
        assert_eq!(timing.admitted, timing.decisions, "left the admit path");
        Ok(timing.ns_per_decision)
    }
}

fn compare(case: &str, keys: u32, mut sides: [Side; 2]) -> io::Result<Vec<table::Cell>> {
    let order = Order::at_random(keys);
    let mut times = [[0.0; ROUNDS]; 2];
    for round in 0..ROUNDS {
        for (side, times) in sides.iter_mut().zip(&mut times) {
            times[round] = side.time(&order)?;
        }
    }
    let [theirs, ours] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    let mut row = vec![case.into()];
    row.extend([theirs, ours, theirs / ours].map(table::Cell::Real));
    row.extend(sides.map(|side| side.bytes_per_key.map(table::Cell::Real).into()));
    Ok(row)
}

fn unshared<A: Algorithm, T: States<A::State>>(bucket: A) -> Side<'static> {
    let region = Region::new(ALLOCATOR);
    let mut states = T::with_room(KEYS as usize);
    Side::keyed(region, move |key| {
        let state = states.state(key.into(), 0);
        bucket.decide(state, Stepping::next(), 1).is_admit()
    })
}

#[derive(Clone, Copy)]
enum Case {
    PassedIn,
    TwoThreads,
    HashedAlone,
    Hashed,
    HashedAlike,
    Interned,
}

impl Visitor for Case {
    type Output = io::Result<Vec<table::Cell>>;

    fn visit<A: Algorithm>(self, _: A) -> Self::Output {
        unreachable!("this bucket's state fits 64 bits")
    }

    fn visit_word<A: Algorithm<State = u64>>(self, bucket: A) -> Self::Output {
        let keyed_governor = || {
            let region = Region::new(ALLOCATOR);
            let limiter = RateLimiter::dashmap_with_clock(QUOTA, Stepping);
            Side::keyed(region, move |key| {
                limiter.check_key(&u64::from(key)).is_ok()
            })
        };
        let hashed = |bucket| {
            let region = Region::new(ALLOCATOR);
            let limiter = Locked::<A, Hashed<_>>::sharded(bucket, KEYS, &0);
            let stated = limiter.bytes() as f64 / f64::from(KEYS);
            let side = Side::keyed(region, move |key| {
                limiter.decide(Stepping::next(), key.into(), 1).is_admit()
            });
            assert_eq!(side.bytes_per_key, Some(stated), "miscounted its bytes");
            side
        };
        match self {
            Self::PassedIn => {
                let (governor, mut state) = (RateLimiter::direct_with_clock(QUOTA, Stepping), 0);
                let sides = [
                    Side::alone(move |_| governor.check().is_ok()),
                    Side::alone(move |_| bucket.decide(&mut state, Stepping::next(), 1).is_admit()),
                ];
                compare("one thread, time passed in", 1, sides)
            }
            Self::TwoThreads => {
                let clock = Clock::start();
                let governor = RateLimiter::direct_with_clock(QUOTA, Real(clock.clone()));
                let atomic = Atomic::new(bucket, 1, 0);
                let sides = [
                    Side::two_threads(|_| governor.check().is_ok()),
                    Side::two_threads(|key| atomic.decide(clock.now(), key, 1).is_admit()),
                ];
                compare("one atomic, two threads, real clock", 1, sides)
            }
            Self::HashedAlone => {
                let sides = [keyed_governor(), unshared::<_, Hashed<_>>(bucket)];
                compare("1M keys hashed, no locks in limsim", KEYS, sides)
            }
            Self::Hashed => {
                let sides = [keyed_governor(), hashed(bucket)];
                compare("1M keys hashed and locked (like for like)", KEYS, sides)
            }
            Self::HashedAlike => {
                let (region, hasher) = (
                    Region::new(ALLOCATOR),
                    foldhash::fast::RandomState::default(),
                );
                let limiter = RateLimiter::dashmap_with_clock_and_hasher(QUOTA, Stepping, hasher);
                let governor =
                    Side::keyed(region, |key| limiter.check_key(&u64::from(key)).is_ok());
                compare(
                    "the same, with limsim's hasher in governor",
                    KEYS,
                    [governor, hashed(bucket)],
                )
            }
            Self::Interned => {
                let sides = [keyed_governor(), unshared::<_, Interned<_>>(bucket)];
                compare("1M keys interned (governor still hashes)", KEYS, sides)
            }
        }
    }
}

fn main() -> anyhow::Result<()> {
    let config: AlgorithmConfig = format!("token-bucket rate={RATE}/s burst={BURST}").parse()?;
    let mut table = Table::new([
        "case",
        "governor ns",
        "limsim ns",
        "times as fast",
        "governor bytes/key",
        "limsim bytes/key",
    ]);
    for case in [
        Case::PassedIn,
        Case::TwoThreads,
        Case::HashedAlone,
        Case::Hashed,
        Case::HashedAlike,
        Case::Interned,
    ] {
        table.push(config.visit(RunInfo::open_ended(Keys::Global), case)?);
    }
    Ok(table.write(Format::Table, &mut io::stdout())?)
}
