//! Times callers that ask a limiter for verdicts as fast as they can.
//!
//! A decision is quicker than a reading of the clock, so the time is cut into slices and the
//! decisions of all callers in each are counted. A median over single callers would flatter an
//! unfair lock, whose holder runs at full speed while the others sleep. A lone caller waits for
//! nobody, so its median is over batches, which are too short for other programs to disturb many.
//! After the slices comes a stretch in which each decision is timed alone, for the tail.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::{io, thread};

use hdrhistogram::Histogram;
use rand::seq::SliceRandom;

use super::Clock;
use super::overlap::{ClockGaps, overlapping};
use crate::limiter::Key;
use crate::rng::Seed;
use crate::units::Nanos;

/// The most keys that a caller is given at a time.
pub const BATCH: usize = 1_024;

/// Each task has a small share of a thread, so it looks at the clock after fewer decisions.
const TASK_BATCH: usize = 64;

pub const TASKS_PER_THREAD: usize = 16;

const WARM_UP_SLICES: usize = 2;
const SLICES: usize = WARM_UP_SLICES + 21;
const TAIL_SLICES: usize = 3;

/// The fewest slices, with all threads running, that a figure for contention may rest on.
const MIN_SLICES: usize = 5;

const PICOS_PER_NANO: u64 = 1_000;

/// Asks for a verdict for each key, and says how many were admitted.
pub trait Caller: FnMut(&[Key]) -> usize + Send {}

impl<F: FnMut(&[Key]) -> usize + Send> Caller for F {}

/// The keys that callers ask about, over and over.
#[derive(Debug, Clone)]
pub struct Order(Arc<[Key]>);

impl Order {
    /// The shortest order of keys. It is too long for a branch predictor to learn, or for two
    /// callers to fall into step.
    const SHORTEST: usize = 1 << 15;

    /// An order in which each key comes again after exactly `keys` requests.
    pub fn in_turn(keys: u32) -> Self {
        let round = shuffled((0..keys).collect());
        Self(round.repeat(Self::SHORTEST.div_ceil(round.len())).into())
    }

    pub fn at_random(keys: u32) -> Self {
        Self(shuffled(Self::in_turn(keys).0.to_vec()).into())
    }
}

fn shuffled(mut keys: Vec<Key>) -> Vec<Key> {
    keys.shuffle(&mut Seed::new(1).stream());
    keys
}

#[derive(Debug, Clone, Copy)]
pub struct Timing {
    /// The time that a thread spends on a decision, in the median slice or batch.
    pub ns_per_decision: f64,
    /// The distance between the quartiles of the slices, as a share of the slower one.
    pub spread: f64,
    /// Whether the threads ran at once for long enough. If not, they met too little contention.
    pub overlapped: bool,
    /// The percentiles of single decisions, each of which includes one reading of the clock.
    pub p99_ns: u64,
    pub p999_ns: u64,
    /// The decisions a second of all threads together.
    pub per_second: f64,
    pub decisions: u64,
    pub admitted: u64,
}

/// One measurement.
#[derive(Clone)]
pub struct Stopwatch {
    clock: Clock,
    order: Order,
    slice: u64,
    start: Arc<OnceLock<Nanos>>,
}

impl Stopwatch {
    pub fn new(order: &Order, time: Nanos) -> Self {
        Self {
            clock: Clock::start(),
            order: order.clone(),
            slice: time.0.div_ceil((SLICES + TAIL_SLICES) as u64).max(1),
            start: Arc::default(),
        }
    }

    /// Gives each caller a thread.
    pub fn on_threads(self, callers: Vec<impl Caller>) -> io::Result<Timing> {
        let threads = callers.len();
        let absent = AtomicUsize::new(threads);
        let work = |place, mut caller| {
            let mut log = CallerLog::new(&self, place, threads, threads);
            absent.fetch_sub(1, Relaxed);
            // Threads that sleep at a barrier tend to wake on the same core.
            while absent.load(Relaxed) > 0 {
                thread::yield_now();
            }
            while log.step(&mut caller, BATCH, BATCH) {}
            log
        };
        let logs = thread::scope(|scope| {
            let spawn = |(place, caller)| {
                let spawned =
                    thread::Builder::new().spawn_scoped(scope, move || work(place, caller));
                spawned.inspect_err(|_| _ = absent.fetch_sub(threads - place, Relaxed))
            };
            let running: io::Result<Vec<_>> = callers.into_iter().enumerate().map(spawn).collect();
            let join = |thread: thread::ScopedJoinHandle<'_, _>| {
                thread.join().expect("a caller does not panic")
            };
            running.map(|running| running.into_iter().map(join).collect())
        })?;
        Ok(summarise(logs, threads))
    }

    /// Runs copies of `caller` as tokio tasks that yield after each decision, as handlers do.
    pub fn on_tasks(
        self,
        threads: usize,
        caller: impl Caller + Clone + 'static,
    ) -> io::Result<Timing> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .build()?;
        let tasks = threads * TASKS_PER_THREAD;
        let task = |place| {
            let (mut log, mut caller) =
                (CallerLog::new(&self, place, tasks, threads), caller.clone());
            async move {
                while log.step(&mut caller, 1, TASK_BATCH) {
                    tokio::task::yield_now().await;
                }
                log
            }
        };
        let tasks: Vec<_> = (0..tasks).map(task).collect();
        let running = async { tokio::task::JoinSet::from_iter(tasks).join_all().await };
        Ok(summarise(runtime.block_on(running), threads))
    }
}

