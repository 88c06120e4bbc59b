//! A lower bound for a limiter without a closed form: the best of a few greedy clients.

use super::client_of;
use crate::limiter::AlgorithmConfig;
use crate::limiter::worst_case::{Client, Schedule, Strategy};
use crate::units::{Nanos, Period};

/// The most requests that one greedy client sends.
const BUDGET: u128 = 1_000_000;

/// Tries a fresh limiter, and one that saw a request at time 0 and then nothing until just before
/// the end of its first or second window.
pub(super) fn best_strategy(config: &AlgorithmConfig, span: Period) -> Strategy {
    let window = config
        .nominal()
        .map_or(span, |nominal| nominal.window)
        .get();
    let starts = [Nanos::ZERO, window - Nanos(1), window + window - Nanos(1)];
    let strategies = starts.map(|start| {
        let schedule = Schedule::until(start + span.get() - Nanos(1));
        let send = move |client: &mut Client| {
            client.send_greedily(1);
            client.wait_until(start);
            client.send(BUDGET, schedule);
        };
        let mut client = client_of(config);
        send(&mut client);
        let released = client.peak(span);
        Strategy {
            released,
            exact: false,
            setup_requests: client.into_requests().len() as u128 - released,
            send: Box::new(send),
        }
    });
    let [first, second, third] = strategies;
    first.or_better(second).or_better(third)
}
