//! A lower bound for a limiter without a closed form: the best of a few greedy clients.

use super::Attack;
use super::client::{Client, Schedule};
use crate::limiter::AlgorithmConfig;
use crate::units::{Nanos, Period};

/// The most requests that one greedy client sends.
const BUDGET: u128 = 1_000_000;

/// Tries a fresh limiter, and one that saw a request at time 0 and then nothing until just before
/// the end of its first or second window.
pub(super) fn attack(rule: &AlgorithmConfig, span: Period) -> Attack {
    let window = rule.nominal().map_or(span, |nominal| nominal.window).get();
    let starts = [Nanos::ZERO, window - Nanos(1), window + window - Nanos(1)];
    let attacks = starts.map(|start| {
        let schedule = Schedule::until(start + span.get() - Nanos(1));
        let play = move |client: &mut Client| {
            client.send_greedily(1);
            client.wait_until(start);
            client.send(BUDGET, schedule);
        };
        let mut client = Client::new(rule);
        play(&mut client);
        let released = client.peak(span);
        Attack {
            released,
            exact: false,
            lead_in: client.into_requests().len() as u128 - released,
            play: Box::new(play),
        }
    });
    let [first, second, third] = attacks;
    first.or_better(second).or_better(third)
}