/// What one caller has done so far.
struct CallerLog {
    stopwatch: Stopwatch,
    /// Its place in the order of keys.
    next: usize,
    decisions: u64,
    admitted: u64,
    /// The time, and the count of decisions, at which it last noticed that a slice had ended.
    last_slice_end: (u64, u64),
    /// Decisions a nanosecond, in each slice that has ended.
    rates: Vec<f64>,
    gaps: ClockGaps,
    single_ns: Histogram<u64>,
    /// The time for a decision in each batch, if this is the only caller.
    batch_picos: Option<Histogram<u64>>,
}

impl CallerLog {
    fn new(stopwatch: &Stopwatch, place: usize, callers: usize, threads: usize) -> Self {
        Self {
            next: stopwatch.order.0.len() / callers * place,
            stopwatch: stopwatch.clone(),
            decisions: 0,
            admitted: 0,
            last_slice_end: (0, 0),
            rates: Vec::with_capacity(SLICES),
            gaps: ClockGaps::new(threads),
            single_ns: Histogram::new_with_max(Nanos::MINUTE.0, 2).expect("valid bounds"),
            batch_picos: (callers == 1).then(picos_histogram),
        }
    }

    fn elapsed(&self) -> u64 {
        let Stopwatch { clock, start, .. } = &self.stopwatch;
        let start = *start.get_or_init(|| clock.now());
        clock.now().saturating_sub(start).0
    }

    fn call(&mut self, caller: &mut impl Caller, most: usize) {
        let order = &self.stopwatch.order.0;
        let end = order.len().min(self.next + most);
        self.admitted += caller(&order[self.next..end]) as u64;
        self.decisions += (end - self.next) as u64;
        self.next = if end == order.len() { 0 } else { end };
    }

    /// Makes up to `most` decisions, looks at the clock once in `every`, and says whether to go on.
    fn step(&mut self, caller: &mut impl Caller, most: usize, every: usize) -> bool {
        if self.rates.len() == SLICES {
            let before = self.elapsed();
            self.call(caller, 1);
            let after = self.elapsed();
            self.single_ns
                .saturating_record(after.saturating_sub(before));
            return after < self.stopwatch.slice * (SLICES + TAIL_SLICES) as u64;
        }
        let before = (self.batch_picos.is_some()).then(|| (self.elapsed(), self.decisions));
        self.call(caller, most);
        if most == every || self.decisions.is_multiple_of(every as u64) {
            let now = self.elapsed();
            if let Some((batches, (then, earlier))) = self.batch_picos.as_mut().zip(before) {
                let picos = now.saturating_sub(then) * PICOS_PER_NANO / (self.decisions - earlier);
                *batches += picos.max(1);
            }
            self.gaps.record(now);
            let ended = SLICES.min((now / self.stopwatch.slice) as usize);
            if ended > self.rates.len() {
                let (then, earlier) =
                    std::mem::replace(&mut self.last_slice_end, (now, self.decisions));
                let rate = (self.decisions - earlier) as f64 / (now - then) as f64;
                self.rates.resize(ended, rate);
            }
        }
        true
    }
}

fn picos_histogram() -> Histogram<u64> {
    Histogram::new(3).expect("3 digits are allowed")
}

fn summarise(logs: Vec<CallerLog>, threads: usize) -> Timing {
    const PICOS: f64 = PICOS_PER_NANO as f64;
    let mut slice_picos = picos_histogram();
    let gaps: Vec<&ClockGaps> = logs.iter().map(|log| &log.gaps).collect();
    let mut slices = overlapping(&gaps, WARM_UP_SLICES..SLICES, logs[0].stopwatch.slice);
    let are_enough = slices.len() >= MIN_SLICES;
    if !are_enough {
        slices = (WARM_UP_SLICES..SLICES).collect();
    }
    for slice in slices {
        let rate: f64 = logs.iter().map(|log| log.rates[slice]).sum();
        slice_picos += (threads as f64 / rate * PICOS).ceil() as u64;
    }
    let [low, median, high] =
        [0.25, 0.5, 0.75].map(|share| slice_picos.value_at_quantile(share) as f64 / PICOS);
    let single_ns: Histogram<u64> = logs.iter().map(|log| log.single_ns.clone()).sum();
    let ns_per_decision = (logs[0].batch_picos.as_ref()).map_or(median, |batches| {
        batches.value_at_quantile(0.5) as f64 / PICOS
    });
    Timing {
        ns_per_decision,
        spread: (high - low) / high,
        overlapped: are_enough || threads == 1,
        p99_ns: single_ns.value_at_quantile(0.99),
        p999_ns: single_ns.value_at_quantile(0.999),
        per_second: threads as f64 * 1e9 / ns_per_decision,
        decisions: logs.iter().map(|log| log.decisions).sum(),
        admitted: logs.iter().map(|log| log.admitted).sum(),
    }
}
