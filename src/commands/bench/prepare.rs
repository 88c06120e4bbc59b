//! Finds a gap between requests at which a limiter admits all, and a state in which it rejects all.

use rust_decimal::prelude::ToPrimitive;

use super::stopwatch::BATCH;
use crate::limiter::{Algorithm, AlgorithmConfig, Keys, RunInfo};
use crate::units::Nanos;

/// The most requests of one cost that are tried on a key.
const LONGEST_TRIAL: u64 = 1 << 20;

/// A key's state, and the time from which it holds.
#[derive(Clone)]
pub(super) struct PreparedKey<S> {
    pub state: S,
    pub time: Nanos,
}

/// The time for one request at the nominal rate.
fn interval(config: &AlgorithmConfig) -> Nanos {
    config.nominal().map_or(Nanos(1), |nominal| {
        let count = nominal.count.to_f64().unwrap_or(1.0);
        Nanos::nearest(nominal.window.get().0 as f64 / count).max(Nanos(1))
    })
}

/// The run that a limiter is started for. It is long enough for many batches at the limiter's rate,
/// and short enough for the 64-bit arithmetic that a simulation would use.
pub(super) fn run(config: &AlgorithmConfig, keys: u32) -> RunInfo {
    RunInfo {
        keys: Keys::Dense(keys),
        origin: Nanos::ZERO,
        horizon: (interval(config).saturating_mul(2 * LONGEST_TRIAL))
            .clamp(Nanos::HOUR, Nanos::HORIZON),
    }
}

/// A gap between requests at which all are admitted, starting just under the nominal rate, and a
/// key that has kept to it for a few windows. Half of `horizon` is left for what follows.
pub(super) fn admitting<A: Algorithm>(
    algorithm: &A,
    config: &AlgorithmConfig,
    horizon: Nanos,
) -> Option<(Nanos, PreparedKey<A::State>)> {
    let count = config.nominal().and_then(|nominal| nominal.count.to_u64());
    let wanted = (4 * count.unwrap_or(0)).clamp(BATCH as u64, LONGEST_TRIAL);
    let first = interval(config)
        .0
        .saturating_add(interval(config).0.div_ceil(8));
    std::iter::successors(Some(first), |gap| gap.checked_mul(2))
        .take_while(|&gap| gap <= horizon.0 / (4 * BATCH as u64))
        .find_map(|gap| {
            let requests = wanted.min(horizon.0 / 2 / gap);
            let (mut state, time) = (A::State::default(), Nanos(requests * gap));
            // A bucket that starts empty rejects the request that creates it.
            algorithm.decide(&mut state, Nanos::ZERO, 1);
            (1..requests)
                .all(|request| (algorithm.decide(&mut state, Nanos(request * gap), 1)).is_admit())
                .then_some((Nanos(gap), PreparedKey { state, time }))
        })
}

/// A key that has used its whole limit, and so rejects for as long as the clock stands still.
pub(super) fn exhausted<A: Algorithm>(algorithm: &A) -> Option<PreparedKey<A::State>> {
    let (mut state, mut time) = (A::State::default(), Nanos::ZERO);
    // Each request has a time of its own, because a sliding log keeps one entry for requests that
    // share one.
    while time.0 < LONGEST_TRIAL && algorithm.decide(&mut state, time, 1).is_admit() {
        time += Nanos(1);
    }
    for cost in [1 << 30, 1 << 20, 1 << 10, 1] {
        for _ in 0..LONGEST_TRIAL {
            if !algorithm.check(&state, time, cost).is_admit() {
                break;
            }
            algorithm.charge(&mut state, time, cost);
        }
    }
    (!algorithm.check(&state, time, 1).is_admit()).then_some(PreparedKey { state, time })
}
